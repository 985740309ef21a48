"""A forecast for 4 numbers of subjects by 4 numbers of runs in an ROI of 500 voxels, and one recovery matrix.

No other toolkit plans such a study, so the peer is the plain way: fresh subjects for each study, and `fit_rule`.

python benchmarks/planning.py [N_JOBS]
"""

import sys
from functools import partial

from features import SIZES, design_of
from timing import cpu_seconds, print_table, wall_and_cpu_seconds

import mvpa_pairs as mp
from mvpa_pairs.planning.pilot import cohort_like, measure_subject
from mvpa_pairs.planning.recovery import recovery_of

SUBJECTS, RUNS = [12, 16, 24, 32], [6, 8, 12, 16]
DESIGN = mp.paper_design()


def simulated(n_subjects: int, n_voxels: int) -> list[mp.Patterns]:
    return [
        mp.simulate_patterns(n_runs=12, n_voxels=n_voxels, reliability=0.45, seed=seed) for seed in range(n_subjects)
    ]


def main() -> None:
    n_jobs = int(sys.argv[1]) if sys.argv[1:] else 2
    pilot, tables = simulated(8, 500), []
    of_one_subject = cpu_seconds(lambda: mp.fit_rule(simulated(8, 500), DESIGN), repeats=2) / 8
    times = wall_and_cpu_seconds(
        lambda: tables.append(mp.power(DESIGN, pilot, subjects=SUBJECTS, runs=RUNS, n_jobs=n_jobs))
    )
    plain = of_one_subject * (tables[0].subjects * tables[0].n_studies).sum()
    print_table("A grid of 4 by 4 (CPU time leaves out workers)", [{"cores": n_jobs, **times, "plain CPU s": plain}])

    design = design_of(SIZES["large"])
    weak = partial(mp.power, design, subjects=[12], runs=[6], n_voxels=2_300, reliability=0.01, n_jobs=n_jobs)
    print_table("34 pairs in 2,300 voxels, all of which are needed", [{"cores": n_jobs, **wall_and_cpu_seconds(weak)}])

    cohort = cohort_like([measure_subject(patterns, DESIGN) for patterns in simulated(10, 286)], DESIGN)
    print_table("Recovery matrix, 10 subjects, 286 voxels", [wall_and_cpu_seconds(lambda: recovery_of(cohort, 10))])


if __name__ == "__main__":
    main()
