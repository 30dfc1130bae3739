"""The method `score`, as a clinician would check it."""

import csv
import itertools
import re

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import hdlgen
from hdlgen.circuit.points import score_lines
from hdlgen.circuit.scorecards import scorecard
from hdlgen.errors import InputError
from hdlgen.learn.score.points import auc
from tests.cohorts import DIED, LIVED, cohort, learned

NEW = cohort(6000, seed=1)


@pytest.fixture(scope="module")
def circuit():
    return learned(cohort(700))


def totals_of(circuit, table):
    return circuit.evaluate(circuit.encoding.encode(table), "score")


def by_hand(lines, table):
    """Follow the printed lines on raw values."""
    totals = np.zeros(len(table), int)
    for points, name, test in re.findall(r"(?m)^ +\+(\d+)  if (\w+) (.*)$", "\n".join(lines)):
        cells = table[name]
        if number := re.fullmatch(r"(>=|<) (.*)", test):
            holds = cells >= float(number[2]) if number[1] == ">=" else cells < float(number[2])
        else:
            negated, names = re.fullmatch(r"is (not )?(?:one of \{)?(.*?)\}?", test).groups()
            holds = cells.isin(next(csv.reader([names], skipinitialspace=True))) != bool(negated)
        totals += int(points) * (holds & cells.notna())
    return totals


def test_the_printed_card_gives_the_total_and_the_answer(circuit):
    table = NEW.copy()
    for at, name in enumerate(["age", "ph", "ward"]):  # none of these was missing in training
        table.loc[at::7, name] = None
    lines = scorecard(circuit)
    totals = by_hand(lines, table)
    assert (totals == totals_of(circuit, table)).all()
    needed = int(re.match(rf"Scorecard: {DIED} if the points add up to (\d+) or more", lines[0])[1])
    assert (circuit.predict(table) == np.where(totals >= needed, DIED, LIVED)).all()
    assert set(totals) <= set(circuit.calibration.totals)
    assert "+" in circuit._repr_html_() and "&gt;=" in circuit._repr_html_()


def test_a_category_that_training_never_saw_earns_what_the_card_says():
    table = pd.DataFrame({"ward": ["a", "b, c", "d", "e"] * 30}).eval("y = ward != 'a'")
    wards = learned(table, max_conditions=1, positive=True)
    new = pd.DataFrame({"ward": ["a", "b, c", "b", "unseen"]})
    assert list(by_hand(scorecard(wards), new)) == list(totals_of(wards, new)) == [0, 1, 0, 0]


def test_only_the_columns_on_the_card_are_needed(caplog):
    short = learned(cohort(300), max_conditions=2)
    used, rows = sorted({line.column for line in score_lines(short)}), NEW[:50].set_axis([0] * 50)
    assert (short.predict_proba(rows[used]) == short.predict_proba(rows)).all()
    assert "score" not in used and "'score'" not in caplog.text
    with pytest.raises(InputError, match=f"circuit has: '{used[0]}'$"):
        short.predict(rows[used[1:]].assign(other=1))


def test_lines_are_few_round_alive_and_together(circuit):
    lines = score_lines(circuit)
    columns = [name for name, _ in itertools.groupby(line.column for line in lines)]
    assert 5 <= len(lines) <= 7 and len(columns) == len(set(columns))
    assert all(1 <= line.points <= 5 and "missing" not in line.condition for line in lines)
    holds = circuit.values(circuit.encoding.encode(NEW), [line.wire for line in lines])
    assert ((holds.mean(axis=1) > 0.003) & (holds.mean(axis=1) < 0.997)).all()
    units = {"age": 1, "lactate": 0.1, "ph": 0.01}
    for line in (line for line in lines if line.column in units):
        count = float(line.condition.split()[-1]) / units[line.column]
        assert count == pytest.approx(round(count))
    assert circuit.encoding.column("score").port != "score"


def test_it_ranks_new_rows_and_its_risks_come_true(circuit):
    died, totals, table = NEW.outcome == DIED, totals_of(circuit, NEW), circuit.calibration
    assert roc_auc_score(died, totals) > 0.76
    assert circuit.predict_proba(NEW)[:, 0].mean() == pytest.approx(died.mean(), abs=0.04)
    assert list(table.risks) == sorted(table.risks)
    seen = died.groupby(totals).agg(["mean", "size"]).query("size >= 150")
    places = np.searchsorted(table.totals, seen.index)
    lows, highs = np.array(table.lows)[places], np.array(table.highs)[places]
    assert ((lows <= seen["mean"]) & (seen["mean"] <= highs)).mean() >= 0.75


@pytest.mark.slow
def test_a_planted_score_is_found():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.integers(0, 100, (12_000, 4)), columns=list("abcd"))
    odds = 2 * (table.a >= 70) + 1 * (table.b < 30) + 2 * (table.c >= 50) - 3
    table["y"] = (rng.random(len(table)) < 1 / (1 + np.exp(-odds))).astype(int)
    found = {x.condition: x.points for x in score_lines(learned(table, max_conditions=3))}
    assert set(found) == {"a >= 70", "b < 30", "c >= 50"}
    assert found["b < 30"] < min(found["a >= 70"], found["c >= 50"])


@pytest.mark.slow
def test_the_other_class_missing_cells_and_a_direction():
    other = learned(cohort(400), positive=LIVED, max_conditions=4, monotone=[f"age:down:{DIED}"])
    assert roc_auc_score(NEW.outcome == LIVED, totals_of(other, NEW)) > 0.65
    assert not any(line.condition.startswith("age <") for line in score_lines(other))
    asked = learned(cohort(400), score_missing=True, max_conditions=4)
    assert "lactate is missing" in [line.condition for line in score_lines(asked)]


@pytest.mark.parametrize(
    "columns",
    [
        {"x": [1.0] * 6},
        {"x": [0, 0, 0, 1, 1, 1]},
        {"x": [np.nan] * 6, "kind": list("aabbcc")},
        {"x": [1e-9, 2e-9, 3e-9, 4e9, 5e9, 6e9]},
    ],
)
def test_tiny_tables(columns):
    table = pd.DataFrame(columns).assign(y=list("aaabbb"))
    assert learned(table).predict_proba(table).sum(axis=1) == pytest.approx(1)


@pytest.mark.parametrize(("count", "least"), [(40, 0.97), (90, 0.75)])
def test_many_categories(count, least):
    rng = np.random.default_rng(0)
    kinds = rng.zipf(1.3, 600) % count
    table = pd.DataFrame({"kind": [f"k{k:02}" for k in kinds], "y": kinds % 3 == 0})
    assert roc_auc_score(table.y, totals_of(learned(table, positive=True), table)) > least


def test_mistakes_are_named():
    with pytest.raises(InputError, match="needs two classes, but there are 4"):
        learned(cohort(60)[["age", "ward"]])
    with pytest.raises(InputError, match="no class 'ill'"):
        learned(cohort(60), positive="ill")


def test_auc_from_weights_counts_ties_half():
    totals, labels = np.random.default_rng(0).integers([[6], [2]], size=(2, 80))
    masses = [np.bincount(totals[labels == own], minlength=6) for own in (1, 0)]
    assert auc(*masses) == pytest.approx(roc_auc_score(labels, totals))


@pytest.mark.slow
def test_a_small_budget_is_met():
    table = cohort(400)
    model = hdlgen.CircuitClassifier(25, method="score").fit(table.iloc[:, :-1], table.outcome)
    assert model.summary_["ands"] <= 25 and 2 <= model.summary_["conditions"] < 7
    assert list(model.classes_) == [DIED, LIVED]
    assert model.predict_proba(NEW.iloc[:, :-1])[NEW.outcome == DIED, 0].mean() > 0.3


def test_a_peak_in_the_middle():
    table = pd.DataFrame({"x": np.arange(600) % 100}).eval("y = 40 <= x < 60")
    peaked = learned(table, max_conditions=2)
    assert roc_auc_score(table.y, totals_of(peaked, table)) > 0.85  # no slope gets beyond 0.75
    fewest = totals_of(peaked, table).min()
    assert (
        totals_of(peaked, pd.DataFrame({"x": [np.nan]})) == fewest == peaked.calibration.totals[0]
    )
    assert f"A missing value adds no points, except {fewest} for x." in scorecard(peaked)


@pytest.mark.slow
def test_columns_that_fit_by_chance_give_no_sure_risks():
    noise = pd.DataFrame(np.random.default_rng(0).integers(0, 8, (60, 400))).add_prefix("g")
    risks = learned(noise.assign(y=np.arange(60) % 2), max_conditions=3).calibration.risks
    assert 0.3 < min(risks) <= max(risks) < 0.7
