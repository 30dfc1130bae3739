"""A line of text on the serial port for each decision."""

from collections.abc import Sequence
from itertools import accumulate

from amaranth import Array, Cat, Const, Module, Mux, Signal
from amaranth.lib import memory, wiring
from amaranth.lib.wiring import In, Out

from hdlgen.gateware.uart import Transmitter

DIGITS = 10
LONGEST_NAME = 32


def line_ends(names: Sequence[str]) -> list[bytes]:
    """What follows the number in each name's line. No name can hold a terminal's control code."""
    shown = ("".join(c if c.isprintable() else "?" for c in name[:LONGEST_NAME]) for name in names)
    return [f" {name}\r\n".encode() for name in shown]


class DecisionLog(wiring.Component):
    """On `write`, sends the number of `count` pulses so far, in decimal, and the name `index`.

    A `write` while a line is being sent is skipped. `divisor` is cycles a bit.
    """

    def __init__(self, names: Sequence[str], divisor: int) -> None:
        self._ends, self._divisor = line_ends(names), divisor
        ins = {"count": In(1), "write": In(1), "index": In(range(len(names)))}
        super().__init__(ins | {"tx": Out(1, init=1)})

    @property
    def cycles(self) -> int:
        """The time that the longest line takes."""
        return (DIGITS + max(map(len, self._ends))) * (10 * self._divisor + 1) + 2

    def elaborate(self, platform: object) -> Module:
        m, text = Module(), b"".join(self._ends)
        m.submodules.transmitter = transmitter = Transmitter(self._divisor)
        m.submodules.rom = rom = memory.Memory(shape=8, depth=len(text), init=text)
        digits, out, port = [Signal(4) for _ in range(DIGITS)], transmitter.bytes, rom.read_port()
        carry = self.count
        for digit in digits:
            is_nine = digit[0] & digit[3]
            with m.If(carry):
                m.d.sync += digit.eq(Mux(is_nine, 0, digit + 1))
            carry = carry & is_nine
        number, left = Signal(4 * DIGITS, reset_less=True), Signal(range(DIGITS + 1))
        address = Signal(range(len(text) + 1), reset_less=True)
        starts = Array(accumulate(map(len, self._ends[:-1]), initial=0))
        m.d.comb += [
            port.addr.eq(address),
            out.payload.eq(Mux(left, Cat(number[-4:], Const(ord("0") >> 4, 4)), port.data)),
            self.tx.eq(transmitter.line),
        ]
        with m.If(~out.valid):
            m.d.sync += [out.valid.eq(self.write), address.eq(starts[self.index])]
            m.d.sync += [number.eq(Cat(digits)), left.eq(DIGITS)]
        with m.Elif(out.ready & left.any()):
            m.d.sync += [number.eq(number << 4), left.eq(left - 1)]
        with m.Elif(out.ready):
            m.d.sync += [address.eq(address + 1), out.valid.eq(port.data != ord("\n"))]
        return m
