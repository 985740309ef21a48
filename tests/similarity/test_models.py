"""Model RDMs against rsatoolbox, and the tables that they come in."""

import numpy as np
import pandas as pd
import pytest
from rsatoolbox.inference import boot_noise_ceiling
from rsatoolbox.rdm import RDMs, compare
from scipy.spatial.distance import pdist, squareform

from mvpa_pairs.errors import InputError
from mvpa_pairs.io.tabular.model_table import load_model_rdm
from mvpa_pairs.patterns import Patterns
from mvpa_pairs.similarity import distances as distances_module
from mvpa_pairs.similarity.distances import crossnobis
from mvpa_pairs.similarity.model_fits import compare_models, model_searchlight
from mvpa_pairs.similarity.model_rdms import distance_matrix
from mvpa_pairs.similarity.scaling import classical_scaling
from tests.decoding.reference import mask_image, without

NAMES = list("abcdef")
POINTS = np.random.default_rng(0).normal(size=(6, 2))
TRUE = pd.DataFrame(squareform(pdist(POINTS, "sqeuclidean")), NAMES, NAMES)
MODELS = {"true": TRUE.iloc[::-1], "part": TRUE.iloc[1:5, 1:5] ** 0.5}


def subject(seed, n_voxels=30, mask_img=None):
    rng = np.random.default_rng(seed)
    return Patterns(POINTS @ rng.normal(size=(2, n_voxels)) + 3 * rng.normal(size=(5, 6, n_voxels)), NAMES, mask_img)


def group(n=5):
    return pd.concat(crossnobis(subject(seed)).assign(subject=str(seed)) for seed in range(n))


@pytest.mark.parametrize("name", MODELS)
def test_correlations_and_ceiling_are_those_of_rsatoolbox(name):
    distances, model = group(), MODELS[name].sort_index()
    fits = compare_models(distances.sample(frac=1, random_state=0), MODELS).query("model == @name")
    matrices = [distance_matrix(rows).loc[model.index, model.index] for _, rows in distances.groupby("subject")]
    data = RDMs(np.array(matrices))
    np.testing.assert_allclose(fits.correlation, compare(RDMs(model.to_numpy()[None]), data, "corr")[0])
    np.testing.assert_allclose(fits[["ceiling_low", "ceiling_high"]].mean(), boot_noise_ceiling(data, "corr"))
    assert set(fits.n_distances) == {data.dissimilarities.shape[1]}


def test_one_subject_has_no_ceiling_and_a_missing_condition_drops_only_its_distances():
    alone = compare_models(crossnobis(subject(0)), MODELS)
    assert alone.correlation.notna().all() and alone[["ceiling_low", "ceiling_high"]].isna().all(axis=None)
    fits = compare_models(group().query("subject != '0' or a != 'a'"), MODELS).query("model == 'true'")
    assert list(fits.n_distances) == [10, 15, 15, 15, 15]
    assert (fits.ceiling_low < fits.ceiling_high).all()


def test_each_sphere_has_the_correlations_of_its_voxels(monkeypatch):
    monkeypatch.setattr(distances_module, "_NUMBERS_PER_BLOCK", 256)
    monkeypatch.setattr(distances_module, "_MIN_CONTRASTS_PER_BLOCK", 4)
    patterns = without(subject(0, 64, mask_image(np.ones((4, 4, 4)))), np.s_[1:, 5], np.s_[0, 2])
    found = model_searchlight(patterns, MODELS, radius_mm=3)
    for centre in (0, 21, 63):
        sphere = np.linalg.norm(patterns.coordinates_mm - patterns.coordinates_mm[centre], axis=1) <= 3
        expected = compare_models(crossnobis(patterns.within(sphere)), MODELS).correlation
        np.testing.assert_allclose(found.iloc[centre], expected)


def test_scaling_recovers_points_in_a_plane_and_drops_a_condition_without_distances():
    matrix = TRUE.copy()
    matrix.loc["c", ["a", "b"]] = matrix.loc[["a", "b"], "c"] = np.nan
    points, shares = classical_scaling(matrix)
    assert list(points.index) == list("abdef") and shares.sum() == pytest.approx(1)
    np.testing.assert_allclose(pdist(points), pdist(np.delete(POINTS, 2, axis=0)))


def test_a_model_that_names_no_condition_of_the_data_is_refused():
    with pytest.raises(InputError, match=r"Model 'odd'.*Did you mean 'a'"):
        compare_models(group(1), {"odd": TRUE.rename(index={"a": "A"}, columns={"a": "A"})})


def test_distances_of_several_rois_are_never_averaged():
    with pytest.raises(InputError, match="more than one roi"):
        distance_matrix(pd.concat([group(1).assign(roi="V1"), group(1).assign(roi="LOC")]))


@pytest.mark.parametrize(
    "text",
    [
        "\tcat\tface\thouse\ncat\t0\t0.5\t2\nface\t0.5\t0\t1\nhouse\t2\t1\t0\n",
        "condition,House,Cat,Face\nface,1,0.5,0\ncat,2,0,0.5\nhouse,0,2,1\n",
        '"","cat","face","house"\n"cat",NA,NA,NA\n"face",0.5,NA,NA\n"house",2,1,NA\n',
        "My model\n;cat;face;house\ncat;;0,5;2\nface;;;1\nhouse;;;\n",
        "\tcat\tface\thouse\ncat\t0\nface\t0.5\t0\nhouse\t2\t1\t0\n",
        "a,b,distance\nface,cat,0.5\ncat,house,2\nface,house,1\nhouse,face,1\n",
    ],
)
def test_a_model_reads_the_same_however_it_is_laid_out(tmp_path, text):
    (tmp_path / "model.csv").write_text(text)
    model = load_model_rdm(tmp_path / "model.csv")
    assert list(model.index) == list(model.columns) == ["cat", "face", "house"]
    assert model.to_numpy().tolist() == [[0, 0.5, 2], [0.5, 0, 1], [2, 1, 0]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0,1,2\n1,0,3\n2,3,0\n", "model"),
        ("cat,face,house\n0,1,2\n1,0,3\n", "first column"),
        (",cat,face,house\ncat,1,.2,.1\nface,.2,1,.3\nhouse,.1,.3,1\n", "dissimilarities"),
        (",cat,face,house\ncat,0,0,0\nface,1,0,0\nhouse,2,1,0\n", "leave one triangle empty"),
        (",cat,face,house\ncat,0,1,1\nface,1,0,1\nhouse,1,1,0\n", "not all the same"),
        (",cat,face,hause\ncat,0,1,2\nface,1,0,1\nhouse,2,1,0\n", "Did you mean 'house'"),
        (",cat,face,house\ncat,0,1,2\nface,1,0,1\n", "column for 'house', but no row"),
        (",cat,face,house\ncat,0,1,2\nface,1,0,1\nface,2,1,0\n", "Two rows"),
        (",cat,face,house\ncat,0,1,far\nface,1,0,1\nhouse,2,1,0\n", "Line 2"),
        ("a,b,distance\ncat,face,1\nCat,house,2\nface,house,3\n", "Spell it one way"),
        ("a,b,distance\ncat,face,1\ncat,face,2\n", "Line 3"),
    ],
)
def test_a_faulty_model_is_refused_with_its_file_and_cause(tmp_path, text, message):
    (tmp_path / "model.csv").write_text(text)
    with pytest.raises(InputError, match=f"(?s)model.csv: .*{message}"):
        load_model_rdm(tmp_path / "model.csv")
