"""From questions about subjects' scores to the rows of stats.tsv."""

from collections.abc import Collection, Iterable, Iterator

import numpy as np
import pandas as pd

from mvpa_pairs.errors import InputError
from mvpa_pairs.sessions import with_sessions_as_tasks
from mvpa_pairs.stats.comparisons import Question
from mvpa_pairs.stats.inference import Outcome, holm
from mvpa_pairs.tables import EXPLORATORY, STATS, ResultTable


def answer_questions(questions: Iterable[Question], tasks: Collection[str]) -> pd.DataFrame:
    """A row a test. Families come in the order asked, with comparisons of `tasks` and then the controls last."""
    asked = list(questions)
    columns = [*STATS.keys, "against", *Outcome._fields, "measure", "between", "first", "second"]
    stats = as_exploratory(pd.DataFrame([row for each in asked for row in _answers(each)], columns=columns))
    families = list(dict.fromkeys(question.family for question in asked))
    order = {"control": stats.roi == "", "of_tasks": ~stats.task.isin(tasks), "place": stats.family.map(families.index)}
    return stats.assign(**order).sort_values([*order, "task", "roi"], kind="stable", ignore_index=True)[STATS.columns]


def as_exploratory(rows: pd.DataFrame) -> pd.DataFrame:
    """`as_stats`, with Holm's correction within each family and task."""
    stats = as_stats(rows, EXPLORATORY)
    return stats.assign(p_corrected=stats.groupby(["family", "task"])["p"].transform(lambda p: holm(p.to_numpy())))


def as_stats(rows: pd.DataFrame, status: str) -> pd.DataFrame:
    """With every column of stats.tsv."""
    stats = rows.reindex(columns=STATS.columns).assign(status=status)
    stats[list(STATS.text)] = stats[list(STATS.text)].astype(object).fillna("")
    return stats.astype(dict.fromkeys(STATS.values, float) | {"n": int})


def _answers(question: Question) -> Iterator[tuple]:
    """Each effect's test in each task and ROI."""
    family, scores, effects = question
    if scores.empty:
        return
    values = scores.to_numpy(dtype=float)
    places = {cell: place for place, cell in enumerate(scores.columns)}
    testable = [effect for effect in effects if all(cell in places for cell in effect.cells)]
    between, sides_of = scores.attrs.get("between"), scores.attrs.get("sides")
    for (task, roi), subjects in pd.Series(index=scores.index).groupby(["task", "roi"]).indices.items():
        sides = (between, *sides_of[task if between == "task" else roi]) if sides_of else ()
        for effect in testable:
            cells = values[np.ix_(subjects, [places[cell] for cell in effect.cells])]
            complete = cells[~np.isnan(cells).any(axis=1)]
            if len(complete) > 1:
                tested = effect.measure, *(sides or effect.sides or ("", "", ""))
                yield family, effect.test, task, roi, effect.name, effect.null, *effect.outcome(complete), *tested


def testable_rows(declared: ResultTable, table: pd.DataFrame | None) -> pd.DataFrame:
    """The table's labels as text and its numbers as floats."""
    name, labels, numbers = declared.name, list(declared.keys), list(declared.values)
    if table is None or table.empty:
        table = pd.DataFrame(columns=labels + numbers)
    table, needed = with_sessions_as_tasks(table), labels + numbers[:1]
    if missing := [column for column in needed if column not in table]:
        raise InputError(f"The {name} table has no column {missing[0]!r}.", fix=f"It needs {needed}.")
    if table[labels].isna().any(axis=None):
        raise InputError(f"The {name} table has rows with an empty label.", fix=f"Fill in {labels} in every row.")
    try:
        table = table.reindex(columns=labels + numbers).astype(
            dict.fromkeys(labels, str) | dict.fromkeys(numbers, float)
        )
    except (TypeError, ValueError) as error:
        raise InputError(f"The {name} table needs numbers in {numbers}: {error}") from None
    if np.isinf(table[numbers]).any(axis=None):
        raise InputError(f"The {name} table has an infinite value.", fix="Use NaN for a value that is missing.")
    if (repeated := table.duplicated(labels)).any():
        raise InputError(
            f"The {name} table has two rows for {table.loc[repeated.to_numpy(), labels].iloc[0].to_dict()}."
        )
    # The controls belong to no ROI.
    return table.assign(**({} if "roi" in labels else {"roi": ""}))
