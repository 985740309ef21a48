"""`mvpa-pairs facespace`: every simulation of Ross, Deroche & Palmeri (2014), as tables, figures and a page."""

import hashlib
from collections.abc import Sequence
from itertools import product
from os import PathLike
from pathlib import Path

import pandas as pd

from mvpa_pairs.compute import Progress, usable_cores
from mvpa_pairs.errors import in_file, require_whole
from mvpa_pairs.facespace.experiment import N_SIMULATIONS, run_experiments
from mvpa_pairs.facespace.front_ends import FrontEnd, GaussianFrontEnd, PcaFrontEnd
from mvpa_pairs.facespace.models import Exemplar, Model, Traditional, TwoPool
from mvpa_pairs.facespace.paradigms import PARADIGMS
from mvpa_pairs.facespace.parameter_grid import parameter_maps, table_1_dimensions
from mvpa_pairs.facespace.shapes import generate_landmarks
from mvpa_pairs.io.landmarks import read_landmarks
from mvpa_pairs.io.ledger import telling_what_is_set_aside
from mvpa_pairs.io.results.access import claim_folder
from mvpa_pairs.io.results.tables import write_table
from mvpa_pairs.io.writing import write_json
from mvpa_pairs.report.facespace.facespace_page import read_settings, remove_results, write_facespace_report
from mvpa_pairs.version import __version__


def run_facespace(
    out: str | PathLike[str],
    maps: bool = False,
    landmarks: str | PathLike[str] | None = None,
    seed: int = 0,
    n_jobs: int = -1,
    progress: Progress | None = None,
    printed_eq7: bool = False,
) -> Path:
    """Run every face-space model, front end and paradigm of Ross, Deroche & Palmeri (2014), and write a report.

    Parameters
    ----------
    out : path
        The folder to write into.
    maps : bool
        Besides the parameters of the paper's Table 2, also run the whole grid of its Table 1. This takes minutes.
    landmarks : path, optional
        A folder of .tem files, or a table. Without it, the PCA front end gets generated faces.
    seed : int
        The same seed gives the same results.
    n_jobs : int
        The number of threads, or -1 for all cores.
    progress : callable, optional
        Called with the amount that is done and the total.
    printed_eq7 : bool
        Use the paper's Eq. 7 as it is printed, in place of our repair.

    Returns
    -------
    Path
        The report.

    Examples
    --------
    >>> report = mp.run_facespace("facespace")  # doctest: +SKIP
    """
    out, n_jobs = Path(out), usable_cores(n_jobs)
    require_whole("seed", seed, 0)
    models = [Exemplar(), Traditional(printed_eq7=printed_eq7), TwoPool()]
    pca = _pca_front_end(landmarks, models)
    front_ends = [GaussianFrontEnd(), pca]
    settings = {
        "version": __version__,
        "seed": int(seed),
        "n_simulations": N_SIMULATIONS,
        "printed_eq7": bool(printed_eq7),
        "landmarks": None if landmarks is None else Path(landmarks).resolve().name,
        "n_faces": len(pca.shapes),
        "shapes_sha256": hashlib.sha256(pca.shapes.tobytes()).hexdigest(),
    }
    claim_folder(out, "facespace")

    tables = _at_table_2(front_ends, models, seed, None if maps else progress)
    if maps:
        tables["maps"] = _over_table_1(front_ends, models, seed, n_jobs, progress)

    with telling_what_is_set_aside(out):
        # Earlier maps took minutes, so they stay as long as they belong with the new tables.
        if read_settings(out) != settings:
            remove_results(out)
        write_json(settings, out / "settings.json")
        for name, table in tables.items():
            write_table(table, out / f"{name}.tsv")
        return write_facespace_report(out)


def _pca_front_end(landmarks: str | PathLike[str] | None, models: Sequence[Model]) -> PcaFrontEnd:
    faces = generate_landmarks() if landmarks is None else read_landmarks(landmarks)
    with in_file(landmarks):
        front_end = PcaFrontEnd(faces)
        front_end.require_dimensions(max(model.n_dimensions for model in models))
    return front_end


def _at_table_2(
    front_ends: Sequence[FrontEnd], models: Sequence[Model], seed: int, progress: Progress | None
) -> dict[str, pd.DataFrame]:
    cases = list(product(front_ends, models))
    experiments = []
    for done, (front_end, model) in enumerate(cases, start=1):
        # One thread: a single parameter set is too little work to release Python's lock for long.
        experiments += run_experiments(model, list(PARADIGMS.values()), front_end, N_SIMULATIONS, seed, n_jobs=1)
        if progress:
            progress(done, len(cases))
    return {
        "curves": pd.concat(each.curves() for each in experiments),
        "thresholds": pd.concat(each.thresholds() for each in experiments),
        "tests": pd.concat(each.tests().assign(verdict=each.verdict()) for each in experiments),
    }


def _over_table_1(
    front_ends: Sequence[FrontEnd], models: Sequence[Model], seed: int, n_jobs: int, progress: Progress | None
) -> pd.DataFrame:
    sizes = [len(table_1_dimensions(front_end)) * len(models) for front_end in front_ends]
    tables: list[pd.DataFrame] = []

    def advance(done: int, _: int) -> None:
        if progress:
            progress(sum(sizes[: len(tables)]) + done, sum(sizes))

    for front_end in front_ends:
        tables.append(parameter_maps(models, front_end=front_end, seed=seed, n_jobs=n_jobs, progress=advance))
    return pd.concat(tables)
