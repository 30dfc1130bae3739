"""Properties of a built circuit: as users write them, parsed into checks."""

import re
import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pandas as pd

from hdlgen.artifacts.folder import BuildFolder
from hdlgen.data.options import TableOptions
from hdlgen.errors import InputError, unknown_name
from hdlgen.formal.design import Design
from hdlgen.formal.equivalence import verify_equal
from hdlgen.formal.independence import verify_ignores
from hdlgen.formal.language import find_column, parse_monotone, parse_rule
from hdlgen.formal.monotonicity import verify_monotone
from hdlgen.formal.robustness import parse_errors, verify_robust
from hdlgen.formal.rules import verify_rule
from hdlgen.formal.verdict import Verdict

# A property that has been parsed and is ready to be checked within so many seconds.
Check = Callable[[float], Verdict]


@dataclass(frozen=True)
class Checks:
    """Parses properties into checks, so that every mistake is reported before any solving."""

    design: Design
    reading: TableOptions

    def rule(self, text: str) -> Check:
        circuit = self.design.circuit
        return partial(verify_rule, self.design, parse_rule(text, circuit.encoding, circuit.output))

    def monotone(self, text: str) -> Check:
        circuit = self.design.circuit
        monotone = parse_monotone(text, circuit.encoding, circuit.output)
        return partial(verify_monotone, self.design, monotone)

    def ignores(self, name: str) -> Check:
        column = find_column(name, self.design.circuit.encoding)
        return partial(verify_ignores, self.design, column.name)

    def equals(self, path: Path) -> Check:
        other = BuildFolder(path)
        return self.same_as(Design(other.circuit, other.aig), str(path))

    def same_as(self, other: Design, name: str) -> Check:
        return partial(verify_equal, self.design, other, name)

    def robust(self, path: Path, errors: Sequence[str], chosen: Sequence[int] = ()) -> Check:
        from hdlgen.data.reading import read_rows

        rows = read_rows(path, self.design.circuit, self.reading).features
        for row in chosen:
            require_row(row, len(rows), path)
        rows = rows.iloc[sorted(set(chosen))] if chosen else rows
        return self.robust_rows(rows, errors, path.name)

    def robust_rows(self, rows: pd.DataFrame, errors: Sequence[str], source: str) -> Check:
        if not len(rows):
            raise InputError(f"{source} has no rows or events, so there is nothing to prove")
        parsed = parse_errors(errors, self.design.circuit.encoding)
        return partial(verify_robust, self.design, rows, parsed, source=source)

    def in_file(self, path: Path) -> list[Check]:
        """A property on each line. Paths are relative to the file."""
        try:
            lines = path.read_text(encoding="utf-8-sig").splitlines()
        except UnicodeDecodeError:
            raise InputError(f"{path} is not UTF-8 text; save it as that") from None
        checks = []
        for number, line in enumerate(map(str.strip, lines), 1):
            try:
                checks += [self._line(line, path.parent)] if line and line[0] != "#" else []
            except InputError as error:
                raise InputError(f"{path}, line {number}: {error}") from None
        if not checks:
            raise InputError(f"{path} holds no property; add a line such as: ignores sex")
        return checks

    def _line(self, line: str, folder: Path) -> Check:
        parts = re.fullmatch(r"(rule|monotone|ignores|equals|robust)(?::\s*|\s+)(.+)", line)
        if not parts and "=>" not in line:
            kinds = ("rule", "monotone", "ignores", "equals", "robust")
            if line.rstrip(":") in kinds:
                raise InputError(f"{line!r} must be followed by what to check")
            raise unknown_name("kind of property", line.split()[0], kinds)
        kind, text = parts.groups() if parts else ("rule", line)
        if kind == "equals":
            return self.equals(folder / text)
        if kind == "robust":
            try:
                table, *errors = shlex.split(text)
            except ValueError as error:
                raise InputError(f"{error}; write robust TABLE COLUMN=AMOUNT ...") from None
            return self.robust(folder / table, errors)
        return {"rule": self.rule, "monotone": self.monotone, "ignores": self.ignores}[kind](text)


def require_row(row: int, count: int, path: Path) -> None:
    if not count:
        raise InputError(f"the circuit finds no event in {path}, so there is no --row {row}")
    if not 0 <= row < count:
        raise InputError(f"--row is {row}, but the rows of {path} count from 0 to {count - 1}")
