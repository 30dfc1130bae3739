"""Estimators that a release pickled must load in every later one, with the same predictions.

Each file holds a fitted estimator, generated rows and its predictions. Never change or remove one.
"""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

PICKLES = sorted(Path(__file__).parent.glob("pickles/*.pickle"))


@pytest.mark.parametrize("path", PICKLES, ids=lambda path: path.stem)
def test_a_pickled_estimator_and_its_circuit_predict_as_they_did(path):
    estimator, rows, expected = pickle.loads(path.read_bytes())
    rows = pd.DataFrame(rows) if isinstance(rows, dict) else np.array(rows)
    assert len(set(expected)) > 1
    assert estimator.predict(rows).tolist() == pytest.approx(expected)
    assert estimator.circuit_.predict(rows).tolist() == pytest.approx(expected)
