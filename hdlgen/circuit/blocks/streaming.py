"""Blocks with state, which step once for each sample. They make up a signal's front end.

An output is a register's value *before* the sample, unless its block says otherwise.
"""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from hdlgen.circuit.arrays import Values
from hdlgen.circuit.blocks.base import Block
from hdlgen.circuit.cost import CostModel
from hdlgen.circuit.ranges import BIT, Range

# The software model steps in 64-bit integers, with room to add two wires.
MAX_STREAM_WIDTH = 62


class WindowCounter(Block, frozen=True, tag="window_counter"):
    """Cuts the samples into windows that follow each other. It has no inputs.

    Output 0 is the sample's position in its window, from 0; output 1 is 1 at the last sample.
    """

    length: int

    @property
    def start(self) -> int:
        return 0

    def ranges(self, inputs: Sequence[Range]) -> list[Range]:
        self.require(not inputs and self.length > 0, "it needs a length, and no inputs")
        return [Range(0, self.length - 1), BIT]

    def cost(self, inputs: Sequence[Range], costs: CostModel) -> float:
        return costs.counter((self.length - 1).bit_length())


class Trigger(Block, frozen=True, tag="trigger"):
    """Fires where its input is 1 and the position is at least `holdoff`, and opens a window.

    Output 0 is the position: 0 at the sample after a firing, then rising until it stays at
    `longest`, which is also where it starts. Output 1 is 1 at the window's last sample, where the
    position is `length - 1`. Output 2 is 1 at the sample that fires. Output 3 is 1 `delay` samples
    later, and drives the port `triggered`.
    """

    length: int
    holdoff: int
    longest: int
    delay: int = 0

    @property
    def start(self) -> int:
        return self.longest

    def ranges(self, inputs: Sequence[Range]) -> list[Range]:
        self.require(len(inputs) == 1, "it needs one input")
        self.require_bits(inputs)
        in_order = 0 <= self.delay < self.length <= self.holdoff <= self.longest
        self.require(in_order, "it needs 0 <= delay < length <= holdoff <= longest")
        return [Range(0, self.longest), BIT, BIT, BIT]

    def cost(self, inputs: Sequence[Range], costs: CostModel) -> float:
        width = self.longest.bit_length()
        tests = costs.conjunction(width) * (2 + bool(self.delay))
        return costs.counter(width) + tests + costs.threshold(Range(0, self.longest), self.holdoff)


class Register(Block, frozen=True, kw_only=True):
    """A block whose state takes in input 0 at each sample where it is enabled.

    It is enabled unless a second input is 0, or the position is outside `range(*during)`. After a
    window's last sample it returns to its first value, unless it is `kept`.
    """

    during: tuple[int, int] | None = None
    kept: bool = False

    # The name of its rule in `circuit/stepping.py`.
    rule: ClassVar[str]

    def span(self, value: Range) -> Range:
        """The range of the state, for input 0 in this range."""
        raise NotImplementedError

    def first(self, value: Range) -> int:
        """The state after a reset."""
        return 0

    @property
    def settings(self) -> tuple[int, int]:
        """The two constants that its rule takes."""
        return 0, 0

    @property
    def registers(self) -> int:
        """How many of its outputs, from the first, are registers."""
        return 1

    @property
    def most_steps(self) -> int | None:
        """How often it can be enabled before it is cleared, if there is a bound."""
        return self.during[1] - self.during[0] if self.during and not self.kept else None

    def ranges(self, inputs: Sequence[Range]) -> list[Range]:
        self.require(len(inputs) in (1, 2), "it needs a value, and may have an enable")
        self.require_bits(inputs[1:])
        self.require(not self.during or 0 <= self.during[0] < self.during[1], "`during` is empty")
        span = self.span(inputs[0])
        self.require(span.clip(first := self.first(inputs[0])) == first, "it starts out of range")
        return [span] * self.registers


class Delay(Register, frozen=True, tag="delay"):
    """Output k is the input of k + 1 steps ago, or `start` if there was none.

    With an enable or `during` it is a sample and hold.
    """

    length: int = 1
    start: int = 0

    rule = "load"

    @property
    def registers(self) -> int:
        return self.length

    def span(self, value: Range) -> Range:
        self.require(0 < self.length <= 1 << 16, "its length is out of range")
        return value

    def first(self, value: Range) -> int:
        return self.start

    def cost(self, inputs: Sequence[Range], costs: CostModel) -> float:
        return self.length * costs.register(inputs[0].width)


class Average(Register, frozen=True, tag="average"):
    """An exponential average, times `2**shift`: each step adds `input - (state >> shift)`.

    Output 1 is that difference, a high-pass signal. The average starts at `start`.
    """

    shift: int
    start: int = 0

    rule = "average"

    @property
    def settings(self) -> tuple[int, int]:
        return self.shift, 0

    def span(self, value: Range) -> Range:
        self.require(0 < self.shift < MAX_STREAM_WIDTH, "its shift is out of range")
        return Range(value.low << self.shift, (value.high + 1 << self.shift) - 1)

    def first(self, value: Range) -> int:
        return self.start << self.shift

    def ranges(self, inputs: Sequence[Range]) -> list[Range]:
        state, (low, high) = super().ranges(inputs), inputs[0]
        return [*state, Range(low - high, high - low)]

    def cost(self, inputs: Sequence[Range], costs: CostModel) -> float:
        width = inputs[0].width
        return costs.register(width + self.shift) + costs.full_adder * (2 * width + self.shift - 1)


class Counter(Register, frozen=True, tag="counter"):
    """Counts the steps at which its input is 1, and stays at `high`."""

    high: int

    rule = "add"

    @property
    def settings(self) -> tuple[int, int]:
        return 0, self.high

    @property
    def saturates(self) -> bool:
        return self.most_steps is None or self.most_steps > self.high

    def span(self, value: Range) -> Range:
        self.require_bits([value])
        self.require(self.high > 0, "`high` must be positive")
        return Range(0, self.high)

    def cost(self, inputs: Sequence[Range], costs: CostModel) -> float:
        stop = costs.gate * self.high.bit_count() * self.saturates
        return costs.counter(self.high.bit_length()) + stop


class Accumulator(Register, frozen=True, tag="accumulator"):
    """Adds its input at each step, from 0, and clips the total to `low..high` each time."""

    low: int
    high: int

    rule = "add"

    @property
    def settings(self) -> tuple[int, int]:
        return self.low, self.high

    def span(self, value: Range) -> Range:
        self.require(self.low <= 0 <= self.high, "its limits must hold 0")
        return Range(self.low, self.high)

    def reach(self, value: Range) -> Range:
        """The range of a new total before it is clipped."""
        low, high = Range.union([value, Range(0, 0)])
        steps = self.most_steps or 1 << MAX_STREAM_WIDTH
        return Range(max(self.low + low, steps * low), min(self.high + high, steps * high))

    def cost(self, inputs: Sequence[Range], costs: CostModel) -> float:
        value, reach, width = inputs[0], self.reach(inputs[0]), Range(self.low, self.high).width
        adding = width if value.signed else min(width, value.width)
        clipped = (reach.low < self.low) + (reach.high > self.high)
        adders = (costs.full_adder - costs.half_adder) * (adding - 1) + costs.gate * value.width
        return costs.counter(width) + adders + costs.gate * clipped * width


class Peak(Register, frozen=True, tag="peak"):
    """The highest input so far, or the `lowest`. It starts at the other end of the input's range.

    With a `decay`, it is an envelope: `state >> decay` is taken off before each comparison.
    """

    lowest: bool = False
    decay: int = 0

    rule = "peak"

    @property
    def settings(self) -> tuple[int, int]:
        return self.lowest, self.decay

    def span(self, value: Range) -> Range:
        self.require(0 <= self.decay < MAX_STREAM_WIDTH, "its decay is out of range")
        decays_down = not self.lowest and value.low == 0
        self.require(not self.decay or decays_down, "only a highest value from 0 up can decay")
        return value

    def first(self, value: Range) -> int:
        return value.high if self.lowest else value.low

    def cost(self, inputs: Sequence[Range], costs: CostModel) -> float:
        width = inputs[0].width
        falling = costs.full_adder * max(0, width - self.decay) + costs.half_adder * self.decay
        decay = falling + costs.multiplexer * width if self.decay else 0
        return costs.register(width) + costs.comparator * width + decay


class Magnitudes(Block, frozen=True, tag="magnitudes"):
    """Output k is input k, or `-1 - input` where that is negative. It has no state.

    The ones' complement needs no adder, and is symmetric for samples that were rounded down.
    """

    def ranges(self, inputs: Sequence[Range]) -> list[Range]:
        return [Range(max(0, low, ~high), max(high, ~low)) for low, high in inputs]

    def evaluate(self, inputs: Values) -> Values:
        return np.where(inputs < 0, -1 - inputs, inputs)

    def cost(self, inputs: Sequence[Range], costs: CostModel) -> float:
        return sum(costs.xor * (span.width - 1) for span in inputs if span.signed)


StreamingBlock = (
    Accumulator | Average | Counter | Delay | Magnitudes | Peak | Trigger | WindowCounter
)
