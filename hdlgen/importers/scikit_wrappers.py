"""scikit-learn's estimators that are made of others: pipelines, ensembles and calibration."""

import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import expit
from sklearn import calibration, compose, ensemble, feature_selection, model_selection, multiclass
from sklearn.base import is_classifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import RANSACRegressor
from sklearn.model_selection._search import BaseSearchCV
from sklearn.semi_supervised import SelfTrainingClassifier

from hdlgen.importers import light_gbm, scikit_models, scikit_trees, xg_boost
from hdlgen.importers.features import Floats
from hdlgen.importers.mixtures import features_in, tensor_of
from hdlgen.importers.model import UnsupportedError
from hdlgen.importers.network import step
from hdlgen.importers.operators import activated, log_of_share
from hdlgen.importers.responses import (
    Given,
    Responses,
    crossing,
    each_class,
    in_proportion,
    logistic,
    lone,
    pairwise_scores,
)
from hdlgen.importers.scikit_steps import gives_sparse, inverse_of, pipeline_steps, transformed
from hdlgen.importers.tensors import Tensor

# imbalanced-learn's ensembles differ from these only in how they are trained.
_BALANCED = {
    "BalancedBaggingClassifier": ensemble.BaggingClassifier,
    "BalancedRandomForestClassifier": ensemble.RandomForestClassifier,
    "EasyEnsembleClassifier": ensemble.BaggingClassifier,
    "RUSBoostClassifier": ensemble.AdaBoostClassifier,
}


def steps_of(estimator: Any) -> list[Any]:
    """The transformers and then the model, out of any pipelines and searches around them."""
    if isinstance(estimator, BaseSearchCV) and hasattr(estimator, "best_estimator_"):
        return steps_of(estimator.best_estimator_)
    if isinstance(estimator, FrozenEstimator):
        return steps_of(estimator.estimator)
    if (steps := pipeline_steps(estimator)) is not None:
        return [inner for step in steps for inner in steps_of(step)]
    return [estimator]


def preprocessed(steps: Iterable[Any], given: Given) -> Given:
    for each in steps:
        features, sparse = transformed(each, given.features), gives_sparse(each, given.sparse)
        given = replace(given, features=features, sparse=sparse)
    return given


def respond(estimator: Any, given: Given) -> Responses:
    *steps, last = steps_of(estimator)
    return replace(_respond(last, preprocessed(steps, given)), name=type(last).__name__)


def _respond(model: Any, given: Given) -> Responses:
    # By exact type: a user's subclass may predict in some other way.
    kind, library = type(model), type(model).__module__.partition(".")[0]
    if library == "imblearn":
        kind = _BALANCED.get(kind.__name__, kind)
    if kind in WRAPPERS:
        return WRAPPERS[kind](model, given)
    if reader := scikit_trees.READERS.get(kind) or scikit_models.READERS.get(kind):
        return reader(model, given.features)
    if library == "sklearn" and isinstance(model, scikit_models.LINEAR):
        return scikit_models.linear(model, given.features)
    if library == "xgboost" and isinstance(model, sys.modules[library].XGBModel):
        return xg_boost.respond(model, given)
    if library == "lightgbm" and isinstance(model, sys.modules[library].LGBMModel):
        return light_gbm.respond(model, given)
    raise UnsupportedError(f"a model of the class {kind.__name__}")


def _mean(parts: Sequence[Tensor], weights: Any = None) -> Tensor:
    weights = np.ones(len(parts)) if weights is None else np.array(weights, np.float64)
    weighted = [part * share for part, share in zip(parts, weights / weights.sum(), strict=True)]
    return sum(weighted[1:], weighted[0])


def _placed(shares: Tensor, own: Sequence[Any], classes: Sequence[Any]) -> Tensor:
    """With zeros for the classes that a member never met."""
    places = np.eye(len(classes))[np.searchsorted(classes, own)]
    return shares.mapped(places.T) if len(own) > 1 else Tensor({}, places[0])


def _confidence(model: Any, given: Given, methods: Sequence[str]) -> tuple[Tensor, str]:
    """The response of the first of these methods that the model has, and its name."""
    responses = respond(model, given)
    method = next((name for name in methods if hasattr(model, name)), "predict")
    if method == "predict_proba":
        return responses.probabilities, method
    if method == "predict" and is_classifier(model):
        return responses.votes.mapped([model.classes_]), method
    return responses.decision_function, method


_MARGIN = ("decision_function", "predict_proba")


def _voting(model: Any, given: Given) -> Responses:
    members = [respond(member, given) for member in model.estimators_]
    weights = model._weights_not_none
    if not is_classifier(model):
        return Responses(_mean([member.scores for member in members], weights))
    if model.voting == "soft":
        return Responses.likeliest(_mean([member.probabilities for member in members], weights))
    # Not a mean: whole weights keep tied votes exactly tied.
    pairs = zip(members, weights or [1] * len(members), strict=True)
    first, *others = (member.votes * weight for member, weight in pairs)
    return Responses(lone(sum(others, first)))


def _bagging(model: Any, given: Given) -> Responses:
    pairs = zip(model.estimators_, model.estimators_features_, strict=True)
    members = [(member, respond(member, given.pick(read))) for member, read in pairs]
    if not is_classifier(model):
        return Responses(_mean([responses.scores for _, responses in members]))
    classes, is_soft = range(len(model.classes_)), hasattr(model.estimator_, "predict_proba")
    parts = [
        _placed(each_class(each.probabilities) if is_soft else each.votes, member.classes_, classes)
        for member, each in members
    ]
    shares = _mean(parts)
    decision = None
    if all(len(member.classes_) == len(classes) for member, _ in members):
        decision = _mean([responses.decision_function for _, responses in members])
    scores = lone(sum(parts[1:], parts[0]))
    return Responses(scores, lambda _: shares[1] if shares.size == 2 else shares, 0, decision)


def _adaboost(model: Any, given: Given) -> Responses:
    classes, weights = model.classes_, model.estimator_weights_[: len(model.estimators_)]
    votes = [_placed(respond(m, given).votes, m.classes_, classes) for m in model.estimators_]
    # A member gives 1 to its class, and shares -1 among the others.
    scores = (_mean(votes, weights) * len(classes) - 1) * (1 / (len(classes) - 1))
    return Responses(lone(scores), lambda scores: logistic(scores * (1 / (len(classes) - 1))))


def _adaboost_median(model: Any, given: Given) -> Responses:
    """The weighted median of the trees' values. Its rank among all leaves is found bit by bit."""
    members, weights = model.estimators_, model.estimator_weights_[: len(model.estimators_)]
    if type(members[0]) not in scikit_trees.READERS or not hasattr(members[0], "tree_"):
        raise UnsupportedError(f"AdaBoostRegressor of {type(members[0]).__name__}")
    values = [member.tree_.value[:, 0] for member in members]
    leaves = (each[m.tree_.children_left < 0] for each, m in zip(values, members, strict=True))
    levels = np.unique(np.concatenate(list(leaves)))
    ranks = Tensor.joined(
        [
            scikit_trees.sum_of_leaves([member], [1.0 * levels.searchsorted(each)], given.features)
            for member, each in zip(members, values, strict=True)
        ]
    )
    rank = Tensor({}, np.zeros(1))
    for bit in reversed(range(len(levels).bit_length())):
        below = activated(rank + (2**bit - 0.5) - ranks, step).mapped([weights / weights.sum()])
        rank += activated(0.5 - below, step) * 2**bit

    def level(ranks: Floats) -> Floats:
        return levels[np.clip(ranks.round(), 0, len(levels) - 1).astype(np.int64)]

    return Responses(activated(rank, level))


def _stacking(model: Any, given: Given) -> Responses:
    methods = [method for method in model.stack_method_ if method != "drop"]
    pairs = zip(model.estimators_, methods, strict=True)
    stacked = Tensor.joined([_confidence(member, given, [method])[0] for member, method in pairs])
    features = features_in(stacked, given.features[0])
    features += given.features if model.passthrough else []
    sparse = given.sparse and model.passthrough
    return respond(model.final_estimator_, replace(given, features=features, sparse=sparse))


def _calibrated(model: Any, given: Given) -> Responses:
    folds = [_calibrated_fold(fold, given) for fold in model.calibrated_classifiers_]
    responses = Responses.likeliest(_mean([link(shares) for shares, link in folds]))
    if len(folds) == 1 and folds[0][0].size > 1:
        # Neither dividing by their sum nor a softmax changes which is largest.
        return replace(responses, scores=folds[0][0])
    return responses


def _calibrated_fold(fold: Any, given: Given) -> tuple[Tensor, Callable[[Tensor], Tensor]]:
    """A score for each class, or for the second of two, and its link to probabilities."""
    scores, method = _confidence(fold.estimator, given, _MARGIN)
    if len(fold.estimator.classes_) != len(fold.classes):
        raise UnsupportedError("a calibration with a fold that lacks a class")
    if fold.method == "temperature":
        if method == "predict_proba" and scores.size == 1:
            scores = activated(scores, lambda p: log_of_share(p) - log_of_share(1 - p))
        elif method == "predict_proba":
            scores = activated(scores, log_of_share)
        elif scores.size == 1:
            scores *= 2
        return scores * fold.calibrators[0].beta_, logistic
    shares = [
        activated(scores[at] * -each.a_ - each.b_, expit)
        if fold.method == "sigmoid"
        else activated(scores[at], _interpolating(each))
        for at, each in enumerate(fold.calibrators)
    ]
    return shares[0] if len(shares) == 1 else Tensor.joined(shares), in_proportion


def _interpolating(isotonic: Any) -> Callable[[Floats], Floats]:
    return lambda values: np.interp(values, isotonic.X_thresholds_, isotonic.y_thresholds_)


def _thresholded(model: Any, given: Given) -> Responses:
    inner = getattr(model, "estimator_", model.estimator)
    methods = _MARGIN[::-1] if model.response_method == "auto" else [model.response_method]
    scores, method = _confidence(inner, given, methods)
    if isinstance(model, model_selection.TunedThresholdClassifierCV):
        threshold, positive = model.best_threshold_, model._curve_scorer._get_pos_label()
    else:
        threshold, positive = model.threshold, model.pos_label
    is_share = method == "predict_proba"
    threshold = 0.5 * is_share if threshold == "auto" else threshold
    responses = respond(inner, given)
    # A row at the threshold gets the positive class, which may be the first.
    tie = int(positive is None or positive != model.classes_[0])
    margin = crossing(scores, threshold if tie else is_share - threshold, tie)
    return Responses(margin, lambda _: responses.probabilities, tie, responses.decision_function)


def _one_against_rest(model: Any, given: Given) -> Responses:
    scores = [_confidence(member, given, _MARGIN) for member in model.estimators_]
    decision = scores[0][0] if len(scores) == 1 else Tensor.joined([each for each, _ in scores])

    def link(_: Tensor) -> Tensor:
        shares = [respond(member, given).probabilities for member in model.estimators_]
        return in_proportion(Tensor.joined(shares))

    if decision.size == 1 and scores[0][1] != "decision_function":
        return Responses(crossing(decision, 0.5), link)
    return Responses(decision, link)


def _one_against_one(model: Any, given: Given) -> Responses:
    later_wins = Tensor.joined([respond(member, given).votes[1] for member in model.estimators_])
    margins = Tensor.joined([_confidence(m, given, _MARGIN)[0] for m in model.estimators_])
    scores = pairwise_scores(later_wins, margins, len(model.classes_))
    if scores.size > 2:
        return Responses(scores)
    return Responses(later_wins, decision=scores[1])


def _output_code(model: Any, given: Given) -> Responses:
    """The nearest code. The square of the responses is the same for all."""
    margins = Tensor.joined([_confidence(m, given, _MARGIN)[0] for m in model.estimators_])
    return Responses(margins.dense(2 * model.code_book_, -(model.code_book_**2).sum(axis=1)))


def _constant(model: Any, _: Given) -> Responses:
    """The member of a multi-class wrapper that was trained on one class."""
    return Responses(Tensor({}, np.array(model.y_[:1], np.float64)), lambda shares: shares)


def _transformed_target(model: Any, given: Given) -> Responses:
    (value,) = features_in(respond(model.regressor_, given).scores, given.features[0])
    return Responses(tensor_of([inverse_of(model.transformer_, value)]))


def _selecting(model: Any, given: Given) -> Responses:
    return respond(model.estimator_, given.pick(model.get_support(indices=True)))


def _delegating(model: Any, given: Given) -> Responses:
    return respond(model.estimator_, given)


WRAPPERS: dict[type, Callable[[Any, Given], Responses]] = {
    calibration.CalibratedClassifierCV: _calibrated,
    compose.TransformedTargetRegressor: _transformed_target,
    ensemble.AdaBoostClassifier: _adaboost,
    ensemble.AdaBoostRegressor: _adaboost_median,
    ensemble.BaggingClassifier: _bagging,
    ensemble.BaggingRegressor: _bagging,
    ensemble.StackingClassifier: _stacking,
    ensemble.StackingRegressor: _stacking,
    ensemble.VotingClassifier: _voting,
    ensemble.VotingRegressor: _voting,
    feature_selection.RFE: _selecting,
    feature_selection.RFECV: _selecting,
    model_selection.FixedThresholdClassifier: _thresholded,
    model_selection.TunedThresholdClassifierCV: _thresholded,
    multiclass.OneVsOneClassifier: _one_against_one,
    multiclass.OneVsRestClassifier: _one_against_rest,
    multiclass.OutputCodeClassifier: _output_code,
    multiclass._ConstantPredictor: _constant,
    RANSACRegressor: _delegating,
    SelfTrainingClassifier: _delegating,
}
