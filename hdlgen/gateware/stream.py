"""A pipeline between ready/valid streams, and the same under AXI4-Stream's names."""

from math import ceil

from amaranth import Cat, ClockDomain, EnableInserter, Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from hdlgen.circuit import Circuit
from hdlgen.gateware.base import shape_of
from hdlgen.gateware.pipeline import Pipeline
from hdlgen.logic.stages import Staged


class StreamPipeline(wiring.Component):
    """Rows in on `rows`, one a cycle, and their answers out on `answers`, in order.

    A row's payload has a field for each of the circuit's ports. An answer is offered `latency`
    cycles after its row was taken, unless `answers.ready` has held things up. `rows_last` travels
    with a row and comes out as `answers_last`. Every output comes from registers, so there is no
    combinational path through. A reset drops all the rows under way.
    """

    def __init__(self, circuit: Circuit, staged: Staged) -> None:
        self._staged = staged
        row = data.StructLayout({port.name: shape_of(port.span) for port in circuit.encoding.ports})
        super().__init__(
            {
                "rows": In(stream.Signature(row)),
                "rows_last": In(1),
                "answers": Out(stream.Signature(shape_of(circuit.output_range))),
                "answers_last": Out(1),
            }
        )

    @property
    def latency(self) -> int:
        return self._staged.stages

    def elaborate(self, platform: object) -> Module:
        m = Module()
        # The pipeline learns of a stall one cycle late, and the answer that it gave up waits here.
        spare, stalled = Signal(len(self.answers.payload) + 1), Signal()
        valid, last = Signal(self.latency), Signal(self.latency)
        m.submodules.pipeline = pipeline = EnableInserter(~stalled)(Pipeline(self._staged))
        newest = Cat(pipeline.answer, last[-1])
        m.d.comb += [
            pipeline.row.eq(self.rows.payload),
            self.rows.ready.eq(~stalled),
            self.answers.valid.eq(stalled | valid[-1]),
            Cat(self.answers.payload, self.answers_last).eq(Mux(stalled, spare, newest)),
        ]
        m.d.sync += stalled.eq(self.answers.valid & ~self.answers.ready)
        with m.If(~stalled):
            m.d.sync += [
                valid.eq(Cat(self.rows.valid, valid)),
                last.eq(Cat(self.rows_last, last)),
                spare.eq(newest),
            ]
        return m


class AxiStream(wiring.Component):
    """A `StreamPipeline` with AXI4-Stream ports, whose data are padded to whole bytes."""

    def __init__(self, circuit: Circuit, staged: Staged) -> None:
        self._core = StreamPipeline(circuit, staged)
        super().__init__(
            {
                "aclk": In(1),
                "aresetn": In(1),
                "s_axis_tdata": In(8 * ceil(len(staged.aig.input_names) / 8)),
                "s_axis_tvalid": In(1),
                "s_axis_tready": Out(1),
                "s_axis_tlast": In(1),
                "m_axis_tdata": Out(8 * ceil(len(staged.aig.outputs) / 8)),
                "m_axis_tvalid": Out(1),
                "m_axis_tready": In(1),
                "m_axis_tlast": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.domains.sync = domain = ClockDomain()
        m.submodules.core = core = self._core
        m.d.comb += [
            domain.clk.eq(self.aclk),
            domain.rst.eq(~self.aresetn),
            core.rows.payload.eq(self.s_axis_tdata),
            core.rows.valid.eq(self.s_axis_tvalid),
            core.rows_last.eq(self.s_axis_tlast),
            core.answers.ready.eq(self.m_axis_tready),
            self.m_axis_tdata.eq(core.answers.payload),
            self.m_axis_tlast.eq(core.answers_last),
            # Nothing changes hands during a reset, not even in its first cycle.
            self.s_axis_tready.eq(core.rows.ready & self.aresetn),
            self.m_axis_tvalid.eq(core.answers.valid & self.aresetn),
        ]
        return m
