"""The board's side of the serial protocol: a pipeline between a UART's two lines."""

from amaranth import Array, Cat, Const, Module, Mux, ResetInserter, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from hdlgen.boards.frames import BITS, CHECK_BYTES, IDENTITY_BYTES, Frames, checksum
from hdlgen.boards.stepper import Stepper
from hdlgen.gateware.pipeline import Pipeline
from hdlgen.gateware.uart import Receiver, Transmitter
from hdlgen.logic.stages import Staged


class Bridge(wiring.Component):
    """Answers each valid request on `rx` with a frame on `tx`. `divisor` is cycles a bit.

    A row lies still in its buffer while its CRC arrives. That takes longer than the longest
    pipeline, even at the least divisor, so the answer is ready when the request has been checked.
    """

    def __init__(self, frames: Frames, staged: Staged, divisor: int) -> None:
        self._frames, self._staged, self._divisor = frames, staged, divisor
        super().__init__({"rx": In(1, init=1), "tx": Out(1, init=1)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.receiver = receiver = Receiver(self._divisor)
        m.submodules.requests = requests = Requests(self._frames)
        m.submodules.replies = replies = Replies(self._frames)
        m.submodules.transmitter = transmitter = Transmitter(self._divisor)
        wiring.connect(m, replies.bytes, transmitter.bytes)
        m.d.comb += [
            receiver.line.eq(self.rx),
            requests.byte.eq(receiver.byte),
            requests.arrived.eq(receiver.arrived),
            replies.tag.eq(requests.tag),
            replies.identify.eq(requests.identify),
            self.tx.eq(transmitter.line),
        ]
        (self._answer_samples if self._staged.aig.latches else self._answer_rows)(
            m, requests, replies
        )
        return m

    def _answer_rows(self, m: Module, requests: "Requests", replies: "Replies") -> None:
        m.submodules.pipeline = pipeline = Pipeline(self._staged)
        buffered = dict(zip(self._staged.aig.read_inputs, requests.row, strict=False))
        m.d.comb += [
            pipeline.row.eq(Cat(buffered.get(at, Const(0, 1)) for at in range(len(pipeline.row)))),
            replies.answer.eq(pipeline.answer),
            replies.asked.eq(requests.asked),
        ]

    def _answer_samples(self, m: Module, requests: "Requests", replies: "Replies") -> None:
        """A sample changes the state, so it is taken only once its request has been checked."""
        m.submodules.stepper = stepper = Stepper(self._staged)
        m.d.comb += [
            Cat(stepper.sample, stepper.restart).eq(requests.row),
            stepper.take.eq(requests.asked & ~requests.identify),
            replies.answer.eq(Cat(stepper.done, stepper.triggered, stepper.label)),
            replies.asked.eq(stepper.answered | requests.identify),
        ]


class Requests(wiring.Component):
    """Gathers bytes. `asked` pulses after a valid request, with `identify` if it was that one.

    `headed` pulses after any head, and `has_bits` after each `byte` of the row.
    """

    def __init__(self, frames: Frames) -> None:
        self._frames = frames
        super().__init__(
            {
                "byte": In(8),
                "arrived": In(1),
                "row": Out(frames.row_bytes * BITS),
                "tag": Out(BITS),
                "headed": Out(1),
                "has_bits": Out(1),
                "asked": Out(1),
                "identify": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m, row_bytes = Module(), self._frames.row_bytes
        data, is_head = self.byte[:BITS], self.byte[BITS]
        row, tag = Signal.like(self.row, reset_less=True), Signal(BITS, reset_less=True)
        count = Signal(range(row_bytes + CHECK_BYTES), reset_less=True)
        in_frame, in_row, ended, headed = Signal(), Signal(), Signal(), self.headed
        # A head restarts the CRC, which takes each byte one cycle after it has arrived.
        take, shift = Signal(), self.has_bits
        check = checksum(self._frames.request_start).create()
        m.submodules.check = ResetInserter(self.arrived & is_head)(check)
        m.d.comb += [check.data.eq(data), check.valid.eq(take), self.row.eq(row), self.tag.eq(tag)]
        m.d.sync += [
            take.eq(self.arrived),
            headed.eq(self.arrived & is_head),
            shift.eq(self.arrived & ~is_head & in_row),
            ended.eq(0),
            self.identify.eq(headed & data.all()),
            self.asked.eq(ended & check.match_detected | headed & data.all()),
        ]
        with m.If(headed):
            opens = ~data.all()
            m.d.sync += [tag.eq(data), count.eq(0), in_frame.eq(opens), in_row.eq(row_bytes > 0)]
        with m.Elif(take):
            m.d.sync += count.eq(count + 1)
            with m.If(count == row_bytes - 1):
                m.d.sync += in_row.eq(0)
            with m.If(count == row_bytes + CHECK_BYTES - 1):
                m.d.sync += [in_frame.eq(0), ended.eq(in_frame)]
        with m.If(shift):
            m.d.sync += row.eq(Cat(row, data)[BITS:])
        return m


class Replies(wiring.Component):
    """Sends an answer or the identity when `asked`, unless it is still sending the last."""

    def __init__(self, frames: Frames) -> None:
        self._frames = frames
        super().__init__(
            {
                "asked": In(1),
                "identify": In(1),
                "tag": In(BITS),
                "answer": In(frames.answer_bits),
                "bytes": Out(stream.Signature(8)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m, frames, out = Module(), self._frames, self.bytes
        answer, identifying = Signal.like(self.answer, reset_less=True), Signal(reset_less=True)
        length = 1 + frames.answer_bytes + CHECK_BYTES
        count = Signal(range(max(length, IDENTITY_BYTES)), reset_less=True)
        check = checksum(frames.answer_start).create()
        m.submodules.check = ResetInserter(~out.valid)(check)
        # Fed its own top bits, a CRC shifts itself out.
        parts = [answer[BITS * at : BITS * (at + 1)] for at in range(frames.answer_bytes)]
        data = check.crc[-BITS:]
        for place, part in enumerate([self.tag, *parts]):
            data = Mux(count == place, part, data)
        identity = Array(Const(byte, BITS) for byte in frames.identity.to_frame())
        m.d.comb += [
            out.payload.eq(Cat(Mux(identifying, identity[count], data), count == 0)),
            check.data.eq(data),
            check.valid.eq(out.ready),
        ]
        with m.If(~out.valid):
            # The tag is not stored here, so the head must be able to leave at once.
            m.d.sync += [
                out.valid.eq(self.asked & out.ready),
                identifying.eq(self.identify),
                answer.eq(self.answer),
                count.eq(0),
            ]
        with m.Elif(out.ready):
            last = Mux(identifying, IDENTITY_BYTES - 1, length - 1)
            m.d.sync += [count.eq(count + 1), out.valid.eq(count != last)]
        return m
