"""The columns of the search's linear model: single features, and neurons on a few of them."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import reduce
from random import Random

import numpy as np

from hdlgen.learn.signal.features import Features, quantile
from hdlgen.learn.signal.kernels import Array
from hdlgen.learn.signal.nodes import Node
from hdlgen.learn.signal.recipes import Recipe

MOST_LINKS = 5
TRAINED, STEPS = 24, 20
WEIGHTS = (-1.0, -0.5, 0.5, 1.0)


@dataclass(frozen=True, eq=False, slots=True)
class Reading:
    """A recipe's register, clipped to `ramp` and standardised. `needs` prices its parts."""

    column: Array
    complexity: float
    needs: dict[Hashable, float]
    recipe: Recipe
    node: Node
    ramp: tuple[int, int]

    @property
    def readings(self) -> tuple["Reading", ...]:
        return (self,)

    @property
    def share(self) -> float:
        """Its part of the classifier, where a usual feature's is 1."""
        return 1.0

    @property
    def family(self) -> Hashable:
        streams = frozenset((test.stream.channel, test.stream.filter) for test in self.recipe.tests)
        return self.recipe.kind, streams, self.recipe.relative > 0


@dataclass(frozen=True, eq=False, slots=True)
class Neuron:
    """A weighted sum of readings, cut off below at `bend` deviations.

    It is never built. It stands for what the classifier will make of features together, so that
    such features are found, and gates are left for it.
    """

    column: Array
    complexity: float
    needs: dict[Hashable, float]
    readings: tuple[Reading, ...]
    weights: tuple[float, ...]
    bend: float

    @property
    def share(self) -> float:
        return 0.6 + 0.35 * len(self.readings)

    @property
    def family(self) -> Hashable:
        return frozenset(reading.node for reading in self.readings[:2])


Term = Reading | Neuron


class TermMaker:
    """Makes terms on rows with these weights. One that is constant comes back as None."""

    def __init__(self, features: Features, weights: Array, rng: Random) -> None:
        self.features, self.weights, self.rng = features, weights, rng

    def reading(self, recipe: Recipe, seen: set[Hashable]) -> Reading | None:
        """None, too, for one that was `seen` before."""
        node, values = self.features.measured(recipe)
        ordered = np.sort(values[:: 1 + len(values) // 400])
        low, high = (quantile(ordered, share) for share in recipe.ramp)
        ramp = (low, high) if low < high else (low - 1, low + 1)
        if (node, ramp) in seen:
            return None
        seen.add((node, ramp))
        if (column := self._standardised(values.astype(np.float32).clip(*ramp))) is None:
            return None
        complexity = recipe.complexity(self.features.length)
        return Reading(column, complexity, node.needs, recipe, node, ramp)

    def neuron(self, parent: Term, chosen: Sequence[Reading]) -> Neuron | None:
        """A term with a link to one of the chosen readings more, or with a small change."""
        rng, links, bend = self.rng, {}, self.rng.gauss(0, 0.6)
        if isinstance(parent, Neuron):
            links, bend = dict(zip(parent.readings, parent.weights, strict=True)), parent.bend
        links = links or {parent.readings[0]: rng.choice((-1.0, 1.0))}
        if len(links) == 1 or (len(links) < MOST_LINKS and rng.random() < 0.5):
            links[rng.choice(chosen)] = rng.choice(WEIGHTS)
        elif rng.random() < 0.5:
            links[rng.choice([*links])] *= rng.choice((0.5, 2.0))
        else:
            bend += rng.gauss(0, 0.4)
        return self._joined(links, bend, chosen)

    def trained(self, chosen: Sequence[Reading], rows: Array, errors: Array) -> list[Neuron]:
        """Neurons on the chosen readings that follow the model's errors in some rows.

        This is cascade correlation: each climbs its own covariance with the errors, and half way
        loses all but its strongest links.
        """
        rng = np.random.default_rng(self.rng.getrandbits(32))
        inputs = np.array([reading.column[rows] for reading in chosen])
        weights = rng.standard_normal((TRAINED, len(chosen)), np.float32)
        bends, mask = np.zeros((TRAINED, 1), np.float32), np.ones_like(weights)
        # Readings are alike, and their differences matter, so steps are taken in whitened space.
        spread = inputs @ inputs.T / len(rows)
        whitening = np.linalg.inv(spread + 0.1 * np.eye(len(chosen), dtype=np.float32))
        for step in range(STEPS + 1):
            if step == STEPS // 2:
                mask *= np.argsort(np.argsort(-np.abs(weights))) < rng.integers(
                    2, MOST_LINKS + 1, (TRAINED, 1)
                )
            weights *= mask
            weights /= np.sqrt(((weights @ spread) * weights).sum(axis=1, keepdims=True)) + 1e-6
            if step < STEPS:
                sums = weights @ inputs
                pulls = (np.maximum(sums, bends) @ errors) @ errors.T * (sums > bends)
                move = (pulls @ inputs.T * mask) @ whitening
                weights += 0.4 * move / (np.linalg.norm(move, axis=1, keepdims=True) + 1e-20)
                bends = (bends - 0.08 * np.sign(pulls.sum(axis=1, keepdims=True))).clip(-1.2, 1.2)
        links = ({r: w for r, w in zip(chosen, own, strict=True) if w} for own in weights.tolist())
        made = (
            self._joined(own, bend, chosen)
            for own, (bend,) in zip(links, bends.tolist(), strict=True)
        )
        return list(filter(None, made))

    def _joined(
        self, links: dict[Reading, float], bend: float, chosen: Sequence[Reading]
    ) -> Neuron | None:
        if len(links) < 2:
            return None
        total = self._standardised(
            reduce(np.add, (np.float32(w) * link.column for link, w in links.items()))
        )
        if total is None:
            return None
        if (column := self._standardised(np.maximum(total, np.float32(bend)))) is None:
            return None
        needs = {part: cost for link in links for part, cost in link.needs.items()}
        complexity = len(links) / 2 + sum(link.complexity for link in links if link not in chosen)
        return Neuron(column, complexity, needs, tuple(links), tuple(links.values()), bend)

    def _standardised(self, column: Array) -> Array | None:
        column -= column @ self.weights
        variance = np.square(column) @ self.weights
        return column / np.sqrt(variance) if variance > 1e-4 else None
