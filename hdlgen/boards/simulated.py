"""A simulated board: the bridge's own gates, driven at its two UART pins."""

import numpy as np

from hdlgen.boards.bridge import Bridge
from hdlgen.boards.frames import CHECK_BYTES, IDENTITY_BYTES, Frames
from hdlgen.gateware.uart import LEAST_DIVISOR
from hdlgen.logic.clocked import Bits, ClockedSimulator
from hdlgen.logic.stages import Staged
from hdlgen.synth.pipelining import clocked_aig


class SimulatedBoard:
    """A port on which time passes only while bytes are written, and until the reply has ended."""

    def __init__(self, frames: Frames, staged: Staged, divisor: int = LEAST_DIVISOR) -> None:
        self._divisor = divisor
        self._simulator = ClockedSimulator(clocked_aig(Bridge(frames, staged, divisor)))
        longest_reply = IDENTITY_BYTES + frames.answer_bytes + CHECK_BYTES
        self._pause = np.ones(longest_reply * 11 * divisor, np.uint8)
        self._replies = b""

    def send(self, data: bytes) -> None:
        levels = np.concatenate([to_levels(data, self._divisor), self._pause])
        self._replies += from_levels(self._simulator.run(levels), self._divisor)

    def receive(self) -> bytes:
        replies, self._replies = self._replies, b""
        return replies


def to_levels(data: bytes, divisor: int) -> Bits:
    """A serial line's level in each cycle while it carries these bytes."""
    words = 0x200 | np.frombuffer(data, np.uint8).astype(np.int64) << 1
    return np.repeat(words[:, None] >> np.arange(10) & 1, divisor).astype(np.uint8)


def from_levels(levels: Bits, divisor: int) -> bytes:
    middles = divisor // 2 + divisor * np.arange(1, 9)
    data, free = bytearray(), 0
    for start in np.flatnonzero(levels == 0).tolist():
        if start >= free:
            data += np.packbits(levels[start + middles], bitorder="little").tobytes()
            free = start + 9 * divisor + divisor // 2
    return bytes(data)
