"""A quick share of the sweep of settings. `python -m tests.sweep.trial` runs the whole."""

import random

import pytest

from mvpa_pairs.study.config.inputs import ColumnsSection
from mvpa_pairs.study.config.section import Section
from tests.sweep.choices import draw
from tests.sweep.outline import Outline
from tests.sweep.settings import settings_of
from tests.sweep.trial import try_study

SMALL = {"subjects": 2, "runs": 2, "tasks": None, "sessions": None, "union": False}


@pytest.mark.parametrize(("source", "report"), [("bold", False), ("images", False), ("table", True)])
def test_a_random_study(tmp_path, source, report):
    rng = random.Random(source)
    try_study(draw(rng, SMALL | {"source": source}), tmp_path, rng, report)


def test_the_sweep_sets_every_key_of_the_config():
    def keys_in(table):
        return {*table}.union(*map(keys_in, table.values())) if isinstance(table, dict) else set()

    rng = random.Random(0)
    swept = set().union(*(keys_in(settings_of(Outline(draw(rng)))) for _ in range(200)))
    sections = [kind for kind in Section.__subclasses__() if kind.__module__.startswith("mvpa_pairs.")]
    assert len(sections) > 15
    assert {key for kind in sections if kind is not ColumnsSection for key in kind.model_fields} - swept == set()
