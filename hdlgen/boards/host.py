"""The host's side of the serial protocol, with timeouts, retries and CRC checks."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Protocol

import numpy as np
import serial
from serial.tools.list_ports import comports

from hdlgen.boards.frames import IDENTIFY, Answer, FrameReader, Frames, Identity
from hdlgen.circuit import Codes
from hdlgen.errors import InputError, ToolError, listed

# Batches take turns with two sets of tags. The line keeps order, so by the time that a set comes
# round again, a whole batch has been answered since the last frame that could carry it.
BATCH = 63
# Tries in a row that may bring nothing before the board is given up.
TRIES = 10
POLL_SECONDS = 0.02
# The operating system refuses a limit that is all but endless.
LONGEST_WRITE_SECONDS = 3600


class Line(Protocol):
    def send(self, data: bytes) -> None: ...

    def receive(self) -> bytes:
        """What has arrived, after a short wait at most."""


class SerialLine:
    def __init__(self, port: serial.Serial) -> None:
        self._port = port

    def send(self, data: bytes) -> None:
        # In pieces of about half a second, so that one limit suits a frame of any size.
        size = max(1, self._port.baudrate // 20)
        for start in range(0, len(data), size):
            self._port.write(data[start : start + size])

    def receive(self) -> bytes:
        return self._port.read(max(1, self._port.in_waiting))


@contextmanager
def open_serial(device: str, baud: int, patience: float) -> Iterator[Line]:
    limit = min(2 + TRIES * patience, LONGEST_WRITE_SECONDS)
    try:
        port = serial.Serial(
            device, baud, timeout=POLL_SECONDS, write_timeout=limit, exclusive=True
        )
    except (OSError, ValueError, OverflowError) as error:
        present = listed(sorted(found.device for found in comports())) or "none"
        raise InputError(
            f"--port {device} can't be used as a serial port ({error}). This computer has: "
            f"{present}; with no board, use --port sim"
        ) from None
    try:
        with port:
            yield SerialLine(port)
    except OSError as error:
        raise ToolError(f"the link on {device} broke ({error}); check the cable") from None


class Link:
    """Sends rows to a board. `patience` is the timeout in seconds, beyond the transfer time."""

    def __init__(self, line: Line, frames: Frames, baud: int, patience: float) -> None:
        self._line, self._frames, self._baud, self._patience = line, frames, baud, patience
        self._reader = FrameReader(frames)
        self._batches = 0
        self.resent = 0

    def check_board(self) -> None:
        """Refuse a board that is silent, or that holds anything but this circuit."""
        _require_same(self.identify(), self._frames.identity)

    def identify(self) -> Identity:
        for _ in range(TRIES):
            for reply in self._exchange(bytes([IDENTIFY])):
                if isinstance(reply, Identity):
                    return reply
        raise ToolError(
            f"the board gave no valid reply in {TRIES} tries; check that --port is its serial port "
            f"(an iCEBreaker's is the second of two), that `hdlgen fpga --program` has loaded it, "
            f"and that it was built for --baud {self._baud}"
        )

    def ask(self, codes: Codes) -> list[int]:
        """The board's output code for each row of port codes."""
        size = 1 if self._frames.in_turn else BATCH
        batches = (codes[start : start + size] for start in range(0, len(codes), size))
        return [code for batch in batches for code in self._ask_batch(batch)]

    def play(self, samples: Codes) -> list[int]:
        """A signal circuit's answer to each sample, from a restart.

        A sample can't be sent twice, since it changes the state. So after a loss, all are.
        """
        rows = np.column_stack([samples, np.arange(len(samples)) == 0])
        for _ in range(TRIES):
            answers: list[int] = []
            for start in range(0, len(rows), BATCH):
                tags = self._new_tags(len(batch := rows[start : start + BATCH]))
                replies = self._exchange(b"".join(self._frames.requests(tags, batch)), tags[-1])
                found = [each for each in replies if isinstance(each, Answer) and each.tag in tags]
                if [answer.tag for answer in found] != tags:
                    self.resent += start + len(batch)
                    break
                answers += [answer.code for answer in found]
            else:
                return answers
        raise self._failure(f"lost some of these {len(rows):,} samples")

    def _new_tags(self, count: int) -> list[int]:
        self._batches += 1
        return [(self._batches - 1) % 2 * BATCH + row for row in range(count)]

    def _failure(self, what: str) -> ToolError:
        self.check_board()
        return ToolError(
            f"the board is there, but {TRIES} tries in a row {what}; "
            "check the cable, or build and run with a lower --baud"
        )

    def _ask_batch(self, codes: Codes) -> list[int]:
        tags = self._new_tags(len(codes))
        waiting = dict(zip(tags, self._frames.requests(tags, codes), strict=True))
        answers: dict[int, int] = {}
        fruitless = 0
        while waiting:
            before, last = len(waiting), max(waiting)
            for reply in self._exchange(b"".join(waiting.values()), last):
                if isinstance(reply, Answer) and reply.tag in waiting:
                    del waiting[reply.tag]
                    answers[reply.tag] = reply.code
                if not waiting:
                    break
            self.resent += len(waiting)
            fruitless = fruitless + 1 if len(waiting) == before else 0
            if fruitless == TRIES:
                raise self._failure("brought no valid answer")
        return [answers[tag] for tag in tags]

    def _exchange(self, data: bytes, last_tag: int | None = None) -> Iterator[Identity | Answer]:
        """Send, and yield the replies until the last request has one or the time is up."""
        sent_by = time.monotonic() + 10 * len(data) / self._baud
        self._line.send(data)
        deadline = max(sent_by, time.monotonic()) + self._patience + 10 * 32 / self._baud
        while True:
            replies = self._reader.feed(self._line.receive())
            yield from replies
            ended = any(isinstance(reply, Answer) and reply.tag == last_tag for reply in replies)
            if ended or time.monotonic() > deadline:
                return


def _require_same(board: Identity, own: Identity) -> None:
    if board.version != own.version:
        difference = f"speaks version {board.version} of the protocol, not {own.version}"
    elif board.model != own.model:
        difference = f"holds another model: {board.model}, and this one is {own.model}"
    elif board.key != own.key:
        difference = "holds this model, but built from another circuit.aig"
    else:
        return
    raise InputError(f"the board {difference}; load this one with `hdlgen fpga --program`")
