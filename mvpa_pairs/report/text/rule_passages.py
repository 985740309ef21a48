"""The rule in results.md: gain, balance and fit, and then the tests between ROIs, tasks and types of pair."""

from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd

from mvpa_pairs.combination.corrected import terms
from mvpa_pairs.combination.corrected.pseudo_values import FEWEST_FOR_GROUP
from mvpa_pairs.combination.corrected.terms import Term
from mvpa_pairs.combination.rules import NAMED_RULES
from mvpa_pairs.report.contents import Chapter, DisplayTable, Passage
from mvpa_pairs.report.text.finding import other_rois
from mvpa_pairs.report.text.fitted_rules import BY_ROI, BY_TASK, BY_TYPE, FittedRule
from mvpa_pairs.report.text.narrator import Narrator, in_cell
from mvpa_pairs.report.text.rule_account import RuleAccount, term_name
from mvpa_pairs.study.analyses import rule as analysis
from mvpa_pairs.study.summary import leading_rois
from mvpa_pairs.tables import STATS
from mvpa_pairs.wording import (
    ALPHA,
    NO_VALUE,
    interval,
    listed,
    number,
    outcome_of_test,
    p_equals,
    percent,
    statistic_of,
)

_TITLE = "The rule"
_GAIN_FAMILIES = (analysis.GAIN_TESTS, analysis.NO_RUNS_FAMILIES[0])


def rule_passages(narrator: Narrator) -> list[Passage]:
    results = narrator.results
    leading = leading_rois(results)
    account = RuleAccount(results, leading)
    if not account.fits:
        return []
    every = RuleAccount(results, narrator.rois)
    in_tables = every.fits
    gain = _cited([*account.opening(), *account.scale()], narrator.see("summary", "plane"))
    balance = _cited([*account.balance(), *account.attention()], narrator.see("biases", "weights", "attention"))
    fit = _cited(list(account.fit()), narrator.see("rule_fits", "predictions"))
    if fit and any(score.value > 1 for each in in_tables if (score := each.get(terms.EXPLAINED))):
        fit.append("Noise can push this share past 100 %.")
    if len(in_tables) == 1:
        (only,) = in_tables
        return [
            _passage([*gain, _gain_tests(narrator, only, account.n_parts), *account.caveats()]),
            _passage([*balance, _other_terms(account, only), *fit, _named_rules(only)]),
            _passage(list(_comparisons(narrator, account))),
        ]
    return [
        _passage([*gain, *account.caveats(), *other_rois(account)], _gain_table(narrator, every, in_tables)),
        _passage([*balance, *fit] or ["No part could be weighed against its partner."], *_term_table(every, in_tables)),
        _passage(list(_comparisons(narrator, account))),
    ]


def _passage(sentences: Sequence[str], *tables: DisplayTable) -> Passage:
    return Passage(Chapter.RULE, _TITLE, sentences, tables)


def _cited(sentences: list[str], figures: str) -> list[str]:
    """With the figures at the end of the first sentence."""
    if not (sentences and figures):
        return sentences
    first = sentences[0].removesuffix(".")
    cited = f"{first[:-1]}; {figures.removeprefix(' (')}" if first.endswith(")") else first + figures
    return [f"{cited}.", *sentences[1:]]


def _gain_test(narrator: Narrator, fit: FittedRule, null: int) -> Any:
    rows = narrator.tests(_GAIN_FAMILIES, measure=terms.GAIN, against=null)
    rows = rows[(rows.task == fit.task) & (rows.roi == fit.roi) & rows.p.notna()]
    # A gain that may be too small cannot be shown to fall short of a sum's.
    may_be_shrunken = fit.is_uncorrected or narrator.results.design.singles_displaced
    # The interval of a few subjects comes from their runs, and a test across them could contradict it.
    by_jackknife = fit.n < FEWEST_FOR_GROUP and not fit.is_uncorrected
    is_fair = fit.is_overall and not by_jackknife and not (null > 1 and may_be_shrunken)
    return next(iter(rows.itertuples()), None) if is_fair else None


def _gain_tests(narrator: Narrator, fit: FittedRule, n_parts: int) -> str:
    clauses = []
    for null in (1, n_parts):
        if row := _gain_test(narrator, fit, null):
            differed = "differed" if row.p_corrected < ALPHA else "did not differ"
            clauses.append(f"{differed} significantly from {null} ({outcome_of_test(row)})")
    return f"The gain {listed(clauses)}." if clauses else ""


def _shown_terms(account: RuleAccount, fits: Sequence[FittedRule]) -> list[Term]:
    """The asymmetry and the biases. Of many objects' biases, only the clear ones, and of two, the first."""
    design = account.design
    objects = {fit.clearest_bias(terms.OBJECT) for fit in fits if terms.OBJECT in fit.biases}
    if len(design.object_names) == 2:
        objects = {Term(terms.BIAS_OF[terms.OBJECT], design.parts(next(iter(design.pairs)))[0].object)}
    return [
        term
        for term in map(Term.named, terms.term_names(design))
        if any(term in fit.terms for fit in fits)
        and term.kind in (terms.ASYMMETRY, *terms.BIAS_OF.values())
        and (term.kind != terms.BIAS_OF[terms.OBJECT] or term in objects)
    ]


def _label(account: RuleAccount, term: Term) -> str:
    """With the direction of a bias between two levels, which its name leaves open."""
    design = account.design
    directions = {
        Term(terms.ASYMMETRY): ("stronger", "weaker"),
        Term(terms.BIAS_OF[terms.POSITION]): design.position_names,
        Term(terms.BIAS_OF[terms.ROLE]): design.role_names,
    }
    name = term_name(term).removeprefix("the ")
    return f"{name} ({' − '.join(directions[term])})" if term in directions else name


def _other_terms(account: RuleAccount, fit: FittedRule) -> str:
    attention = [Term(terms.ATTENTION_BETA), Term(terms.ATTENTION_SIGMA)]
    clauses = [
        f"the {_label(account, term)} was {number(value)}" + f" ({interval(low, high)})" * pd.notna(low)
        for term in [*_shown_terms(account, [fit]), *attention]
        if term in fit.terms
        for value, low, high, _ in [fit.terms[term]]
    ]
    return f"In the fitted model, {listed(clauses)}." if clauses else ""


def _named_rules(fit: FittedRule) -> str:
    scores = [
        f"{percent(score.value)} for the {rule}" for rule in NAMED_RULES if (score := fit.get(terms.EXPLAINED, rule))
    ]
    return f"With fixed weights and no biases, the share explained was {listed(scores)}." if scores else ""


def _gain_table(narrator: Narrator, account: RuleAccount, fits: Sequence[FittedRule]) -> DisplayTable:
    rows = []
    for fit in fits:
        row = {"ROI": account.place(fit), "n": fit.n, "Verdict": fit.verdict, "Gain": _cell(fit, Term(terms.GAIN))}
        for null in (1, account.n_parts):
            if test := _gain_test(narrator, fit, null):
                row[f"Against {null}"] = f"{statistic_of(test)}, {p_equals(test.p_corrected)}"
        rows.append(row)
    title = f"The rules that the data allow, and the {'uncorrected ' * account.is_uncorrected}gain with its 95 % CI"
    return DisplayTable(title, pd.DataFrame(rows).fillna(NO_VALUE))


def _term_table(account: RuleAccount, fits: Sequence[FittedRule]) -> list[DisplayTable]:
    shown = [*account.named_weights(), *_shown_terms(account, fits)]
    shown += [Term(terms.EXPLAINED)] * any(fit.get(terms.EXPLAINED) for fit in fits)
    columns = {_label(account, term): [_cell(fit, term) for fit in fits] for term in shown}
    headed = {name[0].upper() + name[1:]: own for name, own in columns.items()}
    cells = pd.DataFrame({"ROI": list(map(account.place, fits))} | headed)
    title = (
        f"{'Uncorrected weights' if account.is_uncorrected else 'Balance and fit'}, with 95 % CIs. "
        "A bias is the weight of one part minus that of its partner"
    )
    return [DisplayTable(title, cells)] if shown else []


def _cell(fit: FittedRule, term: Term) -> str:
    if term not in fit.terms:
        return NO_VALUE
    value, low, high, _ = fit.terms[term]
    return in_cell(value, low, high, percent if term.kind == terms.EXPLAINED else number)


def _comparisons(narrator: Narrator, account: RuleAccount) -> Iterator[str]:
    stats = narrator.results[STATS]
    for between in (BY_ROI, BY_TASK, BY_TYPE):
        tests = {each.row.Index: each for each in account.differences if each.between == between}

        def name(row: Any, tests: Any = tests, between: str = between) -> str:
            difference = tests[row.Index]
            task = f" in task {row.task}" * (narrator.has_tasks and between != BY_TASK)
            roi = f" in {row.roi}" * (len(narrator.rois) > 1 and between != BY_ROI)
            return f"{term_name(difference.term)}{roi}{task}, {' − '.join(difference.sides)}"

        figures = narrator.see("weights_by_type") * (between == BY_TYPE)
        yield narrator.significant(f"of the rule between {between}{figures}", stats.loc[list(tests)], name)
