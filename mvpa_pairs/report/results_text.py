"""results.md: the planned comparisons, and then each analysis's own paragraphs."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import count as counting
from pathlib import Path

from mvpa_pairs.io.results.folder import Results
from mvpa_pairs.io.writing import write_text
from mvpa_pairs.report.contents import Chapter, Passage
from mvpa_pairs.report.sections.catalogue import sections_that_ran
from mvpa_pairs.report.sections.participants import participant_passages
from mvpa_pairs.report.sections.planned import planned_passages
from mvpa_pairs.report.text.markdown import SIMULATED, as_markdown_table, as_markdown_text
from mvpa_pairs.report.text.narrator import Narrator
from mvpa_pairs.report.text.planned import planned_rows
from mvpa_pairs.tables import NOTES, ROIS, STATS, UNFINISHED_STEPS
from mvpa_pairs.wording import count, listed

_ABOUT_PUBLISHED = (
    "These exploratory analyses are for comparison with earlier papers. Noise biases them, so no conclusion rests "
    "on them."
)


def write_results_text(results: Results, path: Path, figures: Mapping[str, int]) -> None:
    """Write a results section from the saved tables.

    Parameters
    ----------
    results : Results
        The whole study, with all of its ROIs.
    path : Path
        The Markdown file.
    figures : dict of str to int
        The number of each figure in the report. One that is not there is not cited.

    Examples
    --------
    >>> write_results_text(mp.load_results("results"), Path("results.md"), {})  # doctest: +SKIP
    """
    write_text(results_text(results, figures), path)


def results_text(results: Results, figures: Mapping[str, int]) -> str:
    """The content of results.md, as `write_results_text` describes."""
    narrator, table_numbers = Narrator(results, figures), counting(1)
    passages = [each for section in sections_that_ran(results) for each in section.results(narrator)]
    passages = sorted([*passages, *participant_passages(narrator)], key=lambda passage: passage.chapter)
    own = [passage for passage in passages if passage.chapter != Chapter.PUBLISHED]
    planned = list(_blocks(planned_passages(narrator), table_numbers))

    blocks = ["# Results", *[SIMULATED] * results.simulated, as_markdown_text(" ".join(_overview(narrator)))]
    if planned:
        blocks += ["## Planned comparisons", *planned[1:]]
    blocks += [
        "## Exploratory analyses",
        *["No comparison was declared as planned."] * (not planned),
        *_blocks(own, table_numbers),
    ]
    if published := list(_blocks([each for each in passages if each.chapter == Chapter.PUBLISHED], table_numbers)):
        blocks += ["## The published methods", _ABOUT_PUBLISHED, *published]
    return "\n\n".join(blocks) + "\n"


def _overview(narrator: Narrator) -> Iterator[str]:
    results = narrator.results
    places, notes = results[ROIS], results[NOTES]
    n_rois = places.roi.nunique()
    rois = f"one ROI, {places.roi.iloc[0]}" if n_rois == 1 else count(n_rois, "ROI")
    tasks = f", in the tasks {listed(places.task.unique())}" * narrator.has_tasks
    yield f"The results cover {count(len(results.subjects), 'subject')} and {rois}{tasks}."
    if unfinished := notes.subject[notes.step.isin(UNFINISHED_STEPS)].nunique():
        yield f"The analysis failed or was not run for {count(unfinished, 'further subject')}."
    if len(narrator.rois) < n_rois:
        yield f"The tables here show {len(narrator.rois)} of the ROIs, which were chosen without regard to the outcome."
    if results[STATS].p.notna().any():
        among = "among the planned comparisons, or else " * bool(planned_rows(results))
        over = ", over all ROIs" * (n_rois > 1)
        yield f"The p values are Holm-corrected {among}within each kind of test and task{over}."
        yield "Confidence intervals (CI) are not corrected, and a difference is the first minus the second."
    yield "Figures are numbered as in report.html."


def _blocks(passages: Iterable[Passage], table_numbers: Iterator[int]) -> Iterator[str]:
    heading = ""
    for passage in passages:
        if not (sentences := list(filter(None, passage.sentences))):
            continue
        if passage.title != heading:
            heading = passage.title
            yield f"### {as_markdown_text(heading)}"
        tables = {next(table_numbers): table for table in passage.tables}
        if tables:
            sentences.append(f"See Table{'s' * (len(tables) > 1)} {listed(tables)}.")
        yield as_markdown_text(" ".join(sentences))
        for number, table in tables.items():
            yield f"**Table {number}.** {as_markdown_text(table.title)}."
            yield as_markdown_table(table.cells)
