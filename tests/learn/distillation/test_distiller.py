"""What the validation fold may and may not reach, and what the students are given."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from hdlgen.data.arrays import dataset_from_arrays
from hdlgen.data.encoders import fit_encoding
from hdlgen.learn.distillation import distiller as distiller_module
from hdlgen.learn.distillation.distiller import Distiller
from hdlgen.learn.distillation.teachers import Stacker


@pytest.fixture(autouse=True)
def _little_work(monkeypatch):
    monkeypatch.setattr(distiller_module, "MEMBERS", ("kernel", "linear"))
    for name in ("TRIAL_ROWS", "FINAL_ROWS", "SOFT_VALIDATION_ROWS"):
        monkeypatch.setattr(distiller_module, name, 2000)


def table(counts=(120, 60, 20)):
    rng, labels = np.random.default_rng(0), np.repeat(np.arange(len(counts)), counts)
    cells = pd.DataFrame(rng.normal(labels[:, None], 1, (len(labels), 3))).add_prefix("x")
    cells["colour"] = rng.choice(["red", "green", "blue"], len(labels))
    return dataset_from_arrays(cells.assign(x2=cells.x2.mask(cells.x0 > 2)), labels)


def distiller_of(data, metric="balanced_accuracy", floors=None, teacher=None):
    encoding = fit_encoding(table().features)
    return Distiller(data, encoding, metric, 0, floors or {}, teacher)


def class_weights(dataset):
    return dataset.weights @ dataset.probabilities


@pytest.fixture
def twins(monkeypatch):
    """Two distillers with one split, whose validation rows differ in cells and in labels."""
    data = table()
    one = distiller_of(data)
    monkeypatch.setattr(
        distiller_module, "hold_out", lambda *_: (one.training_rows, one.validation_rows)
    )
    cells, labels = np.arange(len(data)), data.targets.copy()
    cells[one.validation_rows] = one.training_rows[: len(one.validation_rows)]
    labels[one.validation_rows] = labels[one.validation_rows][::-1]
    return one, distiller_of(replace(data.take(cells), targets=labels))


def test_no_validation_row_reaches_a_trial_model_or_a_synthetic_row(twins):
    one, other = twins
    assert np.array_equal(one.trial.codes, other.trial.codes)
    assert np.array_equal(one.trial.weights, other.trial.weights)
    logits = [twin._trial_ensemble.log_probabilities(one.codes) for twin in twins]
    assert np.array_equal(*logits)
    # The final set is meant to have every row, which shows that the twins do differ.
    assert not np.array_equal(one.final.codes[len(one.data) :], other.final.codes[len(one.data) :])


def test_the_validation_fold_reaches_the_soft_labels_only_through_the_stacker(twins, monkeypatch):
    one, other = twins
    assert not np.allclose(one.trial.probabilities, other.trial.probabilities)
    monkeypatch.setattr(Stacker, "fitted", lambda *_: one._stacker)
    assert np.array_equal(one.trial.probabilities, distiller_of(other.data).trial.probabilities)


def test_a_users_teacher_sees_no_validation_row_while_labelling_the_trial_set():
    data, seen = table(), []
    marked = data.features.assign(colour="red")
    marked.loc[distiller_of(data).validation_rows, "colour"] = "blue"

    def teacher(rows):
        seen.extend(rows.colour)
        return np.full((len(rows), 3), 1 / 3)

    distiller = distiller_of(replace(data, features=marked), teacher=teacher)
    assert len(distiller.trial) == len(seen) and set(seen) == {"red"}
    assert len(distiller.final) and set(seen) == {"red", "blue"}


@pytest.mark.parametrize("most_rows", [1000, 150])
def test_each_group_stays_on_one_side(most_rows, monkeypatch):
    monkeypatch.setattr(distiller_module, "MOST_ROWS", most_rows)
    distiller = distiller_of(replace(table(), groups=np.random.default_rng(0).integers(0, 30, 200)))
    training, validation = distiller.training_rows, distiller.validation_rows
    assert sorted([*training, *validation]) == list(range(min(200, most_rows)))
    assert len(validation) > 15
    assert set(distiller.data.groups[training]).isdisjoint(distiller.data.groups[validation])


@pytest.mark.parametrize("name", ["trial", "final", "soft_validation"])
def test_rows_weights_and_soft_labels_are_sound(name):
    distiller = distiller_of(table())
    dataset = getattr(distiller, name)
    assert len(dataset) >= 2000
    assert dataset.weights.min() > 0 and dataset.weights.sum() == pytest.approx(1)
    assert dataset.probabilities.min() >= 0 and np.allclose(dataset.probabilities.sum(axis=1), 1)
    assert (dataset.codes >= distiller.codes.min(axis=0)).all()
    assert (dataset.codes <= distiller.codes.max(axis=0)).all()
    # The first column grows with the class, in the synthetic rows too.
    means = dataset.codes[:, 0] @ dataset.probabilities / dataset.probabilities.sum(axis=0)
    assert (np.diff(means) > 0).all()


@pytest.mark.parametrize("metric", ["accuracy", "balanced_accuracy"])
def test_the_weights_give_the_metric(metric):
    from sklearn import metrics

    data, predictions = table(), np.random.default_rng(0).choice(3, 200, p=[0.7, 0.2, 0.1])
    expected = getattr(metrics, f"{metric}_score")(data.targets, predictions)
    score = distiller_of(data, metric).labelled().expected_score(predictions)
    assert score == pytest.approx(expected)


def test_a_recall_floor_makes_its_class_weigh_more():
    plain, floored = (distiller_of(table(), floors=floors).trial for floors in ({}, {1: 0.95}))
    assert class_weights(floored)[1] > 1.3 * class_weights(plain)[1]
    assert floored.weights.sum() == pytest.approx(1)


def test_rare_classes_keep_their_rows_and_their_weight(monkeypatch):
    monkeypatch.setattr(distiller_module, "MOST_ROWS", 100)
    distiller = distiller_of(table((300, 7, 1)), "accuracy")
    assert np.bincount(distiller.data.targets).tolist() == [92, 7, 1]
    assert set(distiller.data.targets[distiller.training_rows]) == {0, 1, 2}
    assert class_weights(distiller.labelled()) == pytest.approx(np.array([300, 7, 1]) / 308)


def test_the_stacker_trusts_the_member_that_is_right():
    rng = np.random.default_rng(0)
    targets = rng.integers(0, 2, 500)
    logits = np.log(0.1 + 0.8 * np.eye(2)[[rng.integers(0, 2, 500), targets]])
    stacker = Stacker.fitted(logits, targets, np.ones(500))
    assert stacker.shares[1] > 3 * stacker.shares[0]
    assert np.array_equal(stacker.probabilities(logits).argmax(axis=1), targets)


def test_a_table_of_bits_is_a_boolean_function_at_any_number_of_rows():
    bits = np.random.default_rng(0).integers(0, 2, (60_000, 3))
    data = dataset_from_arrays(bits, bits[:, 0] ^ bits[:, 1])
    distiller = Distiller(data, fit_encoding(data.features), "accuracy", 0, {})
    assert distiller.is_trial_final and distiller.labels_decide


def test_synthetic_rows_follow_a_column_through_its_decades():
    load = 10 ** np.random.default_rng(0).uniform(1, 7, (300, 1))
    data = dataset_from_arrays(load, load[:, 0] > 200)
    encoding = fit_encoding(data.features, bits=10)
    codes = Distiller(data, encoding, "accuracy", 0, {}).final.codes[300:, 0]
    counts, _ = np.histogram(codes, [encoding.columns[0].code(10**n) for n in range(1, 8)])
    assert counts.min() > len(codes) / 12
