"""A board with no host: a converter feeds the circuit, whose decisions go to pins and a log."""

from itertools import chain, count, repeat, takewhile
from typing import Any

from amaranth import Cat, Const, Elaboratable, Module, Mux, Signal
from amaranth.build import Attrs, Pins, Resource, Subsignal
from amaranth.lib import io, wiring
from amaranth.lib.wiring import In, Out

from hdlgen.boards.catalogue import CLASS_PINS, Board
from hdlgen.boards.decision_log import DecisionLog
from hdlgen.boards.platforms import family_of
from hdlgen.boards.sampling import Sampling
from hdlgen.boards.sequencer import Sequencer
from hdlgen.boards.stepper import Stepper
from hdlgen.errors import InputError
from hdlgen.gateware.base import shape_of
from hdlgen.logic.stages import Staged

POWER_UP_SECONDS = 100e-6
NO_REPLY = "(no reply from the converter)"
BUS_PINS = {"spi": ("cs_n", "din", "dout", "sclk"), "i2c": ("scl", "sda")}
RESULT_PINS = ("valid", "toggle", "label")


class Standalone(wiring.Component):
    """Reads the converter every `period` cycles, and gives each round of codes to the circuit.

    `label` holds the last decision, `toggle` changes with each, and `valid` is 1 once there is one.
    If the converter doesn't answer, `valid` falls, and the circuit starts again when it does.
    """

    def __init__(
        self, sampling: Sampling, names: list[str], staged: Staged, clock_hz: float, divisor: int
    ) -> None:
        self.sampling, self.period = sampling, sampling.period(clock_hz)
        self._sequencer = Sequencer(sampling.converter, len(sampling.columns), clock_hz)
        self._stepper, self.log = Stepper(staged), DecisionLog([*names, NO_REPLY], divisor)
        self._no_reply = len(names)
        self._first = min(self.period - 1, round(POWER_UP_SECONDS * clock_hz))
        rest = self._sequencer.pins.init
        bus = {"pins": Out(3, init=rest), "input": In(1), "tx": Out(1, init=1)}
        super().__init__(bus | {"label": Out(CLASS_PINS), "valid": Out(1), "toggle": Out(1)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.sequencer = sequencer = self._sequencer
        m.submodules.stepper = stepper = self._stepper
        m.submodules.log = log = self.log
        timer, ports = Signal(range(self.period), init=self._first), []
        m.d.sync += [
            timer.eq(Mux(timer, timer - 1, self.period - 1)),
            sequencer.start.eq(timer == 0),
        ]
        value = self.sampling.unsaturated(sequencer.code)
        for channel, column in enumerate(self.sampling.columns):
            sample = Signal(shape_of(column.domain), name=f"sample{channel}", reset_less=True)
            with m.If(sequencer.converted & (sequencer.channel == channel)):
                floored = Mux(value < column.low, column.low, value)
                m.d.sync += sample.eq(Mux(value > column.high, column.high, floored))
            # A converter's reading is never missing.
            ports += [sample, *[Const(0, 1)] * bool(column.flag)]
        failed, decided = sequencer.finished & sequencer.failed, stepper.answered & stepper.done
        m.d.comb += [
            Cat(self.pins, self.tx).eq(Cat(sequencer.pins, log.tx)),
            sequencer.input.eq(self.input),
            stepper.sample.eq(Cat(ports)),
            stepper.take.eq(sequencer.finished & ~sequencer.failed),
            log.count.eq(stepper.answered | failed),
            log.write.eq(decided | failed),
            log.index.eq(Mux(failed, self._no_reply, stepper.label)),
        ]
        with m.If(sequencer.finished):
            m.d.sync += stepper.restart.eq(sequencer.failed)
        with m.If(failed):
            m.d.sync += self.valid.eq(0)
        with m.Elif(decided):
            m.d.sync += [
                self.label.eq(stepper.label),
                self.valid.eq(1),
                self.toggle.eq(~self.toggle),
            ]
        return m


class StandaloneTop(Elaboratable):
    """The whole design, on a platform's pins. Its LEDs show `label`, and the next one `toggle`."""

    def __init__(self, design: Standalone, board: Board, label_bits: int) -> None:
        self._design, self._board, self._label_bits = design, board, label_bits

    def elaborate(self, platform: Any) -> Module:
        m, design, bus = Module(), self._design, self._design.sampling.converter.bus
        m.submodules.design = design
        add_pins(platform, self._board, bus)
        pins = platform.request("converter", dir="-")

        def drive(port: Any, value: Any) -> None:
            m.submodules += (buffer := io.Buffer("o", port))
            m.d.comb += buffer.o.eq(value)

        select, clock, data = design.pins
        if bus == "spi":
            for port, level in ((pins.cs_n, select), (pins.sclk, clock), (pins.din, data)):
                drive(port, level)
            m.submodules.dout = reply = io.Buffer("i", pins.dout)
        else:
            m.submodules.scl = scl = io.Buffer("io", pins.scl)
            m.submodules.sda = reply = io.Buffer("io", pins.sda)
            m.d.comb += [scl.oe.eq(~clock), reply.oe.eq(~data)]  # open drain: `o` stays 0
        m.d.comb += design.input.eq(reply.i)
        drive(platform.request("uart", dir="-").tx, design.tx)
        if ("decision", 0) in platform.resources:
            results = platform.request("decision", dir="-")
            for name in RESULT_PINS:
                drive(getattr(results, name), getattr(design, name))
        shown = chain(design.label[: self._label_bits], [design.toggle], repeat(0))
        for number in takewhile(lambda number: ("led", number) in platform.resources, count()):
            drive(platform.request("led", number, dir="-"), next(shown))
        return m


def pin_numbers(board: Board, bus: str) -> dict[str, str]:
    """The FPGA's pins for the converter and the decision. A user's own platform names its own."""
    if not board.spare_pins:
        return {}
    *converter, valid, toggle, label = board.spare_pins.split(" ", 6)
    results = dict(zip(RESULT_PINS, (valid, toggle, label), strict=True))
    return dict(zip(BUS_PINS[bus], converter, strict=False)) | results


def add_pins(platform: Any, board: Board, bus: str) -> None:
    """Give a known board the resources `converter` and `decision`; check those of any other."""
    family, numbers = family_of(platform), pin_numbers(board, bus)

    def pin(name: str) -> Subsignal:
        direction = "io" if bus == "i2c" and name in BUS_PINS[bus] else "oi"[name == "dout"]
        # With no chip there, the input must read as high.
        pull = dict([family.pull_up] * (direction != "o"))
        return Subsignal(name, Pins(numbers[name], dir=direction), Attrs(**pull))

    for resource, names in (("converter", BUS_PINS[bus]), ("decision", RESULT_PINS)):
        if numbers:
            level = Attrs(**dict([family.io_standard]))
            platform.add_resources([Resource(resource, 0, *map(pin, names), level)])
        found = platform.resources.get((resource, 0))
        has = {getattr(part, "name", None) for part in found.ios} if found else set()
        if (found or resource == "converter") and not has.issuperset(names):
            raise InputError(
                f"{type(platform).__name__} needs a Resource({resource!r}, 0, ...) with the "
                f"subsignals {', '.join(names)}"
            )
