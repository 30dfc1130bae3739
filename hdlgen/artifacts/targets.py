"""The table of targets. The command line reads it, so a writer is imported only when it runs."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

from hdlgen.artifacts.saving import (
    AIGER,
    BENCH,
    BENCH_VECTORS,
    BLIF,
    C_HEADER,
    C_SOURCE,
    FOLDED,
    GATE_VERILOG,
    LUT_INPUTS,
    TINY_TAPEOUT,
    VERILOG,
    VHDL,
)
from hdlgen.errors import InputError, option, unknown_name

if TYPE_CHECKING:
    from hdlgen.synth.stimulus import Given

# `unproved` passed simulation, but its proof ran out of time.
Verdict = Literal["proved", "unproved", "simulated", "unchecked"]


@dataclass(frozen=True)
class Target:
    """`writer` names a function from a `Netlist` and a `Request` to a `Written`.

    `files` are those that it always writes, the main one first.
    """

    writer: str
    files: tuple[str, ...]
    about: str


@dataclass(frozen=True)
class Request:
    """What the user asked of the targets. `name` is the module's.

    `lut_inputs` asks for the target `blif` too. `cycles` limits the target `folded`.
    The test bench takes its vectors from `data`, and drives `module` if a circuit.v has one.
    Unless `is_unrolled`, there is no AIG, and the C is checked against the model.
    """

    name: str
    proof_seconds: float
    lut_inputs: int | None = None
    cycles: int | None = None
    data: "Given | None" = None
    module: str | None = None
    is_unrolled: bool = True


@dataclass(frozen=True)
class Written:
    """A target's files, how they were checked against the AIG, and keys for the summary."""

    files: Mapping[str, bytes]
    verdict: Verdict | None
    details: Mapping[str, Any] = field(default_factory=dict)


_WRITERS, _HANDING = "hdlgen.artifacts.writers", "hdlgen.artifacts.handing_on"
TARGETS = {
    "aiger": Target(f"{_WRITERS}:write_aiger", (AIGER,), "the optimised netlist"),
    "verilog": Target(f"{_WRITERS}:write_verilog", (VERILOG,), "readable Verilog"),
    "blif": Target(f"{_WRITERS}:write_blif", (BLIF,), "the netlist in LUTs"),
    "folded": Target(f"{_WRITERS}:write_folded", (FOLDED,), "Verilog that runs from memories"),
    "gates": Target(f"{_HANDING}:write_gates", (GATE_VERILOG,), "the optimised netlist as Verilog"),
    "vhdl": Target(f"{_HANDING}:write_vhdl", (VHDL,), "the optimised netlist as VHDL"),
    "c": Target(f"{_HANDING}:write_c", (C_SOURCE, C_HEADER), "C99 for a microcontroller"),
    "testbench": Target(
        f"{_HANDING}:write_testbench", (BENCH, BENCH_VECTORS), "a self-checking Verilog bench"
    ),
    "tinytapeout": Target(
        f"{_HANDING}:write_tinytapeout",
        (f"{TINY_TAPEOUT}/src/project.v", f"{TINY_TAPEOUT}/info.yaml"),
        "a project for that shuttle",
    ),
}
DEFAULT_TARGETS = ("aiger", "verilog")


def chosen_targets(names: Iterable[str]) -> dict[str, Target]:
    """The named targets, each once, in the table's order."""
    names = [names] if isinstance(names, str) else list(names)
    for name in names:
        if name not in TARGETS:
            raise unknown_name("target", name, TARGETS)
    return {name: target for name, target in TARGETS.items() if name in names}


def checked_lut_inputs(given: int | None) -> int | None:
    if given not in (None, *LUT_INPUTS):
        raise InputError(f"{option('lut_inputs')} is {given!r}, but must be 4 or 6")
    return given and int(given)


def unrolls(names: Iterable[str], request: Request) -> bool:
    """Whether these targets need the unrolled netlist, as all but `folded` and `c` do."""
    names = set(chosen_targets(names))
    if request.cycles is not None and "folded" not in names:
        raise InputError(
            f"{option('cycles')} limits a folded circuit; add {option('target', 'folded')}"
        )
    return names - {"c"} != {"folded"} or bool(request.lut_inputs)


def needed_targets(names: Iterable[str], request: Request) -> dict[str, Target]:
    """The named targets, and those that they or the request imply."""
    names = [*chosen_targets(names), *["blif"] * bool(request.lut_inputs)]
    return chosen_targets(names + ["verilog"] * ("testbench" in names and not request.module))


def files_of(names: Iterable[str], request: Request) -> list[str]:
    return [file for target in needed_targets(names, request).values() for file in target.files]
