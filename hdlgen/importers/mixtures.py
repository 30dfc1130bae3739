"""Between a model's features and a network's tensors, so that trees and sums feed each other."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from hdlgen.errors import InputError
from hdlgen.importers.ensemble import Ensemble, FloatTree
from hdlgen.importers.features import Feature, Floats
from hdlgen.importers.model import Model, UnsupportedError
from hdlgen.importers.network import (
    Convolved,
    Inputs,
    Network,
    Trees,
    Winner,
    lone_classes,
    step,
)
from hdlgen.importers.operators import activated
from hdlgen.importers.tensors import Tensor

# Training rows often lie on a tree's thresholds, where only float rounding keeps a sum on its side.
# So a threshold on a sum moves away from them, by this share of that feature's thresholds' range.
THRESHOLD_MARGIN = 1e-5

_POINTS = np.outer([-1, 1], np.exp2(np.arange(-20.3, 40))).ravel()


def tensor_of(features: Sequence[Feature]) -> Tensor:
    plain = [feature for feature in features if feature.mixture is None]
    parts = [Tensor.of(Inputs(tuple(plain)))] * bool(plain)
    parts += [_stepped(f.mixture, f) for f in features if f.mixture is not None]
    order = np.argsort([feature.mixture is not None for feature in features], kind="stable")
    return Tensor.joined(parts).take(np.argsort(order))


def _stepped(mixture: Tensor, feature: Feature) -> Tensor:
    """The mixture after the feature's steps, which are mostly a scaler's or a cast."""
    values, (near, low, high) = feature.read(_POINTS), feature.read(np.array([1e-30, -1e12, 1e12]))
    if np.isfinite([*values, near, low, high]).all():
        slope = (high - low) / 2e12
        errors = np.abs(near + slope * _POINTS - values)
        if (errors <= 1e-6 * (np.abs(slope * _POINTS) + abs(near))).all():
            return mixture * slope + near
    return activated(mixture, feature.read)


def features_in(tensor: Tensor, like: Feature) -> list[Feature]:
    """A feature for each entry. Messages about it name the column of `like`."""
    flat, kind = tensor.reshape(-1), np.dtype(np.float64)
    return [Feature(like.column, kind, plain=False, mixture=flat[at]) for at in range(flat.size)]


def columns_behind(features: Sequence[Feature]) -> Sequence[Feature]:
    """The features of single columns that these are made of."""
    has_mixtures = any(feature.mixture is not None for feature in features)
    return list(Network(tensor_of(features)).features) if has_mixtures else features


def scores_of(model: Model) -> Tensor:
    if isinstance(model.core, Network):
        return model.core.output
    trees = model.core.trees
    if any(feature.mixture is not None for feature in model.features):
        trees = tuple(_with_margins(model.core, model.features))
    ensemble = Ensemble(trees, model.core.biases)
    return Tensor.of(Trees(tensor_of(model.features), model.features, ensemble))


def _with_margins(ensemble: Ensemble, features: Sequence[Feature]) -> Iterable[FloatTree]:
    margins = np.zeros(len(features))
    for index, numbers in ensemble.thresholds():
        numbers = numbers[np.abs(numbers) < 1e30]
        if features[index].mixture is not None and len(numbers):
            margins[index] = THRESHOLD_MARGIN * (np.ptp(numbers) or abs(numbers[0]))
    for tree in ensemble.trees:
        if any(features[tree.feature[node]].mixture is not None for node in tree.members):
            raise UnsupportedError("a tree that reads a sum of columns as a category")
        thresholds, at = np.array(tree.threshold, np.float64), tree.splits
        # XGBoost's `x < t` has become `x <= just below t`.
        above = np.nextafter(np.clip(thresholds[at], -1e30, 1e30), np.inf)
        signs = np.where(above == above.astype(np.float32), -1, 1)
        thresholds[at] += signs * margins[tree.feature[at]]
        yield replace(tree, threshold=thresholds)


def model_of(scores: Tensor, tie: int = 0) -> Model:
    """The model with these scores: an ensemble where that is enough, or else a network."""
    if not scores.terms:
        raise UnsupportedError("a model whose output doesn't depend on its inputs")
    if trees := _merged(scores):
        if all(feature.mixture is None for feature in trees.features):
            return Model(trees.features, trees.ensemble, tie)
        scores = Tensor.of(trees)
    network = Network(scores)
    numbers: list[Any] = [node.weights for node in network.nodes if isinstance(node, Convolved)]
    for tensor in network.tensors:
        numbers += [tensor.constants, *(matrix.data for matrix in tensor.terms.values())]
    if not all(np.isfinite(part).all() for part in numbers):
        raise InputError("some of the model's weights are NaN or infinite; train it again")
    return Model(list(network.features), network, tie)


def _merged(scores: Tensor) -> Trees | None:
    """One ensemble with these scores, if they are sums of trees alone."""
    nodes = [node for node in scores.terms if isinstance(node, Trees)]
    if len(nodes) < max(1, len(scores.terms)):
        return None
    if scores.is_all_of(nodes[0]):
        return nodes[0]
    features = list(dict.fromkeys(feature for node in nodes for feature in node.features))
    places = {feature: place for place, feature in enumerate(features)}
    trees, biases = [], scores.constants.ravel()
    for node in nodes:
        matrix, moved = scores.terms[node].toarray(), np.array([places[f] for f in node.features])
        biases = biases + matrix @ node.ensemble.biases
        for tree in node.ensemble.trees:
            if len(used := np.flatnonzero(matrix[:, tree.scores].any(axis=1))):
                values = tree.values @ matrix[used[0] : used[-1] + 1, tree.scores].T
                tested = moved[np.where(tree.left < 0, 0, tree.feature)]
                trees.append(replace(tree, feature=tested, values=values, first_score=int(used[0])))
    return Trees(tensor_of(features), features, Ensemble(tuple(trees), biases))


def votes(scores: Tensor, tie: int = 0) -> Tensor:
    """A bit for each class, which is 1 for the one that these scores give."""
    trees = _merged(scores)
    if trees and len(trees.ensemble.trees) == 1:
        # A lone tree's leaves can hold its votes. Two classes need only the second's.
        each: Floats = np.eye(max(2, scores.size))[lone_classes(trees.ensemble, tie)]
        each = each[:, 1:] if each.shape[1] == 2 else each
        tree = replace(trees.ensemble.trees[0], values=each, first_score=0)
        bits = Tensor.of(replace(trees, ensemble=Ensemble((tree,), np.zeros(each.shape[1]))))
    elif scores.size == 1 and not (trees or tie):
        bits = activated(scores, step)
    else:
        bits = Tensor.of(Winner(Tensor.of(trees) if trees else scores, tie))
    return Tensor.joined([1 - bits[-1], bits[-1]]) if scores.size <= 2 else bits
