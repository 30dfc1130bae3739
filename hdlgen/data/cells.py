"""Take one column's cells as numbers, categories or free text."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from hdlgen.circuit.columns import sentinel_numbers, sentinels
from hdlgen.data.options import TableOptions
from hdlgen.data.spelling import (
    ANY_NUMBER,
    BOUND,
    MAYBE_MISSING,
    MISSING,
    NO_NUMBER,
    NUMBER,
    loose,
    tidy,
)
from hdlgen.data.table import Table
from hdlgen.errors import InputError, listed
from hdlgen.progress import log

Mask = NDArray[np.bool_]

MARK_NAMES = {".": "point", ",": "comma"}
# Numbers with a currency, a unit, or an accountant's minus sign.
DRESSED = rf"[$€£¥] ?{ANY_NUMBER}|\({ANY_NUMBER}\)|{ANY_NUMBER} ?([-%$€£]|[a-zA-Zµμ°][a-zA-Z/]*)"
# A column with more different numbers than this holds measurements, whatever else is in it.
FEW_CODES = 8


def matches(cells: Any, pattern: str) -> Mask:
    return np.asarray(pc.match_substring_regex(cells, f"^({pattern})$").fill_null(False), bool)


def decimal_marks(cells: Any) -> frozenset[str]:
    """The marks that some cell needs: `2,5` needs a comma, while `1,234` reads either way."""
    cells = pa.array(cells, pa.string()) if isinstance(cells, list) else cells
    point, comma = (matches(cells, NUMBER[mark]) for mark in ".,")
    return frozenset("." * bool((point & ~comma).any()) + "," * bool((comma & ~point).any()))


class Cells:
    """One column of a table, read under the user's options."""

    def __init__(self, table: Table, name: str, options: TableOptions) -> None:
        self.table, self.name, self.options = table, name, options
        self.cells = table.cells(name)
        self.sentinels = sentinels(options.missing, name)

    def typed(self) -> Any:
        """Numbers if that is what the column is for, and otherwise categories."""
        if self.name in self.table.categorical:
            return self.categories()
        values = self._plain_numbers()
        if values is None and not self.is_for_numbers():
            return self.categories()
        return self._finish(self._written_numbers() if values is None else values)

    def numbers(self) -> NDArray[Any]:
        """The values, with NaN where missing. Any other cell is an error."""
        values = self._plain_numbers()
        return self._finish(self._written_numbers() if values is None else values)

    def text(self) -> pd.Series:
        return self._mapped(lambda cell: tidy(cell) or None)

    def categories(self, known: Collection[str] = ()) -> pd.Series:
        """Tidy text, or NaN. A cell that spells one of `known` in any way becomes that."""
        near: dict[str, str | None] = {}
        for name in known:
            key = _spelling(_category(name))
            near[key] = None if key in near else name
        absent = {*self.sentinels, *map(_category, self.sentinels)}
        known = set(known)
        # A trained model may know " ?" as a category like any other.
        padded = {tidy(name): name for name in known if tidy(name)}

        labels = self.table.value_labels.get(self.name, {})
        # The circuit may have learned the codes. Labels can be numbers too, so no one cell tells.
        if len(known & labels.keys()) > len(known & {*labels.values()}):
            labels = {}

        def read(cell: str) -> str | None:
            if (name := _category(cell)) in labels and name not in absent:
                cell = name = labels[name]
            if name in absent:
                return None
            for spelling in (tidy(cell), name, cell) if known else ():
                if spelling in known:
                    return spelling
            if name in MISSING:
                return padded.get(name)
            return near.get(_spelling(name)) or name

        return self._mapped(read)

    def ambiguous_missing_words(self) -> set[str]:
        """Which of the words that may or may not mean "missing" are in the column."""
        if not pa.types.is_string(self.cells.type):
            return set()
        found = pc.is_in(pc.ascii_lower(self.cells), pa.array(MAYBE_MISSING, pa.string()))
        return set(self.cells.filter(found).unique().to_pylist())

    def _strings(self) -> pa.ChunkedArray:
        return self.cells.cast(pa.string()).fill_null("")

    def _mapped(self, read: Callable[[str], str | None]) -> pd.Series:
        """Apply a function to each different cell, once."""
        codes = self._strings().combine_chunks().dictionary_encode()
        names = pa.array(map(read, codes.dictionary.to_pylist()), pa.string())
        return names.take(codes.indices).to_pandas()

    def _plain_numbers(self) -> NDArray[Any] | None:
        """The quick way, for a column that holds nothing but numbers as programs write them."""
        if not pa.types.is_string(self.cells.type):
            values = self.cells.to_numpy()
            return values if self.table.raw else values.astype(np.float64)
        if self.options.decimal == "." or (
            not self.options.decimal and "," not in self.table.marks
        ):
            with suppress(pa.ArrowInvalid):
                absent = pc.is_in(self.cells, pa.array([*MISSING, *self.sentinels]))
                return pc.if_else(absent, None, self.cells).cast(pa.float64()).to_numpy()
        return None

    def _normalised(self, cells: Any) -> Any:
        """The cells with plain digits, spaces and minus signs, and null where missing."""
        if not pc.all(pc.string_is_ascii(cells)).as_py():
            cells = pc.replace_substring(pc.utf8_normalize(cells, "NFKC"), "\N{MINUS SIGN}", "-")
        cells = pc.utf8_trim(cells, "\0' ")
        absent = pa.array([*NO_NUMBER, *(word.lower() for word in self.sentinels)])
        return pc.if_else(pc.is_in(pc.utf8_lower(cells), absent), None, cells)

    def is_for_numbers(self) -> bool:
        if self.name in self.table.categorical and self.name in self.table.value_labels:
            return False
        counts = pc.value_counts(self._strings())
        cells = self._normalised(counts.field("values"))
        weights = np.asarray(counts.field("counts").filter(cells.is_valid()))
        cells = cells.drop_null()
        plain = matches(cells, ANY_NUMBER)
        numeric = plain | matches(cells, f"{BOUND}{ANY_NUMBER}|{DRESSED}")
        if plain.sum() > FEW_CODES or numeric.sum() > max(FEW_CODES, (~numeric).sum()):
            return True
        return bool(plain.any() and 2 * weights[numeric].sum() >= weights.sum())

    def _written_numbers(self) -> NDArray[np.float64]:
        cells = self._normalised(self._strings())
        bounded = matches(cells, BOUND + ANY_NUMBER)
        bare = pc.replace_substring_regex(cells, f"^{BOUND}", "") if bounded.any() else cells
        for word, digit in (("true", "1"), ("false", "0")):
            bare = pc.if_else(pc.equal(pc.utf8_lower(bare), word), digit, bare)
        mark = self._mark(bare)
        self._refuse(~matches(bare, NUMBER[mark]) & np.asarray(bare.is_valid(), bool), mark)
        digits = pc.replace_substring_regex(bare, "[., ']".replace(mark, ""), "")
        values = np.array(pc.replace_substring(digits, ",", ".").cast(pa.float64()), np.float64)
        if bounded.any() and self.options.censored is None:
            raise InputError(
                f"{self._first(bounded)}, a bound and not a value; say what such cells mean with "
                "--censored limit (the bound itself), half (half of an upper bound) or missing"
            )
        if self.options.censored == "half":
            values[matches(cells, "[<\N{LESS-THAN OR EQUAL TO}].*")] /= 2
        elif self.options.censored == "missing":
            values[bounded] = np.nan
        return values

    def _mark(self, cells: pa.ChunkedArray) -> str:
        """The decimal mark that this column shows, or failing that the one that the file shows."""
        if self.options.decimal:
            return self.options.decimal
        point, comma = (matches(cells, NUMBER[mark]) for mark in ".,")
        if (point != comma).any():
            return "." if point.sum() >= comma.sum() else ","
        for mark in ",.":
            doubtful = point & matches(cells, f".*[{mark}].*")
            settled = [{","}, {"."}] if mark == "," else [{"."}, set()]
            if doubtful.any() and self.table.marks not in settled:
                raise InputError(
                    f"{self._first(doubtful)}, whose {MARK_NAMES[mark]} could mark decimals or "
                    "thousands; give the decimal mark with --decimal point or --decimal comma"
                )
        return "," if self.table.marks == {","} else "."

    def _finish(self, values: NDArray[Any]) -> NDArray[Any]:
        if stand_ins := sentinel_numbers(self.sentinels):
            values = np.where(np.isin(values, stand_ins), np.nan, values)
        self._refuse(np.isinf(values), ".")
        return values + 0  # -0.0 becomes 0.0

    def _refuse(self, strays: Mask, mark: str) -> None:
        if not strays.any():
            return
        cell = self._strings()[int(strays.argmax())].as_py()
        above_numbers = self.table.lines is not None and strays[0] and not strays[5:].any()
        if re.fullmatch(NUMBER["," if mark == "." else "."], cell):
            raise InputError(
                f"{self._first(strays)}, but the decimal mark is a {MARK_NAMES[mark]} there; "
                "write its numbers one way, or check --decimal"
            )
        remedies = "--drop" if self.options.is_signal else "--categorical or --drop"
        raise InputError(
            f"{self._first(strays)}, which is not a plain number; correct it, or use --missing "
            f"{cell[:40]!r} if it means that, or build with {remedies} {self.name!r}"
            + "; if the names are on a later line, give --header LINE"
            * bool(above_numbers)
        )

    def _first(self, rows: Mask) -> str:
        row, others = int(rows.argmax()), int(rows.sum()) - 1
        more = f" (and {others:,} more like it)" if others else ""
        cell = self._strings()[row].as_py()[:40]
        return f"{self.table.place(row)}: column {self.name!r} holds {cell!r}{more}"


def _category(cell: str) -> str:
    """Codes keep their leading zeros, but 2.0 and 2,0 are both the category 2."""
    cell = tidy(cell)
    if number := re.fullmatch(r"(-?[0-9]+)[.,]([0-9]+)", cell):
        return number[1] if number[2] in ("0", "00") else f"{number[1]}.{number[2]}"
    return cell


def _spelling(category: str) -> str:
    return loose(category).rstrip(".")


def merge_spellings(cells: pd.Series, column: str, remedy: str) -> pd.Series:
    """Join categories that differ only in case or spacing under their commonest spelling."""
    spellings: dict[str, list[str]] = defaultdict(list)
    for name in cells.value_counts().sort_index().sort_values(ascending=False, kind="stable").index:
        spellings[_spelling(name)].append(name)
    groups = [names for names in spellings.values() if len(names) > 1]
    if not groups:
        return cells
    said = "; ".join(f"{listed(names[1:], 3)} as {names[0]!r}" for names in groups[:3])
    log.warning(
        "column %r has spellings that differ only in case or spacing, so hdlgen reads %s%s. %s",
        *(column, said, " and so on" * (len(groups) > 3), remedy),
    )
    return cells.replace({other: names[0] for names in groups for other in names[1:]})
