"""From a table's cells to the codes on a circuit's ports."""

from collections import Counter
from collections.abc import Callable, Collection
from functools import cached_property
from typing import Any

import msgspec
import numpy as np
import pandas as pd

from hdlgen.circuit.columns import (
    Codes,
    Column,
    Port,
    sentinel_numbers,
    sentinels,
)
from hdlgen.circuit.names import is_identifier
from hdlgen.circuit.unusual_cells import (
    log_warnings,
    misread_cells,
    require_covered,
    saturated_cells,
    untrained_cells,
)
from hdlgen.errors import InputError, listed, unknown_name


class Encoding(msgspec.Struct, frozen=True, dict=True, forbid_unknown_fields=True):
    """The columns in order. `image` is (height, width, channels) if they are its pixels.

    `missing` holds the values that stand for a missing cell, each `VALUE` or `COLUMN=VALUE`, and
    `censored` says how a file's cell such as `<0.1` is read.
    """

    columns: tuple[Column, ...]
    image: tuple[int, int, int] | None = None
    missing: tuple[str, ...] = ()
    censored: str | None = None

    def __post_init__(self) -> None:
        ports = [port.name for port in self.ports]
        if not ports:
            raise InputError("a circuit needs at least one input column")
        if unfit := [name for name in ports if not is_identifier(name)]:
            raise InputError(f"these are not Verilog port names: {listed(unfit)}")
        for names in (ports, [column.name for column in self.columns]):
            if repeated := [name for name, count in Counter(names).items() if count > 1]:
                raise InputError(f"these names are used twice: {listed(repeated)}")

    @cached_property
    def ports(self) -> list[Port]:
        return [port for column in self.columns for port in column.ports]

    @cached_property
    def owners(self) -> list[Column]:
        """The column behind each port."""
        return [column for column in self.columns for _ in column.ports]

    @cached_property
    def wires(self) -> dict[str, int]:
        """Each port's wire number, by the port's name."""
        return {port.name: wire for wire, port in enumerate(self.ports)}

    def column(self, name: str) -> Column:
        for column in self.columns:
            if column.name == name:
                return column
        raise unknown_name("column", name, (column.name for column in self.columns))

    def frame(self, rows: Any, optional: Collection[str] = ()) -> pd.DataFrame:
        """Our columns: by name from a table that has names, and by position from an array.

        An `optional` column that the table lacks is blank.
        """
        names = [column.name for column in self.columns]
        if isinstance(rows, pd.DataFrame) and any(isinstance(name, str) for name in rows.columns):
            rows = rows.rename(columns=str)
            if blank := sorted({*optional} - {*rows.columns}):
                rows = pd.concat([rows, pd.DataFrame(np.nan, rows.index, blank)], axis=1)
            if absent := [name for name in names if name not in rows.columns]:
                raise InputError(f"the table lacks columns that the circuit has: {listed(absent)}")
            return rows[names]
        array = np.asarray(rows, dtype=object if isinstance(rows, list) else None)
        if array.ndim < 2 or np.prod(array.shape[1:]) != len(names):
            raise InputError(f"expected rows of {len(names)} columns, not the shape {array.shape}")
        sides = [side for side in array.shape[1:] if side > 1]
        if self.image and len(sides) > 1 and sides != [side for side in self.image if side > 1]:
            raise InputError(f"expected images of shape {self.image}, not {array.shape[1:]}")
        return pd.DataFrame(array.reshape(len(array), len(names)), columns=names, copy=False)

    def encode(self, rows: Any, only: Collection[str] | None = None) -> Codes:
        """Port codes, with a row for each table row and a column for each port.

        If `only` names some columns, the others' codes are left at zero.
        """
        frame = self.frame(rows)
        codes = np.zeros((len(frame), len(self.ports)), np.int64, order="F")
        for column in self.columns:
            if column.ports and (only is None or column.name in only):
                part = column.encode(self._cells(frame, column))
                start = self.wires[column.ports[0].name]
                codes[:, start : start + part.shape[1]] = part
        return codes

    def checked(self, rows: Any, optional: Collection[str] = ()) -> pd.DataFrame:
        """`frame`, for rows that are to be answered: a misread cell is refused or warned of."""
        frame = self.frame(rows, optional)
        log_warnings(self.input_warnings(frame, of_ranges=False, optional=optional))
        self.require_accepted(frame)
        return frame

    def require_accepted(self, rows: Any, place: Callable[[int], str] = "row {}".format) -> None:
        """Refuse cells for which a guarantee would fail. `place` names a row by its position."""
        frame = self.frame(rows)
        for column in self.columns:
            if getattr(column, "refused", ()) or getattr(column, "refuses_others", False):
                require_covered(column, self._cells(frame, column), place)

    def input_warnings(
        self, rows: Any, of_ranges: bool = True, optional: Collection[str] = ()
    ) -> list[str]:
        """Warnings about cells unlike any that the circuit was trained on, the gravest first."""
        frame = self.frame(rows)
        cells = [(c, self._cells(frame, c)) for c in self.columns if c.name not in optional]
        kinds = (misread_cells, saturated_cells, untrained_cells) if of_ranges else (misread_cells,)
        return [warning for kind in kinds for pair in cells for warning in kind(*pair)]

    def _cells(self, frame: pd.DataFrame, column: Column) -> pd.Series:
        cells, values = frame[column.name], sentinels(self.missing, column.name)
        return cells.mask(cells.isin([*values, *sentinel_numbers(values)])) if values else cells
