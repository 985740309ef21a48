import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.svm import SVC

from mvpa_pairs.decoding.classification import classify
from mvpa_pairs.decoding.permutations import permutation_test
from mvpa_pairs.decoding.roi import cross_decode, decode
from mvpa_pairs.decoding.searchlight import classify_spheres, decode_spheres
from mvpa_pairs.decoding.splits import leave_one_run_out, split_halves
from mvpa_pairs.errors import InputError, NotEstimable
from mvpa_pairs.patterns import Patterns
from mvpa_pairs.searchlights.spheres import Spheres
from tests.decoding.reference import mask_image, random_patterns, standardised, without

CLASSIFIERS = ("svm", "correlation")
LORO = "leave-one-run-out"
CATEGORIES = ["bottle", "cat", "chair", "face", "house", "scissors", "scrambledpix", "shoe"]
TRAIN, TEST = {"a": ["c0"], "b": ["c1"], "c": ["c2"]}, {"a": ["c3"], "b": ["c4"], "c": ["c5"]}


def plain_confusion(patterns, train, test, splits, classifier):
    """A loop over the splits, around SVC or np.corrcoef."""
    values, tables = standardised(patterns.values) if classifier == "svm" else patterns.values, []

    def rows(conditions, runs):
        return [values[runs & patterns.shown[:, c], c] for c in patterns.index(conditions)]

    for split in splits:
        training = {name: np.vstack(rows(conditions, split)) for name, conditions in train.items()}
        tests = {name: [x.mean(axis=0) for x in rows(test[name], ~split) if len(x)] for name in train}
        if not all(map(len, [*training.values(), *tests.values()])):
            continue
        truth, tested = np.repeat(list(tests), list(map(len, tests.values()))), np.vstack(list(tests.values()))
        if classifier == "svm":
            labels = np.repeat(list(training), list(map(len, training.values())))
            predicted = SVC(kernel="linear", tol=1e-6).fit(np.vstack(list(training.values())), labels).predict(tested)
        else:
            r = [[np.corrcoef(x, own.mean(axis=0))[0, 1] for own in training.values()] for x in tested]
            predicted = np.array(list(train))[np.argmax(r, axis=1)]
        tables.append([[np.mean(predicted[truth == a] == b) for b in train] for a in train])
    return np.mean(tables, axis=0)


def each_its_own(names):
    return {name: [name] for name in names}


@pytest.mark.parametrize("classifier", CLASSIFIERS)
@pytest.mark.parametrize("splits", [leave_one_run_out(np.ones((12, 1))), split_halves(12)], ids=["one run", "halves"])
def test_eight_way_haxby_equals_a_plain_loop(real_data, classifier, splits):
    patterns = Patterns(np.load(real_data / "haxby/expected/betas.npy"), CATEGORIES)
    found = classify(patterns, CATEGORIES, splits=splits, classifier=classifier)
    expected = plain_confusion(patterns, *[each_its_own(CATEGORIES)] * 2, splits, classifier)
    np.testing.assert_allclose(found.confusion, expected, atol=1e-9)
    assert found.accuracy == pytest.approx(expected.diagonal().mean())
    assert found.accuracy > 2 * found.chance == 0.25


@settings(max_examples=25)
@given(st.sampled_from(CLASSIFIERS), st.integers(0, 10**6))
def test_any_classes_in_runs_with_gaps_equal_a_plain_loop(classifier, seed):
    rng = np.random.default_rng(seed)
    patterns = random_patterns(8, 7, 25, seed=seed)
    patterns = without(patterns, *zip(rng.integers(8, size=5), rng.integers(7, size=5), strict=True))
    names = rng.permutation(["x", "y", "z", "w"])[: rng.integers(2, 5)]
    train, test = (
        dict(
            zip(
                names,
                np.array_split(rng.permutation(patterns.conditions)[: rng.integers(4, 8)], len(names)),
                strict=True,
            )
        )
        for _ in range(2)
    )
    splits = np.vstack([split_halves(8, 3, seed), ~np.eye(8, dtype=bool)[:4]])
    found = classify(patterns, train, test, splits, classifier).confusion
    assert list(found.index) == list(found.columns) == list(names)
    np.testing.assert_allclose(found, plain_confusion(patterns, train, test, splits, classifier), atol=1e-9)


@pytest.mark.parametrize("classifier", CLASSIFIERS)
def test_two_classes_are_a_contrast(classifier):
    patterns, crossed = random_patterns(8, 4, signal=0.2), {"c0": "c2", "c1": "c3"}
    expected = decode(patterns, classifier=classifier).accuracy[0]
    assert classify(patterns, ["c0", "c1"], classifier=classifier).accuracy == pytest.approx(expected)
    assert permutation_test(patterns, n_permutations=3, classifier=classifier).accuracy[0] == expected
    (expected,) = cross_decode(patterns, patterns, [crossed], [crossed.values()], classifier=classifier)
    assert classify(patterns, list(crossed), crossed, classifier=classifier).accuracy == pytest.approx(expected)


@pytest.mark.parametrize("classifier", CLASSIFIERS)
@pytest.mark.parametrize("offset", [0, 1e7])
def test_each_sphere_scores_as_its_voxels_do(classifier, offset, monkeypatch):
    monkeypatch.setattr("mvpa_pairs.decoding.correlation._NUMBERS_A_BLOCK", 1500)
    mask = np.random.default_rng(0).random((4, 4, 5)) < 0.6
    values = random_patterns(6, 6, mask.sum()).values + offset
    values[:, :, :16], values[0, 1], values[2, 3] = 0.3 + offset, np.nan, np.nan
    patterns = Patterns(values, [f"c{n}" for n in range(6)], mask_image(mask))
    spheres, splits, contrasts = Spheres(patterns.space, 2), split_halves(6, 5), [("c3", "c1"), ("c1", "c4")]
    train, test = {"a": ["c0", "c5"], "b": ["c1"], "c": ["c2"]}, {"a": ["c0"], "b": ["c3", "c4"], "c": ["c5"]}
    expected = np.full((2, len(spheres)), np.nan)
    for sphere, members in enumerate(spheres.members(slice(None))):
        if (members >= 0).sum() >= 3:
            own = Patterns(values[:, :, members[members >= 0]], patterns.conditions)
            expected[0, sphere] = classify(own, train, test, splits, classifier).accuracy
            expected[1, sphere] = decode(own, contrasts, splits, classifier=classifier).accuracy.mean()
    assert np.isnan(expected).any()
    np.testing.assert_allclose(classify_spheres(patterns, spheres, train, test, splits, classifier, 2), expected[0])
    np.testing.assert_allclose(decode_spheres(patterns, contrasts, spheres, splits, classifier=classifier), expected[1])


@pytest.mark.parametrize("classifier", CLASSIFIERS)
def test_noise_that_a_run_shares_between_training_and_test_conditions_gives_chance(classifier):
    """Within a run each test condition repeats its class's noise, so a run on both sides would give it away."""
    accuracies = []
    for seed in range(150):
        values = np.tile(random_patterns(6, 3, 40, signal=0, seed=seed).values, (1, 2, 1))
        patterns = Patterns(values, [f"c{n}" for n in range(6)])
        accuracies.append(classify(patterns, TRAIN, TEST, LORO, classifier).accuracy)
    assert np.mean(accuracies) == pytest.approx(1 / 3, abs=0.03)


@pytest.mark.parametrize("n_training", [1, 3])
@pytest.mark.parametrize(("n_test", "splits", "n_splits"), [(1, None, 1), (4, LORO, 4), (4, None, 6)])
def test_runs_without_a_test_condition_always_train(n_training, n_test, splits, n_splits):
    patterns = random_patterns(n_training + n_test, 6, signal=0.5)
    patterns = without(patterns, np.s_[:n_training, 3:], np.s_[n_training:, :3])
    own = [[False]] if n_test == 1 else ~np.eye(4, dtype=bool) if splits else split_halves(4)
    expected = plain_confusion(patterns, TRAIN, TEST, np.hstack([np.ones((n_splits, n_training), bool), own]), "svm")
    found = classify(patterns, TRAIN, TEST, splits)
    np.testing.assert_allclose(found.confusion, expected, atol=1e-9)
    assert found.test_runs == (2 if n_splits == 6 else 1)


@pytest.mark.parametrize("informative", [[], [0, 1, 2], [3, 4, 5]], ids=["neither", "training", "test"])
def test_permutations_do_not_pass_information_on_one_side_only(informative):
    p = []
    for seed in range(60):
        patterns = random_patterns(5, 6, 20, signal=0, seed=seed)
        patterns.values[:, informative] += 3 * np.random.default_rng([1, seed]).normal(size=(len(informative), 20))
        p.append(classify(patterns, TRAIN, TEST, LORO, "correlation", n_permutations=19, seed=seed).p)
    assert np.mean(np.array(p) <= 0.05) <= 0.1


def test_permutations_find_a_planted_effect_whatever_the_threads():
    patterns = random_patterns(8, 6, signal=0)
    patterns.values[:] += np.tile(np.random.default_rng(1).normal(size=(3, 30)), (2, 1))
    assert classify(patterns, TRAIN, TEST, LORO, n_permutations=99).p == 0.01
    assert classify(patterns, ["c0", "c1"], {"c0": "c3", "c1": "c4"}, LORO, n_permutations=199).p < 0.03
    p = [classify(random_patterns(signal=0), TRAIN, n_permutations=99, n_jobs=n_jobs).p for n_jobs in (1, 2)]
    assert 0.05 < p[0] == p[1]


def test_test_conditions_in_runs_of_their_own_have_no_p():
    patterns = without(random_patterns(8, 4), np.s_[::2, 2], np.s_[1::2, 3])
    found = classify(patterns, ["c0", "c1"], {"c0": "c2", "c1": "c3"}, LORO, n_permutations=9)
    assert np.isnan(found.p)
    assert np.allclose(found.confusion.sum(axis=1), 1)


def test_the_order_of_the_classes_changes_nothing():
    patterns = random_patterns(6, 5, signal=0)
    forwards, backwards = (classify(patterns, patterns.conditions[::step]).confusion for step in (1, -1))
    pd.testing.assert_frame_equal(forwards, backwards.iloc[::-1, ::-1])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"train": ["c0"]}, "at least two classes"),
        ({"train": "c0"}, "at least two classes"),
        ({"train": None}, "must list conditions"),
        ({"train": [("c0", "c1"), ("c0", "c2")]}, "must list conditions"),
        ({"train": {"a": ["c0"], "b": []}}, "must list conditions"),
        ({"train": {"a": ["c0"], "b": ["c0"]}}, "names 'c0' 2 times"),
        ({"train": ["c0", "c9"]}, "no condition 'c9'"),
        ({"test": ["c2", "c3"]}, "no class of train"),
        ({"test": {"c0": "c2"}}, "no condition for the class 'c1'"),
        ({"classifier": "lda"}, "The classifier is 'lda'"),
        ({"n_permutations": -1}, "n_permutations"),
        ({"train": list(map(str, range(101)))}, "over the limit"),
    ],
)
def test_mistakes_are_named(arguments, message):
    with pytest.raises(InputError, match=message):
        classify(random_patterns(4, 4), **{"train": ["c0", "c1"]} | arguments)


def test_a_class_in_one_run_cannot_both_train_and_test():
    with pytest.raises(NotEstimable, match="1 can train 'c1' and 1 can test it"):
        classify(without(random_patterns(4), np.s_[1:, 1]), ["c0", "c1", "c2"])


def test_a_value_too_large_to_square_is_refused_in_a_correlation_searchlight():
    patterns = random_patterns(4, 3, 27, mask_img=mask_image(np.ones((3, 3, 3))))
    patterns.values[0, 0, 5] = 1e200
    with pytest.raises(InputError, match="too large to square"):
        decode_spheres(patterns, None, Spheres(patterns.space, 3), None, classifier="correlation")
