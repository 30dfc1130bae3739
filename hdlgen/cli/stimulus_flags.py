"""`--data`, for the commands that otherwise make up their inputs."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from hdlgen.cli.table_flags import add_reading_flags, table_options
from hdlgen.data.options import TableOptions
from hdlgen.errors import InputError

if TYPE_CHECKING:
    from hdlgen.circuit import Circuit
    from hdlgen.synth.stimulus import Given


def add_data_flags(parser: argparse.ArgumentParser, purpose: str) -> None:
    parser.add_argument("--data", metavar="FILE", type=Path, help=f"a table or recording {purpose}")
    add_reading_flags(parser)


def given_data(args: argparse.Namespace, circuit: "Circuit") -> "Given | None":
    from hdlgen.data.reading import read_rows
    from hdlgen.data.signal_rows import SignalRows
    from hdlgen.synth.playing import Playback

    options = table_options(args)
    if args.data is None:
        if options != TableOptions():
            raise InputError("a flag for reading a table was given, but no --data")
        return None
    rows = read_rows(args.data, circuit, options)
    if isinstance(rows, SignalRows):
        return Playback(rows.samples, rows.runs)
    codes = circuit.encoding.encode(rows.features)
    if not len(codes):
        raise InputError(f"{args.data} has no rows")
    return codes
