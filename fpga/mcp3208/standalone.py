"""A classifier with no host: an MCP3208 feeds the circuit, and the class drives output pins.

python fpga/mcp3208/standalone.py out --board icebreaker --program
"""

import argparse
import logging
import sys
from math import ceil
from pathlib import Path

from amaranth import Cat, Const, Elaboratable, Module, Mux, Signal
from amaranth.build import Attrs, Pins, Resource, Subsignal
from amaranth.lib import io, wiring
from amaranth.lib.cdc import FFSynchronizer
from amaranth.lib.wiring import In, Out

from hdlgen import HdlgenError, InputError
from hdlgen.artifacts.bitstream import build_bitstream
from hdlgen.artifacts.folder import BuildFolder
from hdlgen.boards.platforms import find_board, program, require_programmer
from hdlgen.circuit import NumberColumn
from hdlgen.gateware.stream import StreamPipeline

CHANNELS, LARGEST_CODE, CLASS_PINS = 8, 4095, 4
SPI_HZ = 1e6  # the chip's limit at 2.7 V, and so safe at 3.3 V
# Five bits of command, one clock to finish sampling, a null bit, and twelve bits of result.
CLOCKS = 19

# The FPGA's pins for cs_n, din, dout, sclk, valid, and then the class from its lowest bit up.
ULX3S_PINS = "B11 A10 A9 B9 A7 C8 C6 A6 A4"
PINS = {
    "icebreaker": "4 2 47 45 42 43 38 34 31",
    "tangnano9k": "25 26 27 28 29 30 33 34 40",
    **{f"ulx3s{size}": ULX3S_PINS for size in ("", "-12f", "-25f", "-45f", "-85f")},
}


class Mcp3208(wiring.Component):
    """Converts the first `channels` inputs in turn, single-ended, for ever.

    `done` pulses when `code` holds the result for `channel`.
    """

    def __init__(self, channels, clock_hz):
        self._channels, self._half_period = channels, ceil(clock_hz / SPI_HZ / 2)
        pins = {"cs_n": Out(1, init=1), "sclk": Out(1), "din": Out(1), "dout": In(1)}
        super().__init__(pins | {"channel": Out(3), "code": Out(12), "done": Out(1)})

    def elaborate(self, platform):
        m = Module()
        timer, dout = Signal(range(self._half_period)), Signal()
        m.submodules.synchroniser = FFSynchronizer(self.dout, dout)
        # A step is half a clock. In the last two, the chip is deselected.
        step = Signal(range(2 * CLOCKS + 2), init=2 * CLOCKS)
        high, clock = step[0], step[1:]
        command = Cat(Const(0b11, 2), self.channel[::-1])  # start, single-ended, D2, D1, D0
        m.d.sync += [
            self.cs_n.eq(clock == CLOCKS),
            self.sclk.eq(high & (clock != CLOCKS)),
            self.din.eq(command.bit_select(clock, 1)),
            self.done.eq(0),
            timer.eq(timer + 1),
        ]
        with m.If(timer == self._half_period - 1):
            m.d.sync += [timer.eq(0), step.eq(Mux(step == 2 * CLOCKS + 1, 0, step + 1))]
            # The chip changes its output after a falling edge, so read just before the next.
            with m.If(high & (clock != CLOCKS)):
                m.d.sync += [self.code.eq(Cat(dout, self.code)), self.done.eq(clock == CLOCKS - 1)]
        with m.If(self.done):
            following = Mux(self.channel == self._channels - 1, 0, self.channel + 1)
            m.d.sync += self.channel.eq(following)
        return m


class Standalone(wiring.Component):
    """Column k is channel k. After each round of them, `label` shows the class.

    `valid` rises with the first answer, and stays high.
    """

    def __init__(self, circuit, staged, clock_hz):
        self._columns = converter_columns(circuit)
        self._adc = Mcp3208(len(self._columns), clock_hz)
        self._core = StreamPipeline(circuit, staged)
        pins = {"cs_n": Out(1, init=1), "sclk": Out(1), "din": Out(1), "dout": In(1)}
        super().__init__(pins | {"label": Out(CLASS_PINS), "valid": Out(1)})

    def elaborate(self, platform):
        m = Module()
        m.submodules.adc = adc = self._adc
        m.submodules.core = core = self._core
        m.d.comb += [
            Cat(self.cs_n, self.sclk, self.din).eq(Cat(adc.cs_n, adc.sclk, adc.din)),
            adc.dout.eq(self.dout),
            core.answers.ready.eq(1),
        ]
        # A converter's reading is never missing, so flag ports stay at 0.
        for channel, column in enumerate(self._columns):
            with m.If(adc.done & (adc.channel == channel)):
                m.d.sync += core.rows.payload[column.port].eq(saturated(adc.code, column))
        m.d.sync += core.rows.valid.eq(adc.done & (adc.channel == len(self._columns) - 1))
        with m.If(core.answers.valid):
            m.d.sync += [self.label.eq(core.answers.payload), self.valid.eq(1)]
        return m


def saturated(code, column):
    """As `hdlgen encode` does: a port may be narrower than the converter, and must not wrap."""
    return Mux(code > column.high, column.high, Mux(code < column.low, column.low, code))


def converter_columns(circuit):
    """The circuit's columns, if a converter's codes can go straight to their ports."""
    classes, columns = circuit.class_output("this example").classes, circuit.encoding.columns
    if len(classes) > 2**CLASS_PINS:
        raise InputError(f"{len(classes)} classes need more than {CLASS_PINS} pins; merge some")
    for column in columns:
        if not (isinstance(column, NumberColumn) and column.unscaled):
            raise InputError(
                f"column {column.name!r} needs scaling or coding on its way to its port, and there "
                f"is no host to do it; train on the converter's raw codes (0 to {LARGEST_CODE}), "
                "with the default method"
            )
        if not (column.whole and column.seen[0] >= 0 and column.seen[1] <= LARGEST_CODE):
            raise InputError(
                f"column {column.name!r} was trained on {column.seen[0]:g} to {column.seen[1]:g}, "
                f"but the converter gives whole numbers from 0 to {LARGEST_CODE}; train on those"
            )
    if len(columns) > CHANNELS:
        raise InputError(
            f"the circuit has {len(columns)} columns and the converter {CHANNELS} channels; "
            "choose the columns with `hdlgen build --features`"
        )
    return columns


class OnPins(Elaboratable):
    def __init__(self, design, board):
        self._design, self._board = design, board

    def elaborate(self, platform):
        *singles, labels = PINS[self._board].split(" ", 5)
        numbers = zip(("cs_n", "din", "dout", "sclk", "valid"), singles, strict=True)
        numbers = dict(numbers, label=labels)
        directions = {name: "i" if name == "dout" else "o" for name in numbers}
        wires = [Subsignal(name, Pins(numbers[name], dir=directions[name])) for name in numbers]
        level = {} if self._board == "icebreaker" else {"IO_TYPE": "LVCMOS33"}
        platform.add_resources([Resource("standalone", 0, *wires, Attrs(**level))])
        pins = platform.request("standalone", 0, dir="-")
        m = Module()
        m.submodules.design = self._design
        for name, direction in directions.items():
            m.submodules[name] = buffer = io.Buffer(direction, getattr(pins, name))
            port = getattr(self._design, name)
            m.d.comb += port.eq(buffer.i) if direction == "i" else buffer.o.eq(port)
        return m


def build(args):
    board, folder = find_board(args.board), BuildFolder(args.folder)
    columns = converter_columns(folder.circuit)
    if args.program:
        require_programmer(board)

    def design(staged, clock_hz):
        return OnPins(Standalone(folder.circuit, staged, clock_hz), board.name)

    report = build_bitstream(folder, board, design, name=f"{board.name}-mcp3208")
    for channel, column in enumerate(columns):
        print(f"CH{channel}: {column.name}")
    for code, name in enumerate(folder.circuit.output.names):
        print(f"class pins {code:0{CLASS_PINS}b}: {name}")
    print("{luts} LUTs, {flip_flops} flip-flops, Fmax {fmax_mhz} MHz".format(**report))
    print(f"Wrote {report['bitstream']}")
    if args.program:
        program(board, Path(report["bitstream"]))


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", metavar="DIR", help="a build folder")
    parser.add_argument("--board", required=True, choices=PINS)
    parser.add_argument("--program", action="store_true", help="load the bitstream into the board")
    try:
        build(parser.parse_args(arguments))
    except HdlgenError as error:
        print(f"error: {error}", file=sys.stderr)
        return error.exit_code
    return 0


if __name__ == "__main__":
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    sys.exit(main())
