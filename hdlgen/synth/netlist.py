"""Synthesise a circuit, and check the result against the IR."""

import hashlib
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, lru_cache, partial
from typing import Any

import numpy as np

from hdlgen.circuit import Circuit, Codes, Neurons, Port
from hdlgen.circuit.model_file import fingerprint
from hdlgen.errors import CheckError, InputError, option
from hdlgen.gateware import Core
from hdlgen.gateware.signal import SignalCore
from hdlgen.logic.aig import Aig
from hdlgen.logic.aiger import to_aiger
from hdlgen.parallel import locked_property
from hdlgen.progress import log
from hdlgen.synth.abc import Step, optimise_provably, prove_steps
from hdlgen.synth.clocked import clocked_verilog_to_aig
from hdlgen.synth.handshake import prove_protocol
from hdlgen.synth.lowering import to_aig, to_rtlil, verilog_to_aig
from hdlgen.synth.mapping import Mapped, map_to_luts
from hdlgen.synth.playing import Playback, SignalRunner, probe_samples, signal_ports
from hdlgen.synth.ports import AigRunner
from hdlgen.synth.vectors import probe_codes
from hdlgen.synth.verilog import check_module_name, circuit_verilog

PROBE_ROWS = 4096
# Beyond this, Amaranth and Yosys take hours and many gigabytes.
MOST_ANDS = 1_500_000
# Amaranth numbers its signals with one counter, which is not safe between threads.
ELABORATING = threading.Lock()


class TooLargeError(InputError):
    """A circuit is too large to synthesise."""


@dataclass(frozen=True)
class _Synthesis:
    """The work of the tools. It compares by `logic`: all of the circuit that reaches the gates."""

    logic: object
    circuit: Circuit = field(compare=False)

    @locked_property
    def rtlil(self) -> str:
        if (estimate := self.circuit.estimate_ands()) > MOST_ANDS:
            raise TooLargeError(
                f"the circuit would have about {estimate:,} ANDs, and hdlgen synthesises up to "
                f"{MOST_ANDS:,}; fold it over time with {option('target', 'folded')} alone, "
                f"export it with {option('target', 'c')} alone, or "
                f"build with {option('max_gates')}, or with a smaller model (fewer clauses, trees "
                f"or neurons, or a lower {option('literal_budget')})"
            )
        if estimate > 20_000:
            log.info("synthesising about %s ANDs", f"{estimate:,}")
        with ELABORATING:
            return to_rtlil(core_of(self.circuit))

    @locked_property
    def plain(self) -> Aig:
        circuit = self.circuit
        # Yosys orders a multiplier's partial products by its wires' names, and no solver can match
        # two orders. So such a circuit is synthesised from its Verilog, to make that proof easy.
        # A clocked one is too, which keeps its latches in one order.
        if circuit.front_end or any(isinstance(block, Neurons) for block in circuit.blocks):
            return read_verilog(circuit, circuit_verilog(circuit, self.rtlil))
        return to_aig(self.rtlil, *ports_of(circuit))

    @locked_property
    def optimised(self) -> tuple[Aig, list[Step]]:
        return optimise_provably(self.plain)

    @locked_property
    def mapped(self) -> Callable[[int], Mapped]:
        # Optimising for ANDs blurs the edges of tables, which the plain AIG still has.
        # Its latches may differ from those of circuit.aig, though.
        plain = [] if self.plain.latches else [self.plain]
        return cache(partial(map_to_luts, [self.optimised[0], *plain]))


@dataclass(frozen=True)
class Netlist:
    """A circuit's RTLIL, AIGs and Verilog, each made on first use."""

    circuit: Circuit
    reuses_synthesis: bool = False

    @locked_property
    def _synthesis(self) -> _Synthesis:
        circuit = self.circuit
        ports = (*circuit.encoding.ports, *circuit.output_ports)
        logic = ports, circuit.blocks, circuit.front_end, *circuit.outputs.values()
        synthesis = _Synthesis(logic, circuit)
        return _first_equal(synthesis) if self.reuses_synthesis else synthesis

    @property
    def plain(self) -> Aig:
        """The AIG as Yosys flattens it."""
        return self._synthesis.plain

    @locked_property
    def aig(self) -> Aig:
        """The optimised AIG: what `circuit.aig` holds."""
        aig = self._synthesis.optimised[0]
        return replace(aig, comment=stamp(self.circuit, aig))

    def mapped(self, lut_inputs: int) -> Mapped:
        """The circuit in LUTs of this many inputs: what `circuit.blif` holds."""
        return self._synthesis.mapped(lut_inputs)

    def verilog(self, name: str = "classifier") -> str:
        names = [port.name for side in ports_of(self.circuit) for port in side]
        if check_module_name(name) in (*names, *("clk", "rst") * bool(self.circuit.front_end)):
            raise InputError(f"{name!r} is the name of a port, so it can't name the module too")
        design = (
            self._synthesis.rtlil if name == "classifier" else to_rtlil(core_of(self.circuit), name)
        )
        return circuit_verilog(self.circuit, design)

    def check(self, proof_seconds: float, rows: Any = None) -> dict[str, Any]:
        """Check the AIG against the IR and against its unoptimised self; say which checks ran.

        `rows` is a table of raw cells or, for a signal, some `Playback`s.
        """
        log.info("checking %s ANDs", f"{self.aig.ands:,}")
        is_signal = self.circuit.front_end
        checked = self._check_signal(rows) if is_signal else self._check_table(rows)
        proved = prove_steps(self._synthesis.optimised[1], proof_seconds)
        if proved is False:
            raise CheckError("ABC's optimisation changed the circuit; this is a fault in the tools")
        if proved is None:
            log.warning(
                "the optimised circuit was not proved equal to its input in %g s. It passed "
                "simulation and is recorded as unproved; %s allows longer",
                *(proof_seconds, option("proof_seconds")),
            )
        if front_end := self.circuit.front_end:
            named = self.plain if proved and front_end.is_triggered else None
            checked |= prove_protocol(front_end, self.aig, proof_seconds, named)
        return {"equivalence": "proved" if proved else "unproved", **checked}

    def _check_table(self, rows: Any) -> dict[str, Any]:
        circuit, runner = self.circuit, AigRunner(self.circuit, self.aig)
        _require_match(runner, probe_codes(circuit.encoding, PROBE_ROWS))
        for start in range(0, 0 if rows is None else len(rows), 50_000):
            _require_match(runner, circuit.encoding.encode(rows[start : start + 50_000]))
        count = 0 if rows is None else len(rows)
        return {"data_rows": count, "random_and_extreme_rows": PROBE_ROWS}

    def _check_signal(self, data: Sequence[Playback] | None) -> dict[str, Any]:
        front_end, runner = self.circuit.require_front_end(), SignalRunner(self.circuit, self.aig)
        probes = probe_samples(front_end)
        for playback in (probes, *(data or ())):
            if wrong := runner.mismatches(playback):
                raise _mismatch(f"{wrong} of {len(playback.runs)} runs of samples")
        return {
            "data_rows": sum(int(np.diff(playback.runs).sum()) for playback in data or ()),
            "random_and_extreme_rows": len(probes.samples),
        }

    def check_verilog(self, verilog: bytes, proof_seconds: float) -> str:
        """Read Verilog back, and prove it equal to the AIG from which optimisation started."""
        read = read_verilog(self.circuit, verilog.decode())
        wrong = probe_mismatches(self.circuit, read)
        proved = False if wrong else prove_steps([(read, self.plain)], proof_seconds)
        if proved is False:
            raise CheckError(
                "circuit.v differs from circuit.aig; this is a fault in hdlgen or its tools, "
                "and nothing was written"
            )
        if proved is None:
            log.warning(
                "circuit.v was not proved equal to circuit.aig in %g s. It passed simulation and "
                "is recorded as unproved; %s allows longer",
                *(proof_seconds, option("proof_seconds")),
            )
        return "proved" if proved else "unproved"


def core_of(circuit: Circuit) -> Core | SignalCore:
    return SignalCore(circuit) if circuit.front_end else Core(circuit)


def ports_of(circuit: Circuit) -> tuple[list[Port], list[Port]]:
    """The inputs and the outputs of its AIG."""
    if circuit.front_end:
        return signal_ports(circuit)
    return circuit.encoding.ports, circuit.output_ports


def read_verilog(circuit: Circuit, verilog: str) -> Aig:
    read = clocked_verilog_to_aig if circuit.front_end else verilog_to_aig
    return read(verilog, *ports_of(circuit))


def probe_mismatches(circuit: Circuit, aig: Aig) -> int:
    """On how many random and extreme rows, or runs of samples, an AIG differs from the IR."""
    if circuit.front_end:
        return SignalRunner(circuit, aig).mismatches(probe_samples(circuit.front_end))
    return AigRunner(circuit, aig).mismatches(probe_codes(circuit.encoding, PROBE_ROWS))


def netlist_of(circuit: Circuit) -> Netlist:
    """A netlist that shares the synthesis of any recent circuit with the same logic."""
    return Netlist(circuit, reuses_synthesis=True)


@lru_cache(maxsize=32)
def _first_equal(synthesis: _Synthesis) -> _Synthesis:
    return synthesis


forget_netlists = _first_equal.cache_clear


def stamp(circuit: Circuit, aig: Aig) -> str:
    """The AIGER comment, which names the model and shows any later damage."""
    digest = hashlib.sha256(to_aiger(replace(aig, comment=""))).hexdigest()[:16]
    return f"hdlgen model {fingerprint(circuit)} gates {digest}"


def _require_match(runner: AigRunner, codes: Codes) -> None:
    if wrong := runner.mismatches(codes):
        raise _mismatch(f"{wrong} of {len(codes)} rows")


def _mismatch(where: str) -> CheckError:
    return CheckError(
        f"the AIG differs from the model on {where}; "
        "this is a fault in hdlgen or its tools, and nothing was written"
    )
