"""Simulated studies with a planted rule in real fMRI noise, from the one subject of Haxby et al. (2001).

Drift, motion and the mean evoked response are removed from each of the 12 real runs. A simulated run's noise is the
betas of a random block design, fitted to what is left of one real run, with a random sign. It keeps the real noise's
spatial structure, its heavy tails, the differences between runs, and the baseline error that a run's betas share.

The data hold one brain, so subjects are as independent as that allows. Each subject takes the real runs in its own
order, and each of its runs has its own design, its own assignment of blocks to conditions and its own sign. Any two
runs' noise is therefore uncorrelated, within a subject and between subjects. All subjects share the voxels, and so the
noise's spatial covariance. A real run serves one subject twice only past 12 runs, or past the slice's 530 voxels.

The data are found through MVPA_PAIRS_TEST_DATA. Nothing here shares code with the package's simulator.
"""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import NamedTuple

import nibabel as nib
import numpy as np
import pandas as pd
from scipy import ndimage, stats

from mvpa_pairs.design import PairDesign
from mvpa_pairs.patterns import Patterns

RULES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "average": lambda parts: parts.mean(axis=0),
    "sum": lambda parts: parts.sum(axis=0),
    "max": lambda parts: parts.max(axis=0),
    "min": lambda parts: parts.min(axis=0),
    "weighted": lambda parts: 0.66 * parts.max(axis=0) + 0.28 * parts.min(axis=0),
    "sub-additive": lambda parts: 0.75 * parts.sum(axis=0),
    "square root": lambda parts: parts.sum(axis=0) / np.sqrt(len(parts)),
}
"""The response to a pair from `parts[part, voxel]`."""

TUNING_SD = 0.28
TUNING_FWHM_VOXELS = 2.0
TUNING_SHARES = (0.6, 0.25, 0.15)
"""Of the tuning "objects": the variance that belongs to the object, to the position, and to neither."""
DISTINCTNESS = 2.5
"""The most distinct object is tuned this many times as strongly as the least."""

TR_S = 2.5
_FIRST_ONSET_S, _BLOCKS_SPAN_S, _BLOCK_SHARE = 12.0, 280.0, 2 / 3
_HAXBY_BLOCK_S = 22.5
_DESIGNS_PER_RUN = 100
_N_FIELDS = 4_000


@dataclass(frozen=True)
class Truth:
    """What is planted. Each bias is the weight of one part minus that of its partner."""

    rule: str | Callable[[np.ndarray], np.ndarray] = "average"
    position_bias: float = 0.0
    hemisphere_bias: float = 0.0
    role_bias: float = 0.0
    object_bias: Mapping[str, float] = field(default_factory=dict)
    offset: float = 0.0
    object_response: Mapping[str, float] = field(default_factory=dict)
    """How many times as strongly these objects drive every voxel."""
    contralateral_response: float = 1.0
    """The same for the leading position in the right hemisphere, and for the other positions in the left."""
    own_share: float = 0.0
    """The share of the pairs' true variance, across pairs within a voxel, that is each pair's own pattern."""
    tuning_kept: float = 1.0
    """The correlation between a single's tuning where it was shown alone and where it stands in the pairs."""
    pair_run_gain: float = 1.0
    """The gain of the runs that show any pair."""


class _Slice(NamedTuple):
    residuals: np.ndarray
    """[run, scan, voxel]"""
    nuisance: np.ndarray
    """[run, scan, regressor]"""
    tuning: np.ndarray
    """[category, voxel]: the mean betas."""
    by_response: np.ndarray
    """The voxels, from the most responsive to the least."""
    mask: np.ndarray
    affine: np.ndarray


def study(
    design: PairDesign,
    truth: Truth | str = "average",
    reliability: float | None = 0.7,
    n_subjects: int = 16,
    n_runs: int = 12,
    n_voxels: int = 200,
    seed: int = 0,
    *,
    tuning: str = "field",
    shown: np.ndarray | None = None,
    placed: bool = False,
) -> list[Patterns]:
    """Each subject's patterns, over the `n_voxels` most responsive voxels. The truth does not change the noise drawn.

    `reliability` is that of the run-averaged singles. With None the noise keeps its real size, and with 0 there is no
    signal. `tuning` is "field" (the voxels' real mean responses times a smooth log-normal field for each single),
    "objects" (the same, with fields that singles share where they share an object or a position) or "haxby" (the real
    responses to categories drawn at random). `shown` is bool[run, condition] in the order of `design.conditions`. With
    `placed`, the patterns have a mask, and so hemispheres.
    """
    planted = Truth(truth) if isinstance(truth, str) else truth
    showing = np.ones((n_runs, len(design.conditions)), bool) if shown is None else shown
    real = haxby()
    voxels, mask_img = most_responsive(n_voxels)
    side = np.sign(nib.affines.apply_affine(real.affine, np.argwhere(mask_img.dataobj))[:, 0])
    are_singles = np.isin(design.conditions, design.single_names)
    run_gain = np.where(showing[:, ~are_singles].any(axis=1), planted.pair_run_gain, 1)[:, None, None]
    subjects = []
    for rng in np.random.default_rng(seed).spawn(n_subjects):
        noise = _noise(rng, showing, voxels)
        signal = true_responses(rng, design, planted, tuning, voxels, side)
        if reliability == 0:
            signal *= 0
        elif reliability is not None:
            of_singles = noise[showing[:, are_singles].all(axis=1)][:, are_singles]
            wanted = signal[are_singles].var(axis=0, ddof=1).sum() * (1 - reliability) / reliability
            noise *= np.sqrt(wanted * len(of_singles) / of_singles.var(axis=1, ddof=1).mean(axis=0).sum())
        subjects.append(Patterns(signal * run_gain + noise, design.conditions, mask_img if placed else None))
    return subjects


def true_responses(
    rng: np.random.Generator, design: PairDesign, truth: Truth, tuning: str, voxels: np.ndarray, side: np.ndarray
) -> np.ndarray:
    """[condition, voxel]: the true responses."""
    real, names = haxby(), design.single_names
    alone, elsewhere, own = (_fields(rng, count, voxels) for count in (len(names), len(names), len(design.pairs)))
    level = real.tuning.mean(axis=0)[voxels]
    if tuning == "haxby":
        singles = in_pairs = real.tuning[rng.choice(len(real.tuning), len(names), replace=False)][:, voxels]
    else:
        if tuning == "objects":
            alone = _by_object_and_position(rng, design, alone, voxels)
        moved = truth.tuning_kept * alone + np.sqrt(1 - truth.tuning_kept**2) * elsewhere
        singles, in_pairs = level * np.exp(TUNING_SD * alone), level * np.exp(TUNING_SD * moved)

    parts = {pair: design.parts(pair) for pair in design.pairs}
    strength = np.ones_like(singles)
    for part in {part.single: part for members in parts.values() for part in members}.values():
        contralateral = side == (1 if [part.position] == design.position_names[:1] else -1)
        strength[names.index(part.single)] = truth.object_response.get(part.object, 1) * np.where(
            contralateral, truth.contralateral_response, 1
        )
    singles, in_pairs = singles * strength, in_pairs * strength

    rule = RULES[truth.rule] if isinstance(truth.rule, str) else truth.rule
    pairs = np.empty_like(own)
    for row, members in zip(pairs, parts.values(), strict=True):
        responses = in_pairs[[names.index(part.single) for part in members]]
        row[:] = rule(responses) + truth.offset
        for part, above_mean in zip(members, responses - responses.mean(axis=0), strict=True):
            favour = truth.object_bias.get(part.object, 0) + truth.role_bias * ([part.role] == design.role_names[:1])
            if [part.position] == design.position_names[:1]:
                favour = favour + truth.position_bias + truth.hemisphere_bias * side
            row += favour * above_mean
    if truth.own_share:
        own *= level
        odds = truth.own_share / (1 - truth.own_share)
        pairs += own * np.sqrt(odds * pairs.var(axis=0).sum() / own.var(axis=0).sum())
    response = dict(zip([*names, *design.pairs], [*singles, *pairs], strict=True))
    return np.array([response[name] for name in design.conditions])


def _by_object_and_position(
    rng: np.random.Generator, design: PairDesign, own: np.ndarray, voxels: np.ndarray
) -> np.ndarray:
    """[single, voxel]: fields of which most belongs to the object, some to the position, and the rest is `own`."""
    singles = [design.singles.get(name, (name, None)) for name in design.single_names]
    objects, positions = (pd.factorize(np.array([str(each[key]) for each in singles]))[0] for key in (0, 1))
    distinct = np.geomspace(DISTINCTNESS, 1, objects.max() + 1)[:, None]
    of_objects = _fields(rng, len(distinct), voxels) * distinct / np.sqrt(np.mean(distinct**2))
    parts = of_objects[objects], _fields(rng, positions.max() + 1, voxels)[positions], own
    return np.tensordot(np.sqrt(TUNING_SHARES), parts, axes=1)


def _noise(rng: np.random.Generator, shown: np.ndarray, voxels: np.ndarray) -> np.ndarray:
    """[run, condition, voxel], NaN where not shown. Each copy of the slice gets noise of its own."""
    real = haxby()
    n_real = len(real.residuals)
    noise = np.full((*shown.shape, len(voxels)), np.nan)
    for copy in _copies(voxels):
        sources = np.concatenate([rng.permutation(n_real) for _ in range(0, len(shown), n_real)])
        residuals = _residuals_at(voxels[copy].tobytes())
        for run, source in enumerate(sources[: len(shown)]):
            estimator = _estimator(int(source), int(shown[run].sum()), int(rng.integers(_DESIGNS_PER_RUN)))
            betas = rng.permutation(estimator) * (2 * rng.integers(2) - 1) @ residuals[source]
            noise[run][np.ix_(shown[run], copy)] = betas
    return noise


def _fields(rng: np.random.Generator, count: int, voxels: np.ndarray) -> np.ndarray:
    """[count, voxel]: smooth standard normal fields. Each mixes two of a stock, so that none comes twice."""
    fields = np.empty((count, len(voxels)))
    for copy in _copies(voxels):
        first, second = _stock_of_fields()[rng.choice(_N_FIELDS, (2, count), replace=False)][..., voxels[copy]]
        angle = rng.uniform(0, 2 * np.pi, (count, 1))
        fields[:, copy] = np.cos(angle) * first + np.sin(angle) * second
    return fields


def _copies(voxels: np.ndarray) -> list[np.ndarray]:
    """The places in `voxels` of each copy of the slice. The copies are stacked, so a voxel's repeats are adjacent."""
    depth = np.arange(len(voxels)) - np.searchsorted(voxels, voxels)
    return [np.flatnonzero(depth == layer) for layer in range(depth.max() + 1)]


@cache
def most_responsive(n_voxels: int) -> tuple[np.ndarray, nib.Nifti1Image]:
    """The slice's voxel behind each voxel of the mask, and the mask."""
    real = haxby()
    voxels = np.sort(np.resize(real.by_response, n_voxels))
    copies = _copies(voxels)
    mask = np.zeros((*real.mask.shape[:2], len(copies)), np.uint8)
    for layer, copy in enumerate(copies):
        mask[(*np.argwhere(real.mask)[voxels[copy], :2].T, layer)] = 1
    return voxels, nib.Nifti1Image(mask, real.affine)


@cache
def _residuals_at(voxels: bytes) -> np.ndarray:
    return np.ascontiguousarray(haxby().residuals[..., np.frombuffer(voxels, np.intp)])


@cache
def _stock_of_fields() -> np.ndarray:
    mask = haxby().mask[..., 0]
    sd = TUNING_FWHM_VOXELS / np.sqrt(8 * np.log(2))
    white = np.random.default_rng(0).standard_normal((_N_FIELDS, *mask.shape))
    fields = ndimage.gaussian_filter(white, (0, sd, sd), mode="wrap")[:, mask]
    return fields / fields.std()


@cache
def _estimator(run: int, n_conditions: int, number: int) -> np.ndarray:
    """[condition, scan]: what turns a run into the betas of one random design. Blocks shorten as conditions grow."""
    rng = np.random.default_rng([run, n_conditions, number])
    nuisance = haxby().nuisance[run]
    duration = min(_HAXBY_BLOCK_S, _BLOCK_SHARE * _BLOCKS_SPAN_S / n_conditions)
    rests = rng.dirichlet(np.full(n_conditions + 1, 3.0)) * (_BLOCKS_SPAN_S - n_conditions * duration)
    onsets = _FIRST_ONSET_S + rests[:-1].cumsum() + duration * np.arange(n_conditions)
    return np.linalg.pinv(np.hstack([block_responses(onsets, duration, len(nuisance)), nuisance]))[:n_conditions]


def block_responses(onsets: np.ndarray, duration: float, n_scans: int) -> np.ndarray:
    """[scan, block]: the response to each block under SPM's haemodynamic response."""
    since = TR_S * np.arange(n_scans)[:, None] - onsets
    start, end = (stats.gamma.cdf(time, 6) - stats.gamma.cdf(time, 16) / 6 for time in (since, since - duration))
    return (start - end) * 6 / 5


@cache
def haxby() -> _Slice:
    folder = Path(os.environ["MVPA_PAIRS_TEST_DATA"]) / "haxby"
    mask_img = nib.load(folder / "masks" / "slice.nii.gz")
    mask = np.asarray(mask_img.dataobj) > 0
    residuals, nuisances, betas = [], [], []
    for events_file in sorted(folder.glob("sub-1/func/*_events.tsv")):
        stem = str(folder / "derivatives/preproc/sub-1/func" / events_file.name.removesuffix("events.tsv"))
        bold = nib.load(f"{stem}desc-preproc_bold.nii.gz").get_fdata()[mask].T
        bold *= 100 / bold.mean()
        n_scans = len(bold)
        drift = np.cos(np.pi * np.outer(np.arange(n_scans) + 0.5, np.arange(2 * n_scans * TR_S // 128 + 1)) / n_scans)
        nuisance = np.hstack([drift, pd.read_csv(f"{stem}desc-confounds_timeseries.tsv", sep="\t").to_numpy()])
        onsets = pd.read_csv(events_file, sep="\t").groupby("trial_type").onset.min().to_numpy()
        blocks = block_responses(onsets, _HAXBY_BLOCK_S, n_scans)
        betas.append(np.linalg.lstsq(np.hstack([blocks, nuisance]), bold)[0][: len(onsets)])
        known = np.column_stack([blocks.sum(axis=1), nuisance])
        residuals.append(bold - known @ np.linalg.lstsq(known, bold)[0])
        nuisances.append(nuisance)
    responses = np.mean(betas, axis=1)
    by_response = np.argsort(-responses.mean(axis=0) / responses.std(axis=0))
    return _Slice(np.array(residuals), np.array(nuisances), np.mean(betas, axis=0), by_response, mask, mask_img.affine)
