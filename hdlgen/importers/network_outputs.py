"""Interpret the outputs of a network that has no class labels: logits, probabilities or a value."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import expit, softmax

from hdlgen.errors import InputError, option
from hdlgen.importers.features import Floats
from hdlgen.importers.model import (
    Model,
    Source,
    UnsupportedError,
    running,
    several_outputs,
    two_columns,
)


def network_source(
    name: str,
    table: pd.DataFrame,
    named: bool,
    run: Callable[[pd.DataFrame], Floats],
    read: Callable[[], tuple[Model, str | None]],
    task: str | None,
) -> Source:
    """`run` gives a row of outputs for each row, and `read` also names a final squashing step.

    Several outputs score a class each. A lone one scores the second of two classes, unless the
    task is regression.
    """
    with running(name, table):
        sample = run(table)
    if not np.isfinite(sample).all():
        empty = [column for column in table if table[column].isna().any()]
        raise InputError(
            f"{name} gives NaN or infinity for some calibration rows"
            + (f"; fill the missing cells of {empty[0]!r} as in training" if empty else "")
        )
    width = sample.shape[1]
    # Where the graph can't be read, only the outputs tell whether they are probabilities.
    ending = "sigmoid" if sample.min() >= 0 and sample.max() <= 1 else None
    with suppress(UnsupportedError):
        ending = read()[1]

    def read_value() -> Model:
        model, ending = read()
        if ending:
            raise UnsupportedError(f"a value that comes out of a {ending}")
        return model

    if task == "regression":
        if width > 1:
            raise several_outputs(name, width)
        return Source(name, table, named, None, lambda rows: run(rows)[:, 0], None, read_value)

    def probabilities(rows: pd.DataFrame) -> Floats:
        outputs = np.exp(run(rows)) if ending and ending.startswith("log") else run(rows)
        if ending is None:
            outputs = softmax(outputs, axis=1) if width > 1 else expit(outputs)
        each = two_columns(outputs) + np.finfo(float).tiny
        return np.asarray(each / each.sum(axis=1, keepdims=True))

    def predict(rows: pd.DataFrame) -> NDArray[Any]:
        return (run(rows) if width > 1 else probabilities(rows)).argmax(axis=1)

    notes: tuple[str, ...] = ()
    if width == 1 and ending is None and task is None:
        notes = (
            "The model's one output is read as a logit: class 1 where it is above zero. "
            f"If it is a value, give {option('task', 'regression')}.",
        )
    classes = tuple(range(max(2, width)))
    return Source(name, table, named, classes, predict, probabilities, lambda: read()[0], notes)
