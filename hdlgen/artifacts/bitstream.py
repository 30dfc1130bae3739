"""From a build folder to a bitstream, and a table's rows through the board that holds it."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hdlgen.artifacts.folder import BuildFolder
from hdlgen.artifacts.saving import check_folder
from hdlgen.boards.bridge import Bridge
from hdlgen.boards.catalogue import FAMILIES, Board
from hdlgen.boards.fitting import DesignFactory, estimate_stages, fit
from hdlgen.boards.frames import frames_of
from hdlgen.boards.host import BATCH, Link, open_serial
from hdlgen.boards.platforms import family_of, new_platform
from hdlgen.boards.serial_top import SerialTop, divisor_for
from hdlgen.boards.simulated import SimulatedBoard
from hdlgen.boards.stepper import step_cycles
from hdlgen.boards.toolchain import TOP
from hdlgen.circuit.model_file import fingerprint
from hdlgen.errors import InputError, option
from hdlgen.logic.clocked import TRIGGER
from hdlgen.logic.stages import Staged, cut
from hdlgen.progress import log, track

SIMULATED = "sim"
ROWS_AT_ONCE = 8 * BATCH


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
    home = f"fpga/{name or board.name}"
    platform = new_platform(board)
    bitstream = f"{home}/{TOP}.{family_of(platform).suffix}"
    check_folder(folder.path, [bitstream])
    fitted = fit(folder.main_aig, design, board, stages, mhz)
    placed = fitted.placed
    report = {
        "model": fingerprint(folder.circuit),
        "board": board.name,
        "device": getattr(platform, "part", None) or platform.device,
        "luts": placed.luts,
        "flip_flops": placed.flip_flops,
        "logic_cells": placed.cells,
        "logic_cells_available": placed.cells_available,
        "fmax_mhz": round(placed.fmax_mhz, 2),
        "clock_mhz": fitted.clock_mhz,
        "latency_cycles": fitted.staged.stages,
        **(facts or {}),
    }
    files = {**placed.files, **(beside or {}), "report.json": _json(report)}
    folder.add({f"{home}/{file}": data for file, data in files.items()})
    return {"bitstream": str(folder.path / bitstream), **report}


def _json(data: dict[str, Any]) -> bytes:
    return json.dumps(data, indent=1).encode() + b"\n"


@contextmanager
def connect(folder: BuildFolder, port: str, baud: int, patience: float) -> Iterator[Link]:
    """A link to a board that has shown that it holds this folder's circuit."""
    frames = frames_of(folder.circuit, folder.main_aig)
    if port == SIMULATED:
        log.info("making the simulated board")
        staged = cut(folder.main_aig, estimate_stages(folder.main_aig, FAMILIES["ice40"], 12))
        link = Link(SimulatedBoard(frames, staged), frames, baud, patience)
        link.check_board()
        yield link
    else:
        with open_serial(port, baud, patience) as line:
            link = Link(line, frames, baud, patience)
            link.check_board()
            yield link


def run_on_board(
    link: Link, folder: BuildFolder, rows: pd.DataFrame
) -> tuple[NDArray[Any], NDArray[Any]]:
    """The board's output code for each row, and the model's."""
    circuit = folder.circuit
    answers, expected = [], []
    for start in track(range(0, len(rows), ROWS_AT_ONCE), f"blocks of {ROWS_AT_ONCE} rows"):
        codes = circuit.encoding.encode(rows[start : start + ROWS_AT_ONCE])
        answers += link.ask(codes)
        expected += circuit.evaluate(codes).tolist()
    return np.array(answers, object), np.array(expected, object)


def replay(link: Link, samples: NDArray[Any]) -> NDArray[np.int64]:
    """A board's answers to one run of samples, in the form of `playing.expected_answers`."""
    codes = np.array(link.play(samples), np.int64)
    at = np.flatnonzero(codes & 0b11)
    return np.column_stack([at + 1, np.where(codes[at] & 1, codes[at] >> 2, TRIGGER)])
