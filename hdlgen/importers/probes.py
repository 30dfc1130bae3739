"""Synthetic rows for testing a conversion, and the check of a `Model` against its library."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hdlgen.errors import InputError, listed
from hdlgen.importers.features import Floats
from hdlgen.importers.model import TIED_SHARE, Model, Source, UnsupportedError
from hdlgen.importers.network import Network
from hdlgen.importers.ports import ColumnProfile

SWAPPED_SHARE = 0.4
# Where a tree or a vote reads a sum, float rounding may send this share of rows the other way.
JUMPING_SHARE = 0.005


def mixed_rows(profiles: dict[str, ColumnProfile], count: int, seed: int) -> pd.DataFrame:
    """Rows that each take some cells from one calibration row and the rest from another.

    A model is surest on the rows that it was trained on, so those alone would let the precision
    fall too far. These lie nearer to its boundaries than unseen rows do.
    """
    rng = np.random.default_rng(seed)
    first, second = rng.integers(len(next(iter(profiles.values())).cells), size=(2, count))
    columns = {}
    for name, profile in profiles.items():
        ones, others = profile.cells[first], profile.cells[second]
        cells = np.where(rng.random(count) < SWAPPED_SHARE, others, ones)
        if not (profile.is_category or profile.categories):
            # Half of the cells move to a value that may be new, between the two rows'.
            between = ones + (others - ones) * rng.random(count)
            if profile.decimals is not None:
                between = np.round(between, profile.decimals)
            cells = np.where((rng.random(count) < 0.5) & np.isfinite(between), between, cells)
        columns[name] = pd.Series(cells, dtype=cells.dtype)
    return pd.DataFrame(columns)


def check_translation(
    source: Source, model: Model, rows: pd.DataFrame, expected: NDArray[Any]
) -> tuple[Model, Floats]:
    """The model and its scores, if it gives what the library gave, to within float rounding."""
    inputs = model.inputs(model.cells(rows))
    with np.errstate(invalid="ignore"):
        scores, noise = model.core.run(inputs)
    if not np.isfinite(scores).all():
        unfit = {
            model.features[int(at)].column for at in np.flatnonzero(~np.isfinite(inputs).all(0))
        }
        raise InputError(
            f"{source.name} has no answer for some cells of {listed(sorted(unfit))}, which are "
            "missing or out of its range; fill them as in training, or leave those rows out"
        )
    if source.classes is None:
        errors = np.abs(scores[:, 0] - expected) if model.width == 1 else np.inf
    else:
        errors = _shortfalls(scores, expected)
    has_jumps = isinstance(model.core, Network) and model.core.has_jumps
    if (wrong := int(np.sum(errors > noise))) > has_jumps * JUMPING_SHARE * len(rows):
        raise UnsupportedError(
            f"{source.name}: its own predictions differ from what hdlgen reads in it on "
            f"{wrong:,} of {len(rows):,} rows, so it has an option that hdlgen doesn't know"
        )
    tied = np.abs(scores[:, 0]) <= TIED_SHARE * noise
    if source.classes is not None and model.width == 1 and tied.sum() > 1:
        # In float32, half of a forest's votes can add up to just over a half.
        return replace(model, tie=int(expected[tied].mean() > 0.5)), scores
    return model, scores


def _shortfalls(scores: Floats, expected: NDArray[Any]) -> Floats:
    """For each row, the best score minus that of the class that the library predicted."""
    if scores.shape[1] == 1:
        scores = np.hstack([np.zeros_like(scores), scores])
    known = (expected >= 0) & (expected < scores.shape[1])
    theirs = scores[np.arange(len(scores)), np.where(known, expected, 0)]
    return np.where(known, scores.max(axis=1) - theirs, np.inf)
