"""Learn the wiring: each input of a table moves to the node that would have served it best.

An input keeps a merit for every node of the layer before, which is a fading count of the examples
on which that node had the value that the gradient asked for.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hdlgen.learn.distillation.soft_dataset import Floats, Indices
from hdlgen.learn.lutnet.kernels import HALF, ONE, ZERO, Batch, Bytes, Tables, kernel, slope

Words = NDArray[np.uint64]

MEMORY = np.float32(0.99)
# The examples drawn from each batch for an input. Their count must fit a byte.
DRAWS = 32


class Layer(NamedTuple):
    """Its first table, the first node that it may read, and merits by table, input and node."""

    first_table: int
    first_node: int
    merits: Floats


@kernel
def transpose(values: Bytes, by_example: Words, words: Words) -> None:
    """A row for each example, with eight nodes to a word."""
    for column in range(by_example.shape[1]):
        for at in range(len(words)):
            words[at] = 0
        for node in range(8 * column, min(8 * column + 8, len(values))):
            own, shift = values[node], np.uint64(8 * (node % 8))
            for at in range(len(words)):
                words[at] |= np.uint64(own[at]) << shift
        for at in range(len(words)):
            by_example[at, column] = words[at]


@kernel
def update_merits(
    tables: Tables,
    batches: tuple[Batch, ...],
    by_example: Bytes,
    layer: Layer,
    chosen: Indices,
    inertia: float,
    wishes: Floats,
    drawn: Indices,
    counts: Bytes,
) -> None:
    """Count the examples for the `chosen` tables. `inertia` favours a wire's present values."""
    counts = counts[: layer.merits.shape[2]]
    for table in chosen:
        own = tables.classes[table]
        for slot in range(tables.wires.shape[1]):
            for at in range(len(counts)):
                counts[at] = 0
            for part in range(len(batches)):
                batch = batches[part]
                wanted = wishes[: batch.lengths[own]]
                filled = _draw(tables, batch, table, slot, np.float32(inertia), wanted, drawn)
                for draw in drawn[:filled]:
                    values = by_example[part, batch.examples[own, draw]][layer.first_node :]
                    wants_zero = np.uint8(wanted[draw] > 0)
                    for at in range(len(counts)):
                        counts[at] += values[at] ^ wants_zero
            merits = layer.merits[table - layer.first_table, slot]
            for at in range(len(counts)):
                merits[at] = MEMORY * merits[at] + np.float32(counts[at])


@kernel
def _draw(
    tables: Tables,
    batch: Batch,
    table: int,
    slot: int,
    inertia: np.float32,
    wishes: Floats,
    drawn: Indices,
) -> int:
    """Draw examples in proportion to the gradient at an input, so that each of them counts as 1."""
    latent, gradients = tables.latent[table], batch.gradients[table]
    addresses, bit, total = batch.addresses[table], np.uint8(1 << slot), ZERO
    for at in range(len(wishes)):
        wishes[at] = slope(latent, addresses[at], slot)
    for at in range(len(wishes)):
        wish = wishes[at] * gradients[at]
        wishes[at] = wish + abs(wish) * (-inertia if addresses[at] & bit else inertia)
        total += abs(wishes[at])
    scale, reached, filled = min(DRAWS, len(wishes) // 2) / (total + ONE / 1000), HALF, 0
    for at in range(len(wishes)):
        reached += abs(wishes[at]) * np.float32(scale)
        while filled < np.int32(reached):
            drawn[filled] = at
            filled += 1
    return filled


@kernel
def rewire(wires: Indices, layer: Layer, chosen: Indices, readers: Indices) -> None:
    """Move each input to its best node. A table keeps its last reader, so that none is wasted."""
    for table in chosen:
        own = wires[table]
        for slot in range(len(own)):
            merits, best = layer.merits[table - layer.first_table, slot], own[slot]
            most, better = merits[best - layer.first_node], 0
            for at in range(len(merits)):
                better += merits[at] > most
            if not better or (layer.first_node and readers[best] == 1):
                continue
            for at in range(len(merits)):
                if merits[at] > most and layer.first_node + at not in own:
                    most, best = merits[at], layer.first_node + at
            readers[own[slot]] -= 1
            readers[best] += 1
            own[slot] = best
