"""CPU time of each public function of the analyses, on a small and a large simulated study.

python benchmarks/features.py [small] [large] [--only NAME ...]

The sizes are odd on purpose, and are used by no other benchmark. studies.py times the commands and the readers.
"""

import argparse
from collections.abc import Callable
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd
from timing import cpu_seconds, print_table

import mvpa_pairs as mp
from mvpa_pairs import facespace as fs


class Size(NamedTuple):
    objects: int
    pairs: int
    runs: int
    voxels: int
    subjects: int


SIZES = {"small": Size(3, 4, 5, 130, 7), "large": Size(9, 34, 18, 23_000, 37)}
ROI_VOXELS = 2_300
"""The most that a function for a group's ROI gets."""


def design_of(size: Size) -> mp.PairDesign:
    objects = [f"object{number}" for number in range(size.objects)]
    singles = {f"{name}_{side}": {"object": name, "position": side} for name in objects for side in ("left", "right")}
    by_distance = sorted(combinations(range(size.objects), 2), key=lambda two: two[1] - two[0])
    ordered = [(objects[a], objects[b]) for two in by_distance for a, b in (two, two[::-1])][: size.pairs]
    pairs = {f"{a}_{b}": [f"{a}_left", f"{b}_right"] for a, b in ordered}
    return mp.PairDesign(pairs, singles=singles, pair_types={"first": list(pairs)[: size.pairs // 2]})


class Study:
    """The functions' inputs. Each is made when it is first needed, and is not timed."""

    def __init__(self, size: Size) -> None:
        self.size, self.design, self.rng = size, design_of(size), np.random.default_rng(0)
        self.few_contrasts = self.design.pair_contrasts()[:3]

    def simulate(self, n_voxels: int, seed: int = 0) -> mp.Patterns:
        return mp.simulate_patterns(self.design, n_runs=self.size.runs, n_voxels=n_voxels, reliability=0.5, seed=seed)

    def in_turns(self, items: list) -> list:
        return [items[number % len(items)] for number in range(self.size.subjects)]

    @cached_property
    def patterns(self) -> mp.Patterns:
        return self.simulate(self.size.voxels)

    @cached_property
    def group(self) -> list[mp.Patterns]:
        return self.in_turns([self.simulate(min(self.size.voxels, ROI_VOXELS), seed) for seed in range(7)])

    @cached_property
    def spheres(self) -> mp.Spheres:
        return mp.Spheres(self.patterns.mask_img, 5)

    @cached_property
    def splits(self) -> np.ndarray:
        return mp.split_halves(self.size.runs)

    @cached_property
    def accuracy(self) -> pd.Series:
        return pd.Series(self.rng.uniform(0.4, 0.7, self.patterns.n_voxels))

    @cached_property
    def maps(self) -> list:
        return [self.patterns.to_image(self.rng.permutation(self.accuracy)) for _ in range(self.size.subjects)]

    @cached_property
    def fits(self) -> pd.DataFrame:
        return mp.regress_pairs(self.patterns, self.design)

    @cached_property
    def clusters(self) -> pd.DataFrame:
        return mp.rank_clusters(self.accuracy, self.fits, self.spheres)

    @cached_property
    def models(self) -> dict[str, pd.DataFrame]:
        names, points = self.design.conditions, self.rng.normal(size=(3, len(self.design.conditions)))
        return {f"model{n}": pd.DataFrame(abs(x[:, None] - x), names, names) for n, x in enumerate(points)}

    def of_everyone(self, measure: Callable[[mp.Patterns], pd.DataFrame]) -> pd.DataFrame:
        tables = self.in_turns([measure(each) for each in self.group[:3]])
        return pd.concat(table.assign(subject=str(n), task="view", roi="LOC") for n, table in enumerate(tables))

    @cached_property
    def distances(self) -> pd.DataFrame:
        return self.of_everyone(mp.crossnobis)

    @cached_property
    def generalization(self) -> pd.DataFrame:
        return self.of_everyone(lambda each: mp.generalize(each, self.design))

    @cached_property
    def residuals(self) -> np.ndarray:
        return self.rng.standard_normal((self.size.runs * 170, self.patterns.n_voxels), np.float32)

    @cached_property
    def events(self) -> pd.DataFrame:
        names = self.design.conditions * 3
        return pd.DataFrame({"onset": 10 + 5.0 * np.arange(len(names)), "duration": 2, "condition": names, "rating": 1})


# Each gives the arguments of the function of its name.
ARGUMENTS: dict[str, Callable[[Study], tuple]] = {
    "Spheres": lambda s: (s.patterns.mask_img, 5),
    "decode": lambda s: (s.patterns,),
    "classify": lambda s: (s.patterns, s.patterns.conditions[:8]),
    "classify_spheres": lambda s: (s.patterns, s.spheres, s.patterns.conditions[:8], None, None, "correlation"),
    "cross_decode": lambda s: (s.patterns, s.patterns, s.design.pair_contrasts()),
    "generalize": lambda s: (s.patterns, s.design),
    "permutation_test": lambda s: (s.patterns, s.few_contrasts),
    "permutation_test_of_mean": lambda s: (s.patterns, s.few_contrasts),
    "searchlight": lambda s: (s.patterns, s.few_contrasts),
    "decode_spheres": lambda s: (s.patterns, s.few_contrasts, s.spheres, "leave-one-run-out"),
    "noise_normaliser": lambda s: (s.residuals,),
    "split_halves": lambda s: (s.size.runs,),
    "splits_for": lambda s: (s.patterns.shown,),
    "leave_one_run_out": lambda s: (s.patterns.shown,),
    "reliability": lambda s: (s.patterns, s.design.single_names),
    "noise_ceiling": lambda s: (s.patterns, s.design),
    "fit_rule": lambda s: (s.group, s.design),
    "gain_map": lambda s: (s.group, s.design),
    "estimate_weights": lambda s: (s.patterns, s.design),
    "estimate_weights_by_type": lambda s: (s.patterns, s.design),
    "regress_pairs": lambda s: (s.patterns, s.design),
    "rank_clusters": lambda s: (s.accuracy, s.fits, s.spheres),
    "best_clusters": lambda s: (s.clusters, 20),
    "best_cluster_fits": lambda s: (s.clusters, 20),
    "regress_across_voxels": lambda s: (s.patterns, s.design),
    "weights_by_part": lambda s: (mp.regress_across_voxels(s.patterns, s.design), s.design),
    "constituent_maps": lambda s: (s.patterns, s.design, s.spheres),
    "held_out_weights": lambda s: (s.patterns, s.design, s.splits, s.spheres, list(range(20))),
    "decode_synthetic": lambda s: (s.patterns, s.design, s.splits),
    "crossnobis": lambda s: (s.patterns,),
    "crossnobis_searchlight": lambda s: (s.patterns,),
    "model_searchlight": lambda s: (s.patterns, s.models),
    "compare_models": lambda s: (s.distances, s.models),
    "distance_matrix": lambda s: (s.distances[s.distances.subject == "0"],),
    "group_map": lambda s: (s.maps, 0.5),
    "group_accuracy_map": lambda s: (s.maps,),
    "group_tests": lambda s: ({"generalization": s.generalization}, s.design),
    "prevalence": lambda s: ([0.01] * s.size.subjects,),
    "run_design": lambda s: (s.events, 1.5 * np.arange(4 * len(s.events) + 20)),
    "mean_ratings": lambda s: ([s.events] * s.size.runs,),
    "recovery_matrix": lambda s: (s.design, s.group[0].shown, s.group[0].n_voxels, 0.5, s.size.subjects),
}
OF_ANY_STUDY: dict[str, Callable[[Size], object]] = {
    "simulate_patterns": lambda size: mp.simulate_patterns(design_of(size), n_runs=size.runs, n_voxels=size.voxels),
    "power": lambda size: mp.power(
        design_of(size), subjects=[size.subjects], runs=[size.runs], n_voxels=min(size.voxels, ROI_VOXELS), n_jobs=1
    ),
    "facespace.run_experiment": lambda size: fs.run_experiment("exemplar", "anti_face", n_simulations=size.subjects),
}


def seconds(name: str, study: Study) -> float:
    if name in OF_ANY_STUDY:
        return cpu_seconds(lambda: OF_ANY_STUDY[name](study.size), repeats=1)
    function, arguments = getattr(mp, name), ARGUMENTS[name](study)
    first = cpu_seconds(lambda: function(*arguments), repeats=1)
    # A quick call may have spent its time loading kernels.
    return first if first > 3 else cpu_seconds(lambda: function(*arguments), repeats=1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", nargs="*", default=list(SIZES))
    parser.add_argument("--only", nargs="*", default=[*ARGUMENTS, *OF_ANY_STUDY])
    options = parser.parse_args()
    studies = {name: Study(SIZES[name]) for name in options.sizes}
    rows = [{"function": name} | {size: seconds(name, each) for size, each in studies.items()} for name in options.only]
    print_table(f"CPU seconds for {', '.join(f'{name}: {SIZES[name]}' for name in studies)}", rows)


if __name__ == "__main__":
    main()
