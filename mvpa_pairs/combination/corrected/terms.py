"""The terms of the rule: their names, their regressors, and which of them a design can tell apart."""

from collections.abc import Sequence
from functools import cached_property, lru_cache
from itertools import combinations
from typing import NamedTuple

import numpy as np

from mvpa_pairs.combination.rules import NAMED_RULES
from mvpa_pairs.design import PairDesign

GAIN, ASYMMETRY = "gain", "asymmetry"
MAX_WEIGHT, MIN_WEIGHT = "max_weight", "min_weight"
OFFSET, RELATIVE_OFFSET, RATIO = "offset", "relative_offset", "pair_to_single_ratio"
MEAN_GAIN, EXPLAINED, NOISE_CEILING = "mean_gain", "explained", "noise_ceiling"
ATTENTION_BETA, ATTENTION_SIGMA = "attention_beta", "attention_sigma"
GAIN_SPLIT, SPLITS, EXPONENT = "gain_split", ("amplitude", "ratio"), "exponent"
GAIN_IF, EQUAL_DURATIONS, RESPONSE_TIMES = "gain_if", "equal_durations", "response_times"
"""The gain if the responses to singles and pairs last equally long, or as long as the response times."""

POSITION, HEMISPHERE, OBJECT, ROLE = "position", "hemisphere", "object", "role"
OWNERS = (POSITION, HEMISPHERE, OBJECT, ROLE)
"""What a bias or a weight can belong to."""

BETWEEN_PAIRS, ACROSS_VOXELS, VOXEL_MEANS, UNCORRECTED = "between pairs", "across voxels", "voxel means", "uncorrected"
"""The fits that a term can come from."""

MOST_OBJECTS = 12
"""Each object's term costs the others some precision, so only this many get one."""

_ZERO = 1e-9


class Term(NamedTuple):
    """A quantity, such as "object_bias", and the level that it is for, if any. It prints as "object_bias:face"."""

    kind: str
    level: str | None = None

    def __str__(self) -> str:
        return self.kind if self.level is None else f"{self.kind}:{self.level}"

    @property
    def label(self) -> str:
        """In words, such as "object bias of face"."""
        return self.kind.replace("_", " ") + ("" if self.level is None else f" of {self.level}")

    @classmethod
    def named(cls, name: str) -> "Term":
        """The term under this name in a table."""
        kind, colon, level = name.partition(":")
        return cls(kind, level if colon else None)


BIAS_OF = {owner: f"{owner}_bias" for owner in OWNERS}
WEIGHT_OF = {owner: f"{owner}_weight" for owner in (POSITION, OBJECT, ROLE)}


class RuleModel:
    """The regressors of a design's `pairs`, or of all of them.

    The columns are the same for any choice of pairs: the gain, the asymmetry and the biases. The asymmetry's regressor
    is each pair's curve, which is the mean of half the absolute gap between every two of its parts. The others are
    weighted sums of the singles and, if `sided`, of the singles times the voxel's hemisphere.
    """

    def __init__(self, design: PairDesign, pairs: Sequence[str] | None = None, sided: bool = False) -> None:
        self.design = design
        self.pairs = list(design.pairs if pairs is None else pairs)
        self.sizes = np.array([len(design.pairs[pair]) for pair in self.pairs])
        self.n_parts = int(self.sizes.min())
        type_of = {pair: name for name, members in design.pairs_by_type.items() for pair in members}
        self._types = np.unique([type_of.get(pair, "") for pair in self.pairs], return_inverse=True)[1]
        self.members_of_types = [np.flatnonzero(self._types == each) for each in range(self._types.max() + 1)]
        self.singles = sorted({single for pair in self.pairs for single in design.pairs[pair]})
        self.levels = {
            POSITION: design.position_names,
            HEMISPHERE: design.position_names,
            OBJECT: design.object_names,
            ROLE: design.role_names,
        }
        self.columns = [Term(GAIN), Term(ASYMMETRY), *(term for owner in OWNERS for term in self._bias_terms(owner))]
        self.sided = sided and len(design.position_names) > 1
        self.parts = [part for pair in self.pairs for part in design.parts(pair)]
        self.pair_of_part = np.repeat(np.arange(len(self.pairs)), self.sizes)
        self.single_of_part = np.searchsorted(self.singles, [part.single for part in self.parts])
        self._twos = [
            [two for two in combinations(sorted(self.single_of_part[self.pair_of_part == pair]), 2) if two[0] != two[1]]
            for pair in range(len(self.pairs))
        ]
        self.gaps = np.array(sorted({two for twos in self._twos for two in twos}), int).reshape(-1, 2)
        """[gap, 2]: the two singles of each gap."""

    def of_owner(self, owner: str) -> np.ndarray:
        """bool[column]: the biases that belong to this kind of owner."""
        return np.array([column.kind == BIAS_OF[owner] for column in self.columns])

    def parts_at(self, owner: str, level: str | None) -> np.ndarray:
        """bool[part]: the parts that have this level, or the leading one for None."""
        wanted = self.levels[owner][0] if level is None else level
        return np.array([getattr(part, POSITION if owner == HEMISPHERE else owner) == wanted for part in self.parts])

    @cached_property
    def part_weights(self) -> np.ndarray:
        """[column, part]: what each term adds to each part's weight."""
        weights = np.zeros((len(self.columns), len(self.parts)))
        sizes = self.sizes[self.pair_of_part]
        weights[0] = 1 / sizes
        for owner in OWNERS:
            for place in np.flatnonzero(self.of_owner(owner)):
                has = self.parts_at(owner, self.columns[place].level)
                weights[place] = has - np.bincount(self.pair_of_part, has)[self.pair_of_part] / sizes
        return weights

    def weights_of_parts(self, coefficients: np.ndarray) -> np.ndarray:
        """[..., part], from `coefficients[..., column]`: each part's weight, apart from the asymmetry and the side."""
        return coefficients * ~self.of_owner(HEMISPHERE) @ self.part_weights

    @cached_property
    def loadings(self) -> np.ndarray:
        """[column, pair, single], and zeros for the asymmetry."""
        loadings = np.zeros((len(self.columns), len(self.pairs), len(self.singles) * (1 + self.sided)))
        for own, weights, by_side in zip(loadings, self.part_weights, self.of_owner(HEMISPHERE), strict=True):
            if self.sided or not by_side:
                np.add.at(own, (self.pair_of_part, self.single_of_part + len(self.singles) * by_side), weights)
        return loadings

    @cached_property
    def centred_loadings(self) -> np.ndarray:
        return self.centred(self.loadings)

    def centred(self, values: np.ndarray) -> np.ndarray:
        """`values[..., pair, :]`, less their mean over the pairs of each type.

        Types may differ in their rule, so a difference between them is no evidence of a slope.
        """
        return values - (self._type_means @ values)[..., self._types, :]

    @cached_property
    def _type_means(self) -> np.ndarray:
        return np.array([(self._types == self._types[own[0]]) / len(own) for own in self.members_of_types])

    def curves(self, by_gap: np.ndarray) -> np.ndarray:
        """[..., pair, voxel], from `by_gap[..., gap, voxel]`."""
        places, shares = self._gaps_of_pairs
        if len(shares) == 1 and (shares == 1).all():
            return by_gap[..., places[0], :]
        curves = np.zeros((*by_gap.shape[:-2], len(self.pairs), by_gap.shape[-1]))
        for own, share in zip(places, shares, strict=True):
            curves += by_gap[..., own, :] * share[:, None]
        return curves

    @cached_property
    def _gaps_of_pairs(self) -> tuple[np.ndarray, np.ndarray]:
        """Both [slot, pair]: the place of each gap, and its share."""
        place_of = {tuple(two): place for place, two in enumerate(self.gaps)}
        shares = np.zeros((max(map(len, self._twos)), len(self.pairs)))
        places = np.zeros(shares.shape, int)
        for pair, (twos, size) in enumerate(zip(self._twos, self.sizes, strict=True)):
            places[: len(twos), pair] = [place_of[two] for two in twos]
            shares[: len(twos), pair] = 2 / max(size * (size - 1), 1)
        return places, shares

    @cached_property
    def pairs_vary(self) -> bool:
        """Whether differences between the pairs can show any term."""
        return bool(np.abs(self.centred_loadings).max() > _ZERO)

    @cached_property
    def gaps_vary(self) -> bool:
        """Whether they can show an asymmetry."""
        return any(len({tuple(self._twos[pair]) for pair in members}) > 1 for members in self.members_of_types)

    def bias_contrast(self, owner: str, level: str | None) -> np.ndarray:
        """[column]: the weight of a part at this level minus that of its partners, averaged over such parts."""
        has = self.parts_at(owner, level)
        partners = (self.pair_of_part[has, None] == self.pair_of_part) & ~has
        has[has] = partners.any(axis=1)
        partners = partners[partners.any(axis=1)]
        over_parts = has - (partners / partners.sum(axis=1, keepdims=True)).sum(axis=0)
        return self.part_weights @ over_parts * self.of_owner(owner) / max(has.sum(), 1)

    @cached_property
    def copies(self) -> np.ndarray:
        """bool[part, part]: the same single in the same pair."""
        return (self.pair_of_part[:, None] == self.pair_of_part) & (self.single_of_part[:, None] == self.single_of_part)

    @cached_property
    def named_weights(self) -> dict[Term, np.ndarray]:
        """For each position, object and role, [part]: the shares that average over the parts that have it.

        Nothing tells the weights of two copies of one single apart, so they are left out.
        """
        distinct = (self.copies.sum(axis=0) == 1) & (self.sizes[self.pair_of_part] > 1)
        return {
            Term(kind, level): has / has.sum()
            for owner, kind in WEIGHT_OF.items()
            for level in self.levels[owner]
            if len(self.levels[owner]) > 1 and (has := self.parts_at(owner, level) & distinct).any()
        }

    def _bias_terms(self, owner: str) -> list[Term]:
        levels = self.levels[owner]
        if len(levels) == 2 and owner != OBJECT:
            return [Term(BIAS_OF[owner])]
        return [Term(BIAS_OF[owner], level) for level in levels if len(levels) > 1]


class Identification:
    """Which fit gives each of a model's terms, among the columns that are `fitted`.

    Differences between pairs give what they can, and the regression across voxels gives the rest. The unknowns are
    `basis[column, unknown]`: first the gain, then the asymmetry if it is `curved`, then the distinct biases. Each
    unknown has one equation, which is a row of `between_rows` or of `across_rows[equation, column]`.
    """

    def __init__(self, model: RuleModel, fitted: np.ndarray, noise_free: bool = False) -> None:
        self.model = model
        # Only where there is no noise can the regression across voxels give the asymmetry.
        all_across = noise_free and len(model.gaps) > 0 and not model.gaps_vary
        self.curved = bool(fitted[1] and (model.gaps_vary or all_across))
        between = _projector(model.centred_loadings * fitted[:, None, None], self.curved) * (not all_across)
        fitted = fitted & (np.arange(len(fitted)) != (-1 if self.curved else 1))
        self._known = _projector(model.loadings * fitted[:, None, None], self.curved)
        self._across = self._known - between
        leading = np.eye(len(fitted))[: 1 + self.curved]
        self.basis = np.vstack([leading, _span(self._known - leading.T @ leading)]).T

        gain_is_across = self._across[0, 0] > _ZERO
        if gain_is_across:
            leading[0] = self._across[0] / np.sqrt(self._across[0, 0])
        is_across = (np.arange(len(leading)) < gain_is_across) | all_across
        more_between = _span(between - leading[~is_across].T @ leading[~is_across])
        more_across = _span(self._across - leading[is_across].T @ leading[is_across])
        rows = np.vstack([leading, more_between, more_across])
        is_across = np.concatenate([is_across, np.zeros(len(more_between), bool), np.ones(len(more_across), bool)])
        self.between_rows, self.across_rows = rows * ~is_across[:, None], rows * is_across[:, None]

        self.biases: dict[Term, np.ndarray] = {}
        """For each bias, [column]: its contrast. It takes whatever the design cannot tell from another owner's."""
        self.confounded: list[str] = []
        """The owners whose biases the design cannot tell from another owner's."""
        for owner in OWNERS:
            self._add_biases(owner, fitted)
        self.named_weights = {
            term: shares
            for term, shares in model.named_weights.items()
            if term.kind != WEIGHT_OF[OBJECT] or Term(BIAS_OF[OBJECT], term.level) in self.biases
        }

    @cached_property
    def loadings(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each [unknown or equation, pair, single]: of the unknowns, the `between_rows` and the `across_rows`."""
        plain, centred = self.model.loadings, self.model.centred_loadings
        return (
            np.tensordot(self.basis.T, plain, 1),
            np.tensordot(self.between_rows, centred, 1),
            np.tensordot(self.across_rows, plain, 1),
        )

    def fit_of(self, contrast: np.ndarray) -> str:
        return ACROSS_VOXELS if contrast @ self._across @ contrast > _ZERO else BETWEEN_PAIRS

    def _add_biases(self, owner: str, fitted: np.ndarray) -> None:
        own = self.model.of_owner(owner)
        unknowable = _span(np.diag(fitted.astype(float)) - self._known).T
        # Of the solutions that predict the same, this gives the one with the least bias for the other owners.
        to_own = np.eye(len(own)) - unknowable @ np.linalg.pinv(unknowable * ~own[:, None], rcond=1e-6) * ~own
        shared = np.abs(unknowable[own] @ unknowable[~own].T).max(initial=0) > _ZERO
        for place in np.flatnonzero(own & fitted & (np.diag(self._known) > _ZERO)):
            term = self.model.columns[place]
            contrast = self.model.bias_contrast(owner, term.level) * fitted
            self.biases[term] = (contrast @ to_own if shared else contrast) @ self._known
        if shared:
            self.confounded.append(owner)


@lru_cache(maxsize=32)
def identify(model: RuleModel, fitted: tuple[bool, ...], noise_free: bool = False) -> Identification:
    """It is the same in each of an atlas's parcels, and in each simulated study."""
    return Identification(model, np.array(fitted), noise_free)


@lru_cache(maxsize=32)
def confounded_owners(design: PairDesign, pairs: tuple[str, ...]) -> list[str]:
    """The owners whose biases these pairs cannot tell from another owner's."""
    model = RuleModel(design, pairs)
    return Identification(model, np.ones(len(model.columns), bool)).confounded


def term_names(design: PairDesign) -> list[str]:
    """Every term that a fit of this design may give. Which of them it does give depends on the runs and the ROI."""
    if not design.pairs:
        return []
    model = RuleModel(design)
    weights = [MAX_WEIGHT, MIN_WEIGHT] if 2 in model.sizes else []
    attention = [ATTENTION_BETA, ATTENTION_SIGMA] if len(design.role_names) == 2 else []
    scores = [Term(EXPLAINED, rule) for rule in (None, *NAMED_RULES)]
    checks = [
        *(Term(GAIN_SPLIT, split) for split in SPLITS),
        Term(GAIN_IF, EQUAL_DURATIONS),
        Term(GAIN_IF, RESPONSE_TIMES),
    ]
    exponent = [EXPONENT] if len(set(model.sizes) - {1}) > 1 else []
    further = [*exponent, OFFSET, RELATIVE_OFFSET, RATIO, MEAN_GAIN, *scores, NOISE_CEILING, *checks]
    return list(
        map(str, [*model.columns[:2], *weights, *model.columns[2:], *model.named_weights, *attention, *further])
    )


def asymmetry_of_max(n_parts: int) -> float:
    """The asymmetry that fits the max of this many parts best: exact for 2, and right on average for normal tuning."""
    from scipy.special import ndtr

    if n_parts <= 3:
        return n_parts / 2
    z, step = np.linspace(-8, 8, 801, retstep=True)
    expected_max = n_parts * np.sum(z * ndtr(z) ** (n_parts - 1) * np.exp(-(z**2) / 2)) * step / np.sqrt(2 * np.pi)
    return float(expected_max * np.sqrt(np.pi))


def _projector(loadings: np.ndarray, curved: bool) -> np.ndarray:
    """[column, column]: onto the combinations of terms that change the prediction."""
    rows = loadings.reshape(len(loadings), -1)
    directions = _span(rows @ rows.T + np.diag(np.arange(len(rows)) == 1) * curved)
    return directions.T @ directions


def _span(symmetric: np.ndarray) -> np.ndarray:
    """[direction, column]: an orthonormal basis of the matrix's range."""
    values, vectors = np.linalg.eigh(symmetric)
    return vectors[:, values > _ZERO].T
