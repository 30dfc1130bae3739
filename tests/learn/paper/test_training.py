import logging

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.preprocessing import RobustScaler, StandardScaler

from hdlgen.circuit import ClassOutput
from hdlgen.data.dataset import Dataset
from hdlgen.learn.paper import training
from hdlgen.learn.paper.settings import ArithmeticSettings
from hdlgen.learn.paper.training import train_network

TWO = ClassOutput(classes=("no", "yes"))


@pytest.mark.parametrize(
    ("optimiser", "scaling", "scaler"),
    [("adam", "robust", RobustScaler), ("radam", "zscore", StandardScaler)],
)
def test_learns_on_inputs_scaled_as_scikit_learn_scales_them(wine, optimiser, scaling, scaler):
    network = train_network(
        wine, ArithmeticSettings(optimiser=optimiser, scaling=scaling, epochs=60), seed=1
    )
    assert network.inputs(wine.features) == pytest.approx(scaler().fit_transform(wine.features))
    assert np.mean(network.predict(wine.features) == wine.targets) > 0.95


def test_depends_on_the_seed_alone_and_leaves_torch_as_it_was(wine):
    state, threads = torch.get_rng_state(), torch.get_num_threads()
    first, again, other = (
        train_network(wine, ArithmeticSettings(epochs=2), seed=s).weights[0] for s in (3, 3, 4)
    )
    assert (first == again).all() and (first != other).any()
    assert (torch.get_rng_state() == state).all() and torch.get_num_threads() == threads


def test_class_weights_find_a_rare_class():
    rng = np.random.default_rng(0)
    targets = (rng.random(1500) < 0.05).astype(int)
    data = Dataset(pd.DataFrame({"x": rng.normal(1.5 * targets)}), targets, TWO)
    balanced, plain = (
        train_network(
            data, ArithmeticSettings(hidden=(4,), epochs=10), seed=0, metric=metric
        ).predict(data.features)
        for metric in ("balanced_accuracy", "accuracy")
    )
    assert balanced[targets == 1].mean() > 0.6 > plain[targets == 1].mean()


def test_stops_early_on_noise(monkeypatch):
    rng, steps, step = np.random.default_rng(0), [], torch.optim.Adam.step
    monkeypatch.setattr(torch.optim.Adam, "step", lambda self: steps.append(step(self)))
    rows = pd.DataFrame(rng.normal(size=(36, 20))).add_prefix("x")
    train_network(
        Dataset(rows, rng.integers(2, size=36), TWO),
        ArithmeticSettings(hidden=(16,), epochs=9999),
        seed=0,
    )
    assert training.PATIENCE < len(steps) < 300


def test_a_dead_network_is_restarted(wine, monkeypatch, caplog):
    run, runs = training._Trainer.run, []

    def dying_once(self, *arguments):
        loss, layers = run(self, *arguments)
        runs.append(loss)
        return (1.1, [0 * layer for layer in layers]) if len(runs) == 1 else (loss, layers)

    monkeypatch.setattr(training._Trainer, "run", dying_once)
    with caplog.at_level(logging.INFO, "hdlgen"):
        network = train_network(wine, ArithmeticSettings(hidden=(6,), epochs=15), seed=0)
    assert len(runs) == 2 and "died in attempt 1" in caplog.text
    assert np.mean(network.predict(wine.features) == wine.targets) > 0.9


def test_scaling_down_keeps_the_answers(wine, network):
    inputs = 100 * network.inputs(wine.features)
    before, after = (n.activations(inputs) for n in (network, training._rescaled(network, inputs)))
    assert before[-1].max() > 32 > max(np.quantile(layer, 0.99) for layer in after)
    assert (before[-1].argmax(axis=1) == after[-1].argmax(axis=1)).all()


def test_a_few_wild_cells_do_not_shrink_the_weights(wine, network):
    inputs = network.inputs(wine.features)
    inputs[::30, 0] = 50_000
    assert training._rescaled(network, inputs).weights[0] == pytest.approx(
        network.weights[0], rel=0.2
    )
