"""Find assignments that satisfy literals, by random simulation and by SAT."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hdlgen.circuit import Range
from hdlgen.circuit.ranges import BIT
from hdlgen.errors import InputError, UndecidedError, option
from hdlgen.logic.building import FALSE, TRUE, AigBuilder
from hdlgen.logic.sat import Solver
from hdlgen.logic.simulate import Simulator
from hdlgen.logic.words import Word
from hdlgen.synth.abc import equivalent

# A point holds a value for each variable. An array of points has a row for each.
Points = NDArray[np.int64]
Test = Callable[[Points], NDArray[np.bool_]]

VALUES_IN_A_BATCH = 500_000
WALK_STEPS = 12
PREFERENCE_SECONDS = 2.0


@dataclass(frozen=True)
class Variable:
    """A word of free inputs. It is sampled from `usual`, and is `default` where it is unused."""

    index: int
    word: Word
    usual: Range
    default: int


class Search:
    """An AIG under construction, its variables and its SAT solver, under one deadline.

    `is_miter` says that it compares two circuits, which may have equal gates inside.
    """

    def __init__(self, seconds: float, seed: int = 0, *, is_miter: bool = False) -> None:
        if not seconds > 0:
            raise InputError(f"{option('seconds')} is {seconds:g}, but must be above 0")
        self.logic = AigBuilder()
        self.solver = Solver(self.logic)
        self.rng = np.random.default_rng(seed)
        self.variables: list[Variable] = []
        self.facts, self._is_miter = TRUE, is_miter
        self.deadline = time.monotonic() + seconds

    @property
    def seconds_left(self) -> float:
        return self.deadline - time.monotonic()

    @property
    def batch(self) -> int:
        return int(np.clip(VALUES_IN_A_BATCH // max(1, len(self.variables)), 64, 4096))

    def variable(self, span: Range = BIT, usual: Range = BIT, default: int = 0) -> Variable:
        word = Word(self.logic, [self.logic.new_input() for _ in range(span.width)], span.signed)
        self.variables.append(Variable(len(self.variables), word, usual, default))
        return self.variables[-1]

    def require(self, literal: int) -> None:
        self.facts = self.logic.both(self.facts, literal)
        self.solver.require_any([literal])

    def solve(self, *literals: int, seconds: float = np.inf) -> Points | None:
        """A satisfying point, or None if there is none. Raises `UndecidedError` on a timeout."""
        if not self.solver.solve(literals, min(self.deadline, time.monotonic() + seconds)):
            return None
        bits, point = iter(self.solver.values(self.logic.inputs)), []
        for variable in self.variables:
            value, width = 0, len(variable.word.bits)
            for place in range(width):
                bit = next(bits)
                value |= (variable.default >> place & 1 if bit is None else bit) << place
            point.append(value - (variable.word.signed and value >> width - 1 << width))
        return np.array(point, np.int64)

    def test(self, *literals: int) -> Test:
        """A quick test, by simulation, of whether the facts and these literals hold at points."""
        aig = self.logic.finish([self.logic.all_of([self.facts, *literals])])
        taps = [(each.index, bit) for each in self.variables for bit in range(len(each.word.bits))]
        simulator = Simulator(aig, taps)
        return lambda points: simulator.run(points)[0] == 1

    def sample(self, count: int) -> Points:
        """Random points. Half are uniform over the usual ranges, and half lean to the defaults."""
        lows, highs = np.array([variable.usual for variable in self.variables]).T
        points = self.rng.integers(lows, highs + 1, (count, len(lows)))
        kept = self.rng.random((count, 1)) ** 2
        kept[: count // 2] = 1
        return np.where(self.rng.random(points.shape) < kept, points, self._defaults())

    def walk(self, points: Points, test: Test, steps: int = WALK_STEPS) -> Points:
        """A random walk from each point, in large and small steps, that keeps the test true."""
        rng = self.rng
        lows, highs = np.array([variable.usual for variable in self.variables]).T
        for _ in range(steps):
            reach = (highs - lows + 1.0) ** rng.random(points.shape) * (highs > lows)
            perturbed = points + (reach * rng.choice([-1, 1], points.shape)).astype(np.int64)
            perturbed = np.where((lows <= perturbed) & (perturbed <= highs), perturbed, points)
            resampled = rng.integers(lows, highs + 1, points.shape)
            moved = np.where(rng.random((len(points), 1)) < 0.5, resampled, perturbed)
            share = float(len(lows)) ** -rng.random((len(points), 1))
            moved = np.where(rng.random(points.shape) < share, moved, points)
            points = np.where(test(moved)[:, None], moved, points)
        return points

    def scatter(self, *literals: int) -> Points:
        """Varied points that satisfy some easy literals; none if those are unsatisfiable."""
        if (seed := self.solve(*literals)) is None:
            return np.empty((0, len(self.variables)), np.int64)
        test, points = self.test(*literals), self.sample(self.batch)
        missed = ~test(points)
        if missed.any():
            start = np.tile(self.simplified(seed, test), (missed.sum(), 1))
            points[missed] = self.walk(start, test, 2 * WALK_STEPS)
        return points

    def find(self, goal: int, given: int = TRUE, *preferences: int) -> Points | None:
        """A simple point where `goal` and `given` hold, and the first preference that can."""
        test = self.test(goal, given)
        points = self.scatter(given)
        points = points[test(points)]
        found = points[0] if len(points) else self._solve_or_prove(goal, given)
        if found is None:
            return None
        for preference in preferences:
            preferred = self.test(goal, given, preference)
            candidates = np.vstack([found, points])
            if (passed := preferred(candidates)).any():
                return self.simplified(candidates[passed.argmax()], preferred)
            with suppress(UndecidedError):
                if (
                    better := self.solve(goal, given, preference, seconds=PREFERENCE_SECONDS)
                ) is not None:
                    return self.simplified(better, preferred)
        return self.simplified(found, test)

    def simplified(self, point: Points, test: Test, target: Points | None = None) -> Points:
        """The point with as many variables as the test allows at their defaults, or a target's."""
        target = self._defaults() if target is None else target
        waiting = np.flatnonzero(point != target)
        while len(waiting):
            # Trial k resets the first k + 1 variables, so one simulation settles a run of them.
            places = waiting[:64]
            trials = np.tile(point, (len(places), 1))
            trials[:, places] = np.where(np.tri(len(places)), target[places], point[places])
            settled = np.flatnonzero(test(trials))
            count = settled[-1] + 1 if len(settled) else 0
            point = trials[count - 1] if count else point
            waiting = waiting[min(count + 1, len(places)) :]
        return point

    def _solve_or_prove(self, *literals: int) -> Points | None:
        """Solve, and for a hard miter ask ABC, which merges the equal gates of its halves."""
        if not self._is_miter:
            return self.solve(*literals)
        with suppress(UndecidedError):
            return self.solve(*literals, seconds=self.seconds_left / 8)
        question = self.logic.finish([self.logic.all_of([self.facts, *literals])])
        if self.seconds_left > 0 and equivalent(
            question, self.logic.finish([FALSE]), self.seconds_left / 3
        ):
            return None
        return self.solve(*literals)

    def _defaults(self) -> Points:
        return np.array([variable.default for variable in self.variables], np.int64)
