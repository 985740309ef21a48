from functools import partial

import numpy as np
import pandas as pd
import pytest

from mvpa_pairs.commands import facespace as command
from mvpa_pairs.errors import InputError
from mvpa_pairs.facespace import Traditional, generate_landmarks, parameter_maps, run_experiment
from mvpa_pairs.report.facespace import facespace_page
from mvpa_pairs.report.figures.style import new_figure


@pytest.fixture(autouse=True)
def small(monkeypatch):
    monkeypatch.setattr(command, "N_SIMULATIONS", 3)
    monkeypatch.setattr(command, "table_1_dimensions", lambda front_end: [5, 20])
    grid = {"dimensions": [5, 20], "widths": [1.2, 4], "alphas": [0.4], "n_simulations": 3}
    monkeypatch.setattr(command, "parameter_maps", partial(parameter_maps, **grid))


def write_templates(folder, landmarks):
    folder.mkdir()
    for number, points in enumerate(landmarks):
        np.savetxt(folder / f"{number:03}.tem", points, header=str(len(points)), comments="")
    return folder


def table(out, name):
    return pd.read_csv(out / f"{name}.tsv", sep="\t")


def test_tables_figures_and_page(tmp_path):
    out, steps = tmp_path / "out", []
    folder = write_templates(tmp_path / "R&D faces", generate_landmarks(100))
    html = command.run_facespace(out, True, folder, seed=2, progress=lambda *step: steps.append(step)).read_text()

    thresholds = table(out, "thresholds").set_index(["front_end", "model", "paradigm", "condition"]).threshold
    curves = run_experiment("two-pool", "anti_face", n_simulations=3, seed=2).probabilities["matching"]
    expected = 0.4 - np.trapezoid(curves.mean(axis=0), dx=0.05)
    assert len(thresholds) == 2 * 3 * 16
    assert thresholds["gaussian", "two-pool", "anti_face", "matching"] == pytest.approx(expected)
    assert len(table(out, "curves")) == 2 * 3 * (6 * 13 + 10 * 15)
    assert list(table(out, "maps"))[:7] == ["front_end", "paradigm", "model", "n", "width", "alpha", "verdict"]
    assert steps == [(done, 12) for done in range(1, 13)]
    assert len(list(out.glob("figures/*.pdf"))) == html.count("<img") == 6
    assert html.count("uses our repair of Eq. 7") == 7
    assert "100 faces of R&amp;D faces" in html
    assert f"{expected:z.3f} (".replace("-", "−") in html


def test_maps_stay_only_beside_tables_of_the_same_settings(tmp_path, monkeypatch):
    monkeypatch.setattr(command, "write_facespace_report", lambda out: out)
    command.run_facespace(tmp_path, maps=True)
    (tmp_path / "notes.txt").write_text("mine")
    command.run_facespace(tmp_path)
    assert (tmp_path / "maps.tsv").exists()

    command.run_facespace(tmp_path, printed_eq7=True)
    assert not (tmp_path / "maps.tsv").exists()
    assert (tmp_path / "notes.txt").exists()
    found = table(tmp_path, "thresholds").query("front_end == 'gaussian' and model == 'traditional'").threshold[:3]
    expected = run_experiment(Traditional(printed_eq7=True), "anti_face", n_simulations=3).thresholds().threshold
    np.testing.assert_allclose(found, expected)

    monkeypatch.setattr(facespace_page, "paradigm_figure", lambda *_: new_figure().subplots().figure)
    html = facespace_page.write_facespace_report(tmp_path).read_text()
    assert "uses Eq. 7 as printed" in html
    assert "generated, schematic faces" in html
    assert "Anti-face adaptation, traditional model (Gaussian): our verdict is <b>mismatch</b>" in html
    assert "Anti-face adaptation, two-pool model (Gaussian)" not in html


def test_a_face_with_other_points_is_named_before_anything_is_written(tmp_path):
    landmarks = list(generate_landmarks(100))
    landmarks[17] = landmarks[17][:70]
    with pytest.raises(InputError, match=r"faces: Most faces have 72 points, but not face '017.tem' \(70\)"):
        command.run_facespace(tmp_path / "out", landmarks=write_templates(tmp_path / "faces", landmarks))
    assert not (tmp_path / "out").exists()


def test_someone_elses_folder_is_left_alone(tmp_path):
    (tmp_path / "report.html").write_text("mine")
    with pytest.raises(InputError, match="not empty"):
        command.run_facespace(tmp_path)
    assert (tmp_path / "report.html").read_text() == "mine"
