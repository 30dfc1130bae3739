"""Open a recording: its channels' samples, and the unbroken runs in which they lie."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hdlgen.data.cells import Cells
from hdlgen.data.channels import Values, channel_values, choose_channels
from hdlgen.data.files import open_tables, reading_errors
from hdlgen.data.limits import check_shape
from hdlgen.data.matching import match_columns
from hdlgen.data.npz import read_windows
from hdlgen.data.options import TableOptions
from hdlgen.data.signals import Positions
from hdlgen.data.table import Table
from hdlgen.data.timing import find_times, read_clock
from hdlgen.data.waveforms import refuse_part_of_record
from hdlgen.errors import InputError, listed, unknown_name
from hdlgen.progress import log

# A shorter window, on more channels than it has samples, may be an array in PyTorch's order.
FEWEST_SAMPLES = 16


@dataclass(frozen=True)
class Recording:
    """`table` has a row for each sample or, if `window` is set, for each window of an array.

    `runs` has the start and stop of each stretch of samples with one group and no gap. `options`
    name the columns that were found to hold the label, group, time and events.
    """

    table: Table
    options: TableOptions
    values: Values
    runs: Positions
    window: int | None = None
    rate: float | None = None

    @cached_property
    def groups(self) -> Positions | None:
        """The group of each of the table's rows."""
        return _groups(self.table, self.options.group, self.options)

    def require_window(self, window: int) -> None:
        lengths, source = np.diff(self.runs).ravel(), self.table.source
        if self.window not in (None, window):
            raise InputError(f"{source} has windows of {self.window} samples, not of {window}")
        if (longest := lengths.max(initial=0)) < window:
            cuts = "; it is cut at each gap and change of group, so sort it by group and time"
            raise InputError(
                f"{source} is too short for a window of {window:,} samples: its longest unbroken "
                f"stretch has {longest:,}{cuts * (len(lengths) > 1)}"
            )
        if short := int((lengths < window).sum()):
            log.warning(
                "%s: %s of its %s unbroken stretches are too short for a window of %s samples",
                *(source, *(f"{count:,}" for count in (short, len(lengths), window))),
            )


def open_recordings(
    path: Path, options: TableOptions, channels: Sequence[str] = ()
) -> list[Recording]:
    """The file's recording, followed by its test windows if it keeps some apart.

    `channels` are a circuit's. The file may then lack the other columns that `options` name.
    """
    if path.suffix.lower() == ".npz":
        with reading_errors(path):
            parts = read_windows(path)
        return [from_windows(table, x, options, channels) for table, x in parts]
    refuse_part_of_record(path)
    if not (channels or options.window):
        raise InputError(f"{path} has a row for each sample, so it needs --window N")
    return [from_table(open_tables(path, options, channels, every_row=True)[0], options, channels)]


def from_windows(
    table: Table, x: NDArray[Any], options: TableOptions, channels: Sequence[str] = ()
) -> Recording:
    """An array of (windows, samples, channels), beside a table of their labels and groups."""
    source, x = table.source, x[:, :, None] if x.ndim == 2 else x
    if x.ndim != 3 or x.dtype.kind not in "biuf" or not x.size:
        raise InputError(
            f"{source} must hold numbers in the shape (windows, samples, channels), not "
            f"{x.dtype} in the shape {x.shape}"
        )
    if options.events or (options.time and not channels):
        raise InputError(f"{source} holds windows, but events and times need a row for each sample")
    check_shape(source, len(x), 1)
    if x.dtype.kind == "f" and not (is_whole := np.isfinite(x).all(axis=(1, 2))).all():
        raise InputError(
            f"{source}: {(~is_whole).sum():,} windows have missing or infinite samples, the first "
            f"being window {is_whole.argmin()}; fill them in, or leave those windows out"
        )
    names = [f"ch{at}" for at in range(x.shape[2])]
    wanted = list(channels or options.features or names)
    if channels and not (len(wanted) < len(names) and set(wanted) < set(names)):
        if len(wanted) != len(names):
            raise InputError(f"{source} has {len(names)} channels, and the circuit {len(wanted)}")
        names = names if set(wanted) == set(names) else wanted
    for name in () if channels else {*wanted, *options.drop} - {*names}:
        raise unknown_name("channel", name, names)
    x = x.view(np.uint8) if x.dtype == bool else x
    values = {n: x[:, :, names.index(n)].ravel() for n in wanted if n not in options.drop}
    if not values:
        raise InputError(f"--drop leaves {source} with no channel")
    if not channels:
        if options.group and options.group not in table.columns:
            raise InputError(
                f"{source} can't be grouped by {options.group!r}: save the groups as the array "
                "`groups` or `groups_train`, and leave --group out"
            )
        table.require(options.label)
        if x.shape[1] < min(x.shape[2], FEWEST_SAMPLES):
            log.warning(
                "%s is taken as windows of %d samples on %d channels; if it is the other way "
                "round, give x.transpose(0, 2, 1)",
                *(source, *x.shape[1:]),
            )
    starts = x.shape[1] * np.arange(len(x))
    group = "group" if "group" in table.columns else None
    options = replace(options, label=table.label, group=group, time=None)
    runs = np.column_stack([starts, starts + x.shape[1]])
    return Recording(table, options, values, runs, x.shape[1])


def from_table(table: Table, options: TableOptions, channels: Sequence[str] = ()) -> Recording:
    if channels:
        table = match_columns(table, list(channels), options.label)
        keys = ("label", "group", "time", "events")
        absent: dict[str, Any] = {k: None for k in keys if getattr(options, k) not in table.columns}
        options = replace(options, **absent)
    elif options.label is None:
        options = replace(options, label=table.label or list(table.columns)[-1])
        log.info("the label is the column %r; choose another with --label", options.label)
    others = [options.label, options.group, options.time, options.events]
    table.require(*others)
    roles = others[:-1] if options.events == options.label else others
    if twice := {name for name in roles if name and roles.count(name) > 1}:
        raise InputError(f"{listed(twice)} can be only one of the label, group, time and events")
    taken = {*others, *channels, *options.features, *options.drop}
    times = find_times(table, (name for name in table.columns if name not in taken), options)
    options = replace(options, time=options.time or next(iter(times), None))
    values = {name: channel_values(table, name, options) for name in channels}
    samples = values or choose_channels(table, options, [*others, *times])
    starts = np.zeros(len(table) + 1, bool)
    if (groups := _groups(table, options.group, options)) is not None:
        starts[1:-1] = groups[1:] != groups[:-1]
    present = _present(table, samples, options)
    rate = _mark_gaps(table, options, starts, present) if options.time else None
    starts[1:-1] |= present[1:] != present[:-1]
    starts[[0, -1]] = True
    edges = np.flatnonzero(starts)
    runs = np.column_stack([edges[:-1], edges[1:]])[present[edges[:-1]]]
    return Recording(table, options, samples, runs, rate=rate)


def _groups(table: Table, name: str | None, options: TableOptions) -> Positions | None:
    if name is None:
        return None
    places, names = pd.factorize(Cells(table, name, options).categories())
    if (places < 0).any() and not options.skip_missing:
        raise InputError(
            f"{table.place(int(places.argmin()))}: the group {name!r} is missing; give every "
            "sample its group"
        )
    return np.append(pd.factorize(names.str.casefold())[0], len(names))[places]


def _present(table: Table, values: Values, options: TableOptions) -> NDArray[np.bool_]:
    """The rows in which every channel has its sample."""
    missing = {name: np.isnan(samples) for name, samples in values.items()}
    absent = np.any(list(missing.values()), axis=0)
    if absent.any():
        row = int(absent.argmax())
        names = listed(name for name, rows in missing.items() if rows[row])
        found = (
            f"{table.place(row)}: the sample of {names} is missing ({absent.sum():,} rows have "
            "missing samples)"
        )
        if not options.skip_missing or absent.all():
            raise InputError(
                f"{found}; fill them in, or cut the recording there with --skip-missing"
            )
        log.warning("%s, so the recording is cut there", found)
    return ~absent


def _mark_gaps(
    table: Table, options: TableOptions, starts: NDArray[np.bool_], present: NDArray[np.bool_]
) -> float | None:
    """Start a run after each gap in time. Returns the sampling rate, if it is known."""
    assert options.time
    rows = np.flatnonzero(present)
    timed = table if present.all() else table.take(rows, [options.time])
    clock = read_clock(timed, options.time, options)
    gaps = rows[clock.gaps]
    gaps = gaps[~starts[gaps] & present[gaps - 1]]
    rate = f", at {clock.rate:g} samples a second" if clock.rate else ""
    log.info("the time is the column %r%s", options.time, rate)
    if len(gaps):
        log.warning(
            "%s: the time %r jumps (%s gaps in all), and no window spans a gap. If no sample is "
            "lost there, build with --drop %r",
            *(table.place(gaps[0]), options.time, f"{len(gaps):,}", options.time),
        )
    starts[gaps] = True
    return clock.rate
