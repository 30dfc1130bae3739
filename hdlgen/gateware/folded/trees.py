"""The engine for decision trees: a table of splits, a table of leaves, and one comparator."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from amaranth import Cat, Const, Module, Signal, Value

from hdlgen.circuit import Range, Tree
from hdlgen.gateware.base import named
from hdlgen.gateware.folded.engine import Engine, lane_counts
from hdlgen.gateware.folded.storage import Buffer, Table


class FlatTree(NamedTuple):
    """Splits and leaves, each in the order of a walk that goes below before it goes above.

    A split is (address, threshold, the number of splits below it). That count is all the
    structure that needs storing: a part of n splits has n + 1 leaves.
    """

    splits: list[tuple[int, int, int]]
    leaves: list[tuple[int, ...]]
    depth: int


def split_counts(tree: Tree) -> list[int]:
    """The splits from each one down, with a shared child counted for each of its parents."""
    counts = [0] * len(tree.splits)
    for index, split in reversed(list(enumerate(tree.splits))):
        counts[index] = 1 + sum(counts[child] for child in split[2:] if child >= 0)
    return counts


def flatten(tree: Tree, tests: Mapping[tuple[int, int], tuple[int, int]]) -> FlatTree:
    """`tests` gives the address and the threshold for each of the block's (input, threshold)."""
    counts, splits, leaves, deepest = split_counts(tree), [], [], 0
    waiting = [(0 if tree.splits else ~0, 0)]
    while waiting:
        node, depth = waiting.pop()
        if node < 0:
            leaves.append(tree.leaves[~node])
            deepest = max(deepest, depth)
            continue
        tested, threshold, below, above = tree.splits[node]
        splits.append((*tests[tested, threshold], counts[below] if below >= 0 else 0))
        waiting += [(above, depth + 1), (below, depth + 1)]
    return FlatTree(splits, leaves, deepest)


def tree_engines(trees: Sequence[FlatTree], buffer: Buffer) -> Iterator[Engine]:
    return (TreeEngine(trees, buffer, lanes) for lanes in lane_counts(len(trees)))


class TreeEngine(Engine):
    """Each lane walks a tree, a level in three cycles. Then their leaves go out, a value a cycle.

    The trees' leaves all hold the same number of values.
    """

    def __init__(self, trees: Sequence[FlatTree], buffer: Buffer, lanes: int) -> None:
        self._buffer, values = buffer, len(trees[0].leaves[0])
        groups = [trees[at : at + lanes] for at in range(0, len(trees), lanes)]
        depths = [max(1, *(tree.depth for tree in group)) for group in groups]
        counts = [len(group) * values for group in groups]
        columns = {"depth": depths, "count": counts}
        self._lanes: list[tuple[Table, Table]] = []
        for lane in range(lanes):
            own = trees[lane::lanes]
            sizes = [len(tree.splits) for tree in own]
            columns[f"size{lane}"] = sizes + [0] * (len(groups) - len(own))
            splits = [split for tree in own for split in tree.splits] or [(0, 0, 0)]
            leaves = zip(*(leaf for tree in own for leaf in tree.leaves), strict=True)
            fields = zip(("address", "threshold", "below"), zip(*splits, strict=True), strict=True)
            self._lanes.append(
                (
                    Table(f"splits{lane}", dict(fields)),
                    Table(f"leaves{lane}", {f"value{at}": part for at, part in enumerate(leaves)}),
                )
            )
        self._groups, self._copies = Table("groups", columns), buffer.copies(lanes)
        self._span = Range.spanning(
            value for tree in trees for leaf in tree.leaves for value in leaf
        )
        self._longest = max(*depths, *counts)
        tables = [self._groups, *(table for lane in self._lanes for table in lane)]
        self.stores = [*(table.store for table in tables), *self._copies]
        self.cycles = int(np.sum(2 + 3 * np.array(depths) + counts)) + 1
        self.cells = 60 + lanes * (120 + 2 * buffer.span.width + values * self._span.width)

    def build(self, m: Module, bus: Any, start: Value) -> tuple[Value, Value]:
        advance, count = Signal(name="advance"), Signal(range(self._longest), name="count")
        group, is_last_group = self._groups.in_turn(m, advance)
        with m.FSM(name="walk") as walk:
            with m.State("IDLE"), m.If(start):
                m.next = "ROOT"
            for state, following in ("ROOT", "SPLIT"), ("SPLIT", "INPUT"), ("INPUT", "COMPARE"):
                with m.State(state):
                    m.next = following
            with m.State("COMPARE"):
                m.d.sync += count.eq(count + 1)
                m.next = "SPLIT"
                with m.If(count + 1 == group["depth"]):
                    m.d.sync += count.eq(0)
                    m.next = "LEAF"
            with m.State("LEAF"):
                m.next = "OUTPUT"
            with m.State("OUTPUT"):
                m.d.sync += count.eq(count + 1)
                with m.If(count + 1 == group["count"]):
                    m.d.sync += count.eq(0)
                    m.d.comb += advance.eq(1)
                    m.next = "ROOT"
                    with m.If(is_last_group):
                        m.next = "IDLE"
        words = [Signal(self._buffer.span.width + 1).as_signed() for _ in self._lanes]
        marks = start, walk.ongoing("ROOT"), walk.ongoing("COMPARE")
        walked = [
            self._walk(m, lane, word, group[f"size{lane}"], *marks)
            for lane, word in enumerate(words)
        ]
        read = self._buffer.read(m, bus, self._copies, [address for address, _ in walked])
        m.d.comb += [word.eq(value) for word, value in zip(words, read, strict=True)]
        values = [value for _, leaf in walked for value in leaf]
        alike = Cat(named(m, f"value{at}", value, self._span) for at, value in enumerate(values))
        chosen = alike.word_select(count if len(values) > 1 else Const(0), self._span.width)
        return walk.ongoing("OUTPUT"), named(m, "value", chosen, self._span)

    def _walk(
        self, m: Module, lane: int, word: Value, size: Value, start: Value, root: Value, step: Value
    ) -> tuple[Value, list[Value]]:
        """The address of the input that the lane's split tests, and its leaf's values."""
        splits, leaves = self._lanes[lane]
        # `split` and `leaf` are the first of the part that the walk has come to.
        split, leaf, next_split, next_leaf = (
            Signal(range(leaves.store.depth + 1), name=f"{name}{lane}", reset_less=True)
            for name in ("split", "leaf", "next_split", "next_leaf")
        )
        left = Signal(len(size), name=f"splits_left{lane}", reset_less=True)
        row = splits.read(m, split)
        with m.If(start):
            m.d.sync += [next_split.eq(0), next_leaf.eq(0)]
        with m.If(root):
            m.d.sync += [split.eq(next_split), leaf.eq(next_leaf), left.eq(size)]
            m.d.sync += [next_split.eq(next_split + size), next_leaf.eq(next_leaf + size + 1)]
        with m.If(step & left.any()):
            passed = named(m, f"passed{lane}", row["below"] + 1)
            with m.If(word >= row["threshold"]):
                m.d.sync += [
                    split.eq(split + passed),
                    leaf.eq(leaf + passed),
                    left.eq(left - passed),
                ]
            with m.Else():
                m.d.sync += [split.eq(split + 1), left.eq(row["below"])]
        return row["address"], list(leaves.read(m, leaf).values())
