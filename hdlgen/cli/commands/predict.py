"""Give the circuit's answer for each row of a table, by simulating circuit.aig."""

import argparse

from hdlgen.cli.outcome import Outcome
from hdlgen.cli.table_flags import add_reading_flags, add_row_arguments, names, table_options
from hdlgen.cli.table_output import add_output_flag, check_output, table_outcome
from hdlgen.errors import InputError

PREDICTION = "prediction"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_row_arguments(parser)
    add_output_flag(parser)
    parser.add_argument(
        "--keep",
        action="extend",
        type=names,
        default=[],
        metavar="COLUMN",
        help="copy this column, such as an identifier, beside the prediction; may be repeated",
    )
    add_reading_flags(parser)


def run(args: argparse.Namespace) -> Outcome:
    from hdlgen.artifacts.folder import BuildFolder
    from hdlgen.data.reading import read_rows

    check_output(args.output, args.folder, args.data)
    if PREDICTION in args.keep:
        raise InputError(f"--keep {PREDICTION} clashes with the new column; rename it in the table")
    folder = BuildFolder(args.folder)
    rows = read_rows(args.data, folder.circuit, table_options(args))
    kept = rows.written(args.keep)
    predictions = folder.circuit.output.decode(folder.run(rows.features))
    data = {}
    if args.json and args.output is None:
        cells = {name: kept[name].to_numpy(object, na_value=None).tolist() for name in kept}
        data = {"predictions": predictions.tolist(), "kept": cells}
    return table_outcome(kept.assign(**{PREDICTION: predictions}), args.output, data)
