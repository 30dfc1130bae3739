"""A trained model behind the signal ports: the circuit stores a window, and the model reads it.

The windows' `features` hold their samples in the user's units, a column for each, so that the
model is run and converted as it is for a table.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hdlgen.circuit import ClassOutput, Encoding
from hdlgen.data.channels import encode_channels, fit_channels
from hdlgen.data.encoders import Ranges
from hdlgen.data.options import TableOptions
from hdlgen.data.recordings import Recording, open_recordings
from hdlgen.data.signals import Windows
from hdlgen.data.windowing import cut_windows, labelled, training_set
from hdlgen.errors import InputError
from hdlgen.flow.importing import Imported
from hdlgen.flow.inputs import ModelFile
from hdlgen.importers.files import load_model, naming_version
from hdlgen.importers.labels import labelling
from hdlgen.importers.libraries import open_model
from hdlgen.importers.model import Source
from hdlgen.importers.stored_window import stored_window


def _sample_table(channels: Encoding, values: NDArray[Any], index: Any = None) -> pd.DataFrame:
    names = [column.name for column in stored_window(channels, values.shape[1]).encoding.columns]
    table = pd.DataFrame(values.reshape(len(values), -1).astype(np.float64), index, names)
    table.attrs["signal"] = values.shape[1:]
    return table


def _open(model: Any, table: pd.DataFrame, task: str | None) -> Source:
    source = open_model(model, table, task)
    if source.classes is None:
        raise InputError(f"{source.name} predicts a value, but a signal circuit gives a class")
    return source


def read_model_signal(
    file: ModelFile, path: Path, test: Path | None, options: TableOptions, ranges: Ranges
) -> tuple[Imported, Windows, Windows | None]:
    """The model, the calibration windows, and any test windows."""
    options.require_signal()
    if options.events or file.categories:
        flag = "--events" if options.events else "--categories"
        raise InputError(f"a trained model reads whole windows of numbers; leave {flag} out")
    first, *tests = parts = open_recordings(path, options)
    data = training_set(first, fit_channels([part.values for part in parts], ranges))
    assert isinstance(data, Windows)
    data, found = _with_values(data, first), data.class_output("signal")
    with naming_version(file.path):
        model = load_model(file.path, allow_pickle=file.allow_pickle)
        source = _open(model, data.features, options.task)
    labels = labelling(source, options.classes, found.classes, found.column)
    output = labels.output
    assert isinstance(output, ClassOutput)
    imported = Imported(source, labels, file.tolerance)
    places = np.array([output.names.index(name) for name in found.names])
    data = replace(data, targets=places[data.targets], output=output)
    if test:
        names = [column.name for column in data.channels.columns]
        tests = open_recordings(test, replace(options, time=data.layout.time), names)[-1:]
    elif not (tests and tests[0].options.label):
        return imported, data, None
    held = labelled(tests[0], data.channels, data.layout, data.window, 0, output)
    assert isinstance(held, Windows)
    return imported, data, _with_values(held, tests[0])


def _with_values(data: Windows, recording: Recording) -> Windows:
    samples = np.column_stack([recording.values[column.name] for column in data.channels.columns])
    index = data.features.index
    values = cut_windows(samples, index.to_numpy() * (recording.window or 1), data.window)
    return replace(data, features=_sample_table(data.channels, values, index))


def open_model_signal(
    model: Any, X: Any, task: str | None, ranges: Ranges
) -> tuple[Source, pd.DataFrame, Callable[..., Windows]]:
    """The model, an array of windows as its table, and `Windows` that lack only their rows."""
    values = np.asarray(X.detach().cpu() if hasattr(X, "detach") else X)
    if values.ndim != 3 or values.dtype.kind not in "iuf" or not np.isfinite(values).all():
        raise InputError("a signal's X must be finite numbers, as (windows, samples, channels)")
    named = {f"ch{at}": values[:, :, at].ravel() for at in range(values.shape[2])}
    channels = fit_channels([named], ranges)
    samples, table = encode_channels(channels, named), _sample_table(channels, values)
    windows = partial(Windows, channels=channels, samples=samples.reshape(values.shape))
    return _open(model, table, task), table, windows
