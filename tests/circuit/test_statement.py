"""Someone who follows the printed words gets the codes of `encode`, for every row."""

import json
import math
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from msgspec.structs import replace

import hdlgen
from hdlgen.circuit import Builder, ClassOutput
from hdlgen.circuit.statement import gap_text
from hdlgen.data.encoders import fit_encoding
from hdlgen.synth.verilog import header
from tests.data.shapes import SHAPES

TEXT = r'"(?:[^"\\]|\\.)*"'
FUNCTIONS = {"floor": math.floor, "truncate": math.trunc, "sign": np.sign}


def follow(printed, rows):
    """A reader who knows only the printed lines. Returns the codes by port."""
    plain = re.search(r"a fraction becomes (.*)\.", printed)
    lines = re.findall(
        r"^(?://)? +(?:- )?(\w+)(?: signed)?(?: \[\d+:0\])?: (.*\".*)$", printed, re.M
    )
    return pd.DataFrame(
        {
            port: [code_of(text, row, plain) for row in rows.to_dict("records")]
            for port, text in lines
        }
    )


def code_of(text, row, plain):
    name = re.search(TEXT, text)[0]
    cell = row[json.loads(name)]
    if word := re.fullmatch(f"1 if {TEXT} has the word ({TEXT})", text):
        return int(json.loads(word[1]) in re.findall(r"\w+", str(cell).lower()))
    marks = re.search(r"missing((?: or [^;]*)?)", text.replace(name, ""))[1].split(" or ")[1:]
    is_missing = pd.isna(cell) or cell in [json.loads(m) for m in marks if m != "any other"]
    if text.startswith("1 if"):
        return int(is_missing)
    fill = int(re.search(r"; (-?\d+) if missing", text)[1])
    if is_missing:
        return fill
    if text.startswith(f"{name} as "):
        codes = {
            json.loads(word): int(code) for code, word in re.findall(rf"(\d+) = ({TEXT})", text)
        }
        other = re.search(r"(\d+) = any other", text)
        return codes.get(cell, int(other[1]) if other else fill)
    formula, low, high = re.match(r"(.*), saturated to (-?\d+)\.\.(-?\d+)", text).groups()
    formula = plain[1] if formula == name else formula.replace(name, "x")
    return int(min(max(eval(formula, FUNCTIONS | {"x": cell}), int(low)), int(high)))


def assert_followed(encoding, rows):
    builder = Builder(encoding)
    printed = header(builder.finish("rules", builder.constant(0), ClassOutput((0, 1))))
    assert follow(printed, rows).to_numpy().tolist() == encoding.encode(rows).tolist()


@pytest.mark.parametrize("shape", SHAPES)
def test_numbers_on_any_scale_with_and_without_a_rule(shape):
    rng = np.random.default_rng(0)
    for scale, has_edge in ((1, False), (1, True), (1e-9, False), (1e-30, True), (1e12, True)):
        values = SHAPES[shape](rng, 40) * scale
        edges = {"x": [float(f"{values[0]:.3g}"), float(values[1])][: 1 + (scale == 1)]}
        table = pd.DataFrame({"x": [*values, np.nan]})
        encoding = fit_encoding(table, edges=edges if has_edge else None)
        column = encoding.columns[0]
        points = np.array([column.value(column.code(value)) for value in values])
        near = [np.nextafter(points, side) for side in (-np.inf, np.inf)]
        probes = np.concatenate([table.x, points, *near, points - 5e-7 * column.step, values * -99])
        assert_followed(encoding, pd.DataFrame({"x": probes}))


def test_sentinels_fills_and_categories():
    table = pd.DataFrame(
        {"g": [60, np.nan, 199], "urea": [1.2, 7.6, 40], "ward": ["a", None, 'b"']}
    )
    encoding = replace(fit_encoding(table), missing=("-200", "urea=99,5", "ward=n/k"))
    odd = pd.DataFrame({"g": [-200, 99.5], "urea": [99.5, -200], "ward": ["n/k", "-200"]})
    assert_followed(encoding, pd.concat([table, odd]))


@pytest.mark.parametrize("name", ["arithmetic", "imported", "rules", "tsetlin-text"])
def test_saved_models(name):
    path = Path(__file__).parents[1] / "released" / "format-1" / f"{name}.json"
    encoding, rows = hdlgen.load(path).encoding, pd.read_csv(path.with_suffix(".csv"))
    assert_followed(encoding, rows)


def test_gaps_in_words():
    assert gap_text((38, 39)) == "above 38 and below 39"
    assert gap_text((math.nextafter(38.5, 0), 39)) == "at least 38.5 and below 39"
    assert gap_text((None, 0)) == "below 0"
