"""A rerun gives what a fresh run gives, and takes nothing away from the user."""

import errno
import hashlib
import os
import threading
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import mvpa_pairs as mp
from mvpa_pairs import cli
from mvpa_pairs.io.images import reading
from mvpa_pairs.study.reuse.snapshots import snapshot
from mvpa_pairs.study.reuse.steps import ALWAYS_READ_BYTES, Digests
from tests.io.bids_builder import write_image
from tests.study.planted_study import SETTINGS, SHAPE, PlantedStudy

QUICK = {"recovery": {"rois": []}}


@pytest.fixture
def study(tmp_path):
    study = PlantedStudy(tmp_path)
    study.add_betas("images", {"01": study.betas(4), "02": study.betas(4)})
    return study


@pytest.mark.parametrize("by_link", [False, True])
def test_a_mask_that_an_earlier_run_saved_is_refused_and_kept(study, by_link):
    mask = write_image(study.data / "V1.nii", np.indices(SHAPE)[0] < 3)
    study.run(rois={"V1": {"mask": str(mask)}})
    named = saved = next(study.out.rglob("*V1*mask.nii.gz"))
    if by_link:
        (named := study.data / "link.nii.gz").symlink_to(saved)
    with pytest.raises(mp.InputError, match="earlier run wrote this input"):
        study.run(rois={"V1": {"mask": str(named)}})
    copy = study.out / "my_copy.nii.gz"
    copy.write_bytes(saved.read_bytes())
    assert study.run(rois={"V1": {"mask": str(copy)}}).table("rois").n_voxels.item() == 60
    assert copy.exists()


def test_the_resolved_config_is_not_removed_by_the_run_that_it_configures(study):
    study.run(None, **QUICK)
    with pytest.raises(mp.InputError, match="earlier run wrote this input"):
        mp.run_study(study.data, study.out, study.out / "study.resolved.toml", "participant")


def test_a_link_to_another_file_with_the_same_size_and_dates_is_a_change(tmp_path, monkeypatch):
    link, stat = tmp_path / "link", Path.stat
    for name in "ab":
        (tmp_path / name).write_bytes(name.encode() * ALWAYS_READ_BYTES)

    def with_one_date(path, **options):
        return os.stat_result(stat(path, **options), {"st_mtime_ns": 0, "st_ctime_ns": 0})

    monkeypatch.setattr(Path, "stat", with_one_date)
    digests, seen = Digests(tmp_path), []
    for name in "ab":
        link.unlink(missing_ok=True)
        link.symlink_to(name)
        seen.append(snapshot([link])["files"])
        assert digests.of(link) == hashlib.sha256(link.read_bytes()).hexdigest()
    assert seen[0] != seen[1]


def test_a_renamed_subject_is_counted_once_and_an_excluded_one_keeps_its_results(study):
    study.add_betas("table", {name: study.betas(4) for name in ("01", "02", "03")})
    before = mp.load_results(study.run(None, **QUICK).out).tables["responses"]
    table = pd.read_csv(study.data / "betas.tsv", sep="\t", dtype=str)
    table.replace({"subject": {"02": "20"}}).to_csv(study.data / "betas.tsv", sep="\t", index=False)
    after = mp.load_results(study.run(None, exclude={"subjects": ["03"]}, **QUICK).out).tables["responses"]
    assert after.beta[after.subject == "20"].tolist() == before.beta[before.subject == "02"].tolist()
    assert sorted(path.name for path in study.out.glob("sub-*")) == ["sub-01", "sub-03", "sub-20"]
    assert (study.out / "set-aside/1/sub-02/tables/responses.tsv").exists()


def test_a_planned_test_that_is_added_later_is_that_of_a_fresh_run(study):
    settings = QUICK | {"planned": {"main": {"term": "gain"}}}
    rerun = mp.load_results(study.run(None, **QUICK).run(None, **settings).out).tables["stats"]
    study.out = study.out.with_name("fresh")
    pd.testing.assert_frame_equal(rerun, mp.load_results(study.run(None, **settings).out).tables["stats"])
    assert rerun.query("status == 'planned'").estimate.item() == pytest.approx(1, abs=0.03)


def test_a_participant_job_waits_for_the_group_job_that_is_drawing(study):
    settings, while_drawing = SETTINGS | QUICK | {"input": study.input}, []
    changed = settings | {"decoding": {"splits": 3}}
    job = threading.Thread(target=mp.run_study, args=(study.data, study.out, changed, "participant", ["01"], 1))

    def progress(stage, done, total, detail):
        if detail == "figures and report":
            job.start()
            job.join(1)
            while_drawing.append((study.out / "group/rule.tsv").exists())

    mp.run_study(study.data, study.out, settings, n_jobs=1, report=False, progress=progress)
    job.join()
    assert while_drawing == [True]
    assert not (study.out / "group/rule.tsv").exists()


@pytest.mark.parametrize(
    ("number", "advice"), [(errno.ENOSPC, "disk space"), (errno.EACCES, "permissions"), (errno.ENAMETOOLONG, None)]
)
def test_advice_fits_the_failure(monkeypatch, capsys, number, advice):
    def fail(*arguments, **options):
        raise OSError(number, os.strerror(number))

    monkeypatch.setattr(cli, "app", fail)
    monkeypatch.setattr(cli, "collect_garbage_seldom", lambda: None)
    assert cli.main([]) == cli.FAILED
    fix = capsys.readouterr().err.partition("Fix: ")[2]
    assert advice in fix if advice else not fix


@pytest.mark.parametrize(
    ("membership", "limits"),
    [
        ("0::/slurm/job_7/step_0", {"slurm/job_7/memory.max": 2**20, "slurm/job_7/step_0/memory.max": "max"}),
        ("5:cpu:/\n4:memory:/slurm/job_7", {"memory/slurm/job_7/memory.limit_in_bytes": 2**20}),
        ("0::/not/mounted/here", {"memory.max": 2**20}),
    ],
)
def test_the_memory_limit_is_that_of_the_jobs_own_cgroup(tmp_path, monkeypatch, membership, limits):
    for name, text in {"membership": membership, **limits}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    monkeypatch.setattr(reading, "_CGROUPS", tmp_path)
    monkeypatch.setattr(reading, "_OWN_CGROUPS", tmp_path / "membership")
    assert reading.memory_limit.__wrapped__() == 2**20
