"""The C forms of the blocks that test words and combine bits."""

from collections import Counter
from collections.abc import Sequence
from itertools import groupby

from hdlgen.circuit import (
    BitFields,
    Clauses,
    LutLayer,
    Members,
    PatchClauses,
    Range,
    Thresholds,
    Tree,
    TreeCascade,
)
from hdlgen.circuit.ranges import BIT
from hdlgen.synth.c.code import Code
from hdlgen.synth.c.expressions import (
    ALWAYS,
    NEVER,
    Condition,
    Value,
    all_of,
    any_of,
    array,
    at_least,
    braced,
    choice,
    literal,
    loop,
    number,
    shifted,
    type_of,
)

# An unsigned int holds a table of this many inputs on every chip.
TAPS_A_WORD = 4
# Below this depth a tree goes on at a label, since C promises only so many levels of nesting.
DEEPEST_BRANCH = 12
# A lone tree's leaf that ends this many branches is written once, saving a quarter of the flash.
MANY_BRANCHES = 8


def thresholds(block: Thresholds, inputs: Sequence[Value], code: Code) -> None:
    for k in code.outputs:
        code.expressions[k] = at_least(inputs[k], block.thresholds[k])


def members(block: Members, inputs: Sequence[Value], code: Code) -> None:
    for k in code.outputs:
        word, tests = inputs[k], []
        for _, run in groupby(enumerate(sorted({*block.sets[k]})), lambda pair: pair[1] - pair[0]):
            low, high = Range.spanning(member for _, member in run)
            if word.span.low < low == high < word.span.high:
                text = word.compared or word.text
                tests.append(Condition(f"{text} == {low}", f"{text} != {low}"))
            else:
                tests.append(all_of([at_least(word, low), ~at_least(word, high + 1)]))
        code.expressions[k] = any_of(tests)


def bit_fields(block: BitFields, inputs: Sequence[Value], code: Code) -> None:
    for k, output in code.outputs.items():
        word, mask = shifted(inputs[k], block.starts[k]), output.span.high
        code.expressions[k] = word.text if word.span == BIT else f"({word.text} & {mask})"


def clauses(block: Clauses, inputs: Sequence[Value], code: Code) -> None:
    for k in code.outputs:
        code.expressions[k] = all_of(literal(inputs, index) for index in block.clauses[k])


def patch_clauses(block: PatchClauses, inputs: Sequence[Value], code: Code) -> None:
    (_, width, channels), image = block.image, f"{code.name}_image"
    statements = []
    for k, output in code.outputs.items():
        clause, name = block.clauses[k], output.text
        statements.append(f"uint8_t {name} = {int(not clause.literals)};")
        if clause.literals:
            tests = (
                f"{'!' * (index & 1)}patch[{(row * width + column) * channels + channel}]"
                for index in dict.fromkeys(clause.literals)
                for row, column, channel in [block.place(index)]
            )
            inner = [
                f"const uint8_t *patch = &{image}[(row * {width} + column) * {channels}];",
                f"{name} = {' && '.join(tests)};",
            ]
            across = loop("column", Range(*clause.columns), inner, len(inputs), f" && !{name}")
            statements.append(loop("row", Range(*clause.rows), [across], len(inputs)))
    is_read = len(statements) > len(code.outputs)
    code.step(code.outputs, [array(image, inputs)] * is_read + statements)


def lut_layer(block: LutLayer, inputs: Sequence[Value], code: Code) -> None:
    def word(table: int, taps: Sequence[Value]) -> str:
        if len(taps) <= TAPS_A_WORD:
            return f"0x{table:X}u"
        upper, lower = divmod(table, 1 << (1 << len(taps) - 1))
        return choice(at_least(taps[-1], 1), word(upper, taps[:-1]), word(lower, taps[:-1]))

    for k in code.outputs:
        taps = [inputs[tap] for tap in block.taps[k]]
        bits = [f"{tap.text} * {1 << at}" for at, tap in enumerate(taps[:TAPS_A_WORD])]
        address = " + ".join(bits).replace(" * 1 ", " ") or "0"
        code.expressions[k] = f"({word(block.tables[k], taps)} >> ({address}) & 1)"


def tree_cascade(block: TreeCascade, inputs: Sequence[Value], code: Code) -> None:
    first = 0
    for index, tree in enumerate(block.trees):
        numbers = [k for k in range(first, first + len(tree.leaves[0])) if k in code.outputs]
        if outputs := {k - first: code.outputs[k] for k in numbers}:
            # A forest would keep a word on the stack for each tree.
            tree, leaves = _with_shared_leaves(tree) if len(block.trees) == 1 else (tree, set())
            qualifier = "volatile " * bool(leaves)
            declared = [f"{qualifier}{type_of(out.span)} {out.text};" for out in outputs.values()]
            notes = ["// Volatile, or compilers copy the leaves into every branch."] * bool(leaves)
            branches = _branches(tree, leaves, inputs, outputs, f"{code.name}{index}")
            code.step(numbers, [*notes, *declared, branches])
        first += len(tree.leaves[0])


def _with_shared_leaves(tree: Tree) -> tuple[Tree, set[int]]:
    """The tree with equal leaves as one, and those of them that end many branches."""
    firsts = {values: ~at for at, values in reversed(list(enumerate(tree.leaves)))}

    def merged(child: int) -> int:
        return child if child >= 0 else firsts[tree.leaves[~child]]

    splits = tuple((at, limit, merged(low), merged(high)) for at, limit, low, high in tree.splits)
    ends = Counter(child for split in splits for child in split[2:] if child < 0)
    return Tree(splits, tree.leaves), {leaf for leaf in ends if ends[leaf] >= MANY_BRANCHES}


def _branches(
    tree: Tree, leaves: set[int], inputs: Sequence[Value], outputs: dict[int, Value], label: str
) -> str:
    """Nested ifs. A goto leads to a split that is shared or lies deep, and to these `leaves`."""
    parents = Counter(child for split in tree.splits for child in split[2:])
    waiting: set[int] = set()

    def place(node: int) -> str:
        return f"{label}_split{node}" if node >= 0 else f"{label}_leaf{~node}"

    def walk(node: int, depth: int) -> list[str]:
        is_apart = node in leaves if node < 0 else parents[node] > 1 or depth > DEEPEST_BRANCH
        if depth and is_apart:
            waiting.add(node)
            return [f"goto {place(node)};"]
        if node < 0:
            return [
                f"{out.text} = {number(tree.leaves[~node][at])};" for at, out in outputs.items()
            ]
        index, threshold, below, above = tree.splits[node]
        test = at_least(inputs[index], threshold)
        if test in (ALWAYS, NEVER) or below == above:
            return walk(above if test == ALWAYS else below, depth + 1)
        then, otherwise = walk(above, depth + 1), walk(below, depth + 1)
        head = braced(f"if ({test.holds})", then) + " else"
        is_chain = otherwise[0].startswith("if (")
        return [f"{head} {otherwise[0]}" if is_chain else braced(head, otherwise)]

    lines = walk(0 if tree.splits else ~0, 0)
    end = [f"{label}_end:;"] * bool(waiting)
    while waiting:
        # A split's children are later splits, or leaves.
        waiting.remove(node := min(waiting, key=lambda node: (node < 0, abs(node))))
        lines += [f"goto {label}_end;", f"{place(node)}:", *walk(node, 0)]
    return "\n".join(lines + end)
