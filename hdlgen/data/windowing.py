"""From a recording to labelled windows or events: to learn from, or to score on."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hdlgen.circuit import ClassOutput, Encoding
from hdlgen.circuit.front_end import Layout
from hdlgen.data.cells import Cells
from hdlgen.data.channels import encode_channels, fit_channels
from hdlgen.data.encoders import Ranges
from hdlgen.data.labels import known_labels, learn_labels
from hdlgen.data.options import TableOptions
from hdlgen.data.recordings import Recording, open_recordings
from hdlgen.data.signals import Events, Positions, Samples, Windows, run_of
from hdlgen.errors import InputError, listed, unknown_name
from hdlgen.progress import log

Labelled = Windows | Events

# A recording with no groups is cut into this many, so that it can be split.
STRETCHES = 10
# A trigger finds an event if it is within this share of a window of the mark.
TOLERANCE = 0.1


def read_signal(
    path: Path, options: TableOptions, ranges: Ranges
) -> tuple[Labelled, Labelled | None]:
    """The windows or events to learn from, and the test windows if the file keeps some apart."""
    options.require_signal()
    training, *tests = parts = open_recordings(path, options)
    data = training_set(training, fit_channels([part.values for part in parts], ranges))
    tests = [test for test in tests if test.options.label]
    return data, _like(tests[0], data) if tests else None


def read_signal_test(path: Path, like: Labelled, options: TableOptions) -> Labelled:
    """Windows or events to score on, with the channels and classes of the training set."""
    options = replace(options, label=like.output.column, time=like.layout.time)
    names = [column.name for column in like.channels.columns]
    return _like(open_recordings(path, options, names)[-1], like)


def training_set(recording: Recording, channels: Encoding) -> Labelled:
    options = recording.options
    window = options.window or recording.window
    assert window
    replace(options, window=window).require_signal()
    channels = msgspec.structs.replace(channels, missing=options.missing, censored=options.censored)
    layout = Layout(
        *(options.group, options.time, options.events, options.ignore_class, options.drop),
        skips_missing=options.skip_missing,
        tolerance=max(2, math.ceil(TOLERANCE * window)) if options.events else 0,
    )
    data = labelled(recording, channels, layout, window, options.pretrigger or 0)
    if absent := np.delete(data.class_output("signal").names, np.unique(data.targets)).tolist():
        raise InputError(
            f"{recording.table.source}: the label is never {listed(absent)} for a whole window of "
            f"{window:,} samples; use a shorter --window, mark events with --events, or leave it "
            "out with --ignore-class"
        )
    if not recording.window:
        _warn_of_labels_among_channels(data)
    if recording.groups is None:
        return _in_stretches(data) if isinstance(data, Events) else data
    if data.groups is not None and len(np.unique(data.groups)) == 1:
        raise InputError(f"--group {options.group!r} has one value, so nothing could be held out")
    return data


def _warn_of_labels_among_channels(data: Labelled) -> None:
    """A file often has its classes twice, by name and by number."""
    held = data.samples[data.positions] if isinstance(data, Events) else data.samples[:, 0]
    classes = len(np.unique(data.targets))
    for column, codes in zip(data.channels.columns, held.T, strict=True):
        is_few = len(np.unique(codes)) == classes < len(data) / 4
        if is_few and len(np.unique([codes, data.targets], axis=1).T) == classes:
            log.warning(
                "channel %r has one value for each class; if it is no sensor's, --drop it",
                column.name,
            )


def _like(recording: Recording, like: Labelled) -> Labelled:
    pretrigger = like.pretrigger if isinstance(like, Events) else 0
    output = like.class_output("signal")
    return labelled(recording, like.channels, like.layout, like.window, pretrigger, output)


def labelled(
    recording: Recording,
    channels: Encoding,
    layout: Layout,
    window: int,
    pretrigger: int = 0,
    output: ClassOutput | None = None,
    samples: Samples | None = None,
) -> Labelled:
    """The marked events, or else the windows that follow each other from each change of label.

    The classes are learned from the labels unless `output` gives them. `samples` are the
    recording's codes, if the caller has checked and encoded it already.
    """
    table, options, groups = recording.table, recording.options, recording.groups
    if options.label is None and recording.window:
        raise InputError(f"{table.source} has no labels; give them as the array y")
    if options.label is None:
        name = f" {output.column!r}" if output and output.column else ""
        raise InputError(f"{table.source} lacks the labels{name}; name their column with --label")
    if samples is None:
        recording.require_window(window)
        samples = encode_channels(channels, recording.values)
    layout = msgspec.structs.replace(layout, group=options.group)  # this file's may differ
    shared: dict[str, Any] = {"channels": channels, "layout": layout, "rate": recording.rate}
    if layout.events:
        marks = _marks(recording, layout.events)
        targets, output = _targets(recording, marks, layout.ignored, output)
        rows, targets, runs = marks[targets >= 0], targets[targets >= 0], recording.runs
        run_groups = np.arange(len(runs)) if groups is None else groups[runs[:, 0]]
        shared |= {"samples": samples, "runs": runs, "run_groups": run_groups, "marks": marks}
        frame, owners = pd.DataFrame(index=rows), run_groups[run_of(runs, rows)]
        return Events(
            frame, targets, output, owners, window=window, pretrigger=pretrigger, **shared
        )
    targets, output = _targets(recording, np.arange(len(table)), layout.ignored, output)
    if recording.window:
        rows = np.flatnonzero(targets >= 0)
        starts = window * rows
    else:
        rows = starts = window_starts(_labelled_runs(recording.runs, targets), window)
    if not len(rows):
        raise InputError(
            f"{table.source}: the label never stays the same for a window of {window:,} samples; "
            "give each sample its label, use a shorter --window, or mark events with --events"
        )
    frame, own_groups = pd.DataFrame(index=rows), None if groups is None else groups[rows]
    windows = cut_windows(samples, starts, window)
    return Windows(frame, targets[rows], output, own_groups, samples=windows, **shared)


def window_starts(runs: Positions, window: int) -> Positions:
    """The first sample of each whole window, when windows follow each other within each run."""
    counts = (runs[:, 1] - runs[:, 0]) // window
    within = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
    return np.repeat(runs[:, 0], counts) + window * within


def cut_windows(samples: NDArray[Any], starts: Positions, window: int) -> NDArray[Any]:
    views = np.lib.stride_tricks.sliding_window_view(samples, window, axis=0)
    return np.ascontiguousarray(views.transpose(0, 2, 1)[starts])


def _labelled_runs(runs: Positions, targets: Positions) -> Positions:
    """The stretches of the runs that have one class each."""
    edges = np.union1d(runs, 1 + np.flatnonzero(targets[1:] != targets[:-1]))
    starts = edges[:-1]
    return np.column_stack([starts, edges[1:]])[_within(runs, starts) & (targets[starts] >= 0)]


def _within(runs: Positions, positions: Positions) -> NDArray[np.bool_]:
    return (runs[0, 0] <= positions) & (positions < runs[run_of(runs, positions), 1])


def _marks(recording: Recording, name: str) -> Positions:
    table = recording.table
    if recording.options.events is None:
        raise InputError(f"{table.source} lacks the column {name!r}, which marks the events")
    flags = _flags(Cells(table, name, recording.options))
    if (strays := (flags != 0) & (flags != 1) & ~np.isnan(flags)).any():
        raise InputError(
            f"{table.place(row := int(strays.argmax()))}: --events {name!r} holds {flags[row]:g}, "
            "but must be 1 at each event, and 0 or empty elsewhere"
        )
    marks = np.flatnonzero(flags == 1)
    if not len(marks := marks[_within(recording.runs, marks)]):
        raise InputError(f"{table.source} has no event: --events {name!r} is never 1")
    if 2 * (np.diff(marks) == 1).sum() > len(marks):
        raise InputError(
            f"{table.source}: --events {name!r} stays 1 for several samples at a time, but must be "
            "1 at just one sample of each event"
        )
    return marks


def _flags(cells: Cells) -> NDArray[Any]:
    """Labels can mark their own events. Between them they are empty or, if never that, 0."""
    if cells.name != cells.options.label:
        return cells.numbers()
    names = cells.categories(cells.options.ignore_class)
    return (names.notna() if names.hasnans else names != "0").to_numpy(np.int8)


def _targets(
    recording: Recording, rows: Positions, ignored: Sequence[str], output: ClassOutput | None
) -> tuple[Positions, ClassOutput]:
    """The class in each of these rows, or -1 where it is ignored or there is none."""
    options, label = recording.options, str(recording.options.label)
    table = recording.table.take(rows, [label])
    names = Cells(table, label, options).categories(ignored)
    for name in () if output else sorted({*ignored} - {*names.dropna().unique()}):
        raise unknown_name("class to ignore,", name, sorted(names.dropna().unique()))
    kept = np.flatnonzero(~names.isin(ignored))
    own, stated = (
        tuple(name for name in classes if name not in ignored)
        for classes in (table.classes, options.classes)
    )
    cells = Cells(replace(table.take(kept), classes=own), label, replace(options, classes=stated))
    targets = np.full(len(rows), -1)
    targets[kept], found = (known_labels(cells, output), output) if output else learn_labels(cells)
    assert isinstance(found, ClassOutput)
    if (targets < 0).all():
        raise InputError(f"{table.source}: the label {label!r} is missing or ignored throughout")
    if unlabelled := int((targets[kept] < 0).sum()):
        log.info(
            "%s: %s of %s rows have no label", table.source, f"{unlabelled:,}", f"{len(rows):,}"
        )
    return targets, found


def _in_stretches(data: Events) -> Events:
    """Cut the runs, midway between events, so that each stretch can serve as a group."""
    marks = data.marks
    firsts = np.setdiff1d(len(marks) * np.arange(STRETCHES) // STRETCHES, [0])
    cuts = (marks[firsts - 1] + marks[firsts] + 1) // 2
    edges = np.union1d(data.runs, cuts)
    runs = np.column_stack([edges[:-1], edges[1:]])[_within(data.runs, edges[:-1])]
    groups = np.searchsorted(cuts, runs[:, 0], side="right")
    return replace(data, runs=runs, run_groups=groups, groups=groups[run_of(runs, data.positions)])
