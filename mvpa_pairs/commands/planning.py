"""`mvpa-pairs power` and `mp.power`: how many subjects and runs it takes to answer a question about the rule."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mvpa_pairs.combination.corrected.moments import measure_moments
from mvpa_pairs.combination.corrected.rule_fit import named_subjects
from mvpa_pairs.combination.corrected.terms import GAIN
from mvpa_pairs.compute import Progress, one_blas_thread, usable_cores
from mvpa_pairs.design import PairDesign
from mvpa_pairs.errors import InputError, NotEstimable, did_you_mean, naming, require_whole
from mvpa_pairs.io.ledger import telling_what_is_set_aside
from mvpa_pairs.io.results.access import claim_folder
from mvpa_pairs.io.results.tables import write_table
from mvpa_pairs.io.writing import write_json, write_text
from mvpa_pairs.limits import MAX_RUNS
from mvpa_pairs.patterns import Patterns
from mvpa_pairs.planning.assumptions import Assumptions, PilotFacts
from mvpa_pairs.planning.cohort import MOST_VOXELS, Cohort
from mvpa_pairs.planning.forecast import N_SIMULATED, forecast
from mvpa_pairs.planning.pilot import cohort_like, measure_subject, with_pairs_only
from mvpa_pairs.planning.questions import Questions, SoughtEffect, spread_between
from mvpa_pairs.planning.typical import HAXBY, typical_cohort
from mvpa_pairs.simulate.choices import check_number, check_seed, checked_design
from mvpa_pairs.version import __version__

SUBJECTS, RUNS = (12, 16, 24, 32), (6, 8, 12, 16)
ASSUMED_SUBJECT_SD = 0.1
"""Haxby's data are of one subject, so this is not measured."""

_MOST_SUBJECTS, _MOST_SIZES, _MOST_SIMULATED = 500, 20, 1_000_000

Folder = str | PathLike[str]


class PowerOutcome(NamedTuple):
    table: pd.DataFrame
    paragraph: str


def power(
    design: PairDesign | None = None,
    pilot: Sequence[Patterns] | Mapping[str, Patterns] | Folder | None = None,
    rule: Any = "average",
    subjects: int | Iterable[int] = SUBJECTS,
    runs: int | Iterable[int] = RUNS,
    *,
    term: str | None = None,
    effect: float | None = None,
    between: str | None = None,
    roi: str | None = None,
    task: str | None = None,
    reliability: float | None = None,
    n_voxels: int | None = None,
    subject_sd: float | Mapping[str, float] | None = None,
    n_simulated: int = N_SIMULATED,
    seed: int = 0,
    n_jobs: int = -1,
    progress: Progress | None = None,
) -> pd.DataFrame:
    """Forecast how often a study of each size would name the rule, tell a sum from an average, or find an effect.

    Parameters
    ----------
    design : PairDesign, optional
        The planned design. By default it is that of the pilot's folder, or else that of Baeck et al. (2013).
    pilot : list or dict of Patterns, or path, optional
        Each subject's responses in one ROI, or a results folder. The simulated subjects get their signal and noise.
    rule : str, (float, float), callable or PlantedRule
        The true rule: "average", "sum", "max", "min", "weighted", "sub-additive", or the max and min weights.
    subjects, runs : list of int
        The sizes to try. For a difference between groups, `subjects` counts one group.
    term, effect : str and float, optional
        A bias to find, such as "role_bias" or "object_bias:face", and its true size.
    between : {"rois", "tasks", "groups"}, optional
        Makes the effect a difference in the term, which may then also be "gain" or "asymmetry".
    roi, task : str, optional
        Which of a results folder's to use. By default, the ROI that its report opens with, and the first task.
    reliability, n_voxels : float and int, optional
        Without a pilot, the reliability of one run and the size of the ROI. The defaults are from Haxby et al. (2001).
    subject_sd : float or dict, optional
        The true SD between subjects of the gain and of `term`, or of each term that is named. The default is that of
        the terms in which the pilot's subjects clearly differ or, without a pilot, 0.1.
    n_simulated : int
        How many subjects to simulate for each number of runs. Four times as many halve the simulation's error.
    seed : int
    n_jobs : int
        Cores to use, or -1 for all. The result does not depend on it.
    progress : callable, optional
        Called with the work done and the total.

    Returns
    -------
    DataFrame
        A row for each number of `subjects` and `runs`. `names_rule`, `tells_sum_from_average` and, with a term,
        `finds_effect` are shares of `n_studies` simulated studies. Each has its 95 % interval, which covers
        the luck of the pilot, in columns that end in `_low` and `_high`. `attrs["assumptions"]` records what was
        simulated.

    Examples
    --------
    >>> import mvpa_pairs as mp
    >>> table = mp.power(mp.paper_design(), subjects=[12], runs=[8], n_simulated=24)
    >>> bool(table.tells_sum_from_average.item() > 0.9)
    True
    """
    sizes = _sizes("subjects", subjects, 1 + (between is not None), _MOST_SUBJECTS), _sizes("runs", runs, 1, MAX_RUNS)
    require_whole("n_simulated", n_simulated, 10, _MOST_SIMULATED)
    check_seed(seed)
    usable_cores(n_jobs)
    if (term is None) != (effect is None) or (between is not None and term is None):
        raise InputError("An effect needs both its term and its size.", fix="Give, say, term role_bias and effect 0.2.")
    wanted = None if term is None or effect is None else SoughtEffect(term, effect, between)
    if pilot is not None and (reliability is not None or n_voxels is not None):
        raise InputError("A pilot gives the reliability and the voxels.", fix="Give either the pilot or those.")

    facts = PilotFacts()
    if isinstance(pilot, str | PathLike):
        from mvpa_pairs.study.analyses.catalogue import load_results
        from mvpa_pairs.study.pilot_folder import read_pilot
        from mvpa_pairs.study.summary import leading_rois

        results = load_results(pilot)
        pilot, design, facts = read_pilot(results, design, roi, task, leading_rois(results))
    elif roi is not None or task is not None:
        raise InputError("An ROI or a task is named, but no results folder is given as the pilot.")
    with one_blas_thread(), _too_few_is_bad_input():
        design = with_pairs_only(checked_design(design))
        if pilot is None:
            cohort, spread = _typical(design, n_voxels, reliability), _as_spread(ASSUMED_SUBJECT_SD, term)
        else:
            cohort, spread = _like_pilot(named_subjects(pilot), design)
        spread = spread if subject_sd is None else _as_spread(subject_sd, term)
        questions = Questions.of(cohort, rule, wanted, spread)
    table = forecast(cohort, questions, *sizes, n_simulated, seed, n_jobs, progress)
    table.attrs["assumptions"] = Assumptions.of(cohort, questions, None if pilot is None else facts, seed)
    return table


def run_power(
    out: Folder,
    config: Folder | None = None,
    pilot: Folder | None = None,
    dataset: Folder | None = None,
    **options: Any,
) -> PowerOutcome:
    """Write a forecast as a table, a figure and a paragraph for a grant.

    Parameters
    ----------
    out : path
        A new or empty folder, or one that this wrote before.
    config : path, optional
        The study.toml with the planned design. By default the design is the pilot's.
    pilot : path, optional
        A results folder.
    dataset : path, optional
        The events files from which a config with [displays] builds its design, if there is no pilot.
    **options
        As for `power`.

    Returns
    -------
    PowerOutcome
        The `table` and the `paragraph`.

    Examples
    --------
    >>> mp.run_power("planning", "study.toml", pilot="results", roi="LOC")  # doctest: +SKIP
    """
    from mvpa_pairs.report.figures.plots.power_curves import plot_power
    from mvpa_pairs.report.figures.style import mark_simulated, save_figure
    from mvpa_pairs.report.text.grant_paragraph import grant_paragraph

    out, design = Path(out), _design_of(config, pilot, dataset)
    claim_folder(out, "power")
    table = power(design, pilot, **options)
    assumptions: Assumptions = table.attrs["assumptions"]
    paragraph, figure = grant_paragraph(table, assumptions), plot_power(table)
    mark_simulated(figure)
    with telling_what_is_set_aside(out):
        write_table(table, out / "power.tsv")
        write_json({"version": __version__, **assumptions.to_dict()}, out / "settings.json")
        write_text(paragraph, out / "power.md")
        save_figure(figure, out, "power", spare_edits=True)
    return PowerOutcome(table, paragraph)


def _design_of(path: Folder | None, pilot: Folder | None, dataset: Folder | None) -> PairDesign | None:
    """None stands for the pilot's own."""
    from mvpa_pairs.study.loading import load_config
    from mvpa_pairs.study.sources.display_design import with_displays

    if path is None:
        if pilot is None:
            raise InputError("The design is not given.", fix="Give --config with its study.toml, or --pilot.")
        return None
    config = load_config(path)
    if config.displays is None:
        return config.design
    if dataset is not None and Path(dataset).is_dir():
        return with_displays(config, Path(dataset)).design
    if pilot is None or dataset is not None:
        raise InputError(
            "[displays] builds the design from events files, and there is no dataset to read them from.",
            path=dataset or path,
            fix="Give --dataset with its folder or --pilot with its results, or write out [singles] and [pairs].",
        )
    return None


@contextmanager
def _too_few_is_bad_input() -> Iterator[None]:
    try:
        yield
    except NotEstimable as error:
        raise InputError(str(error)) from None


def _sizes(name: str, given: Any, low: int, high: int) -> list[int]:
    sizes = list(given) if isinstance(given, Iterable) and not isinstance(given, str | Integral) else [given]
    for size in sizes:
        require_whole(name, size, low, high)
    if not 0 < len(set(sizes)) <= _MOST_SIZES:
        raise InputError(f"{len(set(sizes))} numbers of {name} are given.", fix=f"Give 1 to {_MOST_SIZES}.")
    return sorted(set(map(int, sizes)))


def _as_spread(subject_sd: float | Mapping[str, float], term: str | None) -> dict[str, float]:
    spread = dict(subject_sd) if isinstance(subject_sd, Mapping) else dict.fromkeys([GAIN, term or GAIN], subject_sd)
    for sd in spread.values():
        check_number("subject_sd", sd, 0, 10)
    return {name: float(sd) for name, sd in spread.items() if sd}


def _typical(design: PairDesign, n_voxels: int | None, reliability: float | None) -> Cohort:
    n_voxels = HAXBY.n_voxels if n_voxels is None else n_voxels
    reliability = HAXBY.reliability if reliability is None else reliability
    require_whole("n_voxels", n_voxels, 1)
    check_number("reliability", reliability, 0, 1)
    return typical_cohort(design, np.ones((1, len(design.conditions)), bool), min(n_voxels, MOST_VOXELS), reliability)


def _like_pilot(pilot: Mapping[Any, Patterns], design: PairDesign) -> tuple[Cohort, dict[str, float]]:
    """From the subjects who were shown the whole design. Also the SD of the terms in which they differ."""
    whole = {name: patterns for name, patterns in pilot.items() if set(design.conditions) <= set(patterns.conditions)}
    if not whole:
        known = max((patterns.conditions for patterns in pilot.values()), key=len)
        lacking = next(name for name in design.conditions if name not in known)
        raise InputError(
            f"No subject of the pilot has the whole design: {lacking!r} is missing.{did_you_mean(lacking, known)}",
            fix="Plan with the pilot's design, or without a pilot and with the reliability of one run.",
        )
    measured = []
    for name, patterns in whole.items():
        with naming(f"Pilot subject {name!r}:"), _too_few_is_bad_input():
            measured.append(measure_subject(patterns, design))
    moments = [measure_moments(patterns, design) for patterns in whole.values()]
    cohort = cohort_like(measured, design)
    return cohort, spread_between(moments, cohort)
