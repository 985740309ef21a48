"""A subject's runs in a BIDS dataset: preprocessed BOLD, with the events, confounds and mask that go with it."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from mvpa_pairs.errors import InputError
from mvpa_pairs.io.bids.files import IMAGE, SIDECAR, TSV, BidsFile, generators
from mvpa_pairs.io.bids.folders import pipelines_with_bold, raw_files
from mvpa_pairs.io.run_names import RUN_ENTITIES, RunName, briefly, canonical

NO_LABEL = "none"
"""Chooses the files that lack an entity: space = "none" is the scanner's own space."""

# These must be the same in all of a subject's runs. The others may differ from run to run.
GRID_ENTITIES = ("space", "cohort", "res", "den")
# fMRIPrep's names for the space of one run's own reference image.
_RUN_SPACES = (NO_LABEL, "run", "orig", "boldref", "func", "sbref")


@dataclass(frozen=True)
class BoldRun:
    name: RunName
    bold: BidsFile
    raw_sidecars: list[Path]
    sidecars: list[Path]
    events: Path | None
    events_sidecars: list[Path]
    confounds: Path | None
    brain_mask: Path | None


class BidsSubject:
    """One subject's raw and preprocessed files. `derivatives` is relative to the dataset, or None to find it."""

    def __init__(self, dataset: Path, subject: str, derivatives: str | None = None) -> None:
        self.subject = subject
        self.raw = raw_files(dataset, subject)
        pipelines = pipelines_with_bold(dataset, subject, derivatives)
        if len(pipelines) > 1:
            names = [files.root.relative_to(dataset).as_posix() for files in pipelines]
            cause = f"Several folders hold preprocessed BOLD: {', '.join(names)}."
            raise InputError(cause, path=dataset, fix=f'Choose one under [input], as in derivatives = "{names[0]}".')
        self.preprocessed = pipelines[0] if pipelines else None
        self.home = (self.preprocessed or self.raw).root / f"sub-{subject}"
        self.images = self.preprocessed.all("bold", IMAGE) if self.preprocessed else []

    @property
    def tasks(self) -> list[str]:
        return sorted({image.entities["task"] for image in self.images if "task" in image.entities})

    @cached_property
    def by_fmriprep(self) -> bool:
        if self.preprocessed is None:
            return False
        makers = generators(self.preprocessed.root) or [self.preprocessed.root.name.casefold()]
        return any("fmriprep" in maker for maker in makers) or any("_bold_" in i.path.name for i in self.images)

    def variants(self, tasks: Sequence[str]) -> dict[RunName, list[BidsFile]]:
        """Every preprocessed image of each run of a task, or of several merged ones, in the order of the runs."""
        by_run = defaultdict(list)
        for image in self.images:
            if image.entities.get("task") in tasks:
                by_run[self._name(image, tasks)].append(image)
        return {name: by_run[name] for name in briefly(sorted(by_run))}

    def scanned_runs(self, tasks: Sequence[str]) -> list[RunName]:
        """The runs of these tasks, preprocessed or not."""
        events = (file for file in self.raw.all("events", TSV) if "run" in file.entities)
        raw = [file for file in (*self.raw.all("bold", IMAGE), *events) if file.depth == 3]
        names = set(self.variants(tasks))
        for name in sorted({self._name(file, tasks) for file in raw if file.entities.get("task") in tasks}):
            if not any(name.is_part_of(other) for other in names):
                names.add(name)
        return briefly(sorted(names))

    def _name(self, file: BidsFile, tasks: Sequence[str]) -> RunName:
        chunk = canonical("chunk", file.entities.get("chunk", "")) if self._chunks_are_runs else ""
        return replace(RunName.of(file.entities), task=file.entities["task"] if len(tasks) > 1 else "", chunk=chunk)

    @cached_property
    def _chunks_are_runs(self) -> bool:
        """Chunks that share their events are fields of view of one scan, and to count each would count it twice."""
        return any("chunk" in file.entities for file in self.raw.all("events", TSV))

    def run(self, name: RunName, bold: BidsFile) -> BoldRun:
        assert self.preprocessed is not None
        ours, entities = self.preprocessed, bold.entities
        # The combined echoes have no echo entity, but the raw files that describe them do.
        raw_sidecars = self.raw.inherited("bold", SIDECAR, entities, ignoring=("echo", "part"))
        events = self.raw.inherited("events", TSV, entities) or ours.inherited("events", TSV, entities)
        masks = ours.inherited("mask", IMAGE, entities | {"desc": "brain"})
        masks = [mask for mask in masks if mask.entities.get("space") == entities.get("space")]
        confounds = [file for file in ours.inherited("confounds", TSV, entities) if _is_of_run(file, bold)]
        return BoldRun(
            name=name,
            bold=bold,
            raw_sidecars=[file.path for file in raw_sidecars],
            sidecars=[file.path for file in ours.inherited("bold", SIDECAR, entities)],
            events=_nearest(events),
            events_sidecars=[
                f.path for files in (ours, self.raw) for f in files.inherited("events", SIDECAR, entities)
            ],
            confounds=_nearest(confounds),
            brain_mask=masks[-1].path if masks and not bold.is_surface else None,
        )


def labels_of(images: Sequence[BidsFile], entity: str) -> list[str]:
    return sorted({image.entities.get(entity, NO_LABEL) for image in images})


def matching(images: Sequence[BidsFile], choices: Mapping[str, str]) -> list[BidsFile]:
    """The images of one run that have the chosen labels. An entity that none of them has is no obstacle."""
    left = list(images)
    for entity in sorted(choices, key=lambda entity: entity != "space"):
        if entity == "space" or labels_of(left, entity) not in ([NO_LABEL], []):
            chosen = canonical(entity, choices[entity])
            kept = [image for image in left if canonical(entity, image.entities.get(entity, NO_LABEL)) == chosen]
            if not kept and entity in (*GRID_ENTITIES, "desc"):
                cause = f"This run has no {entity}-{choices[entity]}, only {', '.join(labels_of(left, entity))}."
                fix = "Choose one of these under [input], or leave the run out with [exclude] runs."
                raise InputError(cause, path=left[0].path, fix=fix)
            left = kept
    # Beside its plain output, fMRIPrep may write smoothed and denoised copies. Users unpack copies for SPM.
    left = [image for image in left if image.entities.get("desc") == "preproc"] or left
    # Where there are volumes too, surfaces are analysed only if their space is chosen.
    left = [image for image in left if not image.is_surface] or left
    paths = {image.path for image in left}
    left = [image for image in left if image.path.with_name(f"{image.path.name}.gz") not in paths]
    if len(left) > 1 and not open_choices([left]):
        cause = f"It and {left[1].path} are both {RunName.of(left[0].entities).label}."
        raise InputError(cause, path=left[0].path, fix="Remove or rename one of them.")
    return left


def open_choices(runs: Sequence[Sequence[BidsFile]]) -> dict[str, list[str]]:
    """The entities that tell the images of a run apart, and those that set the grid and differ between `runs`."""
    images = [image for variants in runs for image in variants]
    found = {entity: labels for entity in GRID_ENTITIES if len(labels := labels_of(images, entity)) > 1}
    for variants in runs:
        for entity in sorted({key for image in variants for key in image.entities} - {"run", *GRID_ENTITIES}):
            if len(labels := labels_of(variants, entity)) > 1:
                found[entity] = sorted({*labels, *found.get(entity, [])})
    return found


def is_aligned(images: Sequence[BidsFile], space: str) -> bool:
    """Whether fMRIPrep brings these images' runs into register with each other when it writes them in `space`."""
    return space not in _RUN_SPACES and (space != "session" or len(labels_of(images, "ses")) == 1)


def _is_of_run(file: BidsFile, bold: BidsFile) -> bool:
    return all((key in file.entities) == (key in bold.entities) for key in set(RUN_ENTITIES) - {"chunk"})


def _nearest(files: list[BidsFile]) -> Path | None:
    if not files:
        return None
    *others, nearest = files
    if others and (others[-1].depth, len(others[-1].entities)) == (nearest.depth, len(nearest.entities)):
        cause = f"It and {others[-1].path.name} describe the same run."
        raise InputError(cause, path=nearest.path, fix="Remove one of them.")
    return nearest.path
