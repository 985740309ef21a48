"""What a later step needs and users do not: the GLM's residuals, and the moments of the rule."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from io import BytesIO
from pathlib import Path

import numpy as np

from mvpa_pairs.combination.corrected.moments import Moments
from mvpa_pairs.design import ALL_PAIRS
from mvpa_pairs.io.results.archives import read_saved_bytes
from mvpa_pairs.io.writing import atomic

_MOST_BYTES_HELD = 200e6


def write_residuals(residuals: np.ndarray, path: Path) -> None:
    """Save float32[volume, voxel] voxel by voxel, so that an ROI's are read without the others."""
    with atomic(path) as unfinished:
        np.save(unfinished, np.asfortranarray(residuals))


@dataclass(frozen=True, eq=False)
class SavedResiduals:
    """Stands for float32[time, voxel] of all runs, and reads only the voxels that `[:, voxels]` asks for."""

    paths: Sequence[Path]
    digests: Sequence[str | None]
    voxels: np.ndarray
    """Their places in the files."""
    dtype = np.dtype(np.float32)

    @cached_property
    def shape(self) -> tuple[int, int]:
        return sum(len(np.load(path, mmap_mode="r")) for path in self.paths), len(self.voxels)

    def __getitem__(self, key: tuple[slice, slice | np.ndarray]) -> np.ndarray:
        # A file is mapped only while it is read, as its pages count towards a job's memory until it is closed.
        return np.vstack([np.load(path, mmap_mode="r")[:, self.voxels[key[1]]] for path in self.paths])[key[0]]

    def within(self, places: np.ndarray) -> "np.ndarray | SavedResiduals":
        """Those of the voxels at these places, as an array if they are few enough."""
        if self.shape[0] * len(places) * self.dtype.itemsize <= _MOST_BYTES_HELD:
            return self[:, places]
        return replace(self, voxels=self.voxels[places])

    def cache_key(self) -> list[object]:
        return [list(self.digests), self.voxels.tolist()]


def write_moments(by_type: Mapping[str, Moments], path: Path) -> None:
    """Write an .npz of two arrays, which opens far faster than one of many: a JSON header, and all of the numbers."""
    moments = by_type[ALL_PAIRS]
    header = vars(moments) | {"sums": {key: sums.shape for key, sums in moments.sums.items()}}
    header["pairs"] = {name: own.pairs for name, own in by_type.items()}
    numbers = np.concatenate([sums.ravel() for sums in moments.sums.values()])
    with atomic(path) as partial:
        np.savez(partial, header=np.frombuffer(json.dumps(header).encode(), np.uint8), numbers=numbers)


def read_moments(path: Path) -> dict[str, Moments]:
    with np.load(BytesIO(read_saved_bytes(path))) as saved:
        header, numbers = json.loads(saved["header"].tobytes()), saved["numbers"]
    for key, shape in header["sums"].items():
        own, numbers = np.split(numbers, [np.prod(shape)])
        header["sums"][key] = own.reshape(shape)
    header |= {key: tuple(header[key]) for key in ("measured", "hemisphere_shares")}
    return {name: Moments(**header | {"pairs": tuple(pairs)}) for name, pairs in header["pairs"].items()}
