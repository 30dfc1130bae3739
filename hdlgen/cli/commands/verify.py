"""Prove or refute properties of circuit.aig, in your own columns and units.

With no property, it proves again those that the circuit was built with.
"""

import argparse
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hdlgen.cli.outcome import Outcome
from hdlgen.cli.proof_flags import COVERED, add_seconds_flag, domain_lines, open_design
from hdlgen.cli.table_flags import add_reading_flags, table_options
from hdlgen.errors import CheckError, InputError, UndecidedError

if TYPE_CHECKING:
    from hdlgen.constraints.properties import Check, Checks
    from hdlgen.formal.verdict import Verdict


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
    from hdlgen.artifacts.proofs import save_proofs
    from hdlgen.constraints.properties import Checks

    folder, design = open_design(args)
    make = Checks(design, table_options(args))
    checks = _asked(args, make) or [
        (make.rule if built["kind"] == "rule" else make.monotone)(built["typed"])
        for built in folder.summary.get("guarantees", [])
    ]
    if not checks:
        raise InputError(
            "name a property: --rule, --monotone, --ignores, --equals, --robust or --file"
        )
    verdicts = [check(args.seconds) for check in checks]
    save_proofs(folder, verdicts)
    worst = min(verdicts, key=lambda verdict: (_exit_code(verdict) == 0, _exit_code(verdict)))
    data = _data(worst) | {"properties": list(map(_data, verdicts))}
    return Outcome(_text(verdicts), data, _exit_code(worst))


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


def _exit_code(verdict: "Verdict") -> int:
    codes = {"proved": 0, "refuted": CheckError.exit_code, "unknown": UndecidedError.exit_code}
    return InputError.exit_code if verdict.vacuous else codes[verdict.status]


def _data(verdict: "Verdict") -> dict[str, Any]:
    data = asdict(verdict)
    return {"status": verdict.status, **data.pop("details"), **data}


def _text(verdicts: list["Verdict"]) -> str:
    """Proofs mostly share their domain, which is then printed once."""
    shared = next((v.domain for v in verdicts if v.domain and v.status == "proved"), {})
    parts = []
    for verdict in verdicts:
        own = {name: text for name, text in verdict.domain.items() if text != shared.get(name)}
        differs = own and verdict.status == "proved"
        extra = ["  Unlike the list below, this covers", *domain_lines(own)] if differs else []
        parts.append([*_verdict_lines(verdict), *extra])
    parts += [[COVERED, *domain_lines(shared)]] if shared else []
    return "\n\n".join("\n".join(lines) for lines in parts)


def _verdict_lines(verdict: "Verdict") -> list[str]:
    from hdlgen.formal.fields import cell_text, row_text

    lines = [f"{'vacuous' if verdict.vacuous else verdict.status}: {verdict.claim}"]
    if verdict.counterexample:
        first, *others = verdict.counterexample
        answers = list(map(cell_text, verdict.predictions))
        lines += ["  Counterexample, confirmed by simulation:", f"    {row_text(first)}"]
        lines.append(f"    gets {answers[0]}")
        for row in others:
            moved = row_text({name: cell for name, cell in row.items() if cell != first[name]})
            lines[-1] += f", but with {moved} it gets {answers[1]}"
        if verdict.kind == "equals":
            lines[-1] += f" here, and {answers[1]} from the other build"
    return lines + [f"  {note}" for note in verdict.notes]
