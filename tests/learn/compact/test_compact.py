import numpy as np
import pandas as pd
import pytest
from scipy.special import log_softmax
from sklearn.datasets import load_digits

from examples.patients import patients
from hdlgen.circuit import ClassOutput
from hdlgen.circuit.cost import ANDS
from hdlgen.circuit.model_file import to_json
from hdlgen.data.encoders import fit_encoding
from hdlgen.learn.compact import inputs
from hdlgen.learn.compact.learner import compact_family
from hdlgen.learn.compact.net import SparseNet
from hdlgen.learn.compact.path import PruningPath
from hdlgen.learn.compact.rounding import nearest_power, round_weights
from hdlgen.learn.compact.wiring import NetBuilder
from hdlgen.learn.distillation.soft_dataset import labelled_dataset


def dataset_of(rows, targets, **options):
    rows, targets = pd.DataFrame(rows).rename(columns=str), np.asarray(targets, int)
    encoding = fit_encoding(rows, **options)
    output = ClassOutput(classes=tuple(range(targets.max() + 1)))
    return labelled_dataset(encoding, output, encoding.encode(rows), targets)


def score(circuit, dataset):
    return dataset.expected_score(circuit.evaluate(dataset.codes))


def mixed_dataset(classes):
    """Signed, offset, skewed and one-bit numbers, missing cells and a category."""
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(
        {
            "signed": rng.integers(-300, 300, 1024),
            "year": rng.integers(1990, 2030, 1024),
            "skewed": np.where(rng.random(1024) < 0.2, np.nan, rng.lognormal(0, 1.5, 1024)),
            "ward": rng.choice(list("abcde"), 1024),
            "bit": rng.integers(2, size=1024),
        }
    )
    risk = abs(rows.signed) / 100 + (rows.year - 2010) / 15 + np.log(rows.skewed.fillna(9)) / 2
    risk += 2 * ((rows.ward == "c") & (rows.bit == 1))
    return dataset_of(rows, pd.qcut(risk, classes, labels=False), ranges={"signed": (-512, 511)})


@pytest.mark.parametrize(("classes", "hidden"), [(2, [8]), (4, [6, 4])])
def test_the_circuit_computes_what_was_trained(classes, hidden):
    dataset, rng = mixed_dataset(classes), np.random.default_rng(0)
    # About one two-layer network in six ends badly, and the processor's rounding decides which.
    paths = [PruningPath(dataset, hidden, focus=600, seed=seed, costs=ANDS) for seed in range(11)]
    assert np.median([score(path.within(600), dataset) for path in paths]) > 0.75
    path = paths[0]
    path.within(100)
    for checkpoint in path.checkpoints[::6]:
        net = checkpoint.net.on(path.rows)
        round_weights(net, checkpoint.penalty, 50, rng)
        values, wiring = net.derivatives(rng).values, NetBuilder(net, dataset.encoding)
        circuit = wiring.finish(values[net.hidden :], 0.0, dataset.output)
        wires = circuit.trace(dataset.codes[path.rows.picks])
        for node, (wire, width) in wiring.words.items():
            own = values[node] if node < net.hidden else net.rows.code(node - net.neurons) / 256
            assert (wires[wire] == np.floor(own * 2**width)).all()
        expected = values[net.hidden :].argmax(axis=0)
        if classes == 2:
            assert (wires[circuit.result] == expected).all()
        elif checkpoint.cost > 100:  # the argmax reads only top bits, so near ties may differ
            targets = path.rows.labels.argmax(axis=0)
            assert np.mean(wires[circuit.result] == targets) > np.mean(expected == targets) - 0.02


def test_the_slopes_are_the_loss_s_own():
    dataset, rng = mixed_dataset(3), np.random.default_rng(0)
    rows = PruningPath(dataset, [4], focus=600, seed=0, costs=ANDS).rows
    net = SparseNet.dense(rows, [4], rng, ANDS)
    net.links["bits"][net.links["source"] < net.hidden] = 20  # so that the loss is smooth

    def loss(node, change):
        moved = net.on(rows)
        moved.biases[node] += change
        logs = log_softmax(moved.derivatives(rng).values[net.hidden :].astype(float), axis=0)
        return -np.mean((rows.labels * logs).sum(axis=0) * rows.weights)

    expected = [(loss(node, 1e-3) - loss(node, -1e-3)) / 2e-3 for node in range(net.neurons)]
    assert net.derivatives(rng).slopes.sum(axis=1) == pytest.approx(expected, abs=1e-3)


def test_a_sample_of_hard_rows_stands_for_them_all():
    dataset, rng = mixed_dataset(4), np.random.default_rng(0)
    rows = PruningPath(dataset, [4], focus=600, seed=0, costs=ANDS).rows
    net = SparseNet.dense(rows, [4], rng, ANDS)
    net.train(500, rng)
    samples = [net.on_hard_rows(rows, 256, rng).rows for _ in range(30)]
    shares = np.mean([sample.labels @ sample.weights / 256 for sample in samples], axis=0)
    assert shares == pytest.approx([0.25] * 4, abs=0.01)


@pytest.mark.slow
def test_digits_at_every_size_whatever_the_order_of_asking():
    rows, targets = load_digits(return_X_y=True)
    dataset = dataset_of(rows[:1400], targets[:1400])
    within, again = (compact_family(dataset, ANDS, seed=0, max_gates=1500) for _ in range(2))
    sizes = [0, 100, 700, 1500]
    circuits = [within(size) for size in sizes]
    assert all(c.estimate_ands() <= size for c, size in zip(circuits, sizes, strict=True))
    scores = [score(circuit, dataset) for circuit in circuits]
    assert scores == sorted(scores)
    assert np.mean(circuits[-1].predict(rows[1400:]) == targets[1400:]) > 0.8
    assert to_json(again(1500)) == to_json(circuits[-1])


@pytest.mark.slow
def test_an_easy_function_takes_few_gates_and_only_its_own_inputs():
    bits = np.random.default_rng(0).integers(2, size=(1500, 20))
    dataset = dataset_of(bits, (bits[:, 3] ^ bits[:, 7]) & bits[:, 11])
    circuits = [compact_family(dataset, ANDS, seed=seed, max_gates=5000)(5000) for seed in range(3)]
    assert all(score(c, dataset) == pytest.approx(1) and c.estimate_ands() < 150 for c in circuits)
    # Pruning is greedy and follows the processor's rounding, so one run may keep a spare input.
    read = [{wire for block in c.blocks for wire in block.inputs if wire < 20} for c in circuits]
    assert read.count({3, 7, 11}) >= 2


def test_constant_columns_give_a_constant():
    dataset = dataset_of(np.full((9, 2), 5), np.arange(9) % 3)
    assert compact_family(dataset, ANDS, seed=0)(1000).estimate_ands() == 0


def test_a_very_wide_table_keeps_its_telling_columns(monkeypatch):
    monkeypatch.setattr(inputs, "MOST_INPUTS", 2)
    rows = np.random.default_rng(0).integers(256, size=(500, 30))
    kept = inputs.port_inputs(dataset_of(rows, rows[:, 17] > rows[:, 25]), ANDS)
    assert {item.port for item in kept} == {17, 25}


def test_weights_round_to_the_nearest_power_of_two():
    assert nearest_power(np.array([1.49, 1.51, -0.3, -5.9])).tolist() == [1, 2, -0.25, -4]


@pytest.mark.slow
def test_a_table_builds_within_its_budget_and_simulates(hdlgen, tmp_path):
    table, out = tmp_path / "patients.csv", tmp_path / "out"
    patients(200).to_csv(table, index=False)
    built = hdlgen("build", table, "--method", "compact", "--max-gates", 150, "-o", out, "--json")
    assert built.json["ands"] <= 150 and built.json["circuit"]["balanced_accuracy"] > 0.75
    assert hdlgen("sim", out, table, "--json").json["mismatches"] == 0
    refused = hdlgen("build", table, "--method", "compact", "--hidden", "8,0", "-o", out)
    assert refused.code == 2 and "--hidden must be at least 1, not 0" in refused.err
