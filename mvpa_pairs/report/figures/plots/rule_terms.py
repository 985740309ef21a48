"""The rule's terms with their intervals: the summary, the biases, the weights, attention, and the fit of each rule."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from itertools import cycle
from typing import Any, Self

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mvpa_pairs.combination.corrected import terms
from mvpa_pairs.combination.corrected.rule_fit import RuleFit
from mvpa_pairs.combination.corrected.terms import WEIGHT_OF, Term
from mvpa_pairs.combination.rules import NAMED_RULES
from mvpa_pairs.design import ALL_PAIRS, PairDesign
from mvpa_pairs.errors import NotEstimable
from mvpa_pairs.report.figures.plots.fit_tables import fit_tables, own_estimates_of
from mvpa_pairs.report.figures.plots.intervals import IntervalPanel, Mark, draw_intervals
from mvpa_pairs.report.figures.plots.panels import split, with_fit_keys
from mvpa_pairs.report.figures.plots.plane import CORRECTED, PUBLISHED
from mvpa_pairs.report.figures.style import BLUE, GREEN, GREY, INK, ORANGE, PURPLE, SKY, VERMILION, style
from mvpa_pairs.report.figures.term_labels import bias_labels, leading_biases, weight_labels
from mvpa_pairs.stats.between_subjects import EVERYONE
from mvpa_pairs.study.analyses.rule import PSEUDO_VALUES, RULE, VERDICT
from mvpa_pairs.tables import ONLY_TASK

_PLACE = ["roi", "task", "pair_type", "group"]
_ESTIMATE = {"": Mark(BLUE)}
_SUMMING_TO_ONE = ("average or max or min or weighted", "weights sum to about 1")
_PSEUDO_VALUES, _OWN_ESTIMATES = "subjects' pseudo-values", "subjects' own estimates"
_BALANCE_MARKS = (Mark(GREEN, "D"), Mark(VERMILION, "^"), Mark(PURPLE, "v"), Mark(SKY, "p"), Mark(GREY, "h"))
_PART_MARKS = (Mark(INK, "o"), Mark(ORANGE, "o"), Mark(GREY, "s"))
_FIT_SCALE: dict[str, Any] = {"guides": {1: "noise ceiling"}, "usual": (0, 1), "widest": (-0.5, 1.5)}
_WEIGHT_SCALE: dict[str, Any] = {"guides": {0.5: "average", 1: "sum"}, "usual": (0, 1), "widest": (-1, 2.5)}
_BIAS_SCALE: dict[str, Any] = {"guides": {0: "equal"}, "usual": (-0.25, 0.25), "widest": (-1.5, 1.5)}


@dataclass(frozen=True)
class _Terms:
    """The rows of `rule` and of `pseudo_values`, each with the name of its place in the column `row`."""

    estimates: pd.DataFrame
    subjects: pd.DataFrame | None

    @classmethod
    def of(cls, table: pd.DataFrame | RuleFit, pseudo_values: pd.DataFrame | None) -> Self:
        if isinstance(table, RuleFit):
            tables = fit_tables(table)
            return cls.of(tables[RULE], tables.get(PSEUDO_VALUES))
        estimates = with_fit_keys(table, ["term"], ["value", "ci_low", "ci_high"])
        places = estimates[_PLACE].drop_duplicates()
        # A key is left unsaid where it has only its usual value.
        usual = {"roi": "", "task": ONLY_TASK, "pair_type": ALL_PAIRS, "group": EVERYONE}
        names = places[[key for key in _PLACE if (places[key] != usual[key]).any()]]
        names = names.replace({"pair_type": {ALL_PAIRS: "all pairs"}, "group": {EVERYONE: "all subjects"}})
        places = places.assign(row=[", ".join(filter(None, each)) for each in names.to_numpy()])
        subjects = None if pseudo_values is None else with_fit_keys(pseudo_values, ["term"], ["value"]).merge(places)
        return cls(estimates.merge(places), subjects)

    @property
    def rows(self) -> list[str]:
        return list(self.estimates.row.unique())

    @property
    def known(self) -> list[str]:
        """The terms that have a value somewhere."""
        return list(self.estimates.dropna(subset="value").term.unique())

    @property
    def caveat(self) -> str:
        return ", uncorrected" * bool("fit" in self.estimates and (self.estimates["fit"] == terms.UNCORRECTED).any())

    @property
    def points(self) -> str:
        """Uncorrected weights are fitted to each subject alone."""
        return _OWN_ESTIMATES if self.caveat else _PSEUDO_VALUES

    def by_place(self, title: str, label: str, series: Mapping[str, str], **scale: Any) -> IntervalPanel:
        """A row for each place, and a series for each of these terms."""
        estimates, subjects = (
            None if rows is None else rows.assign(series=rows.term.map(series)).dropna(subset="series")
            for rows in (self.estimates, self.subjects)
        )
        return IntervalPanel([title], label, estimates, subjects if len(series) == 1 else None, rows=self.rows, **scale)

    def draw_by_term(self, labels: Mapping[str, str], label: str, ax: Axes | None, **scale: Any) -> Figure:
        """A panel for each place and a row for each of these terms, or the reverse if that takes fewer panels."""
        if len(labels) < len(self.rows):
            by_term = [self.by_place(title, label, {term: ""}, **scale) for term, title in labels.items()]
            return draw_intervals(by_term, _ESTIMATE, ax, rows=self.rows, same_scale=True, points=self.points)
        estimates, subjects = (
            None
            if rows is None
            else rows.assign(place=rows.row, row=rows.term.map(labels), series="").dropna(subset="row")
            for rows in (self.estimates, self.subjects)
        )
        panels = []
        for title, own in split(estimates, ["place"]):
            dots = None if subjects is None else subjects[subjects.place == own.place.iloc[0]]
            panels.append(IntervalPanel(title, label, own, dots, rows=list(own.row), **scale))
        return draw_intervals(panels, _ESTIMATE, ax, rows=list(labels.values()), same_scale=True, points=self.points)

    def remarks(self, verdicts: pd.DataFrame | None, column: str) -> dict[str, str] | None:
        if verdicts is None:
            return None
        named = with_fit_keys(verdicts, [column], []).merge(self.estimates[[*_PLACE, "row"]].drop_duplicates())
        return dict(zip(named.row, named[column], strict=True))


@style()
def plot_summary(
    table: pd.DataFrame | RuleFit,
    ax: Axes | None = None,
    *,
    design: PairDesign | None = None,
    pseudo_values: pd.DataFrame | None = None,
    verdicts: pd.DataFrame | None = None,
    uncorrected: pd.DataFrame | None = None,
    own_estimates: pd.DataFrame | None = None,
) -> Figure:
    """Draw the answers to the three questions: the gain, the balance between the parts, and the fit.

    There is a row for each ROI, task, type of pair and group in the table. Where the data allow no measure of fit,
    the weights of the parts take its place.

    Parameters
    ----------
    table : DataFrame or RuleFit
        The results table `rule`, or what `fit_rule` gives, which needs no other argument.
    ax : Axes, optional
        Where to draw. By default, a new figure.
    design : PairDesign, optional
        It names the biases, and gives the gain of a sum. Without it, a pair has two parts.
    pseudo_values : DataFrame, optional
        The results table of that name, for a point for each subject.
    verdicts : DataFrame, optional
        The results table `verdict`. Each verdict is written beside its row.
    uncorrected : DataFrame, optional
        The results table `weights_uncorrected`, for the gain that the published method gives.
    own_estimates : DataFrame, optional
        The results table `weights_corrected`. If it has a gain for most subjects, it gives their points. Unlike
        pseudo-values, these show how far a subject with little signal lies from the others.

    Returns
    -------
    Figure

    Examples
    --------
    >>> figure = mp.report.plot_summary(mp.fit_rule(subjects, design))  # doctest: +SKIP
    """
    if isinstance(table, RuleFit):
        tables, design, own_estimates = fit_tables(table, with_types=True), table.design, own_estimates_of(table)
        table, pseudo_values, verdicts = tables[RULE], tables.get(PSEUDO_VALUES), tables[VERDICT]
    fitted = _Terms.of(table, pseudo_values)
    points = fitted.points
    if own_estimates is not None and (own := _own_points(fitted, own_estimates)) is not None:
        fitted, points = replace(fitted, subjects=own), _OWN_ESTIMATES
    gain = _gain_panel(fitted, design)
    if uncorrected is not None:
        gain = _with_published_gain(gain, uncorrected)
    biases = leading_biases(fitted.estimates, design, verdicts)
    panels = [gain, fitted.by_place("Balance", "Difference in weight", biases, **_BIAS_SCALE)]
    marks = (
        _ESTIMATE
        | {CORRECTED: Mark(BLUE), PUBLISHED: Mark(ORANGE, "s")}
        | dict(zip(biases.values(), cycle(_BALANCE_MARKS)))
    )
    if terms.EXPLAINED in fitted.known:
        panels.append(fitted.by_place("Fit", "Share explained", {terms.EXPLAINED: ""}, **_FIT_SCALE))
    elif weights := _leading_weights(fitted.known):
        panels.append(fitted.by_place("Weights", "Weight of the part", weights, **_WEIGHT_SCALE))
        marks |= dict(zip(weights.values(), _PART_MARKS, strict=False))
    remarks = {row: text.replace(*_SUMMING_TO_ONE) for row, text in (fitted.remarks(verdicts, "verdict") or {}).items()}
    return draw_intervals(panels, marks, ax, remarks, fitted.rows, points=points)


@style()
def plot_biases(
    table: pd.DataFrame | RuleFit,
    ax: Axes | None = None,
    *,
    design: PairDesign | None = None,
    pseudo_values: pd.DataFrame | None = None,
) -> Figure:
    """Draw the asymmetry and every bias, each as the weight of one part minus that of its partner.

    Parameters
    ----------
    table : DataFrame or RuleFit
        The results table `rule`, or what `fit_rule` gives, which needs no other argument.
    ax : Axes, optional
        Where to draw. By default, a new figure.
    design : PairDesign, optional
        It names the positions and roles.
    pseudo_values : DataFrame, optional
        The results table of that name, for a point for each subject.

    Returns
    -------
    Figure

    Examples
    --------
    >>> figure = mp.report.plot_biases(fit)  # doctest: +SKIP
    """
    fitted, design = _Terms.of(table, pseudo_values), table.design if isinstance(table, RuleFit) else design
    label = f"Difference in weight{fitted.caveat}"
    return fitted.draw_by_term(bias_labels(fitted.known, design), label, ax, **_BIAS_SCALE)


@style()
def plot_named_weights(
    table: pd.DataFrame | RuleFit, ax: Axes | None = None, *, pseudo_values: pd.DataFrame | None = None
) -> Figure:
    """Draw the weights of the stronger and the weaker part, and of each role, object and position.

    Parameters
    ----------
    table : DataFrame or RuleFit
        The results table `rule`, or what `fit_rule` gives, which needs no other argument.
    ax : Axes, optional
        Where to draw. By default, a new figure.
    pseudo_values : DataFrame, optional
        The results table of that name, for a point for each subject.

    Returns
    -------
    Figure

    Examples
    --------
    >>> figure = mp.report.plot_named_weights(fit)  # doctest: +SKIP
    """
    fitted = _Terms.of(table, pseudo_values)
    scale = _WEIGHT_SCALE | {"guides": {0: "", 0.5: "", 1: ""}}
    return fitted.draw_by_term(weight_labels(fitted.known), f"Weight of the part{fitted.caveat}", ax, **scale)


@style()
def plot_rule_fits(table: pd.DataFrame | RuleFit, ax: Axes | None = None) -> Figure:
    """Draw how much the fitted rule explains, and each named rule with its weights held fixed.

    Parameters
    ----------
    table : DataFrame or RuleFit
        The results table `rule`, or what `fit_rule` gives, which needs no other argument.
    ax : Axes, optional
        Where to draw. By default, a new figure.

    Returns
    -------
    Figure
        On its scale the noise ceiling is 1.

    Examples
    --------
    >>> figure = mp.report.plot_rule_fits(fit)  # doctest: +SKIP
    """
    fitted = _Terms.of(table, None)
    rules = {terms.EXPLAINED: "fitted rule"} | {str(Term(terms.EXPLAINED, name)): name for name in NAMED_RULES}
    labels = {term: label for term, label in rules.items() if term in fitted.known}
    return fitted.draw_by_term(labels, "Share of the repeatable variance that is explained", ax, **_FIT_SCALE)


@style()
def plot_attention(
    table: pd.DataFrame | RuleFit,
    ax: Axes | None = None,
    *,
    design: PairDesign | None = None,
    pseudo_values: pd.DataFrame | None = None,
    verdicts: pd.DataFrame | None = None,
) -> Figure:
    """Draw what tells the three models of attention of Doostani et al. (2023) apart, and their β and σ.

    Parameters
    ----------
    table : DataFrame or RuleFit
        The results table `rule`, or what `fit_rule` gives, which needs no other argument.
    ax : Axes, optional
        Where to draw. By default, a new figure.
    design : PairDesign, optional
        A table needs it, and it must have two roles. The first is taken as the attended one.
    pseudo_values : DataFrame, optional
        The results table of that name, for a point for each subject.
    verdicts : DataFrame, optional
        The results table `verdict`. The models that each interval allows are written beside its row.

    Returns
    -------
    Figure

    Examples
    --------
    >>> figure = mp.report.plot_attention(fit)  # doctest: +SKIP
    """
    if isinstance(table, RuleFit):
        design, verdicts = table.design, fit_tables(table)[VERDICT]
    if design is None or len(design.role_names) != 2:
        raise NotEstimable("The models of attention need a design with two roles.")
    fitted, (attended, ignored) = _Terms.of(table, pseudo_values), design.role_names
    weight = {str(Term(WEIGHT_OF[terms.ROLE], ignored)): ""}
    beta, sigma = {terms.ATTENTION_BETA: ""}, {terms.ATTENTION_SIGMA: ""}
    panels = [
        fitted.by_place(f"Weight{fitted.caveat}", f"Weight of the {ignored} part", weight, **_WEIGHT_SCALE),
        fitted.by_place("β", f"Ratio of weights, {attended} / {ignored}", beta, guides={1: "equal"}, widest=(0, 8)),
        fitted.by_place("σ", "Constant of normalisation", sigma, guides={0: ""}, widest=(-2, 10)),
    ]
    models = fitted.remarks(verdicts, "attention_models")
    return draw_intervals(panels, _ESTIMATE, ax, models, fitted.rows, points=fitted.points)


def panels_per_page(table: pd.DataFrame, design: PairDesign) -> int:
    """How many ROIs' biases or weights fit on a page, five abreast."""
    n_rows = max(len(bias_labels(table.term, design)), len(weight_labels(table.term)))
    return 5 * min(4, max(1, 28 // (n_rows + 2)))


def _gain_panel(fitted: _Terms, design: PairDesign | None) -> IntervalPanel:
    """With a line at the gain of an average, and at that of a sum for each size of pair."""
    sizes = sorted({len(parts) for parts in design.pairs.values()} if design and design.pairs else {2})
    title, label, guides = "Gain", "Sum of the parts' weights", {1: "average"}
    guides |= {size: "sum" + f" of {size}" * (len(sizes) > 1) for size in sizes if size > 1}
    if sizes == [1]:
        title, label, guides = "Ratio", "Response to the display / to its part", {1: "equal"}
    scale = {"guides": guides, "usual": (0.8, sizes[-1]), "widest": (-0.5, sizes[-1] + 1.5)}
    return fitted.by_place(title, label + fitted.caveat, {terms.GAIN: ""}, **scale)


def _own_points(fitted: _Terms, own_estimates: pd.DataFrame) -> pd.DataFrame | None:
    """The subjects' own values in place of their pseudo-values, unless most subjects have no gain of their own."""
    if fitted.subjects is None or fitted.caveat:
        return None
    keys = ["subject", *(key for key in _PLACE if key != "group")]
    own = with_fit_keys(own_estimates, ["term"], ["value"]).groupby([*keys, "term"]).value.mean().unstack()
    high, low = (own.get(name, float("nan")) for name in (terms.MAX_WEIGHT, terms.MIN_WEIGHT))
    own = own.assign(gain=own.get(terms.GAIN, high + low), asymmetry=high - low).melt(ignore_index=False).reset_index()
    points = fitted.subjects.drop(columns="value").merge(own, "left")
    return points if points.value[points.term == terms.GAIN].notna().mean() > 0.5 else None


def _with_published_gain(gain: IntervalPanel, uncorrected: pd.DataFrame) -> IntervalPanel:
    """The sum of its max and min weights, averaged over all subjects, beside the rows that are of all subjects."""
    weights = with_fit_keys(uncorrected, ["term"], ["value"])
    means = (
        weights.groupby([*_PLACE, "term"]).value.mean().unstack().reindex(columns=[terms.MAX_WEIGHT, terms.MIN_WEIGHT])
    )
    sums = means.sum(axis=1, skipna=False).dropna().rename("value").reset_index()
    published = sums.merge(gain.estimates[[*_PLACE, "row"]]).assign(series=PUBLISHED)
    if published.empty:
        return gain
    estimates = pd.concat([gain.estimates.assign(series=CORRECTED), published], ignore_index=True)
    return replace(
        gain, estimates=estimates, subjects=None if gain.subjects is None else gain.subjects.assign(series=CORRECTED)
    )


def _leading_weights(known: Collection[str]) -> dict[str, str]:
    """The weights of the roles, or else of the objects or the positions, if they are few enough to tell apart."""
    for kind in reversed(WEIGHT_OF.values()):
        if 0 < len(own := [name for name in known if Term.named(name).kind == kind]) <= len(_PART_MARKS):
            return weight_labels(own)
    return {}
