"""A forecast in words, for a grant or a preregistration."""

from collections.abc import Iterator

import pandas as pd

from mvpa_pairs.combination.corrected.terms import Term
from mvpa_pairs.combination.corrected.verdict import NO_NAMED_RULE
from mvpa_pairs.planning.assumptions import Assumptions
from mvpa_pairs.planning.questions import ACROSS_GROUPS, ENOUGH, FINDS_EFFECT, NAMES_RULE, TELLS_SUM
from mvpa_pairs.planning.typical import HAXBY
from mvpa_pairs.report.text.markdown import as_markdown_text
from mvpa_pairs.sessions import task_in_words
from mvpa_pairs.version import __version__
from mvpa_pairs.wording import ALPHA, count, listed

_BETWEEN = {"rois": "two ROIs", "tasks": "two tasks", ACROSS_GROUPS: "two groups"}


def grant_paragraph(table: pd.DataFrame, assumed: Assumptions) -> str:
    """What was simulated and, for each question, the study with the fewest runs in all that answers it often enough."""
    return " ".join([*_setting(table, assumed), *_truth(assumed), *_findings(table, assumed)]) + "\n"


def _setting(table: pd.DataFrame, assumed: Assumptions) -> Iterator[str]:
    at_least = "at least " * (table.n_studies.nunique() > 1)
    yield (
        f"We estimated power with mvpa-pairs {__version__}, by simulating {at_least}{table.n_studies.min():,} studies "
        f"of each size with our design of {count(assumed.n_singles, 'single')} and {count(assumed.n_pairs, 'pair')}, "
        "and fitting the rule to the betas of each."
    )
    roi = f"{count(assumed.n_voxels, 'voxel')}, and a reliability of {assumed.reliability:.3f} for one run"
    if (pilot := assumed.pilot) is None:
        source = ", as measured for four everyday objects" * (assumed.reliability == HAXBY.reliability)
        yield f"We assumed an ROI of {roi}{source}."
        yield "The structure of the noise was modelled on one subject of Haxby et al. (2001)."
        return
    where = (
        f" in {as_markdown_text(pilot.roi)}, {as_markdown_text(task_in_words(pilot.task or ''))}" if pilot.roi else ""
    )
    yield (
        f"The signal and the noise were matched to a {'simulated ' * pilot.simulated}pilot of "
        f"{count(pilot.n_subjects, 'subject')} with {count(pilot.n_runs, 'run')}{where} ({roi})."
    )


def _truth(assumed: Assumptions) -> Iterator[str]:
    weights = " (weights {:g} and {:g})".format(*assumed.weights) if assumed.weights else ""
    yield f"The true rule was “{' or '.join(assumed.rules) or NO_NAMED_RULE}”{weights}."
    if spread := [f"{sd:.2g} in the {_label(term)}" for term, sd in assumed.subject_sd.items()]:
        yield f"Subjects differed with a standard deviation of {listed(spread)}."
    else:
        yield "All subjects were taken to follow it alike."


def _findings(table: pd.DataFrame, assumed: Assumptions) -> Iterator[str]:
    goals = {NAMES_RULE: "named the true rule and no other", TELLS_SUM: "told a sum from an average"}
    goals = {outcome: goal for outcome, goal in goals.items() if outcome not in assumed.out_of_reach}
    each = ""
    if effect := assumed.effect:
        what = f"a true {_label(effect.term)} of {effect.size:g}"
        if effect.between:
            what = (
                f"a true difference of {effect.size:g} in the {_label(effect.term)} between {_BETWEEN[effect.between]}"
            )
        goals = {FINDS_EFFECT: f"found {what} (two-sided α = {ALPHA})"} | goals
        each = " in each group" * (effect.between == ACROSS_GROUPS)
    by_cost = table.assign(cost=table.subjects * table.runs).sort_values(["cost", "subjects"])
    for place, (outcome, goal) in enumerate(goals.items()):
        enough = by_cost[by_cost[outcome] >= ENOUGH]
        row = enough.iloc[0] if len(enough) else by_cost.iloc[-1]
        size = f"{count(int(row.subjects), 'subject')}{each} and {count(int(row.runs), 'run')}"
        interval = "95% interval " * (place == 0) + f"{row[f'{outcome}_low']:.0%} to {row[f'{outcome}_high']:.0%}"
        short = "" if len(enough) else f", and no size that we tried reached {ENOUGH:.0%}"
        yield f"With {size}, {row[outcome]:.0%} of studies ({interval}) {goal}{short}."
    if (fewest := table.n_voxels.min()) < assumed.n_voxels:
        yield f"Sizes at which {fewest} of the voxels were enough in nearly all studies were simulated with only those."
    if not goals:
        yield "No study with this design can name the rule, or tell a sum from an average."
    elif assumed.pilot and assumed.pilot.n_subjects > 1:
        yield "Intervals cover the error of the simulation, and that of measuring the signal in so few subjects."
    else:
        doubt = "how far others may differ from the pilot's one subject" if assumed.pilot else "that of our assumptions"
        yield f"Intervals cover the error of the simulation, but not {doubt}."


def _label(term: str) -> str:
    return as_markdown_text(Term.named(term).label)
