"""Seeded splits that keep the classes in proportion and each group on one side."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hdlgen.circuit import ClassOutput
from hdlgen.data.dataset import Dataset

Rows = NDArray[np.int64]


def hold_out(data: Dataset, fraction: float, seed: int) -> tuple[Rows, Rows]:
    """The positions of the kept rows and of the held-out ones. Every class keeps a row."""
    held = _places(data, seed) < fraction
    return np.flatnonzero(~held), np.flatnonzero(held)


def folds(data: Dataset, count: int, seed: int) -> list[tuple[Rows, Rows]]:
    """For each fold that has rows, the positions of all the other rows and of its own."""
    numbers = np.floor(_places(data, seed) * count)
    pairs = ((numbers != fold, numbers == fold) for fold in range(count))
    return [(np.flatnonzero(kept), np.flatnonzero(held)) for kept, held in pairs if held.any()]


def _places(data: Dataset, seed: int) -> NDArray[np.float64]:
    """Spread each class's groups evenly over 0..1 in a random order, and give each row's place.

    A group counts toward its rarest class. One that is alone in its class is placed at 1, beyond
    every holdout, so that the class is always learned.
    """
    classes = data.targets if isinstance(data.output, ClassOutput) else np.zeros(len(data), int)
    groups = np.arange(len(data)) if data.groups is None else pd.factorize(data.groups)[0]
    rarity = np.argsort(np.argsort(np.bincount(classes), kind="stable"))[classes]
    strata = np.full(groups.max() + 1, rarity.max())
    np.minimum.at(strata, groups, rarity)
    sizes = np.bincount(groups)
    places = np.empty(len(sizes))
    rng = np.random.default_rng(seed)
    for stratum in np.unique(strata):
        members = rng.permutation(np.flatnonzero(strata == stratum))
        ends = np.cumsum(sizes[members])
        places[members] = (ends - sizes[members] / 2) / ends[-1] if len(members) > 1 else 1
    return places[groups]
