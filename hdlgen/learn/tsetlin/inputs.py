"""From tables, text and images to the bits that a machine reads. Each bit is a test, in gates."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import msgspec
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hdlgen.circuit import Builder, Codes, Encoding
from hdlgen.circuit.columns import CategoryColumn, Column, NumberColumn, TextColumn
from hdlgen.circuit.ranges import BIT
from hdlgen.data.encoders import Edges, Ranges, fit_encoding, text_column
from hdlgen.errors import InputError, option
from hdlgen.learn.binarize import (
    Binarizer,
    ColumnTest,
    add_tests,
    near_quantiles,
    roundest_threshold,
)
from hdlgen.learn.settings import require_count
from hdlgen.learn.tsetlin.patches import Geometry
from hdlgen.learn.tsetlin.settings import VOCABULARY, Kind, require_memory
from hdlgen.learn.tsetlin.simd import Words
from hdlgen.progress import log

TABLE_LEVELS = 16
MOST_CATEGORIES = 256
# The paper's one test of a grey pixel: above 75 of 255.
GREY_THRESHOLD = 75 / 255
CODES_AT_ONCE = 1 << 24

Check = ColumnTest  # released pickles have this name, and "checks" for `Inputs.tests`


@dataclass(frozen=True)
class Inputs:
    """An encoding, the tests on its ports, and how their bits lie for the machine."""

    encoding: Encoding
    tests: tuple[ColumnTest, ...]
    geometry: Geometry

    @property
    def levels(self) -> int:
        """The number of tests on each value of an image."""
        return len(self.tests) // len(self.encoding.ports)

    @property
    def kind(self) -> Kind:
        if self.encoding.image:
            return "patches" if self.geometry.slides else "images"
        return "text" if any(isinstance(c, TextColumn) for c in self.encoding.columns) else "table"

    def bits(self, codes: Codes) -> NDArray[np.bool_]:
        """The tests' results, by row and test."""
        wires, limits, exact = np.array(self.tests).T
        read = codes.T[wires]
        passed = read >= limits[:, None]
        passed[exact == 1] = read[exact == 1] == limits[exact == 1, None]
        return np.ascontiguousarray(passed.T)

    def chunks(self, rows: Any) -> Iterator[NDArray[np.bool_]]:
        frame = self.encoding.frame(rows)
        size = max(1, CODES_AT_ONCE // len(self.tests))
        for start in range(0, len(frame) or 1, size):
            yield self.bits(self.encoding.encode(frame[start : start + size]))

    def pack(self, rows: Any) -> Words:
        """Raw rows as the machine reads them."""
        what = f"{len(rows):,} rows of {len(self.tests):,} bits"
        require_memory(len(rows) * len(self.tests) // 4, what, "use fewer rows, levels or words")
        return np.concatenate([self.geometry.pack(bits) for bits in self.chunks(rows)])

    def add_bits(self, builder: Builder, wanted: Sequence[int]) -> list[int]:
        """Add the blocks of these tests, and return their wires. A one-bit port needs none."""
        tests = [self.tests[index] for index in wanted]
        built = [t for t in tests if t.equals or (builder.ranges[t.port], t.code) != (BIT, 1)]
        wires = dict(zip(built, add_tests(builder, built), strict=True))
        return [wires.get(test, test.port) for test in tests]

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(("tests" if k == "checks" else k, v) for k, v in state.items())


def fit_inputs(
    features: pd.DataFrame,
    *,
    image: tuple[int, int, int] | None = None,
    patch: Sequence[int] | int | None = None,
    levels: int | None = None,
    text: Sequence[str] | str = (),
    vocabulary: int = VOCABULARY,
    ranges: Ranges | None = None,
    edges: Edges | None = None,
    output_port: str = "label",
    round_cuts: bool = False,
) -> Inputs:
    """Choose the ports and tests. `round_cuts` moves a pixel's thresholds to cheaper ones."""
    names = [text] if isinstance(text, str) else list(text)
    if vocabulary != VOCABULARY and not names:
        limit, text = option("vocabulary"), option("text")
        raise InputError(f"{limit} limits the words of a text column; name one with {text}")
    if ranged := [name for name in names if name in (ranges or ())]:
        raise InputError(f"{option('ranges')} needs numbers, but column {ranged[0]!r} holds text")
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
        return _table_inputs(fit(edges=edges), features, levels or TABLE_LEVELS)
    if names:
        raise InputError(
            f"these rows are images, so no column holds text; leave {option('text')} out"
        )
    window = _window(patch, image)
    pixel = _pixel_column(features)
    if ranges and not pixel.unscaled:
        raise InputError(
            f"these images are scaled, all pixels alike, so none can take {option('ranges')}; "
            "leave it out, or give the pixels as whole numbers from 0 to 65,535"
        )
    encoding = fit(
        number_column=lambda name, port, _: msgspec.structs.replace(pixel, name=name, port=port),
        flagged=(),
        image=image,
    )
    cuts = _pixel_cuts(pixel, levels or _pixel_levels(*image), round_cuts)
    tests = tuple(ColumnTest(wire, cut) for wire in range(len(encoding.ports)) for cut in cuts)
    return Inputs(encoding, tests, Geometry(image[0], image[1], image[2] * len(cuts), *window))


def _table_inputs(encoding: Encoding, features: pd.DataFrame, levels: int) -> Inputs:
    binarizer = Binarizer(near_quantiles, levels, MOST_CATEGORIES)
    tests: list[ColumnTest] = []
    for column in encoding.columns:
        tests += _column_tests(encoding, column, features[column.name], binarizer)
    return Inputs(encoding, tuple(tests), Geometry.flat(len(tests)))


def _column_tests(
    encoding: Encoding, column: Column, cells: pd.Series, binarizer: Binarizer
) -> list[ColumnTest]:
    bits = [ColumnTest(encoding.wires[port.name], 1) for port in column.ports]
    if isinstance(column, TextColumn) or column.domain.full == BIT:
        return bits
    if isinstance(column, CategoryColumn) and len(column.categories) > MOST_CATEGORIES:
        log.warning(
            "column %r has %d categories, and only the %d commonest are tested; "
            "if it holds sentences, name it with %s",
            *(column.name, len(column.categories), MOST_CATEGORIES, option("text")),
        )
    port, flag = bits[0].port, bits[1:]
    tests = binarizer.candidates(encoding, port, column.encode(cells.dropna())[:, 0])
    # A constant column keeps one test, so that a machine always has a bit to read.
    return (tests or [ColumnTest(port, column.domain.full.high)]) + flag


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


def _pixel_cuts(pixel: NumberColumn, levels: int, round_cuts: bool) -> list[int]:
    low, high = map(pixel.code, pixel.seen)
    levels = min(levels, max(1, high - low))
    shares = [GREY_THRESHOLD] if levels == 1 else np.arange(1, levels + 1) / (levels + 1)
    cuts = [low + int(share * (high - low) + 1e-9) + 1 for share in shares]
    slack = round_cuts * (high - low) // (4 * (levels + 1))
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
