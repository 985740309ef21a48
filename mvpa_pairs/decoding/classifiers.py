"""The classifiers, each of which decides between two classes from a Gram matrix."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from mvpa_pairs.decoding import correlation
from mvpa_pairs.decoding._solver import svm
from mvpa_pairs.decoding._solver.gram import centred, products_and_sums
from mvpa_pairs.errors import InputError

ClassifierName = Literal["svm", "correlation"]


@dataclass(frozen=True)
class Classifier:
    standardises: bool
    """Whether each run's pattern is divided by its standard deviation, as well as centred."""
    decide: Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]
    """Like `svm.decision_values`. Only the signs count."""

    def gram(self, blocks: Iterable[np.ndarray], n_voxels: ArrayLike) -> np.ndarray:
        """[region, row, row], from the blocks that `products_and_sums` takes."""
        return centred(*products_and_sums(blocks), n_voxels, self.standardises)

    def accuracies(self, grams: np.ndarray, rows: np.ndarray, roles: np.ndarray) -> np.ndarray:
        """[gram, contrast]: the share of right decisions on a and b over the splits. A decision of zero counts half."""
        signs = np.sign(self.decide(grams, rows, roles))
        right_minus_wrong = (signs[..., 0] - signs[..., 1]).sum(axis=2, dtype=np.float64)
        return (right_minus_wrong + 2 * len(roles)) / (4 * len(roles))


SVM = Classifier(True, partial(svm.decision_values, tolerance=svm.FOR_SIGNS))
CORRELATION = Classifier(False, correlation.decision_values)


def classifier_named(name: object) -> Classifier:
    if not isinstance(name, str) or name not in ("svm", "correlation"):
        raise InputError(f"The classifier is {name!r:.80}.", fix='Give "svm" or "correlation".')
    return SVM if name == "svm" else CORRELATION
