"""A signal circuit behind the serial link."""

import numpy as np
import pandas as pd
import pytest

from hdlgen import export
from hdlgen.artifacts import board_runs
from hdlgen.artifacts.board_runs import replay
from hdlgen.boards.frames import frames_of
from hdlgen.boards.host import Link
from hdlgen.boards.simulated import SimulatedBoard
from hdlgen.errors import ToolError
from hdlgen.logic.stages import cut
from hdlgen.synth.netlist import Netlist
from hdlgen.synth.playing import expected_answers, probe_samples
from tests import samples


class Lossy(SimulatedBoard):
    """Damages one byte in the middle of each of the chosen writes."""

    def __init__(self, frames, damaged):
        super().__init__(frames, cut(frames.aig, 3))
        self.damaged, self.writes = damaged, 0

    def send(self, data):
        self.writes += 1
        if self.writes in self.damaged and len(data) > 1:
            data = bytearray(data)
            data[len(data) // 2] ^= 0x80
        super().send(bytes(data))


@pytest.mark.slow
@pytest.mark.parametrize(
    "circuit", [samples.movement(), samples.pulses()], ids=["windows", "events"]
)
def test_the_board_answers_as_the_model_does_though_samples_are_lost(circuit):
    frames = frames_of(circuit, Netlist(circuit).aig)
    link = Link(board := Lossy(frames, {3, 6}), frames, 10**7, 0.001)
    link.check_board()
    played, runs = probe_samples(circuit.front_end, runs=3, windows=11)
    for start, stop in runs:
        expected = expected_answers(circuit, played[start:stop])
        assert len(expected) and np.array_equal(replay(link, played[start:stop]), expected)
    assert link.resent > 0
    board.damaged = range(100)
    with pytest.raises(ToolError, match="lost some of these 20 samples"):
        link.play(played[:20])


@pytest.mark.slow
@pytest.mark.parametrize(
    "circuit", [samples.movement(), samples.pulses()], ids=["windows", "events"]
)
def test_run_replays_a_recording_as_predict_answers_it(hdlgen, tmp_path, monkeypatch, circuit):
    monkeypatch.chdir(tmp_path)
    export(circuit, "out", "aiger")
    played, _ = probe_samples(circuit.front_end, runs=3, windows=6)
    pd.DataFrame(played, columns=list(circuit.front_end.channels.wires)).to_csv(
        "in.csv", index=False
    )
    assert hdlgen("run", "out", "in.csv", "--port", "sim", "--rows", 4, "-o", "board.csv").code == 0
    assert hdlgen("predict", "out", "in.csv", "-o", "model.csv").code == 0
    assert pd.read_csv("board.csv").equals(pd.read_csv("model.csv")[:4])
    monkeypatch.setattr(board_runs, "replay", lambda *given: replay(*given) + np.array([1, 0]))
    late = hdlgen("run", "out", "in.csv", "--port", "sim", "--rows", 1)
    assert late.code == 1 and "FAIL" in late.out and "samples" in late.out
