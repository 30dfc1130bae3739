"""A file's named columns, before any is taken as numbers or categories."""

from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa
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

    def place(self, row: int) -> str:
        """Where a row is, for a message."""
        at = f"row {row}" if self.lines is None else f"line {self.lines[row]}"
        return f"{self.source}, {at}"
