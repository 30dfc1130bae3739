"""C's whole numbers and conditions, typed by their ranges so that nothing can overflow.

An `int` may have only 16 bits, and a comparison that the ranges decide is never written, because
compilers warn of it.
"""

from collections.abc import Iterable, Sequence
from itertools import accumulate
from textwrap import indent
from typing import NamedTuple

from hdlgen.circuit import Range

# All of these promote to a signed type, so no expression mixes signed and unsigned operands.
TYPES = {
    "uint8_t": Range.of_width(8),
    **{f"int{bits}_t": Range.of_width(bits, signed=True) for bits in (8, 16, 32, 64)},
}


class TooWideError(Exception):
    """No type holds a range. The argument is the number of bits that it needs."""


class Condition(NamedTuple):
    """A test and its negation. Either can stand between `&&`s with no brackets."""

    holds: str
    fails: str

    def __invert__(self) -> "Condition":
        return Condition(self.fails, self.holds)


ALWAYS, NEVER = Condition("1", "0"), Condition("0", "1")


class Value(NamedTuple):
    """A number that can be any operator's operand.

    Where there is one, `compared` is a shorter text that compares with constants in the same way,
    and `test` is a bit's condition.
    """

    text: str
    span: Range
    compared: str = ""
    test: Condition | None = None

    @property
    def is_constant(self) -> bool:
        return self.span.low == self.span.high


def type_of(*spans: Range) -> str:
    """The smallest type that holds these ranges."""
    whole = Range.union(spans)
    for name, limits in TYPES.items():
        if Range.union([limits, whole]) == limits:
            return name
    raise TooWideError(Range.union([whole, Range(-1, 0)]).width)


def number(value: int) -> str:
    type_of(Range(value, value))
    # The compiler reads a minus sign and then a number, which no type would hold.
    return "INT64_MIN" if value == -(2**63) else str(value)


def constant(value: int) -> Value:
    return Value(number(value), Range(value, value))


def at_least(value: Value, threshold: int) -> Condition:
    if not value.span.low < threshold <= value.span.high:
        return ALWAYS if threshold <= value.span.low else NEVER
    text, limit = value.compared or value.text, number(threshold)
    return value.test or Condition(f"{text} >= {limit}", f"{text} < {limit}")


def literal(bits: Sequence[Value], index: int) -> Condition:
    """Literal 2i is bit i, and 2i + 1 is its negation."""
    test = at_least(bits[index >> 1], 1)
    return ~test if index & 1 else test


def all_of(tests: Iterable[Condition]) -> Condition:
    kept = [test for test in dict.fromkeys(tests) if test != ALWAYS]
    if NEVER in kept or len(kept) < 2:
        return NEVER if NEVER in kept else [*kept, ALWAYS][0]
    either = " || ".join(alternative(test.fails) for test in kept)
    return Condition(" && ".join(test.holds for test in kept), f"({either})")


def any_of(tests: Iterable[Condition]) -> Condition:
    return ~all_of(~test for test in tests)


def alternative(test: str) -> str:
    """A test as an operand of `||`, where compilers want brackets around an `&&`."""
    depths = accumulate((letter == "(") - (letter == ")") for letter in test)
    is_bare = any(letter == "&" and not depth for letter, depth in zip(test, depths, strict=True))
    return f"({test})" if is_bare else test


def choice(test: Condition, then: str, otherwise: str) -> str:
    if test in (ALWAYS, NEVER) or then == otherwise:
        return then if test == ALWAYS else otherwise
    return f"({test.holds} ? {then} : {otherwise})"


def widened(value: Value, *spans: Range) -> str:
    """The value in a type that holds these ranges, for arithmetic that an `int` might not hold."""
    kind = type_of(value.span, *spans)
    is_enough = kind in ("uint8_t", "int8_t", "int16_t", type_of(value.span))
    return value.text if is_enough else f"({kind}){value.text}"


def times(value: Value, weight: int) -> Value:
    span = Range.spanning(end * weight for end in value.span)
    if span.low == span.high:
        return constant(span.low)
    return value if weight == 1 else Value(f"{number(weight)} * {widened(value, span)}", span)


def shifted(value: Value, shift: int) -> Value:
    """Shifted right, rounding down."""
    span = Range(value.span.low >> shift, value.span.high >> shift)
    if span.low == span.high:
        return constant(span.low)
    shift = min(shift, value.span.width - 1)
    return Value(f"({value.text} >> {shift})", span) if shift else value


def clipped(value: Value, shift: int, limits: Range) -> str:
    """Shifted right, and then clipped."""
    above, within = at_least(value, limits.high << shift), at_least(value, limits.low + 1 << shift)
    if above == ALWAYS or within == NEVER:
        return number(limits.high if above == ALWAYS else limits.low)
    text = shifted(value, shift).text
    if value.span.high >> shift > limits.high:
        text = choice(above, number(limits.high), text)
    if value.span.low >> shift < limits.low:
        text = choice(~within, number(limits.low), text)
    return text


def braced(head: str, statements: Iterable[str]) -> str:
    body = indent("\n".join(statements), "    ")
    return f"{head} {{\n{body}\n}}".lstrip()


def guarded(test: Condition, statements: Sequence[str]) -> list[str]:
    """The statements, run only where the test holds."""
    if test in (ALWAYS, NEVER) or not statements:
        return list(statements) if test == ALWAYS else []
    if len(statements) == 1 and "\n" not in statements[0]:
        return [f"if ({test.holds}) {statements[0]}"]
    return [braced(f"if ({test.holds})", statements)]


def array(name: str, values: Sequence[Value]) -> str:
    """A local array, since a static one would stay in an AVR's RAM."""
    kind = type_of(*(value.span for value in values))
    items = (v.text if v.is_constant or v.test else f"({kind}){v.text}" for v in values)
    return f"const {kind} {name}[{len(values)}] = {{{', '.join(items)}}};"


def loop(counter: str, span: Range, statements: Iterable[str], reach: int, going: str = "") -> str:
    """`reach` is the largest index that is computed from the counter."""
    kind, test = type_of(TYPES["int16_t"], Range(0, reach + 1)), f"{counter} <= {span.high}{going}"
    return braced(f"for ({kind} {counter} = {span.low}; {test}; {counter}++)", statements)
