"""The flags that say how to read a table, shared by every command that takes one."""

import argparse
import csv
import re
from dataclasses import fields
from pathlib import Path

from hdlgen.data.options import CENSORED, NO_HEADER, TASKS, TableOptions

MARKS = {"comma": ",", "point": ".", "semicolon": ";", "tab": "\t", "\\t": "\t", "space": " "}


def add_row_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR", type=Path, help="a build folder")
    parser.add_argument("data", metavar="DATA", type=Path, help="a table, PLA or .npz file")


def add_label_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--label", metavar="COLUMN", help="the labels (default: the column that was learned)"
    )


def add_scoring_flags(parser: argparse.ArgumentParser) -> None:
    add_label_flag(parser)
    parser.add_argument(
        "--by",
        action="append",
        metavar="COLUMN[:CUT,CUT]",
        help="also score each value of a column, or bands such as age:65,80; repeat it to cross",
    )
    parser.add_argument(
        "--group",
        metavar="COLUMN",
        help="such as the patient, if one can have several rows; the intervals allow for that",
    )


def add_reading_flags(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("reading the table")
    group.add_argument(
        "--missing",
        action="extend",
        type=_missing,
        metavar="[COLUMN=]VALUE",
        help="a value that stands for a missing cell, such as -200; may be repeated",
    )
    group.add_argument(
        "--censored",
        choices=CENSORED,
        help="read a cell such as <0.1 as the limit (0.1), half of it, or missing",
    )
    group.add_argument(
        "--separator",
        type=_separator,
        metavar="CHAR",
        help="between cells: a character, tab or space",
    )
    group.add_argument("--decimal", type=_decimal, metavar="point|comma", help="the decimal mark")
    header = group.add_mutually_exclusive_group()
    header.add_argument(
        "--header", type=_line, metavar="LINE", help="the line with the column names, from 1"
    )
    header.add_argument(
        "--no-header",
        dest="header",
        action="store_const",
        const=NO_HEADER,
        help="the first line is data; the columns are column_1, column_2, ...",
    )
    group.add_argument("--encoding", metavar="NAME", help="such as cp1252 (default: UTF-8)")
    group.add_argument("--sheet", metavar="NAME", help="a workbook's sheet (default: the first)")
    group.add_argument(
        "--time",
        metavar="COLUMN",
        help="a recording's times; no window spans a gap in them (default: found by itself)",
    )
    group.add_argument(
        "--skip-missing",
        action="store_true",
        help="cut a recording at each missing sample, in place of refusing it",
    )


def add_learning_flags(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("choosing the columns")
    group.add_argument(
        "--label", metavar="COLUMN", help="what to predict (default: the last column)"
    )
    group.add_argument("--task", choices=TASKS, help="needed if the label looks continuous")
    group.add_argument(
        "--group",
        metavar="COLUMN",
        help="keep rows with the same value, such as one patient's, on one side of every split",
    )
    for flag, metavar, purpose in (
        ("--classes", "A,B,C", "the classes in the order of their codes (default: sorted)"),
        ("--drop", "COLUMNS", "leave these columns out (separate names with commas)"),
        ("--features", "COLUMNS", "learn from these columns only"),
        ("--categorical", "COLUMNS", "take these columns as categories, even if they hold numbers"),
        ("--text", "COLUMNS", "take these columns as free text (for auto, rules and tsetlin)"),
    ):
        group.add_argument(flag, action="extend", type=names, metavar=metavar, help=purpose)


def add_signal_flags(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("signals")
    group.add_argument(
        "--window",
        type=int,
        metavar="N",
        help="DATA has a row for each sample; learn a clocked circuit that labels each N of them",
    )
    group.add_argument(
        "--signal", action="store_true", help="DATA is an .npz of (windows, samples, channels)"
    )
    group.add_argument(
        "--events",
        metavar="COLUMN",
        help="a column that is 1 at each event, or the label itself if it is empty between them; "
        "the circuit learns to find events and label them",
    )
    group.add_argument(
        "--pretrigger",
        type=int,
        metavar="N",
        help="how many of the window's samples come before an event's mark (default: 0)",
    )
    group.add_argument(
        "--ignore-class",
        action="append",
        metavar="NAME",
        help="give this class no code and no windows; may be repeated",
    )


def table_options(args: argparse.Namespace) -> TableOptions:
    given = {field.name: getattr(args, field.name, None) for field in fields(TableOptions)}
    chosen = {name: value for name, value in given.items() if value is not None}
    return TableOptions(**{k: tuple(v) if isinstance(v, list) else v for k, v in chosen.items()})  # type: ignore[arg-type]


def names(text: str) -> list[str]:
    """Names between commas; one that holds a comma goes in double quotes, as in a CSV."""
    cells = [
        name.strip() for row in csv.reader(text.splitlines(), skipinitialspace=True) for name in row
    ]
    if not any(cells):
        raise argparse.ArgumentTypeError("needs at least one name")
    return [name for name in cells if name]


def _missing(text: str) -> list[str]:
    """Values between commas, except that -200,0 is one number with a decimal comma."""
    text = text.replace("\N{MINUS SIGN}", "-")
    return [text] if re.fullmatch(r"(.*=)?-?\d+,(0+|\d)|\s*", text) else names(text)


def _separator(text: str) -> str:
    separator = MARKS.get(text, text)
    if len(separator) != 1 or separator in '"\r\n':
        raise argparse.ArgumentTypeError(f"{text!r} must be one character, 'tab' or 'space'")
    return separator


def _decimal(text: str) -> str:
    if (mark := MARKS.get(text, text)) not in (".", ","):
        raise argparse.ArgumentTypeError(f"{text!r} must be 'point' or 'comma'")
    return mark


def _line(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} must be a line, from 1; or use --no-header")
    return int(text)
