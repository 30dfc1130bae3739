"""Examples from images and from many shifted copies, of which only the tests' results are kept."""

from dataclasses import replace

import numpy as np
import pandas as pd

from hdlgen.circuit import Encoding, NumberColumn
from hdlgen.data.dataset import Dataset
from hdlgen.data.shifted_copies import ImageMover
from hdlgen.data.splits import hold_out
from hdlgen.errors import option
from hdlgen.learn.api import Task, Trial
from hdlgen.learn.binarize import ColumnTest
from hdlgen.learn.distillation.soft_dataset import labelled_dataset
from hdlgen.learn.lutnet.examples import Examples, choose_tests, examples_of
from hdlgen.learn.settings import require_count
from hdlgen.progress import track

# Unless told otherwise, copies are made up to these numbers: fewer where a model must label them.
USUAL_IMAGES, IMAGES_FOR_A_MODEL, USUAL_PIXELS, USUAL_COPIES = 720_000, 200_000, 10**9, 100
MOST_IMAGES = 10_000_000
PIXELS_AT_ONCE = 1 << 18
# With this many images, a few can be spared to calibrate probabilities.
MANY_IMAGES, CALIBRATION_IMAGES = 20_000, 1_000


def image_examples(task: Task, encoding: Encoding, gates: float) -> tuple[Examples, list[Trial]]:
    """A copy has its original's label, or a teacher's. `gates` is what the tests may take."""
    data, trials, copies = task.data, [], _copies(task)
    if len(data) >= MANY_IMAGES:
        kept, held = hold_out(data, CALIBRATION_IMAGES / len(data), task.seed)
        data, trials = data.take(kept), [Trial(data.take(held))] if len(held) else []
    real = _real_examples(task, data, encoding, gates)
    mover = ImageMover(data, np.random.default_rng(task.seed))
    columns, edges = zip(*(_edge(test, encoding) for test in real.tests), strict=True)
    limits, size = np.array(edges, np.float32), max(1, PIXELS_AT_ONCE // data.features.shape[1])
    results, labels = [real.results], [real.labels]
    for _ in track(range(copies), "shifting the images"):
        for start in range(0, len(data), size):
            pixels = mover.copies(rows := slice(start, start + size))
            passed = pixels.take(columns, axis=1) >= limits
            results.append(np.packbits(passed, axis=1, bitorder="little"))
            if task.teacher:
                labels.append(task.teacher(pd.DataFrame(pixels, columns=data.features.columns)))
            else:
                labels.append(real.labels[rows])
    examples = replace(
        real,
        results=np.concatenate(results),
        labels=np.concatenate(labels).astype(np.float32, order="C"),
        weights=np.tile(real.weights / (1 + copies), 1 + copies),
    )
    return examples, trials


def _copies(task: Task) -> int:
    count, pixels = task.data.features.shape
    if task.shifted_copies:
        require_count(option("shifted_copies"), task.shifted_copies, MOST_IMAGES // count)
        return task.shifted_copies
    images = min(IMAGES_FOR_A_MODEL if task.teacher else USUAL_IMAGES, USUAL_PIXELS // pixels)
    return min(max(1, images // count - 1), USUAL_COPIES)


def _real_examples(task: Task, data: Dataset, encoding: Encoding, gates: float) -> Examples:
    shares = np.bincount(data.targets) / len(data) if task.metric == "accuracy" else None
    output, codes = data.class_output("lutnet"), encoding.encode(data.features)
    real = labelled_dataset(encoding, output, codes, data.targets, shares)
    if task.teacher:
        real = replace(real, probabilities=task.teacher(data.features))
    return examples_of(real, choose_tests(real, task.costs, gates))


def _edge(test: ColumnTest, encoding: Encoding) -> tuple[int, float]:
    """A test as a pixel and its least value that passes, so that copies need no encoding.

    The flag of a missing pixel is never set in a copy.
    """
    column = encoding.owners[test.port]
    assert isinstance(column, NumberColumn)
    is_flag = encoding.ports[test.port].name == column.flag
    return encoding.columns.index(column), np.inf if is_flag else column.lower_edge(test.code)[0]
