"""Measure a circuit on a labelled table, whole or by subgroup, by simulating circuit.aig."""

import argparse

from hdlgen.cli.outcome import Outcome
from hdlgen.cli.table_flags import (
    add_reading_flags,
    add_row_arguments,
    add_scoring_flags,
    table_options,
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_row_arguments(parser)
    add_scoring_flags(parser)
    add_reading_flags(parser)


def run(args: argparse.Namespace) -> Outcome:
    from hdlgen.analysis.evaluating import evaluate
    from hdlgen.artifacts.folder import BuildFolder
    from hdlgen.data.reading import read_rows

    folder = BuildFolder(args.folder)
    rows = read_rows(args.data, folder.circuit, table_options(args), every_row=False)
    result = evaluate(folder, rows, by=args.by, groups=args.group)
    return Outcome(str(result), result.as_dict())
