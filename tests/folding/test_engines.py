"""Plans, and the folded Verilog of every kind of block against the IR."""

import random
import re
import subprocess
from itertools import pairwise
from typing import get_args

import numpy as np
import pytest

from hdlgen.boards.catalogue import FAMILIES
from hdlgen.boards.folded_fitting import assign_memories
from hdlgen.circuit import Builder, ClassOutput, LutLayer, Tree, TreeCascade, ValueOutput
from hdlgen.circuit.blocks import AnyBlock, WeightedSums
from hdlgen.cosim.folded import run_folded_verilog
from hdlgen.errors import CheckError, InputError
from hdlgen.gateware.folded.planning import data_width, nearest_plans, plans, plans_within
from hdlgen.synth.folding import FoldedRunner, folded_verilog
from hdlgen.synth.vectors import probe_codes
from hdlgen.tools import find_tool
from tests.folding.circuits import any_plan, chain_of, image_machine
from tests.samples import encoding_of, movement


def forest(trees, depth, width, thresholds=1000):
    """Full trees over four ports of this width, which share a number of thresholds."""
    rng, inner = random.Random(0), 2**depth - 1
    builder = Builder(encoding_of({f"x{at}": (0, 2**width - 1) for at in range(4)}))
    tests = [(rng.randrange(4), rng.randrange(2**width)) for _ in range(thresholds)]

    def child(node):
        return node if node < inner else ~(node - inner)

    def tree():
        splits = ((*rng.choice(tests), child(2 * n + 1), child(2 * n + 2)) for n in range(inner))
        return Tree(tuple(splits), tuple((rng.randrange(200),) for _ in range(inner + 1)))

    leaves = builder.add("trees", TreeCascade(tuple(tree() for _ in range(trees))), range(4))
    (total,) = builder.add("total", WeightedSums.dense([[1] * trees], [-5000]), leaves)
    return builder.finish("forest", total, ValueOutput())


@pytest.mark.slow
def test_every_kind_of_block_folds_and_both_simulators_agree(tmp_path):
    rng, kinds = random.Random(0), get_args(AnyBlock)
    circuit = chain_of(rng.sample(kinds, len(kinds)), rng)
    plan, codes = any_plan(circuit, rng), probe_codes(circuit.encoding, 12)
    (tmp_path / "folded.v").write_bytes(verilog := folded_verilog(plan).encode())
    FoldedRunner(circuit, verilog).check()
    ports = data_width(circuit), circuit.output_ports[0]
    answers = run_folded_verilog(verilog, *ports, plan.cycles, codes, "icarus")
    assert answers == circuit.evaluate(codes).tolist()
    subprocess.run([find_tool("verilator"), "--lint-only", "folded.v"], cwd=tmp_path, check=True)


@pytest.mark.slow
def test_the_check_finds_a_wrong_word_and_a_wrong_count_of_cycles():
    circuit = image_machine()
    plan = plans(circuit)[0]
    verilog = folded_verilog(plan)
    FoldedRunner(circuit, verilog.encode()).check()
    damaged = re.sub(r"(_literals\[\d\] = \d+'h)\w+", r"\g<1>0", verilog)
    with pytest.raises(CheckError, match="differs from the model"):
        FoldedRunner(circuit, damaged.encode()).check()
    early = verilog.replace(f"cycle {plan.cycles},", f"cycle {plan.cycles - 1},")
    with pytest.raises(CheckError, match="does not answer in"):
        FoldedRunner(circuit, early.encode()).check()


@pytest.mark.slow
def test_wide_thresholds_that_recur_are_stored_once():
    circuit = forest(20, 6, 16, thresholds=30)
    plan = plans(circuit)[-1]
    assert [step.name for step in plan.steps] == ["trees_tests", "trees", "total"]
    assert plan.memory_bits < 20 * 64 * (5 + 5 + 8 + 1)
    codes = np.random.default_rng(0).integers(2**16, size=(600, 4))
    runner = FoldedRunner(circuit, folded_verilog(plan).encode())
    assert (runner.on_codes(codes) == circuit.evaluate(codes)).all()


@pytest.mark.parametrize(
    "circuit", [image_machine(clauses=60), forest(12, 3, 8)], ids=["tm", "trees"]
)
def test_fewer_cycles_take_more_area_down_to_a_stated_least(circuit):
    every = plans(circuit)
    assert len(every) > 3
    for fast, slow in pairwise(every):
        assert fast.cycles < slow.cycles
        assert sum(e.area for e in fast.engines) > sum(e.area for e in slow.engines)
    for plan in every[::3]:
        assert plans_within(circuit, plan.cycles)[0].cycles == plan.cycles
    order = [plan.cycles for plan in nearest_plans(circuit, every[1].cycles)]
    assert order[:3] == [every[at].cycles for at in (1, 0, 2)]
    with pytest.raises(InputError, match=f"needs at least {every[0].cycles} cycles"):
        plans_within(circuit, every[0].cycles - 1)


def test_an_image_is_never_stored_as_words():
    plan = plans(image_machine())[-1]
    assert [step.name for step in plan.steps] == ["clauses", "votes", "decision"]


def test_memories_move_to_logic_until_the_block_ram_suffices():
    plan = plans(forest(40, 6, 8))[-1]
    roomy = assign_memories(plan, FAMILIES["ice40"], 30)
    tight = assign_memories(plan, FAMILIES["ice40"], roomy.blocks - 2)
    assert plan.memory_bits / 4096 - 1 <= roomy.blocks <= plan.memory_bits / 4096 + 3
    assert tight.blocks <= roomy.blocks - 2 and tight.cells > roomy.cells
    assert {store.name: store.style for store in plan.stores}["splits0"] == "block"


def test_buffers_move_to_single_port_rams_only_when_block_ram_runs_out():
    circuit = forest(40, 4, 8)
    plan, family = plans(circuit)[-1], FAMILIES["ice40"]
    roomy = assign_memories(plan, family, 30, 4)
    assert "huge" not in {store.style for store in plan.stores}
    assert assign_memories(plan, family, roomy.blocks - 1, 4) == (roomy.cells, roomy.blocks - 1)
    assert [store.depth for store in plan.stores if store.style == "huge"] == [40]


def test_what_can_not_fold_is_refused_by_name():
    builder = Builder(encoding_of({f"x{at}": (0, 1) for at in range(12)}))
    tables = LutLayer((tuple(range(12)),) * 120, tuple(range(1, 121)))
    result = builder.add("tables", tables, range(12))[0]
    with pytest.raises(InputError, match="LutLayer block 'tables' has no folded form"):
        plans(builder.finish("tables", result, ClassOutput((0, 1))))
    with pytest.raises(InputError, match="signal circuit"):
        plans(movement())
