"""However a table was saved, it reads as the same values or gets an error with the remedy."""

import gzip

import numpy as np
import pandas as pd
import pytest

from hdlgen.data import limits
from hdlgen.data.options import NO_HEADER, TableOptions
from hdlgen.data.reading import read_dataset
from hdlgen.errors import InputError
from tests.data.tables import patients, read, saved, with_cells

FRAME = patients()
CLEAN = FRAME.to_csv(index=False)
HEADER, BODY = CLEAN.split("\n", 1)
EUROPEAN = FRAME.to_csv(index=False, sep=";", decimal=",")

SAME = {
    "semicolons": FRAME.to_csv(index=False, sep=";"),
    "tabs": FRAME.to_csv(index=False, sep="\t"),
    "bars": FRAME.to_csv(index=False, sep="|"),
    "decimal commas": EUROPEAN,
    "quoted decimal commas": FRAME.to_csv(index=False, decimal=","),
    "saved twice": EUROPEAN.replace("\n", ";;,,\n") + ";;;;;;,,\n",
    "byte-order mark": "\ufeff" + CLEAN,
    "windows": CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "spaces": CLEAN.replace(",", " , "),
    "spaces before quotes": FRAME.to_csv(index=False, quoting=1).replace(",", ", "),
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n,,,,\n  \n", 3),
    "bare title": "Ward 7, spring\n\n" + CLEAN,
    "padded title": "Ward 7,,,,\n,,,,\n" + CLEAN,
    "export details": "Site,Leeds\nRows,60\n" + CLEAN,
    "separator line": "sep=;\n" + EUROPEAN,
    "group names": "person,person,lab,lab,result\n" + CLEAN,
    "units": f"{HEADER}\nyears,,mmol/l,mmol/l,\n{BODY}",
    "two rows of notes": f"{HEADER}\nYears old,Sex,Serum,Arterial,Decision\ny,,mM,mM,text\n{BODY}",
    "survey tool": f"{HEADER}\nHow old?,Which sex?,Urea?,BE?,outcome\n"
    + ",".join(f'"{{""ImportId"":""QID{at}""}}"' for at in range(5))
    + f"\n{BODY}",
    "units after a blank row": f"{HEADER}\n,,,,\nyears,f/m,mmol/l,mM,text\n{BODY}",
    "long names below": f"{HEADER}\n\nAge in years,Sex at birth,Serum urea,BE,Decision\n{BODY}",
    "long names above": "Age in years,Sex at birth,Serum urea,BE,Decision\n" + CLEAN,
    "column numbers above": "1,2,3,4,5\n" + CLEAN,
    "a logger's line": "TOA5,ward,CR1000,4711,Std.32,CPU:a.CR1,9\n" + CLEAN,
    "types and roles": f"{HEADER}\ncontinuous,discrete,continuous,c,d\n,,,,class\n{BODY}",
    "notes in the header": f"{HEADER},,Analyser v2.1,Operator\n{BODY}",
    "padded notes in the header": f"{HEADER},,Rate: 5 Hz\n" + BODY.replace("\n", ",,\n"),
    "joined files": CLEAN.replace("\n", "\n" + HEADER + "\n", 2),
    "totals": CLEAN + "Total,,600,3,\n",
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "row numbers": FRAME.to_csv(),
    "exponents": FRAME.to_csv(index=False, float_format="%.6e"),
    "minus signs": CLEAN.replace("-", "\N{MINUS SIGN}"),
    "padding NULs": CLEAN.replace("female", "female\0", 1),
    **{
        f"missing as {word}": FRAME.to_csv(index=False, na_rep=word)
        for word in ("NA", "N/A", "?", "NaN", "NULL", "None", "-", ".", "#N/A", "missing")
    },
}


def assert_is_the_frame(data):
    expected = FRAME.iloc[:, :-1].astype({"age": float})
    pd.testing.assert_frame_equal(data.features.reset_index(drop=True), expected, check_exact=True)
    assert data.output.decode(data.targets).tolist() == FRAME.outcome.tolist()


@pytest.mark.parametrize("name", SAME)
def test_text_as_people_save_it(tmp_path, name):
    assert_is_the_frame(read(tmp_path, SAME[name]))


def test_compressed_text(tmp_path):
    assert_is_the_frame(read(tmp_path, gzip.compress(CLEAN.encode()), "TABLE.CSV.GZ"))


def test_a_workbook_with_a_cover_sheet_and_a_title(tmp_path, caplog):
    path = tmp_path / "book.xlsx"
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"About": ["an export"]}).to_excel(book, sheet_name="Cover", index=False)
        FRAME.to_excel(book, sheet_name="Rows", index=False, startrow=3, startcol=1)
        book.sheets["Rows"]["A1"] = "Ward 7"
    assert_is_the_frame(read_dataset(path, TableOptions())[0])
    assert "--sheet" in caplog.text
    with pytest.raises(InputError, match="did you mean 'Rows'"):
        read_dataset(path, TableOptions(sheet="rows"))


def test_a_workbook_keeps_true_numbers_apart_from_numbers_as_text(tmp_path):
    path = tmp_path / "book.xlsx"
    cells = {"true": [1.234, 2.345], "comma": ["1,5", "2,5"], "text": ["1.234", "2.345"]}
    pd.DataFrame(cells | {"y": ["a", "b"]}).to_excel(path, index=False)
    with pytest.raises(InputError, match=r"'text' holds '1\.234'.*--decimal"):
        read_dataset(path, TableOptions())
    data, _ = read_dataset(path, TableOptions(decimal=","))
    assert data.features.iloc[0].tolist() == [1.234, 1.5, 1234]


def test_parquet_with_narrow_types_and_an_index(tmp_path):
    stored = FRAME.astype({"age": "int8", "sex": "category", "urea": "float32"})
    stored.set_axis([f"r{row}" for row in stored.index]).to_parquet(tmp_path / "t.parquet")
    assert_is_the_frame(read_dataset(tmp_path / "t.parquet", TableOptions())[0])


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_needs_its_name(tmp_path, encoding):
    content = CLEAN.replace("female", "f\xe9minin").encode(encoding)
    with pytest.raises(InputError, match=f"--encoding {encoding}"):
        read(tmp_path, content)
    assert "f\xe9minin" in set(read(tmp_path, content, encoding=encoding).features.sex)


@pytest.mark.parametrize("columns", [list(FRAME), ["sex", "outcome"]])
def test_no_header_loses_no_row(tmp_path, caplog, columns):
    data = read(tmp_path, FRAME[columns].to_csv(index=False, header=False))
    assert (len(data), data.output.column) == (60, f"column_{len(columns)}")
    assert "--header 1" in caplog.text


@pytest.mark.parametrize("header", ["0,1,2,3,4", "400,410.5,420,435,class"])
def test_a_header_of_positions_or_wavelengths(tmp_path, header):
    data = read(tmp_path, f"{header}\n" + FRAME.assign(sex=1).to_csv(index=False, header=False))
    assert (list(data.features), len(data)) == (header.split(",")[:-1], 60)


def test_a_first_line_that_could_be_either_is_settled_by_a_flag(tmp_path):
    content = "7,3,5,odd\n" + "1,2,3,a\n4,5,6,b\n" * 5
    with pytest.raises(InputError, match="--header 1 or --no-header"):
        read(tmp_path, content)
    assert len(read(tmp_path, content, header=1)) == 10
    assert len(read(tmp_path, content, header=NO_HEADER)) == 11


def test_a_title_as_wide_as_a_narrow_table(tmp_path):
    data = read(tmp_path, "Ward 7, spring\n\n" + FRAME[["age", "outcome"]].to_csv(index=False))
    assert data.features.age.tolist() == FRAME.age.tolist()


def test_repeated_names_are_numbered(tmp_path):
    data = read(tmp_path, "a,a,a_2,y\n1,2,3,p\n4,5,7,q\n")
    assert data.features.iloc[0].to_dict() == {"a": 1, "a_3": 2, "a_2": 3}


@pytest.mark.parametrize(
    ("other", "cell", "decimal", "value"),
    [
        ("2,5", "1,234", None, 1.234),
        ("2.5", "1,234", None, 1234),
        ("2", "1.234", None, 1.234),
        ("2", "1,234", None, None),
        ("2,5", "1.234", None, None),
        ("2,5", "1.234", ",", 1234),
        ("2", "1,234", ".", 1234),
        ("2", "1.234,5", None, 1234.5),
        ("2", "1 234,5", None, 1234.5),
        ("2", "1'234.5", None, 1234.5),
    ],
)
def test_a_mark_before_three_digits_is_never_a_guess(tmp_path, other, cell, decimal, value):
    content = f"a;b;y\n{other};{cell};p\n7;8;q\n"
    if value is None:
        with pytest.raises(InputError, match=r"line 2: column 'b'.*--decimal"):
            read(tmp_path, content)
    else:
        assert read(tmp_path, content, decimal=decimal).features.b[0] == value


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.csv", "", "is empty"),
        ("t.csv", HEADER, "header but no rows"),
        ("t.csv", CLEAN + "40,male,1", "line 62 has 3 cell"),
        ("t.csv", CLEAN + "40,male,1,5,2,home\n", "line 62 has 6 cell"),
        ("t.csv", CLEAN + '40,"male,1,2,home\n', "line 62 .*quotation"),
        ("t.csv", CLEAN.replace(",", " "), "--separator"),
        ("t.csv", with_cells(FRAME, "urea", {4: "2,5"}), "line 6.*decimal mark is a point"),
        ("t.json", "[]", "save it as CSV"),
        ("t.xlsx", CLEAN, "damaged"),
        ("t.parquet", CLEAN, "damaged"),
        ("t.npz", CLEAN, "damaged"),
        ("t.csv.xz", CLEAN, "damaged"),
        ("t.csv.gz", gzip.compress(CLEAN.encode(), mtime=0)[:-20], "damaged"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 40 else "",
)
def test_a_broken_file_is_refused(tmp_path, name, content, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, content, name)


def test_a_missing_file_or_a_folder(tmp_path):
    with pytest.raises(InputError, match="there is no file"):
        read_dataset(tmp_path / "absent.csv", TableOptions())
    with pytest.raises(InputError, match="can't read"):
        read_dataset(tmp_path, TableOptions())


@pytest.mark.parametrize(
    ("limit", "value"),
    [("MAX_ROWS", 50), ("MAX_COLUMNS", 4), ("MAX_CELLS", 200), ("MAX_BYTES", 999)],
)
def test_limits_hold_after_decompression(tmp_path, monkeypatch, limit, value):
    monkeypatch.setattr(limits, limit, value)
    with pytest.raises(InputError, match="more than the limit"):
        read(tmp_path, gzip.compress(CLEAN.encode()), "t.csv.gz")


def test_rows_keep_their_order_across_batches(tmp_path, monkeypatch):
    monkeypatch.setattr("hdlgen.data.grid.CELLS_AT_ONCE", 1)
    frame = patients(300)
    data = read(tmp_path, frame.to_csv(index=False) + "44,male,1,2,home,,\n")
    assert data.features.age.tolist() == [*frame.age, 44]


def test_damaged_text_never_crashes(tmp_path):
    rng, outcomes = np.random.default_rng(0), set()
    pieces = [*",;\"\n\t\0 -.<e'\xa0\u0663", "", "1e999", "NA", "9" * 30]
    for _ in range(120):
        text = list(patients(6).to_csv(index=False))
        for at in rng.integers(len(text), size=rng.integers(1, 5)):
            text[at] = pieces[rng.integers(len(pieces))]
        try:
            data, _ = read_dataset(saved(tmp_path, "".join(text)), TableOptions())
            assert len(data.targets) == len(data) <= 7
            outcomes.add("read")
        except InputError:
            outcomes.add("refused")
    assert outcomes == {"read", "refused"}


def test_too_many_rows_are_refused_before_any_is_split(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_ROWS", 100)
    with pytest.raises(InputError, match="limit of 100 rows"):
        read(tmp_path, patients(300).to_csv(index=False) + '"never closed')
