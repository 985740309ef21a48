import numpy as np
import pytest

import mvpa_pairs as mp
from mvpa_pairs.space.images import as_space
from tests.simulate.studies import analyse, quick_config, tiny_dataset


@pytest.mark.parametrize(
    ("surface", "rule", "weights"), [("gifti", "max", (1, 0)), ("cifti", "weighted", (0.66, 0.28))]
)
def test_a_planted_rule_comes_back_from_a_simulated_surface(tmp_path, surface, rule, weights):
    dataset = tiny_dataset(tmp_path / "data", surface=surface, rule=rule, reliability=0.97)
    config = quick_config(dataset)
    results = analyse(dataset, tmp_path / "out", config | {"rois": {"pLOC": config["rois"]["pLOC"]}})
    found = results.tables["weights_corrected"].query("pair_type == 'all'").set_index("term").value
    np.testing.assert_allclose(found[["max_weight", "min_weight"]], weights, atol=0.05)
    patterns, true = results.patterns("01", "oneback", "pLOC"), as_space(mp.true_mask(dataset, "01", "pLOC"))
    assert patterns.space.inside(true).mean() > 0.95 and true.inside(patterns.space).mean() > 0.95
    planted = mp.true_amplitudes(dataset, "01", "oneback").within(patterns.space).select(patterns.conditions)
    assert np.corrcoef(planted.values.ravel(), patterns.mean_over_runs().ravel())[0, 1] > 0.97


def test_a_surface_has_no_voxel_size(tmp_path):
    with pytest.raises(mp.InputError, match="voxel_mm"):
        mp.simulate_dataset(tmp_path, surface="gifti", voxel_mm=2)
