import os
import re
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
import threadpoolctl
import tomli_w

import mvpa_pairs as mp
from mvpa_pairs.compute import map_processes, usable_cores, workers_preparing
from mvpa_pairs.study import parallel
from mvpa_pairs.study.parallel import Workers, workers
from tests.study.small_study import run, settings, tables

needs_two_cores = pytest.mark.skipif(usable_cores() < 2, reason="needs two cores")


@needs_two_cores
def test_two_workers_give_the_tables_of_one(analysed, tmp_path):
    run(analysed[0], tmp_path, n_jobs=2)
    assert tables(tmp_path) == tables(analysed[1])


@needs_two_cores
def test_workers_share_the_compiling(analysed, tmp_path):
    (tmp_path / "study.toml").write_text(tomli_w.dumps(settings(analysed[0])))
    command = [sys.executable, "-m", "mvpa_pairs", "run", analysed[0], tmp_path / "out", "participant", "--config"]
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path), "NUMBA_DEBUG_CACHE": "1", "PYTHONUNBUFFERED": "1"}
    log = subprocess.check_output([*command, tmp_path / "study.toml"], env=environment, text=True)
    saved = re.findall(r"data saved to '([^']*)'", log)
    for name in ("side_by_side._solve_all", "smo.finish", "instruments._fill_stand_ins"):
        assert sum(name in path for path in saved) == 1


@needs_two_cores
def test_an_error_does_not_wait_for_the_workers_preparations(tmp_path):
    def prepare():
        deadline = time.monotonic() + 30
        while not (tmp_path / "told").exists() and time.monotonic() < deadline:
            time.sleep(0.01)
        (tmp_path / "finished").touch()

    with pytest.raises(mp.InputError), workers_preparing([prepare], 2):
        raise mp.InputError("Too many runs.")
    assert not (tmp_path / "finished").exists()
    (tmp_path / "told").touch()
    assert list(map_processes(abs, [-1, -2], 2)) == [1, 2]


@needs_two_cores
@pytest.mark.parametrize(("patience", "n_here"), [(60, 4), (0.05, 1)])
def test_workers_get_what_is_left_after_the_time_that_they_need_to_start(monkeypatch, patience, n_here):
    monkeypatch.setattr(parallel, "_WORKERS_START_S", patience)
    with workers(2) as pool:
        pids = dict(pool.map_here_at_first(lambda _: time.sleep(0.1) or os.getpid(), range(4), if_killed=None))
    assert [pids[item] == os.getpid() for item in range(4)] == [item < n_here for item in range(4)]


def test_participant_jobs_at_the_same_time_give_the_same_tables(analysed, tmp_path):
    (tmp_path / "study.toml").write_text(tomli_w.dumps(settings(analysed[0])))
    command = [sys.executable, "-m", "mvpa_pairs", "run", analysed[0], tmp_path / "out", "participant"]
    command += ["--config", tmp_path / "study.toml", "--participant-label"]
    jobs = [subprocess.Popen([*command, label]) for label in ("02", "sub-01")]
    assert [job.wait() for job in jobs] == [0, 0]
    run(analysed[0], tmp_path / "out", "group")
    assert tables(tmp_path / "out") == tables(analysed[1])


def test_dask_gives_the_same_tables_though_a_worker_is_killed(analysed, tmp_path):
    from distributed import Client, LocalCluster

    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(**options) as cluster,
        Client(cluster, set_as_default=False) as client,
        ThreadPoolExecutor() as pool,
    ):
        pids = set(client.run(os.getpid).values())
        study = pool.submit(run, analysed[0], tmp_path, scheduler=cluster.scheduler_address)
        busy = None
        while busy is None:
            assert not study.done(), study.result()
            holding = (pid for pid in pids for file in psutil.Process(pid).open_files() if str(tmp_path) in file.path)
            busy = next(holding, None)
            time.sleep(0.02)
        os.kill(busy, signal.SIGKILL)
        assert not study.result(timeout=300).failures
        assert busy not in client.run(os.getpid).values()
    assert tables(tmp_path) == tables(analysed[1])


def test_a_scheduler_address_that_is_no_address_is_bad_input(analysed, tmp_path):
    with pytest.raises(mp.InputError, match="No Dask scheduler"):
        run(analysed[0], tmp_path, scheduler="nonsense://")


@needs_two_cores
def test_work_that_kills_its_process_fails_alone():
    def work(item):
        return os._exit(1) if item == 1 else item * 10

    with workers(2) as pool:
        assert dict(pool.map(work, [0, 1, 2], if_killed=lambda item: "killed")) == {0: 0, 1: "killed", 2: 20}


@needs_two_cores
def test_workers_have_one_blas_thread(monkeypatch):
    def threads(item):
        import numpy  # noqa: F401

        return {library["num_threads"] for library in threadpoolctl.threadpool_info()}

    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "2")
    with workers(2) as pool:
        assert dict(pool.map(threads, [0, 1], if_killed=repr)) == {0: {1}, 1: {1}}


def test_cores_are_never_oversubscribed(monkeypatch):
    for cores in range(1, 17):
        for subjects in range(1, 20):
            assert min(cores, subjects) * Workers(cores).threads_each(subjects) <= cores
    assert usable_cores(10_000) == usable_cores() <= os.cpu_count()
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "1")
    assert usable_cores() == usable_cores(4) == 1
