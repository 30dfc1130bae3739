"""Files from other versions and tools, and categories that libraries treat in their own ways."""

import json
import pickle
import tomllib
import zlib
from pathlib import Path

import lightgbm
import numpy as np
import onnxmltools
import pandas as pd
import pytest
import sklearn
import xgboost
from onnxmltools.convert.common.data_types import FloatTensorType
from packaging.requirements import Requirement
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier

import hdlgen
from hdlgen.cli import main
from hdlgen.data.options import TableOptions
from hdlgen.flow.inputs import ModelFile, read_inputs
from hdlgen.importers.files import load_model
from tests.importers.cases import assert_agrees, numbers

SMALL = {"n_estimators": 3, "max_depth": 3, "learning_rate": 0.7, "n_jobs": 1}


def test_the_oldest_versions_that_are_tested_are_the_oldest_that_are_allowed():
    here = Path(__file__).parent
    project = tomllib.loads((here.parents[1] / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    stated = map(Requirement, [*project["dependencies"], *extras["xgboost"], *extras["lightgbm"]])
    bounds = {need.name: {s.operator: s.version for s in need.specifier} for need in stated}
    for pin in map(Requirement, (here / "oldest.txt").read_text().splitlines()[1:]):
        assert bounds[pin.name][">="] in pin.specifier and "<" in bounds[pin.name]


@pytest.fixture(params=[[1, 2, 3, 4], ["west", "east", "north", "icu"]])
def old_xgboost(request, tmp_path):
    """A model file as XGBoost wrote it before 3.1, without its categories, and its table."""
    rng, wards = np.random.default_rng(0), request.param
    codes = rng.integers(0, 4, 200)
    table = pd.DataFrame({"age": rng.integers(20, 90, 200)})
    table["ward"] = pd.Categorical.from_codes(codes, wards)
    model = xgboost.XGBClassifier(**SMALL, enable_categorical=True).fit(table, codes % 2)
    saved = json.loads(model.get_booster().save_raw("json"))
    saved["learner"]["gradient_booster"]["model"].pop("cats", None)
    (tmp_path / "model.json").write_text(json.dumps(saved | {"version": [2, 1, 4]}))
    table.assign(says=codes % 2).to_csv(tmp_path / "wards.csv", index=False)
    return tmp_path, table, codes % 2


@pytest.mark.oldest
def test_old_xgboost_takes_categoricals_or_codes_and_never_guesses(old_xgboost):
    folder, table, expected = old_xgboost
    for rows in table, table.assign(ward=table["ward"].cat.codes):
        assert_agrees(folder / "model.json", rows, lambda _: expected)
    with pytest.raises(hdlgen.InputError, match=r"before 3\.1.*--categories ward="):
        hdlgen.convert(folder / "model.json", pd.read_csv(folder / "wards.csv"))


def test_recent_xgboost_that_was_trained_on_codes_with_gaps(tmp_path):
    table = pd.DataFrame({"ward": [0, 2, 5, 9] * 20})
    model = xgboost.XGBClassifier(**SMALL, enable_categorical=True, feature_types=["c"])
    assert_agrees(model.fit(table, table["ward"] % 2), table)
    for path in tmp_path / "model.json", tmp_path / "model.ubj":
        model.save_model(path)
        assert_agrees(path, table, model.predict)
    # Once loaded, it can't be told from an old one, but the remedy holds.
    (loaded := xgboost.XGBClassifier()).load_model(path)
    with pytest.raises(hdlgen.InputError, match="list every number from 0"):
        hdlgen.convert(loaded, table)
    listed = table.astype(pd.CategoricalDtype(range(10)))
    assert_agrees(loaded, listed, lambda _: model.predict(table))


def build(folder, table, model, *flags):
    words = ["build", folder / table, "--model", folder / model, "-o", folder / "out", *flags]
    return main([*map(str, words), "--target", "aiger"])


@pytest.mark.slow
def test_old_xgboost_on_the_command_line(old_xgboost, capsys):
    folder, table, expected = old_xgboost
    given = (folder, "wards.csv", "model.json", "--label", "says")
    wards = ",".join(map(str, table["ward"].cat.categories))
    assert build(*given) == 2 and "--categories ward=" in (said := capsys.readouterr().err)
    assert "--categorical" not in said
    assert build(*given, "--categories", f"ward={wards.partition(',')[2]}") == 2
    assert "which --categories lacks" in capsys.readouterr().err
    assert build(*given, "--categories", f"ward={wards}") == 0
    assert (
        hdlgen.load(folder / "out").predict(pd.read_csv(folder / "wards.csv")) == expected
    ).all()


@pytest.mark.parametrize(
    ("label", "holdout", "sizes"),
    [(None, None, (50, 7)), ("label", None, (50, 7)), (None, 0.2, (40, 10))],
)
def test_an_archive_s_test_rows_are_the_holdout(label, holdout, sizes, tmp_path):
    x, y = np.arange(57)[:, None] % 10, np.arange(57) % 10 // 5
    np.savez(
        path := tmp_path / "rows.npz", x_train=x[:50], y_train=y[:50], x_test=x[50:], y_test=y[50:]
    )
    xgboost.XGBClassifier(**SMALL).fit(x, y).save_model(saved := tmp_path / "model.json")
    inputs = read_inputs(path, TableOptions(label), holdout=holdout, model=ModelFile(saved))
    assert (len(inputs.training), len(inputs.holdout)) == sizes


def test_rows_on_another_scale_or_in_other_windows_are_named_as_the_cause(caplog):
    rows = np.random.default_rng(0).integers(100, 200, (60, 4))
    model = DecisionTreeClassifier().fit(rows / 255, rows[:, 0] > 150)
    hdlgen.convert(model, rows)
    assert "itself gives a constant answer" in caplog.text and "method" not in caplog.text
    with pytest.raises(hdlgen.InputError, match="reads 4 values, but a window of 3 samples has 3"):
        hdlgen.convert(model, rows[:, :3, None], signal=True)


@pytest.mark.oldest
def test_multi_class_gblinear_with_unequal_classes():
    table, labels = numbers(0, rows=200, classes=3)
    assert_agrees(
        xgboost.XGBClassifier(booster="gblinear", n_estimators=2).fit(table, labels), table
    )


@pytest.mark.slow
def test_the_word_none_is_missing_if_the_model_learned_it_so(tmp_path):
    pain = ["None"] * 10 + ["mild"] * 30 + ["severe"] * 20
    (tmp_path / "pain.csv").write_text("\n".join(["pain", *pain, ""]))
    table = pd.read_csv(tmp_path / "pain.csv")
    steps = SimpleImputer(strategy="most_frequent"), OneHotEncoder(handle_unknown="ignore")
    model = make_pipeline(*steps, LogisticRegression()).fit(table, table["pain"] == "severe")
    model[-1].coef_, model[-1].intercept_ = np.array([[-2.0, 0.0]]), np.ones(1)
    assert model.predict(table)[0] != model.predict(pd.DataFrame({"pain": ["other"]}))[0]
    (tmp_path / "model.pkl").write_bytes(pickle.dumps(model))
    assert build(tmp_path, "pain.csv", "model.pkl", "--allow-pickle") == 0
    as_written = pd.DataFrame({"pain": pain})
    assert (hdlgen.load(tmp_path / "out").predict(as_written) == model.predict(table)).all()


def test_an_encoder_that_tells_none_from_nan_is_refused():
    table = pd.DataFrame({"ward": pd.Series(["a", None, np.nan] * 9, dtype=object)})
    model = make_pipeline(OneHotEncoder(), LogisticRegression()).fit(table, [0, 1, 0] * 9)
    with pytest.raises(hdlgen.InputError, match="tells None from NaN in column 'ward'"):
        hdlgen.convert(model, table)


@pytest.mark.oldest
@pytest.mark.parametrize("is_native", [False, True])
def test_an_unseen_code_does_not_saturate_into_a_known_one(is_native):
    rows = np.arange(400)[:, None] % 4
    model = make_pipeline(OneHotEncoder(handle_unknown="ignore"), LogisticRegression())
    if is_native:
        model = lightgbm.LGBMClassifier(**SMALL, verbose=-1)
    model.fit(rows, rows[:, 0] == 3, **{"categorical_feature": [0]} if is_native else {})
    circuit = assert_agrees(model, rows, unseen=np.array([[3], [4], [99]]))
    with pytest.raises(hdlgen.InputError, match="holds -1"):
        circuit.predict([[-1]])


@pytest.mark.oldest
@pytest.mark.parametrize("name", ["model", "model.json", "model.pkl", "model.model"])
def test_a_booster_is_known_by_its_content(name, tmp_path):
    table, labels = numbers(0, rows=80)
    light = lightgbm.train({"verbose": -1}, lightgbm.Dataset(table, labels), 2)
    (tmp_path / name).write_text(light.model_to_string(), "utf-8-sig", newline="\r\n")
    assert (load_model(tmp_path / name).predict(table) == light.predict(table)).all()
    extreme = xgboost.XGBClassifier(**SMALL).fit(table, labels).get_booster()
    (tmp_path / name).write_bytes(extreme.save_raw("ubj"))
    assert load_model(tmp_path / name).get_dump() == extreme.get_dump()
    (tmp_path / name).write_text(json.dumps(light.dump_model()))
    with pytest.raises(hdlgen.InputError, match="use save_model"):
        load_model(tmp_path / name)


@pytest.mark.parametrize("pack", [bytes, zlib.compress])
@pytest.mark.parametrize("lost", [b"n_outputs_", b"missing_go_to_left"])
def test_an_old_pickle_that_fails_names_its_version(pack, lost, tmp_path, capsys):
    """The first fails as it predicts, and the second as it loads."""
    table, labels = numbers(0, rows=80)
    table.to_csv(tmp_path / "table.csv", index=False)
    data, now = pickle.dumps(DecisionTreeClassifier().fit(table, labels)), sklearn.__version__
    old = "1.2.2".ljust(len(now), "0")
    data = data.replace(now.encode(), old.encode()).replace(lost, lost.upper())
    (tmp_path / "model.joblib").write_bytes(pack(data))
    assert build(tmp_path, "table.csv", "model.joblib", "--allow-pickle") == 2
    assert f"saved by scikit-learn {old}, but this is {now}" in capsys.readouterr().err


@pytest.mark.usefixtures("one_precision")
@pytest.mark.parametrize("classes", [0, 2, 3])
@pytest.mark.parametrize("library", [xgboost, lightgbm])
def test_files_from_onnxmltools(library, classes):
    table, labels = numbers(0, rows=200, classes=classes, missing=0.1)
    rows, kind = table.to_numpy(np.float32), "Classifier" if classes else "Regressor"
    if library is xgboost:
        model = getattr(xgboost, f"XGB{kind}")(**SMALL).fit(rows, labels)
    else:
        model = getattr(lightgbm, f"LGBM{kind}")(**SMALL, verbose=-1, min_data_per_group=5)
        model.fit(rows, labels, categorical_feature=[1])
    convert = getattr(onnxmltools, f"convert_{library.__name__}")
    saved = convert(model, initial_types=[("x", FloatTensorType([None, 5]))])
    assert_agrees(saved, rows, model.predict)
