"""Tracing each number of results.md back to the tables, without the code that worded it."""

import re

import numpy as np
import pandas as pd

from mvpa_pairs.study.summary import leading_rois

N = r"(−?\d[\d,]*(?:\.\d+)?(?<!,))"
# The levels of intervals and tests, chance, the whole, and the gains of an average and a sum.
CONSTANTS = {"95", "100", "0.05", "0.5", "0.1", "0", "1", "2"}
TEST = (
    rf"[tF]\((?P<df1>[\d.]+)(?:, (?P<df2>[\d.]+))?\) = (?P<statistic>{N})"
    r"(?:, p| \|) (?:= )?(?P<p_corrected>(?:< )?[\d.]+\d)"
    rf"(?:(?:, (?:d|ηp²|partial r) =| \|) (?P<effect_size>{N})(?! \())?"
)
INTERVAL = rf"(?P<estimate>{N})(?P<percent> %)?(?:, 95 % CI | \(95 % CI | \()(?P<ci_low>{N})(?: %)? to (?P<ci_high>{N})"


def untraced_numbers(text, results):
    """Numbers that stand together must be one row's. A lone one must be a cell, a group's mean, or a count of rows."""
    tables, untraced = results.tables, []
    text = _without_names(text.replace("\\", ""), results)
    rule = tables["rule"].rename(columns={"value": "estimate"})
    # A bias is given for the part that it favours.
    mirrored = rule.assign(estimate=-rule.estimate, ci_low=-rule.ci_high, ci_high=-rule.ci_low)
    cells = tables["planned_cells"].rename(columns={"value": "estimate"})
    estimates = pd.concat([rule, mirrored, cells, tables["stats"]])
    for pattern, rows in (
        (rf"{INTERVAL}\)?(?:; | \| ){TEST}", tables["stats"]),
        (rf"{INTERVAL}; p (?:= )?(?P<p_corrected>(?:< )?[\d.]+\d)", tables["stats"]),
        (TEST, tables["stats"]),
        (INTERVAL, estimates),
    ):
        for found in re.finditer(pattern, text):
            cells = {column: shown for column, shown in found.groupdict().items() if shown}
            scale = 100 if cells.pop("percent", None) else 1
            fits = [_reads_as(shown, scale * rows[column].to_numpy(float)) for column, shown in cells.items()]
            if not np.all(fits, axis=0).any():
                untraced.append(found[0])
        text = re.sub(pattern, "", text)

    values, counts = _values(tables), _counts(results)
    for shown, percent in re.findall(rf"(?<![\w.]){N}( %)?", text):
        pool = 100 * values if percent else values if "." in shown else counts
        if shown not in CONSTANTS and not _reads_as(shown, pool).any():
            untraced.append(shown)
    return untraced


def _reads_as(shown, values):
    if shown.startswith("<"):
        return values < float(shown[1:])
    decimals = len(shown.partition(".")[2])
    return np.abs(values - float(shown.replace("−", "-").replace(",", ""))) <= 0.5001 * 10.0**-decimals


def _without_names(text, results):
    names = {*results.settings.get("planned", {}), *results.design.conditions, *results.design.position_names}
    names |= {
        name for rows in results.tables.values() for key in ("task", "roi", "group") for name in set(rows.get(key, []))
    }
    for name in sorted(
        (name for name in names if isinstance(name, str) and re.search(r"\d", name)), key=len, reverse=True
    ):
        text = text.replace(name, "")
    return re.sub(r"(Figures?|Tables?) S?\d+((, | and )S?\d+)*|\(2023\)", "", text)


def _values(tables):
    rule, stats = tables["rule"], tables["stats"]
    found = [rule.value, -rule.value, rule.ci_low.abs(), rule.ci_high.abs(), stats.estimate]
    found += [tables["planned_cells"].weight, rule.ci_high + 0.005, 0.005 - rule.ci_low]
    found += [np.floor(tables["prevalence"].prevalence_low.astype(float) * 100) / 100]
    found += [tables["prevalence"].p_majority_corrected, tables["mean_permutations"].p]
    for name, by, columns in (
        ("decoding", [], ["accuracy"]),
        ("distances", [], ["distance"]),
        ("reliability", [], ["reliability"]),
        ("model_fits", ["model"], ["correlation"]),
        ("synthetic", ["training"], ["accuracy"]),
        ("weights_uncorrected", ["term"], ["value"]),
        *(("part_weights", [owner], ["weight"]) for owner in ("position", "object", "role")),
    ):
        own = tables[name].groupby(["task", "roi", *by, "subject"])[columns].mean()
        found.append(own.groupby(["task", "roi", *by]).mean().to_numpy(float).ravel())
    return np.concatenate([np.asarray(each, float) for each in found])


def _counts(results):
    tables = results.tables
    tests = tables["stats"].dropna(subset="p")
    found = [len(results.subjects), tables["rois"].roi.nunique(), *tables["groups"].group.value_counts()]
    found += [
        len(tables["prevalence"]),
        *tests.n,
        *tables["verdict"].n,
        *tables["prevalence"].n,
        *tables["prevalence"].n_significant,
    ]
    found += list(tables["planned_cells"][["n", "weight"]].to_numpy().ravel())
    found += list(tables["gain_spheres"].select_dtypes("number").to_numpy().ravel())
    found += list(tables["weights_corrected"].groupby(["task", "roi"]).subject.nunique())
    others = tables["verdict"].query("pair_type == 'all' and group == 'all'")
    others = others[~others.roi.isin(leading_rois(results))]
    is_told = ~others.outcome.isin(["cannot tell", "no rule fits"])
    several = is_told & others.rules.fillna("").astype(str).str.contains(";")
    found += [*others.task.value_counts(), *others[several].task.value_counts(), len(leading_rois(results))]
    found += list(others[~several].fillna("").groupby(["task", "outcome", "rules"]).size())
    return np.array(found, float)
