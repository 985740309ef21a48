"""The map of the gain in the report."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from mvpa_pairs.combination.corrected.sphere_gains import GAIN_MARGIN
from mvpa_pairs.io.results.folder import Results
from mvpa_pairs.report.contents import Chapter, Passage
from mvpa_pairs.report.figures.brain_views import gain_maps
from mvpa_pairs.report.sections.group_maps import cluster_passages, cluster_table
from mvpa_pairs.report.sections.parts import ReportSection, Topic
from mvpa_pairs.report.text.narrator import Narrator
from mvpa_pairs.study.analyses.gain_map import GAIN_TESTS
from mvpa_pairs.study.analyses.group_maps import MAP_TESTS

_TITLE = "Map of the gain"

_METHODS = """
## The gain in every sphere

The moments of the rule, with less weight on noisy voxels and no whitening, were also summed
over the ROI's voxels within
{{ "%g" % settings.searchlight.radius_mm }} mm of each voxel. They were pooled over the subjects who had that voxel, if
these were at least half. Each sphere's 95 % interval came from the subjects' pseudo-values, and was not corrected for
the number of spheres.
{% if corrected %}
The map was tested for a gain more than {{ margin }} above that of an average
{%- if corrected > 1 %}, and for one more than {{ margin }} below that of a sum{% endif +%}.
If singles and pairs differed in their timing, that had to hold under each reading which the verdict allows for.
A subject's effect in such a test was the residual of the gain's equation at the tested gain.
{% endif %}

"""


def _tests(results: Results) -> pd.DataFrame:
    tests = results[MAP_TESTS]
    return tests[tests.measure.isin(GAIN_TESTS)]


def _topics(results: Results) -> list[Topic]:
    return [Topic(Chapter.RULE, _TITLE, gain_maps(results), tables=[cluster_table(results, _tests(results))])]


def _facts(results: Results) -> dict[str, Any]:
    return {"margin": GAIN_MARGIN, "corrected": _tests(results).measure.nunique()}


def _results(narrator: Narrator) -> Iterator[Passage]:
    yield Passage(Chapter.RULE, _TITLE, [f"The gain was also mapped in spheres{narrator.see('gain_map')}."])
    yield from cluster_passages(narrator, _tests(narrator.results), Chapter.RULE, _TITLE)


SECTION = ReportSection(_topics, _METHODS, _facts, _results)
