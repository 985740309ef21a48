"""Which code makes a result: our source, and the libraries under it."""

import hashlib
import platform
from collections.abc import Iterable
from functools import cache
from importlib.metadata import version
from pathlib import Path

from mvpa_pairs.version import __version__

_PACKAGE = Path(__file__).parent
_SOURCE = (".py", ".html", ".md", ".css", ".js")
# The libraries that can change a result.
OF_EVERY_STEP = ("numpy", "scipy", "pandas", "numba", "nibabel", "nilearn")
OF_SOME_STEPS = ("contourpy",)
OF_FIGURES = ("matplotlib", "pillow")
OF_TEXTS = ("jinja2",)

_version = cache(version)


def versions(libraries: Iterable[str] = OF_EVERY_STEP) -> dict[str, str]:
    """Those of this package, of Python, and of some libraries."""
    own = {"mvpa-pairs": __version__, "python": platform.python_version()}
    return own | {name: _version(name) for name in libraries}


@cache
def source_digest(folder: Path = _PACKAGE) -> str:
    """A hash of the source in a folder of the package. A version number stays the same from commit to commit.

    The report only reads results, so it is no part of the whole package's hash.
    """
    files = {path.relative_to(folder).as_posix(): path for path in folder.rglob("*") if path.suffix in _SOURCE}
    digest = hashlib.sha256()
    for name in sorted(name for name in files if not name.startswith("report/")):
        digest.update(name.encode() + b"\0" + files[name].read_bytes())
    return digest.hexdigest()


def report_digest() -> str:
    """A hash of the code and the templates of the report."""
    return source_digest(_PACKAGE / "report")
