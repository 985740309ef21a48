"""The events of three real studies, under BOLD of pure noise. analyses/real_designs.py plants a rule in them."""

import json
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import mvpa_pairs as mp
from mvpa_pairs.study.loading import load_config, parse_config
from mvpa_pairs.study.sources.display_design import with_displays
from mvpa_pairs.study.subjects import plan_subject
from tests.io.bids_builder import SHAPE, Dataset, write

CONFIGS = Path(__file__).parents[2] / "bids_configs"


@pytest.mark.parametrize(
    ("name", "n_drafted", "n_trials"), [("ds003430", 90, 880), ("ds003717", 1, 348), ("ds004743", 2, 360)]
)
def test_init_finds_the_pairs_and_the_ready_config_loses_no_trial(real_data, tmp_path, name, n_drafted, n_trials):
    dataset, rng = Dataset(tmp_path), np.random.default_rng(0)
    for path in (real_data / "designs" / name).rglob("*_events.tsv"):
        stem, events = path.name.removesuffix("_events.tsv"), pd.read_csv(path, sep="\t")
        tr = json.loads(path.with_name(f"{stem}_bold.json").read_text())["RepetitionTime"]
        n_volumes = int((events.onset + events.duration).max() / tr) + 2
        dataset.add_run(stem, None, tr, bold=rng.normal(100, 1, (*SHAPE, n_volumes)))
        write(dataset.raw(stem), path.read_bytes())
    draft = with_displays(parse_config(tomllib.loads(text := mp.draft_config(tmp_path)), tmp_path), tmp_path)
    ready = with_displays(load_config(CONFIGS / f"{name}.toml"), tmp_path)
    assert len(draft.design.pairs) == n_drafted
    assert draft.design.pairs.items() <= ready.design.pairs.items()
    assert all(
        repr(pair) in text.partition("NOT analysed")[2] for pair in ready.design.pairs.keys() - draft.design.pairs
    )
    assert (draft.input.baseline, draft.exclude) == (ready.input.baseline, ready.exclude)
    assert draft.has_searchlight == ready.has_searchlight
    plan = plan_subject(tmp_path, ready, "01")
    # The response_time of ds003430 is on the run's clock, and that of ds004743 is 0 in the rows of the stimuli.
    assert not np.any(plan.tasks[0].runs[0].design.events.response_times > 10)
    assert plan.tasks[0].trials.n_trials.sum() == n_trials
