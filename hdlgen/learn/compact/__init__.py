"""A network trained for hardware: few links, few bits on each, and weights that are shifts."""

import warnings
from collections.abc import Callable, Sequence
from math import log2

import numpy as np
from threadpoolctl import threadpool_limits

from hdlgen.circuit import Circuit, Codes
from hdlgen.circuit.learned import Learned, Reference
from hdlgen.data.dataset import Dataset
from hdlgen.data.encoders import Ranges, fit_encoding
from hdlgen.learn.compact.path import PruningPath
from hdlgen.learn.course import KNEE_GAIN, Course
from hdlgen.learn.lesson import Floats, Lesson, design_matrix, taught_lesson
from hdlgen.learn.setting_checks import require_count
from hdlgen.progress import log

__all__ = ["compact_family", "learn_compact"]

SIZES_WITHOUT_BUDGET = [4096 >> halvings for halvings in range(7)]
MOST_MADE_UP_ROWS, MOST_MADE_UP_CELLS = 150_000, 120_000_000
TEACHER_NEURONS = 256
SOFTENING = 0.7  # a power of the probabilities, since a network is too sure of its own rows


def compact_family(
    lesson: Lesson, *, seed: int, max_gates: int | None = None, hidden: Sequence[int] | None = None
) -> Callable[[int], Circuit]:
    """From an estimated size to the best network within it."""
    focus = SIZES_WITHOUT_BUDGET[0] if max_gates is None else max(max_gates, 250)
    if hidden is None:
        hidden = [min(max(32, focus // 250, 2 * len(lesson.output.classes)), 128)]
    return PruningPath(lesson, hidden, focus, seed).within


def learn_compact(
    data: Dataset,
    *,
    seed: int,
    max_gates: int | None = None,
    metric: str = "balanced_accuracy",
    ranges: Ranges | None = None,
    hidden: Sequence[int] | None = None,
) -> Learned:
    """The largest useful network within the budget, or without one the knee of the curve."""
    data.class_output("compact")
    for width in hidden or ():
        require_count("each width in --hidden", width, 1024)
    encoding = fit_encoding(data.features, ranges=ranges, image=data.image)
    with threadpool_limits(1):
        course = Course(data, encoding, metric, seed, {})
        if course.is_trial_final:
            log.info("training the float teacher")
            lesson, reference = _large_lesson(course.labelled(), seed)
        else:
            lesson, reference = course.final, course.reference
    within = compact_family(lesson, seed=seed, max_gates=max_gates, hidden=hidden)
    if max_gates is not None:
        return Learned(within(max_gates), reference, within)

    def merit(circuit: Circuit) -> float:
        score = lesson.expected_score(circuit.evaluate(lesson.codes))
        return score - KNEE_GAIN * log2(16 + circuit.estimate_ands())

    return Learned(max(map(within, SIZES_WITHOUT_BUDGET), key=merit), reference, within)


def _large_lesson(real: Lesson, seed: int) -> tuple[Lesson, Reference]:
    """With so many rows a wide network is the best quick teacher, and needs none held back."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.neural_network import MLPClassifier

    points = design_matrix(real.encoding, real.codes)
    centre, spread = points.mean(axis=0), np.maximum(points.std(axis=0), 0.5)
    network = MLPClassifier(
        (TEACHER_NEURONS,), alpha=0.01, learning_rate_init=0.002, max_iter=12, random_state=seed
    )
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        labels = real.probabilities.argmax(axis=1)
        network.fit((points - centre) / spread, labels, real.weights * len(real))

    def teacher(codes: Codes) -> Floats:
        shares = np.zeros((len(codes), len(real.output.classes)), np.float32)
        for rows in np.array_split(np.arange(len(codes)), len(codes) // 20_000 + 1):
            scaled = (design_matrix(real.encoding, codes[rows]) - centre) / spread
            shares[np.ix_(rows, network.classes_)] = network.predict_proba(scaled) ** SOFTENING
        return shares / shares.sum(axis=1, keepdims=True)

    made_up = min(MOST_MADE_UP_ROWS, MOST_MADE_UP_CELLS // real.codes.shape[1])
    reference = Reference(
        f"a network of {TEACHER_NEURONS} neurons",
        lambda rows: teacher(real.encoding.encode(rows)).argmax(axis=1),
    )
    return taught_lesson(real, teacher, made_up, seed), reference
