"""The compiled formula search, against plain evaluation and brute force."""

import numpy as np
import pytest

from hdlgen.circuit import Builder, ClassOutput
from hdlgen.circuit.cost import ANDS
from hdlgen.learn.rules.formula import AND, OR, XOR, Objective, best_literal, cost, improve, refine
from hdlgen.learn.rules.gates import formula_wires
from hdlgen.learn.rules.parities import best_parity
from hdlgen.learn.rules.problem import RuleProblem
from tests.learn.rules.datasets import dataset_of, mixed_table


def plainly(formula, problem):
    stack = []
    for token in formula:
        if token >= 0:
            port, code, equals = problem.candidates.tests[token >> 1]
            cells = problem.dataset.codes[:, port]
            stack.append((cells == code if equals else cells >= code) != bool(token & 1))
        else:
            one, other = stack.pop(), stack.pop()
            stack.append({AND: one & other, OR: one | other, XOR: one ^ other}[token])
    return stack[0]


def random_formula(rng, tests, literals):
    if literals == 1:
        return [rng.integers(2 * tests)]
    left = rng.integers(1, literals)
    parts = [random_formula(rng, tests, size) for size in (left, literals - left)]
    return [*parts[0], *parts[1], rng.choice([AND, OR, XOR])]


@pytest.fixture(scope="module")
def problem():
    return RuleProblem(dataset_of(*mixed_table(0, rows=700)), ANDS, longest=8, xor=True)


def no_uses(problem):
    return np.zeros(len(problem.candidates), np.int64)


@pytest.mark.parametrize("seed", range(20))
def test_a_formula_means_the_same_in_the_search_and_in_gates(problem, seed):
    rng = np.random.default_rng(seed)
    formula = np.array(random_formula(rng, len(problem.candidates), rng.integers(1, 9)))
    builder = Builder(problem.dataset.encoding)
    ((wire, negated),) = formula_wires(builder, problem, [formula])
    gates = builder.finish("rules", wire, ClassOutput((0, 1))).evaluate(problem.dataset.codes)
    assert (problem.holds(formula) == plainly(formula, problem)).all()
    assert (gates ^ negated == plainly(formula, problem)).all()


@pytest.mark.parametrize("seed", range(5))
def test_the_best_literal_is_the_best_by_brute_force(problem, seed):
    rng = np.random.default_rng(seed)
    payoffs = (rng.choice([-1, 1], 700) * rng.uniform(0.5, 1, 700)).astype(np.float32)
    prices = problem.prices(no_uses(problem), 0.7, np.inf)
    worths = [
        payoffs @ plainly([literal], problem) - 0.7 * prices.literals[literal]
        for literal in range(2 * len(problem.candidates))
    ]
    (found,) = best_literal(Objective(problem.all_rows, payoffs, problem.binned, prices), rng)
    assert worths[found] == pytest.approx(max(worths), abs=1e-3)


@pytest.mark.parametrize("seed", range(10))
def test_the_gain_is_real_and_the_limits_hold(problem, seed):
    rng = np.random.default_rng(seed)
    wanted = plainly(random_formula(rng, len(problem.candidates), 5), problem)
    payoffs = (2 * wanted - 1 + rng.normal(0, 0.5, 700)).astype(np.float32)
    prices, start = problem.prices(no_uses(problem), 0.3, 25), np.array([0])

    def worth(formula):
        return payoffs @ plainly(formula, problem) - 0.3 * cost(formula, prices)

    better, gain = improve(
        start, Objective(problem.all_rows, payoffs, problem.binned, prices), 30, rng
    )
    best = refine(better, Objective(problem.all_rows, payoffs, problem.binned, prices), 5, rng)
    assert gain == pytest.approx(worth(better) - worth(start), abs=1e-2)
    assert worth(best) >= worth(better) - 1e-3 >= worth(start) - 2e-3
    assert cost(best, prices) <= 25 and (best >= 0).sum() <= 8


def test_a_hidden_parity_is_found():
    rng = np.random.default_rng(0)
    bits = rng.integers(0, 2, (2000, 60))
    labels = bits[:, 7] ^ bits[:, 31] ^ bits[:, 58]
    problem = RuleProblem(dataset_of(bits, labels), ANDS, longest=8, xor=True)
    formula = best_parity(problem.binned, (2 * labels - 1).astype(np.float32), rng)
    assert (plainly(formula, problem) == labels).all()
