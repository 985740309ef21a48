"""The rule in results.md, which is its gain, balance and fit, and the further tests of it in supplement.md."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import pandas as pd

from mvpa_pairs.combination.corrected import terms, verdict
from mvpa_pairs.combination.corrected.account import Fits, RuleAccount
from mvpa_pairs.combination.corrected.fitted_rule import FittedRule, gain_name, term_name, verdict_in_words
from mvpa_pairs.combination.corrected.pseudo_values import FEWEST_FOR_GROUP
from mvpa_pairs.combination.corrected.terms import Term
from mvpa_pairs.combination.rules import NAMED_RULES
from mvpa_pairs.report.contents import Chapter, DisplayTable, Passage
from mvpa_pairs.report.text.finding import about_attention, other_rois
from mvpa_pairs.report.text.fitted_rules import rule_account
from mvpa_pairs.report.text.narrator import Narrator, in_cell
from mvpa_pairs.sessions import task_in_words
from mvpa_pairs.study.analyses import rule as analysis
from mvpa_pairs.study.summary import WHOLE, leading_rois, rule_differences
from mvpa_pairs.wording import NO_VALUE, number, percent

_TITLE = "The rule"
_GAIN_FAMILIES = (analysis.GAIN_TESTS, analysis.NO_RUNS_FAMILIES[0])


def rule_passages(narrator: Narrator) -> list[Passage]:
    results = narrator.results
    account, every = (rule_account(results, rois) for rois in (leading_rois(results), narrator.rois))
    if not account.fits:
        return []
    gain = [
        *_cited([*account.sample(len(results.subjects)), *account.scale()], narrator.see("summary")),
        *account.rules(),
        *account.assumptions(),
        *account.causes(),
        *other_rois(results, account),
    ]
    balance = [*account.weights(), *account.balance(), *about_attention(account)]
    return [
        Passage(Chapter.RULE, _TITLE, gain, _gain_tables(every), is_main=True),
        Passage(
            Chapter.RULE,
            _TITLE,
            [*_cited(balance, narrator.see("biases")), *_cited(list(account.fit()), narrator.see("rule_fits"))],
            _balance_table(every),
            is_main=True,
        ),
        _gain_tests(narrator, every),
        _further_terms(every),
        Passage(Chapter.RULE, _TITLE, list(_comparisons(narrator))),
    ]


def _cited(sentences: list[str], figures: str) -> list[str]:
    """With the figures at the end of the first sentence."""
    if not (sentences and figures):
        return sentences
    first = sentences[0].removesuffix(".")
    cited = f"{first[:-1]}; {figures.removeprefix(' (')}" if first.endswith(")") else first + figures
    return [f"{cited}.", *sentences[1:]]


def _gain_tables(account: RuleAccount) -> list[DisplayTable]:
    def retained(fit: FittedRule) -> str:
        if fit.names_rules:
            return verdict_in_words(fit) + ", in part" * (fit.outcome == verdict.IN_PART)
        return {verdict.NO_RULE_FITS: "no rule", verdict.CANNOT_TELL: "undetermined"}.get(fit.outcome, NO_VALUE)

    cells = _cells(account, [Term(terms.GAIN)])
    cells.insert(1, "n", [fit.n for fit in account.fits])
    if any(fit.n_parts > 1 for fit in account.fits):
        cells["Consistent with"] = list(map(retained, account.fits))
    what = f"The {'uncorrected ' * account.is_uncorrected}{gain_name(account.design)}"
    tables = _tables(what + " and the rule" * ("Consistent with" in cells), cells)
    if len(account.with_exponent) > 1:
        tables += _tables("The exponent", _cells(account, [Term(terms.EXPONENT)], account.with_exponent))
    return tables


def _balance_table(account: RuleAccount) -> list[DisplayTable]:
    """Of many objects' biases it has only the clear ones, and of two, the first."""
    design, fits = account.design, account.fits
    objects = {fit.clearest_bias(terms.OBJECT) for fit in fits if terms.OBJECT in fit.biases}
    if len(design.object_names) == 2:
        objects = {Term(terms.BIAS_OF[terms.OBJECT], design.parts(next(iter(design.pairs)))[0].object)}
    balances = [
        term
        for term in map(Term.named, terms.term_names(design))
        if term.kind in (terms.ASYMMETRY, *terms.BIAS_OF.values())
        and (term.kind != terms.BIAS_OF[terms.OBJECT] or term in objects)
    ]
    cells = _cells(account, [*account.named_weights(), *balances, Term(terms.EXPLAINED)])
    title = "Uncorrected weights" if account.is_uncorrected else "Balance and fit" if cells.shape[1] > 2 else ""
    bias = ". A bias is the weight of one part minus that of its partner" * any("bias" in name for name in cells)
    return _tables(title or cells.columns[-1], cells, bias)


def _further_terms(account: RuleAccount) -> Passage:
    others = (terms.MAX_WEIGHT, terms.MIN_WEIGHT, terms.OFFSET, terms.MEAN_GAIN)
    attention = (terms.ATTENTION_BETA, terms.ATTENTION_SIGMA)
    splits = [Term(terms.GAIN_SPLIT, split) for split in terms.SPLITS]
    scores = [Term(terms.EXPLAINED, rule) for rule in NAMED_RULES]
    tables = [
        *_tables("Further terms", _cells(account, [*map(Term, (*others, *attention)), *splits])),
        *_tables("The share that each rule explains with fixed weights", _cells(account, scores)),
    ]
    sentences = ["The fit gave further terms.", *account.attention()]
    return Passage(Chapter.RULE, _TITLE, sentences * bool(tables), tables)


def _tables(title: str, cells: pd.DataFrame, note: str = "") -> list[DisplayTable]:
    """One table, unless it would hold nothing but the places."""
    numbers = cells.drop(columns=["ROI", "Consistent with"], errors="ignore").to_numpy().ravel()
    with_intervals = ", with 95 % CIs" * any("(" in str(cell) for cell in numbers)
    return [DisplayTable(title + with_intervals + note, cells)] if len(numbers) else []


def _cells(account: RuleAccount, shown: Sequence[Term], fits: Fits = ()) -> pd.DataFrame:
    """A row for each fit, and a column for each of these terms that any of them has."""
    fits = fits or account.fits
    cells = {"ROI": [fit.place for fit in fits]}
    for term in shown:
        as_text: Callable[[float], str] = percent if term.kind == terms.EXPLAINED else number
        if any(readings := [fit.terms.get(term) for fit in fits]):
            cells[_heading(account, term)] = [in_cell(*each[:3], as_text) if each else NO_VALUE for each in readings]
    return pd.DataFrame(cells)


def _heading(account: RuleAccount, term: Term) -> str:
    """With the direction of a bias between two levels, which its name leaves open."""
    directions = {
        Term(terms.ASYMMETRY): ("stronger", "weaker"),
        Term(terms.BIAS_OF[terms.POSITION]): account.design.position_names,
        Term(terms.BIAS_OF[terms.ROLE]): account.design.role_names,
    }
    name = term_name(term, gain_name(account.design)).removeprefix("the ")
    name = term.level if term.kind == terms.EXPLAINED and term.level else name
    return name[0].upper() + name[1:] + f" ({' − '.join(directions.get(term, ()))})" * (term in directions)


def _gain_tests(narrator: Narrator, account: RuleAccount) -> Passage:
    """Those of the fits for all pairs and all subjects, against an average and a sum."""
    tests = narrator.tests(_GAIN_FAMILIES, measure=terms.GAIN)
    fair = []
    for fit in account.fits:
        own = tests[(tests.task == fit.task) & (tests.roi == fit.roi)]
        # The interval of a few subjects comes from their runs, and a test across them could contradict it.
        by_jackknife = fit.n < FEWEST_FOR_GROUP and not fit.is_uncorrected
        if (fit.pair_type, fit.group) == tuple(WHOLE.values()) and not by_jackknife:
            # A gain that may be too small cannot be shown to fall short of a sum's.
            fair.append(own[own.against == 1] if fit.is_uncorrected or account.design.singles_displaced else own)
    by_null = {f"{null:g}": rows for null, rows in pd.concat([tests[:0], *fair]).drop_duplicates().groupby("against")}
    what = f"The {gain_name(account.design)}"
    sentences = [narrator.outcome(what, rows, null) for null, rows in by_null.items()]
    if any(sentences) and any(fit.n_parts > 1 for fit in account.fits):
        sentences.append(
            f"These tests have no margin, so they can reject a rule that is consistent to within {verdict.MARGIN}."
        )
    tables = narrator.table_of_tests(what, {f"against {null}": rows for null, rows in by_null.items()})
    return Passage(Chapter.RULE, _TITLE, sentences, tables)


def _comparisons(narrator: Narrator) -> Iterator[str]:
    """The max and min weights would only repeat what the gain and the asymmetry say."""
    tests = rule_differences(narrator.results)
    tests = tests[~tests.measure.isin([terms.MAX_WEIGHT, terms.MIN_WEIGHT])]

    def name(row: Any) -> str:
        task = f" in {task_in_words(row.task)}" * (narrator.has_tasks and row.between != "task")
        roi = f" in {row.roi}" * (len(narrator.rois) > 1 and row.between != "roi")
        term = term_name(Term.named(row.measure), gain_name(narrator.results.design))
        return f"{term}{roi}{task}, {row.first} − {row.second}"

    for key, between in (("roi", "ROIs"), ("task", "tasks"), ("pair_type", "types of pair")):
        figures = narrator.see("weights_by_type") * (key == "pair_type")
        yield narrator.significant(f"of the rule between {between}{figures}", tests[tests.between == key], name)
