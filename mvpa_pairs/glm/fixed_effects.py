"""A contrast over several runs: its t-map."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from mvpa_pairs.glm.run_probe import RunFindings
from mvpa_pairs.space.base import Image, Space


@dataclass(frozen=True)
class TMap:
    """A contrast's t in each voxel of a space."""

    space: Space
    values: np.ndarray
    """float32[voxel], NaN where some run has no data."""
    degrees_of_freedom: int
    findings: Sequence[RunFindings] = ()

    @property
    def image(self) -> Image:
        return self.space.to_image(self.values)

    def threshold(self, p: float) -> float:
        """The t value to exceed for a one-sided, uncorrected `p`."""
        from scipy.special import stdtrit

        return -float(stdtrit(self.degrees_of_freedom, p)) if p < 1 else -np.inf


def share_among_runs(weights: Mapping[str, float], conditions_by_run: Sequence[Sequence[str]]) -> list[np.ndarray]:
    """For each run, weights[condition], such that the runs' effects add up to the contrast.

    Runs that lack one of its conditions get no share, unless every run does (faces in some, objects in others).
    """
    shown = [set(conditions) & set(weights) for conditions in conditions_by_run]
    if set(weights) in shown:
        shown = [names if names == set(weights) else set() for names in shown]
    shares = {name: weight / sum(name in names for names in shown) for name, weight in weights.items()}
    return [
        np.array([shares[name] if name in names else 0.0 for name in conditions])
        for conditions, names in zip(conditions_by_run, shown, strict=True)
    ]


def fixed_effects_t(effects: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """[...]: from each run's share of the effect and its variance, both [run, ...]."""
    return effects.sum(axis=0) / np.sqrt(np.maximum(variances.sum(axis=0), 1e-50))
