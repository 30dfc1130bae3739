"""The writers of the files that go into other people's projects.

Each runs what it wrote against the AIG, if the program that can do so is installed.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from hdlgen.artifacts.saving import (
    BENCH,
    BENCH_VECTORS,
    C_SOURCE,
    GATE_VERILOG,
    TINY_TAPEOUT,
    VERILOG,
    VHDL,
)
from hdlgen.artifacts.targets import Request, Verdict, Written
from hdlgen.cosim.compiled import probe_values, run_c
from hdlgen.cosim.ghdl import run_vhdl
from hdlgen.cosim.runner import run_bench
from hdlgen.cosim.simulators import describe
from hdlgen.errors import CheckError, ToolError, option
from hdlgen.progress import log
from hdlgen.synth.c.program import c_files
from hdlgen.synth.gate_verilog import netlist_verilog, prove_gates
from hdlgen.synth.netlist import Netlist
from hdlgen.synth.pins import given_inputs, pins_of
from hdlgen.synth.stimulus import answered_inputs, model_vectors, vectors_for
from hdlgen.synth.testbench import bench_files
from hdlgen.synth.tinytapeout import project
from hdlgen.synth.verilog import check_module_name
from hdlgen.synth.vhdl import circuit_vhdl
from hdlgen.tools import ToolTimeoutError, find_tool, run_tool
from hdlgen.tools.running import scratch_folder

VECTORS = 1024


def write_c(netlist: Netlist, request: Request) -> Written:
    circuit = netlist.circuit
    files = c_files(circuit, request.name)

    def agrees() -> bool:
        values, codes = probe_values(given_inputs(circuit), VECTORS)
        if request.is_unrolled:
            vectors = answered_inputs(circuit, netlist.aig, 4 * VECTORS)
        else:
            vectors = model_vectors(circuit, 4 * VECTORS)
        ran = run_c(
            circuit, files, request.name, vectors.inputs, values, seconds=request.proof_seconds
        )
        answers = dict(zip(vectors.outputs, ran.answers.T, strict=True))
        return not vectors.mismatches(answers) and np.array_equal(ran.encoded, codes)

    return Written(_encoded(files), _simulated(C_SOURCE, partial(find_tool, "cc"), agrees))


def write_vhdl(netlist: Netlist, request: Request) -> Written:
    circuit = netlist.circuit
    vhdl = circuit_vhdl(circuit, netlist.aig, request.name).encode()

    def agrees() -> bool:
        vectors = vectors_for(circuit, netlist.aig, VECTORS)
        answers = run_vhdl(vhdl, pins_of(circuit), vectors.inputs, request.proof_seconds)
        return not vectors.mismatches(answers)

    return Written({VHDL: vhdl}, _simulated(VHDL, partial(describe, "ghdl"), agrees))


def write_gates(netlist: Netlist, request: Request) -> Written:
    circuit, aig = netlist.circuit, netlist.aig
    verilog = netlist_verilog(circuit, aig, request.name)
    proved = prove_gates(circuit, aig, verilog, GATE_VERILOG, request.proof_seconds)
    return Written({GATE_VERILOG: verilog.encode()}, "proved" if proved else "unproved")


def write_testbench(netlist: Netlist, request: Request) -> Written:
    circuit, module = netlist.circuit, request.module or check_module_name(request.name)
    vectors = vectors_for(circuit, netlist.aig, VECTORS, request.data)
    texts = bench_files(circuit, vectors, module, BENCH_VECTORS)
    files = dict(zip((BENCH, BENCH_VECTORS), texts, strict=True))

    def agrees() -> bool:
        # Icarus runs the gates much faster than the adder trees of circuit.v.
        design = {VERILOG: netlist_verilog(circuit, netlist.aig, module)}
        seconds = request.proof_seconds
        with scratch_folder(files | design) as folder:
            run_tool(
                [find_tool("iverilog"), "-o", "bench", BENCH, VERILOG], folder, seconds=seconds
            )
            done = run_tool([find_tool("vvp"), "bench"], folder, seconds=seconds, check=False)
        return done.returncode == 0 and "PASS" in done.stdout

    return Written(_encoded(files), _simulated(BENCH, partial(find_tool, "iverilog"), agrees))


def write_tinytapeout(netlist: Netlist, request: Request) -> Written:
    files, tiles, area = project(netlist.circuit, netlist.aig, request.name)

    def agrees() -> bool:
        with scratch_folder(files) as folder:
            sources = [folder / name for name in files if name.endswith(".v")]
            run_bench("test", sources, "tb", folder / "test", seconds=request.proof_seconds)
        return True

    verdict = _simulated(f"{TINY_TAPEOUT}/", partial(describe, "icarus"), agrees)
    placed = {f"{TINY_TAPEOUT}/{file}": data for file, data in _encoded(files).items()}
    return Written(placed, verdict, {"tinytapeout": {"tiles": tiles, "estimated_area_um2": area}})


def _encoded(files: dict[str, str]) -> dict[str, bytes]:
    return {file: text.encode() for file, text in files.items()}


def _simulated(file: str, find: Callable[[], object], agrees: Callable[[], bool]) -> Verdict:
    try:
        find()
    except ToolError as error:
        log.warning("%s was not checked: %s", file, error)
        return "unchecked"
    try:
        if agrees():
            return "simulated"
    except ToolTimeoutError as error:
        log.warning(
            "%s was not checked: %s; %s allows longer", file, error, option("proof_seconds")
        )
        return "unchecked"
    raise CheckError(
        f"{file} differs from the circuit; this is a fault in hdlgen or its tools, "
        "and nothing was written"
    )
