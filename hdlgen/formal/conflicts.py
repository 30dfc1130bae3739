"""Refuse rules and monotonicity constraints that contradict each other, with an example."""

from collections.abc import Sequence
from itertools import combinations, permutations

from hdlgen.circuit import ClassOutput
from hdlgen.circuit.monotone import Monotone
from hdlgen.errors import InputError, option
from hdlgen.formal.conditions import Rule, asked_missing, named_columns
from hdlgen.formal.fields import Fields, row_text
from hdlgen.formal.monotonicity import monotone_claim
from hdlgen.formal.search import Search
from hdlgen.formal.symbolic import SymbolicRow
from hdlgen.logic.building import TRUE, negate


class ConflictChecker:
    """SAT checks that some circuit can obey all these rules, each of which names one class."""

    def __init__(self, rules: Sequence[Rule], fields: Fields, seconds: float) -> None:
        self.rules, self.fields, self.search = rules, fields, Search(seconds)
        self.row = self._new_row()

    def require_consistent(self) -> None:
        for rule in self.rules:
            if self.search.solve(self.row.meets(rule.condition)) is None:
                raise InputError(
                    f"the condition of the rule {rule.text!r} can never hold, so the rule is "
                    "vacuous; correct it or leave it out"
                )
        for one, other in combinations(self.rules, 2):
            if one.allowed != other.allowed and (rows := self._example(one, other, self.row)):
                raise InputError(
                    f"the rules {one.text!r} and {other.text!r} contradict each other: both apply "
                    f"to {rows[0]}. Narrow one of them"
                )

    def require_distinguishable(self) -> None:
        """Rules for different classes must not apply to rows that have the same port codes."""
        logic, row = self.search.logic, self._new_row()
        alike = negate(logic.any_of(map(logic.differ, self.row.port_bits(), row.port_bits())))
        for one, other in combinations(self.rules, 2):
            if one.allowed != other.allowed and (rows := self._example(one, other, row, alike)):
                raise InputError(
                    f"the rules {one.text!r} and {other.text!r} can't both hold, because the "
                    f"circuit's ports get the same codes for ({rows[0]}) and ({rows[1]}). Leave a "
                    "gap between the thresholds, or put them on a step's edge with >= and <"
                )

    def require_compatible(self, monotone: Monotone, output: ClassOutput) -> None:
        moved = self.row.with_fresh_column(monotone.column)
        cells = [row.cell(monotone.column) for row in (self.row, moved)]
        lower, higher = cells if monotone.up else cells[::-1]
        along = lower.present(higher.present(higher.word.exceeds(lower.word)))
        for one, other in permutations(self.rules, 2):
            before, after = one.allowed[0].low, other.allowed[0].low
            kept = monotone.class_index
            breaks = before > after if kept is None else before == kept != after
            if breaks and (rows := self._example(one, other, moved, along, monotone.column)):
                raise InputError(
                    f"the rules {one.text!r} and {other.text!r} contradict {option('monotone')}, "
                    f"by which {monotone_claim(monotone, output)}: they give "
                    f"{output.names[before]} to ({rows[0]}) and {output.names[after]} to "
                    f"({rows[1]}). Drop or narrow one"
                )

    def _new_row(self) -> SymbolicRow:
        asked = asked_missing(*(rule.condition for rule in self.rules))
        return SymbolicRow(self.search, self.fields, asked)

    def _example(
        self, one: Rule, other: Rule, second: SymbolicRow, link: int = TRUE, *shown: str
    ) -> list[str]:
        """A row that meets one rule and a second that meets the other, with `link` true."""
        logic, pair = self.search.logic, (self.row, second)
        both = logic.all_of([link, self.row.meets(one.condition), second.meets(other.condition)])
        if self.search.solve(both) is None:
            return []
        point = self.search.find(both, TRUE, *map(logic.both, *(row.preferences() for row in pair)))
        assert point is not None
        names = [*named_columns(one.condition, other.condition), *shown]
        rows = [row.row(point) for row in pair]
        return [row_text({name: row[name] for name in names}) for row in rows]
