"""Write one self-contained HTML page: performance, rules, proofs, and the circuit to try."""

import argparse
from pathlib import Path

from hdlgen.artifacts.saving import REPORT
from hdlgen.cli.outcome import Outcome
from hdlgen.cli.table_flags import add_reading_flags, add_scoring_flags, table_options
from hdlgen.cli.table_output import check_output
from hdlgen.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR", type=Path, help="a build folder")
    parser.add_argument("-o", "--output", metavar="FILE", type=Path, help=f"default: DIR/{REPORT}")
    parser.add_argument(
        "--data",
        metavar="TABLE",
        type=Path,
        help="also show the performance on this table",
    )
    parser.add_argument(
        "--include-rows",
        metavar="N",
        type=int,
        default=0,
        help="put the first N rows of --data into the page, for the reader to try (default: none)",
    )
    add_scoring_flags(parser)
    add_reading_flags(parser)


def run(args: argparse.Namespace) -> Outcome:
    from hdlgen.analysis.reporting import write_report
    from hdlgen.artifacts.folder import BuildFolder
    from hdlgen.data.reading import read_rows

    if args.include_rows < 0 or (args.include_rows and not args.data):
        raise InputError("--include-rows needs a count from 0, and --data TABLE to take them from")
    if (args.by or args.group) and not args.data:
        raise InputError("--by and --group need --data TABLE to take their columns from")
    check_output(args.output, args.folder, args.data)
    folder = BuildFolder(args.folder)
    rows = read_rows(args.data, folder.circuit, table_options(args)) if args.data else None
    path = write_report(
        *(folder, args.output, rows),
        by=args.by,
        groups=args.group,
        include_rows=args.include_rows,
        table_name=f"the table {args.data.name}" if args.data else "",
    )
    included = min(args.include_rows, len(rows or ()))
    return Outcome(f"Wrote {path}", {"report": path, "data_rows": included})
