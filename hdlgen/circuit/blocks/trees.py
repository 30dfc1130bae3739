"""Decision trees and graphs."""

from collections.abc import Sequence

import msgspec
import numpy as np

from hdlgen.circuit.arrays import Values, narrowed
from hdlgen.circuit.blocks.base import Block
from hdlgen.circuit.cost import CostModel
from hdlgen.circuit.ranges import Range


class Tree(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Splits, the root first, and leaves that each hold the same number of values.

    A split is (input, threshold, below, above): `above` is taken where input >= threshold. A
    child is the index of a later split, or `~i` for leaf i. Splits may share children, which
    makes a decision graph. A tree with no splits is its first leaf.
    """

    splits: tuple[tuple[int, int, int, int], ...]
    leaves: tuple[tuple[int, ...], ...]

    def reached_leaves(self, inputs: Values) -> Values:
        """The index of the leaf that each table row reaches."""
        nodes = np.zeros(inputs.shape[1], np.int64)
        if not self.splits:
            return nodes
        tested, thresholds, below, above = map(narrowed, zip(*self.splits, strict=True))
        moving = np.arange(len(nodes))
        while len(moving):
            at = nodes[moving]
            passed = inputs[tested[at], moving] >= thresholds[at]
            nodes[moving] = np.where(passed, above[at], below[at])
            moving = moving[nodes[moving] >= 0]
        return ~nodes

    def multiplexer_cost(self, costs: CostModel) -> float:
        width = max(Range.spanning(values).width for values in zip(*self.leaves, strict=True))
        return sum(
            width * len(self.leaves[0]) * costs.selection((below < 0) + (above < 0))
            for _, _, below, above in self.splits
        )


class TreeCascade(Block, frozen=True, tag="tree_cascade"):
    """The outputs are the values of the leaf that each tree reaches, tree after tree."""

    trees: tuple[Tree, ...]

    def ranges(self, inputs: Sequence[Range]) -> list[Range]:
        for tree in self.trees:
            self.require(len({len(leaf) for leaf in tree.leaves}) == 1, "leaves must be alike")
            self.require_indices((split[0] for split in tree.splits), len(inputs))
            self.require(
                all(
                    index < child < len(tree.splits) or 0 <= ~child < len(tree.leaves)
                    for index, split in enumerate(tree.splits)
                    for child in split[2:]
                ),
                "a child must be a later split or a leaf",
            )
        return [
            Range.spanning(values)
            for tree in self.trees
            for values in zip(*tree.leaves, strict=True)
        ]

    def evaluate(self, inputs: Values) -> Values:
        values = [narrowed(tree.leaves)[tree.reached_leaves(inputs)].T for tree in self.trees]
        return np.concatenate(values)

    def cost(self, inputs: Sequence[Range], costs: CostModel) -> float:
        tests = {split[:2] for tree in self.trees for split in tree.splits}
        comparators = sum(costs.threshold(inputs[index], threshold) for index, threshold in tests)
        return comparators + sum(tree.multiplexer_cost(costs) for tree in self.trees)
