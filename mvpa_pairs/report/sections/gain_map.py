"""The map of the gain in the report."""

from collections.abc import Iterator

from mvpa_pairs.io.results.folder import Results
from mvpa_pairs.report.contents import Chapter, DisplayTable, Passage
from mvpa_pairs.report.figures.brain_views import gain_maps
from mvpa_pairs.report.sections.parts import ReportSection, Topic
from mvpa_pairs.report.text.narrator import Narrator
from mvpa_pairs.study.analyses.gain_map import GAIN_SPHERES
from mvpa_pairs.wording import listed

_METHODS = """
## The gain in every sphere

The moments of the rule, with less weight on noisy voxels and no whitening, were also summed
over the ROI's voxels within
{{ "%g" % settings.searchlight.radius_mm }} mm of each voxel. They were pooled over the subjects who had that voxel, if
these were at least half. Each sphere's 95 % interval came from the subjects' pseudo-values, and was not corrected for
the number of spheres.

"""


def _topics(results: Results) -> list[Topic]:
    return [Topic(Chapter.RULE, "Map of the gain", gain_maps(results))]


def _results(narrator: Narrator) -> Iterator[Passage]:
    rows = narrator.within(narrator.results[GAIN_SPHERES])
    counts = {"n_spheres": "Spheres", "n_above_average": "Above an average"}
    # A gain that is only a lower bound cannot be shown to fall short of a sum's.
    if not narrator.results.design.singles_displaced:
        counts["n_below_sum"] = "Below a sum"
    cells = rows[list(counts)].map("{:,.0f}".format).rename(columns=counts)
    opening = f"The gain was also mapped in spheres, with no correction for their number{narrator.see('gain_map')}."
    if len(cells) == 1:
        n, *shares = cells.iloc[0]
        lay = listed(f"{side.lower()} in {share}" for side, share in zip(cells.columns[1:], shares, strict=True))
        where = narrator.at(*rows.iloc[0][["task", "roi"]])
        yield Passage(Chapter.RULE, "The rule", [opening, f"Of {n} spheres{where}, the 95 % CI lay {lay}."])
    elif len(cells):
        cells.insert(0, "ROI", list(map(narrator.place, rows.task, rows.roi)))
        yield Passage(Chapter.RULE, "The rule", [opening], [DisplayTable("Where the spheres' 95 % CIs lay", cells)])


SECTION = ReportSection(_topics, _METHODS, results=_results)
