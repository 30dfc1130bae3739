"""Measure a circuit on a labelled table, whole or by subgroup, by simulating circuit.aig."""

import argparse
from typing import TYPE_CHECKING, Any

from hdlgen.cli.outcome import Outcome
from hdlgen.cli.table_flags import (
    add_label_flag,
    add_reading_flags,
    add_row_arguments,
    table_options,
)
from hdlgen.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

MOST_SUBGROUPS = 200
NO_VALUE = "(missing)"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_row_arguments(parser)
    parser.add_argument(
        "--by", metavar="COLUMN", help="also score each value of this column, such as a site"
    )
    add_label_flag(parser)
    add_reading_flags(parser)


def run(args: argparse.Namespace) -> Outcome:
    from hdlgen.artifacts.folder import BuildFolder
    from hdlgen.data.reading import read_rows
    from hdlgen.report.performance import performance, performance_text

    folder = BuildFolder(args.folder)
    output = folder.circuit.output
    rows = read_rows(args.data, folder.circuit, table_options(args), every_row=False)
    data = rows.labelled("; name the column with --label, or use `hdlgen predict`")
    subgroups = (
        _subgroups(rows.categories(args.by)[data.features.index], args.by) if args.by else {}
    )
    predicted = output.as_targets(folder.run(data.features))
    result = performance(data.targets, predicted, output)
    parts = {n: performance(data.targets[at], predicted[at], output) for n, at in subgroups.items()}
    texts = [f"{args.by} = {name}\n{performance_text(part)}" for name, part in parts.items()]
    extra = {"by": args.by, "subgroups": parts} if args.by else {}
    return Outcome("\n\n".join([performance_text(result), *texts]), result | extra)


def _subgroups(cells: "pd.Series", column: str) -> dict[str, Any]:
    """The positions of each value's rows, with numbers in their own order."""
    import pandas as pd

    if cells.nunique() > MOST_SUBGROUPS:
        raise InputError(
            f"--by {column!r} has {cells.nunique():,} values, beyond the limit of "
            f"{MOST_SUBGROUPS}; add a column that sorts them into bands"
        )
    positions = cells.groupby(cells.fillna(NO_VALUE)).indices
    order = pd.Index(sorted(positions, key=lambda name: (name == NO_VALUE, name)))
    by_number = pd.Series(pd.to_numeric(order, errors="coerce"), order).sort_values(kind="stable")
    return {name: positions[name] for name in by_number.index}
