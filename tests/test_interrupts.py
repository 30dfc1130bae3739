"""Ctrl-C stops a build and leaves the old one, whatever the library that receives it does."""

import signal
from contextlib import suppress

import pytest

from hdlgen.learn.api import Learned
from tests.samples import files_in, scorecard


def swallow():
    with suppress(KeyboardInterrupt):
        signal.raise_signal(signal.SIGINT)


def turn_into_an_error():
    try:
        signal.raise_signal(signal.SIGTERM)
    except KeyboardInterrupt:
        raise ImportError from None


@pytest.mark.parametrize("library", [swallow, turn_into_an_error])
def test_a_lost_interrupt_still_stops(hdlgen, scorecard_folder, patients_csv, monkeypatch, library):
    def learn(*_):
        library()
        return Learned(scorecard(oldest=33))

    before = files_in(scorecard_folder)
    monkeypatch.setattr("hdlgen.flow.pipeline.learn", learn)
    assert hdlgen("build", patients_csv, "-o", scorecard_folder).code == 130
    assert files_in(scorecard_folder) == before
    assert hdlgen("predict", scorecard_folder, patients_csv).code == 0
