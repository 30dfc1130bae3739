"""From a build folder to a bitstream."""

import json
from collections.abc import Mapping
from typing import Any

from hdlgen.artifacts.folder import BuildFolder
from hdlgen.artifacts.saving import FOLDED, FOLDED_CYCLES, check_folder
from hdlgen.boards.bridge import Bridge
from hdlgen.boards.catalogue import Board
from hdlgen.boards.fitting import DesignFactory, fit
from hdlgen.boards.folded_bridge import FoldedBridge
from hdlgen.boards.folded_fitting import fit_folded
from hdlgen.boards.frames import FoldedFrames, frames_of
from hdlgen.boards.platforms import family_of, new_platform
from hdlgen.boards.serial_top import SerialTop, divisor_for
from hdlgen.boards.stepper import step_cycles
from hdlgen.boards.toolchain import TOP, PlacedDesign
from hdlgen.circuit.model_file import fingerprint
from hdlgen.errors import InputError, option
from hdlgen.gateware.folded.planning import nearest_plans, plans_within
from hdlgen.gateware.folded.storage import SINGLE_PORT
from hdlgen.logic.stages import Staged
from hdlgen.progress import log
from hdlgen.synth.folding import FoldedRunner, folded_verilog, stated_cycles


def serial_bitstream(
    folder: BuildFolder, board: Board, baud: int, stages: int | None, mhz: float | None
) -> dict[str, Any]:
    """Build the circuit behind the UART bridge."""
    divisor = divisor_for(new_platform(board), baud)
    frames = frames_of(folder.circuit, folder.main_aig)

    def design(staged: Staged, clock_hz: float) -> SerialTop:
        # The next request's head replaces the tag one byte after a sample has been taken.
        if staged.aig.latches and step_cycles(staged.stages) >= 9 * divisor:
            raise InputError(f"a sample would take longer than a byte; lower {option('baud')}")
        return SerialTop(Bridge(frames, staged, divisor))

    protocol = {"protocol.json": _json({"baud": baud, **frames.description()})}
    report = build_bitstream(folder, board, design, stages=stages, mhz=mhz, beside=protocol)
    return report | {"baud": baud, "buffered_bits": len(frames.row_bits)}


def build_bitstream(
    folder: BuildFolder,
    board: Board,
    design: DesignFactory,
    *,
    name: str = "",
    stages: int | None = None,
    mhz: float | None = None,
    beside: Mapping[str, bytes] | None = None,
    facts: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    """Build any design around the circuit, and keep it in the folder under `fpga/NAME`.

    The files `beside` are kept with it, and the `facts` join its report.
    """
    bitstream = _new_bitstream(folder, board, name)
    fitted = fit(folder.main_aig, design, board, stages, mhz, folder.main_luts)
    mapped = {"circuit_luts": fitted.staged.luts.luts} if fitted.staged.luts else {}
    facts = {"latency_cycles": fitted.staged.stages, **mapped, **(facts or {})}
    return _save(folder, board, bitstream, fitted.placed, facts, beside or {})


def folded_bitstream(
    folder: BuildFolder, board: Board, baud: int, cycles: int | None, mhz: float | None
) -> dict[str, Any]:
    """Build a folded form behind the UART bridge: the smallest within the cycles, if that fits.

    Unless `cycles` is given, it is folded.v's, and slower forms are tried as well.
    """
    circuit, platform = folder.circuit, new_platform(board)
    divisor, frames = divisor_for(platform, baud), FoldedFrames(circuit)
    bitstream, clock = _new_bitstream(folder, board), platform.default_clk_frequency
    own = stated_cycles(folder.folded_verilog) if (folder.path / FOLDED).exists() else None
    limit = own or FOLDED_CYCLES
    choices = plans_within(circuit, cycles) if cycles else nearest_plans(circuit, limit)
    plan, placed = fit_folded(
        choices,
        lambda plan: SerialTop(FoldedBridge(frames, plan, divisor)),
        board,
        max(clock / 1e6, mhz or 0),
    )
    files = {"protocol.json": _json({"baud": baud, **frames.description()})}
    if plan.cycles != own or any(store.style == SINGLE_PORT for store in plan.stores):
        log.info("simulating this form, which the build has not checked")
        files[FOLDED] = folded_verilog(plan).encode()
        FoldedRunner(circuit, files[FOLDED]).check()
    facts = {
        "latency_cycles": plan.cycles,
        "cycles": plan.cycles,
        "memory_bits": plan.memory_bits,
        "block_rams": placed.block_rams,
        "rows_per_second": round(clock / plan.cycles, 1),
    }
    return _save(folder, board, bitstream, placed, facts, files) | {"baud": baud}


def _new_bitstream(folder: BuildFolder, board: Board, name: str = "") -> str:
    bitstream = f"fpga/{name or board.name}/{TOP}.{family_of(new_platform(board)).suffix}"
    check_folder(folder.path, [bitstream])
    return bitstream


def _save(
    folder: BuildFolder,
    board: Board,
    bitstream: str,
    placed: PlacedDesign,
    facts: Mapping[str, Any],
    beside: Mapping[str, bytes],
) -> dict[str, Any]:
    home, platform = bitstream.rpartition("/")[0], new_platform(board)
    report = {
        "model": fingerprint(folder.circuit),
        "board": board.name,
        "device": getattr(platform, "part", None) or platform.device,
        "luts": placed.luts,
        "flip_flops": placed.flip_flops,
        "logic_cells": placed.cells,
        "logic_cells_available": placed.cells_available,
        "fmax_mhz": round(placed.fmax_mhz, 2),
        "clock_mhz": platform.default_clk_frequency / 1e6,
        **facts,
    }
    files = {**placed.files, **beside, "report.json": _json(report)}
    folder.add({f"{home}/{file}": data for file, data in files.items()})
    return {"bitstream": str(folder.path / bitstream), **report}


def _json(data: dict[str, Any]) -> bytes:
    return json.dumps(data, indent=1).encode() + b"\n"
