"""Train a dense network and prune it a little at a time, which gives a network of every size."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count

import numpy as np
from threadpoolctl import threadpool_limits

from hdlgen.circuit import Circuit
from hdlgen.learn.compact.gating import add_gates
from hdlgen.learn.compact.inputs import port_inputs
from hdlgen.learn.compact.kernels import BATCH
from hdlgen.learn.compact.net import Net, Rows
from hdlgen.learn.compact.pruning import rewire
from hdlgen.learn.compact.rounding import round_weights
from hdlgen.learn.compact.wiring import Wiring
from hdlgen.learn.lesson import Lesson
from hdlgen.progress import log

# The share of the gates that a round keeps: far above the size in focus, near it, and far below.
KEPT_ABOVE, KEPT_NEAR, KEPT_BELOW = 0.8, 0.97, 0.93
GROWTH = 0.12
ROUNDS_A_SAMPLE, ROUNDS_A_REPORT = 4, 12
# A network that could lose all its gates, at the going price, for this many nats is too large.
NEGLIGIBLE_LOSS = 0.002
# Rounding changes a network's size, so rungs a little too large are tried as well.
ROUNDING_SLACK = 1.06


@dataclass(frozen=True)
class Rung:
    """A network, its rough size, and the loss in nats that each AND fewer would bring."""

    net: Net
    ands: int
    price: float


class PruningPath:
    """Follows the path only as far as it is asked to. Most work goes near `focus` ANDs."""

    def __init__(self, lesson: Lesson, hidden: Sequence[int], focus: int, seed: int) -> None:
        self.lesson, self.focus, self.seed = lesson, focus, seed
        self.rows = _rows(lesson, np.random.default_rng(seed))
        self.steps = int(np.clip(focus // 6, 600, 1500))
        self.sample = int(np.clip(4 * focus, 12_288, 32_768)) // BATCH * BATCH
        self.descent = self.descend(hidden)
        self.rungs: list[Rung] = []
        self.circuits: dict[int, Circuit] = {}

    def within(self, ands: int) -> Circuit:
        """The circuit of the first rung that fits this estimated size, or else a constant."""
        with threadpool_limits(1):  # sums split over threads would round differently
            for number in count():
                if number == len(self.rungs):
                    self.rungs.append(next(self.descent))
                rung = self.rungs[number]
                if not len(rung.net.links):
                    break
                if (
                    rung.ands <= ROUNDING_SLACK * ands
                    and rung.price * rung.ands > NEGLIGIBLE_LOSS
                    and self.circuit(number).estimate_ands() <= ands
                ):
                    break
            return self.circuit(number)

    def descend(self, hidden: Sequence[int]) -> Iterator[Rung]:
        rng = np.random.default_rng(self.seed)
        log.info("training a network with %d hidden neurons", sum(hidden))
        net = Net.dense(self.rows, hidden, rng)
        net.train(3 * self.steps, rng)
        goal = net.rough_ands()
        for number in count():
            if number and number % ROUNDS_A_REPORT == 0:
                log.info("pruning the network: about %s ANDs left", f"{goal:,}")
            if number % ROUNDS_A_SAMPLE == 0:
                net = net.on_hard_rows(self.rows, self.sample, rng)
            net.train(self.steps, rng)
            before, ands = net.on(self.rows), net.rough_ands()
            if not len(net.links):
                yield Rung(before, 0, 0.0)
                return
            is_above = goal > 2 * self.focus
            kept = KEPT_ABOVE if is_above else KEPT_NEAR if 2 * goal > self.focus else KEPT_BELOW
            goal = int(min(goal, ands) * kept)
            price = rewire(net, net.probe(rng), goal, 0 if is_above else int(goal * GROWTH))
            yield Rung(before, ands, price)
            if not is_above:
                net.train(self.steps // 2, rng)
                add_gates(net, net.probe(rng), price, rng)

    def circuit(self, number: int) -> Circuit:
        if number not in self.circuits:
            rung, rng = self.rungs[number], np.random.default_rng([self.seed, number])
            net = rung.net.on_hard_rows(self.rows, self.sample, rng)
            round_weights(net, rung.price, self.steps // 2, rng)
            wiring, scores = Wiring(net, self.lesson.encoding), net.probe(rng).values[net.hidden :]
            self.circuits[number] = wiring.finish(scores, rung.price, self.lesson.output)
        return self.circuits[number]


def _rows(lesson: Lesson, rng: np.random.Generator) -> Rows:
    """The lesson shuffled, with some rows repeated to fill the last batch."""
    picks = np.resize(rng.permutation(len(lesson)), -(-len(lesson) // BATCH) * BATCH)
    weights = (lesson.weights / np.bincount(picks))[picks]
    return Rows(
        port_inputs(lesson.encoding, lesson.codes, lesson.weights),
        picks,
        np.ascontiguousarray(lesson.probabilities[picks].T, np.float32),
        (weights / weights.mean()).astype(np.float32),
    )
