"""With a confidence, a floor on recall holds on new rows."""

from dataclasses import replace
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from hdlgen.circuit import Builder, ClassOutput, WeightedSums
from hdlgen.constraints.confidence import Evidence, rows_needed
from hdlgen.data.dataset import Dataset
from hdlgen.data.encoders import fit_encoding
from hdlgen.errors import InputError
from hdlgen.flow.inputs import Inputs
from hdlgen.flow.options import BuildOptions
from hdlgen.flow.pipeline import search
from hdlgen.learn.api import Learned
from tests.cohorts import DIED, cohort, learned

OUTPUT, LEVELS = ClassOutput(("well", "ill")), pd.DataFrame({"level": np.arange(1000)})


def uniform(rows, seed):
    """Every other row is ill, and a threshold at level t finds all but t in 1,000 of them."""
    return Dataset(
        LEVELS.sample(rows, replace=True, random_state=seed), np.arange(rows) % 2, OUTPUT
    )


def true_recall(data, confidence):
    builder = Builder(fit_encoding(LEVELS))
    score = builder.add("score", WeightedSums.dense([[1]], [-500]), [0])
    circuit = builder.finish("rules", builder.decide(score), OUTPUT)
    with patch("hdlgen.flow.pipeline.learn", return_value=Learned(circuit)):
        found = search(Inputs(data), BuildOptions(min_recall={"ill": 0.9}, confidence=confidence))
    return found.constrain(circuit).evaluate(LEVELS.to_numpy()).mean()


def test_the_binomial_tail():
    assert rows_needed(0.95, 0.9) == 45
    assert Evidence(45, 45).confidence(0, 0.95) > 0.9 > Evidence(44, 44).confidence(0, 0.95)
    assert Evidence(200, 200).confidence(7, 0.95) == pytest.approx(stats.binom.sf(7, 200, 0.05))


@pytest.mark.slow
def test_a_floor_holds_as_often_as_asked():
    held = {
        confidence: np.mean([true_recall(uniform(800, s), confidence) >= 0.9 for s in range(100)])
        for confidence in (None, 0.9)
    }
    assert held[None] < 0.6 and 0.87 <= held[0.9] < 1


def test_too_few_rows_are_counted():
    assert true_recall(uniform(70, 0), 0.9) > 0.8  # the validation rows grow to the 22 needed
    with pytest.raises(
        InputError, match=r"needs 22 rows of 'ill'.*so 29 with some to learn.*have 25"
    ):
        true_recall(uniform(50, 0), 0.9)
    with pytest.raises(InputError, match="have 200, worth 20 as those of a group may be alike"):
        true_recall(replace(uniform(400, 0), groups=np.arange(400) // 20), 0.9)
    with pytest.raises(InputError, match=r"needs 45 rows .* to set the cut-off, but"):
        learned(cohort(80), min_recall={DIED: 0.95}, confidence=0.9)
    with pytest.raises(InputError, match="no number of rows"):
        learned(cohort(80), min_recall={DIED: 1}, confidence=0.9)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"confidence": 0.9}, "add min_recall"),
        ({"confidence": 90, "min_recall": {"a": 0.9}}, "0.9"),
    ],
)
def test_mistakes(given, message):
    with pytest.raises(InputError, match=message):
        BuildOptions(**given)
