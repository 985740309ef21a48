"""Every public function and class explains itself in numpydoc, and what a user prints can be read."""

import doctest
import inspect
import io
import pydoc
import re
from contextlib import redirect_stdout
from functools import cached_property
from pathlib import Path
from types import FunctionType, MethodType

import pytest
from numpydoc.docscrape import NumpyDocString

import mvpa_pairs as mp
from mvpa_pairs.commands.run import StudyOutcome
from mvpa_pairs.study.check import CheckResult


def public_members():
    found = {kind.__name__: kind for kind in (StudyOutcome, CheckResult)}
    for module in (mp, mp.report, mp.facespace):
        members = {f"{module.__name__}.{name}": getattr(module, name) for name in module.__all__}
        found |= {name: member for name, member in members.items() if callable(member)}
    return found


def faults_of(member, needs_example=True):
    text = NumpyDocString(inspect.getdoc(member) or "")
    if not "".join(text["Summary"]).endswith("."):
        yield "It does not begin with a sentence."
    if isinstance(member, property | cached_property):
        return
    is_plain_error = inspect.isclass(member) and issubclass(member, Exception) and "__init__" not in vars(member)
    signature = inspect.Signature() if is_plain_error else inspect.signature(member)
    expected = [name for name in signature.parameters if name != "self"]
    described = [name.strip(" *") for entry in text["Parameters"] for name in entry.name.split(",")]
    if sorted(described) != sorted(expected):
        yield f"It describes {described}, but takes {expected}."
    if inspect.isroutine(member) and signature.return_annotation not in (None, "None") and not text["Returns"]:
        yield "It does not say what it returns."
    if needs_example and not text["Examples"]:
        yield "It has no example."


def test_every_public_function_class_and_method_has_a_complete_docstring():
    faults = {}
    for name, member in public_members().items():
        faults[name] = list(faults_of(member))
        for attribute in vars(member) if inspect.isclass(member) and member is not mp.Space else ():
            part = getattr(member, attribute, None)
            if attribute[0] != "_" and isinstance(part, FunctionType | MethodType | property | cached_property):
                faults[f"{name}.{attribute}"] = list(faults_of(part, needs_example=False))
    assert {name: found for name, found in faults.items() if found} == {}


def test_the_examples_run_and_give_what_they_show(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page = (Path(__file__).parents[1] / "docs" / "api.md").read_text(encoding="utf-8")
    assumed = {}
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], assumed)
    for name, member in public_members().items():
        namespace = dict(assumed)
        for example in doctest.DocTestParser().get_examples(inspect.getdoc(member) or ""):
            if example.options.get(doctest.SKIP):
                continue
            with redirect_stdout(io.StringIO()) as printed:
                exec(compile(example.source, name, "single"), namespace)
            assert not example.want or printed.getvalue() == example.want, name


def test_a_docstring_that_has_fallen_behind_its_signature_is_noticed():
    def scale(values, factor) -> list:
        """Multiply values.

        Parameters
        ----------
        values, gain : float
            The numbers.
        """

    assert len(list(faults_of(scale))) == 3


def test_the_help_of_the_package_begins_with_names_that_exist():
    guide = pydoc.render_doc(mp, renderer=pydoc.plaintext).split("PACKAGE CONTENTS")[0]
    names = set(re.findall(r"`(?:mp\.)?(\w+)`", guide))
    assert {"run_study", "fit_rule"} <= names <= set(mp.__all__)


@pytest.fixture(scope="module")
def subjects():
    return {f"{seed:02}": mp.simulate_patterns(rule="sum", n_runs=6, n_voxels=100, seed=seed) for seed in range(5)}


def test_a_printed_fit_gives_its_verdict_and_terms(subjects):
    fit = mp.fit_rule(subjects, mp.paper_design())
    assert str(fit).startswith(f"Verdict: {fit.verdict}\n")
    assert re.search(rf"^gain +{fit.terms.value['gain']:.2f} +{fit.terms.ci_low['gain']:.2f}", str(fit), re.MULTILINE)


def test_a_printed_check_outcome_and_results_are_short_summaries(subjects, tmp_path):
    rows = [
        f"{subject},{run},{voxel},{','.join(map(str, values))}"
        for subject, patterns in subjects.items()
        for run, in_run in enumerate(patterns.values)
        for voxel, values in enumerate(in_run.T)
    ]
    design = mp.paper_design()
    (tmp_path / "data").mkdir()
    (tmp_path / "data" / "betas.csv").write_text("\n".join([f"subject,run,voxel,{','.join(design.conditions)}", *rows]))
    config = {"input": {"table": "betas.csv"}, "pairs": design.to_dict()["pairs"], "decoding": {"splits": 1}}
    config["recovery"] = {"rois": []}

    assert str(mp.check_study(tmp_path / "data", config)).endswith("No problems found.")
    assert "lost.csv" in str(mp.check_study(tmp_path / "data", config | {"input": {"table": "lost.csv"}}))
    outcome = mp.run_study(tmp_path / "data", tmp_path / "out", config, n_jobs=1, report=False)
    assert str(outcome).splitlines() == [
        "Subjects: 5 analysed, 0 reused, 0 failed.",
        f"Tables: {outcome.out / 'group'}",
    ]
    printed = str(mp.load_results(outcome.out))
    assert "Subjects: 00, 01, 02, 03, 04" in printed
    assert re.search(rf" all +{mp.fit_rule(subjects, design).verdict}$", printed, re.MULTILINE)
    assert len(printed.splitlines()) < 20
