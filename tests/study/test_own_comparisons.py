import numpy as np
import pandas as pd
import pytest
from scipy import stats as scipy_stats

import mvpa_pairs as mp
from mvpa_pairs.report.text.planned import planned_rows, planned_sentence
from mvpa_pairs.study.loading import as_config
from tests.io.bids_builder import write

DESIGN = mp.PairDesign({"ab": ["a", "b"], "ac": ["a", "c"], "bc": ["b", "c"]})
PEOPLE = pd.DataFrame(
    {
        "participant_id": [f"sub-{number:02}" for number in range(10)],
        "diagnosis": ["patient", "control"] * 5,
        "age": [23, 61, 45, 30, 68, 27, 36, 52, 57, 41],
    }
)
BASE = {"input": {"table": "voxels.csv"}, "pairs": DESIGN.to_dict()["pairs"], "decoding": {"splits": 3}, "rsa": {}}
PARTICIPANTS = {"group": "diagnosis", "covariates": "age"}


def write_study(folder, people=PEOPLE, n_voxels=5):
    """In LOC, controls average and patients sum, and the gain rises by .01 a year. In V1 everyone averages."""
    rows = []
    for number, person in enumerate(PEOPLE.itertuples()):
        gain = 1 + (person.diagnosis == "patient") + 0.01 * (person.age - 44)
        for place, (roi, weight) in enumerate({"LOC": gain / 2, "V1": 0.5}.items()):
            options = {"n_runs": 4, "n_voxels": n_voxels, "reliability": 0.95, "smoothness_mm": 0}
            patterns = mp.simulate_patterns(DESIGN, (weight, weight), seed=2 * number + place, **options)
            for (run, condition, voxel), value in np.ndenumerate(patterns.values):
                rows.append((f"{number:02}", roi, run + 1, patterns.conditions[condition], voxel, value))
    pd.DataFrame(rows, columns=["subject", "roi", "run", "condition", "voxel", "value"]).to_csv(
        folder / "voxels.csv", index=False
    )
    write(folder / "participants.tsv", people)
    return folder


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    """Analysed without [participants] and [planned], and then at the group level alone with them."""
    folder = write_study(tmp_path_factory.mktemp("groups"), n_voxels=100)
    assert not mp.run_study(folder, folder / "out", BASE, "participant", n_jobs=1).failures
    stamps = {path: path.stat().st_mtime_ns for path in folder.glob("out/sub-*/**/*.*")}
    planned = {
        "decodes": {"term": "accuracy:pairs", "roi": "V1", "group": "control"},
        "distances": {"term": "distance", "roi": ["LOC", "V1"]},
        "patients": {"term": "gain", "roi": ["LOC", "V1"], "group": ["patient", "control"]},
        "ageing": {"term": "gain", "roi": "LOC", "covariate": "age"},
        "sum": {"term": "gain", "roi": "LOC", "group": "patient", "against": 2},
        "mean": {"term": "gain", "roi": {"V1": 0.5, "LOC": 0.5}, "group": "patient"},
        "weighed": {"term": "gain", "roi": {"V1": -2, "LOC": 2}, "group": "patient"},
        "any": {"term": ["object_weight:a", "object_weight:b", "object_weight:c"], "roi": ["V1", "LOC"]},
    }
    mp.run_study(
        folder, folder / "out", BASE | {"participants": PARTICIPANTS, "planned": planned}, n_jobs=1, report=False
    )
    assert stamps == {path: path.stat().st_mtime_ns for path in stamps}
    return mp.load_results(folder / "out")


@pytest.fixture
def study(results):
    return results.tables


def test_planned_tests_come_first_and_all_others_are_exploratory(study):
    stats = study["stats"]
    assert stats.status.tolist() == ["planned" if family == "Planned" else "exploratory" for family in stats.family]
    assert stats.effect[:2].tolist() == ["decodes", "distances"]
    distances = study["distances"].groupby(["subject", "roi"]).distance.mean().unstack()
    assert stats.p[1] == pytest.approx(scipy_stats.ttest_rel(distances.LOC, distances.V1).pvalue, rel=1e-3)
    assert (stats.n[0], stats.against[0]) == (5, 0.5)


def test_the_planted_group_difference_and_effect_of_age_come_back(study):
    planned = study["stats"].query("family == 'Planned'").set_index("effect")
    assert planned.estimate["patients"] == pytest.approx(1, abs=0.1)
    assert planned.estimate["ageing"] == pytest.approx(0.01, abs=0.003)
    assert (planned.p_corrected[["patients", "ageing"]] < 0.05).all()
    gains = study["rule"].query("term == 'gain' and roi == 'LOC'").set_index("group").value
    assert gains[["control", "patient"]].tolist() == pytest.approx([1, 2], abs=0.1)
    assert planned.estimate["sum"] == pytest.approx(gains["patient"], rel=1e-4)
    verdicts = study["verdict"].query("roi == 'LOC'").set_index("group")
    assert verdicts.n.to_dict() == {"all": 10, "control": 5, "patient": 5}
    assert "sum" in verdicts.rules["patient"]
    assert "sum" not in verdicts.rules["control"]


def test_weights_are_taken_as_written_and_each_test_is_told_as_what_it_is(results):
    rows = {row.effect: row for row in planned_rows(results)}
    assert rows["mean"].estimate == pytest.approx(1.5, abs=0.1)
    assert rows["weighed"].estimate == pytest.approx(2, abs=0.2)
    for name, phrase in {
        "mean": "the gain in group patient averaged over V1 and LOC was significantly above 1 (",
        "weighed": "the contrast of the gain in group patient (−2 × V1 + 2 × LOC) was significantly above 0 (",
        "any": "the weight of b and the weight of c (V1 − LOC) was not significant (F(",
    }.items():
        assert phrase in planned_sentence(results, rows[name])


@pytest.mark.parametrize(
    ("planned", "cause"),
    [
        ({"roi": {"V1": 1, "V4": 2, "LOC": 3}}, "The weights sum to 6"),
        ({"roi": {"V1": -0.33, "V4": -0.33, "LOC": 0.67}}, "The weights sum to 0.01"),
        ({"roi": {"V1": 0}}, "must differ from 0"),
        ({"roi": {"V1": "1", "LOC": True}}, "Give each name a number"),
        ({"pair_type": {"0": {"5": -1}, "2": 1}}, "quote a name with a point"),
        ({"roi": ["V1", "LOC", "V1"]}, "given twice"),
        ({"roi": [-1, 0.5]}, "a table of weights"),
        ({"roi": {"V1": -0.1, "V4": -0.2, "LOC": 0.3}, "against": 1}, "Remove against"),
        ({"group": ["a", "b", "c"], "covariate": "age"}, "a covariate or a difference"),
    ],
)
def test_weights_that_cannot_be_meant_are_refused(planned, cause):
    with pytest.raises(mp.InputError, match=cause):
        as_config(BASE | {"planned": {"mine": {"term": "gain"} | planned}})


def test_each_measure_is_compared_between_groups_and_along_covariates(study):
    measures = ["Rule", "Accuracy", "Representational similarity"]
    expected = {f"{measure} {how}" for measure in measures for how in ("between groups", "and covariates")}
    assert expected <= set(study["stats"].family)
    assert study["groups"].group.tolist() == PEOPLE.diagnosis.tolist()
    assert study["covariates"].value.tolist() == PEOPLE.age.tolist()


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    return write_study(tmp_path_factory.mktemp("small"))


def problems(folder, people=PEOPLE, participants=PARTICIPANTS, labels=None, **planned):
    write(folder / "participants.tsv", people)
    config = BASE | {"participants": participants, "planned": {"mine": planned} if planned else {}}
    return "\n".join(mp.check_study(folder, config, labels).problems)


@pytest.mark.parametrize(
    ("planned", "cause"),
    [
        ({"term": "acuracy"}, "Did you mean 'accuracy'"),
        ({"roi": "LO"}, "Did you mean 'LOC'"),
        ({"roi": []}, "names no roi"),
        ({"task": "view"}, "names the task 'view'"),
        ({"group": ["patients", "control"]}, "Did you mean 'patient'"),
        ({"covariate": "iq"}, "names the covariate 'iq'"),
        ({"pair_type": "odd"}, "names the pair_type 'odd'"),
    ],
)
def test_check_finds_mistakes_in_planned(small, planned, cause):
    assert cause in problems(small, **{"term": "accuracy", "roi": "LOC"} | planned)


@pytest.mark.parametrize(
    ("people", "cause"),
    [
        (PEOPLE.rename(columns={"age": "ages"}), "Did you mean 'ages'"),
        (PEOPLE[1:], "no row for sub-00"),
        (pd.concat([PEOPLE, PEOPLE[:1]]), "2 rows for sub-00"),
        (PEOPLE.replace({"age": {45: None}}), "'age' has no value for sub-02"),
        (PEOPLE.assign(diagnosis=["NA", "NA", *PEOPLE.diagnosis[2:]]), "no value for sub-00, sub-01"),
        (PEOPLE.astype(str).replace({"68": "89+"}), "not a number"),
        (PEOPLE.assign(diagnosis=["Patient", *PEOPLE.diagnosis[1:]]), "'Patient' and 'patient'"),
        (PEOPLE.assign(diagnosis=["pateint", *PEOPLE.diagnosis[1:]]), "only one analysed subject has 'pateint'"),
        (PEOPLE.assign(age=[20, 60] * 5), "cannot be told apart"),
        (PEOPLE.assign(age=30), "the same value"),
    ],
)
def test_check_finds_mistakes_in_participants(small, people, cause):
    assert cause in problems(small, people)


def test_a_weight_has_no_default_null_where_pairs_differ_in_size(small):
    config = BASE | {"pairs": {"ab": ["a", "b"], "ac": ["a", "b", "c"]}}
    planned = {"term": "object_weight:a", "roi": "LOC", "pair_type": "3_parts"}
    assert "Give against" in mp.check_study(small, config | {"planned": {"mine": planned}}).problems[0]
    assert not mp.check_study(small, config | {"planned": {"mine": planned | {"against": 1 / 3}}}).problems


def test_only_the_analysed_subjects_rows_matter(small):
    assert not problems(small, PEOPLE.replace({"age": {45: None}}), labels=["01"], term="accuracy", roi="V1")


def test_a_mistake_stops_a_run_before_any_work(small, tmp_path):
    with pytest.raises(mp.InputError, match="Did you mean 'LOC'"):
        mp.run_study(small, tmp_path / "out", BASE | {"planned": {"mine": {"term": "accuracy", "roi": "LO"}}}, n_jobs=1)
    assert not list(tmp_path.glob("out/sub-*"))
