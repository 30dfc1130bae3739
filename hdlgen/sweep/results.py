"""A sweep's table, its Pareto front and its plot."""

import io
import math
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from hdlgen.circuit import ClassOutput
from hdlgen.data.signals import Signal
from hdlgen.data.writing import csv_bytes
from hdlgen.errors import option_value
from hdlgen.sweep.grid import Point
from hdlgen.sweep.pools import Failure
from hdlgen.sweep.worker import Study

TABLE, PLOT, POINTS = "sweep.csv", "sweep.png", "points"
ERROR = "mean_absolute_error"
SIZES = ("luts", "gates", "flip_flops", "ands")
MARKERS = "os^DvPX"

Row = dict[str, Any]


def size_of(row: Row) -> int:
    """In LUTs if it was mapped, else in ANDs, or for a signal in gates."""
    return next(int(row[unit]) for unit in ("luts", "gates", "ands") if unit in row)


def pareto_front(rows: Sequence[Row], metric: str) -> list[Row]:
    """From small to large, the points that beat every smaller one on the validation rows."""

    def loss(row: Row) -> float:
        return float(row[f"validation_{metric}"]) * (1 if metric == ERROR else -1)

    front, best = [], math.inf
    for row in sorted(rows, key=lambda row: (size_of(row), loss(row))):
        if loss(row) < best:
            front.append(row)
            best = loss(row)
    return front


class Results:
    """`outcomes` has each point's summary or its `Failure`, by the point's name."""

    def __init__(
        self, study: Study, points: Sequence[Point], outcomes: Mapping[str, Any], reused: int
    ) -> None:
        has_classes = isinstance(study.test.output, ClassOutput)
        self.metric = points[0].options.metric if has_classes else ERROR
        self.reused, self.is_signal = reused, isinstance(study.test, Signal)
        self.failures = {name: o for name, o in outcomes.items() if isinstance(o, Failure)}
        self._scores = ("balanced_accuracy", "accuracy") if has_classes else (ERROR,)
        self._axes = list(dict.fromkeys(axis for point in points for axis in point.choices))
        self.rows = [self._row(point, outcomes[point.name]) for point in points]
        self.built = [row for row in self.rows if row["status"] == "built"]
        self.front = pareto_front(self.built, self.metric)
        for row in self.front:
            row["pareto"] = True

    def _row(self, point: Point, outcome: Any) -> Row:
        row: Row = {"point": point.name}
        for axis in self._axes:
            value = point.choices.get(axis)
            row[axis] = option_value(value) if isinstance(value, tuple | bool) else value
        if isinstance(outcome, Failure):
            return row | {"status": "failed", "pareto": False, "message": outcome.message}
        scored = {"validation": outcome["sweep"]["validation"], "test": outcome["circuit"]}
        scored["reference_test"] = outcome.get("float", {})
        return row | {
            "status": "built",
            "pareto": False,
            **{key: outcome[key] for key in SIZES if key in outcome},
            "levels": outcome["levels"],
            **{f"{rows}_{s}": scored[rows].get(s) for rows in scored for s in self._scores},
            "equivalence": outcome["checks"]["equivalence"],
            "cpu_seconds": outcome["sweep"]["cpu_seconds"],
            "message": "; ".join(outcome["sweep"]["warnings"]),
        }

    def csv(self) -> bytes:
        columns = list((self.built or self.rows)[0])
        return csv_bytes(pd.DataFrame(self.rows, columns=columns, dtype=object))

    def png(self) -> bytes:
        figure = Figure(figsize=(7.5, 4.5), layout="constrained")
        plot = figure.subplots()

        def places(rows: Sequence[Row]) -> tuple[list[int], list[float]]:
            return [max(1, size_of(row)) for row in rows], [r[f"test_{self.metric}"] for r in rows]

        methods = dict.fromkeys(row["method"] for row in self.built)
        for method, marker in zip(methods, MARKERS, strict=False):
            own = [row for row in self.built if row["method"] == method]
            plot.scatter(*places(own), marker=marker, label=method, alpha=0.8, zorder=3)
        plot.plot(
            *places(self.front),
            "k-o",
            drawstyle="steps-post",
            linewidth=1,
            markersize=12,
            fillstyle="none",
            label="Pareto front, chosen\non validation rows",
        )
        unit = "gates" if self.is_signal else "AND gates"
        plot.set(xscale="log", xlabel="LUTs" if any("luts" in r for r in self.built) else unit)
        plot.set_ylabel(f"{self.metric.replace('_', ' ')} on test rows")
        plot.grid(alpha=0.3)
        figure.legend(loc="outside right upper")
        figure.savefig(picture := io.BytesIO(), format="png", dpi=130)
        return picture.getvalue()
