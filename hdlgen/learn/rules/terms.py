"""A scorecard's terms, and a running estimate of their size."""

import copy
from typing import NamedTuple

import numpy as np

from hdlgen.learn.distillation.soft_dataset import Indices
from hdlgen.learn.rules.formula import Formula
from hdlgen.learn.rules.problem import RuleProblem, tests_in

VOTES = np.array([0, *(sign * size for size in (1, 2, 3, 4, 6, 8, 12, 16, 32) for sign in (1, -1))])


class Term(NamedTuple):
    """A rule, and the points that each class gets where it holds."""

    formula: Formula
    votes: Indices

    def voting(self, index: int, vote: int) -> "Term":
        """This term with one class's vote changed."""
        return Term(self.formula, np.where(np.arange(len(self.votes)) == index, vote, self.votes))


def keeps_directions(term: Term, problem: RuleProblem) -> bool:
    """Whether a term obeys every monotone constraint."""
    literals = term.formula[term.formula >= 0]
    ports, rises = problem.candidates.ports[literals >> 1], literals & 1 == 0
    barred = problem.forbidden(term.votes)
    return not any(((ports == port) & (rises == rising)).any() for port, rising in barred)


class SizeEstimate:
    """The estimated size of some terms. A comparator counts once, however many use it."""

    def __init__(self, problem: RuleProblem) -> None:
        self.problem = problem
        self.uses = np.zeros(len(problem.candidates), np.int64)
        classes, costs = len(problem.mass), problem.costs
        # Two classes need only the sign of one sum, which spares its last adders.
        self._unshared = float(costs.decision(classes) - 2 * costs.full_adder * (classes == 2))

    def copy(self) -> "SizeEstimate":
        twin = copy.copy(self)
        twin.uses = self.uses.copy()
        return twin

    @property
    def total(self) -> float:
        return max(0.0, self._unshared + float(self.problem.comparators[self.uses > 0].sum()))

    def count(self, term: Term, sign: int = 1) -> None:
        """Count a term in, or with a sign of -1 take it out."""
        if term.votes.any():
            self._unshared += sign * self._own_cost(term)
            self.uses[tests_in(term.formula)] += sign

    def added_cost(self, term: Term) -> float:
        """What a term would add to the total."""
        if not term.votes.any():
            return 0.0
        return self._own_cost(term) + self.problem.new_comparators(term.formula, self.uses)

    def _own_cost(self, term: Term) -> float:
        adders = float(self.problem.adder_costs(term.votes).sum())
        return adders + self.problem.operator_cost(term.formula)
