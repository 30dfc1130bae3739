"""Choose a number column's step, offset and codes, from its values and from rules' constants."""

import math
from collections.abc import Collection, Iterator
from fractions import Fraction
from itertools import count

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from hdlgen.circuit import NumberColumn, Range
from hdlgen.circuit.columns import MAX_PORT_WIDTH

Numbers = NDArray[np.float64]

WIDEST_UNSCALED = 16
# The rest of a port's bits are left for rules' constants.
MOST_FITTED_BITS = 40
SAMPLED_VALUES = 50_000
# The fullest code may hold this many times the rows that it would if they were spread evenly.
CROWDING = 8
# A port may saturate this share of the rows at each end, and at most this many.
OUTLIER_SHARE, MOST_OUTLIERS = 0.005, 20
# With more steps than this from zero, a division's error can put a value in the wrong one.
MOST_ROUNDED_STEPS = 1e9


def is_small_whole(values: Numbers) -> bool:
    """Whether the values could be a converter's codes, which reach their port unchanged."""
    is_small = values.min() >= 0 and values.max() < 1 << WIDEST_UNSCALED
    return bool(is_small) and not has_fractions(values)


def has_fractions(values: Numbers) -> bool:
    return bool((values % 1 != 0).any())


def round_step(least: float) -> float:
    """The next of 1, 2 or 5 times a power of ten from here up, so that thresholds read well."""
    exponent = math.floor(math.log10(least))
    return next(s for m in (1, 2, 5, 10) if (s := float(f"{m}e{exponent}")) >= least)


def inlier_range(values: Numbers) -> tuple[float, float]:
    """The values' range, less a few far outliers, for which every comparison would pay."""
    share = min(OUTLIER_SHARE, MOST_OUTLIERS / len(values))
    low, high = np.quantile(values, [share, 1 - share])
    reach = (high - low) / 4 or np.inf
    return float(max(values.min(), low - reach)), float(min(values.max(), high + reach))


def fitted_step(values: Numbers, low: float, high: float, bits: int) -> float:
    """A step that divides the range into `bits`, or a finer one where values lie close together.

    Low bits that no comparison needs cost no gates, so a skewed column loses nothing by them.
    """
    step = round_step((high - low) / ((1 << bits) - 2) or abs(low) / (1 << bits) or 1.0)
    sample = values[:: 1 + len(values) // SAMPLED_VALUES]
    distinct, counts = np.unique(sample[(low <= sample) & (sample <= high)], return_counts=True)
    resolution = _resolution(distinct) if has_fractions(values) else 1.0
    if resolution >= step / 8:
        return min(step, resolution) if has_fractions(values) else 1.0
    finest = max(resolution, (high - low) / (1 << MOST_FITTED_BITS))
    # Values that differ only by a float's rounding are one value.
    is_new = np.diff(distinct, prepend=-np.inf) > np.abs(distinct) * 1e-14
    distinct, counts = distinct[is_new], np.bincount(np.cumsum(is_new) - 1, counts)
    allowed = max(2, CROWDING * len(sample) >> bits)
    while step > finest and merged_rows(np.floor(distinct / step), counts).max(initial=0) > allowed:
        step = round_step(step / 2.6)
    return step


def merged_rows(codes: NDArray[np.float64], counts: NDArray[np.int64]) -> NDArray[np.int64]:
    """For each run of equal codes of rising values, its rows other than the commonest value's."""
    starts = np.flatnonzero(np.diff(codes, prepend=-np.inf))
    return np.add.reduceat(counts, starts) - np.maximum.reduceat(counts, starts)


def fullest_code(column: NumberColumn, cells: Numbers) -> tuple[float, Numbers]:
    """The largest share of the rows that one code merges, and the different values with it."""
    sample = cells[:: 1 + len(cells) // SAMPLED_VALUES]
    values, counts = np.unique(sample[np.isfinite(sample)], return_counts=True)
    if not len(values):
        return 0.0, values
    codes = column.steps(values).clip(column.low, column.high)
    merged = merged_rows(codes, counts)
    return merged.max() / counts.sum(), values[codes == np.unique(codes)[merged.argmax()]]


def _resolution(distinct: Numbers) -> float:
    """The last decimal place that the values were written with; 0 if they have many."""
    places = (d for d in range(1, 13) if (np.round(distinct, d) == distinct).all())
    return next((float(f"1e-{decimals}") for decimals in places), 0.0) if len(distinct) else 0.0


def with_edges(column: NumberColumn, edges: Collection[float]) -> NumberColumn:
    """The column on a scale that is no coarser, and on which comparisons with these are exact.

    Small whole numbers stay as they are, on a port that is wide enough to carry the edges.
    """
    if column.unscaled and column.whole and is_small_whole(np.array(column.seen)):
        limit, spare = 1 << MOST_FITTED_BITS - 2, 2 * column.high + 1
        ends = (e if abs(e) < limit else math.copysign(spare, e) for e in edges)
        reached = [code for end in ends for code in (math.floor(end), math.ceil(end))]
        codes = Range.spanning([*column.domain, *reached]).full
        return replace(column, low=codes.low, high=codes.high)
    start, end = column.value(column.low), column.value(column.high + 1)
    if not edges and (column.whole or max(-start, end) < MOST_ROUNDED_STEPS * column.step):
        return column
    # No port reaches a very distant edge, so a spare code, past every known value, stands for it.
    reach, span = column.step * (1 << MAX_PORT_WIDTH - 3), end - start
    near = sorted({edge for edge in edges if end - reach < edge < start + reach})
    start -= span * any(edge <= end - reach for edge in edges)
    end += span * any(edge >= start + reach for edge in edges)
    found = [_on_grid(column, grid, start, end, near) for grid in _grids(column, start, near)]
    fitting = (each for each in found if each)
    return max(fitting, key=lambda each: np.sum(each.steps(near) % 2 == 0), default=column)


Grid = tuple[float, float, float]


def _grids(column: NumberColumn, start: float, edges: list[float]) -> Iterator[Grid]:
    """The best first: one of short decimals, and then some that count from an edge."""
    decimals = [Fraction(repr(float(each))) for each in (column.step, column.offset, *edges)]
    common = math.lcm(*(each.denominator for each in decimals))
    spacing = Fraction(math.gcd(*(int(each * common) for each in decimals)), common)
    divisor = next(10**places for places in count() if 10**places % common == 0)
    if divisor <= 1e22 and (len(edges) > 1 or spacing > column.step / 2048):
        lowest = min([round(Fraction(start) / spacing), *(e // spacing - 1 for e in decimals[2:])])
        yield float(lowest * spacing * divisor), float(spacing * divisor), float(divisor)
    if len(edges) > 1:
        apart = edges[-1] - edges[0]
        yield edges[0], apart / 2 ** max(0, math.ceil(math.log2(256 * apart / column.step))), 1.0
    if edges:
        yield edges[0], column.step, 1.0


def _on_grid(
    column: NumberColumn, grid: Grid, start: float, end: float, edges: list[float]
) -> NumberColumn | None:
    """The column rounded to odd, with codes on both sides of each edge; None if too wide."""
    first, spacing, divisor = grid
    scale = {"offset": first / divisor, "step": spacing / divisor / 2}
    scaled = replace(column, rounding="odd", grid=grid, **scale)
    (lowest, highest), inner = scaled.steps([start, end]), scaled.steps(edges)
    reached = np.array([lowest, highest - 1, *(inner - 1), *(inner + 1)])
    if not np.abs(reached).max() < 1 << MAX_PORT_WIDTH - 1:
        return None
    codes = Range.spanning([0, *map(int, reached)]).full
    return replace(scaled, low=codes.low, high=codes.high, fill=0)
