"""CryptoMiniSat on a growing AIG, with a time limit on every call."""

import time
from collections.abc import Sequence

import pycryptosat

from hdlgen.errors import UndecidedError, option
from hdlgen.logic.building import AigBuilder
from hdlgen.logic.cnf import Cnf

# Nothing can interrupt the solver, not even Ctrl-C, so it runs for a number of conflicts at a time.
FIRST_CONFLICTS, FEWEST_CONFLICTS = 10_000, 500
LONGEST_SLICE_SECONDS = 2.0


class Solver:
    """An incremental solver that takes in the gates that each question needs."""

    def __init__(self, logic: AigBuilder) -> None:
        self._cnf = Cnf(logic)
        self._solver = pycryptosat.Solver()
        self._model: Sequence[bool | None] = ()

    def require_any(self, literals: Sequence[int]) -> None:
        self._solver.add_clause(self._numbers(literals))

    def solve(self, assumed: Sequence[int], deadline: float) -> bool:
        """Whether all can hold. Raises `UndecidedError` at the deadline, in `time.monotonic()`."""
        numbers, conflicts = self._numbers(assumed), FIRST_CONFLICTS
        while (start := time.monotonic()) < deadline:
            answer, model = self._solver.solve(numbers, confl_limit=conflicts)
            if answer is not None:
                self._model = model or self._model
                return bool(answer)
            now = time.monotonic()
            growth = min(deadline - now, LONGEST_SLICE_SECONDS) / max(now - start, 1e-6)
            conflicts = max(FEWEST_CONFLICTS, int(conflicts * min(growth, 2)))
        raise UndecidedError(f"the solver ran out of time; allow more with {option('seconds')}")

    def values(self, inputs: Sequence[int]) -> list[bool | None]:
        """The inputs in the last solution; None for one that no question has involved."""
        model = self._model
        numbers = (self._cnf.variables.get(literal >> 1, len(model)) for literal in inputs)
        return [model[number] if number < len(model) else None for number in numbers]

    def _numbers(self, literals: Sequence[int]) -> list[int]:
        self._solver.add_clauses(list(self._cnf.define(literals)))
        # The solver must know of a variable before it is assumed, and an input is in no clause yet.
        self._solver.add_clause([newest := len(self._cnf.variables), -newest])
        return list(map(self._cnf.number, literals))
