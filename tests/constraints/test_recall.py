"""`--min-recall` is met by the circuit that ships."""

from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest

from hdlgen.circuit import Builder, ClassOutput, ValueOutput, WeightedSums
from hdlgen.data.dataset import Dataset
from hdlgen.data.encoders import fit_encoding
from hdlgen.errors import InputError
from hdlgen.flow.inputs import Inputs
from hdlgen.flow.options import BuildOptions
from hdlgen.flow.pipeline import build
from hdlgen.importers.labels import Labelling
from hdlgen.learn.api import Learned

# Of the 20 ill rows, 10 have a level of 30 or more, and 18 one of 22 or more.
ROWS = pd.DataFrame({"level": np.arange(40)})
DATA = Dataset(ROWS, (ROWS.level >= 20).to_numpy(int), ClassOutput(("well", "ill")))


def ill_from_30():
    builder = Builder(fit_encoding(ROWS))
    score = builder.add("score", WeightedSums.dense([[1]], [-29]), [0])
    return builder.finish("rules", builder.decide(score), DATA.output)


def called_ill(circuit, data, *rules):
    options = BuildOptions(min_recall={"ill": 0.9}, rules=rules)
    with patch("hdlgen.flow.pipeline.learn", return_value=Learned(circuit)):
        built = build(Inputs(data, validation=data), options)
    assert built.summary["min_recall"]["ill"]["validation_recall"] == 0.9
    return list(ROWS.level[built.circuit.predict(ROWS) == "ill"])


def test_the_threshold_moves_just_far_enough():
    assert called_ill(ill_from_30(), DATA) == list(range(22, 40))


def test_the_rows_that_a_rule_takes_are_made_up_for():
    assert called_ill(ill_from_30(), DATA, "level >= 39 => well") == list(range(21, 39))
    with pytest.raises(InputError, match=r"no operating point gives min_recall.*any rules"):
        called_ill(ill_from_30(), DATA, "level >= 35 => well")


def test_a_model_whose_classes_are_reordered_has_the_right_score_moved():
    output = ClassOutput(("ill", "well"))
    circuit = Labelling(DATA.output, output, np.array([1, 0])).applied(ill_from_30())
    assert called_ill(circuit, Dataset(ROWS, 1 - DATA.targets, output)) == list(range(22, 40))


@pytest.mark.parametrize(
    ("output", "message"), [(DATA.output, "did you mean 'ill'"), (ValueOutput(), "needs classes")]
)
def test_a_mistake_costs_no_training(monkeypatch, output, message):
    monkeypatch.delattr("hdlgen.flow.pipeline.learn")
    options = BuildOptions(method="tsetlin", min_recall={"il": 0.9})
    with pytest.raises(InputError, match=message):
        build(Inputs(Dataset(ROWS, DATA.targets, output)), options)
