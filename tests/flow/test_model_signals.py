"""A one-dimensional network behind the signal ports."""

import json

import numpy as np
import pandas as pd
import pytest
import torch
from torch import nn

from hdlgen import InputError, convert, load
from hdlgen.logic.aiger import from_aiger
from hdlgen.synth.playing import SignalRunner

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::DeprecationWarning")

WINDOWS = np.random.default_rng(0).integers(-4, 4, (120, 4, 2))


def network():
    """Whole weights keep the circuit small. It takes (channels, samples)."""
    module = nn.Sequential(nn.Conv1d(2, 1, 2, 2), nn.ReLU(), nn.Flatten(), nn.Linear(2, 1))
    values = ([[[1, 0], [0, -2]]], [1], [[1, -2]], [0.5])
    for parameter, value in zip(module.parameters(), values, strict=True):
        parameter.data = torch.tensor(value, dtype=torch.float32)
    return module


def answers(windows):
    scores = network()(torch.tensor(windows, dtype=torch.float32).transpose(1, 2))
    return (scores[:, 0] > 0).numpy().astype(int)


@pytest.mark.slow
@pytest.mark.parametrize("is_archive", [True, False])
def test_the_clocked_aig_answers_as_the_network_does(is_archive, hdlgen, tmp_path):
    model, labels = tmp_path / "model.onnx", np.array(["calm", "shaky"])[answers(WINDOWS)]
    torch.onnx.export(network(), torch.zeros(1, 2, 4), model, dynamo=False)
    if is_archive:
        np.savez(data := tmp_path / "windows.npz", x=WINDOWS, y=labels)
    else:
        table = pd.DataFrame(WINDOWS.reshape(-1, 2), columns=["left", "right"])
        table.assign(state=labels.repeat(4)).to_csv(data := tmp_path / "run.csv", index=False)
    flags = ["--signal"] if is_archive else ["--window", 4, "--label", "state"]
    hdlgen("build", data, "--model", model, *flags, "-o", tmp_path / "out")
    summary = json.loads((tmp_path / "out/summary.json").read_text())
    assert summary["agreement"] == summary["circuit"]["accuracy"] == 1
    circuit, aig = load(tmp_path / "out"), from_aiger((tmp_path / "out/circuit.aig").read_bytes())
    unseen = np.random.default_rng(1).integers(-4, 4, (200, 4, 2))
    assert aig.latches and (SignalRunner(circuit, aig).on_windows(unseen) == answers(unseen)).all()


@pytest.mark.slow
def test_a_network_beyond_the_budget_teaches_the_signal_learner():
    circuit = convert(network(), WINDOWS, signal=True, max_gates=150)
    assert circuit.method == "signal"
    assert np.mean(circuit.predict(WINDOWS) == answers(WINDOWS)) > 0.6


def test_windows_of_fractions_in_python():
    windows = np.random.default_rng(0).normal(size=(200, 4, 2)).round(2)
    circuit = convert(network(), windows, signal=True)
    assert [port.name for port in circuit.front_end.channels.ports] == ["ch0", "ch1"]
    assert np.mean(circuit.predict(windows) == answers(windows)) > 0.99
    with pytest.raises(InputError, match="a signal circuit gives a class"):
        convert(network(), windows, signal=True, task="regression")
