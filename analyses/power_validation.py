"""Check the forecasts of `power` against independent studies in real noise.

python analyses/power_validation.py [forecasts | recovery] [--cases NAME ...] [--seed N]

Each case draws pilots of 8 subjects from `real_noise`, forecasts studies with half, as many and twice their runs, and
compares that with studies of subjects that `real_noise` then makes with the same noise in one run. Those are judged by
their fits alone, with none of the forecast's code. The tuning "shared" has simulated noise in place of the real.
"""

import argparse
from itertools import combinations, permutations
from typing import NamedTuple

import numpy as np
import pandas as pd
import real_noise
from scipy import stats

import mvpa_pairs as mp
from mvpa_pairs.combination.corrected.moments import measure_moments
from mvpa_pairs.planning.pilot import cohort_like, measure_subject
from mvpa_pairs.planning.recovery import recovery_of

N_PILOT, N_SUBJECTS = 8, 16
N_REAL_STUDIES = 200

PAPER = mp.paper_design()
FOUR = mp.PairDesign({a + b: (a, b) for a, b in combinations("abcd", 2)})
FIVE = mp.PairDesign({a + b: (a, b) for a, b in combinations("abcde", 2)})
CUED = mp.PairDesign({a + b: {"attended": a, "ignored": b} for a, b in permutations("abc", 2)})
TRIPLES = mp.PairDesign({"".join(three): three for three in combinations("abcde", 3)})
ONE_PAIR = mp.PairDesign({"person": ("face", "body")})


class Case(NamedTuple):
    design: mp.PairDesign
    rule: str
    reliability: float
    """Of the pilot's runs together."""
    n_runs: int
    n_voxels: int
    tuning: str = "field"
    role_bias: float = 0.0
    outcome: str = "names_rule"
    face_bias: float = 0.0
    """In the second of two ROIs."""
    n_subjects: int = N_SUBJECTS


CASES = {
    "twelve pairs, min": Case(PAPER, "min", 0.2, 6, 60),
    "twelve pairs, sum": Case(PAPER, "sum", 0.3, 6, 100, "objects"),
    "five, sum": Case(FIVE, "sum", 0.45, 6, 80),
    "five, weighted, Haxby's tuning": Case(FIVE, "weighted", 0.5, 6, 80, "haxby"),
    "triples, average": Case(TRIPLES, "average", 0.35, 6, 60),
    "cued, role bias of .1": Case(CUED, "average", 0.3, 6, 60, role_bias=0.1, outcome="finds_effect"),
    "one pair, sum": Case(ONE_PAIR, "sum", 0.1, 6, 15, outcome="tells_sum_from_average"),
    "one pair, two ROIs": Case(ONE_PAIR, "average", 0.85, 6, 120, "haxby", 0, "finds_effect", 0.15, 12),
    "one pair, two ROIs, shared noise": Case(ONE_PAIR, "average", 0.6, 6, 120, "shared", 0, "finds_effect", 0.15, 12),
}
"""The reliabilities are low on purpose, since a forecast of 100 % is easy to get right."""
DEFAULTS = {
    "forecasts": (list(CASES), 200),
    "recovery": (["five, sum"], None),
}
"""Each check's cases, and its number of simulated subjects."""


def subjects_of(case: Case, count: int, n_runs: int, seed: int, face_bias: float = 0) -> list[mp.Patterns]:
    """With the noise of one run as in the pilot."""
    odds = case.reliability / (1 - case.reliability) * n_runs / case.n_runs
    if case.tuning == "shared":
        rngs = np.random.default_rng(seed).spawn(count)
        return [in_shared_noise(rng, n_runs, case.n_voxels, n_runs / odds, face_bias) for rng in rngs]
    truth = real_noise.Truth(case.rule, role_bias=case.role_bias, object_bias={"face": face_bias})
    return real_noise.study(
        case.design, truth, odds / (1 + odds), count, n_runs, case.n_voxels, seed, tuning=case.tuning
    )


def in_shared_noise(rng: np.random.Generator, n_runs: int, n_voxels: int, variance: float, bias: float) -> mp.Patterns:
    """An average in an ROI that prefers faces. Half of the noise is in 20 patterns, and each run has a baseline."""
    face, body = rng.normal([[3], [2]], 1, (2, n_voxels)) + rng.normal(size=n_voxels)
    patterns = rng.normal(0.5, 1, (20, n_voxels)) / 5
    draws = rng.normal(size=(n_runs, 4, 20)) @ patterns + rng.normal(size=(n_runs, 4, n_voxels))
    truth = np.array([face, body, (face + body + bias * (face - body)) / 2])
    return mp.Patterns(truth + np.sqrt(variance / 2) * (draws[:, :3] + draws[:, 3:]), ["face", "body", "person"])


def real_share(case: Case, n_runs: int, n_real: int, seed: int) -> float:
    """In studies that are drawn from `n_real` subjects, or from four times as many where they have one pair."""
    n_real *= 4 if len(case.design.pairs) == 1 else 1
    rois = [
        [
            measure_moments(each, case.design, jackknife=False)
            for each in subjects_of(case, n_real, n_runs, 10**6 * (seed + 1) + 1000 * n_runs + roi, bias)
        ]
        for roi, bias in enumerate([0, case.face_bias] if case.face_bias else [0])
    ]
    rng, right = np.random.default_rng(seed), []
    for _ in range(N_REAL_STUDIES):
        study = rng.choice(n_real, case.n_subjects, replace=False)
        fit, *others = (mp.RuleFit({each: moments[each] for each in study}, case.design) for moments in rois)
        if others:
            biases = (each.by_subject["object_bias:face"] for each in (*others, fit))
            right.append(stats.ttest_rel(*biases, alternative="greater").pvalue < 0.025)
        elif case.outcome == "finds_effect":
            right.append(fit.terms.ci_low["role_bias"] > 0)
        elif case.outcome == "names_rule":
            right.append(fit.verdict == case.rule)
        else:
            right.append("sum" in fit.details.rules and "average" not in fit.details.rules)
    return float(np.mean(right))


def forecast(case: Case, pilot: list[mp.Patterns], **options) -> pd.DataFrame:
    if case.role_bias:
        options |= {"term": "role_bias", "effect": case.role_bias}
    if case.face_bias:
        options |= {"term": "object_bias:face", "effect": case.face_bias, "between": "rois"}
    return mp.power(case.design, pilot, case.rule, n_jobs=1, **options)


def check_forecasts(options: argparse.Namespace) -> None:
    rows = []
    for name in options.cases:
        case = CASES[name]
        runs = [case.n_runs // 2, case.n_runs, 2 * case.n_runs]
        real = np.array([real_share(case, n_runs, options.real, options.seed) for n_runs in runs])
        for seed in range(100 * options.seed, 100 * options.seed + options.pilots):
            pilot, sizes = subjects_of(case, N_PILOT, case.n_runs, seed), {"subjects": case.n_subjects, "runs": runs}
            table = forecast(case, pilot, n_simulated=options.simulated, seed=seed, **sizes)
            share, low, high = (table[case.outcome + end] for end in ("", "_low", "_high"))
            found = {"real": real, "forecast": share, "error": share - real, "absolute": abs(share - real)}
            found |= {"covered": (low <= real) & (real <= high), "width": high - low}
            rows.append((100 * pd.DataFrame(found)).assign(case=name, runs=runs))
        print(name, pd.concat(rows[-options.pilots :]).groupby("runs").mean(numeric_only=True).round(), flush=True)
    by_case = pd.concat(rows).drop(columns="runs").groupby("case", sort=False).mean()
    print(
        "Means over pilots and numbers of runs, in %:", by_case.round().to_string(), by_case.mean().round(1), sep="\n"
    )


def check_recovery(options: argparse.Namespace) -> None:
    """The share that names the true rule alone, for several seeds and then with twice the runs."""
    for name in options.cases:
        case, shares = CASES[name], {}
        for n_runs, seed in [*((case.n_runs, seed) for seed in range(5)), (2 * case.n_runs, 0)]:
            study = subjects_of(case, N_SUBJECTS, n_runs, options.seed)
            cohort = cohort_like([measure_subject(each, case.design) for each in study], case.design)
            table = recovery_of(cohort, N_SUBJECTS, seed).query("method == 'corrected'")
            shares[n_runs, seed] = (table.share * (table.verdict == table.true_rule)).groupby(table.true_rule).sum()
        print(name, pd.DataFrame(shares).rename_axis(columns=["runs", "seed"]).round(2), sep="\n", flush=True)


def main() -> None:
    checks = {"forecasts": check_forecasts, "recovery": check_recovery}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("check", nargs="?", choices=checks, default="forecasts")
    parser.add_argument("--cases", nargs="+", choices=CASES)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--pilots", type=int, default=4)
    parser.add_argument("--real", type=int, default=400)
    parser.add_argument("--simulated", type=int)
    options = parser.parse_args()
    cases, n_simulated = DEFAULTS[options.check]
    options.cases, options.simulated = options.cases or cases, options.simulated or n_simulated
    checks[options.check](options)


if __name__ == "__main__":
    main()
