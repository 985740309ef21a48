import nibabel as nib
import numpy as np
import pytest

from mvpa_pairs.rois.search_regions import SEARCH_REGIONS, in_search_region, is_mni
from mvpa_pairs.space.volumes import VolumeSpace


@pytest.mark.parametrize(
    ("place", "regions"),
    [
        ((46, -78, -4), ["lateral_occipital"]),
        ((40, -55, -18), ["fusiform"]),
        ((40, -62, -12), ["fusiform"]),
        ((40, -62.1, -12), ["lateral_occipital"]),
        ((16, -30, -12), ["parahippocampal"]),
        ((20, -68, -6), ["parahippocampal"]),
        ((30, -55, 48), ["intraparietal"]),
        ((28, -46, -10), ["parahippocampal"]),
        ((38, -68, -20), ["fusiform"]),
        ((52, -55, 10), ["lateral_occipital"]),
        ((26, -80, 30), ["intraparietal"]),
        ((48, -36, 44), ["intraparietal"]),
        ((8, -90, 0), []),
    ],
)
def test_landmarks_in_both_hemispheres(place, regions):
    mirrored = np.array([place, np.multiply(place, [-1, 1, 1])])
    for name in SEARCH_REGIONS:
        assert in_search_region(name, mirrored).tolist() == [name in regions] * 2


@pytest.mark.parametrize("rounding", [-1e-5, 0, 1e-5])
def test_the_two_parts_of_loc_meet_without_overlap_however_the_header_is_rounded(rounding):
    affine = nib.affines.from_matvec(2 * np.eye(3), np.add([0, -100, -30], rounding))
    places = VolumeSpace((40, 40, 30), affine).rounded_coordinates_mm.reshape(40, 40, 30, 3)
    posterior, anterior = (in_search_region(name, places) for name in ("lateral_occipital", "fusiform"))
    at_x_40_z_minus_12 = np.s_[20, :, 9]
    assert places[at_x_40_z_minus_12][posterior[at_x_40_z_minus_12], 1].tolist() == list(range(-90, -62, 2))
    assert places[at_x_40_z_minus_12][anterior[at_x_40_z_minus_12], 1].tolist() == list(range(-62, -38, 2))
    assert not (posterior & anterior).any()


def every_mm(x, y, z):
    return np.mgrid[x[0] : x[1] + 1, y[0] : y[1] + 1, z[0] : z[1] + 1].reshape(3, -1).T


def test_no_place_lies_in_two_regions():
    places = every_mm((0, 62), (-95, -15), (-32, 65))
    assert sum(in_search_region(name, places).astype(int) for name in SEARCH_REGIONS).max() == 1


def test_the_extents_of_the_functional_parcels_are_covered():
    assert in_search_region("parahippocampal", every_mm((10, 32), (-56, -34), (-18, -2))).all()
    loc = np.vstack([every_mm((26, 58), (-90, -44), (-28, 24)), every_mm((26, 58), (-43, -40), (-28, -8))])
    covered = in_search_region("lateral_occipital", loc) | in_search_region("fusiform", loc)
    # The rest is where the two parcels' extents overlap.
    assert covered.mean() > 0.96
    assert in_search_region("parahippocampal", loc[~covered]).all()


def test_which_spaces_are_mni():
    assert all(map(is_mni, ["MNI152NLin2009cAsym", "MNI152NLin6Asym", "MNI", "IXI549Space"]))
    assert not any(map(is_mni, [None, "T1w", "Talairach", "MNIInfant", "MNIPediatricAsym", "fsaverage"]))
