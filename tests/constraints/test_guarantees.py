"""Rules and directions at build time. Hand-made circuits stand in for a learner's."""

import random
from collections import Counter
from dataclasses import replace
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest

from examples.patients import patients
from hdlgen.circuit import Builder, ClassOutput, Thresholds, ValueOutput
from hdlgen.circuit.monotone import Monotone
from hdlgen.constraints.guarantees import Guarantees
from hdlgen.constraints.overrides import with_rules
from hdlgen.data.dataset import Dataset
from hdlgen.data.encoders import fit_encoding
from hdlgen.errors import InputError
from hdlgen.flow.inputs import Inputs
from hdlgen.flow.options import BuildOptions
from hdlgen.flow.pipeline import build
from hdlgen.formal.language import parse_rule
from hdlgen.learn.api import Learned
from hdlgen.search.budget import OverBudgetError
from tests.formal.random_designs import random_condition, random_design

TABLE = patients()
OUTPUT = ClassOutput(("home", "admit"))
DATA = Dataset(TABLE.drop(columns="outcome"), (TABLE.outcome == "admit").to_numpy(int), OUTPUT)


def by_threshold(column="age", value=65):
    """A coarse circuit with no flag ports."""
    builder = Builder(fit_encoding(DATA.features, bits=4, flagged=()))
    tested = builder.encoding.column(column)
    wires = builder.add("old", Thresholds((tested.code(value),)), [builder.encoding.wires[column]])
    return Learned(builder.finish("rules", wires[0], OUTPUT))


@pytest.fixture
def learner(monkeypatch):
    """Learns age when constrained, and urea when free."""

    def learn(task, _):
        directions = task.monotone
        assert directions in ((), (Monotone("age", True, 1),))
        return by_threshold() if directions else by_threshold("urea", 8)

    monkeypatch.setattr("hdlgen.flow.pipeline.learn", learn)


def test_overrides_take_every_raw_value_that_a_rule_applies_to():
    rng, seen = random.Random(0), Counter()
    for each in [random_design(seed) for seed in range(20) for _ in range(3)]:
        text, truth = random_condition(rng, each)
        circuit = each.design.circuit
        ruled = with_rules(circuit, [parse_rule(f"{text} => high", each.encoding, circuit.output)])
        forced, applies = ruled.evaluate(each.codes) == 2, np.asarray(truth(each.rows))
        assert forced[applies].all(), text
        if (
            text.count("urea") <= 1
            and text.count("count") <= 1
            and "=" not in text.replace(">=", "").replace("<=", "")
        ):
            shares_a_code = pd.Series(applies).groupby(list(each.codes.T)).transform("any")
            assert (forced == shares_a_code).all(), text
            seen["exact"] += 1
    assert seen["exact"] > 10


def test_rules_hold_inside_steps_beyond_ports_and_for_missing_cells(monkeypatch):
    monkeypatch.setattr("hdlgen.flow.pipeline.learn", lambda *_: by_threshold())
    never = "sex not in (female, male)"
    rules = (f"urea > 9.3 or urea > 500 or {never} => admit", "not haemoglobin >= 11 => admit")
    built = build(Inputs(DATA), BuildOptions(rules=rules))
    assert built.circuit.encoding.column("haemoglobin").flag
    assert not built.circuit.encoding.column("urea").flag
    young = {"age": 20, "sex": "male", "urea": 3.0, "systolic": 120, "haemoglobin": 15.0}
    changes = [{}, {"urea": 9.3001}, {"urea": 1e6}, {"haemoglobin": None}, {"haemoglobin": 10.99}]
    answers = built.circuit.predict(pd.DataFrame([young | change for change in changes]))
    assert list(answers) == ["home", "admit", "admit", "admit", "admit"]
    assert [proof["status"] for proof in built.summary["guarantees"]] == ["proved", "proved"]
    cost = built.summary["costs"]["rules"]
    assert cost["without"]["accuracy"] == np.mean((TABLE.age >= 65) == DATA.targets)
    assert cost["with"]["accuracy"] == built.summary["circuit"]["accuracy"]
    assert cost["without"]["ands"] < cost["with"]["ands"] == built.summary["ands"]
    with pytest.raises(InputError, match="nothing fits"):
        options = BuildOptions(rules=rules, max_gates=cost["without"]["ands"])
        build(Inputs(DATA), options)


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        (
            ["age > 70 => admit", "sex == male => home"],
            r"contradict each other.*age = [789]\d, sex = male",
        ),
        (["age > 70 and age < 60 => admit"], "can never hold"),
        (["agee > 70 => admit"], "did you mean 'age'"),
        (["age < 30 => admit", "age > 80 => home"], "contradict monotone"),
        (
            ["haemoglobin is missing => admit", "not haemoglobin > 0 => home"],
            "haemoglobin = missing",
        ),
    ],
)
def test_mistakes_are_refused_before_learning(rules, message):
    with pytest.raises(InputError, match=message):
        Guarantees(DATA, rules, ["age:up:admit"], 100)


def test_rules_that_share_a_step_are_refused():
    def applied(*rules):
        return Guarantees(DATA, rules, [], 100).apply(by_threshold().circuit)

    with pytest.raises(InputError, match="same codes"):
        applied("urea > 9.3 => admit", "urea <= 9.3 => home")
    circuit = applied("age > 30 => admit", "age <= 30 => home")
    assert list(circuit.predict(DATA.features) == "admit") == list(TABLE.age > 30)


@pytest.mark.usefixtures("learner")
def test_monotone_is_proved_and_costed():
    options = BuildOptions(monotone=("age:up:admit",))
    summary = build(Inputs(DATA), options).summary
    assert summary["guarantees"][0]["status"] == "proved"
    cost = summary["costs"]["monotone"]
    assert cost["without"]["accuracy"] == np.mean((TABLE.urea >= 8) == DATA.targets)
    with pytest.raises(InputError, match="does not hold once the rules overrule"):
        build(Inputs(DATA), replace(options, rules=("age < 30 => admit",)))


def test_a_monotone_build_stands_when_no_free_one_fits(caplog, monkeypatch):
    def learn(task, _):
        if not task.monotone:
            raise OverBudgetError(task.budget, 30)
        return by_threshold()

    monkeypatch.setattr("hdlgen.flow.pipeline.learn", learn)
    built = build(Inputs(DATA), BuildOptions(max_gates=20, monotone=("age:up:admit",)))
    assert built.circuit == by_threshold().circuit
    assert "monotone" not in built.summary.get("costs", {})
    assert "its cost is not reported" in caplog.text


def test_monotone_is_refused_where_it_cannot_be_learned():
    options = BuildOptions(method="tsetlin", monotone=("age:up:admit",))
    with pytest.raises(InputError, match="does not take monotone"):
        build(Inputs(DATA), options)
    with pytest.raises(InputError, match="trained already"):
        build(Inputs(DATA, model=Mock()), options)
    with pytest.raises(InputError, match=r"^monotone needs classes"):
        build(Inputs(replace(DATA, output=ValueOutput())), BuildOptions(monotone=("age:up",)))
