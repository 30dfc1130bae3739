"""A signal circuit's front end: from a stream of samples to the features that are classified."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import msgspec
import numpy as np
import pandas as pd

from hdlgen.circuit.blocks import AnyBlock
from hdlgen.circuit.blocks.base import number_wires
from hdlgen.circuit.blocks.streaming import (
    MAX_STREAM_WIDTH,
    Average,
    Register,
    StreamingBlock,
    Trigger,
    WindowCounter,
)
from hdlgen.circuit.columns import Codes, NumberColumn
from hdlgen.circuit.cost import CostModel
from hdlgen.circuit.encoding import Encoding
from hdlgen.circuit.names import AMARANTH_NAMES
from hdlgen.circuit.ranges import Range
from hdlgen.errors import InputError

FrontBlock = AnyBlock | StreamingBlock

CONTROL_PORTS = ("clk", "rst", "valid", "ready", "done")
# Samples are stepped in chunks that hold about this many wire values.
VALUES_AT_ONCE = 1 << 21


class Feature(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """A register's value after a window's last sample, less its lowest `shift` bits.

    `meaning` says in words what it measures. For a drawing: it pools the wire `stream`, which
    follows `channel`, over the positions in `during`, and tests it against `levels`.
    """

    wire: int
    shift: int = 0
    meaning: str = ""
    channel: int | None = None
    stream: int | None = None
    during: tuple[int, int] | None = None
    levels: tuple[int, ...] = ()


class Layout(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """How the recording was read, so that later files need no flags.

    `group`, `time` and `events` name its columns, `ignored` the classes that have no code, and
    `dropped` the columns left out. A trigger finds an event that is marked within `tolerance`
    samples of it.
    """

    group: str | None = None
    time: str | None = None
    events: str | None = None
    ignored: tuple[str, ...] = ()
    dropped: tuple[str, ...] = ()
    skips_missing: bool = False
    tolerance: int = 0


class Measured(NamedTuple):
    """For each window of a run: the index of its last sample, and its features' codes.

    `triggers` has the index of each sample that raises `triggered`. The last one has no window if
    the run ends too soon.
    """

    ends: Codes
    codes: Codes
    triggers: Codes


class FrontEnd(msgspec.Struct, frozen=True, dict=True, forbid_unknown_fields=True):
    """Blocks that step once for each sample, and the registers that the classifier reads.

    Wires are numbered: first the channels, then each block's outputs. One block, the timer, is a
    `WindowCounter` or a `Trigger`. Feature k drives port k of the circuit's encoding. `rate` is the
    recording's samples a second, and `pretrigger` the samples before a mark that are drawn.
    """

    channels: Encoding
    blocks: tuple[FrontBlock, ...]
    features: tuple[Feature, ...]
    rate: float | None = None
    pretrigger: int = 0
    layout: Layout | None = None

    def __post_init__(self) -> None:
        columns = self.channels.columns
        if not all(isinstance(column, NumberColumn) and not column.flag for column in columns):
            raise InputError("a channel must hold numbers, on one port")
        if sum(isinstance(block, WindowCounter | Trigger) for block in self.blocks) != 1:
            raise InputError("a front end needs one window or one trigger")
        if len({block.name for block in self.blocks}) != len(self.blocks):
            raise InputError("two blocks of the front end have the same name")
        if taken := {*self.control_ports, *AMARANTH_NAMES}.intersection(self.channels.wires):
            raise InputError(f"a channel's port can't be called {min(taken)!r}")
        if any(span.width > MAX_STREAM_WIDTH for span in self.ranges):
            raise InputError(f"a wire of the front end is over {MAX_STREAM_WIDTH} bits wide")
        is_timed, registers = False, set[int]()
        for block, wires in zip(self.blocks, self.block_wires, strict=True):
            is_timed |= block is self.timer
            if isinstance(block, Register):
                registers.update(wires[: block.registers])
                is_free = block.kept and not block.during
                block.require(is_timed or is_free, "it must follow the window or trigger")
                block.require(self.is_triggered or not block.kept, "windows must be independent")
                is_within = not block.during or block.during[1] <= self.length
                block.require(is_within, "`during` goes past the window's end")
        for feature in self.features:
            if feature.wire not in registers or not 0 <= feature.shift <= MAX_STREAM_WIDTH:
                raise InputError(f"a feature must be bits of a register, unlike {feature}")

    @cached_property
    def timer(self) -> WindowCounter | Trigger:
        return next(block for block in self.blocks if isinstance(block, WindowCounter | Trigger))

    @property
    def length(self) -> int:
        """The samples in a window; with a trigger, those after the one that fires."""
        return self.timer.length

    @property
    def is_triggered(self) -> bool:
        return isinstance(self.timer, Trigger)

    @property
    def control_ports(self) -> tuple[str, ...]:
        return (*CONTROL_PORTS, "triggered") if self.is_triggered else CONTROL_PORTS

    @cached_property
    def _layout(self) -> tuple[list[Range], list[range]]:
        return number_wires((port.span for port in self.channels.ports), self.blocks)

    @property
    def ranges(self) -> list[Range]:
        """The range of every wire, for any codes that the channels' ports can carry."""
        return self._layout[0]

    @property
    def block_wires(self) -> list[range]:
        """The wires that each block drives."""
        return self._layout[1]

    @property
    def feature_ranges(self) -> list[Range]:
        spans = ((self.ranges[feature.wire], feature.shift) for feature in self.features)
        return [Range(low >> shift, high >> shift) for (low, high), shift in spans]

    def input_ranges(self, block: FrontBlock) -> list[Range]:
        return [self.ranges[wire] for wire in block.inputs]

    def cost(self, costs: CostModel) -> float:
        """The estimated size, with the handshake, before synthesis."""
        blocks = sum(block.cost(self.input_ranges(block), costs) for block in self.blocks)
        parts = {block.during for block in self.blocks if isinstance(block, Register)} - {None}
        flags = (1 + self.is_triggered) * costs.flip_flop
        return blocks + flags + costs.gate * (2 + 3 * len(parts))

    def feature_codes(self, given: Any) -> Codes:
        """The features of raw samples: in windows, or in the unbroken rows of each group."""
        shape, channels = np.shape(given), self.channels
        if len(shape) == 3 and shape[1:] != (wanted := (self.length, len(channels.ports))):
            takes = "a recording's rows" if self.is_triggered else f"windows of shape {wanted}"
            raise InputError(f"this circuit takes {takes}, not windows of shape {shape[1:]}")
        is_flat = len(channels.ports) == 1 and shape[1:] in ((), (self.length,))
        if len(shape) == 3 or (is_flat and not isinstance(given, pd.DataFrame)):
            shape = shape if len(shape) == 3 else (*shape, 1)
            given = np.reshape(given, (-1, shape[-1]))
        if (frame := channels.frame(given)).isna().any(axis=None):
            raise InputError("some samples are missing; fill them in, or leave their windows out")
        codes = channels.encode(channels.checked(frame))
        if len(shape) == 3:
            return self.measure(codes.reshape(shape))
        group = self.layout and self.layout.group
        groups = pd.factorize(given[group])[0] if group in getattr(given, "columns", ()) else []
        runs = np.split(codes, 1 + np.flatnonzero(np.diff(groups)))
        return np.concatenate([self.run(run).codes for run in runs])

    def measure(self, windows: Codes) -> Codes:
        """The features' codes, a row for each of these (windows, samples, channels)."""
        if self.is_triggered or windows.shape[1:] != (self.length, len(self.channels.ports)):
            raise InputError(f"this circuit does not take windows of shape {windows.shape[1:]}")
        return self.run(windows.reshape(-1, windows.shape[2])).codes

    def run(self, samples: Codes) -> Measured:
        """Play (samples, channels) from a reset."""
        none = np.zeros(0, np.int64)
        parts = [Measured(none, np.zeros((0, len(self.features)), np.int64), none)]
        timed = self.block_wires[self.blocks.index(self.timer)]
        for start, wires, after in self._chunks(samples):
            ends = np.flatnonzero(wires[timed[1]])
            codes = np.array([after[f.wire][ends] >> f.shift for f in self.features], np.int64)
            triggers = np.flatnonzero(wires[timed[3]]) if self.is_triggered else none
            codes = codes.reshape(len(self.features), len(ends)).T
            parts.append(Measured(start + ends, codes, start + triggers))
        return Measured(*map(np.concatenate, zip(*parts, strict=True)))

    def trace(self, samples: Codes) -> Codes:
        """The value of every wire, a row for each, at each of (samples, channels) from a reset."""
        parts = [np.array(wires) for _, wires, _ in self._chunks(samples)]
        return np.hstack([np.zeros((len(self.ranges), 0), np.int64), *parts])

    def _chunks(self, samples: Codes) -> Iterator[tuple[int, list[Codes], dict[int, Codes]]]:
        size, state = max(256, VALUES_AT_ONCE // len(self.ranges)), dict[int, int]()
        for start in range(0, len(samples), size):
            yield (
                start,
                *step_blocks(self.blocks, self.ranges, samples[start : start + size], state),
            )


def step_blocks(
    blocks: Sequence[FrontBlock], ranges: Sequence[Range], samples: Codes, state: dict[int, int]
) -> tuple[list[Codes], dict[int, Codes]]:
    """Every wire at each sample, and each register after it. `state` is carried, by wire."""
    from hdlgen.circuit.stepping import RULE_NUMBERS, step_register, step_trigger

    wires = list(np.ascontiguousarray(samples.T, np.int64))
    after: dict[int, Codes] = {}
    never = np.zeros(len(samples), bool)
    position, last = wires[0], never
    for block in blocks:
        inputs, wire = [wires[source] for source in block.inputs], len(wires)
        if isinstance(block, WindowCounter | Trigger):
            now = state.get(wire, block.start)
            if isinstance(block, WindowCounter):
                position, pulses = (now + np.arange(len(samples))) % block.length, []
                state[wire] = (now + len(samples)) % block.length
            else:
                limits = block.holdoff, block.longest
                position, fired, state[wire] = step_trigger(*limits, now, inputs[0])
                pulses = [fired, position == block.delay - 1 if block.delay else fired]
            last = position == block.length - 1
            wires += [position, *(pulse.astype(np.int64) for pulse in (last, *pulses))]
        elif isinstance(block, Register):
            enabled = inputs[1] != 0 if len(inputs) > 1 else ~never
            if block.during:
                enabled &= (block.during[0] <= position) & (position < block.during[1])
            values, first = inputs[0], block.first(ranges[block.inputs[0]])
            rule = RULE_NUMBERS[block.rule], *map(int, block.settings), first
            for stage in range(wire, wire + block.registers):
                values, after[stage], state[stage] = step_register(
                    *rule, state.get(stage, first), values, enabled, never if block.kept else last
                )
                wires.append(values)
            if isinstance(block, Average):
                wires.append(inputs[0] - (values >> block.shift))
        else:
            stacked = np.array(inputs, np.int64).reshape(len(inputs), len(samples))
            wires += list(np.ascontiguousarray(block.evaluate(stacked), np.int64))
    return wires, after
