import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_digits, load_iris
from sklearn.exceptions import NotFittedError
from sklearn.utils.estimator_checks import check_estimator

from hdlgen import TsetlinClassifier, TsetlinRegressor
from hdlgen.circuit.model_file import to_json


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Skipping check check_array_api_input")
@pytest.mark.parametrize(
    "estimator",
    [TsetlinClassifier(clauses=20, epochs=10), TsetlinRegressor(40, epochs=100, weighted=True)],
)
def test_scikit_learns_conventions(estimator):
    results = check_estimator(estimator)
    assert sum(result["status"] == "passed" for result in results) > 40


def test_named_labels_and_columns_reach_the_circuit():
    iris = load_iris(as_frame=True)
    labels = pd.Series(iris.target_names[iris.target], name="species")
    x = iris.data.assign(plot=["a", "b", None] * 50)
    model = pickle.loads(pickle.dumps(TsetlinClassifier(20, epochs=30).fit(x, labels)))
    assert model.score(x, labels) > 0.9
    assert np.array_equal(model.circuit_.predict(x), model.predict(x))
    assert model.circuit_.output.column == "species"
    assert model.clause_lengths_.shape == (3, 20)


@pytest.mark.parametrize("kind", [bool, np.uint8, np.uint32, np.int64, float])
def test_a_matrix_of_bits_gives_the_machine_that_a_table_would(kind):
    x, y = load_digits(return_X_y=True)
    bits, y = (x[:300] > 7).astype(kind), y[:300]
    quick, plain = (TsetlinClassifier(10, epochs=2).fit(r, y) for r in (bits, pd.DataFrame(bits)))
    assert np.array_equal(quick.decision_function(bits), plain.decision_function(bits))
    assert np.array_equal(quick.predict(x), quick.circuit_.predict(x))  # these saturate


def test_images_and_patches():
    digits = load_digits()
    x, y = digits.images, digits.target
    model = TsetlinClassifier(40, epochs=8, weighted=True, patch=(5, 5), n_jobs=2)
    assert model.fit(x[::2], y[::2]).score(x[1::2], y[1::2]) > 0.85
    assert np.array_equal(model.circuit_.predict(x), model.predict(x))
    with pytest.raises(ValueError, match="64 columns"):
        model.predict(x[:, :, :7])


def test_fitting_again_replaces_the_circuit():
    x, y = load_iris(return_X_y=True)
    model = TsetlinRegressor(20, epochs=20)
    first = to_json(model.fit(x, y).circuit_)
    assert to_json(model.fit(x > 3, 10.0 * y).circuit_) != first
    assert np.array_equal(model.circuit_.predict(x > 3), model.predict(x > 3))


@pytest.mark.parametrize("unfit", [{"clauses": 3}, {"levels": 0}, {"vocabulary": 5}])
def test_a_failed_fit_leaves_no_machine_of_another_width(unfit):
    model = TsetlinClassifier(4, epochs=1).fit(np.eye(200), np.arange(200) % 2)
    with pytest.raises(ValueError, match=r"even|at least 1|text column"):
        model.set_params(**unfit).fit(np.eye(2), [0, 1])
    with pytest.raises(NotFittedError):
        model.predict(np.eye(2))


def test_text_is_no_value_to_regress():
    with pytest.raises(ValueError, match="regression needs numbers"):
        TsetlinRegressor().fit(np.eye(2), ["low", "high"])
