"""The mean of the betas that a run has for one condition: its trials, or the conditions that were merged into it."""

import numpy as np
from numpy.typing import ArrayLike


def shares_of_mean(names: ArrayLike, n_trials: ArrayLike, is_modulator: ArrayLike = False) -> np.ndarray:
    """[beta]: its weight in the mean of one run's betas of its name.

    Each trial counts once, as it does where BOLD is fitted with one regressor for them all. A modulator adds to its
    condition's beta, and brings no further trials.
    """
    places = np.unique(names, return_inverse=True)[1]
    return np.divide(n_trials, np.bincount(places, np.where(is_modulator, 0, n_trials))[places].clip(min=1))
