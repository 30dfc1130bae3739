import random
import re

import numpy as np
import pycryptosat

from hdlgen import load
from hdlgen.formal.parts import whole
from hdlgen.logic.readable import equations
from tests.formal.random_designs import SECONDS, random_design


def every_pattern(aig):
    patterns = np.arange(1 << len(aig.input_names))
    return {name: patterns >> place & 1 == 1 for place, name in enumerate(aig.input_names)}


def evaluated(lines, values):
    """Python's own operators have the equations' precedence."""
    values = values | {"0": np.False_, "1": np.True_}
    for name, text in (line.split(" = ") for line in lines):
        code = re.sub(r"[\w.\[\]]+", lambda word: f"v[{word[0]!r}]", text).replace("!", "~")
        values[name] = eval(code, {"v": values})
    return values


def test_equations_and_ignored_bits_agree_with_brute_force():
    for design in (random_design(seed).design for seed in range(20)):
        aig, ports = design.aig, design.circuit.encoding.ports
        inputs = every_pattern(aig)
        codes = [sum(inputs[f"{p.name}[{b}]"] << b for b in range(p.span.width)) for p in ports]
        answers = design.runner.on_codes(np.column_stack(codes))
        values = evaluated(equations(aig), inputs)
        assert (values["label[0]"] + 2 * values["label[1]"] == answers).all()
        ignored = [name for name, on in inputs.items() if (answers[on] == answers[~on]).all()]
        assert whole(design).ignored_bits(SECONDS) == (ignored, [])


def test_one_output_of_a_block(hdlgen, scorecard_folder, tmp_path):
    table, picture = tmp_path / "rows.csv", tmp_path / "test.svg"
    table.write_text("age,urea,systolic\n70,9,150\n")
    flags = [table, "--row", 0, "--block", "tests.1", "--draw", picture, "--json"]
    answer = hdlgen("logic", scorecard_folder, *flags).json
    assert answer["equations"] in ([f"tests.1[0] = urea[{a}] | urea[{7 - a}]"] for a in (3, 4))
    assert answer["ignored_inputs"] == ["age", "systolic"]
    assert (answer["inputs"]["urea"], answer["outputs"]) == (9, {"tests.1": 1})
    assert "<svg" in picture.read_text() and "urea[4]" in picture.read_text()
    assert "did you mean 'tests'" in hdlgen("logic", scorecard_folder, "--block", "test").err


def test_dimacs_is_satisfied_by_exactly_the_class(hdlgen, scorecard_folder, tmp_path):
    file, rng, circuit = tmp_path / "admit.cnf", random.Random(0), load(scorecard_folder)
    assert hdlgen("logic", scorecard_folder, "--dimacs", file, "--class", "admit").code == 0
    lines, solver = [line.split() for line in file.read_text().splitlines()], pycryptosat.Solver()
    numbers = {words[1]: int(words[2]) for words in lines if words[0] == "c"}
    (_, _, variables, count), *clauses = (words for words in lines if words[0] != "c")
    assert len(clauses) == int(count) and all(words[-1] == "0" for words in clauses)
    solver.add_clauses([list(map(int, words[:-1])) for words in clauses])
    solver.add_clause([int(variables), -int(variables)])
    for _ in range(100):
        codes = {port: rng.randint(*port.span) for port in circuit.encoding.ports}
        assumed = [
            numbers[f"{port.name}[{bit}]"] * (1 if code >> bit & 1 else -1)
            for port, code in codes.items()
            for bit in range(port.span.width)
        ]
        assert solver.solve(assumed)[0] == circuit.evaluate(np.array([[*codes.values()]]))[0]
