"""The report in a real browser."""

import shutil

import numpy as np
import pandas as pd
import pytest
from msgspec.structs import replace
from playwright.sync_api import sync_playwright

from hdlgen import export, load, write_report
from hdlgen.circuit import CategoryColumn, Encoding, NumberColumn, TextColumn
from hdlgen.formal.design import Design
from hdlgen.formal.fields import raw_row
from hdlgen.formal.verdict import Record
from hdlgen.report.page import report_page
from tests.cohorts import DIED, cohort, learned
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


OVERFLOWING = """() => [...document.querySelectorAll("body *:not(option, svg *, script)")]
    .filter((e) => e.checkVisibility() && e.tagName != "INPUT" && (
        e.getBoundingClientRect().right > innerWidth + 1
        || (e.clientWidth && e.scrollWidth > e.clientWidth + 1)))
    .map((e) => e.outerHTML.slice(0, 80))"""


@pytest.fixture
def score_page(show, hdlgen, score_build, tmp_path):
    flags = ["--data", score_build / "cohort.csv", "--include-rows", 40, "--by", "ward"]
    assert hdlgen("report", score_build, *flags, "-o", tmp_path / "score.html").code == 0
    return show((tmp_path / "score.html").read_bytes())


@pytest.mark.slow
def test_a_score_is_shown_with_its_held_out_figures(score_page, score_build):
    tab, circuit = score_page, load(score_build)
    titles = tab.locator(".result h3").all_inner_texts()
    assert "kept out of training" in titles[0] and "900 rows of the table cohort.csv" in titles[1]
    assert tab.locator("svg").count() == 4 and "not a medical device" in tab.inner_text("header")
    assert "made up" in tab.inner_text("#source") and "lactate" in tab.inner_text("#fills")
    rows = pd.read_csv(score_build / "cohort.csv")[:40]
    assert tab.evaluate(EVERY_ROW) == list(circuit.predict(rows))
    assert (
        int(tab.inner_text("#total"))
        == circuit.evaluate(circuit.encoding.encode(rows), "score")[-1]
    )
    risk = float(tab.inner_text("#risk").split()[0])
    assert risk == pytest.approx(100 * circuit.predict_proba(rows)[-1, 0], abs=0.5)
    tab.get_by_label("age", exact=True).fill("33")
    assert tab.input_value("#rows") == "" and "by hand" in tab.inner_text("#source")
    assert "at least 85.0 %" in tab.locator(".result").first.locator(".floor").inner_text()
    assert tab.locator(".floor").count() == 1 and "whenever ph < 7.15" in tab.inner_text(".proofs")


@pytest.mark.slow
def test_a_rule_that_overrules_the_total_says_so(show, tmp_path):
    circuit = learned(cohort(300), rules=[f'score >= 8 => "{DIED}"'], max_conditions=2)
    tab = show(write_report(circuit, tmp_path / "ruled.html").read_bytes())
    assert tab.inner_text("#overruled") == ""
    tab.get_by_label("score", exact=True).fill("8")
    assert (tab.inner_text("#decision"), tab.inner_text("#total")) == (DIED, "0")
    assert "A rule gives" in tab.inner_text("#overruled")


@pytest.mark.slow
@pytest.mark.parametrize(("media", "width"), [("screen", 390), ("print", 688)])
def test_long_names_are_not_cut_off(score_page, media, width):
    score_page.emulate_media(media=media)
    score_page.set_viewport_size({"width": width, "height": 800})
    try:
        assert score_page.evaluate(OVERFLOWING) == []
        # Within its margins, a sheet of A4 is 688 pixels by 1,016.
        assert media == "screen" or score_page.locator("#rules").bounding_box()["height"] < 1000
    finally:
        score_page.emulate_media(media="screen")


@pytest.mark.slow
def test_a_long_scorecard_prints_on_one_sheet(show, tmp_path):
    bits = np.random.default_rng(0).integers(0, 2, (600, 22))
    table = pd.DataFrame(bits).add_prefix("sign_").assign(y=bits @ np.arange(8, 30) > 205)
    tab = show(write_report(learned(table, max_conditions=22), tmp_path / "long.html").read_bytes())
    assert tab.locator(".points tbody tr").count() >= 20
    tab.emulate_media(media="print")
    tab.set_viewport_size({"width": 688, "height": 800})
    height = tab.locator("#rules").bounding_box()["height"]
    tab.emulate_media(media="screen")
    assert 700 < height < 1016


def test_every_check_of_robustness_is_kept(show, hdlgen, scorecard_folder, tmp_path):
    table = tmp_path / "rows.csv"
    table.write_text("age,urea,systolic\n20,2,150\n64,9,150\n")
    for row, error in ((1, 2), (0, 2), (1, 0.1), (0, 2)):
        hdlgen("verify", scorecard_folder, "--robust", table, "--row", row, "--error", error)
    hdlgen("report", scorecard_folder)
    items = show((scorecard_folder / "report.html").read_bytes()).locator(".proofs li")
    assert items.locator("b").all_inner_texts() == ["Not true", "Proved", "Proved"]
    assert "row 1 of rows.csv" in items.first.inner_text()
