"""Which parts of the estimator a study used, so that its methods describe those alone."""

from typing import Any

import numpy as np
import pandas as pd

from mvpa_pairs.combination.corrected import comparability, moments, pooling, pseudo_values, terms, verdict
from mvpa_pairs.combination.corrected.folds import FEWEST_TO_HOLD_OUT_TWO, RunFolds
from mvpa_pairs.combination.corrected.terms import Term
from mvpa_pairs.io.results.folder import Results
from mvpa_pairs.patterns import Patterns
from mvpa_pairs.report.text.fitted_rules import is_noise_free
from mvpa_pairs.study.analyses.rule import RULE, VERDICT
from mvpa_pairs.tables import IN_TASK, RUN_CONDITIONS


def rule_facts(results: Results) -> dict[str, Any]:
    """The values of the template rule_methods.md."""
    rule, sizes = results[RULE], results[VERDICT].n.dropna()
    fitted = {Term.named(name).kind for name in rule.term.unique()}
    reported = {Term.named(name).kind for name in rule.term[rule.value.notna()].unique()}
    n_parts = [len(parts) for parts in results.design.pairs.values()]
    # The table lists the asymmetry even where the design cannot give it, but scores the max only where it can.
    is_curved = terms.ASYMMETRY in reported or rule.term.isin([str(Term(terms.EXPLAINED, "max"))]).any()
    kinds = (terms.GAIN, *terms.BIAS_OF.values())
    return {
        "fits": {fit for name, fit in set(zip(rule.term, rule.fit, strict=True)) if Term.named(name).kind in kinds},
        "biases": [owner for owner, kind in terms.BIAS_OF.items() if kind in fitted],
        "has_asymmetry": is_curved,
        "has_fit": terms.EXPLAINED in reported,
        "has_splits": terms.GAIN_SPLIT in reported,
        "has_readings": terms.GAIN_IF in fitted,
        "has_exponent": terms.EXPONENT in reported,
        "noise_free": is_noise_free(results),
        "least_timing": comparability.LEAST_TIMING_DIFFERENCE,
        "has_attention": terms.ATTENTION_BETA in fitted,
        "fewest_parts": min(n_parts),
        "most_parts": max(n_parts),
        "fewest_subjects": sizes[sizes > 0].min(),
        "most_subjects": sizes.max(),
        "most_folds": max(RunFolds.FOLD_COUNTS),
        "fewest_for_group": pseudo_values.FEWEST_FOR_GROUP,
        "fewest_for_jackknife": FEWEST_TO_HOLD_OUT_TWO,
        "least_strength": pseudo_values.LEAST_STRENGTH,
        "least_r2": pooling.LEAST_UNCORRECTED_R2,
        "terms": terms,
        "verdict": verdict,
        **_layout_of_runs(results),
    }


def _layout_of_runs(results: Results) -> dict[str, Any]:
    """The folds, whether singles and pairs were from different runs, and the conditions that could compare those."""
    is_separate, shared, n_folds = False, set(), set()
    table = results[RUN_CONDITIONS]
    cells = table[["run", "condition"]].to_numpy()
    # Most subjects saw the same conditions in the same runs.
    for layout_of_runs in {tuple(map(tuple, cells[rows])) for rows in table.groupby(list(IN_TASK)).indices.values()}:
        shown = pd.crosstab(*map(np.array, zip(*layout_of_runs, strict=True)))
        patterns = Patterns(np.where(shown, 1.0, np.nan)[..., None], list(shown))
        pairs = moments.pairs_shown(patterns, results.design)
        singles = sorted({single for pair in pairs for single in results.design.pairs[pair]})
        if not pairs:
            continue
        n_folds.add(len((layout := RunFolds(patterns, singles, pairs)).folds))
        if layout.separate:
            is_separate = True
            shared |= set(shown.columns[np.minimum(shown[layout.of_pairs].sum(), shown[layout.of_singles].sum()) > 1])
    return {"separate_runs": is_separate, "shared_conditions": sorted(shared), "n_folds": n_folds}
