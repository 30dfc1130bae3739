"""Between NumPy arrays and the plain, unbounded integers of the IR."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

# Wire values, one row for each wire and one column for each table row. The dtype is uint8 for
# bits, int64 for words, and object (Python integers) for words that int64 can't hold.
Values = NDArray[Any]


def ints(values: ArrayLike) -> tuple[int, ...]:
    return tuple(map(int, np.asarray(values, dtype=object)))


def int_rows(matrix: ArrayLike) -> tuple[tuple[int, ...], ...]:
    return tuple(ints(row) for row in np.asarray(matrix, dtype=object))


def narrowed(values: ArrayLike) -> Values:
    """Python integers as int64 if all of them fit."""
    array = np.asarray(values, dtype=object)
    return array.astype(np.int64) if magnitude(array) < 2**62 else array


def magnitude(values: Values) -> int:
    return max(-int(values.min()), int(values.max())) if values.size else 0


def exact_product(weights: Values, values: Values, biases: Values) -> Values:
    """`weights @ values + biases`, in the fastest type that can't round or overflow."""
    bound = magnitude(weights) * max(1, magnitude(values)) * len(values) + magnitude(biases)
    if bound < 2**53:
        product = (weights.astype(np.float64) @ values.astype(np.float64)).astype(np.int64)
        return product + biases[:, None]
    if bound < 2**62:
        return weights @ values.astype(np.int64) + biases[:, None]
    return narrowed(weights.astype(object) @ values.astype(object) + biases.astype(object)[:, None])
