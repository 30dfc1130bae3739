"""The raw values that a number column's codes stand for."""

import math
from collections.abc import Collection
from typing import NamedTuple

from hdlgen.circuit import NumberColumn
from hdlgen.circuit.columns import EDGE_DECIMALS
from hdlgen.circuit.phrases import number_text


class Cut(NamedTuple):
    """A place on the number line: the last value below it and the first above, with their codes.

    The codes are equal where the cut falls inside a step, or beyond the port.
    """

    below: float
    above: float
    below_code: int
    above_code: int


def cut_at(column: NumberColumn, number: float, strict: bool) -> Cut:
    """Where `value >= number` turns true, or `value > number` if strict."""
    # From 2**53 on every float is whole, and the next one is more than 1 away.
    if column.is_whole and abs(number) < 2**53:
        above = math.floor(number) + 1 if strict else math.ceil(number)
        return Cut(above - 1, above, column.code(above - 1.0), column.code(float(above)))
    # The encoding takes a value within a hair of a step's edge to be on it, and so does a cut.
    hair = 0 if column.grid else column.step / 10**EDGE_DECIMALS
    if strict:
        after = math.nextafter(number, math.inf)
        return Cut(number, after, column.code(number), column.code(max(after, number + hair)))
    before = math.nextafter(number, -math.inf)
    return Cut(before, number, column.code(min(before, number - hair)), column.code(number))


def lowest_value(column: NumberColumn, code: int) -> float:
    edge, strict = column.lower_edge(code)
    value = _just_past(column, edge, code, 1) if strict else edge
    return math.ceil(value) if column.is_whole else value


def highest_value(column: NumberColumn, code: int) -> float:
    edge, strict = column.lower_edge(code + 1)
    value = edge if strict else _just_past(column, edge, code, -1)
    return math.floor(value) if column.is_whole else value


def _just_past(column: NumberColumn, edge: float, code: int, direction: int) -> float:
    """The nearest value on one side of an edge that the encoding tells apart from it."""
    if column.grid:
        return math.nextafter(edge, direction * math.inf)
    gap = max(column.step / 10**EDGE_DECIMALS, math.ulp(edge))
    digits = EDGE_DECIMALS + 1 - math.floor(math.log10(column.step))
    while column.steps(value := round(edge + direction * gap, digits)) == code - direction:
        gap *= 2
    return value


def plain_value(
    column: NumberColumn, code: int, low: float, high: float, avoided: Collection[float] = ()
) -> float:
    """The roundest value from low to high that has this code, in the trained range if it can be."""
    start, end = column.lower_edge(code)[0], column.lower_edge(code + 1)[0]
    finest = EDGE_DECIMALS + 2 - math.floor(math.log10(column.step))
    for least, most in ((max(low, column.seen[0]), min(high, column.seen[1])), (low, high)):
        first, last = (min(max(edge, least), most) for edge in (start, end))
        for digits in range(min(0, finest - EDGE_DECIMALS - 3), max(finest, 0) + 1):
            for near in (first, first / 2 + last / 2, last):
                value = round(near, digits) + 0.0
                if least <= value <= most and value not in avoided and column.code(value) == code:
                    return tidy_number(value)
    # Only a value far beyond the port, a very long one or an avoided one is left.
    ends = (low, high, low + 1, high - 1, column.value(code))
    fitting = (end for end in ends if low <= end <= high and math.isfinite(end))
    return tidy_number(
        min((e for e in fitting if column.code(e) == code), key=avoided.__contains__)
    )


def tidy_number(value: float) -> float:
    return int(value) if abs(value) < 2**53 and value == int(value) else float(value)


def range_text(column: NumberColumn, low: int | None, high: int | None) -> str:
    """The values of the codes from low to high in words. None leaves an end open."""
    if column.is_whole:
        first = None if low is None else (lowest_value(column, low), False)
        last = None if high is None else (highest_value(column, high), True)
    else:
        first = None if low is None else column.lower_edge(low)
        last = None if high is None else column.lower_edge(high + 1)
    start = first and ("above " if first[1] else "") + number_text(first[0])
    end = last and ("" if last[1] else "below ") + number_text(last[0])
    if start and end:
        return start if start == end else f"{start} to {end}"
    if first:
        return f"{start}{'' if first[1] else ' or more'}"
    return f"{end}{' or less' if last[1] else ''}" if last else "any value"
