"""The study's finding in a few sentences, and the ROIs that it is about."""

from collections.abc import Iterator

import pandas as pd

from mvpa_pairs.combination.corrected import terms
from mvpa_pairs.combination.corrected.terms import Term
from mvpa_pairs.io.results.folder import Results
from mvpa_pairs.report.text.fitted_rules import BY_GROUP, BY_ROI
from mvpa_pairs.report.text.planned import planned_rows, planned_sentence
from mvpa_pairs.report.text.rule_account import RuleAccount, grouped, tally, term_name
from mvpa_pairs.stats.subject_scores import BETWEEN_GROUPS, WITH_COVARIATES
from mvpa_pairs.study.analyses import rule as rule_analysis
from mvpa_pairs.study.analyses.decoding import AVERAGED, DECODING, tested_on_averages
from mvpa_pairs.study.summary import leading_rois
from mvpa_pairs.tables import STATS
from mvpa_pairs.wording import ALPHA, count, listed, number, sentence, span

_MOST_ROIS_WEIGHED = 3
_MOST_PLANNED_IN_FULL = 2


def finding(results: Results) -> str:
    """The sentences that open the report: the gain, the balance and the fit in the leading ROIs, and their limits.

    Parameters
    ----------
    results : Results
        The whole study, with all of its ROIs.

    Returns
    -------
    str
        One paragraph of plain text. It does not say whether the data are simulated.

    Examples
    --------
    >>> finding(mp.load_results("results"))  # doctest: +SKIP
    'In 16 subjects, the responses to pairs were consistent with a sum in LOC, with a gain of 1.98 ...'
    """
    rois = leading_rois(results)
    account = RuleAccount(results, rois)
    if not account.fits:
        return " ".join([*_without_rule(results), *_planned(results)])
    if not account.is_uncorrected:
        answers = [*account.opening(), *account.balance(), *account.attention(), *account.fit()]
        tests = [*_planned_in_short(results), *_between_subjects(results, account)]
        return " ".join([*answers, *tests, *account.caveats(), *other_rois(account)])
    # Uncorrected weights, and how they compare, say more than the many rules that they allow.
    account = RuleAccount(results, list(dict.fromkeys(fit.roi for fit in account.fits))[:_MOST_ROIS_WEIGHED])
    weights, *gain = account.opening()
    balance = [] if account.named_weights() else account.balance()
    tests = [*_planned(results), *_between_rois(account), *_between_subjects(results, account)]
    return " ".join([weights, *tests, *gain, *balance, *account.caveats()])


def other_rois(account: RuleAccount) -> Iterator[str]:
    """How the verdicts fell in the ROIs that the account leaves out."""
    shown = {fit.roi for fit in account.fits}
    others = [fit for fit in account.every_fit if fit.is_overall and fit.roi not in shown]
    by_task = grouped(others, lambda fit: fit.task)
    for task, fits in by_task.items():
        in_task = f" in task {task}" * (len({fit.task for fit in account.every_fit}) > 1)
        if len(fits) == 1:
            yield f"The verdict for the other ROI{in_task}, {fits[0].roi}, was “{fits[0].verdict}”."
        else:
            yield f"Of the {count(len(fits), 'other ROI')}{in_task}, {tally(fits)}."


def _planned(results: Results) -> Iterator[str]:
    if len(rows := planned_rows(results)) > _MOST_PLANNED_IN_FULL:
        return _planned_in_short(results)
    return (planned_sentence(results, row, in_full=False) for row in rows)


def _planned_in_short(results: Results) -> Iterator[str]:
    rows = planned_rows(results)
    passed, untested = sum(row.p_corrected < ALPHA for row in rows), sum(pd.isna(row.p) for row in rows)
    if len(rows) == 1:
        outcome = "could not be tested" if untested else "was significant" if passed else "was not significant"
        yield f"The planned comparison, {rows[0].effect}, {outcome}."
    elif rows and passed == len(rows):
        yield f"{'Both' if passed == 2 else f'All {passed}'} planned comparisons were significant."
    elif rows:
        outcome = f"{passed or 'none'} {'were' if passed > 1 else 'was'} significant"
        yield f"Of {len(rows)} planned comparisons, {outcome}{f' and {untested} could not be tested' * (untested > 0)}."


def _between_rois(account: RuleAccount) -> Iterator[str]:
    """Over all of the study's ROIs."""
    weights = account.named_weights() or [Term(terms.GAIN)]
    tests = [each for each in account.differences if each.between == BY_ROI and each.term in weights]
    if found := [term for term in weights if any(each.term == term and each.is_significant for each in tests)]:
        yield f"In exploratory tests, ROIs differed in {listed(map(term_name, found))}."
    elif tests:
        yield "In exploratory tests, ROIs did not differ significantly in these values."


def _between_subjects(results: Results, account: RuleAccount) -> Iterator[str]:
    """What the exploratory tests of the rule found between groups and along covariates, over all ROIs."""
    stats, clauses = results[STATS], []
    for family, verb in ((BETWEEN_GROUPS, "differed between groups"), (WITH_COVARIATES, "varied with ")):
        rows = stats[(stats.family == family.format(rule_analysis.MEASURE)) & (stats.p_corrected < ALPHA)]
        for covariate, own in rows.groupby(rows.covariate.fillna(""), sort=False):
            first, *others = own.term.unique()
            where = listed(own.roi[own.term == first].unique(), most=2)
            further = f", and so did {count(len(others), 'other term')} there or elsewhere" * bool(others)
            clauses.append(f"{term_name(Term.named(first))} {verb}{covariate} in {where}{further}")
    if clauses:
        yield f"In exploratory tests, {'; '.join(clauses)}."
    elif any(each.between == BY_GROUP for each in account.differences):
        yield "In exploratory tests, the groups' rules did not differ significantly."


def _without_rule(results: Results) -> Iterator[str]:
    why = "No ROI had a pair together with its singles" if results.design.pairs else "The design has no pairs"
    yield f"{why}, so no rule was estimated."
    rows = results[DECODING].dropna(subset="accuracy")
    if rows.empty:
        return
    by_subject = rows.groupby(["task", "roi", "subject"]).accuracy.mean().groupby(["task", "roi"])
    means = by_subject.mean().sort_values()
    ends = [
        f"{number(mean)} in {roi}" + f" for task {task}" * (rows.task.nunique() > 1)
        for (task, roi), mean in means.iloc[[0, -1]].items()
    ]
    accuracy = f"was {ends[0]}" if len(means) == 1 else f"ranged from {ends[0]} to {ends[1]}"
    yield sentence(f"in {span(by_subject.size(), 'subject')}, mean decoding accuracy {accuracy}, where chance is 0.5")
    if tested_on_averages(results):
        yield f"{AVERAGED}, which gives higher accuracies than testing on single runs."
