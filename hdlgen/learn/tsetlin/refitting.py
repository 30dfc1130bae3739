"""Compiled coordinate descent on the weights of chosen clauses.

The loss is cross-entropy for classes and half the squared error for a value. Each step moves one
weight together with its sum's bias, since a clause that is often true acts much like a bias.
"""

from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Indices = NDArray[np.int64]

RIDGE = 1.0
LONGEST_STEP = 2.0
ANY_WEIGHT = np.zeros(0)

_compiled = njit(cache=True, fastmath=True, error_model="numpy")
# A separate copy of a fastmath callee could round differently in the run that compiles it.
_inlined = njit(inline="always")


class Problem(NamedTuple):
    truth: NDArray[np.uint8]  # by clause and row
    goals: Floats  # by sum and row: 1 for the row's class, or its standardised value
    importance: Floats  # of each row
    classes: bool


class Fit(NamedTuple):
    """`outputs` are by sum and row: the sums, or their exponentials, which add up to `totals`."""

    biases: Floats
    outputs: Floats
    totals: Floats


def start_fit(problem: Problem, terms: Indices, weights: Floats, biases: Floats) -> Fit:
    """`terms` are (clause, sum) pairs."""
    outputs = _scores(problem, terms, weights, biases)
    if problem.classes:
        outputs = np.exp(np.maximum(outputs - outputs.max(axis=0), -200))
    return Fit(biases.copy(), outputs, outputs.sum(axis=0))


def loss(problem: Problem, fit: Fit) -> float:
    if problem.classes:
        each = -np.log((problem.goals * fit.outputs).sum(axis=0) / fit.totals)
    else:
        each = (fit.outputs[0] - problem.goals[0]) ** 2 / 2
    return float((each * problem.importance).sum())


def slopes(problem: Problem, fit: Fit) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """The loss's first and second derivatives, by sum and row."""
    guess = fit.outputs / fit.totals if problem.classes else fit.outputs
    curvature = guess * (1 - guess) if problem.classes else np.ones_like(guess)
    first, second = (guess - problem.goals) * problem.importance, curvature * problem.importance
    return first.astype(np.float32), second.astype(np.float32)


def best_unit(sizes: Floats, allowed: Floats) -> float:
    """The worth of one vote that leaves these weights closest to the allowed multiples."""
    if not sizes.any():
        return 1e-3
    units = sizes.max() / allowed[-1] * 2.0 ** np.linspace(-3, 0.25, 27)
    errors = [(np.abs(sizes[:, None] - unit * allowed).min(axis=1) ** 2).sum() for unit in units]
    return float(units[np.argmin(errors)])


@_compiled
def _scores(problem: Problem, terms: Indices, weights: Floats, biases: Floats) -> Floats:
    scores = np.zeros(problem.goals.shape) + biases.reshape(-1, 1)
    for term in range(len(terms)):
        truth, score = problem.truth[terms[term, 0]], scores[terms[term, 1]]
        for row in range(len(truth)):
            score[row] += weights[term] * truth[row]
    return scores


@_compiled
def gains(
    problem: Problem, terms: Indices, first: NDArray[np.float32], second: NDArray[np.float32]
) -> Floats:
    """How much each term would lower the loss if it were added."""
    result = np.empty(len(terms))
    all_slope, all_curve = first.sum(axis=1), second.sum(axis=1) + RIDGE
    for term in range(len(terms)):
        truth, side = problem.truth[terms[term, 0]], terms[term, 1]
        firsts, seconds = first[side], second[side]
        slope = curve = np.float32(0)
        for row in range(len(truth)):
            slope += firsts[row] * np.float32(truth[row])
            curve += seconds[row] * np.float32(truth[row])
        share = curve / all_curve[side]
        pull, stiffness = abs(slope - share * all_slope[side]), curve * (1 - share) + RIDGE
        step = min(pull / stiffness, LONGEST_STEP)
        result[term] = step * (pull - step * stiffness / 2)
    return result


@_inlined
def _moments(
    problem: Problem, fit: Fit, clause: int, side: int
) -> tuple[float, float, float, float]:
    """The derivatives summed over the clause's rows, and over all rows."""
    truth, outputs, goals = problem.truth[clause], fit.outputs[side], problem.goals[side]
    slope = curve = all_slope = all_curve = 0.0
    for row in range(len(truth)):
        guess = outputs[row] / fit.totals[row] if problem.classes else outputs[row]
        first = (guess - goals[row]) * problem.importance[row]
        second = (guess * (1 - guess) if problem.classes else 1.0) * problem.importance[row]
        slope, curve = slope + first * truth[row], curve + second * truth[row]
        all_slope, all_curve = all_slope + first, all_curve + second
    return slope, curve, all_slope, all_curve + RIDGE


@_inlined
def _move(problem: Problem, fit: Fit, clause: int, side: int, step: float, lift: float) -> None:
    truth, outputs, totals = problem.truth[clause], fit.outputs[side], fit.totals
    fit.biases[side] += lift
    if not problem.classes:
        for row in range(len(truth)):
            outputs[row] += lift + step * truth[row]
        return
    if_true, if_false = np.exp(lift + step) - 1, np.exp(lift) - 1
    for row in range(len(truth)):
        change = outputs[row] * (if_true if truth[row] else if_false)
        outputs[row] += change
        totals[row] += change


@_compiled
def sweep(problem: Problem, fit: Fit, terms: Indices, weights: Floats, allowed: Floats) -> None:
    """Give each weight a Newton step, to the nearest of the `allowed` values if there are any."""
    for term in range(len(terms)):
        clause, side = terms[term, 0], terms[term, 1]
        slope, curve, all_slope, all_curve = _moments(problem, fit, clause, side)
        share = curve / all_curve
        pull = share * all_slope - slope - RIDGE * weights[term]
        step = min(max(pull / (curve * (1 - share) + RIDGE), -LONGEST_STEP), LONGEST_STEP)
        if len(allowed):
            step = allowed[np.argmin(np.abs(allowed - weights[term] - step))] - weights[term]
        lift = min(max(-all_slope / all_curve - share * step, -LONGEST_STEP), LONGEST_STEP)
        weights[term] += step
        _move(problem, fit, clause, side, step, lift)
