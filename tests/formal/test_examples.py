import random

import numpy as np
import pandas as pd
import pytest
from msgspec.structs import replace

from hdlgen.formal.conditions import AllOf
from hdlgen.formal.examples import find_examples
from hdlgen.formal.language import parse_condition
from tests.formal.random_designs import SECONDS, design_of, random_condition, random_design
from tests.samples import encoding_of


def distinct(codes):
    return set(map(tuple, codes.tolist()))


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(12))
def test_examples_run_out_exactly_when_brute_force_does(seed):
    each = random_design(seed)
    text, truth = random_condition(random.Random(seed), each)
    for wanted, where, anywhere, allowed in (
        (seed % 3, AllOf(()), False, each.trained()),
        (seed // 2 % 3, parse_condition(text, each.encoding), True, truth(each.rows)),
    ):
        found = find_examples(each.design, wanted, 5000, where, anywhere=anywhere, seconds=SECONDS)
        rows = pd.DataFrame(found.rows, columns=list(each.values))
        expected = distinct(each.codes[allowed & (each.answers == wanted)])
        assert found.exhausted and len(rows) == len(expected)
        assert distinct(each.encoding.encode(rows)) == expected
        assert truth(rows).all() if anywhere else not each.encoding.input_warnings(rows)


def test_a_needle_of_a_class_gets_varied_rows():
    def gates(logic, words):
        return [logic.both(words[0].equals(40_000), words[1].within(1000, 1100))]

    design = design_of(encoding_of(dict.fromkeys("abc", (0, 65535))), gates, ("no", "yes"))
    found = find_examples(design, 1, 200, AllOf(()), seconds=SECONDS)
    rows = pd.DataFrame(found.rows)
    assert len(rows.drop_duplicates()) == 200 and set(rows.a) == {40_000}
    assert rows.b.nunique() > 20 and np.ptp(rows.c) > 50_000
    assert found == find_examples(design, 1, 200, AllOf(()), seconds=SECONDS)


def test_a_condition_can_ask_to_leave_one_trained_range():
    design = design_of(random_design(0).encoding, lambda *_: [0, 0])
    where = parse_condition("count > 100 and blood urea > 0", design.circuit.encoding)
    rows = pd.DataFrame(find_examples(design, 0, 20, where, seconds=SECONDS).rows)
    assert len(rows) == 20 and (rows["count"] > 100).all() and (rows["blood urea"] <= 3.25).all()


def test_no_example_holds_a_value_that_stands_for_missing():
    design = design_of(replace(random_design(0).encoding, missing=("count=-3",)), lambda *_: [0, 0])
    for text, counts in (("count <= -2", {-2}), ("count <= -3", set()), ("count < -3", {-4})):
        where = parse_condition(text, design.circuit.encoding)
        found = find_examples(design, 0, 50, where, anywhere=True, seconds=SECONDS)
        assert {row["count"] for row in found.rows} == counts


def test_out_of_time_proves_nothing():
    found = find_examples(random_design(0).design, 0, 5, AllOf(()), seconds=1e-9)
    assert not found.rows and not found.exhausted
