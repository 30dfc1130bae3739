"""What the first links can read: a window on a number, a category, or a gate on two bits."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from hdlgen.circuit import CategoryColumn, Codes, Encoding, Range
from hdlgen.circuit.costs import roundest_threshold, threshold_cost
from hdlgen.learn.compact.kernels import Array

MOST_BITS = 8
TESTS = 8
# A column's wide window may clip this share of its rows, and its narrow one that.
WIDE_CLIP, NARROW_CLIP = 0.06, 0.35


@dataclass(frozen=True, eq=False)
class Window:
    """A port less `offset`, clipped to `width` bits. `codes` holds its top bits, as a byte."""

    port: int
    offset: int
    width: int
    ands: int
    codes: Array

    @property
    def bits(self) -> int:
        return min(self.width, MOST_BITS)


@dataclass(frozen=True, eq=False)
class Category:
    """Whether a port carries one code."""

    port: int
    code: int
    ands: int
    codes: Array
    bits = 1


@dataclass(frozen=True, eq=False)
class Test:
    """Whether a port carries at least `threshold`."""

    port: int
    threshold: int
    ands: int
    codes: Array
    bits = 1


@dataclass(frozen=True, eq=False)
class Gate:
    """The AND of two earlier one-bit inputs. Literal 2i is input i, and 2i + 1 its negation."""

    literals: tuple[int, int]
    ands: int  # with the gates behind it
    bits = 1


Input = Window | Category | Test | Gate


def port_inputs(encoding: Encoding, codes: Array, weights: Array) -> list[Input]:
    """The inputs that vary on these rows, which have a column for each port."""
    inputs: list[Input] = []
    for wire, (port, column) in enumerate(zip(encoding.ports, encoding.owners, strict=True)):
        values = codes[:, wire].astype(np.int64)
        if isinstance(column, CategoryColumn) and port.span.width > 1:
            inputs += [
                Category(wire, int(code), port.span.width - 1, (values == code) * np.uint8(128))
                for code in np.flatnonzero(np.bincount(values) >= len(values) / 500)
            ]
        elif port.span == Range(0, 1):
            inputs.append(Window(wire, 0, 1, 0, values.astype(np.uint8) << 7))
        else:
            inputs += _windows(wire, port.span, values, weights)
            inputs += _tests(wire, port.span, values, weights)
    return [item for item in inputs if np.ptp(item.codes)]


def _tests(wire: int, span: Range, values: Codes, weights: Array) -> Iterator[Test]:
    """The cheapest threshold in each slice of the column's values."""
    edges = np.quantile(
        values, np.linspace(0.02, 0.98, TESTS + 1), weights=weights, method="inverted_cdf"
    )
    for low, high in pairwise(np.unique(edges).tolist()):
        threshold = roundest_threshold(span, low + 1, high)
        yield Test(
            wire, threshold, threshold_cost(span, threshold), (values >= threshold) * np.uint8(128)
        )


def _windows(wire: int, span: Range, values: Codes, weights: Array) -> Iterator[Window]:
    """The top bits of a skewed column say little, so its tails are clipped before they are read."""
    distinct, ranks = np.unique(values, return_inverse=True)
    masses = np.bincount(ranks, weights)
    masses[masses.argmax()] = min(masses.max(), masses.sum() - masses.max())  # often a mere zero
    if not masses.any():
        return
    wide = _narrowest(span, distinct, masses, WIDE_CLIP)
    narrow = _narrowest(span, distinct, masses, NARROW_CLIP)
    for offset, width in [wide, narrow] if narrow[1] <= wide[1] - 2 else [wide]:
        clipped = np.clip(values - offset, 0, (1 << width) - 1)
        ands = (span.width - width + 2) * (width < span.width) * (1 if offset == span.low else 3)
        yield Window(wire, offset, width, ands, (clipped << 8 >> width).astype(np.uint8))


def _narrowest(span: Range, distinct: Codes, masses: Array, clip: float) -> tuple[int, int]:
    """The offset and width of the narrowest window that clips no more than this share."""
    below = np.concatenate([[0], np.cumsum(masses)]) / masses.sum()
    for width in range(1, span.width):
        coarse = max(width - 2, 0)  # a round offset is cheap to subtract
        offsets = np.unique(np.minimum(distinct >> coarse << coarse, span.high + 1 - (1 << width)))
        ends = np.searchsorted(distinct, [offsets, offsets + (1 << width)])
        held = below[ends[1]] - below[ends[0]] + 0.01 * (offsets == span.low)
        if held.max() >= 1 - clip:
            return int(offsets[held.argmax()]), width
    return span.low, span.width
