"""Results whose rule was really fitted, to simulated patterns, with no files and no other analysis."""

from pathlib import Path

import pandas as pd

from mvpa_pairs.combination.corrected.moments import measure_moments
from mvpa_pairs.combination.corrected.subject_weights import own_fits, own_weights
from mvpa_pairs.io.results.folder import Results
from mvpa_pairs.simulate.voxels import simulate_patterns
from mvpa_pairs.stats.between_subjects import EVERYONE, Participants
from mvpa_pairs.stats.planned import Comparison, planned_tests
from mvpa_pairs.stats.subject_scores import participant_tests
from mvpa_pairs.study.analyses import rule as rule_analysis
from mvpa_pairs.study.analyses.catalogue import TABLES, group_tests
from mvpa_pairs.study.loading import parse_config


def simulated(design, rule, n=8, seed=0, **settings):
    settings = {"n_runs": 4, "n_voxels": 150, "reliability": 0.9} | settings
    return [simulate_patterns(design, rule, seed=seed + number, **settings) for number in range(n)]


def rule_tables(rois, design, groups=(), rule=(0.66, 0.28)):
    """The pipeline's tables of the rule, for the subjects, tasks and ROIs of the table `rois`."""
    subjects = list(rois.subject.unique())
    group_of = {subject: groups[place % len(groups)] for place, subject in enumerate(subjects) if groups}
    tables = {"groups": pd.DataFrame(group_of.items(), columns=["subject", "group"])}
    if not design.pairs:
        return tables
    patterns = simulated(design, rule, len(subjects), n_voxels=60, reliability=0.97)
    moments = {name: measure_moments(each, design) for name, each in zip(subjects, patterns, strict=True)}
    own = (
        pd.DataFrame(own_weights(own_fits(each, design), design)).assign(subject=name) for name, each in moments.items()
    )
    tables["weights_corrected"] = rois[["subject", "task", "roi"]].merge(pd.concat(own))
    members = {group: [name for name in subjects if group_of[name] == group] for group in groups}
    places, fits = (
        rois[["task", "roi"]].drop_duplicates(),
        rule_analysis.each_fit(moments, design, {EVERYONE: subjects} | members),
    )
    for table, rows in rule_analysis.fitted_tables(fits).items():
        tables[table.name] = table.stack([places.merge(rows.drop(columns=["task", "roi"]), how="cross")])
    return tables


def fitted_study(design, places, participants=None, planned=None, jackknife=False):
    """`places` maps an ROI, or a (task, ROI), to its subjects' patterns. `participants` has a row for each subject."""
    if participants is not None:
        table = pd.DataFrame(participants).rename(index="{:02}".format)
        participants = Participants(table, "group" if "group" in table else None)
    fits, sizes, shown = [], [], set()
    for place, subjects in places.items():
        task, roi = place if isinstance(place, tuple) else ("main", place)
        named = {f"{number:02}": patterns for number, patterns in enumerate(subjects)}
        moments = {
            name: measure_moments(patterns, design, jackknife=jackknife or len(named) < 5)
            for name, patterns in named.items()
        }
        groups = {EVERYONE: named} | (participants.groups if participants else {})
        fits += rule_analysis.each_fit(moments, design, groups, task=task, roi=roi)
        for name, patterns in named.items():
            sizes.append({"subject": name, "task": task, "roi": roi, "n_voxels": patterns.n_voxels})
            runs, conditions = patterns.shown.nonzero()
            shown |= {(name, task, f"run-{r}", patterns.conditions[c]) for r, c in zip(runs, conditions, strict=True)}
    fitted = rule_analysis.fitted_tables(fits)
    tables = {name: fitted.get(table, table.stack([])) for name, table in TABLES.items()}
    tables["rois"] = TABLES["rois"].stack([pd.DataFrame(sizes)])
    tables["run_conditions"] = pd.DataFrame(sorted(shown), columns=TABLES["run_conditions"].columns)
    tests, scores = [group_tests(tables, design)], tables["pseudo_values"]
    if planned:
        comparisons = {name: Comparison(task=["main"], **each) for name, each in planned.items()}
        own, tables["planned_cells"] = planned_tests(scores, comparisons, participants)
        tests.insert(0, own)
    if participants:
        explored = scores[scores.term.map(rule_analysis.ANALYSIS.measure.is_explored)]
        tests.append(participant_tests(explored, participants, rule_analysis.MEASURE))
        long = participants.table.rename_axis("subject").reset_index()
        tables["groups"] = TABLES["groups"].stack([long[["subject", "group"]]] if "group" in long else [])
        covariates = long.melt("subject", participants.covariates, var_name="covariate")
        tables["covariates"] = TABLES["covariates"].stack([covariates])
    tables["stats"] = TABLES["stats"].stack(tests)
    settings = parse_config({"input": {"table": "voxels.csv"}}, Path()).resolved() | {"planned": planned or {}}
    if participants:
        settings["participants"] = {"covariates": participants.covariates}
    subjects = list(tables["rois"].subject.unique())
    return Results(Path(), tables, design, settings, True, {"mvpa-pairs": "1.2.3"}, subjects, None)
