"""What the commands that call the solver share."""

import argparse
import math
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from hdlgen.artifacts.folder import BuildFolder
    from hdlgen.formal.design import Design

SECONDS = 60.0
MOST_DOMAIN_LINES = 40
COVERED = "Proved for every combination of these inputs (numbers beyond them are saturated):"


def add_seconds_flag(parser: argparse.ArgumentParser, scope: str = "") -> None:
    parser.add_argument(
        "--seconds",
        type=_seconds,
        default=SECONDS,
        metavar="S",
        help=f"the solver's time limit{scope}, after which it says unknown (default: %(default)g)",
    )


def open_design(args: argparse.Namespace) -> tuple["BuildFolder", "Design"]:
    from hdlgen.artifacts.folder import BuildFolder
    from hdlgen.formal.design import Design

    folder = BuildFolder(args.folder)
    return folder, Design(folder.circuit, folder.aig)


def domain_lines(domain: dict[str, str]) -> list[str]:
    lines = [f"  {name}: {values}" for name, values in domain.items()]
    if len(lines) > MOST_DOMAIN_LINES:
        rest = len(lines) - MOST_DOMAIN_LINES
        lines[MOST_DOMAIN_LINES:] = [f"  and {rest:,} more columns, which --json lists"]
    return lines


def _seconds(text: str) -> float:
    try:
        if 0 < float(text) < math.inf:
            return float(text)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text!r} must be a number of seconds above 0")
