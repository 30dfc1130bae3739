"""Optimise an AIG with ABC, and prove two AIGs equal."""

import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from hdlgen.logic.aig import Aig
from hdlgen.logic.aiger import from_aiger, to_aiger
from hdlgen.logic.pieces import cut_apart, joined
from hdlgen.tools import ToolTimeoutError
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

Step = tuple[Aig, Aig]


def optimise(aig: Aig, script: str = "") -> Aig:
    """A smaller AIG with the same function, or this one if ABC finds none."""
    if not aig.ands:
        return aig
    script = script or next(text for most, text in _SCRIPTS if aig.ands <= most)
    with TemporaryDirectory(prefix="hdlgen-") as name:
        write_bare(aig, Path(name) / "in.aig")
        data = run_abc(f"read_aiger in.aig; {script}; write_aiger out.aig", Path(name), "out.aig")
    result = from_aiger(data, "ABC's output")
    return (
        replace(aig, gates=result.gates, outputs=result.outputs) if result.ands <= aig.ands else aig
    )


def optimise_provably(aig: Aig) -> tuple[Aig, list[Step]]:
    """A smaller AIG, and each step's input and output, for `prove_steps`."""
    if aig.ands <= LARGEST_WHOLE:
        return (smaller := optimise(aig)), [(aig, smaller)]
    steps = []
    for _ in range(ROUNDS):
        pieces = cut_apart(aig, PIECE)
        steps.append((pieces, optimise(pieces, "dc2")))
        aig = joined(steps[-1][1], aig)
    return aig, steps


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
    """Whether the two agree on every input, matched by position; None if time runs out."""
    with TemporaryDirectory(prefix="hdlgen-") as name:
        write_bare(one, Path(name) / "one.aig")
        write_bare(other, Path(name) / "other.aig")
        script = f"miter -n one.aig other.aig; {first} iprove; write_status status.txt"
        try:
            status = run_abc(script, Path(name), "status.txt", seconds)
        except ToolTimeoutError:
            return None
    return {b"snl_UNSAT": True, b"snl_SAT": False}.get(status.split()[0])


def write_bare(aig: Aig, path: Path) -> None:
    """Write an AIG with no symbols: ABC keeps the port order, and names could confuse it."""
    blank_inputs, blank_outputs = ("",) * len(aig.input_names), ("",) * len(aig.outputs)
    bare = replace(aig, input_names=blank_inputs, output_names=blank_outputs, comment="")
    path.write_bytes(to_aiger(bare))
