from itertools import combinations, permutations

import numpy as np
import pytest

from mvpa_pairs.combination.corrected import moments, products
from mvpa_pairs.combination.corrected.folds import RunFolds, fold_sets
from mvpa_pairs.combination.corrected.instruments import mixings
from mvpa_pairs.combination.corrected.moments import measure_moments
from mvpa_pairs.combination.corrected.products import voxel_blocks
from mvpa_pairs.combination.corrected.voxel_noise import FoldNoise
from mvpa_pairs.design import PairDesign
from mvpa_pairs.io.results.working_files import packed_moments, read_moments
from mvpa_pairs.patterns import Patterns

N_FOLDS = 5
GAPS = np.array(list(combinations(range(4), 2)))
DESIGN = PairDesign({a + b: (a, b) for a, b in combinations("abcd", 2)}, pair_types={"with a": ["ab", "ac", "ad"]})


def noisy_sums(n_voxels, shared=1):
    """The true singles, then singles[single, fold, voxel] and pairs[pair, fold, voxel], in noise that voxels share."""
    rng = np.random.default_rng(0)
    truth = rng.exponential(size=(4, 1, n_voxels))
    noise = rng.normal(size=(10, N_FOLDS, n_voxels)) + rng.normal(0, shared, (10, N_FOLDS, 1))
    return truth[:, 0], truth + noise[:4], truth[GAPS].sum(axis=1) + noise[4:]


def as_patterns(singles, pairs):
    return Patterns(np.concatenate([singles, pairs]).swapaxes(0, 1), [*"abcd", *DESIGN.pairs])


def block_of(patterns, jackknife=False):
    model = moments.rule_model(DESIGN)
    (block,) = voxel_blocks(
        patterns, model, RunFolds(patterns, model.singles, model.pairs), fold_sets(N_FOLDS, jackknife)
    )
    return block


@pytest.mark.parametrize("with_series", [False, True])
def test_the_whitener_is_the_inverse_of_the_covariance_plus_a_diagonal(with_series):
    rng = np.random.default_rng(0)
    rows, series = (rng.normal(size=(n, 30)) + rng.normal(size=(n, 1)) for n in (20, 200))
    noise = FoldNoise(rows[None], series if with_series else None)
    covariance = rows.T @ rows / 20 + 0.7 * np.diag(noise.variance[0])
    if with_series:
        unit = np.median(np.mean(rows**2, axis=0))
        series *= np.sqrt(unit / np.median(np.mean(series**2, axis=0)))
        diagonal = (np.sum(series**2, axis=0) + 4 * unit) / 204 + 0.2 * unit
        covariance = 0.6 * rows.T @ rows / 20 + 0.4 * series.T @ series / 200 + 0.4 * np.diag(diagonal)
    assert noise.whiten(np.eye(30)[None])[0] == pytest.approx(np.linalg.inv(covariance), abs=1e-4)
    assert noise.precision[0] == pytest.approx(np.diag(np.linalg.inv(covariance)), abs=1e-4)


def test_the_moments_and_their_jackknife_equal_a_plain_loop_over_held_out_folds():
    _, singles, pairs = noisy_sums(60)
    patterns = as_patterns(singles, pairs)
    block = block_of(patterns)
    instruments = block.instruments(np.zeros((10, 0, 60), bool))[0][:, 0]
    measured = moments.sums_for([measure_moments(patterns, DESIGN)], DESIGN, {"ab", "ac", "ad"})[0]["between"]
    twos = list(combinations(range(N_FOLDS), 2))

    def product(place, fold):
        rows = [instruments[place, GAPS[:3]].mean(axis=1), instruments[place, 4:7]]
        columns = [singles[GAPS[:3], fold].mean(axis=1) / block.unit, pairs[:3, fold] / block.unit]
        return [[np.sum((z - z.mean(axis=0)) * x) / 3 for x in columns] for z in rows]

    expected = [np.mean([product(place, fold) for place, two in enumerate(twos) for fold in two], axis=0)]
    for lacking in range(N_FOLDS):
        without = [product(place, sum(two) - lacking) for place, two in enumerate(twos) if lacking in two]
        expected.append(np.mean(without, axis=0))
    assert measured[:, 0, :2][:, :, [0, -1]] == pytest.approx(np.array(expected), abs=1e-6)
    assert measured[1:, 0].mean(axis=0) == pytest.approx(measured[0, 0], abs=1e-12)


def test_the_moments_across_voxels_multiply_different_runs_only():
    _, singles, pairs = noisy_sums(60)
    means = singles[GAPS].mean(axis=1)
    of_singles, of_pairs = np.sum(
        [[np.vdot(means[:, f], x[:, g]) for x in (means, pairs)] for f, g in permutations(range(N_FOLDS), 2)], axis=0
    )
    across = measure_moments(as_patterns(singles, pairs), DESIGN).sums["across"][0].sum(axis=0)
    assert across[0, -1] / across[0, 0] == pytest.approx(of_pairs / of_singles)


def test_the_stand_in_is_right_on_average_where_the_absolute_gap_is_inflated():
    truth, singles, pairs = noisy_sums(5_000, shared=0)
    patterns = as_patterns(singles, pairs)
    means = measure_moments(patterns, DESIGN, jackknife=False).sums["pair_means"]
    true_size = np.abs(np.diff(truth[GAPS], axis=1)).mean() / 2
    assert means[0, :, 1].mean() == pytest.approx(true_size, rel=0.03)
    assert np.abs(np.diff(singles.mean(axis=1)[GAPS], axis=1)).mean() / 2 > 1.1 * true_size


def test_the_instruments_hardly_depend_on_the_folds_that_are_held_out():
    _, singles, pairs = noisy_sums(500)
    changed = [each.copy() for each in (singles, pairs)]
    for each in changed:
        each[:, :2] += np.random.default_rng(1).normal(0, 1.4, each[:, :2].shape)
    blocks = block_of(as_patterns(singles, pairs)), block_of(as_patterns(*changed))
    first, second = (block.instruments(np.zeros((10, 0, 500), bool))[0] / block.unit for block in blocks)
    assert list(blocks[0].sets.twos[0]) == [0, 1]
    assert np.std(first[0] - second[0]) < 0.1 * np.std(first[-1] - second[-1])


def test_the_instruments_favour_the_ways_in_which_the_other_subjects_singles_differ():
    way, other = np.array([1, 1, -1, -1]) / 2, np.array([1, -1, 0, 0]) / np.sqrt(2)
    second_moments = np.array([np.outer(other, other), *[np.outer(way, way)] * 5])
    mixing = mixings(second_moments, np.full(6, 0.1))[0]
    assert way @ mixing @ way > 30 * other @ mixing @ other > 0
    assert mixings(second_moments[:2], np.full(2, 0.1)) == pytest.approx(np.array([np.eye(4)] * 2))


def test_an_roi_in_blocks_gives_the_same_moments_where_nothing_is_whitened(monkeypatch):
    patterns = as_patterns(*noisy_sums(90)[1:])
    whole = measure_moments(patterns, DESIGN).sums
    monkeypatch.setattr(products, "_BLOCK_VOXELS", (20, 20))
    in_blocks = measure_moments(patterns, DESIGN).sums
    linear = np.arange(whole["means"].shape[-1]) != 1
    assert in_blocks["across"][..., 0, linear] == pytest.approx(whole["across"][..., 0, linear])
    for name in ("voxel_means", "means", "relative_means"):
        assert in_blocks[name][..., linear] == pytest.approx(whole[name][..., linear])


def test_saved_moments_come_back_the_same(tmp_path):
    measured = measure_moments(as_patterns(*noisy_sums(20)[1:]), DESIGN)
    (tmp_path / "moments.bin").write_bytes(packed_moments(measured))
    np.testing.assert_equal(vars(read_moments(tmp_path / "moments.bin")), vars(measured))


@pytest.mark.parametrize("n_folds", [1, 2, N_FOLDS])
@pytest.mark.parametrize("jackknife", [False, True])
def test_variants_of_a_subject_have_the_moments_that_each_has_alone(n_folds, jackknife):
    truth, singles, sums = noisy_sums(60)
    noise = sums - truth[GAPS].sum(axis=1)[:, None]
    summed, *variants = (
        as_patterns(singles[:, :n_folds], (noise + rule(truth[GAPS], axis=1)[:, None])[:, :n_folds])
        for rule in (np.sum, np.max, np.mean)
    )
    together = moments.measure_variants(summed, [*variants, summed], DESIGN, jackknife=jackknife)
    for variant, measured in zip([*variants, summed], together, strict=True):
        for key, sums in measure_moments(variant, DESIGN, jackknife=jackknife).sums.items():
            # Variants have no splits of the voxels.
            expected = sums[:, :1] if key.startswith("of_") else sums
            assert measured.sums[key] == pytest.approx(expected, rel=1e-5, abs=1e-5, nan_ok=True)
