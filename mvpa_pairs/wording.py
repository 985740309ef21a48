"""Numbers and lists as they stand in a sentence or a cell."""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

import pandas as pd

ALPHA = 0.05
NO_VALUE = "–"


def number(value: float, decimals: int = 2) -> str:
    """With a real minus sign."""
    if pd.isna(value):
        return NO_VALUE
    return (f"{value:.2e}" if abs(value) >= 1e9 else f"{value:z.{decimals}f}").replace("-", "−")


def percent(share: float) -> str:
    return f"{number(100 * share, 0)} %"


def decimals_for(*values: float, usual: int = 3) -> int:
    """The usual number of decimals, or more where all the values are small: betas come in any unit."""
    largest = max((abs(each) for each in values if pd.notna(each)), default=0)
    return max(usual, 1 - math.floor(math.log10(largest))) if largest > 1e-9 else usual


def number_like(*values: float) -> Callable[[float], str]:
    """`number`, with the decimals that these values need in a sentence."""
    return partial(number, decimals=decimals_for(*values, usual=2))


def has_width(low: float, high: float) -> bool:
    """Whether there is an interval to show. That of values without noise has no width."""
    return bool(high - low > 1e-9)


def with_interval(value: float, low: float, high: float) -> str:
    """As in a cell: "0.660 [0.610, 0.710]"."""
    decimals = decimals_for(value, low, high)
    ends = "" if pd.isna(low) or pd.isna(high) else f" [{number(low, decimals)}, {number(high, decimals)}]"
    return number(value, decimals) + ends


def interval(low: float, high: float, shown: Callable[[float], str] = number) -> str:
    """As in a sentence: "95 % CI 0.61 to 0.71"."""
    return f"95 % CI {shown(low)} to {shown(high)}"


def extent(values: Iterable[float], shown: Callable[[float], str] = number) -> str:
    """The lowest and the highest, as "0.61 to 0.71", or once if they read the same."""
    ordered = sorted(values)
    return " to ".join(dict.fromkeys(map(shown, (ordered[0], ordered[-1]))))


def estimate_and_test(row: Any, in_full: bool = True, is_slope: bool = False) -> str:
    """A row of stats.tsv as a journal prints it, with its corrected p. `in_full` adds the statistic and effect size."""
    shown = number_like(row.estimate, row.ci_low, row.ci_high)
    estimate = [shown(row.estimate)] * pd.notna(row.estimate)
    estimate += [interval(row.ci_low, row.ci_high, shown)] * pd.notna(row.ci_low)
    return "; ".join(filter(None, [", ".join(estimate), outcome_of_test(row, in_full, is_slope)]))


def outcome_of_test(row: Any, in_full: bool = True, is_slope: bool = False) -> str:
    """Such as "t(15) = 3.10, p = 0.007, d = 0.78"."""
    if pd.isna(row.p):
        return "the same in every subject"
    if not in_full:
        return p_equals(row.p_corrected)
    size = "ηp²" if pd.notna(row.df2) else "partial r" if is_slope else "d"
    return f"{statistic_of(row)}, {p_equals(row.p_corrected)}, {size} = {number(row.effect_size)}"


def statistic_of(row: Any) -> str:
    degrees = [f"{round(each, 1):g}" for each in (row.df1, row.df2) if pd.notna(each)]
    return f"{'F' if len(degrees) == 2 else 't'}({', '.join(degrees)}) = {number(row.statistic)}"


def p_equals(p: float) -> str:
    return f"p {'' if p < 0.001 else '= '}{p_value(p)}"


def p_value(p: float) -> str:
    if p < 0.001:
        return "< 0.001"
    # Rounding may not carry a value across .05.
    return f"{p:.4g}" if abs(p - ALPHA) < 0.0005 else number(p, 3)


def count(amount: int, noun: str) -> str:
    return f"{amount:,} {noun}{'' if amount == 1 else 's'}"


def span(values: Iterable[float], noun: str) -> str:
    """How many each has: "16 runs", or "14 to 16 runs"."""
    amounts = [int(value) for value in values]
    return f"{min(amounts):,} to " * (min(amounts) < max(amounts)) + count(max(amounts), noun)


def listed(names: Iterable[object], most: int | None = None, word: str = "and") -> str:
    """The names as "a, b and c". Past `most` of them, the rest are counted."""
    items = [str(name) for name in names]
    if most is not None and len(items) > most + 1:
        items = [*items[:most], f"{len(items) - most:,} more"]
    return f" {word} ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def in_series(clauses: Sequence[str]) -> str:
    """A list whose items hold commas and "and" themselves."""
    return "; ".join([*clauses[:-1], f"and {clauses[-1]}"]) if len(clauses) > 2 else ", and ".join(clauses)


def sentence(clause: str) -> str:
    """With a capital and a full stop. The clause must not begin with a user's name, whose case would change."""
    return f"{clause[0].upper()}{clause[1:]}."
