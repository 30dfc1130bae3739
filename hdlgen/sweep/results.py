"""A sweep's table, its Pareto front and its plot."""

import io
import math
from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from hdlgen.circuit import ClassOutput
from hdlgen.data.writing import csv_bytes
from hdlgen.errors import option_value
from hdlgen.sweep.grid import Point
from hdlgen.sweep.pools import Failure
from hdlgen.sweep.worker import Study

TABLE, PLOT, POINTS = "sweep.csv", "sweep.png", "points"
ERROR = "mean_absolute_error"
SIZES = ("luts", "lut_levels", "gates", "flip_flops", "ands")
UNITS = {"luts": "LUTs", "gates": "gates", "ands": "ANDs"}
MARKERS = "os^DvPX"

Row = dict[str, Any]


def size_column(rows: Sequence[Row]) -> str:
    """The one unit in which all these points are compared: LUTs if all have them, else gates.

    A budget in gates keeps that unit, even for a method that is always mapped.
    """
    has_gates = any(row.get("max_gates") is not None for row in rows)
    keys = ("gates", "ands") if has_gates else UNITS
    return next(key for key in keys if all(key in row for row in rows))


def pareto_front(rows: Sequence[Row], metric: str) -> list[Row]:
    """From small to large, the points that beat every smaller one on the validation rows."""

    def loss(row: Row) -> float:
        return float(row[f"validation_{metric}"]) * (1 if metric == ERROR else -1)

    front, best, size = [], math.inf, size_column(rows)
    for row in sorted(rows, key=lambda row: (row[size], loss(row))):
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
        self.reused = reused
        self.failures = {name: o for name, o in outcomes.items() if isinstance(o, Failure)}
        self._scores = ("balanced_accuracy", "accuracy") if has_classes else (ERROR,)
        self._axes = list(dict.fromkeys(axis for point in points for axis in point.choices))
        self.rows = [self._row(point, outcomes[point.name]) for point in points]
        self.built = [row for row in self.rows if row["status"] == "built"]
        self.size = size_column(self.built)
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
        # Only some points may have been mapped to LUTs.
        columns = max(map(list, self.built or self.rows), key=len)
        return csv_bytes(pd.DataFrame(self.rows, columns=columns, dtype=object))

    def png(self) -> bytes:
        figure = Figure(figsize=(7.5, 4.5), layout="constrained")
        plot = figure.subplots()

        def places(rows: Sequence[Row]) -> tuple[list[int], list[float]]:
            return [max(1, r[self.size]) for r in rows], [r[f"test_{self.metric}"] for r in rows]

        methods = dict.fromkeys(row["method"] for row in self.built)
        for method, marker in zip(methods, cycle(MARKERS), strict=False):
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
        plot.set(xscale="log", xlabel="AND gates" if self.size == "ands" else UNITS[self.size])
        plot.set_ylabel(f"{self.metric.replace('_', ' ')} on test rows")
        plot.grid(alpha=0.3)
        figure.legend(loc="outside right upper")
        figure.savefig(picture := io.BytesIO(), format="png", dpi=130)
        return picture.getvalue()
