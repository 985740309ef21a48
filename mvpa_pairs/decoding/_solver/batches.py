"""Turns contrasts and splits into batches of two-class problems, each of which reads one Gram matrix."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np

from mvpa_pairs.decoding.arguments import cached_by_value
from mvpa_pairs.decoding.splits import Splits
from mvpa_pairs.design import Contrast
from mvpa_pairs.errors import NotEstimable
from mvpa_pairs.patterns import Patterns

# What a split does with a pattern: train with this label, leave it out (0), or average it into test pattern number
# `role - FIRST_TEST`.
TRAIN_A, TRAIN_B, FIRST_TEST = 1, -1, 2
TEST_A, TEST_B = FIRST_TEST, FIRST_TEST + 1
# Conditions are taken in groups of about this many patterns, so that a Gram matrix stays small however many there are.
_PATTERNS_PER_GROUP = 384


@dataclass(frozen=True)
class Layout:
    """Contrasts whose conditions are in the same runs. A slot is one of the patterns that a contrast uses."""

    contrasts: np.ndarray
    """int[contrast]: their places in the list that was asked for."""
    rows: np.ndarray
    """int[contrast, slot]: the slot's row in the Gram matrix."""
    runs: np.ndarray
    """int[slot]: the slot's run."""
    roles: np.ndarray
    """int16[split, slot]: what each usable split does with the slot."""
    tested: np.ndarray
    """int[contrast, test pattern]: the place of its condition among those that are tested."""


class Plan(NamedTuple):
    """The patterns of one Gram matrix, and the contrasts that read it."""

    runs: np.ndarray
    """int[row]"""
    conditions: np.ndarray
    """int[row]"""
    layouts: list[Layout]


class Batch:
    """A plan with its data. The conditions of `sources`, each values[run, condition, voxel], are numbered through."""

    def __init__(self, plan: Plan, *sources: np.ndarray) -> None:
        self._plan, self._sources, self.layouts = plan, sources, plan.layouts
        self.n_rows, self.n_voxels = len(plan.runs), sources[0].shape[2]

    def values(self, voxels: slice) -> np.ndarray:
        """[voxel, row]"""
        parts, places = [], self._plan.conditions
        for source in self._sources:
            own = (places >= 0) & (places < source.shape[1])
            parts.append(source[self._plan.runs[own], places[own], voxels])
            places = places - source.shape[1]
        return np.concatenate(parts).T


def batches_for(
    train: Patterns, contrasts: Sequence[Contrast], test: Patterns, test_contrasts: Sequence[Contrast], splits: Splits
) -> list[Batch]:
    """The problems of training on `contrasts` in `train` and testing on `test_contrasts` in `test`."""
    sources = [train] if test is train else [train, test]
    names = tuple(name for source in sources for name in source.conditions)
    trained = train.index(name for contrast in contrasts for name in contrast).reshape(-1, 2)
    tested = test.index(name for contrast in test_contrasts for name in contrast).reshape(-1, 2)
    used = np.hstack([trained, tested + len(names) - len(test.conditions)])
    plans = plans_for(names, np.hstack([source.shown for source in sources]), used, splits)
    return [Batch(plan, *(source.values for source in sources)) for plan in plans]


@cached_by_value
def plans_for(names: tuple[str, ...], shown: np.ndarray, used: np.ndarray, splits: Splits) -> list[Plan]:
    """`used[contrast, 4]` has the two conditions that are trained on and the two tested on, as columns of `shown`."""
    columns = [_Column(name, tuple(np.flatnonzero(runs).tolist())) for name, runs in zip(names, shown.T, strict=True)]
    roles = _RoleTables(splits)
    return [_plan(columns, used, members, roles) for members in grouped_contrasts(used, len(shown))]


def batch_of_classes(patterns: Patterns, trained: Sequence[np.ndarray], tested: np.ndarray, splits: Splits) -> Batch:
    """A contrast for every two classes, in the order of `combinations`, which is tested on all of `tested`.

    Each of `trained` has the places of a class's conditions. The rows are `patterns.values[patterns.shown]`.
    """
    row_of = patterns.shown.cumsum().reshape(patterns.shown.shape) - 1
    runs_of = [tuple(np.flatnonzero(runs).tolist()) for runs in patterns.shown.T]
    test_of = {place: test for test, place in enumerate(tested.tolist())}
    by_runs = defaultdict(list)
    for contrast, (a, b) in enumerate(combinations(trained, 2)):
        # With its own conditions first, a contrast has the roles of the others, and is solved beside them.
        labels = dict.fromkeys(a.tolist(), TRAIN_A) | dict.fromkeys(b.tolist(), TRAIN_B)
        places = list(labels | test_of)
        tests = [place for place in places if place in test_of]
        in_test = {place: FIRST_TEST + number for number, place in enumerate(tests)}
        key = tuple((runs_of[place], labels.get(place, 0), in_test.get(place, 0)) for place in places)
        rows = row_of.T[places][patterns.shown.T[places]]
        by_runs[key].append((contrast, rows, [test_of[place] for place in tests]))

    layouts = []
    for key, alike in by_runs.items():
        contrasts, all_rows, all_tests = map(np.array, zip(*alike, strict=True))
        runs = np.concatenate([runs for runs, _, _ in key])
        layouts.append(Layout(contrasts, all_rows, runs, _roles(splits, key), all_tests))
    row_runs, row_conditions = np.nonzero(patterns.shown)
    return Batch(Plan(row_runs, row_conditions, layouts), patterns.values)


def n_trainable(roles: np.ndarray) -> int:
    """How many of the first slots hold every pattern that is ever trained on."""
    return int(np.flatnonzero((np.abs(roles) == TRAIN_A).any(axis=0))[-1]) + 1


def n_tests(roles: np.ndarray) -> int:
    return int(roles.max()) - FIRST_TEST + 1


def _roles(splits: Splits, columns: Sequence[tuple[tuple[int, ...], int, int]]) -> np.ndarray:
    """int16[split, slot], from each condition's runs, its role in a training run, and its role in a test run."""
    return np.hstack(
        [np.where(splits[:, runs], np.int16(in_training), np.int16(in_test)) for runs, in_training, in_test in columns]
    ).copy(order="C")


class _Column(NamedTuple):
    """One condition of one set of patterns."""

    name: str
    runs: tuple[int, ...]


class _RoleTables:
    """Builds the roles for each arrangement of runs once, however many batches need them."""

    def __init__(self, splits: Splits) -> None:
        self._splits = splits
        self._tables: dict[tuple, np.ndarray] = {}

    def of(self, columns: Sequence[_Column]) -> np.ndarray:
        """int16[split, slot] for the two conditions trained on, followed by the two tested on if those are others."""
        key = tuple(column.runs for column in columns)
        if key not in self._tables:
            self._tables[key] = self._build(columns)
        return self._tables[key]

    def _build(self, columns: Sequence[_Column]) -> np.ndarray:
        both = [(TRAIN_A, TEST_A), (TRAIN_B, TEST_B)]
        apart = [(TRAIN_A, 0), (TRAIN_B, 0), (0, TEST_A), (0, TEST_B)]
        uses = both if len(columns) == 2 else apart
        roles = _roles(self._splits, [(column.runs, *use) for column, use in zip(columns, uses, strict=True)])
        usable = np.all([(roles == role).any(axis=1) for role in (TRAIN_A, TRAIN_B, TEST_A, TEST_B)], axis=0)
        if not usable.any():
            rarest = min(columns, key=lambda column: len(column.runs))
            raise NotEstimable(
                f"{columns[0].name!r} cannot be decoded from {columns[1].name!r}: no split has both training and test "
                f"runs for both conditions ({rarest.name!r} is in {len(rarest.runs)} of {self._splits.shape[1]} runs)."
            )
        return roles[usable]


def grouped_contrasts(used: np.ndarray, n_runs: int) -> Iterator[np.ndarray]:
    """The contrasts, `used[contrast, column]`, in sets that draw on the same few groups of conditions."""
    rank = np.unique(used, return_inverse=True)[1].reshape(used.shape)
    groups = np.sort(rank // max(1, _PATTERNS_PER_GROUP // n_runs), axis=1)
    members = defaultdict(list)
    for contrast, key in enumerate(groups.tolist()):
        members[frozenset(key)].append(contrast)
    return map(np.array, members.values())


def _plan(columns: list[_Column], used: np.ndarray, members: np.ndarray, roles: _RoleTables) -> Plan:
    cells: list[tuple[int, int]] = []
    rows_of = {}
    for place in np.unique(used[members]).tolist():
        rows_of[place] = len(cells) + np.arange(len(columns[place].runs))
        cells += [(run, place) for run in columns[place].runs]

    by_runs = defaultdict(list)
    for contrast, four in zip(members, used[members].tolist(), strict=True):
        places = four[:2] if four[:2] == four[2:] else four
        by_runs[tuple(columns[place].runs for place in places)].append((contrast, places))

    layouts = [
        Layout(
            contrasts=np.array([contrast for contrast, _ in alike]),
            rows=np.array([np.concatenate([rows_of[place] for place in places]) for _, places in alike]),
            runs=np.concatenate(runs),
            roles=roles.of([columns[place] for place in alike[0][1]]),
            tested=np.broadcast_to([0, 1], (len(alike), 2)),
        )
        for runs, alike in by_runs.items()
    ]
    row_runs, row_conditions = np.transpose(cells)
    return Plan(row_runs, row_conditions, layouts)
