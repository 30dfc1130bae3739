"""How well predictions match labels, with 95 % intervals."""

from collections.abc import Sequence
from statistics import NormalDist
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hdlgen.circuit import ClassOutput, Output

Z = NormalDist().inv_cdf(0.975)
WIDEST_MATRIX = 12
RATES = {"recall": "sensitivity", "specificity": "specificity", "ppv": "PPV", "npv": "NPV"}


def performance(targets: ArrayLike, predicted: ArrayLike, output: Output) -> dict[str, Any]:
    """Scores as plain data, for class indices or for values in the target's units.

    Each score `x` has its ends in `x_interval`. Both are None where no row defines the score.
    `confusion` has a row for each true class and a column for each predicted one.
    """
    if not isinstance(output, ClassOutput):
        return _errors(np.asarray(targets, np.float64), np.asarray(predicted, np.float64))
    count = len(output.classes)
    pairs = np.asarray(targets, np.int64) * count + np.asarray(predicted, np.int64)
    confusion = np.bincount(pairs, minlength=count * count).reshape(count, count)
    rows, hits = int(confusion.sum()), confusion.diagonal()
    actual, called = confusion.sum(axis=1), confusion.sum(axis=0)
    rejections = rows - actual - called + hits
    return {
        "rows": rows,
        **_rate("accuracy", hits.sum(), rows),
        **_balanced_accuracy(hits[actual > 0], actual[actual > 0]),
        "classes": output.names,
        "confusion": confusion.tolist(),
        "per_class": {
            name: {
                "rows": int(actual[at]),
                **_rate("recall", hits[at], actual[at]),
                **_rate("sensitivity", hits[at], actual[at]),
                **_rate("specificity", rejections[at], rows - actual[at]),
                **_rate("ppv", hits[at], called[at]),
                **_rate("npv", rejections[at], rows - called[at]),
            }
            for at, name in enumerate(output.names)
        },
    }


def performance_text(result: dict[str, Any]) -> str:
    rows = f"{result['rows']:,} row{'s' * (result['rows'] != 1)}; 95 % intervals in brackets"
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


def _score(key: str, value: float | None, ends: Sequence[float] | None) -> dict[str, Any]:
    return {
        key: None if value is None else float(value),
        f"{key}_interval": None if ends is None else [float(end) for end in ends],
    }


def _wilson(hits: Any, rows: Any) -> tuple[Any, Any]:
    """Wilson's score interval, which stays sound for few rows and for shares of 0 or 1."""
    centre = (hits + Z * Z / 2) / (rows + Z * Z)
    reach = Z * np.sqrt(hits * (rows - hits) / rows + Z * Z / 4) / (rows + Z * Z)
    return np.where(hits == 0, 0, centre - reach), np.where(hits == rows, 1, centre + reach)


def _rate(key: str, hits: int, rows: int) -> dict[str, Any]:
    return _score(key, hits / rows, _wilson(hits, rows)) if rows else _score(key, None, None)


def _balanced_accuracy(hits: NDArray[Any], rows: NDArray[Any]) -> dict[str, Any]:
    """The mean recall. Each end joins the classes' own distances to that end in quadrature."""
    if not len(rows):
        return _score("balanced_accuracy", None, None)
    recalls = hits / rows
    below, above = (np.linalg.norm(end - recalls) / len(rows) for end in _wilson(hits, rows))
    mean = recalls.mean()
    return _score("balanced_accuracy", mean, (max(mean - below, 0), min(mean + above, 1)))


def _errors(targets: NDArray[np.float64], predicted: NDArray[np.float64]) -> dict[str, Any]:
    from scipy.special import stdtrit

    errors, rows = np.abs(targets - predicted), len(targets)
    ends = None
    if rows > 1:
        reach = stdtrit(rows - 1, 0.975) * errors.std(ddof=1) / np.sqrt(rows)
        ends = (max(errors.mean() - reach, 0), errors.mean() + reach)
    return {"rows": rows, **_score("mean_absolute_error", errors.mean() if rows else None, ends)}
