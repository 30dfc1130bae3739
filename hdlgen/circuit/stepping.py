"""The compiled loops that step a front end's state through samples. Loaded on use."""

import numba
import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.int64]
Flags = NDArray[np.bool_]

RULES = LOAD, AVERAGE, ADD, PEAK = range(4)
RULE_NUMBERS = dict(zip(("load", "average", "add", "peak"), RULES, strict=True))


@numba.njit(cache=True, nogil=True)
def step_register(
    rule: int, a: int, b: int, first: int, state: int, values: Ints, enabled: Flags, cleared: Flags
) -> tuple[Ints, Ints, int]:
    """A register's value before each sample and after it, and the state to go on from."""
    before, after = np.empty_like(values), np.empty_like(values)
    for at, value in enumerate(values):
        before[at] = state
        if enabled[at]:
            if rule == LOAD:
                state = value
            elif rule == AVERAGE:
                state += value - (state >> a)
            elif rule == ADD:
                state = min(max(state + value, a), b)
            elif a:
                state = min(state, value)
            else:
                state = max(state - (state >> b) if b else state, value)
        after[at] = state
        if cleared[at]:
            state = first
    return before, after, state


@numba.njit(cache=True, nogil=True)
def step_trigger(holdoff: int, longest: int, position: int, wanted: Ints) -> tuple[Ints, Ints, int]:
    """The position at each sample, whether it fires, and the position to go on from."""
    positions, fired = np.empty_like(wanted), np.zeros_like(wanted)
    for at in range(len(wanted)):
        positions[at] = position
        if wanted[at] and position >= holdoff:
            fired[at], position = 1, 0
        else:
            position = min(position + 1, longest)
    return positions, fired, position
