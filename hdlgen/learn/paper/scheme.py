"""The paper's fixed-point quantisation."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from hdlgen.circuit import Codes, Range
from hdlgen.errors import InputError
from hdlgen.learn.setting_checks import is_whole

SCHEMES = ((6, 4), (7, 3), (8, 6), (10, 6), (12, 8), (16, 10), (18, 10), (32, 16))
MOST_BITS = 32


class Scheme(NamedTuple):
    """Two's complement words of `bits` bits, of which `fraction` lie after the point."""

    bits: int
    fraction: int

    @classmethod
    def checked(cls, quant: Sequence[int]) -> "Scheme":
        parts = list(np.ravel(quant))
        if not (
            len(parts) == 2
            and all(map(is_whole, parts))
            and 2 <= parts[0] <= MOST_BITS
            and 0 <= parts[1] < parts[0]
        ):
            raise InputError(
                f"--quant {','.join(map(str, parts))} is impossible: M,I needs 2 to {MOST_BITS} "
                "bits M, of which I, from 0 to M - 1, are fractional; try --quant 10,6"
            )
        return cls(*map(int, parts))

    @property
    def codes(self) -> Range:
        return Range.of_width(self.bits, signed=True)

    @property
    def one(self) -> int:
        return 1 << self.fraction

    def quantise(self, values: ArrayLike) -> Codes:
        """Scale, truncate toward zero and saturate."""
        scaled = np.trunc(np.asarray(values, np.float64) * self.one)
        return np.clip(scaled, *self.codes).astype(np.int64)
