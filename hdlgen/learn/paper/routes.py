"""The methods `arithmetic`, `forest` and `logicnet`: train a float network, and translate it."""

from dataclasses import replace

import numpy as np

from hdlgen.circuit import Circuit
from hdlgen.circuit.network import Network
from hdlgen.data.splits import hold_out
from hdlgen.learn.api import Learned, Task, Trial
from hdlgen.learn.paper.forests import Forests
from hdlgen.learn.paper.logicnets import LogicNets
from hdlgen.learn.paper.refining import refined
from hdlgen.learn.paper.scheme import Scheme
from hdlgen.learn.paper.settings import (
    MOST_TREES,
    ArithmeticSettings,
    ForestSettings,
    LogicNetSettings,
)
from hdlgen.learn.paper.training import VALIDATION_SHARE, train_network
from hdlgen.learn.paper.translation import Translation


def learn_arithmetic(task: Task, settings: ArithmeticSettings) -> Learned:
    """Every neuron as constant multipliers, an accumulator, a ReLU, a shift and a saturation."""
    network = _network(task, settings, "arithmetic")
    translation = Translation(network, task.data.features, Scheme(*settings.quant))
    return _with_trial(translation.learned(translation.finish("arithmetic")), task)


def learn_forest(task: Task, settings: ForestSettings) -> Learned:
    """Every hidden neuron as a random forest, or as one for each of its bits."""
    network, rows = _network(task, settings, "forest"), task.data.features
    scheme, depth = Scheme(*settings.quant), settings.depth
    translation, rng = Translation(network, rows, scheme), np.random.default_rng(task.seed)
    if settings.refine:
        return _with_trial(refined(translation, task, settings.trees or MOST_TREES, depth), task)
    tie = 1 if settings.tie is None else settings.tie
    forests = Forests(scheme, rng, settings.trees or 3, depth, settings.inverse_weighting, tie)
    neuron = forests.bitwise if settings.bitwise else forests.word_wise
    translation.add_learned(neuron, settings.last_layer)
    return _with_trial(translation.learned(translation.finish("forest")), task)


def learn_logicnet(task: Task, settings: LogicNetSettings) -> Learned:
    """Every bit of every hidden neuron as a network of look-up tables."""
    scheme, rng = Scheme(*settings.quant), np.random.default_rng(task.seed)
    translation = Translation(_network(task, settings, "logicnet"), task.data.features, scheme)
    nets = LogicNets(scheme, rng, settings.depth, settings.width, settings.lut_size)
    translation.add_learned(nets.neuron, settings.last_layer)
    return _with_trial(translation.learned(translation.finish("logicnet")), task)


def _with_trial(learned: Learned, task: Task) -> Learned:
    """The rows that stopped the network's training did not move its weights."""

    def trials(_: Circuit) -> list[Trial]:
        held = hold_out(task.data, VALIDATION_SHARE, task.seed)[1]
        return [Trial(task.data.take(held))] if len(held) else []

    return replace(learned, trials=trials)


def _network(task: Task, settings: ArithmeticSettings, method: str) -> Network:
    if task.network:
        return task.network
    task.data.class_output(method)
    return train_network(task.data, settings, task.seed, task.metric)
