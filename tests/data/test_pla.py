import lzma
import re
from itertools import product

import numpy as np
import pytest

from hdlgen.data.pla import read_pla
from hdlgen.errors import InputError
from tests.data.tables import read

EXAMPLE = "# a comment\n.i 3\n.o 1\n.ilb c id a\n.ob f\n.p 3\n.type fr\n000 0\n01- 1\n001 -\n.e\n"


def function_of(text):
    columns = read_pla("f.pla", text.splitlines()).columns.values()
    rows = zip(*(column.to_pylist() for column in columns), strict=True)
    return sorted(("".join(map(str, bits)), value) for *bits, value in rows)


def test_every_input_stays_in_order(tmp_path):
    data = read(tmp_path, lzma.compress(EXAMPLE.encode()), "f.train.pla.xz")
    assert list(data.features) == ["c", "id", "a"]
    assert data.features.to_numpy().tolist() == [[0, 0, 0], [0, 1, 0], [0, 1, 1]]
    assert (data.targets.tolist(), data.output.classes) == ([0, 1, 1], (0, 1))


@pytest.mark.parametrize("kind", ["f", "fd", "fr", "fdr"])
def test_cubes_against_brute_force(kind):
    rng = np.random.default_rng(0)
    for _ in range(15):
        cubes = [("".join(rng.choice(list("01-"), 5)), value) for value in "1101-~"]
        expected = []
        for minterm in map("".join, product("01", repeat=5)):
            said = {value for cube, value in cubes if re.match(cube.replace("-", "."), minterm)}
            if "r" in kind:
                expected += [(minterm, int(value)) for value in "01" if value in said]
            elif kind == "f" or "-" not in said:
                expected.append((minterm, int("1" in said)))
        text = f".i 5\n.o 1\n.type {kind}\n" + "\n".join(map(" ".join, cubes))
        assert function_of(text) == expected


def test_with_no_type_listed_zeros_mean_examples():
    assert function_of(".i 2\n11 1\n00 0") == [("00", 0), ("11", 1)]
    assert function_of(".i 2\n11 1") == [("00", 0), ("01", 0), ("10", 0), ("11", 1)]


def test_a_conflict_is_named(caplog):
    function_of(".i 1\n1 1\n1 0")
    assert "1 minterms as both" in caplog.text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (EXAMPLE.replace(".o 1", ".o 2"), "line 3.*one output"),
        (EXAMPLE.replace("000 0\n", ""), ".p promises 3"),
        (EXAMPLE.replace("000", "00"), "line 8.*3 inputs"),
        (EXAMPLE.replace("000", "0x0"), "line 8"),
        (EXAMPLE.replace("c id a", "a a b"), "3 different names"),
        (EXAMPLE.replace(".ob f", ".mv 3"), "only the keywords"),
        ("01 1", "must come before"),
        (".i 2\n.i 3", "given twice"),
        (".i 99999999999", "limit"),
        (".i 70\n" + "-" * 70 + " 1", "limit"),
        (".i 30\n" + "1" * 30 + " 1", "type fd"),
    ],
)
def test_a_bad_file(text, message):
    with pytest.raises(InputError, match=message):
        function_of(text)


def test_fuzzed_files_give_bits_or_a_clear_error():
    rng, read_count = np.random.default_rng(0), 0
    pieces = [
        *"01-~24|#. \n\0\xb2\u0663",
        "",
        "-1",
        "9" * 20,
        ".e",
        ".i ",
        ".type ",
        ".ilb ",
        "label",
    ]
    for _ in range(1500):
        tokens = re.findall(r"\.\w+|.|\n", EXAMPLE)
        for at in rng.integers(len(tokens), size=rng.integers(1, 4)):
            tokens[at] = pieces[rng.integers(len(pieces))]
        try:
            rows = function_of("".join(tokens))
        except InputError:
            continue
        assert rows and all(re.fullmatch("[01]+", bits) and value in (0, 1) for bits, value in rows)
        read_count += 1
    assert 100 < read_count < 1400


def test_espressos_digits_stand_for_its_symbols():
    rows = ["01 3", "12 4"], ["01 ~", "1- 1"]
    digits, symbols = (read_pla("f", [".i 2", "00 0", *more]) for more in rows)
    assert digits.columns == symbols.columns and len(digits) == 3
