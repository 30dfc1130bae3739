"""A signal circuit between ready/valid streams."""

from amaranth import Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from hdlgen.circuit import Circuit
from hdlgen.gateware.base import shape_of
from hdlgen.gateware.signal import SignalCore


class SignalStream(wiring.Component):
    """A signal circuit for a design of your own: `samples` in, and `answers` out, in `sync`.

    A sample's payload has a field for each channel's port. An answer is the class's index, and is
    offered in the cycle after its window's last sample. No sample is taken until the answer has
    been, so none of either is lost. With a trigger, `triggered` is 1 for one cycle at each event.
    No output depends on an input within a cycle.
    """

    samples: stream.Interface
    answers: stream.Interface
    triggered: Signal

    def __init__(self, circuit: Circuit) -> None:
        self._circuit, front_end = circuit, circuit.require_front_end()
        fields = {port.name: shape_of(port.span) for port in front_end.channels.ports}
        streams = {
            "samples": In(stream.Signature(data.StructLayout(fields))),
            "answers": Out(stream.Signature(shape_of(circuit.output_range))),
        }
        super().__init__(streams | ({"triggered": Out(1)} if front_end.is_triggered else {}))

    def elaborate(self, platform: object) -> Module:
        m, front_end = Module(), self._circuit.require_front_end()
        m.submodules.core = core = SignalCore(self._circuit)
        ports = {name: getattr(core, name) for name in core.signature.members}
        # The core answers for one cycle only, so an answer that is not taken waits here.
        waiting, kept = Signal(), Signal.like(self.answers.payload)
        m.d.comb += [
            ports[name].eq(self.samples.payload[name]) for name in front_end.channels.wires
        ]
        m.d.comb += [
            ports["valid"].eq(self.samples.valid & ~waiting),
            self.samples.ready.eq(ports["ready"] & ~waiting),
            self.answers.valid.eq(ports["done"] | waiting),
            self.answers.payload.eq(Mux(waiting, kept, ports[self._circuit.output.port])),
        ]
        m.d.sync += [
            waiting.eq(self.answers.valid & ~self.answers.ready),
            kept.eq(self.answers.payload),
        ]
        if front_end.is_triggered:
            m.d.comb += self.triggered.eq(ports["triggered"])
        return m
