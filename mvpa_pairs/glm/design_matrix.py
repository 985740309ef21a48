"""One run's design matrix, and whether its conditions can be estimated."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from mvpa_pairs.errors import InputError
from mvpa_pairs.glm.regressors import DELAYS_S, cosine_drifts, event_responses, repetition_time
from mvpa_pairs.glm.repeats import repeated_events
from mvpa_pairs.limits import MAX_CONDITIONS, refuse_over

HRF_PEAK_S = 5
# The slow rise of the first response alone passes for 5 to 7 s of rest.
MIN_BASELINE_S = 8
TR_RANGE_S = (0.02, 30)
MAX_VOLUMES = 20_000
MAX_RUN_HOURS = 3
_RANK_TOLERANCE = 1e-7


class Separation:
    """The first `n_first` columns of a matrix, taken apart from the others. It answers all that a fit asks of them."""

    def __init__(self, matrix: np.ndarray, n_first: int) -> None:
        first, self._other_basis = matrix[:, :n_first], column_space(matrix[:, n_first:])
        lengths = np.linalg.norm(first, axis=0)
        self._lengths = np.where(lengths > 0, lengths, 1)
        own = (first - self._other_basis @ (self._other_basis.T @ first)) / self._lengths
        self._own_basis, self._sizes, self._directions = np.linalg.svd(own, full_matrices=False)

    @property
    def strengths(self) -> np.ndarray:
        """[first column]: the length of what no other column can mimic. Next to 0 if nothing is left."""
        return self._lengths * np.sum((self._directions / self._sizes.clip(min=1e-12)[:, None]) ** 2, axis=0) ** -0.5

    @property
    def mimicked(self) -> np.ndarray:
        """bool[first column]: those that cannot be told from the others."""
        return (np.abs(self._directions[self._sizes < 1e-4]) > 0.01).any(axis=0)

    def solution(self) -> tuple[np.ndarray, np.ndarray]:
        """An orthonormal basis [row, rank] of the matrix, and the map [first column, rank] from it to their weights."""
        seen = self._sizes > _RANK_TOLERANCE
        to_weights = self._directions[seen].T / self._sizes[seen] / self._lengths[:, None]
        from_others = np.zeros((len(to_weights), self._other_basis.shape[1]))
        return np.hstack([self._own_basis[:, seen], self._other_basis]), np.hstack([to_weights, from_others])


class Events(NamedTuple):
    """A value for each event that is modelled."""

    onsets: np.ndarray
    durations: np.ndarray
    conditions: np.ndarray
    response_times: np.ndarray
    """NaN where there was no response, or none was logged."""


@dataclass(frozen=True, eq=False)
class RunDesign:
    """One run's model, as `run_design` builds it."""

    matrix: pd.DataFrame
    """[volume, regressor], censored volumes included. The first columns are `conditions`."""
    conditions: list[str]
    """The conditions that get a beta, sorted."""
    censored: np.ndarray
    """bool[volume]: left out of the fit."""
    unmeasured: list[str]
    """Conditions that are modelled but get no beta: the last of an aborted run, say."""
    events: Events = field(repr=False)

    @property
    def modelled(self) -> list[str]:
        """The conditions of the matrix's first columns."""
        return self.conditions + self.unmeasured

    @cached_property
    def delayed_responses(self) -> np.ndarray:
        """[delay, volume, modelled condition], for each of `DELAYS_S`."""
        onsets, durations, labels, _ = self.events
        columns = pd.Index(self.modelled).get_indexer(labels)
        return event_responses(onsets, durations, columns, self.matrix.index.to_numpy(), DELAYS_S)

    def delayed(self, place: int) -> "RunDesign":
        """The same model, with a response that is later by this one of `DELAYS_S`."""
        values = np.hstack([self.delayed_responses[place], self.matrix.to_numpy()[:, len(self.modelled) :]])
        return replace(self, matrix=pd.DataFrame(values, self.matrix.index, self.matrix.columns, copy=False))

    @cached_property
    def separation(self) -> Separation:
        """The conditions' regressors in the kept volumes, taken apart from the others."""
        return Separation(self.matrix.to_numpy()[~self.censored], len(self.conditions))

    @cached_property
    def strengths(self) -> dict[str, float]:
        """For each condition, 1 / the standard error of its beta in white noise of unit size."""
        return dict(zip(self.conditions, self.separation.strengths.tolist(), strict=True))

    @property
    def max_vif(self) -> float:
        """The largest variance inflation factor of a condition."""
        responses = self.matrix.to_numpy()[~self.censored, : len(self.conditions)]
        return float(np.max(len(responses) * responses.var(axis=0) / self.separation.strengths**2, initial=1))

    def solution(self) -> tuple[np.ndarray, np.ndarray]:
        """An orthonormal basis [kept volume, rank] of the design, and the map [condition, rank] from it to betas."""
        return self.separation.solution()

    def without_betas(self, names: Collection[str]) -> "RunDesign":
        """The same model, in which these conditions get no beta."""
        if not (dropped := [name for name in self.conditions if name in names]):
            return self
        kept = [name for name in self.conditions if name not in names]
        matrix = self.matrix[[*kept, *dropped, *self.matrix.columns[len(self.conditions) :]]]
        return replace(self, matrix=matrix, conditions=kept, unmeasured=dropped + self.unmeasured)

    def without_volumes(self, spoilt: np.ndarray) -> "RunDesign":
        """The same model, with bool[volume] censored too. It may no longer measure all of its conditions."""
        censored = self.censored | spoilt
        _check_enough_volumes(self.matrix.to_numpy()[~censored], len(self.conditions))
        return replace(self, censored=censored)


def run_design(
    events: pd.DataFrame | Mapping[str, np.ndarray],
    frame_times: ArrayLike,
    confounds: pd.DataFrame | None = None,
    censored: ArrayLike | None = None,
    high_pass_s: float = 128,
    needs_baseline: bool = True,
) -> RunDesign:
    """Build one run's design: a regressor for each condition, then confounds, drifts and a constant.

    Parameters
    ----------
    events : DataFrame or dict of arrays
        The columns onset, duration and condition, and maybe response_time, in seconds. A duration of 0 is an impulse as
        large as an event of 1 s. An event that is listed twice, or a block that is listed with its trials, counts once.
        The column details of `load_events` tells such rows from trials that overlap.
    frame_times : array [volume]
        When each volume was taken, in seconds.
    confounds : DataFrame [volume, column], optional
    censored : bool array [volume], optional
        The volumes to leave out of the fit.
    high_pass_s : float
        Drifts with at least this period are modelled.
    needs_baseline : bool
        False for a localizer, which only compares conditions with each other.

    Returns
    -------
    RunDesign

    Examples
    --------
    >>> events = pd.DataFrame({"onset": [10, 50], "duration": 15, "condition": ["face", "house"]})
    >>> mp.run_design(events, 2.0 * np.arange(50)).conditions
    ['face', 'house']
    """
    times = np.asarray(frame_times, dtype=float)
    kept = np.ones(times.shape, bool) if censored is None else ~np.asarray(censored, dtype=bool)
    _check_frames(times, kept, high_pass_s)
    logged = _event_columns(events)
    once = ~repeated_events(*logged[:3], np.asarray(events["details"]) if "details" in events else None)
    onsets, durations, labels, _ = modelled = Events(*(column[once] for column in logged))

    measured = set(labels[_peak_is_seen(onsets, durations, times[kept], repetition_time(times))].tolist())
    conditions, unmeasured = sorted(measured), sorted(set(labels.tolist()) - measured)
    if not conditions:
        raise InputError(
            f"No event falls within the run, which lasts until {times[-1]:g} s.",
            fix="Onsets are in seconds from the first volume. Check that they are not in milliseconds.",
        )
    names = conditions + unmeasured
    columns = {name: column for column, name in enumerate(names)}
    responses = event_responses(onsets, durations, np.array([columns[name] for name in labels]), times)
    nuisance, nuisance_names = _nuisance(confounds, times, high_pass_s)
    matrix = np.hstack([responses, nuisance])

    _check_enough_volumes(matrix[kept], len(names))
    if needs_baseline:
        _check_baseline(responses[kept], repetition_time(times), labels, durations)
    table = pd.DataFrame(matrix, index=times, columns=_made_unique(names + nuisance_names))
    design = RunDesign(table, conditions, ~kept, unmeasured, modelled)
    _check_estimable(design)
    return design


def column_space(matrix: np.ndarray) -> np.ndarray:
    """[row, rank]: an orthonormal basis. Columns may be of any scale, all zero, or repeated."""
    lengths = np.linalg.norm(matrix, axis=0)
    basis, strengths, _ = np.linalg.svd(matrix[:, lengths > 0] / lengths[lengths > 0], full_matrices=False)
    return basis[:, strengths > _RANK_TOLERANCE]


def unexplained(columns: np.ndarray, others: np.ndarray) -> np.ndarray:
    """What is left of `columns` after regressing out `others`."""
    basis = column_space(others)
    return columns - basis @ (basis.T @ columns)


def _check_frames(times: np.ndarray, kept: np.ndarray, high_pass_s: float) -> None:
    if times.ndim != 1 or kept.shape != times.shape:
        raise InputError(f"There are {times.size} frame times, but {kept.size} volumes are marked censored or kept.")
    if kept.sum() < 3:
        raise InputError(f"Only {kept.sum()} of the run's {len(times)} volumes are usable.", fix="Exclude this run.")
    tr = repetition_time(times)
    if not (TR_RANGE_S[0] <= tr <= TR_RANGE_S[1] and (np.diff(times) > 0).all()):
        raise InputError(
            f"Volumes must be in order, {TR_RANGE_S[0]} to {TR_RANGE_S[1]} s apart, but the TR is {tr:g} s.",
            fix="RepetitionTime is in seconds. Check that it is not in milliseconds.",
        )
    if not (times[-1] > 0 and abs(times[0]) <= times[-1] - times[0]):
        raise InputError(
            f"The first volume is at {times[0]:g} s, which is further from 0 than the run is long.",
            fix="The start time is in seconds. Check that it is not in milliseconds.",
        )
    refuse_over(MAX_VOLUMES, len(times), "volumes", fix="Split the run.")
    refuse_over(MAX_RUN_HOURS, round(tr * len(times) / 3600, 1), "hours", fix="Check the TR, or split the run.")
    if not high_pass_s > 0:
        raise InputError(f"high_pass_s is {high_pass_s}.", fix="Give a period in seconds, such as 128.")


def _event_columns(events: pd.DataFrame | Mapping[str, np.ndarray]) -> Events:
    if missing := [name for name in ("onset", "duration", "condition") if name not in events]:
        raise InputError(f"The events have no column {missing[0]!r}.")
    if not len(conditions := np.asarray(events["condition"], object)):
        raise InputError("There are no events to model.", fix="Check [input] baseline, or exclude this run.")
    onsets, durations, answers = (
        np.asarray(pd.to_numeric(np.asarray(events.get(name, np.zeros(len(conditions)))), errors="coerce"), float)
        for name in ("onset", "duration", "response_time")
    )
    if not np.isfinite(onsets + durations).all() or (durations < 0).any() or pd.isna(conditions).any():
        raise InputError("Every event needs a condition, an onset, and a duration of at least 0.")
    labels = np.array([str(name) for name in conditions], dtype=object)
    refuse_over(MAX_CONDITIONS, len(set(labels)), "conditions")
    # Programs log a missed response as 0 or -1.
    answered = np.isfinite(answers) & (answers > 0)
    # Some log the time of the key press on a clock, which says how late in the run a trial came.
    if answered.any() and np.median(np.abs(answers - onsets)[answered]) < np.median(answers[answered]) / 10:
        answered[:] = False
    return Events(onsets, durations, labels, np.where(answered, answers, np.nan))


def _peak_is_seen(onsets: np.ndarray, durations: np.ndarray, kept_times: np.ndarray, tr: float) -> np.ndarray:
    """bool[event]. Without such a volume, a beta is noise divided by next to nothing."""
    first = np.searchsorted(kept_times, onsets + HRF_PEAK_S - 1)
    return np.searchsorted(kept_times, onsets + durations + HRF_PEAK_S + max(tr, 2), side="right") > first


def _nuisance(confounds: pd.DataFrame | None, times: np.ndarray, high_pass_s: float) -> tuple[np.ndarray, list[str]]:
    drifts = cosine_drifts(times, high_pass_s)
    names = [*(f"drift_{order + 1}" for order in range(drifts.shape[1])), "constant"]
    columns = np.column_stack([drifts, np.ones(len(times))])
    if confounds is None or confounds.shape[1] == 0:
        return columns, names
    if len(confounds) != len(times):
        raise InputError(f"The confounds have {len(confounds)} rows, but the run has {len(times)} volumes.")
    try:
        values = np.asarray_chkfinite(confounds.to_numpy(float))
    except (ValueError, TypeError):
        raise InputError("The confounds hold missing values or text.", fix="Use columns of numbers only.") from None
    return np.hstack([values, columns]), [*map(str, confounds.columns), *names]


def _made_unique(names: Iterable[str]) -> list[str]:
    """Earlier names keep their spelling, so a condition may be called "constant"."""
    unique: dict[str, None] = {}
    for name in names:
        while name in unique:
            name += "_nuisance"
        unique[name] = None
    return list(unique)


def _check_enough_volumes(matrix: np.ndarray, n_conditions: int) -> None:
    n_volumes, n_regressors = len(matrix), int(matrix.any(axis=0).sum())
    if n_regressors >= n_volumes:
        raise InputError(
            f"The model has {n_regressors} regressors ({n_conditions} for conditions), but only {n_volumes} volumes.",
            fix="Merge conditions under [conditions], use fewer confounds, censor less, or exclude this run.",
        )


def _check_baseline(responses: np.ndarray, tr: float, labels: np.ndarray, durations: np.ndarray) -> None:
    """The rest in a run is the part of a constant that the conditions cannot mimic."""
    if tr * np.sum(unexplained(np.ones(len(responses)), responses) ** 2) < MIN_BASELINE_S:
        longest = pd.Series(durations).groupby(labels).sum().nlargest(5).index
        raise InputError(
            "The conditions fill the whole run, so there is no baseline to measure their responses from.",
            fix='Name the rest events under [input], as in baseline = ["fixation"]. '
            f"The conditions that take the most time are {', '.join(map(repr, longest))}.",
        )


def _check_estimable(design: RunDesign) -> None:
    """Refuses conditions that other regressors mimic. Nuisance columns may mimic each other."""
    if mimicked := list(compress(design.conditions, design.separation.mimicked)):
        raise InputError(
            "The design is rank deficient: the response to "
            f"{', '.join(map(repr, mimicked))} "
            "cannot be told from the other conditions, the confounds or the drift.",
            fix="Look for conditions that always occur together. Merge them under [conditions], "
            "or leave one unmodelled with [input] baseline.",
        )
