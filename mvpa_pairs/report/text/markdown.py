"""Plain text and tables as Markdown, in which users' names stay text."""

import re
from typing import Any

import pandas as pd

SIMULATED = "**The data are simulated.** They were made by mvpa-pairs, and nothing below was measured in a brain."

# An underscore inside a word, an ampersand that begins no entity, and < before a space mean nothing to Markdown.
_MARKUP = re.compile(r"[\\`*\[\]>$|~^@]|<(?! )|(?<![^\W_])_|_(?![^\W_])|&(?=#?\w+;)")


def as_markdown_text(value: Any) -> str:
    """The value on one line, with whatever Markdown would read as markup escaped."""
    return _MARKUP.sub(r"\\\g<0>", " ".join(str(value).split()))


def as_markdown_table(cells: pd.DataFrame) -> str:
    head, *body = (" | ".join(map(as_markdown_text, row)) for row in [cells.columns, *cells.to_numpy()])
    return "\n".join(f"| {line} |" for line in [head, " | ".join(["---"] * cells.shape[1]), *body])
