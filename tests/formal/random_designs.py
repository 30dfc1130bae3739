"""Seeded random circuits, small enough that every raw row can be simulated."""

import random
from functools import cache, cached_property
from itertools import product

import numpy as np
import pandas as pd

from hdlgen.circuit import Builder, CategoryColumn, ClassOutput, Encoding, NumberColumn
from hdlgen.formal.design import Design
from hdlgen.logic.building import AigBuilder
from hdlgen.logic.words import Word
from hdlgen.synth.ports import symbols

SECONDS = 600
CLASSES = ("low", "mid", "high")
WARDS = ("east", "north", "west")
# Thresholds in tests are multiples of 1/4, so multiples of 1/8 reach both sides of every one.
RAW = {
    "count": list(range(-5, 7)),
    "blood urea": [eighth / 8 for eighth in range(-10, 38)],
    "ward": list(WARDS),
    "smoker": [0, 1],
}


def random_encoding(rng):
    scale = rng.choice(
        [
            {"low": 0, "high": 5, "step": 0.5, "offset": 1.0, "seen": (1.25, 3.25)},
            {"low": -4, "high": 3, "step": 0.5, "offset": 2.0, "seen": (0.75, 3.25)}
            | {"rounding": "toward_zero"},
        ]
    )
    ward = rng.choice([{}, {"flag": "ward_missing"}, {"other": 3, "fill": 3}])
    flag = rng.choice([None, "urea_missing", "urea_missing"])
    return Encoding(
        (
            NumberColumn(name="count", port="count", low=-3, high=4, seen=(-2, 3), whole=True),
            NumberColumn(name="blood urea", port="urea", fill=2, flag=flag, **scale),
            CategoryColumn(name="ward", port="ward", categories=WARDS, **ward),
            NumberColumn(name="smoker", port="smoker", low=0, high=1, seen=(0, 1), whole=True),
        )
    )


def design_of(encoding, gates, classes=CLASSES):
    """`gates(logic, words)` gives the output bits. The model is a constant: only the AIG counts."""
    builder, logic = Builder(encoding), AigBuilder()
    circuit = builder.finish("rules", builder.constant(0), ClassOutput(classes, ordered=True))
    words = [
        Word(logic, [logic.new_input() for _ in range(port.span.width)], port.span.signed)
        for port in encoding.ports
    ]
    names = symbols(encoding.ports), symbols(circuit.output_ports)
    return Design(circuit, logic.finish(gates(logic, words), *names))


def _random_logic(seed):
    rng = random.Random(seed)
    encoding = random_encoding(rng)

    def gates(logic, words):
        def formula(depth):
            if depth:
                join = rng.choice([logic.both, logic.either] * 3 + [logic.differ])
                return join(formula(depth - 1), formula(rng.randrange(depth)))
            word, port = rng.choice(list(zip(words, encoding.ports, strict=True)))
            test = word.at_least(rng.randint(port.domain.low + 1, port.domain.high))
            return rng.choice([test, test, test ^ 1, rng.choice(word.bits)])

        high = formula(rng.randint(1, 3))
        return [logic.both(formula(rng.randint(1, 3)), high ^ 1), high]

    return design_of(encoding, gates)


class RandomDesign:
    """Every raw row of a design, and what simulating its AIG gives for each."""

    def __init__(self, design):
        self.design, self.encoding = design, design.circuit.encoding
        self.values = {
            column.name: RAW[column.name] + [None] * (bool(column.flag) or column.fill == 3)
            for column in self.encoding.columns
        }
        self.rows = pd.DataFrame(product(*self.values.values()), columns=list(self.values))
        self.answers = design.runner.on_rows(self.rows)
        self.cube = self.answers.reshape([len(values) for values in self.values.values()])

    @cached_property
    def codes(self):
        return self.encoding.encode(self.rows)

    def answer(self, row):
        return int(self.design.runner.on_rows(pd.DataFrame([row]))[0])

    def trained(self):
        inside = np.ones(len(self.rows), bool)
        for column in self.encoding.columns:
            cells = self.rows[column.name]
            known = cells.between(*column.seen) if hasattr(column, "seen") else cells.notna()
            inside &= known | (cells.isna() & bool(column.flag))
        return inside.to_numpy()


@cache
def random_design(seed):
    return RandomDesign(_random_logic(seed))


def random_condition(rng, case, depth=2):
    """A condition's text, and a function that gives its truth for a frame by pandas alone."""
    kind = rng.choice(["and", "and", "or", "not", "atom"]) if depth else "atom"
    if kind == "atom":
        return _random_atom(rng, case)
    (one, first), (other, second) = (random_condition(rng, case, depth - 1) for _ in range(2))
    if kind == "not":
        return f"not ({one})", lambda rows: ~first(rows)
    join = np.logical_and if kind == "and" else np.logical_or
    return f"({one}) {kind} ({other})", lambda rows: join(first(rows), second(rows))


def _random_atom(rng, case):
    name = rng.choice(["count", "blood urea", "blood urea", "ward"])
    if None in case.values[name] and rng.random() < 0.15:
        return f"{name} is missing", lambda rows: rows[name].isna()
    if name == "ward":
        ward = rng.choice(WARDS)
        if rng.random() < 0.5:
            return f"ward == {ward}", lambda rows: rows[name] == ward
        return f"ward != {ward}", lambda rows: rows[name].notna() & (rows[name] != ward)
    signs = {"<": "lt", "<=": "le", ">": "gt", ">=": "ge", "==": "eq", "!=": "ne"}
    sign = rng.choice(list(signs))
    number = rng.randint(-4, 17) / 4
    if name == "count":
        number = rng.randint(-2, 3) if sign in ("==", "!=") else rng.randint(-8, 10) / 2
    return (
        f"{name} {sign} {number}",
        lambda rows: rows[name].notna() & getattr(rows[name].astype(float), signs[sign])(number),
    )
