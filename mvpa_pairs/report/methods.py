"""methods.md. Each analysis that ran gives its own paragraphs."""

import re
from pathlib import Path
from typing import Any

from markupsafe import Markup

from mvpa_pairs import wording
from mvpa_pairs.io.results.folder import Results
from mvpa_pairs.io.writing import write_text
from mvpa_pairs.report.page.html import environment
from mvpa_pairs.report.sections.catalogue import sections_that_ran
from mvpa_pairs.report.sections.participants import group_sizes
from mvpa_pairs.report.text.markdown import SIMULATED, as_markdown_text
from mvpa_pairs.report.text.planned import planned_rows
from mvpa_pairs.report.text.references import Citations
from mvpa_pairs.rois.search_regions import SEARCH_REGIONS, regions_cut_from
from mvpa_pairs.sessions import POOLED_STEP, task_in_words, with_sessions_as_tasks
from mvpa_pairs.stats.between_subjects import LINEAR_MODEL
from mvpa_pairs.stats.comparisons import OTHER_ROIS
from mvpa_pairs.stats.inference import ANOVA
from mvpa_pairs.stats.planned import F_TEST
from mvpa_pairs.tables import ONLY_TASK, ROIS, STATS, UNFINISHED_STEPS


def write_methods(results: Results, path: Path) -> None:
    """Write a methods section that describes the steps that ran, with the works that it cites.

    Parameters
    ----------
    results : Results
        The whole study, with all of its ROIs.
    path : Path
        The Markdown file.

    Examples
    --------
    >>> write_methods(mp.load_results("results"), Path("methods.md"))  # doctest: +SKIP
    """
    templates = environment().overlay(finalize=_as_text_unless_rendered, autoescape=False)
    shared: dict[str, Any] = {
        "results": results,
        "settings": results.settings,
        "design": results.design,
        "tables": {name: with_sessions_as_tasks(table) for name, table in results.tables.items()},
        "task_in_words": task_in_words,
        "from_bold": not any(source in results.settings["input"] for source in ("spm", "images", "table")),
    }
    shared |= {"cite": Citations(), "count": wording.count, "listed": wording.listed, "span": wording.span}
    sections = [
        Markup(templates.from_string(section.methods).render(shared | section.facts(results)))
        for section in sections_that_ran(results)
    ]
    stats = results[STATS]
    text = templates.get_template("methods.md").render(
        shared,
        sections=sections,
        simulated=Markup(SIMULATED),
        rois=_roi_definitions(results),
        has_anova=(stats.test == ANOVA).any(),
        has_planned_f_test=(stats.test == F_TEST).any(),
        has_supplied_rois=any(_supplied_files(roi) for roi in results.settings.get("rois", {}).values()),
        has_linear_model=(stats.test == LINEAR_MODEL).any(),
        compared_with_rest=(stats.second == OTHER_ROIS).any(),
        groups=group_sizes(results),
        planned=[row.effect for row in planned_rows(results)],
        alpha=wording.ALPHA,
        only_task=ONLY_TASK,
        pooled_step=POOLED_STEP,
        unfinished_steps=UNFINISHED_STEPS,
    )
    write_text(_joined_lines(text), path)


def _as_text_unless_rendered(value: Any) -> str:
    return value if isinstance(value, Markup) else as_markdown_text(value)


def _joined_lines(text: str) -> str:
    """The template has a line for each clause. A paragraph becomes one line, ready to paste."""
    paragraphs = (re.sub(r"\n(?!- )", " ", paragraph.strip()) for paragraph in re.split(r"\n{2,}", text))
    return "\n\n".join(filter(None, paragraphs)) + "\n"


def _roi_definitions(results: Results) -> list[str]:
    """A sentence for each ROI of the config, with its size."""
    sections, sizes = results.settings.get("rois", {}), results[ROIS]
    sentences = []
    for name, roi in sections.items():
        clauses = ", ".join(_clauses(roi, sections))
        if roi.get("each_label"):
            rows = sizes[sizes.roi.str.startswith(f"{name}_") & ~sizes.roi.isin(sections) & (sizes.n_voxels > 0)]
            size = [wording.count(rows.roi.nunique(), "ROI")]
            size += [wording.span(rows.n_voxels, "voxel")] if len(rows) else []
            sentences.append(f"Atlas {name} ({' of '.join(size)}): {clauses}.")
            continue
        rows = sizes[sizes.roi == name]
        filled, empty = rows[rows.n_voxels > 0], rows[rows.n_voxels == 0].subject.nunique()
        size = [wording.span(filled.n_voxels, "voxel")] if len(filled) else []
        size += [f"empty in {wording.count(empty, 'subject')}"] * (empty > 0)
        sentences.append(f"ROI {name} ({'; '.join(size)}): {clauses}.")
    return sentences


def _clauses(roi: dict[str, Any], sections: dict[str, Any]) -> list[str]:
    labels = f"the values {wording.listed(roi['labels'])} of " if roi.get("labels") else ""
    if roi.get("each_label"):
        labels = f"each of {labels}" if labels else "each label of "
    above = f" above {roi['threshold']:g}" if "threshold" in roi else ""
    if "contrast" in roi:
        clauses = [f"the voxels that passed {roi['contrast']}"]
    elif "t_map" in roi:
        clauses = [f"the voxels of the t-map {_paths(roi['t_map'])}{above or ' above 0'}"]
    elif "mask" in roi:
        clauses = [f"{labels}the mask {_paths(roi['mask'])}{above}"]
    else:
        clauses = [f"the union of {wording.listed(roi['union'])}"]
    if within := roi.get("within"):
        region_or_mask = _boxes(within) if within in list(SEARCH_REGIONS) else f"the mask {_paths(within)}"
        clauses.append(f"within {'' if 'mask' in roi else labels}{region_or_mask}")
    if side := roi.get("hemisphere"):
        clauses.append(f"in the {side} hemisphere")
    for entry in roi.get("exclude", []):
        is_parcel = any(each.get("each_label") and entry.startswith(f"{name}_") for name, each in sections.items())
        clauses.append(f"without {entry}" if entry in sections or is_parcel else f"without those that passed {entry}")
    if most := roi.get("n_voxels"):
        clauses.append(
            f"of which at most the {most[0] if isinstance(most, list) else most} with the highest t were kept"
        )
    return clauses


def _boxes(name: str) -> str:
    boxes = [
        ", ".join(
            f"{axis} {wording.number(low, 0)} to {wording.number(high, 0)}"
            for axis, (low, high) in zip(("±x", "y", "z"), box, strict=True)
        )
        for box in SEARCH_REGIONS[name]
    ]
    others = wording.listed([other.replace("_", " ") for other in regions_cut_from(name)])
    less = f", without what lies in the {others} boxes" if others else ""
    return f"the {name.replace('_', ' ')} region (MNI {'; or '.join(boxes)} mm{less})"


def _paths(files: str | dict[str, str]) -> str:
    return files if isinstance(files, str) else " and ".join(files.values())


def _supplied_files(roi: dict[str, Any]) -> bool:
    return "mask" in roi or "t_map" in roi or roi.get("within") not in (None, *SEARCH_REGIONS)
