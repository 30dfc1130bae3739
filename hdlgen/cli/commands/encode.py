"""Turn a table's rows into the codes on a circuit's ports.

There is a column for each port, and a last column `label` if the table has labels. A signal has
a row for each sample, and a first column `rst`, which is 1 where a reset must come before it.
"""

import argparse

from hdlgen.cli.outcome import Outcome
from hdlgen.cli.table_flags import (
    add_label_flag,
    add_reading_flags,
    add_row_arguments,
    table_options,
)
from hdlgen.cli.table_output import add_output_flag, check_output, table_outcome


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_row_arguments(parser)
    add_output_flag(parser)
    add_label_flag(parser)
    add_reading_flags(parser)


def run(args: argparse.Namespace) -> Outcome:
    import pandas as pd

    from hdlgen.artifacts.folder import load
    from hdlgen.data.labels import has_label
    from hdlgen.data.reading import read_rows
    from hdlgen.data.signal_rows import SignalRows

    check_output(args.output, args.folder, args.data)
    circuit = load(args.folder)
    rows = read_rows(args.data, circuit, table_options(args))
    if isinstance(rows, SignalRows):
        codes = rows.port_codes()
    else:
        ports = [port.name for port in circuit.encoding.ports]
        codes = pd.DataFrame(circuit.encoding.encode(rows.features), columns=ports, copy=False)
    if rows.targets is not None:
        labels = pd.Series(pd.array(rows.targets), name="label").where(has_label(rows.targets))
        codes = pd.concat([codes, labels], axis="columns")
    data = {"columns": list(codes)}
    if args.json and args.output is None:
        data["codes"] = codes.to_numpy(object, na_value=None).tolist()
    return table_outcome(codes, args.output, data)
