"""The nearest counterfactual: the smallest change to a row that alters its prediction."""

import math
from bisect import bisect_left
from contextlib import suppress
from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

from hdlgen.circuit import Range
from hdlgen.errors import UndecidedError
from hdlgen.formal.class_change import ClassChange
from hdlgen.formal.fields import MISSING, Levels
from hdlgen.formal.symbolic import SymbolicCell
from hdlgen.logic.building import TRUE, negate

SWEEP_CODES = 64


class Counterfactual:
    """Finds the row with the fewest changed fields, and then the smallest largest change.

    Changes within the trained ranges come first. `best` is None if no row gets another decision,
    and it is the nearest only if `exact`.
    """

    def __init__(self, change: ClassChange) -> None:
        self._change, self._logic = change, change.search.logic
        self._own, self._cells = change.levels, change.row.cells
        self._same = [c.has_level(v) for c, v in zip(self._cells, self._own.tolist(), strict=True)]
        self._spans = [
            _with(cell.field.trained, v)
            for cell, v in zip(self._cells, self._own.tolist(), strict=True)
        ]
        self._constraints = [
            self._logic.all_of(map(self._within, range(len(self._own)), self._spans))
        ]
        self.best: Levels | None = None
        self.exact = False
        with suppress(UndecidedError):
            self._sweep()
            if self.best is not None or self._improve() or self._improve_anywhere():
                self._fewest_fields()
                self._shortest_moves()
                for place in np.flatnonzero(self._found != self._own).tolist():
                    self._tighten(place)
            self.exact = True

    def _sweep(self) -> None:
        """Find a first counterfactual by simulation, with one changed field if possible."""
        change, found = self._change, []
        for place in change.read:
            if change.search.seconds_left <= 0:
                break
            low, high = self._spans[place]
            codes = np.unique(np.linspace(low, high, min(high - low + 1, SWEEP_CODES)).round())
            trials = np.tile(self._own, (len(codes), 1))
            trials[:, place] = codes
            if (changed := self._differs(trials)).any():
                found.append(min(trials[changed], key=self._distance))
        if not found:
            trials = change.row.levels(change.search.sample(change.search.batch))
            found = [self._reverted(levels) for levels in trials[self._differs(trials)][:2]]
        self.best = min(found, key=lambda v: (self._count(v), self._distance(v)), default=None)

    def _improve(self, *constraints: int) -> bool:
        point = self._change.solve(*self._constraints, *constraints)
        if point is not None:
            self.best = self._reverted(self._change.row.levels(point))
        return point is not None

    def _improve_anywhere(self) -> bool:
        self._constraints = []
        return self._improve()

    def _fewest_fields(self) -> None:
        changed = [negate(literal) for literal in self._same]
        while (count := self._count(self._found)) > 1:
            if not self._improve(self._logic.at_most(count - 1, changed)):
                break
        self._constraints.append(self._logic.at_most(count, changed))

    def _shortest_moves(self) -> None:
        too_short = Fraction(0)
        while self._improve(self._nearer(self._distance(self._found))):
            half = (too_short + self._distance(self._found)) / 2
            if not self._improve(self._nearer(half)):
                too_short = half

    def _tighten(self, place: int) -> None:
        """Make one field's change as small as it can be, with the other fields fixed."""
        start, end = int(self._own[place]), int(self._found[place])
        if not self._cells[place].field.number or MISSING in (start, end):
            return
        fixed = list(map(SymbolicCell.has_level, self._cells, self._found.tolist()))
        del fixed[place]

        def reaches(code: int) -> bool:
            return self._improve(self._within(place, Range.spanning([start, code])), *fixed)

        bisect_left(range(start, end, 1 if end > start else -1), True, key=reaches)

    def _nearer(self, distance: Fraction) -> int:
        constraints = []
        for place, own in enumerate(self._own.tolist()):
            cell, reach = self._cells[place], math.ceil(distance * self._width(place)) - 1
            if cell.field.number and own != MISSING:
                near = cell.word.within(own - reach, own + reach)
                constraints.append(self._logic.choose(cell.missing, int(distance > 1), near))
            else:
                constraints.append(TRUE if distance > 1 else self._same[place])
        return self._logic.all_of(constraints)

    def _distance(self, levels: Levels) -> Fraction:
        """The largest change, as a share of the trained range. A non-numeric change counts as 1."""
        moves = [Fraction(0)]
        for place in np.flatnonzero(levels != self._own).tolist():
            start, end = int(self._own[place]), int(levels[place])
            measured = self._cells[place].field.number and MISSING not in (start, end)
            moves.append(
                Fraction(abs(end - start), self._width(place)) if measured else Fraction(1)
            )
        return max(moves)

    def _width(self, place: int) -> int:
        trained = self._cells[place].field.trained
        return max(1, trained.high - trained.low)

    def _within(self, place: int, span: Range) -> int:
        cell = self._cells[place]
        return self._logic.either(self._same[place], cell.present(cell.word.within(*span)))

    def _count(self, levels: Levels) -> int:
        return int((levels != self._own).sum())

    def _differs(self, levels: Levels) -> NDArray[np.bool_]:
        return self._change.design.decide(levels) != self._change.code

    def _reverted(self, levels: Levels) -> Levels:
        return self._change.search.simplified(levels, self._differs, self._own)

    @property
    def _found(self) -> Levels:
        assert self.best is not None
        return self.best


def _with(span: Range, level: int) -> Range:
    return span if level == MISSING else Range.spanning([*span, level])
