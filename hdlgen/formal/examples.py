"""Many distinct, varied inputs that get one class."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from hdlgen.circuit.decision import Decision, find_decision
from hdlgen.errors import UndecidedError
from hdlgen.formal.conditions import Condition, asked_missing, holds, named_columns
from hdlgen.formal.design import Design, require_replayed
from hdlgen.formal.fields import Row
from hdlgen.formal.search import Points, Search, Test
from hdlgen.formal.symbolic import SymbolicRow
from hdlgen.logic.building import TRUE, negate

CLIMBING_ROUNDS, POPULATION = 60, 256
SOLVED_SEEDS = 16


@dataclass(frozen=True)
class Examples:
    """Rows of one class. If there are too few, `exhausted` tells a proof of that from a timeout."""

    rows: list[Row]
    exhausted: bool
    domain: dict[str, str]


def find_examples(
    design: Design,
    class_index: int,
    count: int,
    where: Condition,
    *,
    anywhere: bool = False,
    seed: int = 0,
    seconds: float,
) -> Examples:
    """No two rows have the same codes. Rows with a missing cell come only after all others."""
    finder, exhausted = _ExampleFinder(design, class_index, where, Search(seconds, seed)), False
    with suppress(UndecidedError):
        given = finder.constraints(anywhere)
        for constraints in (finder.search.logic.both(given, finder.row.complete()), given):
            finder.collect(constraints, count)
        exhausted = len(finder.found) < count
    rows = [finder.row.row(point) for point in finder.found.values()]
    for row, code in zip(rows, design.replay(rows) if rows else [], strict=True):
        require_replayed(code == class_index and holds(where, row), [row])
    return Examples(rows, exhausted, finder.row.domain())


class _ExampleFinder:
    def __init__(self, design: Design, class_index: int, where: Condition, search: Search) -> None:
        self.design, self.class_index, self.search = design, class_index, search
        self.row = SymbolicRow(search, design.fields, asked_missing(where))
        self.where, self.named = self.row.meets(where), named_columns(where)
        self.goal = design.output(search.logic, self.row.port_bits()).equals(class_index)
        self.found: dict[bytes, Points] = {}
        self._blocked = 0

    def constraints(self, anywhere: bool) -> int:
        """The trained ranges hold, except on a column where the condition asks to leave them."""
        logic, cells = self.search.logic, self.row.cells
        trained = [(TRUE if anywhere else c.trained(), c.field.name in self.named) for c in cells]
        unnamed = [literal for literal, is_named in trained if not is_named]
        given = logic.all_of([self.where, self.row.usable(), *unnamed])
        for literal, is_named in trained:
            if is_named and self.search.solve(given, literal) is not None:
                given = logic.both(given, literal)
        return given

    def collect(self, given: int, count: int) -> None:
        """Simulation finds most rows. The solver finds the others, or proves there are none."""
        if len(self.found) >= count or not len(starts := self.search.scatter(given)):
            return
        test = self.search.test(given, self.goal)
        pool = starts[test(starts)]
        if not len(pool):
            pool = self._hill_climb(starts, self.search.test(given), test)
        while len(self.found) < count:
            before = len(self.found)
            if len(pool):
                size = min(self.search.batch, max(64, 2 * count))
                pool = self.search.walk(np.resize(pool, (size, pool.shape[1])), test)
                self._keep(pool, count)
            if len(self.found) < min(count, before + SOLVED_SEEDS):
                pool = self._solve_for_more(given, count)
                if not len(pool):
                    return
            if len(self.found) < count and self.search.seconds_left <= 0:
                raise UndecidedError

    def _keep(self, points: Points, count: int) -> None:
        for levels, point in zip(self.row.levels(points), points, strict=True):
            if len(self.found) < count:
                self.found.setdefault(levels.tobytes(), point)

    def _solve_for_more(self, given: int, count: int) -> Points:
        points: list[Points] = []
        while len(points) < SOLVED_SEEDS and len(self.found) < count:
            for known in list(self.found.values())[self._blocked :]:
                levels = zip(self.row.cells, self.row.levels(known).tolist(), strict=True)
                self.search.solver.require_any([negate(c.has_level(v)) for c, v in levels])
            self._blocked = len(self.found)
            if (point := self.search.solve(given, self.goal)) is None:
                break
            points.append(point)
            self._keep(point[None], count)
        return np.array(points)

    def _hill_climb(self, points: Points, allowed: Test, test: Test) -> Points:
        """Reach a rare class by raising its score in the IR. Only the AIG accepts a row."""
        decision, points = find_decision(self.design.circuit), points[:POPULATION]
        if not decision or self.class_index not in decision.classes:
            return points[:0]
        for _ in range(CLIMBING_ROUNDS):
            points = np.vstack([points, self.search.walk(points, allowed, steps=1)])
            if (hits := test(points)).any() or self.search.seconds_left <= 0:
                return points[hits]
            best = np.argsort(-self._margins(decision, points), kind="stable")
            points = points[np.resize(best[: POPULATION // 4], POPULATION)]
        return points[:0]

    def _margins(self, decision: Decision, points: Points) -> Points:
        values = self.design.circuit.trace(self.design.fields.codes(self.row.levels(points)))
        scores = np.array([values[wire] for wire in decision.scores], np.float64)
        scores = np.vstack([np.zeros_like(scores), scores]) if len(scores) == 1 else scores
        wanted = decision.classes.index(self.class_index)
        return scores[wanted] - np.delete(scores, wanted, axis=0).max(axis=0)
