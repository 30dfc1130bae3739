"""The method `score`."""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from hdlgen.circuit import Circuit, ClassOutput
from hdlgen.circuit.points import SCORE, score_lines
from hdlgen.data.encoders import fit_encoding
from hdlgen.data.splits import folds
from hdlgen.errors import InputError, listed, option
from hdlgen.learn.api import Learned, Reference, Task, Trial, encode_without
from hdlgen.learn.score.fitting import Effort, ScoreFitter
from hdlgen.learn.score.settings import FOLDS, ScoreSettings
from hdlgen.learn.score.teacher import additive_teacher
from hdlgen.progress import log, track

PORT_BITS = 10
THOROUGH, QUICK = Effort(12, 8000), Effort(1, 2500)
# A few dozen parameters learn nothing more from rows beyond these.
MOST_ROWS, MOST_CELLS, FEWEST_ROWS = 40_000, 2_000_000, 4_000


def learn_score(task: Task, settings: ScoreSettings) -> Learned:
    data = task.data
    positive = _positive_class(data.class_output(SCORE), data.targets, settings.positive)
    encoding = fit_encoding(
        data.features, bits=PORT_BITS, ranges=task.ranges, edges=task.edges, output_port=SCORE
    )
    codes = encode_without(encoding, data.features, task.unaffordable)
    most_rows = int(np.clip(MOST_CELLS // codes.shape[1], FEWEST_ROWS, MOST_ROWS))
    is_positive = data.targets == positive

    def fitter(rows: NDArray[np.int64], effort: Effort) -> ScoreFitter:
        rows = rows[_subsample(is_positive[rows], most_rows, task.seed)]
        return ScoreFitter(
            task, settings, encoding, positive, codes[rows], is_positive[rows], effort
        )

    final = fitter(np.arange(len(data)), THOROUGH)
    parts = [(fitter(kept, QUICK), kept, held) for kept, held in folds(data, FOLDS, task.seed)]

    @cache
    def trials(lines: int) -> list[Trial]:
        log.info("learning the score again in %d folds, to calibrate it", len(parts))
        with threadpool_limits(1):
            return [
                Trial(data.take(held), fold.circuit(lines), data.take(kept))
                for fold, kept, held in track(parts, "folds")
            ]

    @cache
    def within(size: float) -> Circuit:
        with threadpool_limits(1):  # sums split among threads round differently
            is_ample = size >= best.cost(task.costs)
            return best if is_ample else final.circuit(settings.max_conditions, size)

    with threadpool_limits(1):
        best = final.circuit(settings.max_conditions)
        teacher = additive_teacher(encoding, final.codes, final.is_positive.astype(np.int64))
    cutoff = 0.5 if task.metric == "accuracy" else final.is_positive.mean()

    def predict(rows: Any) -> NDArray[np.int64]:
        risks = teacher(encode_without(encoding, rows, task.unaffordable))[:, 1]
        return np.where(risks >= cutoff, positive, 1 - positive)

    return Learned(
        best,
        Reference("additive logistic model", predict),
        within,
        trials=lambda circuit: trials(len(score_lines(circuit))),
    )


def _positive_class(output: ClassOutput, targets: NDArray[Any], named: str | None) -> int:
    if len(output.classes) != 2:
        raise InputError(
            f"{option('method', SCORE)} needs two classes, but there are {len(output.classes)}: "
            f"{listed(output.names, 6)}. Join them into two, or use {option('method', 'rules')}"
        )
    if len(set(targets)) < 2:
        raise InputError(f"{option('method', SCORE)} needs training rows of both classes")
    rarer = int((targets == 1).sum() <= (targets == 0).sum())
    return rarer if named is None else output.index(named)


def _subsample(is_positive: NDArray[np.bool_], most: int, seed: int) -> NDArray[np.int64]:
    """At most this many rows, with the classes in their proportions, and some rows of each."""
    rng, share = np.random.default_rng(seed), min(1, most / len(is_positive))
    classes = (np.flatnonzero(is_positive), np.flatnonzero(~is_positive))
    kept = [rng.permutation(rows)[: int(np.ceil(share * len(rows)))] for rows in classes]
    return np.sort(np.concatenate(kept))
