"""Fit an encoding to training rows."""

import math
from collections import Counter
from collections.abc import Callable, Collection, Mapping
from numbers import Real

import msgspec
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hdlgen.circuit import CategoryColumn, Column, Encoding, NumberColumn, Range, TextColumn
from hdlgen.circuit.columns import MAX_PORT_WIDTH, category_text, words_of
from hdlgen.circuit.names import PortNamer
from hdlgen.errors import InputError, option, unknown_name

Ranges = Mapping[str, tuple[int, int]]
Numbers = NDArray[np.float64]

WIDEST_UNSCALED = 16


def fit_encoding(
    features: pd.DataFrame,
    *,
    bits: int = 8,
    ranges: Ranges | None = None,
    flagged: Collection[str] | None = None,
    number_column: Callable[[str, str, Numbers], NumberColumn] | None = None,
    texts: Mapping[str, Callable[[pd.Series, PortNamer], TextColumn]] | None = None,
    output_port: str = "label",
    image: tuple[int, int, int] | None = None,
) -> Encoding:
    """Give each column its ports.

    Whole numbers that a converter could send go unchanged, as do columns with stated `ranges`;
    other numbers are scaled into `bits`. `number_column(name, port, values)` replaces that rule,
    and `texts` fits the named columns as text. A column gets a flag if it has missing cells, or
    exactly if it is in `flagged` when that is given.
    """
    ranges, texts = ranges or {}, texts or {}
    for name in [*ranges, *texts]:
        if name not in features:
            raise unknown_name("column", name, features.columns)
    namer = PortNamer(features.columns, outputs={"label", output_port})
    columns: list[Column] = []
    for name, cells in features.items():
        if name in texts:
            columns.append(texts[name](cells, namer))
            continue
        port = namer.column(name)
        needs_flag = cells.isna().any() if flagged is None else name in flagged
        flag = namer.extra(f"{port}_missing") if needs_flag else None
        if not pd.api.types.is_numeric_dtype(cells):
            if name in ranges:
                raise InputError(
                    f"{option('ranges')} needs numbers, but column {name!r} holds categories"
                )
            columns.append(_category_column(name, port, flag, cells))
            continue
        values = cells.to_numpy(np.float64, na_value=np.nan)
        values = values[np.isfinite(values)]
        values = values if len(values) else np.zeros(1)
        if name in ranges:
            column = _stated_column(name, port, values, ranges[name])
        elif number_column:
            column = number_column(name, port, values)
        else:
            column = _plain_column(name, port, values, bits)
        fill = column.code(np.quantile(values, 0.5, method="lower"))
        columns.append(msgspec.structs.replace(column, fill=fill, flag=flag))
    return Encoding(tuple(columns), image)


def number_column_over(
    name: str, port: str, values: Numbers, codes: Range, step: float = 1.0, offset: float = 0.0
) -> NumberColumn:
    """A column with these codes and this scale, and the values' range as `seen`."""
    return NumberColumn(
        name=name,
        port=port,
        low=codes.low,
        high=codes.high,
        fill=codes.low,
        step=step,
        offset=offset,
        seen=(float(values.min()), float(values.max())),
        whole=bool((values % 1 == 0).all()),
    )


def text_column(vocabulary: int, cells: pd.Series, namer: PortNamer) -> TextColumn:
    """The words that are in most rows. One that is in a single row teaches nothing general."""
    counts = Counter(word for cell in cells.dropna() for word in set(words_of(str(cell))))
    if not counts:
        raise InputError(f"the text column {cells.name!r} holds no words")
    ranked = sorted(counts, key=lambda word: (-counts[word], word))
    words = sorted(([word for word in ranked if counts[word] > 1] or ranked)[:vocabulary])
    ports = tuple(namer.extra(f"{cells.name}_{word}") for word in words)
    return TextColumn(name=str(cells.name), words=tuple(words), word_ports=ports)


def _category_column(name: str, port: str, flag: str | None, cells: pd.Series) -> CategoryColumn:
    counts = cells.value_counts().rename(category_text).groupby(level=0).sum().sort_index()
    counts = counts[counts > 0]
    fill = int(counts.argmax()) if len(counts) else 0
    return CategoryColumn(
        name=name, port=port, categories=tuple(counts.index), fill=fill, flag=flag
    )


def _stated_column(name: str, port: str, values: Numbers, ends: tuple[int, int]) -> NumberColumn:
    if np.shape(ends) != (2,) or not all(isinstance(end, Real) and end % 1 == 0 for end in ends):
        raise InputError(f"the range of {name!r} is {ends!r}, but must be two whole numbers")
    codes = Range(*map(int, ends))  # X.min() and X.max() give NumPy's integers, or floats
    if codes.low >= codes.high or codes.width > MAX_PORT_WIDTH:
        raise InputError(
            f"{option('ranges')} {name}={codes.low}:{codes.high} must rise from LOW to HIGH "
            f"and fit {MAX_PORT_WIDTH} bits"
        )
    if (values % 1 != 0).any():
        raise InputError(
            f"{option('ranges')} gives a converter's codes, but column {name!r} holds fractions "
            f"such as {values[values % 1 != 0][0]:g}; record the codes, or leave it out"
        )
    return number_column_over(name, port, values, codes)


def _plain_column(name: str, port: str, values: Numbers, bits: int) -> NumberColumn:
    whole = bool((values % 1 == 0).all())
    if whole and values.min() >= 0 and values.max() < 1 << WIDEST_UNSCALED:
        return number_column_over(name, port, values, Range(0, int(values.max())).full)
    low, high = _inlier_range(values)
    step = round_step((high - low) / ((1 << bits) - 2) or abs(low) / (1 << bits) or 1.0)
    if whole:
        step = max(step, 1.0)
    offset = float(f"{math.floor(round(low / step, 6)) * step:.15g}")
    codes = Range(0, min(int((values.max() - offset) / step + 1e-6), (1 << bits) - 1)).full
    return number_column_over(name, port, values, codes, step, offset)


def _inlier_range(values: Numbers) -> tuple[float, float]:
    """The values' range, less any few outliers that would cost the rest their resolution."""
    low, high = np.quantile(values, [0.005, 0.995])
    reach = (high - low) / 4 or np.inf
    return float(max(values.min(), low - reach)), float(min(values.max(), high + reach))


def round_step(least: float) -> float:
    """The next of 1, 2 or 5 times a power of ten from here up, so that thresholds read well."""
    exponent = math.floor(math.log10(least))
    return next(s for m in (1, 2, 5, 10) if (s := float(f"{m}e{exponent}")) >= least)
