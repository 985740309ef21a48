"""[participants] and [planned] in a study: their checks before any long work, and their tests at the group level."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path

import pandas as pd

from mvpa_pairs.combination.corrected.terms import MAX_WEIGHT, MIN_WEIGHT, WEIGHT_OF, Term
from mvpa_pairs.design import ALL_PAIRS, PairDesign
from mvpa_pairs.errors import InputError, Problems, did_you_mean, first_few, in_file
from mvpa_pairs.io.bids.folders import raw_top_file
from mvpa_pairs.io.bids.participants_file import PARTICIPANTS_FILE, read_participants
from mvpa_pairs.sessions import task_and_session
from mvpa_pairs.stats.between_subjects import EVERYONE, Participants
from mvpa_pairs.stats.group_table import testable_rows
from mvpa_pairs.stats.planned import PLANNED_CELLS, Comparison, planned_tests, weights_of
from mvpa_pairs.stats.subject_scores import participant_tests
from mvpa_pairs.study.analyses.catalogue import ANALYSES
from mvpa_pairs.study.analyses.contract import Measure
from mvpa_pairs.study.analyses.group_steps import Group, GroupStep
from mvpa_pairs.study.config.comparison_settings import PlannedSection
from mvpa_pairs.study.config.study import StudyConfig
from mvpa_pairs.study.plan import SubjectPlan
from mvpa_pairs.tables import COVARIATES, GROUPS, ROIS, STATS, ResultTable, Tables

_MEASURES = [analysis.measure for analysis in ANALYSES if analysis.measure]
_MOST_LISTED = 30
_WEIGHTS = (MAX_WEIGHT, MIN_WEIGHT, *WEIGHT_OF.values())


def participants_of(dataset: Path, config: StudyConfig, subjects: Sequence[str]) -> Participants | None:
    """The groups and covariates of these subjects, if the config names any."""
    if (section := config.participants) is None:
        return None
    table = read_participants(_participants_file(dataset, config), subjects, **section.model_dump())
    participants = Participants(table, section.group)
    if EVERYONE in participants.groups:
        cause = f"A group is called {EVERYONE!r}, which the tables use for everyone."
        raise InputError(cause, path=_participants_file(dataset, config), fix="Give it another name.")
    return participants


def _participants_file(dataset: Path, config: StudyConfig) -> Path:
    looks_further = config.participants and config.input.reads_bold
    return raw_top_file(dataset, PARTICIPANTS_FILE) if looks_further else dataset / PARTICIPANTS_FILE


def check_comparisons(dataset: Path, config: StudyConfig, subjects: Sequence[str], is_everyone: bool) -> None:
    """Raise one InputError for the mistakes in [participants] and [planned] that need no subject's plan to be seen.

    The groups are judged as a whole only if `subjects` are everyone, and not the share of one job on a cluster.
    """
    problems, participants = Problems(), None
    with problems.collect(), in_file(_participants_file(dataset, config)):
        participants = participants_of(dataset, config, subjects)
        if participants and is_everyone:
            _check_model(participants)
    terms = _terms(config) if config.planned else {}
    for name, planned in config.planned.items():
        for error in _mistakes(name, planned, config, terms, participants if is_everyone else None):
            problems.add(error)
    problems.raise_if_any()


def check_planned_names(plan: SubjectPlan, config: StudyConfig) -> None:
    """Check the tasks and ROIs that only the data name. One subject may lack them, but not every subject."""
    found: dict[str, list[str]] = {}
    if not config.input.task:
        found["task"] = list(dict.fromkeys(task_and_session(task.task)[0] for task in plan.tasks))
    if config.input.table:
        found["roi"] = sorted({roi for task in plan.tasks for roi in task.by_roi})
    for name, planned in config.planned.items():
        for key, known in found.items():
            if not getattr(planned, key) and len(known) > 1:
                plan.problems.add(_unnamed(name, key, known))
            for value in set(getattr(planned, key)) - set(known):
                plan.unmatched[f"planned {name} {key} {value}"] = _unknown(name, key, value, known)


def run_comparisons(group: Group) -> None:
    """Add the subjects' groups and covariates, and the tests of [participants] and [planned], to the tables."""
    config = group.config
    if group.participants or config.planned:
        terms = _terms(config)
        comparisons = {name: _comparison(each, terms, group.tables) for name, each in config.planned.items()}
        group.run("comparisons", {}, _test, dict(group.tables), config.design, group.participants, comparisons)


def _test(
    step: GroupStep,
    tables: Tables,
    design: PairDesign,
    participants: Participants | None,
    comparisons: Mapping[str, Comparison],
) -> None:
    def rows_of(table: ResultTable) -> pd.DataFrame:
        return testable_rows(table, tables[table.name])

    scores = [_with_every_key(measure.scores(rows_of, design)) for measure in _MEASURES]
    planned, cells = planned_tests(pd.concat(scores, ignore_index=True), comparisons, participants)
    step.add(STATS, planned)
    step.add(PLANNED_CELLS, cells)
    for row in planned[planned["p"].isna()].itertuples():
        has_cells = row.effect in set(cells["name"])
        why = "the subjects do not vary" if has_cells else "too few subjects have an estimate in each of its cells"
        step.note("planned", f"The planned test {row.effect!r} has no p, as {why}.")
    if participants:
        for measure, own in zip(_MEASURES, scores, strict=True):
            explored = own[own["term"].map(measure.is_explored).astype(bool)]
            step.add(STATS, participant_tests(explored, participants, measure.name))
        _list_participants(step, participants)


def _with_every_key(scores: pd.DataFrame) -> pd.DataFrame:
    return scores.assign(pair_type=scores.get("pair_type", ALL_PAIRS), group=scores.get("group", EVERYONE))


def _list_participants(step: GroupStep, participants: Participants) -> None:
    table = participants.table
    if participants.group:
        step.add(GROUPS, pd.DataFrame({"subject": table.index, "group": table[participants.group].to_numpy()}))
    for name in participants.covariates:
        column = "value" if participants.is_numeric(name) else "level"
        step.add(COVARIATES, pd.DataFrame({"subject": table.index, "covariate": name, column: table[name].to_numpy()}))


def _terms(config: StudyConfig) -> dict[str, tuple[Measure, float]]:
    """Each term that the study gives, with its measure and what it is tested against."""
    return {term: (measure, null) for measure in _MEASURES for term, null in measure.terms(config).items()}


def _comparison(planned: PlannedSection, terms: Mapping[str, tuple[Measure, float]], tables: Tables) -> Comparison:
    """With the defaults filled in. The checks have made sure that a level that is not named is the only one."""
    measured = tables[ROIS.name]
    task, session = task_and_session(measured["task"].iloc[0])
    of_terms = weights_of(planned.term)[0]
    null = planned.total_weight and of_terms @ [terms[name][1] for name in planned.term] / of_terms.sum()
    return Comparison(
        planned.term,
        planned.task or [task],
        planned.roi or list(measured["roi"][:1]),
        planned.pair_type or [ALL_PAIRS],
        planned.group or [EVERYONE],
        planned.session or [session],
        planned.covariate,
        float(null) if planned.against is None else planned.against,
    )


def _check_model(participants: Participants) -> None:
    table = participants.table
    for column in map(str, table):
        counts = table[column].value_counts()
        if len(counts) < 2:
            cause = f"Every analysed subject has the same value in column {column!r}, so it cannot be tested."
            raise InputError(cause, fix="Remove it from [participants].")
        if not participants.is_numeric(column) and (lone := sorted(counts.index[counts < 2])):
            cause = f"In column {column!r}, only one analysed subject has {first_few(list(map(repr, lone)))}."
            raise InputError(cause, fix="Each value needs two subjects or more. Correct it, or exclude the subject.")
    if not participants.model(list(table.index)).is_identified:
        cause = f"With these {len(table)} subjects, the effects of {', '.join(map(str, table))} cannot be told apart."
        raise InputError(cause, fix="Remove a column from [participants]. One may follow from the others.")


def _mistakes(
    name: str,
    planned: PlannedSection,
    config: StudyConfig,
    terms: Mapping[str, tuple[Measure, float]],
    participants: Participants | None,
) -> Iterator[InputError]:
    section, refuse = config.participants, partial(_about, name)
    known: dict[str, Collection[str]] = {"term": terms, "pair_type": [ALL_PAIRS, *config.design.pairs_by_type]}
    if config.input.task:
        known["task"] = config.input.task
    if sessions := config.input.sessions:
        known["session"] = sessions
    elif planned.session:
        yield refuse("names a session, but the sessions are pooled.", "List them under [input] sessions.")
    if not planned.session and len(sessions) > 1:
        yield _unnamed(name, "session", sessions)
    if planned.group and not (section and section.group):
        yield refuse("names a group, but there are none.", "Name their column with [participants] group.")
    elif participants:
        known["group"] = [*participants.groups, *[EVERYONE] * (len(planned.group) == 1)]
    for key, names in known.items():
        yield from (_unknown(name, key, value, names) for value in getattr(planned, key) if value not in names)
    if not planned.task and len(config.input.task) > 1:
        yield _unnamed(name, "task", config.input.task)
    if not config.input.table:
        yield from _mistaken_rois(name, list(planned.roi), config)
    for term in planned.term:
        if term in terms and not terms[term][0].by_pair_type and set(planned.pair_type) - {ALL_PAIRS}:
            yield refuse(f"names a pair_type, but {term!r} is not measured for each type.", "Remove pair_type.")
    sizes = set(map(len, config.design.pairs.values()))
    if len(sizes) > 1 and planned.total_weight and planned.against is None:
        for term in (term for term in planned.term if Term.named(term).kind in _WEIGHTS):
            cause = f"tests {term!r}, whose value under an average depends on the number of parts."
            yield refuse(cause, "Give against, which is 0.5 for two parts and 0.25 for four.")
    if planned.covariate is None:
        return
    if planned.covariate not in (covariates := section.covariates if section else []):
        cause = f"names the covariate {planned.covariate!r}.{did_you_mean(planned.covariate, covariates)}"
        yield refuse(cause, "List it under [participants] covariates.")
    elif participants and len(participants.predictors(planned.covariate)) > 1:
        yield refuse(
            f"names {planned.covariate!r}, which has more than two levels.", "Make it the group, and name two."
        )


def _mistaken_rois(name: str, rois: Sequence[str], config: StudyConfig) -> Iterator[InputError]:
    atlases = [section for section, roi in config.rois.items() if roi.each_label]
    if not rois and (len(config.roi_names) > 1 or atlases):
        yield _unnamed(name, "roi", config.roi_names)
    for roi in rois:
        if roi in atlases:
            yield _about(name, f"names {roi!r}, which is a whole atlas.", f"Name one of its labels, as {roi}_LABEL.")
        elif not config.has_roi(roi):
            yield _unknown(name, "roi", roi, config.roi_names)


def _about(name: str, cause: str, fix: str) -> InputError:
    return InputError(f"[planned] {name} {cause}", fix=fix)


def _unknown(name: str, key: str, value: str, known: Collection[str]) -> InputError:
    cause = f"names the {key} {value!r}, which this study does not have.{did_you_mean(value, known)}"
    return _about(name, cause, f"Use one of {first_few(list(known), _MOST_LISTED)}.")


def _unnamed(name: str, key: str, known: Sequence[str]) -> InputError:
    return _about(name, f"names no {key}, and the study has several.", f'Add one, as in {key} = "{known[0]}".')
