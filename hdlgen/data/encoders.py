"""Fit an encoding to training rows."""

import math
from collections import Counter
from collections.abc import Callable, Collection, Mapping

import msgspec
import numpy as np
import pandas as pd

from hdlgen.circuit import CategoryColumn, Column, Encoding, NumberColumn, Range, TextColumn
from hdlgen.circuit.columns import MAX_PORT_WIDTH, category_text, words_of
from hdlgen.circuit.names import PortNamer
from hdlgen.data.scales import WIDEST_UNSCALED as WIDEST_UNSCALED
from hdlgen.data.scales import (
    Numbers,
    fitted_step,
    has_fractions,
    inlier_range,
    is_small_whole,
    with_edges,
)
from hdlgen.data.scales import round_step as round_step
from hdlgen.data.stated_ranges import Ranges as Ranges
from hdlgen.data.stated_ranges import range_text, ranges_by_column
from hdlgen.errors import InputError, option, unknown_name

# By column, the numbers with which every comparison must be exact.
Edges = Mapping[str, Collection[float]]


def fit_encoding(
    features: pd.DataFrame,
    *,
    bits: int = 8,
    ranges: Ranges | None = None,
    edges: Edges | None = None,
    flagged: Collection[str] | None = None,
    number_column: Callable[[str, str, Numbers], NumberColumn] | None = None,
    texts: Mapping[str, Callable[[pd.Series, PortNamer], TextColumn]] | None = None,
    output_port: str = "label",
    image: tuple[int, int, int] | None = None,
) -> Encoding:
    """Give each column its ports.

    Whole numbers that a converter could send go unchanged. Other numbers are scaled into `bits`,
    or into more where their values or `edges` need that, unless `ranges` states the scale.
    `number_column(name, port, values)` replaces the choice from values, and `texts` fits the named
    columns as text. A column gets a flag if it has missing cells, or exactly if it is in `flagged`
    when that is given.
    """
    ranges, edges, texts = ranges_by_column(ranges or {}, features), edges or {}, texts or {}
    for name in texts:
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
            column = _stated_column(name, port, values, ranges[name], bits, edges.get(name, ()))
        elif number_column:
            column = number_column(name, port, values)
            column = with_edges(column, edges[name]) if name in edges else column
        else:
            column = with_edges(_plain_column(name, port, values, bits), edges.get(name, ()))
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
        whole=not has_fractions(values),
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


def _stated_column(
    name: str,
    port: str,
    values: Numbers,
    ends: tuple[float, ...],
    bits: int,
    edges: Collection[float],
) -> NumberColumn:
    low, high, *steps = ends
    if steps:
        codes = Range(0, math.floor(min(round((high - low) / steps[0], 6), 2**64)))
    elif low % 1 or high % 1:
        step = fitted_step(values, low, high, bits)
        return with_edges(_scaled_column(name, port, values, step, low, high), edges)
    elif has_fractions(values):
        remedy = range_text(name, (low, high, fitted_step(values, low, high, bits)))
        raise InputError(
            f"{range_text(name, ends)} gives a converter's codes, but column {name!r} holds "
            f"fractions such as {values[values % 1 != 0][0]:g}; add a step, as in {remedy}"
        )
    else:
        codes = Range(int(low), int(high))
    if codes.width > MAX_PORT_WIDTH:
        raise InputError(f"{range_text(name, ends)} must fit {MAX_PORT_WIDTH} bits")
    if not steps:
        return number_column_over(name, port, values, codes)
    column = number_column_over(name, port, values, codes, steps[0], low)
    # The step is the user's, so only an edge that it has already can be made exact.
    on_steps = [edge for edge in edges if column.value(column.code(edge)) == edge]
    return with_edges(column, on_steps) if on_steps else column


def _plain_column(name: str, port: str, values: Numbers, bits: int) -> NumberColumn:
    if is_small_whole(values):
        return number_column_over(name, port, values, Range(0, int(values.max())).full)
    low, high = inlier_range(values)
    step = fitted_step(values, low, high, bits)
    high = min(float(values.max()), max(high, low + step * ((1 << bits) - 2)))
    return _scaled_column(name, port, values, step, low, high)


def _scaled_column(
    name: str, port: str, values: Numbers, step: float, low: float, high: float
) -> NumberColumn:
    """The offset is a multiple of the step, so that round numbers lie on the codes' edges."""
    offset = float(f"{math.floor(round(low / step, 6)) * step:.15g}")
    codes = Range(0, int((high - offset) / step + 1e-6)).full
    return number_column_over(name, port, values, codes, step, offset)
