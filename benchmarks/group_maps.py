"""Cluster enhancement with sign flips in the MNI152 brain, beside nilearn's. The data are simulated.

python benchmarks/group_maps.py
"""

import numpy as np
from nilearn.datasets import load_mni152_brain_mask
from nilearn.maskers import NiftiMasker
from nilearn.mass_univariate import permuted_ols
from scipy.ndimage import gaussian_filter
from timing import cpu_seconds, print_table

import mvpa_pairs as mp
from mvpa_pairs.space.images import as_space

N_SUBJECTS, N_FLIPS, FLIPS_OF_PEER = 20, 1000, 5


def compare(voxel_mm: int) -> dict[str, object]:
    mask, rng = load_mni152_brain_mask(voxel_mm), np.random.default_rng(0)
    space, masker = as_space(mask), NiftiMasker(mask).fit()
    effects = np.array([gaussian_filter(rng.normal(size=mask.shape), 1.5)[space.mask] for _ in range(N_SUBJECTS)])
    images = [space.to_image(each) for each in effects]
    mp.group_map(images, 0, n_permutations=1)

    def peer(n_flips: int) -> float:
        options = {"model_intercept": False, "two_sided_test": False, "masker": masker, "tfce": True}
        return cpu_seconds(lambda: permuted_ols(np.ones((N_SUBJECTS, 1)), effects, n_perm=n_flips, **options), 1)

    theirs = (peer(2 + FLIPS_OF_PEER) - peer(2)) / FLIPS_OF_PEER * N_FLIPS
    ours = cpu_seconds(lambda: mp.group_map(images, 0, N_FLIPS), 1)
    return {"mm": voxel_mm, "voxels": len(space), "CPU s": ours, "nilearn, CPU s": theirs, "× nilearn": theirs / ours}


if __name__ == "__main__":
    title = f"{N_FLIPS:,} flips of {N_SUBJECTS} subjects. nilearn's time is scaled up from {FLIPS_OF_PEER} flips."
    print_table(f"{title} Simulated data.", [compare(3), compare(2)])
