"""Numbers such as -9999, which SPSS and many loggers write where there is no value."""

import numpy as np

NINES = [-9, -99, *(sign * (10**digits - 1) for digits in range(3, 9) for sign in (1, -1))]


def missing_codes(values: np.ndarray, codes: list[int] = NINES) -> np.ndarray:
    """bool[value]: the `codes` that lie further outside the other values than those spread."""
    is_code = np.isin(values, codes)
    if not len(others := values[~is_code & ~np.isnan(values)]):
        return is_code
    return is_code & (np.maximum(others.min() - values, values - others.max()) > np.ptp(others))
