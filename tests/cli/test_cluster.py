import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.datasets import load_digits

from hdlgen.learn.tsetlin.clustering import cluster_rows, purity
from hdlgen.learn.tsetlin.label_critic import pooled_patterns
from hdlgen.learn.tsetlin.machine import Machine
from hdlgen.learn.tsetlin.patches import Geometry
from hdlgen.learn.tsetlin.settings import ClusterSettings, Settings


def noisy_copies(shares, rows=300, bits=30):
    rng = np.random.default_rng(0)
    kinds = rng.choice(len(shares), rows, p=shares)
    cells = (rng.random((len(shares), bits)) < 0.5)[kinds] ^ (rng.random((rows, bits)) < 0.04)
    return pd.DataFrame(cells.astype(int)).add_prefix("b"), kinds


def test_zeros_and_ones_are_told_apart_without_labels(hdlgen, tmp_path):
    digits = load_digits(n_class=2)
    np.savez(tmp_path / "with.npz", x=digits.images, y=digits.target)
    np.savez(tmp_path / "without.npz", x=digits.images)
    runs = [
        hdlgen(
            "cluster", tmp_path / f"{name}.npz", "--clusters", 2, "-o", tmp_path / name, "--json"
        )
        for name in ("with", "without")
    ]
    assert runs[0].json["purity"] > 0.95
    assert "purity" not in runs[1].json
    assert runs[0].json["clusters"] == runs[1].json["clusters"]
    written = pd.read_csv(tmp_path / "without/clusters.csv")
    assert written.row.tolist() == list(range(len(digits.target)))
    assert purity(written.cluster, digits.target) == runs[0].json["purity"]
    assert Image.open(tmp_path / "without/patterns.png").format == "PNG"


@pytest.mark.slow
def test_an_earlier_runs_pictures_are_removed(hdlgen, tmp_path):
    table, _ = noisy_copies([0.5, 0.5], bits=36)
    table.to_csv(tmp_path / "t.csv", index=False)
    np.savez(tmp_path / "t.npz", x=table.to_numpy().reshape(-1, 6, 6))
    for name, has_pictures in [("t.npz", True), ("t.csv", False)]:
        assert hdlgen("cluster", tmp_path / name, "-o", tmp_path / "out").code == 0
        assert (tmp_path / "out/patterns.png").exists() == has_pictures


def test_a_tables_patterns_describe_its_clusters(hdlgen, tmp_path):
    table, kinds = noisy_copies([0.5, 0.5])
    table.assign(kind=kinds).to_csv(tmp_path / "t.csv", index=False)
    result = hdlgen("cluster", tmp_path / "t.csv", "--label", "kind", "-o", tmp_path, "--json").json
    assigned = pd.read_csv(tmp_path / "clusters.csv").cluster
    assert len(result["clusters"]) == 2
    for cluster in result["clusters"]:
        rows = table[assigned == cluster["cluster"]]
        assert rows.eval(cluster["supporting"][0].replace("=", "==")).mean() > 0.9
        assert rows.eval(cluster["discriminating"][0].replace("=", "==")).mean() < 0.1
        assert "; ".join(cluster["supporting"]) in (tmp_path / "patterns.txt").read_text()


def test_unequal_groups_are_found_and_counted():
    table, kinds = noisy_copies([0.6, 0.25, 0.15])
    found = cluster_rows(table, ClusterSettings())
    assert len(found.clusters) == 3
    assert purity(found.assignments, kinds) > 0.98


@pytest.mark.parametrize(("rows", "columns"), [(100, 1), (100, 5), (3000, 30)])
def test_two_kinds_of_row_in_turn_are_two_clusters(rows, columns):
    kinds = np.arange(rows) % 2
    table = pd.DataFrame({f"c{n}": np.array(["a", "b"])[kinds ^ n % 2] for n in range(columns)})
    assert cluster_rows(table, ClusterSettings(clusters=2)).assignments.tolist() == kinds.tolist()


@pytest.mark.parametrize("chance", [0, 0.5])
def test_equal_rows_and_pure_noise_stay_one_cluster(chance, caplog):
    table = pd.DataFrame(np.random.default_rng(0).random((200, 20)) < chance).add_prefix("b")
    assert cluster_rows(table.astype(int), ClusterSettings()).assignments.tolist() == [0] * 200
    assert "did not part" in caplog.text


def test_pooled_patterns_hold_no_contradiction():
    table, kinds = noisy_copies([0.5, 0.5])
    shape = Geometry.flat(30)
    machine = Machine(Settings(8, 5, 100), shape, 2, seed=0)
    machine.train(shape.pack(table.to_numpy()), kinds, epochs=2)
    patterns = pooled_patterns(machine)
    assert patterns.any(axis=(1, 2)).all()
    assert not patterns.all(axis=2).any()
    assert not patterns.all(axis=0).any()


@pytest.mark.parametrize("flag", ["--literal-budget", "--clusters", "--clauses", "--threshold"])
def test_a_count_under_1_is_refused(hdlgen, tmp_path, flag):
    noisy_copies([1.0])[0].to_csv(tmp_path / "t.csv", index=False)
    ran = hdlgen("cluster", tmp_path / "t.csv", flag, 0, "-o", tmp_path / "out")
    assert (ran.code, "at least 1" in ran.err, (tmp_path / "out").exists()) == (2, True, False)


def test_a_users_own_file_is_not_overwritten(hdlgen, tmp_path):
    noisy_copies([1.0])[0].to_csv(tmp_path / "clusters.csv", index=False)
    before = (tmp_path / "clusters.csv").read_bytes()
    assert hdlgen("cluster", tmp_path / "clusters.csv", "-o", tmp_path).code == 2
    assert (tmp_path / "clusters.csv").read_bytes() == before
