"""Assemble trees from the leaves up, sharing equal parts."""

from collections.abc import Sequence

from hdlgen.circuit import Builder, CategoryColumn, NumberColumn, Tree, TreeCascade


class CascadeBuilder:
    """Builds a `TreeCascade` block. A node is the number of a split, or `~i` for leaf i."""

    def __init__(self, builder: Builder) -> None:
        self.builder = builder
        self.wires: dict[int, int] = {}
        self.trees: list[Tree] = []
        self.leaves: dict[tuple[int, ...], int] = {}
        self.splits: dict[tuple[int, int, int, int], int] = {}

    def leaf(self, values: Sequence[int]) -> int:
        return ~self.leaves.setdefault(tuple(values), len(self.leaves))

    def split(self, wire: int, threshold: int, below: int, above: int) -> int:
        if below == above:
            return below
        split = (self.wires.setdefault(wire, len(self.wires)), threshold, below, above)
        return self.splits.setdefault(split, len(self.splits))

    def end_tree(self) -> None:
        """End the current tree, whose root is the last split that was made."""
        last = len(self.splits) - 1
        splits = tuple(
            (index, threshold, *(child if child < 0 else last - child for child in children))
            for index, threshold, *children in reversed(self.splits)
        )
        self.trees.append(Tree(splits, tuple(self.leaves)))  # type: ignore[arg-type]
        self.leaves, self.splits = {}, {}

    def lookup(self, wire: int, starts: Sequence[int], values: Sequence[int]) -> int:
        """A node that gives `values[k]` for the codes from `starts[k]` up to the next start."""
        if len(starts) == 1:
            return self.leaf([values[0]])
        half = len(starts) // 2
        below = self.lookup(wire, starts[:half], values[:half])
        return self.split(
            wire, starts[half], below, self.lookup(wire, starts[half:], values[half:])
        )

    def column_lookup(
        self,
        column: NumberColumn | CategoryColumn,
        starts: Sequence[int],
        values: Sequence[int],
        missing: int,
    ) -> None:
        """A whole tree that looks up a column's code, and gives `missing` where its flag is up."""
        wires = self.builder.encoding.wires
        changes = [at for at in range(len(starts)) if at == 0 or values[at] != values[at - 1]]
        starts, values = [starts[at] for at in changes], [values[at] for at in changes]
        node = self.lookup(wires[column.port], starts, values)
        at_fill = values[sum(start <= column.fill for start in starts) - 1]
        if column.flag and missing != at_fill:
            self.split(wires[column.flag], 1, node, self.leaf([missing]))
        self.end_tree()

    def add(self, name: str) -> list[int]:
        """Put the block into the circuit, and give its output wires."""
        return self.builder.add(name, TreeCascade(tuple(self.trees)), self.wires)
