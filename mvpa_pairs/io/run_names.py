"""What identifies a run, wherever it comes from."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

RUN_ENTITIES = ("ses", "task", "acq", "ce", "dir", "run", "chunk")
"""What can tell one scan of a subject from another, in the order of BIDS."""


def natural_order(label: str) -> tuple[list[tuple[str, int]], str]:
    """A key that sorts 2 before 10, also inside a label."""
    return [(text, int(digits or -1)) for text, digits in re.findall(r"(\D*)(\d{0,18})", label)], label


def subject_label(subject: object) -> str:
    return str(subject).removeprefix("sub-")


def canonical(entity: str, label: str) -> str:
    """Runs, echoes and chunks are numbered, so run-01 is run-1. Every other label is text."""
    return label.lstrip("0") or "0" if entity in ("run", "echo", "chunk") and label.isdecimal() else label


def entities_in(label: str) -> list[tuple[str, str]]:
    """Each (entity, label) of a run's name. An underscore starts one only before an entity, as day_1 is a session."""
    parts = (part.partition("-") for part in re.split(f"_(?=(?:sub|{'|'.join(RUN_ENTITIES)})-)", label))
    return [(entity, label) for entity, _, label in parts]


@dataclass(frozen=True)
class RunName:
    """A run's labels for `RUN_ENTITIES`, each "" where there is none. It has a task only where tasks are merged."""

    ses: str = ""
    task: str = ""
    run: str = ""
    dir: str = ""
    acq: str = ""
    ce: str = ""
    chunk: str = ""
    run_as_written: str = field(default="", compare=False)
    unsaid: tuple[str, ...] = field(default=(), compare=False)
    """Entities that the label leaves out."""

    @classmethod
    def of(cls, entities: Mapping[str, str]) -> "RunName":
        """The scan that a file with these entities is of. Its task and its chunk are added where they count."""
        ses, run, direction, acq, ce = (entities.get(key, "") for key in ("ses", "run", "dir", "acq", "ce"))
        return cls(ses, "", canonical("run", run), direction, acq, ce, run_as_written=run)

    @property
    def entities(self) -> dict[str, str]:
        return {key: label for key in RUN_ENTITIES if (label := getattr(self, key))}

    @property
    def label(self) -> str:
        """As in a file name: ses-1_run-02."""
        written = self.entities | ({"run": self.run_as_written} if self.run_as_written else {})
        return "_".join(f"{key}-{label}" for key, label in written.items() if key not in self.unsaid) or "run"

    def is_part_of(self, other: "RunName") -> bool:
        """Whether all that this name says is true of `other`: run-1 of ses-2_run-1, say."""
        return self.entities.items() <= other.entities.items()

    def __lt__(self, other: "RunName") -> bool:
        ours, theirs = (
            [*map(natural_order, (n.ses, n.task, n.run, n.dir, n.acq, n.ce, n.chunk))] for n in (self, other)
        )
        return ours < theirs


def briefly(names: Collection[RunName]) -> list[RunName]:
    """The names, with labels that leave out acq and ce unless these are needed to tell the runs apart."""
    for unsaid in (("acq", "ce"), ("ce",), ("acq",)):
        brief = [replace(name, unsaid=unsaid) for name in names]
        if len({name.label for name in brief}) == len(names):
            return brief
    return list(names)
