"""Train a dense network and prune it a little at a time, which gives a network of every size."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count

import numpy as np
from threadpoolctl import threadpool_limits

from hdlgen.circuit import Circuit
from hdlgen.circuit.cost import CostModel
from hdlgen.learn.compact.gating import add_gates
from hdlgen.learn.compact.inputs import port_inputs
from hdlgen.learn.compact.kernels import BATCH
from hdlgen.learn.compact.net import Rows, SparseNet
from hdlgen.learn.compact.pruning import rewire
from hdlgen.learn.compact.rounding import round_weights
from hdlgen.learn.compact.wiring import NetBuilder
from hdlgen.learn.distillation.soft_dataset import SoftDataset
from hdlgen.parallel import stop_if_cancelled
from hdlgen.progress import log

# The share of the gates that a round keeps: far above the size in focus, near it, and far below.
KEPT_ABOVE, KEPT_NEAR, KEPT_BELOW = 0.8, 0.97, 0.93
GROWTH = 0.12
ROUNDS_A_SAMPLE, ROUNDS_A_REPORT = 4, 12
NEGLIGIBLE_LOSS, FAR_SMALLER = 0.001, 0.75
# A perfect fit to certain labels has no curvature left, and pruning would be blind.
SMOOTHING = 0.002
# Rounding changes a network's size, so checkpoints a little too large are tried as well.
ROUNDING_SLACK = 1.06


@dataclass(frozen=True)
class Checkpoint:
    """A network, its rough size, its loss in nats a row, and the loss for each unit pruned."""

    net: SparseNet
    cost: float
    loss: float
    penalty: float


class PruningPath:
    """Follows the path only as far as it is asked to. Most work goes near the size `focus`."""

    def __init__(
        self,
        dataset: SoftDataset,
        hidden: Sequence[int],
        focus: int,
        seed: int,
        costs: CostModel,
    ) -> None:
        self.dataset, self.focus, self.seed, self.costs = dataset, focus, seed, costs
        with threadpool_limits(1):  # as in `within`
            self.rows = _rows(dataset, costs, np.random.default_rng(seed))
        self.steps = int(np.clip(focus // 6, 600, 1500))
        self.sample = int(np.clip(4 * focus, 12_288, 32_768)) // BATCH * BATCH
        self.descent = self.descend(hidden)
        self.checkpoints: list[Checkpoint] = []
        self.circuits: dict[int, Circuit] = {}

    def within(self, budget: int) -> Circuit:
        """The best circuit of at most this estimated size, or else a constant."""
        with threadpool_limits(1):  # sums split over threads would round differently
            number = next(n for n in count() if self.checkpoint(n).cost <= ROUNDING_SLACK * budget)
            number = self.as_good_and_far_smaller(number)
            while self.checkpoint(number).cost and self.circuit(number).cost(self.costs) > budget:
                number += 1
            return self.circuit(number)

    def checkpoint(self, number: int) -> Checkpoint:
        """Only the last has no gates."""
        while number >= len(self.checkpoints):
            stop_if_cancelled()
            self.checkpoints.append(next(self.descent))
        return self.checkpoints[number]

    def as_good_and_far_smaller(self, first: int) -> int:
        """On an easy table most of a budget buys nothing."""
        start, best = self.checkpoint(first), first
        for number in count(first):
            at = self.checkpoint(number)
            if at.loss <= start.loss + NEGLIGIBLE_LOSS and at.cost <= FAR_SMALLER * start.cost:
                best = number
            if not at.cost or at.loss > start.loss + 3 * NEGLIGIBLE_LOSS:
                break
        return best

    def descend(self, hidden: Sequence[int]) -> Iterator[Checkpoint]:
        rng = np.random.default_rng(self.seed)
        log.info("training a network with %d hidden neurons", sum(hidden))
        net = SparseNet.dense(self.rows, hidden, rng, self.costs)
        net.train(3 * self.steps, rng)
        goal = net.rough_cost()
        for number in count():
            if number and number % ROUNDS_A_REPORT == 0:
                log.info("pruning the network: about %s %s left", f"{goal:,.0f}", self.costs.unit)
            if number % ROUNDS_A_SAMPLE == 0:
                net = net.on_hard_rows(self.rows, self.sample, rng)
            net.train(self.steps, rng)
            derivatives = net.derivatives(rng)
            before, cost, loss = net.on(self.rows), net.rough_cost(), net.loss(derivatives)
            if not len(net.links):
                yield Checkpoint(before, 0, loss, 0.0)
                return
            is_above = goal > 2 * self.focus
            kept = KEPT_ABOVE if is_above else KEPT_NEAR if 2 * goal > self.focus else KEPT_BELOW
            goal = int(min(goal, cost) * kept)
            penalty = rewire(net, derivatives, goal, 0 if is_above else int(goal * GROWTH))
            yield Checkpoint(before, cost, loss, penalty)
            if not is_above:
                net.train(self.steps // 2, rng)
                add_gates(net, net.derivatives(rng), penalty, rng)

    def circuit(self, number: int) -> Circuit:
        if number not in self.circuits:
            checkpoint, rng = self.checkpoints[number], np.random.default_rng([self.seed, number])
            net = checkpoint.net.on_hard_rows(self.rows, self.sample, rng)
            round_weights(net, checkpoint.penalty, self.steps // 2, rng)
            wiring = NetBuilder(net, self.dataset.encoding)
            scores = net.derivatives(rng).values[net.hidden :]
            self.circuits[number] = wiring.finish(scores, checkpoint.penalty, self.dataset.output)
        return self.circuits[number]


def _rows(dataset: SoftDataset, costs: CostModel, rng: np.random.Generator) -> Rows:
    """The dataset shuffled, with some rows repeated to fill the last batch."""
    picks = np.resize(rng.permutation(len(dataset)), -(-len(dataset) // BATCH) * BATCH)
    weights = (dataset.weights / np.bincount(picks))[picks]
    labels = dataset.probabilities[picks] * (1 - SMOOTHING) + SMOOTHING / len(
        dataset.output.classes
    )
    return Rows(
        port_inputs(dataset, costs),
        picks,
        np.ascontiguousarray(labels.T, np.float32),
        (weights / weights.mean()).astype(np.float32),
    )
