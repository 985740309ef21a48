"""Which rows of a log only repeat another: an event that was logged twice, or a block that was logged with its trials.

Such rows would add to their regressor, and so shrink its beta. Trials that merely overlap are no repeats, as in a fast
design whose logged durations reach into the next trial. Each of those evokes its own response.
"""

from collections.abc import Sequence

import numpy as np

# No screen shows two stimuli less than a frame apart.
_FRAME_S = 0.015
_MOST_LAG_OF_ONE_DISPLAY_S = 0.05
_MOST_LAG_OF_A_COPY_S = 0.5
_FEWEST_TRIALS_AFTER_A_LEAD_IN = 4


def repeated_events(
    onsets: np.ndarray, durations: np.ndarray, labels: np.ndarray, details: np.ndarray | None = None
) -> np.ndarray:
    """bool[event]: the rows that another row of their condition stands for."""
    return hosts_of(onsets, durations, labels, details) != np.arange(len(onsets))


def hosts_of(
    onsets: np.ndarray, durations: np.ndarray, labels: np.ndarray, details: np.ndarray | None = None
) -> np.ndarray:
    """int[event]: the row that each row repeats, or else the row itself. `details` has each row's other cells."""
    hosts, log = np.arange(len(onsets)), _Rows(onsets, durations, details)
    of_label: dict[object, list[int]] = {}
    for row in np.lexsort((-durations, onsets)).tolist():
        of_label.setdefault(labels[row], []).append(row)
    for rows in of_label.values():
        starts, widths = onsets[rows], durations[rows]
        firsts = np.searchsorted(starts, starts - _MOST_LAG_OF_A_COPY_S)
        lasts = np.searchsorted(starts, starts + np.maximum(widths, _FRAME_S), side="right")
        # The longest first, so that a block takes its trials before they are compared with each other.
        for place in sorted(np.flatnonzero(lasts - firsts > 1).tolist(), key=lambda place: -widths[place]):
            if hosts[host := rows[place]] == host:
                near = [row for row in rows[firsts[place] : lasts[place]] if hosts[row] == row and row != host]
                hosts[log.repeats_of(host, near)] = host
    return hosts[hosts]


def says_something(cell: str) -> bool:
    return cell.strip().casefold() not in ("", "n/a", "na", "nan")


class _Rows:
    def __init__(self, onsets: np.ndarray, durations: np.ndarray, details: np.ndarray | None) -> None:
        self._onsets, self._durations, self._details = onsets.tolist(), durations.tolist(), details

    def repeats_of(self, host: int, near: Sequence[int]) -> list[int]:
        """Those of the rows `near` it, which are in the order of time, that the host stands for."""
        onsets, durations = self._onsets, self._durations
        starts, near = {onsets[row] for row in near}, [row for row in near if durations[row] <= durations[host]]
        copies = [row for row in near if self._begin_together(host, row)]
        within = [row for row in near if 0 < onsets[row] + durations[row] / 2 - onsets[host] < durations[host]]
        covered = {*copies, *within}
        trials = [row for row in near if row in covered and durations[row] <= durations[host] / 2]
        if self._is_block(host, trials, starts):
            return [*copies, *trials]
        # An instant within a timed event marks a moment of it, such as the response.
        return [*copies, *(row for row in within if not durations[row] and not self._differ(host, row))]

    def _begin_together(self, host: int, row: int) -> bool:
        lag_s = abs(self._onsets[row] - self._onsets[host])
        if lag_s > max(_FRAME_S, min(self._durations[row] / 10, _MOST_LAG_OF_A_COPY_S)):
            return False
        return lag_s <= _MOST_LAG_OF_ONE_DISPLAY_S or not self._differ(host, row)

    def _is_block(self, host: int, trials: Sequence[int], starts: set[float]) -> bool:
        """A block's first trial begins with it. A trial that is logged as long is followed after the usual interval."""
        if len(trials) < 2:
            return False
        first, last = self._onsets[trials[0]], self._onsets[trials[-1]]
        # Longer rows between the trials keep the pace too.
        interval_s = (last - first) / max(sum(first < start <= last for start in starts), 1)
        if self._onsets[trials[0]] - self._onsets[host] <= interval_s / 2:
            return self._begin_together(host, trials[0]) or not self._differ_all(host, trials)
        return len(trials) >= _FEWEST_TRIALS_AFTER_A_LEAD_IN and not self._differ_all(host, trials)

    def _differ_all(self, host: int, rows: Sequence[int]) -> bool:
        return all(self._differ(host, row) for row in rows)

    def _differ(self, one: int, other: int) -> bool:
        """Whether some column gives the two rows different values. A block's row has none for the stimulus."""
        twos = () if self._details is None else zip(self._details[one], self._details[other], strict=True)
        return any(a.strip() != b.strip() and says_something(a) and says_something(b) for a, b in twos)
