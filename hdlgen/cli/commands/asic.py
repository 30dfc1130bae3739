"""Map the circuit to standard cells, and give its area, delay and energy before layout."""

import argparse
from pathlib import Path
from typing import Any

from hdlgen.artifacts.saving import PROOF_SECONDS
from hdlgen.cli.outcome import Outcome
from hdlgen.cli.stimulus_flags import add_data_flags, given_data
from hdlgen.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR", type=Path, help="a build folder")
    parser.add_argument(
        "--liberty",
        metavar="FILE",
        type=Path,
        required=True,
        help="the library of cells, as .lib or .lib.gz",
    )
    add_data_flags(parser, "whose switching gives the energy (default: random rows)")
    parser.add_argument(
        "--name", metavar="MODULE", help="the module's name (default: that in circuit.v)"
    )
    parser.add_argument(
        "--proof-seconds",
        type=float,
        default=PROOF_SECONDS,
        metavar="S",
        help="time limit for proving the cells equal to circuit.aig (default: %(default)g)",
    )


def run(args: argparse.Namespace) -> Outcome:
    from hdlgen.artifacts.folder import BuildFolder
    from hdlgen.artifacts.silicon import save_cells

    if not args.proof_seconds > 0:
        raise InputError(f"--proof-seconds {args.proof_seconds} must be above 0")
    folder = BuildFolder(args.folder)
    given = given_data(args, folder.circuit)
    report = save_cells(folder, args.liberty, given, args.name, args.proof_seconds)
    return Outcome(_text(report, args.data, bool(folder.circuit.front_end)), report)


def _text(report: dict[str, Any], data: Path | None, is_signal: bool) -> str:
    lines = ["Area: {area_um2:,.1f} um^2, in {cells:,} cells of {library}".format(**report)]
    if report["energy_pj"] is not None:
        source = data or f"random {'samples' if is_signal else 'rows'}; give --data for real ones"
        lines += [
            f"Delay: {report['delay_ns']:.3g} ns" + ", the shortest clock period" * is_signal,
            f"Energy: {report['energy_pj']:,.4g} pJ for each decision",
            f"Leakage: {report['leakage_nw']:.3g} nW",
            f"The energy comes from the switching in {report['decisions']:,} decisions on {source}",
        ]
    proof = "proved" if report["equivalence"] == "proved" else "NOT proved (out of time)"
    return "\n".join(
        [
            *lines,
            "These figures come before layout. They leave out wires, glitches and any clock tree",
            f"Wrote {report['files'][0]}, {proof} equal to circuit.aig",
        ]
    )
