"""`hdlgen run` over a pseudo-terminal, with the simulated design at its other end."""

import json
import os
import random
import select
import threading
from contextlib import contextmanager
from dataclasses import replace

import pandas as pd
import pytest

from hdlgen.boards.frames import Frames, Identity
from hdlgen.boards.simulated import SimulatedBoard
from hdlgen.cli import main
from hdlgen.logic.stages import cut
from tests.boards import samples

ROWS = 150


@contextmanager
def terminal(respond):
    """A serial device behind which `respond` turns bytes into replies, or None to unplug it."""
    ours, theirs = os.openpty()
    stop = threading.Event()

    def serve():
        with os.fdopen(ours, "r+b", buffering=0) as line:
            while not stop.is_set():
                if select.select([line], [], [], 0.02)[0]:
                    if (reply := respond(line.read(4096))) is None:
                        return
                    line.write(reply)

    thread = threading.Thread(target=serve, daemon=True)
    thread.start()
    try:
        yield os.ttyname(theirs)
    finally:
        stop.set()
        thread.join()
        os.close(theirs)


def through(board, inward=bytes, outward=bytes):
    board.send(b"")  # compile the simulator before any clock runs
    board.receive()

    def respond(data):
        board.send(inward(data))
        return outward(board.receive())

    return respond


@pytest.fixture
def run(tmp_path, capsys):
    paths = samples.save(samples.classifier(), tmp_path / "out", ROWS)

    def run(respond, *flags, timeout="0.1"):
        with terminal(respond) as port:
            code = main(["run", *paths, "--port", port, "--timeout", timeout, "--json", *flags])
        return code, json.loads(capsys.readouterr().out)

    return run


def classes(netlist):
    return netlist.circuit.predict(samples.codes(netlist, ROWS)).tolist()


def test_an_all_but_endless_timeout_is_taken(run, frames):
    other = frames.identity._replace(version=2).to_frame()
    assert run(lambda data: other, timeout="1e30")[0] == 2


def test_a_clean_line(run, board):
    code, result = run(through(board), timeout="10")
    assert (code, result["mismatches"], result["resent"]) == (0, 0, 0)
    assert result["predictions"] == classes(samples.classifier())
    assert len(set(result["predictions"])) == 3


FAULTS = {
    "dropped": lambda byte, rng: [],
    "flipped": lambda byte, rng: [byte ^ 1 << rng.randrange(8)],
    "extra": lambda byte, rng: [rng.randrange(256), byte],
}


@pytest.mark.parametrize("direction", ["inward", "outward"])
@pytest.mark.parametrize("fault", FAULTS)
def test_damage_costs_only_time(run, board, fault, direction):
    rng = random.Random(0)

    def spoil(data):
        parts = (FAULTS[fault](byte, rng) if rng.random() < 0.03 else [byte] for byte in data)
        return bytes(byte for part in parts for byte in part)

    code, result = run(through(board, **{direction: spoil}))
    assert code == 0 and result["resent"] > 0
    assert result["predictions"] == classes(samples.classifier())


@pytest.mark.slow
def test_late_answers_are_not_taken_for_later_rows(run, board):
    queue = [b"", b""]

    def delayed(data):
        queue.append(data)
        return queue.pop(0)

    code, result = run(through(board, outward=delayed))
    assert code == 0 and result["predictions"] == classes(samples.classifier())


@pytest.mark.parametrize(
    "respond",
    [lambda data: b"", lambda data: data, lambda data: random.Random(0).randbytes(500)],
    ids=["silent", "echo", "noise"],
)
def test_what_is_no_board_is_given_up(run, respond):
    code, result = run(respond, timeout="0.02")
    assert code == 3 and "no valid reply" in result["error"]


@pytest.mark.slow
@pytest.mark.parametrize(("after", "message"), [(b"", "no valid reply"), (None, "broke")])
def test_a_board_that_stops_or_is_unplugged_leaves_no_output(run, board, tmp_path, after, message):
    working, heard = through(board), bytearray()

    def respond(data):
        heard.extend(data)
        return working(data) if len(heard) < 500 else after

    code, result = run(respond, "-o", str(tmp_path / "answers.csv"))
    assert code == 3 and message in result["error"]
    assert not (tmp_path / "answers.csv").exists()


@pytest.mark.slow
def test_answers_that_are_always_damaged_never_become_classes(run, board):
    def spoil(data):
        return data if data[:1] == b"\xff" else bytes(byte ^ (byte < 3) for byte in data)

    code, result = run(through(board, outward=spoil))
    assert code == 3 and "no valid answer" in result["error"]


def test_another_model_is_refused(run):
    other = samples.classifier(bias=1)
    board = SimulatedBoard(Frames(other.circuit, other.aig), cut(other.aig, 1))
    code, result = run(through(board))
    assert code == 2 and "holds another model" in result["error"]


@pytest.mark.parametrize(
    ("change", "message"), [({"version": 2}, "version 2"), ({"key": 1}, "another circuit.aig")]
)
def test_another_protocol_or_layout_is_refused(run, frames, change, message):
    code, result = run(lambda data: Identity._replace(frames.identity, **change).to_frame())
    assert code == 2 and message in result["error"]


def test_a_board_that_computes_wrongly_fails_the_comparison(run, frames):
    low, high = frames.aig.outputs
    board = SimulatedBoard(frames, cut(replace(frames.aig, outputs=(low ^ 1, high)), 1))
    code, result = run(through(board))
    assert (code, result["mismatches"]) == (1, ROWS) and "predictions" not in result


@pytest.mark.parametrize("sample", [samples.classifier, samples.regressor])
def test_port_sim_writes_the_predictions(tmp_path, capsys, sample):
    paths, output = samples.save(sample(), tmp_path / "out", ROWS), tmp_path / "answers.csv"
    assert main(["run", *paths, "--port", "sim", "-o", str(output)]) == 0
    assert "PASS: 150 rows" in capsys.readouterr().out
    assert pd.read_csv(output)["prediction"].tolist() == classes(sample())


@pytest.mark.parametrize("port", ["absent", "out/rows.csv"])
def test_a_port_that_is_none_is_refused(tmp_path, capsys, port):
    paths = samples.save(samples.classifier(), tmp_path / "out")
    assert main(["run", *paths, "--port", str(tmp_path / port)]) == 2
    assert "use --port sim" in capsys.readouterr().err
