"""Train a machine on a labelled table, and keep what it takes to make its circuit."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from hdlgen.circuit import Circuit, ClassOutput, Output
from hdlgen.errors import InputError, option
from hdlgen.learn.settings import require_count
from hdlgen.learn.tsetlin.clause_sums import ClauseSums, clause_sums, to_circuit
from hdlgen.learn.tsetlin.coalesced import CoalescedMachine
from hdlgen.learn.tsetlin.inputs import Inputs
from hdlgen.learn.tsetlin.machine import Machine
from hdlgen.learn.tsetlin.patches import Geometry
from hdlgen.learn.tsetlin.settings import Settings
from hdlgen.learn.tsetlin.simd import Words

# With no stated number of epochs, a machine sees about this many rows.
ROWS_SEEN = 300_000
FEWEST_EPOCHS, MOST_EPOCHS = 10, 1000
WIDEST_SPAN = 1e100  # of the values to learn, so that squared errors stay finite


def default_epochs(rows: int, regression: bool) -> int:
    """Regression gives feedback with the square of the error, so it needs longer."""
    return min(max(ROWS_SEEN // rows, FEWEST_EPOCHS), MOST_EPOCHS) * (10 if regression else 1)


def train_machine(
    settings: Settings,
    geometry: Geometry,
    table: Words,
    targets: NDArray[Any],
    output: Output,
    *,
    seed: int,
    epochs: int | None = None,
    threads: int = 1,
    balanced: bool = False,
) -> tuple[Machine, Output]:
    """The machine, and the meaning of its result: values are scaled to the votes 0 to T."""
    classes = len(output.classes) if isinstance(output, ClassOutput) else None
    if settings.coalesced and classes is None:
        raise InputError(
            f"{option('coalesced')} shares clauses between classes, but this target is a value; "
            "leave it out"
        )
    kind = CoalescedMachine if settings.coalesced else Machine
    machine = kind(settings, geometry, classes, seed)
    if epochs is None:
        epochs = default_epochs(len(table), regression=classes is None)
    require_count("the number of epochs", epochs)
    if classes:
        machine.train(table, targets.astype(np.int64), epochs, threads, balanced)
        if isinstance(machine, CoalescedMachine) and settings.weight_bits:
            machine.refit(table, targets.astype(np.int64), settings.weight_bits, balanced)
        return machine, output
    low, high = float(targets.min()), float(targets.max())
    if not high - low < WIDEST_SPAN:
        raise InputError(
            f"the values to learn run from {low:g} to {high:g}, but must be numbers that lie "
            f"within {WIDEST_SPAN:g} of each other; leave those rows out, or use a larger unit"
        )
    scale = (high - low) / machine.threshold or 1.0
    if low < high:  # for a constant, a machine that never votes is exact
        machine.train(table, np.rint((targets - low) / scale).astype(np.int64), epochs)
    # Empty clauses vote in training but not in prediction. The offset makes up for that for free.
    offset = float(np.median(targets - scale * machine.predict(table)))
    return machine, msgspec.structs.replace(output, scale=scale, offset=offset)


@dataclass(frozen=True)
class Trained:
    machine: Machine
    inputs: Inputs
    output: Output

    @cached_property
    def sums(self) -> ClauseSums:
        return clause_sums(self.machine, self.inputs)

    @cached_property
    def circuit(self) -> Circuit:
        return to_circuit(self.sums, self.inputs, self.output)
