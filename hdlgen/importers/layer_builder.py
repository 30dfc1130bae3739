"""Add a network's layers to a circuit: sums, a shift that keeps enough bits, and an activation.

No word can saturate: it is as wide as any codes on the ports can make it.
"""

import math
from collections.abc import Callable, Mapping, Sequence

import numpy as np
from scipy import sparse

from hdlgen.circuit import Builder, Convolution, Encoding, Range, Requantise, Squares, Window
from hdlgen.circuit.arrays import int_rows, ints
from hdlgen.importers.features import Floats
from hdlgen.importers.line_fitting import fitted_lines
from hdlgen.importers.network import Convolved, relu, square, step
from hdlgen.importers.rounding import Forms, Pixels, Seen, Sums, power_of_two
from hdlgen.importers.tensors import Function, Image, Tensor

Precision = Mapping[str, int]
# Adds the sums, with these whole biases, shifts and limits, and gives their wires.
AddSums = Callable[[Sums, Floats, tuple[int, ...], Range], list[int]]


class LayerBuilder:
    """Holds the circuit, and what was seen on each wire, in codes."""

    def __init__(self, encoding: Encoding, precision: Precision) -> None:
        self.builder, self.precision = Builder(encoding), precision
        self.seen: dict[int, tuple[float, ...]] = {}

    def note(self, wires: Sequence[int] | np.ndarray, seen: Seen) -> None:
        self.seen.update(
            zip(map(int, wires), zip(*(p.tolist() for p in seen), strict=True), strict=True)
        )

    def words(
        self, wires: list[int], seen: Seen, steps: Floats, zeros: Floats | float = 0
    ) -> Forms:
        """New wires, which stand for these values. The steps and zeros repeat for each pixel."""
        forms, channels = Forms.of(wires, steps, zeros), len(steps)
        low, _, high = (np.resize(part, len(wires)) for part in seen.by_channel(channels))
        parts = (low, seen.mean, high) if channels > 1 else seen
        self.note(wires, Seen(*((p - forms.constants) / forms.matrix.diagonal() for p in parts)))
        return forms

    def on_wires(self, wires: np.ndarray) -> Seen:
        """A word that stood still on the probes may yet move, as far as the others do."""
        low, mean, high = np.reshape([self.seen[wire] for wire in wires.tolist()], (-1, 3)).T
        ends = self.ends(wires)
        usual = np.minimum(ends[:, 1] - ends[:, 0], (high - low).max(initial=0) or np.inf)
        return Seen(low, mean, np.where(high > low, high, low + usual))

    def ends(self, wires: np.ndarray) -> Floats:
        return np.array([self.builder.ranges[wire] for wire in wires.tolist()], float).reshape(
            -1, 2
        )

    def rounded(self, forms: Forms, alike: bool) -> Sums:
        words = self.on_wires(forms.wires)
        return Sums.of(forms.matrix, forms.constants, words, self.precision["weights"], alike)

    def units(
        self,
        forms: Forms,
        function: Function | None,
        image: Image | None,
        sums: Seen,
        outputs: Seen,
    ) -> Forms:
        """A wire for the function of each form. In an image, each channel has one step."""
        if image and (pixels := forms.pixels(image[2])):
            # Each channel is the same sum at every pixel, as in a skip connection.
            window = Window((*image[:2], pixels.gains.size), (1, 1))
            node = Convolved(
                Tensor.joined([]), window, pixels.gains[:, None], pixels.offsets, function
            )
            words = pixels.wires.reshape(-1, pixels.gains.size, 1)
            plain = Pixels(words, np.ones((words.shape[1], 1)), np.zeros(words.shape[1]))
            return self.convolution(plain, node, sums, outputs)

        def add(sums: Sums, biases: Floats, shifts: tuple[int, ...], limits: Range) -> list[int]:
            wires = self.builder.add("layer", sums.block(biases), forms.wires)
            block = Requantise(shifts, (limits.low,) * len(wires), (limits.high,) * len(wires))
            return self.builder.add("relu" if function is relu else "shift", block, wires)

        if image:
            sums = Seen(*(np.resize(part, len(sums.low)) for part in sums.by_channel(image[2])))
        largest = np.abs(self.ends(forms.wires)).max(axis=1)
        return self.activated(self.rounded(forms, False), largest, add, function, sums, outputs)

    def convolution(self, pixels: Pixels, node: Convolved, sums: Seen, outputs: Seen) -> Forms:
        (groups, _, taps), channels = node.weights.shape, node.window.image[2]
        # The channel of each tap, group after group.
        read = np.tile(np.arange(channels).reshape(groups, -1), math.prod(node.window.size)).ravel()
        wires, gains = pixels.wires.ravel(), pixels.gains[:, 0]
        fills = np.round(-pixels.offsets / gains) * any(node.window.padding)
        real = sparse.csr_array(sparse.block_diag(list(node.weights)))
        rounded = Sums.of(
            real @ sparse.diags_array(gains[read]),
            node.biases + real @ pixels.offsets[read],
            self.on_wires(wires).by_channel(channels).take(read),
            self.precision["weights"],
            alike=False,
        )

        def add(sums: Sums, biases: Floats, shifts: tuple[int, ...], limits: Range) -> list[int]:
            weights = sums.weights.toarray().reshape(len(biases), groups, taps).sum(axis=1)
            settings = int_rows(weights), ints(biases), shifts, *limits, ints(fills), groups
            return self.builder.add("convolution", Convolution(node.window, *settings), wires)

        largest = np.abs(self.ends(wires)).reshape(-1, channels, 2).max(axis=(0, 2))
        largest, sums = np.maximum(largest, np.abs(fills))[read], sums.by_channel(len(node.biases))
        return self.activated(rounded, largest, add, node.function, sums, outputs)

    def activated(
        self,
        sums: Sums,
        largest: Floats,
        add: AddSums,
        function: Function | None,
        seen: Seen,
        outputs: Seen,
    ) -> Forms:
        """`largest` bounds the size of each word that is summed, and `seen` is of the sums."""
        if function is step:
            wires = add(sums, sums.above_zero(), (0,) * len(sums.units), Range(0, 1))
            return self.words(wires, outputs, np.ones(1))
        bits, is_table = self.precision["activations"], function not in (None, relu, square)
        if is_table:
            seen = Seen(*(np.resize(part, len(seen.low)) for part in seen.by_channel(1)))
        swings = seen.high - seen.low
        reach = np.maximum(seen.high, swings / 4) if function is relu else swings
        steps = power_of_two(np.where(reach > 0, reach, np.abs(seen.high) + 1e-9)) * 0.5**bits
        sums = sums.in_units(np.minimum(sums.units, steps))
        factors = steps / sums.units
        # Half a step turns the shift's rounding down into rounding to the nearest.
        biases, shifts = np.round(sums.biases) + factors // 2, ints(np.log2(factors).round())
        bound = int(1.001 * ((abs(sums.weights) @ largest + np.abs(biases)) / factors).max()) + 1
        limits = Range(0 if function is relu else -bound, bound)
        if function is None or not is_table:
            wires = add(sums, biases, shifts, limits)
            if function is square:
                wires, steps = self.builder.add("squares", Squares(), wires), steps**2
            return self.words(wires, outputs, steps)
        low, high = outputs.low.min(), outputs.high.max()
        unit = float(power_of_two(high - low or abs(high) or 1)) * 0.5**bits
        table = fitted_lines(
            lambda codes: function(codes * steps[0]) / unit,
            limits,
            Range(int(seen.low[0] / steps[0]), int(seen.high[0] / steps[0])),
            Range(int(low / unit), int(high / unit)),
        )
        if table.starts:
            # Where the table ends flat, fewer bits need to reach it.
            first, last = table.starts[0] - 1, table.starts[-1]
            limits = Range(
                -bound if table.slopes[0] else first, bound if table.slopes[-1] else last
            )
        wires = self.builder.add("activation", table, add(sums, biases, shifts, limits))
        return self.words(wires, outputs, np.array([unit]))
