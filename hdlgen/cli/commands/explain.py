"""Say why circuit.aig gives one row its decision, and what would change it."""

import argparse

from hdlgen.cli.outcome import Outcome
from hdlgen.cli.proof_flags import add_seconds_flag
from hdlgen.cli.table_flags import add_reading_flags, add_row_arguments, table_options
from hdlgen.errors import UndecidedError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_row_arguments(parser)
    parser.add_argument("--row", type=int, required=True, metavar="N", help="counted from 0")
    add_seconds_flag(parser)
    add_reading_flags(parser)


def run(args: argparse.Namespace) -> Outcome:
    from hdlgen.analysis.explaining import explain
    from hdlgen.artifacts.folder import BuildFolder
    from hdlgen.constraints.properties import require_row
    from hdlgen.data.reading import read_rows
    from hdlgen.formal.wording import explanation_text

    folder = BuildFolder(args.folder)
    rows = read_rows(args.data, folder.circuit, table_options(args), row=args.row).features
    require_row(args.row, len(rows), args.data)
    found = explain(folder, rows.iloc[[args.row]], seconds=args.seconds)
    exit_code = 0 if found.status == "proved" else UndecidedError.exit_code
    return Outcome(explanation_text(found, f"Row {args.row}"), found.as_dict(), exit_code)
