"""A neuron as a sum of regression trees, with cost-complexity pruning.

A neuron's sum is additive in its inputs, so each tree reads one input. A tree over several would
need a leaf for every combination of their values.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hdlgen.circuit import Builder, Codes, Range, Requantise, Tree, TreeCascade, WeightedSums
from hdlgen.circuit.cost import CostModel
from hdlgen.circuit.network import Floats

SWEEPS = 4
CUTS_A_DEVIATION = 8
# About how many gates hang on each bit of a neuron's resolution, which sets its step.
GATES_A_BIT = 150


class Bins:
    """One input's codes, cut at round thresholds, which are the cheap ones to test."""

    def __init__(self, codes: Codes, span: Range, costs: CostModel) -> None:
        shift = max(int(codes.std() / CUTS_A_DEVIATION).bit_length() - 1, 0)
        self.starts, self.of_row = np.unique(codes >> shift << shift, return_inverse=True)
        # Neurons share their comparators, so a split bears a part of one, and its own multiplexer.
        comparators = np.array([costs.threshold(span, int(start)) for start in self.starts])
        self.costs, self.split_costs = costs, comparators / 2 + costs.multiplexer


@dataclass(frozen=True)
class Steps:
    """A tree on one input: the value of each bin, and the loss it saves beyond its penalty."""

    values: Codes
    net_gain: float


def fit_steps(bins: Bins, targets: Floats, weights: Floats, depth: int, penalty: float) -> Steps:
    """Grow a regression tree, and prune each subtree that doesn't pay for its gates."""
    masses = np.append(0, np.cumsum(np.bincount(bins.of_row, weights)))
    sums = np.append(0, np.cumsum(np.bincount(bins.of_row, weights * targets)))

    def explained(low: Any, high: Any) -> Any:
        return (sums[high] - sums[low]) ** 2 / (masses[high] - masses[low] + 1e-6 * masses[-1])

    def grow(low: int, high: int, depth: int) -> tuple[list[int], float]:
        cuts = np.arange(low + 1, high)
        if not depth or not len(cuts):
            return [], 0.0
        gains = explained(low, cuts) + explained(cuts, high) - explained(low, high)
        best = int(np.argmax(net_gains := gains - penalty * bins.split_costs[cuts]))
        if gains[best] < penalty:
            return [], 0.0
        cut = int(cuts[best])
        (left, before), (right, after) = grow(low, cut, depth - 1), grow(cut, high, depth - 1)
        net_gain = net_gains[best] + before + after
        return ([*left, cut, *right], net_gain) if net_gain > 0 else ([], 0.0)

    cuts, net_gain = grow(0, len(bins.starts), depth)
    edges = [0, *cuts, len(bins.starts)]
    totals = np.diff(masses[edges]) + 1e-12 * masses[-1]
    means = np.diff(sums[edges]) / totals
    leaves = np.round(means - means[totals.argmax()]).astype(np.int64)
    net_gain -= penalty * bins.costs.full_adder * int(np.ptp(leaves)).bit_length()
    return Steps(np.repeat(leaves - leaves.min(), np.diff(edges)) * (net_gain > 0), net_gain)


def to_tree(column: int, bins: Bins, values: Codes) -> Tree:
    """A balanced tree with a leaf for each run of equal values."""
    firsts = np.append(0, np.flatnonzero(np.diff(values)) + 1)
    splits: list[Any] = []

    def subtree(low: int, high: int) -> int:
        if high - low == 1:
            return ~low
        number, middle = len(splits), (low + high) // 2
        splits.append(None)
        threshold = int(bins.starts[firsts[middle]])
        splits[number] = column, threshold, subtree(low, middle), subtree(middle, high)
        return number

    subtree(0, len(firsts))
    return Tree(tuple(splits), tuple((int(value),) for value in values[firsts]))


class TreeLayer:
    """Adds neurons that read these wires, at one `penalty`: nats a row for a unit of cost."""

    def __init__(
        self,
        builder: Builder,
        wires: Sequence[int],
        inputs: Codes,
        penalty: float,
        costs: CostModel,
    ) -> None:
        self.builder, self.wires, self.penalty, self.costs = builder, wires, penalty, costs
        self.bins = [
            Bins(inputs[:, at], builder.ranges[wire], costs) for at, wire in enumerate(wires)
        ]
        self.scaled = (inputs - inputs.mean(axis=0)) / np.maximum(inputs.std(axis=0), 1)

    def neuron(self, name: str, sums: Floats, weights: Floats, trees: int, depth: int) -> int:
        """The ReLU of `sums`, in a step of its own. `weights` weigh each row's squared error."""
        if not weights.any() or not np.ptp(np.maximum(sums, 0)):
            return self.builder.constant(0)
        bit_cost = GATES_A_BIT * self.costs.gate
        step = max(np.sqrt(bit_cost * self.penalty / weights.sum()), np.ptp(sums) / 1024)
        # Far below zero, the ReLU hides an error.
        weights = weights * step**2 / (1 + (4 * np.minimum(sums, 0) / sums.std()) ** 2)
        targets = sums / step
        fits = self.backfit(targets, weights, trees, depth)
        if not fits:
            return self.builder.constant(0)
        total = sum(values[self.bins[column].of_row] for column, values in fits.items())
        bias = round(np.average(targets - total, weights=weights))
        cascade = TreeCascade(tuple(to_tree(at, self.bins[at], fits[at]) for at in fits))
        parts = self.builder.add(f"{name}_trees", cascade, self.wires)
        summed = self.builder.add(
            f"{name}_sum", WeightedSums.dense([[1] * len(fits)], [bias]), parts
        )
        top = Range(0, max(int(np.quantile(total + bias, 0.99)), 0)).full.high
        return self.builder.add(name, Requantise((0,), (0,), (top,)), summed)[0]

    def backfit(self, targets: Floats, weights: Floats, trees: int, depth: int) -> dict[int, Codes]:
        """Start from a straight line for each input, then fit each tree to what the rest leave."""
        from sklearn.linear_model import Ridge

        slopes = Ridge(1e-3 * weights.sum()).fit(self.scaled, targets, weights).coef_
        parts = dict(enumerate((self.scaled * slopes).T))
        left = targets - self.scaled @ slopes
        columns = np.argsort(np.abs(slopes), kind="stable").tolist()
        for _ in range(SWEEPS):
            fits = {}
            for column in columns:
                left += parts[column]
                left -= weights @ left / weights.sum()
                fits[column] = fit_steps(self.bins[column], left, weights, depth, self.penalty)
                parts[column] = fits[column].values[self.bins[column].of_row]
                left -= parts[column]
            ranked = sorted(fits, key=lambda column: -fits[column].net_gain)
            columns = [column for column in ranked if fits[column].values.any()][:trees][::-1]
            left += sum(parts[column] for column in fits if column not in columns)
        return {column: fits[column].values for column in sorted(columns)}
