"""The rules that combine the responses to the parts of a pair. The simulator and the analysis share them."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import combinations

import numpy as np

from mvpa_pairs.errors import InputError

Rule = Callable[..., np.ndarray]
"""The response to a pair, element by element, from one argument for each part in the order of `design.pairs`."""


@dataclass(frozen=True)
class WeightedRule:
    """A point in the (max, min) plane: the weights of the stronger and of the weaker response.

    Three or more parts give the rule's mean over every two of them, so the weights keep their sum, the gain.

    Parameters
    ----------
    max_weight, min_weight : float
        The weights of the stronger and of the weaker of two responses.
    of_many : callable, optional
        What a named rule does with three or more parts, such as `numpy.sum`. It takes an `axis`.

    Examples
    --------
    >>> mp.WeightedRule(0.75, 0.25)(np.array([4.0, 0.0]), np.array([0.0, 8.0]))
    array([3., 6.])
    """

    max_weight: float
    min_weight: float
    of_many: Callable[..., np.ndarray] | None = field(default=None, compare=False, repr=False, kw_only=True)

    def __call__(self, first: np.ndarray, second: np.ndarray | None = None, *further: np.ndarray) -> np.ndarray:
        if second is None:
            return first
        if not further:
            return self.max_weight * np.maximum(first, second) + self.min_weight * np.minimum(first, second)
        parts = [first, second, *further]
        if self.of_many:
            return self.of_many(parts, axis=0)
        return np.mean([self(*two) for two in combinations(parts, 2)], axis=0)


NAMED_RULES = {
    "average": WeightedRule(0.5, 0.5, of_many=np.mean),
    "sum": WeightedRule(1.0, 1.0, of_many=np.sum),
    "max": WeightedRule(1.0, 0.0, of_many=np.max),
    "min": WeightedRule(0.0, 1.0, of_many=np.min),
}

BAECK_2013_RULE = WeightedRule(0.66, 0.28)


def apply_rule(rule: Rule, parts: Sequence[np.ndarray], pair: str) -> np.ndarray:
    """The response to a pair under any rule, checked.

    Parameters
    ----------
    rule : callable
        Takes one array for each part. It may work in place.
    parts : sequence of ndarray
        The responses to the parts, all of one shape.
    pair : str
        The pair's name, for messages.

    Returns
    -------
    ndarray
        Finite, and of the parts' shape.

    Examples
    --------
    >>> apply_rule(np.maximum, np.array([[1.0], [2.0], [3.0]]), "desk")
    array([3.])
    """
    if isinstance(rule, np.ufunc) and rule.nin == 2:
        # Called with three arrays, it would take the third for its output.
        response = rule.reduce(parts)
    else:
        if len(parts) != 2:
            _require_arguments(rule, len(parts), pair)
        response = rule(*(part.copy() for part in parts))
    if np.shape(response) != parts[0].shape or not np.isfinite(response).all():
        raise InputError(f"The rule for {pair!r} must return one finite number for each element of its arguments.")
    return response


def _require_arguments(rule: Rule, count: int, pair: str) -> None:
    try:
        inspect.signature(rule).bind(*range(count))
    except TypeError:
        raise InputError(
            f"Pair {pair!r} has {count} parts, but its rule does not take {count} arguments.",
            fix="Write it for any number of parts, as in lambda *parts: sum(parts).",
        ) from None
