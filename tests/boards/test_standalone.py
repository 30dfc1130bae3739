"""`hdlgen fpga --adc`: from a model of each converter to the pins and the log."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
from msgspec.structs import replace

from hdlgen import circuit as ir
from hdlgen import export
from hdlgen.boards.converters import CONVERTERS
from hdlgen.boards.sampling import Sampling, plan_sampling
from hdlgen.boards.standalone import NO_REPLY, Standalone
from hdlgen.boards.stepper import step_cycles
from hdlgen.circuit.model_file import to_json
from hdlgen.cli import main
from hdlgen.cosim.runner import run_bench
from hdlgen.errors import InputError
from hdlgen.logic.stages import cut
from hdlgen.synth.netlist import Netlist
from hdlgen.synth.pipelining import clocked_verilog
from hdlgen.tools import find_tool, run_tool
from tests import samples as signals
from tests.boards import samples

BOARD = """
module board(output select, clock, data, tx, valid, toggle, output [3:0] label, input reply);
    reg clk = 0;
    always #{half_period} clk = !clk;
    {instance}
endmodule
"""
DESIGN = """top top(.clk(clk), .rst(1'b0), .pins({{data, clock, select}}), .\\input ({line}),
    .tx(tx), .valid(valid), .toggle(toggle), .label(label));"""
# The iCEBreaker's pins by number, as the manual gives them, so that a swap can't cancel out.
CHIP = """chip chip(.pin_35(clk), .pin_9(tx), .pin_4(select), .pin_2(data), .pin_47(reply),
    .pin_45(clock), .pin_42(valid), .pin_36(toggle),
    .pin_43(label[0]), .pin_38(label[1]), .pin_34(label[2]), .pin_31(label[3]));"""


def simulate(folder, verilog, instance, chip, rounds, mhz, period):
    """The pins after each round, and the log's lines. The log runs at a million baud."""
    half = round(500 / mhz, 3)
    (folder / "board.v").write_text(verilog + BOARD.format(half_period=half, instance=instance))
    job = {"chip": chip, "rounds": rounds, "period_ns": round(2 * half * period)}
    (folder / "job.json").write_text(json.dumps(job))
    run_bench("tests.boards.converter_bench", [folder / "board.v"], "board", folder)
    lines = (folder / "heard.bin").read_bytes().decode().split("\r\n")[:-1]
    logged = [(int(line[:10]), line[11:]) for line in lines]
    shown = json.loads((folder / "shown.json").read_text())
    return shown, [entry for entry in logged if entry[0] < len(rounds)]


def simulate_design(folder, netlist, sampling, rounds, mhz):
    names = netlist.circuit.output.names
    design = Standalone(sampling, names, cut(netlist.aig, 2), mhz * 1e6, mhz)
    instance = DESIGN.format(line="reply & data" if sampling.converter.bus == "i2c" else "reply")
    verilog, chip = clocked_verilog(design, "top"), sampling.converter.name
    return simulate(folder, verilog, instance, chip, rounds, mhz, design.period)


@pytest.mark.slow
@pytest.mark.parametrize(("chip", "mhz"), [("mcp3208", 27), ("mcp3008", 12), ("adc128s022", 12)])
def test_eight_spi_channels_reach_a_tables_circuit(tmp_path, chip, mhz):
    netlist, lost = samples.sensor(), 12 - CONVERTERS[chip].bits
    # Each threshold, and the code below it, where one wrong bit changes the class.
    edge = np.array([2001, 1365, 2730, 2049, 1999, 700, 2050, 2047]) + (1 << lost) - 1 >> lost
    codes = np.vstack(
        [edge, edge - 1, np.random.default_rng(mhz).integers(0, 4096 >> lost, (3, 8))]
    )
    labels = netlist.circuit.predict(codes << lost).tolist()
    assert labels[:2] == [12, 1]
    sampling = plan_sampling(netlist.circuit, CONVERTERS[chip], 4000, None, -lost)
    shown, logged = simulate_design(tmp_path, netlist, sampling, codes.tolist(), mhz)
    assert shown == [[1, 1 - at % 2, label] for at, label in enumerate(labels)]
    assert logged == [(at, str(label)) for at, label in enumerate(labels)]


@pytest.mark.slow
def test_signed_codes_come_over_i2c_and_a_silent_chip_is_reported(tmp_path):
    columns = [samples.number(name, -32768, 32767) for name in "ab"]
    builder = ir.Builder(ir.Encoding(tuple(columns)))
    bits = builder.add("tests", ir.Thresholds((-21, 21845)), range(2))
    (label,) = builder.add("count", ir.WeightedSums.dense([[1, 2]], [0]), bits)
    netlist = Netlist(builder.finish("rules", label, ir.ClassOutput(("w", "x", "y\x1b[2J", "zé"))))
    sampling = plan_sampling(netlist.circuit, CONVERTERS["ads1115"], 280, None, None)
    rounds = [[-21, 21845], None, [-22, 21845], [5, 21844]]
    shown, logged = simulate_design(tmp_path, netlist, sampling, rounds, 4)
    assert shown == [[1, 1, 3], [0, 1, 3], [1, 0, 2], [1, 1, 1]]
    assert logged == list(enumerate(["zé", NO_REPLY, "y?[2J", "x"]))


def decisions(circuit, recording, first=0):
    measured = circuit.front_end.run(recording)
    names = circuit.output.decode(circuit.evaluate(measured.codes))
    return list(zip((first + measured.ends).tolist(), names, strict=True))


@pytest.mark.slow
def test_a_window_starts_again_after_a_lost_sample(tmp_path):
    netlist = Netlist(signals.movement(length=8))
    codes = np.random.default_rng(0).integers(1500, 2600, (29, 2))
    recording = np.clip(codes - 2048 >> 2, (-128, 0), (127, 63))
    sampling = plan_sampling(netlist.circuit, CONVERTERS["mcp3208"], 20_000, 2048, 2)
    rounds = codes.tolist()
    rounds[4] = None
    _, logged = simulate_design(tmp_path, netlist, sampling, rounds, 12)
    # The fault's long line is still being sent when the next window ends.
    assert logged == [(4, NO_REPLY), *decisions(netlist.circuit, recording[5:], 5)[1:]]
    assert len(logged) == 3


@pytest.mark.slow
def test_the_ice40_bitstream_itself_finds_and_labels_pulses(tmp_path, capsys):
    circuit = signals.pulses()
    circuit = circuit.replace(front_end=replace(circuit.front_end, rate=40_000.0))
    export(circuit, tmp_path / "out")
    flags = "--board icebreaker --adc mcp3208 --rate 40000 --adc-offset 2048 --baud 1000000 --json"
    assert main(["fpga", str(tmp_path / "out"), *flags.split()]) == 0
    report = json.loads(capsys.readouterr().out)
    assert report["channels"] == [
        {"column": "volts", "sample": "code - 2048, limited to -128..127"}
    ]
    bitstream = "out/fpga/icebreaker-mcp3208/top.bin"
    run_tool([find_tool("yowasp-iceunpack"), bitstream, "top.asc"], tmp_path)
    chip = run_tool([find_tool("icebox_vlog"), "-l", "-d", "sg48", "top.asc"], tmp_path).stdout
    codes = np.full((36, 1), 2050)
    codes[[2, 14, 27, 28], 0] = 2110, 1990, 3000, 3000
    expected = decisions(circuit, np.clip(codes - 2048, -128, 127))
    assert [name for _, name in expected] == ["usual", "early", "large"]
    shown, logged = simulate(tmp_path, chip, CHIP, "mcp3208", codes.tolist(), 12, 300)
    assert logged == expected
    assert [shown[at] for at in (0, *dict(expected))] == [
        [0, 0, 0],
        [1, 1, 0],
        [1, 0, 1],
        [1, 1, 2],
    ]


@pytest.mark.slow
@pytest.mark.parametrize(("board", "pin"), [("ulx3s", "B11"), ("tangnano9k", "25")])
def test_the_other_boards_take_an_i2c_converter(tmp_path, capsys, board, pin):
    folder, _ = samples.save(samples.classifier(), tmp_path)
    flags = f"--board {board} --adc ads1115 --rate 100 --adc-shift 7"
    assert main(["fpga", folder, *flags.split()]) == 0
    text = capsys.readouterr().out
    assert "floor(code / 128), limited to -8..7" in text and f"scl {pin}" in text
    assert "0010 mid" in text and list(Path(folder, f"fpga/{board}-ads1115").glob("top.*"))


def circuit_on(*columns):
    encoding = ir.Encoding(columns)
    return samples.constant().circuit.replace(encoding=encoding, result=len(columns))


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ([samples.number("x", 0, 3, step=0.1)], "needs scaling"),
        ([samples.number("x", 0, 3, offset=5.0)], "needs scaling"),
        ([ir.CategoryColumn(name="x", port="x", categories=("a", "b"))], "needs scaling or coding"),
        ([samples.number("x", -2048, 2047)], "signed 12-bit samples.*: adc_offset=2048 if one"),
        ([samples.number("x", 0, 8191)], "unsigned 13-bit.*: adc_shift=-1 if both"),
        ([samples.number("x", 0, 1023)], "adc_shift=0 if one code.*adc_shift=2 if both"),
        ([samples.number(f"x{k}", 0, 3) for k in range(9)], "8 channels"),
    ],
)
def test_ports_that_the_converter_cannot_feed_are_refused(columns, message):
    with pytest.raises(InputError, match=message):
        plan_sampling(circuit_on(*columns), CONVERTERS["mcp3208"], 100, None, None)


@pytest.mark.parametrize("converter", CONVERTERS.values(), ids=CONVERTERS)
@pytest.mark.parametrize(("offset", "shift"), [(0, 0), (512, 0), (-3, 2), (100, -2)])
def test_the_printed_formula_is_the_mapping(converter, offset, shift):
    circuit = circuit_on(samples.number("x", 5, 200))
    sampling = plan_sampling(circuit, converter, 100, offset, shift)
    formula, limits = sampling.formula(sampling.columns[0]).split(", limited to ")
    codes = np.array(converter.codes)
    followed = eval(formula, {"floor": np.floor, "code": codes})
    assert limits == "5..200" and (followed == sampling.unsaturated(codes)).all()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--adc mcp3208", "--adc needs --rate"),
        ("--rate 100", "--rate needs --adc"),
        ("--adc-shift 1", "--adc-shift needs --adc"),
        ("--adc mcp3208 --rate 250 --adc-offset 2048", "not the recording's 100"),
        ("--adc mcp3208 --rate 100 --adc-offset 5", "gives only -5 to 4090"),
        ("--adc mcp3208 --rate 100 --adc-shift 12", "within ±11"),
    ],
)
def test_refusals(tmp_path, capsys, flags, message):
    (tmp_path / "model.json").write_bytes(to_json(signals.pulses()))
    assert main(["fpga", str(tmp_path), "--board", "icebreaker", *flags.split()]) == 2
    assert message in capsys.readouterr().err


@pytest.mark.parametrize("converter", CONVERTERS.values(), ids=CONVERTERS)
@pytest.mark.parametrize("mhz", [12, 25, 27])
def test_each_boards_clock_reaches_the_manuals_rates(converter, mhz):
    manual = (Path(__file__).parents[2] / "docs/standalone.md").read_text()
    rate, spare = re.search(rf"`{converter.name}` .* ([\d,]+) / (\()?N", manual).groups()
    for count in range(1, converter.channels + 1):
        columns = (samples.number("x", 0, 3),) * count
        most = int(rate.replace(",", "")) / (count + bool(spare))
        Sampling(converter, columns, most).require_time(mhz * 1e6, step_cycles(4))
        with pytest.raises(InputError, match="too fast"):
            Sampling(converter, columns, 1.2 * most).require_time(mhz * 1e6, step_cycles(1))


def test_a_rate_beyond_the_converter_is_refused_with_the_most(tmp_path, capsys):
    folder, _ = samples.save(samples.sensor(), tmp_path)
    flags = "--board icebreaker --adc mcp3208 --rate 7000"
    assert main(["fpga", folder, *flags.split()]) == 2
    assert "the most is 60" in capsys.readouterr().err
