"""The survey of a folder of betas: SPM models, or a table of images or of voxels."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

from mvpa_pairs.errors import InputError
from mvpa_pairs.io.bids.files import names_in
from mvpa_pairs.io.images.reading import SUFFIXES
from mvpa_pairs.io.tabular.cells import column_key
from mvpa_pairs.io.tabular.labelled_table import USUAL_NAMES
from mvpa_pairs.io.tabular.reader import read_table
from mvpa_pairs.study.draft.survey import MOST_SUBJECTS, Survey
from mvpa_pairs.study.loading import parse_config
from mvpa_pairs.study.sources.betas import BetaSource
from mvpa_pairs.study.sources.image_betas import ImageTableSource, SpmSource
from mvpa_pairs.study.sources.table_betas import VoxelTableSource

_TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx")
_BETA_SOURCES: dict[str, type[BetaSource]] = {"spm": SpmSource, "images": ImageTableSource, "table": VoxelTableSource}


def survey_betas(dataset: Path) -> Survey | None:
    """Of the likeliest candidate that can be read. One that is plainly betas is never passed over for a fault."""
    faults = []
    for is_plain, candidates in ((True, _spm_candidates(dataset)), *_table_candidates(dataset)):
        for key, template in candidates:
            try:
                survey = _survey_source(_BETA_SOURCES[key](dataset, parse_config({"input": {key: template}}, dataset)))
            except InputError as error:
                faults.append(error)
                continue
            passed_over = [f"Passed over: {fault.problems[0].path}: {fault.problems[0].cause}" for fault in faults]
            doubt = [] if is_plain else ["No column names an ROI or a voxel. Is each row a voxel?"]
            if doubt or passed_over:
                survey.remarks[key] = " ".join(["CHECK:", *doubt, *passed_over[:3]])
            return survey
        if faults and is_plain:
            raise faults[0]
    return None


def _survey_source(source: BetaSource) -> Survey:
    survey = Survey({source.location.key: source.location.template}, n_subjects=len(source.subjects()))
    for subject in source.subjects()[:MOST_SUBJECTS]:
        for task, paths in source.tasks(subject).items():
            by_run = defaultdict(set)
            for run, condition in source.cells(source.listing(paths[""], source.rows(subject, task, paths[""]))):
                by_run[run].add(condition)
            survey.tasks.setdefault(task, {})[subject] = list(by_run.values())
    return survey


def _spm_candidates(dataset: Path) -> Iterator[tuple[str, str]]:
    """The key of [input] with each of its paths, from the top of the folder down."""
    for depth in range(5):
        folders = [path.parent.relative_to(dataset).as_posix() for path in dataset.glob("*/" * depth + "SPM.mat")]
        for template, _ in Counter(map(_with_placeholder, sorted(folders))).most_common():
            yield "spm", template


def _table_candidates(dataset: Path) -> list[tuple[bool, list[tuple[str, str]]]]:
    """First the tables whose columns show them to be betas, then those that may be about anything."""
    plain, doubtful = [], []
    usual = [name for role in ("path", "condition", "voxel", "roi") for name in USUAL_NAMES[role]]
    for name in names_in(dataset):
        if name.lower().endswith(_TABLE_SUFFIXES) and not re.match(r"participants\.|.*events\.tsv$|[.~]", name):
            try:
                table = read_table(dataset / name, usual, only_top=True)
                paths = [path for column in USUAL_NAMES["path"] if table.find(column) for path in table.text(column)]
            except InputError:  # It is read again, to say why it was passed over.
                doubtful.append(("table", name))
                continue
            keys = set(map(column_key, table.columns))
            if any(path.lower().endswith((*SUFFIXES, ".gii", ".gii.gz")) for path in paths):
                plain.append(("images", name))
            elif keys >= set("xyz") or keys & set(map(column_key, USUAL_NAMES["voxel"] + USUAL_NAMES["roi"])):
                plain.append(("table", name))
            else:
                doubtful.append(("table", name))
    return [(True, plain), (False, doubtful)]


def _with_placeholder(folder: str) -> str:
    if found := re.search("sub-[0-9a-zA-Z+]+", folder):
        return folder.replace(found[0], "sub-{subject}")
    return re.sub(r"(?i)(?<![^/])(s|sub|subj|subject|p)(_?)\d+(?![^/])", r"\1\2{subject}", folder, count=1)
