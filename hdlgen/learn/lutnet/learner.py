"""The method `lutnet`: fill a budget with tables, and train them."""

from functools import cache, partial

import numpy as np

from hdlgen.circuit import Circuit
from hdlgen.data.encoders import fit_encoding, text_column
from hdlgen.data.shifted_copies import can_shift
from hdlgen.learn.api import Learned, Task, Within
from hdlgen.learn.distillation.distiller import Distiller
from hdlgen.learn.distillation.soft_dataset import SoftDataset
from hdlgen.learn.lutnet.examples import Examples, choose_tests, examples_of, price_of
from hdlgen.learn.lutnet.images import image_examples
from hdlgen.learn.lutnet.network import LutNet
from hdlgen.learn.lutnet.settings import LutNetSettings
from hdlgen.learn.lutnet.sizing import price_of_votes, table_inputs, widths_within
from hdlgen.learn.lutnet.training import BATCH, train
from hdlgen.parallel import worker_threads
from hdlgen.progress import log

EPOCHS, FEWEST_STEPS, MOST_STEPS = 100, 1_500, 12_000
TABLES_A_CLASS, MOST_TABLES = 60, 8_000
SHARE_FOR_TESTS = 0.25
# Learned wires go anywhere, so a network that takes more of a board than this can't be routed.
SHARE_OF_BOARD = 0.6
# For a size within this share of its own, a network is kept or trimmed, and not trained anew.
NEAR = 0.15


def learn_lutnet(task: Task, settings: LutNetSettings) -> Learned:
    data, costs = task.data, task.costs
    classes = len(data.class_output("lutnet").classes)
    usual = int(TABLES_A_CLASS * classes * costs.table(table_inputs(costs)))
    gates = usual if task.max_gates is None else task.max_gates
    texts = dict.fromkeys(task.text, partial(text_column, 1000))
    encoding = fit_encoding(
        data.features, ranges=task.ranges, edges=task.edges, texts=texts, image=data.image
    )
    with worker_threads():
        if can_shift(data) and task.shifted_copies != 0:
            examples, trials = image_examples(task, encoding, SHARE_FOR_TESTS * gates)
            reference = None
        else:
            distiller = Distiller(data, encoding, task.metric, task.seed, {}, task.teacher)
            dataset = distiller.trial if distiller.is_trial_final else distiller.final
            examples = examples_of(dataset, choose_tests(dataset, costs, SHARE_FOR_TESTS * gates))
            reference, trials = distiller.reference, distiller.trials(None)
        within = _networks(examples, task, gates, _steps(len(data), settings.epochs))
        return Learned(within(gates), reference, within, trials=lambda _: trials)


def lutnet_family(dataset: SoftDataset, task: Task, gates: int) -> Within:
    """From an estimated size near `gates` to a network within it."""
    examples = examples_of(dataset, choose_tests(dataset, task.costs, SHARE_FOR_TESTS * gates))
    return _networks(examples, task, gates, _steps(len(task.data), None))


def _steps(rows: int, epochs: int | None) -> int:
    if epochs:
        return -(-epochs * rows // BATCH)
    return min(max(EPOCHS * rows // BATCH, FEWEST_STEPS), MOST_STEPS)


def _networks(examples: Examples, task: Task, gates: int, steps: int) -> Within:
    """One network is trained for `gates`. For a size a little lower, it loses some votes."""
    costs, seed = task.costs, task.seed
    classes, inputs = examples.labels.shape[1], table_inputs(costs)
    tests = sum(price_of(test, examples.encoding, costs) for test in examples.tests)
    largest = int(MOST_TABLES * costs.table(inputs))
    if task.fills_board and task.max_gates:
        largest = min(largest, int(SHARE_OF_BOARD * task.max_gates))
    gates = min(gates, largest)

    def planned(size: int) -> tuple[int, int]:
        return widths_within(size - tests, classes, costs)

    @cache
    def trained(widths: tuple[int, int]) -> LutNet:
        log.info("training %s hidden tables and %s votes", *(f"{width:,}" for width in widths))
        net = LutNet.untrained(examples, widths, inputs, rng := np.random.default_rng(seed))
        train(net, steps, rng)
        return net

    @cache
    def trimmed(votes: int) -> LutNet:
        net = trained(planned(gates))
        if votes < net.widths[-1]:
            train(net := net.with_votes(votes), steps // 10, np.random.default_rng(seed), start=0.8)
        return net

    def within(size: int) -> Circuit:
        size, votes = min(size, largest), planned(gates)[-1]
        allowed = price_of_votes(votes, classes, costs) - (gates - size)
        while votes > 0 and price_of_votes(votes, classes, costs) > allowed:
            votes -= classes
        is_near = votes and abs(size - gates) <= NEAR * gates
        return (trimmed(votes) if is_near else trained(planned(size))).circuit(costs)

    return within
