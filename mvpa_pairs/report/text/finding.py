"""The study's finding in a few sentences, and the ROIs that it is about."""

from collections.abc import Iterator

import pandas as pd

from mvpa_pairs.combination.corrected import terms, verdict
from mvpa_pairs.combination.corrected.account import RuleAccount, grouped
from mvpa_pairs.combination.corrected.fitted_rule import FittedRule, gain_name, rules_allowed, term_name
from mvpa_pairs.combination.corrected.terms import Term
from mvpa_pairs.io.results.folder import Results
from mvpa_pairs.report.text.fitted_rules import fitted_rules, rule_account
from mvpa_pairs.report.text.planned import planned_rows, planned_sentence
from mvpa_pairs.sessions import task_in_words
from mvpa_pairs.stats.subject_scores import BETWEEN_GROUPS, WITH_COVARIATES
from mvpa_pairs.study.analyses import rule as rule_analysis
from mvpa_pairs.study.analyses.decoding import AVERAGED, DECODING, tested_on_averages
from mvpa_pairs.study.summary import PLACE, WHOLE, leading_rois, rule_differences, shown_fits
from mvpa_pairs.tables import ROIS, STATS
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
    'In LOC, the responses to pairs were consistent with a sum, at a gain of 1.98 ...'
    """
    account = rule_account(results, leading_rois(results))
    if not account.fits:
        return " ".join([*_without_rule(results), *_planned(results)])
    if account.is_uncorrected:
        # Uncorrected weights, and how they compare, say more than the many rules that they allow.
        account = rule_account(results, leading_rois(results)[:_MOST_ROIS_WEIGHED])
        weights = [*account.weights()] or [*account.balance()]
        tests = [*_planned(results), *_between_rois(results, account), *_between_subjects(results)]
        sentences = [*weights, *tests, *account.rules(), *account.assumptions(), *account.causes()]
    else:
        balance = [*account.weights(), *account.balance(), *about_attention(account)]
        tests = [*_planned_in_short(results), *_between_subjects(results)]
        sentences = [*account.rules(), *account.assumptions(), *balance, *account.fit(), *tests, *account.causes()]
        sentences += other_rois(results, account)
    if any(fit.n < len(results.subjects) and fit.group == WHOLE["group"] for fit in account.fits):
        sentences += account.sample(len(results.subjects))
    return " ".join(sentences)


def about_attention(account: RuleAccount) -> list[str]:
    """Any two roles get the models of attention, but only a role of this name shows that attention was varied."""
    return list(account.attention()) if "attended" in account.design.role_names else []


def other_rois(results: Results, account: RuleAccount) -> Iterator[str]:
    """How the verdicts fell in the ROIs that the account leaves out."""
    shown = {(row.task, row.roi): row for row in shown_fits(results).itertuples()}

    def reading(fit: FittedRule) -> list[str]:
        own = shown[fit.task, fit.roi]
        if apart := ["type of pair"] * (own.pair_type != fit.pair_type) + ["group"] * (own.group != fit.group):
            return [f"needed a fit for each {listed(apart)}"]
        if fit.outcome == verdict.A_RATIO:
            return ["gave a ratio"]
        if not fit.names_rules:
            return ["fitted no rule" if fit.outcome == verdict.NO_RULE_FITS else "left the rule open"]
        alone = " alone" * (len(fit.rules) == 1) + ", in part" * (fit.outcome == verdict.IN_PART)
        return ["allowed several rules" if len(fit.rules) > 1 else f"allowed {rules_allowed(fit)}{alone}"]

    rois = [roi for roi in results[rule_analysis.VERDICT].roi.unique() if all(fit.roi != roi for fit in account.fits)]
    others = [fit for fit in fitted_rules(results, rois) if (fit.pair_type, fit.group) == tuple(WHOLE.values())]
    for (within,), fits in grouped(others, lambda fit: [(fit.within,)]).items():
        where = f" for {within}" * bool(within)
        counts = sorted(grouped(fits, reading).items(), key=lambda item: -len(item[1]))
        tally = listed(f"{len(own):,} {name}" for name, own in counts)
        if len(fits) == 1:
            yield f"The other ROI{where}, {fits[0].roi}, {counts[0][0]}."
        else:
            yield f"Of the {count(len(fits), 'other ROI')}{where}, {tally}."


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


def _between_rois(results: Results, account: RuleAccount) -> Iterator[str]:
    """Over all of the study's ROIs."""
    weights, tests = account.named_weights() or [Term(terms.GAIN)], rule_differences(results)
    tests = tests[(tests.between == "roi") & tests.measure.isin(map(str, weights))]
    if found := [term for term in weights if (tests.p_corrected[tests.measure == str(term)] < ALPHA).any()]:
        yield f"In exploratory tests, ROIs differed in {listed(map(term_name, found))}."
    elif len(tests):
        yield "In exploratory tests, ROIs did not differ significantly in these values."


def _between_subjects(results: Results) -> Iterator[str]:
    """What the exploratory tests of the rule found between groups and along covariates, over all ROIs."""
    stats, clauses, has_tasks = results[STATS], [], results[ROIS].task.nunique() > 1
    for family, verb in ((BETWEEN_GROUPS, "differed between groups"), (WITH_COVARIATES, "varied with ")):
        rows = stats[(stats.family == family.format(rule_analysis.MEASURE)) & (stats.p_corrected < ALPHA)]
        for covariate, own in rows.groupby(rows.covariate.fillna(""), sort=False):
            first = own.term.iloc[0]
            places = own.loc[own.term == first, PLACE].drop_duplicates().to_numpy()
            where = listed((roi + f" ({task_in_words(task)})" * has_tasks for task, roi in places), most=2)
            clauses.append(f"{term_name(Term.named(first), gain_name(results.design))} {verb}{covariate} in {where}")
    if clauses:
        yield f"In exploratory tests, {'; '.join(clauses)}."
    elif (rule_differences(results).between == "group").any():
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
        f"{number(mean)} in {roi}" + f" for {task_in_words(task)}" * (rows.task.nunique() > 1)
        for (task, roi), mean in means.iloc[[0, -1]].items()
    ]
    accuracy = f"was {ends[0]}" if len(means) == 1 else f"ranged from {ends[0]} to {ends[1]}"
    yield sentence(f"in {span(by_subject.size(), 'subject')}, mean decoding accuracy {accuracy}, where chance is 0.5")
    if tested_on_averages(results):
        yield f"{AVERAGED}, which gives higher accuracies than testing on single runs."
