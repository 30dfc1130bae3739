"""The operations that a front end is learned from. Each gives its blocks, and the same in NumPy."""

from functools import partial, reduce

import numpy as np

from hdlgen.circuit import (
    Accumulator,
    Average,
    BitFields,
    Clauses,
    Counter,
    Delay,
    Encoding,
    Magnitudes,
    Peak,
    Range,
    Requantise,
    Thresholds,
    WeightedSums,
)
from hdlgen.circuit.cost import CostModel
from hdlgen.circuit.front_end import FrontBlock
from hdlgen.learn.signal import kernels
from hdlgen.learn.signal.kernels import Array
from hdlgen.learn.signal.nodes import Graph, Node

During = tuple[int, int]
# A node, and whether it is negated.
Literal = tuple[Node, bool]
# A right shift, an offset to subtract after it, and the limits to clip to.
Narrowing = tuple[int, int, Range]
PLAIN = {"unit": 1.0, "offset": 0.0}


class Operations(Graph):
    """In a circuit that `runs_freely`, filters keep their state from one window to the next.

    The windows that are searched then begin `lead` samples early, in which the filters settle.
    """

    def __init__(self, channels: Encoding, costs: CostModel, runs_freely: bool = False) -> None:
        super().__init__(channels, costs)
        self.runs_freely, self.lead = runs_freely, 0

    def narrowed(self, x: Node, how: Narrowing) -> Node:
        shift, offset, limits = how
        span = Range(x.span.low >> shift, x.span.high >> shift)
        blocks: list[FrontBlock] = [Requantise((shift,), (span.low,), (span.high,))] * (shift > 0)
        if offset:
            blocks.append(WeightedSums((((0, 1),),), (-offset,)))
        if span.low - offset < limits.low or span.high - offset > limits.high:
            blocks.append(Requantise((0,), (limits.low,), (limits.high,)))
        unit = x.unit * (1 << shift)
        scale = {"unit": unit, "offset": x.offset + offset * unit}
        return self.node("narrowed", blocks, [x], partial(narrow, how), **scale)

    def every(self, x: Node, stride: int) -> Node:
        """The same wire, for registers that step only at every `stride`th sample."""
        if stride == 1:
            return x
        return self.node("", [], [x], lambda v: v[stride - 1 :: stride].copy(), stride=stride)

    def previous(self, x: Node, steps: int = 1) -> Node:
        for _ in range(steps):
            x = self.node("delay", [Delay(start=x.span.clip(0), kept=self.runs_freely)], [x], _late)
        return x

    def combined(self, a: Node, b: Node, weights: tuple[int, int]) -> Node:
        block = WeightedSums((tuple(enumerate(weights)),), (0,))
        quick = {(1, 1): np.add, (1, -1): np.subtract}.get(weights)
        compute = quick or (lambda u, v: weights[0] * u.astype(np.int32) + weights[1] * v)
        offset = weights[0] * a.offset + weights[1] * b.offset * a.unit / b.unit
        name = "sum" if weights[1] > 0 else "difference"
        return self.node(name, [block], [a, b], compute, offset=offset)

    def scaled(self, x: Node, factor: int) -> Node:
        if factor == 1:
            return x
        block = WeightedSums((((0, factor),),), (0,))
        return self.node(
            "scaled", [block], [x], lambda v: v * np.int32(factor), unit=x.unit / factor
        )

    def average(self, x: Node, shift: int) -> Node:
        """The exponential average, without its fraction."""
        block, compute = Average(shift, kept=self.runs_freely), kernels.averages
        state = self.node("average", [block], [x], np.asarray)
        whole = Requantise((shift,), (x.span.low,), (x.span.high,))
        return self.node("smoothed", [whole], [state], lambda v: compute(v, shift), reads=(x,))

    def high_pass(self, x: Node, shift: int) -> Node:
        block, reads = Average(shift, kept=self.runs_freely), (x, self.average(x, shift))
        return self.node("average", [block], [x], np.subtract, output=1, reads=reads, offset=0.0)

    def size(self, x: Node) -> Node:
        return self.node("size", [Magnitudes()], [x], lambda v: np.maximum(v, ~v), offset=0.0)

    def envelope(self, x: Node, decay: int) -> Node:
        block = Peak(decay=decay, kept=self.runs_freely)
        return self.node("envelope", [block], [x], lambda v: kernels.envelopes(v, decay))

    def at_least(self, x: Node, level: int) -> Node:
        return self.node("test", [Thresholds((level,))], [x], lambda v: v >= level, **PLAIN)

    def reached(self, x: Node, levels: tuple[int, ...]) -> Node:
        """How many of some levels a stream has reached."""
        blocks: list[FrontBlock] = [
            Thresholds(levels),
            WeightedSums.dense([[1] * len(levels)], [0]),
        ]

        def compute(values: Array) -> Array:
            return reduce(np.add, ((values >= level).view(np.uint8) for level in levels))

        return self.node("levels", blocks, [x] * len(levels), compute, reads=(x,), **PLAIN)

    def all_of(self, *literals: Literal) -> Node:
        if len(literals) == 1 and not literals[0][1]:
            return literals[0][0]
        negated = [flag for _, flag in literals]

        def compute(*bits: Array) -> Array:
            found = ~bits[0] if negated[0] else bits[0]
            for bit, flag in zip(bits[1:], negated[1:], strict=True):
                found = found > bit if flag else found & bit
            return found

        block = Clauses((tuple(2 * index + flag for index, flag in enumerate(negated)),))
        return self.node("condition", [block], [node for node, _ in literals], compute)

    def differ(self, a: Node, b: Node) -> Node:
        both, neither = (self.all_of((a, flag), (b, flag)) for flag in (False, True))
        inputs, block = [both, neither], Clauses(((1, 3),))
        return self.node("differ", [block], inputs, np.not_equal, reads=(a, b))

    def hysteresis(self, over_high: Node, over_low: Node) -> Node:
        """Whether a stream has passed the high level since it was last under the low one."""
        changes = self.all_of((self.all_of((over_low, False), (over_high, True)), True))
        return self.node(
            "hysteresis",
            [Delay(kept=self.runs_freely)],
            [over_high, self._on_ticks(changes)],
            lambda high, low: _latch(high, low, 0),
            reads=(over_high, over_low),
        )

    def count(self, bit: Node, during: During, high: int | None = None) -> Node:
        rows = self._rows(bit, during)
        whole = self.node(
            "count",
            [Counter(rows.stop - rows.start, during=during)],
            [bit],
            lambda v: kernels.totals(v[rows].view(np.uint8)),
        )
        if high is None or high >= whole.span.high:
            return whole
        block = Counter(high, during=during)
        return self.node("count", [block], [bit], lambda v: np.minimum(v, high), reads=(whole,))

    def total(self, x: Node, during: During, high: int | None = None) -> Node:
        """The sum of a stream that is never negative."""
        rows = self._rows(x, during)
        steps = rows.stop - rows.start
        block = Accumulator(0, steps * x.span.high, during=during)
        whole = self.node(
            "sum", [block], [x], lambda v: kernels.totals(v[rows]), offset=x.offset * steps
        )
        if high is None or high >= whole.span.high:
            return whole
        block, traits = Accumulator(0, high, during=during), {"offset": whole.offset}
        return self.node("sum", [block], [x], lambda v: v.clip(0, high), reads=(whole,), **traits)

    def picked(self, kind: str, x: Node, during: During, how: Narrowing | None = None) -> Node:
        """The "max", the "min" or the last "sample" of a stream, which is first narrowed."""
        rows = self._rows(x, during)
        if kind == "sample":
            block: FrontBlock = Delay(start=x.span.clip(0), during=during)
            whole = self.node(kind, [block], [x], lambda v: v[rows.stop - 1].copy())
        else:
            block, pick = Peak(kind == "min", during=during), getattr(np, kind)
            whole = self.node(kind, [block], [x], lambda v: pick(v[rows], axis=0))
        if how is None:
            return whole
        x = self.narrowed(x, how)
        block = Delay(start=x.span.low, during=during) if kind == "sample" else block
        return self.node(kind, [block], [x], partial(narrow, how), reads=(whole,))

    def last_time(self, bit: Node, during: During, shift: int) -> Node:
        """The position, less its low bits, at which a bit was last 1; or else the first one."""
        assert self.timer
        rows, first = self._rows(bit, during), during[0] >> shift
        # The top bits that all the positions share need no register.
        width = max(1, (first ^ (during[1] - 1) >> shift).bit_length())
        base, unit = first >> width << width, float(1 << shift)
        block, scale = BitFields((shift,), (width,)), {"unit": unit, "offset": base * unit}
        position = self.node("position", [block], [self.timer], np.asarray, **scale)
        places = (np.arange(rows.start, rows.stop) + 1 - self.lead) * bit.stride - 1
        codes = np.append(first, places >> shift) - base
        return self.node(
            "when",
            [Delay(start=first - base, during=during)],
            [position, self._on_ticks(bit)],
            lambda v: codes[kernels.last_rows(v[rows].view(np.uint8))],
            reads=(bit,),
        )

    def first_time(self, bit: Node, during: During, shift: int) -> Node:
        """The position, less its low bits, at which a bit was first 1; or else the last one."""
        start = self._rows(bit, during).start
        seen = self.node("seen", [Peak(during=during)], [bit], lambda v: _latch(v, v | True, start))
        return self.last_time(self.all_of((seen, True)), during, shift)

    def _rows(self, x: Node, during: During) -> slice:
        return slice(*(self.lead + end // x.stride for end in during))

    def _on_ticks(self, bit: Node) -> Node:
        """An enable that is 0 between the samples that a stride keeps."""
        return self.all_of((bit, False), (self.tick(bit.stride), False)) if bit.stride > 1 else bit


def narrow(how: Narrowing, values: Array) -> Array:
    shift, offset, (low, high) = how
    moved = values >> shift
    moved -= offset
    return moved.clip(low, high, out=moved).astype(np.int16, copy=False)


def _late(values: Array) -> Array:
    return np.concatenate([np.zeros_like(values[:1]), values[:-1]])


def _latch(sets: Array, keeps: Array, start: int) -> Array:
    return kernels.latched(sets.view(np.uint8), keeps.view(np.uint8), start).view(np.bool_)
