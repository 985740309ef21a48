import pandas as pd

from mvpa_pairs.study.group import merge_recurring
from mvpa_pairs.tables import NOTES

SIZES = {("01", "FFA"): 9, ("01", "PPA"): 9, ("02", "FFA"): 9, ("02", "PPA"): 9, ("03", "FFA"): 9, ("03", "PPA"): 0}


def test_a_note_is_merged_only_over_what_it_holds_for_entirely():
    rois = pd.DataFrame(
        [(s, "main", roi, n) for (s, roi), n in SIZES.items()], columns=["subject", "task", "roi", "n_voxels"]
    )
    where = rois.drop(columns="n_voxels").assign(step="step", count=1)
    parts = {"everywhere": where[:5], "in some": where[:3], "empty": where[5:]}
    merged = merge_recurring(NOTES.stack(rows.assign(reason=reason) for reason, rows in parts.items()), rois)
    assert merged.drop(columns="step").to_numpy().tolist() == [
        ["", "main", "", 5, "everywhere"],
        ["01", "main", "", 2, "in some"],
        ["02", "main", "FFA", 1, "in some"],
        ["03", "main", "PPA", 1, "empty"],
    ]
