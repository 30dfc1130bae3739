"""The method `lutnet`: fill a budget with tables, and train them."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial

import numpy as np
import pandas as pd

from hdlgen.circuit import Circuit, Encoding
from hdlgen.circuit.cost import CostModel
from hdlgen.data.dataset import Dataset
from hdlgen.data.encoders import fit_encoding, text_column
from hdlgen.data.moving import ImageMover
from hdlgen.data.splits import hold_out
from hdlgen.errors import option
from hdlgen.learn.api import Learned, Task, Trial
from hdlgen.learn.distillation.distiller import Distiller
from hdlgen.learn.distillation.soft_dataset import SoftDataset, labelled_dataset
from hdlgen.learn.lutnet.examples import Examples, choose_tests, examples_of, price_of, results_of
from hdlgen.learn.lutnet.network import LutNet
from hdlgen.learn.lutnet.settings import LutNetSettings
from hdlgen.learn.lutnet.sizing import price_of_votes, table_inputs, widths_within
from hdlgen.learn.lutnet.training import BATCH, train
from hdlgen.learn.settings import require_count
from hdlgen.parallel import worker_threads
from hdlgen.progress import log, track

EPOCHS, FEWEST_STEPS, MOST_STEPS = 100, 1_500, 12_000
TABLES_A_CLASS, MOST_TABLES = 60, 8_000
SHARE_FOR_TESTS = 0.25
# A network that is further over its size than this is trained anew, not trimmed.
MOST_TRIMMED = 0.15
# Copies are made up to this many images and pixels, and fewer for a user's model to label.
USUAL_IMAGES, MOST_PIXELS, IMAGES_FOR_A_MODEL, MOST_USUAL_COPIES = 720_000, 10**9, 200_000, 100
MOST_IMAGES = 20_000_000
PIXELS_AT_ONCE = 1 << 22
# With this many images, a few can be spared to calibrate probabilities.
MANY_IMAGES, CALIBRATION_IMAGES = 20_000, 1_000

Within = Callable[[int], Circuit]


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
        if data.image and task.shifted_copies != 0:
            examples, trials = _image_examples(task, encoding, gates)
            reference = None
        else:
            distiller = Distiller(data, encoding, task.metric, task.seed, {}, task.teacher)
            dataset = distiller.trial if distiller.is_trial_final else distiller.final
            examples = examples_of(dataset, choose_tests(dataset, costs, SHARE_FOR_TESTS * gates))
            reference, trials = distiller.reference, distiller.trials(None)
        within = _networks(examples, costs, gates, _steps(len(data), settings.epochs), task.seed)
        return Learned(within(gates), reference, within, trials=lambda _: trials)


def lutnet_family(dataset: SoftDataset, task: Task, gates: int) -> Within:
    """From an estimated size near `gates` to a network within it."""
    examples = examples_of(dataset, choose_tests(dataset, task.costs, SHARE_FOR_TESTS * gates))
    return _networks(examples, task.costs, gates, _steps(len(task.data), None), task.seed)


def _steps(rows: int, epochs: int | None) -> int:
    if epochs:
        return -(-epochs * rows // BATCH)
    return min(max(EPOCHS * rows // BATCH, FEWEST_STEPS), MOST_STEPS)


def _networks(examples: Examples, costs: CostModel, gates: int, steps: int, seed: int) -> Within:
    """One network is trained for `gates`. For a size a little lower, it loses some votes."""
    classes, inputs = examples.labels.shape[1], table_inputs(costs)
    tests = sum(price_of(test, examples.encoding, costs) for test in examples.tests)
    gates = min(gates, int(MOST_TABLES * costs.table(inputs)))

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
        votes = planned(gates)[-1]
        allowed = price_of_votes(votes, classes, costs) - (gates - size)
        while votes > 0 and price_of_votes(votes, classes, costs) > allowed:
            votes -= classes
        is_near = votes and size >= (1 - MOST_TRIMMED) * gates
        return (trimmed(votes) if is_near else trained(planned(size))).circuit(costs)

    return within


def _image_examples(task: Task, encoding: Encoding, gates: int) -> tuple[Examples, list[Trial]]:
    """The images and their shifted copies. A copy has its original's label, or a model's."""
    data, trials = task.data, []
    if len(data) >= MANY_IMAGES:
        kept, held = hold_out(data, CALIBRATION_IMAGES / len(data), task.seed)
        data, trials = data.take(kept), [Trial(data.take(held))] if len(held) else []
    shares = np.bincount(data.targets) / len(data) if task.metric == "accuracy" else None
    output, codes = data.class_output("lutnet"), encoding.encode(data.features)
    real = labelled_dataset(encoding, output, codes, data.targets, shares)
    tests = choose_tests(real, task.costs, SHARE_FOR_TESTS * gates)
    mover = ImageMover(data, np.random.default_rng(task.seed))
    copies, size = _copies(task, data), max(1, PIXELS_AT_ONCE // codes.shape[1])
    chunks = [slice(start, start + size) for start in range(0, len(data), size)]
    results, labels = [], []
    for copy in track(range(1 + copies), "shifting the images"):
        for rows in chunks:
            images: pd.DataFrame = mover.copies(rows) if copy else data.features[rows]
            results.append(results_of(tests, encoding.encode(images)))
            labels.append(task.teacher(images) if task.teacher else real.probabilities[rows])
    examples = replace(
        examples_of(real, tests),
        results=np.concatenate(results),
        labels=np.concatenate(labels).astype(np.float32, order="C"),
        weights=np.tile(real.weights / (1 + copies), 1 + copies),
    )
    return examples, trials


def _copies(task: Task, data: Dataset) -> int:
    if task.shifted_copies:
        require_count(option("shifted_copies"), task.shifted_copies, MOST_IMAGES // len(data))
        return task.shifted_copies
    most = IMAGES_FOR_A_MODEL if task.teacher else USUAL_IMAGES
    images = min(most, MOST_PIXELS // data.features.shape[1])
    return min(max(1, images // len(data) - 1), MOST_USUAL_COPIES)
