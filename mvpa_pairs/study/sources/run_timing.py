"""A run's clock: when its volumes were taken, and whether its events were logged on that clock."""

import math
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd

from mvpa_pairs.errors import InputError
from mvpa_pairs.glm.design_matrix import TR_RANGE_S
from mvpa_pairs.io.bids.runs import BidsSubject
from mvpa_pairs.io.bids.timing import Timing, read_timing
from mvpa_pairs.study.config.inputs import InputSection
from mvpa_pairs.study.config.study import StudyConfig
from mvpa_pairs.study.sources.run_choice import choose_runs

# Two TRs count as the same if they put the run's last volume this close together, as a rounded one does.
_SAME_CLOCK_S = 0.5
# Start times that differ by less are those of one protocol, whose slice times vary by a few milliseconds.
_SAME_START_S = 0.1
# A log in the right unit ends in this part of its run.
_FILLED = (0.75, 1.05)
# A response has hardly begun this long after its event, and is over this long after it.
_UNTIL_RESPONSE_S, _RESPONSE_S = 2, 32


def frame_times(timing: Timing, n_volumes: int, header_tr_s: float, settings: InputSection) -> np.ndarray:
    """[volume]: the time of each on the clock of the events."""
    if not timing.volume_onsets_s:
        tr = _repetition_s(timing.repetition_s, header_tr_s, settings.repetition_time_s, n_volumes)
        return _start_s(timing.start_s, tr, settings) + tr * np.arange(n_volumes)
    if len(timing.volume_onsets_s) != n_volumes:
        cause = f"VolumeTiming lists {len(timing.volume_onsets_s)} volumes, but the run has {n_volumes}."
        raise InputError(cause, fix="List one onset for each stored volume.")
    onsets = np.array(timing.volume_onsets_s)
    return _start_s(timing.start_s, float(np.median(np.diff(onsets))), settings) + onsets


def check_start_time_fits_all(dataset: Path, config: StudyConfig, subjects: list[str]) -> None:
    """Refuse one number in [input] start_time_s for runs that start at different times."""
    if not isinstance(given := config.input.start_time_s, int | float):
        return
    timings = set()
    for subject in subjects:
        with suppress(InputError):  # The subject's own plan reports it.
            files = BidsSubject(dataset, subject, config.input.derivatives)
            runs = (run for of_task in choose_runs(files, config).values() for run in of_task)
            timings |= {read_timing(run, files.by_fmriprep) for run in runs}
    stated = [given if timing.start_s is None else timing.start_s for timing in timings]
    # The time within a volume that slices were corrected to scales with the TR. An offset between clocks does not.
    halves = [timing.repetition_s / 2 for timing in timings if timing.start_s is None and timing.repetition_s]
    is_a_half = any(abs(given - half) < _SAME_START_S for half in halves)
    for starts in (stated, halves if is_a_half else []):
        if starts and max(starts) - min(starts) > _SAME_START_S:
            raise InputError(
                f"[input] start_time_s = {given:g} is for every run, but they start from {min(starts):g} to "
                f"{max(starts):g} s, as their TRs or their sidecars differ.",
                fix='Write start_time_s = "half TR", which applies only where the sidecars do not say. '
                "Or remove it, and give each run's StartTime in its sidecar.",
            )


def events_in_run(events: pd.DataFrame, run_s: float, tr: float, longest_s: float) -> pd.DataFrame:
    """The events that begin before the run ends. Refuses times that seem to be in another unit or on another clock.

    A log may go on after a scan that was stopped early, which is one that is shorter than the task's `longest_s`.
    """
    if events.empty:
        return events
    times = {name: events[name].to_numpy() for name in ("onset", "duration")}
    for name, values in times.items():
        if (latest := values.max()) > longest_s or values.min() > run_s:
            raise InputError(
                f"An event's {name} is {latest:g} s, but the run ends at {run_s:g} s. Are the times in milliseconds?",
                fix="Give seconds from the first stored volume. If the run was cut short, remove the later rows.",
            )
    last = (times["onset"] + times["duration"]).max()
    for unit, seconds in {"volumes": tr, "minutes": 60}.items():
        if last <= run_s / 2 and _FILLED[0] <= last * seconds / run_s <= _FILLED[1]:
            raise InputError(
                f"The events end in the first half of the run, and would fill it if their times were in {unit}.",
                fix="Give seconds. If they are seconds, add a row for the rest at the end, named in [input] baseline.",
            )
    return events if (begins := times["onset"] <= run_s).all() else events[begins]


def unlogged_volumes(times: np.ndarray, log_end_s: float, usual_rest_s: float) -> np.ndarray:
    """bool[volume]: those after a log that leaves far more of its run than the usual final rest.

    Either the stimuli stopped or only the log did. Without these volumes the betas are right in both cases.
    """
    excess_s = times[-1] - log_end_s - usual_rest_s
    return (times > log_end_s + _UNTIL_RESPONSE_S) & (excess_s > max(_RESPONSE_S, (times[-1] - times[0]) / 4))


def _repetition_s(in_sidecar: float | None, in_header: float, chosen: float | None, n_volumes: int) -> float:
    if in_sidecar is None:
        if chosen is None:
            fix = 'Add "RepetitionTime", in seconds, to the JSON sidecar of the run or of the task.'
            raise InputError("No sidecar gives this run's RepetitionTime.", fix=fix)
        return chosen

    def is_same(one: float, other: float | None) -> bool:
        return other is not None and abs(one - other) * n_volumes < _SAME_CLOCK_S

    # Programs that lose the TR write 0 or 1 in the header, or mix up seconds and milliseconds.
    says_nothing = math.isclose(in_header, 1) or not TR_RANGE_S[0] <= in_header <= TR_RANGE_S[1]
    if is_same(in_header, in_sidecar) or is_same(in_sidecar, chosen):
        return in_sidecar
    if chosen is not None and is_same(in_header, chosen):
        return chosen
    if says_nothing:
        return in_sidecar
    raise InputError(
        f"The sidecars give a TR of {in_sidecar:g} s, but the header says {in_header:g} s.",
        fix="Correct the one that is wrong, or write the right one as repetition_time_s under [input].",
    )


def _start_s(stated: float | None, tr: float, settings: InputSection) -> float:
    if isinstance(settings.start_time_s, int | float):
        return settings.start_time_s
    if stated is not None:
        return stated
    if settings.start_time_s == "half TR":
        return tr / 2
    raise InputError(
        "Slice timing was corrected, or may have been by an older fMRIPrep, but no sidecar gives the StartTime.",
        fix=f'Under [input], set start_time_s = {tr / 2:g} or "half TR" if it was corrected to the middle slice, which '
        "is fMRIPrep's default, or start_time_s = 0 if it ran with --ignore slicetiming.",
    )
