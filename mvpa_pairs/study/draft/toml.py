"""The commented study.toml that a survey of the dataset suggests."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from os import PathLike
from pathlib import Path
from typing import Any

import tomli_w

from mvpa_pairs.design import PairDesign
from mvpa_pairs.errors import InputError
from mvpa_pairs.io.bids.folders import bids_subjects, no_preprocessed_bold
from mvpa_pairs.rois.search_regions import is_mni, is_template_mesh
from mvpa_pairs.study.config.inputs import DisplaysSection
from mvpa_pairs.study.draft.beta_survey import survey_betas
from mvpa_pairs.study.draft.bold_survey import from_dataset, survey_beside, survey_bold
from mvpa_pairs.study.draft.guessing import guess_design
from mvpa_pairs.study.draft.survey import MOST_SUBJECTS, Survey
from mvpa_pairs.study.draft.task_choice import choose_tasks, conditions_of
from mvpa_pairs.study.sources.conditions import BASELINE_NAMES, quoted_names
from mvpa_pairs.study.sources.display_design import never_alone
from mvpa_pairs.study.subjects import require_dataset

_CATEGORIES = {"faces": "faces?", "objects": "objects?", "scenes": "(scene|place|house)s?", "scrambled": "scrambled?.*"}
_ROIS = {
    "FFA": ("faces", "objects", "fusiform"),
    "PPA": ("scenes", "faces", "parahippocampal"),
    "pLOC": ("objects", "scrambled", "lateral_occipital"),
    "aLOC": ("objects", "scrambled", "fusiform"),
}
_START_TIME_REMARK = (
    "CHECK: the sidecars do not say to which time slices were corrected. fMRIPrep's default is half the TR. "
    "Write 0 if it ran with --ignore slicetiming."
)
_TOO_FEW_RUNS_REMARK = (
    "# CHECK: no subject has two conditions that are each in two runs, which the analysis needs. [tasks] can merge\n"
    "# runs that have task labels of their own, and [conditions] can merge conditions."
)
_MOST_SEARCHED_CONDITIONS = 40
_SLOW_REMARK = (
    "CHECK: the searchlight is off, as it would decode {:,} contrasts in each sphere. The rule does not need it."
)
_NO_MESH_REMARK = (
    "CHECK: no mesh was found, so the searchlight is off. To turn it on, remove this section and write under [input] "
    'mesh = { left = "lh.midthickness.surf.gii", right = "rh.midthickness.surf.gii" }'
)
_DESIGN_EXAMPLE = """\
# No singles and pairs were recognised, so all conditions are decoded. To find the rule that combines them, name them:
# [singles]
# bottle_above = { object = "bottle", position = "above" }
# glass_below = { object = "glass", position = "below" }
#
# [pairs]
# bottle_glass = ["bottle_above", "glass_below"]"""
_ROI_EXAMPLE = """\
# With no ROI, the whole brain is one. A mask's path starts from this file:
# [rois.V1]
# mask = "masks/sub-{subject}_V1.nii.gz\""""


def draft_config(dataset: str | PathLike[str], derivatives: str | PathLike[str] | None = None) -> str:
    """Draft a study.toml that works as it is.

    Parameters
    ----------
    dataset : path
        A BIDS dataset, fMRIPrep's output, or a folder with SPM models or a table of betas.
    derivatives : path, optional
        The folder of preprocessed BOLD, where it is not inside the dataset or plainly beside it.

    Returns
    -------
    str
        The text of the config. What had to be guessed is marked CHECK.

    Examples
    --------
    >>> print(mp.draft_config("bids", derivatives="/scratch/fmriprep"))  # doctest: +SKIP
    """
    require_dataset(Path(dataset))
    survey = _survey_dataset(Path(dataset), None if derivatives is None else Path(derivatives))
    tasks, localizer = choose_tasks(survey)
    conditions = conditions_of(survey, tasks)
    displays = survey.displays.get(tasks[0])
    lone_subjects, rare = _too_rare(survey, tasks)
    baseline = sorted({*filter(BASELINE_NAMES.fullmatch, conditions), *(survey.placeholders if displays else ())})
    n_scanned = sum(len(survey.tasks[task]) for task in tasks)
    if leaves_nothing := len(lone_subjects) == n_scanned or (rare and len({*conditions} - {*baseline, *rare}) < 2):
        lone_subjects, rare = [], set()
    design = guess_design(_seen_by_all(survey, tasks) - {*baseline, *rare})
    if not any(map(BASELINE_NAMES.fullmatch, conditions)):
        baseline += sorted(
            survey.framing.get(tasks[0], set()).intersection(conditions) - {*design.conditions, *baseline}
        )
    lacking = never_alone({display for task in tasks for display in survey.shown.get(task, [])})
    sections = [
        _introduction(survey, [name for name in conditions if name not in baseline]),
        _input(survey, tasks, localizer, baseline),
        _merged_tasks(survey, tasks),
        [_TOO_FEW_RUNS_REMARK] if leaves_nothing else [],
        _exclude(lone_subjects, sorted(rare - set(baseline)), sorted(lacking)),
        _glm(survey, tasks[0]),
        _displays(displays, survey.unread_cues) if displays else _design(design, {*conditions} - {*baseline, *rare}),
        _rois(survey, localizer),
        _searchlight(survey, len(set(conditions) - set(baseline)) if displays else len(design.conditions)),
    ]
    return "\n\n".join(text for section in sections if (text := "\n".join(section))) + "\n"


def _survey_dataset(dataset: Path, derivatives: Path | None) -> Survey:
    """Of the first subjects with preprocessed BOLD, or else of the first SPM folders or table that can be read."""
    named = None if derivatives is None else from_dataset(derivatives, dataset)
    if survey := survey_bold(dataset, named) or (None if named else survey_beside(dataset) or survey_betas(dataset)):
        return survey
    if named or bids_subjects(dataset, None):
        raise no_preprocessed_bold(dataset, named)
    raise InputError(
        "There is no preprocessed BOLD here, no SPM first-level folder, and no table of betas.",
        path=dataset,
        fix="Name the top of a BIDS dataset that has fMRIPrep's output in derivatives/, or a folder with betas.",
    )


def _seen_by_all(survey: Survey, tasks: list[str]) -> set[str]:
    seen: dict[str, set[str]] = defaultdict(set)
    for task in tasks:
        for subject, runs in survey.tasks[task].items():
            seen[subject].update(*runs)
    return set.intersection(*seen.values())


def _too_rare(survey: Survey, tasks: list[str]) -> tuple[list[str], set[str]]:
    """The tasks that a subject has only one run of, and the conditions that a subject has in only one run."""
    lone, rare = [], set()
    for task in tasks:
        for subject, runs in survey.tasks[task].items():
            if len(runs) > 1:
                rare |= {name for name, n in Counter(name for run in runs for name in run).items() if n < 2}
            elif survey.first_runs:
                lone.append(f"sub-{subject}_task-{task}")
    return lone, rare


def _introduction(survey: Survey, conditions: list[str]) -> Iterator[str]:
    sample = f"the first {MOST_SUBJECTS} of " if survey.n_subjects > MOST_SUBJECTS else ""
    yield _comment(f"Drafted from {sample}{survey.n_subjects} subject(s). Read the lines marked CHECK, then run:")
    yield "#   mvpa-pairs check DATASET --config study.toml"
    yield _comment(f"The conditions are {quoted_names(conditions)}.")


def _input(survey: Survey, tasks: list[str], localizer: str | None, baseline: list[str]) -> Iterator[str]:
    yield "[input]"
    if survey.first_runs or survey.merged or len(survey.tasks) > 1:
        unused = (task for task in survey.tasks if task not in (*tasks, localizer))
        others = ", ".join(part for task in unused for part in survey.merged.get(task, [task]))
        yield _line("task", tasks if tasks[1:] else tasks[0], f"There is also {others}." if others else "")
    for key, value in survey.input.items():
        yield _line(key, value, survey.remarks.get(key, ""))
    if survey.first_runs:
        column = survey.condition_columns[tasks[0]]
        guessed = "" if column == "trial_type" else "CHECK: the column that names the conditions. "
        if tasks[0] not in survey.displays:
            yield _line("condition_column", column, guessed + survey.remarks.get("condition_column", ""))
        yield _line("baseline", baseline, "CHECK: events that are left unmodelled. Responses are measured from them.")
        if start_s := survey.unstated_start_time(filter(None, [*tasks, localizer])):
            yield _line("start_time_s", start_s, _START_TIME_REMARK)
    elif baseline:
        yield _line("baseline", baseline, "CHECK: its beta is subtracted from the others.")


def _merged_tasks(survey: Survey, tasks: list[str]) -> Iterator[str]:
    if merged := [task for task in tasks if task in survey.merged]:
        yield "[tasks]"
        yield from (_line(_key(task), survey.merged[task], survey.remarks[f"tasks.{task}"]) for task in merged)


def _exclude(runs: list[str], rare: list[str], lacking: list[str]) -> Iterator[str]:
    if runs or rare or lacking:
        yield "[exclude]"
    if runs:
        yield _line("runs", runs, "CHECK: these subjects have only one run of the task.")
    if rare or lacking:
        reasons = {"in only one run of some subject": rare, "with a part that is never alone": lacking}
        remark = f"CHECK: {', or '.join(filter(reasons.get, reasons))}. [conditions] can merge them."
        yield _line("conditions", sorted({*rare, *lacking}), remark)


def _glm(survey: Survey, task: str) -> Iterator[str]:
    if survey.first_runs:
        yield "[glm]"
        yield _line("smoothing_fwhm_mm", 0)
        if survey.has_motion(task):
            yield _line("confounds", "motion", 'Or "none", or a list of columns.')
        else:
            yield _line("confounds", "none", "CHECK: no table of motion parameters was found.")


def _displays(section: DisplaysSection, unread_cues: list[str]) -> Iterator[str]:
    yield "# CHECK: these columns seem to name the objects of each display. They give the singles and pairs."
    yield "[displays]"
    yield _line("positions", section.positions)
    if section.single_fills_all:
        yield _line("single_fills_all", True, "CHECK: a row with one object in every column is taken for a single.")
    if section.attended:
        yield _line("attended", section.attended, "CHECK: the column that names the cued position or object.")
    if section.cues:
        yield _line("cues", section.cues, "CHECK: what the values of that column stand for.")
    if unread_cues and not section.attended:
        yield _comment(f"CHECK: if {quoted_names(unread_cues)} holds a cue, name it and say what its codes mean:")
        yield _comment(_line("attended", unread_cues[0]))
        yield _comment(_line("cues", {position: code for code, position in enumerate(section.positions, 1)}))


def _design(design: PairDesign, conditions: set[str]) -> Iterator[str]:
    if not design.pairs:
        yield _DESIGN_EXAMPLE
        return
    yield "# CHECK: singles and pairs are guessed from their names."
    if design.singles:
        yield "[singles]"
        for name, single in design.singles.items():
            yield f"{_key(name)} = {{ object = {_value(single.object)}, position = {_value(single.position)} }}"
        yield ""
    yield "[pairs]"
    yield from (f"{_key(name)} = {_value(list(parts))}" for name, parts in design.pairs.items())
    if others := sorted(conditions.difference(design.conditions)):
        yield _comment(f"CHECK: {len(others)} more condition(s) are NOT analysed. Add any that are pairs here:")
        yield _comment(quoted_names(others))


def _rois(survey: Survey, localizer: str | None) -> Iterator[str]:
    if "table" in survey.input:
        return
    label = survey.first_runs[localizer].bold.entities.get("space") if localizer else None
    in_mni = is_mni(label) or (is_template_mesh(label) and not (survey.lacks_mesh or survey.has_own_mesh))
    rois = _standard_rois(conditions_of(survey, [localizer])) if localizer and in_mni else {}
    everyone = {subject for by_subject in survey.tasks.values() for subject in by_subject}
    if localizer and rois and everyone == set(survey.tasks[localizer]):
        column = survey.condition_columns[localizer]
        yield from ("[localizer]", _line("task", localizer), _line("condition_column", column), _line("p", 0.0001))
        for name, keys in rois.items():
            yield from ("", f"[rois.{name}]", *(_line(key, value) for key, value in keys.items()))
        return
    yield _ROI_EXAMPLE
    if localizer:
        names = conditions_of(survey, [localizer])
        yield _comment(f"Or use the localizer, which has {quoted_names(names)}:")
        lines = ["[localizer]", _line("task", localizer), "[rois.selective]", _line("contrast", " - ".join(names[:2]))]
        yield from map(_comment, lines)


def _searchlight(survey: Survey, n_conditions: int) -> list[str]:
    is_slow = n_conditions > _MOST_SEARCHED_CONDITIONS and "table" not in survey.input
    remark = _NO_MESH_REMARK if survey.lacks_mesh else _SLOW_REMARK.format(math.comb(n_conditions, 2))
    return ["[searchlight]", _line("rois", [], remark)] if survey.lacks_mesh or is_slow else []


def _standard_rois(conditions: list[str]) -> dict[str, dict[str, Any]]:
    """Those whose categories the localizer has."""
    names = {
        category: found[0]
        for category, pattern in _CATEGORIES.items()
        if len(found := [name for name in conditions if re.fullmatch(pattern, name, re.I)]) == 1
    }
    rois: dict[str, dict[str, Any]] = {
        roi: {"contrast": f"{names[more]} - {names[less]}", "within": region}
        for roi, (more, less, region) in _ROIS.items()
        if more in names and less in names
    }
    if "pLOC" in rois:
        for part in ("pLOC", "aLOC") if "FFA" in rois else ():
            rois[part]["exclude"] = [rois["FFA"]["contrast"]]
        rois["LOC"] = {"union": ["pLOC", "aLOC"]}
    return rois


def _line(key: str, value: Any, remark: str = "") -> str:
    return f"{key} = {_value(value)}" + (f"  {_comment(remark)}" if remark else "")


def _comment(text: str) -> str:
    """A name from a file may hold control characters, which TOML forbids even here."""
    return "# " + re.sub(r"[\x00-\x1f\x7f]", " ", text).strip()


def _key(name: str) -> str:
    return tomli_w.dumps({name: 0}).removesuffix(" = 0\n")


def _value(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_value, value))}]"
    if isinstance(value, dict):
        return f"{{ {', '.join(_line(_key(name), each) for name, each in value.items())} }}"
    return tomli_w.dumps({"key": value}).removeprefix("key = ").removesuffix("\n")
