"""The tree blocks against scikit-learn's own trees."""

import numpy as np
import pytest
from sklearn.base import clone

from hdlgen.circuit import Builder, TreeCascade
from hdlgen.learn.paper.forests import MOST_CLASSES, Forests, TreeInputs, pooled, to_tree
from hdlgen.learn.paper.scheme import Scheme
from tests.samples import encoding_of


def taught(bits, fraction, way, **settings):
    """Random signed codes, a neuron learned from them, and the forests that it was made from."""
    scheme, rng, fitted = Scheme(bits, fraction), np.random.default_rng(0), []
    inputs = rng.integers(scheme.codes.low, scheme.codes.high + 1, (300, 3))
    targets = (inputs[:, 0] + inputs[:, 1]) // 2

    class Recording(Forests):
        def fit(self, seen_inputs, labels):
            fitted.append((super().fit(seen_inputs, labels), seen_inputs.points))
            return fitted[-1][0]

    builder = Builder(encoding_of(dict.fromkeys("abc", scheme.codes)))
    wire = getattr(Recording(scheme, rng, **settings), way)(
        builder, "n", [0, 1, 2], inputs, targets
    )
    return builder.trace(inputs)[wire], fitted, scheme


@pytest.mark.parametrize("quant", [(6, 4), (32, 16)])
def test_word_wise_takes_the_first_most_certain_tree(quant):
    got, [(forest, rows)], scheme = taught(*quant, "word_wise", trees=3, depth=6)
    shares = np.array([tree.predict_proba(rows) for tree in forest])
    winners = np.floor(shares.max(axis=2) * scheme.one).argmax(axis=0)
    expected = forest.classes_[shares.argmax(axis=2)[winners, np.arange(len(rows))]]
    assert got.min() < 0 and (got % 2**scheme.bits == expected).all()


@pytest.mark.parametrize("tie", [0, 1])
def test_bitwise_sums_the_trees_probabilities(tie):
    got, fitted, scheme = taught(5, 2, "bitwise", trees=2, depth=2, tie=tie)
    ties = 0
    for bit, (forest, rows) in enumerate(fitted):
        zero, one = sum(np.floor(tree.predict_proba(rows) * scheme.one) for tree in forest).T
        assert (got >> bit & 1 == np.where(zero == one, tie, one > zero)).all()
        ties += (zero == one).sum()
    assert len(fitted) == 5 and ties


def test_unseen_codes_fall_on_the_same_side_as_in_scikit_learn():
    rng = np.random.default_rng(1)
    seen, unseen = rng.integers(0, 200, (60, 2)), rng.integers(0, 200, (3000, 2))
    labels, seen_inputs = seen.sum(axis=1) // 40, TreeInputs(seen)
    forest = Forests(Scheme(9, 3), rng, trees=3, depth=8).fit(seen_inputs, labels)
    for tree, own in zip(forest, clone(forest).fit(seen, labels), strict=True):
        block = TreeCascade((to_tree(tree, seen_inputs, lambda shares: [shares.argmax()]),))
        assert (block.evaluate(unseen.T)[0] == own.predict(unseen)).all()


def test_inverse_weighting_gives_each_code_the_same_say():
    rng, labels = np.random.default_rng(0), np.repeat([0, 1], [950, 50])
    seen_inputs = TreeInputs(np.zeros((1000, 1), int))
    shares = [
        Forests(Scheme(7, 3), rng, 4, 2, inverse)
        .fit(seen_inputs, labels)
        .predict_proba([[0]])[0, 1]
        for inverse in (True, False)
    ]
    assert shares == pytest.approx([0.5, 0.05], abs=0.06)


def test_only_a_wide_scheme_pools_its_codes():
    few, many = np.arange(MOST_CLASSES), np.arange(5000) * 3
    assert (pooled(few) == few).all()
    assert len(set(pooled(many))) <= MOST_CLASSES + 1 and pooled(many)[0] == 0
    assert np.abs(pooled(many) - many).max() <= 15
