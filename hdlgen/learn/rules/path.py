"""Lower the price of a gate step by step, and so learn a model of every size in one run."""

from typing import Protocol, Self

from hdlgen.circuit import Circuit

FIRST_PRICE = 0.004
# Below this a thousand more gates would gain less than a tenth of a point.
LOWEST_PRICE = 1e-6
PRICE_STEP = 0.75
LARGEST_GROWTH = 1.35
# A small model gains from growing past its budget and being pruned back. A large one only slows.
SMALL, SMALL_IF_ROUGH = 1600, 400
OVERSHOOT = 1.25


class Search(Protocol):
    @property
    def cost(self) -> float: ...
    def settle(self, per_and: float, cap: float, final: bool = False) -> None: ...
    def copy(self) -> Self: ...
    def circuit(self) -> Circuit: ...


class PricePath:
    """The models met on the way, extended on demand. `rough` skips the polish on large ones."""

    def __init__(self, search: Search, rough: bool = False) -> None:
        self.stops = [(FIRST_PRICE, search)]
        self.fitted: dict[int, tuple[float, Search]] = {}
        self.rough = rough

    def within(self, ands: int) -> Circuit:
        if ands not in self.fitted:
            self.fitted[ands] = self._fit(ands)
        circuit = self.fitted[ands][1].circuit()
        # A search may count its first rule as free, but a request for nothing must be met.
        return self.stops[0][1].circuit() if not ands and circuit.estimate_ands() else circuit

    def _fit(self, ands: int) -> tuple[float, Search]:
        # A size close to one that is already polished starts from that one.
        if near := [size for size in self.fitted if abs(size - ands) < 0.2 * ands]:
            return self._pruned_and_filled(
                *self.fitted[min(near, key=lambda size: abs(size - ands))], ands, 1
            )
        if ands <= (SMALL_IF_ROUGH if self.rough else SMALL):
            return self._pruned_and_filled(*self._grown_past(OVERSHOOT * ands), ands, 2)
        self._grown_past(ands / LARGEST_GROWTH)
        start = next(stop for stop in reversed(self.stops) if stop[1].cost <= ands)
        return self._pruned_and_filled(*start, ands, 0 if self.rough else 3)

    def _grown_past(self, ands: float) -> tuple[float, Search]:
        """The price and model of the first stop that costs more, or the last worth having."""
        while self.stops[-1][1].cost <= ands and self.stops[-1][0] > LOWEST_PRICE:
            price, before = self.stops[-1]
            search = before.copy()
            search.settle(price, LARGEST_GROWTH * before.cost + 60)
            # While a model still grows fast at one price, that price is low enough.
            is_growing = search.cost > 1.2 * before.cost + 30
            self.stops.append((price if is_growing else price * PRICE_STEP, search))
        return next((stop for stop in self.stops if stop[1].cost > ands), self.stops[-1])

    def _pruned_and_filled(
        self, price: float, start: Search, ands: int, rounds: int
    ) -> tuple[float, Search]:
        """Raise the price until the model fits, then lower it under a cap to use what is left."""
        search = start.copy()
        search.settle(price, ands, final=True)
        while search.cost > ands:
            if price > 1:  # `--monotone` can bar the way out, one vote at a time
                return self.stops[0]
            price *= 1.12 if search.cost < 1.1 * ands else 1.3
            search.settle(price, ands, final=True)
        for _ in range(rounds):
            price *= PRICE_STEP if search.cost < 0.97 * ands else 1
            search.settle(price, ands, final=True)
        return price, search
