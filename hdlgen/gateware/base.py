"""The base class of the block components, and their shared helpers."""

from collections.abc import Callable, Mapping, Sequence
from typing import Generic, TypeVar

from amaranth import Const, Module, Shape, Signal, Value
from amaranth.hdl import ShapeLike
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from hdlgen.circuit import Range
from hdlgen.circuit.blocks.base import Block

Kind = TypeVar("Kind", bound=Block)
Item = TypeVar("Item")


def shape_of(span: Range) -> Shape:
    return Shape(span.width, span.signed)


def range_of(shape: Range | ShapeLike) -> Range:
    if isinstance(shape, Range):
        return shape
    cast = Shape.cast(shape)
    return Range.of_width(cast.width, cast.signed)


def constant(value: int, span: Range) -> Const:
    return Const(value, shape_of(span))


def balanced(items: Sequence[Item], join: Callable[[Item, Item], Item]) -> Item:
    """Join neighbours in a balanced tree. A chain would be slow and overflow Amaranth's stack."""
    if len(items) == 1:
        return items[0]
    middle = len(items) // 2
    return join(balanced(items[:middle], join), balanced(items[middle:], join))


def named(m: Module, name: str, value: Value, span: Range | None = None) -> Signal:
    """A wire that carries a value, so that it has a name and is built only once."""
    signal = Signal(shape_of(span) if span else value.shape(), name=name)
    m.d.comb += signal.eq(value)
    return signal


class BlockComponent(wiring.Component, Generic[Kind]):
    """A block as combinational logic: no latency, and a new answer for every change of input.

    Give the shape or range of each input. The ports are `i0`, `i1`, ... and `o0`, `o1`, ..., also
    listed as `inputs` and `outputs`. Each output is just wide enough for its range.
    """

    def __init__(
        self,
        block: Kind,
        inputs: Sequence[Range | ShapeLike],
        controls: Mapping[str, wiring.Member] = {},
    ) -> None:
        self.block = block
        self.input_ranges = list(map(range_of, inputs))
        self.output_ranges = block.ranges(self.input_ranges)
        ins = {f"i{k}": In(shape_of(span)) for k, span in enumerate(self.input_ranges)}
        outs = {f"o{k}": Out(shape_of(span)) for k, span in enumerate(self.output_ranges)}
        super().__init__({**ins, **outs, **controls})
        self.inputs: list[Signal] = [getattr(self, name) for name in ins]
        self.outputs: list[Signal] = [getattr(self, name) for name in outs]

    def compute(self, m: Module) -> Sequence[Value]:
        """The value of each output."""
        raise NotImplementedError

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.d.comb += [
            port.eq(value) for port, value in zip(self.outputs, self.compute(m), strict=True)
        ]
        return m
