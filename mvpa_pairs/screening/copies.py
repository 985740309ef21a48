"""One run under two names. It would be in both training and test, or choose its own voxels, and noise would decode."""

import hashlib
from collections.abc import Hashable, Iterable
from pathlib import Path

import numpy as np

from mvpa_pairs.errors import InputError

FEWEST_DISTINCT_VALUES = 6
"""Rounded patterns with fewer can be equal by chance."""


def refuse_copies(fingerprints: Iterable[tuple[str | Path, Hashable]], where: Path | None = None) -> None:
    """Refuse two of these runs, each a name or a file, that have one fingerprint. An empty one proves nothing."""
    first_with: dict[Hashable, str | Path] = {}
    for run, fingerprint in fingerprints:
        if fingerprint and (first := first_with.setdefault(fingerprint, run)) != run:
            names = [each.name if isinstance(each, Path) else each for each in (first, run)]
            raise InputError(
                f"The same data are in {' and in '.join(names)}, so one is a copy and would count twice.",
                path=run if isinstance(run, Path) else where,
                fix="Restore the right data, or leave one out under [exclude].",
            )


def checksum(values: np.ndarray) -> str:
    """The fingerprint of some betas, of which those that are NaN were not shown."""
    digest, distinct = hashlib.sha256(), set[float]()
    for pattern in np.atleast_2d(values):
        digest.update(numbers := pattern[~np.isnan(pattern)].astype(np.float32, copy=False))
        if len(distinct) < FEWEST_DISTINCT_VALUES:
            distinct.update(np.unique(numbers[:: 1 + len(numbers) // 1000])[:FEWEST_DISTINCT_VALUES])
    return digest.hexdigest()[:16] if len(distinct) >= FEWEST_DISTINCT_VALUES else ""
