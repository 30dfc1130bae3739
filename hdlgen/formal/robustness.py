"""Prove or refute that given rows keep their predictions under bounded sensor errors."""

import hashlib
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hdlgen.circuit import Codes, Encoding, NumberColumn
from hdlgen.errors import InputError, UndecidedError, listed
from hdlgen.formal.design import Design, require_replayed
from hdlgen.formal.fields import Row, raw_row
from hdlgen.formal.language import find_column
from hdlgen.formal.search import Search
from hdlgen.formal.verdict import Verdict, out_of_time
from hdlgen.logic.building import negate
from hdlgen.progress import track

SAMPLING_ROUNDS = 32


@dataclass(frozen=True)
class SensorError:
    """How far a reading may be off, either way: an amount, or a percentage of the reading."""

    amount: float
    percent: bool

    def __str__(self) -> str:
        return f"±{self.amount:g}{' %' * self.percent}"

    def ends(self, values: NDArray[np.float64]) -> NDArray[np.float64]:
        reach = np.abs(values) * self.amount / 100 if self.percent else self.amount
        # To 15 digits, so that 0.3 less 0.1 is 0.2, and not just below it.
        return np.char.mod("%.15g", [values - reach, values + reach]).astype(np.float64)


def parse_errors(texts: Sequence[str], encoding: Encoding) -> dict[str, SensorError]:
    """Each is `COLUMN=AMOUNT` or `COLUMN=PERCENT%`; with no column it is for every other number."""
    numbers = [column.name for column in encoding.columns if isinstance(column, NumberColumn)]
    errors: dict[str | None, SensorError] = {}
    for text in texts:
        parts = re.fullmatch(r"(?s)(?:(.+?)\s*=)?\s*±?(\d*\.?\d+(?:e-?\d{1,2})?)\s*(%?)", text)
        if not parts:
            raise InputError(f"the error {text!r} is not [COLUMN=]AMOUNT, as in urea=0.5 or 2%")
        name = find_column(parts[1], encoding).name if parts[1] else None
        if name not in (None, *numbers):
            raise InputError(f"a sensor error needs numbers, and column {name!r} has none")
        if name in errors:
            which = "no column" if name is None else f"column {name!r}"
            raise InputError(f"two errors name {which}; give one, or check them one at a time")
        errors[name] = SensorError(float(parts[2]), bool(parts[3]))
    stated = {name: error for name in numbers if (error := errors.get(name, errors.get(None)))}
    if not stated:
        raise InputError("robustness needs an error on a number column, as in --error urea=0.5")
    return stated


def verify_robust(
    design: Design,
    rows: pd.DataFrame,
    errors: dict[str, SensorError],
    seconds: float,
    source: str = "a table",
) -> Verdict:
    """Check every row, and report those that can change by index. Missing cells stay so."""
    bounds, unsettled = _ErrorBounds(design, rows, errors, Search(seconds)), len(rows)
    changed = bounds.sampled_changes()
    with suppress(UndecidedError):
        for row in track(range(len(rows)), "proving rows"):
            if row not in changed and (codes := bounds.solved_change(row)) is not None:
                changed[row] = codes
            unsettled -= 1
    stated = ", ".join(f"{name} {error}" for name, error in errors.items())
    given = f"{len(rows):,} given row{'s' * (len(rows) != 1)}"
    claim = f"errors of {stated} change no decision on {given}"
    fragile = [int(rows.index[row]) for row in sorted(changed)]
    notes = [out_of_time()] * bool(unsettled)
    details = {"rows": len(rows), "fragile_rows": fragile, "covered": _covered(rows, source)}
    if not changed:
        return Verdict(
            "robust", claim, "unknown" if unsettled else "proved", notes=notes, details=details
        )
    pair = bounds.raw_pair(min(changed), changed[min(changed)])
    outputs = design.replay(pair)
    require_replayed(outputs[0] != outputs[1], pair)
    least = "At least " * bool(unsettled)
    shown = listed(fragile).replace("'", "")
    notes.insert(0, f"{least}{len(fragile):,} of {given} can change: {shown}.")
    answers = list(map(design.answer, outputs))
    return Verdict("robust", claim, "refuted", {}, pair, answers, notes, details=details)


def _covered(rows: pd.DataFrame, source: str) -> str:
    """Which rows these are. The checksum tells two tables of one name apart, and gives no value."""
    digest = hashlib.sha256(rows.to_csv().encode()).hexdigest()[:4]
    numbers = listed(rows.index).replace("'", "")
    if len(rows) > 2 and (np.diff(rows.index) == 1).all():
        numbers = f"{rows.index[0]} to {rows.index[-1]}"
    return f"row{'s' * (len(rows) != 1)} {numbers} of {source} (checksum {digest})"


class _ErrorBounds:
    """The lowest and the highest code that each port of each row may get."""

    def __init__(
        self, design: Design, rows: pd.DataFrame, errors: dict[str, SensorError], search: Search
    ) -> None:
        self.design, self.rows, self.search = design, rows, search
        encoding = design.circuit.encoding
        self.codes = encoding.encode(rows)
        self.outputs = design.runner.on_codes(self.codes)
        self.lows, self.highs, self.ends = self.codes.copy(), self.codes.copy(), {}
        for name, error in errors.items():
            field = design.fields[design.fields.place(name)]
            self.ends[name] = error.ends(field.column.numbers(rows[name]))
            for codes, values in zip((self.lows, self.highs), self.ends[name], strict=True):
                codes[:, field.wire] = field.column.encode(pd.Series(values))[:, 0]
        self.words = [search.variable(port.span).word for port in encoding.ports]
        self.output = design.output(search.logic, [bit for w in self.words for bit in w.bits])

    def sampled_changes(self) -> dict[int, Codes]:
        """The rows that change at a random corner of their bounds, found with no solver."""
        changed: dict[int, Codes] = {}
        for _ in range(SAMPLING_ROUNDS):
            corners = np.where(self.search.rng.random(self.lows.shape) < 0.5, self.lows, self.highs)
            moved = np.flatnonzero(self.design.runner.on_codes(corners) != self.outputs)
            changed |= {row: corners[row].copy() for row in moved.tolist() if row not in changed}
        return changed

    def solved_change(self, row: int) -> Codes | None:
        assumed = [negate(self.output.equals(int(self.outputs[row])))]
        box = zip(self.words, self.lows[row].tolist(), self.highs[row].tolist(), strict=True)
        for word, low, high in box:
            fixed = (bit ^ ~low >> place & 1 for place, bit in enumerate(word.bits))
            assumed += fixed if low == high else (word.at_least(low), word.at_most(high))
        point = self.search.solve(*assumed)
        return None if point is None else point.clip(self.lows[row], self.highs[row])

    def raw_pair(self, row: int, codes: Codes) -> list[Row]:
        """The row as it is, and with only the errors that it takes to change the decision."""

        def differs(trials: Codes) -> NDArray[np.bool_]:
            return self.design.runner.on_codes(trials) != self.outputs[row]

        codes = self.search.simplified(codes, differs, self.codes[row])
        before, moved = raw_row(self.rows, row), {}
        for name, ends in self.ends.items():
            field = self.design.fields[self.design.fields.place(name)]
            if codes[field.wire] != self.codes[row, field.wire]:
                moved[name] = field.raw(int(codes[field.wire]), *ends[:, row].tolist())
        return [before, before | moved]
