"""Dense layers as integer sums. The preprocessing's scaling is folded into the first weights."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
from msgspec.structs import replace
from numpy.typing import NDArray

from hdlgen.circuit import (
    Builder,
    Circuit,
    ClassOutput,
    Codes,
    NumberColumn,
    Output,
    Requantise,
    WeightedSums,
)
from hdlgen.importers.cascades import CascadeBuilder
from hdlgen.importers.features import Cells, Feature, Floats, by_column
from hdlgen.importers.model import Layers, Model, decided
from hdlgen.importers.ports import Ports

Precision = Mapping[str, int]

# A feature that is no straight line is looked up, and a table doubles with each bit.
WIDEST_LOOKUP = 10


@dataclass(frozen=True)
class LinearForm:
    """A real number in the circuit: a constant plus a weighted sum of wires."""

    constant: float
    terms: Mapping[int, float]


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


class LayerLowering:
    """Circuits for a network at any precision. `probes` are the rows that it is judged on."""

    def __init__(
        self, model: Model, output: Output, ports: Callable[[int], Ports], probes: pd.DataFrame
    ) -> None:
        assert isinstance(model.core, Layers)
        self.model, self.layers, self.output = model, model.core, output
        self.ports, self.probes = ports, probes
        self.quantities = ("weights", "activations")[: len(self.layers.weights)]
        self.encoded = lru_cache(maxsize=1)(self._encoded)
        self.loose_fills: list[str] = []

    def predict(self, precision: Precision) -> NDArray[Any]:
        _, scores, output = self.assembled(precision)
        if isinstance(output, ClassOutput):
            return decided(scores.values.T)
        return output.decode(scores.values[0])

    def circuit(self, precision: Precision) -> Circuit:
        builder, scores, output = self.assembled(precision)
        result = (
            builder.decide(scores.wires) if isinstance(output, ClassOutput) else scores.wires[0]
        )
        return builder.finish("conversion", result, output)

    def assembled(self, precision: Precision) -> tuple[Builder, "_Words", Output]:
        builder, signals, codes = self.first_inputs(precision["inputs"], precision["weights"])
        wires = sorted({wire for signal in signals for wire in signal.terms})
        traced = builder.trace(codes)
        values = np.array([traced[wire] for wire in wires], np.float64)
        words = _Words(wires, values.reshape(-1, len(self.probes)))
        mixing = np.array([[signal.terms.get(w, 0.0) for w in wires] for signal in signals])
        constants = np.array([signal.constant for signal in signals])
        *hidden, last = zip(self.layers.weights, self.layers.biases, strict=True)
        for weights, biases in hidden:
            layer = _QuantisedLayer(builder, words, weights @ mixing, weights @ constants + biases)
            words, steps = layer.rectified(precision["weights"], precision["activations"])
            mixing, constants = np.diag(steps), np.zeros(len(steps))
        weights, biases = last
        if isinstance(self.output, ClassOutput) and len(weights) == 2:
            weights, biases = np.diff(weights, axis=0), np.diff(biases)
        layer = _QuantisedLayer(builder, words, weights @ mixing, weights @ constants + biases)
        return builder, *layer.scores(precision["weights"], self.output)

    def _encoded(self, bits: int) -> tuple[Ports, list[LinearForm | None], Codes]:
        """The ports with their fills, each feature that is a straight line, and the probes."""
        ports, self.loose_fills = self.ports(bits), []
        for name, features in by_column(self.model.features).items():
            if _set_fill(ports, name, features) and not ports.columns[name].flag:
                self.loose_fills.append(name)
        builder = ports.builder()
        straight = [_straight(ports, builder, feature) for feature in self.model.features]
        return ports, straight, builder.encoding.encode(self.probes)

    def first_inputs(self, input_bits: int, bits: int) -> tuple[Builder, list[LinearForm], Codes]:
        ports, straight, codes = self.encoded(input_bits)
        builder = ports.builder()
        lookups = CascadeBuilder(builder)
        signals = [
            signal or _looked_up(ports, lookups, feature, bits)
            for feature, signal in zip(self.model.features, straight, strict=True)
        ]
        lookups.add("features")
        return builder, signals, codes


def _sampled_codes(ports: Ports, name: str) -> NDArray[np.int64]:
    low, high = ports.columns[name].domain
    return np.linspace(low, high, min(high - low + 1, 4096)).round().astype(np.int64)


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


def _straight(ports: Ports, builder: Builder, feature: Feature) -> LinearForm | None:
    column, profile = ports.columns[feature.column], ports.profiles[feature.column]
    if not isinstance(column, NumberColumn):
        return None
    sampled = ports.representatives(column.name, _sampled_codes(ports, column.name))
    if not (line := line_of(feature, np.union1d(profile.values, sampled))):
        return None
    # A code stands for the middle of the values that it is given to.
    grid = 0.0 if profile.decimals is None else 10.0**-profile.decimals
    first = np.ceil(column.offset / grid - 1e-3) * grid if grid else column.offset
    slope, constant = line[0] * column.step, line[0] * (first + (column.step - grid) / 2) + line[1]
    terms = {builder.encoding.wires[column.port]: slope}
    if column.flag and np.isfinite(missing := feature.read(ports.missing(column.name))[0]):
        terms[builder.encoding.wires[column.flag]] = missing - (constant + slope * column.fill)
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


@dataclass(frozen=True)
class _Words:
    """Wires, and a row of each one's values on the probes: in floats, which multiply quickly."""

    wires: list[int]
    values: Floats


class _QuantisedLayer:
    """One layer, `weights @ words + biases`, and its quantisation to integers."""

    def __init__(self, builder: Builder, words: _Words, weights: Floats, biases: Floats) -> None:
        self.builder, self.words, self.weights, self.biases = builder, words, weights, biases
        self.means, swings = words.values.mean(axis=1), np.ptp(words.values, axis=1)
        # A word that stood still on the probes may yet move over its whole range.
        whole = [builder.ranges[wire].high - builder.ranges[wire].low for wire in words.wires]
        spans = np.where(swings > 0, swings, np.array(whole, np.float64))
        self.sizes = np.exp2(np.ceil(np.log2(np.maximum(spans, 1.0))))

    def integers(self, bits: int, *, alike: bool) -> tuple[Floats, Floats, Floats]:
        """Whole weights, real biases, and the real value of one unit of each sum.

        A weight is rounded more finely the further its word swings, so that each term adds the
        same error. Units are powers of two, which keeps whole weights, and so ties, exact.
        """
        largest = np.abs(self.weights * self.sizes).max(axis=1, initial=0)
        largest = np.full(len(largest), largest.max()) if alike else largest
        errors = np.exp2(np.ceil(np.log2(np.where(largest > 0, largest, 1))) - bits)[:, None]
        rounded = np.round(self.weights * self.sizes / errors) * errors / self.sizes
        units = errors[:, 0] / self.sizes.max(initial=1)
        biases = (self.biases + (self.weights - rounded) @ self.means) / units
        return rounded / units[:, None], biases, units

    def rectified(self, weight_bits: int, bits: int) -> tuple[_Words, Floats]:
        """The activations, and the real value of one step of each. None can saturate."""
        weights, biases, units = self.integers(weight_bits, alike=False)
        sums = weights @ self.words.values
        reach = np.maximum(np.maximum(sums.max(axis=1) + biases, np.ptp(sums, axis=1) / 4), 1)
        shifts = np.maximum(np.ceil(np.log2(reach)) - bits, 0).astype(int).tolist()
        steps = np.exp2(shifts)
        # Half a step turns the shift's rounding down into rounding to the nearest.
        biases = np.round(biases) + steps // 2
        wires = self.builder.add("layer", WeightedSums.dense(weights, biases), self.words.wires)
        highs = [self.builder.ranges[wire].high for wire in wires]
        tops = tuple(max(0, high >> shift) for high, shift in zip(highs, shifts, strict=True))
        wires = self.builder.add("relu", Requantise(tuple(shifts), (0,) * len(wires), tops), wires)
        values = np.maximum(np.floor((sums + biases[:, None]) / steps[:, None]), 0)
        return _Words(wires, values), units * steps

    def scores(self, bits: int, output: Output) -> tuple[_Words, Output]:
        weights, biases, units = self.integers(bits, alike=True)
        if not isinstance(output, ClassOutput):
            output = replace(output, scale=float(units[0]), offset=float(biases[0] * units[0]))
            biases = np.zeros(1)
        # For a whole sum s, s + b > 0 exactly where s + ceil(b) > 0.
        whole = np.ceil(biases - 1e-6) if len(biases) == 1 else np.round(biases - biases[0])
        wires = self.builder.add("scores", WeightedSums.dense(weights, whole), self.words.wires)
        return _Words(wires, weights @ self.words.values + whole[:, None]), output
