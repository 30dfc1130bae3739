"""Ranges, names, adder plans, and the rules that a circuit's blocks must keep."""

import random

import numpy as np
import pandas as pd
import pytest

from hdlgen import circuit as ir
from hdlgen.circuit import Builder, Range
from hdlgen.circuit.adders import plan_adders, signed_digits
from hdlgen.circuit.names import PortNamer, is_identifier
from hdlgen.errors import InputError
from tests.samples import encoding_of, scorecard


def test_a_width_is_the_least_that_holds_the_range():
    for low in range(-20, 20):
        for high in range(low, 20):
            codes = [(-(2 ** (n - 1)), 2 ** (n - 1)) if low < 0 else (0, 2**n) for n in range(1, 9)]
            widths = [n for n, (start, end) in enumerate(codes, 1) if start <= low and high < end]
            assert Range(low, high).width == widths[0]


def test_a_fit_name_is_kept_even_when_another_column_asks_for_it_first():
    columns = ["a b", "a_b", "input", "label", "Größe", "2nd", "", "血压", "体温", "x" * 300]
    namer = PortNamer(columns)
    ports = [namer.column(name) for name in columns]
    assert ports[:6] == ["a_b_1", "a_b", "input_1", "label_1", "Gro_e", "x2nd"]
    assert len(set(ports)) == len(ports)
    assert all(is_identifier(port) and len(port) < 110 for port in ports)


def test_signed_digits_add_up_and_are_no_more_than_binary():
    for weight in range(-600, 600):
        digits = list(signed_digits(weight))
        assert sum(sign * 2**shift for shift, sign in digits) == weight
        assert len(digits) <= abs(weight).bit_count()


def test_shared_adders_keep_the_sums():
    rng = random.Random(0)
    terms = tuple(tuple((i, rng.randint(-99, 99)) for i in range(12)) for _ in range(8))
    plan = plan_adders(terms, (Range(-128, 127),) * 12)
    words = [rng.randint(-128, 127) for _ in range(12)]

    def total(addends):
        return sum(sign * words[word] * 2**shift for word, shift, sign in addends)

    for addends in plan.shared:
        words.append(total(addends))
    assert len(plan.shared) > 10
    assert list(map(total, plan.sums)) == [sum(w * words[i] for i, w in row) for row in terms]


@pytest.mark.parametrize(
    ("block", "wires", "rule"),
    [
        (ir.Thresholds((1,)), [2], "an input it lacks"),
        (ir.Thresholds((1, 2)), [0], "one setting an input"),
        (ir.Clauses(((0,),)), [0], "must be bits"),
        (ir.Clauses(((2,),)), [1], "an input it lacks"),
        (ir.LutLayer(((0,),), (4,)), [1], "too many entries"),
        (ir.Requantise((10**9,), (0,), (1,)), [0], "shift"),
        (ir.WeightedSums.dense([[2**300]], [0]), [0], "too wide"),
        (ir.MajorityVote(1), [0], "two inputs"),
        (ir.TreeCascade((ir.Tree(((0, 1, 0, ~0),), ((1,),)),)), [0], "later split or a leaf"),
        (ir.Argmax(), [], "needs an input"),
    ],
)
def test_a_block_that_breaks_a_rule_is_refused(block, wires, rule):
    with pytest.raises(InputError, match=rule):
        Builder(encoding_of({"word": (0, 9), "bit": (0, 1)})).add("block", block, wires)


def test_predict_takes_columns_by_name_and_arrays_by_position():
    rows = pd.DataFrame({"systolic": [109, 110, 500], "urea": [0, 8, 7.9], "age": [65, 64, 70]})
    expected = ["admit", "home", "home"]
    assert scorecard().predict(rows).tolist() == expected
    assert scorecard().predict(rows.to_numpy()[:, ::-1]).tolist() == expected
    assert scorecard().predict(np.zeros((0, 3))).tolist() == []
    with pytest.raises(InputError, match=r"lacks columns .*'age'"):
        scorecard().predict(rows.drop(columns="age"))
