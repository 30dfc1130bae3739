"""Simulate a build folder's folded.v, and compare every answer with the model's."""

from contextlib import suppress
from typing import Any

from hdlgen.artifacts.folder import BuildFolder
from hdlgen.artifacts.saving import FOLDED, MODEL
from hdlgen.artifacts.simulation import compared
from hdlgen.circuit import Codes
from hdlgen.cosim.folded import run_folded_amaranth, run_folded_verilog
from hdlgen.cosim.runner import CompileError
from hdlgen.cosim.simulators import describe
from hdlgen.errors import InputError, ToolError
from hdlgen.gateware.folded.core import FoldedCore
from hdlgen.gateware.folded.planning import data_width, plans_within
from hdlgen.progress import log
from hdlgen.synth.folding import FoldedRunner, stated_cycles

OWN = "hdlgen"
# The cycles that an interpreter, and a compiled simulator, get through in some seconds.
FEW_CYCLES, MANY_CYCLES = 300_000, 50_000_000


def affordable_vectors(folder: BuildFolder, simulator: str | None) -> int:
    cycles = FEW_CYCLES if simulator in ("icarus", "amaranth") else MANY_CYCLES
    return max(4, cycles // stated_cycles(folder.folded_verilog))


def simulate_folded(folder: BuildFolder, codes: Codes, simulator: str | None) -> dict[str, Any]:
    circuit, verilog, source = folder.circuit, folder.folded_verilog, folder.path / FOLDED
    cycles, output = stated_cycles(verilog), circuit.output_ports[0]
    if simulator == "ghdl":
        raise InputError(f"GHDL runs VHDL, and {FOLDED} is Verilog; choose another --simulator")
    simulator = simulator or _quickest_installed(len(codes) * cycles)
    program = "hdlgen's own simulator" if simulator == OWN else describe(simulator, cocotb=False)
    log.info("simulating %s vectors under %s", f"{len(codes):,}", program)
    if simulator == OWN:
        answers = FoldedRunner(circuit, verilog).on_codes(codes).tolist()
    elif simulator == "amaranth":
        core, source = FoldedCore(plans_within(circuit, cycles)[0]), folder.path / MODEL
        answers = run_folded_amaranth(core, output, codes)
    else:
        try:
            width = data_width(circuit)
            answers = run_folded_verilog(verilog, width, output, cycles, codes, simulator)
        except CompileError as error:
            raise InputError(
                f"{source} is damaged; `hdlgen export {folder.path} --target folded` makes it "
                f"again. {error}"
            ) from None
    named = {"simulator": simulator, "program": program, "simulated": str(source)}
    return named | compared(circuit, codes, {output.name: answers}) | {"cycles": cycles}


def _quickest_installed(cycles: int) -> str:
    for simulator in ("icarus", "verilator") if cycles <= FEW_CYCLES else ("verilator",):
        with suppress(ToolError):
            describe(simulator, cocotb=False)
            return simulator
    return OWN
