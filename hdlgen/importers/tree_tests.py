"""A tree's tests of its features, as comparisons of the ports."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hdlgen.circuit import Builder, WeightedSums
from hdlgen.importers.cascades import CascadeBuilder
from hdlgen.importers.ensemble import FloatTree
from hdlgen.importers.features import Cells, Feature, Floats
from hdlgen.importers.ports import Ports

# A port, its flag, and 1 or -1: a missing cell is to lie above every code, or below.
Flagged = tuple[int, int, int]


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


def tests_of(tree: FloatTree) -> dict[int, Test]:
    fields = (tree.feature, tree.threshold, tree.missing_left)
    columns = (field[tree.splits].tolist() for field in fields)
    return {
        node: Test(feature, threshold, tree.members.get(node), bool(missing_left))
        for node, feature, threshold, missing_left in zip(
            tree.splits.tolist(), *columns, strict=True
        )
    }


class PortTests:
    """Each test as one comparison: of a port, or else of a bit that a small lookup gives."""

    def __init__(self, features: Sequence[Feature], ports: Ports, tests: set[Test]) -> None:
        grouped = defaultdict(list)
        for test in sorted(tests, key=lambda test: (*test[:2], test.members or (), test[3])):
            grouped[features[test.feature].column].append(test)
        self.ports = ports
        self.tables = {n: _TestOutcomes(features, ports, n, each) for n, each in grouped.items()}

    def choose_fills(self) -> None:
        """A column's fill is the code that goes where a missing cell goes in the most tests."""
        for name, table in self.tables.items():
            self.ports.set_fill(name, table.starts[table.differences.argmin()])

    @property
    def loose_fills(self) -> list[str]:
        """The columns in which a missing cell doesn't go the model's way."""
        columns = ((self.ports.columns[name], table) for name, table in self.tables.items())
        return [c.name for c, t in columns if not c.flag and t.differences[t.run_of(c.fill)]]

    def added(self, builder: Builder) -> dict[Test, Comparison]:
        """Add the lookups to the circuit, and the words that put a missing cell beyond a port."""
        lookups, first_bit, found = CascadeBuilder(builder), len(builder.ranges), {}
        wires, flagged = builder.encoding.wires, []
        for name, table in self.tables.items():
            column, bits = self.ports.columns[name], {}
            for test, left, missing_left in zip(
                table.tests, table.left, table.missing, strict=True
            ):
                flips = table.starts[1:][left[1:] != left[:-1]].tolist()
                needs_flag = bool(column.flag and missing_left != left[table.run_of(column.fill)])
                if len(flips) == 1 or not (flips or needs_flag):
                    wire = wires[column.port] if flips else None
                    found[test] = Comparison(wire, flips[0] if flips else 0, bool(left[-1]))
                    if column.flag and needs_flag:
                        side = 1 if missing_left == left[-1] else -1
                        flagged.append((test, (wires[column.port], wires[column.flag], side)))
                    continue
                # The bit says whether a row goes the other way than the lowest code does.
                if (shape := (*flips, missing_left != left[0])) not in bits:
                    bits[shape] = first_bit + len(lookups.trees)
                    values = [at % 2 for at in range(len(flips) + 1)]
                    lookups.column_lookup(column, [table.starts[0], *flips], values, int(shape[-1]))
                found[test] = Comparison(bits[shape], 1, not left[0])
        lookups.add("tests")
        words = _with_flags(builder, sorted({word for _, word in flagged}))
        return found | {test: found[test]._replace(wire=words[word]) for test, word in flagged}


def _with_flags(builder: Builder, words: Sequence[Flagged]) -> dict[Flagged, int]:
    """The wire of each word. The flag is only a further top bit, so the sums need no adders."""
    terms = tuple(
        ((2 * at, 1), (2 * at + 1, side << builder.ranges[port].width))
        for at, (port, _, side) in enumerate(words)
    )
    inputs = (wire for port, flag, _ in words for wire in (port, flag))
    wires = builder.add("flagged", WeightedSums(terms, (0,) * len(terms)), inputs)
    return dict(zip(words, wires, strict=True))


class _TestOutcomes:
    """Which way each test of one column goes, for each run of its codes and for a missing cell."""

    def __init__(
        self, features: Sequence[Feature], ports: Ports, name: str, tests: list[Test]
    ) -> None:
        self.features, self.tests = features, tests
        self.thresholds: dict[int, list[float]] = defaultdict(list)
        for test in tests:
            edges = [member + end for member in test.members or () for end in (-0.5, 0.5)]
            self.thresholds[test.feature] += edges or [test.threshold]
        self.starts = ports.runs(name, self.ranks)
        self.left = self.goes_left(ports.representatives(name, self.starts))
        self.missing = self.goes_left(ports.missing(name))[:, 0]
        self.differences = (self.left != self.missing[:, None]).sum(axis=0)

    def run_of(self, code: int) -> int:
        return int(np.searchsorted(self.starts, code, "right")) - 1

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
