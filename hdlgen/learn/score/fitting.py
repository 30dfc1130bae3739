"""From rows to a score's circuit."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from hdlgen.circuit import (
    Builder,
    CategoryColumn,
    Circuit,
    Codes,
    Encoding,
    Members,
    NumberColumn,
    Thresholds,
    Tree,
    TreeCascade,
    WeightedSums,
)
from hdlgen.circuit.points import SCORE
from hdlgen.learn.api import Task
from hdlgen.learn.logistic import Floats
from hdlgen.learn.score.conditions import Condition, propose
from hdlgen.learn.score.points import PointSearch, Score
from hdlgen.learn.score.problem import ScoreProblem
from hdlgen.learn.score.settings import ScoreSettings
from hdlgen.learn.score.sparse import SparseSearch
from hdlgen.learn.score.teacher import with_soft_labels

NEGATION = TreeCascade((Tree(((0, 1, ~0, ~1),), ((1,), (0,))),))
# With a budget, this many lengths of scorecard are compared, from the longest that fits.
LENGTHS = 3
# The labels rule out a cut-off that is this many standard errors worse than their best.
ERROR_BARS = 3


class Effort(NamedTuple):
    beam_width: int
    synthetic_rows: int


@dataclass
class ScoreFitter:
    """Learns scores for the class `positive` from these rows."""

    task: Task
    settings: ScoreSettings
    encoding: Encoding
    positive: int
    codes: Codes
    is_positive: NDArray[np.bool_]
    effort: Effort

    def circuit(self, most_lines: int, most_size: float = math.inf) -> Circuit:
        """The best score within a number of lines and an estimated size."""
        costs, found = self.task.costs, list[Score]()
        conditions, points = self._problem.conditions, np.arange(1, self.settings.max_points + 1)
        tests = np.array([condition.cost(self.encoding, costs) for condition in conditions])
        sizes = tests[:, None] + float(costs.full_adder) * np.bitwise_count(points)
        # The first bit of a sum needs no adder.
        search = PointSearch(self._problem, sizes, most_size + costs.full_adder * (most_size > 0))
        for length in range(most_lines, -1, -1):
            if rounded := [*filter(None, map(search.rounded, self._sparse.best(length)))]:
                found.append(max(map(search.polished, rounded)))
            if len(found) == (LENGTHS if most_size < math.inf else 1):
                break
        return self._circuit(max(found))

    @cached_property
    def _problem(self) -> ScoreProblem:
        rising: dict[str, set[bool]] = {}
        for each in self.task.monotone:
            favoured = 1 if each.class_index is None else each.class_index
            rising.setdefault(each.column, set()).add(each.up == (favoured == self.positive))
        rows = self.encoding, self.codes, self.is_positive
        features = propose(*rows, rising, self.settings.score_missing)
        return ScoreProblem(
            features, *with_soft_labels(*rows, self.effort.synthetic_rows, self.task.seed)
        )

    @cached_property
    def _sparse(self) -> SparseSearch:
        return SparseSearch(self._problem, self.effort.beam_width)

    def _circuit(self, score: Score) -> Circuit:
        conditions = [self._problem.conditions[line] for line in score.lines]
        lines = sorted(zip(conditions, score.points, strict=True))
        builder = Builder(self._with_neutral_fills(lines))
        compared = [condition for condition, _ in lines if not condition.members]
        matched = [condition for condition, _ in lines if condition.members]
        thresholds = Thresholds(tuple(condition.threshold for condition in compared))
        members = Members(tuple(condition.members for condition in matched))
        wires = builder.add("tests", thresholds, [condition.port for condition in compared])
        wires += builder.add("categories", members, [condition.port for condition in matched])
        wire_of = dict(zip(compared + matched, wires, strict=True))
        # The points for being below a threshold are given first, and taken away from it up.
        weights = [-points if condition.below else points for condition, points in lines]
        start = sum(points for condition, points in lines if condition.below)
        sums = WeightedSums.dense([weights], [start])
        (total,) = builder.add("points", sums, [wire_of[condition] for condition, _ in lines])
        builder.add_output(SCORE, total)
        (result,) = builder.add("decision", Thresholds((self._cutoff(score),)), [total])
        if self.positive == 0:
            (result,) = builder.add("classes", NEGATION, [result])
        return builder.finish(SCORE, result, self.task.data.output)

    def _cutoff(self, score: Score) -> int:
        """The total from which the positive class is given, chosen for the task's metric."""
        problem = self._problem
        totals = np.array(score.points, np.int64) @ problem.truth(score.lines)

        def worths(positive: Floats, negative: Floats) -> Floats:
            if self.task.metric == "accuracy":
                return positive - negative
            return positive / positive.sum() - negative / negative.sum()

        def from_each_total(rows: Floats) -> Floats:
            return np.cumsum(np.bincount(totals[: len(rows)], rows, totals.max() + 2)[::-1])[::-1]

        gains = from_each_total(worths(problem.positive, problem.negative))
        # The teacher blurs a sharp threshold, so it only chooses where the labels allow.
        real = worths(1.0 * self.is_positive, 1.0 - self.is_positive)
        measured, variances = from_each_total(real), from_each_total(real**2)
        errors = np.sqrt(np.abs(variances - variances[measured.argmax()]))
        gains[measured.max() - measured > ERROR_BARS * errors] = -np.inf
        return len(gains) - 1 - int(gains[::-1].argmax())

    def _with_neutral_fills(self, lines: list[tuple[Condition, int]]) -> Encoding:
        """A missing cell gets the nearest code with the fewest points, which takes no gates."""
        columns = []
        for column in self.encoding.columns:
            assert isinstance(column, NumberColumn | CategoryColumn)
            if own := [line for line in lines if line[0].port == self.encoding.wires[column.port]]:
                edges = [c.threshold - (not c.below) for c, _ in own if not c.members]
                codes = np.array([column.fill, *(edges or range(column.domain.high + 1))])
                earned = sum(points * condition.holds(codes) for condition, points in own)
                best = np.lexsort([np.abs(codes - column.fill), np.asarray(earned)])[0]
                column = replace(column, fill=int(codes[best]))
            columns.append(column)
        return replace(self.encoding, columns=tuple(columns))
