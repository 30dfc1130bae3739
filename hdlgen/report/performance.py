"""How well predictions match labels, with 95 % intervals."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hdlgen.circuit import ClassOutput, Output
from hdlgen.report.intervals import Mask, Sample, score

# Errors have no bound, so an interval allows for one this many times the largest that was seen.
UNSEEN_ERROR = 2
WIDEST_MATRIX = 12
DETECTION = "{:.2%}"
RATES = {"recall": "sensitivity", "specificity": "specificity", "ppv": "PPV", "npv": "NPV"}


def performance(
    targets: ArrayLike, predicted: ArrayLike, output: Output, groups: NDArray[Any] | None = None
) -> dict[str, Any]:
    """Scores as plain data, for class indices or for values in the target's units.

    Each score `x` has its ends in `x_interval`. Both are None where no row defines the score.
    `confusion` has a row for each true class and a column for each predicted one. Rows with equal
    `groups`, such as one patient's, are not taken to be independent.
    """
    rows = np.size(targets)
    sample = Sample(rows, groups)
    counts = {"rows": rows} | ({"groups": sample.count} if sample.is_grouped else {})
    if not isinstance(output, ClassOutput):
        errors = np.abs(np.asarray(targets, np.float64) - np.asarray(predicted, np.float64))
        largest = UNSEEN_ERROR * errors.max(initial=0)
        return counts | sample.mean("mean_absolute_error", errors, largest)
    count = len(output.classes)
    actual, called = np.asarray(targets, np.int64), np.asarray(predicted, np.int64)
    confusion = np.bincount(actual * count + called, minlength=count * count).reshape(count, count)
    is_right, present = actual == called, [actual == at for at in np.unique(actual)]
    return {
        **counts,
        **sample.rate("accuracy", is_right, np.ones(rows, bool)),
        **sample.mean_rate("balanced_accuracy", is_right, present),
        "classes": output.names,
        "confusion": confusion.tolist(),
        "per_class": {
            name: _class_rates(sample, actual == at, called == at)
            for at, name in enumerate(output.names)
        },
    }


def _class_rates(sample: Sample, actual: Mask, called: Mask) -> dict[str, Any]:
    recall = sample.rate("recall", called, actual)
    return {
        "rows": int(np.count_nonzero(actual)),
        **recall,
        **score("sensitivity", *recall.values()),
        **sample.rate("specificity", ~called, ~actual),
        **sample.rate("ppv", actual, called),
        **sample.rate("npv", ~actual, ~called),
    }


def performance_text(result: dict[str, Any]) -> str:
    groups = f" in {result['groups']:,} groups" if "groups" in result else ""
    rows = (
        f"{result['rows']:,} row{'s' * (result['rows'] != 1)}{groups}; 95 % intervals in brackets"
    )
    if "mean_absolute_error" in result:
        error = score_text(result, "mean_absolute_error", "{:.4g}")
        return f"mean absolute error {error} on {rows}"
    classes = result["per_class"]
    rates = [
        [name, f"{scores['rows']:,}", *(score_text(scores, key) for key in RATES)]
        for name, scores in classes.items()
    ]
    lines = [
        f"accuracy {score_text(result, 'accuracy')}, "
        f"balanced accuracy {score_text(result, 'balanced_accuracy')}",
        f"on {rows}",
        "",
        *aligned([["class", "rows", *RATES.values()], *rates]),
    ]
    if detection := result.get("detection"):
        lines[:0] = [
            f"detection: sensitivity {score_text(result, 'sensitivity', DETECTION)}, "
            f"precision {score_text(result, 'precision', DETECTION)}",
            "{triggers:,} triggers found {found:,} of {events:,} events within {tolerance} samples"
            "; below, a missed event counts as wrong\n".format(**detection),
        ]
    if any(not scores["rows"] for scores in classes.values()):
        lines.append("Balanced accuracy leaves out the classes that have no rows.")
    if len(classes) <= WIDEST_MATRIX:
        counts = [
            [name, *map(str, row)] for name, row in zip(classes, result["confusion"], strict=True)
        ]
        lines += ["", *aligned([["true \\ predicted", *classes], *counts])]
    return "\n".join(lines)


def score_text(scores: dict[str, Any], key: str, style: str | None = None) -> str:
    """A score with its interval: a percentage, unless `style` formats it."""
    if scores[key] is None:
        return "n/a"
    show = style.format if style else lambda share: f"{100 * share:.1f}"
    ends = scores[f"{key}_interval"]
    interval = f" ({show(ends[0])}-{show(ends[1])})" if ends else ""
    return f"{show(scores[key])}{'' if style else ' %'}{interval}"


def aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    """Lines of a table, with the first column to the left and the others to the right."""
    rows = [[cell if cell.isprintable() else repr(cell) for cell in row] for row in rows]
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    return ["  ".join([name.ljust(first), *map(str.rjust, rest, widths)]) for name, *rest in rows]
