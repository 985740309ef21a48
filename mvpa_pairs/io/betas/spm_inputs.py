"""What an SPM model's onsets, durations and modulators say about the unit of a condition's beta."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mvpa_pairs.glm.regressors import INSTANT_S
from mvpa_pairs.glm.repeats import hosts_of


@dataclass(frozen=True)
class SpmInput:
    """One condition of one session, from `SPM.Sess(s).U(i)`."""

    is_instant: bool = False
    """None of its events has a duration."""
    repeats: float = 1
    """How many times its regressor counts an event. The beta is smaller by as much."""
    modulator_means: tuple[float, ...] = ()
    """The mean of each modulator's column, if SPM did not orthogonalise them. The beta is then the response at 0."""
    onsets_s: tuple[float, ...] = ()
    duration_s: float = INSTANT_S
    """Those of its events and their mean length. Rows that repeat an event do not count."""
    is_in_minority: bool = False
    """It has durations and most sessions have none, or the reverse. SPM gives the two different units."""


def spm_inputs(model: dict[str, Any]) -> dict[tuple[str, str], SpmInput]:
    """By the session's number and the condition's name, as the design's columns write them."""
    found, basis = {}, model["xBF"]
    unit_s = float(basis["dt"] * basis["T"]) if basis.get("UNITS") == "scans" else 1.0
    for number, session in enumerate(_records(model["Sess"], "U"), 1):
        for each in _records(session["U"], "ons"):
            name = each["name"] if isinstance(each["name"], str) else each["name"][0]
            onsets = unit_s * np.ravel(each["ons"]).astype(float)
            if onsets.size:
                durations = unit_s * np.resize(np.ravel(each["dur"]).astype(float), onsets.shape)
                means = () if np.all(each.get("orth", 1)) else _modulator_means(each.get("P"))
                hosts = hosts_of(onsets, durations, np.zeros(len(onsets), int))
                events = np.unique(hosts)
                timing = tuple(onsets[events]), float(durations[events].mean()) or INSTANT_S
                found[str(number), name] = SpmInput(not durations.any(), _repeats(hosts, durations), means, *timing)
    # A lone instant may be a placeholder, and those can be in most sessions.
    votes = Counter(
        (name, each.is_instant) for (_, name), each in found.items() if len(each.onsets_s) > 1 or not each.is_instant
    )
    timed = {name for name, is_instant in votes if not is_instant and votes[name, False] >= votes[name, True]}
    return {
        (session, name): replace(each, is_in_minority=each.is_instant == (name in timed))
        for (session, name), each in found.items()
    }


def _records(struct: Any, field: str) -> list[dict[str, Any]]:
    """The elements of a MATLAB struct array. One element arrives as a dict, and several as a dict of lists."""
    if isinstance(struct, list):
        return struct
    if not isinstance(struct, dict) or field not in struct:
        return []
    if not isinstance(struct[field], list):
        return [struct]
    return [dict(zip(struct, values, strict=True)) for values in zip(*struct.values(), strict=True)]


def _modulator_means(modulators: Any) -> tuple[float, ...]:
    return tuple(
        float(np.mean(np.asarray(modulator["P"], float) ** power))
        for modulator in _records(modulators, "h")
        for power in range(1, int(modulator["h"]) + 1)
    )


def _repeats(hosts: np.ndarray, durations: np.ndarray) -> float:
    """The factor by which least squares shrinks the beta, from the height that each event's rows add up to."""
    areas = durations if durations.any() else np.ones(len(hosts))
    written = np.bincount(hosts, areas, len(hosts))
    return float(np.sum(written[areas > 0] ** 2 / areas[areas > 0]) / written.sum())
