"""Clauses for the gates of an AIG, and the DIMACS format."""

from collections.abc import Iterable, Iterator

from hdlgen.logic.building import AigBuilder


class Cnf:
    """Numbers the nodes as they are needed. Variable 1 is the constant false."""

    def __init__(self, logic: AigBuilder) -> None:
        self.logic = logic
        self.variables: dict[int, int] = {}

    def number(self, literal: int) -> int:
        variable = self.variables[literal >> 1]
        return -variable if literal & 1 else variable

    def define(self, literals: Iterable[int]) -> Iterator[list[int]]:
        """Tseitin clauses for the gates behind these literals that have none yet."""
        for node in self.logic.cone([0, *literals], self.variables):
            own = self.variables[node] = len(self.variables) + 1
            if pair := self.logic.fanins[node]:
                left, right = map(self.number, pair)
                yield from ([-own, left], [-own, right], [own, -left, -right])
            elif node == 0:
                yield [-own]


def to_dimacs(logic: AigBuilder, names: dict[str, int], facts: Iterable[int]) -> bytes:
    """A formula in which the facts hold. A comment `c NAME NUMBER` finds each named literal."""
    cnf, facts = Cnf(logic), list(facts)
    clauses = [*cnf.define([*names.values(), *facts]), *([cnf.number(fact)] for fact in facts)]
    lines = [
        *(f"c {name} {cnf.number(literal)}" for name, literal in names.items()),
        f"p cnf {len(cnf.variables)} {len(clauses)}",
        *(" ".join(map(str, [*clause, 0])) for clause in clauses),
    ]
    return "\n".join(lines).encode() + b"\n"
