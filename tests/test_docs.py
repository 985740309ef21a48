"""The manual's examples run, and it covers the public names and the tables."""

import os
import re
import shlex
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

import mvpa_pairs as mp
from mvpa_pairs.cli import app
from mvpa_pairs.study.analyses.catalogue import TABLES
from mvpa_pairs.study.loading import as_config

ROOT = Path(__file__).parents[1]
PAGES = {path.name: path for path in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]}
TEXTS = {name: path.read_text(encoding="utf-8") for name, path in PAGES.items()}


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", TEXTS[page], re.DOTALL | re.MULTILINE)


def pages_with(language):
    return [page for page in PAGES if blocks(page, language)]


def commands(page):
    lines = "".join(blocks(page, "sh")).splitlines()
    return [shlex.split(line, comments=True) for line in lines if line.startswith("mvpa-pairs ")]


def run_python(page):
    namespace = {"__name__": "__main__"}
    for block in blocks(page, "python"):
        exec(compile(block, page, "exec"), namespace)


@pytest.mark.parametrize("page", [page for page in pages_with("python") if page not in ("tutorial.md", "recipes.md")])
def test_python_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_python(page)


def test_the_tutorial_and_the_slurm_scripts_run_as_written(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    subprocess.run(["bash", "-euc", "".join(blocks("tutorial.md", "sh"))], check=True)
    run_python("tutorial.md")
    assert (tmp_path / "OUT" / "report.html").exists()
    assert mp.load_results("OUT").subjects == ["01", "02"]

    participant, submit = blocks("clusters.md", "sh")
    (tmp_path / "participant.sh").write_text(participant)
    (tmp_path / "subjects.txt").write_text("01\n02\n")
    environment = os.environ | {"SLURM_ARRAY_TASK_ID": "2"}
    job = subprocess.run(["bash", "participant.sh"], env=environment, check=True, capture_output=True, text=True)
    assert "1 reused" in job.stdout
    submitted = subprocess.check_output(
        ["bash", "-euc", f'sbatch() {{ echo "$@" >> log; echo 7; }}\n{submit}\ncat log']
    )
    assert b"--array=1-2 participant.sh" in submitted
    assert b"afterany:7" in submitted


@pytest.mark.parametrize("page", PAGES)
def test_commands_exist_with_these_options(page):
    for words in commands(page):
        app.parse_args(words[1 : words.index(">") if ">" in words else None], exit_on_error=False)
    scripts = re.findall(r"\b(?:analyses|benchmarks|tests)/[\w/]+\.py", TEXTS[page])
    assert [script for script in scripts if not (ROOT / script).exists()] == []


@pytest.mark.parametrize("page", pages_with("toml"))
def test_config_examples_are_valid(page):
    for block in blocks(page, "toml"):
        values = tomllib.loads(block)
        values["input"] = {"task": "main"} | values.get("input", {})
        if any("contrast" in roi for roi in values.get("rois", {}).values()):
            values.setdefault("localizer", {"task": "localizer"})
        as_config(values)


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", TEXTS[page])
    assert [target for target in targets if not (PAGES[page].parent / target).exists()] == []


def test_every_public_name_loads_and_is_documented():
    assert all(getattr(mp, name) for name in mp.__all__)
    assert [name for name in mp.__all__ if not re.search(rf"`(mp\.)?{name}\b", TEXTS["api.md"])] == []


def test_every_table_and_column_is_documented():
    for name, table in TABLES.items():
        [row] = [line for line in TEXTS["outputs.md"].splitlines() if line.startswith(f"| `{name}.tsv`")]
        assert [
            column for column in table.columns if f"`{column}`" not in row and column not in ("subject", "task", "roi")
        ] == []
