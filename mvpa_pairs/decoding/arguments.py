"""Checks on the arguments that the decoding functions share."""

from collections.abc import Iterable, Sequence
from itertools import combinations
from typing import Any

from mvpa_pairs.design import Contrast
from mvpa_pairs.errors import InputError, NotEstimable, require_type, require_whole
from mvpa_pairs.limits import MAX_PERMUTATIONS, refuse_over
from mvpa_pairs.patterns import Patterns

Contrasts = Iterable[Sequence[str]]


def checked_contrasts(patterns: Patterns, contrasts: Contrasts | None) -> list[Contrast]:
    """`contrasts` as pairs of names. None stands for every pair of conditions, in alphabetical order."""
    require_type(patterns, Patterns)
    if contrasts is not None:
        return list(map(_checked_contrast, contrasts if _is_list(contrasts) else [contrasts]))
    if len(patterns.conditions) < 2:
        raise NotEstimable("A contrast needs two conditions, and there is only one.")
    return list(combinations(sorted(patterns.conditions), 2))


def check_permutations(n_permutations: int, least: int, seed: int) -> None:
    require_whole("n_permutations", n_permutations, least)
    require_whole("seed", seed, 0)
    refuse_over(MAX_PERMUTATIONS, n_permutations, "permutations")


def _checked_contrast(contrast: Any) -> Contrast:
    names = [str(name) for name in contrast] if _is_list(contrast) else []
    if len(names) != 2 or names[0] == names[1]:
        raise InputError(
            f"A contrast must name two different conditions, but one is {contrast!r}.",
            fix='Give a list of pairs, such as [("face", "house")].',
        )
    return names[0], names[1]


def _is_list(value: object) -> bool:
    return hasattr(value, "__iter__") and not isinstance(value, str)
