"""The board's side of the serial protocol for a folded circuit."""

from amaranth import Cat, Const, Module, ResetInserter, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from hdlgen.boards.bridge import Replies, Requests
from hdlgen.boards.frames import BITS, Frames
from hdlgen.gateware.folded.core import FoldedCore
from hdlgen.gateware.folded.planning import Plan
from hdlgen.gateware.folded.storage import counter
from hdlgen.gateware.uart import Receiver, Transmitter


class FoldedBridge(wiring.Component):
    """Answers each valid request on `rx` with a frame on `tx`. `divisor` is cycles a bit.

    No row is buffered: each code goes to the core as its bits arrive. A frame's head resets the
    core, and the answer leaves once the core is done and the request's CRC has been found right.
    """

    def __init__(self, frames: Frames, plan: Plan, divisor: int) -> None:
        self._frames, self._plan, self._divisor = frames, plan, divisor
        super().__init__({"rx": In(1, init=1), "tx": Out(1, init=1)})

    def elaborate(self, platform: object) -> Module:
        m, core = Module(), FoldedCore(self._plan)
        m.submodules.receiver = receiver = Receiver(self._divisor)
        m.submodules.requests = requests = Requests(self._frames)
        m.submodules.core = ResetInserter(requests.headed)(core)
        m.submodules.replies = replies = Replies(self._frames)
        m.submodules.transmitter = transmitter = Transmitter(self._divisor)
        m.submodules.codes = codes = ResetInserter(requests.headed)(_Codes(len(core.data)))
        wiring.connect(m, replies.bytes, transmitter.bytes)
        checked, answered = Signal(), Signal()
        m.d.comb += [
            receiver.line.eq(self.rx),
            requests.byte.eq(receiver.byte),
            requests.arrived.eq(receiver.arrived),
            codes.bits.eq(receiver.byte),
            codes.arrived.eq(requests.has_bits),
            core.data.eq(codes.code),
            # The spare bits of a row's last byte must not start another row.
            core.valid.eq(codes.valid & ~core.done & ~answered),
            replies.answer.eq(getattr(core, self._plan.circuit.output.port)),
            replies.tag.eq(requests.tag),
            replies.asked.eq(requests.identify | checked & answered),
            replies.identify.eq(requests.identify),
            self.tx.eq(transmitter.line),
        ]
        is_valid = requests.asked & ~requests.identify
        m.d.sync += checked.eq(~requests.headed & (is_valid | checked & ~answered))
        m.d.sync += answered.eq(~requests.headed & (core.done | answered))
        return m


class _Codes(wiring.Component):
    """Cuts the seven `bits` of each byte into codes, a bit a cycle and the lowest first."""

    def __init__(self, width: int) -> None:
        super().__init__({"bits": In(BITS), "arrived": In(1), "code": Out(width), "valid": Out(1)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        waiting = Signal(BITS + 1)  # a 1 marks the end of the bits
        shifts = waiting[1:].any()
        m.d.sync += self.valid.eq(shifts & counter(m, "bit", len(self.code), shifts)[1])
        with m.If(self.arrived):
            m.d.sync += waiting.eq(Cat(self.bits, Const(1, 1)))
        with m.Elif(shifts):
            m.d.sync += [waiting.eq(waiting[1:]), self.code.eq(Cat(self.code[1:], waiting[0]))]
        return m
