"""Each form's circuit against its machine, and pruning to a budget."""

from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_digits, load_wine

from hdlgen.circuit.model_file import from_json, to_json
from hdlgen.data.arrays import dataset_from_arrays
from hdlgen.errors import InputError
from hdlgen.flow.inputs import Inputs
from hdlgen.flow.options import BuildOptions
from hdlgen.flow.pipeline import search
from hdlgen.learn.binarize import ColumnTest
from hdlgen.learn.tsetlin.clause_sums import essential_literals
from hdlgen.learn.tsetlin.inputs import fit_inputs
from hdlgen.synth.netlist import Netlist
from hdlgen.synth.ports import AigRunner


def learn_tsetlin(data, seed, **settings):
    options = BuildOptions(method="tsetlin", seed=seed).with_settings(settings)
    return search(Inputs(data), options).learned


def mixed_rows(rng, rows=300):
    return pd.DataFrame(
        {
            "age": rng.integers(20, 90, rows),
            "level": np.where(rng.random(rows) < 0.1, np.nan, rng.normal(size=rows)),
            "ward": rng.choice(["east", "north", "west"], rows),
            "sex": rng.choice(["f", "m"], rows),
            "fixed": 5,
        }
    )


def sentences(rng, rows=300):
    words = ["who", "where", "is", "the", "river", "king", "of", "Spain"]
    return pd.DataFrame({"question": [" ".join(rng.choice(words, 3)) for _ in range(rows)]})


def grey(rng, rows=300):
    return rng.integers(256, size=(rows, 6, 7), dtype=np.uint8)


def colour(rng, rows=300):
    return rng.random((rows, 5, 4, 3)).round(2)


def risk(x):
    return x.age / 30 + x.level.fillna(1) + (x.ward == "west")


def bright_pair(x):
    return ((x[:, :3, 1:] > 170) & (x[:, :3, :-1] > 170)).any(axis=(1, 2))


FORMS = {
    "two classes": (mixed_rows, lambda x: risk(x) > 2, {"weighted": False}),
    "three classes": (mixed_rows, lambda x: np.digitize(risk(x), [1.5, 2.5]), {}),
    "no budget": (mixed_rows, lambda x: risk(x) > 2, {"literal_budget": None}),
    "value": (mixed_rows, risk, {}),
    "clipped value": (mixed_rows, risk, {"threshold": 5, "weighted": False}),
    "text": (sentences, lambda x: x.question.str.contains("who"), {"text": "question"}),
    "image": (grey, bright_pair, {}),
    "patches": (grey, bright_pair, {"patch": (2, 3)}),
    "whole patch": (grey, bright_pair, {"patch": (6, 7)}),
    "colour patches": (colour, lambda x: x[:, 0, 0].argmax(axis=1), {"patch": (2, 2), "levels": 3}),
    "patch value": (grey, lambda x: x[:, :2].mean(axis=(1, 2)), {"patch": (2, 2)}),
}


def learn_form(form, **more):
    make, label, settings = FORMS[form]
    x = make(np.random.default_rng(0))
    task = "regression" if "value" in form else "classification"
    data = dataset_from_arrays(x, label(x), task=task)
    return data, learn_tsetlin(data, seed=0, **{"clauses": 8, "epochs": 15} | settings | more)


@pytest.mark.slow
@pytest.mark.parametrize("form", FORMS)
def test_gates_equal_the_machine_on_unseen_rows(form):
    _, learned = learn_form(form)
    circuit, rows = from_json(to_json(learned.circuit)), FORMS[form][0](np.random.default_rng(1))
    answers = AigRunner(circuit, Netlist(circuit).plain).on_rows(rows)
    assert len(set(answers)) > 1
    decoded = circuit.output.decode(answers) if "value" in form else answers
    assert np.array_equal(decoded, learned.reference.predict(rows))


@pytest.mark.slow
@pytest.mark.parametrize("form", FORMS)
def test_every_form_is_pruned_to_its_budget(form):
    data, learned = learn_form(form)
    full = learned.circuit.estimate_ands()
    assert learned.within(full) is learned.circuit
    pruned = learned.within(full * 2 // 3)
    assert pruned.estimate_ands() <= full * 2 // 3
    assert len(set(pruned.predict(data.features))) > 1
    assert Netlist(learned.within(0)).plain.ands == 0


def test_pruning_keeps_most_of_the_accuracy():
    x, y = load_digits(return_X_y=True)
    learned = learn_tsetlin(dataset_from_arrays(x[::2], y[::2]), seed=0, epochs=20)
    assert learned.circuit.estimate_ands() > 5000
    assert np.mean(learned.circuit.predict(x[1::2]) == y[1::2]) > 0.9
    assert np.mean(learned.within(1200).predict(x[1::2]) == y[1::2]) > 0.8


def test_a_pruned_value_stays_in_the_targets_units():
    data, learned = learn_form("value", clauses=40, epochs=300)
    for circuit in learned.circuit, learned.within(300):
        errors = circuit.predict(data.features) - data.targets
        assert np.abs(errors).mean() < data.targets.std() / 3


def test_a_constant_value_is_exact():
    rows = mixed_rows(np.random.default_rng(0))
    data = dataset_from_arrays(rows, np.full(len(rows), 1e-7), task="regression")
    learned = learn_tsetlin(data, seed=0, epochs=5)
    assert set(learned.circuit.predict(rows)) == {1e-7}
    assert b"The value is 1e-07," in learned.files(learned.circuit)["clauses.txt"]


def test_values_whose_errors_would_overflow_are_refused():
    with pytest.raises(InputError, match="use a larger unit"):
        learn_tsetlin(dataset_from_arrays(np.eye(2), [0, 1e200], task="regression"), seed=0)


def test_the_same_seed_gives_the_same_bytes_on_any_threads():
    data = dataset_from_arrays(*load_wine(return_X_y=True))
    one, two = (learn_tsetlin(data, seed=3, epochs=5, threads=threads) for threads in (1, 2))
    assert to_json(one.circuit) == to_json(two.circuit)
    two.within(500)  # what was asked before must not matter
    assert to_json(one.within(200)) == to_json(two.within(200))


def test_essential_literals_mean_the_same_and_none_can_go():
    tests = [
        ColumnTest(0, 1),
        ColumnTest(0, 2),
        ColumnTest(0, 3),
        *(ColumnTest(1, code, True) for code in range(3)),
    ]
    cases = list(product(range(4), range(4)))

    def meaning(literals):
        def holds(case, literal):
            wire, code, exact = tests[literal >> 1]
            return (case[wire] == code if exact else case[wire] >= code) != literal & 1

        return {case for case in cases if all(holds(case, literal) for literal in literals)}

    for literals in (c for size in range(1, 5) for c in combinations(range(12), size)):
        kept = essential_literals(literals, tests)
        assert meaning(literals) == (set() if kept is None else meaning(kept))
        assert all(meaning(set(kept) - {one}) != meaning(kept) for one in kept or ())


def test_grey_pixels_are_tested_above_75_or_at_64_to_save_gates():
    pixels = pd.DataFrame(np.resize(np.arange(256, dtype=np.uint8), (3, 400))).add_prefix("x")
    for round_cuts, cut in (False, 76), (True, 64):
        inputs = fit_inputs(pixels, image=(20, 20, 1), round_cuts=round_cuts)
        assert {test.code for test in inputs.tests} == {cut}


def test_a_common_value_does_not_use_up_the_levels():
    inputs = fit_inputs(pd.DataFrame({"dose": [0] * 900 + list(range(1, 101))}), levels=8)
    assert len(inputs.tests) >= 5


def test_a_stated_range_sets_the_port():
    _, learned = learn_form("two classes", ranges={"age": (-128, 127)})
    assert learned.circuit.encoding.ports[0].domain == (-128, 127)


@pytest.mark.parametrize(
    ("form", "settings", "message"),
    [
        ("image", {"patch": (7, 7)}, "7 x 7 is larger than the 6 x 7"),
        ("image", {"patch": (0, 2)}, "at least 1, not 0"),
        ("image", {"patch": (1, 2, 3)}, "a height and a width"),
        ("image", {"text": "x0"}, "no column holds text"),
        ("two classes", {"patch": (2, 2)}, "these rows are a table"),
        ("two classes", {"literal_budget": 0}, "literal_budget must be at least 1, not 0"),
        ("two classes", {"literal_budget": 2.5}, "whole number"),
        ("two classes", {"clauses": 7}, "must be even, not 7"),
        ("two classes", {"clauses": 10**9}, "GB of memory.*fewer clauses"),
        ("two classes", {"specificity": 0.5}, "from 1 up"),
        ("two classes", {"specificity": float("nan")}, "from 1 up"),
        ("two classes", {"threshold": 0}, "threshold must be at least 1"),
        ("two classes", {"epochs": 0}, "epochs must be at least 1"),
        ("two classes", {"levels": 0}, "levels must be at least 1"),
        ("two classes", {"threads": 0}, "threads must be 1 or more"),
        ("two classes", {"vocabulary": 50}, "name one with text"),
        ("text", {"ranges": {"question": (0, 1)}}, "'question' holds text"),
        ("colour patches", {"ranges": {"x0": (0, 255)}}, "none can take ranges"),
        ("text", {"text": "questoin"}, "did you mean 'question'"),
    ],
)
def test_bad_settings_are_explained(form, settings, message):
    with pytest.raises(InputError, match=message):
        learn_form(form, **settings)
