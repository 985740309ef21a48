"""Recomputes a row of the statistics from its words alone, with plain loops, scipy and statsmodels."""

import re
from collections import defaultdict
from functools import cache
from itertools import product
from statistics import fmean

import numpy as np
import pandas as pd
from scipy import stats
from statsmodels.stats.anova import AnovaRM

KINDS = {
    "identity": "identity",
    "position": "position",
    "identity across positions": "identity_across_position",
    "position across objects": "position_across_identity",
    "swapped objects": "swapped",
    "shared object (same position)": "shared_same_position",
    "shared object (other position)": "shared_other_position",
    "no shared object": "disjoint",
}
TERMS = {
    "max weight": {"max_weight": 1},
    "min weight": {"min_weight": 1},
    "max − min": {"max_weight": 1, "min_weight": -1},
    "mean of max and min weights": {"max_weight": 0.5, "min_weight": 0.5},
    "offset": {"offset": 1},
    "position bias": {"position_bias": 1},
    "slope of the sum model": {"sum_slope": 1},
    "intercept of the sum model": {"sum_intercept": 1},
    "R² of the sum model": {"sum_r2": 1},
    "intercept of the weighted model": {"weighted_intercept": 1},
    "R² of the weighted model": {"weighted_r2": 1},
}


def mean(values):
    values = list(values)
    return fmean(values) if values else np.nan


class Reference:
    def __init__(self, tables, design):
        self.design = design
        self.rows = defaultdict(list)
        for name, table in tables.items():
            for row in table.itertuples():
                self.rows[name, getattr(row, "subject", ""), row.task, getattr(row, "roi", "")].append(row)
        self.subjects = sorted({key[1] for key in self.rows})
        self.anova = cache(self._anova)

    def expected(self, row):
        if row.test == "repeated-measures ANOVA":
            return self._f_test(row)
        samples, null = self._samples(row)
        samples = np.array(samples)[:, ~np.isnan(samples).any(axis=0)]
        assert row.test == ("one-sample t" if len(samples) == 1 else "paired t")
        result = stats.ttest_1samp(*samples, null) if len(samples) == 1 else stats.ttest_rel(*samples)
        values = samples[0] if len(samples) == 1 else samples[0] - samples[1]
        interval = result.confidence_interval()
        return {
            "n": len(values),
            "estimate": values.mean(),
            "ci_low": interval.low,
            "ci_high": interval.high,
            "statistic": result.statistic,
            "df1": result.df,
            "p": result.pvalue,
            "effect_size": (values.mean() - null) / values.std(ddof=1),
        }

    def _samples(self, row):
        places = list(product(row.task.split(" vs "), row.roi.split(" vs ")))
        scope, _, effect = row.effect.removesuffix(" (other factors ignored)").rpartition(": ")
        measure, _, null = effect.partition(" against ")
        sides = [(name, *places[0]) for name in measure.split(" − ")]
        if len(places) == 2:
            sides = [(measure, *place) for place in places]
        scoring = row.family, scope, measure.split(" − ")
        samples = [[self._score(*scoring, subject, *side) for subject in self.subjects] for side in sides]
        return samples, 0.5 if null == "chance" else float(null or 0)

    def _score(self, family, scope, compared, subject, name, task, roi):
        where = subject, task, roi
        if "constituents" in family:
            return self._constituent(where, scope, name, "_corrected" if "Corrected" in family else "")
        if family == "Corrected weights between types of pair":
            return self._weight("pseudo_values", where, scope, name)
        if "Corrected" in family:
            return self._weight("pseudo_values", where, name, "all")
        if "Uncorrected" in family:
            return self._weight("weights_uncorrected", where, name, None)
        if " − " in name:
            first, second = (self._score(family, scope, compared, subject, n, task, roi) for n in name.split(" − "))
            return first - second
        if family == "Accuracy between types of pair":
            return self._typed(where, "actual", name, compared)
        if "synthetic" in family.lower():
            return mean(r.accuracy for r in self.rows["synthetic", *where] if r.training == name)
        if "singles" in family or "Factors" in family:
            return self._response(where, name)
        if "Ratings" in family:
            return self._rating(where, name)
        if "Gaze" in family:
            column = {"mean gaze height": "mean_y", "SD of gaze height": "sd_y"}[scope]
            return mean(getattr(r, column) for r in self.rows["gaze", *where] if r.stimulus == name)
        return self._accuracy(where, name)

    def _accuracy(self, where, name):
        decoded, pairs = self.rows["decoding", *where], self.design.pairs
        if name == "all contrasts":
            return mean(r.accuracy for r in decoded)
        if name == "all pair contrasts":
            return mean(r.accuracy for r in decoded if r.a in pairs and r.b in pairs)
        return mean(r.accuracy for r in decoded + self.rows["generalization", *where] if r.kind == KINDS[name])

    def _weight(self, table, where, name, pair_type):
        values = {r.term: r.value for r in self.rows[table, *where] if getattr(r, "pair_type", None) == pair_type}
        term = name.replace(" of ", ":").replace(" ", "_")
        return sum(share * values.get(term, np.nan) for term, share in TERMS.get(name, {term: 1}).items())

    def _constituent(self, where, pair, name, suffix):
        rows = [r for r in self.rows["part_weights", *where] if r.pair == pair and name in (r.single, "mean weight")]
        return mean(getattr(r, f"weight{suffix}") for r in rows)

    def _members(self, name):
        named = {"pairs": self.design.pairs, "singles": self.design.constituents, **self.design.pairs_by_type}
        if name in named:
            return named[name]
        members = set(self.design.pairs)
        for level in name.split(", "):
            having = set(self.design.factors[level.removeprefix("not ")])
            members = members - having if level.startswith("not ") else members & having
        return members

    def _response(self, where, name):
        return mean(r.beta for r in self.rows["responses", *where] if r.condition in self._members(name))

    def _rating(self, where, name):
        return mean(r.rating for r in self.rows["ratings", *where] if r.condition in self._members(name))

    def _typed(self, where, training, pair_type, types):
        by_type = {name: defaultdict(list) for name in types}
        for r in self.rows["synthetic", *where]:
            if r.training == training and r.pair_type in types:
                by_type[r.pair_type][self.design.kind(r.a, r.b)].append(r.accuracy)
        shared = set(by_type[types[0]]) & set(by_type[types[1]])
        return mean(mean(by_type[pair_type][kind]) for kind in shared)

    def _f_test(self, row):
        effect, title = re.fullmatch(r"(.*?)(?: \((.*)\))?", row.effect).groups()
        table, cells = self.anova(
            row.family, row.task, row.roi, title or effect if effect.startswith("all ") else title
        )
        named = ["group"] if effect.startswith("all ") else effect.split(" × ")
        f, df1, df2, p = table.loc[":".join(named)]
        expected = {"n": cells["subject"].nunique(), "statistic": f, "df1": df1, "df2": df2, "p": p}
        expected["effect_size"] = f * df1 / (f * df1 + df2)
        if df1 == 1:
            differences = cells.groupby(["subject", *named], sort=False)["y"].mean().to_numpy()
            differences = differences.reshape(-1, *[2] * len(named))
            for _ in named:
                differences = differences[..., 0] - differences[..., 1]
            low, high = stats.ttest_1samp(differences, 0).confidence_interval()
            expected |= {"estimate": differences.mean(), "ci_low": low, "ci_high": high}
        return expected

    def _anova(self, family, task, roi, title):
        factors, score = self._layout(family, task, roi, title)
        rows = [(s, *cell, score(s, *cell)) for s in self.subjects for cell in product(*factors.values())]
        cells = pd.DataFrame(rows, columns=["subject", *factors, "y"])
        cells = cells[~cells["subject"].isin(cells.loc[cells["y"].isna(), "subject"])]
        return AnovaRM(cells, "y", "subject", list(factors)).fit().anova_table, cells

    def _layout(self, family, task, roi, title):
        crossed = {name: [name, f"not {name}"] for name in self.design.factors}
        if "Factors" in family:
            return crossed, lambda s, *levels: self._response((s, task, roi), ", ".join(levels))
        if "Ratings" in family:
            cells = [", ".join(levels) for levels in product(*crossed.values())]
            groups = self.design.pairs_by_type if "types" in title else filter(self._members, cells)
            return {"group": list(groups)}, lambda s, group: self._rating((s, task, roi), group)
        first, types = (part.split(" vs ") for part in title.split(", "))
        if "Corrected" in family:
            factors = {"task": task.split(" vs "), "weight": first, "type": types}
            return factors, lambda s, t, w, k: self._weight("pseudo_values", (s, t, roi), f"{w} weight", k)
        if family == "Training × type of pair":
            return {"training": first, "type": types}, lambda s, *cell: self._typed((s, task, roi), *cell, types)
        factors = {"task": task.split(" vs "), "training": first, "type": types}
        return factors, lambda s, t, *cell: self._typed((s, t, roi), *cell, types)
