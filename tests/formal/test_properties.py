"""Every kind of verdict against brute force over raw values."""

import random
from collections import Counter
from itertools import product

import numpy as np
import pandas as pd
import pytest
from msgspec.structs import replace

from hdlgen.circuit import CategoryColumn, Encoding, NumberColumn
from hdlgen.circuit.monotone import Monotone
from hdlgen.errors import InputError, UndecidedError
from hdlgen.formal.equivalence import verify_equal
from hdlgen.formal.independence import verify_ignores
from hdlgen.formal.language import parse_rule
from hdlgen.formal.monotonicity import verify_monotone
from hdlgen.formal.robustness import parse_errors, verify_robust
from hdlgen.formal.rules import verify_rule
from hdlgen.formal.search import Search
from hdlgen.synth.abc import optimise
from tests.formal.random_designs import (
    CLASSES,
    RAW,
    SECONDS,
    design_of,
    random_condition,
    random_design,
)

SEEDS = range(20)


@pytest.fixture(params=["with simulation", "by the solver alone"])
def _either_way(request, monkeypatch):
    """In so small a design, simulation would find nearly every counterexample first."""
    if request.param == "by the solver alone":
        monkeypatch.setattr(Search, "scatter", lambda search, *_: search.sample(0))
        monkeypatch.setattr("hdlgen.formal.monotonicity._Step.fails_in_simulation", lambda _: False)
        monkeypatch.setattr("hdlgen.formal.robustness.SAMPLING_ROUNDS", 0)


def rule_verdict(design, text):
    rule = parse_rule(text, design.circuit.encoding, design.circuit.output)
    return verify_rule(design, rule, SECONDS)


def status_of(truth):
    return "proved" if truth else "refuted"


@pytest.mark.slow
@pytest.mark.usefixtures("_either_way")
def test_rules():
    rng, seen = random.Random(0), Counter()
    for each in [random_design(seed) for seed in SEEDS for _ in range(8)]:
        text, truth = random_condition(rng, each)
        answers = each.answers[truth(each.rows)]
        wanted = np.bincount(answers, minlength=1).argmax()
        verdict = rule_verdict(each.design, f"{text} => {CLASSES[wanted]}")
        expected = status_of((answers == wanted).all()) if len(answers) else "unknown"
        assert (verdict.status, verdict.vacuous) == (expected, not len(answers)), text
        for row in verdict.counterexample:
            assert truth(pd.DataFrame([row])).all() and each.answer(row) != wanted
        seen[expected] += 1
    assert min(seen[status] for status in ("proved", "refuted", "unknown")) >= 3


@pytest.mark.usefixtures("_either_way")
@pytest.mark.parametrize("most_steps", [0, 100])
def test_monotonicity(most_steps, monkeypatch):
    monkeypatch.setattr("hdlgen.formal.monotonicity.MOST_STEPS", most_steps)
    rng, seen = random.Random(1), Counter()
    for each in [random_design(seed) for seed in SEEDS for _ in range(4)]:
        axis, up, kept = rng.choice([0, 1, 1, 3]), rng.random() < 0.5, rng.choice([None, 0, 1, 2])
        name, values = list(each.values.items())[axis]
        present = np.moveaxis(each.cube, axis, 0)[: len(values) - (None in values)]
        ranks = (present if kept is None else 1 * (present == kept))[:: 1 if up else -1]
        verdict = verify_monotone(each.design, Monotone(name, up, kept), SECONDS)
        assert verdict.status == status_of((np.diff(ranks, axis=0) >= 0).all())
        if verdict.counterexample:
            before, after = verdict.counterexample
            assert before | {name: after[name]} == after and (after[name] > before[name]) == up
            first, second = each.answer(before), each.answer(after)
            assert first > second if kept is None else first == kept != second
        seen[verdict.status] += 1
    assert min(seen["proved"], seen["refuted"]) >= 10


@pytest.mark.usefixtures("_either_way")
def test_independence():
    seen = Counter()
    for each in map(random_design, SEEDS):
        for axis, name in enumerate(each.values):
            verdict = verify_ignores(each.design, name, SECONDS)
            assert verdict.status == status_of(not np.ptp(each.cube, axis=axis).any())
            if verdict.counterexample:
                one, other = verdict.counterexample
                assert one | {name: other[name]} == other
                assert each.answer(one) != each.answer(other)
            seen[verdict.status] += 1
    assert min(seen["proved"], seen["refuted"]) >= 10


@pytest.mark.usefixtures("_either_way")
def test_robustness():
    seen = Counter()
    for seed in SEEDS:
        each = random_design(seed)
        urea, count = each.rows["blood urea"], each.rows["count"]
        chosen = each.rows[~(urea < -0.75) & ~(urea > 4)].sample(4, random_state=seed)
        fragile = []
        for at, row in chosen.iterrows():
            own = row["blood urea"]
            near = (urea.isna() if pd.isna(own) else (urea - own).abs() <= 0.375) & (
                (count - row["count"]).abs() <= 1
            )
            near &= each.rows.ward.fillna("").eq(each.rows.ward.fillna("")[at])
            near &= each.rows.smoker == row.smoker
            fragile += [at] * bool((each.answers[near] != each.answers[at]).any())
        errors = parse_errors(["count=1", "blood urea=0.375"], each.encoding)
        verdict = verify_robust(each.design, chosen, errors, SECONDS)
        assert (verdict.status, verdict.details["fragile_rows"]) == (
            status_of(not fragile),
            fragile,
        )
        if fragile:
            before, after = verdict.counterexample
            assert each.answer(before) != each.answer(after)
            assert abs((before["blood urea"] or 0) - (after["blood urea"] or 0)) <= 0.375
            assert abs(before["count"] - after["count"]) <= 1
        seen[verdict.status] += 1
    assert min(seen["proved"], seen["refuted"]) >= 3


@pytest.mark.usefixtures("_either_way")
def test_random_circuits_differ_on_the_row_shown():
    for one, other in ((random_design(seed), random_design(seed + 1)) for seed in SEEDS[:-1]):
        (row,) = verify_equal(one.design, other.design, "other", SECONDS).counterexample
        assert one.answer(row) != other.answer(row)


def test_two_errors_for_one_column_are_refused():
    for texts in (["1%", "5%"], ["count=1", "count=2%"]):
        with pytest.raises(InputError, match="two errors"):
            parse_errors(texts, random_design(0).encoding)


def test_abc_proves_what_the_solver_gives_up_on_and_nothing_false(monkeypatch):
    def give_up(*_, **__):
        raise UndecidedError

    monkeypatch.setattr(Search, "scatter", lambda search, *_: search.sample(0))
    monkeypatch.setattr(Search, "solve", give_up)
    design = random_design(3).design
    restructured = type(design)(design.circuit, optimise(design.aig))
    assert verify_equal(design, restructured, "other", SECONDS).status == "proved"
    assert verify_equal(design, random_design(4).design, "other", SECONDS).status == "unknown"


def test_equality_across_encodings():
    """One threshold and one ward, on different scales, category orders and class orders."""
    rng, seen, names = random.Random(2), Counter(), ["blood urea", "ward"]

    def build(threshold):
        step, offset, low, high = rng.choice([(0.5, 1, 0, 5), (0.25, 0.5, 0, 15), (0.5, 1, -2, 7)])
        scale = {"step": step, "offset": offset, "low": low, "high": high}
        rounding = rng.choice(["down", "toward_zero"])
        flag = rng.choice([None] * 5 + ["gap"])
        urea = NumberColumn(name="blood urea", port="u", seen=(1, 3), rounding=rounding, **scale)
        urea = replace(urea, fill=urea.code(1), flag=flag)
        wards, flipped = tuple(rng.sample(["east", "north", "west"], 3)), rng.random() < 0.5
        ward = CategoryColumn(name="ward", port="w", categories=wards)
        ward = replace(ward, fill=wards.index(rng.choice(["east"] * 9 + ["west"])))

        def gates(logic, words):
            high = words[0].at_least(urea.code(threshold))
            return [logic.both(high, words[-1].equals(wards.index("west"))) ^ flipped]

        return design_of(Encoding((urea, ward)), gates, ("no", "yes")[:: -1 if flipped else 1])

    rows = pd.DataFrame(product(*([*RAW[name], None] for name in names)), columns=names)
    for _ in range(40):
        pair = [build(rng.choice([2, 2, 2, 2.25, 0.5])) for _ in range(2)]
        one, other = (s.circuit.output.decode(s.runner.on_rows(rows)) for s in pair)
        verdict = verify_equal(*pair, "other", SECONDS)
        assert verdict.status == status_of((one == other).all())
        seen[verdict.status] += 1
    assert min(seen["proved"], seen["refuted"]) >= 5


def from_eight(fill, *missing, whole=True):
    x = NumberColumn(name="x", port="x", low=0, high=15, fill=fill, seen=(0, 15), whole=whole)
    encoding = Encoding((x,), missing=missing)
    return design_of(encoding, lambda _, words: [words[0].at_least(8)], ("no", "yes"))


def differing_rows(one, other):
    verdict = verify_equal(one, other, "other", SECONDS)
    assert verdict.status == status_of(not verdict.counterexample)
    return verdict.counterexample


def test_equality_covers_a_missing_cell_that_neither_build_sees():
    assert differing_rows(from_eight(2), from_eight(12)) == [{"x": None}]
    assert differing_rows(from_eight(2), from_eight(3)) == []


@pytest.mark.parametrize("whole", [True, False])
@pytest.mark.parametrize("value", [0, 3, -999])
def test_equality_covers_a_sentinel_of_one_build(value, whole):
    plain, marked = from_eight(12, whole=whole), from_eight(12, str(value), "inf", whole=whole)
    assert differing_rows(plain, marked) == differing_rows(marked, plain) == [{"x": value}]
    assert differing_rows(marked, marked) == []
    assert differing_rows(marked, from_eight(12, f"x={value}", whole=whole)) == []


def test_a_sentinel_is_a_counterexample_only_where_no_other_value_is():
    design = from_eight(12, "0", "6")
    assert rule_verdict(design, "x <= 0 => yes").counterexample == [{"x": 0}]
    assert rule_verdict(design, "x == 6 => yes").counterexample == [{"x": 6}]
    assert rule_verdict(design, "x in (6, 7) => yes").counterexample == [{"x": 7}]


def test_equality_reads_categories_as_each_build_does():
    def east(*wards, missing=()):
        ward = CategoryColumn(name="ward", port="ward", categories=wards, fill=1)
        encoding = Encoding((ward,), missing=missing)
        return design_of(encoding, lambda _, words: [words[0].equals(0)], ("no", "yes"))

    assert differing_rows(east("east", "west"), east("East", "West")) == []
    marked = east("east", "west", missing=("east",))
    assert differing_rows(east("east", "west"), marked) == [{"ward": "east"}]


@pytest.mark.parametrize(
    ("condition", "status"),
    [
        ("urea >= 18.2", "proved"),
        ("urea > 18.2", "proved"),
        ("urea > 18.19999", "refuted"),
        ("urea > 1000", "proved"),
        ("smoker < -1e20", "refuted"),
        ("not urea < 18.2", "proved"),
        ("not urea < 18.2 or urea is missing", "refuted"),
        ("smoker != 0", "proved"),
        ("smoker != 1", "refuted"),
        ("urea > 18.21 and urea < 18.205", "unknown"),
        ("smoker > 0 and smoker < 1", "unknown"),
    ],
)
def test_edges_of_steps_and_ports(condition, status):
    urea = NumberColumn(
        name="urea", port="urea", low=0, high=255, step=0.1, offset=0.7, seen=(1, 25)
    )
    smoker = NumberColumn(name="smoker", port="smoker", low=0, high=1, seen=(0, 1), whole=True)

    def gates(logic, words):
        return [logic.either(words[0].at_least(urea.code(18.2)), words[1].bits[0])]

    design = design_of(Encoding((urea, smoker)), gates, ("home", "admit"))
    assert rule_verdict(design, f"{condition} => admit").status == status
    assert rule_verdict(design, "urea < 18.2 and smoker == 0 => home").status == "proved"
    (row,) = rule_verdict(design, "urea <= 18.2 and smoker == 0 => home").counterexample
    assert row == {"urea": 18.2, "smoker": 0}


def test_running_out_of_time_is_unknown():
    design = random_design(0).design
    rule = parse_rule("count > 0 => low", design.circuit.encoding, design.circuit.output)
    rows, errors = random_design(0).rows[:1], parse_errors(["0"], design.circuit.encoding)
    verdicts = [
        verify_rule(design, rule, 1e-9),
        verify_monotone(design, Monotone("count", True), 1e-9),
        verify_ignores(design, "count", 1e-9),
        verify_equal(design, design, "itself", 1e-9),
        verify_robust(design, rows, errors, 1e-9),
    ]
    assert {(verdict.status, verdict.vacuous) for verdict in verdicts} == {("unknown", False)}
