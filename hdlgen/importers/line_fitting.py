"""Fit a table of lines to a function of one word."""

import math
from collections.abc import Iterator
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from hdlgen.circuit import PiecewiseLinear, Range
from hdlgen.importers.features import Floats
from hdlgen.importers.model import UnsupportedError
from hdlgen.importers.tensors import Function

# A smooth curve needs twice the lines for each two bits, and libraries give it in float32.
FINEST_BITS = 18
MOST_LINES = 4096
# Of the error that a line may have, this share is kept for rounding its slope to few digits.
SLOPE_SHARE = 0.25


class Line(NamedTuple):
    start: int
    slope: Fraction
    intercept: Fraction


def fitted_lines(function: Function, codes: Range, seen: Range, values: Range) -> PiecewiseLinear:
    """The function, from codes to codes, to within about one.

    The calibration rows gave `values` on the codes `seen`. Where the function is far beyond those,
    the error grows with it.
    """
    width, middle = max(1, values.high - values.low), sum(values) / 2
    reach = 16 * width * (codes.high - codes.low + 1) / (seen.high - seen.low + 1)

    def bounded(points: Floats) -> Floats:
        with np.errstate(all="ignore"):
            return np.clip(
                np.nan_to_num(function(points), nan=middle), middle - reach, middle + reach
            )

    def allowed(results: Floats) -> Floats:
        return max(0.5, width * 0.5**FINEST_BITS) * np.maximum(1, np.abs(results - middle) / width)

    points, results = _samples(bounded, allowed, codes, seen)
    # Outwards from zero, where most activations have their corner.
    zero = int(np.searchsorted(points, codes.clip(0)))
    parts = (points, results, allowed(results))
    left = list(_lines(*(part[:zero][::-1] for part in parts)))
    lines = sorted([*left, *_lines(*(part[zero:] for part in parts))])
    if len(lines) > MOST_LINES:
        raise UnsupportedError("an activation that repeats, or has thousands of steps")
    lines = [line for at, line in enumerate(lines) if at == 0 or line[1:] != lines[at - 1][1:]]
    scale = max(line.slope.denominator for line in lines)
    return PiecewiseLinear(
        tuple(line.start for line in lines[1:]),
        tuple(int(line.slope * scale) for line in lines),
        tuple(math.floor((line.intercept + Fraction(1, 2)) * scale) for line in lines),
        scale.bit_length() - 1,
    )


def _samples(
    function: Function, allowed: Function, codes: Range, seen: Range
) -> tuple[Floats, Floats]:
    """Rising codes, between which the function is nearly straight, and its values there."""
    far = np.geomspace(1, max(map(abs, codes)) + 1.0, 512)
    points = np.concatenate([np.linspace(*seen, 1024), far, -far, [0]])
    points = np.unique(np.clip(points.round(), float(codes.low), float(codes.high)))
    results = function(points)
    while len(points) < 64 * MOST_LINES:
        middles = np.floor((points[1:] + points[:-1]) / 2)
        between = function(middles)
        bends = np.abs(between - np.interp(middles, points, results)) > allowed(between) / 8
        at = np.flatnonzero(bends & (middles > points[:-1]) & (middles < points[1:]))
        if not len(at):
            break
        points = np.insert(points, at + 1, middles[at])
        results = np.insert(results, at + 1, between[at])
    return points, results


def _lines(points: Floats, results: Floats, errors: Floats) -> Iterator[Line]:
    """Lines that each start on the curve and go as far as they can. The points may fall."""
    first = 0
    for _ in range(MOST_LINES + 1):
        if first == len(points):
            return
        runs = points[first + 1 :] - points[first]
        slopes, slack = (
            (results[first + 1 :] - results[first]) / runs,
            errors[first + 1 :] / abs(runs),
        )
        strict = (1 - SLOPE_SHARE) * slack
        fits = np.maximum.accumulate(slopes - strict) <= np.minimum.accumulate(slopes + strict)
        count, slope = int(fits.sum()), Fraction(0)
        if count:
            slope = _roundest((slopes - slack)[:count].max(), (slopes + slack)[:count].min())
        last = first + count
        # The next line starts where this one ends, or one code on if that was sampled.
        is_whole = last + 1 == len(points) or abs(points[last + 1] - points[last]) == 1
        start = min(points[first], points[last] + (not is_whole))
        yield Line(int(start), slope, Fraction(results[first]) - slope * int(points[first]))
        first = last + is_whole


def _roundest(low: float, high: float) -> Fraction:
    """The number from low to high whose binary digits end soonest."""
    if low <= 0 <= high:
        return Fraction(0)
    unit = 2.0 ** math.ceil(math.log2(max(-low, high)))
    while (multiple := math.ceil(low / unit) * unit) > high:
        unit /= 2
    return Fraction(multiple)
