"""The statements of one C function, from blocks.

The blocks are visited last to first, so each writes only the outputs that something reads. A wire
is then computed just before its first use, which keeps few variables alive at once.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import chain

from hdlgen.circuit import Range
from hdlgen.circuit.blocks.base import Block
from hdlgen.circuit.ranges import BIT
from hdlgen.errors import InputError
from hdlgen.synth.c.code import Code, Step
from hdlgen.synth.c.expressions import (
    Condition,
    TooWideError,
    Value,
    alternative,
    clipped,
    constant,
    type_of,
)
from hdlgen.synth.c.forms import FORMS

# A use of a wire, until its text is known: as a number, compared, or as a test that holds or fails.
_USE = re.compile(r"@(\d+)([nchf])(?:(?<=c) ([<>=!]+) (-?\w+))?")
# On an 8-bit processor, a source that is compared this often is worth copying to a byte.
MANY_USES, MANY_USES_BY_CALL = 4, 2

# From a shift and a number of bits to a call that gives a source so shifted, and clipped to those.
Reader = Callable[[int, int], str]


class Body:
    """Wires are numbered as in a `Circuit`: first the sources, and then each block's outputs."""

    def __init__(self, prefix: str, helpers: dict[str, str]) -> None:
        self._prefix, self._helpers = prefix, helpers
        self._names: list[str] = []
        self._spans: list[Range] = []
        self._sources: dict[int, Value] = {}
        self._readers: dict[int, Reader | None] = {}
        self._bytes: dict[int, tuple[str, int, Step]] = {}
        self._inlined: dict[int, Condition | str] = {}
        self._steps: dict[int, Step] = {}
        self._blocks: list[tuple[Block, int]] = []
        self._lines: list[str] = []

    def source(self, name: str, span: Range, given: Value, reader: Reader | None = None) -> None:
        """Add a wire from outside. Beyond the wire's range, `given` counts as the nearest end."""
        wire = len(self._names)
        self._names.append(name)
        self._spans.append(span)
        self._sources[wire], self._readers[wire] = given, reader
        if span == BIT:
            self._inlined[wire] = Condition(f"{given.text} > 0", f"{given.text} <= 0")
        else:
            self._define(wire, self._clipped(wire, 0, span))

    def _clipped(self, wire: int, shift: int, limits: Range) -> str:
        given, reader = self._sources[wire], self._readers[wire]
        if reader and not limits.signed and limits.width < given.span.width - 1:
            return reader(shift, limits.width)
        return clipped(given, shift, limits)

    def add(self, block: Block) -> None:
        if type(block) not in FORMS:
            raise InputError(f"C has no form for the {type(block).__name__} block {block.name!r}")
        spans = block.ranges([self._spans[wire] for wire in block.inputs])
        self._blocks.append((block, len(self._names)))
        self._names += [f"{block.name}_{index}" for index in range(len(spans))]
        self._spans += spans

    def value(self, wire: int) -> Value:
        try:
            type_of(span := self._spans[wire])
        except TooWideError as error:
            raise _too_wide(f"the wire {self._names[wire]!r}", error) from None
        if span.low == span.high:
            return constant(span.low)
        test = Condition(f"@{wire}h", f"@{wire}f") if span == BIT else None
        return Value(f"@{wire}n", span, f"@{wire}c", test)

    def lines(self, statements: Sequence[str]) -> list[str]:
        """These statements, whose operands came from `value`, after all that they need."""
        uses, end = Counter(_wires_in(statements)), len(self._names)
        for block, first in reversed(self._blocks):
            try:
                self._visit(block, range(first, end), uses)
            except TooWideError as error:
                raise _too_wide(f"block {block.name!r}", error) from None
            end = first
        self._narrow(statements, uses)
        self._write(statements)
        return self._lines

    def _narrow(self, statements: Sequence[str], uses: Counter[int]) -> None:
        """Copy to a byte each wide source whose comparisons are many, and can be made there."""
        steps = {id(step): step for step in self._steps.values()}.values()
        inlined = (form if isinstance(form, str) else form.holds for form in self._inlined.values())
        limits: dict[int, list[int]] = defaultdict(list)
        for text in chain(statements, inlined, *steps):
            for wire, _, sign, limit in _USE.findall(text):
                if sign and int(wire) in self._sources:
                    limits[int(wire)] += range(int(limit), int(limit) + 1 + (sign in ("==", "!=")))
        for wire, given in self._sources.items():
            many = MANY_USES_BY_CALL if self._readers[wire] else MANY_USES
            if given.span.width <= 8 or uses[wire] < many:
                continue
            if self._spans[wire] == BIT:
                test = self._inlined.pop(wire)
                self._define(wire, self._clipped(wire, 0, BIT) if self._readers[wire] else test)
            elif limits[wire] and min(limits[wire]) > 0:
                shift = max(0, max(limits[wire]).bit_length() - 8)
                if not any(limit % (1 << shift) for limit in limits[wire]):
                    name = f"{self._names[wire].removesuffix('_code')}_byte"
                    text = self._clipped(wire, shift, Range(0, 255))
                    step = [f"const uint8_t {name} = (uint8_t){text};"]
                    self._bytes[wire] = name, shift, step

    def _visit(self, block: Block, wires: range, uses: Counter[int]) -> None:
        read = {w - wires.start: Value(self._names[w], self._spans[w]) for w in wires if uses[w]}
        if not read:
            return
        code = Code(block.name, self._prefix, read, self._helpers)
        FORMS[type(block)](block, [self.value(wire) for wire in block.inputs], code)
        for outputs, step in code.steps:
            self._steps |= {wires[output]: step for output in outputs}
            uses.update(_wires_in(step))
        for output, expression in code.expressions.items():
            wire = wires[output]
            text = expression.holds if isinstance(expression, Condition) else expression
            is_short = not re.search(r"&&|\|\||[(?]", text)
            if is_short or (uses[wire] == 1 and isinstance(expression, Condition)):
                self._inlined[wire] = expression
                for used in _wires_in([text]):
                    uses[used] += uses[wire]
            else:
                self._define(wire, expression)
                uses.update(_wires_in([text]))

    def _define(self, wire: int, expression: Condition | str) -> None:
        kind = type_of(self._spans[wire])
        text = expression.holds if isinstance(expression, Condition) else f"({kind}){expression}"
        self._steps[wire] = [f"const {kind} {self._names[wire]} = {text};"]

    def _write(self, statements: Iterable[str]) -> None:
        for statement in statements:
            text = _USE.sub(self._resolve, statement)  # which first writes what it needs
            self._lines.append(text)

    def _write_once(self, step: Step) -> None:
        statements = step.copy()
        step.clear()  # the other wires that it computes share it
        self._write(statements)

    def _resolve(self, use: re.Match[str]) -> str:
        wire, way, test = int(use[1]), use[2], f" {use[3]} {use[4]}" * bool(use[3])
        if test and wire in self._bytes:
            name, shift, step = self._bytes[wire]
            self._write_once(step)
            return name + test + f" / {1 << shift}" * bool(shift)
        if test and wire in self._sources:
            return self._sources[wire].text + test
        self._write_once(self._steps.get(wire, []))
        form = self._inlined.get(wire, self._names[wire])
        if isinstance(form, Condition):
            text = {"h": form.holds, "f": form.fails}.get(way, f"({form.holds})")
        else:
            text = f"!{form}" if way == "f" else form
        text, (start, end) = _USE.sub(self._resolve, text) + test, use.span()
        is_alternative = use.string.endswith("|| ", 0, start) or use.string.startswith(" ||", end)
        return alternative(text) if is_alternative else text


def _too_wide(what: str, error: TooWideError) -> InputError:
    return InputError(
        f"{what} needs a signed word of {error} bits, and C has only 64; "
        "build with narrower numbers, or leave the target c out"
    )


def _wires_in(statements: Iterable[str]) -> list[int]:
    return [int(wire) for statement in statements for wire, *_ in _USE.findall(statement)]
