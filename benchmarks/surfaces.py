"""The GLM and the searchlight's neighbourhoods on simulated surface data.

python benchmarks/surfaces.py            from files to betas, beside nilearn and beside a volume of as many voxels
python benchmarks/surfaces.py --memory   peak memory of one subject, with 91,282 grayordinates and on full fsaverage
"""

import argparse
import json
import multiprocessing
import tempfile
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
from scipy.sparse.csgraph import dijkstra
from timing import cpu_seconds, peak_memory_gb, print_table, wall_and_cpu_seconds

import mvpa_pairs as mp
from mvpa_pairs.geometry.mesh import Mesh
from mvpa_pairs.io.images.writing import write_image
from mvpa_pairs.io.surfaces.meshes import shipped_meshes, write_mesh
from mvpa_pairs.space.base import CORTEX
from mvpa_pairs.space.surfaces import CiftiSpace, Structure, Structures, SurfaceSpace
from mvpa_pairs.space.volumes import VolumeSpace

N_VOLUMES, TR_S, N_RUNS = 170, 2.0, 16
DESIGN = mp.paper_design()


def finer(mesh: Mesh) -> Mesh:
    """Each triangle split into four, as from one fsaverage mesh to the next."""
    sides = np.sort(np.stack([mesh.faces, np.roll(mesh.faces, -1, axis=1)], axis=2), axis=2).reshape(-1, 2)
    edges, middles = np.unique(sides, axis=0, return_inverse=True)
    (a, b, c), (ab, bc, ca) = mesh.faces.T, len(mesh) + middles.reshape(-1, 3).T
    faces = np.hstack([[a, ab, ca], [b, bc, ab], [c, ca, bc], [ab, bc, ca]]).T
    return Mesh(np.vstack([mesh.coordinates, mesh.coordinates[edges].mean(axis=1)]), faces)


def cortex(order: int) -> SurfaceSpace:
    """As many vertices as fsaverage5, 6 or 7 (full fsaverage), in the shape of fsaverage5."""
    meshes = shipped_meshes()
    for _ in range(order - 5):
        meshes = {side: finer(mesh) for side, mesh in meshes.items()}
    return SurfaceSpace.of_sizes({side: len(mesh) for side, mesh in meshes.items()}).with_meshes(meshes)


def grayordinates() -> CiftiSpace:
    """As many vertices and voxels as fMRIPrep's 91k files."""
    meshes, parts = cortex(6).meshes, []
    for side, size in (("left", 29_696), ("right", 29_716)):
        lateral = np.argsort(-np.abs(meshes[side].coordinates[:, 0]))[:size]
        parts.append(Structure(CORTEX[side], np.sort(lateral), len(meshes[side])))
    parts.append(Structure("CIFTI_STRUCTURE_BRAIN_STEM", np.argwhere(np.ones((32, 32, 32)))[:31_870]))
    return CiftiSpace(Structures(parts, VolumeSpace((91, 109, 91), np.diag([2.0, 2, 2, 1])))).with_meshes(meshes)


def draw_run(n_places: int, seed: int) -> tuple[pd.DataFrame, np.ndarray]:
    """The events, and float32[place, volume] with AR(1) noise and a mean of 100."""
    rng = np.random.default_rng(seed)
    onsets = 15.0 * np.delete(np.arange(1, 22), 10)
    events = pd.DataFrame({"onset": onsets, "duration": 15.0, "condition": rng.permutation(DESIGN.conditions)})
    values = rng.standard_normal((N_VOLUMES, n_places), np.float32)
    for volume in range(1, N_VOLUMES):
        values[volume] += 0.4 * values[volume - 1]
    responses = mp.run_design(events, TR_S * np.arange(N_VOLUMES)).matrix[DESIGN.conditions].to_numpy(np.float32)
    values += responses @ np.random.default_rng(0).normal(1, 0.5, (len(DESIGN.conditions), n_places)).astype(np.float32)
    return events, values.T + np.float32(100 - values.mean(dtype=float))


def compare(folder: Path, order: int, noise_model: str, fwhm_mm: float) -> dict[str, object]:
    from nilearn.glm.first_level import FirstLevelModel
    from nilearn.surface import SurfaceImage

    space, betas = cortex(order), {}
    events, values = draw_run(len(space), 0)
    design, mask = mp.run_design(events, TR_S * np.arange(N_VOLUMES)), space.mask_img
    files = write_image(space.to_image(values), folder / "space-any_bold")
    block = VolumeSpace((len(space) // 1024 + 1, 32, 32), np.diag([2.0, 2, 2, 1]))
    block = block.subset(np.arange(len(block)) < len(space))
    (volume,) = write_image(block.to_image(values, outside=0), folder / "volume")

    def ours(bold: Path, voxels: object) -> np.ndarray:
        return mp.fit_betas([mp.RunModel("run", bold, None, design)], voxels, noise_model, fwhm_mm).values[0]

    def nilearn() -> np.ndarray:
        """At its quickest: no report, no scaling, no contrast images, and the design and the mesh at hand."""
        image = SurfaceImage(mask.mesh, dict(zip(("left", "right"), files, strict=True)))
        model = FirstLevelModel(
            mask_img=mask, smoothing_fwhm=fwhm_mm or None, noise_model=noise_model, signal_scaling=False, reports=False
        ).fit(image, design_matrices=design.matrix)
        found = np.empty((len(design.conditions), len(space)))
        for label, result in model.results_[0].items():
            found[:, model.labels_[0] == label] = result.theta[: len(found)]
        return found

    # By turns, so that a busy spell of the machine does not fall on one alone.
    fits = [lambda: betas.update(ours=ours(files[0], mask)), lambda: ours(volume, block)]
    our_s, volume_s = np.min([[cpu_seconds(fit, repeats=1) for fit in fits] for _ in range(7)], axis=0)
    their_s = cpu_seconds(lambda: betas.update(theirs=nilearn()), repeats=3 if order == 5 else 1)
    difference = np.abs(betas["ours"] - betas["theirs"]).max(axis=0)
    return {
        "vertices": len(space),
        "noise": noise_model,
        "fwhm mm": fwhm_mm,
        "ours s": our_s,
        "nilearn s": their_s,
        "ratio": their_s / our_s,
        "within 1e-3": f"{np.mean(difference < 1e-3):.3%}",
        "largest difference": difference.max(),
        "ours / volume": our_s / volume_s,
    }


def searchlight_fit() -> list[dict[str, object]]:
    """One SVM's cost, with as many voxels in all and about as many in a searchlight. Every voxel has its own noise."""
    surface, block = cortex(6), VolumeSpace((16, 16, 16), np.diag([2.0, 2, 2, 1]))
    distances = dijkstra(surface.meshes["left"].edges, indices=0)
    patch = surface.subset(np.isin(surface.places, np.argsort(distances)[: len(block)]))
    rng, splits = np.random.default_rng(0), mp.split_halves(16, 100)
    values = rng.normal(size=(16, 6, len(block))) + 0.1 * rng.normal(size=(6, len(block)))
    spheres = {"volume": mp.Spheres(block, 5), "surface": mp.Spheres(patch, 6.66)}
    patterns, seconds = mp.Patterns(values, "abcdef"), dict.fromkeys(spheres, np.inf)
    for name in [*spheres] * 5:  # By turns, so that a busy spell of the machine does not fall on one alone.
        search = partial(mp.decode_spheres, patterns, None, spheres[name], splits)
        seconds[name] = min(seconds[name], cpu_seconds(search, repeats=1))
    return [
        {"space": name, "mean size": each.sizes.mean(), "µs": 1e6 * seconds[name] / (len(block) * 15 * 100)}
        for name, each in spheres.items()
    ]


def kernel_width_mm(fwhm_mm: float) -> float:
    """The FWHM of a Gaussian that spreads an impulse as far along fsaverage5 as the smoothing does."""
    space = cortex(5)
    mesh, sampler, centres = space.meshes["left"], space.sampler(fwhm_mm, space), np.arange(0, 10_242, 100)
    spread = np.array([sampler(np.float32(space.places == centre))[: len(mesh)] for centre in centres])
    variances = np.average(dijkstra(mesh.edges, indices=centres) ** 2, axis=1, weights=spread) / 2
    return float(np.sqrt(8 * np.log(2) * variances.mean()))


def speed(folder: Path) -> None:
    cases = [(order, noise, fwhm) for order in (5, 6) for noise, fwhm in (("ar1", 0), ("ar1", 4), ("ols", 0))]
    print_table(
        f"One GIFTI run of {N_VOLUMES} volumes, CPU time (simulated)", [compare(folder, *case) for case in cases]
    )
    print_table("One fit of a searchlight", searchlight_fit())
    print_table("Smoothing", [{"asked mm": fwhm, "measured mm": kernel_width_mm(fwhm)} for fwhm in (3, 4, 6, 8, 12)])
    full = cortex(7)
    left, rows = full.subset(full.hemispheres < 0), []
    seconds = cpu_seconds(lambda: rows.append(mp.Spheres(left, 6)), repeats=1)
    print_table("6 mm neighbourhoods", [{"vertices": len(left), "mean size": rows[0].sizes.mean(), "CPU s": seconds}])


def write_subject(dataset: Path, kind: str, n_runs: int) -> None:
    space = grayordinates() if kind == "91k" else cortex(7)
    for side, mesh in space.meshes.items():
        write_mesh(mesh, side, dataset / f"{side}.surf.gii")
    (dataset / "task-main_bold.json").write_text(json.dumps({"RepetitionTime": TR_S}))
    (dataset / "sub-01/func").mkdir(parents=True)
    for run in range(1, n_runs + 1):
        stem = f"sub-01/func/sub-01_task-main_run-{run}"
        events, values = draw_run(len(space), run)
        events.rename(columns={"condition": "trial_type"}).to_csv(dataset / f"{stem}_events.tsv", sep="\t", index=False)
        bold = dataset / f"derivatives/fmriprep/{stem}_space-{'fsLR' if kind == '91k' else 'fsaverage'}_bold"
        if kind == "91k":
            bold.parent.mkdir(parents=True, exist_ok=True)
            axes = nib.cifti2.SeriesAxis(0, TR_S, N_VOLUMES), space.brain_models
            nib.Cifti2Image(values.T, axes).to_filename(f"{bold}.dtseries.nii")
        else:
            write_image(space.to_image(values), bold)


def analyse_subject(dataset: Path, searchlight: bool) -> dict[str, object]:
    config = DESIGN.to_dict() | {
        "input": {"task": "main", "mesh": {side: str(dataset / f"{side}.surf.gii") for side in CORTEX}},
        "glm": {"confounds": "none"},
        "decoding": {"splits": 2},
        "searchlight": {} if searchlight else {"rois": []},
    }

    def analyse() -> None:
        assert not mp.run_study(dataset, dataset / "out", config, level="participant", n_jobs=1).failures

    return wall_and_cpu_seconds(analyse) | {"peak GB": peak_memory_gb()}


def in_own_process(work: object, *arguments: object) -> object:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(work, *arguments).result()


def memory(folder: Path, kinds: list[str], searchlight: bool) -> None:
    for kind in kinds:
        in_own_process(write_subject, folder / kind, kind, N_RUNS)
        row = {"grid": kind} | in_own_process(analyse_subject, folder / kind, searchlight)
        print_table(f"One subject, {N_RUNS} runs, 20 conditions, the whole brain as one ROI (simulated)", [row])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--memory", nargs="*", choices=["91k", "fsaverage"])
    parser.add_argument("--no-searchlight", action="store_true")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", RuntimeWarning)  # nilearn says each time that it uses the mask it was given.
    with tempfile.TemporaryDirectory() as folder:
        if arguments.memory is None:
            speed(Path(folder))
        else:
            memory(Path(folder), arguments.memory or ["91k", "fsaverage"], not arguments.no_searchlight)


if __name__ == "__main__":
    main()
