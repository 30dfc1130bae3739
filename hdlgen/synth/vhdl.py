"""`circuit.vhd`: the optimised netlist as VHDL-93."""

import re
from collections.abc import Iterable

from hdlgen.circuit import Circuit
from hdlgen.errors import InputError
from hdlgen.logic.aig import Aig
from hdlgen.synth.pins import Pins, pins_of
from hdlgen.synth.templates import render
from hdlgen.synth.verilog import header

# VHDL up to 2019 with PSL, and then the names that the file itself needs.
_RESERVED_TEXT = """
abs access after alias all and architecture array assert assume assume_guarantee attribute begin
block body buffer bus case component configuration constant context cover default disconnect downto
else elsif end entity exit fairness file for force function generate generic group guarded if impure
in inertial inherit inout is label library linkage literal loop map mod nand new next nor not null
of on open or others out package parameter port postponed private procedure process property
protected pure range record register reject release rem report restrict restrict_guarantee return
rol ror select sequence severity shared signal sla sll sra srl strong subtype then to transport type
unaffected units until use variable view vmode vpkg vprop vunit wait when while with xnor xor
ieee std work std_logic std_logic_1164 std_logic_vector rising_edge
"""
RESERVED = frozenset(_RESERVED_TEXT.split())


class _Namer:
    """Makes names that are legal, and distinct when case is ignored."""

    def __init__(self, taken: Iterable[str]) -> None:
        self._taken = {*RESERVED, *map(str.lower, taken)}

    def take(self, name: str) -> bool:
        is_free = _is_legal(name) and name.lower() not in self._taken
        self._taken.add(name.lower())
        return is_free

    def near(self, preferred: str) -> str:
        name, number = (stem := re.sub("_+", "_", preferred)), 1
        while not self.take(name):
            name = f"{stem}_{(number := number + 1)}"
        return name


def _is_legal(name: str) -> bool:
    return bool(re.fullmatch(r"[A-Za-z](_?[A-Za-z0-9])*", name)) and name.lower() not in RESERVED


def port_names(pins: Pins, entity: str) -> dict[str, str]:
    """Each port's name in VHDL. One that can't keep its own gains `_in` or `_out`."""
    namer = _Namer([entity])
    names = {
        p.name: p.name if namer.take(p.name) else namer.near(f"{p.name}_out") for p in pins.outputs
    }
    # Where two inputs differ only in case, `clk`, `rst` and `valid` are the ones to keep theirs.
    inputs = [port.name for port, is_input in pins.declared if is_input]
    inputs.sort(key=lambda name: name not in ("clk", "rst", "valid"))
    names |= {name: name for name in inputs if namer.take(name)}
    return names | {name: namer.near(f"{name}_in") for name in inputs if name not in names}


def circuit_vhdl(circuit: Circuit, aig: Aig, entity: str) -> str:
    if not _is_legal(entity):
        raise InputError(
            f"{entity!r} can't name a VHDL entity; avoid VHDL's reserved words, "
            "two underscores together, and one at the end"
        )
    pins = pins_of(circuit)
    names = port_names(pins, entity)
    namer = _Namer([entity, *names.values()])
    own = {name: namer.near(name) for name in ("netlist", "gate", "state", "next_state")}
    inputs, outputs = (
        [f"{names[port.name]}({bit})" for port in ports for bit in range(port.span.width)]
        for ports in (pins.inputs, pins.outputs)
    )
    latches = range(len(aig.input_names) - len(inputs))
    inputs += [f"{own['state']}({latch})" for latch in latches]
    outputs += [f"{own['next_state']}({latch})" for latch in latches]
    nodes = ["", *inputs, *(f"{own['gate']}({index})" for index in range(aig.ands))]

    def text(literal: int) -> str:
        return f"'{literal}'" if literal < 2 else "not " * (literal & 1) + nodes[literal >> 1]

    return render(
        "circuit.vhd",
        header=re.sub("(?m)^//", "--", header(circuit)),
        entity=entity,
        pins=pins,
        names=names,
        renamed={old: new for old, new in names.items() if old != new},
        gates=[(text(left), text(right)) for left, right in aig.gates.tolist()],
        outputs=zip(outputs, map(text, aig.outputs), strict=True),
        starts="".join(str(aig.starts[latch]) for latch in latches),
        **own,
    )
