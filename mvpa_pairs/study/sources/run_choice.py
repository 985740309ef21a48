"""Which of a subject's preprocessed images are its runs."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from mvpa_pairs.errors import InputError, Problems
from mvpa_pairs.io.bids.files import BidsFile
from mvpa_pairs.io.bids.runs import NO_LABEL, BidsSubject, BoldRun, is_aligned, labels_of, matching, open_choices
from mvpa_pairs.io.ledger import file_digest
from mvpa_pairs.io.run_names import RunName
from mvpa_pairs.limits import MAX_RUNS, refuse_over
from mvpa_pairs.rois.search_regions import is_mni
from mvpa_pairs.study.config.inputs import ExcludeSection, config_key
from mvpa_pairs.study.config.study import StudyConfig
from mvpa_pairs.study.plan import SubjectPlan
from mvpa_pairs.study.sources.session_choice import is_in_sessions


def choose_runs(files: BidsSubject, config: StudyConfig) -> dict[str, list[BoldRun]]:
    """One image for each run that is not excluded, by task. Goes by file names alone."""
    problems = Problems()
    chosen: dict[tuple[str, RunName], list[BidsFile]] = {}
    for task in config.all_tasks:
        variants = files.variants(config.parts_of(task))
        kept = [run for run in variants if _is_wanted(config, files.subject, task, run)]
        refuse_over(MAX_RUNS, len(kept), "runs", path=files.home, fix="Leave some out with [exclude] runs.")
        for run in kept:
            with problems.collect():
                chosen[task, run] = matching(variants[run], config.input.choices)
    problems.raise_if_any()
    if undecided := open_choices(list(chosen.values())):
        options = "; ".join(f"{entity}: {', '.join(labels)}" for entity, labels in undecided.items())
        lines = [f'{config_key(key)} = "{best_label(files.images, key, labels)}"' for key, labels in undecided.items()]
        cause = f"The runs come in several variants ({options})."
        raise InputError(cause, path=files.home.parent, fix=f"Choose under [input], as in {' and '.join(lines)}.")
    refuse_unaligned(files, [image for images in chosen.values() for image in images])
    runs: dict[str, list[BoldRun]] = defaultdict(list)
    for (task, name), images in chosen.items():
        runs[task] += [files.run(name, image) for image in images]
    for of_task in runs.values():
        _refuse_versions_of_one_scan(of_task)
        _refuse_mixed_processing(of_task)
    return {task: of_task for task, of_task in runs.items() if of_task}


def best_label(images: Sequence[BidsFile], entity: str, labels: Sequence[str]) -> str:
    """The variant to suggest: aligned across runs, a volume, one that every run has, and in a template."""

    def merit(label: str) -> tuple[int, ...]:
        ours = [image for image in images if image.entities.get(entity, NO_LABEL) == label]
        n_runs = len({(each.entities["sub"], each.entities.get("task"), RunName.of(each.entities)) for each in ours})
        # Combined echoes have no echo label, and the built-in search regions need MNI space.
        is_usable = is_aligned(images, label) if entity == "space" else label != "phase"
        is_volume, is_combined = not any(each.is_surface for each in ours), entity == "echo" and label == NO_LABEL
        return is_usable, is_volume, is_combined, n_runs, is_mni(label), label.startswith(("fsaverage", "fsLR"))

    return max(labels, key=merit)


def note_unused_runs(
    plan: SubjectPlan, files: BidsSubject, task: str, runs: list[BoldRun], config: StudyConfig
) -> None:
    """Name the runs of the task that were scanned, but are not among the chosen `runs`."""
    used = {run.name for run in runs}
    unused = [
        name.label
        for name in files.scanned_runs(config.parts_of(task))
        if name not in used and _is_wanted(config, plan.subject, task, name)
    ]
    if unused:
        plan.note(task, "runs", f"Left out, as they have no preprocessed BOLD of the chosen kind: {', '.join(unused)}.")


def _refuse_mixed_processing(runs: list[BoldRun]) -> None:
    """A run that has only its smoothed or denoised copy must not stand in among plain ones."""
    descriptions = Counter(run.bold.entities.get("desc", NO_LABEL) for run in runs)
    if len(descriptions) > 1:
        odd = min(runs, key=lambda run: descriptions[run.bold.entities.get("desc", NO_LABEL)])
        raise InputError(
            f"The runs of this task were processed differently (desc: {', '.join(sorted(descriptions))}).",
            path=odd.bold.path,
            fix="Give every run the same kind of image, or leave this one out with [exclude] runs.",
        )


def _refuse_versions_of_one_scan(runs: list[BoldRun]) -> None:
    """Some labs mark a scan's reconstructions with acq. As two runs, one scan would be in training and in test."""
    by_events: dict[tuple[Path | None, RunName], BoldRun] = {}
    for run in runs:
        first = by_events.setdefault((run.events, replace(run.name, acq="")), run)
        if first is not run and run.events and run.name.run and "_run-" in run.events.name:
            raise InputError(
                "Two acquisitions share this run's events, so they may be one scan in two versions.",
                path=run.events,
                fix=f'If they are, choose one under [input], as in entities.acq = "{first.name.acq or NO_LABEL}". '
                "If not, give each its own events file.",
            )


def refuse_unaligned(files: BidsSubject, images: list[BidsFile]) -> None:
    """A voxel must be the same place in every run, and runs on one grid need not be in register."""
    if len(images) < 2 or is_aligned(images, images[0].entities.get("space", NO_LABEL)) or not files.by_fmriprep:
        return
    others = [space for space in labels_of(files.images, "space") if is_aligned(images, space)]
    raise InputError(
        "fMRIPrep leaves these images in the space of their own run or session, so they are not aligned across runs.",
        path=images[0].path,
        fix=f'Under [input], write space = "{best_label(files.images, "space", others)}", and choose no echo.'
        if others
        else "Run fMRIPrep with --output-spaces T1w, or with a template.",
    )


def check_same_preprocessing(dataset: Path, config: StudyConfig, subjects: list[str]) -> None:
    """Each subject may have only one pipeline and one space, and yet another than the others."""
    if len(subjects) < 2 or (config.input.derivatives and config.input.space):
        return
    first_with: dict[str, str] = {}
    for subject in subjects:
        with suppress(InputError):  # The subject's own plan reports it.
            files = BidsSubject(dataset, subject, config.input.derivatives)
            for runs in choose_runs(files, config).values():
                space = runs[0].bold.entities.get("space", NO_LABEL)
                first_with.setdefault(f"space {space} in {files.home.parent}", subject)
    if len(first_with) > 1:
        cause = "; ".join(f"sub-{subject} has {source}" for source, subject in first_with.items())
        raise InputError(
            f"The subjects were preprocessed differently: {cause}.", fix="Set [input] derivatives and space."
        )


def _is_wanted(config: StudyConfig, subject: str, task: str, run: RunName) -> bool:
    return is_in_sessions(config, task, run) and not is_excluded(config.exclude, subject, task, run)


def is_excluded(exclude: ExcludeSection, subject: str, task: str, run: RunName) -> bool:
    return any(_covers(rule, subject, task, run) for rule in exclude.run_entities.values())


def report_exclusions(
    plan: SubjectPlan, exclude: ExcludeSection, runs_by_task: Mapping[str, Iterable[RunName]], used: Iterable[str]
) -> None:
    """Note the excluded runs of the `used` tasks. A mistyped entry would keep a bad run in, so it is an error."""
    runs = [(task, run) for task in sorted(runs_by_task) for run in sorted(runs_by_task[task])]
    for task in used:
        if labels := [run.label for of, run in runs if of == task and is_excluded(exclude, plan.subject, task, run)]:
            plan.note(task, "runs", f"Left out by [exclude] runs: {', '.join(labels)}.")
    for entry in exclude.runs_of(plan.subject):
        rule = exclude.run_entities[entry]
        if not any(_covers(rule, plan.subject, *run) for run in runs):
            known = ", ".join(dict.fromkeys(replace(run, task=run.task or task).label for task, run in runs))
            fix = f"Correct it, or remove it. The runs of sub-{plan.subject} are {known:.600}"
            error = InputError(f"[exclude] runs has {entry!r}, which matches no run.", fix=fix)
            if "sub" in rule:
                plan.problems.add(error)
            else:
                plan.unmatched[f"run {entry}"] = error


def _covers(rule: Mapping[str, str], subject: str, task: str, run: RunName) -> bool:
    """A run of merged tasks goes by either task's name."""
    return rule.items() <= {("sub", subject), ("task", task), *run.entities.items()}


def file_fingerprints(paths: Sequence[Path]) -> list[tuple[Path, str]]:
    """The hashes of those files that may be copies, as their size and their middle are another's too."""
    alike: dict[tuple[int, bytes], list[Path]] = defaultdict(list)
    for path in paths:
        with path.open("rb") as file:
            file.seek((size := path.stat().st_size) // 2)
            alike[size, file.read(4096)].append(path)
    return [(path, file_digest(path)) for some in alike.values() if len(some) > 1 for path in some]
