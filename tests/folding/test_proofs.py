"""Small instances of each folded block are proved equal to their unrolled form.

Here Yosys makes the memories of flip-flops and gates, so hdlgen's own simulator plays no part.
"""

import random

import pytest

from hdlgen import circuit as ir
from hdlgen.gateware.folded.storage import SINGLE_PORT
from hdlgen.logic.aiger import from_aiger
from hdlgen.logic.building import FALSE, TRUE, AigBuilder
from hdlgen.synth.abc import equivalent
from hdlgen.synth.folding import folded_verilog
from hdlgen.synth.lowering import run_script
from hdlgen.synth.netlist import Netlist
from tests.folding.circuits import any_plan, chain_of, image_machine

pytestmark = pytest.mark.slow

SPANS = {"a": (-4, 3), "b": (0, 3), "bit0": (0, 1), "bit1": (0, 1), "bit2": (0, 1)}
GROUPS = {
    "sums": [ir.WeightedSums, ir.Requantise, ir.Thresholds, ir.Clauses, ir.Neurons],
    "trees": [ir.TreeCascade, ir.Argmax, ir.Override, ir.PatchClauses],
    "images": [ir.Convolution, ir.MaxPool, ir.PiecewiseLinear, ir.Squares],
}
_TO_GATES = """read_verilog folded.v; hierarchy -auto-top; proc; memory; opt_clean; dffunmap
techmap; aigmap; opt_clean; setundef -undriven -init -zero; write_aiger -symbols result"""


def is_proved(circuit, verilog, cycles):
    """From any state: a reset, then two rows in succession, with noise on data between them."""
    aig = from_aiger(run_script("", _TO_GATES, {"folded.v": verilog}))
    unrolled, builder = Netlist(circuit).plain, AigBuilder()
    state = [builder.new_input() for _ in aig.starts]

    def cycle(rst, code=()):
        pins = {"rst": rst, "valid": TRUE, "data": code[0] if code else builder.new_input()}
        pins |= {f"data[{bit}]": literal for bit, literal in enumerate(code)}
        inputs = [pins[name] if name in pins else builder.new_input() for name in aig.port_inputs]
        outputs = builder.insert(aig, inputs + state)
        state[:] = outputs[len(outputs) - aig.latches :]
        return dict(zip(aig.port_outputs, outputs, strict=False))

    def new_row():
        return [[builder.new_input() for _ in range(p.span.width)] for p in circuit.encoding.ports]

    cycle(TRUE)
    rows = [new_row(), new_row()]
    codes = [code for row in rows for code in [*row, *[()] * (cycles - 1 - len(row))]]
    seen = [cycle(FALSE, code) for code in [*codes, ()]]
    found = [pins[name] for pins in seen for name in ("ready", "done")]
    wanted = []
    for at, code in enumerate([*codes, True]):
        wanted += [int(bool(code)), int(at in (cycles - 1, len(codes)))]
    for row, pins in zip(rows, seen[cycles - 1 :: cycles - 1], strict=True):
        found += [pins.get(name, pins.get(name[:-3])) for name in unrolled.output_names]
        wanted += builder.insert(unrolled, [bit for code in row for bit in code])
    return equivalent(builder.finish(found), builder.finish(wanted), 300)


@pytest.mark.parametrize("group", GROUPS)
def test_each_folded_block_equals_its_unrolled_form(group):
    rng = random.Random(group)
    circuit = chain_of(GROUPS[group], rng, SPANS)
    plan = any_plan(circuit, rng)
    for store in plan.stores[::2]:  # as on a board whose block RAM has run out
        store.style = SINGLE_PORT if store.takes_turns else None
    assert is_proved(circuit, folded_verilog(plan), plan.cycles) is True


def test_a_convolutional_machine_is_proved_and_another_one_is_not():
    circuit, other = (image_machine((4, 3, 1), (2, 2), clauses=5, seed=seed) for seed in (0, 1))
    plan = any_plan(circuit, random.Random(0))
    verilog = folded_verilog(plan)
    assert is_proved(circuit, verilog, plan.cycles) is True
    assert is_proved(other, verilog, plan.cycles) is False
