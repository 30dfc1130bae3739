"""An imported network in the form that the paper's routes take."""

import numpy as np
import pandas as pd

from hdlgen.circuit import Output, network
from hdlgen.circuit.columns import category_text
from hdlgen.errors import InputError, option
from hdlgen.importers.features import Floats
from hdlgen.importers.lower_layers import line_of
from hdlgen.importers.model import Layers, Source, UnsupportedError, running
from hdlgen.importers.ports import ColumnProfile, profiles_of
from hdlgen.importers.probes import check_translation

# Inputs that reach further than this would saturate the paper's fixed-point codes.
WIDEST_INPUT = 16


def paper_network(source: Source, rows: pd.DataFrame, output: Output) -> network.Network:
    model = source.read()
    if not isinstance(model.core, Layers):
        raise InputError(
            f"the paper's methods translate a network, but {source.name} is made of trees; "
            f"leave {option('method')} out"
        )
    with running(source.name, rows):
        check_translation(source, model, rows, source.predict(rows))
    inputs: list[network.Feature] = []
    weights, biases = [], model.core.biases[0]
    for name, profile in profiles_of(model, rows).items():
        if profile.features:
            ours, mixing, constants = _column(name, profile)
            theirs = model.core.weights[0][:, [f.column == name for f in model.features]]
            inputs += ours
            weights.append(theirs @ mixing)
            biases = biases + theirs @ constants
    all_weights = (np.hstack(weights), *model.core.weights[1:])
    return network.Network(tuple(inputs), all_weights, (biases, *model.core.biases[1:]), output)


def _column(name: str, profile: ColumnProfile) -> tuple[list[network.Feature], Floats, Floats]:
    """The paper's inputs for a column, and the matrix and constants that give its features."""

    def read(cell: object) -> Floats:
        cells = np.array([cell], profile.cells.dtype)
        return np.concatenate([feature.read(cells) for feature in profile.features])

    if profile.categories:
        is_text = profile.cells.dtype == object
        cells = [category_text(c) if is_text else float(c) for c in profile.categories]
        constants = np.nan_to_num(read("\0other" if is_text else np.inf), posinf=0)
        inputs = [network.Feature(name, category=category_text(cell)) for cell in cells]
        mixing = [read(cell) - constants for cell in cells]
    else:
        offset, scale = _scaling(name, profile)
        inputs, constants = [network.Feature(name, offset, scale, fill=offset)], read(offset)
        mixing = [read(offset + scale) - constants]
    if profile.needs_flag:
        inputs.append(network.Feature(name, missing=True))
        mixing.append(read(np.nan) - constants)
    return inputs, np.column_stack(mixing), constants


def _scaling(name: str, profile: ColumnProfile) -> tuple[float, float]:
    """The model's own offset and scale for a column, unless its inputs would then be too wide."""
    values = profile.values
    spread = float(values.std()) or 1.0
    points = np.union1d(values, [values.mean() + spread, values.mean() - spread])
    lines = [line for feature in profile.features if (line := line_of(feature, points))]
    if len(lines) < len(profile.features):
        raise UnsupportedError(
            f"preprocessing of {name!r} that is not linear by the paper's routes"
        )
    slope, intercept = lines[0]
    if slope > 0 and np.abs(slope * values + intercept).max() <= WIDEST_INPUT:
        return -intercept / slope, 1 / slope
    return float(values.mean()), spread
