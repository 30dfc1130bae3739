"""What every importer produces: a `Source` to run, and a library-neutral `Model`."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hdlgen.errors import HdlgenError, InputError, listed, option
from hdlgen.importers.ensemble import Ensemble
from hdlgen.importers.features import Cells, Feature, Floats, cells_of
from hdlgen.importers.network import Network

# Scores that differ by this share of a core's `noise`, which is a worst case, count as tied.
TIED_SHARE = 0.1


class UnsupportedError(InputError):
    """The model has a part that hdlgen doesn't translate. It can still be a teacher."""

    def __init__(self, part: str) -> None:
        super().__init__(
            f"hdlgen can't convert {part}; to distil the model into a circuit that imitates it, "
            f"give a budget with {option('max_gates')}"
        )
        self.part = part


def several_outputs(name: str, count: int) -> InputError:
    return InputError(
        f"{name} predicts {count} outputs for each row, but a circuit has one; "
        "train a model for each output"
    )


@contextmanager
def running(name: str, table: pd.DataFrame) -> Iterator[None]:
    """Report what another library's `predict` raises as a fault in the rows that it was given."""
    try:
        # Its warnings would be of made-up rows and of column names, not of the user's own rows.
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            yield
    except HdlgenError:
        raise
    except Exception as error:
        reason = str(error).strip().partition("\n")[0]
        raise InputError(
            f"{name} itself fails on these rows ({type(error).__name__}: {reason}); give the "
            f"columns that it was trained on, and no label. It was given {table.shape[1]}: "
            f"{listed(table.columns)}"
        ) from error


@dataclass(frozen=True)
class Model:
    """Features, and a core that turns them into scores.

    There is a score for each class; or a lone one, which is the value or else is above zero for
    the second of two classes. `tie` is the class that a lone score of exactly zero gives.
    """

    features: Sequence[Feature]
    core: Ensemble | Network
    tie: int = 0

    def expecting_missing(self, indices: Iterable[int]) -> "Model":
        """With these features marked as having had missing cells in training."""
        marked = set(map(int, indices))
        features = [
            replace(feature, expects_missing=True) if index in marked else feature
            for index, feature in enumerate(self.features)
        ]
        return replace(self, features=features)

    @property
    def width(self) -> int:
        """How many scores there are."""
        return self.core.output.size if isinstance(self.core, Network) else len(self.core.biases)

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(feature.column for feature in self.features))

    def cells(self, rows: pd.DataFrame) -> dict[str, Cells]:
        return {name: cells_of(rows[name]) for name in self.columns}

    def inputs(self, cells: Mapping[str, Cells]) -> Floats:
        return np.column_stack([feature.read(cells[feature.column]) for feature in self.features])


@dataclass(frozen=True)
class Source:
    """A trained model as a black box, run by its own library.

    `table` holds the columns that it reads, in its order, and `named` says that it knew them by
    name. `classes` is None for a regressor. `predict` gives indices into the classes, or
    values. `read` looks inside, and raises `UnsupportedError` at what it can't translate.
    `known` are the features that could be read even so.
    """

    name: str
    table: pd.DataFrame
    named: bool
    classes: tuple[Any, ...] | None
    predict: Callable[[pd.DataFrame], NDArray[Any]]
    probabilities: Callable[[pd.DataFrame], Floats] | None
    read: Callable[[], Model]
    notes: tuple[str, ...] = ()
    known: Sequence[Feature] = ()


def two_columns(probabilities: NDArray[Any]) -> Floats:
    """A column for each class, where a library gives only the second of two."""
    table = np.asarray(probabilities, np.float64).reshape(len(probabilities), -1)
    return np.hstack([1 - table, table]) if table.shape[1] == 1 else table
