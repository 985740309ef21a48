import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from scipy.stats import gamma

from mvpa_pairs.errors import InputError
from mvpa_pairs.glm.design_matrix import run_design
from mvpa_pairs.glm.event_logs import reconcile_logs, refuse_mixed_units
from tests.glm.builders import block_events

TIMES = 2.0 * np.arange(70)
BLOCKS = block_events("ab")


def trials_of(blocks, duration=0.5, lag=0.0):
    rows = [blocks.assign(onset=blocks.onset + lag + trial, duration=duration) for trial in range(10)]
    return pd.concat(rows).sort_values("onset", ignore_index=True)


@pytest.mark.parametrize("tr", [0.5, 1, 2, 3])
@pytest.mark.parametrize(("duration", "area"), [(0, 1), (0.01, 0.01), (0.1, 0.1)])
def test_a_brief_event_has_the_same_size_at_every_tr(tr, duration, area):
    times = np.arange(0, 60, tr)
    ours = run_design(pd.DataFrame({"onset": [6], "duration": duration, "condition": "a"}), times).matrix["a"]
    hrf = (gamma.pdf(times - 6, 6) - gamma.pdf(times - 6, 16) / 6) * 6 / 5
    assert ours @ hrf / (hrf @ hrf) == pytest.approx(area, rel=0.05)


@given(lag=st.floats(-0.01, 0.01), trial_s=st.sampled_from([0, 0.3, 1]), seed=st.integers(0, 99))
def test_repeated_rows_and_trials_within_their_block_leave_the_design_as_it_was(lag, trial_s, seed):
    rows = pd.concat([BLOCKS, BLOCKS.assign(onset=BLOCKS.onset + 0.001), trials_of(BLOCKS, trial_s, lag)])
    ours = run_design(rows.sample(frac=1, random_state=seed), TIMES).matrix
    np.testing.assert_allclose(ours, run_design(BLOCKS, TIMES).matrix, atol=1e-9)


def test_instants_count_once_but_neighbours_and_other_conditions_all_count():
    rows = [(10, 0, "a"), (10.001, 0, "a"), (10.1, 0, "a"), (10, 2, "b"), (11.5, 2, "b"), (13.5, 2, "b")]
    logs, _ = reconcile_logs({"run-1": pd.DataFrame(rows, columns=BLOCKS.columns)}, "ab")
    assert logs["run-1"].onset.tolist() == [10, 10.1, 10, 11.5, 13.5]


def kept_onsets(rows):
    """Of rows of one condition: onset, duration, and the cell of another column."""
    log = pd.DataFrame([(onset, duration, "a", (cell,)) for onset, duration, cell in rows])
    log.columns = [*BLOCKS.columns, "details"]
    reconciled = reconcile_logs({"run-1": log}, "a")[0]["run-1"]
    assert run_design(log, TIMES).events.onsets.tolist() == reconciled.onset.tolist()
    return reconciled.onset.tolist()


@given(interval=st.floats(0.6, 4), lengths=st.lists(st.floats(0.1, 3.4), min_size=2, max_size=8))
@example(interval=1.0, lengths=[3.375, 1.0, 2.0, 0.5])
@example(interval=1.0, lengths=[3.375, 1.0, 3.4, 0.5])
def test_trials_that_follow_each_other_all_count_though_they_overlap(interval, lengths):
    rows = [(10 + place * interval, length * interval, "") for place, length in enumerate(lengths)]
    assert len(kept_onsets(rows)) == len(rows)


@pytest.mark.parametrize(
    "rows",
    [
        [(10, 4), (10.3, 4)],
        [(10, 4), (11.2, 0)],
        [(10, 12), *((12 + lag, 1) for lag in range(0, 10, 2))],
    ],
)
def test_rows_that_differ_in_another_column_are_no_repeats(rows):
    assert len(kept_onsets([(*row, f"clip{place}") for place, row in enumerate(rows)])) == len(rows)
    assert kept_onsets([(*row, "clip") for row in rows]) == [10]
    assert kept_onsets([(*row, f"clip{place}" if place else "n/a") for place, row in enumerate(rows)]) == [10]


@pytest.mark.parametrize("unit", [1, 1000])
def test_the_clock_times_of_key_presses_are_no_response_times(unit):
    latencies = unit * np.array([0.5, 0.7, 0.6, 0.9])
    assert run_design(BLOCKS.assign(response_time=latencies), TIMES).events.response_times.tolist() == list(latencies)
    assert np.isnan(run_design(BLOCKS.eval("response_time = onset + 0.7"), TIMES).events.response_times).all()


def test_rows_that_begin_together_are_one_showing_of_their_condition():
    assert kept_onsets([(10, 4, "left"), (10.017, 4, "right")]) == [10]
    assert kept_onsets([(10, 6, "block"), (10, 1, "trial"), (12, 1, "trial"), (14, 1, "trial")]) == [10]


@pytest.mark.parametrize(("onset", "details"), [(30, ()), (0, ("clip",))])
def test_a_lone_trial_that_lost_its_duration_is_still_modelled(onset, details):
    lone = pd.DataFrame({"onset": [onset, 60], "duration": [0, 10], "condition": ["b", "a"], "details": [details] * 2})
    log = reconcile_logs({"1": BLOCKS, "2": lone}, "ab")[0]["2"]
    assert (log.condition.tolist(), log.duration.tolist()) == (["b (not analysed)", "a"], [10, 10])


@pytest.mark.parametrize("odd", [BLOCKS.assign(duration=0.0), trials_of(BLOCKS), trials_of(BLOCKS, 0.0)])
def test_lost_durations_and_trials_become_the_other_runs_blocks(odd):
    logs, repairs = reconcile_logs({"run-1": BLOCKS, "run-2": odd, "run-3": BLOCKS}, "ab")
    pd.testing.assert_frame_equal(logs["run-2"].reset_index(drop=True), BLOCKS, check_dtype=False)
    assert {repair.run for repair in repairs} == {"run-2"}


def test_runs_that_are_written_alike_or_truly_differ_are_left_alone():
    for logs in ([trials_of(BLOCKS)] * 2, [BLOCKS.assign(duration=0.0)] * 2, [BLOCKS, BLOCKS.assign(duration=2.0)]):
        assert reconcile_logs(dict(zip("12", logs, strict=True)), "ab")[1] == []


@pytest.mark.parametrize("duration", [0.0, 10.0])
def test_a_placeholder_is_no_event(duration):
    full = BLOCKS.assign(duration=duration)
    lacking = pd.concat([pd.DataFrame([(0, 0, "b")], columns=full.columns), full[full.condition == "a"]])
    assert set(reconcile_logs({"1": full, "2": lacking}, "ab")[0]["2"].condition) == {"a"}


def test_durations_that_cannot_be_restored_are_refused():
    with pytest.raises(InputError, match="no duration in run-2, but last from"):
        reconcile_logs({"run-1": BLOCKS.assign(duration=[2, 5, 9, 14]), "run-2": BLOCKS.assign(duration=0)}, "ab")
    mixed = BLOCKS.assign(duration=np.where(BLOCKS.condition == "a", 0, 0.3))
    with pytest.raises(InputError, match=r"'a' have no duration, but those of 'b' last 0\.3 s"):
        refuse_mixed_units([mixed], "ab")
    refuse_mixed_units([mixed], "b")
