"""Singles and pairs, guessed from the names of the conditions."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cache
from itertools import islice

from mvpa_pairs.design import PairDesign, Single
from mvpa_pairs.errors import InputError

_JOINTS = ("_", "+", "-", "&", " ", "", "_and_", " and ", " + ", " & ")
# A name such as bottle_glass is taken to list its objects in reading order.
_POSITION_ORDERS = (("above", "below"), ("top", "bottom"), ("upper", "lower"), ("up", "down"), ("left", "right"))

_WORD_BREAK = re.compile(r"[-_ ]")
_LONGEST_NAME = 200


def guess_design(conditions: Collection[str]) -> PairDesign:
    """Empty unless some names are made of others, or of two objects that are also shown at two positions."""
    conditions = [name for name in conditions if len(name) <= _LONGEST_NAME]
    singles, positions = _objects_at_positions(conditions)
    slots = [{single.object: name for name, single in singles.items() if single.position == p} for p in positions]
    pairs = {name: found[0] for name in conditions if len(found := _placed(name, slots)) == 1}
    pairs |= _made_of_others(conditions)
    singles = {name: single for name, single in singles.items() if name not in pairs}
    all_placed = all(part in singles for parts in pairs.values() for part in parts)
    try:
        return PairDesign(pairs, singles if all_placed else None)
    except InputError:  # The names fit together in more than one way.
        return PairDesign()


def _objects_at_positions(conditions: Collection[str]) -> tuple[dict[str, Single], tuple[str, str]]:
    for positions in _POSITION_ORDERS:
        either = f"(?P<position>{'|'.join(positions)})"
        for pattern in (f"(?P<object>.+)[-_ ]{either}", f"{either}[-_ ](?P<object>.+)"):
            matches = {name: match for name in conditions if (match := re.fullmatch(pattern, name, re.IGNORECASE))}
            singles = {name: Single(match["object"], match["position"].lower()) for name, match in matches.items()}
            if {single.position for single in singles.values()} == set(positions):
                return singles, positions
    return {}, _POSITION_ORDERS[0]


def _placed(name: str, slots: Sequence[Mapping[str, str]]) -> list[tuple[str, ...]]:
    """The readings of a name as an object at the first position and one at the second."""
    objects = {each: each for slot in slots for each in slot}
    twos = (parts for parts in _readings(name, objects) if len(parts) == 2)
    return [(slots[0][a], slots[1][b]) for a, b in twos if a in slots[0] and b in slots[1]]


def _made_of_others(conditions: Collection[str]) -> dict[str, tuple[str, ...]]:
    """As cat_car_cup is of cat, car and cup, or AH_rough of A_rough and H_rough. Each has just one such reading."""
    singles: dict[str, str] = {}
    pairs = {}
    for name in sorted(conditions, key=len):
        if not (readings := _readings(name, singles)):
            singles[name] = name
        elif len(readings) == 1:
            pairs[name] = readings.pop()
    sharing = _by_shared_words(singles)
    for name in singles:
        readings = {parts for shared, own in _cuts(name) for parts in _readings(own, sharing[shared])}
        if len(readings) == 1:
            pairs[name] = readings.pop()
    return dict(sorted(pairs.items()))


def _cuts(name: str) -> Iterator[tuple[str, str]]:
    """Each start and end of a name that others may share, with the word break on its inner side, and the rest."""
    for found in _WORD_BREAK.finditer(name):
        yield name[: found.end()], name[found.end() :]
        yield name[found.start() :], name[: found.start()]


def _by_shared_words(names: Collection[str]) -> dict[str, dict[str, str]]:
    """For each start or end, the names that have it, under what is their own."""
    sharing: dict[str, dict[str, str]] = defaultdict(dict)
    having = defaultdict(list)
    for name in names:
        for shared, own in _cuts(name):
            sharing[shared][own] = name
        # V_only_Quiet_InScanner is the V of AV_Quiet, unless another name could be.
        first, *others = _WORD_BREAK.split(name)
        for word in set(others):
            having[word, first].append(name)
    for (word, first), found in having.items():
        for word_break in "-_ " if len(found) == 1 else "":
            sharing[word_break + word].setdefault(first, found[0])
    return sharing


def _readings(text: str, pieces: Mapping[str, str]) -> set[tuple[str, ...]]:
    """The ways in which one kind of joint makes `text` of several keys of `pieces`, as their values."""

    @cache
    def from_place(start: int, joint: str) -> list[tuple[str, ...]]:
        """Two are enough to show that a name is unclear."""
        ways = (
            (pieces[text[start:cut]], *rest)
            for cut in range(start + 1, len(text))
            if text.startswith(joint, cut) and text[start:cut] in pieces
            # Condition 12 is seldom 1 and 2 together.
            if joint or not text[cut - 1 : cut + 1].isdigit()
            for rest in from_place(cut + len(joint), joint)
        )
        whole = [(pieces[text[start:]],)] if start and text[start:] in pieces else []
        return [*whole, *islice(ways, 2)]

    return {parts for joint in _JOINTS if joint in text for parts in from_place(0, joint)}
