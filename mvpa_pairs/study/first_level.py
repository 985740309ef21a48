"""From a subject's BOLD files to run-wise betas and localizer t-maps."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np
from pydantic import ValidationError

from mvpa_pairs.design import PairDesign
from mvpa_pairs.errors import InputError, Problem, Problems
from mvpa_pairs.geometry.mesh import Mesh
from mvpa_pairs.glm.design_matrix import RunDesign
from mvpa_pairs.glm.fixed_effects import TMap
from mvpa_pairs.glm.subject_fit import FirstLevel, RunFrames, SubjectFit
from mvpa_pairs.glm.task_model import TaskModel
from mvpa_pairs.glm.time_series import bright_voxels
from mvpa_pairs.io.images.reading import n_volumes, open_image, read_mask_on_grid, stream_volumes
from mvpa_pairs.patterns import Patterns
from mvpa_pairs.screening.run_screening import without_spoilt
from mvpa_pairs.screening.unlike_runs import refuse_failed_masks, unlike_regressors
from mvpa_pairs.space.base import Image, Space
from mvpa_pairs.space.images import as_space, grid_of
from mvpa_pairs.study.config.glm_settings import GlmSection


@dataclass(frozen=True)
class RunModel:
    """One run's files and design, for `fit_betas`.

    Parameters
    ----------
    label : str
        The run's name in messages.
    bold : Path
        The preprocessed time series, as NIfTI or CIFTI. For GIFTI, the file with hemi-L in its name.
    brain_mask : Path or None
        Without one, the brain is what is bright in the first volume.
    design : RunDesign
        From `run_design`.
    opened : image, optional
        The image at `bold`, if you have opened it already.

    Examples
    --------
    >>> run = mp.RunModel("run-1", Path("bold.nii.gz"), None, mp.run_design(events, frame_times))  # doctest: +SKIP
    """

    label: str
    bold: Path
    brain_mask: Path | None
    design: RunDesign
    opened: Image | None = field(default=None, repr=False, compare=False)
    """The image at `bold`, if its header was read already."""

    @property
    def image(self) -> Image:
        """The time series, with only its header read."""
        return open_image(self.bold) if self.opened is None else self.opened

    @property
    def frames(self) -> RunFrames:
        """The run as `glm` takes it."""
        return RunFrames(self.design, partial(stream_volumes, self.image), self.bold)


def fit_betas(
    runs: Sequence[RunModel],
    mask_img: Image | Space | None = None,
    noise_model: str = "ar1",
    smoothing_fwhm_mm: float = 0,
    n_jobs: int = 1,
    meshes: Mapping[str, Mesh] | None = None,
    screen: bool = True,
    response: str | None = None,
    design: PairDesign | None = None,
) -> Patterns:
    """Fit one GLM to each run.

    Parameters
    ----------
    runs : list of RunModel
        They share one grid.
    mask_img : image or Space, optional
        The voxels to fit. By default, the whole brain.
    noise_model : {"ar1", "ols"}
        The noise in time.
    smoothing_fwhm_mm : float
        The width of the smoothing. 0 smooths nothing.
    n_jobs : int
        The most runs to fit at once.
    meshes : dict, optional
        From `load_meshes`, for surface runs whose mask brings no mesh. Smoothing needs one.
    screen : bool
        Whether to censor spoilt volumes, and to leave out regressors, runs and voxels that are plainly unlike the
        others.
    response : {"fitted", "canonical"}, optional
        Whether each voxel's response gets a fitted delay. By default it does where the runs' orders are related.
    design : PairDesign, optional
        The singles and pairs. Give it if you will fit the rule: a delay is then chosen with one size of response for
        the singles and one for the pairs, and cues or button presses do not count towards the order.

    Returns
    -------
    Patterns
        Run-wise betas, in percent of each run's grand mean, with their `Scan`.

    Examples
    --------
    >>> patterns = mp.fit_betas(runs, smoothing_fwhm_mm=4)  # doctest: +SKIP
    """
    try:
        chosen = {"noise_model": noise_model, "response": response, "smoothing_fwhm_mm": smoothing_fwhm_mm}
        settings = GlmSection.model_validate(chosen | {"censor_spoilt": screen})
    except ValidationError as error:
        raise InputError.of(Problem(f"{each['loc'][0]}: {each['msg']}.") for each in error.errors()) from None
    runs = [replace(run, opened=run.image) for run in runs]
    if meshes:
        mask_img = (common_brain_mask(runs) if mask_img is None else as_space(mask_img)).with_meshes(meshes)
    model = task_model(runs, settings, design, keeps_noise=True)
    patterns = fit_runs(runs, mask_img, settings, n_jobs=n_jobs, model=model).patterns
    if not screen:
        return patterns
    for place, names in unlike_regressors({str(i): run.design.strengths for i, run in enumerate(runs)}).items():
        patterns.values[int(place), patterns.index(names)] = np.nan
    return without_spoilt([Patterns(patterns.values, patterns.conditions, patterns.space, patterns.scan)])[0]


def task_model(
    runs: Sequence[RunModel], settings: GlmSection, design: PairDesign | None = None, keeps_noise: bool = False
) -> TaskModel:
    return TaskModel([run.design for run in runs], design, settings.noise_model, settings.response, keeps_noise)


def fit_runs(
    runs: Sequence[RunModel],
    voxels: Image | Space | None,
    settings: GlmSection,
    take_residuals: Callable[[int, np.ndarray], None] | None = None,
    n_jobs: int = 1,
    brain: Space | None = None,
    model: TaskModel | None = None,
) -> FirstLevel:
    """One GLM a run, in the voxels of a mask. NotEstimable if none of them has data in every run.

    `brain` is the runs' `common_brain_mask`, if that was read already.
    """
    asked = None if voxels is None else as_space(voxels)
    brain = (brain or common_brain_mask(runs)).with_meshes(asked.meshes if asked else {})
    fit = _subject_fit(runs, brain, brain if asked is None else asked, settings, n_jobs)
    return fit.betas(model or task_model(runs, settings), take_residuals)


def localizer_t_maps(
    runs: Sequence[RunModel],
    contrasts: Mapping[str, Mapping[str, float]],
    settings: GlmSection,
    onto: Space,
    n_jobs: int = 1,
) -> dict[str, TMap]:
    """Fixed effects over the runs for each contrast (weights by condition), in the voxels of `onto`."""
    brain = common_brain_mask(runs).with_meshes(onto.meshes)
    return _subject_fit(runs, brain, brain, settings, n_jobs).t_maps(contrasts, settings.noise_model, onto)


def common_grid(runs: Sequence[RunModel]) -> Space:
    """The first run's grid, once the headers show that all runs share it and match their designs."""
    if not runs:
        raise InputError("There are no runs to fit.")
    grid, problems = grid_of(runs[0].image), Problems()
    for run in runs:
        with problems.collect():
            _check_run(run, grid, runs[0].bold)
    problems.raise_if_any()
    return grid


def common_brain_mask(runs: Sequence[RunModel]) -> Space:
    """The voxels in every run's brain mask. If no run has one, those that are bright in every run's first volume."""
    grid = common_grid(runs)
    if paths := dict.fromkeys(run.brain_mask for run in runs if run.brain_mask):
        masks = {path: read_mask_on_grid(path, grid).mask for path in paths}
    else:
        masks = {run.bold: _first_bright_voxels(run) for run in runs}
    brain = np.ones(grid.shape, bool)
    for path, mask in masks.items():
        brain &= mask
        if not brain.any():
            cause = "shares no voxel with those of the runs before it" if mask.any() else "is empty"
            raise InputError(f"This run's brain mask {cause}.", path=path, fix="Check it, or exclude the run.")
    refuse_failed_masks(list(masks.values()), [Path(path).name for path in masks])
    return grid.where(brain)


def _first_bright_voxels(run: RunModel) -> np.ndarray:
    """Of the first volume that is neither censored nor blank."""
    for frame in run.frames.kept():
        if (bright := bright_voxels(frame)).any():
            break
    return bright


def _subject_fit(runs: Sequence[RunModel], brain: Space, asked: Space, settings: GlmSection, n_jobs: int) -> SubjectFit:
    frames = [run.frames for run in runs]
    return SubjectFit(frames, brain, asked, settings.smoothing_fwhm_mm, n_jobs, settings.censor_spoilt)


def _check_run(run: RunModel, first: Space, first_path: Path) -> None:
    image = run.image
    if not first.same_grid(grid := grid_of(image)):
        raise InputError(
            f"This run is on another grid than {Path(first_path).name}: {grid.compare_grid(first)}",
            path=run.bold,
            fix="Preprocess all runs into one space and resolution, or exclude this run.",
        )
    if n_volumes(image) != len(run.design.censored):
        raise InputError(
            f"The image has {n_volumes(image)} volumes, but its design has {len(run.design.censored)}.", path=run.bold
        )
