"""Sort rows into subgroups: by a column's values, by bands of a number, or by several at once."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hdlgen.analysis.tables import GivenRows
from hdlgen.circuit.columns import category_text, number_text
from hdlgen.errors import InputError, listed, option

MOST_SUBGROUPS = 200
NO_VALUE = "(missing)"


def groupings(rows: GivenRows, by: Any) -> dict[str, pd.Series]:
    """Each row's level in each grouping, as ordered categories, by the grouping's name.

    `by` is `COLUMN`, `COLUMN:CUT,CUT`, a value for each row, or a list of any of those.
    """
    if by is None:
        return {}
    is_several = isinstance(by, list | tuple) and not (
        len(by) == len(rows.features)
        and all(np.isscalar(v) or v is None for v in by)
        and not all(isinstance(v, str) and rows.has(v.split(":")[0]) for v in by)
    )
    found: dict[str, pd.Series] = {}
    for given in by if is_several else [by]:
        name, levels = _grouping(rows, given)
        if name in found:
            raise InputError(f"{option('by')} names {name!r} twice; give it once")
        found[name] = levels
    return found


def subgroups(levels: dict[str, pd.Series]) -> dict[tuple[str, ...], NDArray[np.int64]]:
    """The positions of the rows of each combination of levels that occurs, in their order."""
    codes = np.column_stack([column.cat.codes for column in levels.values()])
    present, places = np.unique(codes, axis=0, return_inverse=True)
    if len(present) > MOST_SUBGROUPS:
        raise InputError(
            f"{option('by')} {listed(levels)} has {len(present):,} values, beyond the limit of "
            f"{MOST_SUBGROUPS}; sort a number into bands, as in age:65,80"
        )
    names = [column.cat.categories for column in levels.values()]
    return {
        tuple(own[code] for own, code in zip(names, row, strict=True)): np.flatnonzero(places == at)
        for at, row in enumerate(present)
    }


def _grouping(rows: GivenRows, given: Any) -> tuple[str, pd.Series]:
    if isinstance(given, str) and ":" in given and not rows.has(given):
        name, cuts = given.rsplit(":", 1)
        return name, _bands(rows.column(name, "by"), name, _cuts(given, cuts))
    name = given if isinstance(given, str) else str(getattr(given, "name", None) or "subgroup")
    cells = rows.column(given, "by").astype(object).fillna(NO_VALUE)
    order = pd.Index(sorted(cells.unique(), key=lambda value: (value == NO_VALUE, value)))
    if isinstance(kind := getattr(given, "dtype", None), pd.CategoricalDtype):  # as from pd.cut
        named = [*map(category_text, kind.categories), NO_VALUE]
        return name, cells.astype(pd.CategoricalDtype(list(dict.fromkeys(named))))
    by_number = pd.Series(pd.to_numeric(order, errors="coerce"), order).sort_values(kind="stable")
    return name, cells.astype(pd.CategoricalDtype(by_number.index))


def _cuts(given: str, text: str) -> list[float]:
    cuts = [float(pd.to_numeric(cut.strip(), errors="coerce")) for cut in text.split(",")]
    if not np.isfinite(cuts).all() or any(low >= high for low, high in pairwise(cuts)):
        raise InputError(
            f"{option('by', given)} must be a column, or one with rising numbers, as in age:65,80"
        )
    return cuts


def _bands(cells: pd.Series, name: str, cuts: Sequence[float]) -> pd.Series:
    numbers = pd.to_numeric(cells, errors="coerce").to_numpy(np.float64)
    if len(words := cells[np.isnan(numbers)].dropna().unique()):
        raise InputError(f"bands need numbers, but column {name!r} holds {listed(words, 3)}")
    edges = list(map(number_text, cuts))
    inner = (f"{low} to below {high}" for low, high in pairwise(edges))
    names = [f"below {edges[0]}", *inner, f"{edges[-1]} or more", NO_VALUE]
    codes = np.where(np.isnan(numbers), len(names) - 1, np.searchsorted(cuts, numbers, "right"))
    return pd.Series(pd.Categorical.from_codes(codes, names), cells.index)
