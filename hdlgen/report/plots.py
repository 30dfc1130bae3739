"""The points of the report's plots. Each axis runs from 0 to 100 %, and the template draws them."""

from typing import Any

Point = tuple[float, float]


def roc_plot(scores: dict[str, Any]) -> dict[str, Any]:
    """The curve through every cut-off, and the place of the circuit's own answers."""
    curve = [_point(1 - row["specificity"], row["sensitivity"]) for row in scores["cutoffs"]]
    own = scores["per_class"][scores["positive"]]
    return {
        "curve": [*curve, _point(0, 0)],
        "used": _point(1 - own["specificity"], own["sensitivity"]),
    }


def calibration_plot(scores: dict[str, Any]) -> list[list[Point]]:
    """For each bin of rows, the observed share against the predicted one, and its two ends."""
    return [
        [_point(row["predicted"], share) for share in (row["observed"], *row["observed_interval"])]
        for row in scores["calibration"]["bins"]
    ]


def _point(across: float, up: float) -> Point:
    return round(100 * across, 2), round(100 - 100 * up, 2)
