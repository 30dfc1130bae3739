"""A circuit reads only the columns that its budget pays for, and the best of them."""

import numpy as np
import pandas as pd
import pytest

from hdlgen.constraints.prices import Prices
from hdlgen.errors import InputError
from hdlgen.flow.options import BuildOptions
from hdlgen.synth.ports import unread_columns
from tests.cohorts import DIED, cohort, dataset, learned

RNG = np.random.default_rng(0)
COLUMNS = pd.DataFrame(RNG.normal(size=(500, 5)), columns=list("abcde"))


def kept(labels, most, needed=(), **prices):
    gone = Prices(prices, most).unaffordable(dataset(COLUMNS.assign(y=labels)), needed, 0)
    return "".join(sorted(prices.keys() - gone))


def test_several_cheap_columns_beat_the_best_dear_one():
    labels = COLUMNS.eval("1.3 * a + b + c + d > 0")
    assert kept(labels, 0.3, a=0.3, b=0.1, c=0.1, d=0.1, e=0.1) == "bcd"
    assert kept(labels, 3, ["e"], a=2, b=2, c=2, d=2, e=1) == "ae"


def test_columns_that_only_matter_together():
    assert kept((COLUMNS.d > 0) != (COLUMNS.e > 0), 2, a=1, b=1, c=1, d=1, e=1) == "de"


@pytest.mark.filterwarnings("error")
def test_a_rare_class_is_judged_too():
    assert kept(COLUMNS.c > 2, 2, a=1, b=1, c=2, d=1, e=1) == "c"


@pytest.mark.parametrize("method", ["score", pytest.param("rules", marks=pytest.mark.slow)])
def test_a_learner_does_without(method):
    prices = {"age": 6, "ph": 6, "lactate": 11}
    circuit = learned(cohort(300), method, cost=prices, max_cost=10, max_gates=40)
    unread = unread_columns(circuit, None)
    assert "lactate" in unread and ("age" in unread) != ("ph" in unread)


def test_mistakes():
    with pytest.raises(InputError, match="columns 'ph' cost 5, beyond max_cost=4"):
        learned(cohort(50), rules=[f'ph < 7 => "{DIED}"'], cost={"ph": 5}, max_cost=4)
    with pytest.raises(InputError, match="did you mean 'lactate'"):
        learned(cohort(50), cost={"lactat": 5})
    with pytest.raises(InputError, match="pays for no column"):
        kept(COLUMNS.a > 0, 1, a=2, b=2, c=2, d=2, e=2)
    for given, message in (
        ({"max_cost": 3}, "needs columns with a cost"),
        ({"cost": {"a": -1}}, "from 0 up"),
        ({"cost": {"a": 1}, "max_cost": 3, "method": "tsetlin"}, "does not take max_cost"),
    ):
        with pytest.raises(InputError, match=message):
            BuildOptions(**given)
