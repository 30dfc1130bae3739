"""Prove or refute that the prediction is monotone in one column."""

from dataclasses import replace
from typing import Any

import numpy as np

from hdlgen.circuit import ClassOutput, Output, ValueOutput
from hdlgen.circuit.monotone import Monotone
from hdlgen.errors import UndecidedError
from hdlgen.formal.design import Design, require_replayed
from hdlgen.formal.fields import Row
from hdlgen.formal.search import Search
from hdlgen.formal.symbolic import SymbolicRow
from hdlgen.formal.verdict import Verdict, out_of_time
from hdlgen.logic.building import FALSE, TRUE, negate
from hdlgen.logic.simulate import Simulator
from hdlgen.logic.words import Word
from hdlgen.progress import track
from hdlgen.synth.ports import input_taps

MOST_CODES, MOST_STEPS = 1 << 16, 100


def monotone_claim(monotone: Monotone, output: Output) -> str:
    change = f"{'raising' if monotone.up else 'lowering'} {monotone.column} alone never"
    if not isinstance(output, ClassOutput):
        return f"{change} lowers the predicted value"
    if monotone.class_index is None:
        return f"{change} lowers the class ({' < '.join(output.names)})"
    return f"{change} turns {output.names[monotone.class_index]} into another class"


def verify_monotone(design: Design, monotone: Monotone, seconds: float) -> Verdict:
    """Prove monotonicity between each code and the next, from which the rest follows."""
    every = _Step(design, monotone, None, seconds)
    claim = monotone_claim(monotone, design.circuit.output)
    verdict = Verdict("monotone", claim, "proved", every.row.domain())
    try:
        # A step between two constants is far easier to prove than all the steps at once.
        codes = None if every.fails_in_simulation() else _observable_steps(design, monotone.column)
        for code in track([None] if codes is None else codes, "proving steps"):
            left = max(every.search.seconds_left, 1e-9)
            step = every if code is None else _Step(design, monotone, code, left)
            may_fail = code is None or step.search.solve(step.breaks, step.given) is not None
            if may_fail and (rows := step.counterexample()):
                answers = _replayed(design, monotone, rows)
                return replace(verdict, status="refuted", counterexample=rows, predictions=answers)
    except UndecidedError:
        return replace(verdict, status="unknown", notes=[out_of_time()])
    return verdict


class _Step:
    """A miter of the AIG at one code of the column and at the next; at any code if it is None."""

    def __init__(
        self, design: Design, monotone: Monotone, code: int | None, seconds: float
    ) -> None:
        self.search, self.order = Search(seconds), slice(None, None, 1 if monotone.up else -1)
        self.row = SymbolicRow(self.search, design.fields)
        self.cell = cell = self.row.cell(monotone.column)
        word = cell.word if code is None else cell.word.unless(TRUE, code)
        outputs = [
            design.output(self.search.logic, self._port_bits(each))
            for each in (word, word.plus_one())
        ]
        self.breaks = _breaks(monotone, design.circuit.output, *outputs[self.order])
        has_next = cell.word.at_most(cell.field.codes.high - 1)
        self.given = cell.present(has_next if code is None else cell.word.equals(code))

    def _port_bits(self, word: Word) -> list[int]:
        moved = [*word.bits, *[FALSE] * self.cell.field.flagged]
        cells = self.row.cells
        return [bit for cell in cells for bit in (moved if cell is self.cell else cell.port_bits())]

    def fails_in_simulation(self) -> bool:
        points = self.search.sample(self.search.batch)
        return bool(self.search.test(self.breaks, self.given)(points).any())

    def counterexample(self) -> list[Row]:
        field = self.cell.field
        next_trained = self.cell.word.at_most(field.trained.high - 1)
        preferences = [
            self.search.logic.both(preference, next_trained)
            for preference in self.row.preferences()
        ]
        if (point := self.search.find(self.breaks, self.given, *preferences)) is None:
            return []
        lower = self.row.row(point)
        return [lower, lower | {field.name: field.raw(int(self.cell.levels(point)) + 1)}][
            self.order
        ]


def _observable_steps(design: Design, column: str) -> list[int] | None:
    """The codes at which a step up changes what the rest of the AIG sees; None if too many.

    The rest sees the column only through the gates that read nothing else, so those are simulated.
    """
    aig, field = design.main_aig, design.fields[design.fields.place(column)]
    if field.codes.high - field.codes.low > MOST_CODES:
        return None
    taps = input_taps(design.circuit)
    own_wires = range(field.wire, field.wire + 1 + field.flagged)
    own, border = [True, *(wire in own_wires for wire, _ in taps)], set[int]()
    for pair in (aig.gates >> 1).tolist():
        own.append(own[pair[0]] and own[pair[1]])
        border.update(node for node in pair if own[node] and not own[-1])
    border.update(literal >> 1 for literal in aig.outputs if own[literal >> 1])
    seen = replace(aig, outputs=tuple(2 * node for node in sorted({0, *border})))
    codes = np.arange(field.codes.low, field.codes.high + 1)
    simulator = Simulator(seen, [(int(wire != field.wire), bit) for wire, bit in taps])
    signals = simulator.run(np.column_stack([codes, np.zeros_like(codes)]))
    observable = codes[:-1][np.diff(signals).any(axis=0)].tolist()
    return observable if len(observable) <= MOST_STEPS else None


def _replayed(design: Design, monotone: Monotone, rows: list[Row]) -> list[Any]:
    codes = design.replay(rows)
    answers = list(map(design.answer, codes))
    if monotone.class_index is None:
        ranks = answers if isinstance(design.circuit.output, ValueOutput) else codes
        require_replayed(ranks[0] > ranks[1], rows)
    else:
        require_replayed(codes[0] == monotone.class_index != codes[1], rows)
    return answers


def _breaks(monotone: Monotone, output: Output, before: Word, after: Word) -> int:
    if monotone.class_index is not None:
        kept = after.equals(monotone.class_index)
        return before.logic.both(before.equals(monotone.class_index), negate(kept))
    reversed_scale = isinstance(output, ValueOutput) and output.scale < 0
    return after.exceeds(before) if reversed_scale else before.exceeds(after)
