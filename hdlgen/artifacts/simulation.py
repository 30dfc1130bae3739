"""Simulate a build folder's Verilog or VHDL, and compare every answer with the model's."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from hdlgen.artifacts.folder import BuildFolder
from hdlgen.artifacts.saving import AIGER, MODEL, VHDL
from hdlgen.circuit import Circuit, Codes, Encoding
from hdlgen.cosim.ghdl import run_vhdl
from hdlgen.cosim.harness import Answers, run_amaranth, run_verilog
from hdlgen.cosim.runner import CompileError
from hdlgen.cosim.simulators import SIMULATORS, describe
from hdlgen.errors import InputError, ToolError
from hdlgen.gateware import Core
from hdlgen.progress import log
from hdlgen.synth.pins import pins_of
from hdlgen.synth.vectors import every_code, probe_codes
from hdlgen.synth.vhdl import circuit_vhdl

MISMATCHES_KEPT = 5


def default_vectors(encoding: Encoding, most: int) -> tuple[Codes, str]:
    """Vectors for a folder with no table at hand, and what kind they are."""
    if 1 << sum(port.span.width for port in encoding.ports) <= most:
        return every_code(encoding.ports), "every possible input"
    return probe_codes(encoding, most), "random and extreme inputs"


def simulate(folder: BuildFolder, codes: Codes, simulator: str | None = None) -> dict[str, Any]:
    simulator = simulator or _first_installed()
    program = describe(simulator)
    source = simulated_file(folder, simulator)
    log.info("simulating %s vectors under %s", f"{len(codes):,}", program)
    named = {"simulator": simulator, "program": program, "simulated": str(source)}
    return named | compared(folder.circuit, codes, _answers(folder, codes, simulator))


def compared(circuit: Circuit, codes: Codes, outputs: Answers) -> dict[str, Any]:
    mismatches = dict[int, dict[str, Any]]()
    for port, answers in outputs.items():
        named = {} if port == circuit.output.port else {"port": port}
        pairs = zip(circuit.evaluate(codes, port).tolist(), answers, strict=True)
        for row, (wanted, answer) in enumerate(pairs):
            if wanted != answer and row not in mismatches:
                mismatches[row] = {"vector": row, "expected": wanted, "simulated": answer} | named
    return {
        "vectors": len(codes),
        "mismatches": len(mismatches),
        "first_mismatches": [mismatches[row] for row in sorted(mismatches)[:MISMATCHES_KEPT]],
    }


def simulated_file(folder: BuildFolder, simulator: str) -> Path:
    if simulator != "ghdl":
        return folder.path / MODEL if simulator == "amaranth" else folder.verilog_path
    if not (path := folder.path / VHDL).exists():
        log.warning("%s is not there, so it is being made from %s", path, AIGER)
        folder.add({VHDL: circuit_vhdl(folder.circuit, folder.aig, "classifier").encode()})
    return path


def _first_installed() -> str:
    for simulator in SIMULATORS:
        with suppress(ToolError):
            describe(simulator)
            break
    if simulator == "amaranth":
        log.warning(
            "circuit.v is not simulated, since that needs cocotb and Icarus or a recent Verilator; "
            "`hdlgen doctor` says what to install"
        )
    return simulator


def _answers(folder: BuildFolder, codes: Codes, simulator: str) -> Answers:
    circuit = folder.circuit
    inputs, outputs = circuit.encoding.ports, circuit.output_ports
    if simulator == "amaranth":
        return run_amaranth(Core(circuit), inputs, outputs, codes)
    path, flag = simulated_file(folder, simulator), " --target vhdl" * (simulator == "ghdl")
    try:
        if simulator == "ghdl":
            return run_vhdl(path.read_bytes(), pins_of(circuit), codes)
        return run_verilog(path.read_bytes(), inputs, outputs, codes, simulator)
    except CompileError as error:
        raise InputError(
            f"{path} is damaged, or its ports are not those of {MODEL}; "
            f"`hdlgen export {folder.path}{flag}` makes it again. {error}"
        ) from None
