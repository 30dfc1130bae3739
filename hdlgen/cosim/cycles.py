"""Drive a clocked design with a row of codes in each cycle, as `harness` does a combinational one.

The clock is one more input, and each row is applied twice: before its rising edge, and at it.
"""

from collections.abc import Callable, Sequence

import numpy as np
from amaranth import ClockDomain, Module
from amaranth.lib import wiring

from hdlgen.circuit import Codes, Port
from hdlgen.cosim.harness import Answers
from hdlgen.synth.pins import CLOCK, Pins

Run = Callable[[Sequence[Port], Sequence[Port], Codes], Answers]


def run_cycles(run: Run, pins: Pins, codes: Codes) -> Answers:
    """The outputs just before each cycle's rising edge."""
    levels = np.column_stack([np.repeat(codes, 2, axis=0), np.arange(2 * len(codes)) % 2])
    answers = run([*pins.driven, CLOCK], pins.outputs, levels)
    return {port: found[::2] for port, found in answers.items()}


class WithClockPins(wiring.Component):
    """A component in the `sync` domain, with that domain's `clk` and `rst` as ports."""

    def __init__(self, inner: wiring.Component) -> None:
        self._inner = inner
        super().__init__({**inner.signature.members, "clk": wiring.In(1), "rst": wiring.In(1)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.domains.sync = domain = ClockDomain()
        m.submodules.inner = self._inner
        m.d.comb += [domain.clk.eq(self.clk), domain.rst.eq(self.rst)]
        for name, member in self._inner.signature.members.items():
            outer, inner = getattr(self, name), getattr(self._inner, name)
            m.d.comb += inner.eq(outer) if member.flow == wiring.In else outer.eq(inner)
        return m
