"""Threads change how long work takes, and nothing else."""

import signal
import sys
import threading
import time
from concurrent.futures import CancelledError

import psutil
import pytest
from sklearn.datasets import load_wine
from threadpoolctl import threadpool_info

from hdlgen import parallel
from hdlgen.circuit.cost import Budget
from hdlgen.circuit.model_file import to_json
from hdlgen.data.arrays import dataset_from_arrays
from hdlgen.data.encoders import fit_encoding
from hdlgen.learn.api import Task
from hdlgen.learn.distillation import distiller as distiller_module
from hdlgen.parallel import Job, locked_property, parallel_map, thread_count, worker_threads
from hdlgen.search.families import network_family, rule_families
from hdlgen.search.selection import best_of
from hdlgen.synth.netlist import forget_netlists
from hdlgen.tools import run_tool

SLEEPER = [sys.executable, "-c", "import time; open('started', 'w'); time.sleep(600)"]


@pytest.fixture(autouse=True)
def _two_threads(monkeypatch):
    monkeypatch.setattr(parallel, "thread_count", lambda: 2)


def wait_for(path):
    while not path.exists():
        time.sleep(0.01)


def test_the_environment_can_lower_the_thread_count(monkeypatch):
    monkeypatch.setattr("joblib.cpu_count", lambda: 4)
    for limit, expected in [("1", 1), ("3", 3), ("64", 4), ("", 4)]:
        monkeypatch.setenv("OMP_NUM_THREADS", limit)
        assert thread_count() == expected


def test_jobs_overlap_and_each_keeps_its_libraries_on_one_thread():
    both = threading.Barrier(2)

    def limits():
        both.wait(60)
        return {library["num_threads"] for library in threadpool_info()}

    with worker_threads():
        assert [job.result() for job in [Job(limits), Job(limits)]] == [{1}, {1}]


def test_nested_maps_keep_their_order_and_pass_errors_on():
    with worker_threads():
        rows = parallel_map(lambda a: parallel_map(lambda b: a * b, range(9)), range(9))
        assert rows == [[a * b for b in range(9)] for a in range(9)]
        with pytest.raises(ZeroDivisionError):
            parallel_map(lambda a: 1 / a, [2, 1, 0])


def test_with_no_pool_a_job_that_nobody_needs_is_not_run():
    calls = []
    Job(lambda: calls.append("unused"))
    Job(lambda: calls.append("used")).result()
    assert calls == ["used"]


def test_a_locked_property_is_computed_once():
    class Slow:
        @locked_property
        def value(self):
            time.sleep(0.05)
            return object()

    slow = Slow()
    with worker_threads():
        assert len(set(parallel_map(lambda _: slow.value, range(3)))) == 1
    assert list(vars(slow)) == ["value"]


def test_a_cancelled_job_stops_its_tool(tmp_path):
    with worker_threads():
        job = Job(lambda: run_tool(SLEEPER, tmp_path))
        wait_for(tmp_path / "started")
        job.cancel()
        with pytest.raises(CancelledError):
            job.result()


def test_ctrl_c_stops_tools_and_loops_that_never_check(tmp_path):
    before = set(psutil.Process().children()), set(threading.enumerate())

    def spin():
        (tmp_path / "spinning").touch()
        while True:
            time.sleep(0.01)

    with pytest.raises(KeyboardInterrupt), worker_threads():
        Job(spin), Job(lambda: run_tool(SLEEPER, tmp_path))
        wait_for(tmp_path / "spinning"), wait_for(tmp_path / "started")
        raise KeyboardInterrupt
    assert set(psutil.Process().children()) <= before[0] and set(threading.enumerate()) <= before[1]


def test_ctrl_c_is_not_swallowed_by_the_teachers_network(monkeypatch):
    def interrupt(*_):
        signal.default_int_handler(signal.SIGINT, None)

    monkeypatch.setattr("sklearn.neural_network.MLPClassifier._backprop", interrupt)
    monkeypatch.setattr(distiller_module, "MEMBERS", ("network",))
    with pytest.raises(KeyboardInterrupt), worker_threads():
        _ = wine_distiller().trial


def wine_distiller():
    cells, labels = load_wine(return_X_y=True)
    data = dataset_from_arrays(cells[:, :4], labels)
    return distiller_module.Distiller(data, fit_encoding(data.features), "accuracy", 0, {})


@pytest.mark.parametrize("max_gates", [20, pytest.param(400, marks=pytest.mark.slow)])
def test_one_thread_and_two_give_the_same_bytes(max_gates, monkeypatch):
    for name in ("TRIAL_ROWS", "FINAL_ROWS", "SOFT_VALIDATION_ROWS"):
        monkeypatch.setattr(distiller_module, name, 1000)

    def search(threads):
        monkeypatch.setattr(parallel, "thread_count", lambda: threads)
        forget_netlists()
        distiller = wine_distiller()
        task = Task(distiller.data, seed=0)
        families = rule_families(distiller, task, None, 3)
        families.append(network_family(distiller, task, max_gates))
        learned = best_of(families, distiller, Budget(max_gates))
        return to_json(learned.circuit), learned.details, distiller.final.probabilities.tobytes()

    assert search(1) == search(2)
