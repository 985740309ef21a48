"""A copy of the package is edited as a developer would, and run as a user would."""

import os
import re
import shutil
import subprocess
import sys
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import mvpa_pairs as mp

CONFIG = '[input]\ntable = "voxels.csv"\n[pairs]\nperson = ["face", "body"]\n'


@pytest.fixture
def study(tmp_path):
    shutil.copytree(Path(mp.__file__).parent, tmp_path / "mvpa_pairs")
    table = pd.DataFrame(
        product("123", range(8), ["face", "body", "person"]), columns=["subject", "voxel", "condition"]
    )
    table["value"] = np.random.default_rng(0).normal(1, size=len(table))
    table.to_csv(tmp_path / "voxels.csv", index=False)
    (tmp_path / "study.toml").write_text(CONFIG)
    return table


def python(folder, code):
    environment = os.environ | {"PYTHONPATH": str(folder)}
    subprocess.run([sys.executable, "-c", f"import mvpa_pairs as mp\n{code}"], cwd=folder, env=environment, check=True)


def edit(path, old, new):
    assert old in path.read_text(encoding="utf-8")
    path.write_text(path.read_text(encoding="utf-8").replace(old, new), encoding="utf-8")


def test_results_do_not_survive_a_change_of_code(study, tmp_path):
    mp.run_study(tmp_path, tmp_path / "out", tmp_path / "study.toml", n_jobs=1, report=False)
    edit(tmp_path / "mvpa_pairs/study/analyses/responses.py", "means = np.", "means = 2 * np.")
    python(tmp_path, "mp.run_study('.', 'out', 'study.toml', n_jobs=1, report=False)")
    betas = pd.read_csv(tmp_path / "out" / "group" / "responses.tsv", sep="\t").beta
    assert betas.mean() == pytest.approx(2 * study.value.mean())


def test_the_analysis_in_the_guide_takes_two_files_and_one_line(study, tmp_path):
    mp.run_study(tmp_path, tmp_path / "older", tmp_path / "study.toml", n_jobs=1, report=False)
    guide = (Path(__file__).parents[1] / "CONTRIBUTING.md").read_text(encoding="utf-8")
    files = re.findall(r"^`(mvpa_pairs/\S+\.py)` holds.*?```python\n(.*?)```", guide, re.DOTALL | re.MULTILINE)
    assert len(files) == 2
    for name, code in files:
        (tmp_path / name).write_text(code, encoding="utf-8")
    edit(tmp_path / "mvpa_pairs/study/analyses/catalogue.py", "ANALYSIS_NAMES = (\n", 'ANALYSIS_NAMES = ("spread",\n')
    (tmp_path / "study.toml").write_text(CONFIG + "[spread]\nddof = 1\n")
    python(
        tmp_path,
        "assert mp.load_results('older').tables['spread'].empty\nmp.run_study('.', 'out', 'study.toml', n_jobs=1)",
    )
    out = tmp_path / "out"
    written = pd.read_csv(out / "group" / "spread.tsv", sep="\t").sort_values(["subject", "condition"])
    np.testing.assert_allclose(written.sd, study.groupby(["subject", "condition"]).value.std())
    assert (out / "figures" / "spread.png").exists()
    assert "for each of 3 conditions" in (out / "methods.md").read_text(encoding="utf-8")
    assert "Spread of pairs against singles: 1 test" in (out / "report.html").read_text(encoding="utf-8")
