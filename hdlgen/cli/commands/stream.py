"""Write the circuit as pipelined Verilog with AXI4-Stream ports, for a design of your own."""

import argparse
from pathlib import Path

from hdlgen.artifacts.saving import STREAM, write_file
from hdlgen.boards.catalogue import FAMILIES
from hdlgen.cli.board_flags import add_pipeline_flags
from hdlgen.cli.outcome import Outcome
from hdlgen.cli.table_output import check_output
from hdlgen.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR", type=Path, help="a build folder")
    parser.add_argument("-o", "--output", metavar="FILE", type=Path, help=f"default: DIR/{STREAM}")
    parser.add_argument(
        "--name",
        default="classifier_stream",
        metavar="MODULE",
        help="the Verilog module's name (default: classifier_stream)",
    )
    add_pipeline_flags(parser, "one stage")
    parser.add_argument(
        "--family",
        choices=FAMILIES,
        default="ice40",
        help="whose delays --mhz assumes (default: ice40, the slowest)",
    )


def run(args: argparse.Namespace) -> Outcome:
    from hdlgen.artifacts.folder import BuildFolder
    from hdlgen.boards.fitting import estimate_stages
    from hdlgen.synth.pipelining import pipeline
    from hdlgen.synth.streaming import fields, require_rows, stream_verilog

    if args.stages and args.mhz:
        raise InputError("--stages and --mhz both set the number of stages; give one of them")
    check_output(args.output, args.folder)
    folder = BuildFolder(args.folder)
    require_rows(folder.circuit)
    stages = args.stages or 1
    if args.mhz:
        stages = estimate_stages(folder.main_aig, FAMILIES[args.family], args.mhz)
    staged = pipeline(folder.main_aig, stages)
    verilog = stream_verilog(folder.circuit, staged, args.name).encode()
    if args.output:
        write_file(args.output, verilog)
    else:
        folder.add({STREAM: verilog})
    report = {
        "verilog": args.output or folder.path / STREAM,
        "module": args.name,
        "latency_cycles": stages,
        "levels_per_stage": staged.depth,
        "pipeline_registers": staged.registers,
        "fields": fields(folder.circuit),
    }
    lines = [
        "Latency in cycles: {latency_cycles}, at a row a cycle",
        "Up to {levels_per_stage} levels a stage; {pipeline_registers:,} pipeline registers",
        *(["The stages are an estimate: check the timing in your own flow"] if args.mhz else []),
        "With its registers bypassed, the pipeline is proved equal to circuit.aig",
        "Wrote module {module} to {verilog}",
    ]
    return Outcome("\n".join(lines).format(**report), report)
