import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_digits
from sklearn.tree import DecisionTreeClassifier

from hdlgen import convert
from hdlgen.circuit import ClassOutput
from hdlgen.circuit.cost import LUTS
from hdlgen.data.encoders import fit_encoding
from hdlgen.learn.api import Task
from hdlgen.learn.distillation.soft_dataset import labelled_dataset
from hdlgen.learn.lutnet import kernels, training
from hdlgen.learn.lutnet.examples import choose_tests, examples_of, price_of
from hdlgen.learn.lutnet.learner import _networks
from hdlgen.learn.lutnet.network import LutNet
from hdlgen.parallel import worker_threads

pytestmark = pytest.mark.slow
SIX = LUTS[6]


def dataset_of(codes, targets):
    encoding = fit_encoding(pd.DataFrame(codes).add_prefix("x"))
    return labelled_dataset(encoding, ClassOutput(tuple(range(max(targets) + 1))), codes, targets)


def trained(dataset, widths, steps):
    examples, rng = examples_of(dataset, choose_tests(dataset, SIX, 500)), np.random.default_rng(0)
    net = LutNet.untrained(examples, widths, 6, rng)
    with worker_threads():
        training.train(net, steps, rng)
    return net


@pytest.fixture(scope="module")
def digits():
    codes, targets = load_digits(return_X_y=True)
    return dataset_of(codes.astype(np.int64), targets)


@pytest.mark.parametrize("classes", [2, 3])
def test_the_circuit_answers_as_the_trainer_does(digits, classes):
    dataset = dataset_of(digits.codes, digits.probabilities.argmax(axis=1) % classes)
    net = trained(dataset, (20, 12), 20)
    batch, rows = training._batch(net.starts[-1], 32, classes), np.arange(training.PART)
    kernels.forward(net.tables, batch, net.examples.results, rows)
    answers = net.circuit(SIX).evaluate(dataset.codes[rows])
    assert np.array_equal(answers, batch.scores.argmax(axis=0)) and len(set(answers)) == classes


def test_the_wiring_finds_the_few_inputs_that_matter():
    codes = np.random.default_rng(0).integers(0, 2, (6000, 300))
    targets = (codes[:, :3].all(axis=1) | codes[:, 3:6].all(axis=1)).astype(int)
    dataset = dataset_of(codes[:4000], targets[:4000])
    examples = examples_of(dataset, dict.fromkeys(choose_tests(dataset, SIX, 0), 1))
    net = LutNet.untrained(examples, (8, 4), 6, rng := np.random.default_rng(0))
    assert not {*range(6)} <= {*net.tables.wires[:8].ravel()}
    training.train(net, 1000, rng)
    assert np.mean(net.circuit(SIX).evaluate(codes[4000:]) == targets[4000:]) > 0.98


def test_training_gives_the_same_network_on_any_number_of_threads(digits, monkeypatch):
    circuits = []
    for threads in (1, 3):
        monkeypatch.setattr("hdlgen.parallel.thread_count", lambda n=threads: n)
        monkeypatch.setattr(training, "thread_count", lambda n=threads: n)
        circuits.append(trained(digits, (41, 30), 100).circuit(SIX))
    assert circuits[0] == circuits[1]


def test_the_tests_stay_within_their_share(digits):
    tests = choose_tests(digits, SIX, 100)
    assert sum(price_of(test, digits.encoding, SIX) for test in tests) == 100


def test_a_slightly_smaller_size_keeps_the_network_and_drops_votes(digits):
    examples = examples_of(digits, choose_tests(digits, SIX, 200))
    within = _networks(examples, Task(None, costs=SIX), 1500, 200)
    whole, trimmed = ({b.name: b for b in within(size).blocks} for size in (1500, 1480))
    assert len(trimmed["votes"].tables) == len(whole["votes"].tables) - 10
    assert {*trimmed["layer1"].taps} <= {*whole["layer1"].taps}


def test_a_network_leaves_part_of_a_board_for_its_wires(digits):
    examples = examples_of(digits, choose_tests(digits, SIX, 200))
    task = Task(None, costs=SIX, max_gates=2500, fills_board=True)
    within = _networks(examples, task, 2500, 200)
    assert (
        within(2500) == within(3000) == _networks(examples, Task(None, costs=SIX), 1500, 200)(1500)
    )


def test_auto_fills_a_budget_of_luts_from_images(tmp_path, hdlgen):
    digits = load_digits()
    np.savez(tmp_path / "digits.npz", x=digits.images.astype(np.uint8), y=digits.target)
    flags = "--max-luts", 400, "--lut-inputs", 6, "--shifted-copies", 10, "--json"
    summary = hdlgen("build", tmp_path / "digits.npz", "-o", tmp_path / "out", *flags).json
    assert summary["method"] == "lutnet" and 360 <= summary["luts"] <= 400
    assert summary["circuit"]["accuracy"] > 0.94
    assert {summary["checks"][name] for name in ("equivalence", "verilog", "blif")} == {"proved"}


def test_a_trained_model_labels_shifted_copies(tmp_path, hdlgen):
    digits = load_digits(n_class=2)
    images = digits.images.astype(np.uint8)
    model = DecisionTreeClassifier(max_depth=2, random_state=0).fit(digits.data, digits.target)
    circuit = convert(model, images, method="lutnet", epochs=30, shifted_copies=1)
    assert np.mean(circuit.predict(images) == model.predict(digits.data)) > 0.95
    np.savez(data := tmp_path / "digits.npz", x=images, y=digits.target)
    (file := tmp_path / "tree.pkl").write_bytes(pickle.dumps(model))
    flags = "--method=lutnet", "--epochs=30", "--shifted-copies=1", "--max-luts=30", "--json"
    ran = hdlgen("build", data, "--model", file, "--allow-pickle", "-o", tmp_path / "out", *flags)
    assert ran.json["luts"] <= 30 and ran.json["agreement"] > 0.9
