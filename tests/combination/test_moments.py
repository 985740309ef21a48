from itertools import combinations, permutations

import numpy as np
import pytest

from mvpa_pairs.combination.corrected import moments
from mvpa_pairs.combination.corrected.instruments import SinglesPrior, fold_sets
from mvpa_pairs.combination.corrected.moments import measure_moments
from mvpa_pairs.combination.corrected.voxel_noise import VoxelNoise
from mvpa_pairs.design import PairDesign
from mvpa_pairs.io.results.working_files import read_moments, write_moments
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


def test_the_whitener_is_the_inverse_of_the_covariance_plus_a_diagonal():
    _, _, pairs = noisy_sums(40)
    residuals = pairs - pairs.mean(axis=0) - pairs.mean(axis=1, keepdims=True) + pairs.mean(axis=(0, 1))
    rows, noise, diagonal = residuals.reshape(-1, 40), VoxelNoise(pairs), np.linspace(1, 2, 40)
    covariance = rows.T @ rows / (5 * 4) + np.diag(diagonal * noise.typical)
    assert noise.whitener(diagonal)(np.eye(40)) == pytest.approx(np.linalg.inv(covariance))


def test_the_moments_equal_a_plain_loop_over_held_out_folds():
    _, singles, pairs = noisy_sums(60)
    noise = VoxelNoise(pairs)
    prior, whitening = SinglesPrior(singles, noise), noise.whitener(1 / noise.weight)(np.eye(60))
    measured = measure_moments(as_patterns(singles, pairs), DESIGN, by_type=True)["with a"].sums["between"]
    stand_ins = prior.stand_ins(prior.expectations(2, GAPS), GAPS)
    twos, expected = list(combinations(range(N_FOLDS), 2)), []
    residuals = pairs - pairs.mean(axis=0) - pairs.mean(axis=1, keepdims=True) + pairs.mean(axis=(0, 1))
    degrees = (len(pairs) - 1) * (N_FOLDS - 1)
    leverage = np.sum(residuals @ whitening * residuals) / degrees / degrees
    for lacking in [(), *zip(range(N_FOLDS))]:
        # The jackknife takes the residuals as large as a whitener that had not seen them would leave them.
        responses = pairs - residuals + residuals / (1 - leverage) if lacking else pairs
        left_out = list(combinations(range(N_FOLDS), 2 + len(lacking)))
        of_singles, of_gaps, _ = prior.expectations(2 + len(lacking), GAPS)
        products = []
        for two in combinations(set(range(N_FOLDS)) - set(lacking), 2):
            training, stand_in = left_out.index(tuple(sorted(two + lacking))), stand_ins[:3, twos.index(two)]
            rows = [of_singles[GAPS[:3], training].mean(axis=1), of_gaps[:3, training]]
            columns = [singles[GAPS[:3]][:, :, two].mean(axis=(1, 2)), stand_in, responses[:3, two].mean(axis=1)]
            products.append([[np.sum((z - z.mean(axis=0)) @ whitening * x) for x in columns] for z in rows])
        expected.append(np.mean(products, axis=0))
    assert measured[:, :2, [0, 1, -1]] / measured[0, 0, 0] == pytest.approx(expected / expected[0][0, 0], abs=1e-4)


def test_the_moments_across_voxels_multiply_different_runs_only():
    _, singles, pairs = noisy_sums(60)
    means = singles[GAPS].mean(axis=1)
    of_singles, of_pairs = np.sum(
        [[np.vdot(means[:, f], x[:, g]) for x in (means, pairs)] for f, g in permutations(range(N_FOLDS), 2)], axis=0
    )
    across = measure_moments(as_patterns(singles, pairs), DESIGN)["all"].sums["across"][0]
    assert across[0, -1] / across[0, 0] == pytest.approx(of_pairs / of_singles)


def test_the_stand_in_is_right_on_average_where_the_absolute_gap_is_inflated():
    truth, singles, pairs = noisy_sums(5_000, shared=0)
    prior = SinglesPrior(singles, VoxelNoise(pairs))
    stand_ins = prior.stand_ins(prior.expectations(2, GAPS), GAPS, widening=1)
    true_size = np.abs(np.diff(truth[GAPS], axis=1)).mean() / 2
    assert stand_ins.mean() == pytest.approx(true_size, rel=0.03)
    assert np.abs(np.diff(singles.mean(axis=1)[GAPS], axis=1)).mean() / 2 > 1.1 * true_size


def test_the_instruments_hardly_depend_on_the_folds_that_are_held_out():
    _, singles, pairs = noisy_sums(500)
    changed = singles.copy()
    changed[:, :2] = noisy_sums(500)[0][:, None] + np.random.default_rng(1).normal(0, 1.4, (4, 2, 500))
    first, second = (SinglesPrior(each, VoxelNoise(pairs)).expectations(2, GAPS).singles for each in (singles, changed))
    assert list(fold_sets(N_FOLDS, 2)[0][0]) == [0, 1]
    assert np.std(first[:, 0] - second[:, 0]) < 0.1 * np.std(first[:, -1] - second[:, -1])


def test_an_roi_in_blocks_gives_the_same_moments_where_nothing_is_whitened(monkeypatch):
    patterns = as_patterns(*noisy_sums(90)[1:])
    whole = measure_moments(patterns, DESIGN)["all"].sums
    monkeypatch.setattr(moments, "_BLOCK_VOXELS", (20, 20))
    in_blocks = measure_moments(patterns, DESIGN)["all"].sums
    linear = np.arange(whole["means"].shape[1]) != 1
    for name in ("across", "voxel_means", "means", "relative_means"):
        assert in_blocks[name][..., linear] == pytest.approx(whole[name][..., linear])


def test_saved_moments_come_back_the_same(tmp_path):
    by_type = measure_moments(as_patterns(*noisy_sums(20)[1:]), DESIGN, by_type=True)
    write_moments(by_type, tmp_path / "moments.npz")
    np.testing.assert_equal(
        *(
            {name: vars(each) for name, each in all_of.items()}
            for all_of in (read_moments(tmp_path / "moments.npz"), by_type)
        )
    )


@pytest.mark.parametrize("n_folds", [1, 2, N_FOLDS])
@pytest.mark.parametrize("jackknife", [False, True])
def test_variants_of_a_subject_have_the_moments_that_each_has_alone(n_folds, jackknife):
    truth, singles, sums = noisy_sums(60)
    noise = sums - truth[GAPS].sum(axis=1)[:, None]
    summed, *variants = (
        as_patterns(singles[:, :n_folds], (noise + rule(truth[GAPS], axis=1)[:, None])[:, :n_folds])
        for rule in (np.sum, np.max, np.mean)
    )
    together = moments.measure_variants(summed, [*variants, summed], DESIGN, by_type=True, jackknife=jackknife)
    for variant, by_type in zip([*variants, summed], together, strict=True):
        for name, alone in measure_moments(variant, DESIGN, by_type=True, jackknife=jackknife).items():
            for key, expected in alone.sums.items():
                assert by_type[name].sums[key] == pytest.approx(expected, abs=1e-10, nan_ok=True)
