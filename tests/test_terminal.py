from mvpa_pairs import paper_design, simulate_patterns
from mvpa_pairs.combination.corrected.moments import measure_moments
from mvpa_pairs.combination.corrected.verdict import CANNOT_TELL
from mvpa_pairs.commands.run import StudyOutcome
from mvpa_pairs.study.analyses.rule import RULE, VERDICT, fitted_tables
from mvpa_pairs.terminal import print_study
from tests.report.made_up import made_up_tables, write_results


def test_no_corrected_weights_are_printed_where_the_data_cannot_tell(tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")
    tables, design = made_up_tables(searchlights=0), paper_design()
    fits = []
    for roi, reliability in (("FFA", 0), ("LOC", 0.8)):
        moments = measure_moments(simulate_patterns(rule="sum", n_voxels=200, reliability=reliability), design)
        fits += fitted_tables({"01": moments}, design, task="oneback", roi=roi)
    tables |= {table.name: table.stack(fit[table] for fit in fits) for table in (RULE, VERDICT)}
    print_study(StudyOutcome(write_results(tmp_path, tables), [], True, None, []))
    printed = capsys.readouterr().out
    rows = {line.split()[1]: line for line in printed.splitlines() if "oneback" in line}
    assert "describes this subject only" in printed
    assert CANNOT_TELL in rows["FFA"]
    assert " / " not in rows["FFA"]
    assert " / " in rows["LOC"]
