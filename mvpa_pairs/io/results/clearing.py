"""Taking away what the group level made, once it no longer describes the subjects."""

from pathlib import Path

from mvpa_pairs.io.ledger import LEDGER, ours_in, remove_ours
from mvpa_pairs.io.results.folder import GROUP_RECORD, RESOLVED_CONFIG, inside
from mvpa_pairs.io.results.tables import read_saved_table
from mvpa_pairs.io.writing import PARTIAL_PREFIX, read_record
from mvpa_pairs.tables import OF_EARLIER_FORMATS

_TEXTS = ("report.html", "methods.md", "results.md", "supplement.md", RESOLVED_CONFIG)
_FORMAT_1_FIGURES = ".drawn.json"


def clear_group_results(out: Path, keep_maps: bool) -> None:
    """The record goes first and returns last, so a half-written group level never passes for a finished one.

    `keep_maps` leaves the files of the group's steps, which a group level that is about to run reuses or removes.
    """
    (out / GROUP_RECORD).unlink(missing_ok=True)
    remove_ours(out / name for name in _TEXTS)
    group = out / "group"
    if (group / "files.tsv").exists() and not (group / LEDGER).exists():
        # Format 1 has no ledger, so its maps are found by their list.
        paths = read_saved_table(group / "files.tsv").path
        remove_ours(inside(out, path) for path in paths if path.startswith("group/"))
    remove_ours(path for path in ours_in(group) if path.suffix == ".tsv" or not keep_maps)
    remove_ours(group / f"{table.name}.tsv" for table in OF_EARLIER_FORMATS)
    remove_figures(out / "figures")
    for name in _TEXTS:
        for unfinished in out.glob(f"{PARTIAL_PREFIX}*-{name}"):
            unfinished.unlink(missing_ok=True)


def remove_figures(folder: Path) -> None:
    """Remove those of an earlier report, and no others: users save their own figures here too."""
    stems = read_record(folder / _FORMAT_1_FIGURES)
    remove_ours(inside(folder, f"{stem}.{suffix}") for stem in stems for suffix in ("pdf", "png"))
    remove_ours(ours_in(folder))
    for path in [folder / _FORMAT_1_FIGURES, *folder.glob(f"{PARTIAL_PREFIX}*")]:
        path.unlink(missing_ok=True)
