"""Scorecards and trees (rules, auto)."""

import argparse


def add_arguments(group: argparse._ArgumentGroup) -> None:
    group.add_argument(
        "--max-tests",
        type=int,
        metavar="N",
        help="the most tests in one rule or split (default: 3 for rules, 8 for auto)",
    )
