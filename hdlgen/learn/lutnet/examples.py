"""What a network learns from: tests on the columns, and their results on each example."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from math import ceil

import numpy as np
from numpy.typing import NDArray

from hdlgen.circuit import Builder, ClassOutput, Codes, Encoding
from hdlgen.circuit.cost import CostModel
from hdlgen.circuit.ranges import BIT
from hdlgen.learn.binarize import Binarizer, ColumnTest, add_tests, between_quantiles
from hdlgen.learn.distillation.soft_dataset import Floats, SoftDataset
from hdlgen.learn.lutnet.kernels import Bytes

# A table can read any of this many tests. Beyond the second number, only free ones are added.
MOST_TESTS, ENOUGH_TESTS = 2048, 256
LEVELS, MOST_CATEGORIES = 12, 32
SAMPLE_ROWS = 10_000
# A test that so few examples pass, or fail, is not worth an input.
RAREST = 0.005


@dataclass(frozen=True)
class Examples:
    """`results` has each example's tests, eight to a byte, and `labels` its soft label.

    `gains` says how much each test tells of the label. The `weights` sum to 1.
    """

    encoding: Encoding
    output: ClassOutput
    tests: tuple[ColumnTest, ...]
    gains: Floats
    results: Bytes
    labels: Floats
    weights: Floats

    def add_tests(self, builder: Builder, wanted: Sequence[int]) -> list[int]:
        """The wires of these tests. A one-bit port is its own test."""
        tests = [self.tests[index] for index in wanted]
        built = [test for test in tests if builder.ranges[test.port] != BIT]
        wires = dict(zip(built, add_tests(builder, built), strict=True))
        return [wires.get(test, test.port) for test in tests]


def price_of(test: ColumnTest, encoding: Encoding, costs: CostModel) -> int:
    """In gates. Many tables read a test, so it takes whole LUTs of its own."""
    return ceil(test.cost(encoding, costs) / costs.gates_per_unit) * costs.gates_per_unit


def choose_tests(dataset: SoftDataset, costs: CostModel, gates: float) -> dict[ColumnTest, float]:
    """The tests that tell most of the label for their price, within this many gates, by gain."""
    rows = np.random.default_rng(0).permutation(len(dataset))[:SAMPLE_ROWS]
    weights = dataset.weights[rows] / dataset.weights[rows].sum()
    mass, encoding = dataset.probabilities[rows] * weights[:, None], dataset.encoding
    binarizer, ranked = Binarizer(between_quantiles, LEVELS, MOST_CATEGORIES), []
    for port, codes in enumerate(np.ascontiguousarray(dataset.codes[rows].T)):
        span = encoding.ports[port].span
        top_bit = ColumnTest(port, span.full.low + (1 << span.width - 1))
        others = [] if span.width == 1 else binarizer.candidates(encoding, port, codes)
        gains = {test: _gain(test.evaluate(codes), mass) for test in (top_bit, *others)}
        # Each further test on a column tells less that is new.
        for rank, test in enumerate(sorted(gains, key=gains.__getitem__, reverse=True), 1):
            price = price_of(test, encoding, costs)
            ranked.append((gains[test] / rank / price if price else np.inf, gains[test], test))
    chosen: dict[ColumnTest, float] = {}
    for _, gain, test in sorted(ranked, reverse=True):
        price = price_of(test, encoding, costs)
        if gain and price <= gates and len(chosen) < (ENOUGH_TESTS if price else MOST_TESTS):
            chosen[test], gates = gain, gates - price
    return dict(sorted(chosen.items())) or {ranked[0][2]: 1}


def _gain(passes: NDArray[np.bool_], mass: Floats) -> float:
    """The fall in Gini impurity, and a little for varying, since tests may tell in pairs."""
    passed, whole = passes.astype(np.float32) @ mass, mass.sum(axis=0)
    share = float(passed.sum())
    if not RAREST < share < 1 - RAREST:
        return 0
    spread = share * (1 - share)
    return float(np.square(passed - share * whole).sum()) / spread + 0.002 * spread


def results_of(tests: Iterable[ColumnTest], codes: Codes) -> Bytes:
    ports, limits, exact = np.array(list(tests)).T
    read, limits = codes[:, ports], limits.astype(codes.dtype)
    passed = np.where(exact == 1, read == limits, read >= limits) if exact.any() else read >= limits
    return np.ascontiguousarray(np.packbits(passed, axis=1, bitorder="little"))


def examples_of(dataset: SoftDataset, tests: Mapping[ColumnTest, float]) -> Examples:
    """`tests` has each test's gain."""
    return Examples(
        *(dataset.encoding, dataset.output, tuple(tests)),
        gains=np.array(list(tests.values()), np.float32),
        results=results_of(tests, dataset.codes),
        labels=np.ascontiguousarray(dataset.probabilities, np.float32),
        weights=dataset.weights,
    )
