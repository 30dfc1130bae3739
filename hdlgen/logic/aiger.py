"""The binary AIGER format."""

import io
import re

import numpy as np

from hdlgen.errors import InputError
from hdlgen.logic.aig import Aig

# Inputs take no room in the file, so its size alone can't bound them.
MOST_INPUTS = 1 << 22


def to_aiger(aig: Aig) -> bytes:
    inputs, outputs = len(aig.port_inputs), len(aig.outputs) - aig.latches
    counts = (aig.first_gate - 1 + aig.ands, inputs, aig.latches, outputs, aig.ands)
    data = bytearray(b"aig %d %d %d %d %d\n" % counts)
    data += b"".join(b"%d %d\n" % pair for pair in zip(aig.next_values, aig.starts, strict=True))
    data += b"".join(b"%d\n" % literal for literal in aig.outputs[:outputs])
    smaller, larger = np.sort(aig.gates, axis=1).T
    own = 2 * (aig.first_gate + np.arange(aig.ands))
    for delta in np.column_stack([own - larger, larger - smaller]).ravel().tolist():
        while delta > 0x7F:
            data.append(delta & 0x7F | 0x80)
            delta >>= 7
        data.append(delta)
    symbols = {"i": aig.port_inputs, "l": aig.input_names[inputs:], "o": aig.output_names[:outputs]}
    for kind, names in symbols.items():
        data += "".join(f"{kind}{k} {name}\n" for k, name in enumerate(names) if name).encode()
    if aig.comment:
        data += f"c\n{aig.comment}\n".encode()
    return bytes(data)


def from_aiger(data: bytes, source: str = "the AIGER file") -> Aig:
    try:
        return _parse(io.BytesIO(data), len(data))
    except ValueError as error:
        raise InputError(f"{source} is damaged: {error}") from None


def _parse(stream: io.BytesIO, size: int) -> Aig:
    header = re.fullmatch(rb"aig (\d+) (\d+) (\d+) (\d+) (\d+)( 0)*\n", stream.readline())
    if not header:
        raise ValueError("it does not start with a binary AIGER header")
    last_node, inputs, latches, outputs, ands = map(int, header.groups()[:5])
    first_gate = 1 + inputs + latches
    if (
        last_node != first_gate - 1 + ands
        or latches + outputs + ands > size
        or inputs > MOST_INPUTS
    ):
        raise ValueError("its header does not match its contents")
    rows = [_read_latch(stream.readline()) for _ in range(latches)]
    literals = (*(int(stream.readline()) for _ in range(outputs)), *(row[0] for row in rows))
    if not all(0 <= literal >> 1 <= last_node for literal in literals):
        raise ValueError("an output names a node that does not exist")
    deltas = np.array([_read_delta(stream) for _ in range(2 * ands)], np.int64).reshape(ands, 2)
    gates = 2 * (first_gate + np.arange(ands))[:, None] - deltas.cumsum(axis=1)
    if (gates < 0).any() or (deltas[:, 0] == 0).any():
        raise ValueError("a gate reads a node that does not precede it")
    names = {b"i": [""] * inputs, b"l": [""] * latches, b"o": [""] * outputs}
    while (line := stream.readline()) and not line.startswith(b"c"):
        symbol = re.fullmatch(rb"([ilo])(\d+) (.+)\n", line)
        if not symbol or int(symbol[2]) >= len(names[symbol[1]]):
            raise ValueError("its symbol table is cut short or garbled")
        names[symbol[1]][int(symbol[2])] = symbol[3].decode()
    comment = stream.read().decode(errors="replace").removesuffix("\n")
    ins, outs = (*names[b"i"], *names[b"l"]), (*names[b"o"], *[""] * latches)
    return Aig(ins, gates, literals, outs, comment, tuple(row[1] for row in rows))


def _read_latch(line: bytes) -> tuple[int, int]:
    """The literal of its next value, and its starting value."""
    if not (latch := re.fullmatch(rb"(\d+)(?: ([01]))?\n", line)):
        raise ValueError("a latch is garbled, or has no starting value")
    return int(latch[1]), int(latch[2] or 0)


def _read_delta(stream: io.BytesIO) -> int:
    delta = 0
    for shift in range(0, 35, 7):
        if not (byte := stream.read(1)):
            raise ValueError("it ends in the middle of its gates")
        delta |= (byte[0] & 0x7F) << shift
        if byte[0] < 0x80:
            return delta
    raise ValueError("a gate's number is too long")
