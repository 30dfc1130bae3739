"""Give the answer for each row of a table, or each window or event of a signal, by simulation."""

import argparse

from hdlgen.cli.outcome import Outcome
from hdlgen.cli.table_flags import add_reading_flags, add_row_arguments, names, table_options
from hdlgen.cli.table_output import add_output_flag, check_output, table_outcome
from hdlgen.errors import InputError

PREDICTION = "prediction"
DIGITS = 10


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
    parser.add_argument(
        "--probabilities", action="store_true", help="add a column p_CLASS for each class"
    )
    add_reading_flags(parser)


def run(args: argparse.Namespace) -> Outcome:
    from hdlgen.analysis.opening import Opened
    from hdlgen.analysis.signals import signal_answers
    from hdlgen.circuit.points import SCORE
    from hdlgen.circuit.probabilities import probabilities, require_calibration
    from hdlgen.data.reading import read_rows
    from hdlgen.data.signal_rows import SignalRows
    from hdlgen.formal.values import tidy_number

    check_output(args.output, args.folder, args.data)
    opened = Opened(args.folder)
    circuit, shares = opened.circuit, []
    if args.probabilities:
        require_calibration(circuit)
        shares = [f"p_{name}" for name in circuit.class_output("--probabilities").names]
    totals = [SCORE] * (args.probabilities and SCORE in circuit.outputs)
    for name in {PREDICTION, *totals, *shares}.intersection(args.keep):
        raise InputError(f"--keep {name} clashes with the new column; rename it in the table")
    rows = read_rows(args.data, circuit, table_options(args))
    kept, data = rows.written(args.keep), {}
    if isinstance(rows, SignalRows):
        outputs, places = {circuit.output.port: signal_answers(opened, rows)}, rows.places
        kept = places.join(kept.drop(columns=[*places], errors="ignore"))
    else:
        outputs = opened.outputs(rows.features)
    added = {PREDICTION: circuit.output.decode(outputs[circuit.output.port])}
    added |= {name: outputs[name] for name in totals}
    if shares:
        found = probabilities(circuit, rows.features, outputs.get(SCORE)).round(DIGITS)
        added |= dict(zip(shares, found.T, strict=True))
    if args.json and args.output is None:
        cells = {name: kept[name].to_numpy(object, na_value=None).tolist() for name in kept}
        answers = [
            tidy_number(a) if isinstance(a, float) else a for a in added[PREDICTION].tolist()
        ]
        data = {"predictions": answers, "kept": cells}
        data |= {"positions": rows.positions.tolist()} if isinstance(rows, SignalRows) else {}
        data |= {name: added[name].tolist() for name in (*totals, *shares)}
    return table_outcome(kept.assign(**added), args.output, data)
