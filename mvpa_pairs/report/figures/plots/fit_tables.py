"""The results tables that a study would hold for one fit, so that a figure can take the fit as it is."""

import pandas as pd

from mvpa_pairs.combination.corrected.moments import Moments
from mvpa_pairs.combination.corrected.rule_fit import RuleFit
from mvpa_pairs.combination.corrected.subject_weights import own_fits, own_weights
from mvpa_pairs.combination.corrected.terms import GAIN
from mvpa_pairs.design import ALL_PAIRS
from mvpa_pairs.errors import NotEstimable
from mvpa_pairs.study.analyses.rule import PSEUDO_VALUES, RULE, VERDICT, fitted_tables
from mvpa_pairs.tables import ResultTable


def fit_tables(fit: RuleFit, with_types: bool = False) -> dict[ResultTable, pd.DataFrame]:
    """The terms, the verdict and, for several subjects, the pseudo-values. `with_types` adds those of each type.

    Where the pairs differ in their number of parts, the types are always added, since only they have weights.
    """
    rows = fitted_tables(_by_type(fit, with_types or GAIN not in fit.terms.index), fit.design)
    if all(own[RULE].value[own[RULE].term == GAIN].isna().all() for own in rows):
        raise NotEstimable(f"This fit has no gain, and so no rule to draw. {fit.reason}")
    tables = [RULE, VERDICT, *[PSEUDO_VALUES] * (fit.n_subjects > 1)]
    return {table: pd.concat([own[table] for own in rows], ignore_index=True) for table in tables}


def own_estimates_of(fit: RuleFit) -> pd.DataFrame:
    """Each subject's rows of weights_corrected.tsv."""
    rows = [
        own_weights(own_fits(by_type, fit.design), fit.design).assign(subject=subject)
        for subject, by_type in _by_type(fit, with_types=True).items()
    ]
    return pd.concat(rows, ignore_index=True)


def _by_type(fit: RuleFit, with_types: bool) -> dict[str, dict[str, Moments]]:
    """The fit of one type has no types of its own."""
    return {
        str(subject): own.by_type(fit.design) if with_types and own.pairs == own.measured else {ALL_PAIRS: own}
        for subject, own in fit.moments.items()
    }
