"""Learn one decision tree whose splits are short formulas, for budgets too small for sums.

A split only chooses which subtree a row goes to. So with the rest of the tree held still, each row
has a known payoff for going one way, and the formula search can improve any split, the root too.
"""

import copy
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from hdlgen.circuit import Circuit, Range
from hdlgen.learn.distillation.soft_dataset import Floats, Indices
from hdlgen.learn.rules.formula import Formula, Objective, Prices, best_literal, refine
from hdlgen.learn.rules.gates import tree_circuit
from hdlgen.learn.rules.literals import pack
from hdlgen.learn.rules.parities import best_parity
from hdlgen.learn.rules.problem import RuleProblem, tests_in

# A leaf is worth this norm of its classes' masses. The largest mass alone is its accuracy, but a
# lower norm also rewards a split that merely prepares the next one.
GROWING_NORM, FINAL_NORM = 2.0, 12.0
DEEPEST = 40
# Each visit that doesn't try to split a leaf brings its next try nearer by this factor.
RETRY_FACTOR = 1.15


@dataclass(eq=False)
class Leaf:
    """What each class's mass is worth here, and what the leaf's rows earn in all.

    Splitting it is worth a try once the penalty is below `break_even`.
    """

    worths: Floats
    earned: float
    break_even: float = np.inf


@dataclass(eq=False)
class Split:
    """A formula, its truth on every row, and the nodes for the false and the true rows."""

    formula: Formula
    truth: NDArray[np.bool_]
    children: list["Leaf | Split"]
    earned: float = 0.0

    def sides(self, rows: Indices) -> tuple[Indices, Indices]:
        passed = self.truth[rows]
        return rows[~passed], rows[passed]


Node = Leaf | Split


def _copied(node: Node) -> Node:
    return (
        node if isinstance(node, Leaf) else replace(node, children=[*map(_copied, node.children)])
    )


def _formulas(node: Node) -> list[Formula]:
    if isinstance(node, Leaf):
        return []
    return [node.formula, *_formulas(node.children[0]), *_formulas(node.children[1])]


class DecisionTree:
    """The state of the search."""

    def __init__(self, problem: RuleProblem, seed: int) -> None:
        self.problem, self.rng = problem, np.random.default_rng(seed)
        self.mass = np.ascontiguousarray(problem.mass.T)
        self.split_cost = problem.costs.tree_split(Range(0, len(problem.mass) - 1).width)
        self.uses = np.zeros(len(problem.candidates), np.int64)
        self.formula_cost = 0.0
        self.penalty, self.cap, self.norm = 1.0, np.inf, GROWING_NORM
        self.root: Node = self._leaf(np.arange(len(self.mass)))

    def copy(self) -> "DecisionTree":
        twin = copy.copy(self)
        twin.root, twin.uses = _copied(self.root), self.uses.copy()
        twin.rng = copy.deepcopy(self.rng)
        return twin

    @property
    def cost(self) -> float:
        return self.formula_cost + float(self.problem.comparators[self.uses > 0].sum())

    def optimise(self, penalty: float, cap: float, final: bool = False) -> None:
        """Improve every split, grow the leaves and prune, at this penalty and within the cap."""
        self.penalty, self.cap = penalty, cap
        self.norm = FINAL_NORM if final else GROWING_NORM
        self.root = self._visit(self.root, np.arange(len(self.mass)), 0)

    def circuit(self) -> Circuit:
        splits: list[tuple[Formula, int, int]] = []

        def listed(node: Node, rows: Indices) -> int:
            if isinstance(node, Leaf):
                return ~int(self._leaf(rows).worths.argmax())
            index = len(splits)
            splits.append((node.formula, 0, 0))
            below, above = map(listed, node.children, node.sides(rows))
            if below == above:
                splits.pop()
                return below
            splits[index] = (node.formula, below, above)
            return index

        listed(self.root, np.arange(len(self.mass)))
        return tree_circuit(self.problem, splits)

    def _leaf(self, rows: Indices) -> Leaf:
        masses = np.ones(len(rows), np.float32) @ self.mass.take(rows, axis=0) + 1e-12
        shares = masses / masses.max()
        worths = (shares / (shares**self.norm).sum() ** (1 / self.norm)) ** (self.norm - 1)
        return Leaf(worths, float(worths @ masses))

    def _worth(self, node: Node, rows: Indices) -> Floats:
        """What each of these rows earns if it is sent to this node."""
        if isinstance(node, Leaf):
            return self.mass.take(rows, axis=0) @ node.worths
        worth, passed = np.empty(len(rows), np.float32), node.truth[rows]
        if len(rows):
            worth[~passed] = self._worth(node.children[0], rows[~passed])
            worth[passed] = self._worth(node.children[1], rows[passed])
        return worth

    def _count(self, parts: list[Formula], sign: int = 1) -> None:
        """Count some splits in the cost, or with a sign of -1 take them out."""
        for formula in parts:
            self.uses[tests_in(formula)] += sign
            self.formula_cost += sign * (self.problem.operator_cost(formula) + self.split_cost)

    def _shared_cost(self, parts: list[Formula]) -> float:
        """What some splits cost, with their share of each comparator that others use too."""
        joined = np.concatenate(parts)
        tests = joined[joined >= 0] >> 1
        comparators = (self.problem.comparators[tests] / np.maximum(1, self.uses[tests])).sum()
        operators = sum(map(self.problem.operator_cost, parts))
        return float(comparators) + operators + len(parts) * self.split_cost

    def _prices(self) -> Prices:
        return self.problem.prices(self.uses, self.penalty, self.cap - self.cost - self.split_cost)

    def _objective(self, rows: Indices, payoffs: Floats) -> Objective:
        everywhere = np.zeros(len(self.mass), np.float32)
        everywhere[rows] = payoffs
        return Objective(pack(everywhere != 0), everywhere, self.problem.binned, self._prices())

    def _improve(self, node: Split, rows: Indices, perturbations: int) -> tuple[float, float]:
        """Refine a split that the cost doesn't count. Returns what each child alone would earn."""
        below, above = (self._worth(child, rows) for child in node.children)
        objective = self._objective(rows, above - below)
        node.formula = refine(node.formula, objective, perturbations, self.rng)
        node.truth = self.problem.holds(node.formula)
        node.earned = float(np.where(node.truth[rows], above, below).sum())
        return float(below.sum()), float(above.sum())

    def _visit(self, node: Node, rows: Indices, depth: int) -> Node:
        """Optimise a subtree on the rows that reach it."""
        if isinstance(node, Leaf):
            node = self._split(node, rows) if depth < DEEPEST else self._leaf(rows)
            if isinstance(node, Leaf):
                return node
        else:
            self._count([node.formula], -1)
            alone = self._improve(node, rows, perturbations=1)
            # One child may do nearly as well on all the rows, which spares the other's gates.
            kept = int(alone[1] > alone[0])
            spared = _formulas(node.children[1 - kept])
            if node.earned - alone[kept] < self.penalty * self._shared_cost(
                [node.formula, *spared]
            ):
                self._count(spared, -1)
                return self._visit(node.children[kept], rows, depth)
        self._count([node.formula])
        sides = node.sides(rows)
        for side in self.rng.permutation(2):
            node.children[side] = self._visit(node.children[side], sides[side], depth + 1)
        node.earned = sum(child.earned for child in node.children)
        leaf, parts = self._leaf(rows), _formulas(node)
        if node.earned - leaf.earned > self.penalty * self._shared_cost(parts):
            return node
        self._count(parts, -1)
        return leaf

    def _split(self, before: Leaf, rows: Indices) -> Node:
        """The best of a leaf and some splits."""
        leaf = self._leaf(rows)
        has_same_rows = abs(leaf.earned - before.earned) < 0.05 * leaf.earned
        if has_same_rows and before.break_even < self.penalty:
            leaf.break_even = RETRY_FACTOR * before.break_even
            return leaf
        best: Node = leaf
        best_gain, break_evens = 0.0, []
        for node in [self._grown(start, rows) for start in self._starts(rows)]:
            comparators = self.problem.new_comparators(node.formula, self.uses)
            cost = self.split_cost + self.problem.operator_cost(node.formula) + comparators
            gain = node.earned - leaf.earned
            break_evens += [RETRY_FACTOR * gain / cost, self.penalty / 4]
            if self.cost + cost <= self.cap and gain - self.penalty * cost > best_gain:
                best, best_gain = node, gain - self.penalty * cost
        leaf.break_even = max(break_evens, default=np.inf)
        return best

    def _starts(self, rows: Indices) -> list[Formula]:
        """Formulas that tell one of the main classes from the rest; none if no split could pay."""
        mass, prices = self.mass.take(rows, axis=0), self._prices()
        totals = mass.sum(axis=0)
        if totals.sum() - totals.max() < self.penalty * self.split_cost or prices.budget < 0:
            return []
        starts: list[Formula | None] = []
        for index in np.argsort(-totals)[: 1 if len(totals) == 2 else 2]:
            surplus = mass[:, index] - totals[index] / totals.sum() * mass.sum(axis=1)
            objective = self._objective(rows, surplus)
            starts.append(best_literal(objective, self.rng))
            if self.problem.xor and len(rows) > len(self.mass) / 4:
                starts.append(best_parity(objective.binned, objective.payoffs, self.rng))
        return [start for start in starts if start is not None]

    def _grown(self, start: Formula, rows: Indices) -> Split:
        node = Split(start, self.problem.holds(start), [])
        for _ in range(2):
            before, node.children = node.formula, [*map(self._leaf, node.sides(rows))]
            self._improve(node, rows, perturbations=0)
            if np.array_equal(before, node.formula):
                break
        return node
