"""Build a bitstream that puts the circuit behind a board's serial port."""

import argparse
import shlex
from pathlib import Path
from typing import Any

from hdlgen.boards.catalogue import BOARDS
from hdlgen.cli.board_flags import BAUD, add_baud_flag, add_pipeline_flags
from hdlgen.cli.outcome import Outcome


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR", type=Path, help="a build folder")
    parser.add_argument(
        "--board",
        required=True,
        metavar="NAME",
        help=f"{', '.join(BOARDS)} (plain ulx3s is the 12F), "
        "or an Amaranth platform as MODULE:CLASS or FILE.py:CLASS",
    )
    parser.add_argument("--program", action="store_true", help="load the bitstream into the board")
    add_baud_flag(parser)
    add_pipeline_flags(parser, "enough stages for the board's own clock")


def run(args: argparse.Namespace) -> Outcome:
    from hdlgen.artifacts.bitstream import serial_bitstream
    from hdlgen.artifacts.folder import BuildFolder
    from hdlgen.boards.platforms import find_board, program, require_programmer

    board, folder = find_board(args.board), BuildFolder(args.folder)
    if args.program:
        require_programmer(board)
    report = serial_bitstream(folder, board, args.baud, args.stages, args.mhz)
    if args.program:
        program(board, Path(report["bitstream"]))
    report["programmed"] = args.program
    return Outcome(_text(report, folder.path), report)


def _text(report: dict[str, Any], folder: Path) -> str:
    baud = "" if report["baud"] == BAUD else f" --baud {report['baud']}"
    state = "The board is programmed" if report["programmed"] else "Load it with --program"
    return (
        "{board} ({device}): {luts:,} LUTs and {flip_flops:,} flip-flops, UART included, "
        "in {logic_cells:,} of {logic_cells_available:,} logic cells\n"
        "Fmax {fmax_mhz:.1f} MHz; it runs on the board's {clock_mhz:g} MHz clock\n"
        "Latency in cycles: {latency_cycles}\n"
        "Wrote {bitstream}\n".format(**report)
        + f"{state}; then: hdlgen run {shlex.quote(str(folder))} DATA --port DEVICE{baud}"
    )
