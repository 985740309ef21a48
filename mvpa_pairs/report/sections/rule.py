"""The rule in the report."""

from collections.abc import Iterable
from functools import partial

import pandas as pd

from mvpa_pairs.combination.corrected import verdict
from mvpa_pairs.combination.corrected.fitted_rule import gain_name
from mvpa_pairs.combination.corrected.terms import ASYMMETRY, EXPLAINED
from mvpa_pairs.design import ALL_PAIRS
from mvpa_pairs.io.results.folder import Results
from mvpa_pairs.report.contents import Chapter, DisplayTable
from mvpa_pairs.report.figures.drawing import ReportFigure
from mvpa_pairs.report.figures.plots import plane, rule_terms
from mvpa_pairs.report.figures.plots.scatters import plot_predictions
from mvpa_pairs.report.sections.parts import SUMMARY_ROWS, ReportSection, Topic, figures_of, response_unit
from mvpa_pairs.report.text.fitted_rules import is_noise_free
from mvpa_pairs.report.text.rule_methods import rule_facts
from mvpa_pairs.report.text.rule_passages import rule_passages
from mvpa_pairs.study.analyses import rule as analysis
from mvpa_pairs.study.analyses.rule import VERDICT, of_all_subjects, of_everything
from mvpa_pairs.study.analyses.searchlight import WEIGHTS_UNCORRECTED
from mvpa_pairs.study.summary import FIT, PLACE, WHOLE, leading_rois, shown_fits

_OPENING_ROWS = 8
_PLANE = "Crosses are the named rules. On the dotted lines the weights are equal, or add up to 1."
_POINTS = (
    " The key says what the faint points are. A subject's own estimate is drawn where the data allow one. A "
    "pseudo-value is a subject's pull on the group's estimate, and stays near it if the subject has little signal."
)
_BIASES = (
    "Each is the weight of one part minus that of its partner, with its 95 % interval. All are fitted together, so one "
    "is not mistaken for another."
)
_WEIGHTS = "What each part weighs, averaged over the pairs that have it."
_ATTENTION = (
    "The three models of Doostani et al. (2023) differ in the ignored weight. It is 1 in a weighted sum and 0.5 in a "
    "weighted average. Under normalisation it is (1 + σ)/(β + 1 + σ). "
    "The models that the interval allows are on the right."
)
_FITS = (
    "The named rules keep their weights fixed, and have no biases. A rule that explains all that repeats from run to "
    "run reaches the noise ceiling. An arrowhead marks a score that is off the scale."
)
_PREDICTIONS = (
    "The ROI's mean response to each pair, against what the fitted weights make of the singles. Large points are "
    "pairs, and faint ones each subject's. A response that any display adds lifts the points above the line."
)

_METHODS = '{% include "rule_methods.md" %}'


def _topics(results: Results) -> list[Topic]:
    verdicts, shown = of_all_subjects(results[VERDICT]), shown_fits(results)
    of_types, main = verdicts[verdicts.pair_type != ALL_PAIRS], _main_fits(results, shown)
    apart = [key for key, whole in WHOLE.items() if (main[key] != whole).any()]
    reasons = verdict_table("The grounds for the main verdicts", main, [*apart, "verdict", "reason"])
    figures = _figures(results, main[FIT], shown[FIT])
    by_type = verdict_table("Verdicts on each type of pair", of_types, ["pair_type", "verdict"])
    gains, weights, types, rois, tasks = zip(analysis.CORRECTED_FAMILIES, analysis.NO_RUNS_FAMILIES, strict=True)
    topic = partial(Topic, Chapter.RULE)
    return [
        topic("Add or average", figures["gain"], [*gains, *rois, *tasks], [reasons]),
        topic("Which part counts more", figures["balance"], weights),
        topic("How well it fits", figures["fit"]),
        topic("Types of pair", figures["types"], types, [by_type]),
    ]


def _main_fits(results: Results, shown: pd.DataFrame) -> pd.DataFrame:
    """Those of all ROIs, if the first screen has room, or else of the leading ones in as many tasks as it has."""
    places = shown[PLACE].drop_duplicates()
    if len(places) > _OPENING_ROWS:
        places = pd.DataFrame({"roi": leading_rois(results)}).merge(places)[:_OPENING_ROWS]
    return places.sort_values("roi", key=lambda rois: pd.Series(rois.factorize()[0]), kind="stable").merge(shown)


def _figures(results: Results, main: pd.DataFrame, shown: pd.DataFrame) -> dict[str, list[ReportFigure]]:
    design, show = results.design, partial(figures_of, results)
    rule, uncorrected = of_everything(results[analysis.RULE]), results[WEIGHTS_UNCORRECTED]
    subjects = {"pseudo_values": results[analysis.PSEUDO_VALUES]} if len(results.subjects) > 1 else {}
    in_rows = {"design": design, "verdicts": results[analysis.VERDICT], "per_page": SUMMARY_ROWS, **subjects}
    own = results[analysis.WEIGHTS_CORRECTED]
    summary = partial(show, rule_terms.plot_summary, uncorrected=uncorrected, own_estimates=own, **in_rows)
    by_type = of_all_subjects(results[analysis.RULE])
    by_type = by_type[by_type.pair_type != ALL_PAIRS]
    opening, every = (fits.merge(results[analysis.RULE]) for fits in (main, shown))
    rest = every if len(main) < len(shown) else every[:0]
    # Without an asymmetry the region is only the gain's interval, drawn out into a band.
    curved = every.loc[every.term == ASYMMETRY, FIT]
    has_fit = bool((every.dropna(subset="value").term == EXPLAINED).any())
    title = f"{gain_name(design).capitalize()}, balance and {'fit' if has_fit else 'weights'}"
    per_page = rule_terms.panels_per_page(rule, design)
    return {
        "gain": [
            *summary(opening, title, _about_summary(results, main, has_fit)),
            *summary(rest, f"{title} in more ROIs", "", name="summary_of_all"),
            *show(
                plane.plot_plane,
                curved.merge(subjects.get("pseudo_values", every)),
                "The weights among the named rules",
                _about_plane(results, curved),
                uncorrected=of_everything(curved)[PLACE].merge(uncorrected),
                region=curved.merge(results[analysis.RULE_REGION]),
            ),
        ],
        "balance": [
            *show(rule_terms.plot_biases, every, "Biases", _BIASES, per_page=per_page, design=design, **subjects),
            *show(
                rule_terms.plot_named_weights, every, "Weights", _WEIGHTS, name="weights", per_page=per_page, **subjects
            ),
            *show(rule_terms.plot_attention, every, "Models of attention", _ATTENTION, **in_rows),
        ],
        "fit": [
            *show(rule_terms.plot_rule_fits, every, "Each rule against the noise ceiling", _FITS),
            *show(
                plot_predictions,
                of_all_subjects(results[analysis.RULE_RESPONSES]),
                "Observed against predicted responses",
                _PREDICTIONS,
                unit=response_unit(results),
            ),
        ],
        "types": summary(
            by_type,
            f"{title} for each type of pair",
            "The rule is fitted anew to the pairs of each type.",
            name="weights_by_type",
            per_page=max(1, SUMMARY_ROWS // max(1, by_type.pair_type.nunique())),
        ),
    }


def _about_summary(results: Results, fits: pd.DataFrame, has_fit: bool) -> str:
    is_exact = is_noise_free(results) and len(results.subjects) == 1
    caption = "Lines are 95 % intervals. " * (not is_exact)
    caption += "The verdict on the right names the rules that the data allow."
    caption += _about_split(fits, "row")
    if has_fit:
        variance = "the variance" if is_noise_free(results) else "what repeats"
        caption += f" Fit is the share of {variance} in the responses to pairs that the rule explains."
    return caption + _POINTS * (len(results.subjects) > 1)


def _about_split(fits: pd.DataFrame, piece: str) -> str:
    names = {"pair_type": "types of pair", "group": "groups"}
    apart = " or ".join(names[key] for key, whole in WHOLE.items() if (fits[key] != whole).any())
    return f" Where the {apart} differ, each has a {piece} of its own." * bool(apart)


def _about_plane(results: Results, fits: pd.DataFrame) -> str:
    caption = f"{_PLANE} A rule is allowed if the 95 % region comes within {verdict.MARGIN} of it."
    caption += _about_split(fits, "panel")
    caption += " Small circles are the subjects' pseudo-values." * (len(results.subjects) > 1)
    many_parts = any(len(parts) > 2 for parts in results.design.pairs.values())
    return caption + " With more than two parts, the plane is rescaled so that each rule keeps its place." * many_parts


SECTION = ReportSection(_topics, _METHODS, rule_facts, rule_passages)


def verdict_table(title: str, verdicts: pd.DataFrame, columns: Iterable[str]) -> DisplayTable:
    """Rows of verdict.tsv: the place, and these columns."""
    headings = {"task": "Task", "roi": "ROI", "pair_type": "Pairs"}
    cells = verdicts[[*PLACE, *columns]].rename(columns=lambda name: headings.get(name, name.capitalize()))
    return DisplayTable(title, cells, longest_unfolded=0)
