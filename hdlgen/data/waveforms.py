"""PhysioNet's WFDB records and EDF files, as tables with a row for each sample.

The columns are `record`, `time_s`, each channel's digital codes, and any annotations: `event` is 1
at each one and `label` names it. A folder of such files is read as one table.
"""

from collections.abc import Callable, Mapping
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from hdlgen.data.header import distinct_names
from hdlgen.data.limits import check_shape
from hdlgen.data.options import TableOptions
from hdlgen.data.spelling import tidy
from hdlgen.data.table import Table
from hdlgen.errors import InputError, listed, unknown_name
from hdlgen.progress import log, track
from hdlgen.tools.finding import import_extra

# WFDB's marks of a beat. Its other annotations tell of noise, or of a change of rhythm.
BEATS = frozenset("NLRBAaJSVrFejnE/fQ?")

Columns = dict[str, Any]


class _Record(NamedTuple):
    """`scales` has each channel's gain and baseline, which give its codes their meaning."""

    rate: float
    channels: dict[str, NDArray[Any]]
    scales: Mapping[str, tuple[float, ...]]
    annotations: Columns


def read_waveforms(path: Path, options: TableOptions, wanted: list[str]) -> Table:
    """`wanted` are the channels to read, or none for all."""
    files = sorted(file for file in path.iterdir() if is_record(file)) if path.is_dir() else [path]
    if not files:
        raise InputError(f"{path} is a folder with no .hea or .edf file in it; name a file")
    tables, first, rows = [], None, 0
    for file in track(files, "reading records"):
        record = _read(file, wanted or list(options.features))
        first = first or record
        if (record.rate, record.channels.keys()) != (first.rate, first.channels.keys()):
            raise InputError(
                f"{file} has {listed(record.channels)} at {record.rate:g} Hz, but {files[0]} has "
                f"{listed(first.channels)} at {first.rate:g} Hz; choose channels that they share "
                "with --features, or move the file out"
            )
        if record.scales != first.scales:
            log.warning(
                "%s has another gain or baseline than %s, so their codes differ", file, files[0]
            )
        count = len(next(iter(record.channels.values())))
        check_shape(str(path), rows := rows + count, len(record.channels))
        own = {"record": pa.repeat(file.stem, count), "time_s": np.arange(count) / record.rate}
        own |= record.annotations
        names = distinct_names([*own, *record.channels])
        tables.append(pa.table([*own.values(), *record.channels.values()], names))
    joined = pa.concat_tables(tables, promote_options="permissive")
    columns = dict(zip(joined.column_names, joined.columns, strict=True))
    label = next((name for name in ("label", "rhythm") if name in columns), None)
    if not (label or wanted or options.label):
        raise InputError(
            f"{path} has no annotations to learn from: a WFDB record's must be in its .atr file, "
            "and an EDF file's within it"
        )
    return Table(
        str(path), columns, label=label, categorical={"record", "event", "label", "rhythm"}
    )


def is_record(path: Path) -> bool:
    return path.suffix.lower() in READERS


def refuse_part_of_record(path: Path) -> None:
    """A WFDB record is often named without a suffix, or by one of its other files."""
    if path.suffix in ("", ".dat", ".atr") and not path.is_dir():
        header = path.parent / f"{path.stem}.hea"
        if header.exists():
            raise InputError(f"a WFDB record is read from its header; give {header}, not {path}")


def _read(file: Path, wanted: list[str]) -> _Record:
    package, reader = READERS[file.suffix.lower()]
    library = import_extra(package, "recordings")
    try:
        record = reader(library, file, wanted)
    except InputError:
        raise
    except FileNotFoundError as error:
        raise InputError(f"{file} needs {error.filename}, which is not there") from None
    except (ValueError, LookupError, ArithmeticError, TypeError, AttributeError) as error:
        raise InputError(f"{file} is damaged, or is not a {file.suffix} file: {error}") from None
    if not any(len(samples) for samples in record.channels.values()):
        raise InputError(f"{file} has no samples")
    return record


def _chosen(file: Path, labels: list[str | None], wanted: list[str]) -> dict[str, int]:
    """The place of each wanted signal, by its name."""
    names = distinct_names([tidy(label or "") or "signal" for label in labels])
    for name in (name for name in wanted if name not in names):
        raise InputError(f"{file}: {unknown_name('signal', name, names)}")
    return {name: at for at, name in enumerate(names) if name in (wanted or names)}


def _read_wfdb(wfdb: Any, file: Path, wanted: list[str]) -> _Record:
    stem = str(file.absolute().with_suffix(""))
    record = wfdb.rdrecord(stem, physical=False, return_res=32)
    kept = _chosen(file, record.sig_name, wanted)
    # Each format has its own code for a missing sample, which the library knows.
    missing = np.isnan(record.dac(return_res=32))
    codes = {n: pa.array(record.d_signal[:, at], mask=missing[:, at]) for n, at in kept.items()}
    scales = {name: (record.adc_gain[at], record.baseline[at]) for name, at in kept.items()}
    annotations, count = {}, record.sig_len
    if file.with_suffix(".atr").exists():
        marks = wfdb.rdann(stem, "atr")
        # Annotations may count time at a finer rate of their own.
        places = (marks.sample * record.fs / (marks.fs or record.fs)).round().astype(int)
        notes = list(zip(places.tolist(), marks.symbol, marks.aux_note, strict=True))
        beats = [(at, 1, symbol) for at, symbol, _ in notes if symbol in BEATS]
        changes = [(at, note[1:].strip("\0 ")) for at, _, note in notes if note[:1] == "("]
        rhythms = [
            (at, end - at, text) for (at, text), (end, _) in pairwise([*changes, (count, "")])
        ]
        annotations = _annotations(beats, count) if beats else {}
        annotations |= {"rhythm": _annotations(rhythms, count)["label"]} if rhythms else {}
    return _Record(record.fs, codes, scales, annotations)


def _read_edf(edfio: Any, file: Path, wanted: list[str]) -> _Record:
    edf = edfio.read_edf(file, lazy_load_data=False)
    if not edf.is_continuous:
        raise InputError(f"{file} has gaps (EDF+D); save each stretch as a file of its own")
    signals = {name: edf.signals[at] for name, at in _chosen(file, [*edf.labels], wanted).items()}
    rate = max((signal.sampling_frequency for signal in signals.values()), default=1)
    if slower := [name for name, signal in signals.items() if signal.sampling_frequency != rate]:
        if wanted:
            raise InputError(f"{file}: {listed(slower)} must have the others' rate, {rate:g} Hz")
        log.warning("%s: left out %s, slower than %g Hz", file, listed(slower), rate)
    signals = {name: signal for name, signal in signals.items() if name not in slower}
    codes = {name: signal.digital for name, signal in signals.items()}
    scales = {name: (*s.physical_range, *s.digital_range) for name, s in signals.items()}
    notes = [
        (round(note.onset * rate), max(1, round((note.duration or 0) * rate)), note.text)
        for note in edf.annotations
    ]
    count = max(map(len, codes.values()), default=0)
    return _Record(rate, codes, scales, _annotations(notes, count) if notes else {})


def _annotations(notes: list[tuple[int, int, str]], count: int) -> Columns:
    """Each note is a start, a length and a text. One that lies within another shows over it."""
    notes = sorted((n for n in notes if 0 <= n[0] < count), key=lambda note: (note[0], -note[1]))
    events, which = np.zeros(count, np.int8), np.full(count, len(notes))
    for number, (start, length, _) in enumerate(notes):
        events[start], which[start : start + length] = 1, number
    return {"event": events, "label": pa.array([*(text for *_, text in notes), ""]).take(which)}


READERS: dict[str, tuple[str, Callable[[Any, Path, list[str]], _Record]]] = {
    ".hea": ("wfdb", _read_wfdb),
    ".edf": ("edfio", _read_edf),
}
