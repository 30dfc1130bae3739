"""Probabilities hold on new rows, though the circuit has learned its own rows' noise."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression

import hdlgen
from hdlgen.circuit import Builder, ClassOutput, WeightedSums
from hdlgen.circuit.calibration import LeafTable, VoteLink
from hdlgen.circuit.model_file import from_json, to_json
from hdlgen.data.dataset import Dataset
from hdlgen.data.encoders import fit_encoding
from hdlgen.data.splits import folds
from hdlgen.errors import InputError
from hdlgen.learn.api import Trial
from hdlgen.learn.calibration import calibrate
from hdlgen.report.risks import risk_scores
from tests.cohorts import cohort, dataset, learned
from tests.samples import difference, scorecard

NEW = dataset(cohort(6000, seed=1))


def noisy(rows, seed, classes):
    """Forty bits, of which four matter."""
    rng = np.random.default_rng(seed)
    bits = rng.integers(0, 2, (rows, 40))
    shares = softmax(bits[:, :4] @ np.eye(4, classes) * 2 - np.arange(classes) / 2, axis=1)
    targets = (rng.random((rows, 1)) > shares.cumsum(axis=1)).sum(axis=1)
    return Dataset(pd.DataFrame(bits).add_prefix("x"), targets, ClassOutput(tuple(range(classes))))


def overfitted(data):
    model = LogisticRegression(C=10, max_iter=300).fit(data.features, data.targets)
    builder = Builder(fit_encoding(data.features))
    sums = WeightedSums.dense(np.rint(20 * model.coef_), np.rint(20 * model.intercept_))
    return builder.finish("rules", builder.decide(builder.add("s", sums, range(40))), data.output)


def log_loss(circuit, data):
    return -np.log(circuit.predict_proba(data.features)[np.arange(len(data)), data.targets]).mean()


@pytest.mark.parametrize("classes", [2, 3])
def test_trials_take_the_optimism_out(classes):
    data, new = noisy(250, 0, classes), noisy(5000, 1, classes)
    circuit = overfitted(data)
    trials = [
        Trial(data.take(held), overfitted(data.take(kept)), data.take(kept))
        for kept, held in folds(data, 5, 0)
    ]
    honest, naive, best = (
        circuit.replace(calibration=calibrate(circuit, data, own))
        for own in (trials, [Trial(data)], [Trial(new)])
    )
    assert log_loss(honest, new) < log_loss(best, new) + 0.025 < log_loss(naive, new)
    assert from_json(to_json(honest)) == honest and b'"format_version": 2' in to_json(honest)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("method", "settings"),
    [("rules", {}), ("tsetlin", {"epochs": 20}), ("compact", {"max_gates": 100})],
)
def test_each_kind_of_learner_is_calibrated(method, settings):
    shares = learned(cohort(600), method, **settings).predict_proba(NEW.features)
    scores = risk_scores(NEW.targets, shares, 0)
    calibration = scores["calibration"]
    assert scores["auc"] > 0.72 and 0.65 < calibration["slope"] < 1.6
    assert calibration["predicted"] == pytest.approx(calibration["observed"], abs=0.05)


def test_an_imported_model_keeps_its_own_probabilities():
    data = noisy(300, 0, 3)
    model = LogisticRegression().fit(data.features, data.targets)
    shares = hdlgen.convert(model, data.features).predict_proba(data.features)
    assert np.abs(shares - model.predict_proba(data.features)).max() < 0.05


def test_no_figure_is_made_up():
    row = pd.DataFrame({"age": [70], "urea": [9], "systolic": [100]})
    with pytest.raises(InputError, match="no figure would be honest"):
        scorecard().predict_proba(row)
    with pytest.raises(InputError, match="needs classes"):
        difference().predict_proba([[1, 2]])
    for other in (
        VoteLink(positive=1, slope=1, biases=(0, 0, 0)),
        LeafTable(positive=1, probabilities=((0.5, 0.5),)),
    ):
        with pytest.raises(InputError, match="damaged"):
            scorecard().replace(calibration=other).predict_proba(row)
