"""The correction of the group's maps in the report, and the clusters that it leaves."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from mvpa_pairs.io.results.folder import Results
from mvpa_pairs.report.contents import Chapter, DisplayTable, Passage
from mvpa_pairs.report.sections.parts import ReportSection, Topic
from mvpa_pairs.report.text.narrator import Narrator
from mvpa_pairs.stats.group_maps import LARGEST_T
from mvpa_pairs.study.analyses.gain_map import GAIN_TESTS
from mvpa_pairs.study.analyses.group_maps import MAP_CLUSTERS, MAP_TESTS
from mvpa_pairs.wording import ALPHA, count, number, number_like, p_equals, p_value

_MOST_CLUSTERS_SHOWN = 5
_MOST_MAPS_QUOTED = 3

_METHODS = """
## Tests of the maps

The group's maps ({{ listed(tables.map_tests.measure.unique()) }}) were tested one-sided, in the voxels that at least
half of the subjects, and at least two, had. A subject who lacked a voxel counted as having no effect there.
The t-map, capped at {{ largest_t }}, underwent threshold-free cluster enhancement
({{ cite("Smith & Nichols, 2009") }}) with E = 0.5 and H = 2, among
{{ "vertices that shared an edge" if results.on_surface else "voxels that shared a face" }}.
The family-wise error was controlled within each map and ROI, and not over the maps, by the largest enhanced value in
each of {{ span(tables.map_tests.n_flips, "sign flip") }} of the subjects ({{ cite("Nichols & Holmes, 2002") }}).
"""


def _tests(results: Results) -> pd.DataFrame:
    """The gain's maps stand with the rule."""
    tests = results[MAP_TESTS]
    return tests[~tests.measure.isin(GAIN_TESTS)]


def _clusters_of(results: Results, tests: pd.DataFrame) -> pd.DataFrame:
    return tests[list(MAP_TESTS.keys)].merge(results[MAP_CLUSTERS])


def _map_name(row: Any) -> str:
    return row.measure + f" ({row.name})" * bool(row.name)


def _peak(row: Any) -> str:
    if pd.notna(row.vertex):
        return f"{row.structure.removeprefix('cortex_')} vertex {row.vertex:.0f}"
    return f"{', '.join(number(mm, 0) for mm in (row.x_mm, row.y_mm, row.z_mm))} mm"


def cluster_table(results: Results, tests: pd.DataFrame) -> DisplayTable:
    """The strongest clusters of these rows of map_tests.tsv."""
    clusters = _clusters_of(results, tests)
    shown = clusters.groupby(list(MAP_TESTS.keys), sort=False).head(_MOST_CLUSTERS_SHOWN)
    cells = [
        {
            "Map": _map_name(row),
            "Task": row.task,
            "ROI": row.roi,
            "Size": f"{row.n_voxels:,.0f}",
            "Peak": _peak(row),
            "Value": number_like(row.value)(row.value),
            "Corrected p": p_value(row.p),
        }
        for row in shown.itertuples()
    ]
    strongest = f": the {_MOST_CLUSTERS_SHOWN} strongest of each map" * (len(shown) < len(clusters))
    title = f"Clusters with a corrected p < {ALPHA}{strongest}"
    return DisplayTable(title, pd.DataFrame(cells), ("Size", "Value", "Corrected p"))


def _topics(results: Results) -> list[Topic]:
    return [Topic(Chapter.DECODING, "Clusters", [], tables=[cluster_table(results, _tests(results))])]


def _outcomes(narrator: Narrator, tests: pd.DataFrame) -> Iterator[str]:
    # n subjects have 2ⁿ sign flips, of which the data are one.
    can_pass = tests[0.5**tests.n < ALPHA]
    if len(can_pass) < len(tests):
        yield f"In {count(len(tests) - len(can_pass), 'map')}, the subjects were too few for any cluster to pass."
    if len(can_pass) > _MOST_MAPS_QUOTED:
        yield f"A cluster passed in {(can_pass.n_passed > 0).sum()} of {count(len(can_pass), 'map')}."
        return
    for number_of_row, row in enumerate(can_pass.itertuples()):
        opening = f"The map of {_map_name(row)}{narrator.at(row.task, row.roi)} had"
        if len(clusters := _clusters_of(narrator.results, can_pass.iloc[[number_of_row]])):
            extent = f"{row.n_passed:,.0f} of {row.n_voxels:,.0f} spheres"
            yield f"{opening} {count(len(clusters), 'cluster')} ({extent}; lowest {p_equals(row.p)})."
        else:
            yield f"{opening} no cluster (lowest {p_equals(row.p)})."


def cluster_passages(narrator: Narrator, tests: pd.DataFrame, chapter: Chapter, title: str) -> Iterator[Passage]:
    """What these rows of map_tests.tsv found, if there are any."""
    if len(tests):
        opening = "Each group map was corrected for its family-wise error by threshold-free cluster enhancement."
        table = cluster_table(narrator.results, tests)
        tables = [DisplayTable(table.title, table.shown_cells)] * bool(len(table.cells))
        yield Passage(chapter, title, [opening, *_outcomes(narrator, tests)], tables)


def _results(narrator: Narrator) -> Iterator[Passage]:
    return cluster_passages(narrator, _tests(narrator.results), Chapter.DECODING, "Clusters")


SECTION = ReportSection(_topics, _METHODS, lambda results: {"largest_t": LARGEST_T}, _results)
