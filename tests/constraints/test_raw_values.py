"""A guarantee holds for every raw value that `predict` accepts."""

import operator

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

import hdlgen
from hdlgen.circuit import Builder, ClassOutput, Thresholds
from hdlgen.circuit.model_file import from_json, to_json
from hdlgen.constraints.exact_ports import with_exact_ports
from hdlgen.data.dataset import Dataset
from hdlgen.data.encoders import fit_encoding
from hdlgen.errors import InputError
from hdlgen.flow.importing import Imported
from hdlgen.flow.inputs import Inputs
from hdlgen.flow.options import BuildOptions
from hdlgen.flow.pipeline import build, search
from hdlgen.formal.conditions import Bound
from hdlgen.importers.labels import labelling
from hdlgen.importers.libraries import open_model
from hdlgen.learn.api import Learned
from tests.data.shapes import SHAPES

OUTPUT = ClassOutput(("home", "admit"))
SIGNS = {"<": "lt", "<=": "le", ">": "gt", ">=": "ge", "==": "eq", "!=": "ne"}


def meets(sign, values, constant):
    return getattr(operator, SIGNS[sign])(values, constant)


def around(constant, values):
    """Probes on both sides of a constant, from the next float to far beyond the data."""
    reach = np.concatenate([10.0 ** np.arange(-14, 3, 2) * (abs(constant) or 1), [0.5, 1]])
    nearest = [np.nextafter(constant, side) for side in (-np.inf, np.inf)]
    return np.concatenate([[constant], nearest, constant + reach, constant - reach, values])


def answers(circuit, values, **others):
    """Whether each value is admitted: 1 or 0, or NaN where it is refused."""
    try:
        return (circuit.predict(pd.DataFrame({"x": values, **others})) == "admit") * 1.0
    except InputError as error:
        assert "would misread" in str(error)
        if len(values) == 1:
            return np.array([np.nan])
        return np.concatenate([answers(circuit, h, **others) for h in np.array_split(values, 2)])


@pytest.fixture
def always_home(monkeypatch):
    """A learner that admits nobody, so that whoever is admitted was admitted by a rule."""

    def learn(task, _):
        rows = task.data.features
        builder = Builder(fit_encoding(rows, bits=10, ranges=task.ranges, edges=task.edges))
        return Learned(builder.finish("rules", builder.constant(0), OUTPUT))

    monkeypatch.setattr("hdlgen.flow.pipeline.learn", learn)


def ruled(table, *rules, **options):
    data = Dataset(table, np.arange(len(table)) % 2, OUTPUT)
    found = search(Inputs(data), BuildOptions(rules=rules, min_recall={}, **options))
    return found.constrain(found.learned.circuit)


@pytest.mark.usefixtures("always_home")
@pytest.mark.parametrize("shape", SHAPES)
def test_a_rule_is_exact_on_both_sides_of_its_constant(shape):
    rng = np.random.default_rng(list(SHAPES).index(shape))
    for sign, scale in zip(SIGNS, rng.permutation([1, 1, 1e-7, 1e-25, 1e5, 1e18]), strict=True):
        values = SHAPES[shape](rng, 200) * scale
        constant = float(f"{np.quantile(values, rng.uniform(0.2, 0.9)):.{rng.choice([3, 17])}g}")
        is_whole = bool((values % 1 == 0).all())
        constant = float(round(constant)) if is_whole and sign in ("==", "!=") else constant
        circuit = ruled(pd.DataFrame({"x": values}), f"x {sign} {constant!r} => admit")
        probes = around(constant, values)
        found, expected = (
            answers(from_json(to_json(circuit)), probes),
            meets(sign, probes, constant),
        )
        case = f"{sign} {constant!r} at {scale}"
        assert not (found[expected] == 0).any(), case
        # Small whole numbers reach their port unchanged, so only they are told apart there.
        told = probes % 1 == 0 if circuit.encoding.columns[0].is_whole else probes == probes
        assert (found[told] == expected[told]).all(), case


@pytest.mark.usefixtures("always_home")
@pytest.mark.parametrize("shape", ["whole", "tenths", "six decades"])
@pytest.mark.parametrize("condition", ["x > 1e9", "x >= 1e80", "x < -1e-9", "x <= -1e60", "x < 0"])
def test_a_constant_beyond_the_data_takes_none_of_it(shape, condition):
    values = np.abs(SHAPES[shape](np.random.default_rng(0), 200))
    values[0] = 0
    circuit = ruled(pd.DataFrame({"x": values}), f"{condition} => admit")
    _, sign, constant = condition.split()
    probes = around(float(constant), values)
    assert not answers(circuit, values).any()
    assert not (answers(circuit, probes)[meets(sign, probes, float(constant))] == 0).any()


WHOLE = pd.DataFrame({"x": np.arange(35.0, 42)})


@pytest.mark.usefixtures("always_home")
@pytest.mark.parametrize(
    ("condition", "refused"),
    [
        ("x > 38", [38.2, 38.5, 38.9]),
        ("not x <= 38", [38.2, 38.5, 38.9]),
        ("x != 38", [38 - 1e-9, 38.2, 38.5, 38.9]),
        ("x >= 38.5", [38.5, 38.9]),
        ("x < 38", [38 - 1e-9]),
        ("x >= 39 or x <= 36 or x == 38", []),
    ],
)
def test_only_the_fractions_that_would_break_a_rule_are_refused(condition, refused):
    circuit = ruled(WHOLE, f"{condition} => admit")
    probes = np.array([37.5, 38 - 1e-9, 38, 38.2, 38.5, 38.9, 39, 39.5])
    assert probes[np.isnan(answers(circuit, probes))].tolist() == refused
    assert circuit.encoding.encode(WHOLE)[:, 0].tolist() == WHOLE.x.tolist()


@pytest.mark.usefixtures("always_home")
def test_stated_steps_bits_blanks_and_unknown_categories():
    stepped = {"ranges": {"x": (35, 42, 0.1)}}
    assert answers(ruled(WHOLE, "x > 38 => admit", **stepped), [38, 38.01]).tolist() == [0, 1]
    assert ruled(WHOLE, "x >= 38.5 => admit", **stepped).encoding.columns[0].step == 0.1
    bits = ruled(pd.DataFrame({"x": [0.0, 1]}), "x != 0 => admit")
    np.testing.assert_equal(answers(bits, np.array([-1, 0, 0.5, 1, 2])), [np.nan, 0, np.nan, 1, 1])
    assert answers(ruled(WHOLE, "not x > 36 => admit"), [np.nan, 38]).tolist() == [1, 0]
    wards = pd.DataFrame({"x": ["east", "east", "west"]})
    assert np.isnan(answers(ruled(wards, "x != east => admit"), ["south"]))
    assert answers(ruled(wards, "not x == east => admit"), ["south"]) == 1


def test_a_rule_proved_after_the_build_states_its_limit(caplog):
    builder = Builder(fit_encoding(WHOLE.assign(urea=np.linspace(1.2, 40, 7).round(1))))
    cuts = (39, builder.encoding.columns[1].code(7.6))
    for wire, (rule, limit, row) in enumerate(
        [
            ("x > 38 => admit", "x above 38 and below 39", [38.5, 5]),
            ("urea < 7.6 => home", "urea at least 7.5999999 and below 7.6", [38, 7.6 - 1e-12]),
        ]
    ):
        (result,) = builder.add("test", Thresholds((cuts[wire],)), [wire])
        circuit = builder.finish("rules", result, OUTPUT)
        (verdict,) = hdlgen.verify(circuit, rule).properties
        assert verdict.status == "proved" and f"does not cover {limit}" in verdict.notes[0]
        caplog.clear()
        assert circuit.predict([row])[0] not in rule
        assert "need not hold" in caplog.text
    assert not hdlgen.verify(circuit, "urea >= 7.6 => admit").properties[0].notes


def test_a_networks_input_keeps_its_code_behind_an_exact_port():
    rng = np.random.default_rng(0)
    old = fit_encoding(pd.DataFrame({"x": [0.5, 90]})).columns[0]
    scale = {"low": -64, "high": 63, "step": 0.737, "offset": 41.3, "rounding": "toward_zero"}
    old = type(old)(name="x", port="x", seen=old.seen, fill=-3, **scale)
    before = Builder(hdlgen.circuit.Encoding((old,))).finish(
        "forest", 0, hdlgen.circuit.ValueOutput()
    )
    after = with_exact_ports(before, {"x": [Bound("x", 25.0, True, True)]})
    codes = rng.integers(-70, 70, 500)
    values = np.append(41.3 + 0.737 * (codes + np.sign(codes) * rng.uniform(0, 0.85, 500)), np.nan)
    assert (after.predict(values[:, None]) == before.predict(values[:, None])).all()


def hcg_table():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": (10 ** rng.uniform(-1, 5.5, 300)).round(1)})
    table["age"] = rng.integers(20, 90, 300)
    return Dataset(
        table, ((table.x > 25) | ((table.age > 80) & (table.x > 2))).to_numpy(int), OUTPUT
    )


def assert_obeyed(built):
    probes = around(25.0, hcg_table().features.x)
    probes = probes[probes > 2]
    assert (answers(built.circuit, probes, age=30) == (probes > 25)).all()
    assert [proof["notes"] for proof in built.summary["guarantees"]] == [[], []]


BOTH_SIDES = ("x > 25 => admit", "2 < x <= 25 and age <= 49 => home")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("method", "settings"),
    [
        ("rules", {"max_gates": 200}),
        ("compact", {"max_gates": 300}),
        ("tsetlin", {"clauses": 4}),
        ("arithmetic", {"quant": (7, 3), "hidden": (2,)}),
        ("forest", {"quant": (7, 3), "hidden": (2,), "trees": 1, "depth": 2}),
    ],
)
def test_every_method(method, settings):
    options = BuildOptions(method=method, rules=BOTH_SIDES).with_settings(settings)
    assert_obeyed(build(Inputs(hcg_table()), options))


@pytest.mark.slow
@pytest.mark.parametrize(
    "model", [DecisionTreeClassifier(), make_pipeline(StandardScaler(), LogisticRegression())]
)
def test_imported_models(model):
    data = hcg_table()
    model.fit(data.features, np.array(OUTPUT.classes)[data.targets])
    source = open_model(model, data.features, None)
    imported = Imported(source, labelling(source, ()))
    inputs = Inputs(imported.self_labelled(data.features), model=imported)
    built = build(inputs, BuildOptions(rules=BOTH_SIDES))
    assert built.summary["calibration_agreement"] == 1
    assert_obeyed(built)
