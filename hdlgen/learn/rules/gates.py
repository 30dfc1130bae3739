"""From formulas, votes and trees to the circuit's blocks."""

from collections.abc import Sequence
from math import gcd
from typing import NamedTuple

import numpy as np

from hdlgen.circuit import Builder, Circuit, Clauses, LutLayer, Tree, TreeCascade, WeightedSums
from hdlgen.learn.binarize import add_tests
from hdlgen.learn.distillation.soft_dataset import Indices
from hdlgen.learn.rules.formula import AND, OR, XOR, Formula
from hdlgen.learn.rules.problem import RuleProblem, tests_in
from hdlgen.learn.rules.terms import Term

METHOD = "rules"
XOR_TABLE = 0b0110


class _Gate(NamedTuple):
    """AND or XOR of (gate or wire, negated) operands, one deeper than the deepest of them."""

    depth: int
    operator: int
    operands: tuple[tuple["_Gate | int", bool], ...]


# By operator and operands in any order, so that "a and b" and "b and a" are one term.
_Gates = dict[tuple[int, frozenset[tuple[_Gate | int, bool]]], _Gate]


def formula_wires(
    builder: Builder, problem: RuleProblem, formulas: Sequence[Formula]
) -> list[tuple[int, bool]]:
    """Build the formulas. Each is a wire, and whether the formula is that wire's negation."""
    used = sorted({int(test) for formula in formulas for test in tests_in(formula)})
    tests = [problem.candidates.tests[index] for index in used]
    wires = dict(zip(used, add_tests(builder, tests), strict=True))
    gates: _Gates = {}
    roots = [_parsed(formula, wires, gates) for formula in formulas]
    built = _build_gates(builder, [gate for gate, _ in roots])
    return [(_wire(gate, built), negated) for gate, negated in roots]


def _wire(part: _Gate | int, built: dict[_Gate, int]) -> int:
    return built[part] if isinstance(part, _Gate) else part


def _parsed(formula: Formula, wires: dict[int, int], gates: _Gates) -> tuple[_Gate | int, bool]:
    """Runs of one operator become one gate, and OR is the negated AND of negations."""
    stack: list[tuple[_Gate | int, bool]] = []
    for token in formula.tolist():
        if token >= 0:
            stack.append((wires[token >> 1], bool(token & 1)))
            continue
        operands: list[tuple[_Gate | int, bool]] = []
        for operand, negated in (stack.pop(-2), stack.pop()):
            negated ^= token == OR
            if (
                token != XOR
                and isinstance(operand, _Gate)
                and operand.operator == AND
                and not negated
            ):
                operands += operand.operands
            else:
                operands.append((operand, negated))
        depth = 1 + max(part.depth if isinstance(part, _Gate) else 0 for part, _ in operands)
        gate = _Gate(depth, XOR if token == XOR else AND, tuple(operands))
        stack.append((gates.setdefault((gate.operator, frozenset(operands)), gate), token == OR))
    return stack[0]


def _build_gates(builder: Builder, roots: list[_Gate | int]) -> dict[_Gate, int]:
    """A block of clauses, and one of XORs, for each depth."""
    gates = [root for root in roots if isinstance(root, _Gate)]
    for gate in gates:
        gates += [part for part, _ in gate.operands if isinstance(part, _Gate)]
    wires: dict[_Gate, int] = {}
    for depth, operator in sorted({gate[:2] for gate in gates}):
        layer = list(dict.fromkeys(gate for gate in gates if gate[:2] == (depth, operator)))
        operands = [
            [(_wire(part, wires), negated) for part, negated in gate.operands] for gate in layer
        ]
        inputs = {
            wire: k for k, wire in enumerate(sorted({wire for row in operands for wire, _ in row}))
        }
        if operator == AND:
            clauses = [
                tuple(2 * inputs[wire] + negated for wire, negated in row) for row in operands
            ]
            made = builder.add("rules", Clauses(tuple(clauses)), inputs)
        else:
            taps = tuple(tuple(inputs[wire] for wire, _ in row) for row in operands)
            tables = tuple(XOR_TABLE ^ 0b1111 * (one != other) for (_, one), (_, other) in operands)
            made = builder.add("parities", LutLayer(taps, tables), inputs)
        wires |= dict(zip(layer, made, strict=True))
    return wires


def constant_circuit(problem: RuleProblem) -> Circuit:
    builder = Builder(problem.dataset.encoding)
    likeliest = builder.constant(int(problem.mass.sum(axis=1).argmax()))
    return builder.finish(METHOD, likeliest, problem.dataset.output)


def scorecard_circuit(problem: RuleProblem, terms: Sequence[Term], biases: Indices) -> Circuit:
    builder, output = Builder(problem.dataset.encoding), problem.dataset.output
    if not terms:
        return constant_circuit(problem)
    votes_of: dict[int, Indices] = {}
    wires = formula_wires(builder, problem, [term.formula for term in terms])
    for (wire, negated), (_, votes) in zip(wires, terms, strict=True):
        votes_of[wire] = votes_of.get(wire, 0) + (-votes if negated else votes)
        biases = biases + votes * negated
    weights = np.array(list(votes_of.values())).T
    if len(biases) == 2:
        # A score wins when above zero, so dividing it by a common factor must round up.
        common = gcd(*weights[1].tolist()) or 1
        weights, biases = weights[1:] // common, -((biases[0] - biases[1:]) // common)
    else:
        # Taking the lowest possible score from all of them keeps the sums narrow.
        biases = biases - (biases + weights.clip(max=0).sum(axis=1)).min()
    scores = builder.add("scores", WeightedSums.dense(weights, biases), votes_of)
    return builder.finish(METHOD, builder.decide(scores), output)


def tree_circuit(problem: RuleProblem, splits: Sequence[tuple[Formula, int, int]]) -> Circuit:
    """From (formula, child if false, child if true), where a child `~c` is a leaf of class c."""
    builder, output = Builder(problem.dataset.encoding), problem.dataset.output
    if not splits:
        return constant_circuit(problem)
    wires = formula_wires(builder, problem, [formula for formula, _, _ in splits])
    inputs = {wire: k for k, wire in enumerate(sorted({wire for wire, _ in wires}))}
    nodes = [
        (inputs[wire], 1, *((above, below) if negated else (below, above)))
        for (wire, negated), (_, below, above) in zip(wires, splits, strict=True)
    ]
    tree = Tree(tuple(nodes), tuple((index,) for index in range(len(output.classes))))
    return builder.finish(METHOD, builder.add("tree", TreeCascade((tree,)), inputs)[0], output)
