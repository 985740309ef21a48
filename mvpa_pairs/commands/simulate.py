"""`mvpa-pairs simulate`: a study whose truth is known."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path

import numpy as np

from mvpa_pairs.compute import Progress, usable_cores, workers_importing
from mvpa_pairs.design import PairDesign
from mvpa_pairs.errors import InputError
from mvpa_pairs.facespace.models import Model
from mvpa_pairs.io.ledger import sort_ledgers, telling_what_is_set_aside
from mvpa_pairs.io.results.folder import Results
from mvpa_pairs.io.simulated_bids import clear_dataset, n_writing_workers, write_dataset
from mvpa_pairs.io.simulated_bids_config import write_config, write_truth
from mvpa_pairs.io.surfaces.meshes import shipped_meshes
from mvpa_pairs.io.writing import file_label
from mvpa_pairs.patterns import Patterns
from mvpa_pairs.simulate.anatomy import SURFACE_FORMATS, SurfaceGrid
from mvpa_pairs.simulate.behaviour import ORDERS, PAPER_BLOCKS, Protocol
from mvpa_pairs.simulate.choices import (
    PairRules,
    RuleChoice,
    SeparateRuns,
    as_model,
    check_number,
    check_seed,
    one_of,
    with_weights,
)
from mvpa_pairs.simulate.matching import matched_outline
from mvpa_pairs.simulate.outline import COARSE_VOXEL_MM, PAPER_TASKS, VOXEL_RANGE_MM, Scope, StudyOutline, paper_outline
from mvpa_pairs.simulate.population import LEVELS
from mvpa_pairs.simulate.subject import Subject
from mvpa_pairs.space.images import grid_of
from mvpa_pairs.study.analyses.catalogue import load_results
from mvpa_pairs.study.loading import load_config
from mvpa_pairs.tables import FILES


def simulate_dataset(
    out: str | PathLike[str],
    *,
    rule: RuleChoice = "weighted",
    weights: Sequence[float] | None = None,
    model: str | Model = "exemplar",
    level: str = "voxels",
    design: PairDesign | str | PathLike[str] | None = None,
    subjects: int = 9,
    runs: int = 16,
    reliability: float = 0.8,
    tasks: Sequence[str] = PAPER_TASKS,
    separate_runs: bool | SeparateRuns = False,
    stronger: Mapping[str, float] | None = None,
    order: str = "random",
    block_s: float = PAPER_BLOCKS.block_s,
    delay_s: float = 0,
    pair_duration: float = 1,
    vary_timing: bool = False,
    voxel_mm: float | None = None,
    surface: str | None = None,
    whole_brain: bool | None = None,
    match: str | PathLike[str] | None = None,
    seed: int = 0,
    n_jobs: int = -1,
    progress: Progress | None = None,
) -> Path:
    """Write a simulated BIDS dataset with its study.toml and truth.json.

    The defaults are the study of Baeck et al. (2013) on a coarse grid.

    Parameters
    ----------
    out : path
        The folder to write into.
    rule : str, (float, float), callable, PlantedRule or dict
        The rule, or a dict of rules by task, ROI or type of pair.
    weights : (float, float), optional
        The max and min weights of the rule "weighted".
    model : str or Model
        The face-space model that tunes the nodes.
    level : {"voxels", "nodes"}
        Where the rule holds.
    design : PairDesign or path, optional
        The singles and pairs, or a study.toml that lists them. By default, the paper's.
    subjects, runs : int
        The number of subjects, and of their one-back runs.
    reliability : float
        The share of true variance in the run-averaged singles.
    tasks : list of str
        "oneback", "action" or both.
    separate_runs : bool or SeparateRuns
        Whether singles and pairs are shown in alternate runs.
    stronger : dict, optional
        A factor on the response to an object, a position or "contralateral" singles, alone and in pairs.
    order : {"random", "one", "reversed", "rotated"}
        Whether each of a subject's runs has a fresh order of blocks, or repeats, reverses or rotates the one before.
    block_s : float
        How long a block lasts. A few seconds make a fast design.
    delay_s : float
        How much later than the canonical one the response comes.
    pair_duration : float
        How many times as long as its event the response to a pair lasts. The events' response times show it.
    vary_timing : bool
        Whether subjects differ in TR and start time.
    voxel_mm : float, optional
        The side of a voxel.
    surface : {"gifti", "cifti"}, optional
        Write runs on fsaverage5 in this format, in place of volumes.
    whole_brain : bool, optional
        By default, the images cover the whole brain at 2 mm or finer, and otherwise only the regions.
    match : path, optional
        A results folder, which then gives the design, subjects, tasks, runs, ROI sizes and reliability.
    seed : int
        The same seed gives the same bytes.
    n_jobs : int
        The number of cores to use, or -1 for all.
    progress : callable, optional
        Called with the runs that are done and their total.

    Returns
    -------
    Path
        The folder `out`.

    Examples
    --------
    >>> mp.simulate_dataset("data", rule={"FFA": "max", "other": "average"}, subjects=2, runs=4)  # doctest: +SKIP
    """
    folder = Path(out)
    check_seed(seed)
    usable_cores(n_jobs)
    check_number("block_s", block_s, 1, 30)
    check_number("delay_s", delay_s, -3, 5)
    check_number("pair_duration", pair_duration, 0.25, 4)
    protocol = Protocol(one_of("order", order, ORDERS), float(block_s), float(delay_s), float(pair_duration))
    scope = Scope(
        _design_in(design) if isinstance(design, str | PathLike) else design,
        subjects,
        runs,
        reliability,
        tasks,
        separate_runs,
        vary_timing,
    )
    if match is None:
        study = paper_outline(scope, COARSE_VOXEL_MM if voxel_mm is None else voxel_mm, whole_brain, seed)
    elif overruled := [name for name, default in Scope()._asdict().items() if getattr(scope, name) != default]:
        raise InputError(f"A matched study sets {', '.join(overruled)} itself.", fix="Give one or the other.")
    else:
        study = _with_bids_labels(replace(_outline_of(match, voxel_mm), whole_brain=bool(whole_brain)))
    if surface is not None:
        if voxel_mm is not None or match is not None:
            raise InputError("voxel_mm and match make volumes.", fix="Give either those or surface.")
        study = replace(study, grid=SurfaceGrid(shipped_meshes(), one_of("surface", surface, SURFACE_FORMATS)))
    study = replace(study, stronger=stronger or {}, protocol=protocol)
    with workers_importing(write_dataset.__module__, n_writing_workers(study, n_jobs)):
        simulated = _subjects(study, with_weights(rule, weights), model, level, seed)
    asked_for: dict[str, object] = {
        "rule": rule if isinstance(rule, str) else None,
        "model": model if isinstance(model, str) else repr(model),
        "level": level,
        "reliability": float(reliability) if match is None else None,
        **protocol._asdict(),
        "seed": int(seed),
    }
    if stronger:
        asked_for["stronger"] = {name: float(factor) for name, factor in stronger.items()}
    if isinstance(separate_runs, SeparateRuns):
        asked_for["separate_runs"] = {"gain": float(separate_runs.gain), "shared": separate_runs.shared}
    with telling_what_is_set_aside(folder):
        clear_dataset(folder)
        write_dataset(simulated, folder, n_jobs, progress)
        write_truth(simulated, asked_for, folder)
        # Last, so that a simulation that was killed cannot be analysed as if it were whole.
        write_config(study, folder)
    sort_ledgers(folder)
    return folder


def simulate_matched_patterns(
    results: str | PathLike[str],
    rule: RuleChoice = "average",
    *,
    model: str | Model = "exemplar",
    level: str = "voxels",
    seed: int = 0,
) -> dict[tuple[str, str, str], Patterns]:
    """Simulate a study like one that you have analysed, under a rule of your choice.

    Parameters
    ----------
    results : path
        The results folder, which gives the design, the subjects, their runs, and each ROI's size and reliability.
    rule, model, level, seed
        As for `simulate_dataset`.

    Returns
    -------
    dict
        The `Patterns` of each (subject, task, ROI).

    Examples
    --------
    >>> patterns = mp.simulate_matched_patterns("results", "max")["01", "oneback", "LOC"]  # doctest: +SKIP
    """
    check_seed(seed)
    study = _outline_of(results, None)
    matched: dict[tuple[str, str, str], Patterns] = {}
    for subject in _subjects(study, rule, model, level, seed):
        masks = {roi: subject.mask_img(roi) for roi, parts in study.rois.items() if set(parts) & set(subject.regions)}
        for task in subject.outline.tasks:
            patterns = subject.patterns(task)
            matched |= {(subject.outline.label, task, roi): patterns.within(mask) for roi, mask in masks.items()}
    return matched


def _design_in(path: str | PathLike[str]) -> PairDesign:
    config = load_config(path)
    if config.displays:
        fix = "Write out [singles] and [pairs], or match the study's results."
        raise InputError("[displays] builds the design from events files.", path=path, fix=fix)
    return config.design


def _subjects(study: StudyOutline, rule: RuleChoice, model: str | Model, level: str, seed: int) -> list[Subject]:
    rules = PairRules(rule, study.design, study.tasks, study.rois)
    one_of("level", level, LEVELS)
    return [Subject(outline, study, rules, as_model(model), level, seed) for outline in study.subjects]


def _outline_of(folder: str | PathLike[str], voxel_mm: float | None) -> StudyOutline:
    results = load_results(folder)
    voxel_mm = _voxel_size_mm(results) if voxel_mm is None else voxel_mm
    check_number("voxel_mm", voxel_mm, *VOXEL_RANGE_MM)
    return matched_outline(results.tables, results.design, results.settings, voxel_mm)


def _voxel_size_mm(results: Results) -> float:
    """The side of a cube with the volume of the study's voxels, so that a searchlight holds about as many."""
    files = results[FILES]
    mask = next(files[files.kind.isin(["mask", "atlas"])].itertuples(), None)
    grid = grid_of(results.image(mask)) if mask else None
    if grid is None or (grid.mesh_sizes and not grid.meshes):
        return COARSE_VOXEL_MM
    return round(float(np.clip(grid.spacing_mm, *VOXEL_RANGE_MM)), 2)


def _with_bids_labels(study: StudyOutline) -> StudyOutline:
    """A study that came as tables may have names that BIDS does not allow."""
    subjects = [
        replace(subject, label=file_label(subject.label), tasks={file_label(k): v for k, v in subject.tasks.items()})
        for subject in study.subjects
    ]
    return replace(study, subjects=subjects)
