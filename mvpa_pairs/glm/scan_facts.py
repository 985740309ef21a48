"""What the GLM knows of a task's runs that their betas do not show."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from mvpa_pairs.glm.delays import orders_are_related
from mvpa_pairs.glm.design_matrix import RunDesign
from mvpa_pairs.glm.regressors import INSTANT_S
from mvpa_pairs.patterns import Scan

_ROWS_OF_NOISE = 480
"""Over all runs. More would add little to the voxels' covariance, and a whole brain's would fill the disk."""


def scan_of(designs: Sequence[RunDesign]) -> Scan:
    """The durations and the order of the events."""
    _, durations, labels = map(np.concatenate, zip(*(design.events for design in designs), strict=True))
    orders = [names[np.argsort(onsets, kind="stable")] for onsets, _, names in (design.events for design in designs)]
    analysed = [order[np.isin(order, design.conditions)] for order, design in zip(orders, designs, strict=True)]
    seconds = pd.Series(np.where(durations > 0, durations, INSTANT_S)).groupby(labels).mean()
    return Scan(durations=seconds.to_dict(), orders_are_related=orders_are_related(analysed))


def noise_sample(residuals: np.ndarray, n_runs: int) -> np.ndarray:
    """float16[row, voxel]: one run's `residuals[volume, voxel]`, averaged over a few volumes at a time.

    That keeps the slower noise, which is what reaches the betas.
    """
    starts = np.unique(np.linspace(0, len(residuals), max(_ROWS_OF_NOISE // n_runs, 1), endpoint=False).astype(int))
    means = np.add.reduceat(residuals, starts) / np.diff(starts, append=len(residuals))[:, None].astype(np.float32)
    return means.clip(-1e4, 1e4).astype(np.float16)
