"""Play a converter's waveform from a ROM, and gather the codes that come back."""

from amaranth import Cat, Module, Mux, Shape, Signal
from amaranth.lib import data, memory, wiring
from amaranth.lib.cdc import FFSynchronizer
from amaranth.lib.wiring import In, Out

from hdlgen.boards.converters import Converter, Step

_WORD = data.StructLayout({"pins": 3, "read": 1, "check": 1, "wait": 1})


class Sequencer(wiring.Component):
    """After `start`, reads the first `channels` in turn.

    `converted` pulses when `code` holds the result for `channel`. `finished` pulses after the last,
    with `failed` if no chip answered. `pins` are the select, clock and data lines, from bit 0.
    """

    def __init__(self, converter: Converter, channels: int, clock_hz: float) -> None:
        self._bits, self._steps = converter.bits, converter.scan(channels)
        self._tick, self._wait = (converter.cycles(wait, clock_hz) for wait in (False, True))
        self._rest = _levels(self._steps[-1])
        super().__init__(
            {
                "start": In(1),
                "pins": Out(3, init=self._rest),
                "input": In(1),
                "code": Out(Shape(converter.bits, converter.signed)),
                "channel": Out(range(channels + 1)),
                "converted": Out(1),
                "finished": Out(1),
                "failed": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m, level = Module(), Signal()
        m.submodules.synchroniser = FFSynchronizer(self.input, level)
        # The pins are stored as their difference from rest, since a ROM's output starts at 0.
        words = [
            {"pins": _levels(s) ^ self._rest, "read": s.read, "check": s.check, "wait": s.wait}
            for s in (self._steps[-1], *self._steps)
        ]
        m.submodules.rom = rom = memory.Memory(shape=_WORD, depth=len(words), init=words)
        port, timer, bits = (
            rom.read_port(),
            Signal(range(max(self._tick, self._wait))),
            Signal(range(self._bits)),
        )
        step, address = port.data, Signal(range(len(words)))
        m.d.comb += port.addr.eq(address)
        m.d.sync += [self.pins.eq(step.pins ^ self._rest), timer.eq(timer + 1)]
        m.d.sync += [self.converted.eq(0), self.finished.eq(0)]
        with m.If(self.converted):
            m.d.sync += self.channel.eq(self.channel + 1)
        with m.If(address == 0):
            m.d.sync += [timer.eq(0), address.eq(self.start)]
            with m.If(self.start):
                m.d.sync += [self.channel.eq(0), self.failed.eq(0)]
        with m.Elif(timer == Mux(step.wait, self._wait, self._tick) - 1):
            is_last = address == len(self._steps)
            m.d.sync += [timer.eq(0), address.eq(Mux(is_last, 0, address + 1))]
            m.d.sync += [
                self.finished.eq(is_last),
                self.failed.eq(self.failed | step.check & level),
            ]
            with m.If(step.read):
                is_whole = bits == self._bits - 1
                m.d.sync += [self.code.eq(Cat(level, self.code)), self.converted.eq(is_whole)]
                m.d.sync += bits.eq(Mux(is_whole, 0, bits + 1))
        return m


def _levels(step: Step) -> int:
    return step.select | step.clock << 1 | step.data << 2
