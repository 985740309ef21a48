"""Distances, models, leave-one-run-out, named maps and prevalence, from study.toml to the report."""

import json
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import mvpa_pairs as mp
from mvpa_pairs.report.methods import write_methods
from mvpa_pairs.report.page.chapters import topics
from mvpa_pairs.study.analyses import roi_steps
from tests.report.inspecting import drawn_labels
from tests.study import small_study

SPLITS = "leave-one-run-out"
AVERAGED = "Test patterns were averaged over runs"
NAMES = small_study.DESIGN.conditions
PARTS = {name: set(name.split("_")) for name in NAMES}
MODELS = {
    "overlap": pd.DataFrame([[len(PARTS[a] ^ PARTS[b]) for a in NAMES] for b in NAMES], NAMES, NAMES),
    "size": pd.DataFrame([[abs(len(PARTS[a]) - len(PARTS[b])) for a in NAMES] for b in NAMES], NAMES, NAMES),
    "some singles": pd.DataFrame([[0, 1, 2], [1, 0, 1], [2, 1, 0]], list("abc"), list("abc")),
}


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    folder = small_study.simulate(tmp_path_factory.mktemp("similarity") / "data", subjects=3)
    for name, model in MODELS.items():
        model.to_csv(folder / f"{name}.csv")
    return folder


@pytest.fixture(scope="module")
def results(dataset):
    small_study.run(
        dataset,
        dataset.parent / "out",
        decoding={"splits": SPLITS, "permutations": 15},
        searchlight={"maps": {"a b": [["a", "b"]], "a": [["a", "c"], ["a", "d"]]}},
        rsa={"models": {name: str(dataset / f"{name}.csv") for name in MODELS}},
    )
    return mp.load_results(dataset.parent / "out")


def maps(results, kind, name=""):
    return [results.image(row) for row in results.tables["files"].query("kind == @kind and name == @name").itertuples()]


def test_tables_and_maps_are_those_of_the_python_functions(results):
    patterns = results.patterns("02", "oneback", "pLOC")
    own = {name: table[table.subject == "02"] for name, table in results.tables.items() if "subject" in table}
    np.testing.assert_allclose(own["distances"].distance, mp.crossnobis(patterns).distance, rtol=1e-5)
    np.testing.assert_allclose(own["decoding"].accuracy, mp.decode(patterns, splits=SPLITS).accuracy)
    synthetic = mp.decode_synthetic(patterns, small_study.DESIGN, SPLITS)
    np.testing.assert_allclose(own["synthetic"].query("training != 'weighted'").accuracy, synthetic.accuracy)
    expected = {
        ("searchlight", "a"): mp.searchlight(patterns, [("a", "c"), ("a", "d")], SPLITS),
        ("distance", ""): patterns.to_image(mp.crossnobis_searchlight(patterns).mean(axis=1)),
        ("model_fit", "size"): patterns.to_image(mp.model_searchlight(patterns, MODELS)["size"]),
    }
    for (kind, name), image in expected.items():
        np.testing.assert_allclose(maps(results, kind, name)[1].get_fdata(), image.get_fdata(), atol=1e-5)


@pytest.mark.parametrize(
    ("kind", "name", "mean", "p", "null"),
    [
        ("searchlight", "", "group_accuracy", "group_p_fwe", 0.5),
        ("searchlight", "a b", "group_accuracy", "group_p_fwe", 0.5),
        ("model_fit", "size", "group_model_fit", "group_model_fit_p_fwe", 0),
    ],
)
def test_each_group_map_is_of_its_own_subjects_maps(results, kind, name, mean, p, null):
    for saved, expected in zip((mean, p), mp.group_map(maps(results, kind, name), null), strict=True):
        (image,) = maps(results, saved, name)
        np.testing.assert_allclose(image.get_fdata(), expected.get_fdata(), atol=1e-6)


def test_each_corrected_map_has_its_row_and_its_measure_in_its_name(results):
    tests = results.tables["map_tests"].set_index(["measure", "name"])
    for kind, name, measure, stat in [
        ("group_p_fwe", "a b", "accuracy", "accuracyPFWE"),
        ("group_model_fit_p_fwe", "size", "model fit", "modelFitPFWE"),
    ]:
        (image,) = maps(results, kind, name)
        assert f"_stat-{stat}_" in image.get_filename()
        assert tests.p[measure, name] == pytest.approx(np.nanmin(image.get_fdata()))
        assert tests.n_flips[measure, name] == 2 ** len(results.subjects)


def test_models_are_tested_and_compared_only_on_the_same_distances(results):
    fits = mp.compare_models(results.tables["distances"], MODELS).pivot(index="subject", columns="model")
    tests = results.tables["stats"].set_index(["family", "effect"]).p
    r = fits.correlation
    assert tests["Model fits against zero", "size against 0"] == pytest.approx(stats.ttest_1samp(r["size"], 0)[1], 1e-3)
    expected = stats.ttest_rel(r.overlap, fits.ceiling_low.overlap).pvalue
    assert tests["Model fits against the noise ceiling", "overlap − lower bound"] == pytest.approx(expected, 1e-3)
    expected = stats.ttest_rel(r.overlap, r["size"]).pvalue
    assert tests["Model fits between models"].to_dict() == {"overlap − size": pytest.approx(expected, 1e-3)}


def test_prevalence_rests_on_each_subjects_mean_accuracy(results):
    pairs = list(combinations(sorted(small_study.DESIGN.pairs), 2))
    p = [
        mp.permutation_test_of_mean(results.patterns(subject, "oneback", "pLOC"), pairs, SPLITS, 15).p
        for subject in results.subjects
    ]
    row = results.tables["prevalence"].set_index("kind").loc["all pair contrasts"]
    assert row[list(mp.prevalence(p)._fields)].tolist() == pytest.approx(list(mp.prevalence(p)), rel=1e-5)


def test_the_report_describes_what_ran(results, tmp_path):
    write_methods(results, tmp_path / "methods.md")
    text = (tmp_path / "methods.md").read_text(encoding="utf-8")
    for said in (
        "leave-one-run-out",
        "Allefeld, C.",
        "Nili, H.",
        "Euclidean",
        "distance and each",
        "a against c and a against d",
    ):
        assert said in text
    assert "split in half" not in text and "mean pattern" not in text
    found = topics(results)
    figures = {figure.name: figure for topic in found for figure in topic.figures}
    assert {"rdms", "mds", "model_rdms", "model_fits", "searchlight_task-oneback_label-a"} <= set(figures)
    assert not any(AVERAGED in topic.note for topic in found)
    assert any(table.title.startswith("Prevalence") and len(table.cells) for topic in found for table in topic.tables)


def test_halves_are_said_to_be_averaged_and_normalised_distances_leave_decoding_alone(dataset, tmp_path):
    small_study.run(dataset, tmp_path, participants=["01"], rsa={"noise_normalisation": True, "searchlight_rois": []})
    results = mp.load_results(tmp_path)
    patterns = results.patterns("01", "oneback", "pLOC")
    np.testing.assert_allclose(
        results.tables["decoding"].accuracy, mp.decode(patterns, splits=mp.split_halves(4, 4)).accuracy
    )
    ratio = results.tables["distances"].distance / mp.crossnobis(patterns).distance
    assert ratio.std() > 0.01 * ratio.mean() > 0
    assert not maps(results, "distance")
    (sidecar,) = tmp_path.glob("sub-01/func/*searchlight.json")
    assert json.loads(sidecar.read_bytes())["TestPatternsAveragedOverRuns"]
    figures = {figure.name: figure for topic in topics(results) for figure in topic.figures}
    notes = {figure.name: topic.note for topic in topics(results) for figure in topic.figures}
    for name in ("accuracy_matrix", "pair_decoding", "synthetic", "searchlight_subjects_task-oneback_roi-pLOC"):
        assert AVERAGED in notes[name]
    assert AVERAGED in dict(drawn_labels(figures["accuracy_matrix"].draw()))


def test_an_edited_model_is_fitted_again_in_a_table_of_voxels(tmp_path):
    labels = ["subject", "run", "condition", "voxel"]
    cells = pd.MultiIndex.from_product([["1", "2"], range(1, 4), list("abc"), range(8)], names=labels)
    values = np.random.default_rng(0).normal(size=len(cells))
    pd.Series(values, cells, name="value").to_csv(tmp_path / "voxels.csv")
    config = {"input": {"task": "main", "table": "voxels.csv"}, "rsa": {"models": {"m": str(tmp_path / "m.csv")}}}
    found = [mp.crossnobis(mp.Patterns(each, "abc")).distance for each in values.reshape(2, 3, 3, 8)]
    for predicted in ([1, 2, 4], [3, 1, 2]):
        pd.DataFrame({"a": list("aab"), "b": list("bcc"), "distance": predicted}).to_csv(tmp_path / "m.csv")
        mp.run_study(tmp_path, tmp_path / "out", config, n_jobs=1, report=False)
        fits = mp.load_results(tmp_path / "out").tables["model_fits"]
        np.testing.assert_allclose(fits.correlation, [stats.pearsonr(each, predicted)[0] for each in found], atol=1e-5)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"decoding": {"splits": "loro"}}, SPLITS),
        ({"searchlight": {"maps": {"x": ["a", "b"]}}}, "must list contrasts"),
        ({"searchlight": {"maps": {"x": [["a", "b"]], "X": [["a", "c"]]}}}, "more than case"),
        ({"searchlight": {"maps": {"x": [["a", "a_bb"]]}}}, "Did you mean 'a_b'"),
        ({"rsa": {"searchlight_rois": ["ploc"]}}, "Did you mean 'pLOC'"),
        ({"rsa": {"models": {"m": "absent.csv"}}}, "absent.csv"),
        ({"rsa": {"models": {"m": "other.csv"}}}, "The model 'm' names 'e'"),
    ],
)
def test_mistakes_are_refused_before_any_work(dataset, tmp_path, monkeypatch, changes, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "other.csv").write_text("a,b,distance\na,b,1\na,e,2\nb,e,3\n")
    with pytest.raises(mp.InputError, match=message):
        small_study.run(dataset, tmp_path / "out", **changes)
    assert not list(tmp_path.glob("out/sub-*"))


def test_the_steps_of_an_roi_share_its_noise_normaliser(dataset, tmp_path, monkeypatch):
    made = []
    monkeypatch.setattr(roi_steps, "noise_normaliser", lambda each: made.append(each) or mp.noise_normaliser(each))
    settings = {"rsa": {"searchlight_rois": []}, "decoding": {"splits": 2, "noise_normalisation": True}}
    small_study.run(dataset, tmp_path, participants=["01"], **settings)
    tables = mp.load_results(tmp_path).tables
    assert all(len(tables[name]) for name in ("decoding", "synthetic", "distances"))
    assert len(made) == len(tables["rois"])
