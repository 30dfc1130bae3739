"""The paper's fixed-point quantisation."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from hdlgen.circuit import Codes, Range


class Scheme(NamedTuple):
    """Two's complement words of `bits` bits, of which `fraction` lie after the point."""

    bits: int
    fraction: int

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
