"""Paths in [input], which may hold {subject}, {task} and {session}, and start from the dataset or from the config."""

import glob
import os
import re
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

from mvpa_pairs.errors import InputError
from mvpa_pairs.io.files_read import user_path
from mvpa_pairs.io.tabular.labelled_table import LabelledTable
from mvpa_pairs.io.text import require_file

Parsed = TypeVar("Parsed")
_PLACEHOLDERS = "{subject}|{task}|{session}"


@dataclass(frozen=True)
class InputPath:
    key: str
    template: str
    dataset: Path
    config_folder: Path

    def find(self, subject: str, task: str, session: str = "") -> Path | None:
        """None if this subject, task or session has no such file."""
        labels = (subject, f"sub-{subject}")
        candidates = [
            user_path(top, self.template, subject=each, task=task, session=session)
            for top in self._folders
            for each in labels
        ]
        found = list({os.path.realpath(path): path for path in candidates[::-1] if os.path.lexists(path)}.values())
        if len(found) > 1:
            cause = f"[input] {self.key} could mean {found[1]} or {found[0]}."
            raise InputError(cause, fix="Give the full path.")
        if not found and not re.search(_PLACEHOLDERS, self.template):
            raise self.matches_nothing()
        return found[0] if found else None

    def subjects(self) -> list[str]:
        """The labels that stand for {subject} in existing paths."""
        template = user_path(Path(), self.template).as_posix()
        first, *rest = re.sub(r"\\{(task|session)\\}", "[^/]+", re.escape(template)).split(r"\{subject\}")
        pattern = re.compile(f"{first}(?P<subject>[^/]+?){'(?P=subject)'.join(rest)}")
        wildcard = re.sub(_PLACEHOLDERS, "*", glob.escape(template))
        names = [name for folder in self._folders for name in glob.glob(wildcard, root_dir=folder)]  # noqa: PTH207
        matches = (pattern.fullmatch(Path(name).as_posix()) for name in names)
        return sorted({match["subject"].removeprefix("sub-") for match in matches if match})

    @property
    def subject_folders(self) -> "InputPath":
        """The path up to its folder sub-{subject}, if it has one. Such a folder is a subject, whatever it lacks."""
        head, folder, _ = self.template.partition("sub-{subject}/")
        return replace(self, template=f"{head}{folder}".rstrip("/")) if folder and "{" not in head else self

    def check_tells_apart(self, tasks: Sequence[str], table: LabelledTable | None) -> None:
        """Refuse to give several tasks the same data. `table` is what the path holds, if it is one."""
        if len(tasks) > 1 and "{task}" not in self.template and not (table and table.tasks):
            fix = "Put {task} in the path" + (", or add a task column." if table else ".")
            raise InputError(f"There are {len(tasks)} tasks, but [input] {self.key} is the same for all.", fix=fix)

    def matches_nothing(self) -> InputError:
        places = " or ".join(str(folder) for folder in self._folders)
        cause = f"[input] {self.key} is {self.template!r}, but there is nothing of that name in {places}."
        return InputError(cause, fix="Give it relative to the dataset or to the config file, or in full.")

    @property
    def _folders(self) -> list[Path]:
        return list(dict.fromkeys([self.dataset.absolute(), self.config_folder.absolute()]))


_last_parsed: dict[str, tuple[Hashable, Any]] = {}


def parsed_once(kind: str, path: Path, settings: Hashable, parse: Callable[[], Parsed]) -> Parsed:
    """The result of `parse`, kept until the file changes: one table may hold all of a thousand subjects."""
    require_file(path)
    status = path.stat()
    key = (path, settings, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    last = _last_parsed.get(kind)
    if last is None or last[0] != key:
        last = _last_parsed[kind] = (key, parse())
    return last[1]
