import pickle
import sys
from functools import partial

import joblib
import lightgbm
import pytest
import skops.io
import torch
import xgboost
from sklearn.compose import make_column_transformer
from sklearn.ensemble import (
    GradientBoostingClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.impute import SimpleImputer
from sklearn.linear_model import SGDClassifier
from sklearn.metrics import get_scorer
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder

import hdlgen
from hdlgen.importers.files import load_model
from tests.importers.cases import numbers, pick

TABLE, LABELS = numbers(0, rows=80)


class Touches:
    """Unpickling this makes a file."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return self.path.touch, ()


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    "model",
    [
        RandomForestClassifier(2),
        GradientBoostingClassifier(n_estimators=2),
        HistGradientBoostingClassifier(max_iter=2, categorical_features=["flag"]),
        MLPClassifier((2,), max_iter=2),
        xgboost.XGBClassifier(n_estimators=2),
        lightgbm.LGBMClassifier(n_estimators=2, verbose=-1),
        make_pipeline(
            make_column_transformer(
                (OneHotEncoder(), ["flag"]), (SimpleImputer(), ["dose"]), remainder="passthrough"
            ),
            SGDClassifier(),
        ),
    ],
    ids=lambda model: type(model).__name__,
)
def test_supported_models_load_from_skops_with_no_flag(model, tmp_path):
    skops.io.dump(model.fit(TABLE, LABELS), tmp_path / "model.skops")
    assert (load_model(tmp_path / "model.skops").predict(TABLE) == model.predict(TABLE)).all()


@pytest.mark.parametrize(
    ("field", "value"), [("children_left", 10**6), ("children_right", 0), ("feature", 5)]
)
def test_a_damaged_tree_is_refused_before_it_runs(field, value, tmp_path):
    model = make_pipeline(GradientBoostingClassifier(n_estimators=2)).fit(TABLE, LABELS)
    getattr(model[0].estimators_[1, 0].tree_, field)[0] = value
    skops.io.dump(model, tmp_path / "model.skops")
    with pytest.raises(hdlgen.InputError, match="points outside itself"):
        load_model(tmp_path / "model.skops")


def test_a_damaged_tree_among_the_arguments_of_a_function_is_refused_too(tmp_path):
    model = RandomForestClassifier(1).fit(TABLE, LABELS)
    model[0].tree_.children_left[0] = 10**6
    step = FunctionTransformer(partial(get_scorer("accuracy"), model, y_true=LABELS))
    skops.io.dump(step, tmp_path / "model.skops")
    with pytest.raises(hdlgen.InputError, match="points outside itself"):
        load_model(tmp_path / "model.skops")


def test_a_search_tree_that_predict_would_run_needs_the_flag(tmp_path):
    skops.io.dump(KNeighborsClassifier().fit(TABLE, LABELS), tmp_path / "model.skops")
    with pytest.raises(hdlgen.InputError, match=r"KDTree.*--allow-pickle"):
        load_model(tmp_path / "model.skops")


def test_a_skops_file_with_foreign_code_needs_the_flag(tmp_path):
    skops.io.dump(FunctionTransformer(pick), tmp_path / "model.skops")
    with pytest.raises(hdlgen.InputError, match=r"cases\.pick.*--allow-pickle"):
        load_model(tmp_path / "model.skops")
    assert load_model(tmp_path / "model.skops", allow_pickle=True).func is pick


@pytest.mark.parametrize(
    "suffix", [".pkl", ".joblib", ".pt", ".skops", ".onnx", ".json", ".ubj", ".txt", ".bin", ""]
)
def test_no_suffix_gets_a_pickle_run_without_the_flag(suffix, tmp_path):
    path = tmp_path / f"model{suffix}"
    path.write_bytes(pickle.dumps(Touches(tmp_path / "ran")))
    with pytest.raises(hdlgen.InputError, match=path.name):
        hdlgen.convert(path, TABLE)
    assert not (tmp_path / "ran").exists()


def test_pickles_load_with_the_flag(tmp_path):
    joblib.dump(RandomForestClassifier(2), tmp_path / "model.joblib")
    torch.save(torch.nn.Linear(5, 2), tmp_path / "module.pt")
    torch.save(torch.nn.Linear(5, 2).state_dict(), tmp_path / "weights.pt")
    assert load_model(tmp_path / "model.joblib", allow_pickle=True).n_estimators == 2
    assert load_model(tmp_path / "module.pt", allow_pickle=True).in_features == 5
    with pytest.raises(hdlgen.InputError, match="holds weights, but not the network"):
        load_model(tmp_path / "weights.pt", allow_pickle=True)


@pytest.mark.parametrize(
    ("module", "suffix"),
    [("xgboost", ".json"), ("lightgbm", ".txt"), ("onnx", ".onnx"), ("skops.io", ".skops")],
)
def test_a_missing_extra_says_how_to_install_it(module, suffix, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, module, None)
    (tmp_path / f"model{suffix}").touch()
    with pytest.raises(hdlgen.ToolError, match=rf"pip install .*\[{module.split('.')[0]}\]"):
        load_model(tmp_path / f"model{suffix}")


def test_a_lightgbm_file_with_windows_line_ends_or_cut_short(tmp_path):
    booster = lightgbm.train({"verbose": -1}, lightgbm.Dataset(TABLE, LABELS), 20)
    path, text = tmp_path / "model.txt", booster.model_to_string()
    path.write_text(text, newline="\r\n")
    assert (load_model(path).predict(TABLE) == booster.predict(TABLE)).all()
    path.write_text(text[: text.index("Tree=10")])
    with pytest.raises(hdlgen.InputError, match="end of trees"):
        load_model(path)
