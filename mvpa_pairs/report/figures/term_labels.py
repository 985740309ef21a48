"""What the rule's biases and weights are called, in the names of the user's own design."""

from collections.abc import Iterable

import pandas as pd

from mvpa_pairs.combination.corrected import terms
from mvpa_pairs.combination.corrected.terms import BIAS_OF, HEMISPHERE, OBJECT, OWNERS, ROLE, WEIGHT_OF, Term
from mvpa_pairs.design import PairDesign
from mvpa_pairs.study.analyses.rule import LIST_SEPARATOR


def bias_labels(names: Iterable[str], design: PairDesign | None) -> dict[str, str]:
    """For the asymmetry and each bias among these terms, the difference that it is, such as "attended − ignored".

    Each of two objects' biases is the other's negative, so only that of the one listed first is named.
    """
    present = [Term.named(name) for name in dict.fromkeys(names)]
    labels = {terms.ASYMMETRY: "stronger − weaker"} if Term(terms.ASYMMETRY) in present else {}
    for owner in OWNERS:
        levels = _levels(design, owner) if design else []
        own = [term for term in present if term.kind == BIAS_OF[owner]]
        if owner == OBJECT and len(levels) == len(own) == 2:
            own = [Term(BIAS_OF[OBJECT], levels[0])]
        labels |= {str(term): _difference(term, owner, levels) for term in own}
    return _told_apart(labels)


def leading_biases(rule: pd.DataFrame, design: PairDesign | None, verdicts: pd.DataFrame | None) -> dict[str, str]:
    """Those that a summary has room for: the asymmetry, and each kind of bias that is one number.

    A hemisphere bias, or the largest of several objects' biases, joins them where a verdict names it.
    """
    known = rule.dropna(subset="value").reset_index(drop=True)
    labels, sizes = bias_labels(known.term, design), known.value.abs().groupby(known.term).max()
    cells = verdicts.biases.dropna() if verdicts is not None and "biases" in verdicts else []
    named = {owner for cell in cells for owner in str(cell).split(LIST_SEPARATOR)}
    kept = [terms.ASYMMETRY]
    for owner, kind in BIAS_OF.items():
        own = [name for name in labels if Term.named(name).kind == kind]
        if own and (owner in named or (len(own) == 1 and owner != HEMISPHERE)):
            kept.append(str(sizes[own].idxmax()))
    return {name: labels[name] for name in kept if name in labels}


def weight_labels(names: Iterable[str]) -> dict[str, str]:
    """For each weight among these terms, the role, object or position that it belongs to.

    Of very many objects, only those that have a bias of their own are named.
    """
    present = [Term.named(name) for name in dict.fromkeys(names)]
    if len(objects := [term for term in present if term.kind == WEIGHT_OF[OBJECT]]) > terms.MOST_OBJECTS:
        present = [term for term in present if term not in objects or Term(BIAS_OF[OBJECT], term.level) in present]
    labels = {
        str(term): str(term.level) for kind in reversed(WEIGHT_OF.values()) for term in present if term.kind == kind
    }
    by_strength = {terms.MAX_WEIGHT: "stronger (max)", terms.MIN_WEIGHT: "weaker (min)"}
    return _told_apart({name: label for name, label in by_strength.items() if Term(name) in present} | labels)


def _levels(design: PairDesign, owner: str) -> list[str]:
    if owner == OBJECT:
        return list(dict.fromkeys(part.object for pair in design.pairs for part in design.parts(pair)))
    return design.role_names if owner == ROLE else design.position_names


def _difference(term: Term, owner: str, levels: list[str]) -> str:
    if term.level is None and len(levels) < 2:
        return term.label
    level = term.level or levels[0]
    partner = next(other for other in levels if other != level) if len(levels) == 2 else "partner"
    if owner != HEMISPHERE:
        return f"{level} − {partner}"
    if [level, partner] in (["left", "right"], ["right", "left"]):
        return "contralateral − ipsilateral" if level == "left" else "ipsilateral − contralateral"
    return f"{level} − {partner}, by hemisphere"


def _told_apart(labels: dict[str, str]) -> dict[str, str]:
    """An object and a position may share a name."""
    every = list(labels.values())
    return {name: label if every.count(label) == 1 else Term.named(name).label for name, label in labels.items()}
