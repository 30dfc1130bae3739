"""From tables, text and images to the bits that a machine reads. Each bit is a test, in gates."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import msgspec
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hdlgen.circuit import (
    Builder,
    CategoryColumn,
    Codes,
    Column,
    Encoding,
    Members,
    NumberColumn,
    Range,
    TextColumn,
    Thresholds,
)
from hdlgen.circuit.cost import roundest_threshold, threshold_cost
from hdlgen.circuit.ranges import BIT
from hdlgen.data.encoders import Ranges, fit_encoding, text_column
from hdlgen.errors import InputError
from hdlgen.learn.setting_checks import require_count
from hdlgen.learn.tsetlin.patches import Geometry
from hdlgen.learn.tsetlin.settings import VOCABULARY, Kind, require_memory
from hdlgen.learn.tsetlin.simd import Words
from hdlgen.progress import log

TABLE_LEVELS = 16
MOST_CATEGORIES = 256
# The paper's one test of a grey pixel: above 75 of 255.
INK = 75 / 255
CODES_AT_ONCE = 1 << 24


class Check(NamedTuple):
    """A bit: whether a port's code is at least `code`, or, if `exact`, equal to it."""

    wire: int
    code: int
    exact: bool = False

    def cost(self, span: Range) -> int:
        return span.width - 1 if self.exact else threshold_cost(span, self.code)


@dataclass(frozen=True)
class Inputs:
    """An encoding, the checks on its ports, and how their bits lie for the machine."""

    encoding: Encoding
    checks: tuple[Check, ...]
    geometry: Geometry

    @property
    def levels(self) -> int:
        """The number of checks on each value of an image."""
        return len(self.checks) // len(self.encoding.ports)

    @property
    def kind(self) -> Kind:
        if self.encoding.image:
            return "patches" if self.geometry.slides else "images"
        return "text" if any(isinstance(c, TextColumn) for c in self.encoding.columns) else "table"

    def bits(self, codes: Codes) -> NDArray[np.bool_]:
        """The checks' results, by row and check."""
        wires, limits, exact = np.array(self.checks).T
        read = codes.T[wires]
        passed = read >= limits[:, None]
        passed[exact == 1] = read[exact == 1] == limits[exact == 1, None]
        return np.ascontiguousarray(passed.T)

    def chunks(self, rows: Any) -> Iterator[NDArray[np.bool_]]:
        frame = self.encoding.frame(rows)
        size = max(1, CODES_AT_ONCE // len(self.checks))
        for start in range(0, len(frame) or 1, size):
            yield self.bits(self.encoding.encode(frame[start : start + size]))

    def pack(self, rows: Any) -> Words:
        """Raw rows as the machine reads them."""
        what = f"{len(rows):,} rows of {len(self.checks):,} bits"
        require_memory(len(rows) * len(self.checks) // 4, what, "use fewer rows, levels or words")
        return np.concatenate([self.geometry.pack(bits) for bits in self.chunks(rows)])

    def wire_up(self, builder: Builder, wanted: Sequence[int]) -> list[int]:
        """Add the gates of these checks, and return their wires. A one-bit port needs none."""
        checks = [self.checks[index] for index in wanted]
        exact = [check for check in checks if check.exact]
        ordered = [
            c for c in checks if not c.exact and (builder.ranges[c.wire], c.code) != (BIT, 1)
        ]
        thresholds = Thresholds(tuple(check.code for check in ordered))
        members = Members(tuple((check.code,) for check in exact))
        wires = builder.add("tests", thresholds, [check.wire for check in ordered])
        wires += builder.add("categories", members, [check.wire for check in exact])
        made = dict(zip(ordered + exact, wires, strict=True))
        return [made.get(check, check.wire) for check in checks]


def fit_inputs(
    features: pd.DataFrame,
    *,
    image: tuple[int, int, int] | None = None,
    patch: Sequence[int] | int | None = None,
    levels: int | None = None,
    text: Sequence[str] | str = (),
    vocabulary: int = VOCABULARY,
    ranges: Ranges | None = None,
    output_port: str = "label",
    frugal: bool = False,
) -> Inputs:
    """Choose the ports and checks. `frugal` moves a pixel's thresholds to cheaper ones nearby."""
    names = [text] if isinstance(text, str) else list(text)
    if vocabulary != VOCABULARY and not names:
        raise InputError("--vocabulary limits the words of a text column; name one with --text")
    if ranged := [name for name in names if name in (ranges or ())]:
        raise InputError(f"--range needs numbers, but column {ranged[0]!r} holds text")
    fit = partial(
        fit_encoding,
        features,
        ranges=ranges,
        texts=dict.fromkeys(names, partial(text_column, vocabulary)),
        output_port=output_port,
    )
    if image is None:
        if patch is not None:
            raise InputError(
                "a patch slides over images, but these rows are a table; give an array of "
                "rows x height x width (in an .npz), or leave the patch out"
            )
        return _table_inputs(fit(), features, levels or TABLE_LEVELS)
    if names:
        raise InputError("these rows are images, so no column holds text; leave --text out")
    window = _window(patch, image)
    pixel = _pixel_column(features)
    if ranges and not pixel.unscaled:
        raise InputError(
            "these images are scaled, all pixels alike, so none can take --range; leave it out, "
            "or give the pixels as whole numbers from 0 to 65,535"
        )
    encoding = fit(
        number_column=lambda name, port, _: msgspec.structs.replace(pixel, name=name, port=port),
        flagged=(),
        image=image,
    )
    cuts = _pixel_cuts(pixel, levels or _pixel_levels(*image), frugal)
    checks = tuple(Check(wire, cut) for wire in range(len(encoding.ports)) for cut in cuts)
    return Inputs(encoding, checks, Geometry(image[0], image[1], image[2] * len(cuts), *window))


def _table_inputs(encoding: Encoding, features: pd.DataFrame, levels: int) -> Inputs:
    checks: list[Check] = []
    for column in encoding.columns:
        wire = encoding.wires[column.ports[0].name]
        checks += _column_checks(column, wire, features[column.name], levels)
    return Inputs(encoding, tuple(checks), Geometry.flat(len(checks)))


def _column_checks(column: Column, wire: int, cells: pd.Series, levels: int) -> list[Check]:
    if isinstance(column, TextColumn):
        return [Check(wire + index, 1) for index in range(len(column.words))]
    flag = [Check(wire + 1, 1)] if column.flag else []
    span = column.domain.full
    if span == BIT:
        return [Check(wire, 1), *flag]
    codes = column.encode(cells.dropna())[:, 0]
    if isinstance(column, NumberColumn):
        return [Check(wire, cut) for cut in _thermometer(codes, span, levels)] + flag
    return [Check(wire, code, exact=True) for code in _common_categories(column, codes)] + flag


def _common_categories(column: CategoryColumn, codes: Codes) -> list[int]:
    if len(column.categories) > MOST_CATEGORIES:
        log.warning(
            "column %r has %d categories, and only the %d commonest are tested; "
            "if it holds sentences, name it with --text",
            *(column.name, len(column.categories), MOST_CATEGORIES),
        )
    return sorted(np.argsort(-np.bincount(codes), kind="stable")[:MOST_CATEGORIES].tolist())


def _thermometer(codes: Codes, span: Range, levels: int) -> list[int]:
    """Thresholds near evenly spaced quantiles, each the cheapest within a quarter step."""
    distinct, counts = np.unique(codes, return_counts=True)
    if len(distinct) < 2:
        return [span.high]
    # Gap g lies between distinct[g] and distinct[g + 1].
    firsts = lasts = np.arange(len(distinct) - 1)
    if len(firsts) > levels:
        # A value that many rows share counts as one level's worth, so it can't use up the others.
        below = np.cumsum(np.minimum(counts, max(1, len(codes) // levels)))
        spacing = below[-1] / (levels + 1)
        aims = spacing * np.arange(1, levels + 1)
        firsts, lasts = (
            np.abs(below[:-1] - (aims + side * spacing)[:, None]).argmin(axis=1)
            for side in (-0.25, 0.25)
        )
    gaps = zip(distinct[firsts].tolist(), distinct[lasts + 1].tolist(), strict=True)
    return sorted({roundest_threshold(span, low + 1, high) for low, high in gaps})


def _pixel_column(features: pd.DataFrame) -> NumberColumn:
    """One scale for every pixel, so that a clause means the same wherever its patch lies."""
    values = features.to_numpy().ravel(order="K")
    distinct = pd.DataFrame({"pixel": np.sort(pd.unique(values)).astype(np.float64)})
    column = fit_encoding(distinct, flagged=()).columns[0]
    assert isinstance(column, NumberColumn)
    return column


def _pixel_levels(height: int, width: int, channels: int) -> int:
    """The paper's eight for colour and one for grey; in a tiny image the shades say much more."""
    return 8 if channels > 1 else 1 if height * width > 256 else 3


def _pixel_cuts(pixel: NumberColumn, levels: int, frugal: bool) -> list[int]:
    low, high = map(pixel.code, pixel.seen)
    levels = min(levels, max(1, high - low))
    shares = [INK] if levels == 1 else np.arange(1, levels + 1) / (levels + 1)
    cuts = [low + int(share * (high - low) + 1e-9) + 1 for share in shares]
    slack = frugal * (high - low) // (4 * (levels + 1))
    return sorted({roundest_threshold(pixel.domain.full, c - slack, c + slack) for c in cuts})


def _window(patch: Sequence[int] | int | None, image: tuple[int, int, int]) -> tuple[int, int]:
    if patch is None:
        return image[0], image[1]
    sides = np.atleast_1d(patch).tolist()
    if len(sides) not in (1, 2):
        raise InputError(f"a patch is a height and a width, such as 10,10, and not {patch!r}")
    for side in sides:
        require_count("a patch's side", side)
    if sides[0] > image[0] or sides[-1] > image[1]:
        raise InputError(
            f"a patch of {sides[0]} x {sides[-1]} is larger than the {image[0]} x {image[1]} "
            "images; choose one that fits inside them"
        )
    return sides[0], sides[-1]
