"""Write one self-contained HTML page: performance, rules, proofs, and the circuit to try."""

import argparse
from pathlib import Path

from hdlgen.artifacts.saving import REPORT, write_file
from hdlgen.cli.outcome import Outcome
from hdlgen.cli.proof_flags import open_design
from hdlgen.cli.table_flags import add_label_flag, add_reading_flags, table_options
from hdlgen.cli.table_output import check_output
from hdlgen.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR", type=Path, help="a build folder")
    parser.add_argument("-o", "--output", metavar="FILE", type=Path, help=f"default: DIR/{REPORT}")
    parser.add_argument(
        "--data",
        metavar="TABLE",
        type=Path,
        help="show the performance on this table, in place of the build's",
    )
    parser.add_argument(
        "--include-rows",
        metavar="N",
        type=int,
        default=0,
        help="put the first N rows of --data into the page, for the reader to try (default: none)",
    )
    add_label_flag(parser)
    add_reading_flags(parser)


def run(args: argparse.Namespace) -> Outcome:
    from hdlgen.artifacts.proofs import load_proofs
    from hdlgen.data.reading import read_rows
    from hdlgen.formal.fields import raw_row
    from hdlgen.report.page import report_page
    from hdlgen.report.performance import performance

    if args.include_rows < 0 or (args.include_rows and not args.data):
        raise InputError("--include-rows needs a count from 0, and --data TABLE to take them from")
    check_output(args.output, args.folder, args.data)
    folder, design = open_design(args)
    measured, included, output = None, [], design.circuit.output
    if args.data:
        rows = read_rows(args.data, design.circuit, table_options(args))
        data = rows.labelled("; name the column with --label")
        answers = output.as_targets(design.runner.on_rows(data.features))
        measured = f"the table {args.data.name}", performance(data.targets, answers, output)
        included = [raw_row(rows.features, at) for at in range(min(args.include_rows, len(rows)))]
    page = report_page(design, folder.summary, load_proofs(folder), measured, included)
    if args.output:
        write_file(args.output, page)
    else:
        folder.add({REPORT: page})
    path = args.output or folder.path / REPORT
    return Outcome(f"Wrote {path}", {"report": path, "data_rows": len(included)})
