"""Optimise an AIG with ABC, and prove two AIGs equal."""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from hdlgen.logic.aig import Aig
from hdlgen.logic.aiger import from_aiger, to_aiger
from hdlgen.tools import ToolTimeoutError
from hdlgen.tools.yosys import run_abc

_SQUEEZE = "resub -l -K 8 -N 2; rewrite -l; refactor -l; resub -l -z -K 10 -N 2; rewrite -l -z; dc2"
# The effort depends on the size alone, never on the clock, so that builds repeat exactly.
_SCRIPTS = (
    (20_000, f"dc2; {_SQUEEZE}; {_SQUEEZE}"),
    (400_000, "dc2"),
    (float("inf"), "rewrite -l"),
)


def optimise(aig: Aig, script: str = "") -> Aig:
    """A smaller AIG with the same function, or this one if ABC finds none."""
    if not aig.ands:
        return aig
    script = script or next(text for most, text in _SCRIPTS if aig.ands <= most)
    with TemporaryDirectory(prefix="hdlgen-") as name:
        _write(aig, Path(name) / "in.aig")
        data = run_abc(f"read_aiger in.aig; {script}; write_aiger out.aig", Path(name), "out.aig")
    result = from_aiger(data, "ABC's output")
    return (
        replace(aig, gates=result.gates, outputs=result.outputs) if result.ands <= aig.ands else aig
    )


def equivalent(one: Aig, other: Aig, seconds: float) -> bool | None:
    """Whether the two agree on every input, matched by position; None if time runs out."""
    with TemporaryDirectory(prefix="hdlgen-") as name:
        _write(one, Path(name) / "one.aig")
        _write(other, Path(name) / "other.aig")
        script = "miter -n one.aig other.aig; iprove; write_status status.txt"
        try:
            status = run_abc(script, Path(name), "status.txt", seconds)
        except ToolTimeoutError:
            return None
    return {b"snl_UNSAT": True, b"snl_SAT": False}.get(status.split()[0])


def _write(aig: Aig, path: Path) -> None:
    """ABC keeps the order of the ports, so it needs no names, and none can confuse it."""
    blank_inputs, blank_outputs = ("",) * len(aig.input_names), ("",) * len(aig.outputs)
    bare = replace(aig, input_names=blank_inputs, output_names=blank_outputs, comment="")
    path.write_bytes(to_aiger(bare))
