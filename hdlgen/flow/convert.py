"""`hdlgen.convert`: the circuit for a trained model."""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext, suppress
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd
from scipy.sparse import issparse

from hdlgen.circuit import Circuit
from hdlgen.data.arrays import features_from_array
from hdlgen.data.npz import image_shape
from hdlgen.errors import InputError
from hdlgen.flow.constants import check_not_constant
from hdlgen.flow.importing import Imported, in_order_of
from hdlgen.flow.inputs import Inputs
from hdlgen.flow.model_signals import open_model_signal
from hdlgen.flow.options import BuildOptions
from hdlgen.flow.pipeline import search
from hdlgen.flow.signals import options_for
from hdlgen.importers.files import load_model, naming_version
from hdlgen.importers.labels import labelling
from hdlgen.importers.libraries import open_model
from hdlgen.importers.tables import plain_rows
from hdlgen.progress import log
from hdlgen.search.budget import fit_budget


def convert(
    model: Any,
    X: Any,
    *,
    tolerance: float = 0.0,
    max_gates: int | None = None,
    method: str = "auto",
    classes: Sequence[Any] = (),
    task: str | None = None,
    ranges: Mapping[str, tuple[int, int]] | None = None,
    signal: bool = False,
    seed: int = 0,
    **settings: Any,
) -> Circuit:
    """The circuit for a trained model, or for the path of a saved one that is not a pickle.

    The rows `X` calibrate it, and need no labels. The circuit is as narrow as it can be while it
    differs from the model on at most the share `tolerance` of them. If it would exceed
    `max_gates` ANDs or `max_luts` LUTs, or has parts that hdlgen can't convert, it is distilled.
    With `signal`, `X` is (windows, samples, channels), and the circuit has the signal ports.
    The other arguments, and a method's `settings`, mean what the flags of `hdlgen build` do.
    """
    method = "signal" if signal and method == "auto" else method
    shared = BuildOptions(method=method, seed=seed, max_gates=max_gates, ranges=ranges or {})
    options = shared.with_settings(settings)
    path = Path(model) if isinstance(model, str | PathLike) else None
    with naming_version(path) if path else nullcontext():
        model = load_model(path) if path else model
        if signal:
            source, rows, windows = open_model_signal(model, X, task, options.ranges)
        else:
            source = open_model(model, table := _table(X), task)
            rows = plain_rows(in_order_of(table, source))
        imported = Imported(source, labelling(source, classes), tolerance)
        data = imported.self_labelled(rows)
    if signal:
        data = windows(data.features, data.targets, data.output)
    else:
        with suppress(InputError):  # a model may read other shapes than an image's
            data = replace(
                data, image=image_shape("X", (len(table), *table.attrs.get("shape", ())))
            )
    options = options_for(data, options)
    found = search(inputs := Inputs(data, model=imported), options)
    for note in found.learned.notes:
        log.info("%s", note)
    if options.budget.most is None:  # nothing to measure, so no time goes into synthesis
        circuit = found.constrain(found.learned.circuit)
    else:
        circuit = fit_budget(found.learned, options.budget, found.constrain).circuit
    check_not_constant(circuit, inputs, options, search)
    return found.calibrated(circuit)


def _table(X: Any) -> pd.DataFrame:
    """With the user's own types, and with numbers for names if the columns have none."""
    X = X.to_pandas() if hasattr(X, "to_pandas") else X  # Arrow and Polars tables have names too.
    if isinstance(X, pd.DataFrame):
        features_from_array(X.isna())  # Only its shape and names: the model may not read it all.
        return X.reset_index(drop=True)
    X = X.detach().cpu().numpy() if hasattr(X, "detach") else X
    shape = getattr(X, "shape", ())[1:]
    table = features_from_array(X.reshape(len(X), -1) if len(shape) > 1 else X)
    table.attrs = {"sparse": issparse(X), "shape": shape}
    return table.set_axis(range(table.shape[1]), axis=1)
