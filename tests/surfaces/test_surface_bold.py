"""Surface runs under fMRIPrep's names, from their files to betas, ROIs and maps."""

import json
import tomllib

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from nilearn.glm.first_level import FirstLevelModel, compute_regressor
from nilearn.surface import SurfaceImage, load_surf_data

import mvpa_pairs as mp
from mvpa_pairs.io.images.reading import open_image, stream_volumes
from mvpa_pairs.space.images import frames_of
from mvpa_pairs.study.loading import parse_config
from mvpa_pairs.study.subjects import plan_subject
from tests.glm.builders import autoregressive_noise, block_design, block_events
from tests.surfaces.sheets import (
    MESHES,
    N_LEFT,
    N_VERTICES,
    SIDES,
    cifti_image,
    grayordinates,
    save_gifti,
    surface_image,
)

TIMES = 2.0 * np.arange(60)
VALUES = np.random.default_rng(0).normal(100, 5, (5, 30)).astype(np.float32)
FUNC = "derivatives/fmriprep/sub-01/func/sub-01_task-view_run-{}_"
ANAT = "derivatives/fmriprep/sub-01/anat/sub-01_hemi-{}_"
SEARCH = {"searchlight": {"radius_mm": 4}, "decoding": {"splits": 2}}


def planted(n_places):
    """[condition, place], for a and b."""
    return np.random.default_rng(1).normal(2, 1, (2, n_places))


def save_hemispheres(stem, values, space="fsnative"):
    for (side, letter), part in zip(SIDES.items(), np.split(values, [N_LEFT], axis=1), strict=True):
        save_gifti(stem.with_name(f"{stem.name}hemi-{letter}_space-{space}_bold.func.gii"), part, side)
    return stem.with_name(f"{stem.name}hemi-L_space-{space}_bold.func.gii")


def save_meshes(root, pattern, shift=0.0):
    for side, letter in SIDES.items():
        path, mesh = root / pattern.format(letter, h=side[0]), MESHES[side]
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.suffix == ".gii":
            type(mesh)(mesh.coordinates + np.float32(shift), mesh.faces).to_gifti(path)
        else:
            nib.freesurfer.write_geometry(path, mesh.coordinates + shift, mesh.faces)


def make_study(root, kind="gifti", runs=(1, 2, 3, 4), task="view", subject="01", amplitudes=None, space="fsnative"):
    n_places = N_VERTICES if kind == "gifti" else len(grayordinates())
    amplitudes = planted(n_places) if amplitudes is None else amplitudes
    (root / f"sub-{subject}/func").mkdir(parents=True, exist_ok=True)
    (root / f"task-{task}_bold.json").write_text(json.dumps({"RepetitionTime": 2}))
    for run in runs:
        name, events = f"sub-{subject}/func/sub-{subject}_task-{task}_run-{run}_", block_events("ab", run, repeats=3)
        events.rename(columns={"condition": "trial_type"}).to_csv(root / f"{name}events.tsv", sep="\t", index=False)
        shapes = [rows.assign(condition=1).to_numpy().T for _, rows in events.groupby("condition")]
        signal = np.hstack([compute_regressor(shape, "spm", TIMES)[0] for shape in shapes]) @ amplitudes
        values = 100 + signal - signal.mean() + np.random.default_rng([run, int(subject)]).normal(0, 0.02, signal.shape)
        stem = root / "derivatives/fmriprep" / name
        stem.parent.mkdir(parents=True, exist_ok=True)
        if kind == "gifti":
            save_hemispheres(stem, 8 * values, space)
        else:
            cifti_image(8 * values, tr_s=2).to_filename(f"{stem}space-fsLR_den-91k_bold.dtseries.nii")
    return root


def config(input=None, **sections):
    return {"input": {"task": "view"} | (input or {}), "glm": {"confounds": "none"}} | sections


def plan(root, **settings):
    return plan_subject(root, parse_config(config(**settings), root), "01")


def analyse(root, **settings):
    outcome = mp.run_study(root, root / "out", parse_config(config(**settings), root), n_jobs=1, report=False)
    assert not outcome.failures
    return mp.load_results(root / "out")


@pytest.mark.parametrize("settings", [{}, {"encoding": "B64BIN"}, {"encoding": "ASCII"}])
def test_gifti_is_read_as_by_nibabel_in_any_encoding(tmp_path, monkeypatch, settings):
    monkeypatch.setattr("mvpa_pairs.io.surfaces.gifti._CHUNK_BYTES", 37)
    path = save_gifti(tmp_path / "a_hemi-L_bold.func.gii", VALUES, "left", **settings)
    np.testing.assert_array_equal(list(stream_volumes(open_image(path))), nib.load(path).agg_data().T)


def test_a_gifti_with_one_array_for_all_volumes_is_read(tmp_path):
    surface_image(np.arange(N_VERTICES * 3, dtype=np.float32).reshape(-1, 3)).data.to_filename(tmp_path / "a.gii")
    read = np.transpose(list(stream_volumes(open_image(tmp_path / "a_hemi-R.gii"))))
    np.testing.assert_array_equal(read.ravel(), np.arange(N_VERTICES * 3))


def test_real_cifti_is_read_as_by_nibabel_and_parcels_are_refused(real_data):
    stem = str(real_data / "surfaces/Conte69.MyelinAndCorrThickness.32k_fs_LR")
    ours = list(stream_volumes(open_image(f"{stem}.dtseries.nii")))
    np.testing.assert_array_equal(ours, nib.load(f"{stem}.dtseries.nii").get_fdata())
    with pytest.raises(mp.InputError, match="parcel"):
        open_image(f"{stem}.ptseries.nii")


@pytest.mark.parametrize("fwhm_mm", [0, 5])
@pytest.mark.filterwarnings("ignore:.*Generation of a mask")
def test_betas_are_nilearns(tmp_path, fwhm_mm):
    design = block_design()
    signal = design.matrix[list("abc")].to_numpy() @ np.random.default_rng(0).normal(1, 0.5, (3, N_VERTICES))
    values = 100 + signal + 0.5 * autoregressive_noise((N_VERTICES, 70), 0.4, 0).T
    values = np.float32(values * 100 / values.mean())
    mask = surface_image(np.arange(N_VERTICES) % 3 > 0)
    run = mp.RunModel("run", save_hemispheres(tmp_path / "a_", values), None, design)
    ours = mp.fit_betas([run], mask, noise_model="ols", smoothing_fwhm_mm=fwhm_mm)
    model = FirstLevelModel(
        mask_img=mask, noise_model="ols", smoothing_fwhm=fwhm_mm or None, signal_scaling=False, reports=False
    ).fit(surface_image(values.T), design_matrices=design.matrix)
    (result,) = model.results_[0].values()
    np.testing.assert_allclose(ours.values[0], result.theta[:3], atol=1e-3)


@pytest.mark.parametrize("wall", [0, np.nan])
def test_a_medial_wall_is_left_out_and_dims_no_neighbour(tmp_path, wall):
    design = block_design()
    response = design.matrix["a"].to_numpy()[:, None]
    values = np.tile(100 + response - response.mean(), N_VERTICES)
    values[:, :20] = wall
    save_meshes(tmp_path, "{h}h.midthickness")
    meshes = mp.load_meshes(tmp_path / "lh.midthickness", tmp_path / "rh.midthickness")
    run = mp.RunModel("run", save_hemispheres(tmp_path / "a_", values), None, design)
    patterns = mp.fit_betas([run], smoothing_fwhm_mm=8, meshes=meshes)
    assert patterns.n_voxels == N_VERTICES - 20
    np.testing.assert_allclose(patterns.values[0, 0], 1, atol=1e-3)


def test_a_gifti_study_gives_its_planted_betas_and_maps_that_nilearn_opens(tmp_path):
    save_meshes(make_study(tmp_path), ANAT + "midthickness.surf.gii")
    results = analyse(tmp_path, **SEARCH)
    patterns = results.patterns("01", "view")
    np.testing.assert_allclose(patterns.mean_over_runs(), planted(N_VERTICES), atol=0.05)
    np.testing.assert_array_equal(patterns.coordinates_mm[:N_LEFT], MESHES["left"].coordinates)
    (row,) = results.tables["files"].query("kind == 'searchlight'").itertuples()
    files = [next(tmp_path.glob(f"out/sub-*/func/*_hemi-{letter}_*_searchlight.shape.gii")) for letter in "LR"]
    assert isinstance(results.image(row), SurfaceImage)
    np.testing.assert_array_equal(np.concatenate(list(map(load_surf_data, files))), frames_of(results.image(row)))
    assert frames_of(results.image(row)).mean() > 0.9
    assert nib.load(files[1]).meta["AnatomicalStructurePrimary"] == "CortexRight"
    assert [array.meta["Name"] for array in nib.load(files[1]).darrays] == [
        files[1].name.split(".")[0].replace("_hemi-R", "")
    ]


def test_a_cifti_study_keeps_its_subcortex_and_gets_group_maps(tmp_path):
    for subject in ("01", "02"):
        make_study(tmp_path, "cifti", subject=subject)
    save_meshes(tmp_path, "{h}h.midthickness")
    results = analyse(tmp_path, input={"mesh": {"left": "lh.midthickness", "right": "rh.midthickness"}}, **SEARCH)
    np.testing.assert_allclose(
        results.patterns("02", "view").mean_over_runs(), planted(len(grayordinates())), atol=0.05
    )
    maps = [nib.load(path) for path in tmp_path.glob("out/sub-*/func/*_searchlight.dscalar.nii")]
    mean = nib.load(next(tmp_path.glob("out/group/*stat-accuracy_*.dscalar.nii")))
    assert list(mean.header.get_axis(0).name) == ["accuracy, view, brain"]
    assert len(maps) == 2 and mean.header.get_axis(1) == grayordinates()
    np.testing.assert_allclose(mean.get_fdata(), np.mean([each.get_fdata() for each in maps], axis=0), atol=1e-6)


def test_a_localizer_finds_its_patch_and_a_change_in_the_right_hemisphere_is_noticed(tmp_path):
    patch = np.arange(N_VERTICES) >= N_VERTICES - 40
    for subject in ("01", "02"):
        make_study(tmp_path, subject=subject, space="sheet")
        make_study(tmp_path, runs=(5,), task="loc", subject=subject, amplitudes=np.outer([1, 0], patch), space="sheet")
    save_meshes(tmp_path, "{h}h.midthickness")
    settings = SEARCH | {
        "input": {"mesh": {"left": "lh.midthickness", "right": "rh.midthickness"}},
        "localizer": {"task": "loc", "smoothing_fwhm_mm": 0, "p": 1e-8},
        "rois": {"patch": {"contrast": "a - b", "hemisphere": "right"}},
    }

    def group_accuracy():
        results = analyse(tmp_path, **settings)
        np.testing.assert_array_equal(results.patterns("01", "view", "patch").mask, patch)
        return frames_of(results.image(next(results.tables["files"].query("kind == 'group_accuracy'").itertuples())))

    assert group_accuracy()[patch].mean() > 0.9
    make_study(tmp_path, amplitudes=planted(N_VERTICES) * ~patch, space="sheet")
    assert group_accuracy()[patch].mean() < 0.85


def test_the_same_betas_as_a_table_give_the_same_roi_results(tmp_path):
    on_surface = analyse(make_study(tmp_path / "surface", amplitudes=planted(N_VERTICES) / 1000))
    values = on_surface.patterns("01", "view").values
    index = pd.MultiIndex.from_product(
        [[1, 2, 3, 4], ["a", "b"], range(N_VERTICES)], names=["run", "condition", "voxel"]
    )
    table = pd.DataFrame({"value": values.ravel().astype(float), "subject": "01"}, index)
    table.to_csv(tmp_path / "betas.csv")
    mp.run_study(tmp_path, tmp_path / "out", {"input": {"table": "betas.csv"}}, n_jobs=1, report=False)
    as_table = mp.load_results(tmp_path / "out")
    for name in ("decoding", "responses"):
        ours, theirs = (results.tables[name].select_dtypes("number") for results in (on_surface, as_table))
        assert len(ours)
        pd.testing.assert_frame_equal(ours, theirs, rtol=1e-6)


@pytest.mark.parametrize(
    "layers",
    [
        {ANAT + "midthickness.surf.gii": 0, ANAT + "space-fsLR_den-32k_midthickness.surf.gii": 9},
        {ANAT + "white.surf.gii": -1, ANAT + "pial.surf.gii": 1, ANAT + "inflated.surf.gii": 9},
        {"derivatives/fmriprep/sourcedata/freesurfer/sub-01/surf/{h}h.midthickness": 0},
        {"derivatives/freesurfer/sub-01/surf/{h}h.white": -1, "derivatives/freesurfer/sub-01/surf/{h}h.pial": 1},
    ],
)
def test_the_mesh_is_found(tmp_path, layers):
    make_study(tmp_path, runs=(1, 2))
    for pattern, shift in layers.items():
        save_meshes(tmp_path, pattern, shift)
    for side, mesh in plan(tmp_path, **SEARCH).meshes.items():
        np.testing.assert_allclose(mesh.coordinates, MESHES[side].coordinates, atol=1e-5)


def test_a_mesh_is_asked_for_only_where_a_distance_is_measured(tmp_path):
    assert plan(make_study(tmp_path, runs=(1, 2))).meshes == {}
    with pytest.raises(mp.InputError, match=r"searchlight needs the mesh of fsnative(?s:.*)mesh = \{"):
        plan(tmp_path, **SEARCH)


@pytest.mark.parametrize(
    ("left", "right", "message"),
    [
        ("rh.mid", "lh.mid", r"rh\.mid: It is given as the left hemisphere"),
        ("lh.inflated", "rh.inflated", r"lh\.inflated: This mesh is marked 'inflated'"),
        ("lh.mid", "other.gii", r"other\.gii: This mesh has 192 vertices, but the data have 160"),
        ("lh.mid", "task-view_bold.json", r"bold\.json: .*not a mesh"),
    ],
)
def test_a_wrong_mesh_is_refused_by_name(tmp_path, left, right, message):
    for pattern in ("{h}h.mid", "{h}h.inflated"):
        save_meshes(make_study(tmp_path, runs=(1, 2)), pattern)
    MESHES["left"].to_gifti(tmp_path / "other.gii")
    with pytest.raises(mp.InputError, match=message):
        plan(tmp_path, input={"mesh": {"left": left, "right": right}})


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: save_gifti(path, np.ones((60, 160)), "left"), r"run-2_hemi-R.*header.*left"),
        (lambda path: save_gifti(path, np.ones((60, 159)), "right"), r"run-2_hemi-.*159 right vertices"),
        (lambda path: save_gifti(path, np.ones((59, 160)), "right"), r"run-2_hemi-R.*59 volumes"),
        (lambda path: path.write_bytes(path.read_bytes()[:9000]), r"run-2_hemi-R.*truncated"),
        (lambda path: path.unlink(), r"run-2_hemi-R.*missing"),
    ],
)
def test_a_wrong_hemisphere_file_is_refused_by_name(tmp_path, spoil, message):
    spoil(make_study(tmp_path, runs=(1, 2)) / (FUNC.format(2) + "hemi-R_space-fsnative_bold.func.gii"))
    with pytest.raises(mp.InputError, match=message):
        plan(tmp_path)


def test_a_file_that_is_not_on_the_template_of_its_name_is_refused(tmp_path):
    with pytest.raises(mp.InputError, match=r"run-1_hemi-L.*192 vertices.*fsaverage5 has 10,242"):
        plan(make_study(tmp_path, runs=(1, 2), space="fsaverage5"))


@pytest.mark.parametrize("kind", ["gifti", "cifti"])
def test_init_finds_surface_runs_and_its_draft_runs(tmp_path, kind):
    draft = tomllib.loads(mp.draft_config(make_study(tmp_path, kind)))
    assert draft["searchlight"] == {"rois": []}
    assert not mp.run_study(tmp_path, tmp_path / "out", draft, n_jobs=1, report=False).failures
    assert mp.load_results(tmp_path / "out").tables["decoding"].accuracy.min() == 1
    entities = "" if kind == "gifti" else "space-fsLR_desc-msmsulc_"
    save_meshes(tmp_path, ANAT + entities + "midthickness.surf.gii")
    assert "searchlight" not in tomllib.loads(mp.draft_config(tmp_path))


def test_volumes_stay_the_default_beside_surfaces(tmp_path):
    make_study(make_study(tmp_path, runs=(1, 2)), "cifti", runs=(1, 2))
    for run in (1, 2):
        volume = nib.Nifti1Image(np.random.default_rng(run).normal(100, 1, (3, 3, 3, 60)), np.diag([2, 2, 2, 1]))
        volume.header.set_zooms((2, 2, 2, 2))
        volume.to_filename(tmp_path / (FUNC.format(run) + "space-T1w_desc-preproc_bold.nii.gz"))
    assert plan(tmp_path).space == "T1w"
    assert [plan(tmp_path, input={"space": space}).space for space in ("fsnative", "fsLR")] == ["fsnative", "fsLR"]
    assert "fsLR, fsnative" in mp.draft_config(tmp_path)
