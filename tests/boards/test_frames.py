"""The frames and the bridge that speaks them, with seeded fuzzing of both ends."""

import random
import re
from pathlib import Path

import numpy as np
import pytest

from hdlgen.boards.bridge import Bridge
from hdlgen.boards.frames import HEAD, IDENTIFY, Answer, FrameReader, Frames, frame, split
from hdlgen.boards.simulated import SimulatedBoard, from_levels, to_levels
from hdlgen.logic.clocked import ClockedSimulator
from hdlgen.logic.stages import MOST_STAGES, cut
from hdlgen.synth.pipelining import clocked_aig
from tests.boards import samples

PROTOCOL = (Path(__file__).parents[2] / "docs" / "protocol.md").read_text()


def exchange(board, data):
    board.send(data)
    return board.receive()


def damaged(data, rng):
    data = bytearray(data)
    for _ in range(rng.randint(1, 3)):
        at, kind = rng.randrange(len(data)), rng.randrange(4)
        data[at : at + 1] = [
            b"",
            bytes([data[at] ^ 1 << rng.randrange(8)]),
            rng.randbytes(1) + data[at : at + 1],
            rng.randbytes(rng.randint(1, 4)),
        ][kind]
    return bytes(data)


def test_a_request_carries_only_the_bits_that_are_read(frames):
    names = frames.description()["row_bits"]
    assert len(names) == 12 and not any(name.startswith("idle") for name in names)
    assert frames.row_bytes == 2


def test_the_documented_client_works(frames, board):
    client = {}
    exec(re.search(r"```python\n(.*?)```", PROTOCOL, re.DOTALL)[1], client)
    protocol, rows = frames.description(), samples.codes(samples.classifier(), 20)
    assert client["identity"](exchange(board, b"\xff")) == (1, protocol["model"], protocol["key"])
    for tag, code in enumerate(samples.expected(samples.classifier(), rows)):
        codes = dict(zip(frames.circuit.encoding.wires, rows[tag].tolist(), strict=True))
        reply = exchange(board, client["request"](protocol, tag, codes))
        assert client["answer"](protocol, tag, reply) == code
        assert client["answer"](protocol, tag + 1, reply) is None


def test_the_documented_example_is_right():
    request = frame(HEAD | 5, split(200 | 1 << 8, 2), 0x12345)
    answer = frame(HEAD | 5, split(2, 1), 0x12345 ^ 0x1FFFFF)
    assert request.hex(" ").upper() in PROTOCOL and answer.hex(" ").upper() in PROTOCOL


def test_the_reader_finds_exactly_the_undamaged_answers(frames):
    rng, reader = random.Random(0), FrameReader(frames)
    for _ in range(3000):
        answer = Answer(rng.randrange(127), rng.randrange(3))
        valid = frame(HEAD | answer.tag, bytes([answer.code]), frames.answer_start)
        spoilt = damaged(valid, rng)
        data = rng.randbytes(rng.randrange(4)) + b"\x80" + spoilt + valid
        middle = rng.randrange(len(data))
        found = reader.feed(data[:middle]) + reader.feed(data[middle:])
        assert found == [answer] * data.count(valid)


@pytest.mark.slow
def test_the_board_answers_exactly_the_undamaged_requests(frames, board):
    rng, rows = random.Random(0), samples.codes(samples.classifier(), 600)
    tags = [rng.randrange(127) for _ in rows]
    codes = samples.expected(samples.classifier(), rows)
    for tag, request, code in zip(tags, frames.requests(tags, rows), codes, strict=True):
        spoilt = b"\x80" + damaged(request, rng)
        found = FrameReader(frames).feed(exchange(board, spoilt))
        if IDENTIFY not in spoilt:
            assert found == [Answer(tag, code)] * (request in spoilt)
        assert FrameReader(frames).feed(exchange(board, request)) == [Answer(tag, code)]


def test_a_request_that_finds_the_board_busy_is_dropped_whole(frames, board):
    rows = samples.codes(samples.classifier(), 8)
    codes = samples.expected(samples.classifier(), rows)
    for gap in range(8):
        data = b"\xff" + bytes(gap) + b"".join(frames.requests(range(8), rows))
        identity, *answers = FrameReader(frames).feed(exchange(board, data))
        assert identity == frames.identity and 5 <= len(answers) < 8
        assert all(code == codes[tag] for tag, code in answers)


@pytest.mark.parametrize(
    ("sample", "stages"),
    [(samples.classifier, MOST_STAGES), (samples.regressor, 2), (samples.constant, 1)],
)
def test_requests_may_follow_without_a_pause(sample, stages):
    netlist = sample()
    frames, rows = Frames(netlist.circuit, netlist.aig), samples.codes(netlist, 100)
    board = SimulatedBoard(frames, cut(netlist.aig, stages))
    found = FrameReader(frames).feed(exchange(board, b"".join(frames.requests(range(100), rows))))
    assert found == list(enumerate(samples.expected(netlist, rows)))


@pytest.mark.parametrize("host_divisor", [101, 107])
def test_the_uart_bears_a_rate_three_per_cent_off_after_a_glitch_and_a_break(frames, host_divisor):
    simulator = ClockedSimulator(clocked_aig(Bridge(frames, cut(frames.aig, 1), 104)))
    rows, idle = samples.codes(samples.classifier(), 20), np.ones(20_000, np.uint8)
    line = to_levels(b"".join(frames.requests(range(20), rows)), host_divisor)
    levels = np.concatenate([idle, idle * 0, idle, idle[:20] * 0, idle[:200], line, idle])
    found = FrameReader(frames).feed(from_levels(simulator.run(levels), host_divisor))
    # The end of a break can read as a request to identify.
    assert found[-20:] == list(enumerate(samples.expected(samples.classifier(), rows)))
