"""Run a circuit's AIG one sample at a time, however many pipeline stages its logic needs."""

from amaranth import Cat, Const, Module, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from hdlgen.gateware.pipeline import Pipeline
from hdlgen.logic.aig import Aig
from hdlgen.logic.stages import Staged


def sample_inputs(aig: Aig) -> list[int]:
    """The positions of the inputs that carry a sample, or a table's row."""
    names = enumerate(aig.port_inputs)
    return [position for position, name in names if not (aig.latches and name == "valid[0]")]


def step_cycles(stages: int) -> int:
    return 2 * (stages + 1) + 1


class Stepper(wiring.Component):
    """After `take`, gives the circuit `sample` in one of its cycles, and leaves the next one idle.

    `answered` pulses `step_cycles` later, with that idle cycle's outputs; `sample` must lie still
    until then. With `restart` beside `take`, the latches first return to their starting values. A
    table's circuit has no latches, and is `done` after every sample.
    """

    def __init__(self, staged: Staged) -> None:
        self._staged, aig = staged, staged.aig
        width = sum(name.startswith("label[") for name in aig.port_outputs)
        ins = {"sample": In(len(sample_inputs(aig))), "take": In(1), "restart": In(1)}
        outs = {"label": Out(width), "done": Out(1), "triggered": Out(1), "answered": Out(1)}
        super().__init__(ins | outs)

    def elaborate(self, platform: object) -> Module:
        m, aig, stages = Module(), self._staged.aig, self._staged.stages
        m.submodules.pipeline = pipeline = Pipeline(self._staged)
        starts = sum(bit << place for place, bit in enumerate(aig.starts))
        state = Signal(aig.latches, init=starts, reset_less=True)
        offering, busy, timer = Signal(), Signal(), Signal(range(stages + 1))
        bits = dict(zip(sample_inputs(aig), self.sample, strict=True))
        inputs = (bits.get(position, offering) for position in range(len(aig.port_inputs)))
        m.d.comb += pipeline.row.eq(Cat(*inputs, state))
        outputs = dict(zip(aig.port_outputs, pipeline.answer, strict=False))
        m.d.sync += [self.answered.eq(0), timer.eq(timer + 1)]
        with m.If(~busy):
            m.d.sync += [busy.eq(self.take), offering.eq(1), timer.eq(0)]
            with m.If(self.take & self.restart):
                m.d.sync += state.eq(starts)
        with m.Elif(timer == stages):
            m.d.sync += [state.eq(pipeline.answer[len(outputs) :]), timer.eq(0)]
            m.d.sync += [offering.eq(0), busy.eq(offering), self.answered.eq(~offering)]
            m.d.sync += [
                self.label.eq(Cat(outputs[f"label[{bit}]"] for bit in range(len(self.label)))),
                self.done.eq(outputs.get("done[0]", Const(1))),
                self.triggered.eq(outputs.get("triggered[0]", Const(0))),
            ]
        return m
