"""Dot products of centred or standardised patterns: all that a classifier needs to know of the data."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from mvpa_pairs.compute import kernel
from mvpa_pairs.errors import InputError


def centred(gram: np.ndarray, sums: np.ndarray, n_voxels: ArrayLike, scaled: bool) -> np.ndarray:
    """float64[region, row, row]: what `products_and_sums` gives, with each pattern's mean taken off, in place.

    If `scaled`, each is also divided by its standard deviation (ddof = 1). `n_voxels[region]` counts the voxels.
    A pattern that is the same in every voxel becomes zero.
    """
    with np.errstate(over="ignore", invalid="ignore"):
        means = sums / np.reshape(n_voxels, (-1, 1))
        variance = (np.einsum("gii->gi", gram) - sums * means) / (np.reshape(n_voxels, (-1, 1)) - 1)
    require_finite(variance)
    _standardise(gram, sums, means, np.where(variance > 0, variance if scaled else 1.0, np.inf) ** -0.5)
    return gram


def require_finite(from_squares: np.ndarray) -> None:
    if not np.isfinite(from_squares).all():
        raise InputError("The patterns hold values too large to square.", fix="Look for a corrupt image.")


@kernel(_nrt=False)
def _standardise(gram: np.ndarray, sums: np.ndarray, means: np.ndarray, scale: np.ndarray) -> None:
    """In place and in one pass: numpy's temporaries would cost more than the products do."""
    for region in range(len(gram)):
        for i in range(gram.shape[1]):
            its_sum, its_scale = sums[region, i], scale[region, i]
            for j in range(gram.shape[2]):
                gram[region, i, j] = (gram[region, i, j] - its_sum * means[region, j]) * scale[region, j] * its_scale


@np.errstate(over="ignore", invalid="ignore")
def products_and_sums(blocks: Iterable[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """[region, row, row] and [region, row], from `values[region, voxel, row]` for one stretch of voxels after another.

    A region that is shorter than the others is padded with copies of its first voxel. Both results are taken relative
    to that voxel, so that an offset cancels exactly, and so does the padding.
    """
    origin = None
    for block in blocks:
        shifted = block.astype(np.float64)
        is_first = origin is None
        origin = shifted[:, :1].copy() if origin is None else origin
        shifted -= origin
        ones = np.ones(shifted.shape[1])
        if is_first:
            products, sums = shifted.mT @ shifted, ones @ shifted
        else:
            products += shifted.mT @ shifted
            sums += ones @ shifted
    return products, sums
