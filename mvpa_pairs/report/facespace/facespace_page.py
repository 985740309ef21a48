"""The figures and report.html of a face-space folder, from its saved tables alone."""

from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
from matplotlib.figure import Figure

from mvpa_pairs.facespace.models import MODELS
from mvpa_pairs.facespace.significance import SIGNIFICANCE
from mvpa_pairs.io.ledger import remove_ours
from mvpa_pairs.io.results.tables import read_saved_table
from mvpa_pairs.io.writing import read_record
from mvpa_pairs.report.facespace.curves import paradigm_figure
from mvpa_pairs.report.facespace.parameter_plots import maps_figure
from mvpa_pairs.report.figures.style import fix_layout, save_figure
from mvpa_pairs.report.page.html import write_page
from mvpa_pairs.wording import number, p_equals


class ParadigmText(NamedTuple):
    figure: int
    title: str
    in_people: str
    tested_in_paper: bool = False
    fail_in_paper: tuple[str, ...] = ()

    def in_paper(self, model: str) -> str:
        if not self.tested_in_paper:
            return "not tested"
        return "mismatch" if model in self.fail_in_paper else "match"


SECTIONS = {
    "anti_face": ParadigmText(
        4,
        "Anti-face adaptation",
        "A target's own anti-face makes it easier to identify, and another target's anti-face makes it harder "
        "(Leopold et al., 2001).",
        tested_in_paper=True,
    ),
    "adaptor_distance": ParadigmText(
        6,
        "Adaptor distance",
        "A moderate anti-face gives an aftereffect, and the average face hardly any (Leopold & Bondar, 2005).",
    ),
    "opposite": ParadigmText(
        8,
        "Opposite and non-opposite adaptors",
        "An opposite adaptor helps more than an equally distant one that is not opposite (Rhodes & Jeffery, 2006).",
        tested_in_paper=True,
        fail_in_paper=("traditional",),
    ),
    "learning": ParadigmText(
        10,
        "Learning",
        "Practice improves identification along non-opposite trajectories only (Rhodes & Jeffery, 2006).",
    ),
}
_number = partial(number, decimals=3)
_TABLES = ("curves", "thresholds", "tests", "maps")


def write_facespace_report(out: Path) -> Path:
    settings = read_settings(out)
    tables = {name: read_saved_table(path) for name in _TABLES if (path := out / f"{name}.tsv").exists()}
    front_ends = {"gaussian": "Gaussian", "pca": f"PCA, {'given' if settings['landmarks'] else 'generated'} faces"}
    return write_page(
        "facespace.html",
        out / "report.html",
        settings=settings,
        models=MODELS,
        significance=SIGNIFICANCE,
        verdicts=_verdicts(tables["tests"], front_ends),
        comparisons=_comparisons(tables["tests"], front_ends),
        sections=[_section(paradigm, tables, front_ends, settings["printed_eq7"], out) for paradigm in SECTIONS],
    )


def read_settings(out: Path) -> dict[str, Any]:
    """What the folder's tables were computed with. Empty if that is not known."""
    return read_record(out / "settings.json")


def remove_results(out: Path) -> None:
    """Delete the tables, figures and page that an earlier run wrote, and nothing else."""
    figures = [name for paradigm in SECTIONS for name in _figure_names(paradigm)]
    files = [f"figures/{name}.{suffix}" for name in figures for suffix in ("pdf", "png")]
    remove_ours(out / file for file in ("report.html", *(f"{name}.tsv" for name in _TABLES), *files))


def _figure_names(paradigm: str) -> tuple[str, str]:
    number = SECTIONS[paradigm].figure
    return f"fig{number}_{paradigm}", f"fig{number}b_{paradigm}_maps"


def _section(
    paradigm: str, tables: dict[str, pd.DataFrame], front_ends: dict[str, str], printed_eq7: bool, out: Path
) -> dict[str, Any]:
    own = {name: table[table.paradigm == paradigm] for name, table in tables.items()}
    curves_name, maps_name = _figure_names(paradigm)
    figure = paradigm_figure(paradigm, own["curves"], own["thresholds"], front_ends, printed_eq7)
    thresholds, tests = own["thresholds"], own["tests"]
    section = SECTIONS[paradigm]._asdict() | {
        "curves": _save(figure, out, curves_name),
        "thresholds": _by_model(
            thresholds.assign(
                cell=thresholds.threshold.map(_number) + " (" + thresholds.logistic_midpoint.map(_number) + ")"
            ),
            "condition",
            front_ends,
        ),
        "tests": _by_model(
            tests.assign(
                effect=tests.effect.where(tests.criterion, tests.effect + " (not a criterion)"),
                cell=tests.difference.map(_number) + ", " + tests.p.map(p_equals),
            ),
            "effect",
            front_ends,
        ),
        "unwanted": tests[~tests.criterion & (tests.p < SIGNIFICANCE)].difference.abs().tolist(),
        "maps": None,
    }
    if len(maps := own.get("maps", pd.DataFrame())):
        counts = pd.crosstab([maps.front_end, maps.model], maps.verdict)
        counts = counts.reindex(columns=["match", "mismatch", "none"], fill_value=0).stack().rename("cell")
        section["maps"] = _save(maps_figure(maps, front_ends, printed_eq7), out, maps_name)
        section["counts"] = _by_model(counts.reset_index(), "verdict", front_ends)
    return section


def _save(figure: Figure, out: Path, name: str) -> Path:
    fix_layout(figure)
    return save_figure(figure, out / "figures", name, spare_edits=True)


def _by_model(table: pd.DataFrame, row: str, front_ends: dict[str, str]) -> pd.DataFrame:
    """The column `cell`, with a column a model and a row for each front end and value of `row`."""
    wide = table.pivot_table("cell", ["front_end", row], "model", aggfunc="first", sort=False)[list(MODELS)]
    wide = wide.rename(index=front_ends, level="front_end").reset_index()
    return wide.rename(columns=lambda name: name.replace("_", " ").capitalize())


def _verdicts(tests: pd.DataFrame, front_ends: dict[str, str]) -> pd.DataFrame:
    ours = tests.groupby(["paradigm", "model", "front_end"]).verdict.first()
    return pd.DataFrame(
        {
            "Paradigm": section.title,
            "Model": model,
            "The paper": section.in_paper(model),
            **{label: ours[paradigm, model, front_end] for front_end, label in front_ends.items()},
        }
        for paradigm, section in SECTIONS.items()
        for model in MODELS
    )


def _comparisons(tests: pd.DataFrame, front_ends: dict[str, str]) -> list[dict[str, Any]]:
    """Our verdicts where the paper has one, each with its weakest criterion."""
    weakest = tests[tests.criterion].sort_values("t").drop_duplicates(["paradigm", "model", "front_end"]).sort_index()
    return [
        {
            "case": f"{section.title}, {row.model} model ({front_ends[row.front_end]})",
            "agrees": row.verdict == section.in_paper(row.model),
            "ours": row.verdict,
            "theirs": section.in_paper(row.model),
            "weakest": f"“{row.effect}”, by {_number(row.difference)} ({p_equals(row.p)})",
        }
        for row in weakest.itertuples()
        if (section := SECTIONS[row.paradigm]).tested_in_paper
    ]
