"""The rule's saved tables as records, from which the finding and results.md are written."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations, permutations
from math import isnan
from typing import Any, NamedTuple

from mvpa_pairs.combination.corrected import terms
from mvpa_pairs.combination.corrected.terms import Term
from mvpa_pairs.design import ALL_PAIRS
from mvpa_pairs.io.results.folder import Results
from mvpa_pairs.report.wording import ALPHA
from mvpa_pairs.stats import scores
from mvpa_pairs.stats.between_subjects import EVERYONE
from mvpa_pairs.stats.comparisons import MAX_ROIS_COMPARED_IN_TWOS, OTHER_ROIS
from mvpa_pairs.stats.subject_scores import BETWEEN_GROUPS
from mvpa_pairs.study.analyses import rule as analysis

ROIS, TASKS, TYPES, GROUPS = "ROIs", "tasks", "types of pair", "groups"
"""What a term can be compared between."""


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
    """Every fit of the study. Format 1 has none, since its verdicts are only sentences."""
    readings: dict[tuple, dict[Term, Reading]] = defaultdict(dict)
    unreported: dict[tuple, list[Term]] = defaultdict(list)
    for row in results.tables[analysis.RULE.name][analysis.RULE.columns].itertuples(index=False, name=None):
        *of_fit, term, value, low, high, fit, _ = row
        if isnan(value):
            unreported[tuple(of_fit)].append(Term.named(term))
        else:
            readings[tuple(of_fit)][Term.named(term)] = Reading(value, low, high, fit)
    verdicts = results.tables[analysis.VERDICT.name].dropna(subset="n")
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
    return [difference for difference in _differences(results) if difference.row.p_corrected >= 0]


def _differences(results: Results) -> Iterator[Difference]:
    # stats.tsv names these tests for readers, so each name that the analysis can write is looked up.
    stats, places = results.tables["stats"], results.tables["rois"]
    by_label = {term.label: term for term in map(Term.named, terms.term_names(results.design))}
    by_label[scores.ASYMMETRY] = Term(terms.ASYMMETRY)
    compared_rois = results.tables[analysis.PSEUDO_VALUES.name].roi.unique()
    roi_sides = [(roi, OTHER_ROIS) for roi in compared_rois]
    if len(compared_rois) <= MAX_ROIS_COMPARED_IN_TWOS:
        roi_sides = list(permutations(compared_rois, 2))
    rois, tasks, groups = (
        {" vs ".join(two): two for two in twos}
        for twos in (
            roi_sides,
            permutations(places.task.unique(), 2),
            permutations(results.tables["groups"]["group"].unique(), 2),
        )
    )
    of_types = {
        f"{label}: {' − '.join(two)}": (term, two)
        for two in combinations(results.design.pairs_by_type, 2)
        for label, term in by_label.items()
    }

    def rows_of(*families: str) -> Iterator[Any]:
        return iter(stats[stats.family.isin(families)].itertuples())

    _, _, types, between_rois, between_tasks = zip(analysis.CORRECTED_FAMILIES, analysis.NO_RUNS_FAMILIES, strict=True)
    for row in rows_of(*between_rois):
        if row.effect in by_label and row.roi in rois:
            yield Difference(ROIS, by_label[row.effect], rois[row.roi], row)
    for row in rows_of(*between_tasks):
        if row.effect in by_label and row.task in tasks:
            yield Difference(TASKS, by_label[row.effect], tasks[row.task], row)
    for row in rows_of(*types):
        if row.effect in of_types:
            yield Difference(TYPES, *of_types[row.effect], row)
    for row in rows_of(BETWEEN_GROUPS.format(analysis.MEASURE)):
        yield Difference(GROUPS, Term.named(row.term), groups[row.group], row)
