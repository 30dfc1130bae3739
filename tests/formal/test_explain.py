"""Explanations against brute force over raw values, minimality included."""

import random

import numpy as np
import pandas as pd
import pytest

from hdlgen.circuit import CategoryColumn, Encoding, NumberColumn, TextColumn
from hdlgen.formal.explain import explain
from hdlgen.formal.nearest import Counterfactual
from tests.formal.random_designs import CLASSES, SECONDS, design_of, random_design

CASES = [(seed, random.Random(seed).sample(range(3456), 4)) for seed in range(20)]


def inside(cells, allowed):
    if "categories" in allowed:
        within = cells.isin(allowed["categories"])
    else:
        low, high = allowed["low"], allowed["high"]
        within = cells.between(-np.inf if low is None else low, np.inf if high is None else high)
    return (within | (cells.isna() & allowed["missing"])).to_numpy()


def widenings(cells, allowed):
    """Each smallest set of further cells."""
    outside = cells[~inside(cells, allowed)]
    values = sorted(outside.dropna().unique())
    if "low" in allowed:
        below = [v for v in values if allowed["low"] is not None and v < allowed["low"]]
        values = below[-1:] + values[len(below) :][:1]
    return [cells == value for value in values] + [cells.isna()] * bool(outside.isna().any())


@pytest.mark.parametrize(("seed", "positions"), CASES)
def test_a_reason_is_sufficient_minimal_and_widest(seed, positions):
    each = random_design(seed)
    gaps = np.flatnonzero(each.rows["blood urea"].isna())[5::40].tolist()
    for position in positions + gaps:
        found = explain(each.design, each.rows, position, SECONDS)
        wrong = each.answers != each.answers[position]
        assert found.prediction == CLASSES[each.answers[position]] and found.reason_is_minimal
        masks = {name: inside(each.rows[name], found.reason[name]) for name in found.reason}
        box = np.all([np.ones_like(wrong), *masks.values()], axis=0)
        assert box[position] and not (box & wrong).any()
        for name, allowed in found.reason.items():
            others = np.all([wrong, *(m for other, m in masks.items() if other != name)], axis=0)
            assert others.any()
            assert all((others & extra).any() for extra in widenings(each.rows[name], allowed))


@pytest.mark.parametrize("sweeps", [True, False])
def test_the_change_is_the_nearest(sweeps, monkeypatch):
    if not sweeps:
        monkeypatch.setattr(Counterfactual, "_sweep", lambda _: None)
    for each, position in (
        (random_design(seed), at) for seed, positions in CASES for at in positions[:2]
    ):
        fields = each.design.fields
        levels = fields.levels(each.rows)
        own, (lows, highs) = levels[position], np.array([field.trained for field in fields]).T
        present, wrong = levels > -100, each.answers != each.answers[position]

        def cost(levels, own=own, widths=highs - lows):
            measured = (levels > -100) & (own > -100) & [True, True, False, True]
            moves = np.where(measured, np.abs(levels - own) / widths, levels != own)
            return list(zip((levels != own).sum(axis=1), moves.max(axis=1), strict=True))

        reach = np.where(own > -100, own, lows)
        usual = (np.minimum(lows, reach) <= levels) & (levels <= np.maximum(highs, reach)) & present
        near = wrong & (usual | (levels == own)).all(axis=1)
        change = explain(each.design, each.rows, position, SECONDS).nearest_change
        assert (change is None) == (not wrong.any())
        if change:
            assert CLASSES[each.answer(change["row"])] == change["prediction"]
            best = min(cost(levels[near if near.any() else wrong]))
            assert cost(fields.levels(pd.DataFrame([change["row"]]))) == [best]


def test_controlling_inputs_are_the_bits_whose_flip_matters():
    for seed, (position, *_) in CASES:
        each, expected = random_design(seed), set()
        for wire, port in enumerate(each.encoding.ports):
            for bit in range(port.span.width):
                codes = each.codes[[position]].copy()
                codes[0, wire] ^= 1 << bit
                if each.design.runner.on_codes(codes)[0] != each.answers[position]:
                    expected.add(f"{port.name}[{bit}]")
        found = explain(each.design, each.rows, position, SECONDS).controlling_inputs
        assert {bit for bits in found.values() for bit in bits} == expected


def test_odd_cells_are_named_and_words_are_reasons():
    encoding = Encoding(
        (
            NumberColumn(name="urea", port="urea", low=0, high=63, step=0.1, seen=(0, 6)),
            NumberColumn(name="age", port="age", low=0, high=7, fill=2, seen=(0, 7), whole=True),
            CategoryColumn(name="ward", port="ward", categories=("a", "b"), other=2, flag="gap"),
            TextColumn(name="notes", words=("pain", "calm", "the"), word_ports=("p", "c", "t")),
        )
    )

    def gates(logic, words):
        signs = [words[0].at_least(30), words[1].at_most(4), words[2].equals(2)]
        return [logic.all_of([*signs, words[4].bits[0], words[5].bits[0] ^ 1])]

    rows = pd.DataFrame([{"urea": 99, "age": None, "ward": "z", "notes": "The pain!"}])
    found = explain(design_of(encoding, gates, ("home", "admit")), rows, 0, SECONDS)
    assert (found.missing, found.saturated, len(found.notes)) == (["age"], ["urea"], 3)
    assert found.reason == {
        "urea": {"low": 3, "high": None, "missing": False},
        "age": {"low": None, "high": 4, "missing": True},
        "ward": {"categories": ["z"], "missing": False},
        "notes": {"contains": ["pain"], "lacks": ["calm"], "missing": False},
    }
    assert found.nearest_change["changes"] == {"age": {"from": None, "to": 5}}


def test_out_of_time_the_reason_is_still_sufficient():
    each = random_design(1)
    found = explain(each.design, each.rows, 100, 1e-9)
    assert not found.reason_is_minimal and not found.change_is_nearest
    box = np.all([inside(each.rows[name], ends) for name, ends in found.reason.items()], axis=0)
    assert set(each.answers[box]) == {each.answers[100]}
