"""What a step makes: rows for the results tables, and files."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from mvpa_pairs.errors import NotEstimable
from mvpa_pairs.io.image_names import sidecar_of
from mvpa_pairs.io.images.writing import write_image
from mvpa_pairs.io.writing import write_json
from mvpa_pairs.space.base import Image
from mvpa_pairs.tables import FILES, NOTES, ResultTable, Rows


@dataclass
class Output:
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    files: list[Path] = field(default_factory=list)
    kept: dict[str, Any] = field(default_factory=dict)
    """Plain values that later steps need, and users do not."""

    def add(self, table: ResultTable, rows: Rows) -> None:
        new, name = table.checked(rows), table.name
        self.tables[name] = pd.concat([self.tables[name], new], ignore_index=True) if name in self.tables else new

    def note(self, step: str, reason: str, **where: str) -> None:
        self.add(NOTES, [{"step": step, "count": 1, "reason": reason, **where}])

    def list_file(self, path: Path, out: Path, **row: str) -> None:
        self.list_files({path: row}, out)

    def list_files(self, rows: Mapping[Path, Mapping[str, str]], out: Path) -> None:
        self.files += rows
        self.add(FILES, [{"path": path.relative_to(out).as_posix(), **row} for path, row in rows.items()])

    def save_image(
        self,
        image: Image,
        path: Path,
        out: Path,
        sidecar: dict[str, Any] | None = None,
        map_names: Sequence[str] = (),
        **row: str,
    ) -> Path:
        """Returns the file that is listed, whose extension is that of the image's format."""
        return self.list_image(write_image(image, path, map_names), out, sidecar, **row)

    def list_image(self, files: Sequence[Path], out: Path, sidecar: dict[str, Any] | None, **row: str) -> Path:
        first, *others = files
        self.list_file(first, out, **row)
        self.files += others
        if sidecar:
            self.save_sidecar(sidecar, first)
        return first

    def save_sidecar(self, content: dict[str, Any], image: Path) -> None:
        write_json(content, sidecar_of(image))
        self.files.append(sidecar_of(image))

    @contextmanager
    def unless_too_few(self, step: str, **where: str) -> Iterator[None]:
        """Leave out the rest of the block, with a note, where the data are too few for it."""
        try:
            yield
        except NotEstimable as reason:
            self.note(step, str(reason), **where)
