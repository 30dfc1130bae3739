"""Write the circuit files again from model.json, with no training."""

import argparse
from pathlib import Path

from hdlgen.artifacts.targets import DEFAULT_TARGETS, Request
from hdlgen.cli.build_flags import add_lut_inputs_flag, add_target_flags
from hdlgen.cli.outcome import Outcome
from hdlgen.cli.stimulus_flags import add_data_flags, given_data
from hdlgen.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR", type=Path, help="a build folder")
    add_target_flags(parser)
    add_lut_inputs_flag(parser)
    add_data_flags(parser, "for the vectors of --target testbench (default: generated ones)")


def run(args: argparse.Namespace) -> Outcome:
    from hdlgen.artifacts.export import export_netlist
    from hdlgen.artifacts.folder import BuildFolder
    from hdlgen.cli.summary_text import checks_line, size_line
    from hdlgen.synth.netlist import Netlist

    folder = BuildFolder(args.folder)
    netlist, targets = Netlist(folder.circuit), args.target or DEFAULT_TARGETS
    if args.data and "testbench" not in targets:
        raise InputError(
            "--data gives the vectors of --target testbench; add that, or leave it out"
        )
    data = given_data(args, folder.circuit)
    request = Request(args.name, args.proof_seconds, args.lut_inputs, args.cycles, data)
    result = export_netlist(netlist, folder.path, targets, request)
    lines = [size_line(result), checks_line(result), f"Wrote {', '.join(result['files'])}"]
    return Outcome("\n".join(lines), result)
