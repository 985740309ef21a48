"""The rule of a group of subjects, or of one, as tables and a verdict."""

import textwrap
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from mvpa_pairs.combination.corrected.moments import Moments, measure_moments, moments_by_type, pairs_shown
from mvpa_pairs.combination.corrected.pooling import pool
from mvpa_pairs.combination.corrected.reason import reason_for
from mvpa_pairs.combination.corrected.region import outline
from mvpa_pairs.combination.corrected.terms import MAX_WEIGHT, MIN_WEIGHT
from mvpa_pairs.combination.corrected.verdict import Verdict, judge
from mvpa_pairs.compute import one_blas_thread
from mvpa_pairs.design import ALL_PAIRS, PairDesign
from mvpa_pairs.errors import InputError, did_you_mean, first_few, require_type
from mvpa_pairs.patterns import Patterns

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


class RuleFit:
    """How the responses to pairs derive from their parts. `fit_rule` makes one.

    Parameters
    ----------
    subjects : dict
        Each subject's moments, under the subject's name.
    design : PairDesign
        The design that the moments were measured with.

    Attributes
    ----------
    verdict : str
        Such as "sum", "average or weighted with a role bias, in part", "no rule fits" or "cannot tell".
    reason : str
        The grounds for the verdict, in whole sentences.
    n_subjects : int
        How many subjects were pooled. One who has fewer runs than the others' fit needs is left out.
    details : Verdict
        The same as a record, with the allowed `rules`, the clear `biases` and so on.

    Examples
    --------
    >>> import mvpa_pairs as mp
    >>> subjects = [mp.simulate_patterns(rule="sum", n_voxels=200, seed=seed) for seed in range(6)]
    >>> mp.fit_rule(subjects, mp.paper_design()).details.rules
    ('sum',)
    """

    def __init__(self, subjects: Mapping[Any, Moments], design: PairDesign) -> None:
        self.moments, self.design = subjects, design
        self._subjects = pd.Index(list(subjects), name="subject")
        self.pooled = pool(list(subjects.values()), design)
        self.n_subjects = len(self.pooled.used)
        verdict = judge(self.pooled)
        self.verdict, self.reason = str(verdict), reason_for(verdict, self.pooled, design)
        self.details: Verdict = replace(verdict, reason=self.reason)

    def __repr__(self) -> str:
        known = self.terms.dropna(subset="value").drop(columns="reason").rename_axis(None)
        lines = [f"Verdict: {self.verdict}", textwrap.fill(self.reason, 100)]
        if len(known):
            lines += ["", known.to_string(float_format="{:.2f}".format, na_rep="")]
        if missing := list(self.terms.index.difference(known.index, sort=False)):
            lines += ["", f"No value for {first_few(missing)}. See .terms.reason."]
        return "\n".join(lines)

    def plot(self, ax: "Axes | None" = None) -> "Figure":
        """Draw the gain, the balance and the fit, as in Figure 1 of the report.

        Parameters
        ----------
        ax : Axes, optional
            Where to draw, in the fonts and colours of your matplotlib settings. By default, a new figure.

        Returns
        -------
        Figure
            With a row for each type of pair, if the design has types.

        Examples
        --------
        >>> fit.plot().savefig("rule.pdf")  # doctest: +SKIP
        """
        from mvpa_pairs.report.figures.plots.rule_terms import plot_summary

        return plot_summary(self, ax)

    @cached_property
    def by_type(self) -> dict[str, "RuleFit"]:
        """The fit of each type of pair. Pairs with different numbers of parts are types of their own."""
        by_type = moments_by_type(self.moments, self.design)
        return {name: RuleFit(shown, self.design) for name, shown in by_type.items() if name != ALL_PAIRS}

    @cached_property
    def terms(self) -> pd.DataFrame:
        """A row a term: value, ci_low, ci_high, the `fit` that it came from, and the `reason` for a NaN."""
        rows = {
            str(term): (estimate.value, *self.pooled.interval(estimate), estimate.fit, estimate.reason)
            for term, estimate in self.pooled.estimates.items()
        }
        columns = ["value", "ci_low", "ci_high", "fit", "reason"]
        return pd.DataFrame(list(rows.values()), pd.Index(list(rows), name="term"), columns)

    @cached_property
    def by_subject(self) -> pd.DataFrame:
        """A row a subject and a column a term: the pseudo-values, whose mean is the term's value."""
        columns = {str(term): estimate.by_subject for term, estimate in self.pooled.estimates.items()}
        return (
            pd.DataFrame(columns, self._subjects[self.pooled.used]).rename_axis(columns="term").reindex(self._subjects)
        )

    @cached_property
    def shares(self) -> pd.Series:
        """Each subject's share of the pooled gain, which is larger where the singles give more signal."""
        shares = np.nan if self.pooled.shares is None else self.pooled.shares
        return pd.Series(shares, self._subjects[self.pooled.used], name="share").reindex(self._subjects)

    @cached_property
    def region(self) -> pd.DataFrame:
        """max_weight, min_weight: the corners of a polygon around the 95 % region. Empty if there is no signal.

        Where the region has several edges, a row of NaN stands between them.
        """
        points = self.pooled.region
        return pd.DataFrame(np.empty((0, 2)) if points is None else outline(points), columns=[MAX_WEIGHT, MIN_WEIGHT])

    @cached_property
    def responses(self) -> pd.DataFrame:
        """subject, pair, observed, predicted: the ROI's mean response, and what the group's weights predict of it."""
        pooled = self.pooled
        index = pd.MultiIndex.from_product([self._subjects[pooled.used], pooled.pairs], names=["subject", "pair"])
        values = np.nan if pooled.responses is None else pooled.responses.reshape(-1, 2)
        return pd.DataFrame(values, index, ["observed", "predicted"]).dropna().reset_index()


def fit_rule(
    subjects: Sequence[Patterns] | Mapping[str, Patterns], design: PairDesign, *, noise_free: bool = False
) -> RuleFit:
    """Find how the response to a pair derives from the responses to its parts, corrected for measurement noise.

    The fit answers three questions: whether the parts add or average, which part counts for more, and how much of the
    responses to the pairs the rule explains. With fewer than five subjects, the result describes those subjects only.
    Patterns that hold a single run give uncorrected weights.

    Parameters
    ----------
    subjects : list or dict of Patterns
        Each subject's responses in one ROI. There may be just one. A dict gives the subjects their names.
    design : PairDesign
        The pairs and their parts. Every bias that it allows is fitted.
    noise_free : bool
        Whether the values are a model's or a network's, so that they need no runs and no correction.

    Returns
    -------
    RuleFit
        With the `verdict`, its `reason`, the `terms` with their 95 % intervals, and the pseudo-values `by_subject`.

    Examples
    --------
    >>> import mvpa_pairs as mp
    >>> subjects = [mp.simulate_patterns(rule="sum", n_voxels=200, seed=seed) for seed in range(6)]
    >>> fit = mp.fit_rule(subjects, mp.paper_design())
    >>> fit.verdict, round(float(fit.terms.value["gain"]), 1)
    ('sum', 2.0)
    """
    require_type(design, PairDesign)
    named = named_subjects(subjects)
    if not design.pairs:
        raise InputError("The design has no pairs.", fix="Give PairDesign the singles that make up each pair.")
    known = {condition for patterns in named.values() for condition in patterns.conditions}
    for name in [*design.constituents, *design.pairs]:
        if name not in known:
            raise InputError(f"The patterns have no condition {name!r}.{did_you_mean(name, known)}")
    if lacking := [subject for subject, patterns in named.items() if not pairs_shown(patterns, design)]:
        raise InputError(f"Subject {lacking[0]!r} has no pair together with its singles.", fix="Leave it out.")
    with one_blas_thread():
        return RuleFit(
            {name: measure_moments(own, design, noise_free=noise_free) for name, own in named.items()}, design
        )


def named_subjects(subjects: Sequence[Patterns] | Mapping[str, Patterns]) -> dict[Hashable, Patterns]:
    if isinstance(subjects, Patterns):
        raise InputError("This needs a list of subjects, not one subject's Patterns.", fix="Give [patterns].")
    named: dict = dict(subjects.items() if isinstance(subjects, Mapping) else enumerate(subjects))
    if not named:
        raise InputError("There are no subjects.", fix="Give a list with one Patterns for each subject.")
    for patterns in named.values():
        require_type(patterns, Patterns)
    return named
