"""The rows of an atlas's parcels become one table, in whichever form each step gives them."""

import numpy as np
import pandas as pd

from mvpa_pairs.tables import join_labelled


def test_rows_of_every_form_join_as_pandas_would_join_them():
    parts = {
        "records": [{"term": "gain", "value": 1.5}, {"term": "offset", "n": 3}],
        "no rows": [],
        "columns": {"value": np.array([0.25, np.nan]), "term": ["max", "min"]},
        "frame": pd.DataFrame({"n": [7], "reason": ["weak"]}, index=[5]),
        "fewer columns": [{"value": 2.0}],
    }
    expected = pd.concat([pd.DataFrame(rows).assign(roi=name) for name, rows in parts.items()], ignore_index=True)
    joined = pd.DataFrame(join_labelled(({"roi": name}, rows) for name, rows in parts.items()))
    pd.testing.assert_frame_equal(joined, expected, check_like=True, check_dtype=False)
