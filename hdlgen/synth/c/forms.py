"""The C form of each kind of block: a function of the block, its inputs, and a `Code` to fill."""

from collections.abc import Callable, Sequence
from typing import Any

from hdlgen import circuit
from hdlgen.synth.c import arithmetic, images, logic, streaming
from hdlgen.synth.c.code import Code
from hdlgen.synth.c.expressions import Value

FORMS: dict[type, Callable[[Any, Sequence[Value], Code], None]] = {
    circuit.Argmax: arithmetic.argmax,
    circuit.BitFields: logic.bit_fields,
    circuit.Clauses: logic.clauses,
    circuit.LutLayer: logic.lut_layer,
    circuit.MajorityVote: arithmetic.majority_vote,
    circuit.Members: logic.members,
    circuit.Neurons: arithmetic.neurons,
    circuit.Override: arithmetic.override,
    circuit.PatchClauses: logic.patch_clauses,
    circuit.Requantise: arithmetic.requantise,
    circuit.Thresholds: logic.thresholds,
    circuit.TreeCascade: logic.tree_cascade,
    circuit.WeightedSums: arithmetic.weighted_sums,
    circuit.WinnerTakesAll: arithmetic.winner_takes_all,
    circuit.Convolution: images.convolution,
    circuit.MaxPool: images.max_pool,
    circuit.PiecewiseLinear: images.piecewise_linear,
    circuit.Squares: images.squares,
    circuit.Accumulator: streaming.registers,
    circuit.Average: streaming.average,
    circuit.Counter: streaming.registers,
    circuit.Delay: streaming.registers,
    circuit.Magnitudes: streaming.magnitudes,
    circuit.Peak: streaming.registers,
    circuit.Trigger: streaming.timer,
    circuit.WindowCounter: streaming.timer,
}
