def test_a_row_is_explained(hdlgen, scorecard_folder, tmp_path):
    table = tmp_path / "rows.csv"
    table.write_text("age,urea,systolic\n20,2,150\n70,99,\n70,9,150\n")
    answer = hdlgen("explain", scorecard_folder, table, "--row", 2, "--json").json
    assert answer["prediction"] == "admit"
    assert answer["reason"] == {
        "age": {"low": 65, "high": None, "missing": False},
        "urea": {"low": 8, "high": None, "missing": False},
    }
    assert answer["nearest_change"]["changes"] == {"age": {"from": 70, "to": 64}}
    text = hdlgen("explain", scorecard_folder, table, "--row", 1).out
    assert "urea = 99 lies beyond its port" in text and "systolic is missing" in text
    assert hdlgen("explain", scorecard_folder, table, "--row", 0, "--seconds", 1e-9).code == 4
    assert hdlgen("explain", scorecard_folder, table, "--row", -1).code == 2
