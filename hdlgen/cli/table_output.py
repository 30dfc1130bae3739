"""What the commands share that write a file which the user names."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hdlgen.artifacts.saving import AIGER, MODEL, SUMMARY, VERILOG, write_file
from hdlgen.cli.outcome import Outcome
from hdlgen.errors import InputError

if TYPE_CHECKING:
    import pandas as pd


def add_output_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-o", "--output", metavar="FILE", type=Path, help="a CSV (default: standard output)"
    )


def check_output(output: Path | None, folder: Path, *read: Path | None, flag: str = "-o") -> None:
    """Refuse to replace a build folder's own files, or any other file that the command reads."""
    if output is None:
        return
    folder = folder.parent if folder.name == MODEL else folder
    own = [folder, *(folder / name for name in (MODEL, SUMMARY, AIGER, VERILOG))]
    for path in [*filter(None, read), *own]:
        is_same = path.exists() and output.exists() and path.samefile(output)
        if is_same or path.resolve() == output.resolve():
            raise InputError(f"{flag} {output} would replace {path}; choose another file")


def table_outcome(frame: "pd.DataFrame", output: Path | None, data: dict[str, Any]) -> Outcome:
    from hdlgen.data.writing import csv_bytes

    data = {"rows": len(frame), "output": output, **data}
    if output is None:
        return Outcome(csv_bytes(frame).decode(), data)
    write_file(output, csv_bytes(frame))
    return Outcome(f"Wrote {len(frame):,} row{'s' * (len(frame) != 1)} to {output}", data)
