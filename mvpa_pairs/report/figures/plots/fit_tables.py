"""The results tables that a study would hold for one fit, so that a figure can take the fit as it is."""

import pandas as pd

from mvpa_pairs.combination.corrected.rule_fit import RuleFit
from mvpa_pairs.combination.corrected.subject_weights import own_fits, own_weights
from mvpa_pairs.design import ALL_PAIRS
from mvpa_pairs.study.analyses.rule import PSEUDO_VALUES, RULE, VERDICT, WEIGHTS_CORRECTED, tables_of_fit
from mvpa_pairs.tables import ResultTable


def fit_tables(fit: RuleFit, with_types: bool = False) -> dict[ResultTable, pd.DataFrame]:
    """The terms, the verdict and, for several subjects, the pseudo-values. `with_types` adds those of each type.

    Where the pairs differ in their number of parts, the types are always added, since only they have weights.
    """
    is_of_all_pairs = all(moments.pairs == moments.measured for moments in fit.moments.values())
    has_types = is_of_all_pairs and len(fit.by_type) > 1 and (with_types or "gain" not in fit.terms.index)
    rows = [tables_of_fit(own, name) for name, own in ({ALL_PAIRS: fit} | (fit.by_type if has_types else {})).items()]
    tables = [RULE, VERDICT, *[PSEUDO_VALUES] * (fit.n_subjects > 1)]
    return {table: pd.concat([own[table] for own in rows], ignore_index=True) for table in tables}


def own_estimates_of(fit: RuleFit) -> pd.DataFrame:
    """Each subject's rows of weights_corrected.tsv."""
    rows = []
    for subject, moments in fit.moments.items():
        by_type = moments.by_type(fit.design) | {ALL_PAIRS: moments}
        rows.append(own_weights(own_fits(by_type, fit.design), fit.design).assign(subject=subject))
    return WEIGHTS_CORRECTED.checked(pd.concat(rows, ignore_index=True))
