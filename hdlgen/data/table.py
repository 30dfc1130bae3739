"""A file's named columns, before any is taken as numbers or categories."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from hdlgen.errors import unknown_name


@dataclass
class Table:
    """Each column holds text as it was written, or numbers where the format stores them.

    `lines` gives each row's line in a text file or sheet, and `marks` the decimal marks that the
    file is seen to use. `named` is false if hdlgen made up the names. `label` is set by a format
    that says which column is the label, and `classes` by one that also orders the classes.
    A `raw` table is bits or pixels, in which no column is an identifier or a lab value.
    `renamed` leads from the file's own name for a column to the circuit's, where they differ.
    `categorical` and `value_labels` (a name for each code) are what the file itself declares.
    `empty_lines` are those of the rows between the others in which every cell is empty.
    """

    source: str
    columns: dict[str, pa.ChunkedArray]
    lines: NDArray[Any] | None = None
    marks: frozenset[str] = field(default_factory=lambda: frozenset("."))
    named: bool = True
    raw: bool = False
    label: str | None = None
    classes: tuple[str, ...] = ()
    image: tuple[int, int, int] | None = None
    renamed: dict[str, str] = field(default_factory=dict)
    categorical: set[str] = field(default_factory=set)
    value_labels: dict[str, dict[str, str]] = field(default_factory=dict)
    empty_lines: NDArray[Any] = field(default_factory=lambda: np.zeros(0, np.int64))

    def __len__(self) -> int:
        return len(next(iter(self.columns.values()), ()))

    def require(self, *names: str | None) -> None:
        for name in names:
            if name is not None and name not in self.columns:
                raise unknown_name("column", name, self.columns)

    def cells(self, name: str) -> pa.ChunkedArray:
        """A column by either of its names."""
        name = name if name in self.columns else self.renamed.get(name, name)
        self.require(name)
        return self.columns[name]

    def row_numbers(self, positions: NDArray[Any]) -> NDArray[Any]:
        """The numbers that a user gives these rows, which count the empty ones too."""
        if self.lines is None:
            return positions
        return positions + np.searchsorted(self.empty_lines, self.lines[positions])

    def take(self, rows: NDArray[Any], names: Iterable[str] | None = None) -> "Table":
        """These rows, of every column or of the named ones."""
        columns = {name: self.cells(name).take(rows) for name in names or self.columns}
        lines = None if self.lines is None else self.lines[rows]
        return replace(self, columns=columns, lines=lines)

    def with_empty_rows(self) -> "Table":
        assert self.lines is not None
        lines = np.concatenate([self.lines, self.empty_lines])
        order, blanks = np.argsort(lines), pa.repeat("", len(self.empty_lines))
        columns = {
            name: pa.chunked_array([*cells.chunks, blanks]).take(order)
            for name, cells in self.columns.items()
        }
        return replace(self, columns=columns, lines=lines[order], empty_lines=lines[:0])

    def place(self, row: int) -> str:
        """Where a row is, for a message."""
        at = f"row {row}" if self.lines is None else f"line {self.lines[row]}"
        return f"{self.source}, {at}"


def plain_column(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Numbers, or else the text that a CSV would hold: a 32-bit 0.1 is then exactly 0.1."""
    if pa.types.is_integer(cells.type) or pa.types.is_float64(cells.type):
        return cells
    if pa.types.is_boolean(cells.type) or pa.types.is_nested(cells.type):
        cells = pa.chunked_array([[None if c is None else str(c) for c in cells.to_pylist()]])
    return pc.utf8_trim_whitespace(cells.cast(pa.string())).fill_null("")
