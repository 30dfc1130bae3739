from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from examples.patients import patients
from hdlgen.circuit import ClassOutput, LutLayer, ValueOutput
from hdlgen.circuit.model_file import from_json, to_json
from hdlgen.circuit.network import Feature, Network
from hdlgen.data.dataset import Dataset
from hdlgen.errors import InputError
from hdlgen.flow.learning import learn
from hdlgen.flow.options import BuildOptions
from hdlgen.learn.api import Task
from hdlgen.learn.paper.logicnets import LogicNets
from hdlgen.learn.paper.scheme import Scheme

SCHEMES = ((6, 4), (7, 3), (8, 6), (10, 6), (12, 8), (16, 10), (18, 10), (32, 16))
LEARNED = [
    ("forest", {"trees": 2, "depth": 4}),
    ("forest", {"trees": 2, "depth": 2, "bitwise": True, "tie": 0}),
    ("logicnet", {"depth": 2, "width": 6}),
]


def translated(route, network, rows, seed=0, **settings):
    task = Task(Dataset(rows, network.predict(rows), network.output), seed, network=network)
    return learn(task, BuildOptions(method=route).with_settings(settings))


def by_the_book(network, inputs, bits, fraction):
    """One row's class scores, in Python's unbounded integers."""
    low, high = -(2 ** (bits - 1)), 2 ** (bits - 1) - 1

    def code(value):
        return max(low, min(high, int(value * 2**fraction)))

    values = [code(round(value, 12)) for value in inputs]
    for layer, (weights, biases) in enumerate(zip(network.weights, network.biases, strict=True)):
        sums = [
            sum(code(w) * x for w, x in zip(row, values, strict=True)) + (code(bias) << fraction)
            for row, bias in zip(weights, biases, strict=True)
        ]
        floor = 0 if layer < len(network.hidden) else low
        values = [max(floor, min(high, total >> fraction)) for total in sums]
    return values


def scores_of(circuit, rows):
    wires = circuit.trace(circuit.encoding.encode(rows))
    return np.array([wires[wire] for wire in circuit.blocks[-1].inputs]).T


def test_quantisation_truncates_toward_zero_and_saturates():
    codes = Scheme(7, 3).quantise([0.24, -0.24, -0.1, 7.9, 8, -8, -9, np.inf])
    assert codes.tolist() == [1, -1, 0, 63, 63, -64, -64, 63]


@pytest.mark.parametrize("quant", SCHEMES)
@pytest.mark.parametrize("gain", [1, 40_000])
def test_arithmetic_is_exact(wine, network, quant, gain):
    network = replace(network, weights=tuple(gain * layer for layer in network.weights))
    rows = pd.concat([wine.features[::4], 1e6 * wine.features[:3], -1e6 * wine.features[:3]])
    circuit = translated("arithmetic", network, wine.features, quant=quant).circuit
    expected = [by_the_book(network, row, *quant) for row in network.inputs(rows)]
    assert scores_of(circuit, rows).tolist() == expected


def test_categories_and_missing_cells_reach_the_neurons_as_the_network_sees_them():
    features = (
        Feature("dose", 2, 4, fill=3),
        Feature("dose", 0.25, 0.5, missing=True),
        Feature("ward", category="b"),
        Feature("ward", 0.5, 0.5, category="a"),
        Feature("grade", category="2"),
    )
    network = Network(features, (np.eye(5),), (np.zeros(5),), ClassOutput(classes=(*range(5),)))
    rows = pd.DataFrame({"dose": [1, np.nan, 9], "ward": ["a", "b", None], "grade": [1, 2, 3]})
    circuit = translated("arithmetic", network, rows[:1], quant=(8, 4)).circuit
    rows.loc[3] = [0, "unseen", 2]
    assert (scores_of(circuit, rows) == 16 * network.inputs(rows)).all()


@pytest.mark.parametrize("quant", SCHEMES)
@pytest.mark.parametrize(("route", "settings"), LEARNED)
def test_every_scheme_takes_every_learned_route(wine, network, quant, route, settings):
    circuit = translated(route, network, wine.features, quant=quant, **settings).circuit
    assert {port.span for port in circuit.encoding.ports} == {Scheme(*quant).codes}
    saved = from_json(to_json(circuit))
    assert (saved.predict(wine.features) == circuit.predict(wine.features)).all()


@pytest.mark.parametrize(
    ("route", "settings"),
    [("forest", {"trees": 9}), ("forest", {"bitwise": True}), ("logicnet", {"depth": 1})],
)
def test_a_learned_last_layer_copies_signed_words(route, settings):
    rows = pd.DataFrame({"a": np.tile(np.arange(-8, 8) / 4, 30)})
    weights, output = np.ones((2, 1)), ClassOutput(classes=(0, 1))
    network = Network((Feature("a"),), (weights,), (np.zeros(2),), output)
    learned = translated(route, network, rows, quant=(4, 2), last_layer="learned", **settings)
    assert (scores_of(learned.circuit, rows) == 4 * rows.to_numpy()).all()


def test_a_table_holds_the_majority_and_guesses_the_rest():
    bits = np.array([[0, 0, 0, 1, 1, 1, 0, 0], [0, 0, 0, 0, 0, 0, 1, 1]])
    targets = np.array([0, 0, 1, 1, 1, 0, 0, 1])
    nets = LogicNets(Scheme(7, 3), np.random.default_rng(0), depth=2, width=4, lut_size=2)
    assert {nets.memorise(bits, targets) for _ in range(40)} == {0b0010, 0b0110, 0b1010, 0b1110}


def test_lut_layers_keep_to_their_settings(wine, network):
    circuit = translated("logicnet", network, wine.features, depth=3, width=5, lut_size=4).circuit
    layers = [block for block in circuit.blocks if isinstance(block, LutLayer)]
    assert {len(layer.tables) for layer in layers[2::3]} == {1}
    assert max(len(layer.tables) for layer in layers) == 5
    assert {len(set(taps)) for layer in layers for taps in layer.taps} == {4}


@pytest.mark.parametrize(("route", "settings"), [*LEARNED, ("forest", {"refine": True})])
def test_the_seed_decides(wine, network, route, settings):
    first, again, other = (
        to_json(translated(route, network, wine.features, seed=seed, **settings).circuit)
        for seed in (1, 1, 2)
    )
    assert first == again != other


@pytest.mark.slow
def test_refining_beats_the_plain_forest_and_meets_a_budget(wine, network):
    known, unseen = wine.features[::2], wine.features[1::2]
    plain, refined = (translated("forest", network, known, refine=flag) for flag in (False, True))
    budget = plain.circuit.estimate_ands() // 5
    small, expected = refined.within(budget), network.predict(unseen)
    assert small.estimate_ands() <= budget
    agreement = np.mean(small.predict(unseen) == expected)
    assert agreement > max(0.9, np.mean(plain.circuit.predict(unseen) == expected))
    assert len(set(refined.within(0).predict(unseen))) == 1


@pytest.mark.parametrize(("route", "settings"), [("arithmetic", {}), ("forest", {"refine": True})])
@pytest.mark.parametrize(
    "output", [ValueOutput(scale=3.0, offset=50.0), ClassOutput(classes=(0, 1))]
)
def test_a_lone_output_is_a_value_or_a_sign(route, settings, output):
    rows = pd.DataFrame({"a": np.linspace(-3, 3, 200)})
    weights = np.array([[1.0], [-1.0]]), np.array([[1.0, -2.0]])
    network = Network((Feature("a"),), weights, (np.zeros(2), np.array([-1.0])), output)
    learned = translated(route, network, rows, quant=(10, 6), **settings)
    circuit = learned.within(5000) if learned.within else learned.circuit
    expected = network.predict(rows)
    assert np.abs(circuit.predict(rows) - expected).mean() < 0.05 * expected.std()


@pytest.mark.parametrize(
    ("route", "settings", "message"),
    [
        ("arithmetic", {"quant": (3, 7)}, r"quant=\(3, 7\) is impossible"),
        ("arithmetic", {"quant": (64, 8)}, "2 to 32 bits"),
        ("arithmetic", {"quant": (8,)}, r"quant=\(8,\) is impossible"),
        ("arithmetic", {"quant": (8.5, 2)}, "in quant must be a whole number"),
        ("forest", {"trees": 0}, "^trees must be at least 1, not 0"),
        ("forest", {"tie": 0}, "only bitwise=True"),
        ("forest", {"refine": True, "bitwise": True}, "leave out bitwise=True"),
        ("logicnet", {"lut_size": 13}, "at most 12"),
        ("logicnet", {"last_layer": "learnt"}, "did you mean 'learned'"),
    ],
)
def test_unfit_settings_are_refused(wine, network, route, settings, message):
    with pytest.raises(InputError, match=message):
        translated(route, network, wine.features, **settings)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("flags", "least"),
    [
        ("--method arithmetic --quant 7,3 --optimiser radam --scaling zscore", 0.8),
        ("--method forest --trees 2 --depth 3 --no-inverse-weighting", 0.5),
        ("--method forest --bitwise --tie 0 --depth 2 --last-layer learned", 0.0),
        ("--method forest --refine --max-gates 400", 0.75),
        ("--method logicnet --depth 2 --width 8 --lut-size 2", 0.0),
    ],
)
def test_a_table_builds_and_simulates(hdlgen, tmp_path, flags, least):
    table, out = tmp_path / "patients.csv", tmp_path / "out"
    patients().to_csv(table, index=False)
    flags = f"{flags} --hidden 3 --epochs 30 --json".split()
    assert hdlgen("build", table, "-o", out, *flags).json["agreement"] > least
    simulated = hdlgen("sim", out, table, "--json").json
    assert (simulated["vectors"], simulated["mismatches"]) == (400, 0)
