"""The C gives the circuit's answers and codes: under sanitisers, from C++, and on an AVR."""

import random
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import hdlgen
from benchmarks import avr
from hdlgen.circuit import (
    Builder,
    CategoryColumn,
    ClassOutput,
    Encoding,
    NumberColumn,
    Thresholds,
    Tree,
    TreeCascade,
    ValueOutput,
    WeightedSums,
)
from hdlgen.cosim.compiled import probe_values, run_c
from hdlgen.data.encoders import fit_encoding
from hdlgen.errors import InputError
from hdlgen.synth.c.program import c_files
from hdlgen.synth.pins import given_inputs
from hdlgen.synth.playing import probe_samples
from hdlgen.synth.vectors import probe_codes
from hdlgen.tools import find_tool, run_tool
from hdlgen.tools.running import scratch_folder
from tests.compilers import STRICT, WARNINGS
from tests.conformance.test_circuits import random_circuit
from tests.samples import difference, encoding_of, movement, pulses, scorecard

SAVED = {
    path.stem: path for path in sorted(Path(__file__).parents[1].glob("released/format-*/*.json"))
}
NO_VALUES = np.zeros((0, 1))


def stimulus(circuit, count):
    """Rows or samples, and what the IR answers, as `run_c` lays it out."""
    if not (front_end := circuit.front_end):
        codes = probe_codes(circuit.encoding, count)
        return codes, np.column_stack([circuit.evaluate(codes, port) for port in circuit.outputs])
    samples = probe_samples(front_end, max(8, count // 32), 2).samples
    ends, features, marks = front_end.run(samples)
    answers = np.tile([-1, 0], (len(samples), 1))
    answers[ends, 0], answers[marks, 1] = circuit.evaluate(features), 1
    return samples, answers[:, : 1 + front_end.is_triggered]


def check(circuit):
    codes, expected = stimulus(circuit, 1000)
    values, encoded = probe_values(given_inputs(circuit), 300)
    ran = run_c(circuit, c_files(circuit, "tiny"), "tiny", codes, values, flags=STRICT)
    assert ran.answers.tolist() == expected.tolist()
    assert ran.encoded.tolist() == encoded.tolist()


@pytest.mark.slow
@pytest.mark.parametrize("name", SAVED)
def test_every_method(name):
    check(hdlgen.load(SAVED[name]))


@pytest.mark.parametrize("circuit", [movement(), movement(1), pulses(), pulses(0), difference()])
def test_signals_and_values(circuit):
    check(circuit)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(4))
def test_random_chains_of_blocks_where_an_int_has_16_bits(seed):
    circuit = random_circuit(random.Random(seed))
    check(circuit)
    codes, expected = stimulus(circuit, 100)
    assert avr.run(circuit, codes).answers.tolist() == expected[:, 0].tolist()


def wide_products():
    builder = Builder(encoding_of({"adc": (0, 65535), "small": (0, 255), "gain": (0, 30000)}))
    sums = builder.add("sums", WeightedSums.dense([[3, -200, 2], [0, 200, 0]], [0, 0]), range(3))
    (high,) = builder.add("high", Thresholds((40000,)), [0])
    (total,) = builder.add("total", WeightedSums.dense([[-1, 5, 40000]], [7]), [*sums, high])
    return builder.finish("test", total, ValueOutput())


@pytest.mark.slow
@pytest.mark.parametrize("circuit", [wide_products(), movement(), pulses()])
def test_on_an_avr(circuit):
    codes, expected = stimulus(circuit, 100)
    assert avr.run(circuit, codes).answers.tolist() == expected[:, 0].tolist()


@pytest.mark.slow
def test_a_small_circuit_takes_little_of_an_avr():
    circuit = hdlgen.load(SAVED["compact"])
    flash, ram = avr.footprint(circuit)
    assert flash < 1500 and ram + avr.run(circuit, stimulus(circuit, 20)[0]).stack < 64


def bushy_tree(bits):
    """A tree of 150 splits on 21 ports, with a leaf of its own at the end of every branch."""
    rng = random.Random(0)
    spans = {f"x{at}": (0, 1023 if at % 3 else 1) for at in range(20)} | {"wide": (0, 2**bits - 1)}
    splits, ends = [], []
    for at in range(150):
        if ends:
            parent, side = ends.pop(rng.randrange(len(ends)))
            splits[parent][side] = at
        port = rng.randrange(21)
        splits.append(
            [port, 16 * rng.randrange(1, 64) if port % 3 else 1, ~(2 * at), ~(2 * at + 1)]
        )
        ends += [(at, 2), (at, 3)]
    tree = Tree(tuple(map(tuple, splits)), tuple((at % 2 + (at > 295),) for at in range(300)))
    builder = Builder(encoding_of(spans | {"spare": (0, 7)}))
    (label,) = builder.add("tree", TreeCascade((tree,)), range(21))
    return builder.finish("test", label, ClassOutput((0, 1, 2)))


@pytest.mark.parametrize(("bits", "most_flash"), [(10, 1450), (20, 1400)])
def test_a_tree_is_small_on_an_avr_even_with_wide_codes(bits, most_flash):
    circuit = bushy_tree(bits)
    check(circuit)
    codes, expected = stimulus(circuit, 40)
    assert avr.run(circuit, codes).answers.tolist() == expected[:, 0].tolist()
    assert avr.footprint(circuit)[0] <= most_flash


def test_a_code_of_32_bits_beyond_its_port_counts_as_the_nearest():
    circuit = bushy_tree(20)
    codes = np.random.default_rng(0).choice([-(2**31), -1, 1, 500, 2**16, 2**31 - 1], (500, 22))
    nearest = codes.clip(0, [port.span.high for port in circuit.encoding.ports])
    ran = run_c(circuit, c_files(circuit, "c"), "c", codes, NO_VALUES, flags=STRICT)
    assert ran.answers[:, 0].tolist() == circuit.evaluate(nearest).tolist()


def test_the_header_marks_unread_ports_and_gives_a_score_s_risks():
    assert "C_PORT_spare /* never read */" in c_files(bushy_tree(10), "c")["circuit.h"]
    score = hdlgen.load(SAVED["score"])
    header, table = c_files(score, "c")["circuit.h"], score.calibration
    assert f"risk of class {table.positive} " in header
    rows = re.findall(r"(?m)^// +(\d+): +[<>]?([\d.]+) %", header)
    assert [int(total) for total, _ in rows] == list(table.totals)
    assert [float(risk) / 100 for _, risk in rows] == pytest.approx(table.risks, abs=0.006)


def test_a_model_too_large_for_gates_still_goes_to_c(scorecard_folder, hdlgen, monkeypatch):
    monkeypatch.setattr("hdlgen.synth.netlist.MOST_ANDS", 0)
    monkeypatch.setattr("hdlgen.artifacts.export.MOST_ANDS_FOR_C", 0)
    assert "--target c alone" in hdlgen("export", scorecard_folder, "--target", "vhdl").err
    with monkeypatch.context() as patch:
        wrong = c_files(scorecard(66), "classifier")
        patch.setattr("hdlgen.artifacts.handing_on.c_files", lambda *_: wrong)
        assert hdlgen("export", scorecard_folder, "--target", "c").code == 1
    ran = hdlgen("export", scorecard_folder, "--target", "c")
    assert "circuit.c simulated against the model" in ran.out
    assert (scorecard_folder / "circuit.c").exists()


def first_port(encoding):
    builder = Builder(encoding)
    (code,) = builder.add("code", WeightedSums.dense([[1]], [0]), [0])
    return builder.finish("test", code, ValueOutput())


@pytest.mark.slow
@pytest.mark.parametrize("edges", [{}, {"x": [37.3]}])
def test_typed_decimals_keep_their_codes_where_a_double_has_32_bits(edges):
    table = pd.DataFrame({"x": [*np.arange(3400, 4300, 5) / 100, np.nan]})
    circuit = first_port(fit_encoding(table, edges=edges))
    found = avr.run(circuit, table.to_numpy(), encodes=True).answers
    assert found.tolist() == circuit.encoding.encode(table)[:, 0].tolist()


def test_the_encoder_follows_columns_of_every_shape():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {f"scale{power}": rng.normal(3, 1, 200) * 10.0**power for power in (-9, -2, 0, 3, 12)}
        | {"skewed": rng.lognormal(0, 4, 200), "count": rng.integers(-5, 900, 200)}
        | {f"pixel{at}": np.arange(200) % 16 for at in range(5)}
    )
    fitted = fit_encoding(table, edges={"scale0": [3.3], "count": [7]})
    kinds = {"port": "ward", "flag": "ward_missing", "categories": ("a", "b", "c"), "fill": 1}
    columns = (
        *fitted.columns,
        CategoryColumn(name="ward", **kinds),
        CategoryColumn(name="site", port="site", categories=("x", "y"), other=2),
        NumberColumn(
            name="q", port="q", low=-8, high=7, step=0.25, rounding="toward_zero", seen=(0, 1)
        ),
    )
    assert {getattr(column, "rounding", "") for column in columns} >= {"down", "odd", "toward_zero"}
    circuit = first_port(Encoding(columns, missing=("-200", "count=99")))
    values, codes = probe_values(circuit.encoding, 4000)
    for flags in (STRICT, ("-O3", "-march=native", "-ffp-contract=fast")):
        ran = run_c(circuit, c_files(circuit, "c"), "c", codes[:1], values, flags=flags)
        assert ran.encoded.tolist() == codes.tolist()


def test_a_code_beyond_its_port_counts_as_the_nearest():
    circuit, codes = difference(), np.array([[127, -128], [-128, 127], [8, 8]])
    ran = run_c(circuit, c_files(circuit, "c"), "c", codes, NO_VALUES, flags=STRICT)
    assert (
        ran.answers[:, 0].tolist() == circuit.evaluate(np.array([[7, 0], [-8, 7], [7, 7]])).tolist()
    )


def test_two_models_with_hostile_names_link_into_one_program_in_cpp():
    names, classes = ("int", "linux ??/", "NULL */"), ("a\\", '"\n#error')
    files = {f"one/{f}": text for f, text in c_files(scorecard(65, names, classes), "one").items()}
    files |= {f"two/{f}": text for f, text in c_files(movement(), "two").items()}
    files["main.cpp"] = """
        #include "one/circuit.h"
        #include "two/circuit.h"
        int main() {
            const double values[ONE_COLUMNS] = {70, 9, 120};
            one_code_t codes[ONE_PORTS];
            two_code_t sample[TWO_PORTS] = {0, 63};
            two_state_t state;
            one_encode(values, codes);
            two_reset(&state);
            return one_predict(codes) != 1 || two_step(&state, sample) != -1;
        }
    """
    with scratch_folder(files) as folder:
        run_tool([find_tool("cc"), "-std=c99", *WARNINGS, "-c", "one/circuit.c"], folder)
        sources = ["circuit.o", "-x", "c++", "two/circuit.c", "main.cpp"]
        run_tool([find_tool("c++"), "-std=gnu++11", *WARNINGS, "-o", "main", *sources], folder)
        run_tool([folder / "main"], folder)


def test_the_classifier_needs_no_library_and_no_floating_point():
    with scratch_folder(c_files(hdlgen.load(SAVED["compact"]), "classifier")) as folder:
        flags = ["-ffreestanding", "-mgeneral-regs-only", "-DCLASSIFIER_NO_ENCODER"]
        run_tool([find_tool("cc"), *flags, "-O2", "-c", "circuit.c"], folder)
        symbols = run_tool([find_tool("nm"), "circuit.o"], folder).stdout
    assert re.findall(r"\b(\w) (\w+)", symbols) == [("T", "classifier_predict")]


@pytest.mark.parametrize(
    ("weight", "message"),
    [(2**40, "the output 'value' has 43 bits"), (2**70, "the wire 'big_0' needs")],
)
def test_what_is_too_wide_is_refused_by_name(weight, message):
    builder = Builder(encoding_of({"a": (0, 7)}))
    wire, output = builder.add("big", WeightedSums.dense([[weight]], [0]), [0])[0], ValueOutput()
    if weight > 2**63:
        (wire,), output = builder.add("test", Thresholds((weight,)), [wire]), ClassOutput((0, 1))
    with pytest.raises(InputError, match=message):
        c_files(builder.finish("test", wire, output), "classifier")
