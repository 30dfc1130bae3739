"""The report in a real browser."""

import shutil

import pandas as pd
import pytest
from msgspec.structs import replace
from playwright.sync_api import sync_playwright

from hdlgen import export
from hdlgen.circuit import CategoryColumn, Encoding, NumberColumn, TextColumn
from hdlgen.formal.design import Design
from hdlgen.formal.fields import raw_row
from hdlgen.formal.verdict import Record
from hdlgen.report.page import report_page
from tests.formal.random_designs import CLASSES, design_of, random_design
from tests.samples import difference

HOSTILE = "</script><img src=x onerror=\"document.title='run'\">{{7*7}}<!--"
EVERY_ROW = """() => model.rows.map((_, at) => {
    const rows = document.getElementById("rows");
    rows.value = at;
    rows.dispatchEvent(new Event("change"));
    return document.getElementById("decision").textContent;
})"""


@pytest.fixture(scope="module")
def _tab():
    chromium = shutil.which("chromium")
    assert chromium, "install chromium"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium).new_page(offline=True)


@pytest.fixture
def show(_tab, tmp_path):
    """Open a page from a file. It must raise no error and fetch nothing."""
    errors, requests = [], []
    _tab.on("pageerror", lambda error: errors.append(error))
    _tab.on("request", lambda request: requests.append(request.url))

    def show(page):
        (tmp_path / "page.html").write_bytes(page)
        _tab.goto((tmp_path / "page.html").as_uri())
        return _tab

    yield show
    assert not errors and set(requests) == {(tmp_path / "page.html").as_uri()}


@pytest.mark.slow
def test_the_page_decides_as_the_aig_does(show):
    for seed in range(8):
        each = random_design(seed)
        rows = each.rows.sample(150, random_state=0).reset_index(drop=True)
        rows.loc[::7, "ward"], rows.loc[::11, "count"] = "unseen", None
        page = report_page(each.design, {}, [], None, [raw_row(rows, at) for at in rows.index])
        expected = [CLASSES[code] for code in each.design.runner.on_rows(rows)]
        assert show(page).evaluate(EVERY_ROW) == expected


def test_edges_wide_ports_sentinels_and_text(show):
    encoding = Encoding(
        (
            NumberColumn(name="x", port="x", low=0, high=63, step=0.1, offset=-0.7, seen=(0, 5)),
            NumberColumn(name="wide", port="w", low=-(2**40), high=2**40, fill=1, seen=(0, 1)),
            TextColumn(name="notes", words=("fièvre", "b12"), word_ports=("f", "b")),
        ),
        missing=("wide=-200",),
    )

    def parity(logic, words):
        odd = 0
        for bit in (
            words[0].bits[0],
            words[1].bits[0],
            words[1].bits[35],
            words[2].bits[0],
            words[3].bits[0],
        ):
            odd = logic.differ(odd, bit)
        return [odd]

    design = design_of(encoding, parity, ("even", "odd"))
    wides, texts = [-200, 2**35, -(2**36) - 1, 1e15, 6], ["FIÈVRE, b12", "la fièvre!", None]
    rows = [
        {"x": at / 10 - 1e-9 * (at % 2), "wide": wides[at % 5], "notes": texts[at % 3]}
        for at in range(-9, 60)
    ]
    expected = design.circuit.output.decode(design.runner.on_rows(pd.DataFrame(rows)))
    assert show(report_page(design, {}, [], None, rows)).evaluate(EVERY_ROW) == list(expected)


def test_names_stay_text(show):
    ward = CategoryColumn(name=HOSTILE, port="ward", categories=(HOSTILE, "b"))
    design = design_of(Encoding((ward,)), lambda _, words: words[0].bits, (HOSTILE, "ok"))
    output = replace(design.circuit.output, column=HOSTILE)
    design = Design(replace(design.circuit, output=output), design.aig)
    tab = show(report_page(design, {}, [Record("rule", HOSTILE, "proved", [HOSTILE])]))
    assert tab.locator("img").count() == 0 and HOSTILE in tab.title()
    assert tab.inner_text("#decision") == tab.inner_text(".cells label") == HOSTILE


def test_a_reader_types_values(show, hdlgen, scorecard_folder, tmp_path):
    table = tmp_path / "rows.csv"
    table.write_text("age,urea,systolic,y\n77,9.123,150,admit\n20,2,150,home\n21,2,150,admit\n")
    hdlgen("verify", scorecard_folder, "--monotone", "age:up:admit")
    hdlgen("verify", scorecard_folder, "--robust", table, "--error", "2")
    assert hdlgen("report", scorecard_folder, "--data", table, "--label", "y").code == 0
    page = (scorecard_folder / "report.html").read_bytes()
    assert b"9.123" not in page + (scorecard_folder / "proofs.json").read_bytes()
    tab = show(page)
    assert tab.locator("#confusion td").all_inner_texts() == ["1", "0", "1", "1"]
    assert tab.locator(".proofs b").all_inner_texts() == ["Proved", "Not true"]
    assert "age ≥ 65" in tab.inner_text("#rules")
    for age, decision in (("64.9", "home"), ("900", "admit"), ("6x", "(correct the marked value)")):
        tab.get_by_label("age", exact=True).fill(age)
        assert tab.inner_text("#decision") == decision
    flags = ["--data", table, "--label", "y", "--include-rows", 1, "-o", tmp_path / "rows.html"]
    assert hdlgen("report", scorecard_folder, *flags).code == 0
    assert "9.123" in (tmp_path / "rows.html").read_text()


@pytest.mark.slow
def test_a_new_model_shows_a_value_and_no_old_proofs(show, hdlgen, scorecard_folder):
    hdlgen("verify", scorecard_folder, "--monotone", "age:up:admit")
    export(difference(), scorecard_folder, ["aiger"])
    assert hdlgen("report", scorecard_folder).code == 0
    tab = show((scorecard_folder / "report.html").read_bytes())
    tab.get_by_label("b", exact=True).fill("7")
    assert tab.inner_text("#decision") == "-58" and tab.locator(".proofs").count() == 0
