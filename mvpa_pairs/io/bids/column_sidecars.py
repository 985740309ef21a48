"""What the JSON sidecars of a table declare about its columns."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from mvpa_pairs.io.bids.files import read_json
from mvpa_pairs.io.tabular.cells import column_key
from mvpa_pairs.io.text import clean_name, plain_code


def declared_about(column: str, sidecars: Iterable[Path]) -> dict[str, Any]:
    """The column's entry in the last of the sidecars that has one."""
    entries = (about for path in sidecars for name, about in read_json(path).items() if _is_of(name, column))
    return [{}, *(about for about in entries if isinstance(about, dict))][-1]


def levels_in(about: dict[str, Any]) -> dict[str, str]:
    """Each value that a column's entry lists under `Levels`, with its description."""
    levels = about.get("Levels")
    described = levels if isinstance(levels, dict) else dict.fromkeys(map(str, levels) if type(levels) is list else [])
    return {
        plain_code(clean_name(code)): clean_name(str((text.get("Description") if type(text) is dict else text) or ""))
        for code, text in described.items()
    }


def _is_of(name: str, column: str) -> bool:
    return column_key(name) == column_key(column)
