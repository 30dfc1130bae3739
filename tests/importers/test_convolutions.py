"""Convolutional networks and activations, from PyTorch and from its ONNX files."""

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional

import hdlgen
from hdlgen.circuit import Convolution, Range
from hdlgen.importers.line_fitting import fitted_lines
from tests.importers.cases import assert_agrees, assert_matches, kinds_in

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::DeprecationWarning")


class Step(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


class Residual(nn.Module):
    def __init__(self, stride):
        super().__init__()
        self.inner = nn.Sequential(
            nn.Conv2d(2, 2, 3, stride, 1),
            nn.BatchNorm2d(2),
            nn.ReLU(True),
            nn.Conv2d(2, 2, 3, 1, 1),
        )
        self.skip = nn.Conv2d(2, 2, 1, stride) if stride > 1 else nn.Identity()

    def forward(self, x):
        out = self.inner(x)
        out += self.skip(x)
        return functional.relu(out)


def classifier(layers, rows):
    """With running statistics, and a last layer under which every class occurs."""
    body = nn.Sequential(*layers, nn.Flatten())
    for _ in range(3):
        body(torch.as_tensor(rows))
    hidden = body.eval()(torch.as_tensor(rows)).detach()
    last = nn.Linear(hidden.shape[1], 3)
    last.bias.data -= last(hidden).mean(dim=0)
    module = nn.Sequential(*body, last).eval()
    return module, lambda rows: module(torch.as_tensor(rows)).argmax(dim=1).numpy()


def samples(shape, count=500, whole=True):
    pixels = np.random.default_rng(0).integers(0, 16, (count, *shape))
    return np.float32(pixels if whole else pixels / 15 - 0.3)


# The shape of a row, and the layers.
NETWORKS = {
    "strides and padding": lambda: (
        (2, 6, 5),
        [nn.Conv2d(2, 3, (3, 2), (2, 1), (1, 0)), nn.BatchNorm2d(3), nn.ReLU(), nn.MaxPool2d(2)],
    ),
    "pooling before the activation": lambda: (
        (1, 7, 7),
        [nn.Conv2d(1, 2, 2, padding="same"), nn.MaxPool2d(3, 2, 1, ceil_mode=True), nn.ReLU()],
    ),
    "groups, dilation and averages": lambda: (
        (2, 6, 6),
        [nn.Conv2d(2, 4, 2, dilation=2, groups=2), nn.Tanh(), nn.AvgPool2d(2)],
    ),
    "averages that leave padding out": lambda: (
        (1, 5, 5),
        [nn.AvgPool2d(3, 2, 1, count_include_pad=False), nn.Conv2d(1, 2, 2), nn.PReLU(2)],
    ),
    "normalisation before padding": lambda: (
        (1, 4, 4),
        [Step(lambda x: (x - 3.3) / 2), nn.Conv2d(1, 2, 3, padding=1), nn.ReLU6(),
         nn.BatchNorm2d(2), nn.Conv2d(2, 2, 3, padding=1, padding_mode="reflect")],
    ),
    "skip connections": lambda: (
        (2, 5, 5),
        [Residual(1), Residual(1), Residual(2), nn.AdaptiveAvgPool2d(1)],
    ),
    "one dimension": lambda: (
        (2, 12),
        [nn.ConstantPad1d((2, 0), 0), nn.Conv1d(2, 3, 3, 2), nn.LeakyReLU(0.2), nn.MaxPool1d(2),
         nn.Conv1d(3, 3, 2), nn.ReLU(), Step(lambda x: torch.cat([x.mean(-1), x.amax(2)], 1))],
    ),
}  # fmt: skip


def network(name):
    torch.manual_seed(0)
    shape, layers = NETWORKS[name]()
    rows = samples(shape, whole=len(name) % 2)
    for layer in layers:
        if isinstance(layer, nn.PReLU):
            layer.weight.data[0] = -0.5
    return rows, *classifier(layers, rows)


@pytest.mark.slow
@pytest.mark.parametrize("name", NETWORKS)
@pytest.mark.usefixtures("one_precision")
def test_networks_and_their_onnx_files(name, tmp_path):
    rows, module, predict = network(name)
    path = tmp_path / "model.onnx"
    torch.onnx.export(module, torch.as_tensor(rows[: len(name) % 3 + 1]), path, dynamo=False)
    for form in module, path:
        assert "Convolution" in kinds_in(assert_agrees(form, rows[:150], predict, rows[150:]))


@pytest.mark.slow
@pytest.mark.usefixtures("one_precision")
def test_a_file_from_the_dynamo_exporter(tmp_path):
    rows, module, predict = network("skip connections")
    batch = [{0: torch.export.Dim("rows")}]
    example, path = (torch.as_tensor(rows[:2]),), tmp_path / "model.onnx"
    torch.onnx.export(module, example, path, dynamo=True, dynamic_shapes=batch, verbose=False)
    circuit = assert_agrees(path, rows[:150], predict, rows[150:])
    # The adds of the skip connections keep their structure too.
    assert kinds_in(circuit)[-3:] == ["Convolution", "WeightedSums", "Argmax"]
    assert kinds_in(circuit).count("WeightedSums") == 1


@pytest.mark.slow
def test_the_netlist_of_a_small_network():
    torch.manual_seed(0)
    rows = samples((1, 3, 3), 100)
    rows[:, 0, 0, 0] = 0
    layers = [nn.Conv2d(1, 1, 2), nn.MaxPool2d((1, 2)), nn.ReLU()]
    module, predict = classifier(layers, rows)
    layers[0].weight.data.abs_()
    circuit = assert_matches(module, rows, predict)
    assert kinds_in(circuit) == ["Convolution", "MaxPool", "WeightedSums", "Argmax"]
    # A pixel that was blank in every calibration row is as wide as the others.
    assert {port.domain for port in circuit.encoding.ports} == {Range(0, 15)}


@pytest.mark.usefixtures("one_precision")
def test_explicit_padding_goes_into_the_convolution():
    rows, module, _ = network("one dimension")
    first = hdlgen.convert(module, np.round(rows * 15) % 16, tolerance=0.2).blocks[0]
    assert isinstance(first, Convolution) and first.window.padding == (0, 2, 0, 0)


@pytest.mark.slow
@pytest.mark.parametrize(
    "activation",
    [
        nn.GELU(),
        nn.ELU(0.5),
        nn.Sigmoid(),
        nn.Softmax(dim=1),
        Step(lambda x: x * torch.tanh(functional.softplus(x))),
        Step(lambda x: torch.where(x > 0.5, x, (x < 0).float() * x)),
        Step(lambda x: x * x),
    ],
    ids=["gelu", "elu", "sigmoid", "softmax", "mish", "where", "square"],
)
@pytest.mark.usefixtures("one_precision")
def test_activations(activation, tmp_path):
    torch.manual_seed(0)
    rows = samples((3,), whole=False)
    module, predict = classifier([nn.Linear(3, 4), nn.BatchNorm1d(4), activation], rows)
    torch.onnx.export(module, torch.as_tensor(rows[:1]), tmp_path / "model.onnx", dynamo=False)
    for form in module, tmp_path / "model.onnx":
        circuit = assert_agrees(form, rows[:150], predict, rows[150:])
        assert kinds_in(circuit).count("PiecewiseLinear") <= 1 + 2 * isinstance(
            activation, nn.Softmax
        )


@pytest.mark.parametrize("bits", [3, 8, 14])
@pytest.mark.parametrize(
    ("function", "most_lines"),
    [
        (np.tanh, 250),
        (lambda x: np.maximum(x, 0.25 * x), 2),
        (lambda x: np.clip(x, -1, 2), 3),
        (lambda x: np.floor(np.clip(x, -2.5, 2.5)), 6),
    ],
)
def test_a_table_follows_its_function_on_every_code(function, most_lines, bits):
    one, seen, codes = 2**bits, Range(-3 * 2**bits, 2**bits), Range(-(9 * 2**bits), 20 * 2**bits)
    every = np.arange(codes.low, codes.high + 1)
    exact = function(every / one) * one
    values = Range.spanning((function(np.array(seen) / one) * one).astype(int).tolist())
    table = fitted_lines(lambda x: function(x / one) * one, codes, seen, values)
    assert np.abs(table.evaluate(every[None])[0] - exact).max() <= 1.2
    assert len(table.slopes) <= most_lines
