"""Compiled loops over arrays with a row for each sample and a column for each window."""

from typing import Any

import numba
import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


@numba.njit(cache=True, nogil=True)
def averages(values: Array, shift: int) -> Array:
    """An `Average` from zero before each sample, less its fraction."""
    found, state = np.empty_like(values), np.zeros(values.shape[1], np.int32)
    for at in range(len(values)):
        row, out = values[at], found[at]
        for window in range(len(state)):
            average = np.int32(state[window] >> np.int32(shift))
            out[window] = average
            state[window] += row[window] - average
    return found


@numba.njit(cache=True, nogil=True)
def envelopes(values: Array, decay: int) -> Array:
    """A decaying `Peak` before each sample."""
    found = np.zeros_like(values)
    for at in range(1, len(values)):
        row, state, out = values[at - 1], found[at - 1], found[at]
        for window in range(len(state)):
            out[window] = max(state[window] - (state[window] >> decay), row[window])
    return found


@numba.njit(cache=True, nogil=True)
def latched(sets: Array, keeps: Array, start: int) -> Array:
    """A bit before each sample: from row `start` on, `sets` raises it and it needs `keeps`."""
    found = np.zeros_like(sets)
    for at in range(start + 1, len(sets)):
        raised, kept, state, out = sets[at - 1], keeps[at - 1], found[at - 1], found[at]
        for window in range(len(state)):
            out[window] = raised[window] | (kept[window] & state[window])
    return found


@numba.njit(cache=True, nogil=True)
def totals(values: Array) -> Array:
    found = np.zeros(values.shape[1], np.int32)
    for row in values:
        for window in range(len(found)):
            found[window] += row[window]
    return found


@numba.njit(cache=True, nogil=True)
def last_rows(bits: Array) -> Array:
    """The last row that is 1, counted from 1, or else 0."""
    found = np.zeros(bits.shape[1], np.int32)
    for at in range(len(bits)):
        row = bits[at]
        for window in range(len(found)):
            found[window] = max(found[window], np.int32(row[window] * np.int32(at + 1)))
    return found


@numba.njit(cache=True, nogil=True)
def distances_from_average(values: Array, is_first: Array, shift: int, start: int) -> Array:
    """Output 1 of an `Average` that steps once for each event, and restarts with each run."""
    found, state = np.empty(len(values), np.int32), 0
    for at, value in enumerate(values):
        if is_first[at]:
            state = start << shift
        found[at] = value - (state >> shift)
        state += found[at]
    return found


@numba.njit(cache=True, nogil=True)
def firings(wanted: Array, holdoff: int, length: int) -> Array:
    """Those of these rising positions at which a `Trigger` fires, in strips of this length."""
    found, count = np.empty_like(wanted), 0
    for position in wanted:
        last = found[count - 1] if count else -length
        if position - last > holdoff or position // length > last // length:
            found[count] = position
            count += 1
    return found[:count]
