"""Label-Critic clustering (Abouzeid et al., 2022): split rows in two, again and again, unlabelled.

Every row has two automata that guess its side, a Label and a Critic. Two small machines learn from
the Labels, and each one's clauses are pooled into two patterns that then vote on every row.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hdlgen.learn.tsetlin.feedback import INCLUDED
from hdlgen.learn.tsetlin.machine import Integers, Machine
from hdlgen.learn.tsetlin.patches import Geometry
from hdlgen.learn.tsetlin.settings import Settings
from hdlgen.learn.tsetlin.simd import Words, pack
from hdlgen.progress import log

PENALTY_CHANCE = 0.8
SETTLED_SHARE = 0.9
ROUNDS = 40  # then the attempt is given up
ATTEMPTS = 4
ROWS_A_ROUND = 2000
# Unless a number of clusters is wanted, a split must explain this share of all the rows' scatter.
LEAST_SHARE = 0.02

Flags = NDArray[np.bool_]


class Cluster(NamedTuple):
    """Rows, and the patterns of the split that made them one. Literal 2i + 1 negates bit i.

    The rows were closer to `supporting` than to `discriminating`, the pattern of the other side.
    """

    rows: Integers
    supporting: list[int]
    discriminating: list[int]


class Split(NamedTuple):
    """Two clusters, and the scatter (squared distance from the mean) that parting them removes."""

    halves: tuple[Cluster, Cluster]
    gain: float


def pooled_patterns(machine: Machine) -> Flags:
    """By side, feature and sign: the literals of the clauses for that side or against the other.

    A literal is dropped if its own pattern also has its negation, or the other has it too.
    """
    first, second = (machine.counters(bank) >= INCLUDED for bank in (0, 1))
    votes_for = machine.banks[0].weights > 0
    sides = [
        own[votes_for].any(axis=0) | other[~votes_for].any(axis=0)
        for own, other in ((first, second), (second, first))
    ]
    patterns = np.array(sides).reshape(2, -1, 2)
    return patterns & ~patterns[:, :, ::-1] & ~patterns[::-1]


def vote(patterns: Flags, table: Words) -> Flags:
    """Whether each row goes to the second side.

    A row's vote is the number of literals that it meets in the second pattern, less those in the
    first. Patterns differ in length, so the sides are parted where the votes part best, not at 0.
    """
    first, second = (
        np.bitwise_count(table & plain | ~table & negated).sum(axis=1, dtype=np.int64)
        for plain, negated in (pack(pattern.T) for pattern in patterns)
    )
    votes = second - first
    values, counts = np.unique(votes, return_counts=True)
    if len(values) == 1:
        return np.zeros(len(votes), bool)
    below, pull = np.cumsum(counts)[:-1], np.cumsum(counts * (values - votes.mean()))[:-1]
    explained = pull**2 / (below * (len(votes) - below))
    return votes > values[explained.argmax()]


def _respond(states: Integers, agrees: Flags, rng: np.random.Generator) -> Flags:
    """Reward or penalise automata, which choose the second side above 0. Returns the penalised."""
    penalised = ~agrees & (rng.random(len(states)) < PENALTY_CHANCE)
    states += np.where(states > 0, 1, -1) * (agrees.astype(np.int64) - penalised)
    return penalised


def _settle(
    table: Words, labels: Integers, geometry: Geometry, settings: Settings, rng: np.random.Generator
) -> Flags | None:
    """From these first labels to the patterns on which the automata settle, if they do."""
    critics = labels.copy()
    machines = [Machine(settings, geometry, 2, int(seed)) for seed in rng.integers(1 << 31, size=2)]
    shown = np.resize(np.arange(len(table)), ROWS_A_ROUND)
    for _ in range(ROUNDS):
        for machine in machines:
            machine.train(table[shown], (labels[shown] > 0).astype(np.int64), epochs=1)
        own, critical = map(pooled_patterns, machines)
        _respond(critics, vote(critical, table) == (critics > 0), rng)
        agrees = (vote(own, table) == (labels > 0)) & ((labels > 0) == (critics > 0))
        if _respond(labels, agrees, rng).mean() <= 1 - SETTLED_SHARE:
            return own
    return None


def _bits(table: Words) -> NDArray[np.uint8]:
    return np.unpackbits(table.view(np.uint8), axis=1, bitorder="little")


def bit_means(table: Words) -> NDArray[np.float64]:
    """The share of rows in which each bit is set. Few rows are unpacked at once, to save memory."""
    parts = np.array_split(table, 1 + len(table) // ROWS_A_ROUND)
    return np.sum([_bits(part).sum(axis=0, dtype=np.uint32) for part in parts], axis=0) / len(table)


def _variances(table: Words) -> NDArray[np.float64]:
    means = bit_means(table)
    return means * (1 - means)


def _chance_gain(table: Words) -> float:
    """The most that a split gains on independent bits: their largest singular value, squared."""
    variances = _variances(table)
    return float((np.sqrt(len(table) * variances.max()) + np.sqrt(variances.sum())) ** 2)


@dataclass(frozen=True)
class LabelCritic:
    """Makes `wanted` clusters if it can, or with None, as many as pay."""

    settings: Settings
    geometry: Geometry
    wanted: int | None
    seed: int

    def cluster(self, table: Words) -> list[Cluster]:
        """The clusters, largest first. The split that explains most is always the next."""
        rng = np.random.default_rng(self.seed)
        least = LEAST_SHARE * len(table) * float(_variances(table).sum())
        tried: list[tuple[Cluster, Split | None]] = []
        fresh = [Cluster(np.arange(len(table)), [], [])]
        while fresh and len(tried) + len(fresh) != self.wanted:
            tried += [(each, self._best_split(table, each.rows, least, rng)) for each in fresh]
            tried.sort(key=lambda pair: pair[1].gain if pair[1] else -1)
            fresh = []
            if split := tried[-1][1]:
                sizes = (len(cluster.rows) for cluster in (tried.pop()[0], *split.halves))
                log.info("split %d rows into %d and %d", *sizes)
                fresh = list(split.halves)
        clusters = [cluster for cluster, _ in tried] + fresh
        return sorted(clusters, key=lambda cluster: (-len(cluster.rows), cluster.rows[0]))

    def _best_split(
        self, table: Words, rows: Integers, least: float, rng: np.random.Generator
    ) -> Split | None:
        own = table[rows]
        least = 0 if self.wanted else max(least, _chance_gain(own))
        if len(own) * _variances(own).sum() <= least:
            return None
        splits = filter(None, (self._split(own, rows, rng) for _ in range(ATTEMPTS)))
        best = max(splits, key=lambda split: split.gain, default=None)
        if self.wanted and not best:
            # With few distinct rows, random labels teach both sides the same patterns.
            best = self._split(own, rows, rng, by_bit=int(_variances(own).argmax()))
        return best if best and best.gain > least else None

    def _split(
        self, own: Words, rows: Integers, rng: np.random.Generator, by_bit: int | None = None
    ) -> Split | None:
        """The labels start at random, or as one of the rows' bits."""
        sample = rng.permutation(own)[:ROWS_A_ROUND]
        labels = rng.integers(2, size=len(sample)) if by_bit is None else _bits(sample)[:, by_bit]
        patterns = _settle(sample, labels.astype(np.int64), self.geometry, self.settings, rng)
        if patterns is None or not (second := vote(patterns, own)).any():
            return None
        one, other = (np.flatnonzero(pattern).tolist() for pattern in patterns)
        halves = Cluster(rows[~second], one, other), Cluster(rows[second], other, one)
        distance = ((bit_means(own[second]) - bit_means(own[~second])) ** 2).sum()
        return Split(halves, float(distance * second.sum() * (~second).mean()))
