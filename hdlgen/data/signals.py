"""Labelled signals, as the signal learner receives them.

Each is a `Dataset` with a row for each window or event, so it is split as a table is. Its
`features` have no columns, unless a trained model is to read them, and their index is each
row's position in the user's file.
"""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hdlgen.circuit import Encoding
from hdlgen.circuit.front_end import Layout
from hdlgen.data.dataset import Dataset

# Port codes, with a channel on the last axis, in the narrowest type that holds them.
Samples = NDArray[np.signedinteger[Any]]
Positions = NDArray[np.int64]


@dataclass(frozen=True, kw_only=True)
class Signal(Dataset):
    """`channels` has one column and one port for each channel. `rate` is in samples a second."""

    channels: Encoding
    samples: Samples
    layout: Layout = field(default_factory=Layout)
    rate: float | None = None


@dataclass(frozen=True, kw_only=True)
class Windows(Signal):
    """Windows of equal length. `samples` has the shape (windows, samples, channels)."""

    @property
    def window(self) -> int:
        return self.samples.shape[1]

    def take(self, rows: NDArray[Any]) -> "Windows":
        taken = super().take(rows)
        assert isinstance(taken, Windows)
        return replace(taken, samples=self.samples[rows])


@dataclass(frozen=True, kw_only=True)
class Events(Signal):
    """A free-running recording, with a row for each marked event that has a class.

    `samples` has the shape (samples, channels), and is the whole file's. Only the `runs` belong to
    these rows: each is the start and stop of an unbroken stretch, which is played from reset and
    lies in the group that `run_groups` gives. `marks` are the positions of all events in the runs,
    in order, with those of ignored classes. Of a `window`, `pretrigger` samples precede the mark.
    """

    runs: Positions
    run_groups: Positions
    marks: Positions
    window: int
    pretrigger: int

    @property
    def positions(self) -> Positions:
        """Each row's mark."""
        return self.features.index.to_numpy(np.int64)

    def take(self, rows: NDArray[Any]) -> "Events":
        """These rows, with the runs and marks of their groups."""
        taken = super().take(rows)
        assert isinstance(taken, Events) and taken.groups is not None
        kept = np.isin(self.run_groups, taken.groups)
        marks = self.marks[kept[run_of(self.runs, self.marks)]]
        return replace(taken, runs=self.runs[kept], run_groups=self.run_groups[kept], marks=marks)


def run_of(runs: Positions, positions: Positions) -> Positions:
    """The run in which each position lies."""
    return np.searchsorted(runs[:, 0], positions, side="right") - 1
