"""A scorecard's terms, and the books of what they cost."""

import copy
from typing import NamedTuple

import numpy as np

from hdlgen.circuit.costs import FULL_ADDER
from hdlgen.learn.lesson import Floats, Indices
from hdlgen.learn.rules.formula import Formula
from hdlgen.learn.rules.ramps import Ramp
from hdlgen.learn.rules.workbench import Workbench, operator_cost, questions_in

Shape = Formula | Ramp

VOTES = np.array([0, *(sign * size for size in (1, 2, 3, 4, 6, 8, 12, 16, 32) for sign in (1, -1))])
ARGMAX_COST = 16  # for each class, beyond the adders that the last bits of its sum don't need


class Term(NamedTuple):
    """A rule or a ramp, and the points that each class gets for each unit of its value."""

    shape: Shape
    votes: Indices

    def voting(self, index: int, vote: int) -> "Term":
        """This term with one class's vote changed."""
        return Term(self.shape, np.where(np.arange(len(self.votes)) == index, vote, self.votes))


def adder_costs(shape: Shape, votes: Indices) -> Indices:
    """For each vote. It puts the term's bits into a sum once for each of its binary ones."""
    width = shape.width if isinstance(shape, Ramp) else 1
    return FULL_ADDER * width * np.bitwise_count(votes).astype(np.int64)


def values_of(shape: Shape, bench: Workbench) -> Floats:
    return shape.of(bench.codes[:, shape.port]) if isinstance(shape, Ramp) else bench.truth(shape)


def keeps_directions(term: Term, bench: Workbench) -> bool:
    """Whether a term obeys every `--monotone`."""
    for port, rising in bench.forbidden(term.votes):
        if isinstance(term.shape, Ramp):
            if rising and term.shape.port == port:
                return False
            continue
        literals = term.shape[term.shape >= 0]
        if ((bench.questions.ports[literals >> 1] == port) & (literals & 1 != rising)).any():
            return False
    return True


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
            self._spent += sign * self._own_cost(term)
            if not isinstance(term.shape, Ramp):
                self.uses[questions_in(term.shape)] += sign

    def quote(self, term: Term) -> float:
        """What entering a term would add."""
        if not term.votes.any():
            return 0.0
        if isinstance(term.shape, Ramp):
            return self._own_cost(term)
        return self._own_cost(term) + self.bench.new_comparators(term.shape, self.uses)

    def _own_cost(self, term: Term) -> float:
        adders = int(adder_costs(*term).sum())
        if isinstance(term.shape, Ramp):
            return adders + term.shape.cost(self.bench.lesson.encoding.ports[term.shape.port].span)
        return adders + operator_cost(term.shape)
