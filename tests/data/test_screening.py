"""Faults in lab data: each is refused, or named in a warning with the flag that settles it."""

import numpy as np
import pandas as pd
import pytest

from hdlgen.data.options import TableOptions
from hdlgen.data.reading import read_dataset
from hdlgen.data.splits import hold_out
from hdlgen.errors import InputError
from tests.data.tables import patients, read, with_cells

FRAME = patients()


def first(name, cells):
    return pd.concat([pd.Series(cells, name=name), FRAME], axis="columns")


def test_a_clean_table_gets_no_warning(tmp_path, caplog):
    read(tmp_path, FRAME)
    assert not caplog.text


def test_constant_bits_stay_and_get_no_warning(tmp_path, caplog):
    bits = np.random.default_rng(0).integers(0, 2, (40, 785))
    bits[:, :100] = 0
    data = read(tmp_path, pd.DataFrame(bits).add_prefix("p"))
    assert (data.features.to_numpy() == bits[:, :-1]).all()
    assert not caplog.text


def test_the_default_table_says_what_it_is(caplog):
    data, test = read_dataset(None, TableOptions())
    assert (data.features.shape, test) == ((569, 30), None)
    assert dict(zip(data.output.classes, np.bincount(data.targets), strict=True)) == {
        "benign": 357,
        "malignant": 212,
    }
    assert "breast-cancer" in caplog.text


@pytest.mark.parametrize(
    ("censored", "values"), [("limit", [0.1, 30]), ("half", [0.05, 30]), ("missing", [np.nan] * 2)]
)
def test_a_bound_needs_a_meaning(tmp_path, censored, values):
    frame = with_cells(FRAME, "urea", {5: "<0.1", 6: "> 30"})
    with pytest.raises(InputError, match=r"line 7: column 'urea' holds '<0\.1'.*--censored"):
        read(tmp_path, frame)
    np.testing.assert_equal(
        read(tmp_path, frame, censored=censored).features.urea[5:7].values, values
    )


def test_a_column_of_mostly_bounds_is_still_numbers(tmp_path):
    with pytest.raises(InputError, match="--censored"):
        read(tmp_path, first("troponin", ["<0.1"] * 58 + ["0.4", "2"]))


@pytest.mark.parametrize("cell", ["haemolysed", "#DIV/0!", "inf", "12 mg", "(1.8)"])
@pytest.mark.parametrize("count", [1, 40])
def test_a_word_among_numbers_is_refused(tmp_path, cell, count):
    frame = with_cells(FRAME, "urea", dict.fromkeys(range(8, 8 + count), cell))
    with pytest.raises(InputError, match=r"line 10: column 'urea'.*--missing.*--categorical"):
        read(tmp_path, frame)
    assert read(tmp_path, frame, missing=(cell,)).features.urea[8 : 8 + count].isna().all()


def test_bands_and_signs_are_categories(tmp_path):
    frame = first("band", ["<40", "40-60", ">60"] * 20).assign(sex=["-", "+", "++"] * 20)
    data = read(tmp_path, with_cells(frame, "urea", {0: "-"}))
    assert data.features[["band", "sex"]].nunique().tolist() == [3, 3]


def test_none_is_a_category_unless_the_numbers_use_it_too(tmp_path):
    frame = first("pain", ["None", "mild", "severe"] * 20)
    assert read(tmp_path, frame).features.pain.notna().all()
    data = read(tmp_path, frame.to_csv(index=False, na_rep="None"))
    assert data.features.pain.isna().sum() == 20


@pytest.mark.parametrize("value", [-200, -1, 999])
def test_a_sentinel_is_named_until_it_is_declared(tmp_path, caplog, value):
    frame = with_cells(FRAME, "urea", {0: float(value), 1: value})
    assert read(tmp_path, frame).features.urea[0] == value
    assert f"--missing={value}" in caplog.text
    caplog.clear()
    assert read(tmp_path, frame, missing=(str(value),)).features.urea[:2].isna().all()
    assert not caplog.text


def test_a_sentinel_for_one_column(tmp_path):
    frame = with_cells(with_cells(FRAME, "urea", {0: 0}), "age", {0: 0})
    row = read(tmp_path, frame, missing=("urea=0",)).features.iloc[0]
    assert row.age == 0 and np.isnan(row.urea)
    with pytest.raises(InputError, match="did you mean 'urea'"):
        read(tmp_path, frame, missing=("ureo=0",))


def test_a_sentinel_spares_one_of_two_classes(tmp_path):
    assert len(read(tmp_path, FRAME.assign(outcome=[0, 1] * 30), missing=("0",))) == 60


def test_codes_become_categories_on_request(tmp_path, caplog):
    caplog.set_level("INFO", "hdlgen")
    frame = first("ward", ["1", "2.0", "2", "3"] * 15)
    read(tmp_path, frame)
    assert "'ward'" in caplog.text and "--categorical" in caplog.text
    assert set(read(tmp_path, frame, categorical=("ward",)).features.ward) == {"1", "2", "3"}


@pytest.mark.parametrize(
    ("name", "cells", "hint"),
    [
        ("PatientID", range(7000, 7060), "identifier"),
        ("specimen", [f"S{n:04}" for n in range(60)], "identifier"),
        ("patient_id", np.arange(60) // 2, "--group 'patient_id'"),
        ("NHS number", [4711, 4712, 4713] * 20, "--group 'NHS number'"),
        ("stay_id", [7, 8, 9] * 20, "--group 'stay_id'"),
        ("seen", pd.date_range("2024-01-01", periods=60).strftime("%d/%m/%Y"), "dates"),
        ("seen", ["3 May 2024", "4 June 2024"] * 30, "dates"),
        ("visit_date", range(45000, 45060), "dates"),
        ("note", [f"bed {n} was moved" for n in range(60)], "--text 'note'"),
    ],
)
def test_identifiers_and_dates_are_left_out_aloud(tmp_path, caplog, name, cells, hint):
    assert name not in read(tmp_path, first(name, cells)).features
    assert f"column {name!r} is left out" in caplog.text and hint in caplog.text
    assert list(read(tmp_path, first(name, cells), features=("age", name)).features) == [
        name,
        "age",
    ]


def test_a_small_code_with_id_in_its_name_stays(tmp_path):
    assert "ward_id" in read(tmp_path, first("ward_id", [1, 2, 3] * 20)).features


@pytest.mark.parametrize(
    "leak",
    [
        FRAME.outcome.map({"admit": "ward", "home": "street"}),
        (FRAME.outcome == "admit") * 100 + FRAME.age,
        FRAME.age.where(FRAME.outcome == "admit"),
    ],
)
def test_a_column_that_gives_the_label_away(tmp_path, caplog, leak):
    assert "stay" in read(tmp_path, first("stay", leak)).features
    assert "column 'stay' alone all but gives the label away" in caplog.text


def test_a_column_that_gives_a_value_away(tmp_path, caplog):
    read(tmp_path, FRAME.assign(outcome=FRAME.age * 1.5), task="regression")
    assert "column 'age' alone" in caplog.text


def test_labels_that_differ_in_case_or_spacing(tmp_path, caplog):
    frame = FRAME.assign(outcome=["go home", "admit"] * 28 + ["Go  Home", "ADMIT", " admit", ""])
    data = read(tmp_path, frame)
    assert (data.output.classes, np.bincount(data.targets).tolist()) == (
        ("admit", "go home"),
        [30, 29],
    )
    assert "'ADMIT' as 'admit'" in caplog.text and "left out 1 of 60 rows" in caplog.text
    apart = read(tmp_path, FRAME.assign(outcome=["a", "A"] * 30), classes=("a", "A"))
    assert apart.targets.tolist() == [0, 1] * 30


def test_rows_keep_their_numbers_when_one_has_no_label(tmp_path):
    data = read(tmp_path, with_cells(FRAME, "outcome", {1: "?"}))
    assert data.features.index[:3].tolist() == [0, 2, 3]


@pytest.mark.parametrize(
    ("cells", "options", "classes", "ordered"),
    [
        (["10", "9", "-1"], {}, (-1, 9, 10), True),
        (["1.0", "1", "0"], {}, (0, 1), True),
        (["1.5", "0.5", "1"], {}, (0.5, 1.0, 1.5), True),
        (["10", "9", "x"], {}, ("10", "9", "x"), False),
        (["01", "1", "2"], {}, ("01", "1", "2"), False),
        (["low", "high", "mid"], {"classes": ("low", "mid", "high")}, ("low", "mid", "high"), True),
        (["0", "1.0", "2"], {"classes": ("2", "1", "0")}, (2, 1, 0), True),
        (["NA", "EU", "EU"], {"classes": ("EU", "NA")}, ("EU", "NA"), True),
    ],
)
def test_the_order_of_the_classes(tmp_path, cells, options, classes, ordered):
    data = read(tmp_path, FRAME.assign(outcome=cells * 20), **options)
    assert (data.output.classes, data.output.ordered, len(data)) == (classes, ordered, 60)


def test_many_numbered_classes_are_not_continuous(tmp_path):
    assert len(read(tmp_path, patients(150).assign(outcome=[*range(30)] * 5)).output.classes) == 30


@pytest.mark.parametrize(
    ("frame", "options", "message"),
    [
        (FRAME, {"label": "Outcome"}, "did you mean 'outcome'"),
        (FRAME, {"label": "urea"}, "looks continuous.*--task regression"),
        (FRAME, {"label": "age"}, "looks continuous"),
        (FRAME, {"task": "regression"}, "needs numbers.*'admit'"),
        (FRAME, {"classes": ("admit", "hone")}, "holds 'home', but the classes"),
        (FRAME, {"drop": ("outcome",)}, "--drop names the label"),
        (FRAME, {"text": ("outcome",)}, "--text names the label"),
        (FRAME, {"drop": ("weight",)}, "no column 'weight'"),
        (FRAME, {"drop": tuple(FRAME)[:-1]}, "no column to learn from"),
        (FRAME.assign(site="a"), {"label": "outcome", "group": "site"}, "has one value"),
        (FRAME.assign(outcome="home"), {}, "only one class"),
        (FRAME.assign(outcome=""), {}, "empty in every row"),
        (FRAME.assign(outcome=[f"P{n}" for n in range(60)]), {}, "doesn't look like classes"),
        (patients(1001).assign(outcome=range(1001)), {"task": "classification"}, "limit of 1,000"),
    ],
)
def test_a_bad_choice_of_columns(tmp_path, frame, options, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, frame, **options)


def test_a_group_stays_on_one_side_of_every_split(tmp_path):
    people = np.arange(60) % 20
    data = read(tmp_path, first("person", people), group="person")
    assert "person" not in data.features
    for kept, held in [hold_out(data, 0.3, seed) for seed in range(4)]:
        assert len(held) and not set(people[kept]) & set(people[held])


def test_free_text_is_kept_as_written(tmp_path):
    notes = ["NA", "12", "Who, me?"] * 20
    assert read(tmp_path, first("note", notes), text=("note",)).features.note.tolist() == notes


@pytest.mark.parametrize(
    "cells",
    [range(5, 185, 3), np.arange(60) * 7919 % 1000 + 4_100_000, [f"P{n // 2}" for n in range(60)]],
)
def test_a_column_that_may_be_an_identifier_stays_with_a_warning(tmp_path, caplog, cells):
    assert "who" in read(tmp_path, first("who", cells)).features
    assert "may be identifiers: 'who'" in caplog.text


@pytest.mark.parametrize("people", [3, 12])
@pytest.mark.parametrize(
    "name", ["patient_id", "PatientNo", "subject", "Mouse ID", "chip_id", "MRN"]
)
def test_an_identifier_is_caught_however_few_the_patients(tmp_path, caplog, name, people):
    frame = patients(360)
    frame.insert(0, name, np.repeat(np.arange(1, people + 1), 360 // people))
    assert name not in read(tmp_path, frame).features
    assert f"--group {name!r}" in caplog.text


def test_a_few_mixed_codes_under_such_a_name_are_a_feature(tmp_path):
    frame = patients()
    frame.insert(0, "admission_type_id", np.arange(60) % 4)
    frame.insert(0, "patient", np.arange(60) % 2)
    assert {"admission_type_id", "patient"} <= set(read(tmp_path, frame).features)
