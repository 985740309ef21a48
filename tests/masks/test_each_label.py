from dataclasses import replace
from unittest.mock import patch

import nibabel as nib
import numpy as np
import pytest

import mvpa_pairs as mp
from mvpa_pairs import terminal
from mvpa_pairs.commands.run import StudyOutcome
from mvpa_pairs.commands.simulate import _voxel_size_mm
from mvpa_pairs.errors import InputError
from mvpa_pairs.report import shown_rois
from mvpa_pairs.report.figures import brain_views as brain_views
from tests.masks.beta_study import INDEX, analyse, config_file, mean_responses, save, write_betas

ATLAS = np.array([0, 3, 3, 7, 7, 12, 12, 12])[INDEX[0]]
SEARCH = '[pairs]\nboth = ["face", "body"]\n[searchlight]\nradius_mm = 4\nrois = ["{}"]'


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """The second subject's atlas lacks label 7. Label 3 is also an ROI of its own."""
    folder = tmp_path_factory.mktemp("atlas") / "data"
    betas = write_betas(folder, subjects=("01", "02"))
    save(folder / "sub-01/atlas.nii", ATLAS)
    save(folder / "sub-02/atlas.nii", ATLAS * (ATLAS != 7))
    rois = """
        [rois.parc]
        mask = "sub-{subject}/atlas.nii"
        each_label = true
        [rois.three]
        mask = "sub-{subject}/atlas.nii"
        labels = 3
        [rois.rest]
        union = ["parc"]
        exclude = ["parc_7", "parc_12"]
    """
    return betas, analyse(folder, rois, more=SEARCH.format('parc_3", "parc_12", "three'), space="MNI")


def test_each_label_is_an_roi_of_the_subjects_who_have_it(study):
    betas, results = study
    for subject, labels in {"01": (3, 7, 12), "02": (3, 12)}.items():
        found = mean_responses(results, subject)
        assert set(found.index) == {"three", "rest", *(f"parc_{label}" for label in labels)}
        for label in labels:
            inside = betas[subject][:, :, label == ATLAS]
            np.testing.assert_allclose(found.loc[f"parc_{label}"], inside.mean(axis=(0, 2)), rtol=1e-5)
            np.testing.assert_array_equal(results.patterns(subject, "main", f"parc_{label}").values, inside)
        np.testing.assert_array_equal(found.loc["rest"], found.loc["three"])


def test_a_matched_study_takes_its_voxel_size_from_an_atlas(study):
    _, results = study
    tables = results.tables | {"files": results.tables["files"].query("kind != 'mask'")}
    assert _voxel_size_mm(replace(results, tables=tables)) == 3


def test_a_parcel_gives_what_an_roi_of_its_voxels_gives(study):
    _, results = study
    for name in ("decoding", "clusters", "part_weights", "reliability", "rois", "rule"):
        table = results.tables[name]
        parcel, alone = (
            table[table.roi == roi].drop(columns="roi").reset_index(drop=True) for roi in ("parc_3", "three")
        )
        assert len(parcel)
        assert parcel.equals(alone), name


def test_workers_that_share_an_atlas_write_the_same_files(study, tmp_path, monkeypatch):
    monkeypatch.setattr("mvpa_pairs.compute._SMALL_TASKS_WORTH_A_WORKER", 1)
    alone = study[1].folder
    (config,) = (path for path in alone.parent.rglob("*.toml") if alone not in path.parents)
    for subjects in (["01"], None):
        mp.run_study(alone.parent / "data", tmp_path, config, participants=subjects, n_jobs=2, report=False)
    compared = [path for path in alone.rglob("*") if path.suffix in (".tsv", ".gz", ".zip")]
    assert len(compared) > 50
    for path in compared:
        assert (tmp_path / path.relative_to(alone)).read_bytes() == path.read_bytes(), path


def test_an_atlas_has_one_image_of_each_kind(study):
    _, results = study
    files = results.tables["files"]
    images = files[files.roi.str.startswith("parc") & (files.subject == "01") & files.path.str.endswith(".nii.gz")]
    assert set(images.roi) == {"parc"}
    assert images.kind.is_unique
    assert not list(results.folder.rglob("*desc-parc[0-9]*"))
    maps = files[(files.kind == "searchlight") & (files.subject == "01")]
    accuracy = {row.roi: nib.load(results.path(row)).get_fdata() for row in maps.itertuples()}
    np.testing.assert_array_equal(np.isfinite(accuracy["parc"]), np.isin(ATLAS, [3, 12]))
    np.testing.assert_array_equal(accuracy["parc"][ATLAS == 3], accuracy["three"][ATLAS == 3])
    assert "parc" in set(files[files.kind == "group_accuracy"].roi)


def test_each_label_of_within_keeps_its_own_most_selective_voxels(tmp_path):
    betas = write_betas(tmp_path / "data")["01"]
    save(tmp_path / "data/atlas.nii", ATLAS)
    save(tmp_path / "data/t.nii", t := 1 + np.arange(ATLAS.size).reshape(ATLAS.shape))
    keys = 't_map = "t.nii"\nwithin = "atlas.nii"\neach_label = true\nlabels = [3, 12]\nn_voxels = 5'
    found = mean_responses(analyse(tmp_path / "data", f"[rois.top]\n{keys}"))
    assert list(found.index) == ["top_12", "top_3"]
    for label in (3, 12):
        best = np.isin(t, np.sort(t[label == ATLAS])[-5:])
        np.testing.assert_allclose(found.loc[f"top_{label}"], betas[:, :, best].mean(axis=(0, 2)), rtol=1e-5)


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ('[searchlight]\nrois = ["parc_13"]', "names 'parc_13', but the atlas has no such label. Did you mean"),
        ('[rois.B]\nunion = ["parc_4"]', r"\[rois.B\] union names 'parc_4'"),
        ('[rois.parc_3]\nmask = "atlas.nii"', "whose name belongs to another section"),
        ('labels = ["V1"]', "numbers, and no names"),
        ("labels = [1.5]", "a whole number, or a name"),
        ("threshold = 1", "labels or a threshold"),
        ('within = { lft = "a.annot" }', "Did you mean 'left'"),
    ],
)
def test_slips_are_refused(tmp_path, more, message):
    write_betas(tmp_path / "data")
    save(tmp_path / "data/atlas.nii", ATLAS)
    config = config_file(tmp_path / "data", '[rois.parc]\nmask = "atlas.nii"\neach_label = true', more)
    with pytest.raises(InputError, match=message):
        mp.run_study(tmp_path / "data", tmp_path / "out", config, n_jobs=1)


def test_the_terminal_lists_only_the_leading_rois_of_many(study, capsys):
    outcome = StudyOutcome(study[1].folder, [], True, None, [])
    terminal.print_study(outcome)
    assert capsys.readouterr().out.count("  parc_") == 3
    with patch.object(terminal, "_MOST_ROWS", 4), patch("mvpa_pairs.study.summary.MOST_LEADING_ROIS", 3):
        terminal.print_study(outcome)
    printed = capsys.readouterr().out
    assert printed.count("  parc_") == 1
    assert "the 3 ROIs that the report opens with. Its table has all 5." in printed


def test_the_report_shows_the_named_and_the_most_reliable_parcels(study):
    _, results = study
    tables = results.tables
    reliability = tables["reliability"].assign(
        reliability=tables["reliability"].roi.map({"parc_7": 0.9, "parc_3": 0.5})
    )
    settings = results.settings | {"searchlight": {"rois": ["parc_12"]}}
    with patch.multiple(shown_rois, MOST_ROIS_SHOWN=2, _SHOWN_OF_MANY=2):
        shown = shown_rois.with_shown_rois(
            replace(results, tables=tables | {"reliability": reliability}, settings=settings)
        )
    assert set(shown.tables["responses"].roi) == {"parc_7", "parc_12", "three", "rest"}
    assert "parc" in set(shown.tables["files"].roi)
    (figure,) = brain_views.atlases(shown)
    pixels = np.asarray(figure.draw().axes[0].images[0].get_array(), int).reshape(-1, 3)
    assert len(np.unique(pixels[np.ptp(pixels, axis=1) > 0], axis=0)) == 3
