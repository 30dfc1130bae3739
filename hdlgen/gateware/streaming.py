"""Components that step once for each sample: the registers of a signal's front end.

A register is loaded and cleared through AND gates that its bits share, so that clearing costs
nothing beside the multiplexer, and a counter needs no multiplexer at all.
"""

from collections.abc import Sequence
from typing import TypeVar

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.hdl import ShapeLike
from amaranth.lib.wiring import In

from hdlgen.circuit import Range
from hdlgen.circuit.blocks import streaming as ir
from hdlgen.circuit.blocks.base import Block
from hdlgen.gateware.arithmetic import requantise
from hdlgen.gateware.base import BlockComponent, named, shape_of
from hdlgen.gateware.compressor import Word, compress, heap
from hdlgen.gateware.words import at_least

Kind = TypeVar("Kind", bound=Block)
RegisterKind = TypeVar("RegisterKind", bound=ir.Register)


def masked(word: Value, bit: Value) -> Value:
    return word.as_unsigned() & bit.replicate(len(word))


def has_reached(count: Value, top: int) -> Value:
    """Whether a count that never passes `top` is there: only that number's ones need a look."""
    return Cat(count[place] for place in range(top.bit_length()) if top >> place & 1).all()


def summed(m: Module, name: str, terms: Sequence[tuple[Value, Range, int]], span: Range) -> Signal:
    """The sum of (word, its range, sign) terms, which is known to lie in `span`."""
    columns = heap([(Word(word, its), 0, sign) for word, its, sign in terms], 0, span.width)
    return named(m, name, compress(m, f"{name}_", [columns])[0], span)


def incremented(m: Module, count: Value, carry: Value) -> Value:
    """`count + carry`, as wide as the count, in three ANDs a bit."""
    carries = [carry]
    for place in range(len(count)):
        carries.append(named(m, f"carry{place}", carries[-1] & count[place]))
    return (count | Cat(carries[:-1])) & ~Cat(carries[1:])


class SteppedComponent(BlockComponent[Kind]):
    """A block with state in the `sync` domain.

    It steps in a cycle where `step` is 1, and returns to its first value in one where `clear` is
    1. The two are never 1 together.
    """

    step: Signal
    clear: Signal

    def __init__(self, block: Kind, inputs: Sequence[Range | ShapeLike]) -> None:
        super().__init__(block, inputs, {"step": In(1), "clear": In(1)})


class WindowTimer(SteppedComponent[ir.WindowCounter]):
    """Counts the samples of a window. It needs `clear` after each."""

    def compute(self, m: Module) -> list[Value]:
        length = self.block.length
        if length == 1:
            return [Const(0), Const(1)]
        position = Signal(range(length), name="position")
        following = incremented(m, position, self.step)
        wraps = length.bit_count() == 1
        m.d.sync += position.eq(following if wraps else masked(following, ~self.clear))
        return [position, has_reached(position, length - 1)]


class TriggerTimer(SteppedComponent[ir.Trigger]):
    """Fires on its input after a hold-off, and counts the samples since."""

    def compute(self, m: Module) -> list[Value]:
        block, span = self.block, self.output_ranges[0]
        position = Signal(shape_of(span), init=block.longest, name="position")
        fired = named(m, "fired", self.inputs[0] & at_least(position, span, block.holdoff))
        following = incremented(m, position, self.step & ~has_reached(position, block.longest))
        m.d.sync += position.eq(masked(following, ~(fired & self.step)))
        announced = position == block.delay - 1 if block.delay else fired
        return [position, position == block.length - 1, fired, announced]


class RegisterComponent(SteppedComponent[RegisterKind]):
    """The parts that the components of all `Register` blocks share."""

    def state(self, name: str = "state") -> Signal:
        first = self.block.first(self.input_ranges[0])
        return Signal(shape_of(self.output_ranges[0]), init=first, name=name)

    def enabled(self, m: Module) -> Value:
        return named(m, "enabled", Cat(self.step, *self.inputs[1:]).all())

    def load(self, m: Module, state: Signal, value: Value, when: Value) -> None:
        # Flipping the bits that start at 1 is free, and makes the first value the all-zero one.
        first = Const(state.init, len(state))
        new = named(m, f"{state.name}_new", value, self.output_ranges[0]).as_unsigned()
        held = masked(state.as_unsigned() ^ first, ~when & ~self.clear)
        m.d.sync += state.eq((masked(new ^ first, when) | held) ^ first)


class DelayLine(RegisterComponent[ir.Delay]):
    """A shift register of words."""

    def compute(self, m: Module) -> list[Value]:
        stages = [self.state(f"stage{index}") for index in range(self.block.length)]
        enabled = self.enabled(m)
        for stage, source in zip(stages, [self.inputs[0], *stages], strict=False):
            self.load(m, stage, source, enabled)
        return list(stages)


class ShiftAverage(RegisterComponent[ir.Average]):
    """An exponential average from a subtracter and an adder, and the input's distance from it."""

    def compute(self, m: Module) -> list[Value]:
        state, value = self.state(), self.input_ranges[0]
        span, distance = self.output_ranges
        average = named(m, "average", state.shift_right(self.block.shift), value)
        change = summed(m, "change", [(self.inputs[0], value, 1), (average, value, -1)], distance)
        total = summed(m, "total", [(state, span, 1), (change, distance, 1)], span)
        self.load(m, state, total, self.enabled(m))
        return [state, change]


class SaturatingCounter(RegisterComponent[ir.Counter]):
    """Counts ones, with no logic for a limit that it can't reach."""

    def compute(self, m: Module) -> list[Value]:
        count, rises = self.state("count"), self.enabled(m) & self.inputs[0]
        if self.block.saturates:
            rises &= ~has_reached(count, self.block.high)
        m.d.sync += count.eq(masked(incremented(m, count, rises), ~self.clear))
        return [count]


class SaturatingAccumulator(RegisterComponent[ir.Accumulator]):
    """Sums words, with no logic for a limit that it can't reach."""

    def compute(self, m: Module) -> list[Value]:
        state, span = self.state(), self.output_ranges[0]
        value, reach = Range.union([self.input_ranges[0], Range(0, 0)]), self.block.reach
        added = named(m, "added", masked(self.inputs[0], self.enabled(m)), value)
        total = summed(m, "total", [(state, span, 1), (added, value, 1)], reach(value))
        clipped = named(m, "clipped", requantise(total, reach(value), 0, span), span)
        m.d.sync += state.eq(masked(clipped, ~self.clear))
        return [state]


class PeakHold(RegisterComponent[ir.Peak]):
    """Keeps the highest or lowest word, or a decaying envelope."""

    def compute(self, m: Module) -> list[Value]:
        state, value, span = self.state(), self.inputs[0], self.output_ranges[0]
        if not (decay := self.block.decay):
            passes = value < state if self.block.lowest else value > state
            self.load(m, state, value, named(m, "passes", self.enabled(m) & passes))
            return [state]
        loss = Range(0, span.high >> decay)
        terms = [(state, span, 1), (named(m, "loss", state.shift_right(decay), loss), loss, -1)]
        fallen = summed(m, "fallen", terms, span)
        self.load(m, state, Mux(value > fallen, value, fallen), self.enabled(m))
        return [state]


class Rectifier(BlockComponent[ir.Magnitudes]):
    """The ones' complement of each input that is negative."""

    def compute(self, m: Module) -> list[Value]:
        return [
            word[:-1] ^ word[-1].replicate(len(word) - 1) if span.signed else word
            for word, span in zip(self.inputs, self.input_ranges, strict=True)
        ]
