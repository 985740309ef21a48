"""A simulated study on disk: raw BIDS, derivatives with fMRIPrep's names, and the truth beside them."""

import re
import shutil
from collections.abc import Sequence
from functools import partial
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd
from nibabel import Cifti2Image
from nibabel.cifti2 import SeriesAxis
from nibabel.nifti1 import xform_codes

from mvpa_pairs.compute import Progress, map_processes, map_threads, usable_cores
from mvpa_pairs.design import PairDesign
from mvpa_pairs.errors import InputError
from mvpa_pairs.io.image_names import sidecar_of, with_format
from mvpa_pairs.io.images.reading import load_image
from mvpa_pairs.io.images.writing import nifti_gz_bytes, nifti_header, write_image, write_volumes
from mvpa_pairs.io.ledger import LEDGER, SET_ASIDE, ours_in, remove_ours, remove_ours_below
from mvpa_pairs.io.results.access import claim_folder
from mvpa_pairs.io.results.patterns import read_saved_betas, write_run_betas
from mvpa_pairs.io.results.tables import write_table
from mvpa_pairs.io.surfaces.meshes import shipped_meshes
from mvpa_pairs.io.writing import PARTIAL_PREFIX, atomic, file_label, write_bytes, write_json, write_text
from mvpa_pairs.patterns import Patterns
from mvpa_pairs.simulate.anatomy import SurfaceGrid
from mvpa_pairs.simulate.outline import StudyOutline, SubjectOutline
from mvpa_pairs.simulate.scanner import LOCALIZER_TASK, Run, Scanner
from mvpa_pairs.simulate.subject import Subject
from mvpa_pairs.space.base import Image
from mvpa_pairs.space.volumes import VolumeSpace
from mvpa_pairs.version import __version__

CONFIG, TRUTH = "study.toml", "truth.json"
DERIVATIVES = "derivatives/fmriprep"
FIXATIONS = "sourcedata/gaze/sub-{subject}_fixations.tsv"
RATING = "rating"

_RUNS_WORTH_WORKERS = 100
_TRUTH_FOLDER = "sourcedata/truth"
_README = """\
Simulated fMRI data, made by mvpa-pairs. Nobody was scanned.

The images were made in their template, and fMRIPrep was never run on them. Raw volumes are the preprocessed ones.
truth.json has the rule that the pairs follow, and sourcedata/truth the true regions and amplitudes.
To analyse: mvpa-pairs run . OUT --config study.toml
"""
_RATING_SIDECAR = {RATING: {"Description": "Simulated: from 1, not placed for action, to 3, likely to act together."}}


def clear_dataset(out: Path) -> None:
    """Claim `out`, and remove what an earlier simulation wrote. All else stays, and what was edited is set aside."""
    claim_folder(out, "simulation")
    ours = (*out.glob("sub-*"), out / DERIVATIVES, (out / FIXATIONS).parent, out / _TRUTH_FOLDER)
    folders = [folder for folder in ours if folder.is_dir()]
    for folder in folders:
        if folder.resolve() != out.resolve() / folder.relative_to(out):
            cause = "A link leads elsewhere from here, and a new simulation would replace what it leads to."
            raise InputError(cause, path=folder, fix="Remove the link, or choose a new folder.")
    if not (out / LEDGER).exists():
        # Release 0.1.0 kept no list, and its subjects must not pass for those of the new simulation.
        remove_ours(file for folder in folders for file in sorted(folder.rglob("*")) if file.is_file())
    remove_ours([out / CONFIG, *ours_in(out)])
    (out / LEDGER).write_text("")
    for folder in [out, *folders]:
        for unfinished in (folder.glob if folder == out else folder.rglob)(f"{PARTIAL_PREFIX}*"):
            unfinished.unlink()
    for folder in folders:
        remove_ours_below(folder)


def write_dataset(subjects: Sequence[Subject], out: Path, n_jobs: int = 1, progress: Progress | None = None) -> None:
    """`progress` counts runs."""
    _write_descriptions(subjects, out)
    counts, done = [_n_runs(subject.outline) for subject in subjects], 0

    def advance(n_runs: int, _: int = 0) -> None:
        if progress:
            progress(done + n_runs, sum(counts))

    if n_workers := n_writing_workers(subjects[0].study, n_jobs):
        written = map_processes(partial(_write_subject, out=out), subjects, n_workers)
        for _, count in zip(written, counts, strict=True):
            advance(count)
            done += count
        return
    for subject, count in zip(subjects, counts, strict=True):
        _write_subject(subject, out, n_jobs, advance)
        done += count


def n_writing_workers(study: StudyOutline, n_jobs: int) -> int:
    """The processes that `write_dataset` starts, or 0 if it uses threads."""
    # Threads share the large arrays, but take turns at all else. Processes pay once there are enough subjects.
    cores, n_runs = usable_cores(n_jobs), sum(map(_n_runs, study.subjects))
    return cores if 1 < cores <= len(study.subjects) and n_runs >= _RUNS_WORTH_WORKERS else 0


def true_mask_path(subject: str, roi: str) -> str:
    """Relative to the dataset. `subject` is a BIDS label, or the placeholder of study.toml."""
    return f"{_TRUTH_FOLDER}/sub-{subject}/sub-{subject}_desc-{file_label(roi)}_mask.nii.gz"


def true_mask(dataset: str | PathLike[str], subject: str, roi: str) -> Image:
    """Read where a region of a simulated subject really is.

    Parameters
    ----------
    dataset : path
        A folder that `simulate_dataset` wrote.
    subject, roi : str
        Their labels, such as "01" and "FFA".

    Returns
    -------
    image
        The region's mask.

    Examples
    --------
    >>> in_ffa = planted.within(mp.true_mask("data", "01", "FFA"))  # doctest: +SKIP
    """
    return load_image(_as_written(Path(dataset) / true_mask_path(subject, roi)), shipped_meshes)


def true_amplitudes(dataset: str | PathLike[str], subject: str, task: str) -> Patterns:
    """Read the betas that a simulated subject would give without noise.

    Parameters
    ----------
    dataset : path
        A folder that `simulate_dataset` wrote.
    subject, task : str
        Their labels, such as "01" and "oneback".

    Returns
    -------
    Patterns
        One run, over the brain mask.

    Examples
    --------
    >>> planted = mp.true_amplitudes("data", "01", "oneback")  # doctest: +SKIP
    """
    path = _as_written(Path(dataset) / _amplitudes_path(subject, task))
    return read_saved_betas([path], None if path.name.endswith(".nii.gz") else shipped_meshes())


def trial_type(condition: str) -> str:
    """A condition's name in the events files, where it must not pass for a formula or a missing cell."""
    return condition if re.fullmatch(r"\w+", condition, re.ASCII) else f"condition {file_label(condition)}"


def baseline(design: PairDesign) -> str:
    """The name of the fixation blocks in the events files, which no condition has."""
    name = "fixation"
    while name in design.conditions:
        name += "_"
    return name


def _as_written(path: Path) -> Path:
    """The file of a truth image, in whichever format the dataset has."""
    gifti = (with_format(path, extension, "left") for extension in (".shape.gii", ".func.gii"))
    return next(filter(Path.exists, (with_format(path, ".dscalar.nii"), *gifti)), path)


def _amplitudes_path(subject: str, task: str) -> str:
    return f"{_TRUTH_FOLDER}/sub-{subject}/sub-{subject}_task-{task}_amplitudes.nii.gz"


def _n_runs(outline: SubjectOutline) -> int:
    return sum(len(task.sessions) for task in outline.tasks.values()) + len(outline.localizer_sessions)


def _write_descriptions(subjects: Sequence[Subject], out: Path) -> None:
    common = {
        "BIDSVersion": "1.10.0",
        "GeneratedBy": [{"Name": "mvpa-pairs", "Version": __version__, "Description": "Simulated data"}],
    }
    for folder, kind in ((out, "raw"), (out / DERIVATIVES, "derivative")):
        name = f"Simulated singles and pairs ({kind})"
        write_json({"Name": name, "DatasetType": kind} | common, folder / "dataset_description.json")
        write_text(_README, folder / "README")
    write_text(f"{CONFIG}\n{TRUTH}\n/{SET_ASIDE}\n", out / ".bidsignore")
    # As fMRIPrep does: BIDS has no name for a table of confounds yet.
    write_text("*_timeseries.tsv\n", out / DERIVATIVES / ".bidsignore")
    labels = [f"sub-{subject.outline.label}" for subject in subjects]
    write_table(pd.DataFrame({"participant_id": labels}), out / "participants.tsv")
    for task, planned in subjects[0].outline.tasks.items():
        if planned.rated:
            write_json(_RATING_SIDECAR, out / f"task-{task}_events.json")


def _write_subject(subject: Subject, out: Path, n_jobs: int = 1, progress: Progress | None = None) -> None:
    scanner, label = Scanner(subject), subject.outline.label
    brain = subject.study.grid.space.where(subject.brain)
    mask_file = nifti_gz_bytes(brain.mask_img) if isinstance(brain, VolumeSpace) else b""
    map_threads(lambda run: _write_run(run, scanner.scan(run), subject, mask_file, out), scanner.runs, n_jobs, progress)
    if subject.study.follows_paper:
        write_table(_fixations(scanner.runs), out / FIXATIONS.format(subject=label))
    for roi in subject.study.rois:
        write_image(subject.mask_img(roi), out / true_mask_path(label, roi))
    for task in subject.outline.tasks:
        amplitudes = Patterns(subject.amplitudes(task)[None], subject.study.design.conditions, brain)
        write_run_betas(amplitudes, 0, out / _amplitudes_path(label, task))


def _fixations(runs: Sequence[Run]) -> pd.DataFrame:
    tracked = [run for run in runs if run.task != LOCALIZER_TASK]
    labels = pd.DataFrame([(run.session, run.task, run.number) for run in tracked], columns=["session", "task", "run"])
    columns = {name: np.concatenate([run.fixations[name] for run in tracked]) for name in tracked[0].fixations}
    return labels.loc[labels.index.repeat([len(run.fixations["onset"]) for run in tracked])].assign(**columns)


def _write_run(run: Run, series: np.ndarray, subject: Subject, mask_file: bytes, out: Path) -> None:
    """`series` is [volume, voxel], and `mask_file` the content of the brain mask's file, which only volumes have."""
    label, timing = subject.outline.label, subject.outline.timing
    stem = f"sub-{label}/ses-{run.session}/func/sub-{label}_ses-{run.session}_task-{run.task}_run-{run.number:02}"
    grid = subject.study.grid
    derived = out / DERIVATIVES / f"{stem}_space-{grid.space_label}"
    sidecar = {"TaskName": run.task, "RepetitionTime": timing.tr_s}
    if isinstance(grid, SurfaceGrid):
        preprocessed = Path(f"{derived}_bold")
        _write_surface_series(series, subject, grid, preprocessed)
    else:
        raw, preprocessed = out / f"{stem}_bold.nii.gz", Path(f"{derived}_desc-preproc_bold.nii.gz")
        _write_volume_series(series, grid.space.where(subject.brain), timing.tr_s, preprocessed)
        _share(preprocessed, raw)
        write_json(sidecar, sidecar_of(raw))
        write_bytes(mask_file, mask := Path(f"{derived}_desc-brain_mask.nii.gz"))
        write_json({"Type": "Brain"}, sidecar_of(mask))
    preprocessing = {"SkullStripped": True, "SliceTimingCorrected": timing.start_time_s > 0}
    write_json(sidecar | preprocessing | {"StartTime": timing.start_time_s}, sidecar_of(preprocessed))
    write_table(run.confounds, out / DERIVATIVES / f"{stem}_desc-confounds_timeseries.tsv")
    rest = baseline(subject.study.design)
    kinds = [rest if name is None else trial_type(name) for name in run.events["condition"]]
    events = run.events | {"condition": np.array(kinds, object)}
    table = {"trial_type" if name == "condition" else name: values for name, values in events.items()}
    write_table(pd.DataFrame(table, copy=False), out / f"{stem}_events.tsv")


def _write_surface_series(series: np.ndarray, subject: Subject, grid: SurfaceGrid, stem: Path) -> None:
    """Zero outside the brain mask."""
    brain = grid.space.where(subject.brain)
    if grid.format == "gifti":
        write_image(brain.to_image(series.T, outside=0), stem)
        return
    axes = SeriesAxis(0, subject.outline.timing.tr_s, len(series)), brain.brain_models
    image = Cifti2Image(brain.to_frame(series.T, outside=0).T, axes)
    image.nifti_header.set_intent("ConnDenseSeries", name="ConnDenseSeries")
    write_bytes(image.to_bytes(), with_format(stem, ".dtseries.nii"))


def _write_volume_series(series: np.ndarray, brain: VolumeSpace, tr_s: float, path: Path) -> None:
    """Zero outside the brain mask."""
    header = nifti_header(brain, len(series), np.int16)
    header["qform_code"] = header["sform_code"] = xform_codes.code["mni"]
    header.set_xyzt_units("mm", "sec")
    header.set_zooms((*header.get_zooms()[:3], tr_s))
    write_volumes(header, brain, series, 0, path)


def _share(source: Path, path: Path) -> None:
    """A second name for a file, which takes no space where the file system has hard links."""
    with atomic(path) as unfinished:
        try:
            unfinished.hardlink_to(source)
        except OSError:
            shutil.copyfile(source, unfinished)
