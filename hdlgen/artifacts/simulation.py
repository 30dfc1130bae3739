"""Simulate a build folder's Verilog, and compare every answer with the model's."""

from contextlib import suppress
from typing import Any

from hdlgen.artifacts.folder import BuildFolder
from hdlgen.artifacts.saving import MODEL
from hdlgen.circuit import Codes, Encoding
from hdlgen.cosim.harness import Answer, run_amaranth, run_verilog
from hdlgen.cosim.runner import CompileError
from hdlgen.cosim.simulators import SIMULATORS, describe
from hdlgen.errors import InputError, ToolError
from hdlgen.gateware import Core
from hdlgen.progress import log
from hdlgen.synth.ports import output_port
from hdlgen.synth.vectors import every_code, probe_codes

MISMATCHES_KEPT = 5


def default_vectors(encoding: Encoding, most: int) -> tuple[Codes, str]:
    """Vectors for a folder with no table at hand, and what kind they are."""
    if 1 << sum(port.span.width for port in encoding.ports) <= most:
        return every_code(encoding.ports), "every possible input"
    return probe_codes(encoding, most), "random and extreme inputs"


def simulate(folder: BuildFolder, codes: Codes, simulator: str | None = None) -> dict[str, Any]:
    if not len(codes):
        raise InputError("there are no rows to simulate; leave DATA out to use random vectors")
    simulator = simulator or _first_installed()
    program = describe(simulator)
    subject = folder.path / MODEL if simulator == "amaranth" else folder.verilog_path
    log.info("simulating %s vectors under %s", f"{len(codes):,}", program)
    expected = folder.circuit.evaluate(codes).tolist()
    answers = _answers(folder, codes, simulator)
    mismatches = [
        {"vector": row, "expected": wanted, "simulated": answer}
        for row, (wanted, answer) in enumerate(zip(expected, answers, strict=True))
        if wanted != answer
    ]
    return {
        "simulator": simulator,
        "program": program,
        "simulated": str(subject),
        "vectors": len(codes),
        "mismatches": len(mismatches),
        "first_mismatches": mismatches[:MISMATCHES_KEPT],
    }


def _first_installed() -> str:
    for simulator in SIMULATORS:
        with suppress(ToolError):
            describe(simulator)
            break
    if simulator == "amaranth":
        log.warning(
            "neither Icarus nor a recent Verilator is installed, so circuit.v goes untested; "
            "`hdlgen doctor` says what to install"
        )
    return simulator


def _answers(folder: BuildFolder, codes: Codes, simulator: str) -> list[Answer]:
    circuit = folder.circuit
    inputs, output = circuit.encoding.ports, output_port(circuit)
    if simulator == "amaranth":
        return run_amaranth(Core(circuit), inputs, output, codes)
    try:
        return run_verilog(folder.verilog_path.read_bytes(), inputs, output, codes, simulator)
    except CompileError as error:
        raise InputError(
            f"{folder.verilog_path} is damaged, or its ports are not those of {MODEL}; "
            f"`hdlgen export {folder.path}` makes it again. {error}"
        ) from None
