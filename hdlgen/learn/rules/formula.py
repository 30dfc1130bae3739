"""Local search for the formula whose true rows have the largest payoff, less a penalty on its size.

A formula is an array in postfix: a literal (see `BinnedRows`), or an operator on the two formulas
before it. Any part of it decides the result on only some rows. One pass over those rows prices
every way to join a literal to that part, or to replace it, so the search is a walk over the parts.
"""

from typing import NamedTuple

import numpy as np
from numba import njit
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy.random import Generator
from numpy.typing import NDArray

from hdlgen.learn.bit_counting import count_ones
from hdlgen.learn.distillation.soft_dataset import Floats, Indices
from hdlgen.learn.rules.literals import BinnedRows, Words

Formula = NDArray[np.int64]

AND, OR, XOR = -1, -2, -3
REPLACE, REMOVE = -4, -5
# A move is proposed from a sample of some of the rows that it affects, and checked on all of them.
SCANNED_ROWS, SAMPLED_ROWS = 4000, 800
ONE = np.uint64(1)


class Prices(NamedTuple):
    """The costs of a formula's parts, and the `penalty`: the payoff that a unit of cost must earn.

    `literals` is each literal's comparator: 0 where the circuit has it already, and infinite where
    it is forbidden, as `xor` may be. `budget` limits a formula's cost, and `length` its literals.
    """

    literals: Floats
    gate: float
    xor: float
    penalty: float
    budget: float
    length: int


class Objective(NamedTuple):
    """A formula is worth the `payoffs` of those `rows` where it is true, less its penalty."""

    rows: Words
    payoffs: Floats
    binned: BinnedRows
    prices: Prices


@njit(cache=True)
def cost(formula: Formula, prices: Prices) -> float:
    total = 0.0
    for index, token in enumerate(formula):
        if token < 0:
            total += prices.xor if token == XOR else prices.gate
        elif np.isinf(prices.literals[token]) or not (formula[:index] >> 1 == token >> 1).any():
            total += prices.literals[token]
    return total


@njit(cache=True)
def _test_bits(test: int, binned: BinnedRows) -> Words:
    words = binned.packed[test]
    if not binned.is_packed[test]:
        feature = np.searchsorted(binned.starts, test, "right") - 1
        rank = test - binned.starts[feature]
        words[:] = 0
        for row in range(len(binned.levels)):
            bit = np.uint64(binned.by_feature[feature, row] > rank)
            words[row >> 6] |= bit << np.uint64(row & 63)
        binned.is_packed[test] = True
    return words


@njit(cache=True)
def _shape(formula: Formula) -> tuple[Indices, Indices, Indices]:
    """Each part's first token, its parent and its sibling."""
    first = np.arange(len(formula))
    parent, sibling = np.full(len(formula), -1), np.full(len(formula), -1)
    for part in range(len(formula)):
        if formula[part] < 0:
            right = part - 1
            left = first[right] - 1
            first[part] = first[left]
            parent[left] = parent[right] = part
            sibling[left], sibling[right] = right, left
    return first, parent, sibling


@njit(cache=True)
def _values(formula: Formula, binned: BinnedRows) -> Words:
    """Each part's value on every row. Bits beyond the last row are arbitrary."""
    values = np.empty((len(formula), binned.packed.shape[1]), np.uint64)
    sibling = _shape(formula)[2]
    for part, token in enumerate(formula):
        own = values[part]
        if token >= 0:
            one, flip = _test_bits(token >> 1, binned), np.uint64(-(token & 1))
            for word in range(len(own)):
                own[word] = one[word] ^ flip
            continue
        one, other = values[part - 1], values[sibling[part - 1]]
        for word in range(len(own)):
            both, differ = one[word] & other[word], one[word] ^ other[word]
            own[word] = both if token == AND else differ if token == XOR else both | differ
    return values


@njit(cache=True)
def evaluate(formula: Formula, binned: BinnedRows) -> Words:
    return _values(formula, binned)[-1].copy()


@njit(cache=True)
def _gain(before: Words, after: Words, rows: Words, payoffs: Floats) -> float:
    total = 0.0
    for word in range(len(rows)):
        changed = (before[word] ^ after[word]) & rows[word]
        while changed:
            bit = trailing_zeros(changed)
            changed &= changed - ONE
            total += payoffs[64 * word + np.int64(bit)] * (2.0 * (after[word] >> bit & ONE) - 1.0)
    return total


@njit(cache=True)
def _decided_rows(formula: Formula, values: Words, part: int, rows: Words) -> Words:
    """The rows on which flipping this part flips the formula."""
    _, parent, sibling = _shape(formula)
    decided = rows.copy()
    while parent[part] >= 0:
        if formula[parent[part]] != XOR:
            other, flip = values[sibling[part]], np.uint64(-(formula[parent[part]] == OR))
            for word in range(len(decided)):
                decided[word] &= other[word] ^ flip
        part = parent[part]
    return decided


@njit(cache=True)
def _some_rows(rows: Words, rng: Generator) -> tuple[Indices, int]:
    """The rows in every few words, if there are many, and how many words each stands for."""
    total = 0
    for word in rows:
        total += count_ones(word)
    skip = max(1, total // SCANNED_ROWS)
    found, count = np.empty(total, np.int64), 0
    for word in range(rng.integers(0, skip), len(rows), skip):
        bits = rows[word]
        while bits:
            found[count] = 64 * word + np.int64(trailing_zeros(bits))
            count += 1
            bits &= bits - ONE
    return found[:count], skip


@njit(cache=True)
def _flip_sums(
    rows: Words, own: Words, result: Words, payoffs: Floats, binned: BinnedRows, rng: Generator
) -> tuple[Floats, Floats]:
    """What flipping a part earns, by its value: over each test's true rows, and over all.

    Rows are sampled in proportion to their payoff, since most are settled and pay next to nothing.
    """
    starts, graded = binned.starts, binned.graded
    sums, totals = np.zeros((2, starts[-1]), np.float32), np.zeros(2, np.float32)
    decided, skip = _some_rows(rows, rng)
    magnitude = 0.0
    for row in decided:
        magnitude += abs(payoffs[row])
    stride = np.float32(magnitude / SAMPLED_ROWS * (1.0 if len(decided) > SAMPLED_ROWS else 0.01))
    due = stride * rng.random()
    for row in decided:
        size = abs(payoffs[row])
        if size < stride:
            due -= size
            if due > 0:
                continue
            due, size = due + stride, stride
        place = np.uint64(row & 63)
        side = own[row >> 6] >> place & ONE
        is_true = result[row >> 6] >> place & ONE == ONE
        earned = np.float32(skip * (-size if is_true == (payoffs[row] > 0) else size))
        totals[side] += earned
        into, levels = sums[side], binned.levels[row]
        for feature in range(graded):
            if levels[feature]:
                into[np.uint64(starts[feature] + levels[feature] - 1)] += earned
        into, levels = into[starts[graded] :], levels[graded:]
        for feature in range(len(levels)):
            into[feature] += earned * np.float32(levels[feature])
    for feature in range(graded):
        false_side = true_side = np.float32(0)
        for test in range(starts[feature + 1] - 1, starts[feature] - 1, -1):
            false_side += sums[0, test]
            true_side += sums[1, test]
            sums[0, test], sums[1, test] = false_side, true_side
    return sums, totals


@njit(cache=True)
def _best_literal(move: int, sums: Floats, totals: Floats, charges: Floats) -> tuple[int, float]:
    """The literal that earns most in a move, each of which flips rows by part and literal."""
    on_false = np.float32(move != AND)
    on_true = np.float32(0 if move == OR else 1 if move == XOR else -1)
    base = totals[1] if move in (AND, REPLACE) else np.float32(0)
    opposite = base + on_false * totals[0] + on_true * totals[1]
    best, best_gain = 0, np.float32(-np.inf)
    for test in range(sums.shape[1]):
        earned = on_false * sums[0, test] + on_true * sums[1, test]
        if base + earned - charges[2 * test] > best_gain:
            best, best_gain = 2 * test, base + earned - charges[2 * test]
        if opposite - earned - charges[2 * test + 1] > best_gain:
            best, best_gain = 2 * test + 1, opposite - earned - charges[2 * test + 1]
    return best, float(best_gain)


@njit(cache=True)
def _moved(formula: Formula, part: int, move: int, literal: int) -> Formula:
    first, parent, _ = _shape(formula)
    before, after = formula[: first[part]], formula[part + 1 :]
    if move == REPLACE:
        return np.concatenate((before, np.array([literal]), after))
    if move == REMOVE:
        return np.concatenate(
            (before, formula[part + 1 : parent[part]], formula[parent[part] + 1 :])
        )
    return np.concatenate((formula[: part + 1], np.array([literal, move]), after))


@njit(cache=True)
def _charges(formula: Formula, prices: Prices) -> Floats:
    charges = prices.literals * np.float32(prices.penalty)
    for token in formula:
        for literal in (token, token ^ 1):
            if token >= 0 and not np.isinf(charges[literal]):
                charges[literal] = 0
    return charges


@njit(cache=True)
def _best_move(
    formula: Formula, values: Words, part: int, objective: Objective, grow: bool, rng: Generator
) -> tuple[Formula, float]:
    """The best change at one part and its net gain. `grow` wants a longer formula at any loss."""
    rows, payoffs, binned, prices = objective
    decided = _decided_rows(formula, values, part, rows)
    sums, totals = _flip_sums(decided, values[part], values[-1], payoffs, binned, rng)
    charges, old_cost = _charges(formula, prices), cost(formula, prices)
    parent = _shape(formula)[1][part]
    best, best_gain = formula, -np.inf if grow else 1e-9
    for move in (REMOVE, REPLACE, AND, OR, XOR):
        if move == REMOVE:
            if parent < 0 or grow:
                continue
            literal, estimate = 0, totals[1] if formula[parent] == OR else totals[0]
            estimate = totals[1] if formula[parent] == XOR else estimate
        elif move == REPLACE:
            if grow:
                continue
            literal, estimate = _best_literal(move, sums, totals, charges)
        elif len(formula) // 2 + 1 >= prices.length or (move == XOR and np.isinf(prices.xor)):
            continue
        else:
            literal, estimate = _best_literal(move, sums, totals, charges)
        if np.isinf(estimate) or (move == REPLACE and literal == formula[part]):
            continue
        changed = _moved(formula, part, move, literal)
        new_cost = cost(changed, prices)
        saving = prices.penalty * (old_cost - new_cost)
        estimate += saving + (charges[literal] if move != REMOVE else 0.0)
        if estimate > best_gain and (new_cost <= max(prices.budget, old_cost)):
            gain = _gain(values[-1], evaluate(changed, binned), rows, payoffs) + saving
            if gain > best_gain:
                best, best_gain = changed, gain
    return best, best_gain


@njit(cache=True, nogil=True)
def improve(
    formula: Formula, objective: Objective, tries: int, rng: Generator
) -> tuple[Formula, float]:
    """Make the best change at each of some parts. Returns the formula and what it gained, net."""
    values, total = _values(formula, objective.binned), 0.0
    order = np.zeros(0, np.int64)
    for _ in range(tries):
        if not len(order):
            order = np.argsort(rng.random(len(formula)))
        part, order = order[0], order[1:]
        if part < len(formula):
            changed, gain = _best_move(formula, values, part, objective, False, rng)
            if gain > 1e-9:
                formula, values, total = changed, _values(changed, objective.binned), total + gain
    return formula, total


@njit(cache=True, nogil=True)
def lengthen(
    formula: Formula, part: int, objective: Objective, rng: Generator
) -> tuple[Formula, float]:
    """Join the best literal to a part, whether or not it pays."""
    return _best_move(formula, _values(formula, objective.binned), part, objective, True, rng)


@njit(cache=True, nogil=True)
def best_literal(objective: Objective, rng: Generator) -> Formula:
    """The formula of one literal that earns the most."""
    rows, payoffs, binned, prices = objective
    nothing, start = np.zeros((1, len(rows)), np.uint64), np.zeros(1, np.int64)
    sums, totals = _flip_sums(rows, nothing[0], nothing[0], payoffs, binned, rng)
    start[0] = _best_literal(OR, sums, totals, prices.literals * np.float32(prices.penalty))[0]
    return start


@njit(cache=True, nogil=True)
def refine(formula: Formula, objective: Objective, perturbations: int, rng: Generator) -> Formula:
    """Improve about half of the parts. Then perturb: force in literals, and keep them if they win.

    That crosses the plateaus where only two new literals together would help.
    """
    formula = improve(formula, objective, (len(formula) + 3) // 2, rng)[0]
    for _ in range(perturbations):
        longer, first_gain = lengthen(formula, rng.integers(0, len(formula)), objective, rng)
        if len(longer) > len(formula):
            added = np.argmax(np.append(longer[: len(formula)] != formula, True))
            again, second_gain = lengthen(longer, added, objective, rng)
            again, third_gain = improve(again, objective, min(len(again), 4), rng)
            if first_gain > 0 and second_gain + third_gain <= 0:
                formula = longer
            elif first_gain + second_gain + third_gain > 0:
                formula = again
    return formula
