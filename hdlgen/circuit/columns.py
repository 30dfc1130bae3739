"""How one column of a table reaches its ports. No column's codes depend on another column."""

import re
from collections.abc import Iterable
from typing import Any, Literal, NamedTuple

import msgspec
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from hdlgen.circuit.ranges import BIT, Range
from hdlgen.errors import InputError

Codes = NDArray[np.int64]

# A value this close to the edge of a step counts as on it, so 0.3 is three steps of 0.1.
EDGE_DECIMALS = 6
MAX_PORT_WIDTH = 48

# The numbers strictly between two ends. None leaves a side open.
Gap = tuple[float | None, float | None]


def number_text(value: float) -> str:
    """Every digit that it takes to read the value back, since a rounded threshold is another."""
    return repr(float(value) + 0.0).removesuffix(".0")


class Port(NamedTuple):
    """A port of the circuit. `domain` holds the codes that mean something; proofs cover it."""

    name: str
    domain: Range

    @property
    def span(self) -> Range:
        """Every code that the wires can carry."""
        return self.domain.full


class _Column(
    msgspec.Struct, frozen=True, kw_only=True, tag_field="kind", forbid_unknown_fields=True
):
    name: str


class _Cell(_Column, frozen=True, kw_only=True):
    """A column on one port. A missing cell sends `fill`, and sets the port `flag` if any."""

    port: str
    fill: int = 0
    flag: str | None = None

    @property
    def domain(self) -> Range:
        raise NotImplementedError

    @property
    def ports(self) -> list[Port]:
        return [Port(self.port, self.domain), *([Port(self.flag, BIT)] if self.flag else [])]

    def __post_init__(self) -> None:
        low, high = self.domain
        if not low <= self.fill <= high or self.domain.width > MAX_PORT_WIDTH:
            raise InputError(
                f"column {self.name!r}: fill {self.fill} or codes {low}..{high} are unfit"
            )

    def _with_missing(self, codes: NDArray[Any], missing: NDArray[np.bool_]) -> Codes:
        filled = np.where(missing, self.fill, codes).astype(np.int64)
        return np.column_stack([filled, missing] if self.flag else [filled])


class NumberColumn(_Cell, frozen=True, kw_only=True, tag="number"):
    """`(value - offset) / step`, rounded, and saturated to `low..high`.

    Rounding down makes code c mean "at least `offset + c * step`", so thresholds read exactly.
    Rounding to odd gives each point of a `grid` an even code of its own, and the values between
    two points the odd one, so that every comparison with a point is exact, `>` and `==` too. Point
    n, with the code 2n, is `(grid[0] + n * grid[1]) / grid[2]`, which rounds as a decimal does.

    `seen` is the range of the training values, and `whole` says that all were whole numbers. A
    guarantee would fail for the values in the `refused` gaps, so they get no prediction.
    """

    low: int
    high: int
    step: float = 1.0
    offset: float = 0.0
    rounding: Literal["down", "toward_zero", "odd"] = "down"
    seen: tuple[float, float]
    whole: bool = False
    grid: tuple[float, float, float] | None = None
    refused: tuple[Gap, ...] = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (self.step > 0 and np.isfinite([self.step, self.offset, *self.seen]).all()):
            raise InputError(f"column {self.name!r}: the step must be positive and all else finite")
        if (self.rounding == "odd") != bool(self.grid and min(self.grid[1:]) > 0):
            raise InputError(f"column {self.name!r}: rounding to odd goes with a rising grid")

    @property
    def domain(self) -> Range:
        return Range(self.low, self.high)

    @property
    def unscaled(self) -> bool:
        """Whether the port carries the value itself, as a converter would send it."""
        return self.step == 1 and self.offset == 0

    @property
    def is_whole(self) -> bool:
        """Whether proofs take it to hold whole numbers, which must then reach every code."""
        return self.whole and self.step >= 1 and not self.grid

    def steps(self, values: ArrayLike) -> NDArray[np.float64]:
        """The codes before saturation; NaN stays NaN."""
        values = np.asarray(values, np.float64)
        with np.errstate(over="ignore"):
            if self.grid:
                nearest = np.rint((values - self.offset) / (2 * self.step))
                point = self._point(nearest)
                return 2 * nearest + (values > point) - (values < point)
            scaled = np.round((values - self.offset) / self.step, EDGE_DECIMALS)
        return np.floor(scaled) if self.rounding == "down" else np.trunc(scaled)

    def _point(self, number: Any) -> Any:
        assert self.grid
        first, spacing, divisor = self.grid
        return (first + number * spacing) / divisor

    def code(self, value: float) -> int:
        return int(np.clip(self.steps(value), self.low, self.high))

    def value(self, code: int) -> float:
        """A value that has this code: its lowest one when rounding down."""
        if self.grid:
            return self._point(code / 2) + 0.0
        exact = self.offset + code * self.step
        return round(exact, EDGE_DECIMALS + 1 - int(np.floor(np.log10(self.step)))) + 0.0

    def lower_edge(self, code: int) -> tuple[float, bool]:
        """The value at which a code begins, and whether that value itself lies below it."""
        if (self.rounding == "toward_zero" and code <= 0) or (self.grid and code % 2):
            return self.value(code - 1), True
        return self.value(code), False

    def numbers(self, cells: pd.Series) -> NDArray[np.float64]:
        if cells.dtype == np.float64:
            return cells.to_numpy()
        try:
            return pd.to_numeric(cells).to_numpy(np.float64, na_value=np.nan)
        except (ValueError, TypeError) as error:
            raise InputError(f"column {self.name!r} must hold numbers: {error}") from None

    def encode(self, cells: pd.Series) -> Codes:
        steps = self.steps(self.numbers(cells))
        return self._with_missing(np.clip(steps, self.low, self.high), np.isnan(steps))


def category_text(cell: object) -> str:
    """A cell as a category's name, so that 2, 2.0 and "2" are one category."""
    if isinstance(cell, float | np.floating) and float(cell).is_integer():
        return str(int(cell))
    return str(cell)


def sentinel_column(sentinel: str) -> str | None:
    """The column of a sentinel written `COLUMN=VALUE`; None for a bare value, even `<=5`."""
    match = re.fullmatch(r"(.*[^<>=])=.*", sentinel)
    return match[1] if match else None


def sentinels(missing: Iterable[str], column: str) -> list[str]:
    """The values that stand for a missing cell in this column."""
    ours = [sentinel for sentinel in missing if sentinel_column(sentinel) in (None, column)]
    return [sentinel.removeprefix(f"{column}=") for sentinel in ours]


def sentinel_numbers(values: Iterable[str]) -> list[float]:
    numbers = (pd.to_numeric(value.replace(",", "."), errors="coerce") for value in values)
    return [float(number) for number in numbers if not np.isnan(number)]


class CategoryColumn(_Cell, frozen=True, kw_only=True, tag="category"):
    """The index into `categories`. An unseen category is missing, or the code `other` if set.

    With `refuses_others` a guarantee would fail for it, so it gets no prediction.
    """

    categories: tuple[str, ...]
    other: int | None = None
    refuses_others: bool = False

    @property
    def domain(self) -> Range:
        return Range(0, max(len(self.categories) - 1, self.other or 0))

    def indices(self, cells: pd.Series) -> Codes:
        """Each cell's category, with -1 for a missing cell and -2 for an unseen category."""
        positions, distinct = pd.factorize(cells)
        known = {category: code for code, category in enumerate(self.categories)}
        # pandas reads `true` as True, so case is forgiven unless unseen categories have a meaning.
        folded = {category.casefold(): code for category, code in known.items()}
        near = folded if len(folded) == len(known) and self.other is None else {}
        texts = map(category_text, distinct)
        codes = (known.get(text, near.get(text.strip().casefold(), -2)) for text in texts)
        return np.array([*codes, -1])[positions]

    def encode(self, cells: pd.Series) -> Codes:
        indices = self.indices(cells)
        if self.other is not None:
            indices[indices == -2] = self.other
        return self._with_missing(indices, indices < 0)


def fill_text(column: NumberColumn | CategoryColumn) -> str:
    """A value with the code that a missing cell sends."""
    if isinstance(column, NumberColumn):
        return number_text(column.value(column.fill))
    is_known = column.fill < len(column.categories)
    return column.categories[column.fill] if is_known else "none of the known categories"


def words_of(text: str) -> list[str]:
    return re.findall(r"\w+", text.lower())


class TextColumn(_Column, frozen=True, kw_only=True, tag="text"):
    """One bit for each word of a vocabulary: whether the text has it, in any case."""

    words: tuple[str, ...]
    word_ports: tuple[str, ...]

    def __post_init__(self) -> None:
        if len(self.words) != len(self.word_ports):
            raise InputError(f"column {self.name!r}: each word needs one port")

    @property
    def ports(self) -> list[Port]:
        return [Port(name, BIT) for name in self.word_ports]

    def encode(self, cells: pd.Series) -> Codes:
        known = {word: index for index, word in enumerate(self.words)}
        bits = np.zeros((len(cells), len(known)), np.int64)
        for row, cell in enumerate(cells):
            if not pd.isna(cell):
                bits[row, [known[word] for word in words_of(str(cell)) if word in known]] = 1
        return bits


Column = NumberColumn | CategoryColumn | TextColumn
