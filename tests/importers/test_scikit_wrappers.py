"""Models that are more than one sum or one forest, each against its own `predict`."""

import numpy as np
import pytest
import sklearn
import skops.io
from imblearn import ensemble as balanced
from imblearn import over_sampling, pipeline, under_sampling
from lightgbm import LGBMClassifier
from packaging.version import Version
from sklearn import ensemble, multiclass, naive_bayes, svm
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.cross_decomposition import PLSRegression
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.feature_selection import RFE
from sklearn.impute import SimpleImputer
from sklearn.linear_model import (
    LogisticRegression,
    RANSACRegressor,
    Ridge,
    RidgeClassifier,
    SGDClassifier,
    SGDOneClassSVM,
)
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.semi_supervised import SelfTrainingClassifier
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from xgboost import XGBClassifier

import hdlgen
from hdlgen.importers.files import load_model
from tests.importers.cases import assert_agrees, assert_matches, kinds_in, mixed, numbers

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def forest():
    return ensemble.RandomForestClassifier(4, max_depth=3)


def stump(depth=2):
    return DecisionTreeClassifier(max_depth=depth)


def boosters():
    settings = {"n_estimators": 3, "max_depth": 2, "learning_rate": 0.7, "n_jobs": 1}
    return [("x", XGBClassifier(**settings)), ("l", LGBMClassifier(**settings, verbose=-1))]


def members():
    return [("a", LogisticRegression()), ("b", forest()), ("c", naive_bayes.GaussianNB())]


def seeded(model):
    names = (name for name in model.get_params() if name.endswith("random_state"))
    return model.set_params(**dict.fromkeys(names, 0))


# The number of classes, or 0 for a value, and the model.
MODELS = {
    "linear SVC": (2, svm.SVC(kernel="linear")),
    "linear SVC by pairs": (4, svm.SVC(kernel="linear")),
    "linear NuSVC that breaks ties": (3, svm.NuSVC(kernel="linear", nu=0.2, break_ties=True)),
    "linear SVR": (0, svm.SVR(kernel="linear")),
    "one-class SVM": (2, make_pipeline(StandardScaler(with_mean=False), SGDOneClassSVM(nu=0.9))),
    "QDA": (3, QuadraticDiscriminantAnalysis(reg_param=0.1)),
    "PLS": (0, PLSRegression(2)),
    "Gaussian NB": (3, naive_bayes.GaussianNB()),
    "Bernoulli NB": (3, naive_bayes.BernoulliNB(binarize=0.5)),
    "tanh MLP": (3, MLPClassifier((3,), activation="tanh", solver="lbfgs", max_iter=30)),
    "AdaBoost": (3, ensemble.AdaBoostClassifier(n_estimators=8)),
    "AdaBoost of linear models": (
        2,
        ensemble.AdaBoostClassifier(LogisticRegression(), n_estimators=3),
    ),
    "AdaBoost's median": (0, ensemble.AdaBoostRegressor(n_estimators=5)),
    "bagged trees": (3, ensemble.BaggingClassifier(stump(3), 4, max_features=3)),
    "bagged votes": (3, ensemble.BaggingClassifier(RidgeClassifier(), 4, max_features=3)),
    "bagged values": (0, ensemble.BaggingRegressor(Ridge(), 3, max_features=3)),
    "hard votes": (3, ensemble.VotingClassifier(members(), weights=[2, 1, 1])),
    "tied votes": (2, ensemble.VotingClassifier(members()[:2])),
    "soft votes": (3, ensemble.VotingClassifier(members(), voting="soft")),
    "soft votes of boosters": (2, ensemble.VotingClassifier(boosters(), voting="soft")),
    "voted values": (
        0,
        ensemble.VotingRegressor([("a", Ridge()), ("b", DecisionTreeRegressor(max_depth=2))]),
    ),
    "isolation forest": (2, ensemble.IsolationForest(n_estimators=6, max_samples=16)),
    "isolation in subspaces": (
        2,
        ensemble.IsolationForest(n_estimators=6, max_samples=16, max_features=2, contamination=0.2),
    ),
    "PCA": (3, make_pipeline(StandardScaler(), PCA(3, whiten=True), LogisticRegression())),
    "PCA for a forest": (2, make_pipeline(PCA(3), StandardScaler(), forest())),
    "PCA for XGBoost": (2, make_pipeline(make_union(PCA(2), "passthrough"), boosters()[0][1])),
    "LDA as a step": (3, make_pipeline(LinearDiscriminantAnalysis(), stump())),
    "sigmoid calibration": (2, CalibratedClassifierCV(svm.LinearSVC(), cv=2)),
    "calibration of three classes": (3, CalibratedClassifierCV(RidgeClassifier(), cv=2)),
    "isotonic calibration": (2, CalibratedClassifierCV(forest(), method="isotonic", cv=2)),
    "temperature": (3, CalibratedClassifierCV(forest(), method="temperature", cv=2)),
    "tuned threshold": (2, TunedThresholdClassifierCV(forest(), cv=2)),
    "threshold for the first class": (
        2,
        FixedThresholdClassifier(SGDClassifier("modified_huber"), threshold=0.8, pos_label=0),
    ),
    "one against the rest": (3, multiclass.OneVsRestClassifier(forest())),
    "one against one": (3, multiclass.OneVsOneClassifier(LogisticRegression())),
    "output codes": (3, multiclass.OutputCodeClassifier(RidgeClassifier(), code_size=2)),
    "stacking": (2, ensemble.StackingClassifier(members()[:2], cv=2, passthrough=True)),
    "RFE": (2, RFE(LogisticRegression(), n_features_to_select=3)),
    "self-training": (2, SelfTrainingClassifier(stump())),
    "RANSAC": (0, RANSACRegressor()),
    "a transformed target": (
        0,
        TransformedTargetRegressor(
            DecisionTreeRegressor(max_depth=4), func=np.arcsinh, inverse_func=np.sinh
        ),
    ),
    "samplers": (
        2,
        pipeline.make_pipeline(
            over_sampling.SMOTE(), StandardScaler(), under_sampling.TomekLinks(), forest()
        ),
    ),
    "balanced bagging": (2, balanced.BalancedBaggingClassifier(stump(), 3)),
    "balanced forest": (3, balanced.BalancedRandomForestClassifier(4, max_depth=3)),
}


@pytest.mark.slow
@pytest.mark.parametrize(("classes", "model"), MODELS.values(), ids=MODELS)
@pytest.mark.usefixtures("one_precision")
@pytest.mark.oldest
def test_models_from_their_files(classes, model, tmp_path):
    if getattr(model, "method", "") == "temperature" and Version(sklearn.__version__) < Version(
        "1.8"
    ):
        pytest.skip("this scikit-learn has no temperature scaling")
    table, labels = numbers(3, classes=classes)
    skops.io.dump(seeded(model).fit(table[:300], labels[:300]), tmp_path / "model.skops")
    assert_agrees(
        load_model(tmp_path / "model.skops"),
        table[:300],
        model.predict,
        table[300:],
    )


@pytest.mark.parametrize(
    "model", [naive_bayes.MultinomialNB(), naive_bayes.ComplementNB(), naive_bayes.CategoricalNB()]
)
def test_naive_bayes_of_counts(model):
    rows = np.random.default_rng(0).integers(0, 4, (200, 3))
    assert_agrees(model.fit(rows, rows.argmax(axis=1)), rows)


@pytest.mark.slow
def test_naive_bayes_where_a_class_never_varies():
    rows, labels = load_digits(return_X_y=True)
    rows = rows[:, :24]
    assert_agrees(naive_bayes.GaussianNB().fit(rows[:300], labels[:300]), rows[:300])


@pytest.mark.parametrize(
    "model",
    [
        ensemble.BaggingClassifier(stump(), 3),
        ensemble.AdaBoostClassifier(n_estimators=3),
        CalibratedClassifierCV(forest(), cv=2, ensemble=False),
    ],
)
def test_what_is_only_a_sum_of_trees_becomes_one(model):
    table, labels = numbers(0, rows=200)
    circuit = assert_matches(seeded(model).fit(table, labels), table)
    assert kinds_in(circuit) == ["TreeCascade", "WeightedSums", "Thresholds"]


@pytest.mark.slow
@pytest.mark.usefixtures("one_precision")
def test_members_with_preprocessing_of_their_own_missing_cells_and_text():
    table, labels = mixed(0)

    def prepared(numbers, model):
        text = OneHotEncoder(handle_unknown="ignore")
        columns = [(numbers, ["count", "level", "dose"]), (text, ["ward", "post code"])]
        return make_pipeline(make_column_transformer(*columns), model)

    linear = prepared(make_pipeline(SimpleImputer(), PCA(2)), LogisticRegression())
    model = ensemble.VotingClassifier([("a", linear), ("b", prepared("passthrough", forest()))])
    model.set_params(b__columntransformer__sparse_threshold=0, voting="soft")
    assert_agrees(seeded(model).fit(table[:300], labels[:300]), table[:300], unseen=table[300:])


@pytest.mark.parametrize(
    ("model", "named"),
    [
        (CalibratedClassifierCV(svm.SVC(), cv=2), "SVC with kernel='rbf'"),
        (ensemble.AdaBoostRegressor(Ridge(), n_estimators=2), "AdaBoostRegressor of Ridge"),
    ],
)
def test_a_member_that_does_not_convert_is_named(model, named):
    table, labels = numbers(0, rows=60)
    with pytest.raises(hdlgen.InputError, match=f"can't convert {named}.*distil"):
        hdlgen.convert(model.fit(table, labels), table)
