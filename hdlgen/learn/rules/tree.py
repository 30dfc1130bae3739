"""Learn one decision tree whose splits are short formulas, for budgets too small for sums.

A split only chooses which subtree a row goes to. So with the rest of the tree held still, each row
has a known payoff for going one way, and the formula search can improve any split, the root too.
"""

import copy
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from hdlgen.circuit import Circuit, Range
from hdlgen.learn.lesson import Floats, Indices
from hdlgen.learn.rules import formula as formulas
from hdlgen.learn.rules.formula import Formula
from hdlgen.learn.rules.gates import tree_circuit
from hdlgen.learn.rules.literals import Words, pack
from hdlgen.learn.rules.parities import best_parity
from hdlgen.learn.rules.workbench import Workbench, operator_cost, questions_in

# A leaf is worth this norm of its classes' masses. The largest mass alone is its accuracy, but a
# lower norm also rewards a split that merely prepares the next one.
GROWING_NORM, FINAL_NORM = 2.0, 12.0
DEEPEST = 40
KICKS = 1
RETRY = 1.15


@dataclass(eq=False)
class Node:
    """A leaf, with what each class's mass is worth there; or a formula, its truth and two nodes."""

    worths: Floats
    earned: float
    formula: Formula | None = None
    truth: np.ndarray = field(default_factory=lambda: np.zeros(0, np.bool_))
    children: tuple["Node", ...] = ()
    fair_price: float = np.inf  # of an AND, below which splitting this leaf is worth a try

    def copy(self) -> "Node":
        return replace(self, children=tuple(child.copy() for child in self.children))

    def formulas(self) -> Iterator[Formula]:
        if self.formula is not None:
            yield self.formula
            for child in self.children:
                yield from child.formulas()

    def sides(self, rows: Indices) -> tuple[Indices, Indices]:
        passed = self.truth[rows]
        return rows[~passed], rows[passed]


class DecisionTree:
    """The state of the search."""

    def __init__(self, bench: Workbench, seed: int) -> None:
        self.bench, self.rng = bench, np.random.default_rng(seed)
        self.mass = np.ascontiguousarray(bench.mass.T)
        # Measured: what the multiplexers of one split cost, by the width of the class's code.
        self.split_cost = 0.5 + 0.85 * Range(0, len(bench.mass) - 1).width
        self.uses = np.zeros(len(bench.questions), np.int64)
        self.formula_cost = 0.0
        self.per_and, self.cap, self.norm = 1.0, np.inf, GROWING_NORM
        self.root = self._leaf(np.arange(len(self.mass)))

    def copy(self) -> "DecisionTree":
        twin = copy.copy(self)
        twin.root, twin.uses, twin.rng = self.root.copy(), self.uses.copy(), copy.deepcopy(self.rng)
        return twin

    @property
    def cost(self) -> float:
        return self.formula_cost + float(self.bench.comparators[self.uses > 0].sum())

    def settle(self, per_and: float, cap: float, final: bool = False) -> None:
        """Improve every split, grow the leaves and prune, at this price and within the cap."""
        self.per_and, self.cap = per_and, cap
        self.norm = FINAL_NORM if final else GROWING_NORM
        self.root = self._visit(self.root, np.arange(len(self.mass)), 0)

    def circuit(self) -> Circuit:
        splits: list[tuple[Formula, int, int]] = []

        def listed(node: Node, rows: Indices) -> int:
            if node.formula is None:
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
        return tree_circuit(self.bench, splits)

    def _leaf(self, rows: Indices) -> Node:
        masses = np.ones(len(rows), np.float32) @ self.mass.take(rows, axis=0) + 1e-12
        shares = masses / masses.max()
        worths = (shares / (shares**self.norm).sum() ** (1 / self.norm)) ** (self.norm - 1)
        return Node(worths, float(worths @ masses))

    def _worth(self, node: Node, rows: Indices) -> Floats:
        """What each of these rows earns if it is sent to this node."""
        if node.formula is None or not len(rows):
            return self.mass.take(rows, axis=0) @ node.worths
        worth, passed = np.empty(len(rows), np.float32), node.truth[rows]
        worth[~passed] = self._worth(node.children[0], rows[~passed])
        worth[passed] = self._worth(node.children[1], rows[passed])
        return worth

    def _count(self, formula: Formula, sign: int) -> None:
        self.uses[questions_in(formula)] += sign
        self.formula_cost += sign * (operator_cost(formula) + self.split_cost)

    def _spread(self, rows: Indices, payoffs: Floats) -> tuple[Words, Floats]:
        """Some rows and their payoffs, as the formula search takes them."""
        everywhere = np.zeros(len(self.mass), np.float32)
        everywhere[rows] = payoffs
        return pack(everywhere != 0), everywhere

    def _set_formula(self, node: Node, formula: Formula) -> None:
        node.formula = formula
        node.truth = self.bench.unpacked(formulas.evaluate(formula, self.bench.answers)).view(
            np.bool_
        )

    def _improve(self, node: Node, rows: Indices, kicks: int) -> tuple[float, float, float]:
        """Refine a split that is out of the books. Returns what it earns, and each child alone."""
        below, above = (self._worth(child, rows) for child in node.children)
        prices = self.bench.prices(self.uses, self.per_and, self.cap - self.cost - self.split_cost)
        spread = self._spread(rows, above - below)
        self._set_formula(
            node,
            formulas.refine(node.formula, *spread, self.bench.answers, prices, kicks, self.rng),
        )
        return (
            float(np.where(node.truth[rows], above, below).sum()),
            float(below.sum()),
            float(above.sum()),
        )

    def _visit(self, node: Node, rows: Indices, depth: int) -> Node:
        """Settle a subtree, and leave its worth on these rows in `earned`."""
        if node.formula is None:
            node = self._split(node, rows) if depth < DEEPEST else self._leaf(rows)
            if node.formula is None:
                return node
        else:
            self._count(node.formula, -1)
            earned, *alone = self._improve(node, rows, KICKS)
            # One child may do nearly as well on all the rows, and the other's gates are saved.
            kept = int(alone[1] > alone[0])
            spared = [node.formula, *node.children[1 - kept].formulas()]
            if earned - alone[kept] < self.per_and * self._rough_cost(spared):
                for formula in spared[1:]:
                    self._count(formula, -1)
                return self._visit(node.children[kept], rows, depth)
        self._count(node.formula, 1)
        sides, children = node.sides(rows), list(node.children)
        for side in self.rng.permutation(2):
            children[side] = self._visit(children[side], sides[side], depth + 1)
        node.children, node.earned = tuple(children), children[0].earned + children[1].earned
        leaf, parts = self._leaf(rows), list(node.formulas())
        if node.earned - leaf.earned > self.per_and * self._rough_cost(parts):
            return node
        for formula in parts:
            self._count(formula, -1)
        return leaf

    def _rough_cost(self, parts: list[Formula]) -> float:
        """What some splits cost, with a share of each comparator that others use too."""
        joined = np.concatenate(parts)
        questions = joined[joined >= 0] >> 1
        comparators = (
            self.bench.comparators[questions] / np.maximum(1, self.uses[questions])
        ).sum()
        return float(comparators) + sum(map(operator_cost, parts)) + len(parts) * self.split_cost

    def _split(self, before: Node, rows: Indices) -> Node:
        """The best of a leaf and some splits, each begun as a main class against the rest."""
        bench, leaf = self.bench, self._leaf(rows)
        # Don't look again where the last search fell far short, unless the rows have changed.
        if (
            abs(leaf.earned - before.earned) < 0.05 * leaf.earned
            and before.fair_price < self.per_and
        ):
            leaf.fair_price = RETRY * before.fair_price
            return leaf
        mass = self.mass.take(rows, axis=0)
        totals, room = mass.sum(axis=0), self.cap - self.cost - self.split_cost
        if totals.sum() - totals.max() < self.per_and * self.split_cost or room < 0:
            return leaf
        prices = bench.prices(self.uses, self.per_and, room)
        starts = []
        for index in np.argsort(-totals)[: 1 if len(totals) == 2 else 2]:
            spread = self._spread(
                rows, mass[:, index] - totals[index] / totals.sum() * mass.sum(axis=1)
            )
            starts.append(formulas.best_literal(*spread, bench.answers, prices, self.rng))
            if bench.xor and len(rows) > len(self.mass) / 4:
                starts.append(best_parity(bench.answers, spread[1], self.rng))
        best, best_gain, leaf.fair_price = leaf, 0.0, 0.0
        for node in (self._grown(start, rows) for start in starts if start is not None):
            questions = questions_in(node.formula)
            cost = operator_cost(node.formula) + bench.comparators[questions] @ (
                self.uses[questions] == 0
            )
            gain = node.earned - leaf.earned
            leaf.fair_price = max(
                leaf.fair_price, RETRY * gain / (cost + self.split_cost), self.per_and / 4
            )
            if cost <= room and (net := gain - self.per_and * (cost + self.split_cost)) > best_gain:
                best, best_gain = node, net
        return best

    def _grown(self, start: Formula, rows: Indices) -> Node:
        node = Node(self.root.worths, 0.0)
        self._set_formula(node, start)
        for _ in range(2):
            node.children = tuple(map(self._leaf, node.sides(rows)))
            before, node.earned = node.formula, self._improve(node, rows, 0)[0]
            if np.array_equal(before, node.formula):
                break
        return node
