"""The neutral tree ensemble: float trees whose leaves add up to scores."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numba
import numpy as np
from numpy.typing import NDArray

from hdlgen.importers.features import Floats

Ints = NDArray[np.int64]


@dataclass(frozen=True)
class FloatTree:
    """An entry for each node in each array, the root first. A leaf has a negative `left`.

    A row goes left where its feature is at most `threshold`; or, at a node in `members`, where
    the feature's whole part is one of those; or, if it is missing, where `missing_left` says so.
    A leaf adds its row of `values` to the scores from `first_score` on.
    """

    feature: NDArray[Any]
    threshold: NDArray[Any]
    left: NDArray[Any]
    right: NDArray[Any]
    missing_left: NDArray[Any]
    values: Floats
    first_score: int = 0
    members: Mapping[int, tuple[int, ...]] = field(default_factory=dict)

    @property
    def scores(self) -> slice:
        return slice(self.first_score, self.first_score + self.values.shape[1])

    @cached_property
    def nodes(self) -> Ints:
        """The nodes that hang from the root, parents first. Pruning can leave others behind."""
        levels = [np.zeros(1, np.int64)]
        while len(splits := levels[-1][self.left[levels[-1]] >= 0]):
            levels.append(np.union1d(self.left[splits], self.right[splits]))
        return np.concatenate(levels)

    @cached_property
    def splits(self) -> Ints:
        return self.nodes[self.left[self.nodes] >= 0]

    @cached_property
    def leaves(self) -> Ints:
        return self.nodes[self.left[self.nodes] < 0]

    @cached_property
    def _arrays(self) -> tuple[NDArray[Any], ...]:
        sizes = np.zeros(len(self.left) + 1, np.int64)
        for node, members in self.members.items():
            sizes[node + 1] = len(members)
        flat = [member for node in sorted(self.members) for member in sorted(self.members[node])]
        return (
            *(np.array(ints, np.int64) for ints in (self.feature, self.left, self.right)),
            np.array(self.threshold, np.float64),
            np.array(self.missing_left, np.bool_),
            np.cumsum(sizes),
            np.array(flat, np.float64),
        )

    def reach(self, inputs: Floats) -> NDArray[np.int32]:
        """The leaf that each row of feature values ends in."""
        return np.asarray(_reach(inputs, *self._arrays))


@dataclass(frozen=True)
class Ensemble:
    """The scores are `biases` plus a leaf of each tree."""

    trees: tuple[FloatTree, ...]
    biases: Floats

    @property
    def size(self) -> int:
        return sum(len(tree.splits) for tree in self.trees)

    def noise(self) -> float:
        """How far a library's float32 arithmetic might move a score, for any inputs."""
        largest = np.abs(self.biases)
        for tree in self.trees:
            largest[tree.scores] += np.abs(tree.values[tree.leaves]).max(axis=0)
        return 5e-6 * float(largest.max())

    def scores(self, inputs: Floats) -> Floats:
        totals = np.tile(self.biases, (len(inputs), 1))
        for tree in self.trees:
            totals[:, tree.scores] += tree.values[tree.reach(inputs)]
        return totals

    def run(self, inputs: Floats) -> tuple[Floats, float]:
        return self.scores(inputs), self.noise()

    def members(self) -> Iterator[tuple[int, tuple[int, ...]]]:
        """The feature and the categories of each test for categories."""
        for tree in self.trees:
            yield from ((int(tree.feature[node]), each) for node, each in tree.members.items())

    def thresholds(self) -> Iterator[tuple[int, Floats]]:
        """Each feature that is compared with a number, and those numbers in rising order."""
        features, numbers = [np.zeros(0, np.int64)], [np.zeros(0)]
        for tree in self.trees:
            nodes = np.setdiff1d(tree.splits, list(tree.members)).astype(np.int64)
            features.append(tree.feature[nodes])
            numbers.append(tree.threshold[nodes])
        all_features, all_numbers = np.concatenate(features), np.concatenate(numbers)
        for feature in np.unique(all_features):
            yield int(feature), np.unique(all_numbers[all_features == feature])


@numba.njit(cache=True)
def _reach(
    inputs: Floats,
    feature: Ints,
    left: Ints,
    right: Ints,
    threshold: Floats,
    missing_left: NDArray[np.bool_],
    member_starts: Ints,
    members: Floats,
) -> NDArray[np.int32]:
    reached = np.empty(len(inputs), np.int32)
    for row in range(len(inputs)):
        node = 0
        while left[node] >= 0:
            value = inputs[row, feature[node]]
            if np.isnan(value):
                goes_left = missing_left[node]
            elif member_starts[node] == member_starts[node + 1]:
                goes_left = value <= threshold[node]
            else:
                goes_left = False
                for at in range(member_starts[node], member_starts[node + 1]):
                    goes_left |= members[at] == np.trunc(value)
            node = left[node] if goes_left else right[node]
        reached[row] = node
    return reached
