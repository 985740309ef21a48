"""`mvpa-pairs demo`: a simulated study in which the published method misreads a sum, and its analysis."""

import tomllib
from os import PathLike
from pathlib import Path

import tomli_w

from mvpa_pairs.commands.run import StudyOutcome, run_study
from mvpa_pairs.commands.simulate import simulate_dataset
from mvpa_pairs.compute import usable_cores
from mvpa_pairs.io.ledger import sort_ledgers, telling_what_is_set_aside
from mvpa_pairs.io.simulated_bids import CONFIG
from mvpa_pairs.io.simulated_bids_config import CONFIG_HEADER
from mvpa_pairs.io.writing import write_text
from mvpa_pairs.simulate.choices import PlantedRule, RuleChoice
from mvpa_pairs.study.parallel import workers_compiling
from mvpa_pairs.study.reuse.snapshots import recall, remember
from mvpa_pairs.study.reuse.steps import fingerprint
from mvpa_pairs.study.run import StageProgress

TRUTHS: dict[str, RuleChoice] = {
    "pLOC": "sum",
    "aLOC": "average",
    "FFA": "max",
    "PPA": PlantedRule("average", explained=0.5),
    "IPS": PlantedRule("average", position_bias=0.4),
}
_N_SUBJECTS = 10
# In the 12 runs of Haxby et al. (2001), the reliability is .43 for four everyday objects and .70 for all categories.
SCOPE = {"subjects": _N_SUBJECTS, "runs": 12, "reliability": 0.5, "tasks": ["oneback"], "seed": 1}

_PLANNED = {
    "gain_falls_along_LOC": {"term": "gain", "roi": ["pLOC", "aLOC"]},
    "upper_object_leads_in_IPS": {"term": "position_bias", "roi": "IPS"},
}


def run_demo(
    out: str | PathLike[str], n_jobs: int = -1, progress: StageProgress = lambda stage, done, total, detail: None
) -> StudyOutcome:
    """Simulate the design of Baeck et al. (2013) with a different rule in each ROI, and analyse it.

    The reliability is as low as that of real data, so the published method reads pLOC's sum as less than an average.

    Parameters
    ----------
    out : path
        The folder that gets `dataset` and `results`.
    n_jobs : int
        The number of cores to use, or -1 for all.
    progress : callable, optional
        Called with a stage's name, the steps that are done, their total and a detail.

    Returns
    -------
    StudyOutcome
        With the path of the report.

    Examples
    --------
    >>> mp.run_demo("demo").report  # doctest: +SKIP
    """
    dataset = Path(out) / "dataset"
    key = fingerprint(str(dataset.absolute()))
    if not recall(dataset.absolute(), key):
        with workers_compiling(min(usable_cores(n_jobs), _N_SUBJECTS)):
            simulate_dataset(
                dataset,
                rule=TRUTHS,
                n_jobs=n_jobs,
                progress=lambda done, total: progress("Simulating", done, total, ""),
                **SCOPE,  # type: ignore[arg-type]
            )
        _plan_analysis(dataset)
        remember(dataset.absolute(), key, [])
    return run_study(dataset, Path(out) / "results", dataset / CONFIG, n_jobs=n_jobs, progress=progress)


def _plan_analysis(dataset: Path) -> None:
    """The halves of LOC follow different rules, so each is searched on its own, and their union is not analysed."""
    config = tomllib.loads((dataset / CONFIG).read_text(encoding="utf-8"))
    config["searchlight"]["rois"] = config["rois"].pop("LOC")["union"]
    with telling_what_is_set_aside(dataset):
        write_text(CONFIG_HEADER + tomli_w.dumps(config | {"planned": _PLANNED}), dataset / CONFIG)
    sort_ledgers(dataset)
