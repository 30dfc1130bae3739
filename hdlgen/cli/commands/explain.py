"""Say why circuit.aig gives one row its decision, and what would change it."""

import argparse
from dataclasses import asdict
from typing import TYPE_CHECKING

from hdlgen.cli.outcome import Outcome
from hdlgen.cli.proof_flags import add_seconds_flag, open_design
from hdlgen.cli.table_flags import add_reading_flags, add_row_arguments, table_options
from hdlgen.errors import UndecidedError

if TYPE_CHECKING:
    from hdlgen.formal.explain import Explanation

MORE_TIME = "the solver ran out of time, and --seconds allows longer"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_row_arguments(parser)
    parser.add_argument("--row", type=int, required=True, metavar="N", help="counted from 0")
    add_seconds_flag(parser)
    add_reading_flags(parser)


def run(args: argparse.Namespace) -> Outcome:
    from hdlgen.constraints.properties import require_row
    from hdlgen.data.reading import read_rows
    from hdlgen.formal.explain import explain
    from hdlgen.formal.fields import cell_text

    _, design = open_design(args)
    rows = read_rows(args.data, design.circuit, table_options(args)).features
    require_row(args.row, len(rows), args.data)
    found = explain(design, rows, args.row, args.seconds)
    parts = [
        [f"Row {args.row}: {cell_text(found.prediction)}", *(f"  {note}" for note in found.notes)],
        _reason_lines(found),
        _change_lines(found),
        _controlling_lines(found),
    ]
    settled = found.reason_is_minimal and found.change_is_nearest
    data = {"status": "proved" if settled else "unknown", **asdict(found)}
    text = "\n\n".join("\n".join(lines) for lines in parts)
    return Outcome(text, data, 0 if settled else UndecidedError.exit_code)


def _reason_lines(found: "Explanation") -> list[str]:
    if not found.reason_text:
        return ["Every possible row gets this decision (proved)."]
    return [
        "Any row gets this decision, whatever else it holds, if (proved):",
        *(f"  {line}" for line in found.reason_text),
        "No condition can be dropped or widened."
        if found.reason_is_minimal
        else f"Whether a condition can be dropped or widened is unknown: {MORE_TIME}.",
    ]


def _change_lines(found: "Explanation") -> list[str]:
    from hdlgen.formal.fields import cell_text

    change, exact = found.nearest_change, found.change_is_nearest
    if change is None:
        return ["No change alters it." if exact else f"No change was found: {MORE_TIME}."]
    return [
        f"{'The nearest' if exact else 'A'} change that gives {cell_text(change['prediction'])}:",
        *(
            f"  {cell_text(name)} from {cell_text(move['from'])} to {cell_text(move['to'])}"
            for name, move in change["changes"].items()
        ),
        *([] if exact else [f"Whether there is a nearer one is unknown: {MORE_TIME}."]),
    ]


def _controlling_lines(found: "Explanation") -> list[str]:
    if not found.controlling_inputs:
        return ["Controlling inputs: none; no flip of one input bit changes the decision."]
    return [
        "Controlling inputs, the bits whose flip alone changes the decision:",
        *(f"  {name}: {', '.join(bits)}" for name, bits in found.controlling_inputs.items()),
    ]
