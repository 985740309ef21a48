"""The account of one fit, which is its `reason`."""

from collections.abc import Iterator
from math import isnan

from mvpa_pairs.combination.corrected.account import RuleAccount
from mvpa_pairs.combination.corrected.fitted_rule import FittedRule, Reading, term_name
from mvpa_pairs.combination.corrected.pooling import Pooled
from mvpa_pairs.combination.corrected.terms import MOST_OBJECTS
from mvpa_pairs.combination.corrected.verdict import Verdict, judge, spreads_between_subjects
from mvpa_pairs.design import PairDesign
from mvpa_pairs.wording import number


def reason_for(verdict: Verdict, pooled: Pooled, design: PairDesign) -> str:
    """What results.md would say of this fit, and then what only the fit itself knows."""
    whole, sizes = _with_terms(verdict, pooled), pooled.by_size
    fits = [_with_terms(judge(each), each, f"displays of {size} parts") for size, each in sizes.items()] or [whole]
    account = RuleAccount(fits, design, any(each.noise_free for each in [pooled, *sizes.values()]), [whole])
    sentences = [*account.rules(), *account.scale(), *account.weights(), *account.balance(), *account.attention()]
    sentences += [*account.fit(), *account.causes(), *account.sample(pooled.n_subjects), *_remarks(verdict, pooled)]
    return " ".join([*sentences, *account.assumptions()])


def _with_terms(verdict: Verdict, pooled: Pooled, within: str = "") -> FittedRule:
    readings = {term: Reading(each.value, *pooled.interval(each), each.fit) for term, each in pooled.estimates.items()}
    n, pairs = len(pooled.used), tuple(pooled.pairs)
    return FittedRule(**vars(verdict), n=n, n_parts=pooled.n_parts, pairs=pairs, readings=readings, within=within)


def _remarks(verdict: Verdict, pooled: Pooled) -> Iterator[str]:
    for term, sd in spreads_between_subjects(pooled).items() if verdict.subjects_differ_in else ():
        yield f"Less their noise, the subjects' SD in {term_name(term)} was {number(sd)}."
    if not isnan(pooled.run_gain):
        yield f"Shared conditions put the pairs' runs at {number(pooled.run_gain)} of the singles', which was undone."
    if pooled.objects_left_out:
        yield f"Only the {MOST_OBJECTS} objects that differ most from their partners have a bias of their own."
