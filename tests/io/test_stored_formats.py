"""Configs and results as each format stored them, from simulated voxels. Never regenerate these files."""

import shutil
from pathlib import Path

import pytest

import mvpa_pairs as mp
from mvpa_pairs.sessions import saved_columns
from mvpa_pairs.study.analyses.catalogue import TABLES
from mvpa_pairs.tables import FORMAT_VERSION

FORMATS = range(1, FORMAT_VERSION + 1)


def stored(version):
    return Path(__file__).with_name(f"format_{version}")


@pytest.mark.parametrize("version", FORMATS)
def test_stored_results_open_whole(version):
    results = mp.load_results(stored(version) / "results")
    assert results.design.pairs == {"face_body": ("face", "body")}
    files = {path.stem: path for path in (stored(version) / "results" / "group").glob("*.tsv")}
    for name, path in files.items():
        header, *rows = path.read_text(encoding="utf-8").splitlines()
        assert set(header.split("\t")) <= set(results.tables[name])
        assert len(results.tables[name]) == len(rows)
        assert "task" not in results.tables[name] or (results.tables[name].session == "").all()
    for name in TABLES.keys() - files.keys():
        assert results.tables[name].empty
        assert list(results.tables[name]) == saved_columns(TABLES[name])


def test_format_1_has_its_planted_weights():
    results = mp.load_results(stored(1) / "results")
    [weights] = results.tables["constituent_weights"].itertuples()
    assert results.subjects == ["01"]
    assert (weights.first_weight, weights.second_weight) == pytest.approx((0.7, 0.4))


def test_format_2_has_its_planted_weights_and_its_planned_test():
    tables = mp.load_results(stored(2) / "results").tables
    weights = tables["rule"].set_index("term").value[["object_weight:face", "object_weight:body"]]
    assert weights.tolist() == pytest.approx([0.7, 0.4], abs=0.01)
    [planned] = tables["stats"].query("family == 'Planned'").itertuples()
    assert (planned.effect, planned.estimate) == ("faces", pytest.approx(0.3, abs=0.01))


@pytest.mark.parametrize("version", FORMATS)
def test_the_stored_config_still_reads_its_data(version):
    assert mp.check_study(stored(version), stored(version) / "study.toml").problems == []


def test_only_format_1_must_be_run_again_to_be_drawn(tmp_path):
    for version in (1, 2):
        shutil.copytree(stored(version) / "results", tmp_path / str(version))
    with pytest.raises(mp.InputError, match="Run the study again"):
        mp.report.write_report(tmp_path / "1")
    assert mp.report.write_report(tmp_path / "2").exists()
    assert not (tmp_path / "2" / "methods.md").exists(), (
        "it would describe an estimator that did not make these results"
    )


@pytest.mark.parametrize("version", FORMATS)
def test_a_stored_folder_is_run_again(version, tmp_path):
    shutil.copytree(stored(version), tmp_path, dirs_exist_ok=True)
    # Git keeps the tables, but not the marker that every release has left in its folders.
    (tmp_path / "results" / ".mvpa-pairs-results").touch()
    assert not mp.run_study(tmp_path, tmp_path / "results", tmp_path / "study.toml", n_jobs=1).failures
    results = mp.load_results(tmp_path / "results")
    assert results.format_version == FORMAT_VERSION
    assert results.tables["part_weights"].groupby("single").weight.mean()["face"] == pytest.approx(0.7, abs=0.02)
    assert not (tmp_path / "results" / "group" / "constituent_weights.tsv").exists()


@pytest.mark.parametrize("version", [1, 2, 3])
def test_a_folder_of_every_format_prints_its_verdicts(version):
    results = mp.load_results(stored(version) / "results")
    assert results.tables["verdict"].verdict.iloc[0] in repr(results)
