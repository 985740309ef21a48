"""How often the group tests reject, in simulated studies of 9 subjects with the paper's design.

python analyses/group_validation.py [noise] [equal] [average] [power] [tasks] [--studies N]
"""

import argparse
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from mvpa_pairs.combination.corrected.moments import measure_moments
from mvpa_pairs.combination.published.clusters import best_cluster_fits, rank_clusters
from mvpa_pairs.combination.published.regression import regress_pairs
from mvpa_pairs.combination.published.synthetic import decode_synthetic
from mvpa_pairs.decoding.roi import decode, generalize
from mvpa_pairs.decoding.searchlight import decode_spheres
from mvpa_pairs.decoding.splits import split_halves
from mvpa_pairs.patterns import Patterns
from mvpa_pairs.searchlights.spheres import Spheres
from mvpa_pairs.simulate.paper_design import paper_design
from mvpa_pairs.simulate.voxels import simulate_patterns
from mvpa_pairs.study.analyses.catalogue import group_tests
from mvpa_pairs.study.analyses.rule import (
    PSEUDO_VALUES,
    TASK_WEIGHTS,
    TYPE_WEIGHTS,
    WEIGHT_TESTS,
    each_fit,
    fitted_tables,
)
from mvpa_pairs.study.analyses.searchlight import PUBLISHED_TESTS

DESIGN = paper_design()
KINDS = [DESIGN.kind(*contrast) for contrast in DESIGN.contrasts()]
N_SUBJECTS = 9
SPLITS = split_halves(16, n_splits=10)
ALPHA = 0.05

Analysis = Callable[[Patterns], Iterator[tuple[str, Any]]]


def accuracies(patterns: Patterns) -> Iterator[tuple[str, pd.DataFrame]]:
    yield "decoding", decode(patterns, DESIGN.contrasts(), SPLITS).assign(kind=KINDS)
    yield "generalization", generalize(patterns, DESIGN, SPLITS)
    yield "synthetic", decode_synthetic(patterns, DESIGN, SPLITS)


def responses(patterns: Patterns) -> Iterator[tuple[str, pd.DataFrame]]:
    yield "responses", pd.DataFrame({"condition": patterns.conditions, "beta": patterns.mean_over_runs().mean(axis=1)})


def corrected(patterns: Patterns) -> Iterator[tuple[str, Any]]:
    yield "moments", measure_moments(patterns, DESIGN, jackknife=False)


def uncorrected(patterns: Patterns) -> Iterator[tuple[str, pd.DataFrame]]:
    spheres = Spheres(patterns.mask_img, 5)
    accuracy = decode_spheres(patterns, DESIGN.pair_contrasts(), spheres, SPLITS[:2])
    clusters = rank_clusters(accuracy, regress_pairs(patterns, DESIGN), spheres)
    yield "weights_uncorrected", best_cluster_fits(clusters).reset_index()


def study(number: int, analyses: Sequence[Analysis], tasks: str = "a", **simulation) -> pd.DataFrame:
    """The statistics of one study of one ROI. Every subject and task has voxels and noise of its own."""
    tables, moments, rng = defaultdict(list), defaultdict(dict), np.random.default_rng(number)
    for subject in range(N_SUBJECTS):
        for task in tasks:
            patterns = simulate_patterns(DESIGN, seed=int(rng.integers(2**31)), **simulation)
            for name, table in (result for analyse in analyses for result in analyse(patterns)):
                if name == "moments":
                    moments[task][subject] = table
                else:
                    tables[name].append(table.assign(subject=subject, task=task, roi="roi"))
    for task, subjects in moments.items():
        fits = each_fit(subjects, DESIGN, {"all": subjects}, task=task, roi="roi")
        tables[PSEUDO_VALUES.name].append(fitted_tables(fits)[PSEUDO_VALUES])
    return group_tests({name: pd.concat(parts) for name, parts in tables.items()}, DESIGN).assign(study=number)


def studies(count: int, analyses: Sequence[Analysis], **options) -> pd.DataFrame:
    return pd.concat(Parallel(-1)(delayed(study)(number, analyses, **options) for number in range(count)))


def rejections(stats: pd.DataFrame, by: str) -> pd.DataFrame:
    """Per cent: of tests with p < .05, its standard error over studies, and of families with a corrected p < .05."""
    stats = stats.assign(raw=100 * (stats["p"] < ALPHA), holm=100 * (stats["p_corrected"] < ALPHA))
    by_study = stats.groupby([by, "study"], sort=False)["raw"].mean().groupby(by, sort=False)
    any_corrected = stats.groupby([by, "study", "task"])["holm"].max().groupby(by).mean()
    return pd.DataFrame(
        {"studies": by_study.size(), "p < .05": by_study.mean(), "±": by_study.sem(), "any after Holm": any_corrected}
    ).loc[stats[by].unique()]


def show(title: str, table: pd.DataFrame | pd.Series) -> None:
    print(f"\n{title} (simulated, per cent)\n{table.round(1).to_string()}", flush=True)


def noise(count: int = 200) -> None:
    stats = studies(count, [accuracies], n_voxels=50, reliability=0)
    show(f"Accuracies on pure noise, {count} studies of 50 voxels", rejections(stats, "family"))


def equal(count: int = 100) -> None:
    """At this reliability and size no accuracy is at its ceiling."""
    options = {"tasks": "ab", "rule": "weighted", "n_voxels": 200, "reliability": 0.5}
    stats = studies(count, [accuracies, responses], **options)
    # The kinds of training do differ, so their main effects are no false positives.
    about_tasks_or_types = stats["family"].str.contains("[Tt]ask|type|Factors")
    stats = stats[about_tasks_or_types & ~stats["effect"].str.startswith("training (")]
    table = rejections(stats, "family").drop(columns="any after Holm")
    show(f"Tasks and types of pair that do not differ, {count} studies of 200 voxels at reliability .5", table)


def average(count: int = 200) -> None:
    for reliability in (0.8, 0.5):
        run = partial(studies, rule="average", n_voxels=500, reliability=reliability)
        for family, analysis, n in (
            (WEIGHT_TESTS, corrected, count),
            (PUBLISHED_TESTS, uncorrected, count // 20),
        ):
            stats = run(max(n, 2), [analysis])
            # Under an average the min weight is .5, and a second predictor always raises R².
            stats = stats[(stats["family"] == family) & ~stats["effect"].str.contains("min weight against|R²")]
            table = rejections(stats, "effect").rename(columns={"any after Holm": "after Holm"})
            show(
                f"{family} under a true average, {max(n, 2)} studies of 500 voxels at reliability {reliability}", table
            )


def power(count: int = 200) -> None:
    rules = {"Different": {"familiar_action": (0.85, 0.10), "other": (0.66, 0.28)}, "Equal": (0.66, 0.28)}
    for name, rule in rules.items():
        stats = studies(count, [corrected], rule=rule, n_voxels=500, reliability=0.8)
        stats = stats[stats["family"] == TYPE_WEIGHTS]
        # A study that could not be tested has found nothing.
        found = 100 * stats.loc[stats["p_corrected"] < ALPHA, "study"].nunique() / count
        table = pd.concat([rejections(stats, "effect")["p < .05"], pd.Series({"any of these after Holm": found})])
        show(f"{name} rules for the two types of pair, {count} studies of 500 voxels at reliability .8", table)


def tasks(count: int = 100) -> None:
    stats = studies(count, [corrected], tasks="ab", rule="weighted", n_voxels=200, reliability=0.5)
    table = rejections(stats[stats["family"].isin([TASK_WEIGHTS, TYPE_WEIGHTS])], "family")
    show(f"One rule in both tasks and types of pair, {count} studies of 200 voxels at reliability .5", table)


def main() -> None:
    parts = {part.__name__: part for part in (noise, equal, average, power, tasks)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; all by default")
    parser.add_argument("--studies", type=int)
    options = parser.parse_args()
    if unknown := set(options.parts) - set(parts):
        parser.error(f"there is no part {min(unknown)!r}")
    for name in options.parts or parts:
        parts[name](*([options.studies] if options.studies else []))


if __name__ == "__main__":
    main()
