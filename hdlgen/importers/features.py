"""A model's input features, each a function of one column of the table."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import DTypeLike, NDArray

from hdlgen.circuit.columns import category_text
from hdlgen.data.arrays import NUMBER_KINDS
from hdlgen.errors import InputError

if TYPE_CHECKING:
    from hdlgen.importers.tensors import Tensor

Floats = NDArray[np.float64]
# One column's cells: floats, or objects if it holds text. A missing cell is NaN in both.
Cells = NDArray[Any]
Step = Callable[[Cells], Cells]

TRUTHS = {"false": 0.0, "true": 1.0}


def cells_of(column: pd.Series) -> Cells:
    if isinstance(column.dtype, pd.CategoricalDtype) or column.dtype == object:
        column = column.astype(object)
    if pd.api.types.infer_dtype(column) in NUMBER_KINDS:
        return np.asarray(column.to_numpy(np.float64, na_value=np.nan))
    return np.asarray(column.to_numpy(object, na_value=np.nan))


@dataclass(frozen=True)
class Feature:
    """A column, and the steps that the model's preprocessing takes it through.

    `categories` are the cells that those steps know by name, and `strict` says that the library
    rejects any other. `plain` says that the steps so far leave a cell's value alone.
    `expects_missing` says that the model met missing cells here when it was trained, and `blank`
    is how the library spells one in a column of text. `categorical` says that the library wants
    the column as a pandas Categorical. A feature with a `mixture`, such as a principal component,
    takes that through its steps in place of the column.
    """

    column: str
    dtype: np.dtype[Any]
    steps: tuple[Step, ...] = ()
    plain: bool = True
    categories: tuple[Any, ...] = ()
    strict: bool = False
    expects_missing: bool = False
    blank: Any = np.nan
    categorical: bool = False
    mixture: "Tensor | None" = None

    @classmethod
    def of(cls, column: pd.Series) -> "Feature":
        feature = cls(column.name, cells_of(column).dtype)
        return feature.cast(np.float32) if column.dtype == np.float32 else feature

    def read(self, cells: Cells) -> Floats:
        with np.errstate(all="ignore"):
            for step in self.steps:
                cells = step(cells)
        return cells.astype(np.float64)

    def then(self, step: Step, *, plain: bool = False) -> "Feature":
        """This feature after one more step, which is `plain` if it changes no ordinary cell."""
        dtype = step(np.empty(0, self.dtype)).dtype
        return replace(self, steps=(*self.steps, step), dtype=dtype, plain=self.plain and plain)

    def cast(self, dtype: DTypeLike) -> "Feature":
        """As floats of this width. Rounding to float32 decides a row that is on a threshold."""
        if self.dtype == object:
            raise InputError(
                f"column {self.column!r} holds text, but the model reads it as a number; give the "
                "column as the model saw it, or put its encoder and the model in one Pipeline"
            )
        if self.dtype == dtype:
            return self
        return self.then(_cast_to(np.dtype(dtype)), plain=True)

    def apply(self, operation: np.ufunc, operand: Any) -> "Feature":
        """Arithmetic with a constant, as it goes in place: the result keeps the feature's width."""
        number = self.cast(np.float64) if self.dtype == object else self
        return number.then(lambda cells: operation(cells, operand).astype(cells.dtype))

    def is_marked(self, marker: Any) -> "Feature":
        """1 where a cell holds an imputer's mark for a missing value."""
        return self.then(lambda cells: _marked(cells, marker).astype(np.float64))

    def filled(self, marker: Any, fill: Any) -> "Feature":
        def impute(cells: Cells) -> Cells:
            return np.where(_marked(cells, marker), np.array(fill, cells.dtype), cells)

        if isinstance(fill, str) and self.dtype != object:
            return self.then(lambda cells: cells.astype(object), plain=True).filled(marker, fill)
        imputed = self.then(impute, plain=True)
        return replace(imputed, blank=marker) if _is_blank(marker) else imputed

    def recoded(self, categories: Sequence[Any], values: Iterable[Any], other: Any) -> "Feature":
        """The value of each category, and `other` for any other cell. None rejects those."""
        outcomes = np.array([*values, np.nan if other is None else other], np.float64)
        finder = CategoryFinder(categories)
        feature = self.then(lambda cells: outcomes[finder.find(cells)])
        if not self.plain:
            return feature
        blanks = [category for category in categories if pd.isna(category)]
        if len(np.unique(outcomes[:-1][pd.isna(np.array(categories, object))])) > 1:
            raise InputError(
                f"the model tells None from NaN in column {self.column!r}, but a circuit has one "
                "kind of missing cell; train it with one of the two"
            )
        return replace(
            feature,
            categories=finder.named,
            strict=other is None,
            expects_missing=self.expects_missing or bool(blanks),
            blank=blanks[0] if blanks else self.blank,
        )

    def coded(self, categories: Sequence[Any]) -> "Feature":
        """The code of a pandas Categorical, in which an unseen category is a missing cell."""
        return replace(self.recoded(categories, range(len(categories)), np.nan), categorical=True)


@cache
def _cast_to(dtype: np.dtype[Any]) -> Step:
    """One step for each type, so that the members of an ensemble read equal features."""
    return lambda cells: cells.astype(dtype)


def _is_blank(marker: Any) -> bool:
    return bool(pd.isna(marker) or marker == "")


def _marked(cells: Cells, marker: Any) -> NDArray[np.bool_]:
    return np.asarray(pd.isna(cells) if _is_blank(marker) else cells == marker)


class CategoryFinder:
    """Finds cells among categories, although a file may give 2 for "2", or "True" for True."""

    def __init__(self, categories: Sequence[Any]) -> None:
        known = {at: category for at, category in enumerate(categories) if not pd.isna(category)}
        self.named = tuple(known.values())
        self.missing = next((at for at, item in enumerate(categories) if _is_blank(item)), -1)
        self.by_text = {category_text(category): at for at, category in known.items()}
        spelled = {at: TRUTHS.get(str(item).lower(), item) for at, item in known.items()}
        numbers = pd.to_numeric(pd.Series(spelled, dtype=object), errors="coerce").dropna()
        self.by_number = {float(number): at for at, number in numbers.items()}

    def find(self, cells: Cells) -> NDArray[np.int64]:
        """Each cell's place among the categories, or -1."""
        positions, distinct = pd.factorize(cells)
        if cells.dtype == object:
            places = [self.by_text.get(category_text(cell), -1) for cell in distinct]
        else:
            places = [self.by_number.get(float(cell), -1) for cell in distinct]
        return np.array([*places, self.missing])[positions]


def alike(features: Sequence[Feature]) -> list[Feature]:
    """The features as one float array holds them: in float32 only if they all are."""
    single = all(feature.dtype == np.float32 for feature in features)
    return [feature.cast(np.float32 if single else np.float64) for feature in features]


def by_column(features: Iterable[Feature]) -> dict[str, list[Feature]]:
    groups = defaultdict(list)
    for feature in features:
        groups[feature.column].append(feature)
    return dict(groups)
