"""From study.toml to a StudyConfig, or to a message that lists every mistake."""

import re
import tomllib
from collections.abc import Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from pydantic import ValidationError, create_model

from mvpa_pairs.errors import InputError, Problem, in_file
from mvpa_pairs.io.text import read_text
from mvpa_pairs.limits import MAX_CONFIG_BYTES, refuse_over
from mvpa_pairs.study.analyses.catalogue import ANALYSES
from mvpa_pairs.study.config.study import StudyConfig

ConfigSource = StudyConfig | Mapping[str, Any] | str | PathLike[str]

_OWN_SECTIONS = {name: kind for each in ANALYSES for name, kind in each.settings.items()}
_FIELDS: dict[str, Any] = {name: (kind | None, None) for name, kind in _OWN_SECTIONS.items()}
_WholeConfig = create_model("_WholeConfig", __base__=StudyConfig, __module__=__name__, **_FIELDS)

_FIX_FOR_LINE = {
    r"[“”‘’„]": "Use straight quotes (\"), not a word processor's curly ones.",
    r"=\s*-?\d+,\d": "Write decimals with a point: 2.5, not 2,5.",
    r"\\": "Write paths with /, not \\.",
    r"[\xa0\u200b\u202f]": "Replace the non-breaking or invisible space with a plain one.",
    r"=\s*(True|False|TRUE|FALSE)\b": "Write true and false in lower case.",
    r"^[^=\[]*$": "Start the line with # if it is a title or a comment.",
    r"^[^=\"']*(\w\s+\w|[^\x00-\x7f])[^=]*(=|\]\s*$)": 'Put a name that has spaces or accents in quotes: "my name".',
}
_GENERAL_FIX = 'A line is `[section]` or `key = value`, with text in "quotes" and each key once.'


def as_config(source: ConfigSource) -> StudyConfig:
    """The config from its file, or from a dict of the same shape, whose paths start from the working folder."""
    if isinstance(source, StudyConfig):
        return source
    return parse_config(source, Path.cwd()) if isinstance(source, Mapping) else load_config(source)


def load_config(path: str | PathLike[str]) -> StudyConfig:
    file = Path(path)
    if not file.is_file():
        raise InputError("There is no such config file.", path=file, fix="Draft one with `mvpa-pairs init DATASET`.")
    refuse_over(MAX_CONFIG_BYTES, file.stat().st_size, "bytes", path=file, fix="Is this the study's TOML file?")
    text = read_text(file)
    try:
        return parse_config(tomllib.loads(text), file.absolute().parent, file)
    except tomllib.TOMLDecodeError as error:
        raise _syntax_error(error, text, file) from None
    except RecursionError:
        raise InputError("Its lists or tables are nested too deeply.", path=file, fix=_GENERAL_FIX) from None


def parse_config(values: Mapping[str, Any], folder: Path, path: Path | None = None) -> StudyConfig:
    with in_file(path):
        try:
            config = _WholeConfig.model_validate(_without_stray_spaces(values), context={"folder": folder})
        except ValidationError as error:
            raise InputError.of(dict.fromkeys(map(_describe, error.errors()))) from None
        config.check_references()
    for name, kind in _OWN_SECTIONS.items():
        config = config.model_copy(update={name: kind.completed(getattr(config, name), config)})
    return config


def _without_stray_spaces(value: Any) -> Any:
    """Names are stripped here as they are in events and tables, so that they match."""
    if isinstance(value, Mapping):
        stripped = {str(key).strip(): _without_stray_spaces(item) for key, item in value.items()}
        if len(stripped) < len(value):
            raise InputError(f"Two of the keys {list(value)} differ only in spaces.", fix="Remove one.")
        return stripped
    if isinstance(value, list | tuple):
        return [_without_stray_spaces(item) for item in value]
    return str(value).strip() if isinstance(value, str | Path) else value


def _describe(mistake: Mapping[str, Any]) -> Problem:
    names = [part for part in mistake["loc"] if isinstance(part, str)]
    place = f"[{names[0]}] {'.'.join(names[1:])}".strip() if names else ""
    if mistake["type"] == "value_error":
        error = mistake["ctx"]["error"]
        problem = error.problems[0] if isinstance(error, InputError) else Problem(str(error))
        return replace(problem, cause=f"{place}: {problem.cause}") if place else problem
    if mistake["type"] == "missing":
        return Problem(f"{place} is missing.", fix="Add it. `mvpa-pairs init DATASET` drafts a config.")
    expected = "a table of keys" if mistake["type"] in ("model_type", "dict_type") else None
    fix = f"It should be {expected}." if expected else mistake["msg"].replace("Input should", "It should") + "."
    if mistake["type"] == "string_type":
        fix = "Put it in quotes."
    return Problem(f"{place} cannot be {mistake['input']!r:.80}.", fix=fix)


def _syntax_error(error: tomllib.TOMLDecodeError, text: str, path: Path) -> InputError:
    number = re.search(r"at line (\d+)", str(error))
    line = text.split("\n")[int(number[1]) - 1 if number else -1]
    fix = next((fix for pattern, fix in _FIX_FOR_LINE.items() if re.search(pattern, line[:200])), _GENERAL_FIX)
    return InputError(f"This is not valid TOML: {error}: {line.strip()!r:.120}", path=path, fix=fix)
