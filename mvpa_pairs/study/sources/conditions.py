"""Which conditions the runs hold, what they are called, and which are analysed."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import groupby
from pathlib import Path

import pandas as pd

from mvpa_pairs.errors import InputError, did_you_mean, first_few
from mvpa_pairs.glm.event_logs import SET_ASIDE
from mvpa_pairs.io.run_names import RunName
from mvpa_pairs.io.text import likeness, plain_code
from mvpa_pairs.limits import MAX_CONDITIONS, refuse_over
from mvpa_pairs.sessions import task_and_session, task_in_words
from mvpa_pairs.study.config.study import StudyConfig
from mvpa_pairs.study.plan import SubjectPlan
from mvpa_pairs.wording import sentence

BASELINE_NAMES = re.compile(
    r"(fix(ation)?|rest|baseline|blank|null|iti|isi)([-_ ]?(cross|block|period|trial|ons))?", re.I
)
"""What labs call the time in which nothing is shown."""

_MOST_LISTED = 20


class ConditionNames:
    """The config's names for the conditions. `baseline` and `excluded` may use old names or new ones."""

    def __init__(self, config: StudyConfig) -> None:
        self.new_names: dict[str, str] = {}
        for new, olds in config.conditions.items():
            for old in olds:
                if self.new_names.setdefault(old, new) != new:
                    cause = f"[conditions] renames {old!r} to both {self.new_names[old]!r} and {new!r}."
                    raise InputError(cause, fix="Keep it in one list.")
        self.localizer = config.localizer.task if config.localizer else None
        self.baseline = set(config.input.baseline)
        self.excluded = set(config.exclude.conditions)
        self.designed = config.design.conditions if config.declared_design.conditions else None
        """None where the config has no design, so that every condition is analysed."""
        self.from_displays = config.displays is not None
        declared = config.declared_design.conditions
        self.known = {*declared, *self.baseline, *self.excluded, *self.new_names, *config.conditions}
        self._spelling = {plain_code(name): name for name in sorted(self.known)}
        for name in sorted(self.baseline.intersection(self.designed or [])):
            raise InputError(f"{name!r} is both the baseline and a single or pair.", fix="Give it one role.")

    def respell(self, name: str) -> str:
        """As the config writes it, where the two differ only as 1 and 1.0 do."""
        return name if name in self.known else self._spelling.get(plain_code(name), plain_code(name))

    def rename(self, name: str) -> str:
        name = self.respell(name)
        return name if name in self.baseline or name in self.excluded else self.new_names.get(name, name)

    def is_analysed(self, name: str) -> bool:
        left_out = name in self.baseline or name in self.excluded or name.endswith(SET_ASIDE)
        return not left_out and (self.designed is None or name in self.designed)


def count_conditions(by_run: Mapping[str, Iterable[str]], where: Path) -> pd.DataFrame:
    """int[run label, condition]"""
    counts = [Counter(conditions) for conditions in by_run.values()]
    names = sorted(set().union(*counts))
    fix = "Check that the condition column names kinds of stimulus, not trials, or merge them under [conditions]."
    refuse_over(MAX_CONDITIONS, len(names), "conditions", path=where, fix=fix)
    return pd.DataFrame([[run[name] for name in names] for run in counts], list(by_run), names, dtype=int)


def analysed_conditions(
    plan: SubjectPlan, task: str, shown: pd.DataFrame, names: ConditionNames, where: Path, least_runs: int = 2
) -> pd.DataFrame:
    """The analysed columns of `shown`, bool[run label, condition]. Their problems are added to the plan."""
    n_runs = {str(name): n for name, n in shown.sum().items() if not str(name).endswith(SET_ASIDE)}
    strangers = [name for name in n_runs if not names.is_analysed(name) and name not in names.known]
    if strangers:
        plan.note(task, "conditions", f"Neither single nor pair, so not analysed: {quoted_names(strangers)}.")
    in_any_task = {name for other, counts in plan.counts.items() if other != names.localizer for name in counts}
    wanted = sorted({*(names.designed or []), *filter(names.is_analysed, n_runs)})
    if elsewhere := [name for name in wanted if name not in n_runs and name in in_any_task]:
        plan.note(
            task,
            "conditions",
            f"Shown only in another task{' or session' * bool(task_and_session(task)[1])}: {quoted_names(elsewhere)}.",
        )
    # Names that were built from the events cannot be misspelt, and subjects may be given different displays.
    unseen = [name for name in wanted if name not in n_runs and name not in elsewhere and names.from_displays]
    if unseen:
        plan.note(task, "conditions", f"Shown only to other subjects: {quoted_names(unseen)}.")
    rare = [name for name in wanted if n_runs.get(name, 0) < least_runs and name not in (*elsewhere, *unseen)]
    analysed = [name for name in wanted if n_runs.get(name, 0) >= least_runs]
    if len(shown) < least_runs:
        cause = sentence(f"{task_in_words(task)} has only one usable run, but every condition must be in at least two")
        own, session = task_and_session(task)
        runs = f"sub-{plan.subject}_{RunName(session, own).label}"
        plan.problems.add(InputError(cause, path=where, fix=f'[exclude] runs = ["{runs}"]'))
    elif rare:
        others = {name: strangers if name not in n_runs else set(n_runs) for name in rare}
        plan.problems.add(_rare_conditions(task, shown, others, where))
    elif len(analysed) < 2:
        cause = sentence(
            f"{task_in_words(task)} has fewer than two conditions to analyse. It has {quoted_names(n_runs)}"
        )
        plan.problems.add(InputError(cause, path=where, fix="Check [input] condition_column and [exclude]."))
    return shown[analysed]


def check_spelling(plan: SubjectPlan, written: Collection[str], names: ConditionNames, where: Path) -> None:
    """Catch names that narrowly miss each other. Events would drop out, or stay in, in silence."""
    if not written:
        return
    written = set(map(names.respell, written))
    unknown = sorted(written - names.known)
    spelt = {_look(name): name for name in sorted(names.known)}
    for name in unknown:
        if _look(name) not in spelt and names.is_analysed(name):
            spelt[_look(name)] = name
        elif other := spelt.get(_look(name)):
            cause = f"The data have {name!r}, which may or may not be the same condition as {other!r}."
            fix = f"If it is, write [conditions] {_toml(other)} = {_toml([name])}. If not, rename both there."
            plan.problems.add(InputError(cause, path=where, fix=fix))
    present = {*written, *map(names.rename, written)}
    settings = {
        "[input] baseline": (names.baseline, unknown),
        "[exclude] conditions": (names.excluded, present - names.excluded - names.baseline),
        "[conditions]": (set(names.new_names), unknown),
    }
    for setting, (named, candidates) in settings.items():
        for name in sorted(named - present - {each for each in named if plain_code(each) in present}):
            hint = did_you_mean(name, candidates)
            cause = f"{setting} names {name!r}, which no run has.{hint}"
            error = InputError(cause, path=where, fix="Correct the name, or remove it.")
            plan.unmatched[f"condition {name}"] = error if hint else None
            if setting == "[input] baseline" and hint and present.isdisjoint(named):
                plan.problems.add(error)
            elif setting != "[conditions]":
                plan.note("", "conditions", cause)


def check_tasks_hold_pairs(plan: SubjectPlan, config: StudyConfig) -> None:
    """Refuse tasks that have a pair and its singles only between them: analysed alone, neither has a rule."""
    shown = {task: set(counts) for task, counts in plan.counts.items() if task != ConditionNames(config).localizer}
    whole = config.design.restricted_to
    if any(whole(names).pairs for names in shown.values()) or not whole(set().union(*shown.values())).pairs:
        return
    if len({task_and_session(task)[0] for task in shown}) == 1:
        cause = "The singles and the pairs are in different sessions, and each session is analysed alone."
        plan.problems.add(InputError(cause, fix="Remove [input] sessions, so that they are pooled."))
        return
    cause = f"The singles and the pairs are in different tasks ({', '.join(shown)}), and each task is analysed alone."
    parts = _toml(config.recorded_tasks(dict.fromkeys(task_and_session(task)[0] for task in shown)))
    fix = f'Merge them: write task = "both" under [input], and both = {parts} under [tasks].'
    plan.problems.add(InputError(cause, fix=fix))


def repeated_orders(by_run: Mapping[str, Sequence[str]]) -> list[str]:
    """A sentence for each set of runs whose blocks come in the same order."""
    runs_of_order = defaultdict(list)
    for run, conditions in by_run.items():
        runs_of_order[tuple(name for name, _ in groupby(conditions))].append(run)
    return [
        f"The conditions come in the same order in {', '.join(runs)}. Drift and the response to the block before "
        "then recur in these runs, and can be decoded as if they were the condition."
        for order, runs in runs_of_order.items()
        if len(runs) > 1 and len(order) > 1
    ]


def quoted_names(names: Iterable[str]) -> str:
    return first_few([repr(name) for name in names], _MOST_LISTED)


def _look(name: str) -> str:
    """What is the same in names that differ by a slip, or by the leading zeros that a spreadsheet takes off."""
    return name.lstrip("0") if name.isdecimal() else likeness(name)


def _rare_conditions(task: str, shown: pd.DataFrame, others: Mapping[str, Iterable[str]], where: Path) -> InputError:
    """`others` has, for each rare condition, the names that it may be a misspelling of."""
    lines = []
    for name in list(others)[:_MOST_LISTED]:
        runs = shown.index[shown[name]] if name in shown else []
        lines.append(
            f"{name!r} is {f'only in {runs[0]}' if len(runs) else 'in no run'}.{did_you_mean(name, others[name])}"
        )
    if not set(others) & set(shown):
        lines.append(f"The runs have {quoted_names(shown.columns)}.")
    return InputError(
        "\n    ".join([f"In {task_in_words(task)}, an analysed condition must be in at least two runs.", *lines]),
        path=where,
        fix="Rename it under [conditions], add the task that shows it under [tasks], "
        f"or leave it out with [exclude] conditions = {_toml(list(others))}",
    )


def _toml(value: str | list[str]) -> str:
    """Text and lists of text are the same in JSON and TOML."""
    return json.dumps(value, ensure_ascii=False)
