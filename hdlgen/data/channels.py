"""A recording's channels: which columns they are, and how their samples reach the ports."""

import math
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from msgspec.structs import replace
from numpy.typing import NDArray

from hdlgen.circuit import Encoding, NumberColumn, Range
from hdlgen.circuit.columns import sentinel_column
from hdlgen.circuit.front_end import CONTROL_PORTS
from hdlgen.circuit.names import PortNamer
from hdlgen.data.cells import Cells
from hdlgen.data.encoders import Ranges, fit_encoding, number_column_over, round_step
from hdlgen.data.options import TableOptions
from hdlgen.data.signals import Samples
from hdlgen.data.stated_ranges import ranges_by_column
from hdlgen.data.table import Table
from hdlgen.errors import InputError, listed, option
from hdlgen.progress import log

# Each channel's samples in the user's units, with NaN where missing.
Values = Mapping[str, NDArray[Any]]

SCALED_BITS, FEWEST_CODES = 12, 32
WIDEST_UNSCALED = 32
MOST_CHANNELS = 256
SAMPLES_AT_ONCE = 1 << 20


def choose_channels(table: Table, options: TableOptions, others: Collection[str | None]) -> Values:
    """The columns that `features` names, or else those that vary as a signal does."""
    table.require(*options.features, *options.drop, *map(sentinel_column, options.missing))
    if clash := [name for name in options.features if name in others]:
        raise InputError(f"--features names {listed(clash)}, the label, group, time or events")
    values, head = {}, table.take(np.arange(0, len(table), 1 + len(table) // 4000))
    for name in options.features or [n for n in table.columns if n not in table.categorical]:
        if name in others or name in options.drop:
            continue
        if not options.features and not Cells(head, name, options).is_for_numbers():
            log.warning("column %r is left out, since a channel must hold numbers", name)
            continue
        samples = channel_values(table, name, options)
        if options.features or not _is_identifier(samples, options.window or 1):
            values[name] = samples
        else:
            log.warning(
                "column %r is left out, since it seldom changes and never returns to a value. Use "
                "--group if it tells recordings apart, or --features if it is a channel",
                name,
            )
    if not values:
        raise InputError(f"{table.source} has no column of samples; name one with --features")
    if not options.features:
        log.info("the channels are %s", listed(values))
        for name in (name for name, samples in values.items() if _only_rises(samples)):
            log.warning(
                "channel %r nearly always rises; if it is a time or a count, name it with --time "
                "or --drop it",
                name,
            )
    return values


def channel_values(table: Table, name: str, options: TableOptions) -> NDArray[Any]:
    """In single precision where that loses nothing, as for a converter's codes."""
    numbers = Cells(table, name, options).numbers()
    with np.errstate(over="ignore"):
        single = numbers.astype(np.float32)
    return single if np.array_equal(single, numbers, equal_nan=True) else numbers


def _only_rises(samples: NDArray[Any]) -> bool:
    steps = np.diff(samples[:SAMPLES_AT_ONCE])
    return bool((steps > 0).sum() > 100 * (1 + (steps < 0).sum()))


def _is_identifier(samples: NDArray[Any], window: int) -> bool:
    samples = samples[~np.isnan(samples)]
    firsts = samples[np.flatnonzero(np.append(True, samples[1:] != samples[:-1])[: len(samples)])]
    # The numbers of trials may start again for each subject.
    counts_up = len(firsts) > 4 and (np.diff(firsts) == 1).mean() > 0.7
    is_slow = len(firsts) * window <= len(samples) and bool((firsts % 1 == 0).all())
    return len(firsts) < 2 or (is_slow and (counts_up or len(np.unique(firsts)) == len(firsts)))


def fit_channels(parts: Sequence[Values], ranges: Ranges) -> Encoding:
    """A port for each channel. Whole numbers go unchanged, on a port that holds every part's."""
    names = list(parts[0])
    if len(names) > MOST_CHANNELS:
        raise InputError(
            f"there are {len(names):,} channels, beyond the limit of {MOST_CHANNELS}; channels "
            f"come last in an array, and {option('features')} chooses among them"
        )
    ranges = ranges_by_column(ranges, pd.DataFrame(columns=names, dtype=float))
    namer, columns = PortNamer(names, ("label", "score", "triggered", *CONTROL_PORTS)), []
    for name in names:
        values = parts[0][name]
        fractions = values[values % 1 > 0][:1] if values.dtype.kind == "f" else values[:0]
        ends = np.array([np.nanmin(values), np.nanmax(values), *fractions], np.float64)
        every = [end(part[name]) for part in parts for end in (np.nanmin, np.nanmax)]
        codes, port = Range(math.floor(min(every)), math.floor(max(every))), namer.column(name)
        if name in ranges:
            stated = fit_encoding(pd.DataFrame({name: ends}), ranges={name: ranges[name]})
            column = replace(stated.columns[0], port=port)
        elif not len(fractions) and codes.width <= WIDEST_UNSCALED:
            column = number_column_over(name, port, ends, Range.union([codes, Range(0, 1)]).full)
        else:
            column = _scaled(name, port, ends)
            _warn_of_outliers(column, values)
        columns.append(column)
    return Encoding(tuple(columns))


def _scaled(name: str, port: str, ends: NDArray[np.float64]) -> NumberColumn:
    """A signal that swings about zero keeps its zero."""
    low, high = ends[:2]
    reach = 2 * max(-low, high) if low < 0 < high else high - low
    step = round_step((reach or abs(low) or 1.0) / ((1 << SCALED_BITS) - 2))
    offset = 0.0 if low < 0 < high else float(f"{math.floor(low / step) * step:.15g}")
    codes = Range(*(math.floor(round((end - offset) / step, 6)) for end in (low, high)))
    return number_column_over(
        name, port, ends, Range.union([codes, Range(0, 1)]).full, step, offset
    )


def _warn_of_outliers(column: NumberColumn, values: NDArray[Any]) -> None:
    """A few wild samples set the scale, and leave all the others too few codes."""
    low, high = np.nanquantile(values[:: 1 + len(values) // SAMPLES_AT_ONCE], (0.001, 0.999))
    if 0 < high - low < FEWEST_CODES * column.step:
        log.warning(
            "channel %r lies mostly from %g to %g, but reaches from %g to %g, so its step is %g; "
            "if those ends are faults, give %s for it",
            *(column.name, low, high, *column.seen, column.step, option("ranges")),
        )


def encode_channels(channels: Encoding, values: Values) -> Samples:
    """The ports' codes, of shape (samples, channels). A missing sample lies in no run, and is 0."""
    width = max(port.span.width for port in channels.ports)
    count = len(values[channels.columns[0].name])
    samples = np.empty((count, len(channels.ports)), np.min_scalar_type(-1 << max(width, 15)))
    for at, column in enumerate(channels.columns):
        assert isinstance(column, NumberColumn)
        saturated = 0
        for start in range(0, count, SAMPLES_AT_ONCE):
            steps = np.nan_to_num(column.steps(values[column.name][start:][:SAMPLES_AT_ONCE]))
            samples[start:, at][: len(steps)] = codes = np.clip(steps, column.low, column.high)
            saturated += int((codes != steps).sum())
        if saturated:
            log.warning(
                "channel %r: %s samples lie beyond its port (%g to %g) and are saturated",
                *(column.name, f"{saturated:,}", *map(column.value, column.domain)),
            )
    return samples
