"""The largest tables that hdlgen takes."""

from hdlgen.errors import InputError

MAX_ROWS = 10_000_000
MAX_COLUMNS = 50_000
MAX_CELLS = 300_000_000
MAX_CLASSES = 1_000
MAX_BYTES = 4 << 30
MAX_LINE = 4 << 20


def check_shape(source: str, rows: int, columns: int) -> None:
    for count, most, unit, remedy in (
        (columns, MAX_COLUMNS, "columns", "keep the columns that matter"),
        (rows, MAX_ROWS, "rows", "use a sample of the rows"),
        (rows * columns, MAX_CELLS, "cells", "use fewer rows or columns"),
    ):
        if count > most:
            raise InputError(f"{source} has more than the limit of {most:,} {unit}; {remedy}")


def check_size(source: str, size: int) -> None:
    """`size` is in bytes, after any compression is undone."""
    if size > MAX_BYTES:
        raise InputError(
            f"{source} holds more than the limit of {MAX_BYTES >> 30} GiB; use a sample of the rows"
        )
