"""What every engine provides."""

from collections.abc import Iterator, Sequence
from typing import Any

from amaranth import Module, Signal, Value

from hdlgen.gateware.folded.storage import Store

# About the ratio of memory bits to logic cells in small FPGAs.
BITS_A_CELL = 24
# A memory that is written takes at least the room of this many words.
LEAST_WORDS = 64
_LANES = (1, 2, 3, 4, 5, 6, 8, 10, 12, 16, 20, 24, 32, 48, 64)


class Engine:
    """Hardware that takes values from the bus as they pass, and on `start` computes its own.

    `start` comes with the last value of the engine before it. This one's last value is on the bus
    exactly `cycles` later, whatever the row. `cells` estimates its logic.
    """

    cycles: int
    cells: int
    stores: Sequence[Store] = ()

    @property
    def area(self) -> int:
        """Logic and memory together, in logic cells."""
        words = (max(store.depth, LEAST_WORDS * store.writable) for store in self.stores)
        bits = sum(depth * store.width for depth, store in zip(words, self.stores, strict=True))
        return self.cells + bits // BITS_A_CELL

    def build(self, m: Module, bus: Any, start: Value) -> tuple[Value, Value]:
        """Whether it has a value for the bus to carry in the next cycle, and that value."""
        raise NotImplementedError


def lane_counts(most: int) -> Iterator[int]:
    """The numbers of parallel units to offer, for work that has `most` independent parts."""
    return iter(sorted({min(count, most) for count in _LANES}))


def running_until(m: Module, running: Signal, start: Value, finish: Value) -> None:
    m.d.sync += running.eq(start | running & ~finish)
