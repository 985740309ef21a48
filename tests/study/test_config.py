import re
import tomllib
from pathlib import Path

import pytest
import tomli_w
from hypothesis import given
from hypothesis import strategies as st

from mvpa_pairs.errors import InputError
from mvpa_pairs.simulate.paper_design import paper_design
from mvpa_pairs.study.config.study import StudyConfig
from mvpa_pairs.study.loading import as_config, load_config

ROOT = Path(__file__).parents[2]
CLEAN = '[input]\ntask = "oneback"\n\n[pairs]\n"café_thé" = ["café", "thé"]\n\n[searchlight]\nradius_mm = 5.5\n'


def load(tmp_path, text, encoding="utf-8"):
    (tmp_path / "study.toml").write_bytes(text.encode(encoding))
    return load_config(tmp_path / "study.toml")


def test_the_ready_configs_load():
    configs = {path.stem: load_config(path) for path in (ROOT / "bids_configs").glob("*.toml")}
    assert configs["baeck2013"].design.to_dict() == paper_design().to_dict()
    assert configs["baeck2013"].glm.smoothing_fwhm_mm == 4
    assert configs["haxby2001"].searchlight.rois == ["brain"]
    assert configs["minimal"].searchlight.rois == ["LOC"]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (CLEAN, "utf-8-sig"),
        (CLEAN, "utf-16"),
        (CLEAN, "cp1252"),
        (CLEAN.replace("\n", "\r\n"), "utf-8"),
        (CLEAN.replace("é", "e\u0301"), "utf-8"),
        (CLEAN.replace('"oneback"', '" oneback "').replace('"café",', '"café ",'), "utf-8"),
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(tmp_path, text, encoding):
    assert load(tmp_path, text, encoding).resolved() == load(tmp_path, CLEAN).resolved()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("5.5", "5,5"), "decimals with a point"),
        (CLEAN.replace('"oneback"', "“oneback”"), "straight quotes"),
        (CLEAN.replace('"café_thé"', "café_thé"), "spaces or accents in quotes"),
        ("My study\n" + CLEAN, "title or a comment"),
        (CLEAN + '[rois.V1]\nmask = "masks\\sub-1.nii"', "paths with /"),
        (CLEAN.replace("[input]", "[Input]"), "Did you mean 'input'"),
        (CLEAN.replace("radius_mm", "radius"), "Did you mean 'radius_mm'"),
        (CLEAN.replace("5.5", "nan"), "finite"),
        (CLEAN.replace("5.5", "true"), "radius_mm cannot be True"),
        (CLEAN.replace("5.5", "31"), "limit of 30 mm"),
        (CLEAN + "[decoding]\nsplits = 10001", "limit of 10,000 splits"),
        (CLEAN + "#" * 1_000_000, "limit of 1,000,000 bytes"),
        (CLEAN + 'rois = ["V1"]', "no such \\[rois\\] section"),
        (CLEAN + '[localizer]\ntask = "oneback"', "shares its runs"),
        (CLEAN + '[rois.v1]\nmask = "a.nii"\n[rois.V1]\nmask = "b.nii"', "but for case"),
        ("x = " + "[" * 5000 + "]" * 5000, "nested|not valid TOML"),
        ("[glm]", "\\[input\\] is missing"),
    ],
    ids=lambda value: value[-30:],
)
def test_a_mistake_is_named_with_its_file(tmp_path, text, message):
    with pytest.raises(InputError, match=f"(?s)study.toml: .*({message})"):
        load(tmp_path, text)


def test_mistakes_are_listed_together(tmp_path):
    with pytest.raises(InputError) as raised:
        load(tmp_path, CLEAN + "best_clusters = 0\n[decoding]\nsplits = -1\n[glm]\nnoise_model = 'ar9'")
    assert len(raised.value.problems) == 3


@given(
    st.lists(st.text(min_size=1).map(str.strip).filter(bool), min_size=3, max_size=3, unique=True), st.integers(1, 99)
)
def test_the_resolved_config_loads_to_the_same_settings(names, splits):
    config = as_config({"input": {"task": "t"}, "pairs": {names[0]: names[1:]}, "decoding": {"splits": splits}})
    again = as_config(tomllib.loads(tomli_w.dumps(config.resolved())))
    assert again.resolved() == config.resolved()
    assert again.design.pairs == {names[0]: tuple(names[1:])}


def keys_of(schema):
    return [key for section in [schema, *schema["$defs"].values()] for key in section.get("properties", {})]


KEYS = sorted(set(keys_of(StudyConfig.model_json_schema())))
any_value = st.recursive(
    st.text(max_size=4) | st.integers() | st.floats() | st.booleans() | st.dates(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYS), inner, max_size=3),
    max_leaves=6,
)


@given(st.sampled_from(list(StudyConfig.model_fields)), any_value)
def test_any_value_is_either_used_or_refused_with_a_message(section, value):
    try:
        config = as_config({"input": {"task": "t"}} | {section: value})
    except InputError as error:
        assert error.problems[0].cause
    else:
        assert as_config(config.resolved()).resolved() == config.resolved()


def test_every_key_is_documented():
    in_code_font = " ".join(re.findall("`([^`\n]+)`", (ROOT / "docs" / "config.md").read_text(encoding="utf-8")))
    assert [key for key in KEYS if not re.search(rf"\b{key}\b", in_code_font)] == []
