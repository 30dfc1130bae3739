"""A signal circuit as clocked Amaranth components."""

from collections.abc import Sequence
from typing import Any

from amaranth import Const, Module, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from hdlgen.circuit import Circuit, FrontEnd, Range
from hdlgen.circuit.blocks import streaming as ir
from hdlgen.circuit.blocks.base import Block
from hdlgen.gateware import streaming
from hdlgen.gateware.base import BlockComponent, named, shape_of
from hdlgen.gateware.core import COMPONENTS, Core
from hdlgen.gateware.words import at_least

FRONT_COMPONENTS: dict[type[Block], type[BlockComponent[Any]]] = {
    **dict(COMPONENTS.items()),
    ir.Accumulator: streaming.SaturatingAccumulator,
    ir.Average: streaming.ShiftAverage,
    ir.Counter: streaming.SaturatingCounter,
    ir.Delay: streaming.DelayLine,
    ir.Magnitudes: streaming.Rectifier,
    ir.Peak: streaming.PeakHold,
    ir.Trigger: streaming.TriggerTimer,
    ir.WindowCounter: streaming.WindowTimer,
}


def _handshake(front_end: FrontEnd) -> dict[str, wiring.Member]:
    flags = ("done", "triggered") if front_end.is_triggered else ("done",)
    return {"valid": In(1), "ready": Out(1)} | {flag: Out(1) for flag in flags}


class FeatureExtractor(wiring.Component):
    """A front end: it takes `samples`, one for each channel, when `valid` and `ready` are both 1.

    `done` is 1 in the cycle after a window's last sample, and `features` then hold its codes. That
    is the only cycle in which `ready` is 0, and it clears every register that is not kept. With a
    trigger, `triggered` is 1 in the cycle after the sample that raises it. All outputs come from
    registers. The ports are `i0`, `i1`, ... and `o0`, `o1`, ..., beside the handshake's.
    """

    valid: Signal
    ready: Signal
    done: Signal
    triggered: Signal

    def __init__(self, front_end: FrontEnd) -> None:
        self._front_end = front_end
        spans: Sequence[Range] = [port.span for port in front_end.channels.ports]
        ins = {f"i{k}": In(shape_of(span)) for k, span in enumerate(spans)}
        outs = {f"o{k}": Out(shape_of(span)) for k, span in enumerate(front_end.feature_ranges)}
        super().__init__(ins | outs | _handshake(front_end))
        self.samples: list[Signal] = [getattr(self, name) for name in ins]
        self.features: list[Signal] = [getattr(self, name) for name in outs]

    def elaborate(self, platform: object) -> Module:
        m, front_end = Module(), self._front_end
        m.d.comb += self.ready.eq(~self.done)
        taken = named(m, "taken", self.valid & self.ready)
        steps: dict[tuple[int, int] | None, Value] = {None: taken}
        wires, timed = list(self.samples), front_end.block_wires
        position = timed[front_end.blocks.index(front_end.timer)][0]

        def step_of(during: tuple[int, int] | None) -> Value:
            if during and during not in steps:
                span = front_end.ranges[position]
                begun, over = (at_least(wires[position], span, end) for end in during)
                steps[during] = named(m, f"during_{during[0]}_{during[1]}", taken & begun & ~over)
            return steps[during]

        for block in front_end.blocks:
            part = FRONT_COMPONENTS[type(block)](block, front_end.input_ranges(block))
            m.submodules[block.name] = part
            pairs = zip(part.inputs, block.inputs, strict=True)
            m.d.comb += [port.eq(wires[wire]) for port, wire in pairs]
            if isinstance(part, streaming.SteppedComponent):
                during, kept = getattr(block, "during", None), getattr(block, "kept", False)
                m.d.comb += part.step.eq(step_of(during))
                m.d.comb += part.clear.eq(Const(0) if kept else self.done)
            wires += part.outputs
        m.d.sync += self.done.eq(taken & wires[position + 1])
        if front_end.is_triggered:
            m.d.sync += self.triggered.eq(taken & wires[position + 3])
        for port, feature in zip(self.features, front_end.features, strict=True):
            m.d.comb += port.eq(wires[feature.wire].shift_right(feature.shift))
        return m


class SignalCore(wiring.Component):
    """A whole signal circuit: a `FeatureExtractor`, and the classifier that reads its features.

    It has an input for each channel, under that port's name, and the handshake of the
    `FeatureExtractor`. `label` holds the answer while `done` is 1. It takes a sample in every
    cycle but that one.
    """

    def __init__(self, circuit: Circuit) -> None:
        # Every public attribute is a port, so that no channel's name can collide with one.
        self._circuit, front_end = circuit, circuit.require_front_end()
        ins = {port.name: In(shape_of(port.span)) for port in front_end.channels.ports}
        outs = {port.name: Out(shape_of(port.domain)) for port in circuit.output_ports}
        super().__init__(ins | _handshake(front_end) | outs)

    def elaborate(self, platform: object) -> Module:
        m, circuit = Module(), self._circuit
        front_end = circuit.require_front_end()
        m.submodules.front_end = extractor = FeatureExtractor(front_end)
        m.submodules.decide = core = Core(circuit.classifier)
        for sample, port in zip(extractor.samples, front_end.channels.ports, strict=True):
            m.d.comb += sample.eq(getattr(self, port.name))
        for feature, port in zip(extractor.features, circuit.encoding.ports, strict=True):
            m.d.comb += getattr(core, port.name).eq(feature)
        for name, member in _handshake(front_end).items():
            outer, inner = getattr(self, name), getattr(extractor, name)
            m.d.comb += inner.eq(outer) if member.flow == In else outer.eq(inner)
        m.d.comb += [getattr(self, name).eq(getattr(core, name)) for name in circuit.outputs]
        return m
