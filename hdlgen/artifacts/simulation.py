"""Simulate a build folder's Verilog or VHDL, and compare every answer with the model's."""

from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hdlgen.artifacts.folder import BuildFolder
from hdlgen.artifacts.saving import AIGER, MODEL, VHDL
from hdlgen.circuit import Circuit, Codes, Encoding
from hdlgen.cosim.cycles import Run, WithClockPins, run_cycles
from hdlgen.cosim.ghdl import run_vhdl
from hdlgen.cosim.harness import Answers, run_amaranth, run_verilog
from hdlgen.cosim.runner import CompileError
from hdlgen.cosim.simulators import SIMULATORS, describe
from hdlgen.errors import CheckError, InputError, ToolError
from hdlgen.progress import log
from hdlgen.synth.netlist import core_of
from hdlgen.synth.pins import pins_of
from hdlgen.synth.playing import Playback, SignalRunner
from hdlgen.synth.stimulus import Vectors, vectors_for
from hdlgen.synth.vectors import every_code, probe_codes
from hdlgen.synth.vhdl import circuit_vhdl

MISMATCHES_KEPT = 5
USUAL_CYCLES = 20_000

Expected = dict[str, NDArray[Any]]


def default_vectors(encoding: Encoding, most: int) -> tuple[Codes, str]:
    """Vectors for a folder with no table at hand, and what kind they are."""
    if 1 << sum(port.span.width for port in encoding.ports) <= most:
        return every_code(encoding.ports), "every possible input"
    return probe_codes(encoding, most), "random and extreme inputs"


def signal_vectors(folder: BuildFolder, given: Playback | None, most: int | None) -> Vectors:
    """A vector for each clock cycle, with the outputs of the AIG, which must be the model's."""
    circuit = folder.circuit
    most = most or max(USUAL_CYCLES, 6 * circuit.require_front_end().length)
    if given:
        lengths = np.diff(given.runs).ravel()
        starts, left = given.runs[:, 0], most - (np.cumsum(lengths) - lengths)
        runs = np.column_stack([starts, starts + np.minimum(lengths, left)])[left > 0]
        if SignalRunner(circuit, folder.aig).mismatches(given := given._replace(runs=runs)):
            raise CheckError(f"{folder.path / AIGER} differs from {MODEL} on these samples")
    codes, outputs, origin = vectors_for(circuit, folder.aig, 1024, given, disturbed=True)
    if not outputs["done"][:most].any():
        log.warning("no window ends in these cycles, so no answer is compared; try more --vectors")
    return Vectors(codes[:most], {port: own[:most] for port, own in outputs.items()}, origin)


def simulate(
    folder: BuildFolder,
    codes: Codes,
    simulator: str | None = None,
    expected: Expected | None = None,
) -> dict[str, Any]:
    simulator = simulator or _first_installed()
    program = describe(simulator)
    source = simulated_file(folder, simulator)
    log.info("simulating %s vectors under %s", f"{len(codes):,}", program)
    named = {"simulator": simulator, "program": program, "simulated": str(source)}
    return named | compared(folder.circuit, codes, _answers(folder, codes, simulator), expected)


def compared(
    circuit: Circuit, codes: Codes, outputs: Answers, expected: Expected | None = None
) -> dict[str, Any]:
    """The outputs must be those `expected`, or else the IR's for these rows."""
    mismatches = dict[int, dict[str, Any]]()
    for port, answers in outputs.items():
        named = {} if port == circuit.output.port else {"port": port}
        own = expected[port] if expected else circuit.evaluate(codes, port)
        pairs = zip(own.tolist(), answers, strict=True)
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
    pins = pins_of(circuit)

    def driven(run: Run) -> Answers:
        return run_cycles(run, pins, codes) if pins.is_clocked else run(*pins[:2], codes)

    if simulator == "amaranth":
        core = core_of(circuit)
        return driven(partial(run_amaranth, WithClockPins(core) if pins.is_clocked else core))
    path, flag = simulated_file(folder, simulator), " --target vhdl" * (simulator == "ghdl")
    try:
        if simulator == "ghdl":
            return run_vhdl(path.read_bytes(), pins, codes)
        return driven(partial(run_verilog, path.read_bytes(), simulator=simulator))
    except CompileError as error:
        raise InputError(
            f"{path} is damaged, or its ports are not those of {MODEL}; "
            f"`hdlgen export {folder.path}{flag}` makes it again. {error}"
        ) from None
