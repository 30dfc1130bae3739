"""The `sh` blocks of each page run, in order, in a folder that holds patients.csv and its build."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

import hdlgen
from examples.patients import patients
from hdlgen.cli import main
from hdlgen.cli.program import make_parser
from hdlgen.data.arrays import dataset_from_arrays
from hdlgen.learn.api import Task
from hdlgen.tools.finding import search_path

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]


def commands_of(page):
    return "".join(re.findall(r"^```sh\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL))


@pytest.fixture(scope="module")
def start(tmp_path_factory):
    folder = tmp_path_factory.mktemp("docs")
    patients().to_csv(folder / "patients.csv", index=False)
    shutil.copytree(ROOT / "examples", folder / "examples")
    table, out = str(folder / "patients.csv"), str(folder / "out")
    assert main(["build", table, "--label", "outcome", "--max-gates", "300", "-o", out]) == 0
    return folder


@pytest.mark.slow
@pytest.mark.parametrize("page", list(filter(commands_of, PAGES)), ids=lambda page: page.stem)
def test_the_commands_run(page, start, tmp_path):
    done = subprocess.run(
        ["bash", "-exc", commands_of(page)],
        cwd=shutil.copytree(start, tmp_path / "work"),
        env=os.environ | {"PATH": search_path()},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-2000:]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_within_the_project_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
    for link, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / (link or page.name)
        assert target.exists(), link
        assert not anchor or anchor in anchors_of(target), f"{link}#{anchor}"


def anchors_of(page):
    """As GitHub makes them from the headings."""
    prose = re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)
    headings = re.findall(r"^#+ (.*)", prose, re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_the_reference_has_every_command_flag_and_public_name():
    def quoted(page):
        spans = re.findall(r"`([^`\n]+)`", (ROOT / "docs" / page).read_text())
        return set(re.findall(r"[\w-]+", " ".join(spans)))

    commands = make_parser()._subparsers._group_actions[0].choices
    flags = {flag for command in commands.values() for flag in command._option_string_actions}
    assert {*commands, *flags} - quoted("commands.md") == {"-h"}
    assert {*hdlgen.__all__} <= quoted("python.md")


@pytest.mark.slow
@pytest.mark.parametrize("page", ["python.md", "signals.md", "luts.md", "architecture.md"])
def test_the_python_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text, names = (ROOT / "docs" / page).read_text(), {}
    exec("".join(re.findall(r"^```python\n(.*?)^```", text, re.MULTILINE | re.DOTALL)), names)
    if "learn_stump" in names:
        table = patients()[["age"]]
        task = Task(dataset_from_arrays(table, table.age >= 70))
        learned = names["learn_stump"](task, names["StumpSettings"]())
        assert (learned.circuit.predict(table) == (table.age >= 70)).all()
    else:
        assert (names["circuit"].predict(names["X"]) == names["y"]).mean() > 0.9
