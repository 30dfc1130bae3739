"""Tsetlin machines (--method tsetlin)"""

import argparse

from hdlgen.cli.settings.paper import whole_numbers


def literal_budget(text: str) -> int | None:
    try:
        return None if text.lower() == "none" else int(text)
    except ValueError:
        message = f"{text!r} must be a whole number from 1, or `none` for no limit"
        raise argparse.ArgumentTypeError(message) from None


def add_bit_arguments(group: argparse._ArgumentGroup) -> None:
    """The flags that `build` and `cluster` share: how cells become a machine's bits."""
    group.add_argument(
        "--levels",
        type=int,
        metavar="N",
        help="threshold tests for each number (default 16), colour channel (8) or grey pixel "
        "(1, or 3 in images of up to 256 pixels)",
    )
    group.add_argument(
        "--vocabulary", type=int, metavar="N", help="most words of a --text column (default 2000)"
    )


def add_arguments(group: argparse._ArgumentGroup) -> None:
    add = group.add_argument
    add(
        "--clauses",
        type=int,
        metavar="N",
        help="for each class, half of them against (default 40; 200 for text and whole images)",
    )
    add(
        "--literal-budget",
        type=literal_budget,
        metavar="N|none",
        help="a clause longer than this is pushed to shrink (default 8)",
    )
    add("--threshold", type=int, metavar="T", help="the voting margin (default: suits --clauses)")
    add(
        "--specificity",
        type=float,
        metavar="S",
        help="higher gives longer, rarer clauses (default 10; images 5, regression 2, text 1)",
    )
    add(
        "--weighted",
        action=argparse.BooleanOptionalAction,
        help="learn a whole-number weight for each clause (default: weighted)",
    )
    add(
        "--boost",
        action=argparse.BooleanOptionalAction,
        help="always reward a true clause's true literals (default: boost)",
    )
    add(
        "--patch",
        type=whole_numbers,
        metavar="HEIGHT,WIDTH",
        help="images: slide each clause over the image (convolution)",
    )
    add_bit_arguments(group)
    add("--threads", type=int, metavar="N", help="for training (default: every core)")
