"""Compressor trees: sum bit heaps with as few ANDs as possible.

The bits of a sum are heaped by weight, and full adders turn three bits of a column into a sum and
a carry until each column holds one. All the adders of a round, across every sum, are one vector
operation: Amaranth builds that far faster than single gates, and the Verilog stays short.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from amaranth import Cat, Const, Module, Value

from hdlgen.circuit import Range
from hdlgen.gateware.base import named

Column = list[Value]


class Word(NamedTuple):
    value: Value
    span: Range


def heap(addends: Iterable[tuple[Word, int, int]], bias: int, width: int) -> list[Column]:
    """The bits of `bias + sum(sign * word << shift)`, modulo 2**width, by column.

    A bit of negative weight w enters inverted, since -w * b = w * (1 - b) - w. So nothing is
    sign-extended, and the corrections gather in one constant.
    """
    columns: list[Column] = [[] for _ in range(width)]
    for word, shift, sign in addends:
        if word.span.low == word.span.high:
            bias += sign * (word.span.low << shift)
            continue
        for index in range(min(word.span.width, width - shift)):
            is_sign_bit = word.span.signed and index == word.span.width - 1
            negative = (sign < 0) != is_sign_bit
            columns[shift + index].append(~word.value[index] if negative else word.value[index])
            bias -= negative << shift + index
    for place, column in enumerate(columns):
        if bias >> place & 1:
            column.append(Const(1))
    return columns


def compress(m: Module, name: str, heaps: Sequence[list[Column]]) -> list[Value]:
    """The unsigned sum of each heap. The heaps are used up."""
    round_number = 0
    while adders := [adder for columns in heaps for adder in _take_operands(columns)]:
        round_number += 1
        operands = zip(*(bits for _, _, bits in adders), strict=True)
        sums, carries = _full_adders(m, f"{name}{round_number}", *map(Cat, operands))
        for index, (columns, place, _) in enumerate(adders):
            _put(columns[place], sums[index])
            if place + 1 < len(columns):
                _put(columns[place + 1], carries[index])
    return [Cat(column[0] if column else Const(0) for column in columns) for columns in heaps]


def _full_adders(m: Module, name: str, a: Value, b: Value, c: Value) -> tuple[Value, Value]:
    """Seven ANDs each: both XORs are spelled so that the carry reuses their halves."""
    both = named(m, f"{name}_both", a & b)
    either = named(m, f"{name}_either", (a | b) & ~both)
    ripple = named(m, f"{name}_ripple", either & c)
    return named(m, f"{name}_sum", (either | c) & ~ripple), named(m, f"{name}_carry", both | ripple)


def _take_operands(columns: list[Column]) -> list[tuple[list[Column], int, Column]]:
    """Remove this round's operands, oldest first, which keeps the tree shallow.

    Adding fewer than three variable bits removes none, so it waits until no carry can come.
    """
    adders = []
    settled = True
    for place, column in enumerate(columns):
        if settled and len(column) - _has_constant(column) <= 2 and len(column) > 1:
            adders.append((columns, place, [*column, Const(0)][:3]))
            column.clear()
        while len(column) - _has_constant(column) >= 3:
            adders.append((columns, place, column[:3]))
            del column[:3]
        settled = not adders
    return adders


def _has_constant(column: Column) -> bool:
    return bool(column) and isinstance(column[-1], Const)


def _put(column: Column, bit: Value) -> None:
    column.insert(len(column) - _has_constant(column), bit)
