"""The names and the design that follow from a study's choices."""

from itertools import permutations, product
from typing import NamedTuple

_NAMES = {
    None: ["cup key pen", "view act", "pre post", "V1 V2", "young old", "near far"],
    "ours": ["task roi value", "all main", "run session", "subject all", "group n", "gain other"],
    "awkward": ["1 Café$x$ <b>NA", "1 NA", "1 10", "1 Área_$1$", "1 É<i>", "2 50%"],
}
POSITIONS = ("left", "right")


class Condition(NamedTuple):
    parts: tuple[str, ...]
    """The singles whose average it is."""
    cells: dict[str, str]
    """Its row in the events, where the design is built from them."""


class Outline:
    def __init__(self, choices):
        self.choices = s = choices
        self.objects, tasks, sessions, self.rois, self.groups, self.types = map(str.split, _NAMES[s.names])
        self.recorded_tasks = tasks[: 2 if s.tasks else 1]
        self.tasks = ["merged"] if s.tasks == "merged" else self.recorded_tasks
        self.sessions = sessions if s.sessions else [""]
        self.subjects = [f"{number + 1:02}" for number in range(s.subjects + s.exclude_subject)]
        self.conditions, self.singles, self.pairs = {}, {}, {}
        (self._add_displays if s.design in ("displays", "cued") else self._add_listed)()
        self.analysed = list(self.conditions)
        for name in ["rest"] * s.baseline + ["catch"] * s.exclude_condition:
            self.conditions[name] = Condition((name,) * (name == "catch"), {})

    def runs_of(self, subject):
        """(task, session, run)"""
        n_runs = self.choices.runs - (self.choices.gap == "run" and subject == "02")
        return list(product(self.recorded_tasks, self.sessions, range(1, n_runs + 1)))

    def shown_to(self, subject):
        lacking = self.analysed[-1] if self.choices.gap == "condition" and subject == "02" else None
        return [name for name in self.conditions if name != lacking]

    def written(self, name):
        """What the files call a condition or an object."""
        return f"old {name}" if self.choices.conditions and name == self.renamed else name

    @property
    def renamed(self):
        return self.objects[0] if self.choices.design in ("displays", "cued") else self.analysed[0]

    def _add_listed(self):
        design, (a, b, c) = self.choices.design, self.objects
        if design == "positions":
            self.singles = {f"{o}_{p}": {"object": o, "position": p} for o, p in product(self.objects, POSITIONS)}
        self.pairs = {
            None: {},
            "one pair": {c: [a, b]},
            "one part": {b: [a], "twice": [c]},
            "positions": {f"{x}+{y}": [f"{x}_left", f"{y}_right"] for x, y in permutations(self.objects, 2)},
            "roles": {f"{x}+{y}": {"attended": x, "ignored": y} for x, y in permutations(self.objects, 2)},
            "three parts": {"two": [a, b], "other two": [b, c], "three": [a, b, c]},
        }[design]
        self.conditions = {
            name: Condition((name,), {}) for name in self.singles or self.objects if name not in self.pairs
        }
        for name, parts in self.pairs.items():
            self.conditions[name] = Condition(tuple(parts.values() if isinstance(parts, dict) else parts), {})

    def _add_displays(self):
        is_cued = self.choices.design == "cued"
        objects, levels = (
            self.objects[: 2 if is_cued or self.choices.by else 3],
            self.types if self.choices.by else [""],
        )
        for level in levels:
            at, cells = (f"_at_{level}", {"level": level}) if level else ("", {})
            for what, where in product(objects, POSITIONS):
                self.conditions[f"{what}_{where}{at}"] = Condition((f"{what}_{where}{at}",), {where: what} | cells)
        for level, (x, y), cue in product(levels, permutations(objects, 2), "12" if is_cued else [""]):
            at, cells = (f"_at_{level}", {"level": level}) if level else ("", {"cue": cue} if cue else {})
            name = f"{x}_left{'_attended' * (cue == '1')}+{y}_right{'_attended' * (cue == '2')}{at}"
            self.conditions[name] = Condition((f"{x}_left{at}", f"{y}_right{at}"), {"left": x, "right": y} | cells)
            self.pairs[name] = None
