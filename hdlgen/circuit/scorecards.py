"""A circuit as a scorecard or a tree that a person can work through by hand."""

from collections.abc import Iterator

from hdlgen.circuit.blocks.arithmetic import WeightedSums
from hdlgen.circuit.blocks.choices import Override
from hdlgen.circuit.blocks.logic import Clauses, LutLayer
from hdlgen.circuit.blocks.trees import TreeCascade
from hdlgen.circuit.blocks.words import Members, Thresholds
from hdlgen.circuit.columns import Column, TextColumn, fill_text
from hdlgen.circuit.decision import find_decision
from hdlgen.circuit.graph import Circuit
from hdlgen.circuit.outputs import ClassOutput
from hdlgen.circuit.phrases import count_phrase, wire_phrase
from hdlgen.circuit.points import card_text, is_score
from hdlgen.circuit.statement import port_statements, sentinel_texts, statement_terms


def scorecard(circuit: Circuit) -> list[str]:
    """Lines that give exactly the circuit's decision; none if it has no such reading."""
    lines = decision_lines(circuit)
    return lines and lines + _missing_cells(circuit)


def decision_lines(circuit: Circuit) -> list[str]:
    """The scorecard, without what it says of missing cells."""
    if not isinstance(circuit.output, ClassOutput):
        return []
    return _lines(circuit, circuit.result, circuit.output.names)


def rule_lines(circuit: Circuit, wire: int | None = None) -> list[str]:
    """The rules that overrule what was learned, at the output or at this wire."""
    block, _ = circuit.driver(circuit.result if wire is None else wire) or (None, 0)
    if not isinstance(block, Override):
        return []
    names, pairs = (
        circuit.class_output("a rule").names,
        zip(block.inputs[1:], block.values, strict=True),
    )
    return [f"If {wire_phrase(circuit, w)}: {names[value]}. Otherwise:" for w, value in pairs]


def _lines(circuit: Circuit, wire: int, names: list[str]) -> list[str]:
    if circuit.ranges[wire].low == circuit.ranges[wire].high:
        return [f"Always {names[circuit.ranges[wire].low]}."]
    block, _ = circuit.driver(wire) or (None, 0)
    if isinstance(block, Override):
        rest = _lines(circuit, block.inputs[0], names)
        return rest and rule_lines(circuit, wire) + rest
    if is_score(circuit):
        return card_text(circuit, names)
    if (
        isinstance(block, TreeCascade)
        and len(block.trees) == 1
        and _are_tests(circuit, block.inputs)
    ):
        children = [child for split in block.trees[0].splits for child in split[2:] if child >= 0]
        is_tree = len(set(children)) == len(children) and len(block.trees[0].leaves[0]) == 1
        return ["Decision tree:", *_branches(circuit, block, 0, names, "  ")] if is_tree else []
    decision = find_decision(circuit)
    if not (decision and decision.block is block and (table := _points(circuit, decision.scores))):
        return []
    starts, rows = table
    if decision.threshold is not None:
        needed = decision.threshold - starts[0]
        title = f"Scorecard: {names[1]} if the points add up to {needed} or more, else {names[0]}."
        return [title, *(f"  {points:+4d}  {phrase}" for phrase, (points,) in rows)]
    start = ", ".join(f"{n} {s - min(starts)}" for n, s in zip(names, starts, strict=False))
    lines = ["Scorecard: the class with the most points wins, and the first one on a tie."]
    lines.append(f"  Start with {start}")
    for phrase, points in rows:
        votes = ", ".join(f"{p:+d} for {n}" for n, p in zip(names, points, strict=False) if p)
        lines.append(f"  {votes} {phrase}")
    return lines


def _are_tests(circuit: Circuit, wires: tuple[int, ...]) -> bool:
    """Whether these wires are bits that come from the ports by comparisons and logic alone."""
    pending, seen = list(wires), set()
    while pending:
        block = (circuit.driver(pending.pop()) or (None,))[0]
        if block and block.name not in seen:
            if not isinstance(block, Thresholds | Members | Clauses | LutLayer):
                return False
            seen.add(block.name)
            pending += block.inputs
    return all(circuit.ranges[wire] == (0, 1) for wire in wires)


def _points(
    circuit: Circuit, scores: tuple[int, ...]
) -> tuple[list[int], list[tuple[str, list[int]]]] | None:
    """Each score's start, and each term's phrase and points, the largest first."""
    starts, votes = [], dict[int, list[int]]()
    for position, score in enumerate(scores):
        block, index = circuit.driver(score) or (None, 0)
        if not isinstance(block, WeightedSums):
            return None
        starts.append(block.biases[index])
        for term, weight in block.terms[index]:
            votes.setdefault(block.inputs[term], [0] * len(scores))[position] += weight
    rows = []
    for wire, points in sorted(votes.items(), key=lambda item: -max(map(abs, item[1]))):
        if _are_tests(circuit, (wire,)):
            # "+2 if a or b" reads better than "-2 if not a and not b", and differs by a constant.
            negated = sum(points) < 0
            zero, phrase = int(negated), f"if {wire_phrase(circuit, wire, negated)}"
            rows.append((phrase, [-p for p in points] if negated else points))
        elif counted := count_phrase(circuit, wire):
            phrase, zero = counted
            rows.append((phrase, points))
        else:
            return None
        starts = [start + zero * p for start, p in zip(starts, points, strict=True)]
    return starts, rows


def _branches(
    circuit: Circuit, block: TreeCascade, node: int, names: list[str], indent: str
) -> Iterator[str]:
    tree, word = block.trees[0], "if"
    while node >= 0:
        tested, _, below, above = tree.splits[node]
        # The leaf, if there is one, goes first, so that a chain of splits reads as a list.
        negated = below < 0 <= above
        first, node = (below, above) if negated else (above, below)
        condition = f"{indent}{word} {wire_phrase(circuit, block.inputs[tested], negated)}:"
        if first < 0:
            yield f"{condition} {names[tree.leaves[~first][0]]}"
        else:
            yield condition
            yield from _branches(circuit, block, first, names, indent + "  ")
        word = "else if"
    yield f"{indent}else: {names[tree.leaves[~node][0]]}"


def encoding_lines(circuit: Circuit) -> list[str]:
    """To follow a scorecard in its file: how the columns that it reads become codes."""
    encoding = circuit.encoding
    ports = (each for c in _read_columns(circuit) for each in port_statements(encoding, c))
    lines = [f"  {port.name}: {text}" for port, text in ports]
    return lines and ["", "The circuit's ports carry:", *lines, *statement_terms(encoding)]


def _read_columns(circuit: Circuit) -> list[Column]:
    return [column for column in circuit.encoding.columns if column.name in circuit.read_columns]


def _missing_cells(circuit: Circuit) -> list[str]:
    """What marks a missing cell, and what stands in for it, in the columns that have such cells."""
    marks, fills, where = [], [], "the rules" if is_score(circuit) else "comparisons"
    for column in _read_columns(circuit):
        if isinstance(column, TextColumn):
            continue
        if values := sentinel_texts(circuit.encoding, column):
            marks.append(f"{column.name} is {' or '.join(values)}")
        # A score's card says what a missing cell earns, and a rule looks at a flag if there is one.
        if (
            (rule_lines(circuit) and not column.flag)
            if is_score(circuit)
            else column.flag or values
        ):
            fills.append(f"{column.name} {fill_text(column)}")
    lines = [f"A cell is missing if it is empty, or if {', or '.join(marks)}."] * bool(marks)
    return lines + [f"In {where}, a missing cell counts as: {', '.join(fills)}."] * bool(fills)
