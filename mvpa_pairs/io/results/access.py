"""Who may write into an output folder: nobody else's files are overwritten, and two jobs never share one."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import SoftFileLease, Timeout

from mvpa_pairs.errors import InputError
from mvpa_pairs.io.ledger import Purpose, is_ours, marker_of

_LEFT_BY_FILE_BROWSERS = {".DS_Store", "Thumbs.db", "desktop.ini"}


def claim_folder(out: Path, purpose: Purpose) -> None:
    """Mark `out` as ours for this purpose, unless it holds files that the same command did not make."""
    marker = marker_of(out, purpose)
    try:
        out.mkdir(parents=True, exist_ok=True)
        # One listing, since another job may be claiming the same folder right now.
        names = {path.name for path in out.iterdir()} - _LEFT_BY_FILE_BROWSERS
        if names and marker.name not in names and not marker.exists():
            raise InputError(
                f"This folder is not empty, and is not a {purpose} folder of mvpa-pairs.",
                path=out,
                fix="Choose a new or empty folder.",
            )
        marker.touch()
    except (FileExistsError, NotADirectoryError, PermissionError) as error:
        raise InputError(
            f"This cannot be the output folder: {error.strerror}.", path=out, fix="Choose a folder that you can write."
        ) from None


def refuse_own_output(inputs: Iterable[Path], out: Path) -> None:
    """A run replaces or removes what earlier runs wrote, so none of that can be its input."""
    top = out.resolve()
    for path in inputs if out.exists() else ():
        if path.resolve().is_relative_to(top) and is_ours(path, out):
            cause = "An earlier run wrote this input into the results folder, where this run would replace it."
            raise InputError(cause, path=path, fix="Copy it to a place outside that folder, and name the copy.")


LEASE_S = 60.0
_QUIET_WAIT_S = 2


@contextmanager
def sole_access(folder: Path) -> Iterator[None]:
    """Hold a lease on a folder, which lapses once its job stops renewing it.

    Many clusters' file systems have no locks that work between nodes, and a job that was killed frees nothing.
    """
    lease = SoftFileLease(folder / ".lease", lease_duration=LEASE_S)
    try:
        lease.acquire(timeout=_QUIET_WAIT_S)
    except Timeout:
        logging.getLogger("mvpa_pairs").warning(
            "Waiting for another job that is writing %s. If it was killed, this one goes on in %g s.", folder, LEASE_S
        )
        lease.acquire()
    try:
        yield
    finally:
        lease.release()
