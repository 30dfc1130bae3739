"""The compiled trainer: one class's clauses learn from a sequence of rows.

No class's feedback depends on another's clauses, so each is a task for a thread, and its counters
stay in that core's cache. Every random choice is a hash of the seed, the step and the clause.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hdlgen.learn.bit_counting import count_ones
from hdlgen.learn.tsetlin.patches import ONE, Geometry, Planes, load_image, match, read_patch
from hdlgen.learn.tsetlin.simd import (
    WORD,
    Words,
    aligned_zeros,
    count,
    inlined,
    kernel,
    lowest_one,
    pack,
    words_for,
)

INCLUDED = 128  # a clause holds a literal whose counter is at least this
NOISE_WORDS = 4096
ZERO = np.uint64(0)


class Bank(NamedTuple):
    """One class's clauses. Literals are the features, padded to whole words, then their negations.

    `included`, `lengths` and `members` repeat what `counters` say, in forms that are quick to read.
    """

    counters: NDArray[np.uint8]  # by clause and literal
    weights: NDArray[np.int64]  # negative for the clauses that vote against
    included: Words  # by word and clause
    lengths: NDArray[np.int64]
    members: NDArray[np.int32]  # each clause's literals, kept only for convolution

    @classmethod
    def fresh(cls, signs: NDArray[np.int64], geometry: Geometry) -> "Bank":
        clauses, words = len(signs), words_for(geometry.features)
        counters = aligned_zeros((clauses, 2 * words * WORD), np.uint8)
        counters.reshape(clauses, 2, -1)[:, :, : geometry.features] = INCLUDED - 1
        included = aligned_zeros((2 * words, clauses), np.uint64)
        members = np.zeros((clauses, 2 * geometry.features * geometry.slides), np.int32)
        return cls(counters, signs.copy(), included, np.zeros(clauses, np.int64), members)


class Rules(NamedTuple):
    """The settings, as the kernels read them."""

    threshold: int
    budget: int
    weighted: bool
    boost: bool
    regression: bool
    noise: Words  # bits that are set with probability 1/s; feedback reads a random stretch
    real: Words  # the bits of each word that are features and not padding


class Scratch(NamedTuple):
    """One thread's working memory."""

    misses: Words  # zero for each clause that is true
    draws: Words
    selected: NDArray[np.int64]
    patch: Words
    planes: Planes

    @classmethod
    def blank(cls, clauses: int, geometry: Geometry) -> "Scratch":
        misses, draws = (aligned_zeros((clauses,), np.uint64) for _ in range(2))
        patch = np.zeros(words_for(geometry.features), np.uint64)
        return cls(misses, draws, np.zeros(clauses, np.int64), patch, Planes.blank(geometry))


def noise_words(specificity: float, features: int, rng: np.random.Generator) -> Words:
    """A ring of bits with exactly its share set, unrolled so that a stretch never wraps."""
    bits = np.zeros(NOISE_WORDS * WORD, np.uint8)
    bits[rng.choice(len(bits), round(len(bits) / specificity), replace=False, shuffle=False)] = 1
    return np.resize(pack(bits[None])[0, :-1], NOISE_WORDS + 2 * words_for(features))


@inlined
def draw(key: np.uint64, index: int) -> np.uint64:
    """The `index`th number of the SplitMix64 stream with this key."""
    mixed = key + np.uint64(index + 1) * np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ mixed >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ mixed >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return mixed ^ mixed >> np.uint64(31)


@inlined
def evaluate(bank: Bank, bits: Words, geometry: Geometry, scratch: Scratch) -> None:
    misses, words = scratch.misses, len(bank.included) // 2
    if bank.members.size:
        load_image(scratch.planes, bits, geometry)
        for clause in range(len(misses)):
            misses[clause] = not match(scratch.planes, bank.members[clause], bank.lengths[clause])
        return
    for clause in range(len(misses)):
        misses[clause] = 0
    for word in range(words):
        plain, negated, value = bank.included[word], bank.included[words + word], bits[word]
        for clause in range(len(misses)):
            misses[clause] |= plain[clause] & ~value | negated[clause] & value


@inlined
def evaluate_one(bank: Bank, clause: int, bits: Words, scratch: Scratch) -> None:
    """Evaluate a clause again, on the row that `evaluate` last saw."""
    if bank.members.size:
        true = match(scratch.planes, bank.members[clause], bank.lengths[clause])
        scratch.misses[clause] = not true
        return
    missed, words = ZERO, len(bank.included) // 2
    for word in range(words):
        missed |= bank.included[word, clause] & ~bits[word]
        missed |= bank.included[words + word, clause] & bits[word]
    scratch.misses[clause] = missed


@inlined
def select(probability: float, key: np.uint64, scratch: Scratch) -> int:
    """List the clauses that get feedback, without a branch, and count them."""
    limit, chosen = np.uint64(probability * 2.0**32), 0
    for clause in range(len(scratch.draws)):
        scratch.draws[clause] = draw(key, clause)
    for clause in range(len(scratch.draws)):
        scratch.selected[np.uint64(chosen)] = clause
        chosen += scratch.draws[clause] >> np.uint64(32) < limit
    return chosen


@inlined
def _step(bank: Bank, clause: int, word: int, up: np.uint64, down: np.uint64) -> np.uint64:
    """Count 64 literals up or down, and return those that entered or left the clause."""
    flipped = count(bank.counters, clause * len(bank.included) + word, up, down)
    if flipped:
        bank.included[word, clause] ^= flipped
        bank.lengths[clause] += count_ones(flipped & up) - count_ones(flipped & down)
    return flipped


@inlined
def _noise(rules: Rules, salt: np.uint64, word: int) -> np.uint64:
    """The clause's draw picks where its stretch of noise starts, and how far each word turns."""
    bits = rules.noise[(salt & np.uint64(NOISE_WORDS - 1)) + np.uint64(word)]
    turn = salt >> np.uint64(16) & np.uint64(63)
    return bits >> turn | bits << (np.uint64(64) - turn & np.uint64(63))


@inlined
def _type_ia(bank: Bank, rules: Rules, clause: int, bits: Words, salt: np.uint64) -> np.uint64:
    words, flipped = len(rules.real), ZERO
    damped = ZERO if rules.boost else ~ZERO
    for word in range(words):
        ones, zeros = bits[word], ~bits[word] & rules.real[word]
        noise = _noise(rules, salt, word)
        flipped |= _step(bank, clause, word, ones & ~(noise & damped), zeros & noise)
        noise = _noise(rules, salt, words + word)
        flipped |= _step(bank, clause, words + word, zeros & ~(noise & damped), ones & noise)
    return flipped


@inlined
def _type_ib(bank: Bank, rules: Rules, clause: int, salt: np.uint64) -> np.uint64:
    flipped = ZERO
    for word in range(len(bank.included)):
        flipped |= _step(bank, clause, word, ZERO, _noise(rules, salt, word))
    return flipped


@inlined
def _type_ii(bank: Bank, rules: Rules, clause: int, bits: Words) -> np.uint64:
    words, flipped = len(rules.real), ZERO
    for word in range(words):
        flipped |= _step(bank, clause, word, ~bits[word] & rules.real[word], ZERO)
        flipped |= _step(bank, clause, words + word, bits[word], ZERO)
    return flipped


@inlined
def _list_members(bank: Bank, clause: int) -> None:
    length = 0
    for word in range(len(bank.included)):
        left = bank.included[word, clause]
        while left:
            bank.members[clause, length] = word * WORD + lowest_one(left)
            length += 1
            left &= left - ONE


@inlined
def give_feedback(
    bank: Bank, rules: Rules, clause: int, type_i: bool, bits: Words, scratch: Scratch
) -> bool:
    """Give a clause Type I or Type II feedback, and say whether its literals have changed."""
    salt, true, weight = scratch.draws[clause], not scratch.misses[clause], bank.weights[clause]
    if not (true or type_i):
        return False
    if true and rules.weighted and (type_i or abs(weight) > 1):
        bank.weights[clause] += 1 if type_i == (weight > 0) else -1
    if type_i and not (true and bank.lengths[clause] <= rules.budget):
        flipped = _type_ib(bank, rules, clause, salt)
    else:
        if bank.members.size:
            match(scratch.planes, bank.members[clause], bank.lengths[clause])
            read_patch(scratch.planes, draw(salt, 0), scratch.patch)
            bits = scratch.patch
        if type_i:
            flipped = _type_ia(bank, rules, clause, bits, salt)
        else:
            flipped = _type_ii(bank, rules, clause, bits)
    if bank.members.size and flipped:
        _list_members(bank, clause)
    return flipped != ZERO


@kernel
def train_bank(
    bank: Bank,
    rules: Rules,
    geometry: Geometry,
    table: Words,
    rows: NDArray[np.int64],
    goals: NDArray[np.int64],
    key: np.uint64,
    scratch: Scratch,
) -> None:
    """Move the bank's vote on each of these rows toward its goal: ±T, or a value from 0 to T."""
    for step in range(len(rows)):
        bits, vote = table[rows[step]], 0
        evaluate(bank, bits, geometry, scratch)
        for clause in range(len(bank.weights)):
            vote += bank.weights[clause] * (scratch.misses[clause] == 0)
        error = min(max(vote, -rules.threshold), rules.threshold) - goals[step]
        if error == 0:
            continue
        share = abs(error) / rules.threshold
        probability = share * share if rules.regression else share / 2
        for at in range(select(probability, draw(key, step), scratch)):
            clause = scratch.selected[at]
            type_i = (error < 0) == (bank.weights[clause] > 0)
            give_feedback(bank, rules, clause, type_i, bits, scratch)


@kernel
def bank_votes(
    bank: Bank, geometry: Geometry, table: Words, scratch: Scratch, votes: NDArray[np.int64]
) -> None:
    """The bank's vote on each row in prediction, where an empty clause is false."""
    for row in range(len(table)):
        evaluate(bank, table[row], geometry, scratch)
        vote = 0
        for clause in range(len(bank.weights)):
            true = (scratch.misses[clause] == 0) & (bank.lengths[clause] > 0)
            vote += bank.weights[clause] * true
        votes[row] = vote
