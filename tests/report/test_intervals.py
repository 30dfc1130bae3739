"""Every 95 % interval covers the truth in simulation, with few rows, rare errors or groups."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit, ndtr
from sklearn import metrics
from sklearn.linear_model import LogisticRegression

from hdlgen.circuit import ClassOutput, ValueOutput
from hdlgen.report.intervals import Sample
from hdlgen.report.performance import performance
from hdlgen.report.risks import risk_scores

TWO = ClassOutput(("a", "b"))
# With this many runs, a coverage of 95 % shows as 92 % or more 99 times in 100.
RUNS, LEAST = 300, 0.92


def covers(scores, key, truth):
    low, high = scores[f"{key}_interval"]
    return low <= truth <= high


@pytest.mark.parametrize("rows", [5, 12, 30, 100, 400])
def test_a_rate_at_every_truth(rows):
    sample, everyone = Sample(rows), np.ones(rows, bool)
    ends = [sample.rate("x", np.arange(rows) < k, everyone)["x_interval"] for k in range(rows + 1)]
    truths, (lows, highs) = np.linspace(0.001, 0.999, 999)[:, None], np.array(ends).T
    chances = stats.binom.pmf(np.arange(rows + 1), rows, truths)
    coverage = (chances * ((lows <= truths) & (truths <= highs))).sum(axis=1)
    # Counts are whole, so the coverage swings about its mean as the truth moves.
    assert coverage.min() > 0.91 and 0.948 < coverage.mean() < 0.99


@pytest.mark.parametrize(
    ("sizes", "recall"), [((30, 30), 0.98), ((5,) * 10, 0.9), ((15,) * 10, 0.97), ((200, 8), 0.7)]
)
def test_balanced_accuracy(sizes, recall):
    rng, targets = np.random.default_rng(0), np.repeat(np.arange(len(sizes)), sizes)
    sample, classes = Sample(len(targets)), [targets == at for at in range(len(sizes))]
    runs = (sample.mean_rate("x", rng.random(len(targets)) < recall, classes) for _ in range(1500))
    assert 0.935 < np.mean([covers(scores, "x", recall) for scores in runs]) < 0.99


@pytest.mark.parametrize(("rows", "skew"), [(8, 0.5), (25, 1.0), (600, 1.0)])
def test_a_mean_of_skewed_errors(rows, skew):
    rng, truth = np.random.default_rng(0), np.exp(skew**2 / 2)
    errors = rng.lognormal(0, skew, (RUNS, rows))
    runs = (performance(own, np.zeros(rows), ValueOutput()) for own in errors)
    assert np.mean([covers(scores, "mean_absolute_error", truth) for scores in runs]) > LEAST


@pytest.mark.slow
@pytest.mark.parametrize(("patients", "most_visits"), [(12, 20), (60, 8)])
def test_rates_where_a_patient_has_several_rows(patients, most_visits):
    rng, found, ignoring = np.random.default_rng(0), [], []
    for _ in range(RUNS):
        groups = np.repeat(np.arange(patients), rng.integers(1, most_visits + 1, patients))
        targets, is_right = (
            groups % 2,
            rng.random(len(groups)) < rng.beta(1.7, 0.3, patients)[groups],
        )
        answers = np.where(is_right, targets, 1 - targets)
        scores = performance(targets, answers, TWO, groups)
        found.append([covers(scores, key, 0.85) for key in ("accuracy", "balanced_accuracy")])
        found[-1].append(covers(scores["per_class"]["a"], "recall", 0.85))
        ignoring.append(covers(performance(targets, answers, TWO), "accuracy", 0.85))
    assert np.mean(found, axis=0).min() > LEAST and np.mean(ignoring) < 0.85


def binormal(rng, patients, share, gap):
    """Labels, and the true risks given a measurement that is `gap` higher in the cases."""
    labels = (rng.random(patients) < share).astype(int)
    risks = expit(gap * (rng.normal(gap * labels) - gap / 2) + np.log(share / (1 - share)))
    return labels, risks


@pytest.mark.slow
@pytest.mark.parametrize(
    ("patients", "visits", "share", "gap"),
    [(50, 1, 0.25, 2.3), (300, 1, 0.1, 1.0), (50, 3, 0.4, 1.2)],
)
def test_auc_brier_and_slope(patients, visits, share, gap):
    rng, found = np.random.default_rng(0), {"auc": [], "brier": [], "slope": []}
    many = binormal(rng, 400_000, share, gap)[1]
    truths = {"auc": ndtr(gap / np.sqrt(2)), "brier": (many * (1 - many)).mean(), "slope": 1}
    groups = np.repeat(np.arange(patients), visits)
    for _ in range(RUNS if visits == 1 else RUNS // 2):
        labels, risks = (own[groups] for own in binormal(rng, patients, share, gap))
        scores = risk_scores(labels, np.column_stack([1 - risks, risks]), 1, groups=groups)
        scores |= scores["calibration"]
        for key in (key for key in found if scores[key] is not None):
            found[key].append(covers(scores, key, truths[key]))
    assert min(map(np.mean, found.values())) > LEAST, {k: np.mean(v) for k, v in found.items()}


def test_the_scores_match_scikit_learn():
    labels, risks = binormal(np.random.default_rng(0), 500, 0.3, 1.0)
    totals = np.rint(risks * 10).astype(int)
    scores = risk_scores(labels, np.column_stack([1 - risks, risks]), 1, totals)
    assert scores["auc"] == pytest.approx(metrics.roc_auc_score(labels, totals))
    assert scores["brier"] == pytest.approx(metrics.brier_score_loss(labels, risks))
    model = LogisticRegression(C=1e9, tol=1e-8).fit(np.log(risks / (1 - risks))[:, None], labels)
    assert scores["calibration"]["slope"] == pytest.approx(model.coef_[0, 0], abs=1e-3)
    false, true, edges = metrics.roc_curve(labels, totals, drop_intermediate=False)
    ours = [(c["score"], c["sensitivity"], 1 - c["specificity"]) for c in scores["cutoffs"]]
    assert np.array(ours) == pytest.approx(np.column_stack([edges, true, false])[:0:-1])
    shares = np.random.default_rng(0).dirichlet([1, 1, 1], 500)
    several = risk_scores(totals % 3, shares, 1)
    assert several["auc"] == pytest.approx(
        metrics.roc_auc_score(totals % 3, shares, multi_class="ovr")
    )
