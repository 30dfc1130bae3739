"""Simulate circuit.v under cocotb, and compare every answer with the model's."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hdlgen.cli.outcome import Outcome
from hdlgen.cli.table_flags import add_reading_flags, table_options
from hdlgen.cosim.simulators import SIMULATORS
from hdlgen.errors import CheckError, InputError

if TYPE_CHECKING:
    from hdlgen.artifacts.folder import BuildFolder

OWN_VECTORS = 1024
MOST_VECTORS = 1_000_000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR", type=Path, help="a build folder")
    parser.add_argument(
        "data",
        metavar="DATA",
        type=Path,
        nargs="?",
        help="a table whose rows are the vectors (default: random and extreme vectors)",
    )
    parser.add_argument(
        "--simulator",
        choices=SIMULATORS,
        help="default: the first of these that is installed. ghdl runs circuit.vhd",
    )
    parser.add_argument(
        "--vectors",
        type=int,
        metavar="N",
        help=f"simulate at most this many (default: every row of DATA, or else {OWN_VECTORS})",
    )
    parser.add_argument(
        "--fold", action="store_true", help="simulate folded.v, as is done if there is no circuit.v"
    )
    add_reading_flags(parser)


def run(args: argparse.Namespace) -> Outcome:
    from hdlgen.artifacts.folded_simulation import affordable_vectors, simulate_folded
    from hdlgen.artifacts.folder import BuildFolder
    from hdlgen.artifacts.simulation import default_vectors, simulate
    from hdlgen.data.reading import read_rows

    if args.vectors is not None and not 1 <= args.vectors <= MOST_VECTORS:
        raise InputError(f"--vectors is {args.vectors}, but must be from 1 to {MOST_VECTORS:,}")
    folder = BuildFolder(args.folder)
    encoding = folder.circuit.encoding
    folds = args.fold or folder.is_folded
    if folder.circuit.front_end:
        return _run_signal(args, folder)
    if args.data is None:
        most = (
            min(OWN_VECTORS, affordable_vectors(folder, args.simulator)) if folds else OWN_VECTORS
        )
        codes, origin = default_vectors(encoding, args.vectors or most)
    else:
        rows = read_rows(args.data, folder.circuit, table_options(args)).features
        codes, origin = encoding.encode(rows[: args.vectors]), f"rows of {args.data}"
    if not len(codes):
        raise InputError("there are no rows to simulate; leave DATA out to use random vectors")
    result = (simulate_folded if folds else simulate)(folder, codes, args.simulator)
    return _outcome(result | {"stimulus": origin})


def _run_signal(args: argparse.Namespace, folder: "BuildFolder") -> Outcome:
    from hdlgen.artifacts.simulation import signal_vectors, simulate
    from hdlgen.data.signal_rows import read_signal_rows
    from hdlgen.synth.playing import Playback

    if args.fold:
        raise InputError("a signal circuit has no folded form; leave --fold out")
    rows = args.data and read_signal_rows(args.data, folder.circuit, table_options(args))
    given = None if rows is None else Playback(rows.samples, rows.runs)
    codes, expected, _ = signal_vectors(folder, given, args.vectors)
    source = f"the first samples of {args.data}" if args.data else "random and extreme samples"
    answers = int(expected["done"].sum())
    origin = (
        f"clock cycles of {source}, with idle ones and a reset in mid-window; {answers:,} answers"
    )
    result = simulate(folder, codes, args.simulator, expected)
    return _outcome(result | {"stimulus": origin, "answers": answers})


def _outcome(result: dict[str, Any]) -> Outcome:
    return Outcome(_text(result), result, CheckError.exit_code if result["mismatches"] else 0)


def _text(result: dict[str, Any]) -> str:
    if result["simulator"] == "amaranth":
        ran = f"{result['program']} ran the design made from {result['simulated']}, not the Verilog"
    else:
        ran = f"{result['program']} ran {result['simulated']}"
        ran += " under cocotb" * (result["simulator"] != "ghdl" and "cycles" not in result)
    verdict = "FAIL" if result["mismatches"] else "PASS"
    counts = f"{result['vectors']:,} vectors ({result['stimulus']})"
    lines = [ran, f"{verdict}: {counts}, {result['mismatches']:,} mismatches with the model"]
    lines += [
        "  vector {vector}: the model gives {expected}, the simulation {simulated}".format(**row)
        + (f", on {row['port']}" if "port" in row else "")
        for row in result["first_mismatches"]
    ]
    return "\n".join(lines)
