"""The ports of a converted model, and which cell each of their codes stands for.

A model's tests and features are worked out on those cells, by the steps that the library takes.
So a threshold, a scaler and a rounding to float32 all pass through the column's own encoder.
"""

import dataclasses
import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from msgspec.structs import replace
from numpy.typing import NDArray

from hdlgen.circuit import Builder, CategoryColumn, Codes, Encoding, NumberColumn, Output, Range
from hdlgen.circuit.columns import category_text
from hdlgen.data.encoders import (
    WIDEST_UNSCALED,
    Edges,
    Ranges,
    fit_encoding,
    number_column_over,
    round_step,
)
from hdlgen.importers.features import CategoryFinder, Cells, Feature, Floats, by_column, cells_of
from hdlgen.importers.model import Model
from hdlgen.importers.network import Network

MOST_DECIMALS = 6
# A port with more codes than this is sampled, and then bisected where the samples differ.
SAMPLED_CODES = 2048
POOLED_VALUES = 1024


def decimals_of(values: Floats) -> int | None:
    """How many decimals the values were written with, if few. They may have become float32."""
    for decimals in range(MOST_DECIMALS + 1):
        rounded = np.round(values, decimals)
        if ((rounded == values) | (rounded.astype(np.float32) == values)).all():
            # A float32 of seven digits is always near some decimal, so that shows nothing.
            by_chance = np.abs(values).max(initial=0) * 10**decimals > 1e6
            return None if by_chance and (rounded != values).any() else decimals
    return None


@dataclass(frozen=True)
class ColumnProfile:
    """One column's calibration cells, the features that read it, and their thresholds.

    `members` are the values that trees test for as categories. The pixels of an image's channel
    are all encoded alike, by the profile that they have `shared`. A signal's port is `fixed`.
    """

    cells: Cells
    features: Sequence[Feature]
    thresholds: Floats
    members: frozenset[int] = frozenset()
    shared: "ColumnProfile | None" = None
    fixed: NumberColumn | None = None

    @cached_property
    def categories(self) -> tuple[Any, ...]:
        return max((feature.categories for feature in self.features), key=len, default=())

    def typed(self) -> "ColumnProfile":
        """As text if the model knows words here, though these cells are all numbers or missing."""
        numbers = CategoryFinder(self.categories).by_number
        if self.cells.dtype == object or len(numbers) == len(self.categories):
            return self
        texts = pd.Series(self.cells).map(category_text, na_action="ignore")
        return ColumnProfile(
            texts.to_numpy(object, na_value=np.nan), self.features, self.thresholds
        )

    @cached_property
    def values(self) -> Floats:
        """The numbers that the port must carry, in order."""
        if self.shared:
            return self.shared.values
        named = [*CategoryFinder(self.categories).by_number, *self.members]
        values = np.concatenate([self.cells[np.isfinite(self.cells)], named])
        return np.sort(values) if len(values) else np.zeros(1)

    @cached_property
    def decimals(self) -> int | None:
        return self.shared.decimals if self.shared else decimals_of(np.unique(self.values))

    @cached_property
    def is_unscaled(self) -> bool:
        low, high = self.values[[0, -1]]
        return bool(self.decimals == 0 and low >= 0 and high < 1 << WIDEST_UNSCALED)

    @cached_property
    def is_category(self) -> bool:
        if self.cells.dtype == object or self.fixed:
            return not self.fixed
        # An imputer's indicator can read the column too, and tells only missing from present.
        pair = np.resize(self.values[[0, -1]], 2)
        only_named = all(f.categories or np.ptp(f.read(pair)) == 0 for f in self.features)
        return bool(self.categories) and only_named and not self.is_unscaled

    @property
    def is_scaled(self) -> bool:
        return not (self.is_category or self.is_unscaled or self.fixed)

    @property
    def needs_flag(self) -> bool:
        is_expected = not self.fixed and any(f.expects_missing for f in self.features)
        return is_expected or bool(pd.isna(self.cells).any())

    def number_column(self, name: str, port: str, bits: int) -> NumberColumn:
        if self.fixed:
            return self.fixed
        if self.is_unscaled:
            # An unseen category must not saturate into a known one, at either end.
            is_open = bool(
                self.members or any(f.categories and not f.strict for f in self.features)
            )
            codes = Range(0, int(self.values[-1]) + is_open).full
            column = number_column_over(name, port, self.values, codes)
            return (
                replace(column, refused=((None, 0.0),))
                if is_open and not self.values[0]
                else column
            )
        # Unseen rows reach further than these do, so leave room on both sides.
        low, high = self.values[[0, -1]]
        room = (high - low) / 4 or abs(low) or 1.0
        high = max(high + room, self.thresholds.max(initial=high) + room / 8)
        lowest = min(low - room, self.thresholds.min(initial=low) - room / 8)
        low = max(lowest, 0) if min(low, self.thresholds.min(initial=low)) >= 0 else lowest
        grid = 0.0 if self.decimals is None else 10.0**-self.decimals
        step = max(round_step((high - low) / ((1 << bits) - 1)), round(grid, MOST_DECIMALS))
        offset = math.floor(low / step) * step
        if self.decimals and (np.round(self.values, self.decimals) != self.values).any():
            offset -= grid / 2  # In float32, 123.7 lies just below 123.7.
        codes = Range(0, min(math.ceil((high - offset) / step), (1 << bits) - 1)).full
        return number_column_over(name, port, self.values, codes, step, float(f"{offset:.15g}"))

    def category_column(self, fitted: CategoryColumn) -> CategoryColumn:
        """With the model's own categories, and a code for all others unless it rejects those."""
        if not self.categories:
            return fitted
        # A file may have given the category "01" as the number 1.
        finder = CategoryFinder(self.categories)
        named = finder.by_text if self.cells.dtype == object else finder.by_number
        names = tuple(map(category_text, named))
        is_strict = any(feature.strict for feature in self.features)
        return replace(fitted, categories=names, fill=0, other=None if is_strict else len(names))

    def representatives(self, column: NumberColumn | CategoryColumn, codes: Codes) -> Cells:
        """The cell that each code stands for.

        A step of a scaled column stands for the middle calibration value in it. Failing that it
        stands for a threshold in it, or for its top, as rows often lie on a threshold.
        """
        if isinstance(column, CategoryColumn):
            if self.cells.dtype == object:
                return np.array([*column.categories, "\0other"], object)[codes]
            return np.array([*map(float, column.categories), self.values[-1] + 1])[codes]
        edges = column.offset + (codes + 1) * column.step
        if self.decimals is None:
            # Where a column is rounded to odd, an even code has just one value.
            cells = edges - column.step * np.where(codes % 2 | (not column.grid), 1e-5, 1)
        else:
            scale = 10.0**self.decimals
            cells = (np.ceil(edges * scale - 1e-3) - 1) / scale
            cells = _median_by_code(np.round(self.thresholds, self.decimals), column, codes, cells)
        return _median_by_code(self.values, column, codes, cells)


def _median_by_code(values: Floats, column: NumberColumn, codes: Codes, others: Floats) -> Floats:
    """For each code, the middle of the rising values that have it, or else the other one."""
    if not len(values):
        return others
    steps = column.steps(values)
    first, last = np.searchsorted(steps, codes), np.searchsorted(steps, codes, "right")
    return np.where(first < last, values[(first + last - 1) // 2], others)


def profiles_of(
    model: Model, rows: pd.DataFrame, fixed: Encoding | None = None
) -> dict[str, ColumnProfile]:
    thresholds: dict[str, Floats] = {}
    for index, numbers in model.core.thresholds():
        feature = model.features[index]
        # A huge threshold only parts missing cells from the rest.
        if feature.plain:
            known = thresholds.get(feature.column, np.zeros(0))
            thresholds[feature.column] = np.union1d(known, numbers[np.abs(numbers) < 1e30])
    members = defaultdict[str, set[int]](set)
    for index, categories in model.core.members():
        if model.features[index].plain:
            members[model.features[index].column].update(categories)
    readers = by_column(model.features)
    profiles = {
        name: ColumnProfile(
            cells_of(column),
            readers.get(name, []),
            thresholds.get(name, np.zeros(0)),
            frozenset(members[name]),
        ).typed()
        for name, column in rows.items()
    }
    for column in fixed.columns if fixed else ():
        assert isinstance(column, NumberColumn)
        profiles[column.name] = dataclasses.replace(profiles[column.name], fixed=column)
    for names in model.core.pixel_groups() if isinstance(model.core, Network) else ():
        if all(profiles[name].cells.dtype != object for name in names):
            shared = _pooled([profiles[name] for name in names])
            profiles |= {name: dataclasses.replace(profiles[name], shared=shared) for name in names}
    return profiles


def _pooled(profiles: Sequence[ColumnProfile]) -> ColumnProfile:
    """A profile of few cells, with the ends and the decimals of all of these columns' values."""
    values = np.unique(np.concatenate([pd.unique(profile.cells) for profile in profiles]))
    values = values[np.isfinite(values)]
    few = values[np.linspace(0, len(values) - 1, min(len(values), POOLED_VALUES)).astype(int)]
    longest = [values[np.round(values, places) != values][:1] for places in range(MOST_DECIMALS)]
    return ColumnProfile(np.concatenate([few, *longest]), [], np.zeros(0))


class Ports:
    """An encoding in which the scaled columns take up to `bits` bits."""

    def __init__(
        self,
        profiles: Mapping[str, ColumnProfile],
        bits: int,
        ranges: Ranges,
        output: Output,
        edges: Edges | None = None,
    ) -> None:
        self.profiles = profiles
        typed = {
            name: pd.Series(profile.cells, dtype=object if profile.is_category else float)
            for name, profile in profiles.items()
        }
        encoding = fit_encoding(
            pd.DataFrame(typed),
            ranges=ranges,
            edges=edges,
            flagged={name for name, profile in profiles.items() if profile.needs_flag},
            number_column=lambda name, port, _: profiles[name].number_column(name, port, bits),
            output_port=output.port,
        )
        self.columns: dict[str, NumberColumn | CategoryColumn] = {}
        for column in encoding.columns:
            if isinstance(column, CategoryColumn):
                self.columns[column.name] = profiles[column.name].category_column(column)
            elif isinstance(column, NumberColumn):
                self.columns[column.name] = column

    def set_fill(self, name: str, code: int) -> None:
        self.columns[name] = replace(self.columns[name], fill=int(code))

    def builder(self) -> Builder:
        return Builder(Encoding(tuple(self.columns.values())))

    def representatives(self, name: str, codes: Codes) -> Cells:
        return self.profiles[name].representatives(self.columns[name], codes)

    def missing(self, name: str) -> Cells:
        """A missing cell of this column."""
        return np.array([np.nan], self.profiles[name].cells.dtype)

    def quantised(self, rows: pd.DataFrame) -> dict[str, Cells]:
        """The rows as the circuit sees them, after the encoder has rounded them."""
        seen = {}
        for name, column in self.columns.items():
            codes = column.encode(rows[name])
            cells = self.representatives(name, codes[:, 0])
            seen[name] = np.where(codes[:, 1], self.missing(name), cells) if column.flag else cells
        return seen

    def runs(self, name: str, key: Callable[[Cells], NDArray[Any]]) -> Codes:
        """The first code of each run of codes whose cells have the same column of `key`."""
        column = self.columns[name]
        low, high = column.domain
        codes = np.linspace(low, high, min(high - low + 1, SAMPLED_CODES)).round().astype(np.int64)
        if isinstance(column, NumberColumn):
            # A category or an imputer's mark is a run of one code, which sampling would miss.
            known = np.clip(column.steps(np.append(self.profiles[name].values, 0)), low, high)
            codes = np.union1d(codes, known.astype(np.int64))
        else:
            codes = np.arange(low, high + 1)
        while True:
            keys = key(self.representatives(name, codes))
            changes = (keys[:, 1:] != keys[:, :-1]).any(axis=0)
            gaps = np.flatnonzero(changes & (np.diff(codes) > 1))
            if not len(gaps):
                return codes[np.append(True, changes)]
            codes = np.insert(codes, gaps + 1, (codes[gaps] + codes[gaps + 1]) // 2)
