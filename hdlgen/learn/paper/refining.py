"""`forest --refine`: forests that are trained where they will sit, with gates as the price.

Each neuron is a sum of regression trees on the signed codes that the circuit's previous layer
really gives. A squared error is weighted by how far it moves the network's answer, which puts
every neuron's loss in nats, so one price of an AND prunes all of them.
"""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import softmax

from hdlgen.circuit import (
    Builder,
    Circuit,
    Codes,
    Range,
    Requantise,
    Tree,
    TreeCascade,
    ValueOutput,
    WeightedSums,
)
from hdlgen.circuit.costs import FULL_ADDER, roundest_threshold, threshold_cost
from hdlgen.circuit.learned import Learned
from hdlgen.circuit.network import Floats, Network
from hdlgen.learn.paper.forests import Ranked
from hdlgen.learn.paper.scheme import Scheme
from hdlgen.learn.paper.translation import Translation
from hdlgen.progress import track

# What an AND must earn, in nats a row, from the largest circuit to a constant.
PRICES = [1e-6 * 1.6**step for step in range(24)]
USUAL_PRICE = PRICES[5]
SYNTHETIC_ROWS = 6000
SWAPPED_SHARE = 0.3
LEAF_BITS = 5
LAST_WEIGHT = 31


def refined(
    network: Network, rows: pd.DataFrame, scheme: Scheme, seed: int, trees: int, depth: int
) -> Learned:
    plain = Translation(network, rows, scheme)
    lesson = _Lesson(plain, np.random.default_rng(seed))
    at_price = cache(partial(_circuit, lesson, trees, depth))

    def within(ands: int) -> Circuit:
        fits = bisect_left(PRICES[:-1], True, key=lambda p: at_price(p).estimate_ands() <= ands)
        return at_price(PRICES[fits])

    return plain.learned(at_price(USUAL_PRICE), within)


class _Lesson:
    """Real and synthetic rows, with what the float network makes of them."""

    def __init__(self, plain: Translation, rng: np.random.Generator) -> None:
        self.plain, network = plain, plain.network
        self.is_value = isinstance(network.output, ValueOutput)
        classes = np.zeros(len(plain.rows), int) if self.is_value else network.predict(plain.rows)
        rows = pd.concat([plain.rows, _synthetic(plain.rows, classes, rng)], ignore_index=True)
        self.port_codes = plain.builder.encoding.encode(rows)
        *self.hidden, self.scores = network.activations(network.inputs(rows))
        self.last_weights = network.weights[-1]
        self.weights = np.ones(len(rows))
        if not self.is_value:
            if self.scores.shape[1] == 1:
                self.scores = self.scores * [0, 1]
                self.last_weights = self.last_weights * [[0], [1]]
            winners = self.scores.argmax(axis=1)
            self.weights = 1 / np.maximum(np.bincount(winners), 50)[winners]
        self.weights /= self.weights.sum()
        self.stakes = self._stakes(network)

    def _stakes(self, network: Network) -> list[Floats]:
        """For each layer, row and neuron, the loss that a squared error of one code causes."""
        # Errors are not small, so rows some way from the boundary must count too.
        shares = softmax(self.scores / 2, axis=1)[:, :, None]
        slopes = np.broadcast_to(self.last_weights, (len(shares), *self.last_weights.shape))
        stakes = []
        for layer in reversed(range(len(self.hidden))):
            if self.is_value:
                curvature = slopes[:, 0] ** 2 / (self.scores.var() or 1)
            else:
                centred = slopes - (shares * slopes).sum(axis=1, keepdims=True)
                curvature = (shares * centred**2).sum(axis=1)
            curvature = 0.75 * curvature + 0.25 * self.weights @ curvature
            stakes.append(self.weights[:, None] * curvature / (2 * self.plain.scheme.one**2))
            if layer:
                slopes = (slopes * (self.hidden[layer] > 0)[:, None]) @ network.weights[layer]
        return stakes[::-1]


def _synthetic(rows: pd.DataFrame, classes: Codes, rng: np.random.Generator) -> pd.DataFrame:
    """Rows of every class alike, with some cells from other rows. The network labels them."""
    chances = 1 / np.maximum(np.bincount(classes), 20)[classes]
    draw = partial(rng.choice, len(rows), SYNTHETIC_ROWS, p=chances / chances.sum())
    own, donors = draw(), draw()
    return pd.DataFrame(
        {
            name: cells.array.take(np.where(rng.random(len(own)) < SWAPPED_SHARE, donors, own))
            for name, cells in rows.items()
        }
    )


def _circuit(lesson: _Lesson, trees: int, depth: int, price: float) -> Circuit:
    plain = lesson.plain
    circuit = Translation(plain.network, plain.rows, plain.scheme)
    circuit.port_codes = lesson.port_codes
    for layer, (activations, stakes) in enumerate(zip(lesson.hidden, lesson.stakes, strict=True)):
        inputs = circuit.codes()
        grower = _Grower(circuit.builder, circuit.wires, inputs, Ranked(inputs), depth, price)
        targets = plain.scheme.quantise(activations)
        circuit.wires = [
            grower.neuron(f"layer{layer + 1}_neuron{n + 1}", targets[:, n], stakes[:, n], trees)
            for n in track(range(targets.shape[1]), f"refining layer {layer + 1}, neuron")
        ]
    builder, output = circuit.builder, plain.network.output
    name = f"layer{len(lesson.hidden) + 1}"
    weights, biases = _refit(lesson, circuit.codes())
    step = np.abs(weights).max() / (LAST_WEIGHT << 4 * lesson.is_value) or 1.0
    whole = np.round(weights / step)
    biases += (weights - whole * step) @ (lesson.weights @ circuit.codes())
    if isinstance(output, ValueOutput):
        scale, offset = float(output.scale * step), float(output.decode(biases)[0])
        value = builder.add(name, WeightedSums.dense(whole, [0]), circuit.wires)[0]
        output = ValueOutput(column=output.column, scale=scale, offset=offset)
        return builder.finish("forest", value, output)
    sums = WeightedSums.dense(whole, np.round(biases / step))
    return builder.finish("forest", builder.decide(builder.add(name, sums, circuit.wires)), output)


def _refit(lesson: _Lesson, inputs: Codes) -> tuple[Floats, Floats]:
    """The last layer that best gives the float network's answers from these codes."""
    from sklearn.linear_model import LinearRegression, LogisticRegression
    from threadpoolctl import threadpool_limits

    centre, spread = inputs.mean(axis=0), np.maximum(inputs.std(axis=0), 1)
    scaled, (rows, classes) = (inputs - centre) / spread, lesson.scores.shape
    with threadpool_limits(1):
        if lesson.is_value:
            model = LinearRegression().fit(scaled, lesson.scores)
        else:
            shares = softmax(lesson.scores, axis=1) * lesson.weights[:, None] * rows
            labels = np.tile(np.arange(classes), rows)
            model = LogisticRegression(max_iter=1000)
            model.fit(np.repeat(scaled, classes, axis=0), labels, shares.ravel())
    weights = model.coef_ / spread
    return weights, model.intercept_ - weights @ centre


@dataclass(frozen=True)
class _Grower:
    """Grows one layer's neurons. Their codes are coarser than the scheme's, to save gates."""

    builder: Builder
    wires: Sequence[int]
    inputs: Codes
    ranked: Ranked
    depth: int
    price: float

    def neuron(self, name: str, targets: Codes, stakes: Floats, most_trees: int) -> int:
        """Each tree corrects the ones before it, for as long as that pays for it and its adder."""
        # The rounding error of a step costs stakes * step^2 / 12, and a bit costs tens of ANDs.
        step = max(np.sqrt(12 * 100 * self.price / (stakes.sum() or 1)), np.ptp(targets) / 63, 1)
        goals, stakes = targets / step, stakes * step**2
        total, trees = np.zeros(len(goals), np.int64), list[Tree]()
        for _ in range(most_trees if stakes.any() else 0):
            tree, gain = self.tree(goals - total, stakes)
            if trees and gain < self.price * FULL_ADDER * LEAF_BITS:
                break
            trees.append(tree)
            total += TreeCascade((tree,)).evaluate(self.inputs.T)[0]
        if not np.ptp(total):
            return self.builder.constant(0)
        parts = self.builder.add(f"{name}_trees", TreeCascade(tuple(trees)), self.wires)
        if len(parts) == 1:
            return parts[0]
        parts = self.builder.add(f"{name}_sum", WeightedSums.dense([[1] * len(parts)], [0]), parts)
        top = Range(0, max(int(total.max()), 0)).full.high
        return self.builder.add(name, Requantise((0,), (0,), (top,)), parts)[0]

    def tree(self, goals: Floats, stakes: Floats) -> tuple[Tree, float]:
        """A regression tree pruned by its gates, and the loss that it saves beyond their price."""
        from sklearn.tree import DecisionTreeRegressor

        least_gain = 2 * self.price / stakes.sum()
        grown = DecisionTreeRegressor(
            max_depth=self.depth, min_impurity_decrease=least_gain, random_state=0
        )
        nodes = grown.fit(self.ranked.ranks, goals, stakes).tree_
        means = nodes.value[:, 0, 0]
        values = np.round(means).astype(np.int64)
        losses = nodes.weighted_n_node_samples * (nodes.impurity + (means - values) ** 2)
        tests = {node: self.test(nodes, node) for node in np.flatnonzero(nodes.feature >= 0)}
        whole_loss, kept = losses[0], set()
        for node in reversed(tests):  # children come after their parents
            column, threshold = tests[node]
            children = [nodes.children_left[node], nodes.children_right[node]]
            ands = threshold_cost(self.span(column), threshold)
            ands += LEAF_BITS * (0.2, 1, 2.5)[sum(child in kept for child in children)]
            if (split := losses[children].sum() + self.price * ands) < losses[node]:
                losses[node] = split
                kept.add(node)
        return _kept_tree(nodes, {node: tests[node] for node in kept}, values), whole_loss - losses[
            0
        ]

    def span(self, column: int) -> Range:
        return self.builder.ranges[self.wires[column]]

    def test(self, nodes: Any, node: int) -> tuple[int, int]:
        column = int(nodes.feature[node])
        gap = self.ranked.gap(column, nodes.threshold[node])
        return column, roundest_threshold(self.span(column), *gap)


def _kept_tree(nodes: Any, tests: dict[int, tuple[int, int]], values: Codes) -> Tree:
    splits: list[Any] = []
    leaves: dict[tuple[int], int] = {}

    def copy(node: int) -> int:
        if node not in tests:
            return ~leaves.setdefault((int(values[node]),), len(leaves))
        number = len(splits)
        splits.append(None)
        children = copy(nodes.children_left[node]), copy(nodes.children_right[node])
        splits[number] = (*tests[node], *children)
        return number

    copy(0)
    return Tree(tuple(splits), tuple(leaves))
