"""What a verdict takes on trust or cannot claim."""

from collections.abc import Iterator

import numpy as np

from mvpa_pairs.combination.corrected.pooling import Pooled
from mvpa_pairs.combination.corrected.terms import (
    ACROSS_VOXELS,
    EQUAL_DURATIONS,
    GAIN,
    GAIN_IF,
    RESPONSE_TIMES,
    UNCORRECTED,
    Term,
)

LASTING = {EQUAL_DURATIONS: "equally long", RESPONSE_TIMES: "as long as the response times"}


def assumptions(pooled: Pooled) -> Iterator[str]:
    """Each is a sentence that stands by itself, and holds no number, so that ROIs can share it."""
    if any(estimate.fit == UNCORRECTED for estimate in pooled.estimates.values()):
        yield "With no runs to measure the noise, the weights are uncorrected, and may be too small."
    elif not pooled.noise_free and (len(pooled.used) == 1 or (pooled.sample and pooled.sample.by_jackknife)):
        whom = "this subject" if len(pooled.used) == 1 else "these subjects"
        yield f"The result describes {whom} only."
    if pooled.singles_displaced:
        yield "The singles were not shown where they stand in the pairs, so the gain is a lower bound."
    if pooled.separate_runs and np.isnan(pooled.run_gain):
        yield (
            "Singles and pairs are in separate runs, and no shared condition measures their gains, "
            "so this assumes that both kinds of run have the same gain."
        )
    gain = pooled.estimates.get(Term(GAIN))
    if gain is None or (gain.reason and pooled.region is None) or pooled.noise_free:
        return
    if gain.fit in (ACROSS_VOXELS, UNCORRECTED):
        yield "It is assumed that no part of the response is evoked by every display alike."
    elif pooled.separate_runs and not pooled.alignment_is_measured:
        yield "It is assumed that the singles' runs and the pairs' are in register."
    if pooled.is_lower_bound:
        yield (
            "The voxels' mean responses suggest that the gain may be too low, "
            "as it is when the response saturates or the voxels were chosen on these runs."
        )
    if pooled.orders_are_related:
        yield "The runs repeat an order of conditions, so it is assumed that no response carries over to the next."
    for name, lasting in LASTING.items():
        if pooled.reported(Term(GAIN_IF, name)):
            yield f"The verdict allows for responses to singles and pairs that last {lasting}."
    if np.isnan(pooled.timing[1]) and Term(GAIN_IF, EQUAL_DURATIONS) not in pooled.estimates:
        yield "It is assumed that the response to a pair lasts no longer than was modelled."
