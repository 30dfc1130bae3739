"""Train a network's tables and wiring, on all cores."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from hdlgen.learn.distillation.soft_dataset import Floats, Indices
from hdlgen.learn.lutnet import kernels, wiring
from hdlgen.learn.lutnet.kernels import MOST_ENTRIES, Batch
from hdlgen.learn.lutnet.network import LutNet
from hdlgen.learn.lutnet.wiring import Layer
from hdlgen.parallel import parallel_map, stop_if_cancelled, thread_count
from hdlgen.progress import track

# A batch is always cut in the same way, so that results don't depend on the number of threads.
PARTS, PART = 2, 256
BATCH = PARTS * PART
RATE = 0.035
# The logit of one vote, times the root of the number of votes for a class.
SHARPNESS = 2.7
LAST_INERTIA = 0.15

# The share of training in which wires move. Every fourth step considers a part of the tables.
WIRING_SHARE, WIRING_PERIOD = 0.7, 4
FIRST_MERIT = 30
# Where a wire's inertia starts and ends. Later layers have more to lose from a move.
WIRE_INERTIA, LATER_WIRE_INERTIA = (0.02, 0.12), (0.14, 0.28)

# Examples are drawn by their last loss plus this, and are weighed to undo a part of that bias.
LEAST_LOSS, FIRST_LOSS, UNDOING = 0.03, 0.15, 0.7
STEPS_A_DRAW = 200


def train(net: LutNet, steps: int, rng: np.random.Generator, start: float = 0) -> None:
    """Train in place. A trained network is tuned with the schedule's end, from `start` to 1."""
    trainer = _Trainer(net, turns=2 if steps < 5000 else 4)
    draws = _draws(net.examples.weights, trainer.losses, rng)
    for step in track(range(steps), "training the tables"):
        stop_if_cancelled()
        trainer.step(step, start + (1 - start) * step / steps, *next(draws))


def _draws(
    weights: Floats, losses: Floats, rng: np.random.Generator
) -> Iterator[tuple[Indices, Floats]]:
    """Batches of rows and their weights. Most rows are soon learned, and so are seldom drawn."""
    count = STEPS_A_DRAW * BATCH
    while True:
        needs = losses + LEAST_LOSS
        totals = np.cumsum(weights * needs, dtype=np.float64)
        rows = np.searchsorted(totals, (np.arange(count) + rng.random()) * totals[-1] / count)
        rows = rng.permutation(rows).reshape(STEPS_A_DRAW, PARTS, PART)
        yield from zip(
            rows, ((totals[-1] / needs[rows]) ** UNDOING).astype(np.float32), strict=True
        )


class _Trainer:
    """A network's working space. The tables take `turns` at being rewired."""

    def __init__(self, net: LutNet, turns: int) -> None:
        self.net, self.tables, self.turns = net, net.tables, turns
        starts, (rows, classes) = net.starts, net.examples.labels.shape
        self.losses = np.full(rows, FIRST_LOSS, np.float32)
        self.batches = tuple(_batch(starts[-1], sum(net.widths), classes) for _ in range(PARTS))
        self.by_example = np.zeros((PARTS, PART, -(-starts[-2] // 8)), np.uint64)
        votes = net.widths[-1] // classes
        self.odds = np.exp(-SHARPNESS / votes**0.5 * np.arange(votes + 1)).clip(1e-9).astype("f4")
        self.readers = np.bincount(self.tables.wires.ravel(), minlength=starts[-1])
        self.layers = [self._layer(*starts[at : at + 3]) for at in range(len(net.widths))]
        # Each thread gets a run of every layer, since the layers' tables differ in their work.
        self.threads = min(thread_count(), 8)
        self.shares = [
            np.array_split(layer.first_table + np.arange(len(layer.merits)), self.threads)
            for layer in self.layers
        ]

    def _layer(self, first_node: int, start: int, end: int) -> Layer:
        first_table = start - self.net.starts[1]
        wires = self.tables.wires[first_table : first_table + end - start]
        merits = np.zeros((*wires.shape, start - first_node), np.float32)
        np.put_along_axis(merits, wires[..., None] - first_node, FIRST_MERIT, axis=2)
        return Layer(first_table, first_node, merits)

    def step(self, step: int, progress: float, rows: Indices, weights: Floats) -> None:
        rewires = progress < WIRING_SHARE and step % WIRING_PERIOD == 0
        turn = slice(step // WIRING_PERIOD % self.turns, None, self.turns) if rewires else None
        losses = parallel_map(partial(self._propagate, rows, weights, rewires), range(PARTS))
        self.losses[rows] = (self.losses[rows] + losses) / 2
        parallel_map(partial(self._update, progress, turn), range(self.threads))
        for layer in self.layers if turn else ():
            chosen = layer.first_table + np.arange(len(layer.merits))
            wiring.rewire(self.tables.wires, layer, chosen[turn].copy(), self.readers)

    def _propagate(self, rows: Indices, weights: Floats, rewires: bool, part: int) -> Floats:
        batch, examples, losses = self.batches[part], self.net.examples, np.empty(PART, np.float32)
        kernels.forward(self.tables, batch, examples.results, rows[part])
        kernels.find_errors(batch, examples.labels, rows[part], weights[part], self.odds, losses)
        kernels.backward(self.tables, batch)
        if rewires:
            wiring.transpose(batch.values, self.by_example[part], np.empty(PART, np.uint64))
        return losses

    def _update(self, progress: float, turn: slice | None, thread: int) -> None:
        rate, inertia = RATE * min(1, 2 * (1 - progress)), LAST_INERTIA * progress**2
        bins, places = np.empty(4 * MOST_ENTRIES, np.float32), np.empty(PART, np.uint8)
        for layer, shares in zip(self.layers, self.shares, strict=True):
            own = shares[thread]
            if turn:
                ends = LATER_WIRE_INERTIA if layer.first_node else WIRE_INERTIA
                wiring.update_merits(
                    *(self.tables, self.batches, self.by_example.view(np.uint8), layer),
                    own[(own - layer.first_table) % turn.step == turn.start],
                    ends[0] + (ends[1] - ends[0]) * progress / WIRING_SHARE,
                    np.empty(PART, np.float32),
                    np.empty(PART, np.int64),
                    np.empty(layer.merits.shape[2], np.uint8),
                )
            kernels.update_entries(self.tables, self.batches, own, rate, inertia, bins, places)


def _batch(nodes: int, tables: int, classes: int) -> Batch:
    return Batch(
        values=np.zeros((nodes, PART), np.uint8),
        addresses=np.zeros((tables, PART), np.uint8),
        scores=np.zeros((classes, PART), np.uint16),
        errors=np.zeros((classes, PART), np.float32),
        gradients=np.zeros((tables, PART), np.float32),
        examples=np.tile(np.arange(PART, dtype=np.uint16), (classes + 1, 1)),
        lengths=np.full(classes + 1, PART),
    )
