"""A whole folded circuit as one Amaranth component."""

from operator import or_

from amaranth import Cat, Module, Mux, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from hdlgen.circuit import Range
from hdlgen.gateware.base import balanced, named, shape_of
from hdlgen.gateware.folded.engine import Engine
from hdlgen.gateware.folded.planning import Plan, data_width
from hdlgen.gateware.folded.storage import BusSignature, counter, flag, register


class FoldedCore(wiring.Component):
    """Takes a row's codes on `data`, in port order, one in each cycle with `valid` and `ready`.

    A port narrower than `data` reads its low bits. `done` is 1 for one cycle, with the answer on
    `label`, or on `value` for regression. If no code is late, that is the row's `plan.cycles`th
    cycle, and it can be the next row's first. A reset drops the row that is under way.
    """

    def __init__(self, plan: Plan) -> None:
        self._plan, circuit = plan, plan.circuit
        super().__init__(
            {
                "data": In(data_width(circuit)),
                "valid": In(1),
                "ready": Out(1, init=1),
                "done": Out(1),
                circuit.output.port: Out(shape_of(circuit.output_range)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m, plan = Module(), self._plan
        values = Range.union(plan.ranges)
        signature = BusSignature(len(plan.ranges) + 1, values)
        bus = signature.create(path=("bus",))
        offers = [self._take_codes(m)]
        for number, (step, engine) in enumerate(zip(plan.steps, plan.engines, strict=True), 1):
            m.submodules[f"step{number}_{step.name}"] = unit = _Unit(engine, signature, values)
            m.d.comb += [getattr(unit.bus, key).eq(getattr(bus, key)) for key in signature.members]
            m.d.comb += unit.start.eq(bus.valid & (bus.slot == step.first - 1))
            offers.append((unit.valid, unit.value))
        slot, is_last = counter(m, "slot", len(plan.ranges), bus.valid)
        offered = balanced([Mux(valid, value, 0) for valid, value in offers], or_)
        m.d.comb += bus.slot.eq(slot)
        m.d.comb += bus.value.eq(register(m, "carried", offered, shape_of(values)))
        m.d.sync += bus.valid.eq(Cat(valid for valid, _ in offers).any())
        m.d.sync += self.done.eq(bus.valid & is_last)
        with m.If(bus.valid & is_last):
            m.d.sync += [getattr(self, plan.circuit.output.port).eq(bus.value), self.ready.eq(1)]
        return m

    def _take_codes(self, m: Module) -> tuple[Value, Value]:
        takes = named(m, "takes", self.valid & self.ready)
        with m.If(takes & counter(m, "port", len(self._plan.circuit.encoding.ports), takes)[1]):
            m.d.sync += self.ready.eq(0)
        taken = flag(m, "taken", takes)
        port = self._plan.port_table.in_turn(m, taken)[0]
        size = (1 << port["width"])[: len(self.data) + 1]
        code = register(m, "code", self.data) & size - 1
        return taken, code - Mux(port["signed"] & (code & size >> 1).any(), size, 0)


class _Unit(wiring.Component):
    """One engine, as a module of its own."""

    def __init__(self, engine: Engine, bus: BusSignature, values: Range) -> None:
        self._engine = engine
        outputs = {"valid": Out(1), "value": Out(shape_of(values))}
        super().__init__({"bus": In(bus), "start": In(1), **outputs})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        valid, value = self._engine.build(m, self.bus, self.start)
        m.d.comb += [self.valid.eq(valid), self.value.eq(value)]
        return m
