"""model.json keeps a circuit exactly, and no damage to it ends in a traceback."""

import json
import random

import msgspec
import numpy as np
import pandas as pd
import pytest

from hdlgen.circuit import (
    Builder,
    CategoryColumn,
    ClassOutput,
    Encoding,
    TextColumn,
    ValueOutput,
    WeightedSums,
)
from hdlgen.circuit.model_file import fingerprint, from_json, to_json
from hdlgen.errors import InputError
from hdlgen.synth.vectors import probe_codes
from hdlgen.synth.verilog import header
from tests.conformance.meanings import circuit_meaning
from tests.conformance.test_circuits import random_circuit
from tests.mutation import damaged
from tests.samples import encoding_of, scorecard

ODD_VALUES = [None, True, -1, 0, 1, 2, 7, 300, 2**53, "9" * 40, "-" + "9" * 99, 0.5, 1e200]
ODD_VALUES += ["", "x", "signature", "label", [], [0], [[]], {}, 10**400]


def mixed_columns():
    (age,) = encoding_of({"age": (0, 99)}).columns
    sex = CategoryColumn(name="sex", port="sex", flag="no_sex", categories=("f", "m"), other=2)
    note = TextColumn(name="note", words=("pain",), word_ports=("note_pain",))
    builder = Builder(Encoding((age, sex, note)))
    scores = builder.add("sums", WeightedSums.dense([[1, 9, -4, 30]], [-60]), range(4))
    return builder.finish("rules", builder.decide(scores), ClassOutput((1, "é")))


def changed(**fields):
    return json.dumps(json.loads(to_json(scorecard())) | fields).encode()


def test_integers_beyond_a_double_are_strings():
    builder = Builder(encoding_of({"a": (0, 1)}))
    (total,) = builder.add("sum", WeightedSums.dense([[2**53 + 1]], [-(2**70)]), [0])
    circuit = builder.finish("test", total, ValueOutput())
    (block,) = json.loads(to_json(circuit))["blocks"]
    assert (block["terms"], block["biases"]) == ([[[0, str(2**53 + 1)]]], [str(-(2**70))])
    assert from_json(to_json(circuit)) == circuit


def test_the_fingerprint_follows_the_model_and_not_the_layout():
    assert fingerprint(from_json(changed())) == fingerprint(scorecard())
    assert fingerprint(scorecard(oldest=66)) != fingerprint(scorecard())


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (changed(format_version=3), "format 3, which is newer .* upgrade hdlgen"),
        (changed(format_version="1"), "no format_version"),
        (changed(blocks=[{"kind": "quantum"}]), "needs a newer hdlgen.*quantum"),
        (changed(colour="red"), "needs a newer hdlgen.*colour"),
        (changed(result=99), "wire 99"),
        (changed(result=0), "names no class"),
        (changed(output={"kind": "value", "scale": float("nan")}), "damaged"),
        (changed(method="\ud800"), "damaged"),
        (b"[]", "no format_version"),
        (b"[" * 100_000, "damaged"),
    ],
    ids=range(10),
)
def test_what_is_wrong_is_named(text, message):
    with pytest.raises(InputError, match=message):
        from_json(text)


def test_every_truncation_is_refused():
    text = to_json(scorecard()).rstrip()
    for length in range(len(text)):
        with pytest.raises(InputError, match="damaged"):
            from_json(text[:length])


def with_odd_value(text, rng):
    """Valid JSON with one value replaced, which gets further into the reader than a cut does."""
    parent = document = json.loads(text)
    while True:
        key = rng.choice(list(parent) if isinstance(parent, dict) else range(len(parent)))
        if key in ("generator", "format_version", "method") and rng.random() < 0.9:
            continue
        if not (parent[key] and isinstance(parent[key], dict | list) and rng.random() < 0.9):
            parent[key] = rng.choice(ODD_VALUES)
            return json.dumps(document).encode()
        parent = parent[key]


@pytest.mark.slow
@pytest.mark.parametrize("damage", [damaged, with_odd_value])
def test_fuzzed_files_are_refused_or_work(damage):
    rng, accepted = random.Random(0), 0
    texts = [to_json(random_circuit(random.Random(1))), to_json(mixed_columns())]
    for _ in range(1200):
        try:
            circuit = from_json(damage(rng.choice(texts), rng))
        except InputError:
            continue
        accepted += 1
        codes = probe_codes(circuit.encoding, 5)
        expected = [circuit_meaning(circuit, row) for row in codes.tolist()]
        assert circuit.evaluate(codes).tolist() == expected
        assert from_json(to_json(circuit)) == circuit
        assert header(circuit).isascii()
        rows = pd.DataFrame({column.name: [1, np.nan] for column in circuit.encoding.columns})
        assert len(circuit.predict(rows)) == 2
    assert 20 < accepted < 1000


def test_a_port_that_amaranth_cannot_take_is_refused():
    circuit = scorecard()
    first, *rest = circuit.encoding.columns
    encoding = Encoding((msgspec.structs.replace(first, port="signature"), *rest))
    with pytest.raises(InputError, match="signature"):
        Builder(encoding).finish("test", 0, ValueOutput())
