"""How often each rule would be named in studies simulated like this one."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from mvpa_pairs.design import PairDesign
from mvpa_pairs.errors import InputError, NotEstimable, did_you_mean
from mvpa_pairs.io.results.patterns import ROI_PATTERNS, packed_roi_patterns, read_roi_patterns
from mvpa_pairs.patterns import Patterns
from mvpa_pairs.planning.cohort import Cohort
from mvpa_pairs.planning.pilot import cohort_like, measure_subject, thinned, with_pairs_only
from mvpa_pairs.planning.recovery import recovery_of
from mvpa_pairs.study.analyses.contract import Analysis
from mvpa_pairs.study.analyses.decoding import DecodingSection
from mvpa_pairs.study.analyses.group_steps import Group, GroupStep
from mvpa_pairs.study.analyses.roi_steps import Roi, RoiStep
from mvpa_pairs.study.config.rois import section_of
from mvpa_pairs.study.config.section import Names, Section
from mvpa_pairs.study.config.study import StudyConfig
from mvpa_pairs.study.plan import SubjectPlan
from mvpa_pairs.study.reuse.output import Output
from mvpa_pairs.tables import ResultTable

RECOVERY = ResultTable(
    "recovery", ("task", "roi", "method", "true_rule", "verdict"), ("share", "ci_low", "ci_high", "n_studies")
)

_STEP = "recovery"


class RecoverySection(Section):
    rois: Names

    @property
    def named_rois(self) -> dict[str, list[str]]:
        return {"rois": self.rois}


def _in_plan(plan: SubjectPlan, config: StudyConfig) -> None:
    """A table of voxels names its own ROIs."""
    for name in section.rois if (section := config.section(RecoverySection)) and not config.input.table else []:
        if not config.has_roi(name):
            cause = f"[recovery] rois names {name!r}, which is no ROI.{did_you_mean(name, config.roi_names)}"
            raise InputError(cause, fix="Correct the name, or remove it.")


def _in_roi(roi: Roi) -> None:
    if roi.design.pairs:
        roi.run("patterns", _save, roi.patterns)


def _save(step: RoiStep, patterns: Patterns) -> None:
    step.save_file(packed_roi_patterns(thinned(patterns)), ROI_PATTERNS, ".npz")


def _in_group(group: Group) -> None:
    """An ROI takes seconds. So unless [recovery] names others, only the first that the config names, or the largest."""
    config, cells = group.config, list(group.files(ROI_PATTERNS))
    saved, section = {where["roi"] for where, _ in cells}, config.section(RecoverySection)
    chosen = section.rois if section else [roi for roi in group.rois_by_interest if roi in saved][:1]
    for roi in sorted(set(chosen) - saved - {section_of(name, config.rois) for name in saved}):
        output = Output()
        output.note(_STEP, f"No ROI of this name has pairs.{did_you_mean(roi, saved)}", roi=roi)
        group.add(output)
    for where, paths in cells:
        if where["roi"] in chosen or section_of(where["roi"], config.rois) in chosen:
            group.run(_STEP, where, _simulate, paths, config.design, config.own(DecodingSection).seed)


def _simulate(step: GroupStep, paths: Mapping[str, Path], design: PairDesign, seed: int) -> None:
    with step.unless_too_few(_STEP):
        cohort = _cohort(list(map(read_roi_patterns, paths.values())), design)
        step.add(RECOVERY, recovery_of(cohort, len(paths), seed, step.n_jobs))


def _cohort(subjects: list[Patterns], whole: PairDesign) -> Cohort:
    """With the conditions of the median subject. Those who have them all give the signal and the noise."""
    subjects = sorted(subjects, key=lambda patterns: len(patterns.conditions))
    design, measured = with_pairs_only(whole.restricted_to(subjects[len(subjects) // 2].conditions)), []
    for patterns in subjects:
        if set(design.conditions) <= set(patterns.conditions):
            with suppress(NotEstimable):
                measured.append(measure_subject(patterns, design))
    if not measured:
        raise NotEstimable("No subject has two different runs of every condition, so there is no noise to simulate.")
    return cohort_like(measured, design)


ANALYSIS = Analysis(
    settings={"recovery": RecoverySection},
    group_tables=(RECOVERY,),
    in_plan=_in_plan,
    in_roi=_in_roi,
    in_group=_in_group,
)
