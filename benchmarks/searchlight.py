"""Our searchlights beside bare LIBSVM, nilearn's SearchLight and scipy, on simulated data with smooth noise.

python benchmarks/searchlight.py                              everything below, for one contrast in the whole brain
python benchmarks/searchlight.py one-core                     the cost of a fit, and agreement with SVC
python benchmarks/searchlight.py classes                      the correlation classifier, and eight classes
python benchmarks/searchlight.py two-cores                    the gain from a second core
python benchmarks/searchlight.py whole-brain --conditions 12  time and memory with 66 contrasts (minutes)
"""

import argparse
import warnings
from functools import partial
from itertools import product
from math import comb

import numpy as np
from nibabel import Nifti1Image
from scipy.ndimage import gaussian_filter
from timing import cpu_seconds, peak_memory_gb, print_table, wall_and_cpu_seconds, wall_seconds

from mvpa_pairs.decoding.roi import decode
from mvpa_pairs.decoding.searchlight import classify_spheres, decode_spheres, searchlight
from mvpa_pairs.decoding.splits import split_halves
from mvpa_pairs.patterns import Patterns
from mvpa_pairs.searchlights.spheres import Spheres

VOXEL_MM, NOISE_FWHM_MM = 2, 4
WEAK, STRONG = 0.1, 1.0
RADIUS_MM = {19: 3, 81: 5, 257: 8}


def ball(n_voxels):
    side = int(1.25 * n_voxels ** (1 / 3)) + 3
    distance = np.square(np.indices((side,) * 3) - side // 2).sum(axis=0)
    return (distance.ravel().argsort(kind="stable").argsort() < n_voxels).reshape(distance.shape)


def smooth_patterns(voxels, n_runs, n_conditions, signal, fwhm_mm=NOISE_FWHM_MM):
    """A ball of so many `voxels`, or a block of that shape, in which the edge cuts most spheres.

    `signal` is the conditions' standard deviation over that of one run's noise. All conditions also share a pattern
    as large as that noise.
    """
    rng = np.random.default_rng(0)
    mask = ball(voxels) if isinstance(voxels, int) else np.pad(np.ones(voxels, bool), 2)

    def field():
        return gaussian_filter(rng.standard_normal(mask.shape, dtype=np.float32), fwhm_mm / VOXEL_MM / 2.355)[mask]

    values, shared = np.empty((n_runs, n_conditions, mask.sum()), np.float32), field()
    for condition in range(n_conditions):
        tuning = shared + signal * field()
        for run in range(n_runs):
            values[run, condition] = tuning + field()
    mask_img = Nifti1Image(mask.astype(np.uint8), np.diag([VOXEL_MM] * 3 + [1.0]))
    return Patterns(values, [f"c{place:02}" for place in range(n_conditions)], mask_img)


def sample_problems(patterns, splits, count, spheres=None):
    """Random problems: (voxels, contrast, split, training patterns, labels, the two test patterns)."""
    rng = np.random.default_rng(0)
    for _ in range(count):
        members = np.arange(patterns.n_voxels) if spheres is None else spheres.members(rng.integers(len(spheres)))
        voxels, split = members[members >= 0], rng.choice(splits)
        pair = rng.choice(len(patterns.conditions), 2, replace=False)
        values = patterns.values[:, pair][:, :, voxels].astype(float).swapaxes(0, 1)
        values = (values - values.mean(axis=2, keepdims=True)) / values.std(axis=2, ddof=1, keepdims=True)
        training, labels = np.vstack(values[:, split]), np.repeat([1.0, 0.0], split.sum())
        yield voxels, [patterns.conditions[c] for c in pair], split, training, labels, values[:, ~split].mean(axis=1)


def libsvm_seconds_per_fit(problems):
    """The call to LIBSVM alone, at its default tolerance: no kernel to compute, no checks, no prediction."""
    from sklearn.svm import _libsvm

    _libsvm.set_verbosity_wrap(0)
    ready = [(training @ training.T, labels) for *_, training, labels, _ in problems]

    def fit_all():
        for products, labels in ready:
            _libsvm.fit(products, labels, kernel="precomputed", C=1.0)

    return cpu_seconds(fit_all) / len(ready)


def nilearn_seconds_per_fit(patterns, splits, radius_mm):
    """From the difference between 2 and 8 spheres, so that its set-up is not counted."""
    from nilearn.decoding import SearchLight
    from sklearn.svm import SVC

    images = patterns.to_image(patterns.values[:, :2].reshape(-1, patterns.n_voxels).T, outside=0)
    labels = np.tile([0, 1], patterns.n_runs)
    folds = [(np.flatnonzero(split.repeat(2)), np.flatnonzero(~split.repeat(2))) for split in splits[:25]]

    def seconds(n_spheres):
        centres = np.abs(np.arange(patterns.n_voxels) - patterns.n_voxels // 2 + 0.25) < n_spheres / 2
        centres_img = patterns.to_image(centres.astype(np.uint8), outside=0)
        peer = SearchLight(patterns.mask_img, centres_img, radius_mm, SVC(kernel="linear"), cv=folds)
        with warnings.catch_warnings(action="ignore"):
            return cpu_seconds(lambda: peer.fit(images, labels), repeats=2)

    return (seconds(8) - seconds(2)) / (6 * len(folds))


def agreement(patterns, problems):
    """The share of problems on which our accuracy is SVC's."""
    from sklearn.svm import SVC

    same = []
    for voxels, contrast, split, training, labels, tests in problems:
        theirs = SVC(kernel="linear", C=1, tol=1e-6).fit(training, labels).score(tests, [1, 0])
        sphere = Patterns(patterns.values[:, :, voxels], patterns.conditions)
        same.append(decode(sphere, [contrast], [split]).accuracy[0] == theirs)
    return np.mean(same)


def compare(n_runs, block, signal=WEAK, n_conditions=12, sphere_size=81, fwhm_mm=NOISE_FWHM_MM, splits=None):
    """A row of the table. The paper's searchlight, which has 16 runs and all the defaults, also meets nilearn."""
    is_papers = (n_runs, n_conditions, sphere_size, fwhm_mm) == (16, 12, 81, NOISE_FWHM_MM)
    patterns = smooth_patterns(block, n_runs, n_conditions, signal, fwhm_mm)
    splits, radius_mm = split_halves(n_runs) if splits is None else splits, RADIUS_MM[sphere_size]
    # Spheres at the edge are smaller, so the peer is timed on a sample of the same spheres.
    spheres = Spheres(patterns.mask_img, radius_mm)
    problems = list(sample_problems(patterns, splits, 1000 if n_runs <= 64 else 200, spheres))
    maps, ours, libsvm = [], np.inf, np.inf
    # By turns, so that a busy spell of the machine does not fall on one of them alone.
    for _ in range(3):
        seconds = cpu_seconds(lambda: maps.append(searchlight(patterns, None, splits, radius_mm)), repeats=1)
        ours = min(ours, seconds / (len(spheres) * comb(n_conditions, 2) * len(splits)))
        libsvm = min(libsvm, libsvm_seconds_per_fit(problems))
    nilearn = nilearn_seconds_per_fit(patterns, splits, radius_mm) if is_papers else np.nan
    return {
        "runs": n_runs,
        "trained on": splits[0].sum(),
        "conditions": n_conditions,
        "sphere": sphere_size,
        "FWHM mm": fwhm_mm,
        "spheres": len(spheres),
        "cut %": 100 * np.mean(spheres.sizes < sphere_size),
        "accuracy": np.nanmean(maps[0].get_fdata()),
        "ours µs": ours * 1e6,
        "LIBSVM µs": libsvm * 1e6,
        "× LIBSVM": libsvm / ours,
        "nilearn µs": nilearn * 1e6,
        "× nilearn": nilearn / ours,
        "as SVC %": f"{100 * agreement(patterns, problems if is_papers else problems[:200]):.1f}",
    }


def one_core():
    large, small = (9, 9, 8), (5, 5, 5)
    rows = [compare(16, large, signal) for signal in (WEAK, STRONG)]
    rows += [compare(16, large, fwhm_mm=8), compare(6, large), compare(12, large), compare(32, small)]
    rows += [compare(16, large, sphere_size=size) for size in (19, 257)]
    rows += [compare(64, small, n_conditions=4), compare(160, small, n_conditions=4, splits=split_halves(160, 10))]
    rows += [compare(16, large, n_conditions=4, splits=~np.eye(16, dtype=bool))]
    print_table("One fit on one core, among every contrast and split of a sphere. Simulated data.", rows)


def nearest_mean_by_scipy(patterns, membership, splits):
    """[sphere]: the accuracy of the nearest class mean, with one sparse product a split."""
    values, n_conditions = patterns.values.transpose(0, 2, 1).astype(float), len(patterns.conditions)
    total, right = values.sum(axis=0), np.zeros(patterns.n_voxels)
    for split in splits:
        tested = values[~split].sum(axis=0)
        means, tests = (total - tested) / split.sum(), tested / (~split).sum()
        squares = np.square(tests[:, :, None] - means[:, None, :]).reshape(len(right), -1)
        distances = (membership @ squares).reshape(len(right), n_conditions, n_conditions)
        right += (distances.argmin(axis=2) == np.arange(n_conditions)).mean(axis=1)
    return right / len(splits)


def by_turns(works, repeats=3):
    """The least CPU time of each, with the name as a column."""
    rounds = [[cpu_seconds(work, repeats=1) for work in works.values()] for _ in range(repeats)]
    return dict(zip(works, np.min(rounds, axis=0), strict=True))


def classes():
    rows = []
    for n_runs, n_halves in ((12, 0), (12, 100), (160, 10), (160, 0)):
        patterns = smooth_patterns((22, 22, 22), n_runs, 8, WEAK)
        splits = split_halves(n_runs, n_halves) if n_halves else ~np.eye(n_runs, dtype=bool)
        spheres = Spheres(patterns.space, 5)
        eight_way = partial(classify_spheres, patterns, spheres, patterns.conditions, None, splits, "correlation")
        works = {
            "8 classes s": eight_way,
            "28 contrasts s": partial(decode_spheres, patterns, None, spheres, splits, classifier="correlation"),
            "scipy s": partial(nearest_mean_by_scipy, patterns, spheres.membership(), splits),
        }
        ours, contrasts, theirs = (times := by_turns(works)).values()
        ratios = {"× scipy, classes": theirs / ours, "× scipy, contrasts": theirs / contrasts}
        rows.append({"runs": n_runs, "splits": len(splits)} | times | ratios)
    print_table("The correlation classifier in 10,648 spheres, on one core. Simulated data.", rows)

    rows = []
    for n_runs, n_halves, signal in product((12, 16), (0, 100), (WEAK, STRONG)):
        patterns = smooth_patterns((9, 9, 8), n_runs, 8, signal)
        splits = split_halves(n_runs, n_halves) if n_halves else ~np.eye(n_runs, dtype=bool)
        spheres = Spheres(patterns.space, 5)
        works = {
            "8 classes s": partial(classify_spheres, patterns, spheres, patterns.conditions, None, splits),
            "28 contrasts s": partial(decode_spheres, patterns, None, spheres, splits),
        }
        ours, contrasts = (times := by_turns(works, 5)).values()
        rows.append({"runs": n_runs, "splits": len(splits), "signal": signal} | times | {"ratio": ours / contrasts})
    print_table("The SVM in 648 spheres, on one core. Simulated data.", rows)


def whole_brain(n_voxels, n_conditions):
    rows = []
    for size in (n_voxels // 10, n_voxels):
        patterns = smooth_patterns(size, 16, n_conditions, WEAK)
        times = wall_and_cpu_seconds(partial(searchlight, patterns, n_jobs=2))
        rows.append(
            {"voxels": size, **times, "CPU µs a sphere": 1e6 * times["CPU s"] / size, "peak GB": peak_memory_gb()}
        )
    n_contrasts = comb(n_conditions, 2)
    print_table(f"Two cores, 5 mm, 16 runs, 100 splits, {n_contrasts} contrast(s). Simulated data.", rows)


def two_cores():
    patterns = smooth_patterns(1000, 16, 12, WEAK)
    score = partial(decode_spheres, patterns, None, Spheres(patterns.mask_img, 5), None)
    one, two = (wall_seconds(partial(score, n_jobs), repeats=3) for n_jobs in (1, 2))
    print_table("66 contrasts in 1,000 spheres.", [{"one core s": one, "two cores s": two, "speed-up": one / two}])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument(
        "part", nargs="?", choices=["one-core", "classes", "whole-brain", "two-cores"], help="by default, all"
    )
    parser.add_argument("--voxels", type=int, default=200_000, help="of the whole brain")
    parser.add_argument("--conditions", type=int, default=2, help="of the whole brain; 12 give 66 contrasts")
    options = parser.parse_args()
    searchlight(smooth_patterns(30, 4, 2, WEAK))  # Compiles the kernels, or loads them.
    if options.part in (None, "whole-brain"):
        whole_brain(options.voxels, options.conditions)
    if options.part in (None, "two-cores"):
        two_cores()
    if options.part in (None, "one-core"):
        one_core()
    if options.part in (None, "classes"):
        classes()
