"""How far the rule depends on any one subject, and on the size of the ROI."""

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import pandas as pd

from mvpa_pairs.combination.corrected import terms
from mvpa_pairs.combination.corrected.moments import measure_moments, pairs_shown
from mvpa_pairs.combination.corrected.pooling import Pooled, pool
from mvpa_pairs.combination.corrected.pseudo_values import Estimate
from mvpa_pairs.combination.corrected.rule_fit import RuleFit
from mvpa_pairs.combination.corrected.verdict import judge
from mvpa_pairs.compute import map_processes, workers_for
from mvpa_pairs.design import PairDesign
from mvpa_pairs.io.results.working_files import packed_moments
from mvpa_pairs.patterns import Patterns
from mvpa_pairs.study.analyses.contract import Analysis
from mvpa_pairs.study.analyses.group_steps import Group, GroupStep
from mvpa_pairs.study.analyses.roi_steps import Roi, RoiStep
from mvpa_pairs.study.analyses.rule import MOMENTS, OF_FIT, RULE, Cell, groups_of, saved_fits
from mvpa_pairs.tables import IN_ROI, ResultTable

SHARES = ResultTable("shares", ("subject", *OF_FIT), ("share",))
LEFT_OUT = ResultTable("leave_one_out", ("subject", *OF_FIT, "term"), RULE.values, ("verdict",))
ROI_SIZES = ResultTable("resized_rois", (*IN_ROI, "size"), ("n_voxels",))
BY_SIZE = ResultTable("rule_by_size", (*OF_FIT, "size", "term"), (*RULE.values, "n"), ("verdict",))

FEWEST_SUBJECTS = 3
MOST_ROIS = 24
MOST_LEFT_OUT = 60
"""The time grows with the square of the subjects. Past this many, only those with extreme pseudo-values are tried."""

_EXTREMES_A_SIDE = 5
_RESIZED = "resized_moments_{}"


def _in_roi(roi: Roi) -> None:
    for size, patterns in roi.resized.items() if roi.design.pairs else ():
        roi.run(f"weights in {size} voxels", _measure, patterns, size, roi.config.design, roi.config.input.noise_free)


def _measure(step: RoiStep, patterns: Patterns, size: int, design: PairDesign, noise_free: bool) -> None:
    if pairs_shown(patterns, design):
        moments = measure_moments(patterns, design, noise_free=noise_free)
        step.save_file(packed_moments(moments), _RESIZED.format(size), ".bin")
        step.add(ROI_SIZES, [{"size": str(size), "n_voxels": patterns.n_voxels}])


def _in_group(group: Group) -> None:
    config, groups, cells = group.config, groups_of(group), list(group.files(MOMENTS))
    chosen = group.rois_by_interest[:MOST_ROIS]
    if tried := [(where, paths) for where, paths in cells if where["roi"] in chosen and len(paths) >= FEWEST_SUBJECTS]:
        group.run("leaving one out", {}, _leave_out, tried, config.design, groups)
    for size in sorted({size for roi in config.rois.values() for size in roi.sizes[1:]}):
        for where, paths in group.files(_RESIZED.format(size)):
            group.run(f"rule in {size} voxels", where, _refit, paths, size, config.design, groups)


def _refit(
    step: GroupStep, paths: dict[str, Path], size: int, design: PairDesign, groups: Mapping[str, Sequence[str]]
) -> None:
    for keys, fit in saved_fits([({}, paths)], design, groups):
        step.add(BY_SIZE, _main_rows(fit.pooled, size=str(size), n=fit.n_subjects, **keys))


def _leave_out(step: GroupStep, cells: Sequence[Cell], design: PairDesign, groups: Mapping[str, Sequence[str]]) -> None:
    n_fits = sum(len(paths) for _, paths in cells) * (1 + len(design.pairs_by_type))
    n_workers = workers_for(n_fits, step.n_jobs)
    fits = list(chain(*map_processes(partial(_left_out_in, design, groups), cells, n_workers)))
    for table in (SHARES, LEFT_OUT):
        step.add(table, table.stack(fit[table] for fit in fits if fit))


def _left_out_in(
    design: PairDesign, groups: Mapping[str, Sequence[str]], cell: Cell
) -> list[dict[ResultTable, pd.DataFrame]]:
    return [leave_one_out(fit, **keys) for keys, fit in saved_fits([cell], design, groups)]


def leave_one_out(fit: RuleFit, **keys: str) -> dict[ResultTable, pd.DataFrame]:
    """The rows of one fit: its subjects' shares, and its main terms as fitted anew without each of them."""
    pull = fit.by_subject[list(map(str, _main_terms(fit.pooled)))].dropna(how="all")
    if len(pull) < FEWEST_SUBJECTS:
        return {}
    if len(pull) > MOST_LEFT_OUT:
        pull = pull[(pull.rank() <= _EXTREMES_A_SIDE).any(axis=1) | ((-pull).rank() <= _EXTREMES_A_SIDE).any(axis=1)]
    rows = []
    for subject in pull.index:
        others = pool([own for name, own in fit.moments.items() if name != subject], fit.design)
        rows += _main_rows(others, subject=subject, **keys)
    return {SHARES: fit.shares.dropna().reset_index().assign(**keys), LEFT_OUT: pd.DataFrame(rows)}


def _main_terms(pooled: Pooled) -> dict[terms.Term, Estimate]:
    kinds, explained = (terms.GAIN, terms.ASYMMETRY, *terms.BIAS_OF.values()), terms.Term(terms.EXPLAINED)
    return {term: own for term, own in pooled.estimates.items() if term.kind in kinds or term == explained}


def _main_rows(pooled: Pooled, **keys: Any) -> list[dict[str, Any]]:
    keys["verdict"] = str(judge(pooled))
    return [
        dict(zip(RULE.values, (own.value, *pooled.interval(own)), strict=True), term=str(term), **keys)
        for term, own in _main_terms(pooled).items()
    ]


ANALYSIS = Analysis(
    subject_tables=(ROI_SIZES,), group_tables=(SHARES, LEFT_OUT, BY_SIZE), in_roi=_in_roi, in_group=_in_group
)
