"""The range of an integer wire, from which every width follows."""

from collections.abc import Iterable
from typing import NamedTuple


class Range(NamedTuple):
    """The whole numbers from `low` to `high`, both included."""

    low: int
    high: int

    @classmethod
    def of_width(cls, width: int, signed: bool = False) -> "Range":
        """Every code of a port that is this many bits wide."""
        if signed:
            return cls(-(1 << width - 1), (1 << width - 1) - 1)
        return cls(0, (1 << width) - 1)

    @classmethod
    def spanning(cls, values: Iterable[int]) -> "Range":
        ordered = sorted(values)
        return cls(ordered[0], ordered[-1])

    @classmethod
    def union(cls, ranges: Iterable["Range"]) -> "Range":
        return cls.spanning(end for span in ranges for end in span)

    @property
    def signed(self) -> bool:
        return self.low < 0

    @property
    def width(self) -> int:
        """Bits needed, in two's complement if signed, and never fewer than one."""
        if self.signed:
            return 1 + max((~self.low).bit_length(), max(self.high, 0).bit_length())
        return max(1, self.high.bit_length())

    @property
    def full(self) -> "Range":
        """Every code of a wire that is just wide enough for this range."""
        return Range.of_width(self.width, self.signed)

    def clip(self, value: int) -> int:
        return min(max(value, self.low), self.high)


BIT = Range(0, 1)
