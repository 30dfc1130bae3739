"""`folded.v`: write it, and run its own text in the compiled simulator."""

import re
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hdlgen.circuit import Circuit, Codes, Port, Range
from hdlgen.circuit.arrays import exact_product, narrowed
from hdlgen.circuit.ranges import BIT
from hdlgen.errors import CheckError, InputError
from hdlgen.gateware.folded.core import FoldedCore
from hdlgen.gateware.folded.planning import Plan, data_width
from hdlgen.logic.memories import LANES, ONES, WORDS, Design, MemorySimulator
from hdlgen.parallel import parallel_map, thread_count, worker_threads
from hdlgen.progress import track
from hdlgen.synth.lowering import run_script, to_rtlil
from hdlgen.synth.memories import read_design
from hdlgen.synth.ports import symbols
from hdlgen.synth.vectors import probe_codes
from hdlgen.synth.verilog import check_module_name, header, with_checksum, with_waivers

PROBE_ROWS = LANES
CONTROL_PORTS = ("clk", "rst", "data", "valid", "ready", "done")
_TO_VERILOG = """
hierarchy -auto-top; proc -norom; flatten -noscopeinfo -separator _
pmuxtree; opt_expr -keepdc; opt_merge; opt_clean -purge; write_verilog -noattr result
"""
_INITIAL = re.compile(r"  initial begin\n(.*?)  end\n", re.DOTALL)
_CYCLES = re.compile(rb"^// If no code is late, done comes in the row's cycle (\d+),", re.MULTILINE)
# The simulator's inputs are these and then `data`; its outputs are `ready`, `done` and the answer.
RST, VALID, DATA = 0, 1, 2


def folded_verilog(plan: Plan, name: str = "classifier") -> str:
    circuit = plan.circuit
    if check_module_name(name) in (*CONTROL_PORTS, circuit.output.port):
        raise InputError(f"{name!r} is the name of a port, so it can't name the module too")
    lines = [
        "Folded over time, with the model in memories. rst is synchronous and active high.",
        "data takes one input's code, in the order below, in each cycle in which valid and ready",
        "are both 1. A narrower input is in the low bits, and a signed one is two's complement.",
        f"done is 1 for one cycle, with the answer on {circuit.output.port}.",
        f"If no code is late, done comes in the row's cycle {plan.cycles}, counting from 1.",
    ]
    module = run_script(to_rtlil(FoldedCore(plan), name), _TO_VERILOG).decode()
    ports = ", ".join([*CONTROL_PORTS, circuit.output.port])
    module = f"module {name}({ports});{module[module.index('module ') :].partition(';')[2]}"
    module = _INITIAL.sub(_short_blocks, module)
    return with_checksum(f"{header(circuit, lines, extra=False)}\n{with_waivers(module)}")


def _short_blocks(block: re.Match[str]) -> str:
    """The time that Yosys takes to read an initial block grows with the square of its length."""
    words, size = block[1].splitlines(keepends=True), 64
    parts = ("".join(words[at : at + size]) for at in range(0, len(words), size))
    return "".join(f"  initial begin\n{part}  end\n" for part in parts)


def stated_cycles(verilog: bytes) -> int:
    """The cycles for a row that the header gives, or 0 if it has lost them."""
    return int(found[1]) if (found := _CYCLES.search(verilog)) else 0


@lru_cache(maxsize=1)
def _read(verilog: bytes, width: int, answer: Port) -> Design:
    inputs = [Port("rst", BIT), Port("valid", BIT), Port("data", Range.of_width(width))]
    outputs = [Port("ready", BIT), Port("done", BIT), answer]
    text = verilog.decode(errors="replace")
    return read_design(text, "verilog", symbols(inputs), symbols(outputs))


class FoldedRunner:
    """Simulates folded Verilog. Every answer must equal the model's, and come exactly on time."""

    def __init__(self, circuit: Circuit, verilog: bytes) -> None:
        self._circuit, self._cycles = circuit, stated_cycles(verilog)
        self._width = data_width(circuit)
        self._design = _read(verilog, self._width, circuit.output_ports[0])

    def on_codes(self, codes: Codes) -> NDArray[Any]:
        """The main output's code for each row."""
        batches = [codes[at : at + LANES] for at in range(0, len(codes), LANES)]
        answers = [np.zeros(0, np.int64)]
        with worker_threads():
            simulators = [MemorySimulator(self._design) for _ in batches[: thread_count()]]
            rounds = range(0, len(batches), max(1, len(simulators)))
            for at in track(rounds, "simulating folded.v"):
                pairs = zip(simulators, batches[at:], strict=False)
                answers += parallel_map(lambda pair: self._answers(*pair), pairs)
        return self._matching(codes, np.concatenate(answers))

    def on_rows(self, rows: Any) -> NDArray[Any]:
        encoding, size = self._circuit.encoding, 32 * LANES
        frame = encoding.frame(rows)
        chunks = (frame[at : at + size] for at in range(0, len(frame) or 1, size))
        return np.concatenate([self.on_codes(encoding.encode(chunk)) for chunk in chunks])

    def check(self) -> None:
        """Probe it hard: after a reset in mid-row, with late codes and noise."""
        codes, rng = probe_codes(self._circuit.encoding, PROBE_ROWS), np.random.default_rng(0)
        simulator, dropped = MemorySimulator(self._design), self._noise(rng, 2)
        dropped[0, VALID] = dropped[1, RST] = ONES
        simulator.run(dropped, np.array([self._cycles * 2 // 3, 1]))
        self._matching(codes, self._answers(simulator, codes, rng))

    def _matching(self, codes: Codes, answers: NDArray[Any]) -> NDArray[Any]:
        if wrong := np.count_nonzero(answers != self._circuit.evaluate(codes)):
            raise _failure(f"differs from the model on {wrong} of {len(codes)} rows")
        return answers

    def _noise(self, rng: np.random.Generator, steps: int) -> NDArray[np.uint64]:
        """Inputs with random bits on `data`."""
        inputs = rng.integers(1 << 64, size=(steps, DATA + self._width, WORDS), dtype=np.uint64)
        inputs[:, :DATA] = 0
        return inputs

    def _answers(
        self, simulator: MemorySimulator, codes: Codes, rng: np.random.Generator | None = None
    ) -> NDArray[Any]:
        """One row in each lane. With `rng`, codes come late, and noise fills the unused bits."""
        spans = [port.span for port in self._circuit.encoding.ports]
        lanes = np.resize(codes, (LANES, len(spans))).T
        # Each code follows some idle cycles, of which there may be none. Then comes the wait.
        inputs = self._noise(rng or np.random.default_rng(0), 2 * len(spans) + 2)
        cycles = np.ones(len(inputs), np.int64)
        cycles[:-2:2] = rng.integers(0, 3, len(spans)) if rng else 0
        cycles[-2] = self._cycles - len(spans) - 1
        sent, widths = inputs[1:-2:2], np.array([span.width for span in spans])
        sent[:, VALID] = inputs[-2, VALID] = ONES
        for bit in range(self._width):
            used = widths > (bit if rng else 0)
            bits = np.ascontiguousarray(lanes[used] >> bit & 1, np.uint8)
            sent[used, DATA + bit] = np.packbits(bits, axis=1, bitorder="little").view(np.uint64)
        seen = simulator.run(inputs, cycles)
        ready, done = seen[:, 0], seen[:, 1]
        if (~ready[1:-2:2]).any() or ready[-2].any() or done[:-1].any() or (~done[-1]).any():
            raise _failure(f"does not answer in the {self._cycles} cycles that it states")
        span = self._circuit.output_range
        weights = [1 << bit for bit in range(span.width)]
        weights[-1] *= -1 if span.signed else 1
        bits = np.unpackbits(seen[-1, 2:].view(np.uint8), axis=1, bitorder="little")
        return exact_product(narrowed([weights]), bits, narrowed([0]))[0, : len(codes)]


def _failure(what: str) -> CheckError:
    return CheckError(
        f"folded.v {what}; unless it has been edited, this is a fault in hdlgen or its tools"
    )
