"""False and true findings of the corrected group maps, in the real noise of `real_noise`.

MVPA_PAIRS_TEST_DATA=... python analyses/map_validation.py [PART ...] [--studies N]

A study has 16 subjects, 12 runs and the 200 most responsive voxels of one slice, with discs of 8 mm.
"""

import argparse
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from real_noise import study

import mvpa_pairs as mp
from mvpa_pairs.space.base import Image
from mvpa_pairs.space.images import values_in

RADIUS_MM, ALPHA = 8, 0.05
ONE_PAIR = mp.PairDesign({"ab": ("a", "b")})
DESIGNS = {"one pair": ONE_PAIR, "paper": mp.paper_design()}
Rows = Iterator[dict[str, object]]


def passes(p: Image, subjects: Sequence[mp.Patterns]) -> np.ndarray:
    return values_in(subjects[0].space, p) < ALPHA


def rate(found: Sequence[bool]) -> dict[str, object]:
    return {"studies": len(found), "%": 100 * np.mean(found), "±": 100 * pd.Series(found).sem()}


def noise(n_studies: int) -> Rows:
    """Studies of pure noise with any corrected voxel."""
    found: dict[str, list[bool]] = {"accuracy": [], "distance": []}
    for seed in range(n_studies):
        subjects = study(ONE_PAIR, reliability=0, seed=seed, placed=True)
        spheres, splits = mp.Spheres(subjects[0].space, RADIUS_MM), mp.split_halves(12, n_splits=10, seed=seed)
        accuracy = [each.to_image(mp.decode_spheres(each, None, spheres, splits)) for each in subjects]
        distance = [
            each.to_image(mp.crossnobis_searchlight(each, radius_mm=RADIUS_MM).mean(axis=1)) for each in subjects
        ]
        for outcomes, images, null in zip(found.values(), (accuracy, distance), (0.5, 0), strict=True):
            outcomes.append(passes(mp.group_map(images, null, seed=seed)[1], subjects).any())
    for name, outcomes in found.items():
        yield {"map": name, **rate(outcomes)}


def one_rule(n_studies: int) -> Rows:
    """Studies with any corrected voxel against the rule that holds everywhere. At reliability 0 none holds."""
    for name, design in DESIGNS.items():
        for rule, reliability in (("average", 0.4), ("sum", 0.4), ("average", 0.7), ("average", 0)):
            found = []
            for seed in range(n_studies):
                subjects = study(design, rule, reliability, seed=seed, placed=True)
                above, below = (passes(p, subjects) for p in mp.gain_p_maps(subjects, design, RADIUS_MM, seed=seed))
                found.append((above | below if not reliability else above if rule == "average" else below).any())
            yield {"design": name, "rule": rule if reliability else "none", "reliability": reliability, **rate(found)}


def two_rules(n_studies: int) -> Rows:
    """The left half sums and the right averages, at reliability .4. Only discs that lie within one half count."""
    for name, design in DESIGNS.items():
        shares = []
        for seed in range(n_studies):
            sums, averages = (study(design, rule, 0.4, seed=seed, placed=True) for rule in ("sum", "average"))
            x = sums[0].coordinates_mm[:, 0]
            subjects = [
                mp.Patterns(np.where(x < 0, left.values, right.values), left.conditions, left.mask_img)
                for left, right in zip(sums, averages, strict=True)
            ]
            maps = [passes(p, subjects) for p in mp.gain_p_maps(subjects, design, RADIUS_MM, seed=seed)]
            shares.append([[each[half].mean() for each in maps] for half in (x < -RADIUS_MM, x > RADIUS_MM)])
        for half, of_half in zip(("sum", "average"), np.transpose(shares, (1, 2, 0)), strict=True):
            for side, own in zip(("above an average", "below a sum"), of_half, strict=True):
                yield {"design": name, "half": half, "map": side, **rate(own > 0), "% of discs": 100 * own.mean()}


if __name__ == "__main__":
    parts = {part.__name__: part for part in (noise, one_rule, two_rules)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; all by default")
    parser.add_argument("--studies", type=int, default=500)
    options = parser.parse_args()
    for part in map(parts.__getitem__, options.parts or parts):
        print(f"\n{part.__doc__}\n{pd.DataFrame(part(options.studies)).round(1).to_string(index=False)}", flush=True)
