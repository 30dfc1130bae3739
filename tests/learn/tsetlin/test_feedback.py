"""The compiled trainer against a plain statement of the feedback rules."""

import numpy as np
import pytest

from hdlgen.learn.tsetlin import machine as machine_module
from hdlgen.learn.tsetlin.coalesced import CoalescedMachine, train_pool
from hdlgen.learn.tsetlin.feedback import NOISE_WORDS, Scratch, noise_words, train_bank
from hdlgen.learn.tsetlin.machine import Machine
from hdlgen.learn.tsetlin.patches import Geometry
from hdlgen.learn.tsetlin.settings import Settings


def draw(key, index):
    """SplitMix64. The plain trainer takes its chances from the same stream as the fast one."""
    mixed = (key + (index + 1) * 0x9E3779B97F4A7C15) % 2**64
    mixed = (mixed ^ mixed >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    mixed = (mixed ^ mixed >> 27) * 0x94D049BB133111EB % 2**64
    return mixed ^ mixed >> 31


def one_in_s(noise, luck, features):
    """For each literal, an event of probability 1/s."""
    words = noise[luck % NOISE_WORDS :][: 2 * -(-features // 64)]
    bits = np.unpackbits(words.view(np.uint8), bitorder="little").reshape(-1, 64)
    return np.roll(bits, -(luck >> 16) % 64, axis=1).reshape(2, -1)[:, :features].T.ravel() == 1


def patch_literals(row, shape):
    """The literals of every patch: its bits, a thermometer of its place, and their negations."""
    image = row.reshape(shape.height, shape.width, shape.channels)
    patches = np.array(
        [
            np.concatenate(
                [
                    image[top : top + shape.patch_height, left : left + shape.patch_width].ravel(),
                    top > np.arange(shape.rows - 1),
                    left > np.arange(shape.columns - 1),
                ]
            )
            for top in range(shape.rows)
            for left in range(shape.columns)
        ]
    )
    return np.stack([patches, ~patches], axis=2).reshape(len(patches), -1)


def plain_training(settings, shape, rows, goals, signs, regression, key, noise):
    counters, weights = np.full((len(signs), 2 * shape.features), 127), np.ones(len(signs), int)
    margin = settings.threshold
    for step, (row, goal) in enumerate(zip(rows, goals, strict=True)):
        patches = patch_literals(row, shape)
        matches = [patches[patches[:, clause >= 128].all(axis=1)] for clause in counters]
        vote = np.clip((signs * weights) @ [len(m) > 0 for m in matches], -margin, margin)
        if regression:
            chance, wanted = ((vote - goal) / margin) ** 2, np.sign(goal - vote)
        else:
            chance, wanted = (margin - np.sign(goal) * vote) / (2 * margin), np.sign(goal)
        for index, clause in enumerate(counters):
            luck, true = draw(draw(key, step), index), len(matches[index]) > 0
            if luck >> 32 >= int(chance * 2**32):
                continue
            type_i = signs[index] == wanted
            if true and settings.weighted:
                weights[index] = max(1, weights[index] + (1 if type_i else -1))
            plain_feedback(settings, clause, type_i, matches[index], luck, noise)
    return counters, signs * weights


def plain_feedback(settings, clause, type_i, matches, luck, noise):
    rare, true = one_in_s(noise, luck, len(clause) // 2), len(matches) > 0
    literals = matches[draw(luck, 0) % len(matches)] if true else None
    if type_i and true and (clause >= 128).sum() <= (settings.literal_budget or np.inf):  # Type Ia
        clause += literals & (settings.boost | ~rare)
        clause -= ~literals & rare
    elif type_i:  # Type Ib
        clause -= rare
    elif true:  # Type II
        clause += ~literals
    np.clip(clause, 0, 255, out=clause)


def plain_coalesced_training(settings, shape, rows, targets, weights, key, noise):
    counters, margin = np.full((settings.clauses, 2 * shape.features), 127), settings.threshold
    for step, (row, target) in enumerate(zip(rows, targets, strict=True)):
        patches = patch_literals(row, shape)
        true = [patches[:, clause >= 128].all(axis=1).any() for clause in counters]
        votes = np.clip(weights @ true, -margin, margin)
        tickets = np.repeat(np.arange(len(votes)), votes + margin)
        tickets = tickets[tickets != target]
        rivals = [(tickets[draw(key, 3 * step + 2) % len(tickets)], -1)] if len(tickets) else []
        for turn, (label, sign) in enumerate([(target, 1), *rivals]):
            for index, clause in enumerate(counters):
                luck = draw(draw(key, 3 * step + turn), index)
                if luck >> 32 < int((margin - sign * votes[label]) / (2 * margin) * 2**32):
                    matches = patches[patches[:, clause >= 128].all(axis=1)]
                    type_i = (weights[label, index] >= 0) == (sign > 0)
                    weights[label, index] += sign * bool(len(matches))
                    plain_feedback(settings, clause, type_i, matches, luck, noise)
    return counters, weights


SHAPES = {
    "one bit": Geometry.flat(1),
    "one full word": Geometry.flat(64),
    "several words": Geometry.flat(150),
    "patches": Geometry(6, 5, 2, 3, 2),
    "patch as wide as the image": Geometry(5, 4, 1, 2, 4),
    "over 512 places and 64 columns": Geometry(9, 70, 1, 2, 3),
}


@pytest.mark.parametrize("shape", SHAPES.values(), ids=SHAPES)
@pytest.mark.parametrize(
    ("settings", "regression"),
    [
        (Settings(6, 3, 3.9, 3), False),
        (Settings(6, 40, 1.5, None, weighted=True, boost=False), False),
        (Settings(5, 12, 2, 4, weighted=True), True),
    ],
)
def test_fast_trainer_follows_the_plain_rules_exactly(shape, settings, regression):
    rng, steps = np.random.default_rng(1), 25 if shape.width > 64 else 120
    rows = rng.random((steps, shape.height * shape.width * shape.channels)) < 0.3
    margin = settings.threshold
    goals = rng.integers(margin + 1, size=steps) if regression else (2 * rows[:, 0] - 1) * margin
    machine = Machine(settings, shape, None if regression else 2, seed=0)
    bank, rules, scratch = machine.banks[0], machine.rules, Scratch.blank(settings.clauses, shape)
    signs = bank.weights.copy()
    train_bank(bank, rules, shape, shape.pack(rows), np.arange(steps), goals, np.uint64(7), scratch)
    counters, weights = plain_training(
        settings, shape, rows, goals, signs, regression, 7, rules.noise
    )
    assert (counters != 127).any()
    assert np.array_equal(machine.counters(0), counters)
    assert np.array_equal(bank.weights, weights)
    assert np.array_equal(bank.lengths, (counters >= 128).sum(axis=1))


@pytest.mark.parametrize(
    "shape", [SHAPES["several words"], SHAPES["patches"]], ids=["flat", "slid"]
)
def test_the_coalesced_trainer_follows_the_plain_rules_exactly(shape):
    rng, settings = np.random.default_rng(1), Settings(7, 6, 3, 4, coalesced=True)
    rows = rng.random((120, shape.height * shape.width * shape.channels)) < 0.3
    targets, machine = rows[:, :2].sum(axis=1), CoalescedMachine(settings, shape, 3, seed=0)
    expected = plain_coalesced_training(
        settings, shape, rows, targets, machine.weights.copy(), 7, machine.rules.noise
    )
    model = machine.banks[0], machine.weights, machine.rules, shape
    scratch = Scratch.blank(7, shape), np.zeros(3, np.int64)
    train_pool(*model, shape.pack(rows), np.arange(120), targets, np.uint64(7), *scratch)
    assert (expected[0] >= 128).any()
    assert np.array_equal(machine.counters(0), expected[0])
    assert np.array_equal(machine.weights, expected[1])


def test_a_refit_keeps_the_clauses_and_narrows_the_weights():
    shape, table, targets = parity_rows()
    machine = CoalescedMachine(Settings(31, 60, 4, 4, coalesced=True), shape, 3, seed=0)
    machine.train(packed := shape.pack(table), targets, 20)
    clauses = machine.clauses(0)
    assert (machine.predict(packed) == targets).all() and machine.weights.max() > 3
    machine.refit(packed, targets, 3, balanced=False)
    assert (machine.predict(packed) == targets).all() and machine.clauses(0) == clauses
    assert machine.weights.min() >= -4 and machine.weights.max() <= 3


def test_counters_saturate_at_both_ends():
    shape = Geometry.flat(1)
    machine = Machine(Settings(2, 1000, 2), shape, 2, seed=0)
    machine.train(shape.pack(np.ones((2000, 1), bool)), np.zeros(2000, np.int64), epochs=1)
    assert machine.counters(0)[0].tolist() == [255, 0]


@pytest.mark.parametrize("specificity", [1, 3.9, 100])
def test_noise_has_one_bit_in_s(specificity):
    noise = noise_words(specificity, 10, np.random.default_rng(0))[:NOISE_WORDS]
    assert np.bitwise_count(noise).mean() / 64 == pytest.approx(1 / specificity, rel=1e-3)


def parity_rows(rows=600, bits=20):
    table = np.random.default_rng(0).random((rows, bits)) < 0.5
    return Geometry.flat(bits), table, table[:, :2].sum(axis=1)


def test_threads_change_nothing_and_seeds_do(monkeypatch):
    monkeypatch.setattr(machine_module, "WORK_AT_ONCE", 200_000)  # several parts to an epoch
    shape, table, targets = parity_rows()
    states = []
    for seed, threads in (0, 1), (0, 2), (0, 5), (1, 1):
        machine = Machine(Settings(10, 20, 4, 3, weighted=True), shape, 3, seed)
        machine.train(shape.pack(table), targets, 5, threads)
        states.append([(b.counters.tobytes(), b.weights.tobytes()) for b in machine.banks])
    assert states[0] == states[1] == states[2] != states[3]


def test_a_budget_shortens_clauses():
    shape, table, targets = parity_rows()
    means = []
    for budget in 1, 4, None:
        machine = Machine(Settings(40, 10, 20, budget), shape, 3, seed=0)
        machine.train(shape.pack(table), targets, 10)
        means.append(machine.lengths.mean())
    assert means == sorted(means)
    assert means[0] < means[2] / 2


def test_an_empty_clause_is_false_in_prediction():
    shape = Geometry.flat(3)
    machine = Machine(Settings(4, 4, 2), shape, None, seed=0)
    assert machine.predict(shape.pack(np.eye(3, dtype=bool))).tolist() == [0, 0, 0]
