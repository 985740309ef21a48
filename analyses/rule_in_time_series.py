"""How often `fit_rule` is right when the truth is planted in real time series, and passes through the GLM.

Each figure is from independent studies. Unless a row says otherwise, a study has the paper's design, 16 subjects, 8
runs of blocks in random orders, 200 voxels, a reliability of .5 and a true sum.

python -m analyses.rule_in_time_series [PART ...] [--studies 100] [--seed 10000]
"""

from collections.abc import Callable, Iterator
from itertools import combinations, product

import numpy as np
from scipy import ndimage, stats

import mvpa_pairs as mp
from analyses.real_noise import Truth, haxby, most_responsive
from analyses.rule_validation import (
    GAIN_AND_ASYMMETRY,
    ONE,
    PAPER,
    Rows,
    Studies,
    coverage,
    excludes,
    main,
    percent,
    states_more,
    values,
)
from analyses.time_series import ORDERS, Protocol, from_betas, scanned_study
from mvpa_pairs.combination.corrected.moments import measure_moments

BLOCKS = Protocol()


def fitted(subjects: list[mp.Patterns], design: mp.PairDesign = PAPER) -> mp.RuleFit:
    return mp.RuleFit(dict(enumerate(measure_moments(each, design, jackknife=False) for each in subjects)), design)


def level() -> np.ndarray:
    """The voxels' mean response to a single."""
    return haxby().tuning.mean(axis=0)[most_responsive(200)[0]]


def orders(studies: Studies) -> Rows:
    """From BOLD and, where the response is exact, from betas alone. The other ROI has a reliability of .8."""
    for timing, order, late_s in product(("blocks", "fast"), ORDERS, (0, 1)):
        protocol, fits = Protocol(order, timing, late_s), {"BOLD": [], "betas": [], "other": []}
        for seed in studies.seeds(protocol):
            (subjects,) = scanned_study(PAPER, ["sum"], protocol, seed=seed)
            fits["BOLD"].append(fitted(subjects))
            if not late_s:
                fits["betas"].append(fitted(from_betas(subjects)))
            if order == "one":
                fits["other"].append(fitted(scanned_study(PAPER, ["sum"], protocol, 0.8, seed=seed + 2**19)[0]))
        row = {"timing": timing, "order": order, "late (s)": late_s}
        for source in ("BOLD", "betas")[: 2 - late_s]:
            row |= {f"{source} gain": values(fits[source], "gain").value.mean()}
            row |= {f"{source} excludes": excludes(fits[source], "sum")}
        if fits["other"]:
            gains = [[fit.by_subject.gain for fit in fits[roi]] for roi in ("BOLD", "other")]
            row["ROIs differ"] = 100 * np.mean(stats.ttest_rel(*gains, axis=1).pvalue < 0.05)
        yield row


def precision(studies: Studies) -> Rows:
    """At reliability .2 with 12 runs, over the average, sum, max and .66/.28."""
    for timing in ("blocks", "fast"):
        fits = {source: {rule: [] for rule in GAIN_AND_ASYMMETRY} for source in ("betas", "BOLD")}
        for seed in studies.seeds("precision", timing):
            drawn = scanned_study(PAPER, list(GAIN_AND_ASYMMETRY), Protocol(timing=timing), 0.2, n_runs=12, seed=seed)
            for rule, subjects in zip(GAIN_AND_ASYMMETRY, drawn, strict=True):
                fits["BOLD"][rule].append(fitted(subjects))
                fits["betas"][rule].append(fitted(from_betas(subjects)))
        for source, of in fits.items():
            row = {"timing": timing, "from": source}
            for place, term in enumerate(("gain", "asymmetry")):
                truths = {rule: terms[place] for rule, terms in GAIN_AND_ASYMMETRY.items()}
                errors = np.concatenate([values(of[rule], term).value - truths[rule] for rule in of])
                row[f"{term} RMSE"], row[f"{term} given"] = (
                    np.sqrt(np.mean(errors**2)),
                    25 * len(errors) / studies.count,
                )
                row[f"{term} covered"] = np.mean([coverage(of[rule], term, truths[rule]) for rule in of])
            yield row | {
                "named alone": np.mean([percent(of[rule], lambda fit, r=rule: fit.verdict == r) for rule in of]),
                "excluded": np.mean([excludes(of[rule], rule) for rule in of]),
                "widened": np.mean([percent(each, is_widened) for each in of.values()]),
            }


def is_widened(fit: mp.RuleFit) -> bool:
    return bool(fit.pooled.scales != (1, 1))


def unseen(studies: Studies) -> Rows:
    """What betas cannot show. "States it" means that the verdict's assumption names the cause."""
    for name, design, rule, words, draw in _cases():
        fits = [fitted(draw(seed), design) for seed in studies.seeds(name)]
        yield {
            "case": name,
            "gain": values(fits, "gain").value.mean(),
            "excludes the truth": excludes(fits, rule),
            "false bias": percent(fits, lambda fit: states_more(fit, {"offset"}, complete=False)),
            "widened": percent(fits, is_widened),
            "states it": percent(fits, lambda fit, words=words: words in fit.details.assumption) if words else np.nan,
        }


def _cases() -> Iterator[tuple[str, mp.PairDesign, str, str, Callable[[int], list[mp.Patterns]]]]:
    def scanned(rule: str, protocol: Protocol) -> Callable[[int], list[mp.Patterns]]:
        return lambda seed: scanned_study(PAPER, [rule], protocol, seed=seed)[0]

    def chosen(seed: int) -> list[mp.Patterns]:
        subjects = from_betas(scanned_study(PAPER, ["sum"], BLOCKS, 0.1, n_voxels=500, seed=seed)[0])
        singles = [each.select(PAPER.single_names).values for each in subjects]
        telling = [each.mean(axis=0).var(axis=0) / each.var(axis=0).mean(axis=0) for each in singles]
        return [each.within(own > np.quantile(own, 0.8)) for each, own in zip(subjects, telling, strict=True)]

    def with_untuned(design: mp.PairDesign, mean: float, sd: float) -> Callable[[int], list[mp.Patterns]]:
        def draw(seed: int) -> list[mp.Patterns]:
            added = np.random.default_rng(seed).normal(mean, sd, (len(design.conditions), 1)) * level()
            subjects = scanned_study(design, ["sum"], BLOCKS, seed=seed)[0]
            return [mp.Patterns(each.values + added, each.conditions, scan=each.scan) for each in subjects]

        return draw

    def shifted(n_shared: int) -> Callable[[int], list[mp.Patterns]]:
        def draw(seed: int) -> list[mp.Patterns]:
            inside = np.asarray(most_responsive(200)[1].dataobj) > 0
            image = np.zeros((*inside.shape, 200))
            image[inside] = np.eye(200)
            moving = ndimage.shift(image, (0.5, 0, 0, 0), order=1)[inside]
            moving /= moving.sum(axis=1, keepdims=True)
            subjects = scanned_study(PAPER, ["sum"], BLOCKS, 0.67, n_runs=12, seed=seed)[0]
            is_pair = np.isin(PAPER.conditions, list(PAPER.pairs))
            for each in subjects:
                each.values[::2] = each.values[::2] @ moving.T
                each.values[1::2, is_pair] = each.values[::2, np.flatnonzero(~is_pair)[::2][n_shared:]] = np.nan
                each.values[::2, np.flatnonzero(~is_pair)[1::2]] = np.nan
            return from_betas(subjects)

        return draw

    longer = Protocol(timing="fast", pairs_last=1.25)
    yield "nothing is wrong", PAPER, "sum", "", scanned("sum", BLOCKS)
    yield "nothing is wrong, max", PAPER, "max", "", scanned("max", BLOCKS)
    yield (
        "one order for all, late, average",
        PAPER,
        "average",
        "carries over",
        scanned("average", Protocol("common", late_s=1)),
    )
    yield (
        "pairs logged 25 % longer",
        PAPER,
        "sum",
        "equally long",
        scanned("sum", Protocol(timing="fast", pairs_logged=1.25)),
    )
    yield (
        "average lasts 25 % longer, response times",
        PAPER,
        "average",
        "response times",
        scanned("average", Protocol(timing="fast", pairs_last=1.25, pairs_answered=1.25)),
    )
    yield "average lasts 25 % longer, no record", PAPER, "average", "lasts no longer", scanned("average", longer)
    yield "voxels chosen on the same runs", PAPER, "sum", "chosen", chosen
    yield "one pair, a response to any display", ONE, "sum", "every display", with_untuned(ONE, 1, 0)
    yield "conditions differ in difficulty", PAPER, "sum", "", with_untuned(PAPER, 0, 0.15)
    yield "half a voxel apart, 3 shared singles", PAPER, "sum", "", shifted(3)
    yield "half a voxel apart, 1 shared single", PAPER, "sum", "in register", shifted(1)


def splits(studies: Studies) -> Rows:
    """Per cent of studies in which each sign is found, and in which the true explanation is left open."""
    own, common = level(), np.sqrt(np.mean(level() ** 4) / np.mean(level() ** 2))
    sums = np.random.default_rng(0).random(len(own)) < 0.5
    rules = {
        "the same weights in every voxel": lambda a, b: 0.75 * (a + b),
        "a mixture of voxels with different rules": lambda a, b: np.where(sums, a + b, np.maximum(a, b)),
        "one ceiling on the BOLD response": lambda a, b: a + b - a * b / (4 * common),
        "a ceiling for each voxel": lambda a, b: a + b - a * b / (4 * own),
        "divisive normalisation": lambda a, b: (a + b - a * b / (3 * own)) / (1 - a * b / (6 * own) ** 2),
        "a power law": lambda a, b: (abs(a) ** (1 / 0.6) + abs(b) ** (1 / 0.6)) ** 0.6,
    }
    truths, fits = [Truth(lambda parts, rule=rule: rule(*parts)) for rule in rules.values()], []
    for seed in studies.seeds("splits"):
        fits.append(list(map(fitted, scanned_study(PAPER, truths, BLOCKS, seed=seed))))
    for name, own_fits in zip(rules, zip(*fits, strict=True), strict=True):
        found = {
            split: 100 * values(own_fits, f"gain_split:{split}").eval("ci_low * ci_high > 0").sum() / studies.count
            for split in ("amplitude", "ratio")
        }
        yield (
            {"truth": name, "gain": values(own_fits, "gain").value.mean()}
            | found
            | {
                "offset": percent(own_fits, lambda fit: "offset" in fit.details.biases),
                "left open": percent(own_fits, lambda fit, name=name: name in fit.details.explanations),
                "others open": np.mean([len(set(fit.details.explanations) - {name}) for fit in own_fits]),
            }
        )


def other_sizes(studies: Studies) -> Rows:
    """Displays of two and four parts with an exponent of .5, and displays of one part, at reliability .7."""
    sized = mp.PairDesign({"".join(some): some for size in (2, 4) for some in combinations("abcde", size)})
    at_once = mp.PairDesign({f"{name}_at_once": [name] for name in "abcd"})

    def scanned(design: mp.PairDesign, rule: Callable) -> Callable[[int], list[mp.Patterns]]:
        return lambda seed: scanned_study(design, [Truth(rule)], BLOCKS, 0.7, seed=seed)[0]

    compressive = scanned(sized, lambda parts: parts.sum(axis=0) / np.sqrt(len(parts)))
    for design, draw, truths in (
        (sized, compressive, {("2_parts", "gain"): 2**0.5, ("4_parts", "gain"): 2, ("all", "exponent"): 0.5}),
        (at_once, scanned(at_once, lambda parts: 0.6 * parts[0]), {("all", "gain"): 0.6}),
    ):
        fits = [fitted(draw(seed), design) for seed in studies.seeds(design)]
        for (name, term), truth in truths.items():
            own = [fit.by_type.get(name, fit) for fit in fits]
            found = values(own, term).value
            yield {"pairs": name, "term": term, "planted": truth, "mean": found.mean(), "SD": found.std()} | {
                "covered": coverage(own, term, truth)
            }


if __name__ == "__main__":
    main(__doc__, orders, precision, unseen, splits, other_sizes)
