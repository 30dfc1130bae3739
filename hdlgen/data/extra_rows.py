"""Recognise the rows of a table that are not data: descriptions, units and totals.

Learning can lose a row to a wrong guess. A command that answers rows can't, so there a row is left
out only on firm evidence.
"""

import re
from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from hdlgen.circuit.columns import words_of
from hdlgen.data.spelling import is_number
from hdlgen.data.table import Table

_SUMMARY = re.compile(r"(?P<sum>(grand )?totals?|sum):?|(mean|average):?", re.IGNORECASE)
_UNIT = re.compile(
    r"[(\[{].*[)\]}]|.*[%°\N{MICRO SIGN}\N{GREEK SMALL LETTER MU}^²³].*|\S+ ?/ ?\S+|"
    r"[kMmnpcd]?(m|g|[lL]|s|V|A|Hz|Pa|W|J|N|M|mol|Ohm|Ω)|"
    r"(?i:units?|y|yrs?|years?|months?|weeks?|days?|h|hours?|min|sec|seconds?|bpm|rpm|ppm|ppb|mmhg|"
    r"bar|psi|db|c|f|k|deg ?[cf]?|a\.?u\.?|iu|u|counts?|points?|lbs?|in|"
    r"numeric|number|int|integer|float|double|real|str|string|text|continuous|discrete|"
    r"class|meta|(open-ended )?response)"
)
# A note in place of a value may look like a unit (n/d), or name its column (age unknown).
_NO_VALUE = re.compile(
    r"\b(n ?/ ?[adkr]|no|not|none|missing|unknown|blank|empty|pending|refused)\b[^.?]*$",
    re.IGNORECASE,
)
# The mean of fewer rows than this may well be a row's own value.
_FEWEST_AVERAGED = 10


def describes_columns(cells: Sequence[str], names: Sequence[str]) -> bool:
    """Whether at least half of these cells are units, or repeat a word of their column's name."""
    found = [
        bool(_UNIT.fullmatch(cell) or _share_a_word(cell, name)) and not _NO_VALUE.search(cell)
        for cell, name in zip(cells, names, strict=True)
    ]
    return bool(found) and 2 * sum(found) >= len(found)


def describing_rows(rows: Mapping[int, Sequence[str]]) -> set[int]:
    """Of rows that could be the header: units, long forms of names, and an instrument's line."""
    found = set()
    for (upper, above), (lower, below) in pairwise(rows.items()):
        are_units = 2 * sum(bool(_UNIT.fullmatch(cell)) for cell in below) > len(below)
        if are_units or _spells_out(below, above):
            found.add(lower)
        elif _spells_out(above, below) or any(map(is_number, above)):
            found.add(upper)
    return found


def starts_like_totals(table: Table) -> bool:
    """Whether the last row starts with a word such as "Total" that its column has nowhere else."""
    first = next(iter(table.columns.values()))
    word = first[-1].as_py()
    is_summary = len(table) > 2 and _SUMMARY.fullmatch(word)
    return bool(is_summary and pc.sum(pc.equal(first, word)).as_py() == 1)


def adds_up(table: Table) -> bool:
    """Whether each number in such a last row is its column's sum, mean or count."""
    first, *others = table.columns.values()
    summary = _SUMMARY.fullmatch(first[-1].as_py())
    if not (summary and summary["sum"]) and len(table) <= _FEWEST_AVERAGED:
        return False
    agreed = []
    for cells in (column.to_pandas() for column in others if is_number(column[-1].as_py())):
        numbers = pd.to_numeric(cells.str.replace(",", "."), errors="coerce")
        above, decimals = numbers[:-1], len(re.split("[.,]", cells.iloc[-1] + ".")[1])
        totals = [above.sum(), above.mean(), len(above)]
        agreed.append(np.isclose(totals, numbers.iloc[-1], atol=0.51 / 10**decimals).any())
    return bool(agreed) and all(agreed)


def _spells_out(cells: Sequence[str], names: Sequence[str]) -> bool:
    pairs = zip(cells, names, strict=True)
    return 2 * sum(len(c) > len(name) and _share_a_word(c, name) for c, name in pairs) >= len(cells)


def _share_a_word(one: str, other: str) -> bool:
    return not set(words_of(one.replace("_", " "))).isdisjoint(words_of(other.replace("_", " ")))
