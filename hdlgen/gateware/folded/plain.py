"""The engines that need no memory: a running argmax, and any other block as plain logic."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value

from hdlgen.circuit import Range
from hdlgen.circuit.blocks import AnyBlock
from hdlgen.circuit.cost import ANDS
from hdlgen.gateware.base import named, shape_of
from hdlgen.gateware.core import component_for
from hdlgen.gateware.folded.engine import Engine
from hdlgen.gateware.folded.storage import Run, decode, flag


class ArgmaxEngine(Engine):
    """Keeps the largest of some slots' values as they pass, the lowest index on a tie."""

    cycles = 2

    def __init__(self, slots: Sequence[int], ranges: Sequence[Range]) -> None:
        self._count, self._span = len(slots), Range.union(ranges[slot] for slot in slots)
        indices = sorted(dict(reversed([(slot, at) for at, slot in enumerate(slots)])).items())
        runs = groupby(
            enumerate(indices), lambda item: (item[1][0] - item[0], item[1][1] - item[0])
        )
        members = ([pair for _, pair in run] for _, run in runs)
        self._runs = [Run(run[0][0], run[-1][0], run[0][1]) for run in members]
        self.cells = 20 * len(self._runs) + 3 * self._span.width

    def build(self, m: Module, bus: Any, start: Value) -> tuple[Value, Value]:
        wanted, index = decode(m, bus, self._runs, self._count)
        value = named(m, "value", bus.value, self._span)
        best = Signal(value.shape(), name="best", reset_less=True)
        winner = Signal(index.shape(), name="winner", reset_less=True)
        seen = Signal(name="seen")
        m.d.sync += seen.eq((seen | wanted) & ~start)
        with m.If(wanted & (~seen | (value > best) | (value == best) & (index < winner))):
            m.d.sync += [best.eq(value), winner.eq(index)]
        return flag(m, "finished", start), winner


class PlainEngine(Engine):
    """A block's own combinational logic, between registers for its inputs and for its outputs."""

    def __init__(self, block: AnyBlock, slots: Sequence[int], ranges: Sequence[Range]) -> None:
        self._block, self._slots, self._spans = block, slots, [ranges[slot] for slot in slots]
        outputs = block.ranges(self._spans)
        self._span, self.cycles = Range.union(outputs), len(outputs) + 2
        registers = sum(ranges[slot].width + 3 for slot in set(slots))
        registers += len(outputs) * (self._span.width + 1)
        self.cells = registers + int(block.cost(self._spans, ANDS)) // 3

    def build(self, m: Module, bus: Any, start: Value) -> tuple[Value, Value]:
        m.submodules.logic = logic = component_for(self._block, self._spans)
        kept: dict[int, Signal] = {}
        for slot, port in zip(self._slots, logic.inputs, strict=True):
            if slot not in kept:
                kept[slot] = Signal(port.shape(), name=f"slot{slot}", reset_less=True)
                with m.If(bus.valid & (bus.slot == slot)):
                    m.d.sync += kept[slot].eq(bus.value)
            m.d.comb += port.eq(kept[slot])
        alike = Cat(named(m, f"value{at}", out, self._span) for at, out in enumerate(logic.outputs))
        held = Signal(len(alike), name="held", reset_less=True)
        pending, settled = Signal(len(logic.outputs), name="pending"), flag(m, "settled", start)
        m.d.sync += held.eq(Mux(settled, alike, held[self._span.width :]))
        m.d.sync += pending.eq(Mux(settled, -1, pending[1:]))
        value = Signal(shape_of(self._span), name="value")
        m.d.comb += value.eq(held)
        return pending[0], value
