"""Candidate tests and their blocks, against brute force."""

import numpy as np
import pytest

from hdlgen.circuit import Builder, Range
from hdlgen.circuit.cost import ANDS
from hdlgen.learn import binarize
from hdlgen.learn.binarize import Binarizer, ColumnTest, add_tests, roundest_threshold
from tests.learn.rules.datasets import dataset_of, mixed_table

GAPS = [binarize.between_values, binarize.between_quantiles, binarize.near_quantiles]


@pytest.fixture(scope="module")
def dataset():
    return dataset_of(*mixed_table(0, rows=300))


@pytest.mark.parametrize("gaps", GAPS)
def test_candidates_are_few_split_the_rows_and_equal_their_blocks(dataset, gaps):
    tests, codes = [], dataset.codes
    for port in range(codes.shape[1]):
        found = Binarizer(gaps, 6).candidates(dataset.encoding, port, codes[:, port])
        assert 1 <= len(found) <= 6 and found == sorted(set(found))
        tests += found
    builder = Builder(dataset.encoding)
    wires = add_tests(builder, tests)
    values = builder.trace(codes)
    for test, wire in zip(tests, wires, strict=True):
        assert (values[wire] == test.evaluate(codes[:, test.port])).all()
        assert 0 < values[wire].mean() < 1
    estimate = sum(
        block.cost([builder.ranges[w] for w in block.inputs], ANDS) for block in builder.blocks
    )
    assert sum(test.cost(dataset.encoding, ANDS) for test in tests) == estimate


@pytest.mark.parametrize(
    ("limits", "kept"), [({"max_categories": 2}, [1, 4]), ({"min_rows": 2}, [0, 1, 4])]
)
def test_only_common_categories_are_tested(dataset, limits, kept):
    codes = np.repeat(np.arange(5), [2, 9, 0, 1, 5])
    found = Binarizer(GAPS[0], 6, **limits).candidates(dataset.encoding, 2, codes)
    assert found == [ColumnTest(2, code, equals=True) for code in kept]


@pytest.mark.parametrize("span", [Range(0, 31), Range(-16, 15), Range(3, 20)])
def test_the_roundest_threshold_is_the_cheapest(span):
    for low in range(span.low + 1, span.high + 1):
        for high in range(low, span.high + 1):
            best = roundest_threshold(span, low, high)
            costs = [ANDS.threshold(span, cut) for cut in range(low, high + 1)]
            assert low <= best <= high and ANDS.threshold(span, best) == min(costs)
