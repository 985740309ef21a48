import shutil
import struct
from pathlib import Path

import nibabel as nib
import numpy as np
import pytest

import mvpa_pairs as mp
from mvpa_pairs.errors import InputError
from mvpa_pairs.io.images.placement import Placement
from mvpa_pairs.io.images.reading import open_image
from mvpa_pairs.io.surfaces.files import read_surface_file
from mvpa_pairs.io.surfaces.meshes import shipped_meshes
from mvpa_pairs.space.images import grid_of
from mvpa_pairs.space.surfaces import SurfaceSpace
from mvpa_pairs.space.volumes import VolumeSpace
from mvpa_pairs.study.loading import parse_config
from mvpa_pairs.study.rois.masks import check_roi_inputs, define_rois
from tests.masks.beta_study import analyse, mean_responses, save
from tests.masks.surface_files import save_annot, save_dscalar, save_gifti, save_label, save_mgz, write_table

GRID = SurfaceSpace.of_sizes({"left": 12, "right": 12})
NUMBERS = np.arange(12) % 3
NAMES = ["unknown", "V1", "V2"]
FSAVERAGE5 = SurfaceSpace.of_sizes({"left": 10242, "right": 10242})
SCHAEFER = "Schaefer2018_100Parcels_7Networks_order"
CONTE = "Conte69.{}.32k_fs_LR.{}.nii"


def rois_of(folder, grid=GRID, space=None, **keys):
    config = parse_config({"input": {"images": "betas.tsv"}, "rois": {"A": keys}}, folder)
    check_roi_inputs(config, "01", grid, Placement(Path("betas.gii"), space), [])
    return define_rois(config, "01", grid, [], space_label=space)


def vertices_of(folder, **keys):
    return {name: mask.places.tolist() for name, mask in rois_of(folder, **keys).masks.items()}


@pytest.fixture
def folder(tmp_path):
    for side in ("left", "right"):
        save_annot(tmp_path / f"{side[0]}h.a.annot", NUMBERS, NAMES)
        save_gifti(tmp_path / f"{side[0]}h.a.label.gii", NUMBERS, side, dict(enumerate(NAMES)))
        save_mgz(tmp_path / f"{side[0]}h.a.mgz", NUMBERS)
        save_label(tmp_path / f"{side[0]}h.a.label", [1, 4, 7, 10])
    return tmp_path


def both(extension):
    return {"left": f"lh.a.{extension}", "right": f"rh.a.{extension}"}


@pytest.mark.parametrize(
    ("extension", "labels"),
    [("annot", "V1"), ("annot", 1), ("label.gii", ["V1"]), ("label.gii", [1]), ("mgz", 1), ("label", [])],
)
def test_every_format_gives_the_same_roi(folder, extension, labels):
    assert vertices_of(folder, mask=both(extension), labels=labels) == {"A": list(range(1, 24, 3))}
    for keys in ({"mask": f"rh.a.{extension}"}, {"mask": both(extension), "hemisphere": "right"}):
        assert vertices_of(folder, labels=labels, **keys) == {"A": [13, 16, 19, 22]}


def test_a_label_of_both_hemispheres_is_one_roi_and_the_background_is_none(folder):
    expected = {"A_V1": list(range(1, 24, 3)), "A_V2": list(range(2, 24, 3))}
    assert vertices_of(folder, mask=both("annot"), each_label=True) == expected
    assert list(vertices_of(folder, mask=both("mgz"), each_label=True)) == ["A_1", "A_2"]
    assert vertices_of(folder, mask="lh.a.annot") == {"A": [1, 2, 4, 5, 7, 8, 10, 11]}


def test_the_first_row_of_an_annotation_may_be_a_region(tmp_path):
    save_annot(tmp_path / "lh.a.annot", [0] * 3 + [1] * 2 + [-1] * 7, ["FFA", "PPA"])
    assert vertices_of(tmp_path, mask="lh.a.annot", each_label=True) == {"A_FFA": [0, 1, 2], "A_PPA": [3, 4]}


def test_an_annotation_whose_table_skips_numbers(tmp_path):
    def text(word):
        return struct.pack(f">i{len(word) + 1}s", len(word) + 1, word)

    table = b"".join(
        struct.pack(">i", number) + text(name) + struct.pack(">4i", red, 0, 0, 0)
        for number, name, red in [(0, b"unknown", 0), (2, b"V2", 20), (5, b"V5", 50)]
    )
    vertices = np.column_stack([np.arange(12), np.array([0, 50, 20])[NUMBERS]]).astype(">i4").tobytes()
    start = struct.pack(">i", 12) + vertices + struct.pack(">3i", 1, -2, 6) + text(b"table") + struct.pack(">i", 3)
    (tmp_path / "lh.a.annot").write_bytes(start + table)
    for label in ("V5", 5):
        assert vertices_of(tmp_path, mask="lh.a.annot", labels=label) == {"A": [1, 4, 7, 10]}


def test_a_t_map_for_each_hemisphere(folder):
    save_gifti(folder / "lh.t.func.gii", np.arange(12) / 2)
    save_mgz(folder / "rh.t.mgz", np.arange(12) / 2 + 0.1)
    t_map = {"left": "lh.t.func.gii", "right": "rh.t.mgz"}
    assert vertices_of(folder, t_map=t_map, within=both("annot"), labels="V1", n_voxels=3) == {"A": [10, 19, 22]}


@pytest.mark.parametrize("extension", ["annot", "label.gii", "mgz", "label"])
def test_a_file_for_the_other_hemisphere_or_mesh_is_refused_by_name(folder, extension):
    with pytest.raises(InputError, match=rf"rh\.a\.{extension}: It is given as the left hemisphere, but by its"):
        rois_of(folder, mask={"left": f"rh.a.{extension}"})
    with pytest.raises(InputError, match=rf"lh\.a\.{extension}: It is given as the right hemisphere"):
        rois_of(folder, mask=f"lh.a.{extension}", hemisphere="right")
    with pytest.raises(InputError, match=rf"lh\.a\.{extension}: It is for the left hemisphere, which the data do not"):
        rois_of(folder, SurfaceSpace.of_sizes({"right": 12}), mask=f"lh.a.{extension}")
    with pytest.raises(InputError, match=rf"lh\.a\.{extension}: It (has 12 vertices|names vertex 10).*the data have 9"):
        rois_of(folder, SurfaceSpace.of_sizes({"left": 9, "right": 12}), mask=both(extension))


def test_other_slips(folder):
    save(folder / "volume.nii", np.ones((2, 2, 2)))
    save_label(folder / "lh.coarse.label", [1, 2], "fsaverage4")
    save_gifti(folder / "lh.percent.shape.gii", 8 * np.arange(12))
    shutil.copy(folder / "lh.a.annot", folder / "a.annot")
    shutil.copy(folder / "lh.a.annot", folder / "lh.164k_fs_LR.annot")
    for name in ("lh.a.annot", "lh.a.label", "lh.a.label.gii", "lh.a.mgz"):
        (folder / name.replace(".a.", ".cut.")).write_bytes((folder / name).read_bytes()[:-50])
    refusals = [
        ({"mask": "volume.nii"}, "It is a volume, but the data are 12 left vertices"),
        ({"mask": "lh.a.annot", "grid": VolumeSpace((2, 2, 2), np.eye(4))}, "on a surface, but the data are volumes"),
        ({"mask": "lh.coarse.label", "grid": FSAVERAGE5}, "drawn on fsaverage4"),
        ({"mask": "lh.164k_fs_LR.annot", "space": "fsaverage"}, "in fsLR space, but the data are in fsaverage"),
        ({"mask": "lh.percent.shape.gii"}, "with a threshold"),
        ({"mask": "a.annot"}, "Nothing says which hemisphere"),
        ({"mask": "lh.a.annot", "labels": "v1"}, "no label 'v1'. Did you mean 'V1'"),
        ({"mask": "lh.cut.label"}, "no whole FreeSurfer label"),
        *(({"mask": f"lh.cut.{extension}"}, "truncated or corrupt") for extension in ("annot", "label.gii", "mgz")),
    ]
    for keys, message in refusals:
        with pytest.raises(InputError, match=message):
            rois_of(folder, **keys)


def test_schaefers_annotations(real_data, tmp_path):
    files = {side: f"{side[0]}h.{SCHAEFER}.annot" for side in ("left", "right")}
    found = rois_of(real_data / "surfaces", FSAVERAGE5, mask=files, each_label=True).masks
    assert len(found) == 100
    for start, name in zip((0, 10242), files.values(), strict=True):
        numbers, _, names = nib.freesurfer.read_annot(real_data / "surfaces" / name)
        for number in range(1, 51):
            np.testing.assert_array_equal(
                found[f"A_{names[number].decode()}"].places, start + np.flatnonzero(numbers == number)
            )
    shutil.copy(real_data / "surfaces" / files["right"], tmp_path / "atlas.annot")
    with pytest.raises(InputError, match="by the names of its labels it is for the right"):
        rois_of(tmp_path, FSAVERAGE5, mask={"left": "atlas.annot"})


def test_the_built_in_regions_on_fsaverage_lie_in_schaefers_visual_and_attention_networks(real_data):
    files, grid = (
        {side: f"{side[0]}h.{SCHAEFER}.annot" for side in ("left", "right")},
        FSAVERAGE5.with_meshes(shipped_meshes()),
    )
    for region, network in {"parahippocampal": "Vis", "intraparietal": "DorsAttn"}.items():
        found = rois_of(real_data / "surfaces", grid, "fsaverage5", mask=files, each_label=True, within=region).masks
        assert network in max(found, key=lambda name: len(found[name]))


def test_schaefers_cifti_atlas_which_nibabel_refuses(real_data):
    path = real_data / "surfaces" / f"{SCHAEFER}.dlabel.nii"
    # The values end the file.
    numbers = np.frombuffer(path.read_bytes()[-4 * 64984 :], "<f4")
    grid = SurfaceSpace.of_sizes({"left": 32492, "right": 32492})
    found = rois_of(path.parent, grid, mask=path.name, each_label=True).masks
    assert [len(found), *list(found)[::50]] == [100, "A_7Networks_LH_Vis_1", "A_7Networks_RH_Vis_1"]
    for number, parcel in enumerate(found.values(), 1):
        np.testing.assert_array_equal(parcel.places, np.flatnonzero(numbers == number))


def test_schaefers_volume(real_data):
    path = real_data / "surfaces" / f"{SCHAEFER}_FSLMNI152_2mm.nii.gz"
    image = nib.load(path)
    found = rois_of(path.parent, grid_of(image), "MNI152NLin2009cAsym", mask=path.name, each_label=True).masks
    assert list(found) == [f"A_{number}" for number in range(1, 101)]
    assert [len(parcel) for parcel in found.values()] == np.bincount(image.get_fdata().astype(int).ravel())[1:].tolist()


def test_a_cifti_file_with_a_subcortex_is_matched_by_vertex_and_voxel(real_data, tmp_path):
    ones = real_data / "surfaces/ones.dscalar.nii"
    grid, places = grid_of(open_image(ones)), nib.load(ones).header.get_axis(1)
    assert len(rois_of(ones.parent, grid, mask=ones.name).masks["A"]) == 91282
    wanted = np.isin(places.name, ["CIFTI_STRUCTURE_AMYGDALA_LEFT", "CIFTI_STRUCTURE_CORTEX_RIGHT"])
    save_dscalar(tmp_path / "part.dscalar.nii", np.ones(wanted.sum()), places[wanted])
    np.testing.assert_array_equal(rois_of(tmp_path, grid, mask="part.dscalar.nii").masks["A"].mask, wanted)


def test_a_name_is_found_in_a_later_map(real_data):
    path = real_data / "surfaces" / CONTE.format("parcellations_VGD11b", "dlabel")
    image, grid = nib.load(path), SurfaceSpace.of_sizes({"left": 32492, "right": 32492})
    brodmann = image.get_fdata()[1]
    name = image.header.get_axis(0).label[1][int(brodmann.max())][0]
    np.testing.assert_array_equal(
        rois_of(path.parent, grid, mask=path.name, labels=name).masks["A"].mask, brodmann == brodmann.max()
    )


def test_the_means_over_the_conte69_parcels_are_its_parcel_series(real_data, tmp_path):
    dense, series = (
        real_data / "surfaces" / CONTE.format("MyelinAndCorrThickness", kind) for kind in ("dtseries", "ptseries")
    )
    atlas = real_data / "surfaces" / CONTE.format("parcellations_VGD11b", "dlabel")
    (folder := tmp_path / "data").mkdir()
    rows = [{"subject": "01", "condition": name, "path": dense, "volume_from_0": n} for n, name in enumerate("ab")]
    write_table(folder, rows)
    results = analyse(folder, f"[rois.A]\nmask = '{atlas}'\neach_label = true")
    expected = nib.load(series)
    is_region = expected.header.get_axis(1).name != "MEDIAL.WALL"
    names = [f"A_{name}" for name in expected.header.get_axis(1).name[is_region]]
    assert sorted(names) == list(mean_responses(results).index)
    np.testing.assert_allclose(mean_responses(results).loc[names].T, expected.get_fdata()[:, is_region], rtol=1e-5)
    labels = nib.load(atlas)
    regions = [key for key, (name, _) in labels.header.get_axis(0).label[0].items() if f"A_{name}" in names]
    labelled = np.isin(labels.get_fdata()[0], regions).sum()
    assert results.tables["rois"][["n_voxels", "n_outside_view", "n_outside_brain"]].to_numpy().sum() == labelled

    table = write_table(folder, [row | {"path": series} for row in rows])
    for read in (lambda: read_surface_file(series), lambda: mp.load_beta_images(table)):
        with pytest.raises(InputError, match=r"ptseries\.nii: It holds one value for each parcel"):
            read()
