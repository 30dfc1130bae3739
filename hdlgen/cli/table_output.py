"""What `encode` and `predict` share: a table that goes to a file or to standard output."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hdlgen.cli.outcome import Outcome
from hdlgen.errors import InputError
from hdlgen.flow.saving import AIGER, MODEL, SUMMARY, VERILOG, write_file

if TYPE_CHECKING:
    import pandas as pd


def add_output_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-o", "--output", metavar="FILE", type=Path, help="a CSV (default: standard output)"
    )


def check_output(args: argparse.Namespace) -> None:
    """Refuse to replace a file that the command reads."""
    inputs = [args.data, args.folder, *(args.folder / n for n in (MODEL, SUMMARY, AIGER, VERILOG))]
    for path in inputs if args.output and args.output.exists() else ():
        if path.exists() and path.samefile(args.output):
            raise InputError(f"-o {args.output} would replace {path}; choose another file")


def table_outcome(frame: "pd.DataFrame", output: Path | None, data: dict[str, Any]) -> Outcome:
    from hdlgen.data.writing import csv_bytes

    data = {"rows": len(frame), "output": output, **data}
    if output is None:
        return Outcome(csv_bytes(frame).decode(), data)
    write_file(output, csv_bytes(frame))
    return Outcome(f"Wrote {len(frame):,} row{'s' * (len(frame) != 1)} to {output}", data)
