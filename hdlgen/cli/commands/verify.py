"""Prove or refute properties of circuit.aig, in your own columns and units.

With no property, it proves again those that the circuit was built with.
"""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from hdlgen.cli.outcome import Outcome
from hdlgen.cli.proof_flags import add_seconds_flag
from hdlgen.cli.table_flags import add_reading_flags, table_options
from hdlgen.errors import InputError

if TYPE_CHECKING:
    from hdlgen.constraints.properties import Check, Checks


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR", type=Path, help="a build folder")
    group = parser.add_argument_group("properties (each may be repeated)")
    for flag, metavar, kind, purpose in (
        ("--rule", '"EXPR => CLASS"', str, 'as in "urea > 18.2 or systolic < 100 => admit"'),
        ("--monotone", "COLUMN:up|down[:CLASS]", str, "moving the column alone keeps the class"),
        ("--ignores", "COLUMN", str, "the decision never depends on this column"),
        ("--equals", "DIR", Path, "another build decides every row alike"),
        ("--robust", "DATA", Path, "each row of this table keeps its decision under --error"),
        ("--error", "[COLUMN=]AMOUNT[%]", str, "a sensor's error either way, as in urea=0.5"),
        ("--row", "N", int, "for --robust, only this row, counted from 0"),
        ("--file", "FILE", Path, "a file with one property on each line"),
    ):
        group.add_argument(
            flag, action="append", default=[], type=kind, metavar=metavar, help=purpose
        )
    add_seconds_flag(parser, " for each property")
    add_reading_flags(parser)


def run(args: argparse.Namespace) -> Outcome:
    from hdlgen.analysis.opening import Opened
    from hdlgen.analysis.verifying import run_checks
    from hdlgen.constraints.properties import Checks

    opened = Opened(args.folder)
    checks = _asked(args, Checks(opened.design, table_options(args)))
    found = run_checks(opened, checks, args.seconds)
    return Outcome(str(found), found.as_dict(), found.exit_code)


def _asked(args: argparse.Namespace, make: "Checks") -> list["Check"]:
    if (args.error or args.row) and not args.robust:
        raise InputError("--error and --row go with --robust DATA; add that, or leave them out")
    return [
        *map(make.rule, args.rule),
        *map(make.monotone, args.monotone),
        *map(make.ignores, args.ignores),
        *map(make.equals, args.equals),
        *(make.robust(path, args.error, args.row) for path in args.robust),
        *(check for path in args.file for check in make.in_file(path)),
    ]
