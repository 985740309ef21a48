"""Betas from an SPM first-level folder."""

import os
import re
import warnings
from collections import defaultdict
from dataclasses import replace
from pathlib import Path, PureWindowsPath
from typing import Any, NamedTuple

import numpy as np

from mvpa_pairs.errors import InputError
from mvpa_pairs.glm.design_matrix import Separation
from mvpa_pairs.io.betas.beta_images import BetaImage, OpenedBetas
from mvpa_pairs.io.betas.spm_inputs import SpmInput, spm_inputs
from mvpa_pairs.io.run_names import RunName
from mvpa_pairs.io.text import clean_name, require_file
from mvpa_pairs.limits import MAX_RUNS, refuse_over
from mvpa_pairs.patterns import Patterns
from mvpa_pairs.screening.run_screening import without_spoilt
from mvpa_pairs.screening.unlike_runs import unlike_regressors

_NO_BETA = ", so this run has no beta for it."
_FIRST_BASIS_FUNCTION = re.compile(r"Sn\((\d+)\) (.*)\*bf\(1\)", re.DOTALL)
# The handles of every scan and the filters make up most of the file, and are slow to read from version 7.3.
_UNUSED_FIELDS = ["xY", "xCon", "xVi", "xVol", "xM", "K", "W", "xKXs", "pKX", "V", "private"]


class _Regressor(NamedTuple):
    """A condition's canonical column in one session, and those of its modulators."""

    session: str
    condition: str
    column: int
    modulators: list[int]


def load_spm(folder: str | os.PathLike[str], screen: bool = True) -> Patterns:
    """Read the canonical beta of each condition and session of a first-level model.

    Parameters
    ----------
    folder : path
        The folder that holds SPM.mat and the beta images.
    screen : bool
        Whether to leave out, with a warning, wild voxels and runs that are plainly unlike the others.

    Returns
    -------
    Patterns
        Sessions become runs. A condition has no beta in a session where its regressor is a placeholder, or is in
        another unit. With modulators, its beta is the response at their means.

    Examples
    --------
    >>> mp.load_spm("sub-01/glm").conditions  # doctest: +SKIP
    ['body', 'face', 'person']
    """
    patterns = OpenedBetas([beta for beta in spm_betas(Path(folder)) if beta.is_usable]).read()[0]
    return without_spoilt([patterns])[0] if screen else patterns


def spm_betas(folder: Path) -> list[BetaImage]:
    """The images of each condition and session. Derivatives, motion and constants are skipped."""
    path = folder if folder.suffix.lower() == ".mat" else folder / "SPM.mat"
    model = read_spm_model(path)
    _refuse_other_models(model, path)
    names, files = _as_list(model["xX"]["name"]), _as_list(model["Vbeta"]["fname"])
    matrix, inputs = np.reshape(model["xX"]["X"], (-1, len(names))).astype(float), spm_inputs(model)
    # A condition that a session did not show is often kept as a column of zeros.
    regressors = [each for each in _canonical_regressors(names) if matrix[:, each.column].any()]
    unlike = unlike_regressors(_strengths(regressors, matrix, inputs))
    betas = []
    for session, condition, column, modulators in regressors:
        run, name = RunName.of({"run": session}), clean_name(condition)
        about = inputs.get((session, condition), SpmInput())
        beta = BetaImage(run, name, _beside(path, files[column]), weight=about.repeats)
        beta = replace(beta, onsets_s=about.onsets_s, duration_s=about.duration_s)
        if condition in unlike.get(session, []):
            remark = f"The regressor of {name!r} is far weaker or stronger than in other runs{_NO_BETA}"
            betas.append(replace(beta, is_usable=False, remark=remark))
        elif about.is_in_minority:
            remark = f"The events of {name!r} have durations in some runs and none in others{_NO_BETA}"
            betas.append(replace(beta, is_usable=False, remark=remark))
        else:
            remark = f"Events of {name!r} were modelled twice, so its beta was scaled back up."
            betas.append(replace(beta, remark=remark if about.repeats > 1.001 else ""))
            betas += [
                replace(beta, path=_beside(path, files[place]), weight=about.repeats * mean, is_modulator=True)
                for place, mean in zip(modulators, about.modulator_means, strict=False)
            ]
    if not betas:
        fix = "Enter them as conditions, not as regressors, or list the betas in a table of images."
        raise InputError("The model has no conditions.", path=path, fix=fix)
    refuse_over(MAX_RUNS, len({beta.run for beta in betas}), "runs", path=path)
    return betas


def read_spm_model(path: Path, also: str = "") -> dict[str, Any]:
    """The fields of an SPM.mat that the betas need, and `also` one more."""
    from pymatreader import read_mat

    require_file(path)
    try:
        with warnings.catch_warnings(action="ignore"):  # About MATLAB objects, in fields that we do not use.
            model = read_mat(str(path), variable_names=["SPM"], ignore_fields=list({*_UNUSED_FIELDS} - {also})).get(
                "SPM"
            )
    except Exception as error:  # scipy, zlib and h5py each have their own errors for a damaged file.
        raise InputError(f"This is not a readable MATLAB file: {error}.", path=path, fix="Copy it again.") from None
    if not isinstance(model, dict) or "xX" not in model:
        raise InputError("It holds no SPM model.", path=path, fix="Name the folder of an estimated first-level model.")
    return model


def _refuse_other_models(model: dict[str, Any], path: Path) -> None:
    if "Sess" not in model or "xBF" not in model:
        fix = "Name each subject's first-level folder."
        raise InputError("This is a group model (second level), which has no runs.", path=path, fix=fix)
    basis = str(model["xBF"]["name"])
    if not basis.startswith("hrf"):
        kind = "an FIR model" if basis.startswith("Finite") else f"a model with the basis set {basis!r}"
        fix = "Estimate it again with the canonical HRF."
        raise InputError(f"This is {kind}, in which no one beta is a condition's response.", path=path, fix=fix)
    if not isinstance(model.get("Vbeta"), dict):
        raise InputError("This model is specified, but not estimated.", path=path, fix="Run Estimate in SPM.")


def _canonical_regressors(names: list[str]) -> list[_Regressor]:
    """SPM calls the modulators of face "facexRT^1", and puts them right after it."""
    found: list[_Regressor] = []
    for column, name in enumerate(names):
        if (match := _FIRST_BASIS_FUNCTION.fullmatch(name)) and "*bf(" not in match[2]:
            session, condition = match.groups()
            if found and re.fullmatch(rf"{re.escape(found[-1].condition)}x.*\^\d+", condition, re.DOTALL):
                found[-1].modulators.append(column)
            else:
                found.append(_Regressor(session, condition, column, []))
    return found


def _strengths(
    regressors: list[_Regressor], matrix: np.ndarray, inputs: dict[tuple[str, str], SpmInput]
) -> dict[str, dict[str, float]]:
    """By session and condition, for the betas that are in the same unit."""
    by_session, strengths = defaultdict(list), {}
    for each in regressors:
        by_session[each.session].append(each)
    for session, own in by_session.items():
        columns = [each.column for each in own]
        # The session's constant leads from the rows of its conditions to all of its rows.
        in_session = np.flatnonzero(matrix[matrix[:, columns].any(axis=1)].any(axis=0))
        others = np.setdiff1d(in_session, [*columns, *(column for each in own for column in each.modulators)])
        rows = matrix[matrix[:, in_session].any(axis=1)]
        found = Separation(rows[:, [*columns, *others]], len(columns)).strengths
        strengths[session] = {
            each.condition: strength / about.repeats
            for each, strength in zip(own, found, strict=True)
            if not (about := inputs.get((session, each.condition), SpmInput())).is_in_minority
        }
    return strengths


def _beside(model_path: Path, stored_name: str) -> Path:
    """The stored path is that of the computer that ran SPM. Labs often compress the images afterwards."""
    path = model_path.with_name(PureWindowsPath(stored_name).name)
    compressed = path.with_name(f"{path.name}.gz")
    return compressed if os.path.lexists(compressed) and not os.path.lexists(path) else path


def _as_list(value: Any) -> list[str]:
    """MATLAB's one-element arrays arrive as the element."""
    return [value] if isinstance(value, str) else list(value)
