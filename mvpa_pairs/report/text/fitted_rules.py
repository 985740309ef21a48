"""The rule's saved tables as records, from which the finding and results.md are written."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import isnan
from typing import Any, NamedTuple

from mvpa_pairs.combination.corrected import terms
from mvpa_pairs.combination.corrected.terms import Term
from mvpa_pairs.design import ALL_PAIRS
from mvpa_pairs.io.results.folder import Results
from mvpa_pairs.stats.between_subjects import EVERYONE
from mvpa_pairs.stats.subject_scores import BETWEEN_GROUPS
from mvpa_pairs.study.analyses import rule as analysis
from mvpa_pairs.tables import STATS
from mvpa_pairs.wording import ALPHA

BY_ROI, BY_TASK, BY_TYPE, BY_GROUP = "ROIs", "tasks", "types of pair", "groups"
"""What a term can be compared between."""
_BETWEEN = {"roi": BY_ROI, "task": BY_TASK, "pair_type": BY_TYPE, "group": BY_GROUP}


class Reading(NamedTuple):
    """A term's value, its 95 % interval, and the fit that it came from."""

    value: float
    low: float
    high: float
    fit: str


@dataclass(frozen=True, eq=False)
class FittedRule:
    """One row of verdict.tsv, with those of its terms in rule.tsv that have a value."""

    task: str
    roi: str
    pair_type: str
    group: str
    n: int
    verdict: str
    outcome: str
    assumption: str
    rules: tuple[str, ...]
    biases: tuple[str, ...]
    attention_models: tuple[str, ...]
    subjects_differ_in: tuple[str, ...]
    terms: Mapping[Term, Reading]
    unreported: Sequence[Term]
    """The terms that were fitted, but are too uncertain to report."""

    @property
    def is_overall(self) -> bool:
        """Whether it is for all pairs and all subjects."""
        return self.pair_type == ALL_PAIRS and self.group == EVERYONE

    @property
    def is_uncorrected(self) -> bool:
        return any(reading.fit == terms.UNCORRECTED for reading in self.terms.values())

    def get(self, kind: str, level: str | None = None) -> Reading | None:
        return self.terms.get(Term(kind, level))

    def clearest_bias(self, owner: str) -> Term:
        """The owner's term that is furthest from zero for its interval. Of two mirror images, the positive one."""
        own = {term: reading for term, reading in self.terms.items() if term.kind == terms.BIAS_OF[owner]}
        return max(own, key=lambda term: (round(max(own[term].low, -own[term].high), 6), own[term].value))


class Difference(NamedTuple):
    """An exploratory test of one term between two `sides`, first minus second. `row` is its row of stats.tsv."""

    between: str
    term: Term
    sides: tuple[str, str]
    row: Any

    @property
    def is_significant(self) -> bool:
        return bool(self.row.p_corrected < ALPHA)


def fitted_rules(results: Results) -> list[FittedRule]:
    """Every fit of the study."""
    readings: dict[tuple, dict[Term, Reading]] = defaultdict(dict)
    unreported: dict[tuple, list[Term]] = defaultdict(list)
    for row in results[analysis.RULE][analysis.RULE.columns].itertuples(index=False, name=None):
        *of_fit, term, value, low, high, fit, _ = row
        if isnan(value):
            unreported[tuple(of_fit)].append(Term.named(term))
        else:
            readings[tuple(of_fit)][Term.named(term)] = Reading(value, low, high, fit)
    verdicts = results[analysis.VERDICT]
    fits = []
    for row in verdicts.astype(object).fillna("").to_dict("records"):
        keys = tuple(row[key] for key in analysis.VERDICT.keys)
        lists: dict[str, Any] = {
            name: tuple(filter(None, row[name].split(analysis.LIST_SEPARATOR)))
            for name in ("rules", "biases", "attention_models", "subjects_differ_in")
        }
        plain = {name: row[name] for name in (*analysis.VERDICT.keys, "verdict", "outcome", "assumption")}
        fits.append(FittedRule(**plain, **lists, n=int(row["n"]), terms=readings[keys], unreported=unreported[keys]))
    return fits


def rule_differences(results: Results) -> list[Difference]:
    """The exploratory tests of the rule's terms between ROIs, tasks, types of pair and groups."""
    stats = results[STATS]
    families = [*analysis.CORRECTED_FAMILIES, *analysis.NO_RUNS_FAMILIES, BETWEEN_GROUPS.format(analysis.MEASURE)]
    rows = stats[stats.family.isin(families) & stats.between.isin(_BETWEEN) & (stats.p_corrected >= 0)]
    return [
        Difference(_BETWEEN[row.between], Term.named(row.measure), (row.first, row.second), row)
        for row in rows[rows.measure.fillna("") != ""].itertuples()
    ]
