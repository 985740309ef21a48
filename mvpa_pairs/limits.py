"""Sizes past which input is refused at once."""

from os import PathLike

from mvpa_pairs.errors import InputError

MAX_CONDITIONS = 1_000
MAX_CLASSES = 100
MAX_CLASSIFIED_PATTERNS = 8_000
MAX_RUNS = 500
MAX_PARCELS = 2_000
MAX_SPLITS = 10_000
MAX_PERMUTATIONS = 100_000
MAX_RADIUS_MM = 30
MAX_LISTED_NEIGHBOURS = 250_000_000
MAX_CONFIG_BYTES = 1_000_000


def refuse_over(
    limit: float, amount: float, unit: str, *, path: str | PathLike[str] | None = None, fix: str | None = None
) -> None:
    if amount > limit:
        raise InputError(f"{amount:,} {unit} is over the limit of {limit:,} {unit}.", path=path, fix=fix)
