"""How well probabilities rank and match labels: AUC, the Brier score, calibration and cut-offs."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit

from hdlgen.circuit import Circuit, ClassOutput
from hdlgen.circuit.points import SCORE
from hdlgen.circuit.probabilities import probabilities
from hdlgen.data.dataset import Dataset
from hdlgen.learn.logistic import fit_logistic
from hdlgen.report.intervals import Floats, Mask, Sample, auc_interval, score
from hdlgen.report.performance import aligned, performance, score_text

BINS, MOST_CUTOFFS, MOST_TOTALS = 10, 20, 320
STEEPEST = 20


def measure(circuit: Circuit, data: Dataset, outputs: Mapping[str, NDArray[Any]]) -> dict[str, Any]:
    """Every score that applies to a circuit, given its simulated outputs on these rows."""
    output, calibration = circuit.output, circuit.calibration
    found = performance(data.targets, output.as_targets(outputs[output.port]), output, data.groups)
    if not isinstance(output, ClassOutput):
        return found
    if calibration is None:
        return found | score("auc", None, None) | score("brier", None, None)
    totals = outputs.get(SCORE)
    shares = probabilities(circuit, data.features, totals)
    found |= risk_scores(data.targets, shares, calibration.positive, totals, data.groups)
    return found | ({"positive": output.names[calibration.positive]} if "cutoffs" in found else {})


def risk_scores(
    targets: NDArray[Any],
    shares: Floats,
    positive: int,
    totals: NDArray[Any] | None = None,
    groups: NDArray[Any] | None = None,
) -> dict[str, Any]:
    """`shares` has each class's probability in each row. Rows rank by `totals`, if there are any.

    With more than two classes, the AUC is the mean of each class's against the rest, and the Brier
    score is the sum over the classes.
    """
    sample, truth = Sample(len(targets), groups), targets[:, None] == np.arange(shares.shape[1])
    errors = ((shares - truth) ** 2).sum(axis=1)
    if shares.shape[1] != 2:
        return _auc(sample, truth.T, shares.T) | sample.mean("brier", errors, 2)
    is_case, risks = truth[:, positive], shares[:, positive]
    ranks = risks if totals is None else totals.astype(np.float64)
    return {
        **_auc(sample, is_case[None], ranks[None]),
        **sample.mean("brier", errors / 2, 1),
        "calibration": _calibration(sample, is_case, risks),
        "cutoffs": _cutoffs(sample, is_case, ranks, risks, totals is not None),
    }


def risk_text(result: dict[str, Any], tables: bool = True) -> str:
    """Nothing if the circuit has no probabilities."""
    if result.get("brier") is None:
        return ""
    auc, brier = (score_text(result, key, "{:.3f}") for key in ("auc", "brier"))
    lines = [f"AUC {auc}, Brier score {brier}"]
    if not (calibration := result.get("calibration")):
        return lines[0]
    name = result["positive"]
    lines.append(
        f"calibration slope {score_text(calibration, 'slope', '{:.2f}')}; risk of {name!r} "
        f"{100 * calibration['predicted']:.1f} % predicted, "
        f"{score_text(calibration, 'observed')} observed"
    )
    if tables:
        bins = [
            [f"{100 * row['predicted']:.1f} %", f"{row['rows']:,}", score_text(row, "observed")]
            for row in calibration["bins"]
        ]
        cutoffs = [
            [cutoff_text(row), *(score_text(row, key) for key in ("sensitivity", "specificity"))]
            for row in result["cutoffs"]
        ]
        lines += ["", *aligned([["predicted risk", "rows", "observed"], *bins])]
        lines += ["", *aligned([[f"{name} from", "sensitivity", "specificity"], *cutoffs])]
    return "\n".join(lines)


def cutoff_text(row: dict[str, Any]) -> str:
    if "score" in row:
        return f"{row['score']} point{'s' * (row['score'] != 1)}"
    return f"risk {100 * row['risk']:.3g} %"


def _auc(sample: Sample, truths: Mask, ranks: Floats) -> dict[str, Any]:
    """Each row's influence is that of DeLong, DeLong and Clarke-Pearson."""
    aucs, sizes, influences = [], [], np.zeros(truths.shape[1])
    for is_case, own in zip(truths, ranks, strict=True):
        if is_case.any() and not is_case.all():
            cases, others = own[is_case], own[~is_case]
            wins, losses = _share_below(others, cases), 1 - _share_below(cases, others)
            aucs.append(wins.mean())
            influences[is_case] += (wins - aucs[-1]) / len(cases)
            influences[~is_case] += (losses - aucs[-1]) / len(others)
            sizes.append([is_case, ~is_case])
    if not aucs:
        return score("auc", None, None)
    auc, variance = float(np.mean(aucs)), sample.variance(influences / len(aucs))
    # Where no pair is misranked, nothing shows how alike a group's rows are.
    count = sample.effective_rows if variance == 0 else np.count_nonzero
    rows = [(float(count(cases)), float(count(others))) for cases, others in sizes]
    return score("auc", auc, auc_interval(auc, rows, variance, sample.reach))


def _share_below(population: Floats, values: Floats) -> Floats:
    ordered = np.sort(population)
    below, up_to = np.searchsorted(ordered, values), np.searchsorted(ordered, values, "right")
    return (below + up_to) / (2 * len(ordered))


def _calibration(sample: Sample, is_case: Mask, risks: Floats) -> dict[str, Any]:
    def matched(among: Mask) -> dict[str, Any]:
        counted = {"rows": int(among.sum()), "predicted": float(risks[among].mean())}
        return counted | sample.rate("observed", is_case, among)

    # Rows with one risk stay in one bin, that of the middle of their ranks.
    places = (BINS * _share_below(risks, risks)).astype(np.int64)
    return {
        **_slope(sample, is_case, risks),
        **matched(np.ones(len(risks), bool)),
        "bins": [matched(places == place) for place in np.unique(places)],
    }


def _slope(sample: Sample, is_case: Mask, risks: Floats) -> dict[str, Any]:
    """That of the labels' log-odds on the predicted ones: below 1, the risks are too extreme."""
    logits, labels = logit(risks.clip(1e-6, 1 - 1e-6)), is_case.astype(np.float64)
    cases, others = logits[is_case], logits[~is_case]
    if (
        not (len(cases) and len(others))
        or cases.min() >= others.max()
        or cases.max() <= others.min()
    ):
        return score("slope", None, None)  # no finite slope fits best
    design = np.column_stack([np.ones(len(logits)), logits - logits.mean()])
    weights = fit_logistic(design, labels, 1 - labels, np.zeros(2))
    if not abs(weights[1]) < STEEPEST:
        return score("slope", None, None)
    fitted = expit(design @ weights)
    inverse = np.linalg.pinv((design.T * (fitted * (1 - fitted))) @ design)
    variance = max(inverse[1, 1], sample.variance(design @ inverse[1] * (labels - fitted)))
    reach = sample.reach * np.sqrt(variance)
    return score("slope", weights[1], (weights[1] - reach, weights[1] + reach))


def _cutoffs(
    sample: Sample, is_case: Mask, ranks: Floats, risks: Floats, are_totals: bool
) -> list[dict[str, Any]]:
    """At each total or risk that occurs; where the risks are many, at evenly spread ones."""
    edges, firsts = np.unique(ranks, return_index=True)
    if len(edges) > (MOST_TOTALS if are_totals else MOST_CUTOFFS):
        spread = np.quantile(ranks, np.arange(MOST_CUTOFFS) / MOST_CUTOFFS, method="lower")
        kept = np.isin(edges, spread)
        edges, firsts = edges[kept], firsts[kept]
    return [
        {
            **({"score": int(edge)} if are_totals else {}),
            "risk": float(risks[first]),
            **sample.rate("sensitivity", ranks >= edge, is_case),
            **sample.rate("specificity", ranks < edge, ~is_case),
        }
        for edge, first in zip(edges, firsts, strict=True)
    ]
