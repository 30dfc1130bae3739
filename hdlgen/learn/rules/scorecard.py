"""Learn a scorecard: rules and linear terms that each give a few points to some classes.

Every change must improve the lesson's log-likelihood by more than the price of the gates that it
adds. Terms are revisited again and again, so thresholds move and stale terms drop out.
"""

import copy
from typing import NamedTuple

import numpy as np

from hdlgen.circuit import Circuit
from hdlgen.circuit.costs import FULL_ADDER
from hdlgen.learn.lesson import Floats, Indices
from hdlgen.learn.rules import formula as formulas
from hdlgen.learn.rules.formula import Formula, Prices
from hdlgen.learn.rules.gates import scorecard_circuit
from hdlgen.learn.rules.parities import best_parity
from hdlgen.learn.rules.ramps import Ramp, Ramps
from hdlgen.learn.rules.softmax_fit import SoftmaxFit
from hdlgen.learn.rules.workbench import Workbench, operator_cost, questions_in

# A vote puts one bit into its class's sum for each of its binary ones.
VOTES = np.array([0, *(sign * size for size in (1, 2, 3, 4, 6, 8, 12, 16, 32) for sign in (1, -1))])
VOTE_BITS = np.bitwise_count(VOTES)
# On rows that can be told apart exactly, the best unit is infinite.
LARGEST_UNIT = 1.5
ARGMAX_COST = 16  # for each class, beyond the adders that the last bits of its sum don't need


class Term(NamedTuple):
    """A rule or a ramp, and the points that each class gets for each unit of its value."""

    shape: Formula | Ramp
    votes: Indices

    @property
    def width(self) -> int:
        return self.shape.width if isinstance(self.shape, Ramp) else 1


class Scorecard:
    """The state of the search. A class's score is `bias + unit * points`."""

    def __init__(self, bench: Workbench, seed: int) -> None:
        self.bench, self.rng = bench, np.random.default_rng(seed)
        self.ramps = Ramps(bench.questions, bench.codes)
        self.fit = SoftmaxFit(bench.mass)
        self.classes = len(bench.mass)
        # With two classes only the difference matters, so one of them takes all the votes.
        self.voters = np.arange(self.classes) if self.classes > 2 else np.array([1])
        self.terms: list[Term] = []
        self.uses = np.zeros(len(bench.questions), np.int64)
        self.term_cost = 0.0
        self.unit = 0.15 if self.classes == 2 else 0.6
        self.biases = np.log(bench.mass.sum(axis=1) + 1e-9)
        self.per_and, self.cap = 1.0, np.inf
        self._rescale()

    def copy(self) -> "Scorecard":
        twin = copy.copy(self)
        twin.terms, twin.uses, twin.biases = list(self.terms), self.uses.copy(), self.biases.copy()
        twin.rng, twin.fit = copy.deepcopy(self.rng), copy.copy(self.fit)
        return twin

    @property
    def cost(self) -> float:
        decision = -2 * FULL_ADDER if self.classes == 2 else ARGMAX_COST * self.classes
        comparators = float(self.bench.comparators[self.uses > 0].sum())
        return max(0.0, self.term_cost + comparators + decision) if self.terms else 0.0

    def settle(self, per_and: float, cap: float, final: bool = False) -> None:
        """Revisit every term, then add new ones, at this price and without passing the cap."""
        self.per_and, self.cap = per_and, cap
        self._rescale()
        for index in self.rng.permutation(len(self.terms)):
            self._revisit(index)
        self.terms = [term for term in self.terms if term.votes.any()]
        failures = 0
        while failures < 3 + len(self.voters) and self.cost < cap - FULL_ADDER:
            failures += not self._add(self.voters[(failures + len(self.terms)) % len(self.voters)])

    def circuit(self) -> Circuit:
        points = self._points()
        return scorecard_circuit(self.bench, self.terms, self._whole_biases(points))

    def _values(self, shape: Formula | Ramp) -> Floats:
        if isinstance(shape, Ramp):
            return shape.of(self.bench.codes[:, shape.port])
        return self.bench.truth(shape)

    def _points(self) -> Floats:
        points = np.zeros_like(self.bench.mass)
        for shape, votes in self.terms:
            voted = np.flatnonzero(votes)
            points[voted] += votes[voted, None].astype(np.float32) * self._values(shape)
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
        stretch = np.clip(
            (errors * points).sum() / (variance + 1e-9), -0.2 * self.unit, 0.2 * self.unit
        )
        stretch = min(stretch, LARGEST_UNIT - self.unit)
        shifts = (0.5 * errors.sum(axis=1) / bends.sum(axis=1)).clip(-1, 1)
        if fit.try_change(everyone, (stretch * points + shifts[:, None]).astype(np.float32), 0):
            self.unit += float(stretch)
            self.biases += shifts - stretch * centres

    def _whole_biases(self, points: Floats) -> Indices:
        """The whole-number biases whose decisions score best, found one class at a time."""
        biases = np.rint((self.biases - self.biases[0]) / self.unit)
        mass, rows = self.bench.mass, np.arange(points.shape[1])
        for index in [*self.voters] * 2:
            scores = points + biases[:, None].astype(np.float32)
            own, scores[index] = scores[index].copy(), -np.inf
            rivals = scores.argmax(axis=0)
            lead = own - scores[rivals, rows] - (rivals < index)
            stakes = mass[index] - mass[rivals, rows]
            biases[index] += max(
                (0, 1, -1, 2, -2, 3, -3), key=lambda step: stakes @ (lead + step >= 0)
            )
        return biases.astype(np.int64)

    def _count(self, term: Term, sign: int) -> None:
        """Enter a term in the books, or take it out."""
        if term.votes.any():
            self.term_cost += sign * self._own_cost(term)
            if not isinstance(term.shape, Ramp):
                self.uses[questions_in(term.shape)] += sign

    def _own_cost(self, term: Term) -> float:
        adders = FULL_ADDER * term.width * int(np.bitwise_count(term.votes).sum())
        if isinstance(term.shape, Ramp):
            return adders + term.shape.cost(self.bench.lesson.encoding.ports[term.shape.port].span)
        return adders + operator_cost(term.shape)

    def _full_cost(self, term: Term) -> float:
        """What a term that is out of the books would add to them."""
        if not term.votes.any():
            return 0.0
        if isinstance(term.shape, Ramp):
            return self._own_cost(term)
        questions = questions_in(term.shape)
        return self._own_cost(term) + float(
            self.bench.comparators[questions] @ (self.uses[questions] == 0)
        )

    def _is_allowed(self, term: Term) -> bool:
        for port, rising in self.bench.forbidden(term.votes):
            if isinstance(term.shape, Ramp):
                if rising and term.shape.port == port:
                    return False
            else:
                literals = term.shape[term.shape >= 0]
                if (
                    (self.bench.questions.ports[literals >> 1] == port) & (literals & 1 != rising)
                ).any():
                    return False
        return True

    def _prices(self, votes: Indices, per_and: float) -> Prices:
        room = self.cap - self.cost - FULL_ADDER * int(np.bitwise_count(votes).sum())
        return self.bench.prices(self.uses, per_and, room, votes)

    def _try(self, old: Term, new: Term, change: Floats, classes: Indices, shifts: Floats) -> bool:
        """Swap one term for another, out of the books both, if the gain pays for the gates."""
        new_cost = self._full_cost(new)
        extra = new_cost - self._full_cost(old)
        if (extra > 0 and self.cost + new_cost > self.cap) or not self._is_allowed(new):
            return False
        change = (change + shifts[:, None]).astype(np.float32, copy=False)
        if not self.fit.try_change(classes, change, self.per_and * extra + 1e-9):
            return False
        self.biases[classes] += shifts
        return True

    def _revisit(self, index: int) -> None:
        term = self.terms[index]
        self._count(term, -1)
        term = self._move_ramp(term) if isinstance(term.shape, Ramp) else self._reshape(term)
        self.terms[index] = term = self._revote(term)
        self._count(term, 1)

    def _reshape(self, term: Term) -> Term:
        """Improve a rule's formula for the votes that it has."""
        bench, voted = self.bench, np.flatnonzero(term.votes)
        votes, before = (self.unit * term.votes[voted]).astype(np.float32), self._values(term.shape)
        payoffs, prices = (
            self.fit.payoffs(voted, votes, before),
            self._prices(term.votes, self.per_and),
        )
        formula = formulas.refine(
            term.shape, bench.all_rows, payoffs, bench.answers, prices, 1, self.rng
        )
        if not np.array_equal(formula, term.shape):
            self.fit.try_change(voted, votes[:, None] * (self._values(formula) - before), -np.inf)
        return Term(formula, term.votes)

    def _revote(self, term: Term) -> Term:
        """Change one class's vote at a time. A quadratic model proposes; the true loss decides."""
        values = self._values(term.shape)
        for _ in range(len(self.voters) + 1):
            slopes, curvatures, shifts = self.fit.moments(values)
            steps = self.unit * (VOTES - term.votes[:, None])
            extra = (
                FULL_ADDER
                * term.width
                * (VOTE_BITS.astype(int) - np.bitwise_count(term.votes)[:, None])
            )
            if np.count_nonzero(term.votes) == 1:
                extra[term.votes != 0, 0] = -self._full_cost(term)
            gains = (
                steps * slopes[:, None] - steps**2 * curvatures[:, None] / 2 - self.per_and * extra
            )
            gains[: self.voters[0]] = 0
            for choice in np.argsort(-gains, axis=None)[:3]:
                index, vote = divmod(choice, len(VOTES))
                if gains[index, vote] <= 1e-9:
                    return term
                new = Term(
                    term.shape, np.where(np.arange(self.classes) == index, VOTES[vote], term.votes)
                )
                step = np.float32(steps[index, vote])
                if self._try(
                    term,
                    new,
                    step * values[None],
                    np.array([index]),
                    step * shifts[[index]].astype(np.float32),
                ):
                    term = new
                    break
            else:
                break
        return term

    def _move_ramp(self, term: Term) -> Term:
        """Try some other windows on a ramp's column, with its votes scaled to the same slope."""
        assert isinstance(term.shape, Ramp)
        voted, before = np.flatnonzero(term.votes), self._values(term.shape)
        bends = np.array([self.fit.slopes(index)[1] for index in voted]) + 1e-20
        for choice in self.rng.permutation(np.flatnonzero(self.ramps.ports == term.shape.port))[:6]:
            ramp = self.ramps.items[choice]
            votes = term.votes * 2.0 ** (ramp.shift - term.shape.shift)
            if np.isin(votes, VOTES).all():
                new = Term(ramp, votes.astype(np.int64))
                change = votes[voted, None] * self._values(ramp) - term.votes[voted, None] * before
                change = (self.unit * change).astype(np.float32)
                if self._try(
                    term, new, change, voted, -(change * bends).sum(axis=1) / bends.sum(axis=1)
                ):
                    return new
        return term

    def _add(self, index: int) -> bool:
        """Propose terms for a class, and add the one that gains most for each gate, if it pays."""
        gradients, curvatures = self.fit.slopes(index)
        shapes = [self._new_rule(index, sign, gradients, curvatures) for sign in (1, -1)]
        shapes += [self._new_ramp(index, gradients, curvatures)] if self.ramps.items else []
        if self.bench.xor and self.rng.random() < 3 / (3 + len(self.terms)):
            shapes.append(best_parity(self.bench.answers, gradients, self.rng))
        offers = [self._offer(shape) for shape in shapes if shape is not None]
        for _, term, shifts in sorted(filter(None, offers), key=lambda offer: -offer[0])[:2]:
            voted = np.flatnonzero(term.votes)
            votes = (self.unit * term.votes[voted]).astype(np.float32)
            change = votes[:, None] * self._values(term.shape)
            nothing = Term(term.shape, 0 * term.votes)
            for share in (1, 0.5):
                if self._try(
                    nothing, term, change, voted, (share * votes * shifts[voted]).astype(np.float32)
                ):
                    self.terms.append(term)
                    self._count(term, 1)
                    self._revisit(len(self.terms) - 1)
                    return True
        return False

    def _offer(self, shape: Formula | Ramp) -> tuple[float, Term, Floats] | None:
        """A shape's best single vote by the quadratic model, and its gain for each gate."""
        slopes, curvatures, shifts = self.fit.moments(self._values(shape))
        width = shape.width if isinstance(shape, Ramp) else 1
        # The model overshoots where a class is rare, so a first vote is kept modest.
        steps = self.unit * VOTES * (np.abs(self.unit * VOTES) <= max(4.0, self.unit))
        gains = steps * slopes[:, None] - steps**2 * curvatures[:, None] / 2
        gains[: self.voters[0]] = 0
        index, vote = divmod(
            int((gains - self.per_and * FULL_ADDER * width * (VOTE_BITS - 1.0).clip(0)).argmax()),
            len(VOTES),
        )
        term = Term(shape, np.where(np.arange(self.classes) == index, VOTES[vote], 0))
        if gains[index, vote] <= 0 or not self._is_allowed(term):
            return None
        return gains[index, vote] / self._full_cost(term), term, shifts

    def _new_rule(
        self, index: int, sign: int, gradients: Floats, curvatures: Floats
    ) -> Formula | None:
        """Grow a rule from one literal, raising its vote as it narrows."""
        bench = self.bench
        prices = self._prices(sign * (np.arange(self.classes) == index), self.per_and / 2)
        search = (bench.answers, prices, self.rng)
        # A random tilt toward narrower rules keeps one failed proposal from being made again.
        tilt = np.float32(self.rng.random() ** 2) * np.abs(gradients)
        formula = formulas.best_literal(bench.all_rows, sign * gradients - tilt / 2, *search)
        for step in range(4):
            values = bench.truth(formula)
            vote = np.float32(
                np.clip(sign * (gradients @ values) / (curvatures @ values + 1e-12), self.unit, 4)
            )
            payoffs = vote * (sign * gradients - vote / 2 * curvatures)
            if step == 0 and self.rng.random() < 0.5:
                formula = formulas.lengthen(formula, 0, bench.all_rows, payoffs, *search)[0]
                continue
            formula, gain = formulas.improve(
                formula,
                bench.all_rows,
                payoffs,
                bench.answers,
                prices,
                min(len(formula), 5),
                self.rng,
            )
            if gain <= 0 and step:
                break
        return formula

    def _new_ramp(self, index: int, gradients: Floats, curvatures: Floats) -> Ramp:
        slopes, bends = self.ramps.moments(gradients, curvatures)
        sizes = np.maximum(np.abs(slopes) / bends, self.unit)
        gains = sizes * np.abs(slopes) - sizes**2 * bends / 2
        for sign in (1, -1):
            for port, rising in self.bench.forbidden(sign * (np.arange(self.classes) == index)):
                gains[(self.ramps.ports == port) & (np.sign(slopes) == sign) & rising] = -np.inf
        return self.ramps.items[
            int((gains / (self.ramps.costs + FULL_ADDER * self.ramps.widths)).argmax())
        ]
