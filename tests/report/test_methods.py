"""The methods describe the steps that ran, and no others."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from mvpa_pairs.report.methods import write_methods
from mvpa_pairs.report.text.markdown import as_markdown_text
from mvpa_pairs.report.text.references import REFERENCES
from mvpa_pairs.study.analyses.catalogue import load_results
from tests.report.made_up import awkward, made_up_tables, write_results


@pytest.fixture(scope="module")
def tables():
    return made_up_tables(rois=("LOC",))


def methods_of(out):
    write_methods(load_results(out), out / "methods.md")
    return (out / "methods.md").read_text(encoding="utf-8")


def test_the_settings_that_were_used_are_stated(tables, tmp_path):
    config = {
        "input": {"task": "oneback", "baseline": ["rest"], "rating_column": "how_well"},
        "glm": {"noise_model": "ols", "high_pass_s": 99, "smoothing_fwhm_mm": 3.5, "confounds": ["csf", "trans_x"]},
        "exclude": {"subjects": ["07"], "max_fd_mm": 1.5},
        "localizer": {"task": "loc"},
        "rois": {
            "LOC": {"contrast": "objects - scrambled", "within": "fusiform", "hemisphere": "left", "n_voxels": 80}
        },
        "decoding": {"splits": 37, "seed": 5},
        "searchlight": {"radius_mm": 7, "best_clusters": 11},
    }
    text = methods_of(write_results(tmp_path, tables, config=config, simulated=False))
    for stated in (
        *("5 subjects", "in 3 runs", "ordinary least squares", "slower than 99 s", "3.5 mm FWHM", "csf and trans_x"),
        *("Events named rest", "excluded: 07", "exceeded 1.5 mm", "37 times", "within 7 mm", "11 best clusters"),
        *("passed objects - scrambled", "y −62 to −40", "left hemisphere", "the 80 with", "seed was 5", "numpy 4.5.6"),
    ):
        assert stated in text
    for absent in ("autoregressive", "motion parameters", "data are simulated", "first whitened", "independence"):
        assert absent not in text


@pytest.mark.parametrize("source", [{"spm": "sub-{subject}"}, {"images": "betas.tsv"}, {"table": "voxels.csv"}])
def test_betas_from_elsewhere_get_no_glm_and_no_claim_of_independence(tables, tmp_path, source):
    config = {"input": source} | ({} if "table" in source else {"rois": {"LOC": {"t_map": "t.nii", "threshold": 3}}})
    kept = {name: tables[name] for name in ("rois", "responses", "run_conditions")}
    text = methods_of(write_results(tmp_path, kept, config=config))
    assert re.search(r"independen[^.]*was not checked", text)
    assert not re.search("linear model|haemodynamic|smooth|support vector|searchlight|verdict|Holm|Friston", text, re.I)


def test_weights_that_could_not_be_estimated_are_not_described(tables, tmp_path):
    text = methods_of(write_results(tmp_path, tables | {"rule": tables["rule"][:0]}))
    assert "could not be corrected" in text
    assert "jackknife" not in text


def test_the_references_are_exactly_the_works_cited(awkward_results):
    body, listed = methods_of(awkward_results).split("## References")
    cited = {work for work in REFERENCES if work in body}
    assert len(cited) > 7
    assert listed.strip().splitlines() == sorted(f"- {REFERENCES[work]}" for work in cited)


def test_simulated_data_and_failures_are_stated_and_names_stay_text(awkward_results):
    text = methods_of(awkward_results)
    assert "The data are simulated" in text.split("##")[0]
    assert "1 further subject (99)" in text
    inline = [token for block in MarkdownIt().parse(text) for token in block.children or []]
    assert {token.type for token in inline} == {"text", "strong_open", "strong_close"}
    assert awkward("LOC") in "".join(token.content for token in inline)


@given(st.text("ab _*`[]()<>&;#!\\$~|1é", min_size=1, max_size=12))
def test_any_name_reads_back_from_markdown(name):
    (_, line, _) = MarkdownIt().enable("strikethrough").parse(f"In {as_markdown_text(name)} it was.")
    assert [token.content for token in line.children] == [f"In {' '.join(name.split())} it was."]
