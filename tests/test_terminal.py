import re
from itertools import combinations

import pytest

from mvpa_pairs import PairDesign, paper_design, simulate_patterns
from mvpa_pairs.combination.corrected.moments import measure_moments
from mvpa_pairs.combination.corrected.verdict import CANNOT_TELL
from mvpa_pairs.commands.run import StudyOutcome
from mvpa_pairs.report.page.roi_table import roi_table
from mvpa_pairs.report.results_text import results_texts
from mvpa_pairs.report.sections.rule import SECTION
from mvpa_pairs.study.analyses.rule import RULE, VERDICT, each_fit, fitted_tables
from mvpa_pairs.terminal import _print_findings, print_study
from tests.report.fitted_study import fitted_study, simulated
from tests.report.made_up import made_up_tables, write_results


def test_no_corrected_weights_are_printed_where_the_data_cannot_tell(tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")
    tables, design = made_up_tables(searchlights=0), paper_design()
    fits = []
    for roi, reliability in (("FFA", 0), ("LOC", 0.8)):
        moments = measure_moments(simulate_patterns(rule="sum", n_voxels=200, reliability=reliability), design)
        fits += each_fit({"01": moments}, design, {"all": ["01"]}, task="oneback", roi=roi)
    tables |= {table.name: fitted_tables(fits)[table] for table in (RULE, VERDICT)}
    print_study(StudyOutcome(write_results(tmp_path, tables), [], True, None, []))
    printed = capsys.readouterr().out
    rows = {line.split()[1]: line for line in printed.splitlines() if "oneback" in line}
    assert "describes this subject only" in printed
    assert CANNOT_TELL in rows["FFA"]
    assert " / " not in rows["FFA"]
    assert " / " in rows["LOC"]


def test_types_that_differ_take_the_place_of_all_pairs_in_the_terminal_figure_1_and_the_tables(capsys):
    design = PairDesign({a + b: (a, b) for a, b in combinations("abcd", 2)}, pair_types={"near": ["ab", "ac", "ad"]})
    differing, alike = (simulated(design, rule, n=6) for rule in ({"near": "sum", "other": "average"}, "sum"))
    results = fitted_study(design, {"LOC": differing, "V1": alike})
    truth = {("LOC", "near"): 2, ("LOC", "other"): 1, ("V1", "all"): 2}

    _print_findings(results)
    printed = [line.split() for line in capsys.readouterr().out.splitlines() if line.split()[:1] == ["main"]]
    assert {(row[1], row[2]): float(row[5]) for row in printed} == pytest.approx(truth, abs=0.1)
    cells = roi_table(results).cells.set_index(["ROI", "Pairs"]).Gain
    assert {fit: float(cell.split()[0]) for fit, cell in cells.items()} == pytest.approx(truth, abs=0.1)
    in_table_1 = re.findall(
        r"^\| (?:LOC|V1).*?\| (\d\.\d\d) \(", results_texts(results, {})[0].split("Table 2.**")[0], re.M
    )
    assert list(map(float, in_table_1)) == pytest.approx(list(truth.values()), abs=0.1)
    gain = SECTION.topics(results)[0].figures[0].draw().axes[0]
    assert [label.get_text() for label in gain.get_yticklabels()] == ["LOC, near", "LOC, other", "V1, all pairs"]
    assert gain.lines[0].get_xdata() == pytest.approx(list(truth.values()), abs=0.1)
