"""What a learner takes and returns: it is a function from a `Task` and settings to a `Learned`."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import pandas as pd
from numpy.typing import NDArray

from hdlgen.circuit.columns import Codes
from hdlgen.circuit.cost import ANDS, Budget, CostModel
from hdlgen.circuit.encoding import Encoding
from hdlgen.circuit.graph import Circuit
from hdlgen.circuit.monotone import Monotone
from hdlgen.circuit.network import Network
from hdlgen.data.dataset import Dataset
from hdlgen.data.encoders import Edges, Ranges
from hdlgen.data.shifted_copies import can_shift, with_shifted_copies
from hdlgen.errors import InputError, option

# From an estimated size to the best circuit within it.
Within = Callable[[int], Circuit]


@dataclass(frozen=True)
class Task:
    """The training set, and what is wanted of the circuit.

    A learner need not meet `max_gates` or `min_recall`, which the pipeline enforces; they say
    where to spend its effort. `teacher` is a user's model, from raw rows to class probabilities,
    and `network` a float network that is trained already. Sizes are estimated with `costs`, and
    `max_gates` is the estimate that would fill the budget, be that in gates or in LUTs.
    `ranges` and `edges`, the constants of rules, go to `fit_encoding`. The circuit must not read
    the `unaffordable` columns. `shifted_copies` is how many to make of each image. With
    `fills_board` the budget is a whole device, whose wires may run out before its LUTs.
    """

    data: Dataset
    seed: int = 0
    metric: str = "balanced_accuracy"
    max_gates: int | None = None
    min_recall: Mapping[str, float] = field(default_factory=dict)
    ranges: Ranges = field(default_factory=dict)
    text: tuple[str, ...] = ()
    monotone: tuple[Monotone, ...] = ()
    teacher: Callable[[pd.DataFrame], NDArray[Any]] | None = None
    network: Network | None = None
    costs: CostModel = ANDS
    edges: Edges = field(default_factory=dict)
    unaffordable: frozenset[str] = frozenset()
    shifted_copies: int | None = None
    fills_board: bool = False

    def __post_init__(self) -> None:
        if self.shifted_copies is not None and not can_shift(self.data):
            raise InputError(
                f"{option('shifted_copies')} needs images, as an array of rows x height x width "
                "in an .npz file, with every pixel kept as a number; leave it out"
            )

    @property
    def budget(self) -> Budget:
        """The budget in its own unit."""
        return Budget.of_gates(self.max_gates, self.costs)

    def with_copies(self) -> "Task":
        """With the shifted copies among its rows, for a learner that doesn't make its own."""
        if not self.shifted_copies:
            return self
        data = with_shifted_copies(self.data, self.shifted_copies, self.seed)
        return replace(self, data=data, shifted_copies=0)


def encode_without(encoding: Encoding, rows: pd.DataFrame, hidden: Collection[str]) -> Codes:
    """Port codes in which the `hidden` columns never vary, so that nothing is learned from them."""
    codes = encoding.encode(rows)
    for wire, (port, column) in enumerate(zip(encoding.ports, encoding.owners, strict=True)):
        if column.name in hidden:
            codes[:, wire] = port.domain.low
    return codes


class Trial(NamedTuple):
    """Rows on which to judge a circuit's probabilities.

    `circuit` was learned like it, but from `training`, without the `held` rows. If there is none,
    the circuit itself never saw their labels, or a `teacher` that didn't gives theirs in place.
    """

    held: Dataset
    circuit: Circuit | None = None
    training: Dataset | None = None
    teacher: Callable[[pd.DataFrame], NDArray[Any]] | None = None


@dataclass(frozen=True)
class Reference:
    """The float model that a circuit is compared with. It predicts class indices, or values."""

    name: str
    predict: Callable[[pd.DataFrame], NDArray[Any]]


@dataclass(frozen=True)
class Learned:
    """A circuit, and what the summary should say of it.

    `within(size)` gives the best circuit whose *estimated* size is at most that, or the smallest
    there is; the pipeline calls it until the measured size meets the budget. `notes` are printed
    and `details` go into `summary.json`. `files` are saved in the build folder, by name.
    `trials(circuit)` calibrate the final circuit; with none, it gives no probabilities.
    """

    circuit: Circuit
    reference: Reference | None = None
    within: Within | None = None
    notes: tuple[str, ...] = ()
    details: Mapping[str, Any] = field(default_factory=dict)
    files: Callable[[Circuit], Mapping[str, bytes]] | None = None
    trials: Callable[[Circuit], Sequence[Trial]] = lambda _: ()
