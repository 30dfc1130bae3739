import numpy as np
import pytest
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

import hdlgen
from hdlgen.circuit.model_file import to_json
from hdlgen.importers.faithful import narrowest
from tests.importers.cases import assert_matches, numbers


@pytest.mark.parametrize("seed", range(20))
def test_no_knob_can_lose_another_bit(seed):
    weights = 10 ** np.random.default_rng(seed).uniform(1, 5, 3)
    caps = {"inputs": 24, "weights": 24, "activations": 24}

    def misses(precision):
        return (int(weights @ 0.5 ** np.array(list(precision.values()))),)

    found = narrowest(caps, misses, (3,))
    assert misses(found)[0] <= 3
    for quantity in caps:
        assert found[quantity] <= 2 or misses(found | {quantity: found[quantity] - 1})[0] > 3


@pytest.mark.parametrize(
    "model", [LogisticRegression(), GradientBoostingClassifier(n_estimators=9)]
)
def test_a_tolerance_is_kept_and_buys_a_smaller_circuit(model):
    table, labels = numbers(0)
    exact = hdlgen.convert(model.fit(table, labels), table)
    loose = hdlgen.convert(model, table, tolerance=0.03)
    assert 0.97 <= np.mean(loose.predict(table) == model.predict(table)) < 1
    assert loose.estimate_ands() < exact.estimate_ands()
    assert to_json(hdlgen.convert(model, table)) == to_json(exact)


def test_widening_stops_at_its_cap_and_says_so(caplog):
    rows = np.array([[np.pi * 1e-3], [np.pi * 2e-3], [np.pi * 1e12]])
    model = DecisionTreeClassifier().fit(rows, [0, 1, 1])
    hdlgen.convert(model, rows)
    assert "stopped at its cap (32-bit inputs), where agreement is 66.67%" in caplog.text


def test_whole_numbers_reach_their_ports_unchanged():
    table, labels = numbers(0)
    circuit = hdlgen.convert(LogisticRegression().fit(table, labels), table, tolerance=0.2)
    assert (circuit.encoding.encode(table)[:, :2] == table[["flag", "count"]]).all(axis=None)


def test_a_stated_range_keeps_thresholds_that_no_calibration_row_reaches(caplog):
    rows = np.arange(0, 3_000_000, 10_000)[:, None]
    model = DecisionTreeClassifier().fit(rows, rows[:, 0] // 700_000 % 2)
    assert_matches(model, rows[:5])
    assert "ranges widens a port" in caplog.text
    near = np.array([[694_999], [695_000], [695_001], [-5], [2_800_000]])
    assert_matches(model, rows[:5], unseen=near, ranges={"x0": (-(2**23), 2**23 - 1)})


@pytest.mark.parametrize("step", ["passthrough", StandardScaler()])
@pytest.mark.parametrize(("cut", "warns"), [(-1, True), (0, False), (6, False), (7, True)])
def test_a_threshold_just_beyond_either_end_of_a_port_gets_a_warning(step, cut, warns, caplog):
    rows = np.arange(-3, 10)[:, None]
    model = make_pipeline(step, DecisionTreeClassifier()).fit(rows, rows[:, 0] > cut)
    hdlgen.convert(model, np.arange(8)[:, None])
    assert ("ranges widens a port" in caplog.text) == warns
