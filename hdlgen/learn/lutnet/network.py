"""A network of tables over some tests: how it starts, and the circuit that it becomes."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from hdlgen.circuit import Builder, Circuit, LutLayer, Thresholds
from hdlgen.circuit.cost import CostModel
from hdlgen.learn.distillation.soft_dataset import Indices
from hdlgen.learn.lutnet.counting import add_counts
from hdlgen.learn.lutnet.examples import Examples
from hdlgen.learn.lutnet.kernels import Tables

# In an image, a first table starts on pixels about this far from one point.
PATCH_RADIUS = 2.0
FIRST_SLOPE = 0.25


@dataclass(frozen=True)
class LutNet:
    """Each layer reads the one before. The last layer's tables vote for the classes in turn."""

    examples: Examples
    widths: tuple[int, ...]
    tables: Tables

    @classmethod
    def untrained(
        cls, examples: Examples, widths: Sequence[int], inputs: int, rng: np.random.Generator
    ) -> "LutNet":
        inputs, first = min(inputs, len(examples.tests)), len(examples.tests)
        wires = [_first_wires(examples, widths[0], inputs, rng)]
        for before, width in pairwise(widths):
            wires.append(first + _even_wires(before, width, inputs, rng))
            first += before
        classes = np.full(sum(widths), -1)
        classes[-widths[-1] :] = np.arange(widths[-1]) % examples.labels.shape[1]
        # Gradients pass through threshold functions far better than through random tables.
        signs = (np.arange(1 << inputs) >> np.arange(inputs)[:, None] & 1) - 0.5
        slopes = rng.normal(0, FIRST_SLOPE, (len(classes), inputs, 1))
        latent = (0.5 + (slopes * signs).sum(axis=1)).clip(0, 1).astype(np.float32)
        entries = (latent > 0.5).astype(np.uint8)
        adam = np.zeros_like(latent), np.full_like(latent, 0.1)
        tables = Tables(np.concatenate(wires), classes, entries, latent, *adam)
        return cls(examples, tuple(widths), tables)

    @property
    def starts(self) -> list[int]:
        """The first node of the tests and of each layer, and then the number of nodes."""
        return np.cumsum([0, len(self.examples.tests), *self.widths]).tolist()

    def with_votes(self, votes: int) -> "LutNet":
        """A copy that keeps only its first votes."""
        widths = (*self.widths[:-1], votes)
        tables = Tables._make(array[: sum(widths)].copy() for array in self.tables)
        return LutNet(self.examples, widths, tables)

    def circuit(self, costs: CostModel) -> Circuit:
        builder, starts = Builder(self.examples.encoding), self.starts
        wires, classes = self.tables.wires, self.tables.classes[-self.widths[-1] :]
        # Two classes need one count: the votes for the second, and those not cast for the first.
        is_pair = classes.max() == 1
        entries = self.tables.entries ^ (is_pair & (self.tables.classes == 0))[:, None]
        needed = [np.arange(starts[-2], starts[-1])]
        for _ in self.widths:
            needed.insert(0, np.unique(wires[needed[0] - starts[1]]))
        outputs = self.examples.add_tests(builder, needed[0].tolist())
        for number, (before, nodes) in enumerate(pairwise(needed), 1):
            taps = np.searchsorted(before, wires[nodes - starts[1]]).tolist()
            packed = np.packbits(entries[nodes - starts[1]], axis=1, bitorder="little")
            tables = tuple(int.from_bytes(row, "little") for row in packed)
            name = "votes" if number == len(self.widths) else f"layer{number}"
            outputs = builder.add(name, LutLayer(tuple(map(tuple, taps)), tables), outputs)
        if is_pair:
            count = add_counts(builder, [outputs], costs)
            (result,) = builder.add("decision", Thresholds((len(outputs) // 2 + 1,)), count)
        else:
            groups = [np.compress(classes == index, outputs) for index in np.unique(classes)]
            result = builder.decide(add_counts(builder, [g.tolist() for g in groups], costs))
        return builder.finish("lutnet", result, self.examples.output)


def _first_wires(examples: Examples, width: int, inputs: int, rng: np.random.Generator) -> Indices:
    """Tests at random, the more telling ones more often, and in an image close together."""
    odds = np.sqrt(examples.gains / examples.gains.sum())
    scores = np.log(odds) + rng.gumbel(size=(width, len(odds)))
    if image := examples.encoding.image:
        pixels = np.array([test.port for test in examples.tests]) // image[2]
        centres = rng.choice(pixels, (width, 1), p=odds / odds.sum())
        for own, centre in zip(divmod(pixels, image[1]), divmod(centres, image[1]), strict=True):
            scores -= (own - centre) ** 2 / (2 * PATCH_RADIUS**2)
    return np.argsort(-scores, axis=1)[:, :inputs]


def _even_wires(before: int, width: int, inputs: int, rng: np.random.Generator) -> Indices:
    """Nodes at random, each about as often, and none twice for one table."""
    rounds = -(-width // (before // inputs))
    orders = [rng.permutation(before)[: before // inputs * inputs] for _ in range(rounds)]
    return np.concatenate(orders).reshape(-1, inputs)[:width]
