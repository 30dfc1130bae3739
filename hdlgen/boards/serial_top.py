"""The whole design for a board: the bridge on the pins of the platform's first UART."""

from typing import Any

from amaranth import Elaboratable, Module
from amaranth.lib import io, wiring

from hdlgen.errors import InputError
from hdlgen.gateware.uart import LEAST_DIVISOR

# A receiver is half a bit out after ten bits at 5 %, and the host's clock takes a share of that.
BAUD_TOLERANCE = 0.02


class SerialTop(Elaboratable):
    def __init__(self, bridge: wiring.Component) -> None:
        self._bridge = bridge

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        pins = platform.request("uart", 0, dir="-")
        m.submodules.bridge = bridge = self._bridge
        m.submodules.rx = rx = io.Buffer("i", pins.rx)
        m.submodules.tx = tx = io.Buffer("o", pins.tx)
        m.d.comb += [bridge.rx.eq(rx.i), tx.o.eq(bridge.tx)]
        return m


def divisor_for(platform: Any, baud: int) -> int:
    """The cycles of the platform's clock in a bit of its UART."""
    if ("uart", 0) not in platform.resources:
        raise InputError(f"{type(platform).__name__} has no uart#0; give it a UARTResource(0, ...)")
    clock_hz = platform.default_clk_frequency
    divisor = max(round(clock_hz / baud), 2 * LEAST_DIVISOR)
    if abs(clock_hz / divisor / baud - 1) > BAUD_TOLERANCE:
        raise InputError(
            f"--baud {baud} can't be made from a {clock_hz / 1e6:g} MHz clock to within "
            f"{BAUD_TOLERANCE:.0%}; the nearest rate is {clock_hz / divisor:.0f}"
        )
    return divisor
