"""CaDiCaL on a growing AIG, with a time limit on every call."""

import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from pysat.solvers import Cadical195

from hdlgen.errors import UndecidedError, option
from hdlgen.logic.building import AigBuilder
from hdlgen.logic.cnf import Cnf

# python-sat can't interrupt CaDiCaL, so it runs for a number of conflicts at a time.
FIRST_CONFLICTS, FEWEST_CONFLICTS = 500, 50
LONGEST_SLICE_SECONDS = 2.0


class Solver:
    """An incremental solver that takes in the gates that each question needs."""

    def __init__(self, logic: AigBuilder) -> None:
        self._cnf = Cnf(logic)
        self._cadical = Cadical195()
        # In the main thread python-sat takes over Ctrl-C and jumps out of the solver's own code.
        self._worker = ThreadPoolExecutor(1)

    def require_any(self, literals: Sequence[int]) -> None:
        self._cadical.add_clause(self._numbers(literals))

    def solve(self, assumed: Sequence[int], deadline: float) -> bool:
        """Whether all can hold. Raises `UndecidedError` at the deadline, in `time.monotonic()`."""
        numbers, conflicts = self._numbers(assumed), FIRST_CONFLICTS
        while (start := time.monotonic()) < deadline:
            self._cadical.conf_budget(conflicts)
            answer = self._worker.submit(self._cadical.solve_limited, numbers).result()
            if answer is not None:
                return answer
            now = time.monotonic()
            growth = min(deadline - now, LONGEST_SLICE_SECONDS) / max(now - start, 1e-6)
            conflicts = max(FEWEST_CONFLICTS, int(conflicts * min(growth, 2)))
        raise UndecidedError(f"the solver ran out of time; allow more with {option('seconds')}")

    def values(self, inputs: Sequence[int]) -> list[bool | None]:
        """The inputs in the last solution; None for one that no question has involved."""
        model = self._cadical.get_model()
        numbers = (self._cnf.variables.get(literal >> 1, len(model) + 1) for literal in inputs)
        return [model[number - 1] > 0 if number <= len(model) else None for number in numbers]

    def _numbers(self, literals: Sequence[int]) -> list[int]:
        for clause in self._cnf.define(literals):
            self._cadical.add_clause(clause)
        return list(map(self._cnf.number, literals))
