"""Do planned contrasts find a trend and a session × group interaction in the gain, and only those? In real noise.

The parametric study shows three objects and their pairs at three contrasts, which scale the responses to the singles.
The training study shows them before and after training, to two groups. Subjects differ in their gain, and in how it
changes. The rule is pooled and tested as a study does it. Run it with MVPA_PAIRS_TEST_DATA set.
"""

import argparse
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import combinations

import numpy as np
import pandas as pd
from real_noise import Truth, most_responsive, study, true_responses

import mvpa_pairs as mp
from mvpa_pairs.combination.corrected.moments import measure_moments
from mvpa_pairs.sessions import in_session
from mvpa_pairs.stats.between_subjects import Participants
from mvpa_pairs.stats.planned import Comparison, planned_tests
from mvpa_pairs.study.analyses.rule import PSEUDO_VALUES, each_fit, fitted_tables

OBJECTS = ("cup", "key", "pen")
CONTRASTS = {"low": 0.6, "mid": 0.8, "high": 1.0}
"""The response to a single, as a share of that at the highest contrast."""
N_RUNS, N_VOXELS = 8, 200
GAIN_SD, CHANGE_SD = 0.15, 0.05
TREND = {"low": -0.5, "mid": 0, "high": 0.5}


def design_at(levels: Sequence[str]) -> mp.PairDesign:
    types = {at: {f"{a}_{b}_{at}": [f"{a}_{at}", f"{b}_{at}"] for a, b in combinations(OBJECTS, 2)} for at in levels}
    pairs = {name: parts for own in types.values() for name, parts in own.items()}
    return mp.PairDesign(pairs, pair_types=types if len(levels) > 1 else None)


PARAMETRIC, PLAIN = design_at(list(CONTRASTS)), design_at(["high"])


def tuning(rng: np.random.Generator) -> np.ndarray:
    """[object, voxel]"""
    voxels, singles = most_responsive(N_VOXELS)[0], np.isin(PLAIN.conditions, PLAIN.single_names)
    return true_responses(rng, PLAIN, Truth(), "field", voxels, np.ones(N_VOXELS))[singles]


def moments_of(
    rng: np.random.Generator, design: mp.PairDesign, objects: np.ndarray, gains: Mapping[str, float], reliability: float
) -> dict:
    """One subject's scan. `reliability` is that of the singles at the highest contrast."""
    true = {f"{name}_{at}": CONTRASTS[at] * own for name, own in zip(OBJECTS, objects, strict=True) for at in gains}
    for pair, parts in design.pairs.items():
        true[pair] = gains[pair.rpartition("_")[2]] * np.mean([true[part] for part in parts], axis=0)
    [noise] = study(design, "average", 0, 1, N_RUNS, N_VOXELS, int(rng.integers(2**32)))
    wanted = objects.var(axis=0, ddof=1).sum() * (1 - reliability) / reliability
    scale = np.sqrt(wanted * N_RUNS / noise.values.var(axis=1, ddof=1).mean(axis=0).sum())
    values = np.array([true[name] for name in design.conditions]) + scale * noise.values
    return measure_moments(mp.Patterns(values, design.conditions), design)


def pseudo_values(moments: Mapping[str, dict], design: mp.PairDesign, group: str = "all", session: str = "") -> list:
    fits = each_fit(moments, design, {group: moments}, task=in_session("view", session), roi="LOC")
    return [fitted_tables(fits)[PSEUDO_VALUES]]


def parametric(gains: Sequence[float], reliability: float, rng: np.random.Generator) -> tuple[pd.DataFrame, ...]:
    moments = {}
    for subject in map(str, range(16)):
        own = dict(zip(CONTRASTS, rng.normal(np.add(gains, rng.normal(0, GAIN_SD)), CHANGE_SD), strict=True))
        moments[subject] = moments_of(rng, PARAMETRIC, tuning(rng), own, reliability)
    gain = partial(Comparison, ["gain"], ["view"], ["LOC"])
    tests = {"trend": gain(TREND), "F test": gain(list(CONTRASTS))}
    stats, cells = planned_tests(pd.concat(pseudo_values(moments, PARAMETRIC)), tests)
    return stats, cells.assign(truth=cells.pair_type.map(dict(zip(CONTRASTS, gains, strict=True))))


def training(changes: Mapping[str, float], reliability: float, rng: np.random.Generator) -> tuple[pd.DataFrame, ...]:
    people = pd.DataFrame({"group": list(changes) * 12}).rename(index=str)
    scores, truths = [], {}
    for group, members in Participants(people, "group").groups.items():
        brains = {subject: (tuning(rng), rng.normal(0, GAIN_SD)) for subject in members}
        for session, gain in (("pre", 1.2), ("post", 1.2 + changes[group])):
            moments = {
                subject: moments_of(rng, PLAIN, objects, {"high": rng.normal(gain + own, CHANGE_SD)}, reliability)
                for subject, (objects, own) in brains.items()
            }
            scores += pseudo_values(moments, PLAIN, group, session)
            truths[in_session("view", session), group] = gain
    test = Comparison(["gain"], ["view"], ["LOC"], group=list(changes), session=["post", "pre"])
    stats, cells = planned_tests(pd.concat(scores), {"interaction": test}, Participants(people, "group"))
    return stats, cells.assign(truth=[truths[cell] for cell in zip(cells.task, cells.group, strict=True)])


CASES: dict[str, tuple[Callable[..., tuple[pd.DataFrame, ...]], float]] = {
    "gains of 1.7, 1.35 and 1": (partial(parametric, (1.7, 1.35, 1.0)), -0.35),
    "a gain of 1.35 at every contrast": (partial(parametric, (1.35, 1.35, 1.35)), 0),
    "the trained gain .4, controls .1": (partial(training, {"trained": 0.4, "control": 0.1}), 0.3),
    "both groups gain .2": (partial(training, {"trained": 0.2, "control": 0.2}), 0),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=400)
    parser.add_argument("--reliability", type=float, default=0.5)
    options = parser.parse_args()
    print("| Truth | Test | Planted | Mean estimate | p < .05, % | Coverage, % | Of the cells, % | Not tested |")
    print("|---|---|---|---|---|---|---|---|")
    for number, (name, (simulate, planted)) in enumerate(CASES.items()):
        studies = [simulate(options.reliability, np.random.default_rng([number, n])) for n in range(options.studies)]
        stats, cells = map(pd.concat, zip(*studies, strict=True))
        holds = cells.truth.between(cells.ci_low, cells.ci_high)
        of_cells = 100 * holds.groupby([cells[key] for key in ("task", "pair_type", "group")]).mean()
        for test, rows in stats.dropna(subset="p").groupby("effect", sort=False):
            covered = 100 * ((rows.ci_low <= planted) & (planted <= rows.ci_high)).mean()
            found = f"{100 * (rows.p < 0.05).mean():.1f}"
            shown = [f"{planted:g}", f"{rows.estimate.mean():.3f}", found, f"{covered:.1f}"]
            shown = ["", "", found, ""] if rows.estimate.isna().all() else shown
            ends = f"{of_cells.min():.1f} to {of_cells.max():.1f}"
            print(f"| {name} | {test} | {' | '.join(shown)} | {ends} | {options.studies - len(rows)} |", flush=True)


if __name__ == "__main__":
    main()
