"""The flags that `fpga`, `stream` and `run` share."""

import argparse
import math

BAUD = 115_200


def add_pipeline_flags(parser: argparse.ArgumentParser, default: str) -> None:
    group = parser.add_argument_group("pipelining", f"With neither flag: {default}.")
    group.add_argument(
        "--stages", type=count, metavar="N", help="register stages, and so cycles of latency"
    )
    group.add_argument("--mhz", type=amount, metavar="F", help="add stages to reach this clock")


def add_baud_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--baud", type=count, default=BAUD, help=f"the serial link's rate (default: {BAUD})"
    )


def count(text: str) -> int:
    if not text.isdecimal() or not 0 < int(text) < 1 << 31:
        raise argparse.ArgumentTypeError(f"{text!r} must be a whole number above 0")
    return int(text)


def amount(text: str) -> float:
    if not 0 < float(text) < math.inf:
        raise argparse.ArgumentTypeError(f"{text!r} must be a number above 0")
    return float(text)
