"""[classify.NAME] and the correlation classifier in a study. All data are simulated."""

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from scipy.stats import ttest_1samp

import mvpa_pairs as mp
from mvpa_pairs.study.loading import as_config

SHAPE, SUBJECTS, N_RUNS = (6, 3, 3), "123456", 4
OBJECTS = ["tool", "face", "house"]
CUED = {"face": ["face_cued"], "house": ["house_cued"]}
CONFIG = {
    "input": {"images": "betas.csv", "space": "MNI152NLin2009cAsym"},
    "rois": {"tuned": {"mask": "tuned.nii"}, "blind": {"mask": "blind.nii"}},
    "decoding": {"classifier": "correlation", "splits": "leave-one-run-out", "permutations": 39},
    "classify": {
        "objects": {"train": OBJECTS, "searchlight": ["tuned"]},
        "attended": {"train": ["face", "house"], "test": CUED},
    },
    "planned": {"attention": {"term": "classification:attended", "roi": ["tuned", "blind"]}},
}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """In half of the voxels the objects have patterns, and a pair is more like its cued part."""
    folder, rng, rows = tmp_path_factory.mktemp("classes"), np.random.default_rng(0), []
    is_tuned = np.indices(SHAPE)[0] < 3

    def save(values, name):
        nib.Nifti1Image(np.asarray(values, np.float32), np.diag([3.0, 3, 3, 1])).to_filename(folder / name)
        return name

    save(is_tuned, "tuned.nii")
    save(~is_tuned, "blind.nii")
    for subject in SUBJECTS:
        truth = dict(zip(OBJECTS, is_tuned * rng.normal(0, 0.8, (3, *SHAPE)), strict=True))
        truth |= {f"{a}_cued": 0.8 * truth[a] + 0.2 * truth[b] for a, b in (("face", "house"), ("house", "face"))}
        for run in range(N_RUNS):
            for name, pattern in truth.items():
                rows.append((subject, run + 1, name, save(rng.normal(1 + pattern), f"{subject}-{run}-{name}.nii")))
    pd.DataFrame(rows, columns=["subject", "run", "condition", "path"]).to_csv(folder / "betas.csv", index=False)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        assert not mp.run_study(folder, folder / "out", CONFIG, n_jobs=1).failures
    return folder / "out", mp.load_results(folder / "out")


def test_a_study_gives_what_the_functions_give(study):
    out, results = study
    patterns, options = (
        results.patterns("2", "main", "tuned"),
        {"splits": "leave-one-run-out", "classifier": "correlation"},
    )
    own = {
        name: rows.query("subject == '2' and roi == 'tuned'")
        for name, rows in results.tables.items()
        if {"subject", "roi"} <= set(rows)
    }
    found = mp.classify(patterns, ["face", "house"], CUED, n_permutations=39, **options)
    row = own["classification"].set_index("name").loc["attended"]
    assert (row.accuracy, row.chance, row.p) == pytest.approx((found.accuracy, 0.5, found.p))
    confusions = own["confusions"].query("name == 'objects'").pivot(index="true", columns="predicted", values="share")
    np.testing.assert_allclose(confusions.loc[OBJECTS, OBJECTS], mp.classify(patterns, OBJECTS, **options).confusion)
    np.testing.assert_allclose(own["decoding"].accuracy, mp.decode(patterns, **options).accuracy)
    (path,) = own["files"].query("kind == 'classification'").path
    expected = mp.classify_spheres(patterns, mp.Spheres(patterns.space, 5), OBJECTS, **options)
    np.testing.assert_allclose(nib.load(out / path).get_fdata()[patterns.mask], expected, atol=1e-6)


def test_the_group_is_tested_against_the_chance_of_each_classification(study):
    tables = study[1].tables
    tests = tables["stats"].query("family == 'Classification against chance'").set_index(["measure", "roi"])
    for (name, roi), rows in tables["classification"].groupby(["name", "roi"]):
        expected = ttest_1samp(rows.accuracy, 1 / 3 if name == "objects" else 1 / 2).pvalue
        assert tests.p[name, roi] == pytest.approx(expected, nan_ok=True)
        assert (expected < 0.05) == (roi == "tuned")
    assert tables["stats"].query("effect == 'attention'").estimate.item() > 0.2
    (tested,) = tables["map_tests"].itertuples()
    assert (tested.name, tested.against, tested.n_passed > 0) == ("objects", pytest.approx(1 / 3), True)


def test_the_report_tells_what_was_done(study):
    out, _ = study
    methods, text = ((out / name).read_text(encoding="utf-8") for name in ("methods.md", "results.md"))
    assert "correlation classifier" in methods and "support vector" not in methods and "votes" not in methods
    assert "trained on face and house, and tested on face (face_cued)" in methods
    assert "“objects” had 3 classes (Figure" in text and "Chance was 0.333" in text
    assert {"confusions_label-objects", "confusions_label-attended"} <= {path.stem for path in out.rglob("*.png")}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"classify": {"train": OBJECTS}}, r"needs a name"),
        ({"classify": {"a": {"train": OBJECTS}, "A": {"train": OBJECTS}}}, "more than case"),
        ({"classify": {"a": {"trian": OBJECTS}}}, "Did you mean 'train'"),
        ({"classify": {"a": {"test": CUED}}}, "train is missing"),
        ({"classify": {"a": {"train": OBJECTS, "test": CUED}}}, "no condition for the class 'tool'"),
        ({"classify": {"a": {"train": OBJECTS, "searchlight": ["V9"]}}}, "names 'V9'"),
        ({"classify": {"a": {"train": OBJECTS, "searchlight": 5}}}, "true, or a list of ROIs"),
        ({"classify": {"a": {"train": OBJECTS, "searchlight": True}}, "input": {"table": "t.csv"}}, "no places"),
        ({"decoding": {"classifier": "SVM"}}, "'svm' or 'correlation'"),
    ],
)
def test_mistakes_in_the_config_are_named(changes, message):
    with pytest.raises(mp.InputError, match=message):
        as_config({"input": {"task": "t"}} | changes)


def test_a_searchlight_is_in_the_rois_of_the_other_searchlight_or_else_in_all():
    config = CONFIG | {"classify": {"a": {"train": OBJECTS, "searchlight": True}}, "planned": {}}
    for more, expected in (({}, ["tuned", "blind"]), ({"searchlight": {"rois": ["blind"]}}, ["blind"])):
        assert as_config(config | more).resolved()["classify"]["a"]["searchlight"] == expected


def test_a_misspelt_condition_is_refused_before_any_work(study, tmp_path):
    config = {"input": CONFIG["input"], "classify": {"a": {"train": ["face", "huose"]}}}
    with pytest.raises(mp.InputError, match=r"\[classify.a\] names 'huose'.*'house'"):
        mp.run_study(study[0].parent, tmp_path, config, n_jobs=1)
