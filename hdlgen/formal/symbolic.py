"""A symbolic row: SAT variables that range over every raw row of a table."""

import math
from bisect import bisect
from collections.abc import Collection, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from hdlgen.circuit import CategoryColumn, NumberColumn, Range, TextColumn
from hdlgen.formal.conditions import AllOf, Among, AnyOf, Bound, Condition, Contains, Missing, Not
from hdlgen.formal.fields import MISSING, Field, Fields, Levels, Row
from hdlgen.formal.search import Points, Search, Variable
from hdlgen.formal.values import Cut, cut_at, highest_value, lowest_value
from hdlgen.logic.building import FALSE, TRUE, negate


class SymbolicCell:
    """One field's variables: its code, whether it is missing, and its place within a step."""

    def __init__(self, search: Search, field: Field, may_miss: bool) -> None:
        self.search, self.field = search, field
        span = field.column.ports[0].span
        self.code = search.variable(span, field.trained, field.typical)
        self.word = self.code.word
        self.absence = search.variable(usual=Range(0, 0)) if may_miss else None
        self.missing = self.absence.word.bits[0] if self.absence else FALSE
        self._inner_cuts: dict[Cut, Variable] = {}
        self._order: list[Cut] = []
        self._raws: dict[tuple[int, float, float], Any] = {}
        search.require(self.word.within(*field.codes))

    def port_bits(self) -> list[int]:
        sent = self.word.unless(self.missing, self.field.fill)
        return [*sent.bits, *[self.missing] * self.field.flagged]

    def present(self, literal: int = TRUE) -> int:
        return self.search.logic.both(negate(self.missing), literal)

    def has_level(self, level: int) -> int:
        return self.missing if level == MISSING else self.present(self.word.equals(level))

    def above(self, cut: Cut) -> int:
        """The literal for a value above a cut. A cut inside a step gets a variable of its own."""
        if cut.below_code < cut.above_code:
            return self.word.at_least(cut.above_code)
        logic, code = self.search.logic, cut.above_code
        if cut not in self._inner_cuts:
            self._add_inner_cut(cut)
        within = logic.both(self.word.at_least(code), self._inner_cuts[cut].word.bits[0])
        return logic.either(self.word.at_least(code + 1), within)

    def _add_inner_cut(self, cut: Cut) -> None:
        """Add a cut's variable. A value above one cut is above the lower ones too."""
        self._inner_cuts[cut] = self.search.variable()
        place = bisect(self._order, cut)
        self._order.insert(place, cut)
        for lower, higher in pairwise(self._order[max(0, place - 1) : place + 2]):
            if lower.above_code == higher.above_code:
                sides = (self._inner_cuts[each].word.bits[0] for each in (higher, lower))
                self.search.require(self.search.logic.implies(*sides))

    def between(self, low: float, high: float) -> int:
        """Whether a number is in a range, which matters only where cuts split its end steps."""
        column = self.field.number
        assert column
        cuts = cut_at(column, low, strict=False), cut_at(column, high, strict=True)
        split = {cut.above_code for cut in self._inner_cuts}
        first, last = cuts[0].above_code, cuts[1].below_code
        return self.search.logic.both(
            self.above(cuts[0]) if first in split else self.word.at_least(first),
            negate(self.above(cuts[1])) if last in split else self.word.at_most(last),
        )

    def trained(self) -> int:
        """Whether the cell is within the training range, or missing where training had that."""
        field, logic = self.field, self.search.logic
        if not (column := field.number):
            return logic.either(self.present(), field.flagged)
        inside = logic.both(self.usable(), self.between(*column.seen))
        return logic.choose(self.missing, field.flagged, inside)

    def usable(self) -> int:
        """False for a code whose only value is a sentinel, which a table reads as missing."""
        column, logic = self.field.number, self.search.logic
        if not (column and column.is_whole and self.field.sentinels):
            return TRUE
        codes = {value: column.code(value) for value in self.field.sentinels}
        lone = (code for value, code in codes.items() if _ends(column, code) == (value, value))
        taken = self.present(logic.any_of(map(self.word.equals, lone)))
        return negate(logic.both(taken, self.on_port()))

    def on_port(self) -> int:
        """Whether the value reaches its port without being saturated."""
        if not (column := self.field.number) or not self._inner_cuts:
            return TRUE
        start = self.above(cut_at(column, *column.lower_edge(column.low)))
        end = self.above(cut_at(column, *column.lower_edge(column.high + 1)))
        return self.search.logic.either(self.missing, self.search.logic.both(start, negate(end)))

    def levels(self, points: Points) -> Levels:
        codes = points[..., self.code.index]
        return np.where(points[..., self.absence.index], MISSING, codes) if self.absence else codes

    def raw(self, point: Points) -> Any:
        level, low, high = int(self.levels(point)), -math.inf, math.inf
        for cut, side in self._inner_cuts.items():
            if cut.above_code == level and point[side.index]:
                low = max(low, cut.above)
            elif cut.above_code == level:
                high = min(high, cut.below)
        if (level, low, high) not in self._raws:
            self._raws[level, low, high] = self._raw(level, low, high)
        return self._raws[level, low, high]

    def _raw(self, level: int, low: float, high: float) -> Any:
        """A raw value. Whole-number columns get whole numbers, which their cuts assume."""
        if (column := self.field.number) and column.is_whole and level != MISSING:
            first, last = _ends(column, level)
            if low <= last and first <= high:
                low, high = max(low, first), min(high, last)
        return self.field.raw(level, low, high)


class SymbolicRow:
    """A cell for each field. It may be missing if the ports can signal that, or if `asked`."""

    def __init__(
        self,
        search: Search,
        fields: Fields,
        asked: Collection[str] = (),
        cells: Sequence[SymbolicCell] = (),
    ) -> None:
        self.search, self.logic, self.fields = search, search.logic, fields
        self.cells = list(cells) or [
            SymbolicCell(search, field, field.sees_missing or field.name in asked)
            for field in fields
        ]

    def cell(self, name: str) -> SymbolicCell:
        return self.cells[self.fields.place(name)]

    def with_fresh_column(self, name: str) -> "SymbolicRow":
        """A row that shares this one's variables, except in one column."""
        cells = [
            SymbolicCell(self.search, cell.field, bool(cell.absence))
            if cell.field.name == name
            else cell
            for cell in self.cells
        ]
        return SymbolicRow(self.search, self.fields, cells=cells)

    def port_bits(self) -> list[int]:
        return [bit for cell in self.cells for bit in cell.port_bits()]

    def meets(self, condition: Condition) -> int:
        if isinstance(condition, Not):
            return negate(self.meets(condition.part))
        if isinstance(condition, AllOf | AnyOf):
            parts = [self.meets(part) for part in condition.parts]
            return (self.logic.all_of if isinstance(condition, AllOf) else self.logic.any_of)(parts)
        cell = self.cell(condition.column)
        column = cell.field.column
        if isinstance(condition, Missing):
            return cell.missing
        if isinstance(condition, Contains) and isinstance(column, TextColumn):
            place = self.fields.place(column.name) + column.words.index(condition.word)
            return self.cells[place].word.bits[0]
        if isinstance(condition, Among) and isinstance(column, CategoryColumn):
            codes = (
                at for at, name in enumerate(column.categories) if name in condition.categories
            )
            return cell.present(self.logic.any_of(map(cell.word.equals, codes)))
        assert isinstance(condition, Bound) and cell.field.number
        above = cell.above(bound_cut(cell.field, condition))
        return cell.present(above if condition.up else negate(above))

    def complete(self) -> int:
        return self.logic.all_of(cell.present() for cell in self.cells)

    def trained(self) -> int:
        return self.logic.all_of([cell.trained() for cell in self.cells])

    def usable(self) -> int:
        return self.logic.all_of([cell.usable() for cell in self.cells])

    def on_ports(self) -> int:
        return self.logic.all_of([cell.on_port() for cell in self.cells])

    def preferences(self) -> list[int]:
        """Literals that make a counterexample realistic, the strongest first."""
        on_ports, trained, both = self.on_ports(), self.trained(), self.logic.both
        return [both(trained, self.complete()), trained, both(on_ports, self.usable())]

    def levels(self, points: Points) -> Levels:
        return np.stack([cell.levels(points) for cell in self.cells], axis=-1)

    def row(self, point: Points) -> Row:
        return self.fields.row(cell.raw(point) for cell in self.cells)

    def domain(self) -> dict[str, str]:
        """The values that the variables range over, in words, by column."""
        return {cell.field.name: cell.field.domain_text(bool(cell.absence)) for cell in self.cells}


def _ends(column: NumberColumn, code: int) -> tuple[float, float]:
    return lowest_value(column, code), highest_value(column, code)


def bound_cut(field: Field, bound: Bound) -> Cut:
    """The cut at which a bound changes its truth: `x < 5` and `x >= 5` have the same one."""
    assert field.number
    return cut_at(field.number, bound.number, strict=bound.strict == bound.up)
