"""The size of three constant matrix multiplications: python benchmarks/matrices.py"""

import numpy as np

from hdlgen.circuit import Port, Range, WeightedSums
from hdlgen.gateware.core import component_for
from hdlgen.logic.simulate import Simulator
from hdlgen.synth.abc import optimise
from hdlgen.synth.lowering import to_aig, to_rtlil

# Weight bits, inputs, outputs and input bits.
MATRICES = [(8, 16, 16, 8), (4, 27, 12, 6), (4, 12, 10, 4)]


def measure(weight_bits, inputs, outputs, input_bits):
    rng, reach = np.random.default_rng(0), 2 ** (weight_bits - 1)
    weights = rng.integers(-reach, reach, (inputs, outputs))
    sums = component_for(
        WeightedSums.dense(weights.T, [0] * outputs), [Range.of_width(input_bits)] * inputs
    )
    ins = [Port(f"i{k}", span) for k, span in enumerate(sums.input_ranges)]
    outs = [Port(f"o{k}", span) for k, span in enumerate(sums.output_ranges)]
    aig = optimise(to_aig(to_rtlil(sums), ins, outs))
    rows = rng.integers(0, 2**input_bits, (1000, inputs))
    bits = Simulator(aig, [(k, bit) for k in range(inputs) for bit in range(input_bits)]).run(rows)
    products = zip((rows @ weights).T, sums.output_ranges, strict=True)
    expected = [column >> bit & 1 for column, span in products for bit in range(span.width)]
    assert (bits == expected).all(), "the circuit does not compute the product"
    return aig


if __name__ == "__main__":
    for matrix in MATRICES:
        aig = measure(*matrix)
        print("{}-bit weights, {} x {}, {}-bit inputs:".format(*matrix), aig.ands, "ANDs")
