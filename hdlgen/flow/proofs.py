"""Properties of a built circuit: as users write them, and as the build folder remembers them."""

import hashlib
import json
import re
import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from hdlgen.data.options import TableOptions
from hdlgen.errors import InputError, unknown_name
from hdlgen.flow.folder import BuildFolder
from hdlgen.flow.saving import add_files
from hdlgen.formal.equivalence import verify_equal
from hdlgen.formal.independence import verify_ignores
from hdlgen.formal.language import find_column, parse_monotone, parse_rule
from hdlgen.formal.monotonicity import verify_monotone
from hdlgen.formal.robustness import parse_errors, verify_robust
from hdlgen.formal.rules import verify_rule
from hdlgen.formal.subject import Subject
from hdlgen.formal.verdict import Record, Verdict
from hdlgen.logic.aiger import to_aiger
from hdlgen.progress import log

PROOFS = "proofs.json"

# A property that has been parsed and is ready to be checked within so many seconds.
Check = Callable[[float], Verdict]


@dataclass(frozen=True)
class Checks:
    """Turns what the user wrote into checks, so that every mistake shows before any solving."""

    subject: Subject
    reading: TableOptions

    def rule(self, text: str) -> Check:
        circuit = self.subject.circuit
        return partial(
            verify_rule, self.subject, parse_rule(text, circuit.encoding, circuit.output)
        )

    def monotone(self, text: str) -> Check:
        circuit = self.subject.circuit
        monotone = parse_monotone(text, circuit.encoding, circuit.output)
        return partial(verify_monotone, self.subject, monotone)

    def ignores(self, name: str) -> Check:
        column = find_column(name, self.subject.circuit.encoding)
        return partial(verify_ignores, self.subject, column.name)

    def equals(self, path: Path) -> Check:
        other = BuildFolder(path)
        return partial(verify_equal, self.subject, Subject(other.circuit, other.aig), str(path))

    def robust(self, path: Path, errors: Sequence[str], chosen: Sequence[int] = ()) -> Check:
        from hdlgen.data.reading import read_rows

        parsed = parse_errors(errors, self.subject.circuit.encoding)
        rows = read_rows(path, self.subject.circuit, self.reading).features
        for row in chosen:
            require_row(row, len(rows), path)
        rows = rows.iloc[sorted(set(chosen))] if chosen else rows
        return partial(verify_robust, self.subject, rows, parsed)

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
    if not 0 <= row < count:
        raise InputError(f"--row is {row}, but the rows of {path} count from 0 to {count - 1}")


class _Saved(msgspec.Struct):
    aig: str
    properties: list[Record]


def remembered(folder: BuildFolder) -> list[Record]:
    """What the build and later checks found out about this very AIG."""
    built: list[Any] = folder.summary.get("guarantees", [])
    records = [*msgspec.convert(built, list[Record]), *_saved(folder)]
    return list({record.claim: record for record in records}.values())


def remember(folder: BuildFolder, verdicts: Sequence[Verdict]) -> None:
    """Keep the settled answers for the report. A folder that can't be written is no failure."""
    settled = [verdict.record() for verdict in verdicts if verdict.status != "unknown"]
    records = {record.claim: record for record in (*_saved(folder), *settled)}
    saved = msgspec.to_builtins(_Saved(_digest(folder), list(records.values())))
    try:
        if settled:
            add_files(folder.path, {PROOFS: json.dumps(saved, indent=1).encode() + b"\n"})
    except InputError as error:
        log.warning("the answers were not kept for the report: %s", error)


def _saved(folder: BuildFolder) -> list[Record]:
    path = folder.path / PROOFS
    if not path.exists():
        return []
    try:
        saved = msgspec.json.decode(path.read_bytes(), type=_Saved)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        log.warning("%s is damaged and is left out (%s); verify again", path, error)
        return []
    return saved.properties if saved.aig == _digest(folder) else []


def _digest(folder: BuildFolder) -> str:
    return hashlib.sha256(to_aiger(folder.aig)).hexdigest()[:16]
