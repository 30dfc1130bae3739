import pytest

from hdlgen.importers import faithful


@pytest.fixture(autouse=True)
def fewer_mixed_rows(monkeypatch):
    monkeypatch.setattr(faithful, "MIXED_ROWS", 2000)
