"""One subject's runs, fitted in the voxels of a space: run-wise betas, and t-maps over runs."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from mvpa_pairs.compute import map_threads, usable_cores
from mvpa_pairs.errors import InputError, NotEstimable, in_file
from mvpa_pairs.glm.contrast_fit import fit_contrasts
from mvpa_pairs.glm.design_matrix import RunDesign
from mvpa_pairs.glm.fit import fit_run
from mvpa_pairs.glm.fixed_effects import TMap, fixed_effects_t, share_among_runs
from mvpa_pairs.glm.run_probe import RunFindings, RunProbe, find_copy
from mvpa_pairs.glm.time_series import GRAND_MEAN, TimeSeries, grand_mean, sample_run
from mvpa_pairs.patterns import Patterns, packed
from mvpa_pairs.screening.copies import refuse_copies
from mvpa_pairs.screening.unlike_runs import MOST_STRENGTH_RATIO, refuse_failed_masks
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
    noise_model : {"ar1", "ols"}
        The noise in time.
    smoothing_fwhm_mm : float
        0 smooths nothing.
    n_jobs : int
        The most runs to fit at once.
    censor_spoilt : bool
        Whether to censor volumes that are plainly spoilt. Blank ones always are.

    Examples
    --------
    >>> patterns = SubjectFit(runs, brain, brain, "ar1", smoothing_fwhm_mm=0).betas().patterns
    """

    def __init__(
        self,
        runs: Sequence[RunFrames],
        brain: Space,
        asked: Space,
        noise_model: str,
        smoothing_fwhm_mm: float,
        n_jobs: int = 1,
        censor_spoilt: bool = True,
    ) -> None:
        self._findings: dict[int, RunFindings] = {}
        self._censor_spoilt = censor_spoilt
        self._runs, self._noise_model, self._n_asked = runs, noise_model, len(asked)
        self._brain = brain.mask
        self._voxels = brain.subset(brain.inside(asked))
        if not len(self._voxels):
            raise NotEstimable("No voxel that was asked for is inside the brain mask of every run.")
        self._sampler = self._voxels.sampler(smoothing_fwhm_mm, brain)
        # Each thread holds a run, so memory limits their number as well as cores.
        bytes_a_run = 4 * len(self._voxels) * max(sum(run.design.matrix.shape) for run in runs) + 64e6
        self._n_threads = max(1, min(usable_cores(n_jobs), int(_BYTES_FOR_THREADS / bytes_a_run)))

    def betas(self, take_residuals: Callable[[int, np.ndarray], None] | None = None) -> FirstLevel:
        """Each run's betas. NotEstimable if no voxel has data in every run.

        `take_residuals` gets each run's place and its float32[kept volume, fitted voxel], as a brain's are too many
        to hold together.
        """
        runs, n_voxels = self._runs, len(self._voxels)
        conditions = sorted({name for run in runs for name in run.design.conditions})
        betas = np.full((len(runs), len(conditions), n_voxels), np.nan, np.float32)

        def fit_and_store(index: int) -> np.ndarray:
            series, design, has_data = self._time_series(index)
            fit = fit_run(series, design, self._noise_model, keep_residuals=take_residuals is not None)
            for name, beta in zip(design.conditions, fit.betas, strict=True):
                planned = runs[index].design
                if design is planned or design.strengths[name] * MOST_STRENGTH_RATIO > planned.strengths[name]:
                    betas[index, conditions.index(name)] = beta
            if np.isnan(betas[index, :, 0]).all():
                raise InputError("Spoilt volumes hide every condition.", path=runs[index].path, fix=_EXCLUDE)
            if take_residuals and fit.residuals is not None:
                take_residuals(index, fit.residuals)
            return has_data

        usable = np.all(map_threads(fit_and_store, range(len(runs)), self._n_threads), axis=0)
        findings = self._compare_runs()
        if not usable.any():
            raise NotEstimable("Every voxel that was asked for is NaN or constant in some run.")
        return FirstLevel(
            Patterns(packed(betas, voxels=usable), conditions, self._voxels.subset(usable)),
            usable,
            n_dropped=self._n_asked - int(usable.sum()),
            findings=findings,
        )

    def t_maps(self, contrasts: Mapping[str, Mapping[str, float]], onto: Space) -> dict[str, TMap]:
        """Fixed effects over the runs for each contrast (weights by condition), in the voxels of `onto`."""
        conditions_by_run = [run.design.conditions for run in self._runs]
        shares = [share_among_runs(weights, conditions_by_run) for weights in contrasts.values()]

        def fit_shares(index: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
            weights = np.array([by_run[index] for by_run in shares])
            series, design, has_data = self._time_series(index)
            fit = fit_contrasts(series, design, self._noise_model, weights)
            return np.where(has_data, fit.effects, np.nan), fit.variances, fit.degrees_of_freedom * weights.any(axis=1)

        by_run = map_threads(fit_shares, range(len(self._runs)), self._n_threads)
        findings = self._compare_runs()
        effects, variances, degrees_of_freedom = map(np.array, zip(*by_run, strict=True))
        t_values = fixed_effects_t(effects, variances).astype(np.float32)
        return {
            name: TMap(onto, self._voxels.resample(t, onto), max(round(total), 1), findings)
            for name, t, total in zip(contrasts, t_values, degrees_of_freedom.sum(0), strict=True)
        }

    def _time_series(self, index: int) -> tuple[np.ndarray, RunDesign, np.ndarray]:
        """The scaled series [kept volume, voxel], its design, and bool[voxel]: finite and not constant."""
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
        if not has_mean or (mean := grand_mean(series.means, self._brain)) is None:
            raise InputError(
                "The voxels' means are not well above 0, so the run cannot be scaled to percent signal change.",
                path=run.path,
                fix="Use images that were not demeaned or z-scored, or give your own betas with [input] images.",
            )
        series.values[:] *= GRAND_MEAN / mean
        places = np.flatnonzero(spoilt)
        self._findings[index] = RunFindings(run.design, places, probe.checksum, probe.changes(), has_data)
        return series.values, run.design, self._voxels.from_frame(series.varies)

    def _sample(self, run: RunFrames) -> TimeSeries:
        return sample_run(run.kept, np.sum(~run.design.censored), self._sampler, self._brain)

    def _compare_runs(self) -> list[RunFindings]:
        """Once all are fitted. Refuses a copy, and a run that lacks much of the brain."""
        found = [self._findings[index] for index in range(len(self._runs))]
        refuse_failed_masks([each.has_data for each in found], [Path(run.path).name for run in self._runs])
        refuse_copies((Path(self._runs[index].path), "the same noise") for index in find_copy(found) or ())
        return found
