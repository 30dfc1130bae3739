import numpy as np
import pandas as pd
import pytest

from hdlgen.data.arrays import dataset_from_arrays, features_from_array
from hdlgen.errors import InputError


def test_a_frame_keeps_its_names_and_gets_plain_types():
    frame = pd.DataFrame(
        {
            "count": pd.array([1, None], "Int64"),
            "flag": [True, False],
            "ward": pd.Categorical([3, None]),
            "mixed": ["a", 2.0],
        },
        index=[7, 7],
    )
    expected = {"count": [1, np.nan], "flag": [1, 0], "ward": ["3", None], "mixed": ["a", "2"]}
    assert features_from_array(frame).equals(pd.DataFrame(expected).astype({"flag": np.uint8}))


def test_lists_and_images():
    features = features_from_array([[1, "a"], [None, "b"]])
    assert features.equals(pd.DataFrame({"x0": [1, np.nan], "x1": ["a", "b"]}))
    assert dataset_from_arrays(np.zeros((2, 3, 4)), [0, 1]).image == (3, 4, 1)


@pytest.mark.parametrize("y", [[10, 9, 10], ["10", "9", "9"], [True, False, True], [0.5, 2.0, 2.0]])
def test_labels_keep_their_type(y):
    data = dataset_from_arrays(np.eye(3), y)
    assert repr(data.output.classes) == repr(tuple(sorted(set(y))))
    assert data.output.decode(data.targets).tolist() == y


def test_stated_classes_and_values():
    data = dataset_from_arrays(np.eye(2), pd.Series(["a", "b"], name="y"), classes=["b", "a"])
    assert (data.targets.tolist(), data.output.ordered, data.output.column) == ([1, 0], True, "y")
    assert dataset_from_arrays(np.eye(2), [1, 2.5], task="regression").targets.tolist() == [1, 2.5]


@pytest.mark.parametrize(
    ("X", "y", "task", "message"),
    [
        ([1, 2], [0, 1], "classification", "shape"),
        (np.zeros((0, 2)), [], "classification", "at least one row"),
        (np.eye(2), [0], "classification", "one label for each"),
        (np.eye(2), [0, None], "classification", "NaN or None"),
        (np.eye(2), [1, 1], "classification", "one class"),
        (np.eye(2), ["a", "b"], "regression", "finite numbers"),
        ([[np.inf], [1]], [0, 1], "classification", "infinity"),
        (pd.DataFrame(np.eye(2), columns=["a", "a"]), [0, 1], "classification", "several columns"),
    ],
)
def test_bad_arrays(X, y, task, message):
    with pytest.raises(InputError, match=message):
        dataset_from_arrays(X, y, task=task)
