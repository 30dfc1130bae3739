"""A reader who follows the printed scorecard by hand reaches the circuit's own decision."""

import re

import numpy as np
import pandas as pd
import pytest

from hdlgen.circuit import Builder, ClassOutput, Requantise, WeightedSums
from hdlgen.circuit.cost import ANDS
from hdlgen.circuit.scorecards import scorecard
from hdlgen.data.encoders import fit_encoding
from hdlgen.learn.rules.formula import AND
from hdlgen.learn.rules.gates import scorecard_circuit
from hdlgen.learn.rules.path import RegularisationPath
from hdlgen.learn.rules.problem import RuleProblem
from hdlgen.learn.rules.scorecard import Scorecard
from hdlgen.learn.rules.terms import Term
from hdlgen.learn.rules.tree import DecisionTree
from tests.learn.rules.datasets import dataset_of, mixed_table


def holds(phrase, cells):
    python = re.sub(r"(\w+) is missing", r"\1_missing", phrase)
    python = re.sub(r"(\w+) is not missing", r"(not \1_missing)", python)
    python = re.sub(r"is not (\w+)", r"!= '\1'", python)
    python = re.sub(r"is (\w+)", r"== '\1'", python).replace(" = ", " == ")
    return eval(python, {}, cells)


def times(phrase, cells):
    if counted := re.fullmatch(
        r"for each full (\S+) of (\w+) above (\S+), at most (\d+) times", phrase
    ):
        step, name, start, most = counted.groups()
        return np.clip((cells[name] - float(start)) // float(step), 0, int(most))
    return holds(phrase.removeprefix("if "), cells)


def by_points(lines, cells):
    if needed := re.search(r"add up to (-?\d+) or more", lines[0]):
        terms = (line.split(maxsplit=1) for line in lines[1:])
        return int(
            sum(int(points) * times(phrase, cells) for points, phrase in terms) >= int(needed[1])
        )
    totals = np.array(re.findall(r"\d+ (\d+)", lines[1]), float)
    for line in lines[2:]:
        votes, phrase = re.fullmatch(r"  (.*?) ((?:if|for each) .*)", line).groups()
        for points, index in re.findall(r"([+-]\d+) for (\d+)", votes):
            totals[int(index)] += int(points) * times(phrase, cells)
    return totals.argmax()


def by_branches(lines, cells):
    depth = 2
    for line in lines[1:]:
        indent, condition, answer = re.fullmatch(
            r"( *)(?:else:|(?:else )?if (.*):) ?(.*)", line
        ).groups()
        if len(indent) == depth and (condition is None or holds(condition, cells)):
            if answer:
                return int(answer)
            depth += 2
    raise AssertionError("the tree gave no answer")


@pytest.mark.slow
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    ("search", "by_hand"), [(Scorecard, by_points), (DecisionTree, by_branches)]
)
def test_the_printed_lines_give_the_circuits_decision(search, by_hand, classes):
    table, labels = mixed_table(2)
    problem = RuleProblem(dataset_of(table, labels.clip(0, classes - 1)), ANDS, longest=8)
    circuit = RegularisationPath(search(problem, seed=0)).within(300)
    lines, fills = scorecard(circuit), {}
    if lines[-1].startswith("In comparisons"):
        fills = {name: float(value) for name, value in re.findall(r"(x\d) (\d+)", lines.pop())}
    rows = mixed_table(3, rows=300)[0].add_prefix("x")
    cells = rows.fillna(fills).assign(x4_missing=pd.isna(rows.x4)).to_dict("records")
    assert len(lines) > 8
    assert [by_hand(lines, row) for row in cells] == circuit.predict(rows).tolist()


def test_a_columns_top_bits_read_as_steps():
    table = pd.DataFrame({"x0": np.arange(0, 30, 0.25), "x1": np.arange(120) * 7 % 100})
    builder = Builder(fit_encoding(table))
    steps = builder.add("steps", Requantise((4, 3), (1, 0), (6, 7)), [0, 1])
    score = builder.add("scores", WeightedSums.dense([[3, -2]], [-4]), steps)
    circuit = builder.finish("compact", builder.decide(score), ClassOutput((0, 1)))
    lines = scorecard(circuit)
    assert lines[1] == "    +3  for each full 3.2 of x0 above 3.2, at most 5 times"
    rows = table + 0.01
    assert [by_points(lines, row) for row in rows.to_dict("records")] == list(circuit.predict(rows))


def test_a_term_in_two_orders_is_printed_once():
    table = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
    problem = RuleProblem(dataset_of(table, table.all(axis=1)), ANDS, longest=2)
    terms = [Term(np.array([*tests, AND]), np.array([0, 1])) for tests in ((0, 2), (2, 0))]
    circuit = scorecard_circuit(problem, terms, np.array([0, -1]))
    assert len(scorecard(circuit)) == 2
    assert circuit.evaluate(table).tolist() == [0, 0, 0, 1]
