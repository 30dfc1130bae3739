"""A command that answers rows gives one answer for each, or names the line that it can't place."""

import numpy as np
import pandas as pd
import pytest

from hdlgen.data.options import TableOptions
from hdlgen.data.reading import read_rows
from hdlgen.errors import InputError
from tests.data.tables import age_circuit, read, saved

HEADER = "name,age,pulse\n"
ROWS = "bob,60,70\ncat,50,130\n"


@pytest.fixture
def ages(tmp_path):
    circuit = age_circuit(read(tmp_path, "age,pulse,y\n20,60,a\n90,140,b\n"))

    def read_ages(content, name="new.csv", **options):
        path = saved(tmp_path, content, name) if content else tmp_path / name
        return read_rows(path, circuit, TableOptions(**options)).features.age.fillna(-1).tolist()

    return read_ages


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("age,pulse\n40,120\n,\n60,70\n", [40, -1, 60]),
        ("age,pulse\n,\n40,120\n\n60,70\n,\n,\n", [-1, 40, 60]),
        (f"{HEADER}ann,-,-\n{ROWS}", [-1, 60, 50]),
        (f"{HEADER}ann,?,unknown\n{ROWS}", [-1, 60, 50]),
        (f"{HEADER}poor,40,120\ngood,60,70\naverage,50,130\n", [40, 60, 50]),
        (f"{HEADER}{ROWS}mean,55,100\n", [60, 50, 55]),
        (f"{HEADER}{ROWS}total,70,80\n", [60, 50, 70]),
        (f"{HEADER}{ROWS}Total,110,200\n", [60, 50]),
        (f"{HEADER}{ROWS * 6}Average,55.0,100\n", [60, 50] * 6),
        (f"{HEADER},years,1/min\n{ROWS}", [60, 50]),
        (f"{HEADER}Who,Age of patient,Heart rate\n,[a],[bpm]\n{ROWS * 2}", [60, 50] * 2),
    ],
)
def test_only_what_is_surely_not_a_row_is_skipped(ages, content, expected):
    assert ages(content) == expected


@pytest.mark.parametrize("word", ["pending", "n/d", "(blank)", "age not given"])
def test_doubtful_words_under_the_header_are_refused(ages, word):
    content = f"{HEADER}ann,{word},{word}\n{ROWS}"
    with pytest.raises(InputError, match=r"line 2 .*--missing"):
        ages(content)
    assert ages(content, missing=(word,)) == [-1, 60, 50]


def test_a_doubtful_first_line_without_a_header_is_not_dropped(ages):
    with pytest.raises(InputError, match=r"line 1|lacks columns"):
        ages("?,?\n" + "60,70\n50,130\n" * 3)


def test_an_empty_row_of_a_sheet_is_answered(ages, tmp_path):
    frame = pd.DataFrame({"age": [40, np.nan, 60], "pulse": [120, np.nan, 70]})
    frame.to_excel(tmp_path / "new.xlsx", index=False)
    assert ages("", "new.xlsx") == [40, -1, 60]


def test_training_rows_are_numbered_as_answered_ones_are(tmp_path):
    data = read(tmp_path, "age,y\n20,a\n,\n\n90,b\n")
    assert data.features.index.tolist() == [0, 2]
