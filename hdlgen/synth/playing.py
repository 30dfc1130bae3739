"""Play samples through a signal circuit's clocked AIG."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hdlgen.circuit import Circuit, Codes, FrontEnd, NumberColumn, Port
from hdlgen.circuit.ranges import BIT
from hdlgen.errors import CheckError
from hdlgen.logic.aig import Aig
from hdlgen.logic.clocked import LANES, TRIGGER, Answers, ClockedSimulator

PROBE_WINDOWS = 4


class Playback(NamedTuple):
    """Port codes of shape (samples, channels), and the (start, stop) of each run from reset."""

    samples: NDArray[Any]
    runs: Codes

    @classmethod
    def of_windows(cls, windows: NDArray[Any]) -> "Playback":
        """Windows that follow each other, in a run for each of the simulator's lanes."""
        count, length, channels = windows.shape
        edges = length * np.unique(np.arange(LANES + 1) * count // LANES)
        return cls(windows.reshape(-1, channels), np.column_stack([edges[:-1], edges[1:]]))


class Detections(NamedTuple):
    """For each `triggered`: its run, the sample then on offer, and the next `done`'s label.

    The label is -1 if the run ends first.
    """

    runs: Codes
    positions: Codes
    labels: Codes


def signal_ports(circuit: Circuit) -> tuple[list[Port], list[Port]]:
    """The inputs and the outputs, less `clk` and `rst`, in the AIG's order."""
    front_end = circuit.require_front_end()
    flags = ("ready", "done", "triggered")[: 2 + front_end.is_triggered]
    outputs = [*circuit.output_ports, *(Port(flag, BIT) for flag in flags)]
    return [*front_end.channels.ports, Port("valid", BIT)], outputs


class SignalRunner:
    """Simulates a signal circuit's AIG, clock cycle by clock cycle."""

    def __init__(self, circuit: Circuit, aig: Aig) -> None:
        self._circuit, self._simulator = circuit, ClockedSimulator(aig)
        ports = enumerate(circuit.require_front_end().channels.ports)
        self._taps = [(wire, bit) for wire, port in ports for bit in range(port.span.width)]

    def play(self, playback: Playback, idle_seed: int | None = None) -> Answers:
        return self._simulator.play(*playback, self._taps, idle_seed)

    def on_windows(self, windows: NDArray[Any]) -> Codes:
        """The label of each of these (windows, samples, channels)."""
        labels = self.play(Playback.of_windows(windows)).labels
        if len(labels) != len(windows):
            raise CheckError(f"the AIG gave {len(labels):,} answers for {len(windows):,} windows")
        return labels

    def detections(self, playback: Playback) -> Detections:
        runs, taken, labels = self.play(playback)
        fired = np.flatnonzero(labels == TRIGGER)
        next_run, next_label = (np.append(part, -1)[fired + 1] for part in (runs, labels))
        starts, stops = playback.runs[runs[fired]].T
        positions = np.minimum(starts + taken[fired], stops - 1)
        return Detections(runs[fired], positions, np.where(next_run == runs[fired], next_label, -1))

    def mismatches(self, playback: Playback) -> int:
        """The number of runs in which, with idle cycles, some answer differs from the IR's."""
        found = self.play(playback, idle_seed=0)
        edges = np.searchsorted(found.runs, np.arange(len(playback.runs) + 1))
        answers = np.column_stack([found.taken, found.labels])
        return sum(
            not np.array_equal(own, expected_answers(self._circuit, playback.samples[start:stop]))
            for (start, stop), own in zip(
                playback.runs, np.split(answers, edges[1:-1]), strict=False
            )
        )


def expected_answers(circuit: Circuit, samples: NDArray[Any]) -> Codes:
    """What the IR gives for one run: rows of the samples taken so far, and a label or TRIGGER."""
    ends, codes, triggers = circuit.require_front_end().run(samples)
    taken = 1 + np.concatenate([ends, triggers])
    labels = np.concatenate([circuit.evaluate(codes), np.full(len(triggers), TRIGGER)])
    return np.column_stack([taken, labels])[np.argsort(taken, kind="stable")]


def probe_samples(front_end: FrontEnd, runs: int = LANES, windows: int = PROBE_WINDOWS) -> Playback:
    """Runs for checking a circuit with no data: the extremes, then noise of many sizes and speeds.

    Most of it is noise about some level of the trained range, so that not every counter saturates.
    """
    rng = np.random.default_rng(0)
    length = windows * max(front_end.length, getattr(front_end.timer, "holdoff", 0))
    samples = np.zeros((runs, length, len(front_end.channels.ports)), np.int64)
    for channel, column in enumerate(front_end.channels.columns):
        assert isinstance(column, NumberColumn)
        (low, high), trained = column.domain.full, [column.code(end) for end in column.seen]
        for run, codes in enumerate(samples[:, :, channel]):
            noise = rng.normal(0, (high - low) / 2 ** rng.uniform(1, 7), length)
            noise *= 1 + 8 * (rng.random(length) < 2 / front_end.length)
            held = noise[np.arange(length) >> rng.integers(4)]
            codes[:] = np.clip(rng.uniform(*trained) + held, low, high)
            if run % 8 == 7:
                codes[:] = np.where(rng.random(length) < (0, 1, 0.5)[run // 8 % 3], high, low)
    starts = length * np.arange(runs)
    return Playback(samples.reshape(runs * length, -1), np.column_stack([starts, starts + length]))
