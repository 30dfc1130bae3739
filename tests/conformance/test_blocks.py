"""Every kind of block means the same in plain Python, NumPy, Amaranth, Icarus, the AIG and C."""

import random
from functools import cache
from itertools import cycle, islice
from typing import get_args

import numpy as np
import pytest
from amaranth import Cat, Module
from amaranth.lib import wiring
from msgspec.structs import replace

from hdlgen.circuit import Port, Range
from hdlgen.circuit.blocks import AnyBlock
from hdlgen.circuit.cost import ANDS
from hdlgen.cosim.harness import run_amaranth, run_verilog
from hdlgen.errors import InputError
from hdlgen.gateware.base import shape_of
from hdlgen.gateware.core import component_for
from hdlgen.logic.simulate import Simulator
from hdlgen.synth.abc import optimise
from hdlgen.synth.c.body import Body
from hdlgen.synth.c.expressions import TooWideError, Value, braced, type_of
from hdlgen.synth.c.forms import FORMS
from hdlgen.synth.lowering import to_aig, to_rtlil, to_verilog
from tests.compilers import run_program
from tests.conformance.cases import BIT, CHOSEN, random_block, random_range, rows_for
from tests.conformance.meanings import meaning

ROWS = 256
RANDOM_BLOCKS = 6
ESTIMATE_FACTOR = 2.5
C_OPENING = """
#include <stdint.h>
#include <stdio.h>
static const long long *take(size_t count) {
    static long long row[4096];
    return fread(row, sizeof *row, count, stdin) == count ? row : NULL;
}"""

pytestmark = pytest.mark.parametrize("kind", get_args(AnyBlock), ids=lambda kind: kind.__name__)


class Case:
    def __init__(self, block, inputs, rng):
        self.block, self.inputs, self.outputs = block, inputs, block.ranges(inputs)
        self.rows = list(islice(cycle(rows_for(inputs, rng, ROWS)), ROWS))
        self.expected = [meaning(block, row) for row in self.rows]


@cache
def cases_of(kind):
    rng = random.Random(kind.__name__)
    blocks = [(block, inputs) for block, inputs in CHOSEN if type(block) is kind]
    assert blocks, "every kind of block needs chosen cases"
    for _ in range(RANDOM_BLOCKS):
        blocks.append(random_block(kind, rng, lambda: random_range(rng), lambda: BIT))
    return [Case(block, inputs, rng) for block, inputs in blocks]


class Rig(wiring.Component):
    """Many blocks side by side, so that a tool starts once for all. One bus has their outputs."""

    def __init__(self, cases):
        self.cases = cases
        spans = [span for case in cases for span in case.inputs]
        self.ports = [Port(f"x{index}", span) for index, span in enumerate(spans)]
        bits = sum(span.width for case in cases for span in case.outputs)
        self.output = Port("bus", Range.of_width(bits))
        self.codes = np.array([sum((c.rows[r] for c in cases), ()) for r in range(ROWS)], object)
        members = {port.name: wiring.In(shape_of(port.span)) for port in self.ports}
        super().__init__(members | {"bus": wiring.Out(bits)})

    def elaborate(self, platform):
        m, ports, outputs = Module(), iter(self.ports), []
        for index, case in enumerate(self.cases):
            m.submodules[f"case{index}"] = component = component_for(case.block, case.inputs)
            m.d.comb += [wire.eq(getattr(self, next(ports).name)) for wire in component.inputs]
            outputs += component.outputs
        m.d.comb += self.bus.eq(Cat(outputs))
        return m

    def check(self, buses):
        assert len(buses) == ROWS
        for row, bus in enumerate(buses):
            for case in self.cases:
                values = []
                for span in case.outputs:
                    bus, bits = divmod(bus, 2**span.width)
                    values.append(bits - 2**span.width * (bits > span.full.high))
                assert values == case.expected[row], (case.block, case.inputs, case.rows[row])


@cache
def lowered(kind):
    rig = Rig(cases_of(kind))
    return rig, to_rtlil(rig)


def test_outputs_stay_within_their_ranges(kind):
    for case in cases_of(kind):
        for span, values in zip(case.outputs, zip(*case.expected, strict=True), strict=True):
            assert span.low <= min(values) <= max(values) <= span.high, case.block


def test_numpy_in_every_type_that_holds_the_inputs(kind):
    for case in cases_of(kind):
        low, high = Range.union([BIT, *case.inputs])
        types = {object: True, np.int64: low >= -(2**63) and high < 2**63}
        types[np.uint8] = (low, high) == BIT
        for dtype in filter(types.get, types):
            inputs = np.array(case.rows, dtype).reshape(ROWS, -1).T
            outputs = case.block.evaluate(inputs)
            assert outputs.dtype in (object, np.int64, np.uint8)
            assert outputs.T.tolist() == case.expected, (case.block, dtype)


@pytest.mark.slow
def test_amaranth(kind):
    rig = Rig(cases_of(kind))
    rig.check(run_amaranth(rig, rig.ports, [rig.output], rig.codes)[rig.output.name])


@pytest.mark.slow
def test_icarus(kind):
    rig, design = lowered(kind)
    rig.check(
        run_verilog(to_verilog(design, {}).encode(), rig.ports, [rig.output], rig.codes)[
            rig.output.name
        ]
    )


@cache
def synthesised(kind):
    rig, design = lowered(kind)
    return rig, optimise(to_aig(design, rig.ports, [rig.output]), "rewrite")


def test_the_estimated_size_is_near_the_synthesised_size(kind):
    """Summed over the cases, since an estimate doesn't see what constant inputs let ABC remove."""
    rig, aig = synthesised(kind)
    estimate = sum(case.block.cost(case.inputs, ANDS) for case in rig.cases)
    assert aig.ands / ESTIMATE_FACTOR <= estimate <= aig.ands * ESTIMATE_FACTOR


def test_aig(kind):
    rig, aig = synthesised(kind)
    wires = enumerate(rig.ports)
    bits = np.array([rig.codes[:, w] >> b & 1 for w, p in wires for b in range(p.span.width)])
    outputs = Simulator(aig, [(index, 0) for index in range(len(bits))]).run(bits.T)
    rig.check([sum(bit << place for place, bit in enumerate(row)) for row in outputs.T.tolist()])


def c_function(number, case, helpers):
    """A function that prints a case's outputs, or None if C has no word that is wide enough."""
    body = Body(f"case{number}", helpers)
    try:
        for index, span in enumerate(case.inputs):
            body.source(f"x{index}_code", span, Value(f"(({type_of(span)})given[{index}])", span))
        body.add(replace(case.block, name="block", inputs=tuple(range(len(case.inputs)))))
        outputs = [body.value(len(case.inputs) + k).text for k in range(len(case.outputs))]
        lines = body.lines([f'printf("%lld ", (long long){output});' for output in outputs])
    except (TooWideError, InputError):
        assert max(s.width for s in [*case.inputs, *case.outputs]) > 53
        return None
    return braced(f"static void case{number}(const long long *given)", ["(void)given;", *lines])


def test_c(kind):
    assert kind in FORMS, "every kind of block needs a C form"
    helpers = {}
    made = {number: c_function(number, case, helpers) for number, case in enumerate(cases_of(kind))}
    cases = {number: cases_of(kind)[number] for number in made if made[number]}
    assert len(cases) > RANDOM_BLOCKS
    calls = [
        f"for (int r = 0; r < {ROWS}; r++) case{number}(take({len(case.inputs)}));"
        for number, case in cases.items()
    ]
    source = [C_OPENING, *helpers.values(), *filter(None, made.values())]
    rows = np.array([value for case in cases.values() for row in case.rows for value in row])
    printed = run_program("\n".join([*source, braced("int main(void)", calls)]), rows.tobytes())
    answers = map(int, printed.split())
    for case in cases.values():
        for row, expected in zip(case.rows, case.expected, strict=True):
            assert list(islice(answers, len(expected))) == expected, (case.block, case.inputs, row)
