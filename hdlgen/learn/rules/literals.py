"""The candidate tests of rules, and their results on the training rows."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hdlgen.circuit import Codes, Encoding
from hdlgen.learn.binarize import Binarizer, ColumnTest, between_values
from hdlgen.learn.distillation.soft_dataset import Indices

Words = NDArray[np.uint64]

# Every search scans all the tests, so a wide table gets fewer for each column.
MOST_TESTS = 8_192
MOST_CATEGORIES = 64


class BinnedRows(NamedTuple):
    """Every test's result on every row, laid out for the compiled search.

    A feature is a run of tests on one port, from `starts[f]` on, of which a row passes the
    first `levels[row, f]`. Features from `graded` on have a single test. `packed` holds each
    test's results as bits, filled in on first use.

    Literal 2t is test t, and 2t + 1 its negation.
    """

    levels: NDArray[np.uint8]
    by_feature: NDArray[np.uint8]  # the same levels, transposed
    starts: Indices
    graded: int
    packed: Words
    is_packed: NDArray[np.bool_]


def pack(bits: NDArray[np.bool_]) -> Words:
    padded = np.zeros(-(-len(bits) // 64) * 64, np.uint8)
    padded[: len(bits)] = bits
    return np.packbits(padded, bitorder="little").view(np.uint64)


def unpack(words: Words, rows: int) -> NDArray[np.bool_]:
    return np.unpackbits(words.view(np.uint8), count=rows, bitorder="little").view(np.bool_)


class Candidates:
    """The tests that rules may use, each true on some training rows and false on others."""

    def __init__(self, encoding: Encoding, codes: Codes) -> None:
        features = sorted(_features(encoding, codes), key=lambda feature: len(feature) == 1)
        self.tests = [test for feature in features for test in feature]
        self.ports = np.array([test.port for test in self.tests], np.int64)
        levels = np.empty((len(features), len(codes)), np.uint8)
        for index, feature in enumerate(features):
            first, edges = feature[0], [test.code for test in feature]
            cells = codes[:, first.port]
            levels[index] = (
                first.evaluate(cells) if first.equals else np.searchsorted(edges, cells, "right")
            )
        self.binned = BinnedRows(
            np.ascontiguousarray(levels.T),
            levels,
            np.cumsum([0, *map(len, features)]),
            sum(len(feature) > 1 for feature in features),
            np.empty((len(self.tests), -(-len(codes) // 64)), np.uint64),
            np.zeros(len(self.tests), np.bool_),
        )

    def __len__(self) -> int:
        return len(self.tests)


def _features(encoding: Encoding, codes: Codes) -> Iterator[list[ColumnTest]]:
    wide_ports = sum(port.span.width > 1 for port in encoding.ports)
    most = int(np.clip(MOST_TESTS // max(1, wide_ports), 15, 255))
    binarizer = Binarizer(between_values, most, MOST_CATEGORIES, min_rows=1)
    for port in np.flatnonzero(np.ptp(codes, axis=0)).tolist():
        tests = binarizer.candidates(encoding, port, codes[:, port])
        yield from ([test] for test in tests) if tests[0].equals else [tests]
