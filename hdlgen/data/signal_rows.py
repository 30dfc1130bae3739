"""A recording for a finished signal circuit: a row for each window or event that it answers."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from hdlgen.circuit import Circuit, Codes, NumberColumn
from hdlgen.circuit.front_end import Layout
from hdlgen.data.channels import encode_channels
from hdlgen.data.dataset import Dataset
from hdlgen.data.options import TableOptions
from hdlgen.data.reading import Rows
from hdlgen.data.recordings import Recording, from_table, from_windows, open_recordings
from hdlgen.data.signals import Positions, Samples
from hdlgen.data.table import Table, plain_column
from hdlgen.data.windowing import Labelled, cut_windows, labelled, window_starts
from hdlgen.errors import InputError
from hdlgen.progress import log, track

POSITION = "position"


@dataclass(frozen=True)
class SignalRows(Rows):
    """`features` are what the front end measures, in the user's units.

    Each row's position is the file's row, from 0, at which its window starts or `triggered` rises.
    """

    circuit: Circuit
    recording: Recording
    samples: Samples
    positions: Positions

    @property
    def places(self) -> pd.DataFrame:
        """Where each row is: its position, and any group and time."""
        options = self.recording.options
        named = [name for name in (options.group, options.time) if name and name != POSITION]
        return pd.DataFrame({POSITION: self.positions}).join(self.written(named))

    @property
    def runs(self) -> Positions:
        """The stretches to play from a reset. An array's windows follow each other in one."""
        runs = self.recording.runs
        return np.array([[0, len(self.samples)]]) if self.recording.window else runs

    def port_codes(self) -> pd.DataFrame:
        """The samples that lie in a run, after `rst`, which is 1 at each run's first."""
        rows, ports = (
            window_starts(self.runs, 1),
            self.circuit.require_front_end().channels.wires,
        )
        codes = pd.DataFrame(self.samples[rows], columns=list(ports))
        codes.insert(0, "rst", np.isin(rows, self.runs[:, 0]).astype(np.int8))
        return codes

    def windows(self) -> Samples:
        """Each row's samples, for a circuit with no trigger."""
        starts = self.positions * (self.recording.window or 1)
        return cut_windows(self.samples, starts, self.circuit.require_front_end().length)

    def signal(self) -> Labelled:
        """The labelled windows or marked events, which are what is scored."""
        front_end, layout = self.circuit.require_front_end(), layout_of(self.circuit)
        shape = front_end.length, front_end.pretrigger
        output = self.circuit.class_output("a signal's score")
        return labelled(self.recording, front_end.channels, layout, *shape, output, self.samples)

    def at(self, data: Dataset) -> Rows:
        """The file's own cells at the start of each of these windows, or at each mark."""
        rows = data.features.index.to_numpy()
        frame = pd.DataFrame(index=pd.RangeIndex(len(rows)))
        return Rows(frame, self.recording.table.take(rows), None, self._output, self._options)


def layout_of(circuit: Circuit) -> Layout:
    """A circuit that was not learned from a file has none saved."""
    front_end = circuit.require_front_end()
    usual = (
        Layout(events="event", tolerance=front_end.length) if front_end.is_triggered else Layout()
    )
    return front_end.layout or usual


def read_signal_rows(path: Path, circuit: Circuit, options: TableOptions) -> SignalRows:
    *others, recording = open_recordings(path, *_as_built(circuit, options))
    if others:
        log.info("using the test windows of %s", recording.table.source)
    recording.table.require(options.label, options.group, options.time)
    return _measured(circuit, recording)


def given_signal_rows(circuit: Circuit, X: Any, y: Any = None) -> SignalRows:
    """X is (windows, samples, channels), or a recording: a DataFrame, or (samples, channels)."""
    if isinstance(X, SignalRows):
        return X
    front_end, label = circuit.require_front_end(), circuit.output.column or "label"
    options, names = _as_built(circuit, TableOptions(label=label))
    labels = {} if y is None else {label: _column(np.ravel(y))}
    array = X if isinstance(X, pd.DataFrame) else np.asarray(X)
    if y is not None and np.size(y) != len(array):
        raise InputError(f"y needs one label for each of {len(array):,} rows, not {np.shape(y)}")
    if not isinstance(array, pd.DataFrame):
        if array.ndim == 3 or (len(names) == 1 and array.shape[1:] == (front_end.length,)):
            own = {"window": _column(np.arange(len(array)))} | labels
            table = Table("X", own, raw=True, label=label if labels else None)
            return _measured(circuit, from_windows(table, array, options, names))
        if array.ndim not in (1, 2) or array.size != len(array) * len(names) or not array.size:
            raise InputError(
                f"X has the shape {array.shape}, but must be (windows, {front_end.length}, "
                f"{len(names)}), or (samples, {len(names)}) for one recording"
            )
        array = pd.DataFrame(array.reshape(len(array), -1), columns=names)
    columns = {str(name): _column(cells) for name, cells in array.items()}
    return _measured(circuit, from_table(Table("X", columns | labels), options, names))


def _column(cells: Any) -> pa.ChunkedArray:
    return plain_column(pa.chunked_array([pa.array(cells, from_pandas=True)]))


def _as_built(circuit: Circuit, options: TableOptions) -> tuple[TableOptions, list[str]]:
    """The options with the build's own beneath them, and the channels' names."""
    front_end, layout = circuit.require_front_end(), layout_of(circuit)
    channels = front_end.channels
    return replace(
        options,
        label=options.label or circuit.output.column,
        group=options.group or layout.group,
        time=options.time or layout.time,
        events=layout.events,
        drop=layout.dropped,
        skip_missing=options.skip_missing or layout.skips_missing,
        missing=(*channels.missing, *options.missing),
        censored=options.censored or channels.censored,
        signal=True,
    ), [column.name for column in channels.columns]


def _measured(circuit: Circuit, recording: Recording) -> SignalRows:
    front_end, runs = circuit.require_front_end(), recording.runs
    recording.require_window(front_end.length)
    rates = recording.rate, front_end.rate
    if rates[0] and rates[1] and abs(rates[0] / rates[1] - 1) > 0.02:
        log.warning("the samples come at %g a second, but the circuit was learned at %g", *rates)
    samples = encode_channels(front_end.channels, recording.values)
    if front_end.is_triggered:
        positions, codes = _triggered(circuit, samples, runs)
    else:
        starts = window_starts(runs, front_end.length)
        codes = front_end.measure(cut_windows(samples, starts, front_end.length))
        positions = starts // (recording.window or 1)
    table, options = recording.table.take(positions), recording.options
    features = feature_values(circuit, codes)
    return SignalRows(
        features, table, None, circuit.output, options, circuit, recording, samples, positions
    )


def _triggered(circuit: Circuit, samples: Samples, runs: Positions) -> tuple[Positions, Codes]:
    positions, codes = [], []
    for start, stop in track(runs, "measuring"):
        found = circuit.require_front_end().run(samples[start:stop])
        positions.append(start + 1 + found.triggers[: len(found.codes)])
        codes.append(found.codes)
    return np.concatenate(positions), np.concatenate(codes)


def feature_values(circuit: Circuit, codes: Codes) -> pd.DataFrame:
    """The features by name, each as the lowest value that has its code."""
    columns = {}
    for column, own in zip(circuit.encoding.columns, codes.T, strict=True):
        assert isinstance(column, NumberColumn)
        distinct, places = np.unique(own, return_inverse=True)
        columns[column.name] = np.array([column.value(code) for code in distinct.tolist()])[places]
    return pd.DataFrame(columns)
