"""Dot products of standardised patterns: all that a linear SVM needs to know of the data."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from mvpa_pairs.compute import kernel
from mvpa_pairs.errors import InputError


def standardised_gram(blocks: Iterable[np.ndarray], n_voxels: ArrayLike) -> np.ndarray:
    """float64[region, row, row]: dot products of the patterns, each standardised across its region (ddof = 1).

    `blocks` yields `values[region, voxel, row]` for one stretch of voxels after another. `n_voxels[region]` counts
    the voxels; a region that is shorter than the others is padded with copies of its first voxel.
    A pattern that is the same in every voxel becomes zero.
    """
    return standardise(*products_and_sums(blocks), n_voxels)


def standardise(gram: np.ndarray, sums: np.ndarray, n_voxels: ArrayLike) -> np.ndarray:
    """Turns what `products_and_sums` gives into `standardised_gram`, in place."""
    with np.errstate(over="ignore", invalid="ignore"):
        means = sums / np.reshape(n_voxels, (-1, 1))
        variance = (np.einsum("gii->gi", gram) - sums * means) / (np.reshape(n_voxels, (-1, 1)) - 1)
    if not np.isfinite(variance).all():
        raise InputError("The patterns hold values too large to square.", fix="Look for a corrupt image.")
    _standardise(gram, sums, means, np.where(variance > 0, variance, np.inf) ** -0.5)
    return gram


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
    """Both are taken relative to the first voxel, so that an offset cancels exactly, and so does the padding."""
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
