"""A labelled table, as every learner receives it."""

from dataclasses import dataclass, replace
from typing import Any

import pandas as pd
from numpy.typing import NDArray

from hdlgen.circuit import ClassOutput, Output
from hdlgen.errors import InputError, option


@dataclass(frozen=True)
class Dataset:
    """Rows to learn from or to score on.

    A column of `features` is numeric, with NaN where missing, or else holds categories as text.
    Its index is each row's number in the user's file, counted from 0. `targets` are indices into
    the output's classes, or float values. Rows with equal `groups` stay on one side of any split.
    `image` is (height, width, channels) if the columns are its pixels in row-major order.
    """

    features: pd.DataFrame
    targets: NDArray[Any]
    output: Output
    groups: NDArray[Any] | None = None
    image: tuple[int, int, int] | None = None

    def __len__(self) -> int:
        return len(self.features)

    def take(self, rows: NDArray[Any]) -> "Dataset":
        """The rows at these positions."""
        groups = None if self.groups is None else self.groups[rows]
        return replace(
            self, features=self.features.iloc[rows], targets=self.targets[rows], groups=groups
        )

    def class_output(self, method: str) -> ClassOutput:
        """The classes, for a method that can't learn values."""
        if not isinstance(self.output, ClassOutput):
            raise InputError(
                f"{option('method', method)} needs classes; "
                f"for regression use {option('method', 'tsetlin')}"
            )
        return self.output
