from itertools import product

import numpy as np
import pytest

from hdlgen.errors import InputError
from hdlgen.logic.aig import Aig
from hdlgen.logic.stages import Staged, cut


def random_aig(seed, inputs=4, ands=9):
    """Gates that mostly read recent nodes. Some are dead, and the outputs are of every kind."""
    rng = np.random.default_rng(seed)
    gates = [
        [rng.integers(max(2, 2 * node - 8), 2 * node), rng.integers(2, 2 * node)]
        for node in range(1 + inputs, 1 + inputs + ands)
    ]
    last = inputs + ands
    outputs = (2 * last, 2 * last - 3, int(rng.integers(0, 2 * last)))
    names = tuple(f"i{k}" for k in range(inputs))
    return Aig(names, np.array(gates), outputs, ("x", "y", "z"))


def is_legal(staged):
    aig, depths = staged.aig, [0] * staged.aig.first_gate
    for node, fanins in enumerate((aig.gates >> 1).tolist(), aig.first_gate):
        stage = staged.stage_of[node]
        if any(staged.stage_of[fanin] > stage for fanin in fanins):
            return False
        depths.append(1 + max(depths[f] * (staged.stage_of[f] == stage) for f in fanins))
    return max(np.array(depths)[aig.cone(aig.outputs)]) <= staged.depth


@pytest.mark.parametrize("stages", [1, 2, 3, 7, 100])
def test_no_stage_is_deeper_than_its_share(stages):
    for seed in range(5):
        staged = cut(random_aig(seed, 10, 120), stages)
        assert is_legal(staged)
        assert staged.stage_of.max() < stages


@pytest.mark.parametrize("seed", range(25))
def test_two_stages_have_the_fewest_registers_that_brute_force_finds(seed):
    aig = cut(random_aig(seed, ands=12), 1).aig
    choices = (
        Staged(aig, 2, np.array([0] * aig.first_gate + list(stages)))
        for stages in product((0, 1), repeat=aig.ands)
    )
    assert cut(aig, 2).registers == min(staged.registers for staged in choices if is_legal(staged))


@pytest.mark.parametrize("stages", [0, -1, 101, 1.5])
def test_unfit_stages_are_refused(stages):
    with pytest.raises(InputError, match="from 1 to 100"):
        cut(random_aig(0), stages)
