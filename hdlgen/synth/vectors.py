"""Rows of port codes for checking a circuit without any data."""

from collections.abc import Sequence
from itertools import product

import numpy as np

from hdlgen.circuit import Codes, Encoding, NumberColumn, Port, Range


def every_code(ports: Sequence[Port]) -> Codes:
    """Every row that the wires can carry."""
    return np.array(list(product(*(range(port.span.low, port.span.high + 1) for port in ports))))


def probe_codes(encoding: Encoding, count: int, seed: int = 0) -> Codes:
    """Zeros first, then all lows and all highs, then random rows of three kinds in turn.

    The kinds are any code that the wires can carry, extreme codes, and codes within the trained
    ranges, where the circuit's decisions actually change.
    """
    rng = np.random.default_rng(seed)
    codes = np.zeros((max(count, 3), len(encoding.ports)), np.int64, order="F")
    for wire, (port, column) in enumerate(zip(encoding.ports, encoding.owners, strict=True)):
        low, high = port.span
        trained = port.domain
        if isinstance(column, NumberColumn) and port.name == column.port:
            trained = Range.spanning(map(column.code, column.seen))
        rows = codes[3:, wire]
        rows[0::3] = rng.integers(low, high + 1, len(rows[0::3]))
        rows[1::3] = rng.choice([low, high, 0, max(low, -1)], len(rows[1::3]))
        rows[2::3] = rng.integers(trained.low, trained.high + 1, len(rows[2::3]))
        codes[1:3, wire] = low, high
    return codes[:count]


def trained_codes(encoding: Encoding, count: int) -> Codes:
    """Random rows within the trained ranges."""
    return probe_codes(encoding, 3 + 3 * count)[5::3]
