"""The ranges that a user states for columns: `(low, high)` or `(low, high, step)`."""

import math
from collections.abc import Mapping
from fnmatch import fnmatchcase
from numbers import Real

import numpy as np
import pandas as pd

from hdlgen.circuit.columns import number_text
from hdlgen.errors import InputError, option, unknown_name

# By a column's name, or by a pattern such as `adc*`.
Ranges = Mapping[str, tuple[float, ...]]


def ranges_by_column(ranges: Ranges, features: pd.DataFrame) -> dict[str, tuple[float, ...]]:
    """Checked, and with each pattern replaced by the number columns that it matches.

    A column's own name overrules a pattern, and a later pattern an earlier one.
    """
    found: dict[str, tuple[float, ...]] = {}
    for key, ends in sorted(ranges.items(), key=lambda item: item[0] in features):
        names = [key] if key in features else _matches(key, features)
        found |= dict.fromkeys(names, _checked(key, ends))
    return found


def range_text(name: str, ends: tuple[float, ...]) -> str:
    return f"{option('ranges')} {name}={':'.join(map(number_text, ends))}"


def _matches(pattern: str, features: pd.DataFrame) -> list[str]:
    if not set("*?[") & set(str(pattern)):
        raise unknown_name("column", pattern, features.columns)
    numbers = features.select_dtypes(["number", "bool"]).columns
    if names := [name for name in numbers if fnmatchcase(str(name), pattern)]:
        return names
    raise InputError(f"{option('ranges')} {pattern!r} matches no column of numbers")


def _checked(name: str, ends: tuple[float, ...]) -> tuple[float, ...]:
    is_numbers = np.shape(ends) in ((2,), (3,)) and all(isinstance(end, Real) for end in ends)
    if not (is_numbers and all(map(math.isfinite, ends))):
        raise InputError(
            f"the range of {name!r} is {ends!r}, but must be two numbers, or those and a step"
        )
    # By their digits, so that a float32's 0.1 is 0.1. X.min() gives NumPy's numbers.
    low, high, *step = ends = tuple(float(str(end + 0)) for end in ends)
    if low >= high:
        raise InputError(f"{range_text(name, ends)} must rise from LOW to HIGH")
    if step and not 0 < step[0] <= (high - low) * (1 + 1e-9):
        raise InputError(f"{range_text(name, ends)} needs a step above 0 and within the range")
    return ends
