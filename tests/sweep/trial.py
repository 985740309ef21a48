"""What must hold for any study. `python -m tests.sweep.trial [NUMBER ...]` tries every two choices together."""

import random
import shutil
import sys
import tempfile
import traceback
from pathlib import Path
from unittest.mock import patch

import tomli_w

import mvpa_pairs as mp
from mvpa_pairs.planning import recovery
from tests.sweep.choices import CHOICES, changed, covering, draw
from tests.sweep.dataset import write_dataset
from tests.sweep.outline import Outline
from tests.sweep.settings import settings_of


def write_study(choices, folder):
    shutil.rmtree(folder, ignore_errors=True)
    write_dataset(outline := Outline(choices), folder)
    return settings_of(outline)


def problems_of(data, settings, out, report=False):
    """What `check` refuses in a study. `run` must agree with it."""
    (config := data / "study.toml").write_text(tomli_w.dumps(settings), encoding="utf-8")
    try:
        problems = mp.check_study(data, config).problems
    except mp.InputError as error:
        problems = [str(error)]
    try:
        with patch.multiple(recovery, N_STUDIES=3, _POOL_SIZES=(4, 4)):
            failures = mp.run_study(data, out, config, n_jobs=1, report=report).failures
    except mp.InputError as error:
        assert problems, f"check passes, and run refuses: {error}"
        return problems
    assert not failures, failures
    assert not problems, f"run passes, and check refuses: {problems}"
    return []


def results_in(out, folders):
    """The text of each table, and the name of every other file."""
    files = (path for name in folders for path in (out / name).rglob("[!.]*") if ".steps" not in path.parts)
    return {path.relative_to(out).as_posix(): path.suffix == ".tsv" and path.read_text("utf-8") for path in files}


def try_study(choices, home, rng, report=True):
    data, rerun, fresh = home / "data", home / "rerun", home / "fresh"
    for each in (changed(choices, rng), choices):
        settings = write_study(each, data)
        problems = problems_of(data, settings, rerun, report and each is choices)
        assert not problems, "\n".join([*problems, repr(each)])
    assert (rerun / "report.html").exists() == report
    assert not problems_of(data, settings, fresh)
    folders = ["group", *(path.name for path in fresh.glob("sub-*"))]
    again, once = results_in(rerun, folders), results_in(fresh, folders)
    assert not (stale := [name for name in again | once if again.get(name) != once.get(name)]), stale
    if choices.design:
        tables = mp.load_results(fresh).tables
        uncorrected = tables["part_weights"].groupby(["subject", "task", "session", "roi", "pair"]).weight.sum()
        gains = [uncorrected.median(), *tables["rule"].query("term == 'gain'").value.dropna()]
        assert all(abs(gain - 1) < 0.15 for gain in gains), gains
    # A section of another study's config may well be refused, but then by `check` too.
    other = settings_of(Outline(draw(rng, {"names": choices.names})))
    for name in rng.sample([name for name in other if name != "input"], 2):
        problems_of(data, settings | {name: other[name]}, rerun)


def main(wanted):
    studies, failed = covering(random.Random(0)), []
    for number in map(int, wanted or range(len(studies))):
        with tempfile.TemporaryDirectory() as home:
            try:
                try_study(studies[number], Path(home), random.Random(number))
                print(f"Study {number} passed.", flush=True)
            except Exception:
                failed.append(number)
                print(f"Study {number}: {studies[number]}\n{traceback.format_exc()}", flush=True)
    print(f"{len(studies)} studies cover every two of {len(CHOICES)} choices. Failed: {failed or 'none'}.")
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
