"""A score's table from total to risk, with intervals."""

import numpy as np
from scipy.optimize import isotonic_regression
from scipy.special import expit, ndtri

from hdlgen.circuit import Circuit, Codes
from hdlgen.circuit.calibration import RiskTable
from hdlgen.circuit.points import SCORE, cutoff, possible_totals
from hdlgen.data.dataset import Dataset
from hdlgen.learn.logistic import Floats, fit_logistic

# The log-odds rise by the same amount with each point, give or take this much at each total.
DEPARTURE = 0.25
# Rows that the totals separate cleanly would otherwise give an endless slope.
SLOPE_RIDGE = 0.25


def risk_table(
    circuit: Circuit, rows: Dataset, codes: Codes, labels: Floats, shrinkage: float
) -> RiskTable:
    """`shrinkage` is the factor by which these rows' log-odds overstate those of new rows."""
    totals, positive = np.array(possible_totals(circuit)), cutoff(circuit)[1]
    places, is_case = np.searchsorted(totals, circuit.evaluate(codes, SCORE)), labels[:, positive]
    counts = np.bincount(places, minlength=len(totals))
    cases = np.bincount(places, is_case, len(totals))
    centred = totals - np.average(totals, weights=counts)
    design = np.column_stack([np.ones(len(totals)), centred, np.eye(len(totals))])
    ridge = np.array([0.01, SLOPE_RIDGE, *[DEPARTURE**-2] * len(totals)])
    fitted = design @ fit_logistic(design, cases, counts - cases, ridge)
    residuals = is_case - expit(fitted)[places]
    worth = 1 / _design_effect(residuals, rows)
    fitted = design @ fit_logistic(design, worth * cases, worth * (counts - cases), ridge)

    logits = _with_mean(shrinkage * fitted, counts, cases.sum() / counts.sum())
    information = worth * counts * expit(fitted) * expit(-fitted)
    covariance = np.linalg.inv((design.T * information) @ design + np.diag(ridge))
    variances = ((design @ covariance) * design).sum(axis=1)
    logits = isotonic_regression(logits, weights=1 / variances).x
    # The shrinkage is an estimate too, so half of what it moved counts as error.
    reach = ndtri(0.975) * np.sqrt(variances + ((logits - fitted) / 2) ** 2)
    risks, lows, highs = (
        tuple(expit(ends).round(6).tolist()) for ends in (logits, logits - reach, logits + reach)
    )
    return RiskTable(
        positive=positive,
        totals=tuple(totals.tolist()),
        risks=risks,
        lows=lows,
        highs=highs,
        rows=tuple(counts.tolist()),
    )


def _with_mean(logits: Floats, counts: Codes, share: float) -> Floats:
    """The log-odds, moved together so that the rows' mean risk is the share of cases."""
    for _ in range(20):
        risks = expit(logits)
        step = (counts @ (share - risks)) / (counts @ (risks * (1 - risks)) + 1e-9)
        logits = logits + np.clip(step, -1, 1)
    return logits


def _design_effect(residuals: Floats, rows: Dataset) -> float:
    """How many rows say as much as one independent row would, since a group's rows are alike."""
    if rows.groups is None:
        return 1.0
    by_group = np.bincount(np.unique(rows.groups, return_inverse=True)[1], residuals)
    return max(1.0, float(by_group @ by_group / (residuals @ residuals + 1e-12)))
