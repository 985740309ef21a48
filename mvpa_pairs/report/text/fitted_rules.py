"""The rule's saved tables as the records from which its account is written."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import fields

from mvpa_pairs.combination.corrected.account import RuleAccount
from mvpa_pairs.combination.corrected.fitted_rule import FittedRule, Reading, type_in_words
from mvpa_pairs.combination.corrected.terms import Term
from mvpa_pairs.combination.corrected.verdict import Verdict
from mvpa_pairs.design import ALL_PAIRS
from mvpa_pairs.io.results.folder import Results
from mvpa_pairs.sessions import task_in_words
from mvpa_pairs.stats.between_subjects import EVERYONE
from mvpa_pairs.study.analyses.rule import LIST_SEPARATOR, RULE, VERDICT
from mvpa_pairs.study.summary import FIT, shown_fits


def fitted_rules(results: Results, rois: Sequence[str] | None = None) -> list[FittedRule]:
    """Every fit of the study, or of these ROIs in this order."""
    terms, verdicts = results[RULE], results[VERDICT]
    has_tasks = verdicts.task.nunique() > 1
    if rois is not None:
        terms, verdicts = terms[terms.roi.isin(rois)], verdicts.set_index("roi", drop=False)
        verdicts = verdicts.loc[[roi for roi in rois if roi in verdicts.index]]
    readings: dict[tuple, dict[Term, Reading]] = defaultdict(dict)
    for *keys, term, value, low, high, fit in terms[[*FIT, "term", "value", "ci_low", "ci_high", "fit"]].to_numpy():
        readings[tuple(keys)][Term.named(term)] = Reading(value, low, high, fit)
    fits = []
    for row in verdicts.astype(object).fillna("").to_dict("records"):
        record = {field.name: row.get(field.name, "") for field in fields(Verdict)}
        for name in [field.name for field in fields(Verdict) if field.default == ()]:
            record[name] = tuple(filter(None, record[name].split(LIST_SEPARATOR)))
        within = [task_in_words(row["task"])] * has_tasks + [f"group {row['group']}"] * (row["group"] != EVERYONE)
        within += [type_in_words(row["pair_type"])] * (row["pair_type"] != ALL_PAIRS)
        pairs = results.design.pairs_by_type.get(row["pair_type"], results.design.pairs)
        fits.append(
            FittedRule(
                **record,
                **{key: row[key] for key in FIT},
                within=" in ".join(reversed(within)),
                n=int(row["n"]),
                n_parts=max(len(results.design.pairs[pair]) for pair in pairs),
                pairs=tuple(pairs),
                readings=readings[tuple(row[key] for key in FIT)],
            )
        )
    return fits


def rule_account(results: Results, rois: Sequence[str]) -> RuleAccount:
    """Of the fits that stand for these ROIs."""
    shown, fits = set(shown_fits(results)[FIT].itertuples(index=False)), fitted_rules(results, rois)
    own = [fit for fit in fits if tuple(getattr(fit, key) for key in FIT) in shown]
    of_groups = {(fit.task, fit.roi, fit.group) for fit in own}
    wholes = [fit for fit in fits if (fit.task, fit.roi, fit.group) in of_groups and fit.pair_type == ALL_PAIRS]
    return RuleAccount(own, results.design, is_noise_free(results), wholes)


def is_noise_free(results: Results) -> bool:
    """Whether the subjects are models, and their voxels units."""
    return bool(results.settings["input"].get("noise_free"))
