"""Check the forecasts of `power` against independent studies in real noise.

python analyses/power_validation.py [forecasts | seeds | recovery] [--cases NAME ...] [--seed N]

Each case draws pilots of 8 subjects from `real_noise`, forecasts studies of 16 with half, as many and twice their runs,
and compares that with studies that `real_noise` then makes with the same noise in one run. Those are judged by their
verdicts alone, with none of the forecast's code. The model of a pilot was developed on the cases in `DEVELOPMENT` only.
"""

import argparse
from itertools import combinations, permutations
from typing import NamedTuple

import numpy as np
import pandas as pd
import real_noise

import mvpa_pairs as mp
from mvpa_pairs.combination.corrected.moments import measure_moments
from mvpa_pairs.planning.pilot import cohort_like, measure_subject
from mvpa_pairs.planning.recovery import recovery_of

N_PILOT, N_SUBJECTS = 8, 16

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


DEVELOPMENT = {
    "paper, average": Case(PAPER, "average", 0.3, 12, 200),
    "four, average, Haxby's tuning": Case(FOUR, "average", 0.65, 8, 200, "haxby"),
    "four, max": Case(FOUR, "max", 0.65, 6, 100),
}
HELD_OUT = {
    "five, sum": Case(FIVE, "sum", 0.45, 6, 80),
    "five, weighted, Haxby's tuning": Case(FIVE, "weighted", 0.5, 6, 80, "haxby"),
    "cued, role bias of .1": Case(CUED, "average", 0.3, 6, 60, role_bias=0.1, outcome="finds_effect"),
    "one pair, sum": Case(ONE_PAIR, "sum", 0.1, 6, 15, outcome="tells_sum_from_average"),
    "triples, average": Case(TRIPLES, "average", 0.35, 6, 60),
    "paper, min": Case(PAPER, "min", 0.3, 6, 60),
}
"""The reliabilities are low on purpose, since a forecast of 100 % is easy to get right."""
CASES = DEVELOPMENT | HELD_OUT
DEFAULTS = {
    "forecasts": (list(HELD_OUT), 300),
    "seeds": (["five, sum", "cued, role bias of .1", "triples, average"], 200),
    "recovery": (["five, sum"], None),
}
"""Each check's cases, and its number of simulated subjects."""


def subjects_of(case: Case, count: int, n_runs: int, seed: int) -> list[mp.Patterns]:
    """With the noise of one run as in the pilot."""
    odds = case.reliability / (1 - case.reliability) * n_runs / case.n_runs
    truth = real_noise.Truth(case.rule, role_bias=case.role_bias)
    return real_noise.study(
        case.design, truth, odds / (1 + odds), count, n_runs, case.n_voxels, seed, tuning=case.tuning
    )


def real_share(case: Case, n_runs: int, n_studies: int, seed: int) -> float:
    right = []
    for study in range(n_studies):
        subjects = subjects_of(case, N_SUBJECTS, n_runs, 10**6 * (seed + 1) + 1000 * n_runs + study)
        moments = [measure_moments(each, case.design, jackknife=False)["all"] for each in subjects]
        fit = mp.RuleFit(dict(enumerate(moments)), case.design)
        if case.outcome == "finds_effect":
            right.append(fit.terms.ci_low["role_bias"] > 0)
        elif case.outcome == "names_rule":
            right.append(fit.verdict == case.rule)
        else:
            right.append("sum" in fit.details.rules and "average" not in fit.details.rules)
    return float(np.mean(right))


def forecast(case: Case, pilot: list[mp.Patterns], **options) -> pd.DataFrame:
    effect = {"term": "role_bias", "effect": case.role_bias} if case.role_bias else {}
    return mp.power(case.design, pilot, case.rule, **effect, **options)


def check_forecasts(options: argparse.Namespace) -> None:
    errors = []
    for name in options.cases:
        case = CASES[name]
        runs = [case.n_runs // 2, case.n_runs, 2 * case.n_runs]
        real = np.array([real_share(case, n_runs, options.studies, options.seed) for n_runs in runs])
        forecasts = []
        for seed in range(100 * options.seed, 100 * options.seed + options.pilots):
            pilot = subjects_of(case, N_PILOT, case.n_runs, seed)
            table = forecast(case, pilot, subjects=N_SUBJECTS, runs=runs, n_simulated=options.simulated, seed=seed)
            forecasts.append(table[case.outcome].to_numpy())
        errors.append(100 * (np.array(forecasts) - real))
        print(f"{name}: runs {runs}, real {real.round(2)}, forecasts", *np.round(forecasts, 2), flush=True)
    print("At half, as many and twice the runs:")
    print("  mean error", np.mean(errors, axis=(0, 1)).round(1))
    print("  mean absolute error", np.abs(errors).mean(axis=(0, 1)).round(1))


def check_seeds(options: argparse.Namespace) -> None:
    """How often an interval holds the mean of the other seeds, and how often two seeds' intervals overlap."""
    covered, overlapping = [], []
    for name in options.cases:
        case = CASES[name]
        pilot = subjects_of(case, N_PILOT, case.n_runs, options.seed)
        sizes = {"subjects": [10, 16, 24], "runs": case.n_runs, "n_simulated": options.simulated}
        columns = [case.outcome + end for end in ("", "_low", "_high")]
        share, low, high = np.array([forecast(case, pilot, seed=seed, **sizes)[columns] for seed in range(6)]).T
        others = (share.sum(axis=1, keepdims=True) - share) / 5
        covered.extend(((low <= others) & (others <= high)).ravel())
        overlapping.extend(
            each for a, b in combinations(range(6), 2) for each in (low[:, a] <= high[:, b]) & (low[:, b] <= high[:, a])
        )
        print(f"{name}: mean {share.mean(axis=1).round(2)}, SD {share.std(axis=1, ddof=1).round(3)},", end=" ")
        print(f"half-width {((high - low).mean(axis=1) / 2).round(3)}", flush=True)
    print(f"Covered: {sum(covered)} of {len(covered)}. Overlapping: {sum(overlapping)} of {len(overlapping)}.")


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
    checks = {"forecasts": check_forecasts, "seeds": check_seeds, "recovery": check_recovery}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("check", nargs="?", choices=checks, default="forecasts")
    parser.add_argument("--cases", nargs="+", choices=CASES)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--pilots", type=int, default=2)
    parser.add_argument("--studies", type=int, default=50)
    parser.add_argument("--simulated", type=int)
    options = parser.parse_args()
    cases, n_simulated = DEFAULTS[options.check]
    options.cases, options.simulated = options.cases or cases, options.simulated or n_simulated
    checks[options.check](options)


if __name__ == "__main__":
    main()
