"""Checks on the arguments that the decoding functions share, and a cache of what follows from them."""

from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache, wraps
from itertools import combinations
from typing import Any, NamedTuple, TypeVar, TypeVarTuple

import numpy as np

from mvpa_pairs.design import Contrast
from mvpa_pairs.errors import InputError, NotEstimable, require_type, require_whole
from mvpa_pairs.limits import MAX_PERMUTATIONS, refuse_over
from mvpa_pairs.patterns import Patterns

Contrasts = Iterable[Sequence[str]]
Inputs = TypeVarTuple("Inputs")
Result = TypeVar("Result")


class _Array(NamedTuple):
    shape: tuple[int, ...]
    dtype: np.dtype
    buffer: bytes


def cached_by_value(plan: Callable[[*Inputs], Result]) -> Callable[[*Inputs], Result]:
    """`lru_cache` for a function of arrays, whose result must not be changed. An atlas's parcels all have one plan."""

    @lru_cache(maxsize=8)
    def cached(*keys: Any) -> Result:
        inputs: Any = (np.ndarray(*key).copy() if isinstance(key, _Array) else key for key in keys)
        return plan(*inputs)

    @wraps(plan)
    def look_up(*inputs: *Inputs) -> Result:
        return cached(*(_Array(x.shape, x.dtype, x.tobytes()) if isinstance(x, np.ndarray) else x for x in inputs))

    return look_up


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
