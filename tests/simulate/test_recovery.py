from itertools import combinations

import numpy as np
import pandas as pd
import pytest

from mvpa_pairs.design import PairDesign
from mvpa_pairs.errors import InputError, NotEstimable
from mvpa_pairs.planning import recovery
from mvpa_pairs.planning.recovery import recovery_matrix
from mvpa_pairs.simulate.paper_design import paper_design

PAPER = paper_design()
THREE = PairDesign({a + b: (a, b) for a, b in combinations("abc", 2)})


def share_named_alone(matrix):
    return (matrix.share * (matrix.verdict == matrix.true_rule)).groupby([matrix.method, matrix.true_rule]).sum()


def test_only_the_corrected_method_recovers_every_rule():
    matrix = recovery_matrix(PAPER, np.ones((4, 20), bool), 200, 0.85, 9)
    right = share_named_alone(matrix)
    assert list(matrix.groupby(["method", "true_rule"]).share.sum()) == pytest.approx([1] * 10)
    assert right["corrected"].min() >= 0.9
    assert right["uncorrected"][["sum", "max"]].max() <= 0.1


def test_one_subject_in_a_design_too_small_for_the_published_method_whatever_the_workers(monkeypatch):
    monkeypatch.setattr(recovery, "_POOL_SIZES", (6, 18))
    monkeypatch.setattr(recovery, "N_STUDIES", 30)
    one, two = (recovery_matrix(THREE, np.ones((4, 6), bool), 200, 0.99, 1, seed=3, n_jobs=n) for n in (1, 2))
    pd.testing.assert_frame_equal(one, two)
    assert set(one[one.method == "uncorrected"].verdict) == {"cannot tell"}
    assert share_named_alone(one)["corrected"].mean() > 0.5


def test_added_runs_help_once_the_reliability_is_tied_to_its_runs(monkeypatch):
    monkeypatch.setattr(recovery, "RULES", ["average"])
    few, many = (
        share_named_alone(recovery_matrix(THREE, np.ones((n, 6), bool), 100, 0.5, 9, measured_with_runs=4))
        for n in (4, 48)
    )
    assert few["corrected", "average"] < 0.2 < 0.8 < many["corrected", "average"]


def test_pure_noise_never_names_a_rule():
    matrix = recovery_matrix(THREE, np.ones((4, 6), bool), 50, 0, 9)
    assert set(matrix.verdict) == {"cannot tell"}


def test_bad_input_and_too_few_pairs():
    with pytest.raises(InputError, match="n_subjects"):
        recovery_matrix(PAPER, np.ones((6, 20), bool), 100, 0.8, 0)
    with pytest.raises(InputError, match="shown"):
        recovery_matrix(PAPER, np.ones((6, 3), bool), 100, 0.8, 9)
    with pytest.raises(NotEstimable, match="fewer than 2 pairs"):
        recovery_matrix(PairDesign({"ab": ("a", "b")}), np.ones((6, 3), bool), 100, 0.8, 9)
