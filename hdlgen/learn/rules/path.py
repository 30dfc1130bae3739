"""Lower the penalty on size step by step, and so learn a model of every size in one run."""

from typing import Protocol, Self

from hdlgen.circuit import Circuit
from hdlgen.learn.rules.problem import RuleProblem
from hdlgen.parallel import stop_if_cancelled

FIRST_PENALTY = 0.004
# Below this a thousand more gates would gain less than a tenth of a point.
LOWEST_PENALTY = 1e-6
PENALTY_STEP = 0.75
LARGEST_GROWTH = 1.35
# A small model gains from growing past its budget and being pruned back. A large one only slows.
SMALL, SMALL_IF_ROUGH = 1600, 400
OVERSHOOT = 1.25


class Search(Protocol):
    problem: RuleProblem

    @property
    def cost(self) -> float: ...
    def optimise(self, penalty: float, cap: float, final: bool = False) -> None: ...
    def copy(self) -> Self: ...
    def circuit(self) -> Circuit: ...


class RegularisationPath:
    """The models met on the way, extended on demand. `rough` skips the polish on large ones."""

    def __init__(self, search: Search, rough: bool = False) -> None:
        self.points = [(FIRST_PENALTY, search)]
        self.fitted: dict[int, tuple[float, Search]] = {}
        self.rough = rough

    def within(self, budget: int) -> Circuit:
        if budget not in self.fitted:
            self.fitted[budget] = self._fit(budget)
        # A search may count its first rule as free, but a request for nothing must be met.
        circuit = self.fitted[budget][1].circuit()
        is_over = not budget and circuit.cost(self.points[0][1].problem.costs)
        return self.points[0][1].circuit() if is_over else circuit

    def _fit(self, budget: int) -> tuple[float, Search]:
        # A size close to one that is already polished starts from that one.
        if near := [size for size in self.fitted if abs(size - budget) < 0.2 * budget]:
            nearest = min(near, key=lambda size: abs(size - budget))
            return self._pruned_and_filled(*self.fitted[nearest], budget, 1)
        if budget <= (SMALL_IF_ROUGH if self.rough else SMALL):
            return self._pruned_and_filled(*self._grown_past(OVERSHOOT * budget), budget, 2)
        self._grown_past(budget / LARGEST_GROWTH)
        start = next(point for point in reversed(self.points) if point[1].cost <= budget)
        return self._pruned_and_filled(*start, budget, 0 if self.rough else 3)

    def _grown_past(self, budget: float) -> tuple[float, Search]:
        """The penalty and model of the first point that costs more, or the last worth having."""
        while self.points[-1][1].cost <= budget and self.points[-1][0] > LOWEST_PENALTY:
            stop_if_cancelled()
            penalty, before = self.points[-1]
            search = before.copy()
            search.optimise(penalty, LARGEST_GROWTH * before.cost + 60)
            # While a model still grows fast at one penalty, that penalty is low enough.
            is_growing = search.cost > 1.2 * before.cost + 30
            self.points.append((penalty if is_growing else penalty * PENALTY_STEP, search))
        return next((point for point in self.points if point[1].cost > budget), self.points[-1])

    def _pruned_and_filled(
        self, penalty: float, start: Search, budget: int, rounds: int
    ) -> tuple[float, Search]:
        """Raise the penalty until the model fits, then lower it under a cap to use what is left."""
        search = start.copy()
        search.optimise(penalty, budget, final=True)
        while search.cost > budget:
            if penalty > 1:  # a monotone constraint can forbid every single removal
                return self.points[0]
            penalty *= 1.12 if search.cost < 1.1 * budget else 1.3
            search.optimise(penalty, budget, final=True)
        for _ in range(rounds):
            penalty *= PENALTY_STEP if search.cost < 0.97 * budget else 1
            search.optimise(penalty, budget, final=True)
        return penalty, search
