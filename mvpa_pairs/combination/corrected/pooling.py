"""From subjects' moments to the terms of the rule: pool first, then solve.

A ratio of means has little of the bias of a mean of ratios.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from mvpa_pairs.combination.corrected import region
from mvpa_pairs.combination.corrected.moments import (
    FEWEST_FOLDS_FOR_ASYMMETRY,
    FEWEST_FOLDS_FOR_JACKKNIFE,
    Moments,
    rule_model,
)
from mvpa_pairs.combination.corrected.pseudo_values import FEWEST_FOR_GROUP, Estimate, Sample
from mvpa_pairs.combination.corrected.terms import (
    ACROSS_VOXELS,
    ASYMMETRY,
    ATTENTION_BETA,
    ATTENTION_SIGMA,
    BETWEEN_PAIRS,
    BIAS_OF,
    EXPLAINED,
    GAIN,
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

_RIDGE = 1e-10

_WEAK = "What this term rests on repeats too weakly from run to run."
_NO_SIGNAL = "What tells the singles apart repeats too weakly from run to run."
_NO_ASYMMETRY = (
    "These data cannot separate the weights of the stronger and the weaker part. "
    "That takes at least 2 pairs of different singles, in 3 runs or more."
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
    most_shrinkage: float = 1.0
    """The true weights may be this many times those reported."""
    leading: Mapping[str, str] = field(default_factory=dict)
    """The position and the role whose weight comes first in a bias."""
    ignored_weight: Term | None = None
    mixed_sizes: bool = False
    singles_displaced: bool = False
    separate_runs: bool = False
    run_gain: float = np.nan
    """The gain of the pairs' runs relative to the singles', where shared conditions gave it."""
    confounded: Sequence[str] = ()
    objects_left_out: int = 0
    pairs: Sequence[str] = ()
    part_weights: Mapping[str, np.ndarray] = field(default_factory=dict)
    """For each pair, its parts' weights, if the gain and the biases that they follow from could be corrected."""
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


def pool(subjects: Sequence[Moments], design: PairDesign, *, for_verdict: bool = True) -> Pooled:
    """The rule of these subjects together. Those with fewer runs than most of them need for their fit are left out.

    The fit and the region, which only a verdict needs, take half of the time.
    """
    n_folds = np.array([moments.n_folds for moments in subjects])
    needed = next(n for n in (FEWEST_FOLDS_FOR_ASYMMETRY, 2, 1) if np.mean(n_folds >= n) >= 0.5)
    used = np.flatnonzero(n_folds >= needed if needed > 1 else n_folds == 1)
    pooled = Pooled(len(subjects), min(map(len, design.pairs.values())), singles_displaced=design.singles_displaced)
    if needed > 1 and len(used) < FEWEST_FOR_GROUP:
        used = np.flatnonzero([len(moments.sums.get("between", ())) > 1 for moments in subjects])
    pooled.used = used
    if needed == 1:
        _average_own_weights(pooled, subjects, design)
    elif len(used):
        _Solution(pooled, [subjects[place] for place in used.tolist()], design).report(for_verdict)
    else:
        pooled.obstacle = (
            f"Telling signal from noise takes at least {FEWEST_FOLDS_FOR_JACKKNIFE} runs of each condition, "
            f"or {FEWEST_FOR_GROUP} subjects, but some condition is in {n_folds.max()}."
        )
    if pooled.region is not None and design.singles_displaced:
        pooled.most_shrinkage = np.inf
        pooled.region = region.scaled_up(pooled.region, plane_of(pooled.n_parts))
    return pooled


class _Solution:
    """Solves the pooled equations of subjects who have runs, and fills in `pooled`."""

    def __init__(self, pooled: Pooled, subjects: Sequence[Moments], design: PairDesign) -> None:
        self.pooled, self.subjects = pooled, subjects
        self.sample = sample = Sample([moments.sums for moments in subjects])
        self.model = model = _model_of(subjects, design, {pair for moments in subjects for pair in moments.pairs})
        self.n_folds = min(moments.n_folds for moments in subjects)
        between, across = sample["between"], sample["across"]
        self.known = known = identify(model, self._columns_to_fit(between[0].real, across[0].real))
        _describe(pooled, sample, known)

        self.to_singles_runs = self._calibrate()
        equations = known.between_rows @ between + known.across_rows @ across
        self.asymmetry_column = equations[:, :, 1]
        self.square = equations[:, :, :-2] @ known.basis
        self.response = equations[:, :, -1] * self.to_singles_runs[:, None] - equations[:, :, -2]
        self.square_with_ridge = self.square + _RIDGE * np.eye(len(known.basis.T))
        self.coefficients = np.linalg.solve(self.square_with_ridge, self.response[..., None])[..., 0] @ known.basis.T
        self.strength = np.linalg.solve(self.square_with_ridge[0].real, self.square)
        of_gain = (known.between_rows + known.across_rows)[0] @ known.basis
        self.has_signal = sample.is_strong(self.square[:, 0] @ of_gain)

    def report(self, for_verdict: bool) -> None:
        model, known, estimates = self.model, self.known, self.pooled.estimates
        gain, asymmetry = np.eye(len(model.columns))[:2]
        estimates[Term(GAIN)] = self._of_contrast(gain)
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
        if not self.has_signal:
            self.pooled.obstacle = _NO_SIGNAL
        if for_verdict:
            self._add_fit()
            self.pooled.region = self._region() if self.has_signal else None

    def _columns_to_fit(self, between: np.ndarray, across: np.ndarray) -> tuple[bool, ...]:
        fitted = np.ones(len(self.model.columns), bool)
        fitted[1] = self.n_folds >= FEWEST_FOLDS_FOR_ASYMMETRY
        objects = np.flatnonzero(self.model.of_owner(OBJECT))
        # The objects that differ most from their partners could mislead most, and the pairs have no say in the choice.
        signal = np.diag(between if between.any() else across)[objects]
        left_out = objects[np.argsort(-signal, kind="stable")[MOST_OBJECTS:]]
        fitted[left_out] = False
        self.pooled.objects_left_out = len(left_out)
        return tuple(fitted)

    def _calibrate(self) -> np.ndarray:
        """[deviation]: the factor that brings the pairs to the gain of the singles' runs."""
        in_pair_runs, in_single_runs = self.sample["calibration"].T
        separate = np.mean([moments.separate_runs for moments in self.subjects])
        self.pooled.separate_runs = bool(separate)
        if not (separate > 0.5 and self.sample.is_strong(in_pair_runs) and self.sample.is_strong(in_single_runs)):
            return np.ones_like(in_pair_runs)
        self.pooled.run_gain = float((in_pair_runs / in_single_runs)[0].real)
        return in_single_runs / in_pair_runs

    def _of_contrast(self, contrast: np.ndarray, reason: str = "", constant: float = 0) -> Estimate:
        return self.sample.estimate(
            self.coefficients @ contrast + constant, self.known.fit_of(contrast), reason or self._why_unfit(contrast)
        )

    def _why_unfit(self, contrast: np.ndarray) -> str:
        if not self.has_signal:
            return _NO_SIGNAL
        direction = contrast @ self.known.basis
        strength = self.strength @ direction @ direction / (direction @ direction or np.inf)
        if strength[0].real < 0.999:
            return "These pairs cannot separate the weights: this term is confounded with others."
        return "" if self.sample.is_strong(strength) else _WEAK

    def _add_named_weights(self) -> None:
        model, estimates, weights = self.model, self.pooled.estimates, {}
        for term, shares in self.known.named_weights.items():
            contrast = model.part_weights[:-1] @ shares * ~model.of_owner(HEMISPHERE)
            constant = model.part_weights[-1] @ shares
            estimates[term] = self._of_contrast(contrast, estimates[Term(GAIN)].reason, constant)
            weights[term] = self.coefficients @ contrast + constant
        _add_attention(self.pooled, self.sample, model, weights)
        if not any(estimates[term].reason for term in [Term(GAIN), *self.known.biases]):
            of_parts = model.weights_of_parts(self.coefficients[0].real)
            self.pooled.part_weights = dict(
                zip(model.pairs, np.split(of_parts, model.sizes.cumsum()[:-1]), strict=True)
            )

    def _residual_weights(self, coefficients: np.ndarray) -> np.ndarray:
        """[deviation, column]: what turns the columns into the pair minus its prediction."""
        n = len(self.to_singles_runs)
        return np.column_stack(
            [-np.broadcast_to(coefficients, (n, len(self.model.columns))), -np.ones(n), self.to_singles_runs]
        )

    def _add_means(self) -> None:
        sample, estimates = self.sample, self.pooled.estimates
        gain, to_residual = estimates[Term(GAIN)], self._residual_weights(self.coefficients)
        relative = sample["relative_means"]
        # The regression across voxels has no intercept, so its gain takes up any offset.
        if gain.fit == BETWEEN_PAIRS:
            reason = gain.reason or estimates[Term(ASYMMETRY)].reason
            for name, means in ((OFFSET, sample["means"]), (RELATIVE_OFFSET, relative)):
                estimates[Term(name)] = sample.estimate((means * to_residual).sum(axis=1), BETWEEN_PAIRS, reason)
        singles, pairs = relative[:, 0] + relative[:, -2], relative[:, -1] * self.to_singles_runs
        estimates[Term(RATIO)] = sample.ratio(pairs, singles, VOXEL_MEANS, _NO_RATIO)
        means = sample["voxel_means"]
        pairs = means[:, -1] * self.to_singles_runs - means[:, -2]
        estimates[Term(MEAN_GAIN)] = sample.ratio(pairs, means[:, 0], VOXEL_MEANS, _WEAK)

        if not gain.reason:
            self.pooled.responses = np.full((len(self.subjects), len(self.model.pairs), 2), np.nan)
            for responses, moments in zip(self.pooled.responses, self.subjects, strict=True):
                by_column = moments.sums["pair_means"][0] * to_residual[0].real
                places = [self.model.pairs.index(pair) for pair in moments.pairs]
                responses[places] = np.column_stack([by_column[:, -1], -by_column[:, :-1].sum(axis=1)])

    def _add_fit(self) -> None:
        """One minus the share of what repeats in the pairs that also repeats in a rule's residuals."""
        sample, estimates, gain = self.sample, self.pooled.estimates, self.pooled.estimates[Term(GAIN)]
        fit = BETWEEN_PAIRS if self.known.curved or gain.fit == BETWEEN_PAIRS else ACROSS_VOXELS
        products = sample["between_score" if fit == BETWEEN_PAIRS else "across_score"]
        repeats = products[:, -1, -1] * self.to_singles_runs**2
        # Two stand-ins for |h| can be multiplied only if they share no fold.
        has_square = self.known.curved and self.n_folds >= 4

        def score(coefficients: np.ndarray, reason: str = "") -> Estimate:
            weights = self._residual_weights(coefficients)
            other = weights.copy()
            if weights[0, 1] and not has_square:
                # At the best weights, the residuals' product with the pairs alone has the same mean.
                other[:, :-1] = 0
            left = np.einsum("di,dij,dj->d", weights, products, other)
            return sample.estimate(left, fit, reason) if reason else sample.ratio(repeats - left, repeats, fit, _WEAK)

        estimates[Term(EXPLAINED)] = score(self.coefficients, gain.reason)
        for name, rule in NAMED_RULES.items():
            terms = plane_of(self.model.n_parts).terms(np.array([[rule.max_weight, rule.min_weight]]))[0]
            if has_square or not terms[1]:
                coefficients = np.pad(terms, (0, len(self.model.columns) - 2))
                estimates[Term(EXPLAINED, name)] = score(coefficients, "" if self.has_signal else _NO_SIGNAL)
        if fit == BETWEEN_PAIRS:
            estimates[Term(NOISE_CEILING)] = sample.ratio(sample["ceiling"][:, 0], sample["ceiling"][:, 1], fit, _WEAK)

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


def _average_own_weights(pooled: Pooled, subjects: Sequence[Moments], design: PairDesign) -> None:
    """With no runs there is no estimate of noise, so each subject's least-squares weights are taken as they are."""
    fitted = [(place, subjects[place]) for place in pooled.used if np.isfinite(subjects[place].sums["weights"]).all()]
    if not fitted:
        pooled.used = pooled.used[:0]
        pooled.obstacle = "With one run, the weights take more voxels than a pair has parts, and a response in them."
        return
    all_pairs = [moments.pairs for _, moments in fitted]
    pairs = max(all_pairs, key=all_pairs.count)
    pooled.used = np.array([place for place, moments in fitted if moments.pairs == pairs])
    subjects = [subjects[place] for place in pooled.used]
    sample, model = Sample([moments.sums for moments in subjects]), _model_of(subjects, design, set(pairs))
    known = identify(model, tuple((np.arange(len(model.columns)) != 1) & ~model.of_owner(HEMISPHERE)))
    _describe(pooled, sample, known)

    weights, (r2, gain_per_asymmetry, by_side) = sample["weights"], sample["own_fits"].mean(axis=1).T
    # Two copies of one single share their weight equally, whatever their roles.
    of_unknowns = known.basis.T @ model.part_weights[:-1] @ (model.copies / model.copies.sum(axis=0))
    coefficients = (weights - model.part_weights[-1]) @ np.linalg.pinv(of_unknowns) @ known.basis.T
    named = {term: weights @ shares for term, shares in known.named_weights.items()}
    values = {Term(GAIN): coefficients[:, 0]} | {
        term: coefficients @ contrast for term, contrast in known.biases.items()
    }
    if by_side[0].real:
        values[Term(BIAS_OF[HEMISPHERE])] = by_side
    pooled.estimates = {term: sample.estimate(value, UNCORRECTED) for term, value in (values | named).items()}
    _add_attention(pooled, sample, model, named)

    if sample.n == 1:
        pooled.obstacle = "With one run of one subject, nothing shows how uncertain the weights are."
    elif r2[0].real < LEAST_UNCORRECTED_R2:
        pooled.obstacle = f"The singles predict only {r2[0].real:.0%} of the pairs, so noise may decide the weights."
    else:
        # Noise in the singles shrinks a slope by no more than R², which the reverse regression would undo.
        low, high = pooled.interval(pooled.estimates[Term(GAIN)])
        pooled.most_shrinkage = 1 / r2[0].real
        highest = max(high, high * pooled.most_shrinkage)
        pooled.region = region.without_asymmetry(low, highest, gain_per_asymmetry[0].real, plane_of(model.n_parts))


def _describe(pooled: Pooled, sample: Sample, known: Identification) -> None:
    model = known.model
    pooled.degrees, pooled.own_degrees = sample.degrees, sample.own_degrees
    pooled.pairs, pooled.mixed_sizes = model.pairs, bool(np.any(model.sizes != model.n_parts))
    pooled.leading = {owner: levels[0] for owner, levels in model.levels.items() if levels}
    pooled.has_asymmetry, pooled.confounded = known.curved, known.confounded


def _attention_roles(design: PairDesign) -> tuple[Term, Term] | None:
    """The weights of the attended and of the ignored part: of the two roles, the leading one or that of this name."""
    if len(design.role_names) != 2 or any(len(singles) != 2 for singles in design.pairs.values()):
        return None
    attended, ignored = sorted(design.role_names, key=lambda role: role != "attended")
    return Term(WEIGHT_OF[ROLE], attended), Term(WEIGHT_OF[ROLE], ignored)


def _add_attention(pooled: Pooled, sample: Sample, model: RuleModel, weights: Mapping[Term, np.ndarray]) -> None:
    """The β and σ of Doostani et al. (2023), whose ignored weight is (1 + σ)/(β + 1 + σ)."""
    roles = _attention_roles(model.design)
    if roles is None or not all(map(pooled.reported, roles)):
        return
    pooled.ignored_weight = roles[1]
    attended, ignored, fit = weights[roles[0]], weights[roles[1]], pooled.estimates[roles[1]].fit
    for name, above, below, limit in (
        (ATTENTION_BETA, attended, ignored, "above 0"),
        (ATTENTION_SIGMA, attended + ignored - 1, 1 - ignored, "below 1"),
    ):
        pooled.estimates[Term(name)] = sample.ratio(above, below, fit, f"The ignored weight is not clearly {limit}.")


def _model_of(subjects: Sequence[Moments], design: PairDesign, pairs: set[str]) -> RuleModel:
    """An ROI that is nearly all in one hemisphere cannot tell a hemisphere bias from a position bias."""
    sided = np.mean([moments.hemisphere_shares for moments in subjects], axis=0).min() >= LEAST_HEMISPHERE_SHARE
    return rule_model(design, tuple(pair for pair in design.pairs if pair in pairs), bool(sided))


def plane_of(n_parts: int) -> region.Plane:
    return region.Plane(n_parts, asymmetry_of_max(n_parts))
