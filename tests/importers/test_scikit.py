import numpy as np
import pandas as pd
import pytest
from sklearn import ensemble, linear_model, preprocessing, svm, tree
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.decomposition import KernelPCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_selection import SelectKBest
from sklearn.impute import KNNImputer, SimpleImputer
from sklearn.model_selection import GridSearchCV
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline, make_union

import hdlgen
from tests.importers.cases import assert_matches, mixed, numbers, pick

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def random_trees(rng, seed):
    shape = pick(rng, max_depth=[1, 3, 4], min_samples_leaf=[1, 9], random_state=[seed])
    weighted = pick(rng, class_weight=[None, "balanced"])
    boosted = pick(rng, learning_rate=[0.3, 1.0])
    return [
        lambda: tree.DecisionTreeClassifier(**shape, **weighted, ccp_alpha=0.002),
        lambda: ensemble.RandomForestClassifier(4, **shape, **weighted),
        lambda: ensemble.ExtraTreesClassifier(4, **shape, **pick(rng, max_leaf_nodes=[None, 7])),
        lambda: ensemble.HistGradientBoostingClassifier(
            max_iter=3, **shape, **boosted, **pick(rng, categorical_features=[None, ["count"]])
        ),
        lambda: ensemble.GradientBoostingClassifier(
            n_estimators=3, **shape, **boosted, **pick(rng, init=[None, "zero"], subsample=[1, 0.6])
        ),
    ][seed % 5]()


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.oldest
def test_random_tree_models(seed):
    rng = np.random.default_rng(seed)
    missing = 0.15 if seed % 5 < 4 and seed < 5 else 0
    table, labels = numbers(seed, classes=rng.choice([2, 3]), missing=missing)
    model = random_trees(rng, seed).fit(table[:300], labels[:300])
    assert_matches(model, table[:300], unseen=table[300:])


@pytest.mark.slow
@pytest.mark.parametrize(
    "model",
    [
        linear_model.LogisticRegression(),
        linear_model.RidgeClassifier(),
        linear_model.Perceptron(),
        svm.LinearSVC(fit_intercept=False),
        LinearDiscriminantAnalysis(),
        MLPClassifier((3, 2), solver="lbfgs", max_iter=30, random_state=2),
        MLPClassifier((3,), activation="identity", solver="lbfgs", max_iter=30, random_state=0),
    ],
    ids=lambda model: type(model).__name__,
)
def test_linear_models_and_perceptrons(model):
    table, labels = numbers(0, classes=2 + len(type(model).__name__) % 2)
    assert_matches(model.fit(table[:300], labels[:300]), table[:300], unseen=table[300:])


def test_a_linear_score_of_exactly_zero_gives_the_first_class():
    rows = np.array([(a, b) for a in range(8) for b in range(8)])
    model = linear_model.LogisticRegression().fit(rows, rows[:, 0] > rows[:, 1])
    model.coef_, model.intercept_ = np.array([[3.0, -3.0]]), np.zeros(1)
    assert_matches(model, rows)


@pytest.mark.parametrize(
    "model",
    [
        tree.DecisionTreeRegressor(max_depth=3),
        ensemble.RandomForestRegressor(3, max_depth=2, random_state=0),
        ensemble.GradientBoostingRegressor(n_estimators=3, max_depth=2, loss="huber"),
        ensemble.HistGradientBoostingRegressor(max_iter=3, max_depth=2),
        linear_model.Ridge(),
        MLPRegressor(hidden_layer_sizes=(2,), solver="lbfgs", max_iter=30, random_state=0),
    ],
    ids=lambda model: type(model).__name__,
)
def test_regressors(model):
    table, values = numbers(1, rows=200, classes=0)
    assert_matches(model.fit(table, values + 100), table)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(10))
def test_random_pipelines(seed):
    rng = np.random.default_rng(seed)
    table, labels = mixed(seed)
    imputer = SimpleImputer(**pick(rng, strategy=["mean", "median"], add_indicator=[False, True]))
    scaler = [
        preprocessing.StandardScaler(**pick(rng, with_mean=[True, False], with_std=[True, False])),
        preprocessing.RobustScaler(**pick(rng, with_centering=[True, False])),
        preprocessing.MinMaxScaler((-1, 2)),
        preprocessing.MaxAbsScaler(),
        "passthrough",
    ][seed % 5]
    one_hot = pick(
        rng,
        drop=[None, "first"],
        min_frequency=[None, 20],
        handle_unknown=["error", "ignore", "infrequent_if_exist"],
    )
    encoder = preprocessing.OneHotEncoder(**one_hot)
    if seed % 3 == 0:
        encoder = make_pipeline(SimpleImputer(strategy="most_frequent"), encoder)
    columns = make_column_transformer(
        (make_pipeline(imputer, scaler), ["count", "level", "dose"]),
        (encoder, ["ward", "post code"]),
        **pick(rng, remainder=["drop", "passthrough"]),
    )
    last = [linear_model.LogisticRegression(), ensemble.RandomForestClassifier(3, max_depth=4)]
    model = make_pipeline(columns, last[seed % 2].set_params(random_state=0))
    assert_matches(model.fit(table[:300], labels[:300]), table[:300], unseen=table[300:])


@pytest.mark.parametrize("last", [linear_model.LogisticRegression, tree.DecisionTreeClassifier])
@pytest.mark.parametrize(
    "step",
    [
        SimpleImputer(missing_values=0),
        preprocessing.FunctionTransformer(np.log1p),
        preprocessing.MinMaxScaler(clip=True),
        preprocessing.OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1),
        make_union(preprocessing.Binarizer(threshold=2), SelectKBest(k=1)),
    ],
    ids=lambda step: type(step).__name__,
)
def test_steps_that_are_no_straight_line(step, last):
    rows = np.random.default_rng(0).poisson([1, 3], (300, 2))
    model = make_pipeline(step, last()).fit(rows[:40], rows[:40].sum(axis=1) > 3)
    assert_matches(model, rows)


@pytest.mark.oldest
def test_an_unseen_category_gets_the_encoders_own_treatment():
    table, labels = mixed(0)
    encoder = preprocessing.OneHotEncoder(handle_unknown="ignore")
    columns = make_column_transformer((encoder, make_column_selector("ward|post")))
    search = GridSearchCV(make_pipeline(columns, linear_model.LogisticRegression()), {}, cv=2)
    unseen_cells = pd.concat([table.assign(ward="south"), table.assign(**{"post code": 7})])
    assert_matches(search.fit(table, labels), table, unseen=unseen_cells)


def test_categories_that_a_file_gave_as_numbers():
    table = pd.DataFrame({"code": ["01", "02", "10"] * 9})
    model = make_pipeline(preprocessing.OneHotEncoder(), linear_model.LogisticRegression())
    model.fit(table, table["code"] == "02")
    assert_matches(model, table.astype(float), lambda _: model.predict(table))


class Cautious(linear_model.LogisticRegression):
    def predict(self, X):
        return (self.predict_proba(X)[:, 1] > 0.9).astype(int)


@pytest.mark.parametrize(
    ("model", "named"),
    [
        (svm.SVC(), "SVC"),
        (Cautious(), "Cautious"),
        (ensemble.HistGradientBoostingRegressor(loss="poisson", max_iter=2), "loss='poisson'"),
        (linear_model.PoissonRegressor(), "PoissonRegressor"),
        (ensemble.GradientBoostingClassifier(init=Cautious(), n_estimators=1), "init=Cautious"),
        (make_pipeline(KernelPCA(2), linear_model.LogisticRegression()), "step KernelPCA"),
        (make_pipeline(KNNImputer(), linear_model.LogisticRegression()), "step KNNImputer"),
        (
            make_pipeline(
                preprocessing.FunctionTransformer(np.cumsum, kw_args={"axis": 1}), Cautious()
            ),
            "cumsum",
        ),
    ],
)
def test_what_is_not_implemented_is_refused_by_name(model, named):
    table, labels = numbers(0, rows=60)
    with pytest.raises(hdlgen.InputError, match=f"can't convert .*{named}.*distil.*with max_gates"):
        hdlgen.convert(model.fit(table, labels), table)


def test_a_model_that_predicts_otherwise_than_it_reads_is_refused():
    table, labels = numbers(0, rows=100)
    model = linear_model.LogisticRegression().fit(table, labels)
    model.predict = lambda rows: (model.predict_proba(rows)[:, 1] > 0.6).astype(int)
    with pytest.raises(hdlgen.InputError, match="its own predictions differ"):
        hdlgen.convert(model, table)


@pytest.mark.parametrize("model", [tree.DecisionTreeClassifier(), linear_model.Ridge()])
def test_several_outputs_are_refused(model):
    table, labels = numbers(0, rows=60)
    with pytest.raises(hdlgen.InputError, match="2 outputs for each row"):
        hdlgen.convert(model.fit(table, np.column_stack([labels, labels])), table)


@pytest.mark.parametrize("names", ["abcde", "01234"])
@pytest.mark.parametrize(
    "first", ["passthrough", make_pipeline("passthrough", preprocessing.StandardScaler())]
)
def test_names_are_those_of_the_first_real_step(first, names):
    table, labels = numbers(0, rows=100)
    table.columns = list(names)
    model = make_pipeline(first, tree.DecisionTreeClassifier(max_depth=3)).fit(table, labels)
    circuit = hdlgen.convert(model, table[table.columns[::-1]])
    assert (circuit.predict(table) == model.predict(table)).all()
