"""Scorecards and trees, learned from labels alone."""

import itertools

import numpy as np
import pytest

from hdlgen.circuit.cost import ANDS
from hdlgen.circuit.monotone import Monotone
from hdlgen.learn.rules.path import RegularisationPath
from hdlgen.learn.rules.problem import RuleProblem
from hdlgen.learn.rules.scorecard import Scorecard
from hdlgen.learn.rules.tree import DecisionTree
from hdlgen.synth.netlist import Netlist
from tests.learn.rules.datasets import accuracy, dataset_of, mixed_table


def path_of(search, dataset, **options):
    return RegularisationPath(search(RuleProblem(dataset, ANDS, longest=8, **options), seed=0))


@pytest.mark.parametrize("search", [Scorecard, DecisionTree])
def test_a_planted_rule_is_recovered_in_a_few_gates(search):
    table = np.random.default_rng(0).integers(0, 256, (3000, 6))
    dataset = dataset_of(table, (table[:, 1] >= 160) & (table[:, 4] < 96) | (table[:, 2] >= 224))
    circuit = path_of(search, dataset).within(30)
    assert accuracy(circuit, dataset) == pytest.approx(1)
    assert Netlist(circuit).aig.ands <= 12


@pytest.mark.parametrize("search", [Scorecard, DecisionTree])
def test_more_gates_buy_accuracy_and_the_estimate_is_near_the_truth(search):
    dataset = dataset_of(*mixed_table(1))
    path = path_of(search, dataset)
    small, large = path.within(70), path.within(350)
    assert accuracy(small, dataset) + 0.03 < accuracy(large, dataset) > 0.85
    assert 0.6 * 350 < Netlist(large).aig.ands < 1.15 * 350


def test_an_adders_top_bit_is_learned_from_a_sliver_of_its_table():
    bits = np.random.default_rng(0).integers(0, 2, (8000, 32))
    sums = bits[:, :16] @ (1 << np.arange(16)) + bits[:, 16:] @ (1 << np.arange(16))
    labels = sums >> 15 & 1
    problem = RuleProblem(dataset_of(bits[:4000], labels[:4000]), ANDS, longest=64, xor=True)
    circuit = RegularisationPath(Scorecard(problem, seed=0)).within(200)
    assert (circuit.evaluate(bits[4000:]) == labels[4000:]).mean() > 0.95


@pytest.mark.parametrize(
    ("up", "class_index"), [(True, None), (False, None), (True, 1), (False, 2)]
)
def test_a_direction_holds_on_every_input_though_the_labels_break_it(up, class_index):
    grid = np.array(list(itertools.product(range(32), range(8), range(4))))
    labels = (grid[:, 0] // 7 + grid[:, 1] // 3 + (grid[:, 2] == 1)) % 3
    dataset = dataset_of(grid, labels)
    circuit = path_of(Scorecard, dataset, monotone=[Monotone("x0", up, class_index)]).within(250)
    answers = circuit.evaluate(grid).reshape(32, -1)[:: 1 if up else -1]
    kept = answers if class_index is None else (answers == class_index).astype(int)
    assert (np.diff(kept, axis=0) >= 0).all()
    assert len(np.unique(answers)) > 1
