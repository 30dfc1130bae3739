import lightgbm
import numpy as np
import pytest
import xgboost
from scipy.sparse import csr_matrix
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import hdlgen
from tests.importers.cases import assert_matches, mixed, numbers, pick, through_aig

XGBOOST = {"n_estimators": 3, "max_depth": 3, "learning_rate": 0.7, "n_jobs": 1}
LIGHTGBM = {"n_estimators": 3, "num_leaves": 6, "learning_rate": 0.7, "n_jobs": 1, "verbose": -1}


@pytest.mark.parametrize("seed", range(12))
def test_random_xgboost_options(seed):
    rng = np.random.default_rng(seed)
    classes = 2 + seed % 2
    table, labels = numbers(seed, classes=classes, missing=rng.choice([0, 0.15]))
    objectives = ["binary:logistic", "binary:logitraw", "binary:hinge"]
    options = (
        pick(
            rng,
            objective=objectives if classes == 2 else ["multi:softprob", "multi:softmax"],
            base_score=[None, 0.3],
        )
        | [
            {"booster": "dart", "rate_drop": 0.5, "one_drop": 1},
            {"tree_method": "exact", "gamma": 3},
            {"num_parallel_tree": 2, "subsample": 0.6},
            {"missing": 0, "grow_policy": "lossguide"},
            {"booster": "gblinear", "max_depth": None},
            {"multi_strategy": "multi_output_tree"},
        ][seed // 2]
    )
    if options.get("missing") == 0:
        table = table.fillna(0)
    model = xgboost.XGBClassifier(**XGBOOST | options).fit(table[:300], labels[:300])
    assert_matches(model, table[:300], unseen=table[300:])


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(10))
def test_random_lightgbm_options(seed):
    rng = np.random.default_rng(seed)
    classes = 2 + seed % 2
    table, labels = numbers(seed, classes=classes, missing=0.15)
    objectives = ["binary", "cross_entropy"] if classes == 2 else ["multiclass", "multiclassova"]
    options = (
        pick(rng, objective=objectives, sigmoid=[1, 2.5], boost_from_average=[True, False])
        | [
            {"boosting_type": "dart", "drop_rate": 0.5},
            {"boosting_type": "rf", "subsample": 0.6, "subsample_freq": 1},
            {"zero_as_missing": True},
            {"use_missing": False},
            {"min_data_per_group": 5, "cat_smooth": 1, "extra_trees": True},
        ][seed // 2]
    )
    model = lightgbm.LGBMClassifier(**LIGHTGBM | options)
    model.fit(table[:300], labels[:300], categorical_feature=["count"] if seed >= 8 else "auto")
    assert_matches(model, table[:300], unseen=table[300:])


@pytest.mark.parametrize(
    ("model", "suffix"),
    [
        (xgboost.XGBClassifier(**XGBOOST, enable_categorical=True, max_cat_to_onehot=1), ".ubj"),
        (xgboost.XGBClassifier(**XGBOOST, enable_categorical=True), ".json"),
        (lightgbm.LGBMClassifier(**LIGHTGBM, min_data_per_group=5), ".txt"),
    ],
)
def test_categoricals_from_objects_and_from_files(model, suffix, tmp_path):
    table, labels = mixed(0)
    typed = table.astype({"ward": "category", "post code": "category"})
    model.fit(typed, (labels == "yes").astype(int))
    assert_matches(model, typed)
    getattr(model, "booster_", model).save_model(tmp_path / f"model{suffix}")
    assert_matches(tmp_path / f"model{suffix}", table, lambda _: model.predict(typed))


def test_missing_cells_that_go_both_ways_need_no_lookups():
    table, labels = numbers(0, missing=0.2)
    circuit = assert_matches(xgboost.XGBClassifier(n_estimators=4).fit(table, labels), table)
    assert [block.name for block in circuit.blocks] == ["flagged", "trees", "scores", "decision"]


def test_early_stopping_as_each_predict_has_it(tmp_path):
    table, labels = numbers(0, rows=300)
    noisy = [(table[150:], labels[150:] ^ (np.arange(150) % 3 == 0))]
    wrapper = xgboost.XGBClassifier(**XGBOOST | {"n_estimators": 9}, early_stopping_rounds=4)
    booster = wrapper.fit(table[:150], labels[:150], eval_set=noisy, verbose=0).get_booster()
    every_round = (booster.predict(xgboost.DMatrix(table)) > 0.5).astype(int)
    assert (every_round != wrapper.predict(table)).any()
    wrapper.save_model(tmp_path / "wrapper.json")
    assert_matches(tmp_path / "wrapper.json", table, wrapper.predict)
    assert_matches(booster, table, lambda _: every_round)
    light = lightgbm.LGBMClassifier(**LIGHTGBM | {"n_estimators": 9, "early_stopping_rounds": 4})
    light.fit(table[:150], labels[:150], eval_X=noisy[0][0], eval_y=noisy[0][1])
    assert_matches(light, table)


@pytest.mark.oldest
def test_xgboost_reads_the_zeros_of_a_sparse_matrix_as_missing():
    table, labels = mixed(1)
    columns = make_column_transformer(
        (OneHotEncoder(), ["ward", "post code"]),
        ("passthrough", ["flag", "shift"]),
        (StandardScaler(), ["dose"]),
        sparse_threshold=1,
    )
    model = make_pipeline(columns, xgboost.XGBClassifier(**XGBOOST)).fit(table, labels == "yes")
    assert_matches(model, table)


def test_a_sparse_matrix_of_calibration_rows():
    table, labels = numbers(1, rows=200)
    rows = csr_matrix(table.to_numpy())
    model = xgboost.XGBClassifier(**XGBOOST).fit(rows, labels)
    assert (model.predict(rows) != model.predict(rows.toarray())).any()
    for form in model, model.get_booster():
        assert (
            through_aig(hdlgen.convert(form, rows), rows.toarray()) == model.predict(rows)
        ).all()


def test_a_booster_with_several_targets_is_refused():
    table, labels = numbers(0, rows=100)
    model = xgboost.XGBClassifier(**XGBOOST).fit(table, np.column_stack([labels, 1 - labels]))
    with pytest.raises(hdlgen.InputError, match="2 outputs for each row"):
        hdlgen.convert(model.get_booster(), table)


@pytest.mark.oldest
def test_float32_scaling_leaves_rows_on_xgboosts_thresholds():
    table, labels = numbers(2)
    rows = table.to_numpy(np.float32)
    model = make_pipeline(StandardScaler(), xgboost.XGBClassifier(**XGBOOST))
    assert_matches(model.fit(rows[:300], labels[:300]), rows[:300], unseen=rows[300:])


@pytest.mark.parametrize(
    "model", [xgboost.XGBRegressor(**XGBOOST), lightgbm.LGBMRegressor(**LIGHTGBM)]
)
@pytest.mark.oldest
def test_regressors(model):
    table, values = numbers(0, rows=200, classes=0, missing=0.1)
    assert_matches(model.fit(table, values - 50), table)


@pytest.mark.parametrize(
    ("model", "named"),
    [
        (xgboost.XGBRegressor(**XGBOOST, objective="count:poisson"), "count:poisson"),
        (xgboost.XGBRegressor(**XGBOOST, objective="reg:logistic"), "reg:logistic"),
        (lightgbm.LGBMRegressor(**LIGHTGBM, objective="tweedie"), "tweedie"),
        (lightgbm.LGBMRegressor(**LIGHTGBM, reg_sqrt=True), "reg_sqrt"),
        (lightgbm.LGBMClassifier(**LIGHTGBM, linear_tree=True), "linear_tree"),
        (lightgbm.LGBMClassifier(**LIGHTGBM, pred_early_stop=True), "pred_early_stop"),
    ],
)
def test_what_is_not_implemented_is_refused_by_name(model, named):
    table, labels = numbers(0, rows=100)
    with pytest.raises(hdlgen.InputError, match=f"can't convert .*{named}.*distil"):
        hdlgen.convert(model.fit(table, labels), table)


def test_raw_scores_from_a_custom_objective_are_not_taken_for_classes():
    table, labels = numbers(0, rows=100)
    model = lightgbm.LGBMClassifier(objective=lambda y, p: (p - y, np.ones(len(y))), **LIGHTGBM)
    with pytest.raises(hdlgen.InputError, match="custom objective"):
        hdlgen.convert(model.fit(table, labels), table, max_gates=50)
