"""Build a bitstream that puts the circuit behind a board's serial port, or behind a converter."""

import argparse
import shlex
from pathlib import Path
from typing import Any

from hdlgen.boards.catalogue import BOARDS, CLASS_PINS
from hdlgen.boards.converters import CONVERTERS
from hdlgen.cli.board_flags import BAUD, add_baud_flag, add_pipeline_flags, amount, count
from hdlgen.cli.outcome import Outcome
from hdlgen.errors import InputError, option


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
    group = parser.add_argument_group("folding", "For a model that is too large to unroll.")
    group.add_argument(
        "--fold",
        action="store_true",
        help="choose a folded form that fits; a folded build always does",
    )
    group.add_argument(
        "--cycles", type=count, metavar="N", help="most cycles for a row (default: what fits)"
    )
    group = parser.add_argument_group(
        "a board with no host", "A converter feeds the circuit; decisions go to pins and a log."
    )
    group.add_argument("--adc", choices=CONVERTERS, type=str.lower, help="the converter")
    group.add_argument("--rate", type=amount, metavar="HZ", help="samples a second on each channel")
    group.add_argument(
        "--adc-offset", type=int, metavar="CODE", help="the code that stands for a sample of 0"
    )
    group.add_argument(
        "--adc-shift", type=int, metavar="BITS", help="low bits of a code to drop; negative to add"
    )


def run(args: argparse.Namespace) -> Outcome:
    from hdlgen.artifacts.bitstream import folded_bitstream, serial_bitstream
    from hdlgen.artifacts.folder import BuildFolder
    from hdlgen.artifacts.standalone import standalone_bitstream
    from hdlgen.boards.platforms import find_board, program, require_programmer
    from hdlgen.boards.sampling import plan_sampling

    for name in ("rate", "adc_offset", "adc_shift"):
        if getattr(args, name) is not None and not args.adc:
            raise InputError(f"{option(name)} needs --adc")
    if args.adc and not args.rate:
        raise InputError("--adc needs --rate, the samples a second of the training data")
    board, folder = find_board(args.board), BuildFolder(args.folder)
    unrolled = [option(name) for name in ("adc", "stages") if getattr(args, name)]
    folds = args.fold or (folder.is_folded and not unrolled)
    if folds and unrolled:
        raise InputError(f"{unrolled[0]} is for an unrolled circuit; leave it or --fold out")
    if args.cycles and not folds:
        raise InputError("--cycles needs --fold")
    if args.program:
        require_programmer(board)
    if folds:
        report = folded_bitstream(folder, board, args.baud, args.cycles, args.mhz)
    elif args.adc:
        mapping = args.adc_offset, args.adc_shift
        sampling = plan_sampling(folder.circuit, CONVERTERS[args.adc], args.rate, *mapping)
        report = standalone_bitstream(folder, board, sampling, args.baud, args.stages, args.mhz)
    else:
        report = serial_bitstream(folder, board, args.baud, args.stages, args.mhz)
    if args.program:
        program(board, Path(report["bitstream"]))
    report["programmed"] = args.program
    return Outcome(_text(report, folder.path), report)


def _text(report: dict[str, Any], folder: Path) -> str:
    baud = "" if report["baud"] == BAUD else f" --baud {report['baud']}"
    state = "The board is programmed" if report["programmed"] else "Load it with --program"
    then = f"{state}; then: hdlgen run {shlex.quote(str(folder))} DATA --port DEVICE{baud}"
    folded = ", or {rows_per_second:,.0f} rows a second in the core, from {block_rams} block RAMs"
    report = report | {"folded": folded.format(**report) if "cycles" in report else ""}
    own = " ({circuit_luts:,} from circuit.blif)" * ("circuit_luts" in report)
    report["own"] = own.format(**report)
    return (
        "{board} ({device}): {luts:,} LUTs{own} and {flip_flops:,} flip-flops, UART included, "
        "in {logic_cells:,} of {logic_cells_available:,} logic cells\n"
        "Fmax {fmax_mhz:.1f} MHz; it runs on the board's {clock_mhz:g} MHz clock\n"
        "Latency in cycles: {latency_cycles}{folded}\n"
        "Wrote {bitstream}\n".format(**report)
        + (f"{_wiring(report)}\n{state}" if "adc" in report else then)
    )


def _wiring(report: dict[str, Any]) -> str:
    converter = CONVERTERS[report["adc"]]
    lines = [
        f"The {converter.name} is read {report['rate_hz']:g} times a second. Its codes run from "
        f"{converter.codes[0]} to {converter.codes[-1]}, which is {converter.full_scale}:"
    ]
    lines += [
        f"  channel {number}: {channel['column']} = {channel['sample']}"
        for number, channel in enumerate(report["channels"])
    ]
    if report["pins"]:
        lines.append("FPGA pins: " + ", ".join(f"{k} {pin}" for k, pin in report["pins"].items()))
    codes = (f"{code:0{CLASS_PINS}b} {name}" for code, name in enumerate(report["classes"]))
    lines.append(f"The label's pins, from bit 0, show in binary: {', '.join(codes)}")
    lines.append(f"The serial port logs each decision, at {report['baud']} baud")
    return "\n".join(lines)
