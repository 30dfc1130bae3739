"""Models that a release saved must open in every later one, with the same predictions.

Each NAME.json is a `model.json`, and NAME.csv holds generated rows with what its AIG answered.
Never change or remove one; add to them.
"""

from pathlib import Path

import pandas as pd
import pytest

import hdlgen
from hdlgen.artifacts.folder import BuildFolder
from hdlgen.circuit.model_file import to_json
from hdlgen.flow.methods import METHODS

HERE = Path(__file__).parent
MODELS = sorted(HERE.glob("format-*/*.json"))


@pytest.mark.parametrize("path", MODELS, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_saved_model_predicts_as_it_did(path):
    rows = pd.read_csv(path.with_suffix(".csv"))
    expected = rows.pop("prediction")
    assert expected.nunique() > 1
    circuit = hdlgen.load(path)
    if front_end := circuit.front_end:
        # A row for each sample, with the prediction in each window's last.
        ends, codes, _ = front_end.run(front_end.channels.encode(rows))
        answers = zip(ends, circuit.output.decode(circuit.evaluate(codes)), strict=True)
        assert dict(answers) == expected.dropna().to_dict()
    else:
        assert circuit.predict(rows).tolist() == pytest.approx(expected.tolist())
    if len(shares := rows.filter(regex="^p_").to_numpy().ravel()):
        assert hdlgen.load(path).predict_proba(rows).ravel() == pytest.approx(shares, abs=1e-9)
    assert to_json(hdlgen.load(path)) == path.read_bytes()


def test_every_method_has_a_saved_model():
    saved = {path.stem.split("-")[0] for path in MODELS}
    assert saved >= {*METHODS, "imported"}


@pytest.mark.parametrize("folder", sorted(HERE.glob("format-*/folder")))
def test_a_saved_aig_still_belongs_with_its_model(folder):
    """The AIG names its model's fingerprint, which a new field of the IR must not change."""
    rows, opened = pd.read_csv(folder.parent / "rules.csv"), BuildFolder(folder)
    assert opened.circuit.output.decode(opened.run(rows)).tolist() == rows.prediction.tolist()
