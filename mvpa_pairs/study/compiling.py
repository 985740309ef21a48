"""Compiling the analyses' kernels ahead of a study. Each worker would otherwise compile them all, at the same time."""

from contextlib import AbstractContextManager

import numpy as np

from mvpa_pairs.combination.corrected.moments import measure_moments
from mvpa_pairs.compute import workers_preparing
from mvpa_pairs.decoding.solver_stages import compile_exact_stage, compile_fast_stages
from mvpa_pairs.design import PairDesign
from mvpa_pairs.patterns import Patterns


def workers_compiling(n_workers: int) -> AbstractContextManager[None]:
    """During the block, two workers share the compiling. All others then load the kernels from the disk."""
    return workers_preparing([compile_fast_stages, _compile_the_rest], n_workers)


def _compile_the_rest() -> None:
    compile_exact_stage()
    design = PairDesign({"ab": ("a", "b"), "ac": ("a", "c")})
    measure_moments(Patterns(np.random.default_rng(0).normal(size=(3, 5, 4)), design.conditions), design)
