"""Put rows of port codes through VHDL, under GHDL."""

import re

from hdlgen.circuit import Codes, Port
from hdlgen.cosim.harness import TOP, Answers, split_responses
from hdlgen.cosim.runner import CompileError
from hdlgen.errors import CheckError
from hdlgen.synth.pins import Pins
from hdlgen.synth.templates import render
from hdlgen.synth.vhdl import port_names
from hdlgen.tools import find_tool, run_tool
from hdlgen.tools.running import last_lines, scratch_folder


def run_vhdl(vhdl: bytes, pins: Pins, codes: Codes, seconds: float | None = None) -> Answers:
    """The last entity's outputs for each row of codes. A clock rises after each is noted."""
    code = re.sub(r"--.*", "", vhdl.decode(errors="replace"))
    if not (entities := re.findall(r"\bentity\s+(\w+)\s+is\b", code, re.IGNORECASE | re.ASCII)):
        raise CompileError("the VHDL has no entity")
    names = port_names(pins, entities[-1])

    def slices(ports: list[Port], bus: str) -> tuple[list[str], int]:
        links, start = [], 0
        for port in ports:
            links.append(f"{names[port.name]} => {bus}({start} to {start + port.span.width - 1})")
            start += port.span.width
        return links, start

    (ins, in_bits), (outs, out_bits) = (
        slices(pins.driven, "inputs"),
        slices(pins.outputs, "outputs"),
    )
    links = [*ins, *outs, *([f"{names['clk']} => clock"] if pins.is_clocked else [])]
    harness = render(
        "harness.vhd", top=TOP, entity=entities[-1], links=links, inputs=in_bits, outputs=out_bits
    )
    columns = [
        [f"{value % (1 << port.span.width):0{port.span.width}b}" for value in column.tolist()]
        for port, column in zip(pins.driven, codes.T, strict=True)
    ]
    ghdl = find_tool("ghdl")
    stimuli = "".join(f"{''.join(row)}\n" for row in zip(*columns, strict=True))
    files = {"circuit.vhd": vhdl, "harness.vhd": harness.encode(), "stimuli.txt": stimuli.encode()}
    with scratch_folder(files) as folder:
        for step in (["-a", "circuit.vhd", "harness.vhd"], ["--elab-run", TOP]):
            done = run_tool([ghdl, *step], folder, name="GHDL", seconds=seconds, check=False)
            if not (folder / "responses.txt").exists() and done.returncode:
                raise CompileError(f"GHDL does not accept the VHDL:\n{last_lines(done.stdout, 5)}")
        responses = (folder / "responses.txt").read_text().split()
    if len(responses) != len(codes):
        raise CheckError(
            f"the VHDL ended the simulation before the last vector:\n{last_lines(done.stdout, 5)}"
        )
    return split_responses(responses, pins.outputs)
