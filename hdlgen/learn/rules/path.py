"""Lower the price of a gate step by step, and so learn a model of every size in one run."""

from typing import Protocol, Self

from hdlgen.circuit import Circuit
from hdlgen.learn.rules.scorecard import X

FIRST_PRICE = 0.004
# Below this a thousand more gates would gain less than a tenth of a point.
LOWEST_PRICE = 1e-6
PRICE_STEP = X("STEP", 0.75)
# A model grown past its budget and pruned back beats one that stops there.
OVERSHOOT = X("OVER", 1.25)


class Search(Protocol):
    @property
    def cost(self) -> float: ...
    def settle(self, per_and: float, cap: float, final: bool = False) -> None: ...
    def copy(self) -> Self: ...
    def circuit(self) -> Circuit: ...


class PricePath:
    """The models met on the way, extended on demand."""

    def __init__(self, search: Search) -> None:
        self.stops = [(FIRST_PRICE, search)]
        self.fitted: dict[int, tuple[float, Search]] = {}

    def grown_to(self, ands: float) -> tuple[float, Search]:
        """The first model that costs more than this, or the last one worth having, and its price."""
        while self.stops[-1][1].cost <= ands and self.stops[-1][0] > LOWEST_PRICE:
            price, before = self.stops[-1]
            search = before.copy()
            search.settle(price, float("inf"))
            # While a model still grows fast at one price, that price is low enough.
            is_growing = search.cost > 1.2 * before.cost + 30
            self.stops.append((price if is_growing else price * PRICE_STEP, search))
        return next((stop for stop in self.stops if stop[1].cost > ands), self.stops[-1])

    def within(self, ands: int) -> Circuit:
        if ands not in self.fitted:
            # A size close to one that is already polished starts from that one.
            near = [size for size in self.fitted if abs(size - ands) < 0.2 * ands]
            if near:
                price, search = self.fitted[min(near, key=lambda size: abs(size - ands))]
            else:
                price, search = self.grown_to(OVERSHOOT * ands)
            self.fitted[ands] = _fitted(search.copy(), price, ands, 1 if near else X("POLISH", 2))
        return self.fitted[ands][1].circuit()


def _fitted(search: Search, price: float, ands: int, rounds: int) -> tuple[float, Search]:
    """Raise the price until the model fits, then lower it under a cap to use what is left."""
    search.settle(price, ands, final=True)
    while search.cost > ands:
        price *= 1.12 if search.cost < 1.1 * ands else 1.3
        search.settle(price, ands, final=True)
    for step in range(rounds):
        search.settle(price * 0.8 ** (step + 1), ands, final=True)
    return price * 0.9, search
