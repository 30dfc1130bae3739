"""The serial protocol's frames, which docs/protocol.md describes.

A frame is a head, the only byte with its top bit set, then seven bits a byte, then a CRC.
"""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import ceil
from typing import Any, NamedTuple

import numpy as np
from amaranth.lib import crc

from hdlgen.circuit import Circuit, Codes, Port
from hdlgen.circuit.model_file import fingerprint
from hdlgen.gateware.folded.planning import data_width
from hdlgen.logic.aig import Aig
from hdlgen.synth.ports import input_taps, symbols

VERSION = 1
HEAD, IDENTIFY = 0x80, 0xFF
BITS = 7
CHECK_BYTES, MODEL_BYTES = 3, 8
CHECK_MASK = (1 << BITS * CHECK_BYTES) - 1
IDENTITY_BYTES = 2 + MODEL_BYTES + 2 * CHECK_BYTES


def checksum(start: int) -> crc.Parameters:
    """CAN FD's CRC-21, over seven bits a byte."""
    return crc.Algorithm(
        crc_width=BITS * CHECK_BYTES,
        polynomial=0x102899,
        initial_crc=start,
        reflect_input=False,
        reflect_output=False,
        xor_output=0,
    )(BITS)


def split(number: int, count: int) -> bytes:
    """A number in bytes of seven bits, the lowest first."""
    return bytes(number >> BITS * place & 0x7F for place in range(count))


def joined(data: bytes) -> int:
    return sum(byte << BITS * place for place, byte in enumerate(data))


def frame(head: int, body: bytes, start: int) -> bytes:
    check = checksum(start).compute([head & 0x7F, *body])
    return bytes([head]) + body + split(check, CHECK_BYTES)[::-1]


class Identity(NamedTuple):
    """What a board holds: the start of its model's hash, and the key of its frames."""

    version: int
    model: str
    key: int

    def to_frame(self) -> bytes:
        model, key = split(int(self.model, 16), MODEL_BYTES), split(self.key, CHECK_BYTES)
        return frame(IDENTIFY, bytes([self.version]) + model + key, CHECK_MASK)

    @classmethod
    def from_body(cls, body: bytes) -> "Identity":
        return cls(body[0], f"{joined(body[1:-CHECK_BYTES]):014x}", joined(body[-CHECK_BYTES:]))


class Answer(NamedTuple):
    tag: int
    code: int


@dataclass(frozen=True)
class Frames:
    """The frames of one circuit. A request carries only the bits that its AIG reads."""

    circuit: Circuit
    aig: Aig

    @property
    def in_turn(self) -> bool:
        """Whether a request must wait until the one before it has been answered."""
        return False

    @property
    def _layout(self) -> object:
        return self.aig.read_inputs

    @cached_property
    def identity(self) -> Identity:
        # Two builds of ABC may leave one model reading different bits, so the key covers those.
        model = fingerprint(self.circuit)
        digest = hashlib.sha256(f"{model} {self._layout}".encode()).digest()
        return Identity(VERSION, model[:14], int.from_bytes(digest) & CHECK_MASK)

    @property
    def request_start(self) -> int:
        return self.identity.key

    @property
    def answer_start(self) -> int:
        """Unlike a request's, so that an echo can't pass for an answer."""
        return self.identity.key ^ CHECK_MASK

    @property
    def row_bits(self) -> list[str]:
        return [self.aig.input_names[position] for position in self.aig.read_inputs]

    @property
    def row_bytes(self) -> int:
        return ceil(len(self._taps) / BITS)

    @property
    def answer_bits(self) -> int:
        return len(self.aig.outputs)

    @property
    def answer_bytes(self) -> int:
        return ceil(self.answer_bits / BITS)

    @property
    def padding(self) -> int:
        """Zeros after a request, so that its answer has been sent before the next one ends."""
        answer_length = 1 + self.answer_bytes + CHECK_BYTES
        # The board's baud rate may be a little lower than the host's.
        return max(0, self.answer_bytes + 1 + answer_length // 16 - self.row_bytes)

    @cached_property
    def _taps(self) -> Codes:
        return np.array(input_taps(self.circuit))[self.aig.read_inputs]

    def requests(self, tags: Sequence[int], codes: Codes) -> list[bytes]:
        wires, places = self._taps.T
        bits = np.zeros((len(codes), self.row_bytes * BITS), np.uint8)
        bits[:, : len(wires)] = codes[:, wires] >> places & 1
        bodies = np.packbits(bits.reshape(len(codes), -1, BITS), axis=2, bitorder="little")
        return [
            frame(HEAD | tag, body.tobytes(), self.request_start) + bytes(self.padding)
            for tag, body in zip(tags, bodies, strict=True)
        ]

    def description(self) -> dict[str, Any]:
        """All that another host needs to know of this circuit."""
        return {
            **self.identity._asdict(),
            "row_bits": self.row_bits,
            "row_bytes": self.row_bytes,
            "padding_bytes": self.padding,
            "answer_bits": self.answer_bits,
            "answer_signed": self.circuit.output_range.signed,
            "answer_bytes": self.answer_bytes,
        }


class SampleFrames(Frames):
    """The frames of a signal circuit. A request has one sample, and then the bit `restart`.

    An answer has `done`, `triggered` and then the label, as they are after that sample.
    """

    @property
    def _channels(self) -> Sequence[Port]:
        return self.circuit.require_front_end().channels.ports

    @property
    def row_bits(self) -> list[str]:
        return [*symbols(self._channels), "restart"]

    @property
    def answer_bits(self) -> int:
        return 2 + self.circuit.output_range.width

    @cached_property
    def _taps(self) -> Codes:
        widths = enumerate([*(port.span.width for port in self._channels), 1])
        return np.array([(wire, bit) for wire, width in widths for bit in range(width)])


@dataclass(frozen=True)
class FoldedFrames(Frames):
    """The frames of a folded circuit, which has no AIG. Every code is as wide as the widest."""

    aig: Any = None

    @property
    def in_turn(self) -> bool:
        return True

    @property
    def _layout(self) -> object:
        return "folded"

    @property
    def row_bits(self) -> list[str]:
        return [f"{self.circuit.encoding.ports[wire].name}[{bit}]" for wire, bit in self._taps]

    @property
    def answer_bits(self) -> int:
        return self.circuit.output_range.width

    @property
    def padding(self) -> int:
        return 0

    @cached_property
    def _taps(self) -> Codes:
        return np.argwhere(np.ones((len(self.circuit.encoding.ports), data_width(self.circuit))))

    def description(self) -> dict[str, Any]:
        return super().description() | {"folded": True}


def frames_of(circuit: Circuit, aig: Aig) -> Frames:
    return (SampleFrames if circuit.front_end else Frames)(circuit, aig)


class FrameReader:
    """Picks the valid frames out of whatever a board sends, in pieces of any size."""

    def __init__(self, frames: Frames) -> None:
        self._frames, self._rest = frames, b""

    def feed(self, data: bytes) -> list[Identity | Answer]:
        found: list[Identity | Answer] = []
        pieces, self._rest = re.findall(rb"[\x80-\xff][\x00-\x7f]*", self._rest + data), b""
        for piece in pieces:
            identifies = piece[0] == IDENTIFY
            length = IDENTITY_BYTES if identifies else 1 + self._frames.answer_bytes + CHECK_BYTES
            start = CHECK_MASK if identifies else self._frames.answer_start
            self._rest = piece if len(piece) < length else b""
            body = piece[1 : length - CHECK_BYTES]
            if not self._rest and piece[:length] == frame(piece[0], body, start):
                found.append(
                    Identity.from_body(body) if identifies else self._answer(piece[0], body)
                )
        return found

    def _answer(self, head: int, body: bytes) -> Answer:
        code, span = joined(body), self._frames.circuit.output_range
        if span.signed and code >> span.width - 1:
            code -= 1 << span.width
        return Answer(head & 0x7F, code)
