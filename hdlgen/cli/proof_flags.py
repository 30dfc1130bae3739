"""What the commands that call the solver share."""

import argparse
import math
from typing import TYPE_CHECKING

from hdlgen.formal.limits import SECONDS

if TYPE_CHECKING:
    from hdlgen.artifacts.folder import BuildFolder
    from hdlgen.formal.design import Design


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


def _seconds(text: str) -> float:
    try:
        if 0 < float(text) < math.inf:
            return float(text)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text!r} must be a number of seconds above 0")
