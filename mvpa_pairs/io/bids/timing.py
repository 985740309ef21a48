"""When each volume of a run was acquired."""

import math
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

from mvpa_pairs.errors import InputError
from mvpa_pairs.glm.design_matrix import TR_RANGE_S
from mvpa_pairs.io.bids.files import read_json
from mvpa_pairs.io.bids.runs import BoldRun
from mvpa_pairs.space.base import Image, UnreadImage

_SECONDS_PER_UNIT = {"msec": 1e-3, "usec": 1e-6}


class Timing(NamedTuple):
    """What a run's sidecars say."""

    repetition_s: float | None
    start_s: float | None
    """After the first volume began. None if slice timing may have been corrected, to a time that is not given."""
    volume_onsets_s: tuple[float, ...] = ()
    """VolumeTiming, where that is given in place of a TR."""


class _Field(NamedTuple):
    value: Any
    path: Path


def read_timing(run: BoldRun, by_fmriprep: bool) -> Timing:
    """From the sidecars, merged from the top down with the raw dataset's under the derivative's."""
    raw, derived = _merged(run.raw_sidecars), _merged(run.sidecars)
    fields = raw | derived
    start_s: float | None = 0.0
    if "StartTime" in fields:
        start_s = _seconds(fields, "StartTime", -TR_RANGE_S[1], TR_RANGE_S[1])
    elif "SliceTimingCorrected" in derived:
        start_s = 0.0 if derived["SliceTimingCorrected"].value in (False, "false", "False") else None
    elif by_fmriprep and "SliceTiming" in raw:  # Older versions corrected without saying so.
        start_s = None
    if "VolumeTiming" in fields:
        onsets = _volume_onsets(fields["VolumeTiming"])
        return Timing((onsets[-1] - onsets[0]) / (len(onsets) - 1), start_s, onsets)
    return Timing(_seconds(fields, "RepetitionTime", *TR_RANGE_S) if "RepetitionTime" in fields else None, start_s)


def header_repetition_s(image: Image) -> float:
    """The TR in an image's header. NaN for GIFTI, which has no field for it."""
    if isinstance(image, UnreadImage):
        return image.repetition_s
    return float(image.header.get_zooms()[3]) * _SECONDS_PER_UNIT.get(image.header.get_xyzt_units()[1], 1)


def _merged(sidecars: list[Path]) -> dict[str, _Field]:
    return {key: _Field(value, path) for path in sidecars for key, value in read_json(path).items()}


def _volume_onsets(field: _Field) -> tuple[float, ...]:
    onsets = field.value
    are_numbers = isinstance(onsets, list) and len(onsets) > 1 and all(type(each) in (int, float) for each in onsets)
    if not are_numbers or not all(TR_RANGE_S[0] <= b - a <= TR_RANGE_S[1] for a, b in pairwise(onsets)):
        cause = f"VolumeTiming is not a list of times that rise in steps of {TR_RANGE_S[0]:g} to {TR_RANGE_S[1]:g} s."
        raise InputError(cause, path=field.path, fix="Give each volume's onset in seconds, not milliseconds.")
    return tuple(map(float, onsets))


def _seconds(fields: dict[str, _Field], key: str, least: float, most: float) -> float:
    value, path = fields[key]
    seconds = value if type(value) in (int, float) else math.nan
    if not least <= seconds <= most:
        cause = f"{key} is {value!r:.40}, which is not a number of seconds from {least:g} to {most:g}."
        raise InputError(cause, path=path, fix="Give seconds, not milliseconds, and without quotes.")
    return float(seconds)
