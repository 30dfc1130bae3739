import json
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import skops.io
import xgboost
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.naive_bayes import BernoulliNB
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import hdlgen
from hdlgen.artifacts.folder import BuildFolder
from hdlgen.cli import main
from tests.importers.cases import assert_matches, mixed, numbers

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

TABLE, LABELS = numbers(0, rows=300)
WORDS = np.array(["no", "yes"])[LABELS]


@pytest.fixture
def build(tmp_path, monkeypatch, capsys):
    """Run `hdlgen build` on a table and a model, and give its summary or its error."""
    monkeypatch.chdir(tmp_path)

    def run(table, model, *flags):
        table.to_csv("rows.csv", index=False)
        skops.io.dump(model, "model.skops")
        code = main(["build", "rows.csv", "--model", "model.skops", "--target", "aiger", *flags])
        printed = capsys.readouterr()
        if code:
            return code, printed.err
        return json.loads((tmp_path / "out/summary.json").read_text()), printed.out

    return run


def preprocessing():
    return make_column_transformer(
        (make_pipeline(SimpleImputer(), StandardScaler()), ["flag", "count", "level", "shift"]),
        (OneHotEncoder(), ["ward", "post code"]),
    )


def test_a_pipeline_from_a_file_with_no_labels(build, tmp_path):
    table, labels = mixed(0, rows=300)
    table["flag"] = table["flag"] > 0
    model = make_pipeline(preprocessing(), DecisionTreeClassifier(max_depth=5)).fit(table, labels)
    calibration = table[table.columns[::-1]].drop(columns="dose")  # which the pipeline drops
    summary, text = build(calibration, model, "--max-gates", "2000")
    assert summary["scored_on"] == "holdout" and summary["training_rows"] == 240
    assert summary["agreement"] == 1 and not summary["distilled"]
    assert "own predictions stand for the labels" in text
    folder = BuildFolder(tmp_path / "out")
    assert (folder.circuit.output.decode(folder.run(table)) == model.predict(table)).all()


def test_a_label_column_names_numbered_classes_and_the_order_is_printed(build):
    model = xgboost.XGBClassifier(n_estimators=2, max_depth=2).fit(TABLE.to_numpy(), LABELS)
    summary, text = build(TABLE.assign(sick=WORDS), model, "--label", "sick", "--holdout", "0")
    assert summary["circuit"]["accuracy"] == pytest.approx(model.score(TABLE.to_numpy(), LABELS))
    assert "in order: 'flag', 'count', 'level', 'dose', 'shift'" in text
    assert "taken to be 'no', 'yes'" in text


def test_a_regressor_on_an_unlabelled_test_file(build):
    model = DecisionTreeRegressor(max_depth=2).fit(TABLE, TABLE["level"] * 10)
    TABLE[200:].to_csv("test.csv", index=False)
    summary, _ = build(TABLE[:200], model, "--test", "test.csv")
    assert summary["training_rows"] == 200 and summary["circuit"]["mean_absolute_error"] < 0.05


@pytest.mark.parametrize(
    ("table", "flags", "message"),
    [
        (TABLE.drop(columns="dose"), [], "columns that the table lacks: 'dose'"),
        (TABLE.assign(y=LABELS), ["--label", "y"], "are '0', '1', but those of"),
        (TABLE.assign(dose="high"), [], "'dose' holds text"),
        (TABLE, ["--tolerance", "5"], "--tolerance is 5.0"),
        (TABLE, ["--task", "regression"], "predicts classes"),
        (TABLE, ["--quant", "8,4"], "does not take --quant"),
        (TABLE, ["--max-tests", "2"], "--max-tests has no part"),
        (TABLE, ["--monotone", "dose:up:yes"], "trained already"),
        (TABLE, ["--method", "forest"], "is made of trees"),
    ],
)
def test_bad_input(build, table, flags, message):
    code, error = build(table, DecisionTreeClassifier(max_depth=1).fit(TABLE, WORDS), *flags)
    assert code == 2 and message in error


@pytest.mark.parametrize(
    ("model", "rows", "message"),
    [
        (LogisticRegression(), TABLE, "not trained"),
        (xgboost.Booster(), TABLE, "not trained"),
        ({"weights": 1}, TABLE, "a dict is not a trained model"),
        (DecisionTreeClassifier().fit(TABLE, LABELS), TABLE[:0], "at least one row"),
        (DecisionTreeClassifier().fit(TABLE, LABELS), np.ones((3, 6)), "reads 5 columns"),
        (LogisticRegression().fit(TABLE, LABELS), TABLE.mask(TABLE > 9), "itself fails.*NaN"),
    ],
)
def test_bad_arguments(model, rows, message):
    with pytest.raises(hdlgen.InputError, match=message):
        hdlgen.convert(model, rows)


def test_reordered_classes_keep_the_models_ties():
    model = RandomForestClassifier(2, max_depth=5, random_state=0).fit(TABLE[:50], WORDS[:50])
    assert (model.predict_proba(TABLE)[:, 0] == 0.5).any()
    assert assert_matches(model, TABLE, classes=["yes", "no"]).output.classes == ("yes", "no")


def test_labels_that_are_all_numerals_sort_as_numbers():
    model = DecisionTreeClassifier(max_depth=2).fit(TABLE, np.array(["10", "9"])[LABELS])
    assert assert_matches(model, TABLE).output.classes == ("9", "10")


@pytest.mark.parametrize(
    ("method", "settings", "least"),
    [("arithmetic", {"quant": (16, 10)}, 0.99), ("forest", {}, 0.75), ("logicnet", {}, 0.5)],
)
def test_an_imported_network_takes_the_papers_routes(method, settings, least):
    table, labels = mixed(0, rows=300)
    network = MLPClassifier((3,), solver="lbfgs", alpha=3, max_iter=50, random_state=0)
    model = make_pipeline(preprocessing(), network).fit(table, labels)
    circuit = hdlgen.convert(model, table, method=method, **settings)
    assert circuit.method == method
    assert np.mean(circuit.predict(table) == model.predict(table)) >= least


@pytest.mark.slow
def test_a_model_beyond_the_budget_is_distilled(build):
    model = RandomForestClassifier(20, random_state=0).fit(TABLE, WORDS)
    summary, text = build(TABLE, model, "--max-gates", "60", "--classes", "yes,no")
    assert summary["distilled"] and summary["ands"] <= 60 and summary["agreement"] > 0.75
    assert "Distilled RandomForestClassifier, as it is too large for 60 ANDs" in text


@pytest.mark.slow
def test_a_distilled_model_is_proved_monotone_and_the_cost_is_given(build):
    model = DecisionTreeClassifier(max_depth=2).fit(TABLE, WORDS)
    flags = "--method", "rules", "--monotone", "dose:up:yes", "--max-gates", "15"
    summary, text = build(TABLE[:30], model, *flags)
    assert summary["guarantees"][0]["status"] == "proved" and "Cost of monotonicity" in text
    assert summary["costs"]["monotone"]["with"]["ands"] == summary["ands"]


def test_rows_that_all_get_one_class_cannot_stand_for_labels():
    model = DecisionTreeClassifier().fit(TABLE, WORDS)
    with pytest.raises(hdlgen.InputError, match="every calibration row the class 'no'"):
        hdlgen.convert(model, TABLE[WORDS == "no"], method="compact")


def test_anything_with_predict_proba_can_teach():
    class Oracle:
        def predict_proba(self, rows):
            chance = np.where(pd.DataFrame(rows)[1] > 2, 0.9, 0.1)
            return np.column_stack([1 - chance, chance])

    with pytest.raises(hdlgen.InputError, match=r"class Oracle.*with max_gates"):
        hdlgen.convert(Oracle(), TABLE)
    circuit = hdlgen.convert(Oracle(), TABLE, max_gates=30, method="rules")
    assert (circuit.predict(TABLE) == (TABLE["count"] > 2)).all()


def test_a_group_column_is_read_by_a_model_that_knows_no_names(build):
    model = DecisionTreeClassifier(max_depth=3).fit(TABLE.to_numpy(), LABELS)
    summary, _ = build(TABLE, model, "--group", "shift")
    assert summary["model_columns"] == list(TABLE)


@pytest.mark.parametrize("label", [[], ["--label", "sick"]])
def test_a_group_column_is_read_by_name_and_keeps_its_rows_together(build, label):
    model = DecisionTreeClassifier(max_depth=3).fit(TABLE, WORDS)
    flags = "--group", "shift", "--save-holdout", "held.csv", *label
    summary, _ = build(TABLE.assign(sick=WORDS), model, *flags)
    assert summary["model_columns"] == list(TABLE)
    held = TABLE.index.isin(pd.read_csv("held.csv")["row"])
    assert held.any() and not set(TABLE["shift"][held]) & set(TABLE["shift"][~held])


def test_the_models_names_alone_choose_the_columns(build):
    table = TABLE.assign(id=range(300))
    model = DecisionTreeClassifier().fit(table, table["id"] % 100 > 50)
    table["unread"] = ["<0.1", *range(299)]
    table[::2].to_csv("test.csv", index=False)
    summary, _ = build(table, model, "--test", "test.csv")
    assert summary["model_columns"] == [*TABLE, "id"] and summary["agreement"] == 1


@pytest.mark.slow
@pytest.mark.parametrize(
    "words",
    [
        (" east", " west", " north"),
        ("a", "A", "b"),
        ("?", "NA", "x"),
        ("01", "1", "2"),
        (" x", " ?", " y"),
    ],
)
@pytest.mark.parametrize(
    ("last", "flags"),
    [(LogisticRegression(), []), (BernoulliNB(), ["--method", "rules", "--max-gates", "20"])],
)
def test_a_files_categories_and_labels_are_spelled_as_the_model_has_them(build, words, last, flags):
    table = pd.DataFrame({"ward": words * 20})
    labels = np.where(table["ward"] == words[1], " >50K", " <=50K")
    model = make_pipeline(OneHotEncoder(handle_unknown="ignore"), last).fit(table, labels)
    summary, _ = build(table.assign(pay=labels), model, "--label", "pay", *flags)
    assert summary["circuit"]["accuracy"] == 1
    assert (BuildFolder(Path("out")).circuit.predict(table) == labels).all()


def test_a_label_column_may_hold_only_one_of_the_models_classes(build):
    model = DecisionTreeClassifier(max_depth=2).fit(TABLE, WORDS)
    summary, _ = build(TABLE.assign(sick="no"), model, "--label", "sick", "--holdout", "0")
    assert summary["circuit"]["accuracy"] == pytest.approx(np.mean(model.predict(TABLE) == "no"))


def test_an_arrow_table_is_matched_by_name():
    model = DecisionTreeClassifier(max_depth=3).fit(TABLE, WORDS)
    circuit = hdlgen.convert(model, pa.Table.from_pandas(TABLE[TABLE.columns[::-1]]))
    assert (circuit.predict(TABLE) == model.predict(TABLE)).all()


@pytest.mark.slow
def test_a_teacher_with_its_own_threshold_teaches_that():
    table = TABLE[["count"]]
    model = FixedThresholdClassifier(LogisticRegression(), threshold=0.95).fit(table, LABELS)
    circuit = hdlgen.convert(model, table, max_gates=30, method="rules")
    assert (circuit.predict(table) == model.predict(table)).all()


def test_a_teacher_with_a_step_that_picks_columns_by_name():
    class Picks:
        def fit(self, rows, labels):
            return self

        def transform(self, rows):
            return rows[["count"]]

    model = make_pipeline(Picks(), DecisionTreeClassifier(max_depth=1)).fit(TABLE, WORDS)
    circuit = hdlgen.convert(model, TABLE, max_gates=30, method="rules")
    assert (circuit.predict(TABLE) == model.predict(TABLE)).all()
