"""[input] sessions: which of a subject's runs are analysed together."""

import json
from collections.abc import Iterable, Mapping

from mvpa_pairs.errors import InputError, did_you_mean
from mvpa_pairs.io.run_names import RunName, natural_order
from mvpa_pairs.sessions import POOLED_STEP, in_session
from mvpa_pairs.study.config.study import StudyConfig
from mvpa_pairs.study.plan import SubjectPlan
from mvpa_pairs.wording import listed

_TO_NAME_SESSIONS = {
    "bold": "BIDS names them in each file, as in sub-01_ses-pre_task-view_bold.nii.gz.",
    "spm": "Put {session} in the path, with a first-level folder for each session.",
    **dict.fromkeys(("images", "table"), "Give the table a session column, or put {session} in the path."),
}


def is_in_sessions(config: StudyConfig, task: str, run: RunName) -> bool:
    """Whether [input] sessions keeps a run. The localizer takes those of every session."""
    return not _is_divided(config, task) or run.ses in config.input.sessions


def runs_by_session(
    plan: SubjectPlan, config: StudyConfig, task: str, runs: Iterable[RunName]
) -> dict[str, list[RunName]]:
    """The runs that are analysed together, under the name of their task and session, in the config's order."""
    runs = list(runs)
    if _is_divided(config, task):
        named = {in_session(task, name): [run for run in runs if run.ses == name] for name in config.input.sessions}
        return {name: own for name, own in named.items() if own}
    if len(sessions := _sessions_of(runs)) > 1 and not _is_localizer(config, task):
        apart = (
            f"To analyse each on its own, write sessions = {json.dumps(sessions, ensure_ascii=False)} under [input]."
        )
        plan.note(task, POOLED_STEP, f"The runs of sessions {listed(sessions)} are pooled. {apart}")
    return {task: runs} if runs else {}


def report_sessions(plan: SubjectPlan, config: StudyConfig, runs_by_task: Mapping[str, Iterable[RunName]]) -> None:
    """Note the sessions that the subject lacks, and those that the config does not name. Nobody's is a mistake."""
    wanted = config.input.sessions
    runs = [run for task, own in runs_by_task.items() if _is_divided(config, task) for run in own]
    if not runs:
        return
    if not (found := _sessions_of(runs)):
        cause = f"[input] sessions is given, but the runs of sub-{plan.subject} name no session."
        plan.problems.add(InputError(cause, fix=_TO_NAME_SESSIONS[config.input.source]))
    elif set(found).isdisjoint(wanted):
        cause = f"[input] sessions names none of the sessions of sub-{plan.subject}, which are {listed(found)}."
        plan.problems.add(InputError(cause, fix="Correct the names, or add the subject to [exclude] subjects."))
    for name in (name for name in wanted if name not in found):
        cause = f"[input] sessions names {name!r}, which no subject has.{did_you_mean(name, found)}"
        plan.unmatched[f"session {name}"] = InputError(cause, fix="Correct the name, or remove it.")
        plan.note("", "sessions", f"The subject has no runs of session {name}.")
    for name in sorted({run.ses for run in runs} - set(wanted), key=natural_order):
        which = f"session {name}" if name else "no session"
        plan.note("", "sessions", f"The runs of {which} were left out, as [input] sessions does not name it.")


def _is_divided(config: StudyConfig, task: str) -> bool:
    return bool(config.input.sessions) and not _is_localizer(config, task)


def _is_localizer(config: StudyConfig, task: str) -> bool:
    return config.localizer is not None and task == config.localizer.task


def _sessions_of(runs: Iterable[RunName]) -> list[str]:
    return sorted({run.ses for run in runs if run.ses}, key=natural_order)
