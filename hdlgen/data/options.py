"""The options for reading a table. Nothing heavy is imported here, so `--help` stays quick."""

from dataclasses import dataclass

TASKS = ("classification", "regression")
CENSORED = ("limit", "half", "missing")
NO_HEADER = 0
HOLDOUT = 0.2


@dataclass(frozen=True)
class TableOptions:
    """How to read a table. Whatever is left at its default is worked out from the file.

    `missing` holds further spellings of a missing cell, each `VALUE` or `COLUMN=VALUE`.
    `censored` says what a cell such as `<0.1` means. `header` is the line that holds the column
    names, counted from 1, or NO_HEADER.
    """

    label: str | None = None
    task: str | None = None
    classes: tuple[str, ...] = ()
    drop: tuple[str, ...] = ()
    features: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    text: tuple[str, ...] = ()
    group: str | None = None
    missing: tuple[str, ...] = ()
    censored: str | None = None
    separator: str | None = None
    decimal: str | None = None
    header: int | None = None
    encoding: str | None = None
    sheet: str | None = None
