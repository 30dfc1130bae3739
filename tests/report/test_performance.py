import json

import numpy as np
import pytest
from scipy import stats
from sklearn import metrics

from hdlgen.circuit import ClassOutput, ValueOutput
from hdlgen.report.performance import performance, performance_text

CLASSES = ClassOutput(("a", "b", "c"))


def test_scores_match_scikit_learn_and_scipy():
    targets, predicted = np.random.default_rng(0).choice(3, (2, 200), p=[0.7, 0.2, 0.1])
    result = performance(targets, predicted, CLASSES)
    assert result["confusion"] == metrics.confusion_matrix(targets, predicted).tolist()
    balanced = metrics.balanced_accuracy_score(targets, predicted)
    assert result["balanced_accuracy"] == pytest.approx(balanced)
    interval = stats.binomtest(int((targets == predicted).sum()), 200).proportion_ci(
        method="wilson"
    )
    assert result["accuracy_interval"] == pytest.approx(list(interval))
    for code, scores in enumerate(result["per_class"].values()):
        values, recalls, *_ = metrics.precision_recall_fscore_support(
            targets == code, predicted == code
        )
        ours = [scores[key] for key in ("npv", "ppv", "specificity", "sensitivity")]
        assert ours == pytest.approx([*values, *recalls])


def test_tiny_and_absent_classes():
    result = performance([0, 0, 1], [0, 0, 1], CLASSES)
    assert result["balanced_accuracy"] == 1 and result["balanced_accuracy_interval"][0] < 0.6
    assert result["per_class"]["c"]["recall"] is result["per_class"]["c"]["ppv_interval"] is None
    assert json.loads(json.dumps(result, allow_nan=False)) == result
    assert "n/a" in performance_text(result)
    assert performance([], [], CLASSES)["accuracy"] is None


@pytest.mark.parametrize(
    ("sizes", "recalls"), [((200, 8), (0.9, 0.7)), ((9, 9, 40), (0.95, 0.8, 0.6))]
)
def test_the_balanced_interval_covers_the_truth(sizes, recalls):
    rng, covered = np.random.default_rng(0), []
    targets = np.repeat(np.arange(len(sizes)), sizes)
    for _ in range(400):
        right = rng.random(len(targets)) < np.array(recalls)[targets]
        result = performance(targets, np.where(right, targets, (targets + 1) % 3), CLASSES)
        low, high = result["balanced_accuracy_interval"]
        covered.append(low <= np.mean(recalls) <= high)
    assert 0.91 < np.mean(covered) < 0.995


def test_values():
    result = performance([1, 2, 3, 4], [2, 4, 1.5, 3], ValueOutput())
    low, high = result["mean_absolute_error_interval"]
    assert 0 < low < 1.375 < high < 4
    assert "mean absolute error 1.375" in performance_text(result)
    assert "on 1 row;" in performance_text(performance([1], [2], ValueOutput()))
