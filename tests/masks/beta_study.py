"""A study of beta images with known values, for asking which voxels an ROI takes."""

from unittest.mock import patch

import nibabel as nib
import numpy as np
import pandas as pd

import mvpa_pairs as mp
from mvpa_pairs.planning import recovery

SHAPE = (8, 8, 6)
AFFINE = nib.affines.from_matvec(3 * np.eye(3), [-10.5, -10.5, -7.5])
INDEX = np.indices(SHAPE)
CONDITIONS = ("body", "both", "face")
RIGHT_PATCH = (INDEX[0] >= 5) & (INDEX[1] >= 2) & (INDEX[2] < 4)


def save(path, values, affine=AFFINE, edit=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    image = nib.Nifti1Image(np.asarray(values, np.float32), affine)
    if edit:
        edit(image)
    image.to_filename(path)


def planted_betas(shape, seed=0, n_runs=4):
    """[run, condition, *shape]"""
    rng = np.random.default_rng(seed)
    body, face = 1 + rng.normal(size=shape), 2 + rng.normal(size=shape)
    return (np.array([body, (body + face) / 2, face]) + 0.1 * rng.normal(size=(n_runs, 3, *shape))).astype(np.float32)


def write_betas(folder, name="{condition}{run}.nii", subjects=("01",), write=save, brain=True):
    """Writes betas.tsv and its images. Returns each subject's betas."""
    rows, betas = [], {}
    for seed, subject in enumerate(subjects):
        betas[subject] = planted_betas(SHAPE, seed) * brain
        for run, condition in np.ndindex(4, 3):
            path = f"sub-{subject}/" + name.format(condition=CONDITIONS[condition], run=run + 1)
            write(folder / path, betas[subject][run, condition])
            rows.append((subject, run + 1, CONDITIONS[condition], path))
    pd.DataFrame(rows, columns=["subject", "run", "condition", "path"]).to_csv(
        folder / "betas.tsv", sep="\t", index=False
    )
    return betas


def config_file(folder, rois, more="", space=None, source='images = "betas.tsv"'):
    named = f'space = "{space}"' if space else ""
    (folder / "study.toml").write_text(f"[input]\n{source}\n{named}\n[decoding]\nsplits = 2\n{rois}\n{more}")
    return folder / "study.toml"


def analyse(folder, rois, **options):
    out = folder.parent / f"{folder.name}-out"
    with patch.multiple(recovery, N_STUDIES=3, _POOL_SIZES=(4, 4)):
        mp.run_study(folder, out, config_file(folder, rois, **options), n_jobs=1, report=False)
    return mp.load_results(out)


def mean_responses(results, subject="01"):
    """[roi, condition]"""
    responses = results.tables["responses"]
    return responses[responses.subject == subject].pivot(index="roi", columns="condition", values="beta")
