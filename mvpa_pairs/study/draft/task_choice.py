"""Which of a survey's tasks a draft merges, analyses, and takes for the localizer."""

import re
from collections.abc import Iterable
from itertools import combinations

from mvpa_pairs.study.draft.guessing import guess_design
from mvpa_pairs.study.draft.survey import Survey

_LOCALIZER = re.compile(r"locali[sz]er|^loc\d*$|loc$", re.I)


def conditions_of(survey: Survey, tasks: Iterable[str]) -> list[str]:
    return sorted({name for task in tasks for runs in survey.tasks[task].values() for run in runs for name in run})


def choose_tasks(survey: Survey) -> tuple[list[str], str | None]:
    """The task with pairs, or else with the most runs, those that show the same conditions, and the localizer.

    Tasks that cannot be analysed alone are first merged in the survey.
    """
    _merge_runs_named_as_tasks(survey)
    _merge_singles_with_pairs(survey)
    candidates = [task for task in survey.tasks if not _LOCALIZER.search(task)] or list(survey.tasks)
    # A resting run may have events, but nothing to tell apart.
    candidates = [task for task in candidates if len(conditions_of(survey, [task])) > 1] or candidates
    most_runs = {task: _most_runs(survey, task) for task in candidates}
    main = max(candidates, key=lambda task: (_has_pairs(survey, task), most_runs[task]))
    alike = [
        task
        for task in candidates
        if task != main
        and most_runs[task] >= min(2, most_runs[main])
        and set(conditions_of(survey, [task])) <= set(conditions_of(survey, [main]))
        and _are_read_alike(survey, task, main)
    ]
    localizers = (
        task
        for task in survey.tasks
        if task not in candidates and _LOCALIZER.search(task) and task in survey.condition_columns
    )
    return [main, *alike], next(localizers, None)


def _merge_runs_named_as_tasks(survey: Survey) -> None:
    """Make one task of the BOLD tasks that have one run each, and share most of their conditions."""
    shown = {task: set(conditions_of(survey, [task])) for task in survey.first_runs if not _LOCALIZER.search(task)}
    for task, names in shown.items():
        if task not in survey.tasks or len(names) < 2:
            continue
        parts = [
            other
            for other, its in shown.items()
            if other in survey.tasks and 2 * len(names & its) > len(names) and _are_read_alike(survey, task, other)
        ]
        if len(parts) > 1 and all(_most_runs(survey, part) == 1 for part in parts):
            stems = {part.rstrip("0123456789") for part in parts}
            name = (len(stems) == 1 and stems.pop()) or "all"
            remark = "CHECK: each has one run, and they show the same conditions, so they are analysed as one task."
            survey.merge("".join(parts) if name in survey.tasks else name, parts, remark)


def _merge_singles_with_pairs(survey: Survey) -> None:
    """Make one task of two that have pairs and their singles only between them."""
    tasks = [task for task in survey.tasks if not _LOCALIZER.search(task)]
    if any(_has_pairs(survey, task) for task in tasks):
        return
    for parts in combinations(tasks, 2):
        if _are_read_alike(survey, *parts) and guess_design(conditions_of(survey, parts)).pairs:
            remark = "CHECK: one has the singles and the other the pairs, so they are analysed as one task."
            survey.merge("".join(parts), list(parts), remark)
            return


def _most_runs(survey: Survey, task: str) -> int:
    return max(map(len, survey.tasks[task].values()))


def _are_read_alike(survey: Survey, task: str, other: str) -> bool:
    return all(by_task.get(task) == by_task.get(other) for by_task in (survey.displays, survey.condition_columns))


def _has_pairs(survey: Survey, task: str) -> bool:
    return task in survey.displays or bool(guess_design(conditions_of(survey, [task])).pairs)
