"""How often `fit_rule` is right, in simulated studies with real noise. Each figure is from independent studies.

Unless a row says otherwise, a study has the paper's design, 16 subjects, 12 runs and 200 voxels.

python -m analyses.rule_validation [PART ...] [--studies 100] [--seed 10000]
"""

import argparse
import zlib
from collections.abc import Callable, Iterator, Sequence
from itertools import combinations, permutations
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import mvpa_pairs as mp
from analyses.real_noise import RULES, Truth, study
from mvpa_pairs.combination.corrected.moments import measure_moments
from mvpa_pairs.combination.corrected.pseudo_values import FEWEST_FOR_GROUP
from mvpa_pairs.combination.corrected.verdict import CANNOT_TELL, IN_PART, NO_RULE_FITS
from mvpa_pairs.compute import one_blas_thread
from mvpa_pairs.space.images import values_in

PAPER = mp.paper_design()
ONE = mp.PairDesign({"ab": ("a", "b")})
SIX = mp.PairDesign({a + b: (a, b) for a, b in combinations("abcd", 2)})
TRIPLES = mp.PairDesign({"".join(three): three for three in combinations("abcde", 3)})
CUED = mp.PairDesign({a + b: {"attended": a, "ignored": b} for a, b in permutations("abcd", 2)})
CENTRAL = mp.PairDesign(SIX.pairs, {name: {"object": name, "position": "centre"} for name in "abcd"})
WITH_CONTROL = mp.PairDesign(PAPER.pairs, PAPER.singles | {"scrambled": {"object": "scrambled"}})
RELIABILITIES = (0.1, 0.2, 0.3, 0.4, 0.6, 0.8)
GAIN_AND_ASYMMETRY = {"average": (1, 0), "sum": (2, 0), "max": (1, 1), "weighted": (0.94, 0.38)}

Rows = Iterator[dict[str, Any]]
Fits = Sequence[mp.RuleFit]


class Studies(NamedTuple):
    count: int
    seed: int

    def seeds(self, *cell: object) -> list[int]:
        """No two cells of a table share a seed."""
        return [self.seed + (zlib.crc32(repr(cell).encode()) << 20) + number for number in range(self.count)]

    def fits(self, design: mp.PairDesign, truth: Truth | str, reliability: float | None, **settings: Any) -> Fits:
        return self.by_size(design, truth, reliability, [16], **settings)[16]

    def by_size(
        self, design: mp.PairDesign, truth: Truth | str, reliability: float | None, sizes: list[int], **settings: Any
    ) -> dict[int, list[mp.RuleFit]]:
        """The fits of each study's first subjects. Only the smallest groups use the jackknife, which takes time."""
        few = max([size for size in sizes if size < FEWEST_FOR_GROUP], default=0)
        fits: dict[int, list[mp.RuleFit]] = {size: [] for size in sizes}
        planted = {
            key: value
            for key, value in vars(Truth(truth) if isinstance(truth, str) else truth).items()
            if not callable(value)
        }
        for seed in self.seeds(design, planted, reliability):
            subjects = study(design, truth, reliability, max(sizes), seed=seed, **settings)
            moments = [measure_moments(each, design, jackknife=place < few) for place, each in enumerate(subjects)]
            for size in sizes:
                fits[size].append(mp.RuleFit(dict(enumerate(moments[:size])), design))
        return fits


def percent(fits: Fits, holds: Callable[[mp.RuleFit], object]) -> float:
    return 100 * np.mean([bool(holds(fit)) for fit in fits])


def values(fits: Fits, term: str) -> pd.DataFrame:
    """A row for each study that reports the term."""
    return pd.DataFrame([fit.terms.loc[term, ["value", "ci_low", "ci_high"]] for fit in fits], dtype=float).dropna()


def coverage(fits: Fits, term: str, truth: float) -> float:
    return 100 * values(fits, term).eval("ci_low <= @truth <= ci_high").mean()


def tells_apart(fits: Fits, rule: str) -> float:
    """Of the sum and the average, the verdict allows the true one alone."""
    return percent(fits, lambda fit: {"average", "sum"} & set(fit.details.rules) == {rule})


def excludes(fits: Fits, rule: str) -> float:
    return percent(fits, lambda fit: rule not in fit.details.rules)


def by_reliability(studies: Studies) -> Rows:
    """Per cent of studies. Exclusion, coverage and error are for the worst of average, sum, max and .66/.28."""
    for reliability in RELIABILITIES:
        fits = {rule: studies.by_size(PAPER, rule, reliability, [16, 8, 3, 1]) for rule in GAIN_AND_ASYMMETRY}
        for size in (16, 8, 3, 1):
            of = {rule: by_size[size] for rule, by_size in fits.items()}
            row = {
                "reliability": reliability,
                "subjects": size,
                "tells sum from average": min(tells_apart(of[rule], rule) for rule in ("average", "sum")),
                "names the rule alone": np.mean(
                    [percent(of[rule], lambda fit, r=rule: fit.verdict == r) for rule in of]
                ),
                "excludes the rule": max(excludes(of[rule], rule) for rule in of),
                "false bias or misfit": np.mean(
                    [percent(each, lambda fit: states_more(fit, set(), complete=True)) for each in of.values()]
                ),
                "cannot tell": np.mean([percent(each, lambda fit: fit.verdict == CANNOT_TELL) for each in of.values()]),
            }
            for place, term in enumerate(("gain", "asymmetry")):
                truths = {rule: terms[place] for rule, terms in GAIN_AND_ASYMMETRY.items()}
                reported = np.mean([len(values(each, term)) for each in of.values()]) / studies.count
                row[f"{term} given"] = 100 * reported
                if reported > 0.5:
                    errors = [values(of[rule], term).value.mean() - truths[rule] for rule in of]
                    row[f"{term} error"] = max(errors, key=abs)
                    row[f"{term} covered"] = min(coverage(of[rule], term, truths[rule]) for rule in of)
            yield row


def pure_noise(studies: Studies) -> Rows:
    """Per cent of studies with no signal that get "cannot tell"."""
    many = studies._replace(count=3 * studies.count)
    for name, design, settings in (("paper", PAPER, {}), ("one pair", ONE, {"n_runs": 6, "n_voxels": 30})):
        fits = many.by_size(design, "average", 0, [16, 8, 3, 1], **settings)
        shares = {size: percent(each, lambda fit: fit.verdict == CANNOT_TELL) for size, each in fits.items()}
        yield {"design": name, "studies": many.count} | {f"{size} subjects": share for size, share in shares.items()}


def states_more(fit: mp.RuleFit, biases: set[str], complete: bool) -> bool:
    """Whether the verdict names a bias that is not there, or a misfit where the rule is complete."""
    if fit.verdict == CANNOT_TELL:
        return False
    return not set(fit.details.biases) <= biases or (complete and fit.details.outcome in (IN_PART, NO_RULE_FITS))


def rival_truths(studies: Studies) -> Rows:
    """At reliability .7. A false verdict excludes the true rule, or names a bias or misfit that is not there."""
    shown = np.tile(np.isin(WITH_CONTROL.conditions, WITH_CONTROL.single_names), (12, 1))
    shown[::2] = ~shown[0] | (np.array(WITH_CONTROL.conditions) == "scrambled")
    contralateral = Truth(hemisphere_bias=0.4, contralateral_response=1.5)
    favoured = Truth(object_bias={"saw": 0.6}, object_response={"saw": 1.8})
    cases: list[tuple[str, mp.PairDesign, Truth, str, float, dict[str, Any]]] = [
        ("contralateral weighs .7, evokes 1.5", PAPER, contralateral, "hemisphere_bias", 0.4, {"placed": True}),
        ("one object weighs .8, evokes 1.8", PAPER, favoured, "object_bias:saw", 0.6, {}),
        ("the attended object weighs .8", CUED, Truth(role_bias=0.6), "role_bias", 0.6, {}),
        ("the lower position weighs .7", PAPER, Truth(position_bias=-0.4), "position_bias", -0.4, {}),
        ("sum, singles at the centre", CENTRAL, Truth("sum", tuning_kept=0.5), "gain", 2, {}),
        ("sum, pairs' runs at .75", WITH_CONTROL, Truth("sum", pair_run_gain=0.75), "gain", 2, {"shown": shown}),
        (".75/.75 at reliability .55", PAPER, Truth("sub-additive"), "gain", 1.5, {}),
    ]
    for name, design, truth, term, planted, settings in cases:
        fits = studies.fits(design, truth, 0.55 if truth.rule == "sub-additive" else 0.7, **settings)
        biases = {term.partition("_bias")[0]} - {"gain"}
        errors = values(fits, term).value - planted
        yield {
            "truth": name,
            "false": percent(
                fits, lambda fit, t=truth, b=biases: t.rule not in fit.details.rules or states_more(fit, b, True)
            ),
            "term": term,
            "planted": planted,
            "mean error": errors.mean(),
            "within .08": 100 * (errors.abs() <= 0.08).sum() / len(fits),
            "commonest verdict": _commonest(fits),
        }


def _commonest(fits: Fits) -> str:
    counts = pd.Series([fit.verdict for fit in fits]).value_counts(normalize=True)
    return f"{counts.index[0]} ({counts.iloc[0]:.0%})"


def explained(studies: Studies) -> Rows:
    """At reliability .7, where each pair has a pattern of its own. "Flagged" is ", in part" or "no rule fits"."""
    for rule, share in [
        *(("average", share) for share in (1, 0.75, 0.5, 0.25)),
        *((r, s) for r in ("sum", "max") for s in (1, 0.75)),
    ]:
        fits = studies.fits(PAPER, Truth(rule, own_share=1 - share), 0.7)
        found = values(fits, "explained").value

        def is_false(fit: mp.RuleFit, rule: str = rule, share: float = share) -> bool:
            if fit.verdict == NO_RULE_FITS:
                return share >= 0.5
            return rule not in fit.details.rules or states_more(fit, set(), complete=share == 1)

        yield {
            "rule": rule,
            "planted": share,
            "explained": found.mean(),
            "SD": found.std(),
            "covered": coverage(fits, "explained", share),
            "flagged": percent(fits, lambda fit: fit.details.outcome in (IN_PART, NO_RULE_FITS)),
            "false": percent(fits, is_false),
        }


def small_designs(studies: Studies) -> Rows:
    """With Haxby's own tuning, and noise of its real size."""
    for name, design, n_runs, n_voxels in (
        ("one pair", ONE, 6, 30),
        ("6 pairs", SIX, 8, 30),
        ("10 triples", TRIPLES, 8, 100),
    ):
        for rule in ("average", "sum"):
            fits = studies.fits(design, rule, None, n_runs=n_runs, n_voxels=n_voxels, tuning="haxby")
            gain = 1 if rule == "average" else len(next(iter(design.pairs.values())))
            yield {
                "design": f"{name}, {n_runs} runs, {n_voxels} voxels",
                "rule": rule,
                "tells sum from average": tells_apart(fits, rule),
                "excludes the rule": excludes(fits, rule),
                "gain": values(fits, "gain").value.mean(),
                "SD": values(fits, "gain").value.std(),
                "covered": coverage(fits, "gain", gain),
            }


def few_residuals(studies: Studies) -> Rows:
    """A true average at reliability .8, where few pairs and runs leave the jackknife little to go by: per cent."""
    for name, parts, n_runs, n_voxels in (
        ("3 pairs", combinations("abc", 2), 4, 200),
        ("4 triples", combinations("abcd", 3), 6, 100),
    ):
        design = mp.PairDesign({"_".join(singles): singles for singles in parts})
        groups = [study(design, "average", 0.8, 6, n_runs, n_voxels, seed) for seed in studies.seeds(name)]
        moments = [[measure_moments(each, design) for each in subjects] for subjects in groups]
        for size in (1, 3, 6):
            fits = [mp.RuleFit(dict(enumerate(each[:size])), design) for each in moments]
            yield {
                "design": f"{name}, {n_runs} runs, {n_voxels} voxels",
                "subjects": size,
                "gain covered": coverage(fits, "gain", 1),
                "excludes the rule": excludes(fits, "average"),
                "said to differ": percent(fits, lambda fit: fit.details.subjects_differ_in),
            }


def hard_maxima(studies: Studies) -> Rows:
    """A true max, whose asymmetry is 1, where the singles are far from the Gaussian that the instruments assume."""
    for name, truth, settings in (
        ("one object evokes 1.8", Truth("max", object_response={"saw": 1.8}), {}),
        ("contralateral evokes 1.5", Truth("max", contralateral_response=1.5), {"placed": True}),
        ("Haxby's own tuning", Truth("max"), {"tuning": "haxby"}),
        ("mostly the object's tuning", Truth("max"), {"tuning": "objects"}),
    ):
        for reliability in (0.2, 0.4) if settings.get("tuning") == "objects" else (0.4, 0.7):
            fits = studies.fits(PAPER, truth, reliability, **settings)
            asymmetry = values(fits, "asymmetry").value
            yield {
                "singles": name,
                "reliability": reliability,
                "excludes max": excludes(fits, "max"),
                "false bias or misfit": percent(fits, lambda fit: states_more(fit, set(), complete=True)),
                "asymmetry given": 100 * len(asymmetry) / len(fits),
                "asymmetry": asymmetry.mean(),
                "covered": coverage(fits, "asymmetry", 1),
            }


def differing_subjects(studies: Studies) -> Rows:
    """At reliability .7, with a gain of 1.5 that varies between subjects: per cent of studies that say they differ."""
    for sd in (0, 0.15):
        fits = []
        for seed in studies.seeds("differing", sd):
            gains = np.random.default_rng(seed).normal(1.5, sd, 16)
            truths = [Truth(lambda parts, gain=gain: gain * RULES["average"](parts)) for gain in gains]
            subjects = [study(PAPER, truth, 0.7, 1, seed=seed * 16 + place)[0] for place, truth in enumerate(truths)]
            fits.append(mp.fit_rule(subjects, PAPER))
        yield {
            "SD of the gain": sd,
            "in the gain": percent(fits, lambda fit: "gain" in fit.details.subjects_differ_in),
            "in any term": percent(fits, lambda fit: fit.details.subjects_differ_in),
            "mean gain covered": coverage(fits, "gain", 1.5),
        }


def gain_map(studies: Studies) -> Rows:
    """The left half sums and the right averages. Per cent of the 8 mm discs in the slice that lie in one."""
    for reliability in (0.4, 0.7):
        found: dict[str, list[np.ndarray]] = {"sum": [], "average": []}
        for seed in studies.seeds("map", reliability):
            halves = [study(PAPER, rule, reliability, seed=seed, placed=True) for rule in found]
            space = halves[0][0].space
            x = space.coordinates_mm[:, 0]
            subjects = [
                mp.Patterns(np.where(x < 0, left.values, right.values), left.conditions, left.mask_img)
                for left, right in zip(*halves, strict=True)
            ]
            maps = np.array([values_in(space, image) for image in mp.gain_map(subjects, PAPER, radius_mm=8)])
            found["sum"].append(maps[:, x < -8])
            found["average"].append(maps[:, x > 8])
        for (rule, maps_of_rule), truth in zip(found.items(), (2, 1), strict=True):
            gain, low, high = np.hstack(maps_of_rule)
            told = np.isfinite(gain)
            above_half_way = np.array([np.nanmedian(each[0]) > 1.5 for each in maps_of_rule])
            yield {
                "reliability": reliability,
                "region": rule,
                "has a gain": 100 * told.mean(),
                "median gain": np.nanmedian(gain),
                "covered": 100 * np.mean(((low <= truth) & (truth <= high))[told]),
                "excludes the other": 100 * np.mean(low > 1 if rule == "sum" else high < 2),
                "studies with the median on its side of 1.5": 100 * np.mean(above_half_way == (rule == "sum")),
            }


def main(description: str | None, *functions: Callable[[Studies], Rows]) -> None:
    parts = {part.__name__: part for part in functions}
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(parts)}; by default all")
    parser.add_argument("--studies", type=int, default=100, help="for each figure")
    parser.add_argument("--seed", type=int, default=10_000)
    options = parser.parse_args()
    for name in options.parts or parts:
        with one_blas_thread():
            table = pd.DataFrame(parts[name](Studies(options.studies, options.seed)))
        print(f"\n{name} (simulated). {parts[name].__doc__}")
        print(table.to_string(index=False, float_format="{:.3g}".format), flush=True)


if __name__ == "__main__":
    main(
        __doc__,
        by_reliability,
        pure_noise,
        rival_truths,
        explained,
        small_designs,
        few_residuals,
        hard_maxima,
        differing_subjects,
        gain_map,
    )
