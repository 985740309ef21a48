"""The results tables that a study would hold for one fit, so that a figure can take the fit as it is."""

import pandas as pd

from mvpa_pairs.combination.corrected.rule_fit import RuleFit
from mvpa_pairs.combination.corrected.subject_weights import own_fits, own_weights
from mvpa_pairs.combination.corrected.terms import GAIN
from mvpa_pairs.design import ALL_PAIRS
from mvpa_pairs.errors import NotEstimable
from mvpa_pairs.stats.between_subjects import EVERYONE
from mvpa_pairs.study.analyses.rule import PSEUDO_VALUES, RULE, VERDICT, fitted_tables
from mvpa_pairs.tables import ResultTable, join_labelled


def fit_tables(fit: RuleFit, with_types: bool = False) -> dict[ResultTable, pd.DataFrame]:
    """The terms, the verdict and, for several subjects, the pseudo-values. `with_types` adds those of each type.

    Where the pairs differ in their number of parts, the types are always added, since only they have weights.
    """
    fits = {ALL_PAIRS: fit} | (fit.by_type if with_types or GAIN not in fit.terms.index else {})
    rows = fitted_tables(({"pair_type": name, "group": EVERYONE}, own) for name, own in fits.items())
    if rows[RULE].value[rows[RULE].term == GAIN].isna().all():
        raise NotEstimable(f"This fit has no gain, and so no rule to draw. {fit.reason}")
    tables = [RULE, VERDICT, *[PSEUDO_VALUES] * (fit.n_subjects > 1)]
    return {table: rows[table].drop(columns=["task", "roi"]) for table in tables}


def own_estimates_of(fit: RuleFit) -> pd.DataFrame:
    """Each subject's rows of weights_corrected.tsv."""
    weights = {name: own_weights(own_fits(own, fit.design), fit.design) for name, own in fit.moments.items()}
    return pd.DataFrame(join_labelled(({"subject": str(name)}, rows) for name, rows in weights.items()))
