"""The binary AIGER format, for combinational circuits."""

import io
import re

import numpy as np

from hdlgen.errors import InputError
from hdlgen.logic.aig import Aig

# Inputs take no room in the file, so its size alone can't bound them.
MOST_INPUTS = 1 << 22


def to_aiger(aig: Aig) -> bytes:
    counts = (aig.first_gate - 1 + aig.ands, len(aig.input_names), 0, len(aig.outputs), aig.ands)
    data = bytearray(b"aig %d %d %d %d %d\n" % counts)
    data += b"".join(b"%d\n" % literal for literal in aig.outputs)
    smaller, larger = np.sort(aig.gates, axis=1).T
    own = 2 * (aig.first_gate + np.arange(aig.ands))
    for delta in np.column_stack([own - larger, larger - smaller]).ravel().tolist():
        while delta > 0x7F:
            data.append(delta & 0x7F | 0x80)
            delta >>= 7
        data.append(delta)
    for kind, names in (("i", aig.input_names), ("o", aig.output_names)):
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
    if latches:
        raise ValueError("it has latches, and a circuit is combinational")
    if last_node != inputs + ands or outputs + ands > size or inputs > MOST_INPUTS:
        raise ValueError("its header does not match its contents")
    literals = tuple(int(stream.readline()) for _ in range(outputs))
    if not all(0 <= literal >> 1 <= last_node for literal in literals):
        raise ValueError("an output names a node that does not exist")
    deltas = np.array([_read_delta(stream) for _ in range(2 * ands)], np.int64).reshape(ands, 2)
    gates = 2 * (1 + inputs + np.arange(ands))[:, None] - deltas.cumsum(axis=1)
    if (gates < 0).any() or (deltas[:, 0] == 0).any():
        raise ValueError("a gate reads a node that does not precede it")
    names = {b"i": [""] * inputs, b"o": [""] * outputs}
    while (line := stream.readline()) and not line.startswith(b"c"):
        symbol = re.fullmatch(rb"([io])(\d+) (.+)\n", line)
        if not symbol or int(symbol[2]) >= len(names[symbol[1]]):
            raise ValueError("its symbol table is cut short or garbled")
        names[symbol[1]][int(symbol[2])] = symbol[3].decode()
    comment = stream.read().decode(errors="replace").removesuffix("\n")
    return Aig(tuple(names[b"i"]), gates, literals, tuple(names[b"o"]), comment)


def _read_delta(stream: io.BytesIO) -> int:
    delta = 0
    for shift in range(0, 35, 7):
        if not (byte := stream.read(1)):
            raise ValueError("it ends in the middle of its gates")
        delta |= (byte[0] & 0x7F) << shift
        if byte[0] < 0x80:
            return delta
    raise ValueError("a gate's number is too long")
