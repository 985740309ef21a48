"""The files of a tiny study, in which every pair is the average of its parts."""

import zlib
from itertools import groupby

import nibabel as nib
import numpy as np
import pandas as pd
from nibabel.cifti2 import BrainModelAxis

from mvpa_pairs.io.bids.confounds import MOTION
from tests.io.bids_builder import SPACE, Dataset, write, write_image
from tests.io.spm_builder import write_spm
from tests.study.planted_study import response
from tests.surfaces.sheets import SIDES, cifti_image, folded_sheet, save_gifti
from tests.sweep.outline import POSITIONS

SHAPE, N_VOXELS = (2, 6, 6), 72
# A slice in each fusiform gyrus, and a sheet of cortex in each.
AFFINE = nib.affines.from_matvec(np.diag([76.0, 3, 3]), [-38, -58, -25])
MESHES = {side: folded_sheet(6, 6, x) for side, x in zip(SIDES, (-38, 38), strict=True)}
PLACES = BrainModelAxis.from_mask(np.ones(36), "CortexLeft") + BrainModelAxis.from_mask(np.ones(36), "CortexRight")
SPACES = {None: SPACE.removeprefix("space-"), "gifti": "fsnative", "cifti": "fsLR"}


def seeded(*keys):
    return np.random.default_rng(zlib.crc32(repr(keys).encode()))


def write_dataset(outline, root):
    s = outline.choices
    root.mkdir()
    {"bold": _write_bold, "spm": _write_spm}.get(s.source, _write_table)(outline, root)
    for side, mesh in MESHES.items() if s.surface else ():
        type(mesh)(mesh.coordinates + np.float32([0, -58, -25]), mesh.faces).to_gifti(root / f"{side[0]}h.surf.gii")
    voxel = np.arange(N_VOXELS)
    maps = {"atlas": 1 + voxel % 36 // 18, "t": 1 + voxel * 7 % 36, "within": voxel % 6 > 0, "spot": voxel % 36 < 6}
    for subject in outline.subjects:
        maps["mask"] = (voxel % 36 > 3) * (subject != "02" or not s.empty_roi)
        for name, values in maps.items() if s.roi else ():
            _save_maps(root / f"{name}{subject}_", [values], s.surface)
    people = pd.DataFrame({"participant_id": [f"sub-{subject}" for subject in outline.subjects]})
    columns = {"group": np.resize(outline.groups, 6), "age": [21, 34.5, 28, 45, 39, 50], "site": [1, 1, 2, 2, 2, 1]}
    write(root / "participants.tsv", people.assign(**{name: cells[: len(people)] for name, cells in columns.items()}))
    model = np.triu(seeded().uniform(size=(len(outline.analysed),) * 2), 1)
    pd.DataFrame(model + model.T, outline.analysed, outline.analysed).to_csv(root / "model.csv")


def file_of(name, surface):
    """How a config names one of the maps. On their own surfaces, subjects cannot share one."""
    name += "{subject}" if surface == "gifti" or name == "mask" else "01"
    if surface == "gifti":
        return {side: f"{name}_hemi-{letter}.func.gii" for side, letter in SIDES.items()}
    return f"{name}_map.dscalar.nii" if surface else f"{name}_map.nii"


def _save_maps(stem, maps, surface):
    maps = np.float32(maps)
    if surface == "gifti":
        halves = zip(SIDES.items(), np.split(maps, 2, axis=1), strict=True)
        return [save_gifti(stem.with_name(f"{stem.name}hemi-{h}.func.gii"), half, side) for (side, h), half in halves]
    if surface:
        cifti_image(maps, PLACES).to_filename(path := stem.with_name(f"{stem.name}map.dscalar.nii"))
        return [path]
    return [write_image(stem.with_name(f"{stem.name}map.nii"), maps.T.reshape(*SHAPE, -1).squeeze(), AFFINE)]


def _truth(outline, subject, name):
    parts = [seeded(subject, part).normal(2, 1, N_VOXELS) for part in outline.conditions[name].parts]
    return np.mean(parts, axis=0) if parts else np.zeros(N_VOXELS)


def _noise(outline, subject, *run):
    return seeded(subject, run, outline.choices.noise_seed and subject == "01")


def _betas(outline, subject, *run):
    rng = _noise(outline, subject, *run)
    return {name: _truth(outline, subject, name) + rng.normal(0, 0.1, N_VOXELS) for name in outline.shown_to(subject)}


def _write_table(outline, root):
    s, tables = outline.choices, []
    for subject in outline.subjects:
        for task, session, run in outline.runs_of(subject):
            for trial in range(1 + s.exclude_trials):
                betas = _betas(outline, subject, task, session, run, trial)
                names, values = list(map(outline.written, betas)), np.array(list(betas.values()))
                labels = {"Proband" if s.columns else "subject": subject, "task": task, "run": run}
                labels |= {"session": session} if session else {}
                labels |= {"trial": trial, "correct": int(trial == 0 or run > 1)} if s.exclude_trials else {}
                stem = root / f"betas{subject}-{task}-{session}-{run}-{trial}_"
                tables += [rows.assign(**labels) for rows in _rows(outline, stem, names, values)]
    write(root / "betas.tsv", pd.concat(tables))


def _rows(outline, stem, names, values):
    s, voxels = outline.choices, {"voxel": range(N_VOXELS), "region": np.repeat(outline.rois, 36)}
    if s.source == "images":
        listed = {"condition": names, "volume_from_0": range(len(names))}
        return [pd.DataFrame(listed | {"path": path.name}) for path in _save_maps(stem, values, s.surface)]
    if s.wide:
        return [pd.DataFrame(voxels | dict(zip(names, values, strict=True)))]
    return [pd.DataFrame(voxels | {"condition": name, "beta": each}) for name, each in zip(names, values, strict=True)]


def _write_spm(outline, root):
    for subject in outline.subjects:
        for (task, session), runs in groupby(outline.runs_of(subject), lambda run: run[:2]):
            betas = {
                f"Sn({run}) {outline.written(name)}*bf(1)": beta
                for _, _, run in runs
                for name, beta in _betas(outline, subject, task, session, run).items()
            }
            folder = write_spm(root / f"sub-{subject}/{task}/glm{session}", betas)
            for number, beta in enumerate(betas.values(), 1):
                write_image(folder / f"beta_{number:04}.nii", beta.reshape(SHAPE), AFFINE)


def _write_bold(outline, root):
    s, bids, gaze = outline.choices, Dataset(root), []
    for subject in outline.subjects:
        for task, session, run in outline.runs_of(subject):
            rng = _noise(outline, subject, task, session, run)
            names = rng.permutation(outline.shown_to(subject) * 2).tolist()
            cells = [outline.conditions[name].cells or {"trial_type": name} for name in names]
            events = pd.DataFrame(cells).assign(rating=rng.uniform(1, 7, len(names)).round())
            for column in {"trial_type", *POSITIONS}.intersection(events):
                events[column] = events[column].map(outline.written)
            events["correct"] = (np.arange(len(names)) > 0).astype(int)
            events = events.rename(columns={"trial_type": "kind"} if s.columns else {})
            stem = f"sub-{subject}{f'_ses-{session}' * bool(session)}_task-{task}_run-{run}"
            _write_run(s, bids, stem, events, np.array([_truth(outline, subject, name) for name in names]), rng)
            labels = {"subject": subject, "task": task, "run": run} | ({"session": session} if session else {})
            onsets = 9.0 + 8 * np.arange(len(names))
            gaze.append(pd.DataFrame(labels | {"onset": onsets, "duration": 0.5, "y": rng.normal(size=len(names))}))
        if s.roi == "contrast":
            events, amplitudes = (
                pd.DataFrame({"block": ["on", "off"] * 4}),
                np.outer([1, 0] * 4, np.linspace(1, 3, N_VOXELS)),
            )
            _write_run(s, bids, f"sub-{subject}_task-loc", events, amplitudes, seeded(subject))
    write(root / "gaze.tsv", pd.concat(gaze))


def _write_run(s, bids, stem, events, amplitudes, rng):
    events = events.assign(onset=8.0 + 8 * np.arange(len(events)), duration=4.0)
    times = np.arange(0, events.onset.max() + 24, 2) + (s.timing in ("start", "half TR"))
    signal = np.column_stack([response(events.iloc[[row]], times) for row in range(len(events))]) @ amplitudes
    series = 8 * (100 + signal + rng.normal(0, 0.1, signal.shape))
    sidecar = {"RepetitionTime": 2, "SliceTimingCorrected": s.timing == "half TR"}
    write(bids.raw(stem), events)
    write(bids.raw(stem, "bold.json"), sidecar)
    confounds = pd.DataFrame(rng.normal(0, 1e-3, (len(times), 6)), columns=MOTION)
    write(bids.confounds(stem), confounds.assign(framewise_displacement=0.1, spike=(times < 2).astype(int)))
    if s.surface == "gifti":
        for (side, letter), half in zip(SIDES.items(), np.split(series, 2, axis=1), strict=True):
            save_gifti(bids.derived(stem, f"hemi-{letter}_space-fsnative_bold.func.gii"), half, side)
            write(bids.derived(stem, f"hemi-{letter}_space-fsnative_bold.json"), sidecar)
    elif s.surface:
        cifti_image(series, PLACES, 2).to_filename(bids.derived(stem, "space-fsLR_den-91k_bold.dtseries.nii"))
        write(bids.derived(stem, "space-fsLR_den-91k_bold.json"), sidecar)
    else:
        variant = f"rec-a_{SPACE}_res-2" if s.variant else SPACE
        write_image(bids.derived(stem, f"{variant}_desc-preproc_bold.nii"), series.T.reshape(*SHAPE, -1), AFFINE, tr=2)
        write_image(bids.derived(stem, f"{variant}_desc-brain_mask.nii"), np.ones(SHAPE), AFFINE)
        write(bids.derived(stem, f"{variant}_desc-preproc_bold.json"), sidecar)
