"""AIGs: their structure, their file format and their simulation."""

import random

import numpy as np
import pytest

from hdlgen.errors import InputError
from hdlgen.logic.aig import Aig
from hdlgen.logic.aiger import from_aiger, to_aiger
from hdlgen.logic.pieces import cut_apart, joined
from hdlgen.logic.simulate import BLOCK_WORDS, Simulator
from hdlgen.tools.yosys import run_abc
from tests.mutation import damaged

# The half adder of the AIGER specification, with one more input that nothing reads.
HALF_ADDER = Aig(("x", "y", "z"), np.array([[4, 2], [5, 3], [11, 9]]), (12, 8), ("s", "c"), "hi")


def random_aig(seed, inputs=9, gates=300):
    rng = np.random.default_rng(seed)
    fanins = rng.integers(0, 2 * (1 + inputs + np.arange(gates))[:, None], (gates, 2))
    outputs = (0, 1, 3, *rng.integers(2, 2 * (1 + inputs + gates), 30).tolist())
    names = [tuple(f"{kind}[{k}]" for k in range(n)) for kind, n in (("x", inputs), ("y", 33))]
    return Aig(names[0], fanins, outputs, names[1])


def slowly(aig, bits):
    nodes = [np.zeros(len(bits), bool), *bits.T.astype(bool)]
    for left, right in aig.gates.tolist():
        nodes.append((nodes[left // 2] ^ bool(left % 2)) & (nodes[right // 2] ^ bool(right % 2)))
    return np.array([nodes[literal // 2] ^ bool(literal % 2) for literal in aig.outputs])


def test_size_depth_and_support():
    assert (HALF_ADDER.ands, HALF_ADDER.levels, HALF_ADDER.read_inputs) == (3, 2, [0, 1])


def test_the_bytes_are_those_of_the_specification():
    expected = b"aig 6 3 0 2 3\n12\n8\n\4\2\5\2\1\2i0 x\ni1 y\ni2 z\no0 s\no1 c\nc\nhi\n"
    assert to_aiger(HALF_ADDER) == expected
    assert to_aiger(from_aiger(expected)) == expected


def test_abc_reads_what_is_written_and_the_reverse(tmp_path):
    aig, bits = random_aig(1), np.random.default_rng(0).integers(0, 2, (512, 9))
    (tmp_path / "in.aig").write_bytes(to_aiger(aig))
    back = from_aiger(run_abc("read in.aig; dc2; write_aiger -s out.aig", tmp_path, "out.aig"))
    assert (back.input_names, back.output_names) == (aig.input_names, aig.output_names)
    assert (slowly(back, bits) == slowly(aig, bits)).all()


def test_reordering_keeps_the_function():
    aig, bits = random_aig(2), np.random.default_rng(0).integers(0, 2, (64, 10))
    turned = aig.reordered(["new", *aig.input_names[::-1]], aig.output_names[::-1])
    assert (slowly(turned, bits) == slowly(aig, bits[:, :0:-1])[::-1]).all()


@pytest.mark.parametrize("size", [1, 7, 100, 300])
def test_pieces_read_only_themselves_and_join_into_the_same_function(size):
    bits = np.arange(512)[:, None] >> np.arange(9) & 1
    for seed in range(10):
        aig = random_aig(seed)
        pieces = cut_apart(aig, size)
        read = (pieces.gates >> 1) - pieces.first_gate
        assert ((read < 0) | (read // size == np.arange(aig.ands)[:, None] // size)).all()
        again = from_aiger(to_aiger(joined(pieces, aig)))
        assert (again.input_names, again.output_names) == (aig.input_names, aig.output_names)
        assert (slowly(again, bits) == slowly(aig, bits)).all()


@pytest.mark.parametrize("rows", [0, 1, 63, 64, 65, 64 * BLOCK_WORDS, 2 * 64 * BLOCK_WORDS + 70])
def test_simulation_at_the_edges_of_words_and_blocks(rows):
    aig = random_aig(rows)
    codes = np.random.default_rng(rows).integers(-(2**40), 2**40, (rows, 3))
    taps = [(column, bit) for column in range(3) for bit in (0, 5, 47)]
    bits = np.column_stack([codes[:, column] >> bit & 1 for column, bit in taps])
    assert np.array_equal(Simulator(aig, taps).run(codes), slowly(aig, bits))


def test_too_few_columns_are_refused():
    with pytest.raises(InputError, match="lack a column"):
        Simulator(HALF_ADDER, [(0, 0), (1, 0), (2, 0)]).run(np.zeros((5, 1), int))


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "header"),
        (b"aag 1 1 0 1 0\n2\n2\n", "header"),
        (b"aig 1 0 1 0 0\n2 2\n", "no starting value"),
        (b"aig 99999999999 99999999999 0 0 0\n", "does not match"),
        (b"aig 9999999 0 0 0 9999999\n", "does not match"),
        (b"aig 1 1 0 1 0\n4\n", "does not exist"),
        (b"aig 2 1 0 1 1\n4\n\0\0", "precede"),
        (b"aig 2 1 0 1 1\n4\n\2\7", "precede"),
        (b"aig 2 1 0 1 1\n4\n\2", "middle of its gates"),
        (b"aig 1 1 0 1 0\n2\ni1 x\n", "symbol table"),
    ],
)
def test_damage_is_named(data, cause):
    with pytest.raises(InputError, match=f"f.aig is damaged: .*{cause}"):
        from_aiger(data, "f.aig")


def test_fuzzed_files_are_refused_or_can_be_simulated():
    rng, data, accepted = random.Random(0), to_aiger(random_aig(0, gates=20)), 0
    for _ in range(3000):
        try:
            aig = from_aiger(damaged(data, rng))
        except InputError:
            continue
        accepted += 1
        bits = np.eye(len(aig.input_names), dtype=int)
        simulated = Simulator(aig, [(k, 0) for k in range(len(bits))]).run(bits)
        assert np.array_equal(simulated, slowly(aig, bits))
    assert 100 < accepted < 2900
