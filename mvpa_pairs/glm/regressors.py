"""The columns of a design matrix: responses to events, and slow drift.

They equal nilearn's (`hrf_model="spm"`, `drift_model="cosine"`) to rounding. nilearn convolves every condition on a
fine grid; reading the step response at the frames alone gives the same numbers in a fraction of the time. Only
events too brief for that grid differ, because nilearn lets their size depend on the TR.
"""

import math
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

DELAYS_S = np.arange(-2, 3.25, 0.5)
"""The delays of the response that a voxel can be given."""
INSTANT_S = 1
"""An event of no duration is an impulse with the area of an event this long, as in SPM."""

_MOST_ROUNDING = 0.05
_SAMPLES_A_FRAME = 50
_LEAD_IN_S = 24
_HRF_LENGTH_S = 32
_UNDERSHOOT_RATIO = 0.167


def event_responses(
    onsets: np.ndarray, durations: np.ndarray, columns: np.ndarray, frame_times: np.ndarray, delay_s: ArrayLike = 0
) -> np.ndarray:
    """[*delay, volume, column]: the summed response to the events of each column. A long event levels off at 1."""
    tr = repetition_time(frame_times)
    start, end = frame_times[0] - _LEAD_IN_S, frame_times[-1] * (1 + 1 / (len(frame_times) - 1))
    grid = np.linspace(start, end, round((end - start) / tr * _SAMPLES_A_FRAME + 1))
    rises = np.searchsorted(grid, onsets)
    falls = np.maximum(np.searchsorted(grid, onsets + durations), rises + 1)
    heights = _heights(durations, (falls - rises) * (grid[1] - grid[0]), columns, (rises > 0) & (falls < len(grid)))
    frames = (frame_times - np.expand_dims(delay_s, -1) - start) / (end - start) * (len(grid) - 1)

    step = _step_response(round(tr, 9))
    lags = np.arange(len(step), dtype=float)
    responses = np.zeros((columns.max() + 1, *frames.shape))
    for column, rise, fall, height in zip(columns, rises, falls, heights, strict=True):
        responses[column] += height * (np.interp(frames - rise, lags, step) - np.interp(frames - fall, lags, step))
    return np.moveaxis(responses, 0, -1)


def cosine_drifts(frame_times: np.ndarray, high_pass_s: float) -> np.ndarray:
    """[volume, drift]: the cosines of unit length whose period is at least `high_pass_s`."""
    n_frames = len(frame_times)
    n_drifts = min(n_frames - 1, math.floor(2 * n_frames * (1 / high_pass_s) * repetition_time(frame_times)))
    # Drift goes by the clock, also where volumes are unevenly spaced.
    places = np.round((frame_times - frame_times[0]) / repetition_time(frame_times), 6)
    phases = np.outer(places + 0.5, np.arange(1, n_drifts + 1)) * np.pi / n_frames
    return np.sqrt(2 / n_frames) * np.cos(phases)


def repetition_time(frame_times: np.ndarray) -> float:
    """The mean time from one volume to the next."""
    return float((frame_times[-1] - frame_times[0]) / (len(frame_times) - 1))


def _heights(durations: np.ndarray, on_grid: np.ndarray, columns: np.ndarray, uncut: np.ndarray) -> np.ndarray:
    """[event]: 1, or what gives an event its true area where the grid's rounding would change a column's unit."""
    timed = uncut & (durations > 0)
    true, rounded = (np.bincount(columns, seconds * timed) for seconds in (durations, on_grid))
    distorted = timed & (np.abs(rounded - true) > _MOST_ROUNDING * true)[columns]
    return np.select([durations == 0, distorted], [INSTANT_S / on_grid, durations / on_grid], 1)


@lru_cache(maxsize=16)
def _step_response(tr: float) -> np.ndarray:
    """The running sum of SPM's HRF: a gamma density of shape 6, less a smaller one of shape 16."""
    sample_s = tr / _SAMPLES_A_FRAME
    times = np.maximum(np.linspace(0, _HRF_LENGTH_S, round(_HRF_LENGTH_S / sample_s)) - sample_s, 0)
    hrf = np.exp(-times) * (times**5 / math.gamma(6) - _UNDERSHOOT_RATIO * times**15 / math.gamma(16))
    step = np.cumsum(hrf)
    return step / step[-1]
