import numpy as np
import pandas as pd
import pytest

from hdlgen.data.encoders import fit_encoding
from hdlgen.errors import InputError
from tests.data.shapes import SHAPES

AGES = pd.DataFrame({"age": [20, 50, 90]})


def test_a_ranges_ends_may_be_any_whole_numbers():
    ends = np.int64(0), np.float64(255)
    assert fit_encoding(AGES, ranges={"age": ends}) == fit_encoding(AGES, ranges={"age": (0, 255)})


@pytest.mark.parametrize(
    ("ends", "message"),
    [
        *((ends, "two numbers") for ends in (3, (0,), ("0", "9"), (0, np.nan), (0, 9, 1, 1))),
        ((1.5, 0.5), "must rise"),
        ((0, 9, 0), "step above 0"),
        ((0, 9, 10), "within the range"),
        ((0, 1, 1e-300), "48 bits"),
    ],
)
def test_any_other_range_is_refused(ends, message):
    with pytest.raises(InputError, match=message):
        fit_encoding(AGES, ranges={"age": ends})


def test_a_range_takes_fractions_and_a_step():
    volts = pd.DataFrame({"v": [0.7, 1.25, 2.9]})
    stepped = fit_encoding(volts, ranges={"v": (-0.5, np.float32(3.3), 0.1)})
    assert stepped.columns[0].domain == (0, 38)
    assert stepped.encode([[-0.5], [0.7], [1.25], [3.3], [9]]).ravel().tolist() == [
        0,
        12,
        17,
        38,
        38,
    ]
    (free,) = fit_encoding(volts, ranges={"v": (-0.5, 3.3)}).columns
    assert free.value(free.low) == -0.5 and free.value(free.code(3.3)) == 3.3
    with pytest.raises(InputError, match=r"add a step, as in ranges v=0:5:0\.0"):
        fit_encoding(volts, ranges={"v": (0, 5)})


def test_a_pattern_gives_the_range_of_every_number_column_that_no_name_claims():
    table = pd.DataFrame({"adc0": [1, 2], "adc1": [1, 2], "adc_kind": ["a", "b"], "x[0]": [1, 2]})
    ranges = {"adc1": (-8, 7), "adc*": (0, 4095), "x[0]": (0, 9)}
    domains = [column.domain for column in fit_encoding(table, ranges=ranges).columns]
    assert domains == [(0, 4095), (-8, 7), (0, 1), (0, 9)]
    with pytest.raises(InputError, match="matches no column"):
        fit_encoding(table, ranges={"dac*": (0, 1)})


@pytest.mark.parametrize("shape", SHAPES)
def test_few_different_values_share_a_code_on_any_scale(shape):
    rng = np.random.default_rng(0)
    for scale in (1e-12, 1e-3, 1, 1e4, 1e15):
        values = SHAPES[shape](rng, 1000) * scale
        codes = fit_encoding(table := pd.DataFrame({"x": values}), bits=10).encode(table)[:, 0]
        assert pd.Series(values).groupby(codes).nunique().max() <= 10, scale


def test_round_numbers_lie_on_edges_and_small_whole_numbers_are_unchanged():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"load": 10 ** rng.uniform(1, 7, 600), "n": rng.integers(0, 65536, 600)})
    encoding = fit_encoding(table, edges={"n": [40_000]})
    assert all(encoding.columns[0].value(encoding.columns[0].code(v)) == v for v in (50, 200, 1e6))
    assert (encoding.encode(table)[:, 1] == table.n).all()


def test_images_may_be_flat_but_not_laid_out_another_way():
    images = np.arange(120).reshape(5, 4, 2, 3)
    flat = images.reshape(5, -1)
    encoding = fit_encoding(pd.DataFrame(flat).add_prefix("x"), image=(4, 2, 3))
    assert (encoding.encode(images) == flat).all() and (encoding.encode(flat) == flat).all()
    with pytest.raises(InputError, match=r"shape \(4, 2, 3\), not \(3, 4, 2\)"):
        encoding.encode(images.transpose(0, 3, 1, 2))


def test_the_largest_floats_saturate():
    encoding = fit_encoding(pd.DataFrame({"x": [0.001, 0.25]}))
    (warning,) = encoding.input_warnings([[1e308], [-1e308]])
    assert "2 of 2 values lie beyond its port" in warning
