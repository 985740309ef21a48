"""Where a study keeps its raw and its preprocessed data, in each of the ways that fMRIPrep's output is laid out."""

import os
from contextlib import suppress
from pathlib import Path

from mvpa_pairs.errors import InputError, did_you_mean
from mvpa_pairs.io.bids.files import IMAGE, TSV, SubjectFiles, description_of, labels_in, names_in
from mvpa_pairs.io.files_read import user_path

_RAW_NAMES = ("rawdata", "raw", "bids", "BIDS", "sourcedata")


def pipeline_folders(dataset: Path, derivatives: str | None) -> list[Path]:
    """The folders that may hold preprocessed subjects."""
    top = dataset / "derivatives"
    found = _subfolders(top)
    if derivatives is None:
        # fMRIPrep before version 21 made a folder of its own inside the one that it was given.
        return [dataset, top, *found, *(folder / "fmriprep" for folder in (dataset, *found))]
    folder = user_path(dataset, derivatives)
    if not folder.is_dir():
        hint = did_you_mean(derivatives, [f"derivatives/{path.name}" for path in found])
        hint = f" Did you mean 'derivatives/{derivatives}'?" if (top / derivatives).is_dir() else hint
        cause = f"[input] derivatives names a folder that does not exist.{hint}"
        raise InputError(cause, path=folder, fix="Give it relative to the dataset, or in full.")
    return [folder, folder / "fmriprep"]


def pipelines_with_bold(dataset: Path, subject: str, derivatives: str | None) -> list[SubjectFiles]:
    folders = [folder for folder in pipeline_folders(dataset, derivatives) if (folder / f"sub-{subject}").is_dir()]
    pipelines = [files for folder in folders if (files := SubjectFiles(folder, subject)).all("bold", IMAGE)]
    if derivatives is not None:
        return pipelines[:1]
    # The dataset's own BOLD is raw, unless its names say otherwise.
    pipelines = [files for files in pipelines if files.root != dataset or _has_preprocessed(files)]
    # Surfaces alone, beside a folder with volumes, were most likely made from those by another program.
    return [files for files in pipelines if not all(file.is_surface for file in files.all("bold", IMAGE))] or pipelines


def bids_subjects(dataset: Path, derivatives: str | None) -> list[str]:
    """Those with a raw folder, and those that have only preprocessed data."""
    raw = set(labels_in(dataset, "sub"))
    for folder in _raw_folders(dataset) if not raw or _is_derivative(dataset) else []:
        raw |= {label for label in set(labels_in(folder, "sub")) - raw if _has_events(SubjectFiles(folder, label))}
    others = {label for folder in pipeline_folders(dataset, derivatives) for label in labels_in(folder, "sub")} - raw
    return sorted(raw | {label for label in others if pipelines_with_bold(dataset, label, derivatives)})


def has_bids_subject(dataset: Path, subject: str, derivatives: str | None) -> bool:
    """Whether `bids_subjects` would list the subject, or its folder is among the derivatives."""
    folders = [dataset, *pipeline_folders(dataset, derivatives)]
    return any((folder / f"sub-{subject}").is_dir() for folder in folders) or _has_events(raw_files(dataset, subject))


def raw_files(dataset: Path, subject: str) -> SubjectFiles:
    """The subject's raw files: the dataset's own, unless it is fMRIPrep's output or only holds the two."""
    own = SubjectFiles(dataset, subject)
    if labels_in(dataset, "sub") and not _is_derivative(dataset) and not _has_preprocessed(own):
        return own
    folders = {folder.resolve(): folder for folder in _raw_folders(dataset) if (folder / f"sub-{subject}").is_dir()}
    found = [files for folder in folders.values() if _has_events(files := SubjectFiles(folder, subject))]
    if len(found) > 1:
        cause = f"Both {found[0].root} and {found[1].root} could be the raw dataset."
        raise InputError(cause, path=dataset, fix="Name the raw one as DATASET, and this one in [input] derivatives.")
    return found[0] if found else own


def raw_top_file(dataset: Path, name: str) -> Path:
    """A file at the top of the dataset, such as participants.tsv, or else at the top of its raw data."""
    if os.path.lexists(dataset / name):
        return dataset / name
    found = {folder.resolve(): folder / name for folder in _raw_folders(dataset) if os.path.lexists(folder / name)}
    if len(found) > 1:
        cause = f"Both {' and '.join(map(str, found.values()))} could be meant."
        raise InputError(cause, path=dataset, fix=f"Copy the right {name} into this folder.")
    return next(iter(found.values()), dataset / name)


def outputs_beside(dataset: Path) -> list[str]:
    """The folders next to a raw dataset that may hold its preprocessed data, relative to it."""
    parent, found = dataset.resolve().parent, []
    with suppress(InputError):  # On a shared disk, the neighbours may be closed to us.
        for folder in _subfolders(parent):
            if folder.name == "derivatives":
                found += [folder, *_subfolders(folder)]
            elif "fmriprep" in folder.name.casefold() or os.path.isdir(folder / "fmriprep"):  # noqa: PTH112
                found.append(folder)
    return [f"../{folder.relative_to(parent).as_posix()}" for folder in found if folder != dataset.resolve()]


def no_preprocessed_bold(dataset: Path, derivatives: str | None) -> InputError:
    """The error for a study with no preprocessed time series, with the likeliest reason."""
    for folder in pipeline_folders(dataset, derivatives):
        if any(SubjectFiles(folder, label).all("boldref", IMAGE) for label in labels_in(folder, "sub")[:3]):
            return InputError(
                "There are reference images here, but no preprocessed BOLD, as after --level minimal or resampling.",
                path=folder,
                fix="Run fMRIPrep again with --level full. Its --derivatives option reuses what is here.",
            )
    return InputError(
        "There is no preprocessed BOLD here.",
        path=user_path(dataset, derivatives or ""),
        fix="Run fMRIPrep into derivatives/, or say where its output is: with --derivatives FOLDER for init, "
        'and else as in [input] derivatives = "../fmriprep".',
    )


def _raw_folders(dataset: Path) -> list[Path]:
    """Where the raw data may be, if not in `dataset` itself: inside it, around it, or where its description says."""
    inside = [*(dataset / name for name in _RAW_NAMES), *_subfolders(dataset / "sourcedata")]
    around = [
        folder.parent for folder in (dataset.resolve(), *dataset.resolve().parents[:2]) if folder.name == "derivatives"
    ]
    links = description_of(dataset).get("DatasetLinks")
    link = links.get("raw") if isinstance(links, dict) else None
    linked = [dataset / link.removeprefix("file://")] if isinstance(link, str) else []
    # The link is often a path inside a container, or to the copy that the dataset was made from.
    near = [folder for folder in (*inside, *around) if labels_in(folder, "sub") and not _is_derivative(folder)]
    return [folder for folder in near if folder.name != "freesurfer"] or linked


def _is_derivative(folder: Path) -> bool:
    description = description_of(folder)
    return description.get("DatasetType") == "derivative" or "PipelineDescription" in description


def _has_preprocessed(files: SubjectFiles) -> bool:
    return any(image.entities.get("desc") == "preproc" or image.is_surface for image in files.all("bold", IMAGE))


def _has_events(files: SubjectFiles) -> bool:
    return bool(files.all("events", TSV))


def _subfolders(top: Path) -> list[Path]:
    return [top / name for name in names_in(top) if not name.startswith((".", "sub-")) and (top / name).is_dir()]
