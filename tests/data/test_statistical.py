"""ARFF, SPSS, Stata and SAS files read as the same table saved as CSV."""

import pandas as pd
import pyreadstat
import pytest

from hdlgen.data.options import TableOptions
from hdlgen.data.reading import read_dataset, read_rows
from hdlgen.errors import InputError
from tests.data.tables import age_circuit, patients, read, saved

FRAME = patients().rename(columns={"base excess": "excess"})
CODED = FRAME.assign(sex=1 + (FRAME.sex == "male"), outcome=1 * (FRAME.outcome == "admit"))
LABELS = {"sex": {1: "female", 2: "male"}, "outcome": {0: "home", 1: "admit"}, "age": {18: "adult"}}
ARFF = """% a comment
@RELATION patients
@ATTRIBUTE age INTEGER
@ATTRIBUTE 'sex' {male, female}
@attribute\turea\tinteger
@ATTRIBUTE excess REAL
@ATTRIBUTE outcome {home,admit}
@DATA
"""


def assert_is_the_frame(path, folder):
    data, clean = read_dataset(path, TableOptions())[0], read(folder, FRAME)
    pd.testing.assert_frame_equal(data.features, clean.features, check_exact=True)
    assert (data.output, data.targets.tolist()) == (clean.output, clean.targets.tolist())


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_arff(tmp_path, ending):
    text = ARFF + FRAME.to_csv(index=False, header=False, na_rep="?")
    assert_is_the_frame(saved(tmp_path, text.replace("\n", ending), "t.arff"), tmp_path)


def test_arff_with_all_that_weka_allows(tmp_path):
    head = ARFF.replace("INTEGER", "integer [18, 90] % years").replace("outcome {", "outcome{")
    head = head.replace("patients\n", 'ward 7\n@attribute seen date "yyyy-MM-dd"\n')
    dated = FRAME.set_index(pd.date_range("2024-01-01", periods=len(FRAME)))
    body = dated.to_csv(header=False, na_rep="?", sep="\t").replace("\n", " % checked\n", 1)
    assert_is_the_frame(saved(tmp_path, head + body, "t.arff"), tmp_path)


def test_sparse_arff_with_numbers_for_categories(tmp_path):
    head = "@relation r\n@attribute a numeric\n@attribute ward {1,2}\n@attribute y {n,p}\n@data\n"
    data = read(tmp_path, head + "{0 2.5, 2 p}\n{1 2}\n", "t.arff")
    assert data.features.to_dict("list") == {"a": [2.5, 0], "ward": ["1", "2"]}


def test_a_bad_arff_row_is_named(tmp_path):
    with pytest.raises(InputError, match="line 9"):
        read(tmp_path, ARFF + "40,other,1,1,home\n", "t.arff")


def test_spss_with_value_labels_and_declared_missing_codes(tmp_path):
    path, stored = tmp_path / "t.sav", CODED.fillna({"urea": 999})
    pyreadstat.write_sav(stored, path, variable_value_labels=LABELS, missing_ranges={"urea": [999]})
    assert_is_the_frame(path, tmp_path)
    rows = read_rows(path, age_circuit(read(tmp_path, FRAME)), TableOptions())
    assert rows.features.sex.tolist() == FRAME.sex.tolist()


def test_value_labels_that_are_other_numbers_than_their_codes(tmp_path):
    frame = pd.DataFrame({"age": [20, 50, 90], "births": [1, 2, 3], "y": [0, 1, 1]})
    labels = {"births": {1: "0", 2: "1", 3: "2+"}}
    pyreadstat.write_sav(frame, path := tmp_path / "t.sav", variable_value_labels=labels)
    labelled = read_dataset(path, TableOptions())[0]
    coded = read(tmp_path, frame, categorical=("births",))
    for data, expected in ((labelled, ["0", "1", "2+"]), (coded, ["1", "2", "3"])):
        rows = read_rows(path, age_circuit(data), TableOptions())
        assert rows.features.births.tolist() == data.features.births.tolist() == expected


def test_stata_with_value_labels_and_single_precision(tmp_path):
    stored = CODED.astype({"urea": "float32", "sex": "int8", "outcome": "int8", "age": "int16"})
    stored.to_stata(tmp_path / "t.dta", write_index=False, value_labels=LABELS)
    assert_is_the_frame(tmp_path / "t.dta", tmp_path)


def test_sas_transport(tmp_path):
    pyreadstat.write_xport(FRAME, tmp_path / "t.xpt")
    assert_is_the_frame(tmp_path / "t.xpt", tmp_path)
    with pytest.raises(InputError, match="cut short"):
        read(tmp_path, (tmp_path / "t.xpt").read_bytes()[:-500], "cut.xpt")


@pytest.mark.parametrize("suffix", ["sav", "dta", "sas7bdat", "xpt", "por", "arff"])
def test_a_file_of_another_kind_is_refused(tmp_path, suffix):
    with pytest.raises(InputError, match=f"t.{suffix}"):
        read(tmp_path, FRAME, f"t.{suffix}")
