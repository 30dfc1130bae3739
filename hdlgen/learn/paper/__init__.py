"""The three routes of Brudermueller et al. (2020) from a trained network to logic."""

import inspect
from collections.abc import Callable
from typing import Any

from hdlgen.data.dataset import Dataset
from hdlgen.learn.api import Learned
from hdlgen.learn.paper.routes import ROUTES
from hdlgen.learn.paper.scheme import SCHEMES, Scheme
from hdlgen.learn.paper.training import train_network

__all__ = [
    "ROUTES",
    "SCHEMES",
    "learn_arithmetic",
    "learn_forest",
    "learn_logicnet",
    "train_network",
]


def _after_training(method: str) -> Callable[..., Learned]:
    """A method that trains a network and translates it, and takes the settings of both steps."""
    route, training = ROUTES[method], inspect.signature(train_network)
    route_settings = {
        name: parameter
        for name, parameter in inspect.signature(route).parameters.items()
        if parameter.kind is parameter.KEYWORD_ONLY and name != "seed"
    }

    def learn(data: Dataset, *, seed: int, **settings: Any) -> Learned:
        data.class_output(method)
        chosen = {name: settings.pop(name) for name in route_settings if name in settings}
        if "quant" in chosen:
            Scheme.checked(chosen["quant"])  # before the time goes into training
        return route(train_network(data, seed=seed, **settings), data.features, seed=seed, **chosen)

    parameters = [*training.parameters.values(), *route_settings.values()]
    learn.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    return learn


learn_arithmetic = _after_training("arithmetic")
learn_forest = _after_training("forest")
learn_logicnet = _after_training("logicnet")
