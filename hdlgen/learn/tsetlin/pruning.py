"""Meet a gate budget: keep the clauses that pay best for their gates, and refit their weights."""

import math
from dataclasses import dataclass, field

import msgspec
import numpy as np
from scipy import sparse

from hdlgen.circuit import Builder, Circuit, ClassOutput, Output, PatchClause
from hdlgen.circuit.cost import FULL_ADDER
from hdlgen.data.dataset import Dataset
from hdlgen.data.splits import hold_out
from hdlgen.learn.tsetlin.ballot import Ballot, add_clauses, to_circuit
from hdlgen.learn.tsetlin.inputs import Inputs
from hdlgen.learn.tsetlin.refitting import (
    Floats,
    Indices,
    Problem,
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
VOTE_LADDERS = ((1,), (1, 2), (1, 2, 4), (1, 2, 4, 8))
VALUE_LADDERS = ((1, 2, 4), (1, 2, 4, 8, 16), tuple(range(1, 16)), tuple(range(1, 64)))
# A value's errors are measured in this share of its standard deviation.
VALUE_UNIT = 0.25
ANY_WEIGHT = np.zeros(0)


@dataclass
class _Stage:
    """The first terms of the path, with real weights, and the gates of their clauses and votes."""

    weights: Floats
    biases: Floats
    ands: float


@dataclass
class Pruner:
    """Orders a ballot's votes by forward selection, as far as the budgets asked for need."""

    ballot: Ballot
    inputs: Inputs
    data: Dataset
    balanced: bool
    seed: int
    _stages: list[_Stage] = field(default_factory=list)
    _exhausted: bool = False

    def __post_init__(self) -> None:
        self._clauses = self.ballot.clauses
        log.info("pruning %s clauses and refitting their weights", f"{len(self._clauses):,}")
        rows = min(MOST_ROWS, max(1000, MOST_CELLS // max(1, len(self._clauses))))
        self._problem = self._pose(_sample(self.data, rows, self.seed))
        # A clause is offered to the sums that it voted in, and to all of them once it is built.
        place = {clause: index for index, clause in enumerate(self._clauses)}
        self._offered = np.zeros((len(place), len(self._problem.goals)), bool)
        self._sides = slice(int(self._problem.classes and len(self.ballot.sums) == 1), None)
        for column, votes in zip(self._offered.T[self._sides], self.ballot.sums, strict=False):
            column[[place[clause] for clause in votes]] = True
        self._terms = np.zeros((0, 2), np.int64)
        self._price_clauses()
        means = np.average(self._problem.goals, axis=1, weights=self._problem.importance)
        biases = np.log(means + 1e-6) if self._problem.classes else means
        self._stages.append(_Stage(np.zeros(0), biases, 0))

    def _pose(self, data: Dataset) -> Problem:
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
        """A clause costs its own ANDs, and those of the checks that no other has paid for yet."""
        self._own_cost = np.array([_ands(clause) for clause in self._clauses], np.float64)
        ports = self.inputs.encoding.ports
        self._unpaid = np.array([c.cost(ports[c.wire].span) for c in self.inputs.checks], float)
        if self.inputs.geometry.slides:  # a few such clauses read nearly every pixel
            self._unpaid[:] = 0
        read = [literal >> 1 for clause in self._clauses for literal in clause.literals]
        starts = np.cumsum([0, *(len(clause.literals) for clause in self._clauses)])
        shape = len(self._clauses), len(self._unpaid)
        self._reads = sparse.csr_array((np.ones(len(read)), read, starts), shape)

    def _prices(self, terms: Indices) -> Floats:
        return FULL_ADDER + (self._own_cost + self._reads @ self._unpaid)[terms[:, 0]]

    def _take(self, term: Indices) -> None:
        clause = term[0]
        self._terms = np.vstack([self._terms, term])
        self._own_cost[clause] = 0
        self._unpaid[[literal >> 1 for literal in self._clauses[clause].literals]] = 0
        self._offered[clause, self._sides] = True
        self._offered[tuple(self._terms.T)] = False

    def _grow(self) -> None:
        """Add a stage: a few more terms from a shortlist of the best, then a refit of all."""
        problem, last = self._problem, self._stages[-1]
        weights, ands = last.weights.copy(), last.ands
        fit = start_fit(problem, self._terms, weights, last.biases)
        offers = np.ascontiguousarray(np.argwhere(self._offered))
        for _ in range(1 + len(weights) // 16):
            gain, price = gains(problem, offers, *slopes(problem, fit)), self._prices(offers)
            order = np.argsort(-gain / price, kind="stable")
            order = order[gain[order] > LEAST_GAIN][: 1 + SHORTLIST + len(last.weights) // 8]
            if not len(order):
                break
            self._take(offers[order[0]])
            weights, ands = np.append(weights, 0.0), ands + price[order[0]]
            sweep(problem, fit, self._terms[-1:], weights[-1:], ANY_WEIGHT)
            offers = offers[order[1:]]
        for _ in range(2):
            sweep(problem, fit, self._terms, weights, ANY_WEIGHT)
        self._exhausted = len(weights) == len(last.weights)
        if not self._exhausted:
            self._stages.append(_Stage(weights, fit.biases, ands))

    def within(self, ands: int) -> Circuit:
        """The circuit of least loss whose estimated size is at most this, or a constant one."""
        # Shared literals make a circuit smaller than the sum of its prices, so look further.
        while not self._exhausted and self._stages[-1].ands < 1.5 * ands:
            self._grow()
        ladders = VOTE_LADDERS if self._problem.classes else VALUE_LADDERS
        fitting = [self._largest(ladder, ands) for ladder in ladders]
        return min(fitting, key=lambda candidate: candidate[0])[1]

    def _largest(self, ladder: tuple[int, ...], ands: int) -> tuple[float, Circuit]:
        """Bisect for the most terms that fit, to within a fiftieth."""
        enough = [len(stage.weights) for stage in self._stages if stage.ands >= 1.5 * ands]
        low, high = 0, min([len(self._terms), *enough]) + 1
        best = self._rounded(0, ladder)
        while high - low > 1 + low // 50:
            middle = (low + high) // 2
            candidate = self._rounded(middle, ladder)
            if candidate[1].estimate_ands() <= ands:
                low, best = middle, min(best, candidate, key=lambda each: each[0])
            else:
                high = middle
        return best

    def _rounded(self, count: int, ladder: tuple[int, ...]) -> tuple[float, Circuit]:
        """The loss and the circuit of the first terms, with weights from the ladder."""
        problem, terms = self._problem, self._terms[:count]
        stage = next(stage for stage in self._stages if len(stage.weights) >= count)
        weights, rungs = stage.weights[:count].copy(), np.array([0, *ladder], np.float64)
        fit = start_fit(problem, terms, weights, stage.biases if count else self._stages[0].biases)
        for _ in range(2):
            sweep(problem, fit, terms, weights, ANY_WEIGHT)
        unit = _best_unit(np.abs(weights), rungs)
        for _ in range(3):
            sweep(problem, fit, terms, weights, unit * np.concatenate([rungs, -rungs]))
        biases = self._whole_biases(fit.biases / unit)
        sums: list[dict[PatchClause, int]] = [{} for _ in biases]
        for (clause, side), weight in zip(terms, np.rint(weights / unit), strict=True):
            if weight:
                sums[side][self._clauses[clause]] = int(weight)
        final = loss(problem, start_fit(problem, terms, weights, biases * unit))
        return final, self._circuit(sums, biases, unit)

    def _whole_biases(self, biases: Floats) -> Floats:
        """Several sums need whole biases. One sum's bias goes into its threshold or its offset."""
        if len(self.ballot.sums) == 1:
            return biases
        shifted = [biases - biases.max() + shift for shift in np.arange(8) / 8]
        return np.floor(min(shifted, key=lambda each: float(np.var(each % 1))))

    def _circuit(self, sums: list[dict[PatchClause, int]], biases: Floats, unit: float) -> Circuit:
        output: Output = self.data.output
        if not isinstance(output, ClassOutput):
            scale = float(unit * self._unit)
            offset = float(self._centre + biases[0] * scale)
            output = msgspec.structs.replace(output, scale=scale, offset=offset)
            ballot = Ballot(sums, [0])
        elif len(sums) == 2:
            ballot = Ballot(sums[1:], [math.ceil(biases[1] - biases[0])])
        else:
            ballot = Ballot(sums, [int(bias) for bias in biases])
        return to_circuit(ballot, self.inputs, output)


def _sample(data: Dataset, rows: int, seed: int) -> Dataset:
    if len(data) <= rows:
        return data
    return data.take(hold_out(data, 1 - rows / len(data), seed)[0])


def _ands(clause: PatchClause) -> int:
    places = (clause.rows[1] - clause.rows[0] + 1) * (clause.columns[1] - clause.columns[0] + 1)
    return len(clause.literals) * places - 1


def _best_unit(sizes: Floats, rungs: Floats) -> float:
    """The worth of one vote that leaves these weights closest to the ladder's rungs."""
    if not sizes.any():
        return 1e-3
    units = sizes.max() / rungs[-1] * 2.0 ** np.linspace(-3, 0.25, 27)
    errors = [(np.abs(sizes[:, None] - unit * rungs).min(axis=1) ** 2).sum() for unit in units]
    return float(units[np.argmin(errors)])
