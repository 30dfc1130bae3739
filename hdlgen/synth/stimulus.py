"""Test vectors with the AIG's answers, for checking any other form of the circuit."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hdlgen.circuit import Circuit, Codes, Port
from hdlgen.logic.aig import Aig
from hdlgen.logic.clocked import TRIGGER
from hdlgen.logic.tracing import trace
from hdlgen.synth.pins import pins_of
from hdlgen.synth.playing import Playback, SignalRunner, probe_samples
from hdlgen.synth.ports import AigRunner, port_codes
from hdlgen.synth.vectors import every_code, probe_codes

GENERATED, GIVEN = "generated, with nobody's data", "from real data, so keep them private"
# Of the generated rows, this many are tried in search of pairs with different answers.
CANDIDATES = 4096

# The codes of a table's rows, or a recording's samples.
Given = Codes | Playback


class Vectors(NamedTuple):
    """A row of `inputs` has a code for each of `Pins.driven`; for a signal it lasts one cycle."""

    inputs: Codes
    outputs: dict[str, NDArray[Any]]
    origin: str

    def mismatches(self, answers: Mapping[str, Sequence[Any]]) -> int:
        """On how many rows these outputs differ."""
        wrong = [np.array(answers[port], object) != codes for port, codes in self.outputs.items()]
        return int(np.any(wrong, axis=0).sum())


def vectors_for(
    circuit: Circuit, aig: Aig, count: int, given: Given | None = None, disturbed: bool = False
) -> Vectors:
    """Vectors for the module's pins, from what is given, or else about `count` generated ones.

    Samples that are generated or `disturbed` have idle cycles, and a reset in mid-window.
    """
    origin = GENERATED if given is None else GIVEN
    if circuit.front_end:
        return Vectors(*_cycles(circuit, aig, count, given, disturbed or given is None), origin)
    runner = AigRunner(circuit, aig)
    if not isinstance(given, np.ndarray):
        given = _generated(circuit, lambda rows: np.array([*runner.outputs(rows).values()]), count)
    return Vectors(given, runner.outputs(given), origin)


def model_vectors(circuit: Circuit, count: int) -> Vectors:
    """Generated rows with the IR's answers, for a table's circuit that is never synthesised."""
    wires = list(circuit.outputs.values())
    rows = _generated(circuit, lambda rows: circuit.values(rows, wires), count)
    answers = {port: circuit.evaluate(rows, port) for port in circuit.outputs}
    return Vectors(rows, answers, GENERATED)


def answered_inputs(circuit: Circuit, aig: Aig, count: int) -> Vectors:
    """Generated rows; or samples with no handshake, where `label` is -1 until a window ends."""
    if not circuit.front_end:
        return vectors_for(circuit, aig, count)
    playback = _generated_samples(circuit, aig, count)
    _, taken, labels = SignalRunner(circuit, aig).play(playback)
    answers, marks = np.full(len(playback.samples), -1), np.zeros(len(playback.samples), np.int64)
    answers[taken[labels != TRIGGER] - 1] = labels[labels != TRIGGER]
    marks[taken[labels == TRIGGER] - 1] = 1
    flags = {"triggered": marks} if circuit.front_end.is_triggered else {}
    return Vectors(playback.samples, {circuit.output.port: answers} | flags, GENERATED)


def input_bits(ports: Sequence[Port], codes: Codes) -> NDArray[np.uint8]:
    """A column for each bit of these ports, the lowest first."""
    pairs = zip(ports, codes.T, strict=False)
    bits = [(own >> bit & 1).astype(np.uint8) for p, own in pairs for bit in range(p.span.width)]
    return np.column_stack(bits)


def _cycles(
    circuit: Circuit, aig: Aig, count: int, given: Given | None, disturbed: bool
) -> tuple[Codes, dict[str, NDArray[Any]]]:
    """Each run follows a reset."""
    rng, pins = np.random.default_rng(0), pins_of(circuit)
    playback = given if isinstance(given, Playback) else _generated_samples(circuit, aig, count)
    if disturbed:
        playback = playback._replace(runs=np.array([_cut_short(circuit, playback), *playback.runs]))
    found, parts = SignalRunner(circuit, aig).play(playback), []
    for run, (start, stop) in enumerate(playback.runs):
        # A sample that is offered in the cycle of a `done` has to wait.
        repeats = np.ones(stop - start + 1, np.int64)
        repeats[found.taken[(found.runs == run) & (found.labels != TRIGGER)]] = 2
        samples = playback.samples[np.minimum(start + np.arange(len(repeats)), stop - 1)]
        valid = np.arange(len(repeats)) < stop - start
        rows = np.repeat(np.column_stack([samples, valid, 0 * valid]), repeats, axis=0)
        if disturbed:
            idle = rng.permutation(rows)[: len(rows) // 8] * ([1] * samples.shape[1] + [0, 0])
            places = np.cumsum(repeats)[rng.integers(len(repeats), size=len(idle))]
            rows = np.insert(rows, places, idle, axis=0)
        parts += [np.array([[*samples[0], 0, 1]]), rows]
    codes = np.concatenate(parts).astype(np.int64)
    bits = np.concatenate([*trace(aig, input_bits(pins.inputs, codes), codes[:, -1] == 1)])
    return codes, port_codes(pins.outputs, bits.T)


def _cut_short(circuit: Circuit, playback: Playback) -> tuple[int, int]:
    """The first run, up to somewhere within its second window, or its first if it has only one."""
    front_end, (start, stop) = circuit.require_front_end(), playback.runs[0]
    ends = front_end.run(playback.samples[start:stop]).ends[:2]
    # Short of a power of two, so that many of the counter's bits are set.
    return start, start + max(1, ends[-1] - front_end.length // 4) if len(ends) else stop


def _generated_samples(circuit: Circuit, aig: Aig, count: int) -> Playback:
    """One run, of pieces that were chosen for their different answers."""
    pieces = probe_samples(circuit.require_front_end(), windows=2)
    runs, _, labels = SignalRunner(circuit, aig).play(pieces)
    seen, turns = Counter[bytes](), []
    for run in range(len(pieces.runs)):
        seen[answers := labels[runs == run].tobytes()] += 1
        turns.append(seen[answers] * (run % 16 != 7))  # those are the extremes
    chosen = pieces.runs[np.argsort(turns, kind="stable")[: max(8, count // 64)]]
    samples = np.concatenate([pieces.samples[start:stop] for start, stop in chosen])
    return Playback(samples, np.array([[0, len(samples)]]))


def _generated(circuit: Circuit, answer: Callable[[Codes], NDArray[Any]], count: int) -> Codes:
    """Extreme and random rows; and pairs astride a decision, which catch a threshold off by one."""
    encoding = circuit.encoding
    if 1 << sum(port.span.width for port in encoding.ports) <= count:
        return every_code(encoding.ports)
    rng, rows = np.random.default_rng(0), probe_codes(encoding, max(count, CANDIDATES))
    answers = answer(rows)
    # Each answer starts as many pairs as any other, however rare it is.
    _, kinds, sizes = np.unique(answers[0], return_inverse=True, return_counts=True)
    one, other = rng.choice(len(rows), (2, 2 * count), p=1 / sizes[kinds] / len(sizes))
    differing = np.flatnonzero((answers[:, one] != answers[:, other]).any(axis=0))[: count // 4]
    near, far, own = rows[one[differing]], rows[other[differing]], answers[:, one[differing]]
    while (np.abs(far - near).sum(axis=1) > 1).any():
        middle = (near + far + rng.integers(0, 2, near.shape)) >> 1
        is_same = (answer(middle) == own).all(axis=0)[:, None]
        near, far = np.where(is_same, middle, near), np.where(is_same, far, middle)
    pairs = np.stack([near, far], axis=1).reshape(-1, rows.shape[1])
    return np.concatenate([rows[: count - len(pairs)], pairs])
