"""Published against corrected weights as reliability falls, for each rule, in voxels and in nodes. All simulated.

python analyses/rule_recovery.py [OUT] [--subjects N] [--n-jobs N]
"""

import argparse
from itertools import product
from pathlib import Path

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from mvpa_pairs.combination.corrected.subject_weights import estimate_weights
from mvpa_pairs.combination.published.regression import regress_pairs
from mvpa_pairs.compute import map_threads
from mvpa_pairs.report.figures.style import (
    BLUE,
    INK,
    ORANGE,
    TWO_COLUMNS,
    mark_simulated,
    new_figure,
    save_figure,
    style,
)
from mvpa_pairs.simulate.choices import RULES
from mvpa_pairs.simulate.paper_design import paper_design
from mvpa_pairs.simulate.population import LEVELS
from mvpa_pairs.simulate.truth import noiseless_weights
from mvpa_pairs.simulate.voxels import SimulatedRoi

DESIGN = paper_design()
N_VOXELS = 3_000
RELIABILITIES = (1.0, 0.9, 0.8, 0.65, 0.5, 0.4, 0.3, 0.2, 0.1)
CASES = list(product(LEVELS, RULES))
WEIGHTS = {"max_weight": ("max weight", "o"), "min_weight": ("min weight", "v")}
METHODS = {"corrected": ("corrected", BLUE), "uncorrected": ("published regression", ORANGE)}


def simulate_subject(subject: int, reliability: float) -> pd.DataFrame:
    """A subject keeps the same true voxels at every reliability."""
    roi = SimulatedRoi(DESIGN, n_voxels=N_VOXELS, reliability=reliability, seed=subject)
    rows = []
    for level, rule in CASES:
        truth, patterns = noiseless_weights(roi.truth(rule, level), DESIGN), roi.patterns(rule, level)
        rows.append((level, rule, "truth", *(truth[weight] for weight in WEIGHTS)))
        rows.append((level, rule, "corrected", *estimate_weights(patterns, DESIGN).value[list(WEIGHTS)]))
        rows.append((level, rule, "uncorrected", *regress_pairs(patterns, DESIGN)[list(WEIGHTS)].median()))
    return pd.DataFrame(rows, columns=["level", "rule", "method", *WEIGHTS]).assign(reliability=reliability)


@style()
def draw(table: pd.DataFrame) -> Figure:
    figure = new_figure(TWO_COLUMNS, 3.9)
    axes = figure.subplots(len(LEVELS), len(RULES), sharex=True, sharey=True)
    for ax, (level, rule) in zip(axes.flat, CASES, strict=True):
        draw_case(ax, table[(table.level == level) & (table.rule == rule)])
        ax.set_title(f"{rule.capitalize()}, in {level}")
    axes[0, 0].set(xlim=(1.05, 0.05), ylim=(-0.2, 1.25), xticks=[1, 0.75, 0.5, 0.25], yticks=[0, 0.5, 1])
    for ax in axes[:, 0]:
        ax.set_ylabel("Weight")
    axes[-1, len(RULES) // 2].set_xlabel("Reliability of the singles")
    keys = [Line2D([], [], color=colour, label=label) for label, colour in METHODS.values()]
    keys.append(Line2D([], [], color=INK, ls=":", lw=0.7, label="noiseless fit in the voxels"))
    keys += [Line2D([], [], color=INK, ls="", label=WEIGHTS[w][0], **marker(w)) for w in WEIGHTS]
    figure.legend(handles=keys, loc="outside lower center", ncols=len(keys))
    mark_simulated(figure)
    return figure


def draw_case(ax: Axes, rows: pd.DataFrame) -> None:
    for weight in WEIGHTS:
        ax.axhline(rows[rows.method == "truth"][weight].mean(), color=INK, ls=":", lw=0.7)
        for method, (_, colour) in METHODS.items():
            subjects = rows[rows.method == method].groupby("reliability")[weight]
            mean, error = subjects.mean(), subjects.sem()
            ax.fill_between(mean.index, mean - error, mean + error, color=colour, alpha=0.2, lw=0)
            ax.plot(mean, color=colour, **marker(weight))


def marker(weight: str) -> dict[str, object]:
    return {"marker": WEIGHTS[weight][1], "mew": 0.7} | ({"mfc": "white"} if weight == "min_weight" else {})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", nargs="?", type=Path, default=Path("rule_recovery"))
    parser.add_argument("--subjects", type=int, default=20)
    parser.add_argument("--n-jobs", type=int, default=-1)
    options = parser.parse_args()
    settings = list(product(range(options.subjects), RELIABILITIES))
    table = pd.concat(
        map_threads(lambda setting: simulate_subject(*setting), settings, options.n_jobs), ignore_index=True
    )
    cell = ["level", "rule", "method", "reliability"]
    # As in a verdict, weights count only where most subjects have them.
    table = table.groupby(cell).filter(lambda rows: rows["max_weight"].notna().mean() > 0.5)
    cells = table.groupby(cell).mean().apply(lambda row: "{:z.2f}/{:z.2f}".format(*row), axis=1)
    print("Simulated mean max/min weights\n" + cells.unstack()[list(RELIABILITIES)].to_string(na_rep=""))
    options.out.mkdir(parents=True, exist_ok=True)
    print(save_figure(draw(table), options.out, "rule_recovery"))


if __name__ == "__main__":
    main()
