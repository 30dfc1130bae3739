"""Choose features by their gain for each gate: add while the budget lasts, then try to replace."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence

import numpy as np

from hdlgen.errors import InputError
from hdlgen.learn.signal.features import Features
from hdlgen.learn.signal.kernels import Array
from hdlgen.learn.signal.nodes import Node
from hdlgen.learn.signal.proposals import Proposer
from hdlgen.learn.signal.recipes import Recipe
from hdlgen.learn.signal.softmax import Softmax
from hdlgen.learn.signal.terms import Neuron, Reading, Term, TermMaker
from hdlgen.parallel import stop_if_cancelled
from hdlgen.progress import log, track

# Recipes drawn at the start, which are judged in every round, and the best others that are kept.
STANDING, KEPT = 2500, 200
# A round draws some recipes, and then changes the best terms a few times over.
DRAWN, CHANGED, NEURONS, GENERATIONS, PARENTS = 40, 30, 30, 3, 10
MOST_TERMS, FEWEST_REPLACEMENTS, MOST_REPLACEMENTS = 64, 16, 24
# The time of a Newton step grows with the cube of the terms times the classes.
MOST_WEIGHTS = 1200
# The rows can support only so many terms, so each is also charged this share of the budget.
OVERHEAD = 0.03
# A neuron's gain carries over to new groups less than a feature's, so it must pay this many times.
NEURON_MARKUP = 1.85


class Selection:
    """The state of the search.

    A term's part of the classifier is priced at about `reading` gates, and it must lower the loss
    by `least_gain` for each gate.
    """

    def __init__(
        self,
        features: Features,
        proposer: Proposer,
        model: Softmax,
        reading: float,
        least_gain: float,
    ) -> None:
        assert features.graph.timer
        self.timer, self.proposer, self.model = features.graph.timer, proposer, model
        self.reading, self.least_gain = reading, least_gain
        self.maker = TermMaker(features, model.weights, proposer.rng)
        self.most_terms = min(MOST_TERMS, max(8, MOST_WEIGHTS // model.truth.shape[1]))
        self.terms: list[Term] = []
        self._kept: list[Term] = []
        self._known: set[Hashable] = set()
        drawn = (proposer.recipe() for _ in track(range(STANDING), "measuring candidate features"))
        self._standing = self._readings(drawn, self._known)
        if not self._standing:
            raise InputError("the windows are all alike, so there is nothing to learn from them")
        self._columns = np.array([term.column for term in self._standing])
        self._complexities = np.array([term.complexity for term in self._standing])

    @property
    def paid(self) -> dict[Hashable, float]:
        needs = (self.timer.needs, *(term.needs for term in self.terms))
        return {part: cost for own in needs for part, cost in own.items()}

    @property
    def classifier_cost(self) -> float:
        return self.reading * sum(term.share for term in self.terms)

    @property
    def cost(self) -> float:
        return sum(self.paid.values()) + self.classifier_cost

    @property
    def chosen(self) -> dict[Node, Recipe]:
        """The registers that the terms read."""
        return {read.node: read.recipe for term in self.terms for read in term.readings}

    def search(self, budget: float, most_features: int) -> dict[Node, Recipe]:
        """Fill the budget, and then try to replace each term. Gives at least one feature.

        A later search, for a smaller budget, goes on from these terms.
        """
        self.budget, self.most_features = budget, most_features
        while self.terms and self.cost > budget:
            self.terms.pop()
            self.model.remove(len(self.terms))
        rate = self._fill(patience=2)
        turns = min(max(len(self.terms), FEWEST_REPLACEMENTS), MOST_REPLACEMENTS)
        for _ in track(range(turns), "improving the features"):
            if self.terms:
                self.model.remove(0)
                self._add(rate, self.terms.pop(0))
                self._fill(patience=1)
        cheapest = min(self._standing, key=lambda term: sum(term.needs.values()))
        return self.chosen or {cheapest.node: cheapest.recipe}

    def _fill(self, patience: int) -> float:
        """Add terms, and return what the last ones gained for each gate."""
        rates, failures = [self.least_gain], 0
        while failures < patience and len(self.terms) < self.most_terms:
            if self.cost + 1.3 * self.reading > self.budget and self.terms:
                break
            if (rate := self._add()) is None:
                failures += 1
                continue
            rates.append(rate)
            if len(rates) % 10 == 0:
                log.info("features chosen: %d, of about %.0f gates", len(self.chosen), self.cost)
        return min(rates[-2:]) if failures < patience else self.least_gain

    def _add(self, rate: float | None = None, old: Term | None = None) -> float | None:
        """Add the best term, if any pays, and return its gain for each gate.

        The best has the highest such ratio or, given the going `rate` of a gate, the most profit.
        """
        stop_if_cancelled()
        proposer, paid, chosen = self.proposer, self.paid, self.chosen
        room, overhead = self.budget - self.cost, OVERHEAD * self.budget
        read = list(dict.fromkeys(r for term in self.terms for r in term.readings))
        proposer.chosen = list(chosen.values())
        terms: list[Term] = list(
            dict.fromkeys([*self._standing, *self._kept, *filter(None, [old])])
        )
        seen = self._known | {(t.node, t.ramp) for t in self._kept if isinstance(t, Reading)}
        recipes = [
            *(proposer.recipe() for _ in range(DRAWN)),
            *map(proposer.reread, chosen.values()),
        ]
        terms += self._readings(recipes, seen)
        if len(read) > 1:
            terms += self.maker.trained(read, *self.model.hard_errors())
        gains, costs = self.model.gains(self._columns, self._complexities), np.zeros(0)
        parents = [old] if old else []
        for _ in range(GENERATIONS + 1):
            terms += self._changed(parents, read, seen)
            if new := terms[len(gains) :]:
                columns, complexities = zip(*((t.column, t.complexity) for t in new), strict=True)
                gains = np.append(
                    gains, self.model.gains(np.array(columns), np.array(complexities))
                )
            costs = np.append(costs, [self._price(t, paid, chosen) for t in terms[len(costs) :]])
            merits = gains / (costs + overhead) if rate is None else gains - rate * costs
            order = np.lexsort((-merits, costs > room))
            parents = _varied(terms, order, PARENTS, 2)
        best, self._kept = order[0], _varied(terms, order[1:], KEPT, 6)
        if costs[best] > room or (self.terms and gains[best] <= self.least_gain * costs[best]):
            return None
        self.terms.append(terms[best])
        self.model.add(terms[best].column)
        return float(gains[best] / (costs[best] + overhead))

    def _price(self, term: Term, paid: dict[Hashable, float], chosen: dict[Node, Recipe]) -> float:
        is_full = len(chosen) + len(term.readings) > self.most_features
        if is_full and len(chosen.keys() | {r.node for r in term.readings}) > self.most_features:
            return 2 * abs(self.budget) + 1
        unpaid = sum([cost for part, cost in term.needs.items() if part not in paid])
        return unpaid + self.reading * term.share * (
            NEURON_MARKUP if isinstance(term, Neuron) else 1
        )

    def _changed(
        self, parents: Sequence[Term], read: list[Reading], seen: set[Hashable]
    ) -> list[Term]:
        """Changed copies of some terms, and neurons that join them to the readings in use."""
        pick, found = self.proposer.rng.choice, list[Term]()
        if parents:
            recipes = (
                self.proposer.changed(pick(pick(parents).readings).recipe) for _ in range(CHANGED)
            )
            found += self._readings(recipes, seen)
        if read:
            sources = [parents or read, parents or read, read]
            found += filter(
                None, (self.maker.neuron(pick(pick(sources)), read) for _ in range(NEURONS))
            )
        return found

    def _readings(self, recipes: Iterable[Recipe], seen: set[Hashable]) -> list[Reading]:
        return list(filter(None, (self.maker.reading(recipe, seen) for recipe in recipes)))


def _varied(terms: list[Term], order: Array, most: int, most_alike: int) -> list[Term]:
    """The first terms in this order, with only a few of any one family."""
    found, counts = list[Term](), Counter[Hashable]()
    for term in map(terms.__getitem__, order.tolist()):
        counts[family := term.family] += 1
        if counts[family] <= most_alike:
            found.append(term)
            if len(found) == most:
                break
    return found
