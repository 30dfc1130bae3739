import gzip

import edfio
import numpy as np
import pandas as pd
import pytest
import wfdb

from hdlgen.data import grid
from hdlgen.data.options import TableOptions
from hdlgen.data.windowing import read_signal
from hdlgen.errors import InputError
from hdlgen.flow.inputs import read_inputs


def recording(rows=240):
    """Six subjects, whose label changes every 20 samples. Each sample tells its own row."""
    at = np.arange(rows)
    return pd.DataFrame(
        {
            "subject": [f"s{number}" for number in at * 6 // rows],
            "time_s": at / 50,
            "up": at * (-1) ** at,
            "valid": at % 7,
            "label": np.array(["rest", "walk"])[at // 20 % 2],
        }
    )


def read(tmp_path, frame, ranges=None, **options):
    frame.to_csv(path := tmp_path / "recording.csv", index=False)
    return read_signal(
        path, TableOptions(**{"window": 8, "label": "label", **options}), ranges or {}
    )[0]


def test_windows_follow_each_other_from_each_change_of_label(tmp_path):
    data = read(tmp_path, frame := recording(), group="subject")
    starts = [start + step for start in range(0, 240, 20) for step in (0, 8)]
    assert data.features.index.tolist() == starts
    assert (data.samples == [frame[["up", "valid"]][at : at + 8] for at in starts]).all()
    assert [(port.name, *port.span) for port in data.channels.ports] == [
        ("up", -256, 255),
        ("valid_1", 0, 7),
    ]
    assert (data.rate, data.layout.time, data.output.names) == (50, "time_s", ["rest", "walk"])
    assert data.groups.tolist() == [at // 40 for at in starts]


@pytest.mark.parametrize(
    "clock",
    [
        lambda t: {"time_s": t / 50},
        lambda t: {"counter": t},
        lambda t: {"index": np.arange(len(t)), "t": t},
        lambda t: {"Time (ms)": 20 * t + t % 3},
        lambda t: {"when": pd.Timestamp("2024-01-01 23:59:58") + pd.to_timedelta(20 * t, "ms")},
        lambda t: {"elapsed": pd.to_timedelta(20 * t, "ms")},
        lambda t: {"clock": [f"10:00:{at / 50:06.3f}" for at in t]},
    ],
)
def test_no_window_spans_a_gap_in_time(tmp_path, clock, caplog):
    frame = recording().drop(columns=["time_s", "subject"]).drop(index=[3, 110])
    data = read(tmp_path, frame.assign(**clock(frame.index.to_numpy())))
    rows = abs(data.samples[:, :, 0])
    assert (np.diff(rows) == 1).all()
    assert {4, 12, 100, 111} <= set(rows[:, 0])
    assert data.samples.shape[2] == 2
    assert "2 gaps" in caplog.text


@pytest.mark.parametrize("rate", [450, 750, 800, 960])
def test_a_clock_that_rounds_to_milliseconds_has_only_its_true_gaps(tmp_path, rate):
    at = np.arange(1200)
    frame = recording(1200).assign(time_s=((at + 5 * (at >= 603)) / rate).round(3))
    data = read(tmp_path, frame)
    assert data.rate == pytest.approx(rate, 0.002)
    assert (len(data), data.features.index[60:62].tolist()) == (120, [603, 611])


def test_samples_that_are_often_lost_are_no_rounding(tmp_path):
    lost = np.random.default_rng(0).choice(1200, 60, replace=False)
    data = read(tmp_path, recording(1200).drop(index=lost))
    assert (np.diff(abs(data.samples[:, :, 0])) == 1).all()


@pytest.mark.parametrize(
    ("column", "warning"),
    [
        (np.arange(2400) * 20 + np.arange(2400) % 3, "nearly always rises"),
        (np.arange(2400) // 20 % 2 * 7, "one value for each class"),
        (np.append(np.sin(np.arange(2399)), 1e6), "so its step is 500"),
        (np.sin(np.arange(2400)), ""),
    ],
)
def test_a_doubtful_channel_is_named(tmp_path, caplog, column, warning):
    caplog.set_level("WARNING", "hdlgen")
    read(tmp_path, recording(2400).assign(odd=column), group="subject")
    assert [warning in line and "'odd'" in line for line in caplog.messages] == [True] * bool(
        warning
    )


def test_no_window_spans_two_groups_and_the_holdout_keeps_each_on_one_side(tmp_path):
    frame = recording().assign(subject=np.arange(240) // 30)
    frame.to_parquet(path := tmp_path / "recording.parquet")
    inputs = read_inputs(path, TableOptions(window=8, group="subject"))
    sides = [abs(part.samples[:, :, 0]) // 30 for part in (inputs.training, inputs.holdout)]
    assert all((side == side[:, :1]).all() for side in sides)
    assert not {*sides[0].ravel()} & {*sides[1].ravel()}


def test_an_identifier_is_no_channel_but_a_smooth_signal_is(tmp_path):
    at = np.arange(240)
    frame = recording().assign(trial=at // 40, curve=np.round(np.exp(at / 40), 3))
    data = read(tmp_path, frame)
    assert [column.name for column in data.channels.columns] == ["up", "valid", "curve"]
    curve = data.channels.columns[2]
    assert abs(curve.value(data.samples[-1, 0, 2]) - frame.curve[228]) < curve.step < 0.2


def test_a_stated_range_gives_the_port(tmp_path):
    data = read(tmp_path, recording(), {"valid": (0, 1023)}, features=("valid",))
    assert [tuple(port.span) for port in data.channels.ports] == [(0, 1023)]
    data = read(tmp_path, recording(), {"*": (-512, 511), "valid": (0, 15)})
    assert [tuple(port.span) for port in data.channels.ports] == [(-512, 511), (0, 15)]


@pytest.mark.parametrize(("between", "names"), [("", ["0", "1"]), ("0", ["1", "2"])])
def test_labels_can_mark_their_own_events(tmp_path, between, names):
    at = np.arange(240)
    labels = np.where(at % 10 == 4, np.array(names)[at // 10 % 2], between)
    data = read(tmp_path, recording().assign(label=labels), events="label")
    assert data.marks.tolist() == list(range(4, 240, 10))
    assert (data.output.names, data.targets.tolist()) == (names, [0, 1] * 12)


def test_an_ignored_class_may_be_among_the_stated_ones(tmp_path):
    frame = recording().assign(label=np.array([*"abc"])[np.arange(240) // 20 % 3])
    data = read(tmp_path, frame, classes=("c", "b", "a"), ignore_class=("b",))
    assert (data.output.names, len(data)) == (["c", "a"], 16)


def test_an_ignored_class_has_no_code_but_its_events_are_marked(tmp_path):
    frame = recording().assign(beat=(np.arange(240) % 10 == 4).astype(int))
    frame["label"] = np.where(frame.beat, np.array(["N", "V", "Q"])[frame.index // 10 % 3], "")
    data = read(tmp_path, frame, events="beat", pretrigger=3, ignore_class=("Q",))
    assert data.output.names == ["N", "V"]
    assert data.marks.tolist() == list(range(4, 240, 10))
    assert data.positions.tolist() == [at for at in data.marks if at // 10 % 3 < 2]
    # With no groups it is cut between events, so that it can be split.
    assert data.runs.ravel().tolist()[1:-1:2] == data.runs.ravel().tolist()[2::2]
    part = data.take(np.flatnonzero(data.groups == 4))
    assert all(part.runs[0, 0] < mark < part.runs[0, 1] for mark in part.marks)


def test_missing_samples_can_cut_the_recording(tmp_path):
    frame = recording().astype({"up": float})
    frame.loc[[2, 45], "up"] = np.nan
    with pytest.raises(InputError, match=r"line 4: the sample of 'up' is missing \(2 rows"):
        read(tmp_path, frame)
    data = read(tmp_path, frame, skip_missing=True)
    assert data.features.index.tolist()[:5] == [3, 11, 20, 28, 46]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"window": 300}, "too short for a window of 300 samples"),
        ({"window": 50, "group": "subject"}, "longest unbroken stretch has 40"),
        ({"window": 21}, "never stays the same"),
        ({"window": 1}, "must be from 2"),
        ({"ignore_class": ("wlak",)}, "did you mean 'walk'"),
        ({"ignore_class": ("walk",)}, "only one class"),
        ({"events": "valid"}, "line 4: --events 'valid' holds 2"),
        ({"pretrigger": 2}, "give --events"),
        ({"events": "valid", "pretrigger": 8}, "from 0 to 7"),
        ({"features": ("subject",)}, "not a plain number"),
        ({"features": ("label",)}, "the label, group, time or events"),
        ({"window": None, "signal": True}, "needs --window"),
    ],
)
def test_a_mistake_is_named(tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, recording(), **options)


def test_a_signals_flag_is_refused_for_a_table(tmp_path):
    recording().to_csv(path := tmp_path / "table.csv", index=False)
    with pytest.raises(InputError, match="is for signals"):
        read_inputs(path, TableOptions(ignore_class=("walk",)))


def test_an_archive_keeps_its_codes_classes_groups_and_test_windows(tmp_path):
    x, y = np.arange(360).reshape(20, 6, 3) - [0, 200, 0], np.arange(20) % 3
    arrays = {"x_train": x, "y_train": y, "x_test": x[:4] + 400, "y_test": y[:4]}
    np.savez(
        path := tmp_path / "w.npz", groups_train=x[:, 0, 0] // 90, classes=["c", "b", "a"], **arrays
    )
    data, test = read_signal(path, TableOptions(signal=True), {})
    assert (data.samples == x).all() and (test.samples == x[:4] + 400).all()
    assert (data.targets == y).all() and (data.groups == np.arange(20) // 5).all()
    assert [*data.channels.wires] == ["ch0", "ch1", "ch2"]
    data, test = read_signal(path, TableOptions(signal=True, ignore_class=("b",)), {})
    assert (data.output.names, len(data), len(test)) == (["c", "a"], 13, 3)
    with pytest.raises(InputError, match="windows of 6 samples, not of 8"):
        read_signal(path, TableOptions(window=8), {})
    with pytest.raises(InputError, match="save the groups as the array"):
        read_signal(path, TableOptions(signal=True, group="subjects"), {})
    np.savez(path, x=np.where(x == 39, np.nan, x), y=y)
    with pytest.raises(InputError, match=r"missing or infinite samples, the first being window 2"):
        read_signal(path, TableOptions(signal=True), {})


def test_a_folder_of_wfdb_records(tmp_path):
    codes = np.random.default_rng(0).integers(-900, 900, (2, 100, 2))
    for name, own in zip(("100", "101"), codes, strict=True):
        scales = {"fmt": ["212"] * 2, "adc_gain": [200] * 2, "baseline": [0] * 2}
        wfdb.wrsamp(
            name, 90, ["mV"] * 2, ["MLII", "V5"], d_signal=own, write_dir=tmp_path, **scales
        )
        notes = {"symbol": list("+NV~+N"), "aux_note": ["(N", "", "", "", "(AFIB", ""]}
        wfdb.wrann(name, "atr", np.array([0, 10, 40, 50, 60, 70]), write_dir=tmp_path, **notes)
    options = TableOptions(window=16, events="event", group="record")
    data, _ = read_signal(tmp_path, options, {})
    assert (data.samples == codes.reshape(-1, 2)).all()
    assert data.marks.tolist() == [10, 40, 70, 110, 140, 170]
    assert (data.targets.tolist(), data.rate) == ([0, 1, 0] * 2, 90)
    options = TableOptions(window=20, label="rhythm", features=("V5",))
    data, _ = read_signal(tmp_path / "101.hea", options, {})
    assert data.output.decode(data.targets).tolist() == ["N"] * 3 + ["AFIB"] * 2
    for name in ("101", "101.dat"):
        with pytest.raises(InputError, match=r"give .*101\.hea"):
            read_signal(tmp_path / name, options, {})
    with pytest.raises(InputError, match="no signal 'V2'"):
        read_signal(tmp_path, TableOptions(window=20, features=("MLII", "V2")), {})
    wfdb.wrann("100", "atr", np.array([40, 161]), symbol=[*"NV"], fs=360, write_dir=tmp_path)
    data, _ = read_signal(tmp_path / "100.hea", TableOptions(window=16, events="event"), {})
    assert data.marks.tolist() == [10, 40]
    (tmp_path / "100.atr").unlink()
    with pytest.raises(InputError, match="no annotations"):
        read_signal(tmp_path / "100.hea", TableOptions(window=16), {})
    (tmp_path / "101.dat").write_bytes(b"short")
    with pytest.raises(InputError, match="damaged"):
        read_signal(tmp_path / "101.hea", options, {})


def test_an_edf_file(tmp_path):
    wave = np.random.default_rng(0).normal(0, 50, 400)
    signals = [edfio.EdfSignal(wave, 100, label="EEG Fpz"), edfio.EdfSignal(wave[:4], 1, label="T")]
    notes = [edfio.EdfAnnotation(0, 2, "wake"), edfio.EdfAnnotation(2.5, 1.5, "sleep")]
    edfio.Edf(signals, annotations=notes).write(path := tmp_path / "night.edf")
    data, _ = read_signal(path, TableOptions(window=50), {})
    assert data.features.index.tolist() == [0, 50, 100, 150, 250, 300, 350]
    assert (data.samples[4, :, 0] == signals[0].digital[250:300]).all()
    assert ([*data.channels.wires], data.rate) == (["EEG_Fpz"], 100)
    notes = [edfio.EdfAnnotation(0, 4, "sleep"), edfio.EdfAnnotation(0, 1, "apnoea")]
    edfio.Edf(signals, annotations=notes).write(path)
    assert read_signal(path, TableOptions(window=100), {})[0].targets.tolist() == [0, 1, 1, 1]
    path.write_bytes(path.read_bytes()[:300])
    with pytest.raises(InputError, match="damaged"):
        read_signal(path, TableOptions(window=50), {})


@pytest.mark.parametrize(
    ("line", "is_regular"),
    [
        ("7, 8 ,x", True),
        ('"7", "8",""', True),
        ("7,,\xb5", True),
        ('7,"8,5",x', False),
        ('7,"a ""b""",x', False),
        (",,", False),
        ("", False),
        ("7,8", False),
    ],
)
@pytest.mark.parametrize("name", ["large.csv", "large.csv.gz"])
def test_a_large_file_is_split_as_a_small_one_is(tmp_path, monkeypatch, line, is_regular, name):
    lines = ["\ufeffA title", "", "a,b,c", *(f"{at},1,x" for at in range(150)), line, "1,2,3"]
    text = "\r\n".join(lines).encode()
    (path := tmp_path / name).write_bytes(gzip.compress(text) if name.endswith("gz") else text)
    slow = grid.read_text(path, TableOptions())
    monkeypatch.setattr(grid, "LARGE_BYTES", 0)
    fast = grid.read_text(path, TableOptions())
    assert fast.head(200) == slow.head(200)
    for part in ("lines", "widths", "empty_lines"):
        assert np.array_equal(getattr(fast, part), getattr(slow, part))
    assert (fast.columns[0].num_chunks > 1) == is_regular
