"""What the questions about a circuit do differently for a signal."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from hdlgen.analysis.opening import Opened
from hdlgen.circuit import Circuit, Codes
from hdlgen.data.signal_rows import SignalRows, given_signal_rows
from hdlgen.errors import CheckError, InputError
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


def feature_row(circuit: Circuit, row: Any) -> Any:
    """One row's features: those given by name, or else those of one window of samples."""
    names = {column.name for column in circuit.encoding.columns}
    if isinstance(row, Mapping | pd.Series | pd.DataFrame) and names <= set(row.keys()):
        return row
    features = given_signal_rows(circuit, row).features
    if len(features) != 1:
        raise InputError(f"row must be the samples of one window or event, not of {len(features)}")
    return features
