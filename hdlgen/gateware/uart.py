"""A serial port with eight data bits, no parity and one stop bit. `divisor` is cycles a bit."""

from amaranth import Cat, Const, Module, Signal, signed
from amaranth.lib import stream, wiring
from amaranth.lib.cdc import FFSynchronizer
from amaranth.lib.wiring import In, Out

LEAST_DIVISOR = 4


def _ticks(m: Module, divisor: int, running: Signal, first: int) -> Signal:
    """A pulse `first` cycles after `running` rises, and every `divisor` cycles from then on."""
    # Counting down past zero makes the sign bit the pulse, with no comparator.
    timer = Signal(signed(divisor.bit_length() + 1), reset_less=True)
    with m.If(~running):
        m.d.sync += timer.eq(first - 2)
    with m.Elif(timer[-1]):
        m.d.sync += timer.eq(divisor - 2)
    with m.Else():
        m.d.sync += timer.eq(timer - 1)
    return timer[-1]


class Receiver(wiring.Component):
    """`arrived` pulses in the middle of a good stop bit. `byte` holds until the next start bit."""

    line: In(1, init=1)  # type: ignore[valid-type]
    byte: Out(8)  # type: ignore[valid-type]
    arrived: Out(1)  # type: ignore[valid-type]

    def __init__(self, divisor: int) -> None:
        self._divisor = divisor
        super().__init__()

    def elaborate(self, platform: object) -> Module:
        m = Module()
        level, busy, started = Signal(), Signal(), Signal()
        m.submodules.synchroniser = FFSynchronizer(self.line, level, init=1)
        tick = _ticks(m, self._divisor, busy, self._divisor // 2)
        # The start bit is shifted in behind ones, so the byte is whole when a zero reaches the end.
        shifter = Signal(9, reset_less=True)
        m.d.comb += self.byte.eq(shifter[1:])
        m.d.sync += self.arrived.eq(0)
        with m.If(~busy):
            m.d.sync += [busy.eq(~level), started.eq(0)]
        with m.Elif(tick & ~started):
            # A start bit that has gone again by its middle was noise.
            m.d.sync += [busy.eq(~level), started.eq(1), shifter.eq(0xFF)]
        with m.Elif(tick & shifter[0]):
            m.d.sync += shifter.eq(Cat(shifter[1:], level))
        with m.Elif(tick):
            m.d.sync += [busy.eq(0), self.arrived.eq(level)]
        return m


class Transmitter(wiring.Component):
    """Sends the bytes of a stream. It is ready only once the last stop bit has ended."""

    bytes: In(stream.Signature(8))  # type: ignore[valid-type]
    line: Out(1, init=1)  # type: ignore[valid-type]

    def __init__(self, divisor: int) -> None:
        self._divisor = divisor
        super().__init__()

    def elaborate(self, platform: object) -> Module:
        m = Module()
        busy, low = Signal(), Signal()
        tick = _ticks(m, self._divisor, busy, self._divisor)
        # Zeros follow the stop bit in, so the shifter is empty when all has been sent.
        shifter = Signal(9, reset_less=True)
        m.d.comb += [self.bytes.ready.eq(~busy), self.line.eq(~low)]
        with m.If(~busy):
            m.d.sync += [
                shifter.eq(Cat(self.bytes.payload, Const(1, 1))),
                busy.eq(self.bytes.valid),
                low.eq(self.bytes.valid),
            ]
        with m.Elif(tick):
            m.d.sync += [
                shifter.eq(shifter[1:]),
                busy.eq(shifter.any()),
                low.eq(shifter.any() & ~shifter[0]),
            ]
        return m
