"""A neuron as a sum of regression trees, each of which must earn its gates.

A neuron's sum is additive in its inputs, so each tree reads one input. A tree over several would
need a leaf for every combination of their values.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hdlgen.circuit import Builder, Codes, Range, Requantise, Tree, TreeCascade, WeightedSums
from hdlgen.circuit.cost import FULL_ADDER, threshold_cost
from hdlgen.circuit.network import Floats

SWEEPS = 4
CUTS_A_DEVIATION = 8
# About how many gates hang on each bit of a neuron's resolution, which sets its step.
ANDS_A_BIT = 150
LEAF_ANDS = 3


class Bins:
    """One input's codes, cut at round thresholds, which are the cheap ones to test."""

    def __init__(self, codes: Codes, span: Range) -> None:
        shift = max(int(codes.std() / CUTS_A_DEVIATION).bit_length() - 1, 0)
        self.starts, self.of_row = np.unique(codes >> shift << shift, return_inverse=True)
        # Neurons share their comparators, so one test bears a part of the cost.
        self.ands = np.array([threshold_cost(span, int(start)) / 2 for start in self.starts])


@dataclass(frozen=True)
class Steps:
    """A tree on one input: the value of each bin, and the loss it saves beyond its price."""

    values: Codes
    profit: float


def fit_steps(bins: Bins, goals: Floats, stakes: Floats, depth: int, price: float) -> Steps:
    """Grow a regression tree, and prune each subtree that doesn't pay for its gates."""
    masses = np.append(0, np.cumsum(np.bincount(bins.of_row, stakes)))
    sums = np.append(0, np.cumsum(np.bincount(bins.of_row, stakes * goals)))

    def merit(low: Any, high: Any) -> Any:
        return (sums[high] - sums[low]) ** 2 / (masses[high] - masses[low] + 1e-6 * masses[-1])

    def grow(low: int, high: int, depth: int) -> tuple[list[int], float]:
        cuts = np.arange(low + 1, high)
        if not depth or not len(cuts):
            return [], 0.0
        gains = merit(low, cuts) + merit(cuts, high) - merit(low, high)
        best = int(np.argmax(profits := gains - price * (bins.ands[cuts] + LEAF_ANDS)))
        if gains[best] < price:
            return [], 0.0
        cut = int(cuts[best])
        (left, before), (right, after) = grow(low, cut, depth - 1), grow(cut, high, depth - 1)
        profit = profits[best] + before + after
        return ([*left, cut, *right], profit) if profit > 0 else ([], 0.0)

    cuts, profit = grow(0, len(bins.starts), depth)
    edges = [0, *cuts, len(bins.starts)]
    weights = np.diff(masses[edges]) + 1e-12 * masses[-1]
    means = np.diff(sums[edges]) / weights
    leaves = np.round(means - means[weights.argmax()]).astype(np.int64)
    profit -= price * FULL_ADDER * int(np.ptp(leaves)).bit_length()
    return Steps(np.repeat(leaves - leaves.min(), np.diff(edges)) * (profit > 0), profit)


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


class PricedLayer:
    """Adds neurons that read these wires, at one price of an AND in nats a row."""

    def __init__(self, builder: Builder, wires: Sequence[int], inputs: Codes, price: float) -> None:
        self.builder, self.wires, self.price = builder, wires, price
        self.bins = [Bins(inputs[:, at], builder.ranges[wire]) for at, wire in enumerate(wires)]
        self.scaled = (inputs - inputs.mean(axis=0)) / np.maximum(inputs.std(axis=0), 1)

    def neuron(self, name: str, sums: Floats, stakes: Floats, trees: int, depth: int) -> int:
        """The ReLU of `sums`, in a step of its own. `stakes` weigh each row's squared error."""
        if not stakes.any() or not np.ptp(np.maximum(sums, 0)):
            return self.builder.constant(0)
        step = max(np.sqrt(ANDS_A_BIT * self.price / stakes.sum()), np.ptp(sums) / 1024)
        # Far below zero, the ReLU hides an error.
        stakes = stakes * step**2 / (1 + (4 * np.minimum(sums, 0) / sums.std()) ** 2)
        goals = sums / step
        fits = self.backfit(goals, stakes, trees, depth)
        if not fits:
            return self.builder.constant(0)
        total = sum(values[self.bins[column].of_row] for column, values in fits.items())
        bias = round(np.average(goals - total, weights=stakes))
        cascade = TreeCascade(tuple(to_tree(at, self.bins[at], fits[at]) for at in fits))
        parts = self.builder.add(f"{name}_trees", cascade, self.wires)
        summed = self.builder.add(
            f"{name}_sum", WeightedSums.dense([[1] * len(fits)], [bias]), parts
        )
        top = Range(0, max(int(np.quantile(total + bias, 0.99)), 0)).full.high
        return self.builder.add(name, Requantise((0,), (0,), (top,)), summed)[0]

    def backfit(self, goals: Floats, stakes: Floats, trees: int, depth: int) -> dict[int, Codes]:
        """Start from a straight line for each input, then fit each tree to what the rest leave."""
        from sklearn.linear_model import Ridge

        slopes = Ridge(1e-3 * stakes.sum()).fit(self.scaled, goals, stakes).coef_
        parts = dict(enumerate((self.scaled * slopes).T))
        left = goals - self.scaled @ slopes
        columns = np.argsort(np.abs(slopes), kind="stable").tolist()
        for _ in range(SWEEPS):
            fits = {}
            for column in columns:
                left += parts[column]
                left -= stakes @ left / stakes.sum()
                fits[column] = fit_steps(self.bins[column], left, stakes, depth, self.price)
                parts[column] = fits[column].values[self.bins[column].of_row]
                left -= parts[column]
            ranked = sorted(fits, key=lambda column: -fits[column].profit)
            columns = [column for column in ranked if fits[column].values.any()][:trees][::-1]
            left += sum(parts[column] for column in fits if column not in columns)
        return {column: fits[column].values for column in sorted(columns)}
