"""The corrected weights with their intervals, beside the published regression by scikit-learn, voxel by voxel.

The peer does less: no correction, and no interval.

python benchmarks/weights.py
"""

from functools import partial
from itertools import combinations

import numpy as np
from sklearn.linear_model import LinearRegression
from timing import cpu_seconds, peak_memory_gb, print_table

from mvpa_pairs.combination.corrected.rule_fit import fit_rule
from mvpa_pairs.combination.corrected.subject_weights import estimate_weights
from mvpa_pairs.combination.published.regression import pair_places
from mvpa_pairs.design import PairDesign
from mvpa_pairs.patterns import Patterns
from mvpa_pairs.planning.recovery import recovery_matrix
from mvpa_pairs.simulate.paper_design import paper_design
from mvpa_pairs.simulate.voxels import simulate_patterns

PEER_VOXELS = 200


def every_pair_of(n_singles: int) -> PairDesign:
    return PairDesign({f"{a}+{b}": (a, b) for a, b in combinations(map(str, range(n_singles)), 2)})


def peer_seconds(patterns: Patterns, design: PairDesign) -> float:
    """Timed on a sample of the voxels."""
    first, second, pair = patterns.mean_over_runs()[np.transpose(pair_places(patterns, design))][..., :PEER_VOXELS]
    predictors = np.stack([np.maximum(first, second), np.minimum(first, second)], axis=-1).swapaxes(0, 1)
    seconds = cpu_seconds(lambda: [LinearRegression().fit(x, y) for x, y in zip(predictors, pair.T, strict=True)])
    return seconds * patterns.n_voxels / len(predictors)


def compare(design: PairDesign, n_runs: int, n_voxels: int) -> dict[str, object]:
    patterns = simulate_patterns(design, "weighted", n_runs=n_runs, n_voxels=n_voxels)
    ours = cpu_seconds(partial(estimate_weights, patterns, design), repeats=1 if n_voxels > 10_000 else 3)
    peer = peer_seconds(patterns, design)
    size = {"singles": len(design.constituents), "pairs": len(design.pairs), "runs": n_runs, "voxels": n_voxels}
    return size | {"ours (s)": ours, "scikit-learn (s)": peer, "ratio": peer / ours}


def group(n_subjects: int, n_voxels: int) -> dict[str, object]:
    """Subjects take turns among four sets of data, to save the time and memory of simulating each."""
    design = paper_design()
    some = [simulate_patterns(design, n_runs=12, n_voxels=n_voxels, seed=seed) for seed in range(4)]
    ours = cpu_seconds(partial(fit_rule, some * (n_subjects // 4), design), repeats=2)
    peer = n_subjects * peer_seconds(some[0], design)
    return {
        "subjects": n_subjects,
        "voxels": n_voxels,
        "ours (s)": ours,
        "scikit-learn (s)": peer,
        "ratio": peer / ours,
    }


def many_pairs(n_singles: int) -> dict[str, object]:
    design = every_pair_of(n_singles)
    rng, shape = np.random.default_rng(0), (len(design.conditions), 60)
    patterns = Patterns(rng.standard_normal(shape) + rng.standard_normal((4, *shape)), design.conditions)
    seconds = cpu_seconds(partial(fit_rule, [patterns], design), repeats=2)
    return {"singles": n_singles, "pairs": len(design.pairs), "ours (s)": seconds, "peak GB so far": peak_memory_gb()}


def memory() -> None:
    """Random numbers stand in for the simulator, which would take more memory than the fit."""
    design = paper_design()
    rng, shape = np.random.default_rng(0), (len(design.conditions), 200_000)
    values = rng.standard_normal((16, *shape))
    values += rng.standard_normal(shape)
    seconds = cpu_seconds(partial(fit_rule, [Patterns(values, design.conditions)], design), repeats=1)
    print(f"\n200,000 voxels in 16 runs: {seconds:.1f} s, and {peak_memory_gb():.2f} GB with the data's 0.51 GB")


def main() -> None:
    paper = paper_design()
    print_table("fit_rule for one subject, 60 voxels and 4 runs, CPU time", [many_pairs(n) for n in (12, 25, 36)])
    memory()
    sizes = [(16, 200), (16, 2_000), (16, 4_000), (32, 2_000)]
    print_table("fit_rule with 12 runs, CPU time", [group(*size) for size in sizes])
    cases = [(paper, 16, n_voxels) for n_voxels in (300, 3_000, 30_000)]
    cases += [(paper, 4, 3_000), (paper, 160, 3_000), (every_pair_of(16), 16, 3_000)]
    print_table("One subject's own weights, CPU time", [compare(*case) for case in cases])
    shown = np.ones((16, len(paper.conditions)), bool)
    print_table(
        "Recovery matrix for 9 subjects, CPU time",
        [
            {"voxels": n, "ours (s)": cpu_seconds(partial(recovery_matrix, paper, shown, n, 0.8, 9), repeats=1)}
            for n in (100, 400, 3_000)
        ],
    )


if __name__ == "__main__":
    main()
