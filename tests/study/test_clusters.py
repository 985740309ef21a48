"""A job stops when it is told to, and never waits in silence."""

import re
import signal
import subprocess
import sys

import joblib
import psutil
import pytest

from mvpa_pairs.cli import app
from mvpa_pairs.compute import usable_cores
from mvpa_pairs.io.results import access as locking

BUSY_WORKERS = """
import os, time
from joblib import Parallel, delayed
from mvpa_pairs.compute import worker_processes

def work():
    os.write(1, b"%d\\n" % os.getpid())
    time.sleep(60)

with worker_processes():
    Parallel(2)(delayed(work)() for _ in range(2))
"""


def test_workers_end_with_the_command():
    job = subprocess.Popen([sys.executable, "-c", BUSY_WORKERS], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    workers = [psutil.Process(int(job.stdout.readline())) for _ in range(2)]
    job.send_signal(signal.SIGTERM)
    # The pipe closes only when all of them have gone.
    job.communicate(timeout=20)
    assert not [each for each in psutil.wait_procs(workers, timeout=0.5)[1] if each.status() != psutil.STATUS_ZOMBIE]


def test_the_lease_of_a_job_that_died_on_another_node_lapses(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(locking, "LEASE_S", 0.6)
    monkeypatch.setattr(locking, "_QUIET_WAIT_S", 0.1)
    with locking.sole_access(tmp_path):
        held = (tmp_path / ".lease").read_text()
    elsewhere, n_changed = re.subn(r"host=.*", "host=another-node", held)
    assert n_changed
    (tmp_path / ".lease").write_text(elsewhere)
    with locking.sole_access(tmp_path):
        assert "Waiting for another job" in caplog.text


@pytest.mark.parametrize(("per_task", "cores"), [("", 3), ("2", 2)])
def test_a_job_keeps_to_the_cores_that_slurm_gave_it(monkeypatch, per_task, cores):
    monkeypatch.setattr(joblib, "cpu_count", lambda: 64)
    monkeypatch.setenv("SLURM_CPUS_ON_NODE", "3")
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", per_task)
    assert usable_cores() == cores


@pytest.mark.parametrize("option", ["--nprocs", "--n_cpus", "--n-cpus"])
def test_the_options_of_bids_apps_set_the_cores(option):
    _, given, _ = app.parse_args(["run", "data", "out", "--config", "study.toml", option, "3"], exit_on_error=False)
    assert given.kwargs["n_jobs"] == 3
