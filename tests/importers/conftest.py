import pytest

from hdlgen.importers import faithful


@pytest.fixture(autouse=True)
def fewer_mixed_rows(monkeypatch):
    monkeypatch.setattr(faithful, "MIXED_ROWS", 2000)


@pytest.fixture
def one_precision(monkeypatch):
    """Widths that are enough, in place of a search that builds dozens of circuits."""
    widths = {"inputs": 20, "leaves": 22, "weights": 16, "activations": 16}
    monkeypatch.setattr(faithful, "narrowest", lambda caps, *_: {k: widths[k] for k in caps})
