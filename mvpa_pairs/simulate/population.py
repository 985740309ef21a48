"""From face space to the true responses of voxels."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from mvpa_pairs.design import PairDesign, Single
from mvpa_pairs.errors import InputError
from mvpa_pairs.facespace.models import Model
from mvpa_pairs.simulate.choices import CONTRALATERAL, PairRules, check_number, one_of
from mvpa_pairs.simulate.planted import SubjectRule
from mvpa_pairs.simulate.smoothing import Smoother

LEVELS = ("voxels", "nodes")

_KNOWN_FACES = 500
_NODES_PER_SITE = 4
_LOG_SD_OF_VOXEL_GAIN = 0.25


class Tuning(NamedTuple):
    """How a region responds.

    `selectivity` is the SD of the log weights of a voxel's nodes: the larger, the fewer nodes dominate it.
    `position_gain` is the SD of a node's log gain across positions. `mean_response` is to the singles.
    """

    selectivity: float = 2.0
    position_gain: float = 0.3
    mean_response: float = 1.0


@dataclass(frozen=True)
class Population:
    """A region's nodes, with their responses `node_singles[single, node]`, and the voxels that pool them.

    Each voxel is the site of a few nodes. It pools those and, less and less with distance, its neighbours'.
    `left` is bool[voxel], true in the left hemisphere. `stronger` multiplies the singles of an object or a position,
    or the contralateral ones. `seed` gives what a `PlantedRule` leaves to chance.
    """

    design: PairDesign
    node_singles: np.ndarray
    site_nodes: np.ndarray
    site_weights: np.ndarray
    voxel_scale: np.ndarray
    smoother: Smoother
    left: np.ndarray
    stronger: Mapping[str, float]
    seed: int

    @cached_property
    def singles(self) -> np.ndarray:
        """[single, voxel] in the order of `design.single_names`."""
        return self._by_hemisphere(lambda side: self._pool(self._nodes(side)), CONTRALATERAL in self.stronger)

    def rules(self, choice: PairRules, task: str = "", region: str = "") -> dict[str, SubjectRule]:
        """The rule of each pair in this population."""
        chosen = choice.of_pairs(task, region)
        return {pair: SubjectRule.of(rule, self.design).drawn(self.seed) for pair, rule in chosen.items()}

    def responses(self, rules: Mapping[str, SubjectRule], level: str) -> np.ndarray:
        """[condition, voxel] in the order of `design.conditions`, with `rules[pair]` applied in voxels or nodes."""
        lateralised = CONTRALATERAL in self.stronger or any(rule.lateralised for rule in rules.values())
        responses = self._by_hemisphere(lambda side: self._combined(rules, level, side), lateralised)
        explained = np.array([rules[pair].planted.explained for pair in self.design.pairs])
        if (explained < 1).any():
            pairs = np.isin(self.design.conditions, list(self.design.pairs))
            responses[pairs] += np.sqrt(1 / explained - 1)[:, None] * self._own_patterns(responses[pairs])
        return responses

    def _by_hemisphere(self, in_side: Callable[[int], np.ndarray], lateralised: bool) -> np.ndarray:
        if not lateralised:
            return in_side(1)
        if self.left.all() or not self.left.any():
            raise InputError(
                "The hemispheres are planted to differ, but the region lies in one of them.", fix="Use bilateral=True."
            )
        return np.where(self.left, in_side(-1), in_side(1))

    def _nodes(self, side: int) -> np.ndarray:
        """[single, node] in the left hemisphere (−1) or the right (+1)."""
        singles = _singles_of(self.design)
        factors = np.ones(len(singles))
        for name, factor in self.stronger.items():
            level = _visual_fields(self.design)[side < 0] if name == CONTRALATERAL else name
            factors[[level in single for single in singles]] *= factor
        return self.node_singles * factors[:, None]

    def _combined(self, rules: Mapping[str, SubjectRule], level: str, side: int) -> np.ndarray:
        design, nodes = self.design, self._nodes(side)

        def by_single(node_responses: np.ndarray) -> dict[str, np.ndarray]:
            units = node_responses if level == "nodes" else self._pool(node_responses)
            return dict(zip(design.single_names, units, strict=True))

        @cache
        def elsewhere(place: int) -> dict[str, np.ndarray]:
            """The same tuning, in other nodes."""
            return by_single(nodes[:, np.random.default_rng([self.seed, 1, place]).permutation(nodes.shape[1])])

        response = by_single(nodes)
        for pair, rule in rules.items():
            parts = [response[single] for single in design.pairs[pair]]
            if (tolerance := rule.planted.position_tolerance) < 1:
                for slot, part in enumerate(design.parts(pair)):
                    placed = part.position is not None and len(design.position_names) > 1
                    place = design.position_names.index(str(part.position)) if placed else slot
                    parts[slot] = tolerance * parts[slot] + (1 - tolerance) * elsewhere(place)[part.single]
            response[pair] = rule.response(pair, parts, side)
        responses = np.array([response[condition] for condition in design.conditions])
        return self._pool(responses) if level == "nodes" else responses

    def _own_patterns(self, pairs: np.ndarray) -> np.ndarray:
        """[pair, voxel]: smooth patterns that vary as much as `pairs` do, between pairs or, for one, between voxels."""
        own = self.smoother.noise(len(pairs), np.random.default_rng([self.seed, 2])).T.astype(float)
        axis = 0 if len(pairs) > 1 else 1
        own -= own.mean(axis=axis, keepdims=True)
        return own * np.sqrt(pairs.var(axis=axis).sum() / own.var(axis=axis).sum())

    def _pool(self, node_responses: np.ndarray) -> np.ndarray:
        at_sites = np.einsum("vk,vkc->vc", self.site_weights, np.ascontiguousarray(node_responses.T)[self.site_nodes])
        return (self.smoother(at_sites) * self.voxel_scale[:, None]).T


def draw_population(
    design: PairDesign,
    model: Model,
    tuning: Tuning,
    smoother: Smoother,
    rng: np.random.Generator,
    left: np.ndarray,
    stronger: Mapping[str, float] | None = None,
) -> Population:
    stronger = _checked_stronger(stronger or {}, design)
    node_singles = _node_singles(design, model, tuning, rng)
    sites = (smoother.n_voxels, _NODES_PER_SITE)
    site_nodes = rng.integers(node_singles.shape[1], size=sites)
    site_weights = rng.lognormal(0, tuning.selectivity, sites)
    voxel_gain = np.exp(_LOG_SD_OF_VOXEL_GAIN * smoother.noise(1, rng)[:, 0])
    voxel_scale = tuning.mean_response * voxel_gain / (node_singles.mean() * smoother(site_weights.sum(axis=1)))
    # A child stream takes no number from `rng`.
    seed = int(rng.spawn(1)[0].integers(2**63))
    return Population(design, node_singles, site_nodes, site_weights, voxel_scale, smoother, left, stronger, seed)


def _singles_of(design: PairDesign) -> list[Single]:
    return [design.singles.get(name, Single(name)) for name in design.single_names]


def _visual_fields(design: PairDesign) -> list[str]:
    """The positions that are contralateral to the right and to the left hemisphere."""
    declared = {single.position for single in design.singles.values()}
    positions = [position for position in design.position_names if position in declared]
    if {"left", "right"} <= declared:
        return ["left", "right"]
    if len(positions) != 2:
        raise InputError(f'{CONTRALATERAL!r} needs singles at two positions, or at "left" and "right".')
    return positions


def _checked_stronger(stronger: Mapping[str, float], design: PairDesign) -> Mapping[str, float]:
    if not isinstance(stronger, Mapping):
        raise InputError(f"stronger is {stronger!r}.", fix='Give a dict, such as {"face": 1.8}.')
    known = [*sorted({name for single in _singles_of(design) for name in single if name}), CONTRALATERAL]
    for name, factor in stronger.items():
        check_number(f"The factor for {one_of('name in stronger', name, known)!r}", factor, 0, 100)
    return stronger


def _node_singles(design: PairDesign, model: Model, tuning: Tuning, rng: np.random.Generator) -> np.ndarray:
    """[single, node]: a node's activation by the single's object, times its gain for the single's position."""
    singles = _singles_of(design)
    objects, object_of = np.unique([single.object for single in singles], return_inverse=True)
    positions, position_of = np.unique([str(single.position) for single in singles], return_inverse=True)
    faces = rng.standard_normal((len(objects), model.n_dimensions))
    # Equally far from the norm, or the most typical object would drive every voxel most.
    faces *= np.sqrt(model.n_dimensions) / np.linalg.norm(faces, axis=1, keepdims=True)
    activations = model.activations(faces, rng.standard_normal((_KNOWN_FACES, model.n_dimensions)))
    gains = rng.lognormal(0, tuning.position_gain, (len(positions), activations.shape[1]))
    return activations[object_of] * (gains / gains.mean(axis=0))[position_of]
