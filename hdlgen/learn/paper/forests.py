"""The `forest` route: a random forest for each neuron, or for each bit of each neuron."""

import math
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hdlgen.circuit import (
    BitFields,
    Builder,
    Codes,
    MajorityVote,
    Tree,
    TreeCascade,
    WinnerTakesAll,
)
from hdlgen.circuit.arrays import ints
from hdlgen.circuit.network import Floats
from hdlgen.learn.paper.scheme import Scheme
from hdlgen.learn.paper.translation import join_bits, split_bit, varying_bits

# scikit-learn keeps every class's share in every node, so wide schemes pool neighbouring codes.
# An activation of the paper's four small schemes never has more codes than this.
MOST_CLASSES = 512


class TreeInputs:
    """Codes as scikit-learn's trees need them: in float32, so as ranks if they are too wide."""

    def __init__(self, codes: Codes) -> None:
        self.distinct = None
        if np.abs(codes).max() >= 1 << 22:
            ranked = [np.unique(column, return_inverse=True) for column in codes.T]
            self.distinct = [distinct for distinct, _ in ranked]
            codes = np.column_stack([ranks for _, ranks in ranked])
        self.points = np.asfortranarray(codes, np.float32)

    def threshold(self, column: int, split: float) -> int:
        """The lowest code that goes right at a tree's split."""
        below = math.floor(split)
        if self.distinct is None:
            return below + 1
        return int(self.distinct[column][below : below + 2].sum()) // 2 + 1


def to_tree(fitted: Any, seen: TreeInputs, leaf: Callable[[Floats], Sequence[int]]) -> Tree:
    """A tree that scikit-learn fitted. `leaf` turns class shares into values."""
    nodes = fitted.tree_
    left, right, shares = nodes.children_left, nodes.children_right, nodes.value[:, 0]
    is_split = left >= 0
    numbers = np.where(is_split, np.cumsum(is_split) - 1, -np.cumsum(~is_split))
    splits = []
    for node in np.flatnonzero(is_split):
        column = int(nodes.feature[node])
        threshold = seen.threshold(column, nodes.threshold[node])
        splits.append((column, threshold, int(numbers[left[node]]), int(numbers[right[node]])))
    return Tree(tuple(splits), tuple(ints(leaf(share)) for share in shares[~is_split]))


def pooled(codes: Codes) -> Codes:
    """Replace runs of neighbouring codes by their middle one, if there are too many classes."""
    distinct, ranks = np.unique(codes, return_inverse=True)
    run = -(-len(distinct) // MOST_CLASSES)
    # The lowest code keeps its value, since most rows of a ReLU give exactly 0.
    middles = np.minimum(ranks // run * run + run // 2, len(distinct) - 1)
    return distinct[np.where(ranks == 0, 0, middles)] if run > 1 else codes


@dataclass(frozen=True)
class Forests:
    """Learns neurons as forests, drawing each forest's seed from `rng`."""

    scheme: Scheme
    rng: np.random.Generator
    trees: int
    depth: int
    inverse_weighting: bool = True
    tie: int = 1

    def fit(self, seen: TreeInputs, labels: NDArray[Any]) -> Any:
        from sklearn.ensemble import RandomForestClassifier

        forest = RandomForestClassifier(
            self.trees,
            max_depth=self.depth,
            class_weight="balanced" if self.inverse_weighting else None,
            random_state=int(self.rng.integers(1 << 31)),
        )
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The number of unique classes")  # as it must be
            return forest.fit(seen.points, labels)

    def word_wise(
        self, builder: Builder, name: str, wires: Sequence[int], inputs: Codes, targets: Codes
    ) -> int:
        """Each tree gives a code and its probability, and the most certain tree wins."""
        bits = self.scheme.bits
        unsigned = (1 << bits) - 1
        if any(builder.ranges[wire].signed for wire in wires):
            fields = BitFields((0,) * len(wires), (bits,) * len(wires))
            wires = builder.add(f"{name}_unsigned", fields, wires)
        seen = TreeInputs(inputs & unsigned)
        forest = self.fit(seen, pooled(targets) & unsigned)
        # The same bits, but the next layer and the argmax must see their sign.
        codes = forest.classes_ - (forest.classes_ >> bits - 1 << bits)

        def likeliest(shares: Floats) -> tuple[int, int]:
            return codes[shares.argmax()], int(self.scheme.quantise(shares.max()))

        cascade = TreeCascade(tuple(to_tree(tree, seen, likeliest) for tree in forest))
        leaves = builder.add(f"{name}_trees", cascade, wires)
        return builder.add(name, WinnerTakesAll(self.trees), leaves)[0]

    def bitwise(
        self, builder: Builder, name: str, wires: Sequence[int], inputs: Codes, targets: Codes
    ) -> int:
        """Bit j is a majority vote of trees that read only bit j of each input."""
        votes = []
        for bit in varying_bits(targets, self.scheme):
            seen = TreeInputs(inputs >> bit & 1)
            forest = self.fit(seen, targets >> bit & 1)
            trees = (to_tree(tree, seen, self.probabilities) for tree in forest)
            stem = f"{name}_bit{bit}"
            input_bits = split_bit(builder, stem, wires, [bit])
            leaves = builder.add(f"{stem}_trees", TreeCascade(tuple(trees)), input_bits)
            votes += builder.add(stem, MajorityVote(self.trees, self.tie), leaves)
        return join_bits(builder, name, votes, targets, self.scheme)

    def probabilities(self, shares: Floats) -> Sequence[int]:
        return ints(self.scheme.quantise(shares))
