"""What the questions about a circuit do differently for a signal."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from hdlgen.analysis.opening import Opened
from hdlgen.circuit import Circuit, Codes
from hdlgen.data.signal_rows import SignalRows, given_signal_rows
from hdlgen.errors import CheckError, InputError
from hdlgen.formal.explain import Explanation
from hdlgen.report.signals import recorded_examples, saved_examples, signal_figures, typical_windows
from hdlgen.synth.playing import Playback, SignalRunner


def signal_answers(opened: Opened, rows: SignalRows) -> Codes:
    """Each row's label, from simulating the clocked AIG."""
    runner = SignalRunner(opened.circuit, opened.aig)
    if not opened.circuit.require_front_end().is_triggered:
        return runner.on_windows(rows.windows())
    _, positions, labels = runner.detections(Playback(rows.samples, rows.recording.runs))
    if not np.array_equal(positions[labels >= 0], rows.positions):
        raise CheckError("the AIG and its model find different events; this is a fault in hdlgen")
    return labels[labels >= 0]


def report_figures(opened: Opened, rows: SignalRows | None, included: int) -> dict[str, Any]:
    """The first `included` rows' windows, or else generated ones that are typical of each class."""
    circuit = opened.circuit
    if rows is not None and included:
        examples = recorded_examples(circuit, rows, included)
    elif (saved := opened.summary.get("typical_windows")) or rows is None:
        examples = saved_examples(circuit, saved or {})
    else:
        examples = saved_examples(circuit, typical_windows(circuit, rows.signal()))
    return signal_figures(circuit, opened.aig, examples, are_real=bool(included))


def feature_rows(circuit: Circuit, given: Any) -> Any:
    """The features: those given by name, or else those of the samples' windows or events."""
    names = {column.name for column in circuit.encoding.columns}
    if isinstance(given, Mapping | pd.Series | pd.DataFrame) and names <= set(given.keys()):
        return given
    return given_signal_rows(circuit, given).features


def feature_row(circuit: Circuit, row: Any) -> Any:
    features = feature_rows(circuit, row)
    if features is not row and len(features) != 1:
        raise InputError(f"row must be the samples of one window or event, not of {len(features)}")
    return features


def with_meanings(circuit: Circuit, found: Explanation) -> Explanation:
    """With a note on what each feature of the reason measures."""
    pairs = zip(circuit.encoding.columns, circuit.require_front_end().features, strict=True)
    notes = [f"{c.name}: {f.meaning}" for c, f in pairs if f.meaning and c.name in found.reason]
    return replace(found, notes=[*found.notes, *notes])
