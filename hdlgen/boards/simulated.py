"""A simulated board: the bridge's own gates, driven at its two UART pins."""

import numpy as np

from hdlgen.boards.bridge import Bridge
from hdlgen.boards.folded_bridge import FoldedBridge
from hdlgen.boards.frames import CHECK_BYTES, IDENTITY_BYTES, Frames
from hdlgen.gateware.folded.planning import Plan
from hdlgen.gateware.uart import LEAST_DIVISOR
from hdlgen.logic.clocked import Bits, ClockedSimulator
from hdlgen.logic.memories import ONES, WORDS, MemorySimulator
from hdlgen.logic.stages import Staged
from hdlgen.synth.lowering import to_rtlil
from hdlgen.synth.memories import read_design
from hdlgen.synth.pipelining import clocked_aig


class _SimulatedLine:
    """A port on which time passes only while bytes are written, and until the reply has ended.

    `latency` is the cycles that the board may work for before it replies.
    """

    def __init__(self, frames: Frames, divisor: int, latency: int = 0) -> None:
        longest_reply = IDENTITY_BYTES + frames.answer_bytes + CHECK_BYTES
        self._pause = np.ones(latency + longest_reply * 11 * divisor, np.uint8)
        self._divisor, self._replies = divisor, b""

    def send(self, data: bytes) -> None:
        levels = np.concatenate([to_levels(data, self._divisor), self._pause])
        self._replies += from_levels(self._run(levels), self._divisor)

    def receive(self) -> bytes:
        replies, self._replies = self._replies, b""
        return replies

    def _run(self, levels: Bits) -> Bits:
        """The level on `tx` in each cycle, for that on `rx`."""
        raise NotImplementedError


class SimulatedBoard(_SimulatedLine):
    def __init__(self, frames: Frames, staged: Staged, divisor: int = LEAST_DIVISOR) -> None:
        super().__init__(frames, divisor)
        self._simulator = ClockedSimulator(clocked_aig(Bridge(frames, staged, divisor)))

    def _run(self, levels: Bits) -> Bits:
        return self._simulator.run(levels)


class SimulatedFoldedBoard(_SimulatedLine):
    def __init__(self, frames: Frames, plan: Plan, divisor: int = LEAST_DIVISOR) -> None:
        super().__init__(frames, divisor, plan.cycles)
        design = to_rtlil(FoldedBridge(frames, plan, divisor))
        self._simulator = MemorySimulator(read_design(design, "rtlil", ["rx[0]"], ["tx[0]"]))

    def _run(self, levels: Bits) -> Bits:
        # The simulator tells whether an output was ever 1, so each level is held for one cycle.
        for part in np.array_split(levels, 1 + len(levels) // 65_536):
            lanes = np.repeat(part * ONES, WORDS).reshape(-1, 1, WORDS)
            part[:] = self._simulator.run(lanes, np.ones(len(part), np.int64))[:, 0, 0] > 0
        return levels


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
