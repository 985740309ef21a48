"""What a simulated subject sees and does in a run: blocks, head motion, ratings and gaze."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from mvpa_pairs.design import PairDesign

Columns = dict[str, np.ndarray]
"""A small table. A DataFrame would take longer to make than to draw its values."""

MOTION_COLUMNS = ["trans_x", "trans_y", "trans_z", "rot_x", "rot_y", "rot_z"]
HEAD_RADIUS_MM = 50

_MOTION_STEP_MM = 0.02
_MEAN_RATING_OF_TYPED_PAIRS, _MEAN_RATING_OF_OTHER_PAIRS = 2.8, 1.3
_MEAN_FIXATION_S, _SACCADE_S = 1.5, 0.05
_GAZE_SD_DEG, _GAZE_DRIFT_SD_DEG = 0.5, 0.7


class BlockDesign(NamedTuple):
    block_s: float
    fixation_s: float
    stimuli_s: float
    """How long the stimuli of a run last together, if the conditions are few enough."""
    between_fixations_s: float

    def shuffled(self, conditions: Sequence[str], rng: np.random.Generator) -> list[str]:
        """Every condition has as many blocks as fit, and at least two: one in each round, in a fresh random order."""
        rounds = max(2, int(self.stimuli_s / self.block_s) // len(conditions))
        return [conditions[place] for _ in range(rounds) for place in rng.permutation(len(conditions))]

    def events(self, order: Sequence[str]) -> Columns:
        """onset, duration, condition, which is None in a fixation block. These also open and close the run."""
        blocks: list[str | None] = [None]
        in_a_row = round(self.between_fixations_s / self.block_s)
        for start in range(0, len(order), in_a_row):
            blocks += [*order[start : start + in_a_row], None]
        durations = np.array([self.fixation_s if name is None else self.block_s for name in blocks])
        onsets = (durations.cumsum() - durations).round(6)
        return {"onset": onsets, "duration": durations, "condition": np.array(blocks, object)}


PAPER_BLOCKS = BlockDesign(block_s=7.5, fixation_s=7.5, stimuli_s=300, between_fixations_s=75)
LOCALIZER_BLOCKS = BlockDesign(block_s=15.0, fixation_s=15.0, stimuli_s=240, between_fixations_s=60)
ORDERS = ("random", "one", "reversed", "rotated")


class Protocol(NamedTuple):
    """How the runs are ordered and timed, and how the true response differs from what the events say."""

    order: str = "random"
    block_s: float = PAPER_BLOCKS.block_s
    delay_s: float = 0.0
    pair_duration: float = 1.0

    def arranged(self, first: list[str], n_earlier: int) -> list[str]:
        """The order of a run, from that of the first run with these conditions and the number of runs since."""
        start = n_earlier % len(first) if self.order == "rotated" else 0
        return first[::-1] if self.order == "reversed" and n_earlier % 2 else first[start:] + first[:start]


def draw_motion(n_volumes: int, rng: np.random.Generator) -> pd.DataFrame:
    """A random walk of the head, in fMRIPrep's columns and units, with Power's framewise displacement."""
    steps_mm = rng.normal(0, _MOTION_STEP_MM * rng.lognormal(0, 0.3), (n_volumes, 6))
    steps_mm[0] = 0
    # Rounded as the file will be, so that the analysis sees the very motion that made the signal.
    motion = (steps_mm.cumsum(axis=0) / np.repeat([1, HEAD_RADIUS_MM], 3)).round(7)
    displacement = np.append(np.nan, np.abs(steps_mm[1:]).sum(axis=1).round(5))
    return pd.DataFrame(np.column_stack([motion, displacement]), columns=[*MOTION_COLUMNS, "framewise_displacement"])


def draw_ratings(conditions: np.ndarray, design: PairDesign, rng: np.random.Generator) -> np.ndarray:
    """[block]: from 1 (not placed for action) to 3 (likely to act), high for a declared type of pair, NaN for none."""
    typed = np.isin(conditions, [pair for pairs in design.pair_types.values() for pair in pairs])
    mean = np.where(typed, _MEAN_RATING_OF_TYPED_PAIRS, _MEAN_RATING_OF_OTHER_PAIRS)
    return np.where(np.isin(conditions, list(design.pairs)), 1 + rng.binomial(2, (mean - 1) / 2), np.nan)


def draw_fixations(run_s: float, rng: np.random.Generator) -> Columns:
    """onset, duration, y in degrees. The tracker drifts, and no stimulus draws the gaze."""
    durations = 0.1 + rng.gamma(2, _MEAN_FIXATION_S / 2, int(run_s / _MEAN_FIXATION_S) * 2)
    ends = (durations + _SACCADE_S).cumsum()
    drift = np.polyval(rng.normal(0, _GAZE_DRIFT_SD_DEG, 2), ends / run_s)
    table = {"onset": ends - durations, "duration": durations, "y": rng.normal(drift, _GAZE_SD_DEG)}
    return {name: values[ends < run_s].round(3) for name, values in table.items()}
