"""The compiled steps of training. Arrays hold a row for each node and a column for each example.

The forward pass is the circuit itself. Each entry of a table has a latent value from 0 to 1, which
is rounded to give the entry, and whose differences stand for the table's slope in each input.
"""

from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from hdlgen.learn.distillation.soft_dataset import Floats, Indices

Bytes = NDArray[np.uint8]
Counts = NDArray[np.uint16]

# Nothing here allocates, so it can do without reference counts, which threads would fight over.
kernel = njit(cache=True, nogil=True, error_model="numpy", fastmath=True, _nrt=False)

ZERO, HALF, ONE = map(np.float32, (0, 0.5, 1))
MOMENTUM, VARIANCE_DECAY, LEAST_VARIANCE = map(np.float32, (0.9, 0.99, 1e-4))
# It keeps an unvisited entry's moment from decaying into a subnormal float, which is slow.
TINY = np.float32(1e-15)
# Errors below this are sampled: few examples take them, at this size.
SMALL_ERROR = np.float32(0.1)
MOST_ENTRIES = 64


class Tables(NamedTuple):
    """Nodes are the tests and then the tables. `moments` and `variances` are Adam's.

    The last tables are votes, and `classes` has the class of each, or -1 for a hidden table.
    """

    wires: Indices
    classes: Indices
    entries: Bytes
    latent: Floats
    moments: Floats
    variances: Floats


class Batch(NamedTuple):
    """Some examples on their way through the network.

    An example is near only two or three classes, so a class's votes learn from a part of the batch:
    the first `lengths[c]` of `examples[c]`. After `backward` their addresses and gradients hold
    only those. The last row, which hidden tables use, has every example.
    """

    values: Bytes
    addresses: Bytes
    scores: Counts
    errors: Floats
    gradients: Floats
    examples: Counts
    lengths: Indices


@kernel
def forward(tables: Tables, batch: Batch, tests: Bytes, rows: Indices) -> None:
    """Every node's value and each class's score. `tests` has a row's tests, eight to a byte."""
    first_table, packed = len(batch.values) - len(tables.wires), batch.addresses[0]
    for test in range(first_table):
        if test % 8 == 0:
            for at in range(len(rows)):
                packed[at] = tests[np.uint64(rows[at]), test // 8]
        values, mask = batch.values[test], np.uint8(1 << test % 8)
        for at in range(len(values)):
            values[at] = packed[at] & mask != 0
    batch.scores[:] = 0
    for table in range(len(tables.wires)):
        addresses, entries = batch.addresses[table], tables.entries[table]
        for at in range(len(addresses)):
            addresses[at] = 0
        for wire in tables.wires[table, ::-1]:
            values = batch.values[wire]
            for at in range(len(addresses)):
                addresses[at] = 2 * addresses[at] + values[at]
        values = batch.values[first_table + table]
        for at in range(len(addresses)):
            values[at] = entries[addresses[at]]
        if tables.classes[table] >= 0:
            scores = batch.scores[tables.classes[table]]
            for at in range(len(values)):
                scores[at] += values[at]


@kernel
def find_errors(
    batch: Batch, labels: Floats, rows: Indices, weights: Floats, odds: Floats, losses: Floats
) -> None:
    """The softmax of the scores less the soft labels. `odds[k]` are those of being k votes behind.

    `losses` receives each example's share of probability that is on the wrong classes.
    """
    errors, classes = batch.errors, len(batch.scores)
    for at in range(len(rows)):
        best, total, losses[at] = 0, ZERO, ZERO
        for index in range(classes):
            best = max(best, batch.scores[index, at])
        for index in range(classes):
            errors[index, at] = odds[best - batch.scores[index, at]]
            total += errors[index, at]
        for index in range(classes):
            error = errors[index, at] / total - labels[rows[at], index]
            losses[at] += HALF * abs(error)
            errors[index, at] = error * weights[at]
    for index in range(classes):
        own, owed, kept = errors[index], SMALL_ERROR * HALF, 0
        for at in range(len(rows)):
            owed += min(abs(own[at]), SMALL_ERROR)
            if owed >= SMALL_ERROR:
                owed -= SMALL_ERROR
                own[kept] = np.copysign(max(abs(own[at]), SMALL_ERROR), own[at])
                batch.examples[index, kept] = at
                kept += 1
        batch.lengths[index] = kept


@kernel
def backward(tables: Tables, batch: Batch) -> None:
    """The gradient at each table's output."""
    first_table = len(batch.values) - len(tables.wires)
    for table in range(len(tables.wires)):
        gradients, own = batch.gradients[table], tables.classes[table]
        if own < 0:
            for at in range(len(gradients)):
                gradients[at] = 0
        else:
            addresses, examples, errors = batch.addresses[table], batch.examples[own], batch.errors
            for at in range(batch.lengths[own]):
                addresses[at], gradients[at] = addresses[examples[at]], errors[own, at]
    for table in range(len(tables.wires) - 1, -1, -1):
        if tables.wires[table, 0] < first_table:
            break
        gradients, addresses = batch.gradients[table], batch.addresses[table]
        latent, own = tables.latent[table], tables.classes[table]
        examples = batch.examples[own]
        for slot in range(tables.wires.shape[1]):
            earlier = batch.gradients[tables.wires[table, slot] - first_table]
            for at in range(batch.lengths[own]):
                earlier[examples[at]] += gradients[at] * slope(latent, addresses[at], slot)


@kernel
def slope(latent: Floats, address: int, slot: int) -> np.float32:
    bit = np.uint64(1 << slot)
    return latent[np.uint64(address) | bit] - latent[np.uint64(address) & ~bit]


@kernel
def update_entries(
    tables: Tables,
    batches: tuple[Batch, ...],
    chosen: Indices,
    rate: float,
    inertia: float,
    bins: Floats,
    places: Bytes,
) -> None:
    """A step of Adam for the `chosen` tables. `inertia` holds each entry at its present value.

    A gradient overstates the gain from changing an entry, by the loss's curvature. Without inertia
    entries never settle, and with it from the start they settle badly.
    """
    step, hold = np.float32(rate), np.float32(inertia)
    for table in chosen:
        for at in range(len(bins)):
            bins[at] = 0
        for batch in batches:
            gradients, addresses = batch.gradients[table], batch.addresses[table]
            length = batch.lengths[tables.classes[table]]
            # Bins by sign, and by the example's parity so that two additions can overlap.
            for at in range(length):
                places[at] = addresses[at] + MOST_ENTRIES * ((gradients[at] < 0) + 2 * (at & 1))
            for at in range(length):
                bins[places[at]] += gradients[at]
        latent, entries = tables.latent[table], tables.entries[table]
        moments, variances = tables.moments[table], tables.variances[table]
        for at in range(len(latent)):
            falls = bins[at] + bins[at + 2 * MOST_ENTRIES]
            rises = bins[at + MOST_ENTRIES] + bins[at + 3 * MOST_ENTRIES]
            held = -hold if latent[at] > HALF else hold
            gradient = falls + rises + held * (falls - rises) + TINY
            moments[at] += (ONE - MOMENTUM) * (gradient - moments[at])
            square = gradient * gradient + LEAST_VARIANCE
            variances[at] += (ONE - VARIANCE_DECAY) * (square - variances[at])
        for at in range(len(latent)):
            moved = latent[at] - step * moments[at] / np.sqrt(variances[at])
            latent[at] = min(max(moved, ZERO), ONE)
        for at in range(len(latent)):
            entries[at] = latent[at] > HALF
