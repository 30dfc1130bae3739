"""Put rows of port codes through a Verilog module, or through an Amaranth component."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from amaranth import Cat
from amaranth.lib import wiring
from amaranth.sim import Simulator

from hdlgen.circuit import Codes, Port
from hdlgen.cosim.runner import CompileError, run_bench
from hdlgen.errors import CheckError
from hdlgen.progress import track
from hdlgen.tools.running import scratch_folder

# An output's code, or its bits as text where some are unknown (X or Z).
Answer = int | str
# Each output's answer for each row, by the port's name.
Answers = dict[str, list[Answer]]

# One write to a bus replaces a write to each of its ports. Verilator limits a bus's width.
BUS_BITS = 1024
TOP = "hdlgen_harness"
# cocotb would make every wire visible, which stops Verilator from simplifying any of them.
_VERILATOR_ARGS = ("--no-public-flat-rw", "-Wno-fatal", "--converge-limit", "10000")
_VISIBLE = "/* verilator public_flat_rw */"


def run_verilog(
    verilog: bytes,
    inputs: Sequence[Port],
    outputs: Sequence[Port],
    codes: Codes,
    simulator: str = "icarus",
) -> Answers:
    """The top module's outputs for each row of codes, under cocotb."""
    buses = list(_buses(inputs))
    columns = [_bus_words(codes[:, bus], inputs[bus]) for bus in buses]
    files: dict[str, str | bytes] = {
        "circuit.v": verilog,
        "harness.v": _harness(top_module(verilog), inputs, outputs, buses),
        "stimuli.txt": "\n".join(map(" ".join, zip(*columns, strict=True))),
    }
    with scratch_folder(files) as folder:
        try:
            run_bench(
                "hdlgen.cosim.bench",
                [folder / "circuit.v", folder / "harness.v"],
                TOP,
                folder,
                simulator=simulator,
                environment={"COCOTB_REWRITE_ASSERTION_FILES": ""},
                build_args=_VERILATOR_ARGS if simulator == "verilator" else (),
            )
        except CheckError:
            raise CheckError("the Verilog ended the simulation before the last vector") from None
        responses = (folder / "responses.txt").read_text().split()
    return split_responses(responses, outputs)


def split_responses(responses: Sequence[str], outputs: Sequence[Port]) -> Answers:
    """Each output's answers, from lines of bits in which the first output comes first."""
    answers, start = {}, 0
    for port in outputs:
        answers[port.name] = [
            answer_of(r[start : start + port.span.width], port) for r in responses
        ]
        start += port.span.width
    return answers


def run_amaranth(
    design: wiring.Component, inputs: Sequence[Port], outputs: Sequence[Port], codes: Codes
) -> Answers:
    """The component's outputs for each row of codes, in Amaranth's own simulator."""
    bus = Cat(getattr(design, port.name) for port in inputs)
    answers: Answers = {port.name: [] for port in outputs}

    async def bench(context: Any) -> None:
        for word in track(_bus_words(codes, inputs), "simulating"):
            context.set(bus, int(word, 16))
            for name, found in answers.items():
                found.append(context.get(getattr(design, name)))

    simulator = Simulator(design)
    simulator.add_testbench(bench)
    simulator.run()
    return answers


def top_module(verilog: bytes) -> str:
    """The name of the module that no other one uses."""
    code = re.sub(r"//[^\n]*|/\*.*?\*/", " ", verilog.decode(errors="replace"), flags=re.DOTALL)
    names = re.findall(r"\bmodule\s+([A-Za-z_][\w$]*)", code, flags=re.ASCII)
    if not names:
        raise CompileError("the Verilog has no module")
    return min(names, key=lambda name: len(re.findall(rf"\b{re.escape(name)}\b", code)))


def _buses(inputs: Sequence[Port]) -> Iterator[slice]:
    start = bits = 0
    for wire, port in enumerate(inputs):
        if bits + port.span.width > BUS_BITS:
            yield slice(start, wire)
            start, bits = wire, 0
        bits += port.span.width
    yield slice(start, len(inputs))


def _bus_words(codes: Codes, ports: Sequence[Port]) -> list[str]:
    """Each row's codes side by side, the first port lowest, in hexadecimal."""
    bits = [
        (column >> bit & 1).astype(np.uint8)
        for column, port in zip(codes.T, ports, strict=True)
        for bit in range(port.span.width)
    ]
    rows = np.packbits(np.array(bits).T, axis=1, bitorder="little")
    return [row[::-1].tobytes().hex() for row in rows]


def _harness(
    module: str, inputs: Sequence[Port], outputs: Sequence[Port], buses: Sequence[slice]
) -> str:
    # The outputs lie side by side in `response`, the first one highest, so that it is read first.
    top = sum(port.span.width for port in outputs) - 1
    ports, connections = [f"output wire [{top}:0] response {_VISIBLE}"], []
    for port in outputs:
        connections.append(f".{port.name}(response[{top} -: {port.span.width}])")
        top -= port.span.width
    for index, bus in enumerate(buses):
        start = 0
        for port in inputs[bus]:
            connections.append(f".{port.name}(stimulus{index}[{start} +: {port.span.width}])")
            start += port.span.width
        ports.append(f"input wire [{start - 1}:0] stimulus{index} {_VISIBLE}")
    declared, connected = ",\n".join(ports), ",\n".join(connections)
    return f"module {TOP}({declared});\n{module} circuit({connected});\nendmodule\n"


def answer_of(bits: str, output: Port) -> Answer:
    if bits.strip("01"):
        return bits
    return int(bits, 2) - (1 << len(bits) if output.span.signed and bits[0] == "1" else 0)
