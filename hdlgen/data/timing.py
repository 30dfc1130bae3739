"""A recording's time column: which it is, where it has gaps, and its sampling rate."""

import re
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from hdlgen.data.cells import Cells, matches
from hdlgen.data.options import TableOptions
from hdlgen.data.screening import DATE
from hdlgen.data.table import Table
from hdlgen.errors import InputError

HEAD_ROWS = 2_000
# A step this many times the usual one has lost a sample. A clock that rounds may step 2, 2, 3.
GAP = 1.6
DURATION = r"\d+ days?,? \d+:\d\d:[\d.]+"
_PER_SECOND = {
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1),
    **dict.fromkeys(("ms", "msec", "millis", "milliseconds"), 1e3),
    **dict.fromkeys(("us", "μs", "usec", "micros", "microseconds"), 1e6),
    **dict.fromkeys(("ns", "nanoseconds"), 1e9),
}
_COUNT_WORDS = {"sample", "index", "tick", "ticks", "frame", "cycle"}
_TIME_WORDS = {*_PER_SECOND, *_COUNT_WORDS, "t", "ts", "time", "timestamp", "datetime", "elapsed"}


class Clock(NamedTuple):
    """`gaps` are the rows that don't follow the one before. `rate` needs a known unit."""

    gaps: NDArray[np.int64]
    rate: float | None


def find_times(table: Table, names: Iterable[str], options: TableOptions) -> list[str]:
    """Of these columns, those that rise and are named like a time, then those with equal steps."""
    head, named, regular = table.take(np.arange(min(len(table), HEAD_ROWS))), [], []
    for name in names:
        try:
            steps = np.diff(_times(head, name, options)[0])
        except InputError:
            continue
        rises = steps[steps > 0]
        if len(rises) < max(2, 4 * (steps < 0).sum()):
            continue
        if _TIME_WORDS.intersection(_words(name)):
            named.append(name)
        elif (abs(steps / np.median(rises) - 1) < 0.01).mean() > 0.95:
            regular.append(name)
    # A count of rows has no gaps, even where samples were lost.
    return [
        *sorted(named, key=lambda name: bool(_COUNT_WORDS.intersection(_words(name)))),
        *regular,
    ]


def read_clock(table: Table, name: str, options: TableOptions) -> Clock:
    times, per_second = _times(table, name, options)
    if np.isnan(times).any():
        raise InputError(
            f"{table.place(int(np.isnan(times).argmax()))}: the time {name!r} is missing or can't "
            "be read; correct it, or --drop that column if the samples have no gaps"
        )
    steps = np.diff(times)
    if not (steps > 0).any():
        raise InputError(f"{table.source}: the time {name!r} never rises; sort the rows by it")
    # A coarse clock repeats its value, and then moves by a whole tick.
    usual = np.median(steps[steps > 0])
    is_gap = ((steps < 0) | (steps > GAP * usual)) & ~_is_rounding(steps / usual)
    rate = per_second and float(f"{per_second / steps[~is_gap].mean():.4g}")
    return Clock(1 + np.flatnonzero(is_gap), rate)


def _is_rounding(ticks: NDArray[np.float64]) -> NDArray[np.bool_]:
    """The double steps, if they come as often and evenly as those of milliseconds at 800 Hz."""
    is_double = abs(ticks - 2) < 0.01
    spacing = np.diff(np.flatnonzero(is_double))
    is_often = len(spacing) > max(8, len(ticks) / 50)
    return is_double & (is_often and (abs(spacing - np.median(spacing)) <= 2).mean() > 0.9)


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W\d_]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", name).casefold())


def _times(table: Table, name: str, options: TableOptions) -> tuple[NDArray[Any], float | None]:
    """The times as numbers, and how many of them make a second, if that is known."""
    cells = table.cells(name)
    if pa.types.is_string(cells.type) and matches(cells[:20], f"{DATE}|{DURATION}").mean() > 0.8:
        text = cells.to_pandas().str.replace(r",(\d)", r".\1", regex=True)
        if re.fullmatch(DURATION, text[0]):
            stamps = pd.to_timedelta(text, errors="coerce")
        elif ":" in text[0] and not re.search("[-/ ]", text[0]):
            stamps = pd.to_timedelta(
                ("0:" if text[0].count(":") < 2 else "") + text, errors="coerce"
            )
        else:
            style = "ISO8601" if re.match(r"\d{4}-", text[0]) else "mixed"
            stamps = pd.to_datetime(text, errors="coerce", format=style, utc=True)
        return (stamps - stamps.min()).dt.total_seconds().to_numpy(), 1
    units = (_PER_SECOND[word] for word in _words(name) if word in _PER_SECOND)
    return Cells(table, name, options).numbers().astype(np.float64), next(units, None)
