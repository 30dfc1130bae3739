"""Interpret the outputs of a network that has no class labels: logits, probabilities or a value."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import expit, softmax

from hdlgen.errors import InputError, option
from hdlgen.importers.features import Floats
from hdlgen.importers.mixtures import model_of
from hdlgen.importers.model import (
    Model,
    Source,
    UnsupportedError,
    running,
    several_outputs,
    two_columns,
)
from hdlgen.importers.responses import crossing
from hdlgen.importers.tensors import Ending, Tensor

# A library is given this many rows at once, as each takes memory for every layer.
BATCH_ROWS = 1024


def network_source(
    name: str,
    table: pd.DataFrame,
    named: bool,
    run: Callable[[pd.DataFrame], Floats],
    read: Callable[[], Tensor],
    task: str | None,
) -> Source:
    """`run` gives a row of outputs for each row, and `read` the same as a neutral tensor.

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
    ending = "sigmoid" if (is_share := sample.min() >= 0 and sample.max() <= 1) else None
    with suppress(UnsupportedError):
        ending = _ending(read(), is_share).name

    @cache
    def read_model() -> Model:
        return model_of(read() if task == "regression" else _ending(read(), is_share).logits)

    if task == "regression":
        if width > 1:
            raise several_outputs(name, width)
        return Source(name, table, named, None, lambda rows: run(rows)[:, 0], None, read_model)

    def probabilities(rows: pd.DataFrame) -> Floats:
        outputs = np.exp(run(rows)) if ending and ending.startswith("log") else run(rows)
        if not ending:
            outputs = softmax(outputs, axis=1) if width > 1 else expit(outputs)
        each = two_columns(outputs) + np.finfo(float).tiny
        return np.asarray(each / each.sum(axis=1, keepdims=True))

    def predict(rows: pd.DataFrame) -> NDArray[Any]:
        return (run(rows) if width > 1 else probabilities(rows)).argmax(axis=1)

    notes: tuple[str, ...] = ()
    if width == 1 and not ending and task is None:
        notes = (
            "The model's one output is read as a logit: class 1 where it is above zero. "
            f"If it is a value, give {option('task', 'regression')}.",
        )
    classes = tuple(range(max(2, width)))
    return Source(name, table, named, classes, predict, probabilities, read_model, notes)


def _ending(outputs: Tensor, is_share: bool) -> Ending:
    """The scores behind a classifier's outputs. The name is empty if those are logits."""
    if outputs.ending:
        return outputs.ending
    node = outputs.only_node
    if outputs.size > 1 or not (node and node.function and outputs.terms[node].nnz == 1):
        return Ending("", outputs)
    # A lone value straight out of an activation, such as one entry of a softmax.
    return (
        Ending("sigmoid", crossing(outputs, 0.5)) if is_share else Ending("", crossing(outputs, 0))
    )
