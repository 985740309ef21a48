"""Singles, pairs, their types, and the contrasts that they imply."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from copy import deepcopy
from functools import cached_property
from itertools import combinations
from typing import Any, NamedTuple

from mvpa_pairs.errors import InputError, Problems, did_you_mean

Contrast = tuple[str, str]
PartsOfPair = Sequence[str] | Mapping[str, str | Sequence[str]]

ALL_PAIRS = "all"
OTHER_PAIRS = "other"
MIXED_TYPES = "mixed"

_ORDINALS = ("first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth", "tenth")


class Single(NamedTuple):
    object: str
    position: str | None = None


class Part(NamedTuple):
    """One of the singles in a pair, with what its weight can belong to.

    Parameters
    ----------
    single : str
        The condition that shows this part alone.
    object : str
        What is shown. Where the design declares no singles, this is the name of the single.
    position : str or None
        Where the part stands in the pair, if the design says so.
    role : str or None
        Such as "attended", if the pair gives roles.

    Examples
    --------
    >>> PairDesign({"person": ["face", "body"]}).parts("person")[0]
    Part(single='face', object='face', position=None, role=None)
    """

    single: str
    object: str
    position: str | None = None
    role: str | None = None


class Generalization(NamedTuple):
    """A classifier trained on one contrast and tested on another; `test_a` is right when taken for `train_a`."""

    train_a: str
    train_b: str
    test_a: str
    test_b: str
    kind: str


class PairDesign:
    """Which singles make up each pair.

    Names are kept sorted, so the order in which conditions are given does not matter, except that the first pair with
    roles says which role leads.

    Where the order within a list is all that tells pairs apart, it is kept under the names "first", "second" and so
    on. These are positions if the singles do not place the parts, and roles if they do.

    Parameters
    ----------
    pairs : dict, optional
        For each pair, a list of its singles, or a dict from each role to its single or singles. A list of one single
        compares two displays of the same things, such as a simultaneous with a sequential one.
    singles : dict, optional
        For each single, its object and, optionally, its position. Two singles may share both, as one object does at
        two contrasts, if their pairs are of different types.
    factors : dict, optional
        For each property, the pairs that have it.
    pair_types : dict, optional
        Groups of pairs whose rules are compared. The remaining pairs are "other".
    position_order, role_order : list of str, optional
        The positions and the roles, with the leading one first. A bias is the leading one's weight minus the other's.
        By default the position that most pairs list first leads, as does the role that the first pair lists first.

    Attributes
    ----------
    pairs : dict
        The singles of each pair as a tuple: in the order of its list, or in the order of `role_names`.
    position_names, role_names : list of str
        The positions and roles that the parts of the pairs have, with the leading one first.
    object_names : list of str
        The objects in the pairs, sorted.

    Examples
    --------
    >>> design = mp.PairDesign({"cup_cued": {"attended": "cup", "ignored": "key"}, "desk": ["cup", "key", "pen"]})
    >>> design.pairs["cup_cued"], design.role_names
    (('cup', 'key'), ['attended', 'ignored'])
    """

    def __init__(
        self,
        pairs: Mapping[str, PartsOfPair] | None = None,
        singles: Mapping[str, Single | Mapping[str, Any]] | None = None,
        factors: Mapping[str, Iterable[str]] | None = None,
        pair_types: Mapping[str, Iterable[str]] | None = None,
        *,
        position_order: Sequence[str] = (),
        role_order: Sequence[str] = (),
    ) -> None:
        given = {name: _checked_parts(name, parts) for name, parts in (pairs or {}).items()}
        roles = _leading(role_order, [role for parts in given.values() if isinstance(parts, dict) for role in parts])
        self._declared = {
            name: {role: parts[role] for role in roles if role in parts} if isinstance(parts, dict) else parts
            for name, parts in sorted(given.items())
        }
        self._lists = {name: tuple(parts) for name, parts in self._declared.items() if isinstance(parts, list)}
        self.pairs = {name: tuple(single for _, single in _with_roles(parts)) for name, parts in self._declared.items()}
        self.singles = {name: _single(name, single) for name, single in sorted((singles or {}).items())}
        self.factors = {name: sorted(set(members)) for name, members in sorted((factors or {}).items())}
        self.pair_types = {name: sorted(set(members)) for name, members in (pair_types or {}).items()}
        self._check()

        parts = [part for name in self.pairs for part in self.parts(name)]
        self.role_names = _leading(roles, [part.role for part in parts if part.role is not None])
        self.position_names = _leading(position_order, self._positions_as_listed)
        self.object_names = sorted({part.object for part in parts})

    def __repr__(self) -> str:
        return f"PairDesign({len(self.single_names)} singles, {len(self.pairs)} pairs)"

    @property
    def constituents(self) -> list[str]:
        """The singles that are part of some pair."""
        return sorted({part for parts in self.pairs.values() for part in parts})

    @property
    def single_names(self) -> list[str]:
        """The names of all singles, in alphabetical order."""
        return sorted({*self.singles, *self.constituents})

    @property
    def conditions(self) -> list[str]:
        """The names of all singles and pairs, in alphabetical order."""
        return sorted([*self.single_names, *self.pairs])

    @cached_property
    def pairs_by_type(self) -> dict[str, list[str]]:
        """The declared types, and "other" if any pair is left. Empty where all pairs are alike.

        Pairs with different numbers of parts never share a type. They get names such as "2_parts" or "near_4_parts".
        """
        typed = {pair for members in self.pair_types.values() for pair in members}
        rest = [pair for pair in self.pairs if pair not in typed]
        by_type: dict[str, list[str]] = {}
        for name, members in (self.pair_types | ({OTHER_PAIRS: rest} if rest else {})).items():
            sizes = sorted({len(self.pairs[pair]) for pair in members})
            for size in sizes:
                of_size = f"{name}_" * bool(typed) + f"{size}_part" + "s" * (size > 1)
                same = [pair for pair in members if len(self.pairs[pair]) == size]
                by_type[of_size if len(sizes) > 1 else name] = same
        return by_type if typed or len(by_type) > 1 else {}

    @cached_property
    def singles_displaced(self) -> bool:
        """Whether two parts of a pair are declared at one position, so that a single was not shown where it stands."""
        declared = ([at for single in singles if (at := self._position(single))] for singles in self.pairs.values())
        return any(len(set(positions)) < len(positions) for positions in declared)

    def parts(self, pair: str) -> tuple[Part, ...]:
        """The parts of a pair, each with its object, position and role.

        Parameters
        ----------
        pair : str
            The name of the pair.

        Returns
        -------
        tuple of Part
            In the order of `pairs[pair]`.

        Examples
        --------
        >>> design = PairDesign({"cued": {"attended": "cup", "ignored": "key"}})
        >>> [part.role for part in design.parts("cued")]
        ['attended', 'ignored']
        """
        return tuple(
            Part(
                single,
                self._object(single),
                ordinal(slot) if self._order_is_position else self._position(single),
                ordinal(slot) if self._order_is_role else role,
            )
            for slot, (role, single) in enumerate(_with_roles(self._declared[pair]))
        )

    def type_of(self, *pairs: str) -> str:
        """Give the type that some pairs share.

        Parameters
        ----------
        *pairs : str
            The names of the pairs.

        Returns
        -------
        str
            A name from `pairs_by_type`, "other" for pairs that have no type, or "mixed" if their types differ.
        """
        by_type = self.pairs_by_type.items()
        types = {next((name for name, members in by_type if pair in members), OTHER_PAIRS) for pair in pairs}
        return types.pop() if len(types) == 1 else MIXED_TYPES

    def contrasts(self) -> list[Contrast]:
        """List every two conditions, whether singles or pairs.

        Returns
        -------
        list of (str, str)
            The contrasts, as `decode` takes them.
        """
        return list(combinations(self.conditions, 2))

    def pair_contrasts(self) -> list[Contrast]:
        """List every two pairs.

        Returns
        -------
        list of (str, str)
            The contrasts, as `decode` takes them.
        """
        return list(combinations(self.pairs, 2))

    def kind(self, a: str, b: str) -> str:
        """Say what the two conditions of a contrast differ in.

        Parameters
        ----------
        a, b : str
            The names of the conditions.

        Returns
        -------
        str
            The kind of contrast, such as "identity" or "position" for two singles. It is "other" if no kind applies.
        """
        if not any(a in alike and b in alike for alike in self._alike):
            return "other"
        if a in self.pairs and b in self.pairs:
            return self._kind_of_pairs(a, b)
        if a in self.singles and b in self.singles:
            same = (self.singles[a].object == self.singles[b].object, self._position(a) == self._position(b))
            return {(False, True): "identity", (True, False): "position"}.get(same, "other")
        return "other"

    def generalizations(self) -> list[Generalization]:
        """List the tests of identity across positions, and of position across objects, in both directions.

        Returns
        -------
        list of Generalization
            Each has the conditions `train_a`, `train_b`, `test_a` and `test_b`, and its `kind`.
        """
        return list(dict.fromkeys(found for alike in self._alike for found in self._generalizations_among(alike)))

    def _generalizations_among(self, conditions: set[str]) -> list[Generalization]:
        name = {each: name for name, each in self.singles.items() if name in conditions and each.position is not None}
        found = []
        for a, b in combinations(name, 2):
            if a.position == b.position:
                others = sorted({str(single.position) for single in name} - {a.position})
                tests = [(Single(a.object, other), Single(b.object, other)) for other in others]
                kind = "identity_across_position"
            elif a.object == b.object:
                others = sorted({single.object for single in name} - {a.object})
                tests = [(Single(other, a.position), Single(other, b.position)) for other in others]
                kind = "position_across_identity"
            else:
                continue
            found += [
                Generalization(name[a], name[b], name[c], name[d], kind) for c, d in tests if c in name and d in name
            ]
        return found

    def restricted_to(self, conditions: Iterable[str]) -> "PairDesign":
        """Keep only some conditions.

        Parameters
        ----------
        conditions : list of str
            The singles and pairs to keep. A pair is also dropped when one of its singles is.

        Returns
        -------
        PairDesign
            A new design, or this one if nothing is dropped.
        """
        kept = set(conditions)
        if kept.issuperset(self.conditions):
            return self
        pairs = {name: self._declared[name] for name, parts in self.pairs.items() if kept.issuperset([name, *parts])}
        factors, pair_types = (
            {name: left for name, members in groups.items() if (left := [pair for pair in members if pair in pairs])}
            for groups in (self.factors, self.pair_types)
        )
        singles = {name: single for name, single in self.singles.items() if name in kept}
        return PairDesign(
            pairs, singles, factors, pair_types, position_order=self.position_names, role_order=self.role_names
        )

    def to_dict(self) -> dict[str, Any]:
        """Give the design as plain values, shaped like the sections of study.toml.

        Returns
        -------
        dict
            `PairDesign(**values)` builds the design again.
        """
        values: dict[str, Any] = {
            "singles": {
                name: {key: value for key, value in single._asdict().items() if value is not None}
                for name, single in self.singles.items()
            },
            "pairs": deepcopy(self._declared),
            "factors": self.factors,
            "pair_types": self.pair_types,
        }
        if self.position_names != _leading((), self._positions_as_listed):
            values["position_order"] = self.position_names
        # As a list, the order of the roles survives in files and cache keys that sort their keys.
        if self.role_names:
            values["role_order"] = self.role_names
        return values

    @cached_property
    def _alike(self) -> list[set[str]]:
        """The sets of conditions that differ only in their objects and positions.

        Where singles share both, as at two contrasts, each type of pair is such a set with its singles.
        """
        if len(set(self.singles.values())) == len(self.singles):
            return [set(self.conditions)]
        types = list(self.pairs_by_type.values()) or [list(self.pairs)]
        return [{*pairs, *(single for pair in pairs for single in self.pairs[pair])} for pairs in types]

    def _object(self, single: str) -> str:
        return self.singles[single].object if single in self.singles else single

    def _position(self, single: str) -> str | None:
        return self.singles[single].position if single in self.singles else None

    @cached_property
    def _positions_as_listed(self) -> list[str]:
        """The positions in the order that most lists give them, and then those of pairs with roles, sorted."""
        orders = Counter(tuple(part.position for part in self.parts(name)) for name in self._lists)
        listed = [position for order, _ in orders.most_common() for position in order if position]
        return listed + sorted(part.position for name in self.pairs for part in self.parts(name) if part.position)

    @cached_property
    def _singles_place_parts(self) -> bool:
        return any(len({self._position(single) for single in singles} - {None}) > 1 for singles in self.pairs.values())

    @cached_property
    def _only_order_differs(self) -> bool:
        """Whether, with no roles given, the same singles make two pairs that list them in different orders."""
        orders = set(self._lists.values())
        return self._lists == self.pairs and len({tuple(sorted(order)) for order in orders}) < len(orders)

    @cached_property
    def _order_is_role(self) -> bool:
        return self._only_order_differs and self._singles_place_parts

    @cached_property
    def _order_is_position(self) -> bool:
        """Also where each single keeps its place in several different lists, as "cup_left" would."""
        if self._singles_place_parts or self._lists != self.pairs:
            return False
        orders = set(self._lists.values())
        places = {(single, slot) for order in orders for slot, single in enumerate(order)}
        of_objects = {tuple(map(self._object, order)) for order in orders}
        return self._only_order_differs or (len(of_objects) > 1 and len(places) == len(self.constituents))

    def _placed_objects(self, pair: str) -> set[tuple[str, str | None]]:
        return {(part.object, part.position) for part in self.parts(pair)}

    def _kind_of_pairs(self, a: str, b: str) -> str:
        first, second = self._placed_objects(a), self._placed_objects(b)
        first_objects, second_objects = ({name for name, _ in placed} for placed in (first, second))
        if first_objects == second_objects:
            return "swapped" if first != second else "other"
        if first & second:
            return "shared_same_position"
        if first_objects & second_objects:
            return "shared_other_position"
        # Without [singles], two names may be one object at two positions.
        return "disjoint" if self.singles else "other"

    def _check(self) -> None:
        problems = Problems()

        def refuse(cause: str, fix: str) -> None:
            problems.add(InputError(cause, fix=fix))

        for name in sorted(set(self.pairs) & set(self.single_names)):
            refuse(f"{name!r} is both a pair and a single.", "Give each condition one role.")
        for name in self.constituents if self.singles else []:
            if name not in self.singles:
                refuse(
                    f"A pair is made of {name!r}, which is not in [singles].{did_you_mean(name, self.singles)}",
                    "Correct the name, or add it to [singles].",
                )
        for section, groups in (("factors", self.factors), ("pair_types", self.pair_types)):
            for group, members in groups.items():
                if not members:
                    refuse(f"[{section}] {group} names no pair.", "List its pairs, or remove it.")
                for name in members:
                    if name not in self.pairs:
                        refuse(
                            f"[{section}] {group} names {name!r}, which is not a pair.{did_you_mean(name, self.pairs)}",
                            "Use the names in [pairs].",
                        )
        has_rest = set(self.pairs).difference(*self.pair_types.values())
        for name in sorted({ALL_PAIRS, MIXED_TYPES, *[OTHER_PAIRS] * bool(has_rest)} & set(self.pair_types)):
            refuse(f"The tables use {name!r} as a type of pair already.", "Give it another name in [pair_types].")
        for name, count in Counter(pair for members in self.pair_types.values() for pair in members).items():
            if count > 1:
                refuse(f"Pair {name!r} is of {count} types.", "Keep it in one list of [pair_types].")
        problems.raise_if_any()
        for alike in self._alike:
            singles = {name: single for name, single in self.singles.items() if name in alike}
            for single in (single for single, count in Counter(singles.values()).items() if count > 1):
                names = " and ".join(repr(name) for name in singles if singles[name] == single)
                fix = "Tell them apart, merge the conditions, or give their pairs different [pair_types]."
                refuse(f"{names} have the same object and position.", fix)
        problems.raise_if_any()


def ordinal(slot: int) -> str:
    """The name of a place in a list, counted from zero."""
    return _ORDINALS[slot] if slot < len(_ORDINALS) else f"number_{slot + 1}"


def _leading(order: Sequence[str], found: Sequence[str]) -> list[str]:
    """The distinct names of `found`, with those in `order` first."""
    return [name for name in dict.fromkeys([*order, *found]) if name in found]


def _with_roles(parts: PartsOfPair) -> list[tuple[str | None, str]]:
    """(role, single) for each part."""
    if not isinstance(parts, Mapping):
        return [(None, single) for single in parts]
    return [(role, one) for role, held in parts.items() for one in _as_list(held)]


def _as_list(held: Any) -> list[str]:
    return list(held) if isinstance(held, list | tuple) else [held]


def _checked_parts(name: str, parts: PartsOfPair) -> PartsOfPair:
    if isinstance(parts, Iterable) and not isinstance(parts, str):
        checked = deepcopy(dict(parts)) if isinstance(parts, Mapping) else list(parts)
        names = [*checked, *(single for _, single in _with_roles(checked))]
        filled = not isinstance(checked, dict) or all(checked.values())
        if (
            len(checked) > isinstance(checked, dict)
            and filled
            and all(isinstance(each, str) and each for each in names)
        ):
            return checked
    raise InputError(
        f"Pair {name!r} must name its singles, but names {parts!r}.",
        fix="List its singles, or give the single of each of two or more roles.",
    )


def _single(name: str, single: Single | Mapping[str, Any]) -> Single:
    try:
        return Single(*single) if isinstance(single, tuple | list) else Single(**single)
    except TypeError:
        raise InputError(f"Single {name!r} must give its object, and may give its position, not {single!r}.") from None
