"""Integer words and comparisons in an AIG under construction."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from hdlgen.logic.building import FALSE, TRUE, AigBuilder, negate


@dataclass(frozen=True)
class Word:
    """Bits from the lowest up, in two's complement if signed."""

    logic: AigBuilder
    bits: Sequence[int]
    signed: bool = False

    def at_least(self, value: int) -> int:
        value += self.signed << len(self.bits) - 1
        if not 0 < value < 1 << len(self.bits):
            return TRUE if value <= 0 else FALSE
        result = TRUE
        for place, bit in enumerate(self._unsigned()):
            result = (self.logic.both if value >> place & 1 else self.logic.either)(bit, result)
        return result

    def at_most(self, value: int) -> int:
        return negate(self.at_least(value + 1))

    def within(self, low: int, high: int) -> int:
        return self.logic.both(self.at_least(low), self.at_most(high))

    def equals(self, value: int) -> int:
        if not 0 <= value + (self.signed << len(self.bits) - 1) < 1 << len(self.bits):
            return FALSE
        return self.logic.all_of(b ^ ~value >> place & 1 for place, b in enumerate(self.bits))

    def differs(self, other: "Word") -> int:
        """Against a word of the same shape, as is `exceeds`."""
        return self.logic.any_of(map(self.logic.differ, self.bits, other.bits))

    def exceeds(self, other: "Word") -> int:
        result = FALSE
        for ours, theirs in zip(self._unsigned(), other._unsigned(), strict=True):
            result = self.logic.choose(self.logic.differ(ours, theirs), ours, result)
        return result

    def plus_one(self) -> "Word":
        """The next value, which wraps around."""
        bits, carry = [], TRUE
        for bit in self.bits:
            bits.append(self.logic.differ(bit, carry))
            carry = self.logic.both(bit, carry)
        return replace(self, bits=bits)

    def unless(self, condition: int, value: int) -> "Word":
        """This word, or a constant where the condition holds."""
        choose = self.logic.choose
        bits = [choose(condition, value >> place & 1, bit) for place, bit in enumerate(self.bits)]
        return replace(self, bits=bits)

    def resized(self, width: int, signed: bool) -> "Word":
        """The same value in another shape, if it fits."""
        padding = [self.bits[-1] if self.signed else FALSE] * width
        return Word(self.logic, [*self.bits, *padding][:width], signed)

    def _unsigned(self) -> list[int]:
        """The bits in offset binary: inverting the sign bit keeps the order."""
        return [*self.bits[:-1], self.bits[-1] ^ self.signed]
