"""The recovery table and the group maps that the pipeline writes, against the same steps done by hand."""

from unittest.mock import patch

import numpy as np
import pandas as pd
from nilearn.image import get_data

import mvpa_pairs as mp
from mvpa_pairs.planning import recovery
from mvpa_pairs.planning.pilot import cohort_like, measure_subject
from tests.study.small_study import DESIGN


def test_the_recovery_table_is_that_of_the_studys_own_betas(analysed):
    results = mp.load_results(analysed[1])
    subjects = [measure_subject(results.patterns(each, "oneback", "pLOC"), DESIGN) for each in results.subjects]
    with patch.multiple(recovery, N_STUDIES=3, _POOL_SIZES=(4, 4)):
        expected = recovery.recovery_of(cohort_like(subjects, DESIGN), 2)
    written = results.tables["recovery"]
    assert set(zip(written.task, written.roi, strict=True)) == {("oneback", "pLOC")}
    pd.testing.assert_frame_equal(written[list(expected)], expected, check_dtype=False)
    np.testing.assert_allclose(written.groupby(["method", "true_rule"]).share.sum(), 1)


def test_the_group_maps_are_the_subjects_mean_and_its_p(analysed):
    results = mp.load_results(analysed[1])
    files = results.tables["files"]
    subjects, [mean], [p] = (
        [get_data(results.image(row)) for row in files[files.kind == kind].itertuples()]
        for kind in ("searchlight", "group_accuracy", "group_p_fwe")
    )
    assert len(subjects) == 2
    assert np.isfinite(mean).sum() > 50
    np.testing.assert_allclose(mean, np.mean(subjects, axis=0), atol=1e-6)
    np.testing.assert_array_equal(np.isfinite(p), np.isfinite(mean))
    # Two subjects have four patterns of signs.
    assert 0.2 < np.nanmin(p) < 0.3
