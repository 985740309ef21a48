"""One subject's runs, fitted in the voxels of a space: run-wise betas, and t-maps over runs."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from mvpa_pairs.compute import map_threads, usable_cores
from mvpa_pairs.errors import InputError, NotEstimable, in_file
from mvpa_pairs.glm.contrast_fit import fit_contrasts
from mvpa_pairs.glm.design_matrix import RunDesign
from mvpa_pairs.glm.fixed_effects import TMap, fixed_effects_t, share_among_runs
from mvpa_pairs.glm.run_probe import RunFindings, RunProbe, find_copy
from mvpa_pairs.glm.task_model import TaskModel
from mvpa_pairs.glm.time_series import GRAND_MEAN, TimeSeries, grand_mean, sample_run
from mvpa_pairs.patterns import Patterns, packed
from mvpa_pairs.screening.copies import refuse_copies
from mvpa_pairs.screening.unlike_runs import refuse_failed_masks
from mvpa_pairs.space.base import Space

_BYTES_FOR_THREADS = 600e6
_EXCLUDE = "Leave this run out with [exclude] runs."


@dataclass(frozen=True)
class RunFrames:
    """A run's design, and a way to go through its time series."""

    design: RunDesign
    read: Callable[[], Iterable[np.ndarray]]
    """Yields a float32 frame for each volume. The next one may overwrite it."""
    path: Path
    """Only named in errors."""

    def kept(self) -> Iterator[np.ndarray]:
        """The frames that are not censored."""
        return (frame for frame, censored in zip(self.read(), self.design.censored, strict=True) if not censored)


@dataclass(frozen=True)
class FirstLevel:
    """The betas of one task."""

    patterns: Patterns
    """Every modelled condition, sorted, in percent of the run's grand mean."""
    usable: np.ndarray
    """bool[fitted voxel]: those that the patterns have."""
    n_dropped: int
    """Voxels that were asked for, but are NaN, constant or outside the brain mask in some run."""
    findings: list[RunFindings]


class SubjectFit:
    """One GLM a run, for runs that share a brain mask, the voxels to fit, and their smoothing.

    Parameters
    ----------
    runs : list of RunFrames
        Their frames are on the grid of `brain`.
    brain : Space
        The voxels that have data in every run.
    asked : Space
        The voxels to fit. Those outside `brain` are dropped.
    smoothing_fwhm_mm : float
        0 smooths nothing.
    n_jobs : int
        The most runs to fit at once.
    censor_spoilt : bool
        Whether to censor volumes that are plainly spoilt. Blank ones always are.

    Examples
    --------
    >>> patterns = SubjectFit(runs, brain, brain, smoothing_fwhm_mm=0).betas(model).patterns
    """

    def __init__(
        self,
        runs: Sequence[RunFrames],
        brain: Space,
        asked: Space,
        smoothing_fwhm_mm: float,
        n_jobs: int = 1,
        censor_spoilt: bool = True,
    ) -> None:
        self._findings: dict[int, RunFindings] = {}
        self._censor_spoilt = censor_spoilt
        self._has_data: dict[int, np.ndarray] = {}
        self._runs, self._n_asked = runs, len(asked)
        self._brain = brain.mask
        self._voxels = brain.subset(brain.inside(asked))
        if not len(self._voxels):
            raise NotEstimable("No voxel that was asked for is inside the brain mask of every run.")
        self._sampler = self._voxels.sampler(smoothing_fwhm_mm, brain)
        # Each thread holds a run, so memory limits their number as well as cores.
        bytes_a_run = 4 * len(self._voxels) * max(sum(run.design.matrix.shape) for run in runs) + 64e6
        self._n_threads = max(1, min(usable_cores(n_jobs), int(_BYTES_FOR_THREADS / bytes_a_run)))

    def betas(self, model: TaskModel, take_residuals: Callable[[int, np.ndarray], None] | None = None) -> FirstLevel:
        """Each run's betas. NotEstimable if no voxel has data in every run."""
        betas, scan = model.fit(self._time_series, len(self._voxels), self._n_threads, take_residuals)
        for run, values in zip(self._runs, betas, strict=True):
            if np.isnan(values[:, 0]).all():
                raise InputError("Spoilt volumes hide every condition.", path=run.path, fix=_EXCLUDE)
        usable = np.all(list(self._has_data.values()), axis=0)
        findings = self._compare_runs()
        if not usable.any():
            raise NotEstimable("Every voxel that was asked for is NaN or constant in some run.")
        if scan.noise is not None:
            scan = replace(scan, noise=packed(scan.noise[None], voxels=usable)[0])
        return FirstLevel(
            Patterns(packed(betas, voxels=usable), model.conditions, self._voxels.subset(usable), scan),
            usable,
            n_dropped=self._n_asked - int(usable.sum()),
            findings=findings,
        )

    def t_maps(self, contrasts: Mapping[str, Mapping[str, float]], noise_model: str, onto: Space) -> dict[str, TMap]:
        """Fixed effects over the runs for each contrast (weights by condition), in the voxels of `onto`."""
        conditions_by_run = [run.design.conditions for run in self._runs]
        shares = [share_among_runs(weights, conditions_by_run) for weights in contrasts.values()]

        def fit_shares(index: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
            weights = np.array([by_run[index] for by_run in shares])
            fit, has_data = fit_contrasts(*self._time_series(index), noise_model, weights), self._has_data[index]
            return np.where(has_data, fit.effects, np.nan), fit.variances, fit.degrees_of_freedom * weights.any(axis=1)

        by_run = map_threads(fit_shares, range(len(self._runs)), self._n_threads)
        findings = self._compare_runs()
        effects, variances, degrees_of_freedom = map(np.array, zip(*by_run, strict=True))
        t_values = fixed_effects_t(effects, variances).astype(np.float32)
        return {
            name: TMap(onto, self._voxels.resample(t, onto), max(round(total), 1), findings)
            for name, t, total in zip(contrasts, t_values, degrees_of_freedom.sum(0), strict=True)
        }

    def _time_series(self, index: int) -> tuple[np.ndarray, RunDesign]:
        """The scaled series [kept volume, voxel], and its design. A run is screened when it is first read."""
        run, found = self._runs[index], self._findings.get(index)
        series = self._sample(replace(run, design=found.design)) if found else self._screen(index)
        if (mean := grand_mean(series.means, self._brain)) is None:
            raise _lost_mean(run.path)
        series.values[:] *= GRAND_MEAN / mean
        return series.values, self._findings[index].design

    def _screen(self, index: int) -> TimeSeries:
        run = self._runs[index]
        probe = RunProbe(self._brain, len(run.design.censored))
        series = self._sample(replace(run, read=lambda: probe.watch(run.read())))
        has_mean = not probe.has_lost_its_mean(run.design)
        spoilt = probe.spoilt_volumes(run.design, only_blank=not self._censor_spoilt) & has_mean
        if spoilt.any():
            with in_file(run.path):
                run = replace(run, design=run.design.without_volumes(spoilt))
            del series
            series = self._sample(run)
        if not (has_data := series.varies[self._brain]).any():
            cause = "Every voxel in the brain is constant, or NaN in some volume."
            raise InputError(cause, path=run.path, fix=_EXCLUDE)
        if not has_mean:
            raise _lost_mean(run.path)
        places = np.flatnonzero(spoilt)
        self._findings[index] = RunFindings(run.design, places, probe.checksum, probe.changes(), has_data)
        self._has_data[index] = self._voxels.from_frame(series.varies)
        return series

    def _sample(self, run: RunFrames) -> TimeSeries:
        return sample_run(run.kept, np.sum(~run.design.censored), self._sampler, self._brain)

    def _compare_runs(self) -> list[RunFindings]:
        """Once all are fitted. Refuses a copy, and a run that lacks much of the brain."""
        found = [self._findings[index] for index in range(len(self._runs))]
        refuse_failed_masks([each.has_data for each in found], [Path(run.path).name for run in self._runs])
        refuse_copies((Path(self._runs[index].path), "the same noise") for index in find_copy(found) or ())
        return found


def _lost_mean(path: Path) -> InputError:
    return InputError(
        "The voxels' means are not well above 0, so the run cannot be scaled to percent signal change.",
        path=path,
        fix="Use images that were not demeaned or z-scored, or give your own betas with [input] images.",
    )
