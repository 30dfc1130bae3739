"""Make distinct, varied rows to which circuit.aig gives a class, or prove that there are none."""

import argparse
from pathlib import Path

from hdlgen.cli.outcome import Outcome
from hdlgen.cli.proof_flags import add_seconds_flag, open_design
from hdlgen.cli.table_output import add_output_flag, check_output, table_outcome
from hdlgen.errors import InputError, UndecidedError
from hdlgen.progress import log

MOST_EXAMPLES = 1_000_000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR", type=Path, help="a build folder")
    parser.add_argument("--class", dest="wanted", required=True, metavar="NAME", help="to be given")
    parser.add_argument("-n", type=int, default=10, metavar="N", help="how many (default: 10)")
    parser.add_argument(
        "--where",
        action="append",
        default=[],
        metavar="EXPR",
        help='a condition, as in "age < 50 and sex == female"; may be repeated',
    )
    parser.add_argument(
        "--anywhere", action="store_true", help="allow values outside the trained ranges"
    )
    parser.add_argument("--seed", type=int, default=0, metavar="N", help="default: 0")
    add_output_flag(parser)
    add_seconds_flag(parser)


def run(args: argparse.Namespace) -> Outcome:
    import pandas as pd

    from hdlgen.formal.conditions import AllOf
    from hdlgen.formal.examples import find_examples
    from hdlgen.formal.language import class_index, parse_condition

    if not 0 < args.n <= MOST_EXAMPLES:
        raise InputError(f"-n is {args.n}, but must be from 1 to {MOST_EXAMPLES:,}")
    if args.seed < 0:
        raise InputError(f"--seed is {args.seed}, but must be a whole number from 0")
    check_output(args.output, args.folder)
    _, design = open_design(args)
    wanted = class_index(args.wanted, design.circuit.class_output("`hdlgen examples`"))
    if design.circuit.front_end:
        log.warning("these rows are values of the circuit's features, which no signal need have")
    where = AllOf(tuple(parse_condition(text, design.circuit.encoding) for text in args.where))
    found = find_examples(
        design, wanted, args.n, where, anywhere=args.anywhere, seed=args.seed, seconds=args.seconds
    )
    count = len(found.rows)
    undecided = count < args.n and not found.exhausted
    status = "unknown" if undecided else "proved" if found.exhausted else "found"
    data = {"status": status, "exhausted": found.exhausted}
    frame = pd.DataFrame(found.rows, columns=list(found.domain), dtype=object)
    written = table_outcome(
        frame, args.output, data | ({} if args.output else {"examples": found.rows})
    )
    note = _shortfall(args, count, undecided, found.domain) if count < args.n else ""
    if note and args.output is None:
        log.warning("%s", note)
    text = f"{note}\n{written.text}" if note and args.output else written.text
    return Outcome(text, written.data, UndecidedError.exit_code * undecided)


def _shortfall(
    args: argparse.Namespace, count: int, undecided: bool, domain: dict[str, str]
) -> str:
    from hdlgen.formal.wording import domain_lines

    if undecided:
        return f"unknown: time ran out after {count:,} of {args.n:,} rows; --seconds allows longer"
    inputs = f"only {count:,} inputs with distinct codes give" if count else "no input gives"
    claim = f"proved: {inputs} {args.wanted}{' and meet the condition' * bool(args.where)}"
    claim = claim if count else claim.replace(" and meet ", " and meets ")
    if args.anywhere:
        return "\n".join([f"{claim}, among all of these:", *domain_lines(domain)])
    unless = ", unless it asks to leave one" * bool(args.where)
    return f"{claim} within the trained ranges{unless}; --anywhere looks beyond them"
