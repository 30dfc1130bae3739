"""A network's features as sums of wires: a port and its flag, or else the output of a lookup."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hdlgen.circuit import Builder, Encoding, NumberColumn
from hdlgen.importers.cascades import CascadeBuilder
from hdlgen.importers.features import Cells, Feature, Floats, by_column
from hdlgen.importers.ports import Ports

# A feature that is no straight line is looked up, and a table doubles with each bit.
WIDEST_LOOKUP = 10
SAMPLED_CODES, PIXEL_CODES = 4096, 64


@dataclass(frozen=True)
class LinearForm:
    """A real number in the circuit: a constant plus a weighted sum of wires."""

    constant: float
    terms: Mapping[int, float]


class FeatureWires:
    """Sets the ports' fills, and then gives each feature a form. `loose_fills` are inexact."""

    def __init__(self, ports: Ports, features: Sequence[Feature]) -> None:
        self.ports, self.straight = ports, dict[Feature, LinearForm | None]()
        self.loose_fills = [
            name
            for name, readers in by_column(features).items()
            if _set_fill(ports, name, readers) and not ports.columns[name].flag
        ]

    @cached_property
    def encoding(self) -> Encoding:
        return self.ports.builder().encoding

    def forms(self, builder: Builder, features: Sequence[Feature], bits: int) -> list[LinearForm]:
        """This adds any lookups to the circuit, with values of about `bits` bits."""
        for feature in features:
            if feature not in self.straight:
                self.straight[feature] = _straight(self.ports, self.encoding, feature)
        lookups = CascadeBuilder(builder)
        forms = [self.straight[f] or _looked_up(self.ports, lookups, f, bits) for f in features]
        lookups.add("features")
        return forms


def line_of(feature: Feature, points: Floats) -> tuple[float, float] | None:
    """The slope and intercept of a feature that is a straight line through these rising points."""
    values = feature.read(points)
    if not np.isfinite(values).all():
        return None
    slope = (values[-1] - values[0]) / ((points[-1] - points[0]) or 1.0)
    intercept = values[0] - slope * points[0]
    rounding = 1e-6 * (np.abs(values).max() + np.abs(slope * points).max())
    is_straight = np.abs(slope * points + intercept - values).max() <= rounding
    return (float(slope), float(intercept)) if is_straight else None


def _sampled_codes(ports: Ports, name: str, most: int = SAMPLED_CODES) -> NDArray[np.int64]:
    low, high = ports.columns[name].domain
    return np.linspace(low, high, min(high - low + 1, most)).round().astype(np.int64)


def _set_fill(ports: Ports, name: str, features: Sequence[Feature]) -> bool:
    """Make the fill the code nearest to what an imputer gives, and say if it still differs."""
    wanted = np.array([feature.read(ports.missing(name)) for feature in features])
    if not np.isfinite(wanted).all():
        return False
    codes = _sampled_codes(ports, name)
    cells = ports.representatives(name, codes)
    distances = np.abs([feature.read(cells) for feature in features] - wanted).sum(axis=0)
    ports.set_fill(name, codes[np.nan_to_num(distances, nan=np.inf).argmin()])
    return not (distances == 0).any()


def _straight(ports: Ports, encoding: Encoding, feature: Feature) -> LinearForm | None:
    column, profile = ports.columns[feature.column], ports.profiles[feature.column]
    if not isinstance(column, NumberColumn):
        return None
    # An image has too many pixels to try every code of each, and a curve shows on a few.
    codes = _sampled_codes(ports, column.name, PIXEL_CODES if profile.shared else SAMPLED_CODES)
    sampled = ports.representatives(column.name, codes)
    if not (line := line_of(feature, np.union1d(profile.values, sampled))):
        return None
    # A code stands for the middle of the values that it is given to.
    grid = 0.0 if profile.decimals is None else 10.0**-profile.decimals
    grid = min(grid, column.step)
    first = np.ceil(column.offset / grid - 1e-3) * grid if grid else column.offset
    middle = column.offset if column.grid else first + (column.step - grid) / 2
    slope, constant = line[0] * column.step, line[0] * middle + line[1]
    terms = {encoding.wires[column.port]: slope}
    if column.flag and np.isfinite(missing := feature.read(ports.missing(column.name))[0]):
        terms[encoding.wires[column.flag]] = missing - (constant + slope * column.fill)
    return LinearForm(constant, terms)


def _looked_up(ports: Ports, lookups: CascadeBuilder, feature: Feature, bits: int) -> LinearForm:
    name, missing = feature.column, ports.missing(feature.column)
    cells = np.concatenate([ports.representatives(name, _sampled_codes(ports, name)), missing])
    levels = feature.read(np.concatenate([cells, pd.unique(ports.profiles[name].cells)]))
    levels = np.unique(levels[np.isfinite(levels)])
    lowest, span = levels[0], levels[-1] - levels[0]
    step = np.diff(levels).min(initial=span or 1.0)
    is_regular = np.allclose((levels - lowest) / step, np.round((levels - lowest) / step))
    if not is_regular or span / step > 1 << WIDEST_LOOKUP:
        step = span / ((1 << min(bits + 2, WIDEST_LOOKUP)) - 1)

    def level(cells: Cells) -> NDArray[np.int64]:
        values = np.clip(np.nan_to_num(feature.read(cells) - lowest), 0, span)
        return np.round(values / step).astype(np.int64)[None]

    starts = ports.runs(name, level)
    values = level(ports.representatives(name, starts))[0].tolist()
    wire = len(lookups.builder.ranges) + len(lookups.trees)
    lookups.column_lookup(ports.columns[name], starts.tolist(), values, int(level(missing)[0, 0]))
    return LinearForm(lowest, {wire: step})
