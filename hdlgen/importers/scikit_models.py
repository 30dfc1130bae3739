"""scikit-learn's models that are sums: linear ones, discriminants, naive Bayes and perceptrons."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy.sparse import issparse
from scipy.special import expit
from sklearn import cross_decomposition, linear_model, naive_bayes, neural_network, svm
from sklearn.base import is_classifier, is_outlier_detector
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.linear_model._base import LinearClassifierMixin, LinearModel

from hdlgen.importers.features import Feature, Floats, alike
from hdlgen.importers.mixtures import tensor_of
from hdlgen.importers.model import UnsupportedError
from hdlgen.importers.network import relu, square, step
from hdlgen.importers.operators import activated, held
from hdlgen.importers.responses import (
    Link,
    Responses,
    in_proportion,
    logistic,
    lone,
    one_against_rest,
    pairwise_scores,
)
from hdlgen.importers.scikit_steps import affine_map
from hdlgen.importers.tensors import Tensor

Features = Sequence[Feature]

LINEAR = (LinearClassifierMixin, LinearModel)
_ACTIVATIONS = {"relu": relu, "tanh": np.tanh, "logistic": expit, "exp": np.exp}


def linear(model: Any, features: Features) -> Responses:
    return Responses(_products(model, features) + np.ravel(model.intercept_), _link(model))


def _products(model: Any, features: Features) -> Tensor:
    weights = model.coef_.toarray() if issparse(model.coef_) else model.coef_
    return tensor_of(alike(features)).dense(weights)


def _link(model: Any) -> Link:
    if getattr(model, "loss", None) == "modified_huber":
        return lambda scores: in_proportion(activated(scores, lambda x: np.clip(x + 1, 0, 2) / 2))
    # Before scikit-learn 1.8, logistic regression could fit each class against the rest.
    stated, solver = getattr(model, "multi_class", None), getattr(model, "solver", None)
    is_apart = stated == "ovr" or solver == "liblinear" or hasattr(model, "loss")
    if stated == "multinomial" and len(model.classes_) == 2:
        return lambda scores: logistic(scores * 2)
    return one_against_rest if is_apart else logistic


def _support_vectors(model: Any, features: Features) -> Responses:
    if model.kernel != "linear":
        raise UnsupportedError(f"{type(model).__name__} with kernel={model.kernel!r}")
    margins = linear(model, features).scores
    if margins.size == 1:
        return Responses(margins, tie=int(not is_outlier_detector(model)))
    # A margin above zero is a vote for the earlier class of its pair.
    later_wins, classes = 1 - activated(margins, step), len(model.classes_)
    parted = pairwise_scores(later_wins, -margins, classes)
    scores = parted if model.break_ties else pairwise_scores(later_wins, None, classes)
    return Responses(scores, decision=parted if model.decision_function_shape == "ovr" else margins)


def _one_class(model: Any, features: Features) -> Responses:
    return Responses(_products(model, features) - model.offset_, tie=1)


def _partial_least_squares(model: Any, features: Features) -> Responses:
    return Responses(affine_map(model.predict, features))


def _likelihoods(scores: Tensor) -> Responses:
    return Responses(lone(scores), logistic)


def _quadratic_discriminant(model: Any, features: Features) -> Responses:
    inputs, scores = tensor_of(alike(features)), []
    for mean, axes, variances in zip(model.means_, model.rotations_, model.scalings_, strict=True):
        distances = activated((inputs - mean).dense((axes / np.sqrt(variances)).T), square)
        scores.append((distances.sum() + np.log(variances).sum()) * -0.5)
    return _likelihoods(Tensor.joined(scores) + np.log(model.priors_))


def _gaussian_bayes(model: Any, features: Features) -> Responses:
    """The classes share one square of each feature, taken about the narrowest class's mean."""
    centres = np.take_along_axis(model.theta_, model.var_.argmin(axis=0)[None], axis=0)[0]
    values, means = held(tensor_of(alike(features)) - centres), model.theta_ - centres
    constants = (means**2 / model.var_ + np.log(2 * np.pi * model.var_)).sum(axis=1)
    distances = activated(values, square).dense(1 / model.var_, constants)
    scores = values.dense(means / model.var_, np.log(model.class_prior_)) - distances * 0.5
    return _likelihoods(scores)


def _counting_bayes(model: Any, features: Features) -> Responses:
    priors = 0 if isinstance(model, naive_bayes.ComplementNB) else model.class_log_prior_
    return _likelihoods(tensor_of(alike(features)).dense(model.feature_log_prob_, priors))


def _bernoulli_bayes(model: Any, features: Features) -> Responses:
    if model.binarize is not None:
        features = [feature.apply(np.greater, model.binarize) for feature in alike(features)]
    absent = np.log1p(-np.exp(model.feature_log_prob_))
    biases = model.class_log_prior_ + absent.sum(axis=1)
    return _likelihoods(tensor_of(alike(features)).dense(model.feature_log_prob_ - absent, biases))


def _categorical_bayes(model: Any, features: Features) -> Responses:
    bits = [
        feature.then(np.trunc, plain=True).recoded(range(table.shape[1]), row, None)
        for feature, table in zip(alike(features), model.feature_log_prob_, strict=True)
        for row in np.eye(table.shape[1])
    ]
    weights: Floats = np.hstack(model.feature_log_prob_)
    return _likelihoods(tensor_of(bits).dense(weights, model.class_log_prior_))


def _perceptron(model: Any, features: Features) -> Responses:
    values = tensor_of(alike(features))
    names = [model.activation] * (len(model.coefs_) - 1)
    names.append("identity" if is_classifier(model) else model.out_activation_)
    for weights, biases, name in zip(model.coefs_, model.intercepts_, names, strict=True):
        values = values.dense(weights.T, biases)
        values = values if name == "identity" else activated(values, _ACTIVATIONS[name])
    return Responses(values, logistic)


READERS: dict[type, Callable[[Any, Features], Responses]] = {
    LinearDiscriminantAnalysis: linear,
    QuadraticDiscriminantAnalysis: _quadratic_discriminant,
    cross_decomposition.CCA: _partial_least_squares,
    cross_decomposition.PLSCanonical: _partial_least_squares,
    cross_decomposition.PLSRegression: _partial_least_squares,
    linear_model.SGDOneClassSVM: _one_class,
    linear_model.SGDRegressor: linear,
    naive_bayes.BernoulliNB: _bernoulli_bayes,
    naive_bayes.CategoricalNB: _categorical_bayes,
    naive_bayes.ComplementNB: _counting_bayes,
    naive_bayes.GaussianNB: _gaussian_bayes,
    naive_bayes.MultinomialNB: _counting_bayes,
    neural_network.MLPClassifier: _perceptron,
    neural_network.MLPRegressor: _perceptron,
    svm.LinearSVR: linear,
    **dict.fromkeys([svm.SVC, svm.NuSVC, svm.SVR, svm.NuSVR, svm.OneClassSVM], _support_vectors),
}
