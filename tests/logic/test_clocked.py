import numpy as np
import pytest

from hdlgen.logic.aig import Aig
from hdlgen.logic.clocked import ClockedSimulator


@pytest.mark.parametrize("seed", range(10))
def test_skipping_quiet_gates_changes_nothing(seed):
    rng, registers, ands = np.random.default_rng(seed), 12, 70
    first = 2 + registers
    gates = np.array([rng.integers(2, 2 * node, 2) for node in range(first, first + ands)])
    outputs = (3, *rng.integers(2, 2 * (first + ands), registers - 1).tolist(), 2 * first + 21)
    aig = Aig(("",) * (1 + registers), gates, outputs, ("",) * len(outputs))
    levels, state, wanted = rng.integers(0, 2, 200, np.uint8), [0] * registers, []
    for level in levels.tolist():
        values = [0, level, *state]
        for pair in gates.tolist():
            values.append(all(values[literal >> 1] ^ literal & 1 for literal in pair))
        *state, seen = (values[literal >> 1] ^ literal & 1 for literal in outputs)
        wanted.append(seen)
    simulator = ClockedSimulator(aig)
    assert [*simulator.run(levels[:77]), *simulator.run(levels[77:])] == wanted
