"""Sessions that are analysed on their own.

A session travels with its task: "oneback, session pre" is one task to every step, test and figure, so none of them can
pool sessions by mistake. The saved tables have the two in columns of their own.
"""

from collections.abc import Callable

import pandas as pd

from mvpa_pairs.tables import ONLY_TASK, ResultTable

POOLED_STEP = "pooled sessions"
"""The step of the note that says so."""

# With a space that no task's own name can hold, so that a task which the user calls "session 1" stays a task.
_SESSION = "session\N{NO-BREAK SPACE}"


def in_session(task: str, session: str) -> str:
    """The name under which one session of a task is analysed. With no session, it is the task's own."""
    if not session:
        return task
    return f"{_SESSION}{session}" if task == ONLY_TASK else f"{task}, {_SESSION}{session}"


def task_and_session(name: str) -> tuple[str, str]:
    """The reverse of `in_session`."""
    task, _, session = name.partition(_SESSION)
    return (task.removesuffix(", ") or ONLY_TASK, session) if session else (name, "")


def task_in_words(name: str) -> str:
    """As in a sentence: "task oneback", "task oneback, session pre" or, for data with no tasks, "session pre"."""
    return name if name.startswith(_SESSION) else f"task {name}"


def saved_columns(table: ResultTable) -> list[str]:
    return [name for column in table.columns for name in ([column, "session"] if column == "task" else [column])]


def with_session_column(table: pd.DataFrame) -> pd.DataFrame:
    """As it is saved: with `session` after `task`, and empty where sessions are pooled."""
    if "task" not in table or "session" in table:
        return table
    names, saved = table["task"], table.copy(deep=False)
    saved["task"] = _mapped(names, lambda name: task_and_session(name)[0])
    saved.insert(list(table).index("task") + 1, "session", _mapped(names, lambda name: task_and_session(name)[1]))
    return saved


def with_sessions_as_tasks(table: pd.DataFrame) -> pd.DataFrame:
    """As it is analysed. The reverse of `with_session_column`."""
    if "session" not in table:
        return table
    table = table.copy(deep=False)
    sessions = table.pop("session")
    if any(pd.notna(each) and each != "" for each in sessions.unique()):
        tasks = table["task"] if "task" in table else [ONLY_TASK] * len(table)
        table["task"] = list(map(in_session, tasks, sessions.fillna("").astype(str).tolist()))
    return table


def _mapped(names: pd.Series, change: Callable[[str], str]) -> pd.Series:
    return names.map({name: change(name) for name in names.dropna().unique()})
