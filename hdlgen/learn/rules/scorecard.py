"""Learn a scorecard: rules that each give a few points to some classes.

Every change must improve the dataset's log-likelihood by more than the penalty on the gates that it
adds. Terms are revisited again and again, so thresholds move and stale terms drop out.
"""

import copy

import numpy as np

from hdlgen.circuit import Circuit
from hdlgen.learn.distillation.soft_dataset import Floats, Indices
from hdlgen.learn.rules.formula import Formula, Objective, Prices, refine
from hdlgen.learn.rules.gates import scorecard_circuit
from hdlgen.learn.rules.parities import best_parity
from hdlgen.learn.rules.problem import RuleProblem
from hdlgen.learn.rules.proposals import LARGEST_FIRST_VOTE, Slopes, new_rule
from hdlgen.learn.rules.softmax_fit import SoftmaxFit
from hdlgen.learn.rules.terms import VOTES, SizeEstimate, Term, keeps_directions

# On rows that can be told apart exactly, the best unit is infinite.
LARGEST_UNIT = 1.5
# Less than this is rounding, and no gain.
NOTHING = 1e-9


class Scorecard:
    """The state of the search. A class's score is `bias + unit * points`."""

    def __init__(self, problem: RuleProblem, seed: int) -> None:
        self.problem, self.rng = problem, np.random.default_rng(seed)
        self.fit = SoftmaxFit(problem.mass)
        self.classes = len(problem.mass)
        # With two classes only the difference matters, so one of them takes all the votes.
        self.voters = np.arange(self.classes) if self.classes > 2 else np.array([1])
        self.terms: list[Term] = []
        self.size = SizeEstimate(problem)
        self.unit = 0.15 if self.classes == 2 else 0.6
        self.biases = np.log(problem.mass.sum(axis=1) + 1e-9)
        self.penalty, self.cap = 1.0, np.inf
        self._rescale()

    def copy(self) -> "Scorecard":
        twin = copy.copy(self)
        twin.terms, twin.size = list(self.terms), self.size.copy()
        twin.biases = self.biases.copy()
        twin.rng, twin.fit = copy.deepcopy(self.rng), copy.copy(self.fit)
        return twin

    @property
    def cost(self) -> float:
        return self.size.total if self.terms else 0.0

    def optimise(self, penalty: float, cap: float, final: bool = False) -> None:
        """Revisit every term, then add new ones, at this penalty and without passing the cap."""
        self.penalty, self.cap = penalty, cap
        self._rescale()
        for index in self.rng.permutation(len(self.terms)):
            self._revisit(index)
        self.terms = [term for term in self.terms if term.votes.any()]
        failures, one_vote = 0, self.problem.costs.full_adder
        while failures < 3 + len(self.voters) and self.cost < cap - one_vote:
            failures += not self._add(self.voters[(failures + len(self.terms)) % len(self.voters)])

    def circuit(self) -> Circuit:
        return scorecard_circuit(self.problem, self.terms, self._whole_biases(self._points()))

    def _points(self) -> Floats:
        points = np.zeros_like(self.problem.mass)
        for formula, votes in self.terms:
            voted = np.flatnonzero(votes)
            points[voted] += votes[voted, None].astype(np.float32) * self.problem.truth(formula)
        return points

    def _rescale(self) -> None:
        """Refit the unit and the biases, which cost no gates, and shed rounding errors."""
        points, fit = self._points(), self.fit
        fit.reset((self.biases[:, None] + self.unit * points).astype(np.float32))
        everyone = np.arange(self.classes)
        # Each class's points are centred where its curvature lies, so the two steps don't fight.
        bends = fit.weights * fit.shares * (1 - fit.shares) + 1e-20
        centres = (bends * points).sum(axis=1) / bends.sum(axis=1)
        points -= centres[:, None]
        errors = fit.mass - fit.weights * fit.shares
        means = (fit.shares * points).sum(axis=0)
        variance = fit.weights @ (fit.shares * (points - means) ** 2).sum(axis=0)
        stretch = (errors * points).sum() / (variance + NOTHING)
        stretch = min(np.clip(stretch, -0.2 * self.unit, 0.2 * self.unit), LARGEST_UNIT - self.unit)
        shifts = (0.5 * errors.sum(axis=1) / bends.sum(axis=1)).clip(-1, 1)
        if fit.try_change(everyone, (stretch * points + shifts[:, None]).astype(np.float32), 0):
            self.unit += float(stretch)
            self.biases += shifts - stretch * centres

    def _whole_biases(self, points: Floats) -> Indices:
        """The whole-number biases whose decisions score best, found one class at a time."""
        biases = np.rint((self.biases - self.biases[0]) / self.unit)
        mass, rows = self.problem.mass, np.arange(points.shape[1])
        for index in [*self.voters] * 2:
            scores = points + biases[:, None].astype(np.float32)
            own, scores[index] = scores[index].copy(), -np.inf
            rivals = scores.argmax(axis=0)
            lead = own - scores[rivals, rows] - (rivals < index)
            gains = mass[index] - mass[rivals, rows]
            biases[index] += max(
                (0, 1, -1, 2, -2, 3, -3), key=lambda step: gains @ (lead + step >= 0)
            )
        return biases.astype(np.int64)

    def _prices(self, votes: Indices, penalty: float) -> Prices:
        budget = self.cap - self.cost - float(self.problem.adder_costs(votes).sum())
        return self.problem.prices(self.size.uses, penalty, budget, votes)

    def _try(self, old: Term, new: Term, truth: Floats, shift: float) -> bool:
        """Change one vote of a term that `size` doesn't count, if the gain pays for the gates.

        The class's bias moves too, by `shift` for each unit that its score gains.
        """
        new_cost = self.size.added_cost(new)
        extra = new_cost - self.size.added_cost(old)
        is_over = extra > 0 and self.cost + new_cost > self.cap
        if is_over or not keeps_directions(new, self.problem):
            return False
        changed = np.flatnonzero(new.votes - old.votes)
        step = self.unit * (new.votes - old.votes).sum()
        change = np.float32(step) * (truth[None] + np.float32(shift))
        if not self.fit.try_change(changed, change, self.penalty * extra + NOTHING):
            return False
        self.biases[changed] += step * shift
        return True

    def _revisit(self, index: int) -> None:
        self.size.count(self.terms[index], -1)
        term = self._refined(*self.terms[index])
        for _ in range(len(self.voters) + 1):
            if (revoted := self._revote(term)) is term:
                break
            term = revoted
        self.terms[index] = term
        self.size.count(term)

    def _refined(self, formula: Formula, votes: Indices) -> Term:
        """Improve a rule's formula for the votes that it has."""
        problem, voted, before = self.problem, np.flatnonzero(votes), self.problem.truth(formula)
        scores = (self.unit * votes[voted]).astype(np.float32)
        payoffs, prices = self.fit.payoffs(voted, scores, before), self._prices(votes, self.penalty)
        refined = refine(
            formula, Objective(problem.all_rows, payoffs, problem.binned, prices), 1, self.rng
        )
        if not np.array_equal(refined, formula):
            self.fit.try_change(voted, scores[:, None] * (problem.truth(refined) - before), -np.inf)
        return Term(refined, votes)

    def _vote_gains(self, truth: Floats, steps: Floats) -> tuple[Floats, Floats]:
        """The quadratic model's gain for each class and step, and each bias's shift for a step."""
        slopes, curvatures, shifts = self.fit.moments(truth)
        gains = steps * slopes[:, None] - steps**2 * curvatures[:, None] / 2
        gains[: self.voters[0]] = -np.inf
        return gains, shifts

    def _revote(self, term: Term) -> Term:
        """Change one class's vote. The quadratic model proposes, and the true loss decides."""
        truth = self.problem.truth(term.formula)
        extra = self.problem.adder_costs(VOTES) - self.problem.adder_costs(term.votes)[:, None]
        if np.count_nonzero(term.votes) == 1:
            extra[term.votes != 0, 0] = -self.size.added_cost(term)
        gains, shifts = self._vote_gains(truth, self.unit * (VOTES - term.votes[:, None]))
        gains -= self.penalty * extra
        for choice in np.argsort(-gains, axis=None)[:3]:
            index, vote = divmod(int(choice), len(VOTES))
            new = term.voting(index, VOTES[vote])
            if gains[index, vote] > NOTHING and self._try(term, new, truth, shifts[index]):
                return new
        return term

    def _add(self, index: int) -> bool:
        """Propose terms for a class, and add the one that gains most for each gate, if it pays."""
        options = filter(None, map(self._best_term, self._proposals(index)))
        for _, term, shift in sorted(options, key=lambda option: -option[0]):
            nothing, truth = Term(term.formula, 0 * term.votes), self.problem.truth(term.formula)
            if any(self._try(nothing, term, truth, share * shift) for share in (1, 0.5)):
                self.terms.append(term)
                self.size.count(term)
                self._revisit(len(self.terms) - 1)
                return True
        return False

    def _proposals(self, index: int) -> list[Formula]:
        problem, slopes = self.problem, Slopes(*self.fit.slopes(index))
        proposals = []
        for sign in (1, -1):
            # A rule grows at half the penalty, as its vote and its neighbours will adapt to it.
            prices = self._prices(sign * (np.arange(self.classes) == index), self.penalty / 2)
            proposals.append(new_rule(problem, slopes, sign, self.unit, prices, self.rng))
        # The search for a parity is slow, and pays mostly while a scorecard is young.
        if problem.xor and self.rng.random() < 3 / (3 + len(self.terms)):
            parity = best_parity(problem.binned, slopes.gradients, self.rng)
            proposals += [] if parity is None else [parity]
        return proposals

    def _best_term(self, formula: Formula) -> tuple[float, Term, float] | None:
        """A rule's gain for each gate, its term with the best one vote, and the bias's shift."""
        steps = self.unit * VOTES * (np.abs(self.unit * VOTES) <= LARGEST_FIRST_VOTE)
        gains, shifts = self._vote_gains(self.problem.truth(formula), steps)
        extra = self.problem.adder_costs(VOTES) - self.problem.costs.full_adder
        net = gains - self.penalty * extra.clip(0)
        index, vote = divmod(int(net.argmax()), len(VOTES))
        term = Term(formula, np.zeros(self.classes, np.int64)).voting(index, VOTES[vote])
        if gains[index, vote] <= 0 or not keeps_directions(term, self.problem):
            return None
        return gains[index, vote] / self.size.added_cost(term), term, shifts[index]
