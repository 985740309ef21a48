"""Neighbours and smoothing for a space of several structures, each of which lists its own."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from mvpa_pairs.compute import zeros_on_cache_lines
from mvpa_pairs.geometry.reach import OUTSIDE

if TYPE_CHECKING:
    from scipy.sparse import csr_array

# A sparse product is several times faster for each frame when it takes many at once.
_FRAMES_A_BATCH = 32


class Patch(NamedTuple):
    """Some centres, the number of neighbours of each, and those neighbours in a row. No centre is its own."""

    centres: np.ndarray
    sizes: np.ndarray
    neighbours: np.ndarray


class ListedNeighbours:
    """The `Neighbours` of `n_voxels` voxels, from patches in which each is a centre once."""

    def __init__(self, n_voxels: int, patches: Iterable[Patch]) -> None:
        pending = [Patch(centres, sizes, neighbours.astype(np.int32)) for centres, sizes, neighbours in patches]
        self._sizes = np.ones(n_voxels, np.intp)
        for patch in pending:
            self._sizes[patch.centres] += patch.sizes
        self._starts = np.append(0, self._sizes.cumsum())
        self._listed = np.empty(self._starts[-1], np.int32)
        self._listed[self._starts[:-1]] = np.arange(n_voxels)
        while pending:
            centres, sizes, neighbours = pending.pop()
            self._listed[_runs(self._starts[centres] + 1, sizes)] = neighbours
        self.full_size = int(self._sizes.max())

    def members(self, centres: slice | np.ndarray) -> np.ndarray:
        listed, sizes = self.listed(centres)
        members = np.full((len(sizes), self.full_size), OUTSIDE, np.int32)
        members[np.arange(self.full_size) < sizes[:, None]] = listed
        return members

    def listed(self, centres: slice | np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        starts, sizes = self._starts[:-1][centres], self._sizes[centres]
        if isinstance(centres, slice) and centres.step is None and len(sizes):
            return self._listed[starts[0] : starts[-1] + sizes[-1]], sizes
        return self._listed[_runs(starts, sizes)], sizes


def _runs(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """The whole numbers from each start on, one run after the other."""
    return np.repeat(starts - (lengths.cumsum() - lengths), lengths) + np.arange(lengths.sum())


@dataclass(frozen=True)
class Filter:
    """Smoothing as sparse steps. It reads the values at `sources`, and its results are the rows `kept`."""

    sources: np.ndarray
    steps: Sequence[csr_array]
    kept: np.ndarray

    @classmethod
    def of(cls, steps: Sequence[csr_array], wanted: np.ndarray, n_places: int) -> Filter:
        """The square `steps`, cut down to the places that can reach the `wanted` ones."""
        needed = np.zeros(n_places, bool)
        needed[wanted] = True
        for step in reversed(steps):
            if not needed.all():
                needed |= needed @ step > 0
        sources = np.flatnonzero(needed)
        if needed.all():
            return cls(sources, steps, wanted)
        distinct = {id(step): step for step in steps}
        cut = {key: step[sources][:, sources] for key, step in distinct.items()}
        return cls(sources, [cut[id(step)] for step in steps], sources.searchsorted(wanted))

    @classmethod
    def averaging(cls, passes: Sequence[csr_array], wanted: np.ndarray) -> Filter:
        """The `passes`, with the weights that they give each place scaled to add up to 1."""
        from scipy.sparse import diags_array

        total = np.ones(passes[0].shape[0], np.float32)
        for weights in passes:
            total = weights @ total
        return cls.of([*passes, diags_array(1 / total).tocsr()], wanted, len(total))

    def apply(self, frames: np.ndarray, out: np.ndarray, first: int, spare: np.ndarray) -> None:
        """Smooth `frames[frame, place]` into `out[frame, first:]`. It works in `spare[2, place, at least frame]`."""
        from mvpa_pairs.geometry.graph_kernels import gather_columns, multiply, spread_rows

        values, result = spare[0, : len(self.sources)], spare[1, : len(self.sources)]
        gather_columns(frames, self.sources, values)
        for step in self.steps:
            multiply(step.indptr, step.indices, step.data, values, result)
            values, result = result, values
        spread_rows(values, self.kept, out, first)


class FilterSampler:
    """The `Sampler` of the `places` of a flat frame. Together, the `filters` give those places, in order."""

    def __init__(self, places: np.ndarray, frame_size: int, filters: Sequence[Filter]) -> None:
        self._places, self._frame_size, self._filters = places, frame_size, filters
        self.smooths = any(each.steps for each in filters)

    def __len__(self) -> int:
        return len(self._places)

    def __call__(self, frame: np.ndarray) -> np.ndarray:
        values = np.empty((1, len(self)), np.float32)
        self.fill(values, [frame])
        return values[0]

    def fill(self, values: np.ndarray, frames: Iterable[np.ndarray]) -> None:
        if not self.smooths:
            for row, frame in zip(values, frames, strict=True):
                row[:] = frame if len(self) == self._frame_size else frame.take(self._places)
            return
        batch = np.empty((min(len(values), _FRAMES_A_BATCH), self._frame_size), np.float32)
        n_sources = max(len(each.sources) for each in self._filters)
        spare = zeros_on_cache_lines(2 * n_sources * len(batch)).reshape(2, n_sources, len(batch))
        for number, (_, frame) in enumerate(zip(values, frames, strict=True)):
            batch[place := number % len(batch)] = frame
            if place + 1 == len(batch) or number + 1 == len(values):
                first = 0
                for each in self._filters:
                    each.apply(batch[: place + 1], values[number - place : number + 1], first, spare)
                    first += len(each.kept)
