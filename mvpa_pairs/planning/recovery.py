"""How often each method names each rule, in studies simulated like the user's."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from mvpa_pairs.combination.corrected.pooling import Pooled, pool
from mvpa_pairs.combination.corrected.pseudo_values import FEWEST_FOR_GROUP
from mvpa_pairs.combination.corrected.region import ellipse, squared_radius
from mvpa_pairs.combination.corrected.terms import MAX_WEIGHT, MIN_WEIGHT
from mvpa_pairs.combination.corrected.verdict import Verdict, judge
from mvpa_pairs.combination.published.regression import regress_pairs
from mvpa_pairs.compute import map_processes, usable_cores
from mvpa_pairs.design import PairDesign
from mvpa_pairs.errors import NotEstimable, require_whole
from mvpa_pairs.limits import MAX_RUNS
from mvpa_pairs.patterns import Patterns
from mvpa_pairs.planning.cohort import MOST_VOXELS, Cohort
from mvpa_pairs.planning.pilot import with_pairs_only
from mvpa_pairs.planning.study_batches import StudyBatch, moments_of_variants, share_interval
from mvpa_pairs.planning.typical import typical_cohort
from mvpa_pairs.simulate.choices import RULES, check_number, check_seed, checked_design, checked_shown
from mvpa_pairs.simulate.planted import SubjectRule

CORRECTED, UNCORRECTED = "corrected", "uncorrected"
N_STUDIES = 320
"""The most that are simulated under one rule."""
WIDEST_INTERVAL = 0.25
"""Studies are added until the share that names the true rule alone has no wider an interval."""

_POOL_SIZES = (40, 640)
"""The fewest and the most subjects that are simulated under one rule."""
_MOST_SUBJECTS = 100_000

_Cell = tuple[str, str]
"""A method and the true rule."""


def recovery_matrix(
    design: PairDesign,
    shown: np.ndarray,
    n_voxels: int,
    reliability: float,
    n_subjects: int,
    seed: int = 0,
    n_jobs: int = 1,
    *,
    measured_with_runs: int | None = None,
) -> pd.DataFrame:
    """Count the verdicts of the corrected and of the published method, in studies simulated under each rule.

    The noise is modelled on Haxby et al. (2001). To use the noise of your own data, see `power`.

    Parameters
    ----------
    design : PairDesign
    shown : array of bool [run, condition]
        Which of `design.conditions` each run shows.
    n_voxels : int
        The size of the ROI. One of over 3,000 voxels is simulated with 3,000.
    reliability : float
        The share of true variance in the run-averaged singles.
    n_subjects : int
        In each study.
    seed, n_jobs : int
        The result does not depend on the number of processes.
    measured_with_runs : int, optional
        The number of runs of each single behind `reliability`, if not that of `shown`. Further runs then raise it.

    Returns
    -------
    DataFrame
        `method`, `true_rule`, `verdict`, and the `share` of `n_studies` that gave it, with its 95 % Monte Carlo
        interval from `ci_low` to `ci_high`.

    Examples
    --------
    >>> import mvpa_pairs as mp
    >>> shares = mp.recovery_matrix(mp.paper_design(), np.ones((8, 20), bool), 200, 0.7, 12)  # doctest: +SKIP
    """
    require_whole("n_subjects", n_subjects, 1, _MOST_SUBJECTS)
    require_whole("n_voxels", n_voxels, 1)
    check_number("reliability", reliability, 0, 1)
    check_seed(seed)
    whole = checked_design(design)
    design = with_pairs_only(whole)
    shown = checked_shown(whole, shown)[:, [whole.conditions.index(name) for name in design.conditions]]
    n_runs = 1 / np.mean(1 / shown[:, np.isin(design.conditions, design.single_names)].sum(axis=0))
    if measured_with_runs is not None:
        require_whole("measured_with_runs", measured_with_runs, 1, MAX_RUNS)
        n_runs = measured_with_runs
    of_one_run = reliability / (n_runs - (n_runs - 1) * reliability)
    return recovery_of(typical_cohort(design, shown, min(n_voxels, MOST_VOXELS), of_one_run), n_subjects, seed, n_jobs)


def recovery_of(cohort: Cohort, n_subjects: int, seed: int = 0, n_jobs: int = 1) -> pd.DataFrame:
    """As `recovery_matrix`, for any cohort with its own runs."""
    if len(cohort.design.pairs) < 2:
        raise NotEstimable("With fewer than 2 pairs no rule can be named alone, so there is nothing to recover.")
    if all(len(singles) == 1 for singles in cohort.design.pairs.values()):
        raise NotEstimable("Pairs of one part have no rule of combination, so there is nothing to recover.")
    size = int(np.clip(2 * n_subjects, *_POOL_SIZES))
    batches = [StudyBatch(seed, number, size) for number in range(_POOL_SIZES[1] // size)]
    counts: dict[_Cell, Counter[str]] = {cell: Counter() for cell in product((CORRECTED, UNCORRECTED), RULES)}
    rows: dict[_Cell, list[tuple]] = {}
    # A cell closes once it has enough studies, which is soon if the method names the rule always or never.
    open_cells, at_once = list(counts), usable_cores(n_jobs)
    for start in range(0, len(batches), at_once):
        count = partial(_count_verdicts, cohort, n_subjects, N_STUDIES // len(batches), tuple(open_cells))
        for n_done, found in enumerate(map_processes(count, batches[start : start + at_once], n_jobs), start + 1):
            for cell in tuple(open_cells):
                counts[cell].update(found[cell])
                total = counts[cell].total()
                interval = partial(share_interval, n_studies=total, n_subjects=n_subjects, n_simulated=n_done * size)
                rows[cell] = [(*cell, name, n / total, *interval(n), total) for name, n in counts[cell].most_common()]
                if np.ptp(interval(counts[cell][cell[1]])) <= WIDEST_INTERVAL:
                    open_cells.remove(cell)
        if not open_cells:
            break
    columns = ["method", "true_rule", "verdict", "share", "ci_low", "ci_high", "n_studies"]
    return pd.DataFrame([row for cell in counts for row in rows[cell]], columns=columns)


def _count_verdicts(
    cohort: Cohort, n_subjects: int, n_studies: int, cells: Sequence[_Cell], batch: StudyBatch
) -> dict[_Cell, Counter[str]]:
    """In studies of one batch of subjects, each of whom is tried under every rule that is asked for."""
    design, measured = cohort.design, {cell: list[Any]() for cell in cells}
    corrected = [rule for method, rule in cells if method == CORRECTED]
    # Always the same rule stands for the subject, so that not even rounding depends on which cells are open.
    truths = {rule: SubjectRule.of(rule, design) for rule in ["average", *(rule for _, rule in cells)]}
    for subject in batch.subjects(cohort, cohort.shown):
        patterns = {rule: subject.patterns(truth) for rule, truth in truths.items()}
        variants = [patterns[rule] for rule in corrected]
        moments = iter(moments_of_variants(n_subjects, patterns["average"], variants, design) if variants else ())
        for method, rule in cells:
            measured[method, rule].append(next(moments) if method == CORRECTED else _published(patterns[rule], design))
    verdict_of: dict[str, Callable] = {
        CORRECTED: lambda study: judge(pool(study, design)),
        UNCORRECTED: _judge_published,
    }
    studies = batch.studies(n_subjects, n_studies)
    return {
        cell: Counter(str(verdict_of[cell[0]]([subjects[each] for each in study])) for study in studies)
        for cell, subjects in measured.items()
    }


def _published(patterns: Patterns, design: PairDesign) -> list[float]:
    """The median over voxels of the published regression's max and min weights."""
    try:
        fits = regress_pairs(patterns, design)
    except NotEstimable:
        return [np.nan, np.nan]
    return [fits[MAX_WEIGHT].median(), fits[MIN_WEIGHT].median()]


def _judge_published(weights: list[list[float]]) -> Verdict:
    """By Hotelling's ellipse around the subjects' mean. Of a few subjects, the mean is taken as it is."""
    known = np.array([own for own in weights if np.isfinite(own).all()])
    if 2 * (n := len(known)) <= len(weights):
        return judge(Pooled(len(weights)))
    covariance = np.cov(known.T) / n * squared_radius(2, n - 1) if n >= FEWEST_FOR_GROUP else np.zeros((2, 2))
    return judge(Pooled(n, region=ellipse(known.mean(axis=0), covariance)))
