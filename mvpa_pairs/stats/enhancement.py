"""Threshold-free cluster enhancement (Smith & Nichols, 2009), on any graph of voxels.

The usual way labels the clusters anew at each height. Here the voxels enter from the highest to the lowest, and
clusters only merge, so that a map is passed through once.
"""

import numpy as np

from mvpa_pairs.compute import kernel

N_HEIGHTS = 100


@kernel()
def enhance(t: np.ndarray, starts: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """[voxel]: the integral of √extent × height² from 0 up to each finite `t[voxel]`, in equal steps to the largest.

    `starts` and `columns` are those of scipy's CSR matrix of the voxels that touch each other.
    """
    enhanced, top = np.zeros(len(t)), t.max()
    if top <= 0:
        return enhanced
    levels = (np.maximum(t, 0) / top * N_HEIGHTS).astype(np.uint8)
    up_to = np.cumsum(np.arange(N_HEIGHTS + 1) ** 2) * (top / N_HEIGHTS) ** 3

    # A cluster is known by its root, which has its size, and its integral from the top down to the level `since`.
    # Every other voxel keeps how far its integral exceeds that of the root which it `joined`.
    links, since, sizes = np.full(len(t), -1, np.int32), levels.copy(), np.ones(len(t), np.int32)
    joined, n_joined = np.empty((len(t), 2), np.int32), 0
    order = _from_highest(levels)
    for voxel in order:
        links[voxel], ours, level = voxel, voxel, levels[voxel]
        for place in range(starts[voxel], starts[voxel + 1]):
            theirs = columns[place]
            if links[theirs] < 0:
                continue
            while links[theirs] != theirs:
                links[theirs] = links[links[theirs]]
                theirs = links[theirs]
            if theirs == ours:
                continue
            for root in (ours, theirs):
                if since[root] > level:
                    enhanced[root] += np.sqrt(sizes[root]) * (up_to[since[root]] - up_to[level])
                    since[root] = level
            if sizes[theirs] >= sizes[ours]:
                ours, theirs = theirs, ours
            links[theirs] = ours
            sizes[ours] += sizes[theirs]
            enhanced[theirs] -= enhanced[ours]
            joined[n_joined, 0], joined[n_joined, 1] = theirs, ours
            n_joined += 1
    for voxel in order:
        if links[voxel] == voxel:
            enhanced[voxel] += np.sqrt(sizes[voxel]) * up_to[since[voxel]]
    for step in range(n_joined - 1, -1, -1):
        enhanced[joined[step, 0]] += enhanced[joined[step, 1]]
    return enhanced


@kernel()
def _from_highest(levels: np.ndarray) -> np.ndarray:
    """The voxels above level 0, by a counting sort."""
    ends = np.zeros(N_HEIGHTS + 2, np.int32)
    for level in levels:
        ends[N_HEIGHTS - level + 1] += 1
    ends, order = np.cumsum(ends), np.empty(len(levels), np.int32)
    for voxel, level in enumerate(levels):
        order[ends[N_HEIGHTS - level]] = voxel
        ends[N_HEIGHTS - level] += 1
    return order[: ends[N_HEIGHTS - 1]]
