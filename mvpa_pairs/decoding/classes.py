"""The classes of a classification: their conditions, their splits, and the vote between every two of them."""

from collections import Counter
from collections.abc import Iterable, Mapping
from functools import cached_property
from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike

from mvpa_pairs.compute import kernel
from mvpa_pairs.decoding._solver.batches import Batch, batch_of_classes
from mvpa_pairs.decoding.classifiers import SVM, Classifier
from mvpa_pairs.decoding.correlation import Choices
from mvpa_pairs.decoding.splits import checked_splits, splits_of_test_runs
from mvpa_pairs.errors import InputError, NotEstimable, did_you_mean, require_type
from mvpa_pairs.limits import MAX_CLASSES, MAX_CLASSIFIED_PATTERNS, refuse_over
from mvpa_pairs.patterns import Patterns

ClassesLike = Iterable[str] | Mapping[str, str | Iterable[str]]
"""Conditions that are each a class, or the conditions of each class."""
ByClass = dict[str, list[str]]

_DECISIONS_AT_ONCE = 4_000_000


def checked_classes(train: ClassesLike, test: ClassesLike | None) -> tuple[ByClass, ByClass]:
    """The conditions that train each class and those that test it, both in the order of `train`."""
    trained = _by_class(train, "train")
    if len(trained) < 2:
        raise InputError("train needs at least two classes.", fix='Write, say, train = ["face", "house"].')
    refuse_over(MAX_CLASSES, len(trained), "classes")
    tested = trained if test is None else _by_class(test, "test")
    for name in tested:
        if name not in trained:
            fix = f'Say which class each test condition belongs to, as in test = {{ {min(trained)} = ["{name}"] }}.'
            raise InputError(f"test has {name!r}, which is no class of train.{did_you_mean(name, trained)}", fix=fix)
    for name in trained:
        if name not in tested:
            raise InputError(
                f"test has no condition for the class {name!r}. A classifier that favours some classes would then "
                "pass for one that is above chance.",
                fix="Give every class a test condition, or remove the class from train.",
            )
    return trained, {name: tested[name] for name in trained}


def _by_class(classes: object, key: str) -> ByClass:
    if isinstance(classes, Mapping):
        named = [(str(name), _names(conditions)) for name, conditions in classes.items()]
    else:
        named = [(name, [name]) for name in _names(classes)]
    if not all(name and conditions for name, conditions in named) or not named:
        fix = 'Write, say, ["face", "house"], or { animate = ["face", "body"], inanimate = ["house", "tool"] }.'
        raise InputError(f"{key} must list conditions, or give each class a name and some conditions.", fix=fix)
    for name, count in Counter(name for _, conditions in named for name in conditions).items():
        if count > 1:
            raise InputError(f"{key} names {name!r} {count} times.", fix="A condition belongs to one class.")
    return dict(named)


def _names(names: object) -> list[str]:
    """Empty for anything but one name or several."""
    listed = list(names) if isinstance(names, Iterable) and not isinstance(names, str) else [names]
    return list(map(str, listed)) if all(isinstance(name, str | Integral) for name in listed) else []


class Classes:
    """One classification of one subject's patterns.

    Attributes
    ----------
    trained
        The conditions that train each class, in the order given.
    names
        The classes in sorted order, which numbers them here.
    patterns
        Only the conditions that train or test.
    class_of
        int[side, condition]: the class that a condition trains, and the class that it tests, or -1.
    splits
        Those in which every class has a training pattern and a test pattern.
    tested
        int[test]: the conditions that are tested.
    weights
        [split, test]: a test pattern's share of its class's row of the confusion matrix.
    """

    def __init__(
        self, patterns: Patterns, train: ClassesLike, test: ClassesLike | None, splits: ArrayLike | None
    ) -> None:
        require_type(patterns, Patterns)
        sides = checked_classes(train, test)
        self.trained, self.names = sides[0], sorted(sides[0])
        used = np.unique(patterns.index(name for side in sides for names in side.values() for name in names))
        self.patterns = patterns.select([patterns.conditions[place] for place in used])
        refuse_over(MAX_CLASSIFIED_PATTERNS, int(self.patterns.shown.sum()), "patterns to classify")
        self.class_of = np.full((2, len(used)), -1)
        for class_of, side in zip(self.class_of, sides, strict=True):
            for number, name in enumerate(self.names):
                class_of[self.patterns.index(side[name])] = number
        self.tested = np.flatnonzero(self.class_of[1] >= 0)

        shown = self.patterns.shown
        if splits is None or isinstance(splits, str):
            splits = splits_of_test_runs(shown[:, self.tested], patterns.shown, lambda own: checked_splits(splits, own))
        splits = checked_splits(splits, shown)
        members = self.class_of[:, :, None] == np.arange(len(self.names))
        has_both = (splits @ shown @ members[0]) & (~splits @ shown @ members[1])
        if not has_both.all(axis=1).any():
            rarest = has_both.sum(axis=0).argmin()
            n_training, n_testing = ((shown @ side[:, rarest]).sum() for side in members)
            raise NotEstimable(
                "No split has training runs and other test runs for every class. Of the "
                f"{len(shown)} runs, {n_training} can train {self.names[rarest]!r} and {n_testing} can test it."
            )
        self.splits = splits[has_both.all(axis=1)]
        self._truth = members[1, self.tested].astype(float)
        is_there = ~self.splits @ shown[:, self.tested]
        self.weights = is_there / (is_there @ self._truth @ self._truth.T) / len(self.splits)

    @cached_property
    def batch(self) -> Batch:
        trained = [np.flatnonzero(self.class_of[0] == number) for number in range(len(self.names))]
        return batch_of_classes(self.patterns, trained, self.tested, self.splits)

    def confusions(self, classifier: Classifier, grams: np.ndarray) -> np.ndarray:
        """[gram, true class, predicted class]: shares that add up to 1 in each row."""
        pairs = np.column_stack(np.triu_indices(len(self.names), 1))
        votes = np.zeros((len(grams), *self.weights.shape, len(self.names)), np.int16)
        step = max(1, _DECISIONS_AT_ONCE // (len(grams) * self.weights.size))
        for layout in self.batch.layouts:
            for some in (slice(start, start + step) for start in range(0, len(layout.rows), step)):
                decisions = classifier.decide(grams, layout.rows[some], layout.roles)
                _vote(decisions, pairs[layout.contrasts[some]], layout.tested[some], votes)
        shares = np.zeros((len(grams), *self._truth.shape))
        _elect(votes, self.weights, classifier is SVM, shares)
        return self._truth.T @ shares

    def accuracies(self, classifier: Classifier, grams: np.ndarray) -> np.ndarray:
        """[gram]: the mean over the classes of the share that is classified rightly."""
        return np.einsum("gkk->g", self.confusions(classifier, grams)) / len(self.names)

    def choices(self) -> Choices:
        """The same accuracy, as one choice among all classes for each test pattern."""
        n_classes = len(self.names)
        right_first = (self.class_of[1, self.tested, None] + np.arange(n_classes)) % n_classes
        return Choices(self.class_of[0], self.tested, right_first, self.weights / n_classes)


@kernel(_nrt=False)
def _vote(decisions: np.ndarray, pairs: np.ndarray, tested: np.ndarray, votes: np.ndarray) -> None:
    """Adds wins minus losses to `votes[gram, split, test, class]`."""
    for gram in range(len(decisions)):
        for contrast in range(len(pairs)):
            a, b = np.uintp(pairs[contrast, 0]), np.uintp(pairs[contrast, 1])
            for split in range(decisions.shape[2]):
                for own in range(decisions.shape[3]):
                    decision, test = decisions[gram, contrast, split, own], np.uintp(tested[contrast, own])
                    sign = int(decision > 0) - int(decision < 0)
                    votes[gram, split, test, a] += sign
                    votes[gram, split, test, b] -= sign


@kernel(_nrt=False, error_model="numpy")
def _elect(votes: np.ndarray, weights: np.ndarray, first_wins: bool, shares: np.ndarray) -> None:
    """Adds each test pattern's weight to `shares[gram, test, class]`. Tied classes share it, unless the first wins."""
    for gram, split, test in np.ndindex(votes.shape[:3]):
        own, first, n_best = votes[gram, split, test], 0, 0
        for rival in range(1, len(own)):
            first = rival if own[rival] > own[first] else first
        if first_wins:
            shares[gram, test, first] += weights[split, test]
            continue
        for rival in range(len(own)):
            n_best += own[rival] == own[first]
        for rival in range(len(own)):
            shares[gram, test, rival] += (own[rival] == own[first]) * weights[split, test] / n_best
