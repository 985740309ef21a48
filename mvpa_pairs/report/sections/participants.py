"""Groups of participants and covariates in the report."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from mvpa_pairs.combination.corrected.fitted_rule import gain_name, term_name
from mvpa_pairs.combination.corrected.terms import GAIN, Term
from mvpa_pairs.design import ALL_PAIRS
from mvpa_pairs.io.results.folder import Results
from mvpa_pairs.report.contents import Chapter, DisplayTable, Passage
from mvpa_pairs.report.figures.drawing import ReportFigure
from mvpa_pairs.report.figures.plots.rule_terms import plot_summary
from mvpa_pairs.report.figures.plots.scatters import plot_covariates
from mvpa_pairs.report.sections.parts import SUMMARY_ROWS, Topic, figures_of
from mvpa_pairs.report.text.narrator import Narrator
from mvpa_pairs.report.text.planned import is_slope
from mvpa_pairs.stats.between_subjects import EVERYONE
from mvpa_pairs.stats.subject_scores import BETWEEN_GROUPS, WITH_COVARIATES
from mvpa_pairs.study.analyses.catalogue import ANALYSES
from mvpa_pairs.study.analyses.decoding import DECODING
from mvpa_pairs.study.analyses.rule import PSEUDO_VALUES, RULE, VERDICT
from mvpa_pairs.study.summary import PLACE, leading_rois
from mvpa_pairs.tables import COVARIATES, GROUPS
from mvpa_pairs.wording import NO_VALUE, listed, number

_COVARIATE_PANELS = 20


def participant_topics(results: Results) -> list[Topic]:
    """Nothing in them has anything to show unless the config has [participants]."""
    measures = [analysis.measure.name for analysis in ANALYSES if analysis.measure]
    return [
        Topic(Chapter.PARTICIPANTS, "Who took part", [], tables=[_who_took_part(results)]),
        Topic(Chapter.PARTICIPANTS, "Groups", _by_group(results), list(map(BETWEEN_GROUPS.format, measures))),
        Topic(Chapter.PARTICIPANTS, "Covariates", _by_covariate(results), list(map(WITH_COVARIATES.format, measures))),
    ]


def _who_took_part(results: Results) -> DisplayTable:
    groups, covariates = results[GROUPS], results[COVARIATES]
    members = {str(name): list(rows.subject) for name, rows in groups.groupby("group")}
    rows = []
    for name, subjects in (
        members or {"all subjects": results.subjects} if len(groups) + len(covariates) else {}
    ).items():
        own = covariates[covariates.subject.isin(subjects)].groupby("covariate", sort=False)
        rows.append({"Group": name, "n": len(subjects)} | {f"{key} ": _described(values) for key, values in own})
    title = "Each group's size" + ", and each covariate's mean (SD) or counts" * bool(len(covariates))
    return DisplayTable(title, pd.DataFrame(rows).fillna(NO_VALUE), ("n",))


def _described(covariate: pd.DataFrame) -> str:
    if len(levels := covariate.level.replace("", None).value_counts().sort_index()):
        return ", ".join(f"{level}: {n}" for level, n in levels.items())
    return f"{number(covariate.value.mean())} ({number(covariate.value.std())})"


def _by_group(results: Results) -> list[ReportFigure]:
    rule = results[RULE]
    rows = rule[(rule.pair_type == ALL_PAIRS) & (rule.group != EVERYONE)]
    return figures_of(
        results,
        plot_summary,
        rows,
        "Gain, balance and fit in each group",
        "The rule is fitted anew in each group.",
        name="groups",
        per_page=max(1, SUMMARY_ROWS // max(1, rows.group.nunique())),
        design=results.design,
        pseudo_values=results[PSEUDO_VALUES],
        verdicts=results[VERDICT],
    )


def _by_covariate(results: Results) -> list[ReportFigure]:
    """The gain in the main ROIs or, with no rule, their mean accuracy."""
    gains = results[PSEUDO_VALUES]
    gains = gains[(gains.term == GAIN) & (gains.pair_type == ALL_PAIRS)]
    # The tests take each subject's value as it is pooled within the subject's group.
    gains = gains[gains.group != EVERYONE] if len(results[GROUPS]) else gains
    label, scores = gain_name(results.design).capitalize(), gains[[*PLACE, "subject", "value"]]
    if scores.empty:
        accuracy = results[DECODING].groupby([*PLACE, "subject"], sort=False).accuracy.mean()
        label, scores = "Accuracy (share correct)", accuracy.rename("value").reset_index()
    if scores.empty or results[COVARIATES].empty:
        return []
    main = scores[scores.roi.isin(leading_rois(results) or scores.roi.unique()[:_COVARIATE_PANELS])]
    rows = main.rename(columns={"value": "score"}).merge(results[COVARIATES]).merge(results[GROUPS], how="left")
    caption = "Each point is a subject, with no adjustment for the other covariates. The tests make that adjustment."
    per_page = max(1, _COVARIATE_PANELS // results[COVARIATES].covariate.nunique())
    return figures_of(
        results, plot_covariates, rows, "Scores along each covariate", caption, per_page=per_page, label=label
    )


_TITLE = "Groups and covariates"


def group_sizes(results: Results) -> str:
    """Such as "control (n = 10) and patient (n = 9)", or nothing if there are no groups."""
    return listed(f"{name} (n = {n})" for name, n in results[GROUPS].groupby("group").size().items())


def participant_passages(narrator: Narrator) -> Iterator[Passage]:
    """The difference between groups in the gain, and whatever else differed between groups or along a covariate."""
    results = narrator.results
    measures = [analysis.measure.name for analysis in ANALYSES if analysis.measure]
    covariates, gain = list(results[COVARIATES].covariate.unique()), gain_name(results.design)

    def tested(row: Any) -> str:
        return term_name(Term.named(row.term), gain) + narrator.at(row.task, row.roi)

    tests = narrator.tests(list(map(BETWEEN_GROUPS.format, measures)))
    if (groups := group_sizes(results)) and tests.p.notna().any():
        of_gain = {f"the {gain}, {two}": rows for two, rows in tests[tests.term == GAIN].groupby("group", sort=False)}
        adjusted = f", with adjustment for {listed(covariates)}" * bool(covariates)
        sentences = [
            f"The groups {groups} were compared{adjusted}{narrator.see('groups')}.",
            *(narrator.outcome(f"The difference in {what},", rows) for what, rows in of_gain.items()),
            narrator.significant(
                f"of {'other ' * bool(of_gain)}measures between groups",
                tests[tests.term != GAIN],
                lambda row: f"{tested(row)}, {row.group}",
            ),
        ]
        yield Passage(Chapter.PARTICIPANTS, _TITLE, sentences, narrator.table_of_tests("Between groups", of_gain, True))

    def along(row: Any) -> str:
        if is_slope(narrator.results, row):
            return f"the slope of {tested(row)}"
        return row.effect + narrator.at(row.task, row.roi)

    tests = narrator.tests(list(map(WITH_COVARIATES.format, measures)))
    sentences = [
        narrator.significant(f"of the effect of {name}", tests[tests.covariate == name], along) for name in covariates
    ]
    if any(sentences):
        lead = f"Each covariate was tested with any groups and other covariates held fixed{narrator.see('covariates')}."
        yield Passage(Chapter.PARTICIPANTS, _TITLE, [lead, *sentences])
