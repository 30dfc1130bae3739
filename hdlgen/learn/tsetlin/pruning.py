"""Meet a budget: keep the clauses that gain most for their cost, and refit their weights."""

import math
from dataclasses import dataclass, field

import msgspec
import numpy as np
from scipy import sparse

from hdlgen.circuit import Builder, Circuit, ClassOutput, Output, PatchClause
from hdlgen.circuit.cost import CostModel
from hdlgen.data.dataset import Dataset
from hdlgen.data.splits import hold_out
from hdlgen.learn.tsetlin.clause_sums import ClauseSums, add_clauses, to_circuit
from hdlgen.learn.tsetlin.inputs import Inputs
from hdlgen.learn.tsetlin.refitting import (
    ANY_WEIGHT,
    Floats,
    Indices,
    Problem,
    best_unit,
    gains,
    loss,
    slopes,
    start_fit,
    sweep,
)
from hdlgen.progress import log

MOST_ROWS = 30_000
MOST_CELLS = 400_000_000  # clauses times rows
SHORTLIST = 128
# A term that lowers the summed loss by less than this only fits noise.
LEAST_GAIN = 0.25
# Few, small weights make narrow sums, and a power of two adds just one bit to its sum.
VOTE_WEIGHT_SETS = ((1,), (1, 2), (1, 2, 4), (1, 2, 4, 8))
VALUE_WEIGHT_SETS = ((1, 2, 4), (1, 2, 4, 8, 16), tuple(range(1, 16)), tuple(range(1, 64)))
# A value's errors are measured in this share of its standard deviation.
VALUE_UNIT = 0.25


@dataclass
class _Stage:
    """The first terms of the path, with real weights, and the cost of their clauses and votes."""

    weights: Floats
    biases: Floats
    cost: float


@dataclass
class Pruner:
    """Orders (clause, sum) terms by forward selection, as far as the budgets asked for need."""

    model: ClauseSums
    inputs: Inputs
    data: Dataset
    balanced: bool
    seed: int
    costs: CostModel
    _stages: list[_Stage] = field(default_factory=list)
    _exhausted: bool = False

    def __post_init__(self) -> None:
        self._clauses = self.model.clauses
        log.info("pruning %s clauses and refitting their weights", f"{len(self._clauses):,}")
        rows = min(MOST_ROWS, max(1000, MOST_CELLS // max(1, len(self._clauses))))
        self._problem = self._make_problem(_sample(self.data, rows, self.seed))
        # A clause may join the sums that it voted in, and any sum once it is built.
        place = {clause: index for index, clause in enumerate(self._clauses)}
        self._is_candidate = np.zeros((len(place), len(self._problem.goals)), bool)
        self._sides = slice(int(self._problem.classes and len(self.model.sums) == 1), None)
        for column, votes in zip(self._is_candidate.T[self._sides], self.model.sums, strict=False):
            column[[place[clause] for clause in votes]] = True
        self._terms = np.zeros((0, 2), np.int64)
        self._price_clauses()
        means = np.average(self._problem.goals, axis=1, weights=self._problem.importance)
        biases = np.log(means + 1e-6) if self._problem.classes else means
        self._stages.append(_Stage(np.zeros(0), biases, 0))

    def _make_problem(self, data: Dataset) -> Problem:
        builder = Builder(self.inputs.encoding)
        wires = add_clauses(builder, self.inputs, self._clauses)
        truth = np.empty((len(wires), len(data)), np.uint8)
        size = max(256, (1 << 25) // len(builder.ranges))
        for start in range(0, len(data) if wires else 0, size):
            codes = self.inputs.encoding.encode(data.features[start : start + size])
            truth[:, start : start + size] = builder.trace(codes)[wires[0] :]
        importance = np.ones(len(data))
        if not isinstance(data.output, ClassOutput):
            self._centre, self._unit = data.targets.mean(), VALUE_UNIT * data.targets.std() or 1.0
            return Problem(
                truth, (data.targets[None] - self._centre) / self._unit, importance, False
            )
        if self.balanced:
            counts = np.bincount(data.targets)
            importance *= len(data) / np.count_nonzero(counts) / counts[data.targets]
        goals = np.arange(len(data.output.classes))[:, None] == data.targets
        return Problem(truth, goals.astype(np.float64), importance, True)

    def _price_clauses(self) -> None:
        """A clause costs its own gates, and those of the tests that no other has built yet."""
        costs, encoding = self.costs, self.inputs.encoding
        self._own_cost = np.array([costs.conjunction(_literals(c)) for c in self._clauses], float)
        self._test_cost = np.array([t.cost(encoding, costs) for t in self.inputs.tests], float)
        if self.inputs.geometry.slides:  # a few such clauses read nearly every pixel
            self._test_cost[:] = 0
        read = [literal >> 1 for clause in self._clauses for literal in clause.literals]
        starts = np.cumsum([0, *(len(clause.literals) for clause in self._clauses)])
        shape = len(self._clauses), len(self._test_cost)
        self._reads = sparse.csr_array((np.ones(len(read)), read, starts), shape)

    def _prices(self, terms: Indices) -> Floats:
        return self.costs.full_adder + (self._own_cost + self._reads @ self._test_cost)[terms[:, 0]]

    def _take(self, term: Indices) -> None:
        clause = term[0]
        self._terms = np.vstack([self._terms, term])
        self._own_cost[clause] = 0
        self._test_cost[[literal >> 1 for literal in self._clauses[clause].literals]] = 0
        self._is_candidate[clause, self._sides] = True
        self._is_candidate[tuple(self._terms.T)] = False

    def _grow(self) -> None:
        """Add a stage: a few more terms from a shortlist of the best, then a refit of all."""
        problem, last = self._problem, self._stages[-1]
        weights, cost = last.weights.copy(), last.cost
        fit = start_fit(problem, self._terms, weights, last.biases)
        candidates = np.ascontiguousarray(np.argwhere(self._is_candidate))
        for _ in range(1 + len(weights) // 16):
            gain = gains(problem, candidates, *slopes(problem, fit))
            price = self._prices(candidates)
            order = np.argsort(-gain / price, kind="stable")
            order = order[gain[order] > LEAST_GAIN][: 1 + SHORTLIST + len(last.weights) // 8]
            if not len(order):
                break
            self._take(candidates[order[0]])
            weights, cost = np.append(weights, 0.0), cost + price[order[0]]
            sweep(problem, fit, self._terms[-1:], weights[-1:], ANY_WEIGHT)
            candidates = candidates[order[1:]]
        for _ in range(2):
            sweep(problem, fit, self._terms, weights, ANY_WEIGHT)
        self._exhausted = len(weights) == len(last.weights)
        if not self._exhausted:
            self._stages.append(_Stage(weights, fit.biases, cost))

    def within(self, budget: int) -> Circuit:
        """The circuit of least loss whose estimated size is at most this, or a constant one."""
        # Shared literals make a circuit smaller than the sum of its prices, so look further.
        while not self._exhausted and self._stages[-1].cost < 1.5 * budget:
            self._grow()
        weight_sets = VOTE_WEIGHT_SETS if self._problem.classes else VALUE_WEIGHT_SETS
        fitting = [self._largest(magnitudes, budget) for magnitudes in weight_sets]
        return min(fitting, key=lambda candidate: candidate[0])[1]

    def _largest(self, magnitudes: tuple[int, ...], budget: int) -> tuple[float, Circuit]:
        """Bisect for the most terms that fit, to within a fiftieth."""
        enough = [len(stage.weights) for stage in self._stages if stage.cost >= 1.5 * budget]
        low, high = 0, min([len(self._terms), *enough]) + 1
        best = self._rounded(0, magnitudes)
        while high - low > 1 + low // 50:
            middle = (low + high) // 2
            candidate = self._rounded(middle, magnitudes)
            if candidate[1].cost(self.costs) <= budget:
                low, best = middle, min(best, candidate, key=lambda each: each[0])
            else:
                high = middle
        return best

    def _rounded(self, count: int, magnitudes: tuple[int, ...]) -> tuple[float, Circuit]:
        """The loss and the circuit of the first terms, with weights of these magnitudes."""
        problem, terms = self._problem, self._terms[:count]
        stage = next(stage for stage in self._stages if len(stage.weights) >= count)
        weights, allowed = stage.weights[:count].copy(), np.array([0, *magnitudes], np.float64)
        fit = start_fit(problem, terms, weights, stage.biases if count else self._stages[0].biases)
        for _ in range(2):
            sweep(problem, fit, terms, weights, ANY_WEIGHT)
        unit = best_unit(np.abs(weights), allowed)
        for _ in range(3):
            sweep(problem, fit, terms, weights, unit * np.concatenate([allowed, -allowed]))
        biases = self._whole_biases(fit.biases / unit)
        sums: list[dict[PatchClause, int]] = [{} for _ in biases]
        for (clause, side), weight in zip(terms, np.rint(weights / unit), strict=True):
            if weight:
                sums[side][self._clauses[clause]] = int(weight)
        final = loss(problem, start_fit(problem, terms, weights, biases * unit))
        return final, self._circuit(sums, biases, unit)

    def _whole_biases(self, biases: Floats) -> Floats:
        """Several sums need whole biases. One sum's bias goes into its threshold or its offset."""
        if len(self.model.sums) == 1:
            return biases
        shifted = [biases - biases.max() + shift for shift in np.arange(8) / 8]
        return np.floor(min(shifted, key=lambda each: float(np.var(each % 1))))

    def _circuit(self, sums: list[dict[PatchClause, int]], biases: Floats, unit: float) -> Circuit:
        output: Output = self.data.output
        if not isinstance(output, ClassOutput):
            scale = float(unit * self._unit)
            offset = float(self._centre + biases[0] * scale)
            output = msgspec.structs.replace(output, scale=scale, offset=offset)
            model = ClauseSums(sums, [0])
        elif len(sums) == 2:
            model = ClauseSums(sums[1:], [math.ceil(biases[1] - biases[0])])
        else:
            model = ClauseSums(sums, [int(bias) for bias in biases])
        return to_circuit(model, self.inputs, output)


def _sample(data: Dataset, rows: int, seed: int) -> Dataset:
    if len(data) <= rows:
        return data
    return data.take(hold_out(data, 1 - rows / len(data), seed)[0])


def _literals(clause: PatchClause) -> int:
    places = (clause.rows[1] - clause.rows[0] + 1) * (clause.columns[1] - clause.columns[0] + 1)
    return len(clause.literals) * places
