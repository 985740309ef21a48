"""What a later step needs and users do not: the GLM's residuals, and the moments of the rule."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import prod
from pathlib import Path

import numpy as np

from mvpa_pairs.combination.corrected.moments import Moments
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


def packed_moments(moments: Moments) -> bytes:
    """A line of JSON, and then all of the numbers. An .npz would take longer to open than an ROI takes to fit."""
    header = vars(moments) | {"sums": {key: sums.shape for key, sums in moments.sums.items()}}
    numbers = np.concatenate([sums.ravel() for sums in moments.sums.values()], dtype="<f8")
    return json.dumps(header).encode() + b"\n" + numbers.tobytes()


def read_moments(path: Path) -> Moments:
    line, content = read_saved_bytes(path).split(b"\n", 1)
    header, numbers = json.loads(line), np.frombuffer(content, "<f8")
    for key, shape in header["sums"].items():
        header["sums"][key], numbers = numbers[: prod(shape)].reshape(shape), numbers[prod(shape) :]
    return Moments(**header | {key: tuple(header[key]) for key in ("pairs", "measured", "hemisphere_shares")})
