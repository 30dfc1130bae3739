"""The three ways from a float network to a circuit. The rows need no labels."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from hdlgen.circuit.network import Network
from hdlgen.errors import InputError
from hdlgen.learn.api import Learned
from hdlgen.learn.paper.forests import Forests
from hdlgen.learn.paper.logicnets import LogicNets
from hdlgen.learn.paper.refining import refined
from hdlgen.learn.paper.scheme import Scheme
from hdlgen.learn.paper.translation import Translation
from hdlgen.learn.setting_checks import require_choice, require_count

MOST_TREES = 1000
LAST_LAYERS = ("arithmetic", "learned")


def to_arithmetic(
    network: Network, rows: pd.DataFrame, *, seed: int = 0, quant: Sequence[int] = (10, 6)
) -> Learned:
    """Every neuron as constant multipliers, an accumulator, a ReLU, a shift and a saturation."""
    translation = Translation(network, rows, Scheme.checked(quant))
    return translation.learned(translation.finish("arithmetic"))


def to_forest(
    network: Network,
    rows: pd.DataFrame,
    *,
    seed: int = 0,
    quant: Sequence[int] = (7, 3),
    trees: int | None = None,
    depth: int = 10,
    bitwise: bool = False,
    tie: int | None = None,
    inverse_weighting: bool = True,
    last_layer: str = "arithmetic",
    refine: bool = False,
) -> Learned:
    """Every hidden neuron as a random forest, or as one for each of its bits."""
    scheme = Scheme.checked(quant)
    if trees is None:
        trees = MOST_TREES if refine else 3
    require_count("--trees", trees, MOST_TREES)
    require_count("--depth", depth, 100)
    require_choice("--last-layer", last_layer, LAST_LAYERS)
    if tie is not None:
        require_choice("--tie", tie, [0, 1])
        if not bitwise:
            raise InputError("--tie settles a majority vote, which only --bitwise has; add that")
    if refine:
        if bitwise or last_layer == "learned" or not inverse_weighting:
            raise InputError(
                "--refine grows its own word-wise trees and refits the last layer, so leave out "
                "--bitwise, --last-layer learned and --no-inverse-weighting"
            )
        return refined(network, rows, scheme, seed, trees, depth)
    translation = Translation(network, rows, scheme)
    rng = np.random.default_rng(seed)
    forests = Forests(scheme, rng, trees, depth, inverse_weighting, 1 if tie is None else tie)
    translation.add_learned(forests.bitwise if bitwise else forests.word_wise, last_layer)
    return translation.learned(translation.finish("forest"))


def to_logicnet(
    network: Network,
    rows: pd.DataFrame,
    *,
    seed: int = 0,
    quant: Sequence[int] = (7, 3),
    depth: int = 4,
    width: int = 50,
    lut_size: int = 3,
    last_layer: str = "arithmetic",
) -> Learned:
    """Every bit of every hidden neuron as a network of look-up tables."""
    scheme = Scheme.checked(quant)
    require_count("--depth", depth, 100)
    require_count("--width", width, 100_000)
    require_count("--lut-size", lut_size, 12)
    require_choice("--last-layer", last_layer, LAST_LAYERS)
    translation = Translation(network, rows, scheme)
    nets = LogicNets(scheme, np.random.default_rng(seed), depth, width, lut_size)
    translation.add_learned(nets.neuron, last_layer)
    return translation.learned(translation.finish("logicnet"))


ROUTES: dict[str, Callable[..., Learned]] = {
    "arithmetic": to_arithmetic,
    "forest": to_forest,
    "logicnet": to_logicnet,
}
