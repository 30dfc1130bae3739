"""An imported network in the form that the paper's routes take."""

import numpy as np
import pandas as pd

from hdlgen.circuit import Output, network
from hdlgen.circuit.columns import category_text
from hdlgen.errors import InputError, option
from hdlgen.importers.features import Floats
from hdlgen.importers.lower_features import line_of
from hdlgen.importers.model import Model, Source, UnsupportedError, running
from hdlgen.importers.network import Inputs, Network, Units, relu
from hdlgen.importers.ports import ColumnProfile, profiles_of
from hdlgen.importers.probes import check_translation

# Inputs that reach further than this would saturate the paper's fixed-point codes.
WIDEST_INPUT = 16


def paper_network(source: Source, rows: pd.DataFrame, output: Output) -> network.Network:
    model = source.read()
    if not isinstance(model.core, Network):
        raise InputError(
            f"the paper's methods translate a network, but {source.name} is made of trees; "
            f"leave {option('method')} out"
        )
    first, *later = _layers(model, model.core)
    with running(source.name, rows):
        check_translation(source, model, rows, source.predict(rows))
    inputs: list[network.Feature] = []
    weights, biases = [], first[1]
    for name, profile in profiles_of(model, rows).items():
        if profile.features:
            ours, mixing, constants = _column(name, profile)
            theirs = first[0][:, [f.column == name for f in model.features]]
            inputs += ours
            weights.append(theirs @ mixing)
            biases = biases + theirs @ constants
    all_weights = (np.hstack(weights), *(layer[0] for layer in later))
    all_biases = (biases, *(layer[1] for layer in later))
    return network.Network(tuple(inputs), all_weights, all_biases, output)


def _layers(model: Model, core: Network) -> list[tuple[Floats, Floats]]:
    """The weights and biases of each dense layer. The first reads all of the model's features."""
    layers, tensor = [], core.output
    while isinstance(node := tensor.only_node, Units) and node.function is relu:
        layers.append((tensor.terms[node].toarray(), tensor.constants.ravel()))
        tensor = node.inputs
    first = np.zeros((tensor.size, len(model.features)))
    for node, matrix in tensor.terms.items():
        if not isinstance(node, Inputs):
            raise UnsupportedError("more than dense layers and ReLU by the paper's routes")
        np.add.at(first.T, [core.features[f] for f in node.features], matrix.toarray().T)
    return [(first, tensor.constants.ravel()), *reversed(layers)]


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
