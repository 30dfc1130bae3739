"""Writing is all or nothing, and touches only what hdlgen wrote."""

import json
import os
import resource
import signal
from contextlib import contextmanager
from pathlib import Path

import pytest

from hdlgen.artifacts.saving import MANIFEST, add_files, check_folder, replace_files, write_file
from hdlgen.errors import InputError
from tests.samples import files_in

OLD = {"model.json": b"old", "circuit.v": b"old"}
NEW = {"model.json": b"new", "circuit.v": b"new" * 10_000}


@contextmanager
def full_disk():
    """The kernel refuses to let any file grow beyond a few kilobytes."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (4096, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def test_a_rebuild_removes_what_hdlgen_made_and_nothing_else(tmp_path):
    replace_files(tmp_path, OLD)
    add_files(tmp_path, {"report.html": b"r", "a/top.bin": b"a", "b/top.bin": b"b", "log": b"l"})
    theirs = {"notes.txt": b"mine", "b/pins.txt": b"mine", "log": b"edited"}
    for name, data in theirs.items():
        (tmp_path / name).write_bytes(data)
    replace_files(tmp_path, {"model.json": b"new"})
    left = files_in(tmp_path)
    assert left == {"model.json": b"new", "b": None, MANIFEST: left[MANIFEST], **theirs}


@pytest.mark.parametrize("name", OLD)
def test_someone_elses_file_is_never_overwritten(tmp_path, name):
    (tmp_path / name).write_bytes(b"mine")
    with pytest.raises(InputError, match="hdlgen did not write it"):
        replace_files(tmp_path, NEW)
    assert files_in(tmp_path) == {name: b"mine"}


def test_a_list_of_files_cannot_reach_outside_the_folder(tmp_path):
    folder = tmp_path / "out"
    replace_files(folder, OLD)
    (tmp_path / "outside").write_bytes(b"old")
    digest = json.loads((folder / MANIFEST).read_text())["model.json"]
    names = [*OLD, "../outside", str(tmp_path / "outside"), "a\0b", ""]
    (folder / MANIFEST).write_text(json.dumps(dict.fromkeys(names, digest)))
    replace_files(folder, NEW)
    assert (tmp_path / "outside").read_bytes() == b"old"


def test_a_file_in_the_folders_place_is_refused(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="not a folder"):
        check_folder(tmp_path / "file/out")


def test_a_full_disk_leaves_the_previous_files(tmp_path):
    replace_files(tmp_path, OLD)
    before = files_in(tmp_path)
    with pytest.raises(InputError, match="could not write"), full_disk():
        replace_files(tmp_path, NEW)
    with pytest.raises(InputError, match="could not write"), full_disk():
        write_file(tmp_path / "model.json", NEW["circuit.v"])
    assert files_in(tmp_path) == before


@pytest.mark.parametrize(
    ("owner", "step", "outcome"), [(os, "fsync", OLD), (Path, "replace", NEW)], ids=["old", "new"]
)
def test_ctrl_c_gives_all_old_or_all_new_files(tmp_path, monkeypatch, owner, step, outcome):
    replace_files(tmp_path, OLD)
    original = getattr(owner, step)

    def interrupted(*arguments):
        original(*arguments)
        signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(owner, step, interrupted)
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        replace_files(tmp_path, NEW)
    signal.signal(signal.SIGINT, handler)
    left = files_in(tmp_path)
    assert left == {**outcome, MANIFEST: left[MANIFEST]}


def test_a_named_file_is_written_through_a_link_and_keeps_its_privacy(tmp_path):
    (tmp_path / "real.csv").touch(mode=0o600)
    (tmp_path / "link.csv").symlink_to("real.csv")
    write_file(tmp_path / "link.csv", b"rows")
    assert (tmp_path / "real.csv").read_bytes() == b"rows"
    assert (tmp_path / "real.csv").stat().st_mode & 0o777 == 0o600
