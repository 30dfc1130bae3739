from types import SimpleNamespace

import numpy as np
import pytest

from hdlgen.circuit import ClassOutput
from hdlgen.circuit.cost import ANDS
from hdlgen.learn.distillation.soft_dataset import labelled_dataset
from hdlgen.search.ranking import Evaluation
from hdlgen.search.selection import _has_stalled
from tests.samples import encoding_of


@pytest.mark.parametrize(("classes", "has_stalled"), [(2, True), (26, False)])
def test_a_family_is_not_given_up_before_it_can_pay_for_its_argmax(classes, has_stalled):
    targets, output = np.arange(520) % classes, ClassOutput(tuple(range(classes)))
    rows = labelled_dataset(encoding_of({"x": (0, 31)}), output, targets[:, None], targets)
    constant = Evaluation(0 * targets, 1 / classes, 1 / classes)
    found = [SimpleNamespace(size=size, evaluation=constant) for size in (128, 256, 512)]
    assert _has_stalled(found, SimpleNamespace(validation=rows), ANDS) == has_stalled
