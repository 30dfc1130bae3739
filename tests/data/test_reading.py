"""Rows for a circuit that exists already, and test rows for one that is being built."""

import numpy as np
import pandas as pd
import pytest

from hdlgen.circuit.model_file import from_json, to_json
from hdlgen.data.arrays import dataset_from_arrays
from hdlgen.data.options import TableOptions
from hdlgen.data.reading import read_features, read_rows, read_test
from hdlgen.errors import InputError
from tests.data.tables import age_circuit, patients, read, saved, with_cells

FRAME = patients()


@pytest.fixture
def circuit(tmp_path):
    return age_circuit(read(tmp_path, FRAME))


def rows_of(folder, content, circuit, **options):
    return read_rows(saved(folder, content, "new.csv"), circuit, TableOptions(**options))


@pytest.mark.parametrize(
    "content",
    [
        FRAME.iloc[:, ::-1].assign(remark="<seen>"),
        FRAME.rename(columns=lambda name: name.upper().replace(" ", "_")),
        FRAME.assign(sex=FRAME.sex.str.title(), outcome=FRAME.outcome + "."),
        FRAME.to_csv(index=False, header=False),
    ],
    ids=["order", "names", "spellings", "position"],
)
def test_the_same_rows_in_another_layout(tmp_path, circuit, content):
    rows = rows_of(tmp_path, content, circuit)
    assert (circuit.encoding.encode(rows.features) == circuit.encoding.encode(FRAME)).all()
    assert circuit.output.decode(rows.targets).tolist() == FRAME.outcome.tolist()


def test_one_row_with_no_label_and_a_missing_cell(tmp_path, circuit):
    rows = rows_of(tmp_path, "MRN,Age,sex,urea,base excess\n007,61,male,,0\n", circuit)
    assert rows.targets is None and np.isnan(rows.features.urea[0])
    assert rows.written(["MRN", "Age"]).iloc[0].tolist() == ["007", "61"]


def test_no_header_and_no_label_after_training_with_the_label_first(tmp_path):
    frame = FRAME[["outcome", "age", "urea"]]
    circuit = age_circuit(read(tmp_path, frame.to_csv(index=False, header=False), label="column_1"))
    rows = rows_of(tmp_path, frame.iloc[:, 1:].to_csv(index=False, header=False), circuit)
    assert rows.targets is None and rows.features.column_2.tolist() == FRAME.age.tolist()


def test_a_circuit_from_arrays_takes_a_table_by_position(tmp_path, caplog):
    circuit = age_circuit(dataset_from_arrays(FRAME[["age"]].to_numpy(), FRAME.outcome.tolist()))
    rows = rows_of(tmp_path, FRAME[["age", "outcome"]], circuit)
    assert rows.features.x0.tolist() == FRAME.age.tolist() and "by position" in caplog.text
    assert circuit.output.decode(rows.targets).tolist() == FRAME.outcome.tolist()


def test_surprises_are_named(tmp_path, circuit, caplog):
    frame = with_cells(with_cells(FRAME, "sex", {0: "other"}), "age", {1: 100, 2: 500})
    rows_of(tmp_path, frame, circuit)
    for words in ("not seen in training ('other')", "outside the trained range", "saturated"):
        assert words in caplog.text


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (FRAME.drop(columns="urea"), "lacks columns that the circuit has: 'urea'"),
        (FRAME.assign(urea="high"), "'urea' holds 'high'"),
        (FRAME.assign(urea="<0.1"), "--censored"),
    ],
)
def test_rows_that_the_circuit_cannot_take(tmp_path, circuit, frame, message):
    with pytest.raises(InputError, match=message):
        rows_of(tmp_path, frame, circuit)


def test_a_strange_label_matters_only_to_those_who_ask(tmp_path, circuit):
    rows = rows_of(tmp_path, with_cells(FRAME, "outcome", {3: "transfer"}), circuit)
    assert len(rows) == 60
    with pytest.raises(InputError, match=r"line 5.*'transfer'"):
        rows.labelled()


def test_choices_made_at_the_build_apply_at_prediction(tmp_path):
    options = {"missing": ("-200",), "censored": "half"}
    frame = with_cells(FRAME, "urea", {0: -200, 1: "<3"})
    circuit = from_json(to_json(age_circuit(read(tmp_path, frame, **options), **options)))
    np.testing.assert_equal(
        rows_of(tmp_path, frame, circuit).features.urea[:2].values, [np.nan, 1.5]
    )
    from_python = circuit.encoding.encode(FRAME.assign(urea=-200.0))
    assert from_python[:, circuit.encoding.wires["urea_missing"]].all()


def test_a_test_file_takes_its_types_and_classes_from_training(tmp_path):
    options = TableOptions(categorical=("age",))
    like = read(tmp_path, FRAME, categorical=("age",))
    homes = FRAME[FRAME.outcome == "home"].iloc[:, ::-1]
    test = read_test(saved(tmp_path, homes), like, options)
    assert test.features.dtypes.equals(like.features.dtypes) and set(test.targets) == {1}
    with pytest.raises(InputError, match="lacks the label column 'outcome'"):
        read_test(saved(tmp_path, FRAME.iloc[:, :-1]), like, options)


def test_features_have_no_label_unless_one_is_named(tmp_path):
    path = saved(tmp_path, FRAME)
    assert list(read_features(path, TableOptions())) == list(FRAME)
    pd.testing.assert_frame_equal(
        read_features(path, TableOptions(label="outcome")), read(tmp_path, FRAME).features
    )


def test_python_gives_the_same_codes_for_a_file_read_by_pandas(tmp_path):
    path = saved(tmp_path, FRAME.assign(sex=["true", "false", "false"] * 20))
    encoding = age_circuit(read(tmp_path, path.read_text())).encoding
    assert encoding.encode(pd.read_csv(path))[:3, encoding.wires["sex"]].tolist() == [1, 0, 0]
