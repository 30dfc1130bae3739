"""Decision trees as comparators that steer a cascade of multiplexers."""

from collections import Counter
from collections.abc import Sequence
from itertools import accumulate, islice

from amaranth import Cat, Const, Module, Mux, Value

from hdlgen import circuit
from hdlgen.circuit import Range, Tree
from hdlgen.gateware.base import BlockComponent, named
from hdlgen.gateware.words import at_least

# Naming every multiplexer is slow, and naming none overflows Amaranth's stack on a deep tree.
DEEPEST_EXPRESSION = 24


class TreeCascade(BlockComponent[circuit.TreeCascade]):
    """Carries each tree's reached leaf to its root. Trees share equal comparators."""

    def compute(self, m: Module) -> list[Value]:
        tests = {}
        for index, threshold in sorted({s[:2] for tree in self.block.trees for s in tree.splits}):
            test = at_least(self.inputs[index], self.input_ranges[index], threshold)
            name = f"i{index}_from_{threshold}".replace("-", "minus_")
            tests[index, threshold] = named(m, name, test)
        outputs, ranges = [], iter(self.output_ranges)
        for number, tree in enumerate(self.block.trees):
            spans = list(islice(ranges, len(tree.leaves[0])))
            root = named(m, f"tree{number}", _cascade(m, f"tree{number}", tree, spans, tests))
            ends = accumulate(span.width for span in spans)
            outputs += [root[end - span.width : end] for span, end in zip(spans, ends, strict=True)]
        return outputs


def _cascade(
    m: Module, name: str, tree: Tree, spans: Sequence[Range], tests: dict[tuple[int, int], Value]
) -> Value:
    """One word that holds the reached leaf's values side by side."""
    nodes: dict[int, Value] = {
        ~index: Const.cast(Cat(Const(value, s.width) for value, s in zip(leaf, spans, strict=True)))
        for index, leaf in enumerate(tree.leaves)
    }
    parents = Counter(child for split in tree.splits for child in split[2:])
    nesting: Counter[int] = Counter()
    for index in reversed(range(len(tree.splits))):
        tested, threshold, below, above = tree.splits[index]
        nodes[index] = Mux(tests[tested, threshold], nodes[above], nodes[below])
        nesting[index] = 1 + max(nesting[below], nesting[above])
        if parents[index] > 1 or nesting[index] > DEEPEST_EXPRESSION:
            nodes[index], nesting[index] = named(m, f"{name}_split{index}", nodes[index]), 0
    return nodes[0 if tree.splits else ~0]
