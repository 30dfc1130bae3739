"""Random chains of blocks keep their meaning through model.json, the AIG and the Verilog."""

import random
from typing import get_args

import numpy as np
import pytest

from hdlgen.circuit import Builder, Range, ValueOutput, WeightedSums
from hdlgen.circuit.blocks import AnyBlock
from hdlgen.circuit.model_file import from_json, to_json
from hdlgen.cosim.harness import run_verilog
from hdlgen.synth.netlist import Netlist
from hdlgen.synth.ports import AigRunner
from tests.conformance.cases import BIT, random_block, rows_for
from tests.conformance.meanings import circuit_meaning
from tests.samples import encoding_of


def random_circuit(rng):
    """One block of each kind in a random order, and a result that most of them can change."""
    spans = {"a": (-8, 7), "b": (0, 31), "c": (-1, 0), **{f"bit{k}": (0, 1) for k in range(4)}}
    builder, chosen = Builder(encoding_of(spans)), []

    def wire(suits):
        wires = [index for index, span in enumerate(builder.ranges) if suits(span)]
        chosen.append(rng.choice(wires))
        return builder.ranges[chosen[-1]]

    def word():
        return wire(lambda span: span.width <= 10)

    def bit():
        return wire(lambda span: Range.union([span, BIT]) == BIT)

    kinds, lasts = get_args(AnyBlock), []
    for kind in rng.sample(kinds, len(kinds)):
        chosen.clear()
        block, _ = random_block(kind, rng, word, bit)
        lasts.append(builder.add(kind.__name__, block, chosen)[-1])
    weights = [[rng.choice([-2, -1, 1, 4]) for _ in lasts]]
    (total,) = builder.add("total", WeightedSums.dense(weights, [0]), lasts)
    return builder.finish("random", total, ValueOutput())


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(5))
def test_every_back_end_agrees(seed):
    rng = random.Random(seed)
    made = random_circuit(rng)
    circuit = from_json(to_json(made))
    ports = circuit.encoding.ports
    rows = rows_for([port.span for port in ports], rng, 128)
    codes, expected = np.array(rows), [circuit_meaning(made, row) for row in rows]
    netlist = Netlist(circuit)

    assert circuit == made
    assert len(set(expected)) > 5
    assert circuit.evaluate(codes).tolist() == expected
    assert AigRunner(circuit, netlist.plain).on_codes(codes).tolist() == expected
    simulated = run_verilog(netlist.verilog().encode(), ports, circuit.output_ports, codes)
    assert simulated == {circuit.output.port: expected}
