"""A risk score through the commands."""

import io
import json

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import brier_score_loss, roc_auc_score

from hdlgen.cli.summary_text import summary_text
from hdlgen.data.splits import folds
from tests.cohorts import DIED, LIVED, cohort, dataset

pytestmark = pytest.mark.slow


@pytest.fixture
def summary(score_build):
    return json.loads((score_build / "summary.json").read_bytes())


def test_the_summary(summary):
    assert summary["conditions"] == len(summary["points"]) <= 7 and summary["ands"] <= 150
    assert (summary["positive"], summary["cost"], summary["priced_columns"]) == (
        DIED,
        2.5,
        {"ph": 2.5},
    )
    assert summary["min_recall"][DIED]["confidence"] >= 0.9
    assert summary["circuit"]["groups"] == summary["circuit"]["rows"] / 2
    assert "holds on new rows with a probability of about 9" in summary_text(summary)


def test_cross_validation(summary):
    found = summary["cross_validation"]
    assert sum(fold["rows"] for fold in found["folds"]) == summary["training_rows"]
    aucs = [fold["auc"] for fold in found["folds"]]
    assert found["spread"]["auc"]["sd"] == pytest.approx(np.std(aucs, ddof=1)) and min(aucs) > 0.7
    assert found["columns"]["age"] == 2 and all(
        "age" in test for test in found["thresholds"]["age"]
    )


def test_a_refused_fold_does_not_cost_the_build(hdlgen, tmp_path):
    table = pd.DataFrame({"x": np.arange(90), "y": np.arange(90) >= 57})
    table.to_csv(tmp_path / "few.csv", index=False)
    flags = ["build", tmp_path / "few.csv", "--method", "score", "--holdout", 0, "-o", tmp_path]
    flags += ["--max-conditions", 1, "--min-recall", "True=0.9", "--confidence", 0.925]
    # That needs 25 of the 33 cases, and one fold in four learns from 24.
    found = hdlgen(*flags, "--cross-validate", 4, "--json").json
    (refused,) = found["cross_validation"]["refused"]
    assert "needs 25 rows" in refused["reason"] and len(found["cross_validation"]["folds"]) == 3
    assert f"Fold {refused['fold']} was refused" in summary_text(found)
    assert "every fold" in hdlgen(*flags, "--cross-validate", 2).err


def test_points_that_never_change_the_answer_are_warned_of(hdlgen, tmp_path):
    cohort(200).to_csv(tmp_path / "few.csv", index=False)
    flags = ["build", tmp_path / "few.csv", "--method", "score", "--max-conditions", 1]
    flags += ["--min-recall", f"{DIED}=0.95", "-o", tmp_path]
    assert "larger --max-conditions" in hdlgen(*flags).err
    assert "one side of the cut-off" in hdlgen(*flags, "--rule", f"age < 22 => {LIVED}").err


def test_folds_keep_groups_apart():
    data = dataset(cohort(300))
    data = type(data)(data.features, data.targets, data.output, np.arange(300) // 7)
    found = folds(data, 5, 0)
    assert sorted(np.concatenate([held for _, held in found])) == list(range(300))
    assert not any(set(data.groups[kept]) & set(data.groups[held]) for kept, held in found)


def test_predict_and_evaluate_agree(hdlgen, score_build, summary, tmp_path):
    table = cohort(3000, seed=2)
    table.to_csv(tmp_path / "new.csv", index=False)
    text = hdlgen("predict", score_build, tmp_path / "new.csv", "--probabilities").out
    answers, died = pd.read_csv(io.StringIO(text)), table.outcome == DIED
    assert list(answers) == ["prediction", "score", f"p_{DIED}", f"p_{LIVED}"]
    risks = {row["score"]: row["risk"] for row in summary["risks"]}
    assert answers[f"p_{DIED}"].tolist() == pytest.approx(answers.score.map(risks).tolist())
    expected = (answers.score >= summary["cutoff"]) | (table.ph < 7.15)
    assert (answers.prediction == DIED).equals(expected) and expected[died].mean() >= 0.85
    flags = ["evaluate", score_build, tmp_path / "new.csv", "--by", "ward", "--by", "age:65"]
    scores = hdlgen(*flags, "--json").json
    assert scores["auc"] == pytest.approx(roc_auc_score(died, answers.score))
    assert scores["brier"] == pytest.approx(brier_score_loss(died, answers[f"p_{DIED}"]))
    own = (table.ward == "surgery") & (table.age >= 65)
    part = scores["subgroups"]["ward = surgery, age = 65 or more"]
    assert part["auc"] == pytest.approx(roc_auc_score(died[own], answers.score[own]))
    assert "calibration slope" in hdlgen(*flags).out


def test_a_table_needs_only_the_columns_on_the_card(hdlgen, score_build, summary, tmp_path):
    table, path = cohort(50, seed=2), tmp_path / "new.csv"
    table.assign(score=0.5).to_csv(path, index=False)
    whole = hdlgen("predict", score_build, path, "--probabilities")
    assert summary["unread_columns"] == ["score"] and "'score'" not in whole.err
    table.drop(columns="score").to_csv(path, index=False)
    assert hdlgen("predict", score_build, path, "--probabilities").out == whole.out
    assert "score is missing" not in hdlgen("explain", score_build, path, "--row", 0).out
    table.drop(columns=["score", "age"]).to_csv(path, index=False)
    assert "circuit has: 'age';" in hdlgen("predict", score_build, path).err


def test_refusals(hdlgen, scorecard_folder, patients_csv, tmp_path):
    assert "honest" in hdlgen("predict", scorecard_folder, patients_csv, "--probabilities").err
    build = ["build", patients_csv, "--label", "outcome", "-o", tmp_path / "new"]
    for flags, message in (
        (["--cross-validate", 1], "at least 2"),
        (["--cross-validate", 3, "--group", "sex", "--holdout", 0], "too few groups"),
        (["--max-conditions", 3], "use --method score"),
        (["--cost", "age=1", "--cost", "age=2"], "both 1.0 and 2.0"),
    ):
        ran = hdlgen(*build, *flags)
        assert (ran.code, message in ran.err) == (2, True), ran
