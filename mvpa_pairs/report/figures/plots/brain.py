"""ROIs and maps on slices of the brain, or on the inflated cortex."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mvpa_pairs.errors import InputError
from mvpa_pairs.report.figures.plots.mosaic import draw_mosaic
from mvpa_pairs.report.figures.plots.slices import TEMPLATE_FILE, Volume
from mvpa_pairs.report.figures.style import style
from mvpa_pairs.space.base import Image, Space, UnreadImage
from mvpa_pairs.space.images import as_space, grid_of, is_image, mask_array, same_grid, values_in

if TYPE_CHECKING:
    from mvpa_pairs.report.figures.plots.mosaic import Images


@style()
def plot_maps(
    images: Image | Images,
    ax: Axes | None = None,
    *,
    label: str = "Accuracy",
    background: Image | Images | None = None,
    p_values: Image | Images | None = None,
    limits: tuple[float, float] | None = None,
) -> Figure:
    """Draw maps: slices through volumes, and views of the inflated cortex for surfaces.

    Parameters
    ----------
    images : image, or dict of them by name
        NaN where they have no value. A surface needs its mesh, as a nilearn SurfaceImage has it.
    ax : Axes, optional
    label : str
        What the colours measure.
    background : image or dict, optional
        Anatomy in the volumes' space: one image for all maps, or one for each name.
    p_values : image or dict, optional
        FWE-corrected. Each map is drawn again where they are below .05.
    limits : (float, float), optional
        The ends of the colour scale.

    Returns
    -------
    Figure

    Examples
    --------
    >>> plot_maps({"LOC": mp.searchlight(patterns)})  # doctest: +SKIP
    """
    return draw_mosaic(_named(images), ax, background, p_values, label, limits)


@style()
def plot_rois(
    masks: Mapping[str, Image | Sequence[Image]],
    ax: Axes | None = None,
    *,
    background: Image | Images | None = None,
) -> Figure:
    """Draw ROIs: slices through volumes, and views of the inflated cortex for surfaces.

    Parameters
    ----------
    masks : dict
        For each name one mask image, or the masks of subjects on one grid, which are counted.
    ax : Axes, optional
    background : image or dict, optional
        Anatomy in the volumes' space: one image for all ROIs, or one for each name.

    Returns
    -------
    Figure

    Examples
    --------
    >>> plot_rois({"LOC": patterns.mask_img})  # doctest: +SKIP
    """
    groups = {name: group if isinstance(group, Sequence) else [group] for name, group in _named(masks).items()}
    most = max(map(len, groups.values()), default=1)
    counts = {name: _count(group) for name, group in groups.items() if group}
    return draw_mosaic(counts, ax, background, None, "Subjects" if most > 1 else None, (1, most), whole_numbers=True)


@style()
def plot_parcels(atlases: Images, *, background: Image | Images | None = None) -> Figure:
    """Draw images that number an atlas's ROIs, in colours that only tell neighbours apart."""
    parcels = {name: as_space(image) for name, image in atlases.items()}
    images = {name: drawable_image(inside, values_in(inside, atlases[name])) for name, inside in parcels.items()}
    return draw_mosaic(images, None, background, None, None, None, are_parcels=True)


def mni_template() -> Image:
    """Open the ICBM 152 brain that comes with nilearn, as a background for data in MNI space.

    Returns
    -------
    Nifti1Image

    Examples
    --------
    >>> figure = mp.report.plot_maps(image, background=mp.report.mni_template())  # doctest: +SKIP
    """
    import nibabel
    from nilearn.datasets import MNI152_FILE_PATH

    image = nibabel.load(MNI152_FILE_PATH)
    image.extra[TEMPLATE_FILE] = image.get_filename()
    return image


def drawable_image(space: Space, values: np.ndarray) -> Image:
    """Make an image for these figures. Unlike `Space.to_image`, it does without nilearn, which is slow to import.

    Parameters
    ----------
    space : Space
        Where the values lie.
    values : ndarray
        One for each voxel or vertex.

    Returns
    -------
    image
        NaN outside the space.

    Examples
    --------
    >>> figure = plot_maps(drawable_image(patterns.space, patterns.values[0, 0]))  # doctest: +SKIP
    """
    if not space.mesh_sizes:
        return space.to_image(values)
    return UnreadImage(space.whole, 1, partial(iter, [space.to_frame(values.astype(np.float32))]))


def _named(images: Image | Images) -> Images:
    return images if isinstance(images, Mapping) else {"": images}


def _count(masks: Sequence[Image]) -> Image:
    if not is_image(masks[0]) or not grid_of(masks[0]).mesh_sizes:
        Volume.of(masks[0])
    if not all(same_grid(mask, masks[0]) for mask in masks):
        raise InputError("The masks of one ROI are on different grids.", fix="Resample them, or name each one.")
    count = np.sum([mask_array(mask) for mask in masks], axis=0)
    inside = grid_of(masks[0]).where(count > 0)
    return drawable_image(inside, inside.from_frame(count))
