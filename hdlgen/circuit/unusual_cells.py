"""Cells unlike those that a circuit was trained on: refused, or counted in a warning."""

from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd

from hdlgen.circuit.columns import (
    CategoryColumn,
    Column,
    NumberColumn,
    TextColumn,
    fill_text,
    number_text,
)
from hdlgen.errors import InputError, listed, option
from hdlgen.progress import log

MOST_WARNINGS = 8


def require_covered(column: Column, cells: pd.Series, place: Callable[[int], str]) -> None:
    """Refuse the cells that the column's guarantees don't cover."""
    if isinstance(column, CategoryColumn):
        refused = column.indices(cells) == -2
        remedy = "correct the category, or build again with rows that have it"
    else:
        assert isinstance(column, NumberColumn)
        values, refused = column.numbers(cells), np.zeros(len(cells), bool)
        for low, high in column.refused:
            refused |= (low is None or values > low) & (high is None or values < high)
        finer = ":".join(map(number_text, (*column.seen, column.step / 10)))
        remedy = f"round it, or build again with a step: {option('ranges')} {column.name}={finer}"
        if (column.steps(values[refused][:1]) < column.low).any():
            remedy = f"correct it, or build again with a wider {option('ranges')}"
    if refused.any():
        row, others = int(refused.argmax()), int(refused.sum()) - 1
        raise InputError(
            f"{place(row)}: column {column.name!r} holds {cells.iloc[row]}"
            f"{f' (and {others:,} more like it)' * bool(others)}, which the circuit would misread, "
            f"so that it could break a rule, or differ from its model; {remedy}"
        )


def misread_cells(column: Column, cells: pd.Series) -> Iterator[str]:
    """Cells that reach the ports as something else."""
    is_integer = isinstance(cells.dtype, np.dtype) and cells.dtype.kind in "iub"
    if isinstance(column, TextColumn) or (is_integer and isinstance(column, NumberColumn)):
        return
    start = f"column {column.name!r}:"
    if not column.flag and (blanks := int(cells.isna().sum())):
        yield (
            f"{start} {blanks:,} of {len(cells):,} cells {'is' if blanks == 1 else 'are'} missing "
            f"(blank), though the column was complete in training; each counts as "
            f"{fill_text(column)}"
        )
    if isinstance(column, CategoryColumn):
        if len(unseen := cells[column.indices(cells) == -2]):
            fate = "missing" if column.other is None else "none of the known ones"
            yield (
                f"{start} {len(unseen):,} of {len(cells):,} cells hold a category not seen in "
                f"training ({listed(unseen.unique(), 5)}) and count as {fate}"
            )
        return
    values = column.numbers(cells)
    values = values[np.isfinite(values)]
    if column.is_whole and len(fractions := values[values % 1 != 0]):
        yield (
            f"{start} {len(fractions):,} of {len(cells):,} values are fractions, such as "
            f"{number_text(fractions[0])}, though training had only whole numbers; the circuit "
            "rounds them down, so a rule that `verify` proves with a limit need not hold for them"
        )
    elif column.rounding == "down":
        # Those that the encoding's tolerance lifts to the edge of a step.
        steps = column.steps(values).clip(column.low, column.high)
        near = np.unique(
            values[(values < column.offset + steps * column.step) & (steps > column.low)]
        )
        if lifted := [value for value in near if value < column.value(int(column.steps(value)))]:
            yield (
                f"{start} {np.isin(values, lifted).sum():,} values such as {lifted[0]} lie just "
                "under a step's edge and are rounded up to it, so a rule that `verify` proves "
                "with a limit need not hold for them"
            )


def saturated_cells(column: Column, cells: pd.Series) -> Iterator[str]:
    if isinstance(column, NumberColumn):
        steps = column.steps(column.numbers(cells))
        if count := np.sum((steps < column.low) | (steps > column.high)):
            yield (
                f"column {column.name!r}: {count:,} of {len(cells):,} values lie beyond its port "
                f"({column.value(column.low):g} to {column.value(column.high):g}) and are saturated"
            )


def untrained_cells(column: Column, cells: pd.Series) -> Iterator[str]:
    if isinstance(column, NumberColumn):
        values = column.numbers(cells)
        steps = column.steps(values[(values < column.seen[0]) | (values > column.seen[1])])
        if count := np.sum((steps >= column.low) & (steps <= column.high)):
            yield (
                f"column {column.name!r}: {count:,} of {len(cells):,} values lie outside the "
                f"trained range ({column.seen[0]:g} to {column.seen[1]:g})"
            )


def log_warnings(warnings: list[str]) -> None:
    for warning in warnings[:MOST_WARNINGS]:
        log.warning("%s", warning)
    if len(warnings) > MOST_WARNINGS:
        log.warning("and %d more warnings like these", len(warnings) - MOST_WARNINGS)
