"""results.md, which holds the planned comparisons and the rule, and supplement.md, which holds all else."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import count as counting
from pathlib import Path

from mvpa_pairs.io.results.folder import Results
from mvpa_pairs.io.writing import write_text
from mvpa_pairs.report.contents import Chapter, Passage
from mvpa_pairs.report.sections.catalogue import sections_that_ran
from mvpa_pairs.report.sections.participants import participant_passages
from mvpa_pairs.report.sections.planned import planned_passages
from mvpa_pairs.report.text.fitted_rules import is_noise_free
from mvpa_pairs.report.text.markdown import SIMULATED, as_markdown_table, as_markdown_text
from mvpa_pairs.report.text.narrator import Narrator
from mvpa_pairs.report.text.planned import planned_rows
from mvpa_pairs.tables import NOTES, ROIS, UNFINISHED_STEPS
from mvpa_pairs.wording import count, listed

_ABOUT_PUBLISHED = (
    "These analyses are for comparison with earlier papers. Noise biases them, so no conclusion rests on them."
)
_ABOUT_SUPPLEMENT = "These analyses are exploratory. Only the clearest tests are quoted, and group/stats.tsv has all."
_FIGURES = "Figures are numbered as in report.html."


def write_results_text(
    results: Results, path: Path, figures: Mapping[str, int], supplement: Path | None = None
) -> None:
    """Write a results section from the saved tables.

    Parameters
    ----------
    results : Results
        The whole study, with all of its ROIs.
    path : Path
        The Markdown file for the planned comparisons and the rule.
    figures : dict of str to int
        The number of each figure in the report. One that is not there is not cited.
    supplement : Path, optional
        The Markdown file for the other analyses.

    Examples
    --------
    >>> write_results_text(mp.load_results("results"), Path("results.md"), {})  # doctest: +SKIP
    """
    main, rest = results_texts(results, figures)
    write_text(main, path)
    if supplement is not None:
        write_text(rest, supplement)


def results_texts(results: Results, figures: Mapping[str, int]) -> tuple[str, str]:
    """The contents of results.md and of supplement.md."""
    narrator = Narrator(results, figures)
    passages = [each for section in sections_that_ran(results) for each in section.results(narrator)]
    passages = sorted([*passages, *participant_passages(narrator)], key=lambda passage: passage.chapter)
    # Where no rule was fitted, what could be decoded is the study's result.
    main = [each for each in passages if each.is_main] or [p for p in passages if p.chapter == Chapter.DECODING]
    rest = [each for each in passages if not any(each is shown for shown in main)]
    planned = planned_passages(narrator)

    overview = [*_overview(narrator)]
    if len(planned_rows(results)) > 1:
        overview.append("The p values of the planned comparisons are Holm-corrected among them; intervals are not.")
    if not all(each.is_main for each in main):
        overview += _about_tests(narrator, main)
    supplementary = (f"S{number}" for number in counting(1))
    further = [*_blocks((each for each in rest if each.chapter != Chapter.PUBLISHED), "##", supplementary)]
    if published := [*_blocks((each for each in rest if each.chapter == Chapter.PUBLISHED), "###", supplementary)]:
        further += ["## The published methods", _ABOUT_PUBLISHED, *published]

    def document(title: str, opening: list[str], blocks: Iterable[str]) -> str:
        lead = as_markdown_text(" ".join([*opening, _FIGURES]))
        return "\n\n".join([f"# {title}", *[SIMULATED] * results.simulated, lead, *blocks]) + "\n"

    return (
        document("Results", overview, _blocks([*planned, *main], "##", map(str, counting(1)))),
        document("Supplementary results", [_ABOUT_SUPPLEMENT, *_about_tests(narrator, rest)], further),
    )


def _overview(narrator: Narrator) -> Iterator[str]:
    results = narrator.results
    places, notes = results[ROIS], results[NOTES]
    n_rois = places.roi.nunique()
    rois = f"one ROI, {places.roi.iloc[0]}" if n_rois == 1 else count(n_rois, "ROI")
    levels = "".join(f", in the {what} {listed(names)}" for what, names in narrator.levels.items() if len(names) > 1)
    whom = count(len(results.subjects), "model" if is_noise_free(results) else "subject")
    yield f"The results cover {whom} and {rois}{levels}."
    if unfinished := notes.subject[notes.step.isin(UNFINISHED_STEPS)].nunique():
        yield f"The analysis failed or was not run for {count(unfinished, 'further subject')}."
    if len(narrator.rois) < n_rois:
        yield f"The tables here show {len(narrator.rois)} of the ROIs, which were chosen without regard to the outcome."


def _about_tests(narrator: Narrator, passages: Iterable[Passage]) -> Iterator[str]:
    if any("significant" in sentence for passage in passages for sentence in passage.sentences):
        within = "each kind of test" + f", apart for the {narrator.tasks_are}" * narrator.has_tasks
        yield f"Exploratory p values are Holm-corrected within {within}{', over all ROIs' * (not narrator.is_brief)}."
        yield "Confidence intervals (CI) are not corrected, and a difference is the first minus the second."


def _blocks(passages: Iterable[Passage], mark: str, table_numbers: Iterator[str]) -> Iterator[str]:
    heading = ""
    for passage in passages:
        if not (sentences := list(filter(None, passage.sentences))):
            continue
        if passage.title != heading:
            heading = passage.title
            yield f"{mark} {as_markdown_text(heading)}"
        tables = {next(table_numbers): table for table in passage.tables}
        if tables:
            sentences.append(f"See Table{'s' * (len(tables) > 1)} {listed(tables)}.")
        yield as_markdown_text(" ".join(sentences))
        for number, table in tables.items():
            yield f"**Table {number}.** {as_markdown_text(table.title)}."
            yield as_markdown_table(table.cells)
