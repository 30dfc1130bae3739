"""Optimise an AIG with ABC, and prove two AIGs equal."""

import time
from collections.abc import Sequence
from dataclasses import replace

from hdlgen.logic.aig import Aig
from hdlgen.logic.aiger import from_aiger, to_aiger
from hdlgen.logic.pieces import cut_apart, joined
from hdlgen.tools import ToolTimeoutError
from hdlgen.tools.running import scratch_folder
from hdlgen.tools.yosys import run_abc

_RESYNTHESISE = (
    "resub -l -K 8 -N 2; rewrite -l; refactor -l; resub -l -z -K 10 -N 2; rewrite -l -z; dc2"
)
# The effort depends on the size alone, never on the clock, so that builds repeat exactly.
_SCRIPTS = (
    (20_000, f"dc2; {_RESYNTHESISE}; {_RESYNTHESISE}"),
    (float("inf"), "dc2"),
)
# As a whole, 200,000 ANDs of multipliers outlast any proof. In pieces they take seconds to prove,
# and end up about 3 % larger. A second round cuts elsewhere, and so mends the first one's seams.
LARGEST_WHOLE = 40_000
PIECE = 20_000
ROUNDS = 2
# Induction merges the signals that are always equal, and reachability (PDR) does the rest. The
# flags turn retiming and interpolation off, and leave the time limit to the caller.
_MODEL_CHECK = "dprove -r -m -j -B 1 -T 1000000"

Step = tuple[Aig, Aig]


def optimise(aig: Aig, script: str = "") -> Aig:
    """A smaller AIG with the same function and latches, or this one if ABC finds none."""
    if not aig.ands:
        return aig
    script = script or next(text for most, text in _SCRIPTS if aig.ands <= most)
    with scratch_folder({"in.aig": bare_aiger(replace(aig, starts=()))}) as folder:
        data = run_abc(f"read_aiger in.aig; {script}; write_aiger out.aig", folder, "out.aig")
    result = from_aiger(data, "ABC's output")
    return (
        replace(aig, gates=result.gates, outputs=result.outputs) if result.ands <= aig.ands else aig
    )


def optimise_provably(aig: Aig) -> tuple[Aig, list[Step]]:
    """A smaller AIG, and each step's input and output, for `prove_steps`."""
    if aig.latches:
        return _optimise_clocked(aig)
    if aig.ands <= LARGEST_WHOLE:
        return (smaller := optimise(aig)), [(aig, smaller)]
    steps = []
    for _ in range(ROUNDS):
        pieces = cut_apart(aig, PIECE)
        steps.append((pieces, optimise(pieces, "dc2")))
        aig = joined(steps[-1][1], aig)
    return aig, steps


def _optimise_clocked(aig: Aig) -> tuple[Aig, list[Step]]:
    """The same, which also drops the latches that are unread, constant or equal to others."""
    # Latches lose their names, so that no symbol of circuit.aig can be taken for a port's.
    smaller = optimise(replace(aig, input_names=(*aig.port_inputs, *[""] * aig.latches)))
    with scratch_folder({"in.aig": bare_aiger(smaller)}) as folder:
        script = "read_aiger in.aig; scleanup; scorr; scleanup; write_aiger out.aig"
        swept = from_aiger(run_abc(script, folder, "out.aig"), "ABC's output")
    if swept.size >= smaller.size:
        return smaller, [(aig, smaller)]
    blanks = ("",) * swept.latches
    names = (*aig.port_inputs, *blanks), (*aig.port_outputs, *blanks)
    swept = replace(swept, input_names=names[0], output_names=names[1], comment="")
    smallest = optimise(swept)
    return smallest, [(aig, smaller), (smaller, swept), (swept, smallest)]


def prove_steps(steps: Sequence[Step], seconds: float) -> bool | None:
    """Whether every step kept the function; None if time runs out."""
    deadline = time.monotonic() + seconds
    for before, after in steps:
        # The two are alike inside, so merging their equal gates settles nearly everything.
        left = deadline - time.monotonic()
        if not (verdict := equivalent(before, after, left, "&get; &fraig -x -C 200; &put;")):
            return verdict
    return True


def equivalent(one: Aig, other: Aig, seconds: float, first: str = "") -> bool | None:
    """Whether the two agree on every input, matched by position; None if time runs out.

    With latches, that is in every cycle from their starting values.
    """
    deadline = time.monotonic() + seconds
    if one.starts == other.starts:
        logic = replace(one, starts=()), replace(other, starts=())
        verdict = _unsatisfiable(f"miter -n 0.aig 1.aig; {first} iprove", logic, seconds)
        # Latches may lie in another order, or differ only in states that are never reached.
        if verdict or not one.latches:
            return verdict
    script = f"miter -n 0.aig 1.aig; {_MODEL_CHECK}"
    return _unsatisfiable(script, (one, other), deadline - time.monotonic())


def never_set(aig: Aig, seconds: float) -> bool | None:
    """Whether the one output of an AIG with latches is 0 in every cycle; None if time runs out."""
    return _unsatisfiable(f"read_aiger 0.aig; {_MODEL_CHECK}", [aig], seconds)


def _unsatisfiable(script: str, aigs: Sequence[Aig], seconds: float) -> bool | None:
    with scratch_folder({f"{at}.aig": bare_aiger(aig) for at, aig in enumerate(aigs)}) as folder:
        try:
            status = run_abc(f"{script}; write_status status.txt", folder, "status.txt", seconds)
        except ToolTimeoutError:
            return None
    return {b"snl_UNSAT": True, b"snl_SAT": False}.get(status.split()[0])


def bare_aiger(aig: Aig) -> bytes:
    """An AIG's file with no symbols: ABC keeps the port order, and names could confuse it."""
    blank_inputs, blank_outputs = ("",) * len(aig.input_names), ("",) * len(aig.outputs)
    bare = replace(aig, input_names=blank_inputs, output_names=blank_outputs, comment="")
    return to_aiger(bare)
