"""What the commands print: progress bars and closing summaries."""

from __future__ import annotations

import shlex
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, TaskID, TextColumn, TimeElapsedColumn
from rich.progress import Progress as Bars
from rich.table import Table

from mvpa_pairs.compute import Progress

if TYPE_CHECKING:
    import pandas as pd

    from mvpa_pairs.commands.planning import PowerOutcome
    from mvpa_pairs.commands.run import StudyOutcome
    from mvpa_pairs.io.results.folder import Results
    from mvpa_pairs.study.check import CheckResult
    from mvpa_pairs.study.run import StageProgress
_MOST_ROWS = 40


def _console(stderr: bool = False) -> Console:
    """Users' names, and config sections such as [input], are text and not markup. A log file has no width."""
    width = None if sys.stdout.isatty() else 160
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, width=width)


@contextmanager
def progress_bars() -> Iterator[StageProgress]:
    columns = [TextColumn("{task.description:<14}"), BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()]
    stages: dict[str, TaskID] = {}
    bars = Bars(*columns, TextColumn("{task.fields[detail]}", markup=False), console=_console(stderr=True))

    def update(stage: str, done: int, total: int, detail: str) -> None:
        if stage not in stages:
            bars.start()
            stages[stage] = bars.add_task(stage, detail="")
        bars.update(stages[stage], completed=done, total=total, detail=detail)

    try:
        yield update
    finally:
        if stages:
            bars.stop()


@contextmanager
def progress_bar(stage: str) -> Iterator[Progress]:
    with progress_bars() as update:
        yield lambda done, total: update(stage, done, total, "")


def print_simulated(out: Path) -> None:
    print(f"Simulated dataset: {out}\nIts truth: {out / 'truth.json'}")
    command = ["mvpa-pairs", "run", str(out), "results", "--config", str(out / "study.toml")]
    print(f"Analyse it with: {shlex.join(command)}")


def print_power(outcome: PowerOutcome, out: Path) -> None:
    outcomes = [name for name in outcome.table if f"{name}_low" in outcome.table]
    table = Table("Subjects", "Runs", *(name.replace("_", " ").capitalize() for name in outcomes), box=box.SIMPLE_HEAD)
    for row in outcome.table.to_dict("records"):
        shares = (f"{row[name]:4.0%} ({row[f'{name}_low']:.0%} to {row[f'{name}_high']:.0%})" for name in outcomes)
        table.add_row(str(row["subjects"]), str(row["runs"]), *shares)
    _console().print(table)
    print(f"{outcome.paragraph}\nThe table, the figure and this paragraph: {out}")


def print_check(result: CheckResult) -> None:
    from mvpa_pairs.sessions import task_in_words

    for (subject, task), counts in result.tables.items():
        print(f"sub-{subject}, {task_in_words(task)}: events of each condition in each run")
        print(counts.T.to_string(), end="\n\n")
    for note in result.notes:
        print(f"Note: {note}")
    for problem in result.problems:
        print(problem, file=sys.stderr)
    print(result.summary)


def print_study(outcome: StudyOutcome) -> None:
    from mvpa_pairs.study.analyses.catalogue import load_results

    if outcome.has_group:
        _print_findings(load_results(outcome.out))
    for complaint in outcome.complaints:
        print(complaint, file=sys.stderr)
    print(outcome.summary)


def _print_findings(results: Results) -> None:
    import pandas as pd

    from mvpa_pairs.combination.corrected.fitted_rule import gain_name
    from mvpa_pairs.report.text.fitted_rules import rule_account
    from mvpa_pairs.study.analyses.decoding import AVERAGED, tested_on_averages
    from mvpa_pairs.study.analyses.rule import RULE
    from mvpa_pairs.study.analyses.searchlight import WEIGHTS_UNCORRECTED
    from mvpa_pairs.study.summary import FIT, WHOLE, fit_names, leading_rois, roi_summary
    from mvpa_pairs.tables import NOTES

    summary = every = roi_summary(results)
    if len(every) > _MOST_ROWS:
        summary = pd.concat(every.xs(roi, level="roi", drop_level=False) for roi in leading_rois(results))
    terms = results[RULE].merge(summary.index.to_frame(index=False)).dropna(subset="value").set_index(FIT)
    published = results[WEIGHTS_UNCORRECTED].assign(**WHOLE).groupby([*FIT, "term"]).value.mean().reset_index("term")
    formats = {"N": ("n", "d"), "Voxels": ("n_voxels", ".0f")}
    formats |= {"Accuracy": ("accuracy", ".3f"), "Reliability": ("reliability", ".2f")}
    columns = {
        **{name: _formatted(summary[column], spec) for name, (column, spec) in formats.items()},
        gain_name(results.design).capitalize(): _with_intervals(terms[terms.term == "gain"]),
        "Max / min\ncorrected": _two_terms(terms, ["max_weight", "min_weight"], ".2f"),
        "Max / min\nuncorrected": _two_terms(published, ["max_weight", "min_weight"], ".2f"),
        **_weights_of_parts(terms),
        "Verdict": summary.verdict,
    }
    filled = fit_names(summary).assign(**columns).dropna(axis=1, how="all").fillna("")
    who = "One subject" if len(results.subjects) == 1 else "Means over the N subjects who have the ROI"
    _print_table(f"{who}{', simulated' if results.simulated else ''}", list(filled), filled.to_numpy())
    if len(summary) < len(every):
        n_shown, n_rois = (len(rows.index.unique("roi")) for rows in (summary, every))
        print(f"These are the {n_shown} ROIs that the report opens with. Its table has all {n_rois}.")
    account = rule_account(results, list(summary.index.unique("roi")))
    for line in [*account.exponent(), *account.assumptions()]:
        print(line)
    if "Accuracy" in filled and tested_on_averages(results):
        print(f"Accuracy: {AVERAGED.lower()}.")
    if n_notes := len(results[NOTES].drop_duplicates(["step", "reason"])):
        print(f"Notes on the input and on what was left out: {n_notes}, in group/notes.tsv and the report.")


def _formatted(values: pd.Series, spec: str) -> pd.Series:
    return values.dropna().map(lambda value: format(value, spec)).astype(object)


def _with_intervals(rows: pd.DataFrame) -> pd.Series:
    import pandas as pd

    from mvpa_pairs.wording import has_width

    cells = (
        f"{value:z.2f}" + f" (CI {low:z.2f} to {high:z.2f})" * has_width(low, high)
        for value, low, high in zip(rows.value, rows.ci_low, rows.ci_high, strict=True)
    )
    return pd.Series(cells, rows.index, dtype=object)


def _two_terms(table: pd.DataFrame, terms: Sequence[str], spec: str) -> pd.Series:
    left, right = (_formatted(table.value[table.term == term], f"z{spec}") for term in terms)
    return left + " / " + right


def _weights_of_parts(known: pd.DataFrame) -> dict[str, pd.Series]:
    """The weights of two roles or, where there are no max and min weights, of two objects or positions."""
    from mvpa_pairs.combination.corrected.terms import OBJECT, POSITION, ROLE, UNCORRECTED, WEIGHT_OF, Term

    present = [Term.named(name) for name in known.term.unique()]
    for owner in [ROLE] if Term("max_weight") in present else [ROLE, OBJECT, POSITION]:
        if len(two := [term for term in present if term.kind == WEIGHT_OF[owner]]) == 2:
            title = f"{two[0].level} / {two[1].level}" + "\nuncorrected" * bool((known.fit == UNCORRECTED).all())
            return {title: _two_terms(known, list(map(str, two)), ".3f")}
    return {}


def _print_table(title: str, headers: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    table = Table(
        *headers, title=title, title_justify="left", box=box.SIMPLE_HEAD, pad_edge=False, padding=(0, 1, 0, 0)
    )
    for column in table.columns:
        column.overflow = "fold"
    for row in rows:
        table.add_row(*row)
    _console().print(table)
