"""What the paper proves of OR and XOR under budgets of 1 and 2, over many seeds.

Its argument is about absorbing states, not accuracy. Type II feedback can push a clause over the
budget, and such a clause still votes, but its extra literal never gets past the first included
state. So we look at the patterns that a machine has settled on.
"""

import numpy as np
import pytest

from hdlgen.learn.tsetlin.feedback import INCLUDED
from hdlgen.learn.tsetlin.machine import Machine
from hdlgen.learn.tsetlin.patches import Geometry
from hdlgen.learn.tsetlin.settings import Settings

SHAPE = Geometry.flat(2)
PAIRS = np.array([[0, 0], [0, 1], [1, 0], [1, 1]], bool)
OR, XOR = np.array([0, 1, 1, 1]), np.array([0, 1, 1, 0])
X1, NOT_X1, X2, NOT_X2 = range(4)
SEEDS = range(30)


def trained(truth, budget, seed, threshold=2):
    machine = Machine(Settings(8, threshold, 4, budget), SHAPE, 2, seed)
    machine.train(SHAPE.pack(np.tile(PAIRS, (500, 1))), np.tile(truth, 500), epochs=1)
    return machine


def settled(machine):
    """The clauses that vote for 1 and whose every literal is beyond the boundary state."""
    voters = [*machine.counters(1)[0::2], *machine.counters(0)[1::2]]
    return {tuple(np.flatnonzero(c > INCLUDED)) for c in voters if INCLUDED not in c} - {()}


def is_right(machine, truth):
    return np.array_equal(machine.predict(SHAPE.pack(PAIRS)), truth)


@pytest.mark.parametrize("budget", [1, 2])
def test_or_is_learned(budget):
    assert all(is_right(trained(OR, budget, seed), OR) for seed in SEEDS)


def test_or_under_budget_1_settles_on_x1_and_x2_alone():
    found = [settled(trained(OR, 1, seed, threshold=4)) for seed in SEEDS]
    assert all(len(clause) == 1 for clauses in found for clause in clauses)
    assert found.count({(X1,), (X2,)}) >= 0.8 * len(SEEDS)


def test_xor_under_budget_2_settles_on_both_sub_patterns():
    for machine in (trained(XOR, 2, seed, threshold=4) for seed in SEEDS):
        assert is_right(machine, XOR)
        assert settled(machine) >= {(X1, NOT_X2), (NOT_X1, X2)}


def test_xor_under_budget_1_settles_on_no_sub_pattern():
    machines = [trained(XOR, 1, seed, threshold=4) for seed in SEEDS]
    assert all(len(clause) == 1 for machine in machines for clause in settled(machine))
    assert sum(machine.lengths.max() > 1 for machine in machines) > len(SEEDS) / 2


@pytest.mark.parametrize(("budget", "keeps"), [(1, False), (2, True)])
def test_a_learned_xor_is_absorbing_only_under_budget_2(budget, keeps):
    for seed in SEEDS:
        machine = trained(XOR, 2, seed, threshold=8)
        machine.rules = machine.rules._replace(budget=budget)
        machine.train(SHAPE.pack(np.tile(PAIRS, (2000, 1))), np.tile(XOR, 2000), epochs=1)
        assert any(len(clause) == 2 for clause in settled(machine)) == keeps
