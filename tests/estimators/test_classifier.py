import numpy as np
import pytest
from sklearn.datasets import load_iris
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import hdlgen
from examples.patients import patients
from hdlgen.artifacts.folder import BuildFolder
from hdlgen.learn.distillation import distiller, teachers


@pytest.fixture
def small_teachers(monkeypatch):
    """Every teacher and every step, but at a size that suits a hundred fits on toy tables."""
    full_size = teachers._member

    def member(*arguments):
        model = full_size(*arguments)
        for name, most in {"n_estimators": 4, "max_iter": 10}.items():
            if hasattr(model, name):
                setattr(model, name, most)
        return model

    monkeypatch.setattr(teachers, "_member", member)
    monkeypatch.setattr(distiller, "SYNTHETIC_FOR_EACH_ROW", 5)


@pytest.mark.slow
@parametrize_with_checks([hdlgen.CircuitClassifier(max_gates=20)])
def test_scikit_learns_checks(estimator, check, monkeypatch, small_teachers):
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")
    check(estimator)


@pytest.mark.slow
def test_it_works_in_a_pipeline_under_a_grid_search():
    pipeline = make_pipeline(StandardScaler(), hdlgen.CircuitClassifier())
    search = GridSearchCV(
        pipeline, {"circuitclassifier__max_gates": np.array([0, 20])}, cv=2, refit=False
    )
    scores = search.fit(*load_iris(return_X_y=True)).cv_results_["mean_test_score"]
    assert scores[0] < 0.7 and scores[1] > 0.88


@pytest.mark.slow
@pytest.mark.parametrize("labels", [("no", "yes"), (3, 7), (False, True)])
def test_labels_and_names_survive_export(labels, tmp_path):
    table = patients()[:120]
    y = np.array(labels)[(table.pop("outcome") == "admit").astype(int)]
    model = hdlgen.CircuitClassifier(max_gates=15, method="rules").fit(table, y)
    assert hdlgen.export(model.circuit_, tmp_path)["ands"] == model.summary_["ands"] <= 15
    loaded = hdlgen.load(tmp_path)
    answers = loaded.output.decode(BuildFolder(tmp_path).run(table[table.columns[::-1]]))
    assert answers.tolist() == model.predict(table).tolist()
    assert set(answers.tolist()) == set(labels) and model.score(table, y) > 0.7


def test_ranges_may_come_from_the_rows_and_one_item_needs_no_list():
    table = patients()[:120]
    y, ranges = table.pop("outcome"), {"age": (np.int64(0), np.float64(255))}
    table["note"] = np.where(y == "admit", "looks ill", "looks well")
    options = {"text": "note", "clauses": 4, "epochs": 2}
    model = hdlgen.CircuitClassifier(
        method="tsetlin", ranges=ranges, rules="age > 90 => admit", monotone=None, options=options
    )
    assert model.fit(table, y).circuit_.encoding.column("age").domain == (0, 255)


@pytest.mark.slow
def test_one_number_is_one_hidden_layer():
    model = hdlgen.CircuitClassifier(method="forest", hidden=1, quant=(3, 1), options={"epochs": 1})
    assert model.fit(np.eye(4), [0, 1, 0, 1]).summary_["hidden"] == [1]


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"min_recall": 0.9}, "must be a dict"),
        ({"ranges": (0, 5)}, "must be a dict"),
        ({"ranges": {"x0": (0, "high")}}, "must be two numbers"),
        ({"options": {"seed": 1}}, "random_state"),
        ({"random_state": -1}, "^random_state must be at least 0"),
        ({"max_gates": -1}, "^max_gates must be at least 0"),
        ({"options": {"max_tests": 0}}, "^max_tests must be at least 1"),
        ({"options": {"max_test": 2}}, "does not take max_test; did you mean max_tests"),
        ({"options": {"trees": 2}}, "^method='auto' does not take trees; use method='forest'"),
        ({"method": "forest", "options": {"tie": 0}}, "^tie .* bitwise=True"),
    ],
)
def test_a_parameter_of_the_wrong_shape_is_explained(parameters, message):
    with pytest.raises(hdlgen.InputError, match=message):
        hdlgen.CircuitClassifier(**parameters).fit(np.eye(2), [0, 1])
