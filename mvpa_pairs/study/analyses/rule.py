"""The rule that combines the parts, corrected for noise: each subject's moments, pooled into terms and a verdict."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mvpa_pairs.combination.corrected import terms
from mvpa_pairs.combination.corrected.moments import Moments, measure_moments, moments_by_type, pairs_shown
from mvpa_pairs.combination.corrected.pooling import STANDARDISED
from mvpa_pairs.combination.corrected.rule_fit import RuleFit
from mvpa_pairs.combination.corrected.subject_weights import own_fits, own_part_weights, own_weights
from mvpa_pairs.combination.corrected.terms import Term
from mvpa_pairs.combination.corrected.voxel_equations import VoxelEquations
from mvpa_pairs.compute import even_shares, map_processes, workers_for
from mvpa_pairs.design import ALL_PAIRS, PairDesign
from mvpa_pairs.errors import NotEstimable
from mvpa_pairs.io.results.working_files import packed_moments, read_moments
from mvpa_pairs.patterns import Patterns
from mvpa_pairs.stats.between_subjects import EVERYONE
from mvpa_pairs.stats.comparisons import SIDES, Question, between_rois, between_tasks, side_differences
from mvpa_pairs.stats.inference import GroupEffect, against, difference, two_level_anova
from mvpa_pairs.stats.scores import (
    ASYMMETRY,
    MAX_WEIGHT,
    MEAN_WEIGHT,
    MIN_WEIGHT,
    mean_by,
)
from mvpa_pairs.study.analyses.contract import Analysis, Measure, RowsOf
from mvpa_pairs.study.analyses.group_steps import Group, GroupStep, uses
from mvpa_pairs.study.analyses.roi_steps import Roi, RoiStep
from mvpa_pairs.study.analyses.searchlight import has_searchlight
from mvpa_pairs.study.config.study import StudyConfig
from mvpa_pairs.tables import IN_ROI, ResultTable, Rows, join_labelled

LIST_SEPARATOR = "; "
"""Between the items of a list in one cell of verdict.tsv."""

OF_FIT = ("task", "roi", "pair_type", "group")
_INTERVAL = ("value", "ci_low", "ci_high")
_LISTS = ("rules", "biases", "attention_models", "subjects_differ_in", "explanations", "clear_splits")

WEIGHTS_CORRECTED = ResultTable("weights_corrected", (*IN_ROI, "pair_type", "term"), _INTERVAL, ("reason",))
RULE = ResultTable("rule", (*OF_FIT, "term"), _INTERVAL, ("fit", "reason"))
PSEUDO_VALUES = ResultTable("pseudo_values", ("subject", *OF_FIT, "term", "fit"), ("value",))
VERDICT = ResultTable("verdict", OF_FIT, ("n",), ("verdict", "reason", "outcome", *_LISTS, "obstacle", "assumption"))
RULE_REGION = ResultTable("rule_region", OF_FIT, ("corner", terms.MAX_WEIGHT, terms.MIN_WEIGHT))
RULE_RESPONSES = ResultTable("rule_responses", (*IN_ROI, "group", "pair"), ("observed", "predicted"))

MEASURE = "Rule"
GAIN_TESTS = "Corrected gain"
WEIGHT_TESTS = "Corrected weights"
TYPE_WEIGHTS = "Corrected weights between types of pair"
ROI_WEIGHTS = "Corrected weights between ROIs"
TASK_WEIGHTS = "Corrected weights between tasks"
CORRECTED_FAMILIES = (GAIN_TESTS, WEIGHT_TESTS, TYPE_WEIGHTS, ROI_WEIGHTS, TASK_WEIGHTS)
NO_RUNS_FAMILIES = (
    "Uncorrected gain",
    "Uncorrected weights of the parts",
    "Uncorrected weights of the parts between types of pair",
    "Uncorrected weights of the parts between ROIs",
    "Uncorrected weights of the parts between tasks",
)
"""The same tests, for data that have no runs."""

OWN_PART_WEIGHTS = "own_part_weights"
"""Kept for later steps: the subject's own weight of each part of each pair."""
MOMENTS = "rule_moments"
Cell = tuple[dict[str, str], dict[str, Path]]
"""A task and ROI, with each subject's file of moments."""
KeyedFit = tuple[dict[str, str], RuleFit]
_MEAN_WEIGHT = "mean_weight"


def of_all_subjects(table: pd.DataFrame) -> pd.DataFrame:
    """The rows that are not for one group of participants."""
    return table[table["group"].fillna("").isin([EVERYONE, ""])]


def _in_roi(roi: Roi) -> None:
    if roi.design.pairs:
        # With the whole study's design, subjects who lack some pairs still have the same terms.
        roi.run("weights", _measure, roi.patterns, roi.config.design, roi.config.input.noise_free, has_searchlight(roi))


def _measure(step: RoiStep, patterns: Patterns, design: PairDesign, noise_free: bool, has_maps: bool) -> None:
    if pairs_shown(patterns, design):
        share = None
        with suppress(NotEstimable):
            share = step.once(VoxelEquations, patterns, design).add if has_maps and not noise_free else None
        moments = measure_moments(patterns, design, noise_free=noise_free, share=share)
        if moments.is_standardised:
            step.note("rule", STANDARDISED)
        step.save_file(packed_moments(moments), MOMENTS, ".bin")
        step.add(WEIGHTS_CORRECTED, own_weights(fits := own_fits(moments, design), design))
        step.keep(OWN_PART_WEIGHTS, own_part_weights(patterns, design.restricted_to(patterns.conditions), fits))


def _in_group(group: Group) -> None:
    if cells := list(group.files(MOMENTS)):
        group.run("rule", {}, _pool, cells, group.config.design, groups_of(group))


def groups_of(group: Group) -> dict[str, list[str]]:
    """The subjects of each fit: all of them, and then those of each group of participants."""
    return {EVERYONE: group.subjects} | (group.participants.groups if group.participants else {})


def each_fit(
    subjects: Mapping[str, Moments], design: PairDesign, groups: Mapping[str, Collection[str]], **where: str
) -> Iterator[KeyedFit]:
    """The fit of each group and type of pair in one task and ROI."""
    for group, members in groups.items():
        own = {subject: moments for subject, moments in subjects.items() if subject in members}
        for pair_type, moments in moments_by_type(own, design).items():
            yield where | {"pair_type": pair_type, "group": group}, RuleFit(moments, design)


def saved_fits(cells: Sequence[Cell], design: PairDesign, groups: Mapping[str, Sequence[str]]) -> Iterator[KeyedFit]:
    for where, paths in cells:
        yield from each_fit({subject: read_moments(path) for subject, path in paths.items()}, design, groups, **where)


@uses("contourpy")
def _pool(step: GroupStep, cells: Sequence[Cell], design: PairDesign, groups: Mapping[str, Sequence[str]]) -> None:
    n_workers = workers_for(len(cells), step.n_jobs)
    for share in map_processes(partial(_fit_rois, design, groups), even_shares(cells, n_workers), n_workers):
        for table, rows in share.items():
            step.add(table, rows)


def _fit_rois(
    design: PairDesign, groups: Mapping[str, Sequence[str]], cells: Sequence[Cell]
) -> dict[ResultTable, pd.DataFrame]:
    return fitted_tables(saved_fits(cells, design, groups))


def fitted_tables(fits: Iterable[KeyedFit]) -> dict[ResultTable, pd.DataFrame]:
    """The group's tables, from these fits."""
    parts: dict[ResultTable, list[tuple[Mapping[str, str], Rows]]] = {table: [] for table in ANALYSIS.group_tables}
    for keys, fit in fits:
        verdict = vars(fit.details) | {name: LIST_SEPARATOR.join(getattr(fit.details, name)) for name in _LISTS}
        parts[VERDICT].append((keys, [verdict | {"verdict": fit.verdict, "n": fit.n_subjects}]))
        parts[RULE].append((keys, fit.terms.reset_index()))
        parts[PSEUDO_VALUES].append((keys, _pseudo_values(fit)))
        parts[RULE_REGION].append((keys, fit.region.reset_index(names="corner")))
        if keys["pair_type"] == ALL_PAIRS:
            parts[RULE_RESPONSES].append(({key: keys[key] for key in keys if key != "pair_type"}, fit.responses))
    return {table: table.stack([pd.DataFrame(join_labelled(own))]) for table, own in parts.items()}


def _pseudo_values(fit: RuleFit) -> dict[str, Any]:
    values = fit.by_subject.to_numpy(float)
    of_term, of_subject = np.nonzero(~np.isnan(values.T))
    return {
        "subject": fit.by_subject.index[of_subject].astype(str),
        "term": fit.terms.index[of_term],
        "value": values[of_subject, of_term],
        "fit": fit.terms["fit"].array[of_term],
    }


def _questions(rows_of: RowsOf, design: PairDesign) -> Iterator[Question]:
    values = of_all_subjects(rows_of(PSEUDO_VALUES).dropna(subset="value"))
    uncorrected = values["fit"] == terms.UNCORRECTED
    for rows, families in ((values[~uncorrected], CORRECTED_FAMILIES), (values[uncorrected], NO_RUNS_FAMILIES)):
        yield from _about_terms(rows, design, families)


def _about_terms(values: pd.DataFrame, design: PairDesign, families: Sequence[str]) -> Iterator[Question]:
    if values.empty or not design.pairs:
        return
    of_gain, of_weights, of_types, of_rois, of_tasks = families
    order = {name: place for place, name in enumerate(terms.term_names(design))}
    present = [Term.named(name) for name in sorted(values["term"].unique(), key=lambda name: order.get(name, -1))]
    biases = [term for term in present if term.kind in terms.BIAS_OF.values()]
    if len(design.object_names) == 2:
        # Each of two objects' biases is the other's negative.
        biases = [term for term in biases if term != Term(terms.BIAS_OF[terms.OBJECT], design.object_names[1])]
    # Where there are max and min weights, they and the biases say all that the weights of objects and positions would.
    owners = [terms.ROLE] if Term(terms.MAX_WEIGHT) in present else list(terms.WEIGHT_OF)
    named = [term for term in present if term.kind in map(terms.WEIGHT_OF.get, owners)]
    scores = _term_scores(values)
    labels = {str(term): term.label for term in present} | {_MEAN_WEIGHT: MEAN_WEIGHT}
    rivals = [terms.ASYMMETRY, terms.OFFSET, *map(str, biases)]
    if _MEAN_WEIGHT in scores:
        labels[terms.ASYMMETRY] = ASYMMETRY
        rivals.remove(terms.ASYMMETRY)
    compared = [terms.GAIN, terms.MAX_WEIGHT, terms.MIN_WEIGHT, terms.ASYMMETRY, *map(str, [*biases, *named])]
    compared = [name for name in compared if name in labels]

    def tested(name: str, null: float) -> GroupEffect:
        return against(name, null)._replace(name=against(labels.get(name, name), null).name)

    sum_gain = min(map(len, design.pairs.values()))
    yield Question(of_gain, scores, [tested(terms.GAIN, gain) for gain in (1, sum_gain)])
    stronger = difference(terms.MAX_WEIGHT, terms.MIN_WEIGHT, f"{MAX_WEIGHT} − {MIN_WEIGHT}")
    effects = [tested(_MEAN_WEIGHT, 0.5), stronger._replace(measure=terms.ASYMMETRY), tested(terms.MIN_WEIGHT, 0)]
    yield Question(of_weights, scores, effects + [tested(name, 0) for name in rivals])
    between_sides = [effect._replace(name=labels[effect.name]) for effect in side_differences(compared)]
    yield Question(of_tasks, between_tasks(values, ["pair_type"], _term_scores), between_sides)
    for types in combinations(design.pairs_by_type, 2):
        score, unfair = partial(_scores_of_types, types=types), _confounded_kinds(design, types)
        effects = [
            difference((types[0], name), (types[1], name), f"{labels[name]}: {' − '.join(types)}")._replace(
                measure=name, sides=("pair_type", *types)
            )
            for name in compared
            if Term.named(name).kind not in unfair
        ]
        yield Question(of_types, score(values), effects)
        factors = {"task": SIDES, "type": types, "term": (terms.MAX_WEIGHT, terms.MIN_WEIGHT)}
        interaction = two_level_anova(factors)["task", "type", "term"]
        effect = interaction._replace(name=f"task × weight × type (max vs min, {' vs '.join(types)})")
        yield Question(of_tasks, between_tasks(values, ["pair_type"], score), [effect])
    yield Question(of_rois, between_rois(scores), between_sides)


def _confounded_kinds(design: PairDesign, types: Sequence[str]) -> set[str]:
    """The biases and weights that one of these types cannot tell from another owner's.

    Such a term holds the other's effect too, so it would differ between types that follow one and the same rule.
    """
    owners = {each for name in types for each in terms.confounded_owners(design, tuple(design.pairs_by_type[name]))}
    return {kinds[owner] for kinds in (terms.BIAS_OF, terms.WEIGHT_OF) for owner in owners if owner in kinds}


def _term_scores(values: pd.DataFrame, pair_type: str = ALL_PAIRS) -> pd.DataFrame:
    """Each term and, where there are max and min weights, their mean."""
    scores = mean_by(values[values["pair_type"] == pair_type], "term", "value")
    if terms.MAX_WEIGHT in scores and terms.MIN_WEIGHT in scores:
        high, low = scores[terms.MAX_WEIGHT], scores[terms.MIN_WEIGHT]
        return scores.assign(**{_MEAN_WEIGHT: (high + low) / 2, terms.ASYMMETRY: high - low})
    return scores


def _scores_of_types(values: pd.DataFrame, types: Sequence[str]) -> pd.DataFrame:
    return pd.concat({pair_type: _term_scores(values, pair_type) for pair_type in types}, axis=1)


def _testable_terms(config: StudyConfig) -> dict[str, float]:
    """Each term with its value under a complete average."""
    if not config.design.pairs:
        return {}
    weights = (terms.MAX_WEIGHT, terms.MIN_WEIGHT, *terms.WEIGHT_OF.values())
    of_average = (
        dict.fromkeys((terms.GAIN, terms.MEAN_GAIN, terms.RATIO, terms.EXPLAINED, terms.ATTENTION_BETA), 1.0)
        | dict.fromkeys((terms.EXPONENT, terms.GAIN_SPLIT), 0.0)
        | dict.fromkeys((terms.ASYMMETRY, terms.OFFSET, terms.RELATIVE_OFFSET, *terms.BIAS_OF.values()), 0.0)
        | dict.fromkeys(weights, 1 / min(map(len, config.design.pairs.values())))
    )
    named = map(Term.named, terms.term_names(config.design))
    return {str(term): of_average[term.kind] for term in named if term.kind in of_average}


def _answers_a_question(name: str) -> bool:
    """Whether a term gives the gain, the balance or the fit. The others follow from these."""
    kind = Term.named(name).kind
    return kind in terms.BIAS_OF.values() or name in (terms.GAIN, terms.MEAN_GAIN, terms.ASYMMETRY, terms.EXPLAINED)


ANALYSIS = Analysis(
    subject_tables=(WEIGHTS_CORRECTED,),
    group_tables=(RULE, VERDICT, PSEUDO_VALUES, RULE_REGION, RULE_RESPONSES),
    in_roi=_in_roi,
    in_group=_in_group,
    questions=_questions,
    measure=Measure(
        MEASURE,
        _testable_terms,
        lambda rows_of, _: rows_of(PSEUDO_VALUES),
        by_pair_type=True,
        is_explored=_answers_a_question,
    ),
)


def of_everything(table: pd.DataFrame) -> pd.DataFrame:
    """The rows that are of all pairs and all subjects."""
    table = table[table.pair_type == ALL_PAIRS] if "pair_type" in table else table
    return of_all_subjects(table) if "group" in table else table
