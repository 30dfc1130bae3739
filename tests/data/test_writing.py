import csv

import numpy as np
import pandas as pd

from hdlgen.data.writing import csv_bytes
from tests.data.tables import read

RISKY = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "'=1+1"]
HARMLESS = ["-", "++", "-3.5", "it's", 'a "b", c', "two\nlines", "\xe9"]


def test_formulas_are_made_inert_and_nothing_else_changes():
    written = csv_bytes(pd.DataFrame({"=name": RISKY + HARMLESS})).decode()
    cells = [cell for (cell,) in csv.reader(written.splitlines(keepends=True))]
    assert cells == ["'=name", *(f"'{cell}" for cell in RISKY), *HARMLESS]


def test_hdlgen_reads_its_own_files_back(tmp_path):
    words = (RISKY + HARMLESS) * 3
    numbers = np.random.default_rng(0).normal(size=len(words)) * 10.0 ** np.arange(-18, 18)
    numbers[3] = np.nan
    frame = pd.DataFrame({"=word": words, "-number": numbers, "@label": words})
    data = read(tmp_path, csv_bytes(frame), categorical=("=word",), classes=tuple(words[:12]))
    assert data.features.equals(frame.iloc[:, :2])
    assert data.output.decode(data.targets).tolist() == words


def test_whole_numbers_have_no_point():
    frame = pd.DataFrame({"label": [1.0, 2.5, None, 1e22], "n": pd.array([3.0, None, 0.1, -0.5])})
    assert csv_bytes(frame).split() == [b"label,n", b"1,3", b"2.5,", b",0.1", b"1e+22,-0.5"]
    assert csv_bytes(pd.DataFrame({"label": [1.0, "x"]})).split() == [b"label", b"1", b"x"]
