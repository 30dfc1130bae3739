"""Faults that have been reported against other converters, each against the library's predict."""

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from sklearn.datasets import load_digits, load_wine
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

import hdlgen
from hdlgen.circuit.names import is_identifier
from hdlgen.importers.libraries import open_model
from tests.importers.cases import assert_matches, numbers, through_aig

LIBRARIES = {
    "scikit-learn": lambda: DecisionTreeClassifier(random_state=0),
    "histogram": lambda: HistGradientBoostingClassifier(
        max_iter=3, learning_rate=1, min_samples_leaf=2
    ),
    "xgboost": lambda: xgboost.XGBClassifier(n_estimators=3, learning_rate=1, n_jobs=1),
    "lightgbm": lambda: lightgbm.LGBMClassifier(
        n_estimators=3, learning_rate=1, min_child_samples=2, n_jobs=1, verbose=-1
    ),
}
each_library = pytest.mark.parametrize("make", LIBRARIES.values(), ids=LIBRARIES)


@each_library
def test_a_zero_one_feature(make):
    rows = np.array([[0, 0], [0, 1], [1, 0], [1, 1]] * 30)
    circuit = assert_matches(make().fit(rows, rows[:, 0]), rows)
    assert circuit.predict([[0, 1], [1, 0]]).tolist() == [0, 1]


@each_library
@pytest.mark.parametrize("step", [2, 0.2, np.pi])
def test_a_row_on_every_threshold_and_on_each_side(make, step):
    rows = np.repeat(np.arange(1, 9) * step, 20)[:, None]
    model = make().fit(rows, np.repeat(np.arange(8) % 2, 20))
    ((_, thresholds),) = open_model(model, pd.DataFrame(rows)).read().core.thresholds()
    singles = thresholds.astype(np.float32)
    near = [np.nextafter(singles, np.float32(side)) for side in (-np.inf, np.inf)]
    assert len(thresholds) >= 4
    assert_matches(model, np.concatenate([thresholds, rows[:, 0]])[:, None])
    assert_matches(model, np.concatenate([singles, *near, rows[:, 0]])[:, None])


@each_library
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_a_value_that_rounds_onto_its_threshold_in_float32(make, dtype):
    rows = np.repeat([0.670, 0.671, 0.672, 123.7], 30).astype(dtype)[:, None]
    circuit = assert_matches(make().fit(rows, np.repeat([0, 1, 0, 1], 30)), rows)
    assert circuit.predict(rows[::30]).tolist() == [0, 1, 0, 1]


@pytest.mark.parametrize("shares", [(0.9, 0.1), (0.7, 0.2, 0.1)])
def test_the_base_score_counts(shares):
    table, signal = numbers(0, classes=0)
    labels = np.searchsorted(np.quantile(signal, np.cumsum(shares)[:-1]), signal)
    model = xgboost.XGBClassifier(n_estimators=4, max_depth=2, n_jobs=1).fit(table, labels)
    without = model.predict(table, base_margin=np.zeros((600, len(shares) - (len(shares) == 2))))
    assert (without != model.predict(table)).any()
    assert_matches(model, table)


def test_a_tree_that_is_a_single_leaf():
    rows, labels = (part[:300] for part in load_digits(return_X_y=True))
    model = lightgbm.LGBMClassifier(n_estimators=3, num_leaves=3, min_split_gain=30, verbose=-1)
    trees = model.fit(rows, labels).booster_.dump_model()["tree_info"]
    assert {tree["num_leaves"] > 1 for tree in trees} == {True, False}
    assert_matches(model, rows)


@pytest.mark.parametrize("make", [*LIBRARIES.values(), lambda: RandomForestClassifier(5)])
def test_missing_values_take_their_learned_direction(make):
    table, labels = numbers(1, missing=0.2)
    model = make().set_params(max_depth=4, random_state=0).fit(table, labels)
    assert (model.predict(table.fillna(table.median())) != model.predict(table)).any()
    assert_matches(model, table)


def test_missing_values_are_flagged_even_if_no_calibration_row_has_one():
    table, labels = numbers(1, missing=0.2)
    model = RandomForestClassifier(5, max_depth=4, random_state=0).fit(table, labels)
    assert_matches(model, table.dropna(), unseen=table)


def test_a_forest_averages_probabilities():
    rows = np.array([[0], [1]] * 5)
    model = RandomForestClassifier(3, bootstrap=False).fit(rows, rows[:, 0])
    for tree, share in zip(model.estimators_, [0.4, 0.4, 1.0], strict=True):
        tree.tree_.value[2, 0] = [1 - share, share]
    assert assert_matches(model, rows).predict([[0], [1]]).tolist() == [0, 1]


def test_a_tied_vote_goes_to_the_first_class():
    table, labels = numbers(2, rows=300)
    model = RandomForestClassifier(6, random_state=0).fit(table[:60], labels[:60])
    assert (model.predict_proba(table)[:, 0] == 0.5).sum() > 5
    assert_matches(model, table)


def test_every_class_of_a_forest_survives():
    rows, labels = load_wine(return_X_y=True)
    model = RandomForestClassifier(5, random_state=0).fit(rows[::2], labels[::2])
    circuit = assert_matches(model, rows[::2], unseen=rows[1::2])
    assert set(circuit.predict(rows)) == {0, 1, 2}


@pytest.mark.parametrize("classes", [("no", "yes"), (3, 7), (False, True), (1.0, 2.0)])
def test_names_and_labels_survive(classes):
    table, labels = numbers(3, rows=200)
    model = DecisionTreeClassifier(max_depth=3).fit(table, np.array(classes)[labels])
    shuffled = table[table.columns[::-1]].assign(unused="text")
    circuit = assert_matches(model, shuffled, lambda _: model.predict(table))
    assert [column.name for column in circuit.encoding.columns] == list(table.columns[::-1])
    assert [(c, type(c)) for c in circuit.output.classes] == [(c, type(c)) for c in classes]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("model", [LogisticRegression(), MLPClassifier((3,), solver="lbfgs")])
def test_no_sum_overflows_with_every_input_at_an_extreme(model):
    rows = np.random.default_rng(0).integers(0, 130, (300, 6))
    model = make_pipeline(StandardScaler(), model.set_params(random_state=1))
    model.fit(rows, rows.sum(axis=1) > 390)
    corners = np.array([[255] * 6, [0] * 6, [255] * 5 + [0]])
    assert model.predict(corners).tolist() == [True, False, True]
    assert_matches(model, rows, unseen=corners)


@each_library
@pytest.mark.parametrize("values", [range(0, 8), range(600, 608), np.linspace(-1, 1, 8)])
def test_a_threshold_outside_the_inputs_range(make, values):
    rows = np.random.default_rng(0).integers(-500, 1000, (400, 2))
    model = make().fit(rows, (rows[:, 0] > -200) & (rows[:, 0] < 700) & (rows[:, 1] > 3))
    assert_matches(model, np.array([(x, y) for x in values for y in (0, 100, 900)]))


def test_columns_named_like_verilog_keywords():
    table, labels = numbers(4, rows=200)
    table.columns = ["input", "clk", "a b", "label", "2nd"]
    model = lightgbm.LGBMClassifier(n_estimators=3, learning_rate=1, verbose=-1).fit(table, labels)
    circuit = hdlgen.convert(model, table)
    assert [column.name for column in circuit.encoding.columns] == list(table.columns)
    assert all(is_identifier(port.name) for port in circuit.encoding.ports)
    assert (through_aig(circuit, table) == model.predict(table)).all()
