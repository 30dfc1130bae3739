import pandas as pd


def test_predict_reads_examples_back(hdlgen, scorecard_folder, tmp_path):
    file = tmp_path / "examples.csv"
    flags = ["--class", "admit", "-n", 300, "--where", "age < 40.5", "-o", file]
    assert hdlgen("examples", scorecard_folder, *flags).code == 0
    rows = pd.read_csv(file)
    assert len(rows.drop_duplicates()) == 300 and rows.age.max() < 40.5 and rows.age.nunique() > 30
    assert set(hdlgen("predict", scorecard_folder, file, "--json").json["predictions"]) == {"admit"}


def test_none_is_proved_but_running_out_is_not(hdlgen, scorecard_folder, tmp_path):
    flags = ["examples", scorecard_folder, "--class", "home", "-o", tmp_path / "none.csv"]
    ran = hdlgen(*flags, "--where", "age > 70", "--where", "urea > 9")
    assert ran.code == 0 and "proved: no input gives home" in ran.out
    assert (tmp_path / "none.csv").read_text() == "age,urea,systolic\n"
    ran = hdlgen(*flags, "--seconds", 1e-9)
    assert ran.code == 4 and ran.out.startswith("unknown")


def test_the_build_is_not_overwritten(hdlgen, scorecard_folder):
    model = scorecard_folder / "model.json"
    assert hdlgen("examples", scorecard_folder, "--class", "home", "-o", model).code == 2
