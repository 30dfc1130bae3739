from types import SimpleNamespace

import numpy as np
import pytest

from hdlgen.learn.distillation.distiller import KNEE_GAIN
from hdlgen.search.ranking import Evaluation, Margins, advantages, choose, margins
from tests.learn.rules.datasets import dataset_of


def evaluation_with(errors, expected, dataset):
    answers = dataset.probabilities.argmax(axis=1)
    answers[:errors] ^= 1
    return Evaluation(answers, dataset.expected_score(answers), expected)


@pytest.mark.parametrize(("rows", "winner"), [(40, 0), (4000, 1)])
def test_the_labels_overrule_the_teacher_only_where_they_are_enough(rows, winner):
    dataset = dataset_of(np.arange(rows), np.arange(rows) % 2)
    evaluations = [evaluation_with(rows // 40, 0.91, dataset), evaluation_with(0, 0.90, dataset)]
    assert np.argmax(advantages(evaluations, dataset)) == winner


def test_with_a_budget_a_tie_goes_to_the_smaller():
    assert choose([50, 200, 900], [0.90, 0.9495, 0.95], Margins()) == 1
    assert choose([50, 200, 900], [0.90, 0.9470, 0.95], Margins()) == 2


def test_without_a_budget_the_knee_is_chosen():
    assert (
        choose([50, 200, 900, 4000], [0.90, 0.947, 0.95, 0.952], Margins(doubling=KNEE_GAIN)) == 1
    )


@pytest.mark.parametrize(("rows", "winner"), [(50, 0), (5000, 1)])
def test_a_small_gain_pays_for_more_gates_only_where_the_rows_are_many(rows, winner):
    dataset = dataset_of(np.arange(rows), np.arange(rows) % 2)
    evaluations = [evaluation_with(round(rows * (1 - e)), e, dataset) for e in (0.8, 0.804)]
    distiller = SimpleNamespace(validation=dataset, labels_decide=False)
    scores, found = advantages(evaluations, dataset), margins(evaluations, distiller, True)
    assert choose([250, 4000], scores, found) == winner
