"""The classifier behind a front end: a teacher validated by group, and the table learners."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from sklearn.model_selection import StratifiedGroupKFold

from hdlgen.learn.api import Task, Within
from hdlgen.learn.compact.learner import compact_family
from hdlgen.learn.distillation.soft_dataset import SoftDataset, Teacher, distilled_dataset
from hdlgen.learn.distillation.teachers import Stacker, TeacherEnsemble
from hdlgen.learn.rules.gates import constant_circuit
from hdlgen.learn.rules.path import RegularisationPath
from hdlgen.learn.rules.problem import RuleProblem
from hdlgen.learn.rules.scorecard import Scorecard
from hdlgen.learn.rules.tree import DecisionTree
from hdlgen.learn.signal.kernels import Array
from hdlgen.parallel import parallel_map
from hdlgen.progress import log

FOLDS = 3
MEMBERS = ("extra trees", "network", "linear")
ROWS, TESTING_ROWS, SYNTHETIC_FOR_EACH_ROW = 20_000, 8_000, 100
LONGEST_RULE = 6
# Of classifiers whose agreement with the teacher is this close, the smallest is kept.
TIE = 0.001
# The sizes at which each kind of classifier is worth trying.
LARGEST_TREE, LARGEST_SCORECARD, SMALLEST_NETWORK = 600, 2000, 300


def learn_classifier(real: SoftDataset, clusters: Array, size: int, task: Task) -> Within:
    """The kind of classifier that follows the teacher best at this size, for every size."""
    log.info("training the float teachers")
    teacher = _teacher(real, clusters, task.seed)
    most = SYNTHETIC_FOR_EACH_ROW * len(real)
    rows = distilled_dataset(real, teacher, min(most, max(ROWS - len(real), len(real))), task.seed)

    def rules(search: type[Scorecard | DecisionTree]) -> Within:
        problem = RuleProblem(rows, task.costs, LONGEST_RULE)
        if not problem.candidates:
            return lambda _: constant_circuit(problem)
        return RegularisationPath(search(problem, task.seed)).within

    kinds: dict[str, Callable[[], Within]] = {}
    if size >= SMALLEST_NETWORK:
        kinds["network"] = partial(compact_family, rows, task.costs, seed=task.seed, max_gates=size)
    if size <= LARGEST_SCORECARD:
        kinds["scorecard"] = partial(rules, Scorecard)
    # A tree has no scores to move for a recall.
    if size <= LARGEST_TREE and not task.min_recall:
        kinds["tree"] = partial(rules, DecisionTree)
    if len(kinds) == 1:
        return kinds.popitem()[1]()
    fresh = distilled_dataset(real, teacher, min(most, TESTING_ROWS), task.seed + 1)

    def tried(kind: str) -> tuple[float, Within]:
        within = kinds[kind]()
        score = fresh.expected_score(within(size).evaluate(fresh.codes))
        log.info(
            "a %s of about %d gates agrees with the teacher on %.1f%%", kind, size, 100 * score
        )
        return score, within

    found = parallel_map(tried, kinds)
    best = max(score for score, _ in found)
    tied = [within for score, within in found if score >= best - TIE]
    return min(tied, key=lambda within: within(size).cost(task.costs))


def _teacher(real: SoftDataset, clusters: Array, seed: int) -> Teacher:
    """An ensemble whose members are weighed by how they do on groups that they have not seen."""
    targets = real.probabilities.argmax(axis=1)
    logits = np.zeros((len(MEMBERS), len(real), len(real.output.classes)), np.float32)
    for kept, held in _folds(targets, clusters):
        weights = real.weights[kept] / real.weights[kept].sum()
        own = replace(real, codes=real.codes[kept], probabilities=real.probabilities[kept])
        trial = TeacherEnsemble(replace(own, weights=weights), seed, MEMBERS)
        logits[:, held] = trial.log_probabilities(real.codes[held])
    fitted = Stacker.fitted(logits, targets, real.weights)
    # The rows are many but the groups few, so the weights are trusted only half way.
    stacker = replace(fitted, shares=(fitted.shares + fitted.shares.mean()) / 2)
    ensemble = TeacherEnsemble(real, seed, MEMBERS)
    return lambda codes: stacker.probabilities(ensemble.log_probabilities(codes))


def _folds(targets: Array, clusters: Array) -> list[tuple[Array, Array]]:
    """The kept and held rows of each fold, or no folds if one would lose a class."""
    counts = np.unique(targets, return_counts=True)[1]
    if counts.min() < FOLDS or len(np.unique(clusters)) < FOLDS:
        return []
    folds = list(StratifiedGroupKFold(FOLDS).split(targets, targets, clusters))
    is_whole = all(
        len(held) and len(np.unique(targets[kept])) == len(counts) for kept, held in folds
    )
    return folds if is_whole else []
