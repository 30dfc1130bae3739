"""`--max-gates` holds in measured ANDs, however wrong a learner's estimates are."""

import numpy as np
import pandas as pd
import pytest
from msgspec.structs import replace

from hdlgen.circuit import Builder, ClassOutput, Clauses
from hdlgen.circuit.cost import LUTS, Budget
from hdlgen.cli.commands import build
from hdlgen.data.arrays import dataset_from_arrays
from hdlgen.data.encoders import fit_encoding
from hdlgen.flow.pipeline import Built
from hdlgen.learn.api import Learned, Task
from hdlgen.search.auto import _suits_lutnet
from hdlgen.search.budget import OverBudgetError, fit_budget
from hdlgen.synth.netlist import Netlist, netlist_of

ENCODING = fit_encoding(pd.DataFrame(np.eye(120, dtype=int)).add_prefix("x"))


def of_size(ands):
    """An AND of many inputs, which no optimiser can shrink."""
    builder, inputs = Builder(ENCODING), range(min(ands + 1, 120))
    (wire,) = builder.add("all", Clauses((tuple(2 * k for k in inputs),)), inputs)
    return builder.finish("rules", wire, ClassOutput((0, 1)))


@pytest.mark.parametrize("error", [0.4, 1, 2.5])
def test_the_budget_is_met_and_nearly_filled(error):
    learned = Learned(of_size(119), within=lambda ands: of_size(int(ands * error)))
    assert 36 <= fit_budget(learned, Budget(40)).aig.ands <= 40


@pytest.mark.parametrize("within", [None, lambda ands: of_size(max(ands, 25))])
def test_when_nothing_fits_the_smallest_size_is_named(within):
    with pytest.raises(OverBudgetError, match=r"max_gates=10: the smallest .* has 25 ANDs"):
        fit_budget(Learned(of_size(25), within=within), Budget(10))


def test_circuits_that_differ_only_in_the_type_of_their_labels_are_kept_apart():
    for classes in [(0, 1), (False, True), (0.0, 1.0)]:
        learned = Learned(replace(of_size(2), output=ClassOutput(classes)))
        assert repr(fit_budget(learned, Budget(5)).circuit.output.classes) == repr(classes)


def test_a_synthesis_is_reused_for_the_same_logic_only():
    circuit = of_size(3)
    relabelled = replace(circuit, method="compact", output=ClassOutput(("no", "yes")))
    assert netlist_of(relabelled).plain is netlist_of(circuit).plain
    assert netlist_of(relabelled).aig.comment == Netlist(relabelled).aig.comment
    assert netlist_of(replace(circuit, result=0)).aig.ands == 0
    assert netlist_of(of_size(4)).aig.ands == 4


@pytest.mark.parametrize("inputs", [4, 6])
def test_a_budget_of_luts_is_met_and_nearly_filled(inputs):
    learned = Learned(of_size(119), within=lambda gates: of_size(int(1.6 * gates)))
    netlist = fit_budget(learned, Budget(12, LUTS[inputs]))
    assert 11 <= netlist.mapped(inputs).network.luts <= 12
    with pytest.raises(OverBudgetError, match=r"max_luts=3: the smallest .* has \d+ LUTs"):
        fit_budget(Learned(of_size(25)), Budget(3, LUTS[inputs]))


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--max-luts 9 --max-gates 9", "one budget"),
        ("--max-luts -1", "--max-luts must be at least 0"),
        ("--board icebreaker --max-luts 9", "--board sets the budget"),
        ("--board icebreaker --lut-inputs 6", "has LUTs of 4 inputs"),
        ("--board icebreaker --target folded", "--board is a budget for the unrolled"),
        ("--board icebraker", "did you mean 'icebreaker'"),
        ("--shifted-copies 2", "--shifted-copies needs images"),
    ],
)
def test_budgets_that_make_no_sense_are_refused(hdlgen, tmp_path, flags, message):
    ran = hdlgen("build", "-o", tmp_path, *flags.split())
    assert ran.code == 2 and message in ran.err


def test_a_blif_of_the_users_own_is_found_before_any_training(hdlgen, tmp_path):
    (tmp_path / "circuit.blif").write_text(".model mine")
    ran = hdlgen("build", "-o", tmp_path, "--max-luts", 9)
    assert ran.code == 2 and "did not write it" in ran.err and "learning" not in ran.err


@pytest.mark.parametrize(
    ("images", "luts", "is_alone"), [(1_500, 300, False), (1_500, 700, True), (20_000, 300, True)]
)
def test_a_lut_network_has_no_rivals_only_with_many_images_or_luts(images, luts, is_alone):
    data = dataset_from_arrays(np.zeros((images, 2, 2), int), np.arange(images) % 10)
    task = Task(data, max_gates=Budget(luts, LUTS[4]).gates, costs=LUTS[4])
    assert _suits_lutnet(task) is is_alone


def test_images_with_a_category_for_a_pixel_are_not_shifted(hdlgen, tmp_path):
    np.savez(data := tmp_path / "x.npz", x=np.arange(160).reshape(40, 2, 2) % 3, y=[0, 1] * 20)
    ran = hdlgen("build", data, "-o", tmp_path, "--categorical", "x1", "--shifted-copies", 2)
    assert ran.code == 2 and "every pixel kept as a number" in ran.err


@pytest.mark.parametrize("spare", [0, -1])
def test_a_board_that_the_rows_bits_overfill_is_warned_of(monkeypatch, caplog, spare):
    monkeypatch.setattr(build, "BUFFER_CELLS", 20)
    built = Built(netlist_of(of_size(25)), {"luts": 9, "max_luts": 15 + spare}, {})
    build._warn_of_wide_rows("icebreaker", built)
    assert ("reads 26 input bits" in caplog.text) == (spare < 0)
