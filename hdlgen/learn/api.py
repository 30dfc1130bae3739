"""What a learner or an importer hands to the flow."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import pandas as pd
from numpy.typing import NDArray

from hdlgen.circuit.graph import Circuit


@dataclass(frozen=True)
class Reference:
    """The float model that a circuit is compared with. It predicts class indices, or values."""

    name: str
    predict: Callable[[pd.DataFrame], NDArray[Any]]


@dataclass(frozen=True)
class Learned:
    """A circuit, and what the summary should say of it.

    `within(ands)` gives the best circuit whose *estimated* size is at most that, or the smallest
    there is; the flow calls it until the measured size meets `--max-gates`. `notes` are printed
    and `details` go into `summary.json`. `files` are saved in the build folder, by name.
    """

    circuit: Circuit
    reference: Reference | None = None
    within: Callable[[int], Circuit] | None = None
    notes: tuple[str, ...] = ()
    details: Mapping[str, Any] = field(default_factory=dict)
    files: Callable[[Circuit], Mapping[str, bytes]] | None = None
