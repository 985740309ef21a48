"""Making the logs of a task's runs mean the same, so that a condition's beta has one unit in all of them."""

from collections import Counter
from collections.abc import Collection, Mapping
from statistics import median
from typing import NamedTuple

import numpy as np
import pandas as pd

from mvpa_pairs.errors import InputError
from mvpa_pairs.glm.regressors import INSTANT_S
from mvpa_pairs.glm.repeats import hosts_of, says_something

SET_ASIDE = " (not analysed)"
"""Ends the condition of a trial that has a regressor apart from its condition's, so that it enters no beta."""

_LONGEST_GAP_IN_A_BLOCK_S = 2.5
_FEWEST_TRIALS_A_BLOCK = 3
_SAME_DURATION = 0.2


class Repair(NamedTuple):
    """What was changed in one run's log, as the start of a sentence that the conditions' names end."""

    run: str
    change: str
    condition: str
    n_rows: int


def reconcile_logs(
    logs: Mapping[str, pd.DataFrame], conditions: Collection[str]
) -> tuple[dict[str, pd.DataFrame], list[Repair]]:
    """Write each condition's events in the same way in all runs.

    Parameters
    ----------
    logs : mapping from a run's label to a DataFrame
        The columns onset, duration and condition, in the order of time. They may have `details`, as `hosts_of` takes
        them, and `excluded`, which is true in the trials that are to enter no beta.
    conditions : collection of str
        The conditions whose betas will be analysed. The others only lose their repeated rows.

    Returns
    -------
    logs : dict
        Without repeated rows and placeholders, with lost durations restored, and with trials joined into blocks
        where other runs list the blocks. The conditions of excluded and of doubtful trials end in `SET_ASIDE`.
    repairs : list of Repair

    Examples
    --------
    >>> timed = pd.DataFrame({"onset": [10, 50], "duration": 12.0, "condition": "face"})
    >>> logs, _ = reconcile_logs({"run-1": timed, "run-2": timed.assign(duration=0.0)}, ["face"])
    >>> logs["run-2"].duration.tolist()
    [12.0, 12.0]
    """
    runs = {label: _Log(label, events) for label, events in logs.items()}
    timed_runs = {label for label, run in runs.items() if any(run.durations[run.of(name)].any() for name in conditions)}
    for name in sorted(conditions):
        showing = [run for run in runs.values() if len(run.of(name))]
        for run in [run for run in showing if _is_placeholder(run, name, showing, run.label in timed_runs)]:
            showing.remove(run)
            run.doubt(name, [duration for other in showing for duration in other.durations[other.of(name)].tolist()])
        _join_trials(showing, name)
        _restore_durations(showing, name)
        for run in showing:
            run.set_aside[run.of(name)] = run.excluded[run.of(name)]
    return {label: run.events() for label, run in runs.items()}, [each for run in runs.values() for each in run.repairs]


def refuse_mixed_units(logs: Collection[pd.DataFrame], conditions: Collection[str]) -> None:
    """Conditions whose sizes are compared must all have durations, or all lack them."""
    durations = pd.concat(logs).groupby("condition")["duration"]
    longest, typical = (each[each.index.isin(list(conditions))] for each in (durations.max(), durations.median()))
    timed = typical[(longest > 0) & ((typical / INSTANT_S - 1).abs() > _SAME_DURATION / 2)]
    if len(timed) and (longest == 0).any():
        raise InputError(
            f"The events of {longest.idxmin()!r} have no duration, but those of {timed.index[0]!r} last "
            f"{timed.iloc[0]:g} s, so their betas would be in different units.",
            fix="Give every single and pair the time for which it was shown.",
        )


class _Log:
    """One run's events while they are repaired."""

    def __init__(self, label: str, events: pd.DataFrame) -> None:
        self.label, self._events, self.repairs = label, events, list[Repair]()
        self.onsets, self.durations = (events[name].to_numpy(float, copy=True) for name in ("onset", "duration"))
        labels = events["condition"].to_numpy(object)
        self._details = events["details"].to_numpy() if "details" in events else None
        self.excluded = np.array(events["excluded"] if "excluded" in events else np.zeros(len(events)), bool)
        self.set_aside = np.zeros(len(events), bool)
        hosts = hosts_of(self.onsets, self.durations, labels, self._details)
        self.kept = np.ones(len(events), bool)
        for host in np.unique(hosts[hosts != np.arange(len(hosts))]):
            self.absorb(host, np.setdiff1d(np.flatnonzero(hosts == host), host))
        self._rows = {name: np.flatnonzero(labels == name) for name in set(labels)}
        for name, n_rows in sorted(Counter(labels[~self.kept]).items()):
            self.note("Rows that repeat an event, or lie within its block, count once for", name, n_rows)

    def of(self, name: str) -> np.ndarray:
        rows = self._rows.get(name, np.empty(0, int))
        return rows[self.kept[rows]]

    def note(self, change: str, name: str, n_rows: int = 0) -> None:
        self.repairs.append(Repair(self.label, change, name, n_rows))

    def absorb(self, host: int, rows: np.ndarray) -> None:
        """Let one row stand for these too. An event is excluded by any of its rows, but a block only as a whole."""
        marked = self.excluded[rows]
        is_block = np.ptp(self.onsets[rows]) > self.durations[host] / 10
        if is_block and (marked.any() or self.excluded[host]) and not marked.all():
            raise InputError(
                f"In {self.label}, [exclude] trials names only some rows of the block at {self.onsets[host]:g} s, "
                "which is modelled as a whole.",
                fix="List only the trials, in every run's events, or remove [exclude] trials.",
            )
        self.excluded[host] |= marked.any()
        self.kept[rows] = False

    def doubt(self, name: str, durations_elsewhere: list[float]) -> None:
        """A condition's lone instant gets no beta. Where it may be a trial that lost its duration, it is modelled."""
        (row,) = self.of(name)
        has_details = self._details is not None and any(says_something(cell) for cell in self._details[row])
        has_own_time = np.sum(self.onsets == self.onsets[row]) == 1
        if has_own_time and (self.onsets[row] > 0 or has_details):
            self.set_aside[row], self.durations[row] = True, median(durations_elsewhere)
        else:
            self.kept[row] = False
        self.note("A lone row of no duration may be a placeholder, so the run has no beta for", name)

    def events(self) -> pd.DataFrame:
        if not (self.repairs or self.excluded.any()):
            return self._events
        names = [
            name + SET_ASIDE * apart
            for name, apart in zip(self._events["condition"], self.set_aside.tolist(), strict=True)
        ]
        repaired = {"duration": self.durations, "condition": names, "excluded": self.excluded & self.set_aside}
        return self._events.assign(**{key: repaired[key] for key in repaired if key in self._events})[self.kept]


def _is_placeholder(run: _Log, name: str, showing: list[_Log], has_durations: bool) -> bool:
    """Some programs need a row for every condition, so logs get one for a condition that the run did not show."""
    rows = run.of(name)
    if len(rows) > 1 or run.durations[rows[0]] > 0 or len(showing) < 2:
        return False
    others = [other.durations[other.of(name)] for other in showing if other is not run]
    if has_durations and any(durations.any() for durations in others):
        return True
    return bool(run.onsets[rows[0]] == 0 and np.median([len(durations) for durations in others]) > 1)


def _usual_duration(durations: np.ndarray) -> float | None:
    """The duration that nearly all events have, if there is one."""
    usual = float(np.median(durations))
    return usual if np.mean(np.abs(durations - usual) <= _SAME_DURATION * usual) >= 0.8 else None


def _join_trials(showing: list[_Log], name: str) -> None:
    """Where some runs list blocks, and others trains of trials that span as long, the trains become blocks."""
    typical = [median(run.durations[run.of(name)].tolist()) for run in showing]
    block_s = max(typical, default=0)
    for run, trial_s in zip(showing, typical, strict=True):
        if trial_s * _FEWEST_TRIALS_A_BLOCK > block_s or not block_s:
            continue
        rows = run.of(name)
        ends = run.onsets + run.durations
        trains = np.split(rows, 1 + np.flatnonzero(run.onsets[rows[1:]] - ends[rows[:-1]] > _LONGEST_GAP_IN_A_BLOCK_S))
        # A block ends one interval after the onset of its last trial.
        spans = np.array([np.ptp(run.onsets[train]) * len(train) / max(len(train) - 1, 1) for train in trains])
        are_trains = np.median([len(train) for train in trains]) >= _FEWEST_TRIALS_A_BLOCK
        if are_trains and abs(np.median(spans) - block_s) <= _SAME_DURATION * block_s:
            for train, span in zip(trains, spans, strict=True):
                run.durations[train[0]] = max(span, run.durations[train[0]])
                run.absorb(train[0], train)
                run.kept[train[0]] = True
            run.note("Trials were joined into blocks, as other runs list them, for", name)


def _restore_durations(showing: list[_Log], name: str) -> None:
    lost = [run for run in showing if not run.durations[run.of(name)].any()]
    timed = [run for run in showing if run not in lost]
    if not (lost and timed):
        return
    known = np.concatenate([run.durations[run.of(name)] for run in timed])
    if (usual := _usual_duration(known[known > 0])) is None:
        raise InputError(
            f"The events of {name!r} have no duration in {', '.join(run.label for run in lost)}, but last from "
            f"{known.min():g} to {known.max():g} s in other runs, so their betas would be in different units.",
            fix="Restore the durations, or leave those runs out with [exclude] runs.",
        )
    for run in lost:
        run.durations[run.of(name)] = usual
        run.note(f"Durations that were 0 or missing were replaced by the {usual:g} s of the other runs for", name)
