"""Put rows of port codes through folded Verilog, or through the Amaranth component.

A row can take 100,000 cycles, so the bench is Verilog too, with no Python in the loop.
"""

from pathlib import Path
from typing import Any

from amaranth.sim import Simulator

from hdlgen.circuit import Codes, Port
from hdlgen.cosim.harness import Answer, answer_of, top_module
from hdlgen.cosim.runner import compile_error, simulator_environment
from hdlgen.gateware.folded.core import FoldedCore
from hdlgen.progress import track
from hdlgen.synth.templates import render
from hdlgen.tools import find_tool, run_tool
from hdlgen.tools.running import scratch_folder

# Each run of the simulator takes about this many cycles, so that progress shows.
CYCLES_AT_ONCE = {"icarus": 500_000, "verilator": 30_000_000}
NO_ANSWER = "no answer in time"

_CLOCKS = {
    "icarus": "module clock; reg clk = 0; always #1 clk = !clk; hdlgen_bench bench(clk); endmodule",
    "verilator": """\
#include "Vhdlgen_bench.h"
int main() {
  Vhdlgen_bench bench;
  for (bench.clk = 0; !Verilated::gotFinish(); bench.clk ^= 1) bench.eval();
}
""",
}
# A C++ compiler is very slow on one long function that fills a memory.
_VERILATOR = """--cc --exe --build -Wno-fatal -O3 --x-assign fast --output-split-cfuncs 2000
--top-module hdlgen_bench -o bench"""


def run_folded_verilog(
    verilog: bytes, width: int, output: Port, cycles: int, codes: Codes, simulator: str
) -> list[Answer]:
    """The answer to each row, sent one after another on `data`, which is `width` bits wide."""
    module = top_module(verilog)
    bench = render("folded_bench.v", module=module, width=width, output=output, cycles=cycles)
    clock = "clock.v" if simulator == "icarus" else "clock.cpp"
    answers: list[Answer] = []
    sources = {"folded.v": verilog, "bench.v": bench.encode(), clock: _CLOCKS[simulator].encode()}
    with scratch_folder(sources) as folder:
        command = _compile(folder, list(sources), simulator)
        size = max(1, CYCLES_AT_ONCE[simulator] // cycles)
        for start in track(range(0, len(codes), size), f"simulating blocks of {size:,} rows"):
            rows = codes[start : start + size]
            words = " ".join(map("{:x}".format, (rows.astype(object) % (1 << width)).ravel()))
            (folder / "codes.txt").write_text(f"{len(rows)}\n{words}\n")
            lines = run_tool(command, folder, name=simulator).stdout.splitlines()
            found = [answer_of(line[7:], output) for line in lines if line.startswith("answer ")]
            answers += found + [NO_ANSWER] * (len(rows) - len(found))
    return answers


def _compile(folder: Path, sources: list[str], simulator: str) -> list[str | Path]:
    """Build the bench, and give the command that runs it."""
    build: list[str | Path]
    command: list[str | Path]
    if simulator == "icarus":
        build = [find_tool("iverilog"), "-g2005", "-s", "clock", "-o", "bench", *sources]
        command = [find_tool("vvp"), "-n", "bench"]
    else:
        build = [find_tool("verilator"), *_VERILATOR.split(), *sources]
        command = [folder / "obj_dir" / "bench"]
    # Apart from the rest, the code that fills the memories can be compiled without optimising it.
    flags = "VM_PARALLEL_BUILDS=1 OPT_FAST=-O2 OPT_SLOW=-O0 OPT_GLOBAL=-O0"
    environment = simulator_environment(simulator) | {"MAKEFLAGS": flags}
    done = run_tool(build, folder, environment=environment, check=False)
    if done.returncode:
        raise compile_error(simulator, done.stdout, [folder / source for source in sources])
    return command


def run_folded_amaranth(core: FoldedCore, output: Port, codes: Codes) -> list[Answer]:
    answers: list[Answer] = []

    async def bench(context: Any) -> None:
        for row in track(codes.tolist(), "simulating"):
            context.set(core.valid, 1)
            for code in row:
                context.set(core.data, code)
                await context.tick().until(core.ready)
            context.set(core.valid, 0)
            answers.extend(await context.tick().sample(getattr(core, output.name)).until(core.done))

    simulator = Simulator(core)
    simulator.add_clock(1e-6)
    simulator.add_testbench(bench)
    simulator.run()
    return answers
