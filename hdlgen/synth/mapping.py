"""Map an AIG into as few LUTs as ABC can find."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from hdlgen.logic.aig import Aig
from hdlgen.logic.blif import from_blif
from hdlgen.logic.luts import LutNetwork
from hdlgen.synth.abc import bare_aiger, prove_steps
from hdlgen.tools.running import scratch_folder
from hdlgen.tools.yosys import run_abc

_AS_IT_IS = "if -a -K {0} -C 16"
_RESTRUCTURINGS = (
    "strash; dch -f; if -a -K {0} -C 16; mfs2 -a; lutpack",
    "strash; &get; &dch; &if -a -K {0} -C 16; &put; mfs2 -a; lutpack",
) * 2
# The effort depends on the size alone, never on the clock, so that builds repeat exactly.
_ROUNDS = ((0, 0), (3_000, 4), (8_000, 1), (float("inf"), 0))


@dataclass(frozen=True)
class Mapped:
    """A network of LUTs, and the AIG from which it was mapped."""

    network: LutNetwork
    source: Aig

    def prove(self, seconds: float) -> bool | None:
        return prove_steps([(self.network.to_aig(), self.source)], seconds)


def map_to_luts(equal_aigs: Sequence[Aig], lut_inputs: int) -> Mapped:
    """The smallest mapping of any of these AIGs, and of those the shallowest."""
    found = [Mapped(network, aig) for aig in equal_aigs for network in _mappings(aig, lut_inputs)]
    return min(found, key=lambda mapped: (mapped.network.luts, mapped.network.levels))


def _mappings(aig: Aig, lut_inputs: int) -> list[LutNetwork]:
    """The result of each round, since a round can as well lose LUTs as gain them."""
    rounds = next(count for most, count in _ROUNDS if aig.ands <= most)
    steps = [_AS_IT_IS, *_RESTRUCTURINGS[:rounds]]
    script = "; ".join(f"{s.format(lut_inputs)}; write_blif {k}.blif" for k, s in enumerate(steps))
    with scratch_folder({"in.aig": bare_aiger(replace(aig, starts=()))}) as folder:
        run_abc(f"read_aiger in.aig; {script}", folder, f"{len(steps) - 1}.blif")
        files = [(folder / f"{k}.blif").read_bytes() for k in range(len(steps))]
    ports: dict[str, Any] = {
        "input_names": aig.input_names,
        "output_names": aig.output_names,
        "starts": aig.starts,
    }
    return [replace(from_blif(data, "ABC's output"), **ports) for data in files]
