"""A study of eight subjects who average, of whom one sums, in an ROI whose less selective voxels sum too."""

import re
from dataclasses import replace
from unittest.mock import patch

import nibabel as nib
import numpy as np
import pandas as pd
import pytest

import mvpa_pairs as mp
from mvpa_pairs.planning import recovery
from mvpa_pairs.report.results_text import results_texts
from mvpa_pairs.report.sections.robustness import SECTION
from mvpa_pairs.study.analyses import robustness
from tests.report.inspecting import label_faults

DESIGN = mp.PairDesign({"ab": ("a", "b")})
SHAPE, OUTLIER = (10, 4, 5), "s3"
GRID = nib.Nifti1Image(np.ones(SHAPE, np.uint8), np.diag([2, 2, 2, 1]))
RANK = np.arange(200)


def subject(seed, gain=1, strength=1):
    rng = np.random.default_rng(seed)
    a, b = strength * rng.gamma(2, 1, (2, len(RANK)))
    return mp.Patterns(rng.normal([a, b, gain * (a + b) / 2], 0.5, (4, 3, len(RANK))), ["a", "b", "ab"], GRID)


SUBJECTS = {f"s{seed}": subject(seed, np.where((RANK >= 100) | (f"s{seed}" == OUTLIER), 2, 1)) for seed in range(8)}


def analyse(folder, n_voxels):
    rois = {"LOC": {"t_map": str(folder / "t.nii"), "n_voxels": n_voxels}}
    config = {"input": {"images": "betas.csv"}, "pairs": {"ab": ["a", "b"]}, "rois": rois, "searchlight": {"rois": []}}
    with patch.multiple(recovery, N_STUDIES=3, _POOL_SIZES=(4, 4)):
        mp.run_study(folder, folder / "out", config | {"decoding": {"splits": 2}}, n_jobs=1, report=False)
    return mp.load_results(folder / "out")


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder, rows = tmp_path_factory.mktemp("robustness"), []
    for name, patterns in SUBJECTS.items():
        for run, condition in np.ndindex(patterns.values.shape[:2]):
            patterns.to_image(patterns.values[run, condition]).to_filename(folder / f"{name}_{run}_{condition}.nii")
            rows.append((name, run + 1, patterns.conditions[condition], f"{name}_{run}_{condition}.nii"))
    pd.DataFrame(rows, columns=["subject", "run", "condition", "path"]).to_csv(folder / "betas.csv", index=False)
    patterns.to_image(300.0 - RANK).to_filename(folder / "t.nii")
    return analyse(folder, [100, 50, 200, 400])


def gain_of(names, n_voxels):
    return mp.fit_rule([SUBJECTS[name].within(n_voxels > RANK) for name in names], DESIGN).terms.value["gain"]


def test_each_row_is_the_fit_of_the_other_subjects_or_of_the_other_size(results):
    without = results.tables["leave_one_out"].query("term == 'gain'").set_index("subject").value
    assert without.to_dict() == pytest.approx({name: gain_of(SUBJECTS.keys() - {name}, 100) for name in SUBJECTS}, 1e-4)
    by_size = results.tables["rule_by_size"].query("term == 'gain'").set_index("size").value
    assert by_size.to_dict() == pytest.approx({str(size): gain_of(SUBJECTS, size) for size in (50, 200, 400)}, 1e-4)
    assert results.tables["rois"].n_voxels.tolist() == [100] * 8
    assert results.patterns("s0", "main").n_voxels == 100


def test_a_planted_outlier_is_named_in_the_figure_and_stands_apart(results):
    [topic] = SECTION.topics(results)
    figure = topic.figures[0].draw()
    gain, by_size = figure.axes[0], figure.axes[-1]
    assert [text.get_text() for text in gain.texts] == [f"sub-{OUTLIER}"]
    dots = gain.lines[1].get_ydata()
    assert dots[3] == pytest.approx(1, abs=0.03) and np.delete(dots, 3).min() > 1.1
    assert list(by_size.lines[0].get_xdata()) == [50, 100, 200]
    assert label_faults(figure) == []
    without = results.tables["leave_one_out"].query("subject != @OUTLIER")
    [topic] = SECTION.topics(replace(results, tables=results.tables | {"leave_one_out": without}))
    assert not topic.figures[0].draw().axes[0].texts


def test_two_sentences_give_the_range_the_largest_share_and_the_sizes(results):
    text = re.search(r"## Robustness\n\n(.*)", "".join(results_texts(results, {})))[1]
    without = [gain_of(SUBJECTS.keys() - {name}, 100) for name in SUBJECTS]
    assert f"{min(without):.2f} to {max(without):.2f} for the gain" in text
    gains = [gain_of(SUBJECTS, size) for size in (50, 100, 200)]
    assert text.endswith(
        "With a mean of 50, 100 and 200 voxels, the gain was {:.2f}, {:.2f} and {:.2f}.".format(*gains)
    )
    assert text.count(". ") == 1


def test_a_share_is_what_the_pooled_gain_follows_of_one_subjects():
    fit = mp.fit_rule([subject(seed, strength=1 + (seed == 0)) for seed in range(6)], DESIGN)
    raised = mp.fit_rule([subject(seed, 1 + (seed == 0), 1 + (seed == 0)) for seed in range(6)], DESIGN)
    assert fit.shares.sum() == pytest.approx(1)
    assert fit.shares[0] == pytest.approx(raised.terms.value["gain"] - fit.terms.value["gain"], abs=0.02)


def test_of_very_many_subjects_the_extreme_ones_give_the_same_range(monkeypatch):
    fit = mp.fit_rule({str(seed): subject(seed, 1 + seed / 40) for seed in range(30)}, DESIGN)
    every = robustness.leave_one_out(fit)[robustness.LEFT_OUT]
    monkeypatch.setattr(robustness, "MOST_LEFT_OUT", 10)
    some = robustness.leave_one_out(fit)[robustness.LEFT_OUT]
    assert len(some) < len(every)
    pd.testing.assert_frame_equal(*(rows.groupby("term").value.agg(["min", "max"]) for rows in (some, every)))


@pytest.mark.parametrize("n_voxels", [[], [50, 50], [50, 0], [50, "100"], 0, True, list(range(1, 30))])
def test_sizes_that_make_no_sense_are_refused(tmp_path, n_voxels):
    with pytest.raises(mp.InputError, match="n_voxels"):
        analyse(tmp_path, n_voxels)
