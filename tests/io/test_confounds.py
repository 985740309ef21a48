import numpy as np
import pandas as pd
import pytest

from mvpa_pairs.errors import InputError
from mvpa_pairs.io.bids.confounds import MOTION, read_confounds
from mvpa_pairs.study.config.glm_settings import GlmSection
from tests.io.bids_builder import write

CENSOR = GlmSection().censor
FIRST = "sub-CSI1_ses-04_task-localizer_bold_confounds.tsv"
SECOND = "sub-0226_task-emomatching_acq-seq_desc-confounds_regressors.tsv"
THIRD = "v21_desc-confounds_timeseries.tsv"


@pytest.mark.parametrize(
    ("name", "stored", "censored"),
    [
        (FIRST, ["X", "Y", "Z", "RotX", "RotY", "RotZ", "FramewiseDisplacement"], []),
        (SECOND, [*MOTION, "framewise_displacement"], []),
        (THIRD, [*MOTION, "framewise_displacement"], [0, 1, 2]),
    ],
)
def test_three_generations(real_data, tmp_path, name, stored, censored):
    path = real_data / "confounds" / name
    expected = pd.read_csv(path, sep="\t")[stored]
    confounds = read_confounds(path, [*MOTION, "framewise_displacement"], len(expected), ["non_steady_state*"])
    np.testing.assert_allclose(confounds.regressors, expected.bfill(), rtol=1e-10)
    assert np.flatnonzero(confounds.censored).tolist() == censored
    steady = expected.iloc[len(censored) + 1 :, -1]
    assert confounds.mean_and_max_displacement_mm == pytest.approx((steady.mean(), steady.max()))

    computed = read_confounds(write(tmp_path / "c.tsv", expected.iloc[:, :6]), [], len(expected)).displacement_mm
    np.testing.assert_allclose(computed, expected.iloc[:, -1], atol=1e-4)


@pytest.mark.parametrize(
    ("columns", "n_volumes", "message"),
    [
        (["white_matter"], 135, "'white_matter' is n/a in every row"),
        (["globl_signal"], 135, "Did you mean 'global_signal'"),
        (MOTION, 133, "135 rows, but the run has 133 volumes"),
    ],
)
def test_real_confounds_that_cannot_be_used(real_data, columns, n_volumes, message):
    with pytest.raises(InputError, match=message):
        read_confounds(real_data / "confounds" / SECOND, columns, n_volumes)


def test_only_a_leading_gap_is_filled(tmp_path):
    path = write(tmp_path / "c.tsv", "csf\tdvars\tNonSteadyStateOutlier00\n1\tn/a\t1\nn/a\t2\t0\n3\t4\t0\n")
    confounds = read_confounds(path, ["dvars"], 3, CENSOR)
    assert confounds.regressors.dvars.tolist() == [2, 2, 4]
    assert confounds.censored.tolist() == [True, False, False]
    with pytest.raises(InputError, match="Line 3 has 'n/a' in column 'csf'"):
        read_confounds(path, ["csf"], 3)


@pytest.mark.parametrize("name", [FIRST, SECOND, THIRD])
def test_wildcards_and_the_default_censoring_in_three_generations(real_data, name):
    table = pd.read_csv(real_data / "confounds" / name, sep="\t")
    confounds = read_confounds(real_data / "confounds" / name, ["trans_?", "rot_?", "cosine_0[0]"], len(table), CENSOR)
    wanted = table.filter(regex="^(trans_.|rot_.|[XYZ]|Rot.|[cC]osine00)$")
    assert wanted.shape[1] == 7
    np.testing.assert_allclose(np.sort(confounds.regressors, axis=1), np.sort(wanted, axis=1), rtol=1e-10)
    np.testing.assert_array_equal(confounds.censored, table.filter(like="outlier").any(axis=1))


def test_censored_motion_still_counts_towards_the_motion_limits(tmp_path):
    path = write(tmp_path / "c.tsv", "framewise_displacement\tmotion_outlier00\nn/a\t0\n0.1\t0\n4\t1\n0.4\t0\n")
    confounds = read_confounds(path, [], 4, CENSOR)
    assert confounds.censored.tolist() == [False, False, True, False]
    assert confounds.mean_and_max_displacement_mm == pytest.approx((1.5, 4))
    assert not read_confounds(path, [], 4, censor=[]).censored.any()


def test_a_wildcard_may_match_nothing_only_if_fmriprep_may_have_written_nothing(tmp_path):
    path = write(tmp_path / "c.tsv", "csf\tcsf_wm\tscrub\n1\t2\tn/a\n2\t1\t1\n3\t4\t0\n")
    confounds = read_confounds(path, ["csf_*", "motion_outlier*", "cosine*"], 3, ["scrub", "spike_*"])
    assert list(confounds.regressors) == ["csf_wm"]
    assert (confounds.censored.tolist(), confounds.unmatched) == ([False, True, False], ("spike_*",))
    with pytest.raises(InputError, match=r"No column matches 'cfs_\*'"):
        read_confounds(path, ["cfs_*"], 3)
    with pytest.raises(InputError, match="'csf', where 0 or 1 is needed"):
        read_confounds(path, [], 3, ["csf"])


def test_an_empty_displacement_column_gives_way_to_the_motion(tmp_path):
    table = pd.DataFrame(dict.fromkeys(MOTION, 0.0) | {"trans_x": [0, 1, 4], "framewise_displacement": "n/a"})
    assert read_confounds(write(tmp_path / "c.tsv", table), [], 3).mean_and_max_displacement_mm == (2, 3)
