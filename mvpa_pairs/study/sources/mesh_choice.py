"""Which meshes a subject's surface data lie on."""

from pathlib import Path

from mvpa_pairs.errors import InputError
from mvpa_pairs.geometry.mesh import Mesh
from mvpa_pairs.io.files_read import user_path
from mvpa_pairs.io.images.placement import is_native
from mvpa_pairs.io.surfaces.meshes import MeshFiles, find_meshes, is_in_own_space, read_meshes
from mvpa_pairs.space.base import Space
from mvpa_pairs.study.config.study import StudyConfig
from mvpa_pairs.study.plan import SubjectPlan

_FIX = (
    'Name the mid-thickness surfaces under [input], as in mesh = { left = "lh.midthickness.surf.gii", '
    'right = "rh.midthickness.surf.gii" }.'
)


def choose_meshes(plan: SubjectPlan, grid: Space, config: StudyConfig, dataset: Path, derivatives: Path) -> Space:
    """The grid on its meshes, which the plan keeps too. A study that measures no distance may do without them."""
    if not (sizes := grid.mesh_sizes):
        return grid
    need, label = _first_need(config), plan.space or config.input.space or ""
    if config.input.mesh:
        named = config.input.mesh.model_dump()
        files = {side: [user_path(config.folder, named[side], subject=plan.subject)] for side in sizes}
        plan.meshes = _read(files, sizes, label, config, is_per_subject="{subject}" in "".join(named.values()))
    elif found := find_meshes(label, plan.subject, sizes, derivatives, dataset):
        try:
            plan.meshes = _read(found, sizes, label, config)
        except InputError:
            if need:
                raise
    elif need:
        cause = f"{need} needs the mesh of {label or 'the surface data'}, and none was found."
        raise InputError(cause, path=derivatives, fix=_FIX)
    return grid.with_meshes(plan.meshes)


def _read(
    files: MeshFiles, sizes: dict[str, int], space_label: str, config: StudyConfig, is_per_subject: bool = False
) -> dict[str, Mesh]:
    meshes = read_meshes(files, sizes)
    if not space_label or is_native(space_label) or not is_in_own_space(files, is_per_subject):
        return meshes
    if regions := [roi.search_region for roi in config.rois.values() if roi.search_region]:
        raise InputError(
            f"The built-in region {regions[0]!r} is in MNI space, but this mesh is in the subject's own.",
            path=next(iter(files.values()))[0],
            fix="Name the mid-thickness surfaces of the template in [input] mesh, or give within a mask.",
        )
    return {side: Mesh(mesh.coordinates, mesh.faces, distances_only=True) for side, mesh in meshes.items()}


def _first_need(config: StudyConfig) -> str | None:
    needs = {
        "The searchlight": config.has_searchlight,
        "[glm] smoothing_fwhm_mm": config.input.reads_bold and config.glm.smoothing_fwhm_mm,
        "[localizer] smoothing_fwhm_mm": config.localizer and config.localizer.smoothing_fwhm_mm,
        "A built-in search region": any(roi.search_region for roi in config.rois.values()),
    }
    return next((step for step, is_on in needs.items() if is_on), None)
