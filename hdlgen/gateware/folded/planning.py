"""Choose an engine for each block: the least area that answers within a number of cycles."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from hdlgen.circuit import Circuit, Range
from hdlgen.errors import InputError, option
from hdlgen.gateware.folded.engine import Engine
from hdlgen.gateware.folded.steps import Step, fold_steps
from hdlgen.gateware.folded.storage import Store, Table

# Beside the engines': two for the last code to reach the bus, and one for `done`.
OWN_CYCLES = 3


def data_width(circuit: Circuit) -> int:
    return max(port.span.width for port in circuit.encoding.ports)


@dataclass(frozen=True)
class Plan:
    """A circuit's steps with an engine for each. `ranges` are those of the slots on the bus."""

    circuit: Circuit
    ranges: Sequence[Range]
    steps: Sequence[Step]
    engines: Sequence[Engine]

    @property
    def cycles(self) -> int:
        """From the one that takes a row's first code to the one with `done`, both counted."""
        ports = len(self.circuit.encoding.ports)
        return ports + sum(engine.cycles for engine in self.engines) + OWN_CYCLES

    @cached_property
    def port_table(self) -> Table:
        spans = [port.span for port in self.circuit.encoding.ports]
        widths, signs = [span.width for span in spans], [int(span.signed) for span in spans]
        return Table("ports", {"width": widths, "signed": signs})

    @property
    def stores(self) -> list[Store]:
        every = [self.port_table.store, *(store for e in self.engines for store in e.stores)]
        return [store for store in every if store.width]

    @property
    def memory_bits(self) -> int:
        return sum(store.bits for store in self.stores)

    @property
    def cells(self) -> int:
        """An estimate of the logic cells."""
        return 100 + sum(engine.cells for engine in self.engines)


def plans(circuit: Circuit) -> list[Plan]:
    """Every plan that no other beats in both cycles and area, from the fastest to the smallest."""
    steps, ranges = fold_steps(circuit)
    best: list[tuple[int, int, tuple[Engine, ...]]] = [(0, 0, ())]
    for step in steps:
        offers = [(engine.cycles, engine.area, engine) for engine in step.engines()]
        joined = [
            (c + cycles, a + area, (*e, engine))
            for c, a, e in best
            for cycles, area, engine in offers
        ]
        best = []
        for choice in sorted(joined, key=lambda choice: choice[:2]):
            if not best or choice[1] < best[-1][1]:
                best.append(choice)
    return [Plan(circuit, ranges, steps, engines) for _, _, engines in best]


def plans_within(circuit: Circuit, cycles: int) -> list[Plan]:
    """The plans that take at most this many cycles, the smallest first."""
    every = plans(circuit)
    if (least := every[0].cycles) > cycles:
        raise InputError(
            f"folded, this circuit needs at least {least} cycles for a row, and the limit is "
            f"{cycles}; give {option('cycles', least)} or more, or build a smaller model"
        )
    return [plan for plan in reversed(every) if plan.cycles <= cycles]


def nearest_plans(circuit: Circuit, cycles: int) -> list[Plan]:
    """The plans within this many cycles, the smallest first; then the others, the fastest first."""
    return sorted(
        plans(circuit), key=lambda plan: (plan.cycles > cycles, abs(plan.cycles - cycles))
    )
