"""A circuit's inputs as a user sees them: numbers, categories and the words of a text."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hdlgen.circuit import CategoryColumn, Codes, Column, Encoding, NumberColumn, Range, TextColumn
from hdlgen.circuit.columns import sentinel_numbers, sentinels
from hdlgen.circuit.phrases import number_text
from hdlgen.circuit.ranges import BIT
from hdlgen.errors import listed
from hdlgen.formal.values import plain_value, range_text

# A field's level is the code of its value, or MISSING. An array of levels has a column a field.
Levels = NDArray[np.int64]
MISSING = -(1 << 62)
# Raw cells by column name, with None for a missing one.
Row = dict[str, Any]


@dataclass(frozen=True)
class Field:
    """A number, a category or one word of a text. `codes` are valid, and `trained` were seen."""

    column: Column
    wire: int
    codes: Range
    trained: Range
    fill: int = 0
    flagged: bool = False
    word: str | None = None
    sentinels: tuple[float, ...] = ()

    @property
    def name(self) -> str:
        return self.column.name

    @property
    def number(self) -> NumberColumn | None:
        return self.column if isinstance(self.column, NumberColumn) else None

    @property
    def sees_missing(self) -> bool:
        """Whether the circuit can tell a missing cell from every value."""
        return self.flagged or self.fill > self.codes.high

    @property
    def typical(self) -> int:
        return self.trained.clip(self.fill)

    def raw(self, level: int, low: float = -math.inf, high: float = math.inf) -> Any:
        """A cell with this level; for a number, one from low to high."""
        if level == MISSING:
            return None
        if isinstance(self.column, NumberColumn):
            return plain_value(self.column, level, low, high, self.sentinels)
        if isinstance(self.column, CategoryColumn):
            return self.column.categories[level] if self.column.categories else None
        return self.word if level else ""

    def domain_text(self, missing: bool) -> str:
        """What a proof covers of this field's column."""
        if isinstance(self.column, TextColumn):
            return f"any text, by its {len(self.column.words):,} known words"
        if isinstance(self.column, CategoryColumn):
            values = listed(self.column.categories)
        else:
            kind = "whole numbers" if self.column.is_whole else "values"
            values = f"{kind} {range_text(self.column, *self.codes)}"
            values += "" if self.column.step == 1 else f" in steps of {self.column.step:.4g}"
        if missing:
            return f"{values}, or missing"
        return f"{values} (a missing cell counts as {cell_text(self.raw(self.fill))})"


class Fields(Sequence[Field]):
    """The fields of an encoding, with conversions between raw rows, levels and port codes."""

    def __init__(self, encoding: Encoding) -> None:
        self.encoding = encoding
        self._fields = [field for column in encoding.columns for field in _of(encoding, column)]

    def __len__(self) -> int:
        return len(self._fields)

    def __getitem__(self, index: Any) -> Any:
        return self._fields[index]

    @cached_property
    def places(self) -> dict[str, list[int]]:
        """The positions of each column's fields. Only a text has more than one."""
        places: dict[str, list[int]] = {column.name: [] for column in self.encoding.columns}
        for place, field in enumerate(self._fields):
            places[field.name].append(place)
        return places

    def place(self, name: str) -> int:
        return self.places[self.encoding.column(name).name][0]

    @cached_property
    def _layout(self) -> Levels:
        return np.array([(field.wire, field.fill, field.flagged) for field in self._fields]).T

    def codes(self, levels: Levels) -> Codes:
        (wires, fills, flagged), missing = self._layout, levels == MISSING
        codes = np.empty((len(levels), len(self.encoding.ports)), np.int64, order="F")
        codes[:, wires] = np.where(missing, fills, levels)
        codes[:, wires[flagged == 1] + 1] = missing[:, flagged == 1]
        return codes

    def levels(self, rows: pd.DataFrame) -> Levels:
        """Each row's levels. A missing cell that the ports can't signal gets the fill code."""
        codes = self.encoding.encode(rows)
        levels = codes[:, [field.wire for field in self._fields]]
        for field, own in zip(self._fields, levels.T, strict=True):
            if field.flagged:
                own[codes[:, field.wire + 1] == 1] = MISSING
            elif field.sees_missing:
                own[own == field.fill] = MISSING
        return levels

    def row(self, cells: Iterable[Any]) -> Row:
        """A row from a raw cell for each field."""
        row: Row = dict.fromkeys(self.places, "")
        for field, cell in zip(self._fields, cells, strict=True):
            row[field.name] = cell if field.word is None else f"{row[field.name]} {cell}".strip()
        return row

    def with_levels(self, row: Row, before: Levels, after: Levels) -> Row:
        """A row with new cells in the columns whose levels have changed."""
        changed = {self._fields[place].name for place in np.flatnonzero(before != after)}
        fresh = self.row(map(Field.raw, self._fields, after.tolist()))
        return {name: fresh[name] if name in changed else row[name] for name in fresh}


def _of(encoding: Encoding, column: Column) -> list[Field]:
    if isinstance(column, TextColumn):
        pairs = zip(column.word_ports, column.words, strict=True)
        return [Field(column, encoding.wires[port], BIT, BIT, word=word) for port, word in pairs]
    if isinstance(column, NumberColumn):
        codes, trained = column.domain, Range.spanning(map(column.code, column.seen))
    else:
        codes = trained = Range(0, max(0, len(column.categories) - 1))
    numbers = sentinel_numbers(sentinels(encoding.missing, column.name))
    avoided = tuple(filter(math.isfinite, numbers))
    wire, flagged = encoding.wires[column.port], column.flag is not None
    return [Field(column, wire, codes, trained, column.fill, flagged, sentinels=avoided)]


def raw_row(rows: pd.DataFrame, position: int) -> Row:
    """One row of a table as plain values."""
    cells = rows.iloc[[position]].to_dict("records")[0]
    return {
        name: None if pd.isna(cell) else int(cell) if _is_whole_float(cell) else cell
        for name, cell in cells.items()
    }


def _is_whole_float(cell: object) -> bool:
    return isinstance(cell, float) and cell.is_integer() and abs(cell) < 2**53


def cell_text(cell: Any) -> str:
    if cell is None:
        return "missing"
    if isinstance(cell, str):
        return cell if cell.isprintable() and cell not in ("", "missing") else repr(cell)
    return str(cell) if isinstance(cell, bool) else number_text(cell)


def row_text(row: Row) -> str:
    return ", ".join(f"{cell_text(name)} = {cell_text(cell)}" for name, cell in row.items())
