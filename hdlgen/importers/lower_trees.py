"""A tree ensemble as comparators, cascades of multiplexers and one sum for each score."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from msgspec.structs import replace
from numpy.typing import NDArray

from hdlgen.circuit import Builder, Circuit, ClassOutput, Output, WeightedSums
from hdlgen.importers.cascades import CascadeBuilder
from hdlgen.importers.ensemble import Ensemble, FloatTree, Ints
from hdlgen.importers.features import Cells, Floats
from hdlgen.importers.model import TIED_SHARE, Model, decided
from hdlgen.importers.ports import Ports

Precision = Mapping[str, int]


class Test(NamedTuple):
    """What one node of a float tree asks of a feature."""

    feature: int
    threshold: float
    members: tuple[int, ...] | None
    missing_left: bool

    def goes_left(self, values: Floats) -> NDArray[np.bool_]:
        if self.members is None:
            return np.where(np.isnan(values), self.missing_left, values <= self.threshold)
        return np.where(
            np.isnan(values), self.missing_left, np.isin(np.trunc(values), self.members)
        )


class Comparison(NamedTuple):
    """A test in hardware: `wire >= threshold` goes left or right. With no wire, all rows do."""

    wire: int | None
    threshold: int
    goes_left: bool


class Leaves(NamedTuple):
    """Each tree's integer leaves, and how their sums become scores."""

    values: list[Ints]
    biases: Ints
    output: Output


class TreeLowering:
    """Circuits for an ensemble at any precision. `probes` are the rows that it is judged on."""

    def __init__(
        self, model: Model, output: Output, ports: Callable[[int], Ports], probes: pd.DataFrame
    ) -> None:
        assert isinstance(model.core, Ensemble)
        self.model, self.ensemble, self.output = model, model.core, output
        self.ports, self.probes = ports, probes
        self.reached = lru_cache(maxsize=2)(self._reached)
        # A lone tree needs no scores: each leaf can hold its class.
        self.is_lone = len(self.ensemble.trees) == 1 and isinstance(output, ClassOutput)
        self.quantities = () if self.is_lone else ("leaves",)
        self.loose_fills: list[str] = []

    def predict(self, precision: Precision) -> NDArray[Any]:
        """What the circuit would give for the probes, without building it."""
        leaves, reached = self.leaves(precision), self.reached(precision["inputs"])[0]
        if self.is_lone:
            return leaves.values[0][reached[0], 0]
        sums = self.sums(leaves.values, reached) + leaves.biases
        return (
            decided(sums)
            if isinstance(self.output, ClassOutput)
            else leaves.output.decode(sums[:, 0])
        )

    def circuit(self, precision: Precision) -> Circuit:
        tests = [_tests(tree) for tree in self.ensemble.trees]
        builder, comparisons = self.comparisons(
            self.ports(precision["inputs"]), {test for each in tests for test in each.values()}
        )
        leaves, cascade = self.leaves(precision), CascadeBuilder(builder)
        for tree, asked, values in zip(self.ensemble.trees, tests, leaves.values, strict=True):
            steering = {node: comparisons[test] for node, test in asked.items()}
            _add_tree(cascade, tree, steering, values.tolist())
        wires = cascade.add("trees")
        if self.is_lone:
            return builder.finish("conversion", wires[0], self.output)
        owners = np.concatenate([np.r_[tree.scores] for tree in self.ensemble.trees])
        terms = [
            [(int(at), 1) for at in np.flatnonzero(owners == k)] for k in range(self.model.width)
        ]
        block = WeightedSums(tuple(map(tuple, terms)), tuple(leaves.biases))
        scores = builder.add("scores", block, wires)
        result = builder.decide(scores) if isinstance(self.output, ClassOutput) else scores[0]
        return builder.finish("conversion", result, leaves.output)

    def _reached(self, bits: int) -> tuple[list[NDArray[np.int32]], list[Floats]]:
        """The leaf that each probe reaches in each tree, and each leaf's share of the probes."""
        inputs = self.model.inputs(self.ports(bits).quantised(self.probes))
        reached = [tree.reach(inputs) for tree in self.ensemble.trees]
        pairs = zip(reached, self.ensemble.trees, strict=True)
        return reached, [np.bincount(at, minlength=len(t.left)) / len(at) for at, t in pairs]

    def sums(self, values: list[Ints], reached: list[NDArray[np.int32]]) -> Ints:
        sums = np.zeros((len(self.probes), self.model.width), np.int64)
        for tree, leaves, at in zip(self.ensemble.trees, values, reached, strict=True):
            sums[:, tree.scores] += leaves.take(at, axis=0)
        return sums

    def leaves(self, precision: Precision) -> Leaves:
        trees = self.ensemble.trees
        if self.is_lone:
            scores = np.tile(self.ensemble.biases, (len(trees[0].left), 1))
            scores[:, trees[0].scores] += trees[0].values
            return Leaves([decided(scores, self.model.tie)[:, None]], np.zeros(1, int), self.output)
        # Each tree counts up from its lowest leaf, so no sign bit has to be carried or added.
        span = max(np.ptp(tree.values[tree.leaves], axis=0).max() for tree in trees)
        scale = ((1 << precision["leaves"]) - 1) / (span or 1.0)
        biases, lost, values = self.ensemble.biases * scale, np.zeros(self.model.width), []
        for tree, shares in zip(trees, self.reached(precision["inputs"])[1], strict=True):
            lowest = tree.values[tree.leaves].min(axis=0)
            exact = np.zeros(tree.values.shape)
            exact[tree.leaves] = (tree.values[tree.leaves] - lowest) * scale
            values.append(np.round(exact).astype(np.int64))
            biases[tree.scores] += lowest * scale
            lost[tree.scores] += shares @ (exact - values[-1])
        if not isinstance(self.output, ClassOutput):
            offset = float(biases[0] + lost[0]) / scale
            output = replace(self.output, scale=float(1 / scale), offset=offset)
            return Leaves(values, np.zeros(1, np.int64), output)
        # What rounding loses on average comes back in whole steps, so that a tie stays a tie.
        biases += np.round(lost)
        # Scores this close are tied, and only float rounding has parted them.
        slack = TIED_SHARE * self.ensemble.noise() * scale
        if self.model.width > 1:
            biases -= slack * np.arange(self.model.width)
            return Leaves(values, np.round(biases - biases.min()).astype(np.int64), self.output)
        bias = math.ceil(biases[0] + (slack if self.model.tie else -slack))
        return Leaves(values, np.array([bias]), self.output)

    def comparisons(self, ports: Ports, tests: set[Test]) -> tuple[Builder, dict[Test, Comparison]]:
        """Each test as one comparison: of a port, or else of a bit that a small lookup gives."""
        grouped = defaultdict(list)
        for test in sorted(tests, key=lambda test: (*test[:2], test.members or (), test[3])):
            grouped[self.model.features[test.feature].column].append(test)
        tables = {
            name: _TestOutcomes(self.model, ports, name, each) for name, each in grouped.items()
        }
        for name, table in tables.items():
            ports.set_fill(name, table.best_fill)
        self.loose_fills = [
            n for n, t in tables.items() if t.fill_differs and not ports.columns[n].flag
        ]
        builder = ports.builder()
        lookups, first_bit, found = CascadeBuilder(builder), len(builder.ranges), {}
        for name, table in tables.items():
            column, bits = ports.columns[name], {}
            for test, left, missing_left in zip(
                grouped[name], table.left, table.missing, strict=True
            ):
                flips = table.starts[1:][left[1:] != left[:-1]].tolist()
                needs_flag = bool(column.flag and missing_left != left[table.fill_run])
                if len(flips) <= 1 and not needs_flag:
                    wire = builder.encoding.wires[column.port] if flips else None
                    found[test] = Comparison(wire, flips[0] if flips else 0, bool(left[-1]))
                    continue
                # The bit says whether a row goes the other way than the lowest code does.
                if (shape := (*flips, missing_left != left[0])) not in bits:
                    bits[shape] = first_bit + len(lookups.trees)
                    values = [at % 2 for at in range(len(flips) + 1)]
                    lookups.column_lookup(column, [table.starts[0], *flips], values, int(shape[-1]))
                found[test] = Comparison(bits[shape], 1, not left[0])
        lookups.add("tests")
        return builder, found


class _TestOutcomes:
    """Which way each test of one column goes, for each run of its codes and for a missing cell."""

    def __init__(self, model: Model, ports: Ports, name: str, tests: list[Test]) -> None:
        self.features, self.tests = model.features, tests
        self.thresholds: dict[int, list[float]] = defaultdict(list)
        for test in tests:
            edges = [member + end for member in test.members or () for end in (-0.5, 0.5)]
            self.thresholds[test.feature] += edges or [test.threshold]
        self.starts = ports.runs(name, self.ranks)
        self.left = self.goes_left(ports.representatives(name, self.starts))
        self.missing = self.goes_left(ports.missing(name))[:, 0]
        # The fill is the code that goes where a missing cell goes in the most tests.
        differences = (self.left != self.missing[:, None]).sum(axis=0)
        self.fill_run = int(differences.argmin())
        self.best_fill, self.fill_differs = self.starts[self.fill_run], bool(differences.min())

    def ranks(self, cells: Cells) -> NDArray[Any]:
        """Numbers that are equal for two cells if no test can tell the cells apart."""
        keys = []
        for feature, numbers in self.thresholds.items():
            values, ordered = self.features[feature].read(cells), np.unique(numbers)
            keys += [np.where(np.isnan(values), -1, np.searchsorted(ordered, values))]
            keys += [np.searchsorted(ordered, np.trunc(values))]
        return np.array(keys)

    def goes_left(self, cells: Cells) -> NDArray[np.bool_]:
        values = {feature: self.features[feature].read(cells) for feature in self.thresholds}
        return np.array([test.goes_left(values[test.feature]) for test in self.tests])


def _tests(tree: FloatTree) -> dict[int, Test]:
    fields = (tree.feature, tree.threshold, tree.missing_left)
    columns = (field[tree.splits].tolist() for field in fields)
    return {
        node: Test(feature, threshold, tree.members.get(node), bool(missing_left))
        for node, feature, threshold, missing_left in zip(
            tree.splits.tolist(), *columns, strict=True
        )
    }


def _add_tree(
    cascade: CascadeBuilder,
    tree: FloatTree,
    steering: dict[int, Comparison],
    values: list[list[int]],
) -> None:
    """Without recursion, as a tree can be thousands deep, and without branches never taken."""
    lefts, rights = tree.left.tolist(), tree.right.tolist()
    made: dict[int, int] = {}
    pending = [0]
    while pending:
        node = pending[-1]
        if node not in steering:
            made[pending.pop()] = cascade.leaf(values[node])
            continue
        wire, threshold, goes_left = steering[node]
        below, above = (rights[node], lefts[node]) if goes_left else (lefts[node], rights[node])
        if waiting := [c for c in ([above] if wire is None else [below, above]) if c not in made]:
            pending += waiting
        elif wire is None:
            made[pending.pop()] = made[above]
        else:
            made[pending.pop()] = cascade.split(wire, threshold, made[below], made[above])
    cascade.end_tree()
