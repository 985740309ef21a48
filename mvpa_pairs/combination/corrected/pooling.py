"""From subjects' moments to the terms of the rule: pool first, then solve.

A ratio of means has little of the bias of a mean of ratios.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from mvpa_pairs.combination.corrected import region
from mvpa_pairs.combination.corrected.comparability import mean_timing, timing_readings
from mvpa_pairs.combination.corrected.folds import FEWEST_TO_HOLD_OUT_TWO
from mvpa_pairs.combination.corrected.moments import Moments, rule_model, sums_for
from mvpa_pairs.combination.corrected.pseudo_values import Estimate, Sample
from mvpa_pairs.combination.corrected.terms import (
    ACROSS_VOXELS,
    ASYMMETRY,
    ATTENTION_BETA,
    ATTENTION_SIGMA,
    BETWEEN_PAIRS,
    BIAS_OF,
    EXPLAINED,
    EXPONENT,
    GAIN,
    GAIN_IF,
    GAIN_SPLIT,
    HEMISPHERE,
    MAX_WEIGHT,
    MEAN_GAIN,
    MIN_WEIGHT,
    MOST_OBJECTS,
    NOISE_CEILING,
    OBJECT,
    OFFSET,
    RATIO,
    RELATIVE_OFFSET,
    ROLE,
    SPLITS,
    UNCORRECTED,
    VOXEL_MEANS,
    WEIGHT_OF,
    Identification,
    RuleModel,
    Term,
    asymmetry_of_max,
    identify,
)
from mvpa_pairs.combination.rules import NAMED_RULES
from mvpa_pairs.design import PairDesign

LEAST_HEMISPHERE_SHARE = 0.05
LEAST_UNCORRECTED_R2 = 0.5
BIAS_MARGIN = 0.02
OFFSET_MARGIN_PER_ASYMMETRY = 0.1
"""What bias is left is in the stand-in for |h|, so it reaches the offset in proportion to the asymmetry."""

_RIDGE = 1e-10
_OUT_OF_REGISTER_BELOW = 0.9
_LEANING = 0.7
"""The offset is far noisier than the two gains, and has only to show that no asymmetry set them apart."""

_WEAK = "What this term rests on repeats too weakly from run to run."
_NO_SIGNAL = "What tells the singles apart repeats too weakly from run to run."
_TOO_FEW = "Two subjects with two measurements of each condition are too few to show that the singles' tuning repeats."
_NO_ASYMMETRY = (
    "These data cannot separate the weights of the stronger and the weaker part. "
    "That takes at least 2 pairs of different singles, in 3 runs or more."
)
_NO_BASELINE = "Each voxel's mean over the conditions was removed, and this takes the response above a baseline."
STANDARDISED = (
    "Every pattern has the same size across voxels, as after z-scoring, which erases the gain. "
    "The rule takes betas that were not standardised."
)
_NO_RATIO = "The mean response to the singles is not clearly above baseline, so a ratio to it means nothing."


@dataclass
class Pooled:
    """All that the verdict rests on. `region` holds points of the (max, min) plane, or None if any rule is possible."""

    n_subjects: int
    n_parts: int = 2
    used: np.ndarray = field(default_factory=lambda: np.zeros(0, int))
    """The places of the subjects who were pooled."""
    estimates: dict[Term, Estimate] = field(default_factory=dict)
    degrees: float = np.nan
    own_degrees: float = np.nan
    """Those of one subject's jackknife."""
    region: np.ndarray | None = None
    obstacle: str = ""
    """Why there is no region."""
    has_asymmetry: bool = False
    scales: tuple[float, float] = (1.0, 1.0)
    """The true weights may be between these multiples of those reported."""
    is_lower_bound: bool = False
    """Whether the voxels' mean responses and the offset both say that the gain is too low."""
    leading: Mapping[str, str] = field(default_factory=dict)
    """The position and the role whose weight comes first in a bias."""
    ignored_weight: Term | None = None
    by_size: Mapping[int, "Pooled"] = field(default_factory=dict)
    """Where pairs differ in their number of parts, each number has a rule of its own. Only the exponent is of all."""
    explained_of_pairs: Estimate | None = None
    """The share explained, without the singles' products with each other, which a choice of voxels can inflate."""
    sample: Sample | None = None
    noise_free: bool = False
    orders_are_related: bool = False
    timing: tuple[float, float] = (np.nan, np.nan)
    """The pairs' logged duration and their response time, as multiples of the singles'."""
    singles_displaced: bool = False
    separate_runs: bool = False
    run_gain: float = np.nan
    """The gain of the pairs' runs relative to the singles', where shared conditions gave it."""
    alignment_is_measured: bool = False
    out_of_register: bool = False
    confounded: Sequence[str] = ()
    objects_left_out: int = 0
    pairs: Sequence[str] = ()
    part_weights: Mapping[str, np.ndarray] = field(default_factory=dict)
    """For each pair, its parts' weights, if the gain and the biases that they follow from could be corrected."""
    shares: np.ndarray | None = None
    """[subject]: what the gain rises by if one subject's own gain rises by 1."""
    responses: np.ndarray | None = None
    """[subject, pair, observed | predicted]: the ROI's mean response, with the offset left out of the prediction."""

    def reported(self, term: Term) -> Estimate | None:
        estimate = self.estimates.get(term)
        return None if estimate is None or np.isnan(estimate.value) else estimate

    def half_width(self, estimate: Estimate, level: float = 0.95) -> float:
        from scipy.special import stdtrit

        return float(stdtrit(self.degrees, (1 + level) / 2) * estimate.error)

    def interval(self, estimate: Estimate) -> tuple[float, float]:
        half = self.half_width(estimate)
        return estimate.value - half, estimate.value + half

    def offset_beyond_margin(self, level: float) -> float:
        """How far the offset's interval lies beyond its margin, in its own direction. Negative if it does not."""
        offset, asymmetry = self.reported(Term(RELATIVE_OFFSET)), self.reported(Term(ASYMMETRY))
        if not offset or self.singles_displaced:
            return -np.inf
        margin = BIAS_MARGIN + OFFSET_MARGIN_PER_ASYMMETRY * abs(asymmetry.value if asymmetry else 0)
        return abs(offset.value) - self.half_width(offset, level) - margin


def pool(subjects: Sequence[Moments], design: PairDesign, *, for_verdict: bool = True) -> Pooled:
    """The rule of these subjects together. Those with fewer runs than most of them need for their fit are left out.

    The fit and the region, which only a verdict needs, take half of the time.
    """
    shown, of_size = {pair for moments in subjects for pair in moments.pairs}, dict[int, list[str]]()
    for pair, singles in design.pairs.items():
        if pair in shown:
            of_size.setdefault(len(singles), []).append(pair)
    # A display of one part follows no rule, so it has a say only in its own type.
    sizes = sorted(set(of_size) - {1}) or [1]
    by_size = {size: _of_one_size(subjects, design, tuple(of_size[size]), for_verdict) for size in sizes}
    return by_size[sizes[0]] if len(sizes) == 1 else _of_several_sizes(by_size)


def _of_one_size(subjects: Sequence[Moments], design: PairDesign, pairs: tuple[str, ...], for_verdict: bool) -> Pooled:
    n_folds = np.array([np.inf if moments.noise_free else moments.n_folds for moments in subjects])
    needed = next(n for n in (FEWEST_TO_HOLD_OUT_TWO, 2, 1) if np.mean(n_folds >= n) >= 0.5)
    pooled = Pooled(len(subjects), len(design.pairs[pairs[0]]), singles_displaced=design.singles_displaced)
    pooled.used = np.flatnonzero(n_folds >= needed if needed > 1 else n_folds == 1)
    used = [subjects[place] for place in pooled.used.tolist()]
    pooled.noise_free = all(moments.noise_free for moments in used)
    if any(moments.is_standardised for moments in used):
        pooled.obstacle = STANDARDISED
    elif needed == 1:
        _average_own_weights(pooled, subjects, design, pairs)
    elif len(used) > 1 or used[0].has_jackknife or pooled.noise_free:
        _Solution(pooled, used, design, pairs).report(for_verdict)
    else:
        pooled.used = pooled.used[:0]
        pooled.obstacle = (
            f"Telling signal from noise takes at least {FEWEST_TO_HOLD_OUT_TWO} runs of each condition, "
            f"or 2 subjects. These runs make only {used[0].n_folds} sets that each show every condition."
        )
    _allow_for_other_readings(pooled, used)
    return pooled


def _allow_for_other_readings(pooled: Pooled, subjects: Sequence[Moments]) -> None:
    """Widen the region by what betas cannot show."""
    factors, sample, gain = [1.0], pooled.sample, pooled.estimates.get(Term(GAIN))
    if sample is None or gain is None:
        return
    pooled.orders_are_related = any(moments.orders_are_related for moments in subjects)
    pairs = set(pooled.pairs)
    ratios = np.vstack([own.sums["timing"][0, [pair in pairs for pair in own.measured]] for own in subjects])
    pooled.timing = mean_timing(ratios)
    for name, factor in timing_readings(*pooled.timing).items():
        factors.append(factor)
        pooled.estimates[Term(GAIN_IF, name)] = sample.estimate(
            np.zeros(1) if gain.reason else factor * gain.stepped, gain.fit, gain.reason
        )

    mean_gain, offset = pooled.reported(Term(MEAN_GAIN)), pooled.reported(Term(RELATIVE_OFFSET))
    larger = np.ones((1, 2))
    if pooled.singles_displaced:
        larger = np.geomspace((1, 1), 10 * pooled.n_parts, 60)
    elif mean_gain and offset and offset.value > 0 < gain.value and not pooled.noise_free:
        excess = sample.estimate(mean_gain.stepped - gain.stepped, gain.fit)
        if pooled.interval(excess)[0] > 0 and pooled.offset_beyond_margin(_LEANING) > -BIAS_MARGIN:
            # What lowers the gain may shrink the asymmetry with it, or may have made it.
            gains = np.geomspace(1, mean_gain.value / gain.value, 12)
            larger = np.vstack([np.column_stack([gains, share * gains]) for share in np.linspace(1, 0, 5)])
            pooled.is_lower_bound = True
    every = np.multiply.outer(factors, larger).reshape(-1, 2)
    pooled.scales = pooled.scales[0] * every[:, 0].min(), pooled.scales[1] * every[:, 0].max()
    if pooled.region is not None and len(every) > 1:
        pooled.region = region.scaled(pooled.region, plane_of(pooled.n_parts), every[1:])


def _of_several_sizes(by_size: Mapping[int, Pooled]) -> Pooled:
    """The n of gain = kⁿ for k parts (Kay et al., 2013), with more weight for the sizes that tell it better."""
    first, gains = next(iter(by_size.values())), [pooled.reported(Term(GAIN)) for pooled in by_size.values()]
    pooled = Pooled(first.n_subjects, first.n_parts, first.used, degrees=first.degrees, by_size=by_size)
    pooled.pairs = [pair for each in by_size.values() for pair in each.pairs]
    pooled.part_weights = {pair: own for each in by_size.values() for pair, own in each.part_weights.items()}
    if first.sample is None:
        return pooled
    known = (
        [gain for gain in gains if gain and gain.value > 0 and np.shape(gain.stepped) == np.shape(gains[0].stepped)]
        if gains[0]
        else []
    )
    if len(known) < len(gains):
        reason = "The exponent takes a positive gain for each number of parts, from the same subjects."
        pooled.estimates[Term(EXPONENT)] = first.sample.estimate(np.zeros(1), BETWEEN_PAIRS, reason)
        return pooled
    logs = np.log(list(by_size))
    weights = logs**2 / (np.nan_to_num([gain.error / gain.value for gain in known]) ** 2 + _RIDGE)
    exponent = (weights / logs / weights.sum()) @ np.log([gain.stepped for gain in known])
    fit = ACROSS_VOXELS if any(gain.fit == ACROSS_VOXELS for gain in known) else known[0].fit
    pooled.estimates[Term(EXPONENT)] = first.sample.estimate(exponent, fit)
    responses = [each.responses for each in by_size.values() if each.responses is not None]
    pooled.responses = np.concatenate(responses, axis=1) if len(responses) == len(by_size) else None
    return pooled


class _Solution:
    """Solves the pooled equations of subjects who have runs, and fills in `pooled`."""

    def __init__(self, pooled: Pooled, subjects: Sequence[Moments], design: PairDesign, pairs: tuple[str, ...]) -> None:
        self.pooled, self.subjects = pooled, subjects
        self.sample = sample = Sample(sums_for(subjects, design, set(pairs)), pooled.noise_free)
        self.model = model = _model_of(subjects, design, pairs)
        self.n_folds = np.inf if pooled.noise_free else min(moments.n_folds for moments in subjects)
        self.has_baseline = all(moments.has_baseline for moments in subjects)
        self.between, across = sample["between"], sample["across"]
        between = self.between[:, 0]
        fitted = self._columns_to_fit(between[0].real, across[0].real)
        self.known = known = identify(model, fitted, pooled.noise_free)
        _describe(pooled, sample, known)

        self.to_singles_runs, self.to_singles_tuning = self._calibrate()
        self.across_equations = known.across_rows @ _with_scaled_response(across[:, :-1], self.to_singles_runs)
        equations = self._equations(between)
        self.asymmetry_column = equations[:, :, 1]
        self.square, self.response = equations[:, :, :-1] @ known.basis, equations[:, :, -1]
        self.square_with_ridge = self.square + _RIDGE * np.eye(len(known.basis.T))
        self.coefficients = np.linalg.solve(self.square_with_ridge, self.response[..., None])[..., 0] @ known.basis.T
        self.strength = np.linalg.solve(self.square_with_ridge[0].real, self.square)
        of_gain = (known.between_rows + known.across_rows)[0] @ known.basis
        self.no_signal = _TOO_FEW if sample.degrees == 1 and self.n_folds == 2 else _NO_SIGNAL
        self.obstacle = "" if sample.is_strong(self.square[:, 0] @ of_gain) else self.no_signal
        if known.across_rows[0].any() and not self.has_baseline:
            self.obstacle = _NO_BASELINE

    def _equations(self, between: np.ndarray) -> np.ndarray:
        """[deviation, equation, column]"""
        rows = _with_scaled_response(between[:, :-1], self.to_singles_tuning)
        return self.known.between_rows @ rows + self.across_equations

    def report(self, for_verdict: bool) -> None:
        model, known, estimates = self.model, self.known, self.pooled.estimates
        gain, asymmetry = np.eye(len(model.columns))[:2]
        estimates[Term(GAIN)] = self._of_contrast(gain)
        if model.n_parts > 1:
            estimates[Term(ASYMMETRY)] = self._of_contrast(asymmetry, "" if known.curved else _NO_ASYMMETRY)
        if model.n_parts == 2:
            reason = estimates[Term(GAIN)].reason or estimates[Term(ASYMMETRY)].reason
            for name, contrast in ((MAX_WEIGHT, gain + asymmetry), (MIN_WEIGHT, gain - asymmetry)):
                estimates[Term(name)] = self.sample.estimate(
                    self.coefficients @ contrast / 2, known.fit_of(contrast), reason
                )
        estimates |= {term: self._of_contrast(contrast) for term, contrast in known.biases.items()}
        self._add_named_weights()
        self._add_means()
        if not estimates[Term(GAIN)].reason:
            # A subject's gain enters through the gain's column of that subject's equations.
            self.pooled.shares = self.sample.estimate(self.strength[:, 0, 0], "").by_subject / self.sample.n
        self.pooled.obstacle = self.obstacle
        if for_verdict:
            self._add_fit()
            self._add_splits()
            self.pooled.region = None if self.obstacle or model.n_parts == 1 else self._region()

    def _columns_to_fit(self, between: np.ndarray, across: np.ndarray) -> tuple[bool, ...]:
        fitted = np.ones(len(self.model.columns), bool)
        fitted[1] = self.n_folds >= FEWEST_TO_HOLD_OUT_TWO
        objects = np.flatnonzero(self.model.of_owner(OBJECT))
        # The objects that differ most from their partners could mislead most, and the pairs have no say in the choice.
        signal = np.diag(between if between.any() else across)[objects]
        left_out = objects[np.argsort(-signal, kind="stable")[MOST_OBJECTS:]]
        fitted[left_out] = False
        self.pooled.objects_left_out = len(left_out)
        return tuple(fitted)

    def _calibrate(self) -> tuple[np.ndarray, np.ndarray]:
        """Both [deviation]: what brings the pairs' responses, and their differences, to those of the singles' runs."""
        sample, pooled = self.sample, self.pooled
        separate = np.mean([moments.separate_runs for moments in self.subjects])
        pooled.separate_runs = bool(separate)
        of_responses, of_differences = (
            in_single_runs / in_pair_runs
            if separate > 0.5 and sample.is_strong(in_pair_runs) and sample.is_strong(in_single_runs)
            else None
            for in_pair_runs, in_single_runs in sample["calibration"].transpose(1, 2, 0)
        )
        if of_responses is None:
            return (np.ones(len(self.between)),) * 2
        if of_differences is None or not self.model.pairs_vary:
            pooled.run_gain = float(1 / of_responses[0].real)
            return of_responses, of_responses
        pooled.run_gain, pooled.alignment_is_measured = float(1 / of_differences[0].real), True
        pooled.out_of_register = bool((of_responses / of_differences)[0].real < _OUT_OF_REGISTER_BELOW)
        return of_responses, of_differences

    def _of_contrast(self, contrast: np.ndarray, reason: str = "") -> Estimate:
        fit = self.known.fit_of(contrast)
        return self.sample.estimate(self.coefficients @ contrast, fit, reason or self._why_unfit(contrast, fit))

    def _why_unfit(self, contrast: np.ndarray, fit: str) -> str:
        if fit == ACROSS_VOXELS and not self.has_baseline:
            return _NO_BASELINE
        # Differences between pairs need nothing of a gain that is fitted across voxels.
        apart = fit == BETWEEN_PAIRS and self.known.across_rows[0].any()
        if self.obstacle and not (apart and self.sample.is_strong(self.between[:, 0, :-1, :-1] @ contrast @ contrast)):
            return self.no_signal
        direction = contrast @ self.known.basis
        # Where the singles mirror each other, some change of the terms predicts the same. It must not move this one.
        if np.linalg.norm(direction @ self.strength[0].real - direction) >= 1e-3 * np.linalg.norm(direction):
            return "These pairs cannot separate the weights: this term is confounded with others."
        return "" if self.sample.is_strong(self.strength @ direction @ direction / (direction @ direction)) else _WEAK

    def _add_named_weights(self) -> None:
        model, estimates, weights = self.model, self.pooled.estimates, {}
        # The weights follow from the gain and the biases, and need no check of their own where all of those passed.
        all_known = not any(estimates[term].reason for term in [Term(GAIN), *self.known.biases])
        for term, shares in self.known.named_weights.items():
            contrast = model.part_weights @ shares * ~model.of_owner(HEMISPHERE)
            weights[term] = self.coefficients @ contrast
            estimates[term] = self._of_contrast(contrast, estimates[Term(GAIN)].reason)
            if all_known and estimates[term].reason == _WEAK:
                estimates[term] = self.sample.estimate(weights[term], estimates[term].fit)
        _add_attention(self.pooled, self.sample, model, weights)
        if all_known:
            of_parts = model.weights_of_parts(self.coefficients[0].real)
            self.pooled.part_weights = dict(
                zip(model.pairs, np.split(of_parts, model.sizes.cumsum()[:-1]), strict=True)
            )

    def _residual_weights(self, coefficients: np.ndarray, of_response: np.ndarray) -> np.ndarray:
        """[deviation, column]: what turns the columns into the pair minus its prediction."""
        return np.column_stack([-np.broadcast_to(coefficients, self.coefficients.shape), of_response])

    def _add_means(self) -> None:
        sample, estimates, unfit = self.sample, self.pooled.estimates, "" if self.has_baseline else _NO_BASELINE
        gain, to_residual = estimates[Term(GAIN)], self._residual_weights(self.coefficients, self.to_singles_runs)
        relative, means = sample["relative_means"], sample["voxel_means"]
        # The regression across voxels has no intercept, so its gain takes up any offset.
        if gain.fit == BETWEEN_PAIRS:
            reason = unfit or gain.reason or estimates.get(Term(ASYMMETRY), gain).reason
            for name, own in ((OFFSET, sample["means"]), (RELATIVE_OFFSET, relative)):
                estimates[Term(name)] = sample.estimate((own * to_residual).sum(axis=1), BETWEEN_PAIRS, reason)
        for name, own, weak in ((RATIO, relative, _NO_RATIO), (MEAN_GAIN, means, _WEAK)):
            singles = own[:, 0] * self.has_baseline
            estimates[Term(name)] = sample.ratio(own[:, -1] * self.to_singles_runs, singles, VOXEL_MEANS, unfit or weak)

        if not (gain.reason or unfit):
            place_of = {pair: place for place, pair in enumerate(self.model.pairs)}
            self.pooled.responses = np.full((len(self.subjects), len(place_of), 2), np.nan)
            for responses, moments in zip(self.pooled.responses, self.subjects, strict=True):
                by_column = moments.sums["pair_means"][0, [pair in place_of for pair in moments.measured]]
                by_column = by_column * to_residual[0].real
                places = [place_of[pair] for pair in moments.measured if pair in place_of]
                responses[places] = np.column_stack([by_column[:, -1], -by_column[:, :-1].sum(axis=1)])

    def _add_fit(self) -> None:
        """One minus the share of what repeats in the pairs that also repeats in a rule's residuals."""
        sample, estimates, gain = self.sample, self.pooled.estimates, self.pooled.estimates[Term(GAIN)]
        fit = (
            BETWEEN_PAIRS
            if (self.known.curved and self.model.gaps_vary) or gain.fit == BETWEEN_PAIRS
            else ACROSS_VOXELS
        )
        products = sample["between_score" if fit == BETWEEN_PAIRS else "across_score"]
        of_response = self.to_singles_tuning if fit == BETWEEN_PAIRS else self.to_singles_runs
        repeats = products[:, -1, -1] * of_response**2
        # Two stand-ins for |h| can be multiplied only if they share no fold.
        has_square = self.known.curved and self.n_folds >= 4

        def score(coefficients: np.ndarray, reason: str = "", with_pairs: bool = False) -> Estimate:
            weights = self._residual_weights(coefficients, of_response)
            other = weights.copy()
            if with_pairs or (weights[0, 1] and not has_square):
                # At the best weights, the residuals' product with the pairs alone has the same mean.
                other[:, :-1] = 0
            left = np.einsum("di,dij,dj->d", weights, products, other)
            return sample.estimate(left, fit, reason) if reason else sample.ratio(repeats - left, repeats, fit, _WEAK)

        estimates[Term(EXPLAINED)] = score(self.coefficients, gain.reason)
        self.pooled.explained_of_pairs = score(self.coefficients, gain.reason, with_pairs=True)
        for name, rule in NAMED_RULES.items() if self.model.n_parts > 1 else ():
            terms = plane_of(self.model.n_parts).terms(np.array([[rule.max_weight, rule.min_weight]]))[0]
            if has_square or not terms[1]:
                estimates[Term(EXPLAINED, name)] = score(np.pad(terms, (0, len(self.model.columns) - 2)), self.obstacle)
        if fit == BETWEEN_PAIRS:
            repeating, whole = sample["ceiling"].T
            estimates[Term(NOISE_CEILING)] = sample.ratio(repeating, whole, fit, _WEAK)

    def _add_splits(self) -> None:
        """The gain of the upper half of the voxels minus that of the lower, each with terms of its own."""
        gain, basis = self.pooled.estimates[Term(GAIN)], self.known.basis
        for place, split in enumerate(SPLITS[: self.between.shape[1] - 1] if gain.fit == BETWEEN_PAIRS else (), 1):
            upper, reason, gains = self.between[:, place], gain.reason, []
            for half in (upper, self.between[:, 0] - upper):
                equations = self._equations(half)
                square = equations[:, :, :-1] @ basis + _RIDGE * np.eye(len(basis.T))
                gains.append(np.linalg.solve(square, equations[:, :, -1:])[:, 0, 0])
                if not (
                    self.sample.is_strong(half[:, 0, 0])
                    and self.sample.is_strong(np.linalg.inv(square[0].real)[0] @ square[:, :, 0].T)
                ):
                    reason = reason or "In one half of the voxels, the singles repeat too weakly from run to run."
            self.pooled.estimates[Term(GAIN_SPLIT, split)] = self.sample.estimate(gains[0] - gains[1], gain.fit, reason)

    def _region(self) -> np.ndarray:
        """From the equations of the gain and the asymmetry, with the biases partialled out."""
        n_leading, plane = 1 + self.known.curved, plane_of(self.model.n_parts)
        second = self.square[:, :, 1] if self.known.curved else self.asymmetry_column
        equations = np.stack([self.square[:, :, 0], second, self.response], axis=2)
        of_biases = np.linalg.solve(self.square_with_ridge[:, n_leading:, n_leading:], equations[:, n_leading:])
        equations = equations[:, :n_leading] - self.square[:, :n_leading, n_leading:] @ of_biases
        mean, errors = equations[0].real, self.sample.errors(equations)
        if self.known.curved:
            return region.unrejected(mean, errors, self.sample.degrees, plane)
        low, high = region.unrejected_gains(mean[0, ::2], errors[:, 0, ::2], self.sample.degrees)
        return region.without_asymmetry(low, high, mean[0, 1] / (mean[0, 0] or np.inf), plane)


def _with_scaled_response(products: np.ndarray, factor: np.ndarray) -> np.ndarray:
    return np.concatenate([products[..., :-1], products[..., -1:] * factor[:, None, None]], axis=2)


def _average_own_weights(
    pooled: Pooled, subjects: Sequence[Moments], design: PairDesign, wanted: Sequence[str]
) -> None:
    """With no runs there is no estimate of noise, so each subject's least-squares weights are taken as they are."""
    fitted = {}
    for place in pooled.used.tolist():
        moments = subjects[place]
        chosen = np.isin(moments.measured, wanted)
        weights = moments.sums["weights"][:, chosen[moments.model(design).pair_of_part]]
        if weights.size and np.isfinite(weights).all() and moments.has_baseline:
            sums = {"weights": weights, "own_fits": moments.sums["own_fits"][:, chosen]}
            fitted[place] = tuple(pair for pair in moments.measured if pair in wanted), sums
    if not fitted:
        pooled.obstacle = "With one run, the weights take more voxels than a pair has parts, and a response in them."
        if not all(subjects[place].has_baseline for place in pooled.used.tolist()):
            pooled.obstacle = _NO_BASELINE
        pooled.used = pooled.used[:0]
        return
    all_pairs = [pairs for pairs, _ in fitted.values()]
    pairs = max(all_pairs, key=all_pairs.count)
    used = [place for place in fitted if fitted[place][0] == pairs]
    pooled.used, sample = np.array(used), Sample([fitted[place][1] for place in used])
    model = _model_of([subjects[place] for place in used], design, pairs)
    known = identify(model, tuple((np.arange(len(model.columns)) != 1) & ~model.of_owner(HEMISPHERE)))
    _describe(pooled, sample, known)

    weights, (r2, gain_per_asymmetry, by_side) = sample["weights"], sample["own_fits"].mean(axis=1).T
    # Two copies of one single share their weight equally, whatever their roles.
    of_unknowns = known.basis.T @ model.part_weights @ (model.copies / model.copies.sum(axis=0))
    coefficients = weights @ np.linalg.pinv(of_unknowns) @ known.basis.T
    named = {term: weights @ shares for term, shares in known.named_weights.items()}
    values = {Term(GAIN): coefficients[:, 0]} | {
        term: coefficients @ contrast for term, contrast in known.biases.items()
    }
    if by_side[0].real:
        values[Term(BIAS_OF[HEMISPHERE])] = by_side
    pooled.estimates = {term: sample.estimate(value, UNCORRECTED) for term, value in (values | named).items()}
    pooled.shares = np.full(sample.n, 1 / sample.n)
    _add_attention(pooled, sample, model, named)

    if sample.n == 1:
        pooled.obstacle = "With one run of one subject, nothing shows how uncertain the weights are."
    elif r2[0].real < LEAST_UNCORRECTED_R2:
        pooled.obstacle = f"The singles predict only {r2[0].real:.0%} of the pairs, so noise may decide the weights."
    elif model.n_parts > 1:
        # Noise in the singles shrinks a slope by no more than R², which the reverse regression would undo.
        low, high = pooled.interval(pooled.estimates[Term(GAIN)])
        pooled.scales = 1, 1 / r2[0].real
        highest = max(high, high / r2[0].real)
        pooled.region = region.without_asymmetry(low, highest, gain_per_asymmetry[0].real, plane_of(model.n_parts))


def _describe(pooled: Pooled, sample: Sample, known: Identification) -> None:
    model = known.model
    pooled.degrees, pooled.own_degrees = sample.degrees, sample.own_degrees
    pooled.pairs, pooled.sample = model.pairs, sample
    pooled.leading = {owner: levels[0] for owner, levels in model.levels.items() if levels}
    pooled.has_asymmetry, pooled.confounded = known.curved, known.confounded


def _attention_roles(design: PairDesign) -> tuple[Term, Term] | None:
    """The weights of the attended and of the ignored part: of the two roles, the leading one or that of this name."""
    if len(design.role_names) != 2:
        return None
    attended, ignored = sorted(design.role_names, key=lambda role: role != "attended")
    return Term(WEIGHT_OF[ROLE], attended), Term(WEIGHT_OF[ROLE], ignored)


def _add_attention(pooled: Pooled, sample: Sample, model: RuleModel, weights: Mapping[Term, np.ndarray]) -> None:
    """The β and σ of Doostani et al. (2023), whose ignored weight is (1 + σ)/(β + 1 + σ)."""
    roles = _attention_roles(model.design)
    if roles is None or model.n_parts != 2 or not all(map(pooled.reported, roles)):
        return
    pooled.ignored_weight = roles[1]
    attended, ignored, fit = weights[roles[0]], weights[roles[1]], pooled.estimates[roles[1]].fit
    for name, above, below, limit in (
        (ATTENTION_BETA, attended, ignored, "above 0"),
        (ATTENTION_SIGMA, attended + ignored - 1, 1 - ignored, "below 1"),
    ):
        pooled.estimates[Term(name)] = sample.ratio(above, below, fit, f"The ignored weight is not clearly {limit}.")


def _model_of(subjects: Sequence[Moments], design: PairDesign, pairs: tuple[str, ...]) -> RuleModel:
    """An ROI that is nearly all in one hemisphere cannot tell a hemisphere bias from a position bias."""
    sided = np.mean([moments.hemisphere_shares for moments in subjects], axis=0).min() >= LEAST_HEMISPHERE_SHARE
    return rule_model(design, pairs, bool(sided))


def plane_of(n_parts: int) -> region.Plane:
    return region.Plane(n_parts, asymmetry_of_max(n_parts))
