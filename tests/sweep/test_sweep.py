"""`hdlgen sweep`: its grid, its results, resuming, and workers that die."""

import os
import signal
import subprocess
import sys
import threading

import pandas as pd
import psutil
import pytest
from distributed import Client, LocalCluster
from PIL import Image
from sklearn.metrics import balanced_accuracy_score

from examples.patients import patients
from hdlgen import load
from hdlgen.flow.options import BuildOptions
from hdlgen.sweep import runner as sweep_module
from hdlgen.sweep import worker as sweep_work
from hdlgen.sweep.grid import grid
from hdlgen.sweep.pools import local_pool
from hdlgen.sweep.results import pareto_front
from tests.processes import have_ended, wait_for
from tests.workers import doubled, slow_tool

NETWORKS = ["--hidden", "2", "--epochs", "40", "--method"]


def table_of(folder):
    return pd.read_csv(folder / "sweep.csv").set_index("point").drop(columns="cpu_seconds")


@pytest.fixture
def sweep(hdlgen, patients_csv, tmp_path):
    return lambda *flags: hdlgen("sweep", patients_csv, "-o", tmp_path / "sweep", "--json", *flags)


@pytest.fixture
def trained(monkeypatch):
    """The settings of each network that this process trains."""
    calls, train_network = [], sweep_work.train_network

    def counted(data, *training):
        calls.append(training)
        return train_network(data, *training)

    monkeypatch.setattr(sweep_work, "train_network", counted)
    return calls


def test_each_method_gets_only_the_axes_that_it_can_use():
    axes = {
        "method": ["arithmetic", "forest", "rules", "rules"],
        "quant": [(7, 3)],
        "bitwise": [False, True],
        "max_gates": [100, 200],
        "seed": [5],
    }
    assert [point.name for point in grid(BuildOptions(), axes)] == [
        "arithmetic_quant-7-3_seed-5",
        "forest_quant-7-3_bitwise-no_seed-5",
        "forest_quant-7-3_bitwise-yes_seed-5",
        "rules_max_gates-100_seed-5",
        "rules_max_gates-200_seed-5",
    ]


def test_the_front_looks_at_validation_scores_alone():
    scores = [(0, 0.5), (10, 0.6), (10, 0.7), (20, 0.7), (30, 0.65), (40, 0.8)]
    rows = [
        {"ands": ands, "validation_accuracy": score, "validation_mean_absolute_error": 1 - score}
        for ands, score in scores
    ]
    for metric in ("accuracy", "mean_absolute_error"):
        assert pareto_front(rows[::-1], metric) == [rows[0], rows[2], rows[5]]


def test_the_front_compares_all_points_in_one_unit():
    mapped = {"ands": 400, "luts": 100, "validation_accuracy": 0.8}
    plain = {"ands": 300, "validation_accuracy": 0.9}
    assert pareto_front([mapped, plain], "accuracy") == [plain]
    wider = plain | {"luts": 120}
    assert pareto_front([mapped, wider], "accuracy") == [mapped, wider]
    assert pareto_front([mapped, wider | {"max_gates": 500}], "accuracy")[0]["ands"] == 300


def test_in_a_grid_of_lut_budgets_a_route_with_no_budget_is_mapped_too():
    points = grid(BuildOptions(), {"method": ["rules", "arithmetic"], "max_luts": [20]})
    assert [point.options.request.lut_inputs for point in points] == [4, 4]


@pytest.mark.slow
def test_a_grid_trains_once_survives_a_failure_and_resumes(sweep, trained, tmp_path, monkeypatch):
    flags = [*NETWORKS, "arithmetic", "forest", "--quant", "6,3", "3,9", "--depth", 3, "--jobs", 1]
    save = sweep_module.replace_files

    def save_and_stop(folder, files):
        save(folder, files)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(sweep_module, "replace_files", save_and_stop)
        assert sweep(*flags).code == 130
    ran = sweep(*flags)
    assert [ran.code, *map(ran.json.get, ("built", "reused", "failed"))] == [0, 2, 1, 2]
    assert len(trained) == 1

    table = table_of(tmp_path / "sweep")
    assert table.status.tolist() == ["built", "failed"] * 2
    assert "--quant" in table.message.iloc[1]
    assert table.index[table.pareto].tolist() == sorted(ran.json["front"])
    assert Image.open(ran.json["plot"]).convert("L").getextrema() == (0, 255)
    assert sweep(*flags).json["reused"] == 2
    assert table_of(tmp_path / "sweep").equals(table)


@pytest.mark.slow
def test_a_point_is_what_build_makes_and_other_rows_are_not_mistaken_for_it(
    sweep, hdlgen, patients_csv, tmp_path, monkeypatch
):
    studies, make_study = [], sweep_module.make_study
    monkeypatch.setattr(
        sweep_module, "make_study", lambda *rows: studies.append(make_study(*rows)) or studies[-1]
    )
    flags = [*NETWORKS, "arithmetic", "--quant", "6,3", "--seed", 3]
    (row,) = sweep(*flags, "--jobs", 1).json["points"]
    circuit, table = load(tmp_path / "sweep/points" / row["point"]), patients()
    parts = {name: getattr(studies[0], name).features.index for name in ("validation", "test")}
    training = table.drop(parts["validation"].append(parts["test"]))
    assert training.index.equals(studies[0].training.features.index)
    for name, rows in parts.items():
        score = balanced_accuracy_score(table.outcome[rows], circuit.predict(table.loc[rows]))
        assert row[f"{name}_balanced_accuracy"] == pytest.approx(score)

    training.to_csv(patients_csv, index=False)
    assert hdlgen("build", patients_csv, *flags, "--holdout", 0, "-o", tmp_path / "out").code == 0
    assert load(tmp_path / "out") == circuit
    assert sweep(*flags, "--jobs", 1).json["reused"] == 0


@pytest.mark.parametrize(
    ("flags", "code", "message"),
    [
        ("--method rules --quant 7,3", 2, "does not take --quant"),
        ("--method arithmetic --max-gates 100", 2, "can't change what arithmetic makes"),
        ("--method rules --seed 0 -1", 2, "--seed must be at least 0"),
        ("--metric accuracy balanced_accuracy", 2, "takes one value"),
        ("--holdout 0", 2, "needs training, validation and test rows"),
        ("--jobs 0", 2, "at least 1"),
        ("--method arithmetic --hidden 0 --jobs 1", 2, "failed: each number in --hidden"),
        ("--scheduler nonsense://", 3, "no Dask scheduler answers"),
    ],
)
def test_bad_input(sweep, flags, code, message):
    ran = sweep(*flags.split())
    assert ran.code == code
    assert message in ran.err


@pytest.mark.slow
def test_a_task_that_kills_its_local_worker_fails_alone():
    tasks = {str(number): (number,) for number in (1, "die", 2, None, 3)}
    with local_pool("study", jobs=2) as pool:
        results = dict(pool(doubled, tasks))
    assert "its worker died" in results.pop("die").message
    assert results.pop("None").message.startswith("TypeError")
    assert results == {"1": 2, "2": 4, "3": 6}


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_no_local_worker_or_tool_outlives_the_sweep(tmp_path, number):
    code = (
        "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        f"from {slow_tool.__module__} import slow_tool\n"
        "from hdlgen.sweep.pools import local_pool\n"
        f"with local_pool({str(tmp_path)!r}, 2) as pool: list(pool(slow_tool, dict(a=(), b=())))"
    )
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    command = [sys.executable, "-c", code]
    with psutil.Popen(command, env=environment, stderr=subprocess.DEVNULL) as run:
        wait_for(lambda: len(list(tmp_path.iterdir())) == 2)
        family = [child.pid for child in run.children(recursive=True)]
        run.send_signal(number)
    assert have_ended(family)


@pytest.mark.slow
def test_dask_gives_the_same_results_when_a_worker_is_killed(sweep, tmp_path):
    flags = [*NETWORKS, "arithmetic", "--quant", "5,2", "6,3", "7,3", "--seed", 0, 1]
    where = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "memory_limit": None}
    with (
        LocalCluster(
            n_workers=2, threads_per_worker=1, local_directory=tmp_path, **where
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        pids, killed = client.run(os.getpid), []

        def kill_a_busy_worker():
            wait_for(lambda: list(tmp_path.glob("sweep/points/*/model.json")), 300)
            busy = next(address for address, tasks in client.processing().items() if tasks)
            os.kill(pids[busy], signal.SIGKILL)
            killed.append(pids[busy])

        killer = threading.Thread(target=kill_a_busy_worker, daemon=True)
        killer.start()
        ran = sweep(*flags, "--scheduler", cluster.scheduler_address)
        killer.join()
    assert killed
    assert (ran.code, ran.json["built"], ran.json["failed"]) == (0, 6, 0)
    on_dask = table_of(tmp_path / "sweep")
    assert sweep(*flags, "--jobs", 1, "-o", tmp_path / "local").code == 0
    assert table_of(tmp_path / "local").equals(on_dask)
