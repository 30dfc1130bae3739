"""Rules worth trying as a scorecard's next term, from the slope of its loss."""

from typing import NamedTuple

import numpy as np

from hdlgen.learn.distillation.soft_dataset import Floats
from hdlgen.learn.rules import formula as formulas
from hdlgen.learn.rules.formula import Formula, Objective, Prices
from hdlgen.learn.rules.problem import RuleProblem

# The quadratic model overshoots where a class is rare, so a first vote is kept to this score.
LARGEST_FIRST_VOTE = 4.0
GROWING_STEPS = 4


class Slopes(NamedTuple):
    """Each row's gradient and curvature in one class's score."""

    gradients: Floats
    curvatures: Floats


def new_rule(
    problem: RuleProblem,
    slopes: Slopes,
    sign: int,
    unit: float,
    prices: Prices,
    rng: np.random.Generator,
) -> Formula:
    """Grow a rule for or against a class from one literal, raising its vote as it narrows."""
    gradients, curvatures = sign * slopes.gradients, slopes.curvatures
    rows, binned = problem.all_rows, problem.binned
    # A random tilt toward narrower rules keeps one failed proposal from being made again.
    tilt = np.float32(rng.random() ** 2) * np.abs(gradients)
    tilted: Floats = gradients - tilt / np.float32(2)
    formula = formulas.best_literal(Objective(rows, tilted, binned, prices), rng)
    for step in range(GROWING_STEPS):
        values = problem.truth(formula)
        best_vote = (gradients @ values) / (curvatures @ values + 1e-12)
        vote = np.float32(np.clip(best_vote, unit, LARGEST_FIRST_VOTE))
        objective = Objective(rows, vote * (gradients - vote / 2 * curvatures), binned, prices)
        if step == 0 and rng.random() < 0.5:
            formula = formulas.lengthen(formula, 0, objective, rng)[0]
            continue
        tries = min(len(formula), 5)
        formula, gain = formulas.improve(formula, objective, tries, rng)
        if gain <= 0 and step:
            break
    return formula
