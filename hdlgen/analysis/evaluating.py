"""`hdlgen.evaluate`."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields, replace
from typing import Any

import msgspec
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hdlgen.analysis.opening import Opened, open_circuit
from hdlgen.analysis.subgroups import groupings, subgroups
from hdlgen.analysis.tables import GivenRows
from hdlgen.data.dataset import Dataset
from hdlgen.data.signal_rows import given_signal_rows
from hdlgen.data.signals import Events, Windows
from hdlgen.report.detection import SignalScores
from hdlgen.report.performance import performance_text
from hdlgen.report.risks import measure, risk_text

# The ends of a 95 % interval.
Interval = list[float] | None


@dataclass(frozen=True)
class Evaluation:
    """A circuit's scores on labelled rows. One that doesn't apply, or has no rows, is None.

    The fields are the keys of `hdlgen evaluate --json`. A subgroup's `levels` say which it is.
    """

    rows: int
    groups: int | None = None
    accuracy: float | None = None
    accuracy_interval: Interval = None
    balanced_accuracy: float | None = None
    balanced_accuracy_interval: Interval = None
    classes: list[str] | None = None
    confusion: list[list[int]] | None = None
    per_class: dict[str, dict[str, Any]] | None = None
    sensitivity: float | None = None
    sensitivity_interval: Interval = None
    precision: float | None = None
    precision_interval: Interval = None
    detection: dict[str, int] | None = None
    auc: float | None = None
    auc_interval: Interval = None
    brier: float | None = None
    brier_interval: Interval = None
    positive: str | None = None
    calibration: dict[str, Any] | None = None
    cutoffs: list[dict[str, Any]] | None = None
    mean_absolute_error: float | None = None
    mean_absolute_error_interval: Interval = None
    by: str | list[str] | None = None
    subgroups: dict[str, "Evaluation"] = field(default_factory=dict)
    levels: dict[str, str] = field(default_factory=dict)
    _measured: tuple[str, ...] = ()

    def as_dict(self) -> dict[str, Any]:
        """What `hdlgen evaluate --json` prints."""
        data = {f.name: getattr(self, f.name) for f in fields(self) if f.name in self._measured}
        if len(self.levels) > 1:
            data["levels"] = self.levels
        if self.by:
            parts = {name: part.as_dict() for name, part in self.subgroups.items()}
            data |= {"by": self.by, "subgroups": parts}
        return data

    def __repr__(self) -> str:
        title = f"{_title(self.levels)}\n" * bool(self.levels)
        scores = self.as_dict()
        parts = [title + performance_text(scores), risk_text(scores, tables=not self.levels)]
        return "\n\n".join(filter(None, [*parts, *map(repr, self.subgroups.values())]))


def evaluate(
    circuit: Any, X: Any, y: Any = None, *, by: Any = None, groups: Any = None
) -> Evaluation:
    """Measure a circuit on labelled rows, by simulating its AIG.

    `circuit` is a `Circuit`, a fitted estimator or a build folder. Without `y`, the labels are the
    column of X that was learned. `by` also scores subgroups: it is a column of X, bands of one
    such as "age:65,80", a value for each row, or a list of those to cross. `groups` is a column
    or a value for each row, such as the patient; intervals then allow for a group's rows being
    alike. For a signal, X is (windows, samples, channels), or a recording as a DataFrame.
    """
    opened = open_circuit(circuit)
    data: Dataset
    if opened.circuit.front_end:
        signal = given_signal_rows(opened.circuit, X, y)
        data = signal.signal()
        rows = GivenRows(opened.circuit, signal.at(data))
        kept = rows.features.index
    else:
        rows = GivenRows(opened.circuit, X)
        data = rows.labelled(y)
        kept = data.features.index
    levels = {name: column[kept] for name, column in groupings(rows, by).items()}
    positions = subgroups(levels) if levels else {}
    if groups is not None:
        data = replace(data, groups=_group_numbers(rows.column(groups, "groups")[kept]))
        if isinstance(data, Events):  # or they would be taken for mere stretches of time
            data = replace(data, layout=msgspec.structs.replace(data.layout, group="groups"))
    scores_of = _scoring(opened, data)

    def scored(at: Any, **more: Any) -> Evaluation:
        scores = scores_of(at)
        return Evaluation(**scores, **more, _measured=tuple(scores))

    parts = {}
    for values, at in positions.items():
        own = dict(zip(levels, values, strict=True))
        parts[values[0] if len(own) == 1 else _title(own)] = scored(at, levels=own)
    names = list(levels)
    return scored(None, by=names[0] if len(names) == 1 else names or None, subgroups=parts)


def _scoring(opened: Opened, data: Dataset) -> Callable[[Any], dict[str, Any]]:
    """Simulate once. The result scores the rows at some positions, or with None all of them."""
    circuit = opened.circuit
    if isinstance(data, Windows | Events):
        found = SignalScores(circuit, opened.aig, data)
        return lambda at: found.overall() if at is None else found.of_rows(at)
    outputs = opened.outputs(data.features)

    def scores_of(at: Any) -> dict[str, Any]:
        if at is None:
            return measure(circuit, data, outputs)
        return measure(circuit, data.take(at), {port: own[at] for port, own in outputs.items()})

    return scores_of


def _title(levels: dict[str, str]) -> str:
    return ", ".join(f"{name} = {value}" for name, value in levels.items())


def _group_numbers(names: pd.Series) -> NDArray[np.int64]:
    """A row with no group is a group alone."""
    numbers = pd.factorize(names.astype("str").str.casefold())[0]
    return np.where(numbers < 0, len(numbers) + np.arange(len(numbers)), numbers)
