"""A label file is read whole: its values, its missing label and the mesh that it names."""

import tomllib

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from nibabel import cifti2

import mvpa_pairs as mp
from mvpa_pairs.space.surfaces import CiftiSpace
from tests.masks.beta_study import planted_betas
from tests.masks.surface_files import save_annot, save_gifti, save_label, write_hemispheres
from tests.masks.test_label_files import FSAVERAGE5, NUMBERS, rois_of, vertices_of
from tests.surfaces import test_surface_bold as surface_bold

ONES, TWOS = [1, 4, 7, 10], [2, 5, 8, 11]


def save_dlabel(path, numbers, names):
    table = cifti2.LabelAxis(["map"], {key: (name, (0, 0, 0, 1)) for key, name in names.items()})
    places = cifti2.BrainModelAxis.from_mask(np.ones(12), "CortexLeft")
    nib.Cifti2Image(np.float32([numbers]), (table, places)).to_filename(path)


@pytest.mark.parametrize("name", ["lh.a.label.gii", "a.dlabel.nii"])
@pytest.mark.parametrize(
    ("numbers", "names"),
    [
        ([-1, 1, 2], {0: "unknown", 1: "V1", 2: "V2"}),
        ([-1, 0, 1], {0: "V1", 1: "V2"}),
        ([0, 1, 2], {0: "rest of the cortex", 1: "V1", 2: "V2"}),
        ([42, 1, 2], {0: "Unknown", 1: "V1", 2: "V2", 42: "Medial_wall"}),
    ],
)
def test_the_missing_label_and_the_medial_wall_are_no_region(tmp_path, name, numbers, names):
    (save_gifti if name.endswith(".gii") else save_dlabel)(tmp_path / name, np.array(numbers)[NUMBERS], names=names)
    assert vertices_of(tmp_path, mask=name, each_label=True) == {"A_V1": ONES, "A_V2": TWOS}
    assert vertices_of(tmp_path, mask=name) == {"A": sorted(ONES + TWOS)}


def test_the_medial_wall_can_be_asked_for_by_name(tmp_path):
    save_annot(tmp_path / "lh.a.annot", NUMBERS, ["Unknown", "V1", "Medial_wall"])
    assert vertices_of(tmp_path, mask="lh.a.annot") == {"A": ONES}
    assert vertices_of(tmp_path, mask="lh.a.annot", labels="Medial_wall") == {"A": TWOS}


def test_a_label_may_reach_into_a_medial_wall_that_the_data_lack(tmp_path):
    save_label(tmp_path / "lh.a.label", [0, 1, 4, 5, 6])
    grid = CiftiSpace.of_map(cifti2.BrainModelAxis.from_surface(np.arange(2, 12), 12, "CortexLeft").to_mapping(1))
    found = rois_of(tmp_path, grid, mask="lh.a.label")
    assert (found.masks["A"].places.tolist(), found.lost["A"]["n_outside_view"]) == ([2, 3, 4], 2)


def test_a_label_may_have_no_name(tmp_path):
    save_gifti(tmp_path / "lh.a.label.gii", NUMBERS, names={0: "", 1: "V1", 2: ""})
    assert vertices_of(tmp_path, mask="lh.a.label.gii", each_label=True) == {"A_V1": ONES, "A_2": TWOS}


def test_the_values_of_a_freesurfer_label_are_read(tmp_path):
    rows = "".join(f"{vertex} 0 0 0 {value}\n" for vertex, value in {9: 0.9, 2: 0, 5: 0.6, 7: 0.2}.items())
    (tmp_path / "lh.a.label").write_text(f"#!ascii label\n4\n{rows}")
    assert vertices_of(tmp_path, mask="lh.a.label") == {"A": [2, 5, 7, 9]}
    assert vertices_of(tmp_path, mask="lh.a.label", threshold=0.5) == {"A": [5, 9]}
    assert vertices_of(tmp_path, t_map="lh.a.label", n_voxels=1) == {"A": [9]}


def test_a_label_of_one_persons_mesh_is_refused_on_a_template(tmp_path):
    for name in ("lh.a.label", "hemi-L_space-fsaverage5_a.label"):
        save_label(tmp_path / name, ONES, "bert")
    with pytest.raises(mp.InputError, match="drawn on bert"):
        rois_of(tmp_path, FSAVERAGE5, mask="lh.a.label")
    assert vertices_of(tmp_path, mask="lh.a.label") == {"A": ONES}
    assert vertices_of(tmp_path, grid=FSAVERAGE5, mask="hemi-L_space-fsaverage5_a.label") == {"A": ONES}


@pytest.mark.parametrize("name", ["tpl-onavg_hemi-L_a.shape.gii", "hemi-L_space-fsnative_a.shape.gii", "lh.civet.gii"])
def test_a_mask_for_another_template_of_the_same_size_is_refused(tmp_path, name):
    save_gifti(tmp_path / name, np.ones(10242))
    with pytest.raises(mp.InputError, match="but the data are in fsaverage space"):
        rois_of(tmp_path, FSAVERAGE5, "fsaverage5", mask=name)


@pytest.mark.parametrize("shape", [(-1, 1, 1), (1, -1, 1), (1, 1, -1)])
@pytest.mark.parametrize(("extension", "kind"), [("mgz", nib.MGHImage), ("nii.gz", nib.Nifti1Image)])
def test_vertices_may_lie_along_any_axis(tmp_path, shape, extension, kind):
    def save(path, values, side=None):
        kind(np.float32(values).reshape(shape), np.eye(4)).to_filename(path)

    save(tmp_path / f"lh.a.{extension}", NUMBERS)
    assert vertices_of(tmp_path, mask=f"lh.a.{extension}", labels=2) == {"A": TWOS}
    write_hemispheres(tmp_path, betas := planted_betas([24]), f"{{s}}h.{{condition}}{{run}}.{extension}", save)
    patterns = mp.load_beta_images(tmp_path / "betas.tsv")
    np.testing.assert_array_equal(patterns.values, betas)
    assert patterns.space.mesh_sizes == {"left": 12, "right": 12}


def test_a_subjects_own_mesh_gives_distances_but_no_template_coordinates(tmp_path):
    root = surface_bold.make_study(tmp_path, "cifti")
    surface_bold.save_meshes(root, surface_bold.ANAT + "space-fsLR_midthickness.surf.gii")
    surface_bold.save_meshes(root, "template.{}.surf.gii")
    fusiform = {"rois": {"A": {"mask": "all.dscalar.nii", "within": "fusiform"}}}
    surface_bold.cifti_image([np.ones(len(surface_bold.grayordinates()))]).to_filename(root / "all.dscalar.nii")
    with pytest.raises(mp.InputError, match="in MNI space, but this mesh is in the subject's own"):
        surface_bold.plan(root, **fusiform)
    template = {"mesh": {"left": "template.L.surf.gii", "right": "template.R.surf.gii"}}
    assert surface_bold.plan(root, input=template, **fusiform).meshes
    own = surface_bold.analyse(root, **surface_bold.SEARCH).tables["clusters"]
    named = surface_bold.analyse(root, input=template, **surface_bold.SEARCH).tables["clusters"]
    assert own.accuracy.tolist() == named.accuracy.tolist()
    assert own.x_mm.isna().tolist() == (named.x_mm.abs() > 20).tolist()


def test_a_draft_puts_no_built_in_region_on_a_subjects_own_mesh(tmp_path):
    for task in ("view", "localizer"):
        surface_bold.make_study(tmp_path, "cifti", runs=(1, 2), task=task)
    for events in tmp_path.rglob("*localizer*events.tsv"):
        pd.read_csv(events, sep="\t").replace({"a": "faces", "b": "objects"}).to_csv(events, sep="\t", index=False)
    surface_bold.save_meshes(tmp_path, "derivatives/freesurfer/fsLR/surf/{h}h.midthickness")
    assert "fusiform" in str(tomllib.loads(mp.draft_config(tmp_path)))
    surface_bold.save_meshes(tmp_path, surface_bold.ANAT + "space-fsLR_midthickness.surf.gii")
    assert "fusiform" not in str(tomllib.loads(mp.draft_config(tmp_path)))


def test_fsaverage_with_a_density_is_the_mesh_of_that_size(tmp_path):
    root = surface_bold.make_study(tmp_path, runs=(1, 2), space="fsaverage_den-10k")
    for path in root.rglob("*.func.gii"):
        series = nib.load(path).agg_data().T
        save_gifti(path, np.tile(series, 65)[:, :10242])
    plan = surface_bold.plan(root, **surface_bold.SEARCH)
    assert [len(mesh) for mesh in plan.meshes.values()] == [10242, 10242]
