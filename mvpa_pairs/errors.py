"""The errors that a user is meant to read."""

import difflib
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from numbers import Integral
from os import PathLike
from pathlib import PurePath


@dataclass(frozen=True)
class Problem:
    """One thing that is wrong with the input. It prints as a sentence, with its fix on the next line."""

    cause: str
    path: str | PathLike[str] | None = None
    fix: str | None = None
    about: str = ""
    """What led to it, such as an ROI's section of the config."""
    also_in: tuple[str | PathLike[str], ...] = ()
    """The other files that have the same problem."""

    def __str__(self) -> str:
        parts = [self.about, "" if self.path is None else f"{self.path}:", self.cause]
        lines = [" ".join(filter(None, parts))]
        if self.also_in:
            lines.append(f"The same in {len(self.also_in):,} more: {first_few(self._other_names())}")
        return "\n  ".join([*lines, f"Fix: {self.fix}"] if self.fix else lines)

    def _other_names(self) -> list[str]:
        """Without their folders, unless only those tell the files apart."""
        names = [PurePath(path).name for path in (self.path or "", *self.also_in)]
        return names[1:] if len(set(names)) == len(names) else list(map(str, self.also_in))


class InputError(ValueError):
    """Bad input. The command line prints the message and exits with status 2.

    Parameters
    ----------
    cause : str
        What is wrong, as a sentence.
    path : path, optional
        The file or folder that it is wrong in.
    fix : str, optional
        What the user can do about it.

    Attributes
    ----------
    problems : list of Problem
        Each has a `cause`, a `path` and a `fix`. A check of a whole study raises one error with all that it found.

    Examples
    --------
    >>> mp.InputError("The file is empty.", path="events.tsv", fix="Restore it.").problems[0].fix
    'Restore it.'
    """

    def __init__(self, cause: str, *, path: str | PathLike[str] | None = None, fix: str | None = None) -> None:
        self.problems = [Problem(cause, path, fix)]
        super().__init__(str(self.problems[0]))

    @classmethod
    def of(cls, problems: Iterable[Problem]) -> "InputError":
        """Join several problems into one error.

        Parameters
        ----------
        problems : list of Problem
            Each has a `cause`, a `path` and a `fix`.

        Returns
        -------
        InputError
            Its message gives all the problems, and its `problems` holds them.
        """
        found = list(problems)
        error = cls("\n".join(map(str, found)))
        error.problems = found
        return error


class NotEstimable(ValueError):
    """The data are valid, but too few for this step.

    A study leaves the step out, and gives the reason in its notes.

    Examples
    --------
    >>> try:
    ...     mp.reliability(patterns, ["bottle_above"])
    ... except mp.NotEstimable as error:
    ...     print(error)
    Reliability compares at least 2 conditions, but there are 1.
    """


class Problems:
    """Collects input errors, so that the user sees all of them at once, and one that recurs in many files once."""

    def __init__(self, errors: Iterable[InputError] = ()) -> None:
        self._found: dict[tuple[str, str], tuple[Problem, dict[str | PathLike[str], None]]] = {}
        for error in errors:
            self.add(error)

    def __iter__(self) -> Iterator[Problem]:
        for first, paths in self._found.values():
            yield replace(first, also_in=tuple(path for path in paths if path != first.path))

    def __len__(self) -> int:
        return len(self._found)

    def add(self, error: InputError) -> None:
        for problem in error.problems:
            _, paths = self._found.setdefault((problem.about, problem.cause), (problem, {}))
            paths |= dict.fromkeys(filter(None, (problem.path, *problem.also_in)))

    @contextmanager
    def collect(self) -> Iterator[None]:
        """Record an InputError raised in the block, and go on after it."""
        try:
            yield
        except InputError as error:
            self.add(error)

    def raise_if_any(self) -> None:
        if self:
            raise InputError.of(self)


def naming(about: str) -> AbstractContextManager[None]:
    """Start each problem that the block raises with `about`, such as the ROI's section."""
    return _amending(lambda problem: replace(problem, about=f"{about} {problem.about}".strip()))


def in_file(path: str | PathLike[str] | None) -> AbstractContextManager[None]:
    """Give `path` to each problem that the block raises without one, as code that opens no file does."""
    return _amending(lambda problem: replace(problem, path=problem.path or path))


@contextmanager
def _amending(amend: Callable[[Problem], Problem]) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError.of(map(amend, error.problems)) from None


def require_whole(name: str, value: object, low: int, high: float = math.inf) -> None:
    """Refuse an argument that is no whole number from `low` to `high`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or not low <= int(value) <= high:
        bounds = f"of at least {low:,}" if high == math.inf else f"from {low:,} to {high:,}"
        raise InputError(f"{name} is {value!r}.", fix=f"Give a whole number {bounds}.")


def require_type(value: object, expected: type) -> None:
    if not isinstance(value, expected):
        name = expected.__name__
        raise InputError(f"This needs {name}, not {type(value).__name__}.", fix=f"Build it with mvpa_pairs.{name}.")


def first_few(names: Sequence[str], most: int = 3) -> str:
    """The names with commas between them, or the first `most` of them and the number of the rest."""
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """A sentence, with a leading space, naming what `name` resembles. Empty if it resembles nothing."""
    by_folded = {candidate.casefold(): candidate for candidate in known if candidate != name}
    matches = difflib.get_close_matches(name.casefold(), by_folded, n=1)
    return f" Did you mean {by_folded[matches[0]]!r}?" if matches else ""
