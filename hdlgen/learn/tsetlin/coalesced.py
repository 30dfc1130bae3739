"""The coalesced machine: one pool of clauses, each with a signed weight for every class."""

import numpy as np
from numpy.typing import NDArray

from hdlgen.learn.tsetlin.feedback import (
    Bank,
    Rules,
    Scratch,
    draw,
    evaluate,
    evaluate_one,
    give_feedback,
    select,
)
from hdlgen.learn.tsetlin.machine import WORK_AT_ONCE, Integers, Machine
from hdlgen.learn.tsetlin.patches import Geometry
from hdlgen.learn.tsetlin.refitting import ANY_WEIGHT, Problem, best_unit, start_fit, sweep
from hdlgen.learn.tsetlin.settings import require_memory
from hdlgen.learn.tsetlin.simd import Words, inlined, kernel
from hdlgen.progress import track

Weights = NDArray[np.int32]  # by class and clause

# Weights saturate, so that each takes one byte of a folded circuit's memory.
LARGEST_WEIGHT = 127
# In a refit, the rows count as at most this many against the penalty on the weights.
REFIT_ROWS = 5000
FREE_SWEEPS, ROUNDING_SWEEPS = 5, 2


class CoalescedMachine(Machine):
    """A machine whose one bank serves all the classes. It trains on one thread."""

    def _fresh_banks(self) -> list[Bank]:
        shape = self.classes or 1, self.settings.clauses
        self.weights = self._rng.choice(np.array([-1, 1], np.int32), shape)
        self.biases = np.zeros(shape[0], np.int64)
        self.rules = self.rules._replace(weighted=False)  # the bank's own weights are not used
        return [Bank.fresh(np.ones(self.settings.clauses, np.int64), self.geometry)]

    def train(
        self, table: Words, targets: Integers, epochs: int, threads: int = 1, balanced: bool = False
    ) -> None:
        self.epochs += int(epochs)
        (bank,), (scratch,) = self.banks, self._scratches()
        parts = 1 + len(table) * bank.counters.size * self._vectors() // WORK_AT_ONCE
        model = bank, self.weights, self.rules, self.geometry
        votes = np.zeros(len(self.weights), np.int64)
        for _ in track(range(epochs), "Tsetlin epochs"):
            order = self._balanced(targets) if balanced else self._rng.permutation(len(table))
            for rows in track(np.array_split(order, parts), "parts of this epoch"):
                key = self._rng.integers(1 << 64, dtype=np.uint64)
                train_pool(*model, table, rows, targets[rows], key, scratch, votes)

    def votes(self, table: Words, threads: int = 1) -> Integers:
        (bank,), (scratch,) = self.banks, self._scratches()
        votes = np.zeros((len(table), len(self.weights)), np.int64)
        pool_votes(bank, self.weights * (bank.lengths > 0), self.geometry, table, scratch, votes)
        return votes + self.biases

    def refit(self, table: Words, targets: Integers, bits: int, balanced: bool) -> None:
        """Keep the clauses, and fit weights of this many bits to them by logistic regression."""
        (bank,), (scratch,) = self.banks, self._scratches()
        voting, classes = np.flatnonzero(bank.lengths), len(self.weights)
        what = f"refitting {len(voting):,} clauses on {len(table):,} rows"
        require_memory(len(voting) * len(table), what, "use fewer clauses or rows")
        truth = np.empty((len(voting), len(table)), np.uint8)
        clause_truth(bank, voting, self.geometry, table, scratch, truth)
        counts = np.bincount(targets)
        importance = 1 / counts[targets] if balanced else np.ones(len(table))
        importance *= min(len(table), REFIT_ROWS) / importance.sum()
        goals = (np.arange(classes)[:, None] == targets).astype(np.float64)
        problem = Problem(truth, goals, importance, True)
        terms = np.ascontiguousarray(np.argwhere(np.ones((len(voting), classes))))
        weights, allowed, unit = np.zeros(len(terms)), ANY_WEIGHT, 1.0
        fit = start_fit(problem, terms, weights, np.zeros(classes))
        for done in track(range(FREE_SWEEPS + ROUNDING_SWEEPS), "refitting the weights"):
            if done == FREE_SWEEPS:
                unit = best_unit(np.abs(weights), np.arange(2.0 ** (bits - 1)))
                allowed = unit * np.arange(-(2 ** (bits - 1)), 2 ** (bits - 1))
            sweep(problem, fit, terms, weights, allowed)
        self.weights[:] = 0
        self.weights[:, voting] = np.rint(weights / unit).reshape(-1, classes).T
        self.biases = np.rint((fit.biases - fit.biases.max()) / unit).astype(np.int64)

    def voters(self) -> list[tuple[list[list[int]], list[int], int]]:
        clauses, pairs = self.clauses(0), zip(self.weights, self.biases, strict=True)
        return [(clauses, weights.tolist(), int(bias)) for weights, bias in pairs]


@inlined
def _add_votes(weights: Weights, misses: Words, votes: Integers) -> None:
    for label in range(len(votes)):
        own, vote = weights[label], 0
        for clause in range(len(own)):
            vote += own[clause] * (misses[clause] == 0)
        votes[label] = vote


@inlined
def _rival(votes: Integers, target: int, threshold: int, chance: np.uint64) -> int:
    """Another class, drawn in proportion to how far its vote is above -T; -1 if none is."""
    total = 0
    for label in range(len(votes)):
        total += (votes[label] + threshold) * (label != target)
    left = np.int64(chance % np.uint64(max(total, 1)))
    for label in range(len(votes)):
        left -= (votes[label] + threshold) * (label != target)
        if left < 0:
            return label
    return -1


@kernel
def train_pool(
    bank: Bank,
    weights: Weights,
    rules: Rules,
    geometry: Geometry,
    table: Words,
    rows: Integers,
    targets: Integers,
    key: np.uint64,
    scratch: Scratch,
    votes: Integers,
) -> None:
    """For each row, move its class's vote toward T, and then one rival's toward -T."""
    threshold = rules.threshold
    for step in range(len(rows)):
        bits = table[rows[step]]
        evaluate(bank, bits, geometry, scratch)
        _add_votes(weights, scratch.misses, votes)
        for label in range(len(votes)):
            votes[label] = min(max(votes[label], -threshold), threshold)
        rival = _rival(votes, targets[step], threshold, draw(key, 3 * step + 2))
        for turn in range(1 + (rival >= 0)):
            label, sign = (rival, -1) if turn else (targets[step], 1)
            probability = (threshold - sign * votes[label]) / (2 * threshold)
            if probability == 0:
                continue
            for at in range(select(probability, draw(key, 3 * step + turn), scratch)):
                clause = scratch.selected[at]
                weight = weights[label, clause]
                if not scratch.misses[clause] and sign * weight < LARGEST_WEIGHT:
                    weights[label, clause] += sign
                if give_feedback(bank, rules, clause, (weight >= 0) == (sign > 0), bits, scratch):
                    evaluate_one(bank, clause, bits, scratch)


@kernel
def pool_votes(
    bank: Bank,
    weights: Weights,
    geometry: Geometry,
    table: Words,
    scratch: Scratch,
    votes: Integers,
) -> None:
    for row in range(len(table)):
        evaluate(bank, table[row], geometry, scratch)
        _add_votes(weights, scratch.misses, votes[row])


@kernel
def clause_truth(
    bank: Bank,
    clauses: Integers,
    geometry: Geometry,
    table: Words,
    scratch: Scratch,
    truth: NDArray[np.uint8],
) -> None:
    for row in range(len(table)):
        evaluate(bank, table[row], geometry, scratch)
        for at in range(len(clauses)):
            truth[at, row] = scratch.misses[clauses[at]] == 0
