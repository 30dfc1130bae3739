"""A scorecard's terms, and the books of what they cost."""

import copy
from typing import NamedTuple

import numpy as np

from hdlgen.circuit.cost import FULL_ADDER
from hdlgen.learn.distillation.soft_dataset import Indices
from hdlgen.learn.rules.formula import Formula
from hdlgen.learn.rules.workbench import Workbench, operator_cost, questions_in

VOTES = np.array([0, *(sign * size for size in (1, 2, 3, 4, 6, 8, 12, 16, 32) for sign in (1, -1))])
ARGMAX_COST = 16  # for each class, beyond the adders that the last bits of its sum don't need


class Term(NamedTuple):
    """A rule, and the points that each class gets where it holds."""

    formula: Formula
    votes: Indices

    def voting(self, index: int, vote: int) -> "Term":
        """This term with one class's vote changed."""
        return Term(self.formula, np.where(np.arange(len(self.votes)) == index, vote, self.votes))


def adder_costs(votes: Indices) -> Indices:
    """For each vote. It puts one bit into a sum for each of its binary ones."""
    return FULL_ADDER * np.bitwise_count(votes).astype(np.int64)


def keeps_directions(term: Term, bench: Workbench) -> bool:
    """Whether a term obeys every `--monotone`."""
    literals = term.formula[term.formula >= 0]
    ports, rises = bench.questions.ports[literals >> 1], literals & 1 == 0
    barred = bench.forbidden(term.votes)
    return not any(((ports == port) & (rises == rising)).any() for port, rising in barred)


class Books:
    """The estimated ANDs of some terms. A comparator is paid for once, however many use it."""

    def __init__(self, bench: Workbench) -> None:
        self.bench = bench
        self.uses = np.zeros(len(bench.questions), np.int64)
        classes = len(bench.mass)
        # Two classes need only the sign of one sum, which spares its last adders.
        self._spent = float(-2 * FULL_ADDER if classes == 2 else ARGMAX_COST * classes)

    def copy(self) -> "Books":
        twin = copy.copy(self)
        twin.uses = self.uses.copy()
        return twin

    @property
    def total(self) -> float:
        return max(0.0, self._spent + float(self.bench.comparators[self.uses > 0].sum()))

    def enter(self, term: Term, sign: int = 1) -> None:
        """Enter a term, or with a sign of -1 take it out."""
        if term.votes.any():
            self._spent += sign * _own_cost(term)
            self.uses[questions_in(term.formula)] += sign

    def quote(self, term: Term) -> float:
        """What entering a term would add."""
        if not term.votes.any():
            return 0.0
        return _own_cost(term) + self.bench.new_comparators(term.formula, self.uses)


def _own_cost(term: Term) -> float:
    return int(adder_costs(term.votes).sum()) + operator_cost(term.formula)
