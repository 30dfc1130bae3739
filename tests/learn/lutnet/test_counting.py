import numpy as np
import pytest

from hdlgen.circuit import Builder
from hdlgen.circuit.cost import ANDS, LUTS
from hdlgen.learn.lutnet.counting import add_counts, plan_count
from hdlgen.learn.lutnet.sizing import price_of_votes, widths_within
from tests.samples import encoding_of


@pytest.mark.parametrize("costs", [LUTS[4], LUTS[6], ANDS], ids=["4", "6", "ANDs"])
@pytest.mark.parametrize("votes", [1, 2, 3, 4, 7, 8, 21, 63, 64])
def test_counts_are_exact(costs, votes):
    builder, rng = (
        Builder(encoding_of({f"x{k}": (0, 1) for k in range(2 * votes)})),
        np.random.default_rng(votes),
    )
    counts = add_counts(builder, [range(votes), range(votes, 2 * votes)], costs)
    codes = rng.random((300, 2 * votes)) < np.linspace(0, 1, 300)[:, None]
    traced = builder.trace(codes)
    assert np.array_equal([traced[w] for w in counts], codes.reshape(300, 2, -1).sum(axis=2).T)


def test_a_vote_takes_under_one_six_input_lut_to_count():
    assert all(len(plan_count(votes, 6)[0]) <= votes for votes in range(12, 130, 7))


@pytest.mark.parametrize("costs", [LUTS[4], LUTS[6]], ids=["4", "6"])
@pytest.mark.parametrize(("luts", "classes"), [(60, 2), (700, 10), (3000, 26)])
def test_the_widths_fill_the_budget(costs, luts, classes):
    hidden, votes = widths_within(luts * costs.gates_per_unit, classes, costs)
    assert hidden + price_of_votes(votes, classes, costs) / costs.gates_per_unit == luts
    assert votes % classes == 0 and votes <= hidden < 2 * votes
