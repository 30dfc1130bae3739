"""A network trained for hardware: few links, few bits on each, and weights that are shifts."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from math import log2

import numpy as np
from scipy.special import softmax
from threadpoolctl import threadpool_limits

from hdlgen.circuit import Circuit, Codes
from hdlgen.circuit.learned import Learned, Reference
from hdlgen.data.dataset import Dataset
from hdlgen.data.encoders import Ranges, fit_encoding
from hdlgen.learn.compact.path import PruningPath
from hdlgen.learn.course import Course
from hdlgen.learn.lesson import Floats, Lesson, taught_lesson
from hdlgen.learn.setting_checks import require_count
from hdlgen.learn.teachers import Panel

__all__ = ["compact_family", "learn_compact"]

SIZES_WITHOUT_BUDGET = [4096 >> halvings for halvings in range(7)]
# With no budget, doubling the gates must gain this much.
KNEE_GAIN = 0.004
MOST_MADE_UP_ROWS, MOST_MADE_UP_CELLS = 150_000, 120_000_000
TEMPERATURE = 1.4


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
        lesson, reference = _lesson(Course(data, encoding, metric, seed, {}))
    within = compact_family(lesson, seed=seed, max_gates=max_gates, hidden=hidden)
    if max_gates is not None:
        return Learned(within(max_gates), reference, within)

    def merit(circuit: Circuit) -> float:
        score = lesson.expected_score(circuit.evaluate(lesson.codes))
        return score - KNEE_GAIN * log2(16 + circuit.estimate_ands())

    return Learned(max(map(within, SIZES_WITHOUT_BUDGET), key=merit), reference, within)


def _lesson(course: Course) -> tuple[Lesson, Reference]:
    """On a large table, many rows from one quick teacher beat a few from the whole ensemble."""
    if not course.is_trial_final:
        return course.final, course.reference
    real = course.labelled()
    panel = Panel(real, course.seed, ["network"])

    def teacher(codes: Codes) -> Floats:
        return softmax(panel.opinions(codes)[0] / TEMPERATURE, axis=1)

    if 0 <= real.codes.min() <= real.codes.max() < 256:
        real = replace(real, codes=real.codes.astype(np.uint8))
    made_up = min(MOST_MADE_UP_ROWS, MOST_MADE_UP_CELLS // real.codes.shape[1])
    reference = Reference(
        "a network of 100 neurons", lambda rows: teacher(real.encoding.encode(rows)).argmax(axis=1)
    )
    return taught_lesson(real, teacher, made_up, course.seed), reference
