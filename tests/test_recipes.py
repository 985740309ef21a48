"""Each recipe of the manual runs as it is written, and gives the answer that the manual promises."""

import re
import shlex
from pathlib import Path

import pandas as pd
import pytest

import mvpa_pairs as mp
from mvpa_pairs.cli import main

PAGE = (Path(__file__).parents[1] / "docs" / "recipes.md").read_text(encoding="utf-8")
RECIPES = dict(section.split("\n", 1) for section in PAGE.split("\n## ")[1:])
PROMISED = {
    "One pair": ("person-results", "gain", 2),
    "Attention": ("cued-results", "role_bias", 0.6),
    "Three objects": ("triples-results", "gain", 1),
    "Two groups": ("clinic-results", "gain", 1.25),
    "Surfaces": ("cortex-results", "gain", 2),
}
CONTRASTS = {
    "A parametric study": ("graded-results", -0.35, [1.7, 1.35, 1]),
    "A training study": ("training-results", 0.5, [1.5, 1, 1, 1]),
}


@pytest.fixture(scope="module")
def follow(tmp_path_factory):
    """Follows a recipe, once, in the folder that all of them share."""
    followed = set()

    def follow(title):
        if title in followed:
            return
        for language, block in re.findall(r"^```(\w+)\n(.*?)^```", RECIPES[title], re.DOTALL | re.MULTILINE):
            if language == "python":
                exec(compile(block, title, "exec"), {})
            elif language == "toml":
                Path(block.splitlines()[0].removeprefix("# ")).write_text(block)
            else:
                assert {main(shlex.split(line)[1:]) for line in block.splitlines()} == {0}
        followed.add(title)

    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("recipes"))
        # With one core the work stays in this process, whose libraries are loaded already.
        patch.setenv("SLURM_CPUS_PER_TASK", "1")
        yield follow


def test_no_recipe_is_left_out():
    assert set(RECIPES) == {*PROMISED, *CONTRASTS, "A network", "A figure from arrays", "Eight categories", "Planning"}


def test_haxby_goes_from_its_folder_to_a_confusion_matrix(follow, real_data):
    Path("haxby").symlink_to(real_data / "haxby")
    follow("Eight categories")
    tables = mp.load_results("haxby-results").tables
    [found] = tables["classification"].itertuples()
    assert (found.chance, found.p) == pytest.approx((1 / 8, 1 / 201))
    assert tables["confusions"].query("true == predicted").share.mean() == pytest.approx(found.accuracy)
    assert found.accuracy > 0.4
    assert f"{found.accuracy:.2f}" in Path("haxby-results/results.md").read_text(encoding="utf-8")
    assert Path("haxby-results/figures/confusions_label-categories.png").exists()


@pytest.mark.parametrize("title", PROMISED)
def test_a_recipe_leads_to_its_planted_truth_in_the_results_text(follow, title):
    follow(title)
    out, term, planted = PROMISED[title]
    assert f"`{out}/results.md`" in RECIPES[title]
    rule = mp.load_results(out).tables["rule"]
    value = rule.set_index(["group", "pair_type", "term"]).value["all", "all", term]
    assert value == pytest.approx(planted, abs=0.15)
    if title != "Two groups":
        assert f"{value:.2f}".lstrip("0") in Path(out, "results.md").read_text(encoding="utf-8")


def test_each_layer_of_a_network_gets_its_own_rule_exactly(follow):
    follow("A network")
    text = Path("network-results/results.md").read_text(encoding="utf-8")
    for row in ("sum_layer | 1 | 2.00 | a sum |", "max_layer | 1 | 1.00 | a max |"):
        assert row in text
    assert re.search(r"norm_layer \| 1 \| 1\.\d\d \| sub-additive summation", text)
    assert not re.search("CI|interval|subject|voxel|BOLD|repeatable", text)


def test_the_planned_difference_between_groups_is_found_and_told(follow):
    follow("Two groups")
    [test] = mp.load_results("clinic-results").tables["stats"].query("effect == 'patients'").itertuples()
    assert 0 < test.ci_low < 0.5 < test.ci_high
    assert test.p_corrected < 0.05
    assert f"{test.estimate:.2f}".lstrip("0") in Path("clinic-results/results.md").read_text(encoding="utf-8")


@pytest.mark.parametrize("title", CONTRASTS)
def test_a_planned_contrast_and_its_cells_are_found_told_and_drawn(follow, title):
    follow(title)
    out, planted, gains = CONTRASTS[title]
    tables, text = mp.load_results(out).tables, Path(out, "results.md").read_text(encoding="utf-8")
    [test] = tables["stats"].query("status == 'planned'").itertuples()
    assert test.estimate == pytest.approx(planted, abs=0.15)
    assert test.p_corrected < 0.05
    assert tables["planned_cells"].value.tolist() == pytest.approx(gains, abs=0.15)
    assert all(f"{abs(value):.2f}" in text for value in [test.estimate, *tables["planned_cells"].value])
    assert Path(out, "figures", "planned.pdf").exists()


def test_arrays_become_a_figure_in_the_users_style(follow):
    import matplotlib.pyplot as plt

    follow("A figure from arrays")
    figure = plt.gcf()
    plt.close(figure)
    gain, balance = (ax.lines[0] for ax in figure.axes[1:3])
    assert [gain.get_xdata()[0], balance.get_xdata()[0]] == pytest.approx([1.1, 0.3], abs=0.05)
    assert gain.get_color()[:3] == pytest.approx((0, 0x6B / 255, 0xA4 / 255))
    assert b"Serif" in Path("rule.pdf").read_bytes()


def test_the_pilot_gives_a_forecast_that_grows_with_the_study(follow):
    follow("Three objects")
    follow("Planning")
    forecast = pd.read_csv("planning/power.tsv", sep="\t", index_col=["subjects", "runs"]).names_rule
    assert forecast[16, 8] > forecast[8, 4]
    assert Path("planning/power.md").read_text(encoding="utf-8")
    assert Path("planning/power.png").exists()
