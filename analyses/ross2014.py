"""Every figure of Ross, Deroche & Palmeri (2014), and how firm its verdicts are. All results are simulated.

python analyses/ross2014.py OUT [--landmarks FOLDER] [--skip-maps]

OUT/repaired_eq7 gets the figures and maps, and OUT/printed_eq7 the curves under Eq. 7 as printed.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from rich.progress import Progress

from mvpa_pairs import facespace as fs
from mvpa_pairs.commands.facespace import run_facespace
from mvpa_pairs.io.landmarks import read_landmarks
from mvpa_pairs.io.results.tables import read_saved_table

N_SEEDS = 20


class Whitened(fs.PcaFrontEnd):
    name = "pca, whitened"

    def unit(self, variances):
        return np.sqrt(variances)


class WithSize(fs.PcaFrontEnd):
    name = "pca, size kept"

    def __init__(self, landmarks):
        super().__init__(landmarks)
        self.shapes *= np.linalg.norm(landmarks - landmarks.mean(axis=1, keepdims=True), axis=(1, 2))[:, None]


def firmness(front_ends):
    """The paradigm that tells the models apart, under other seeds and under the paper's own threshold."""
    rows = []
    for front_end in front_ends:
        for model in fs.MODELS:
            seeds = [fs.run_experiment(model, "opposite", front_end, seed=seed) for seed in range(N_SEEDS)]
            rows.append(
                {
                    "front_end": front_end.name,
                    "model": model,
                    **seeds[0].tests().set_index("effect").difference,
                    "verdict": seeds[0].verdict(),
                    f"matches in {N_SEEDS} seeds": sum(each.verdict() == "match" for each in seeds),
                    "by logistic midpoint": seeds[0].verdict(fs.logistic_threshold),
                }
            )
    return pd.DataFrame(rows)


def count_cells(maps):
    """Cells by verdict, and the share of single parameter sets that match."""
    counted = maps.assign(
        **{verdict: maps.verdict == verdict for verdict in ("match", "mismatch", "none")},
        reversed=maps.share_reversed > 0,
    ).groupby(["paradigm", "front_end", "model"])
    counts = counted[["match", "mismatch", "reversed", "none"]].sum()
    return counts.assign(sets_that_match=counted.share_match.mean()).reset_index()


def effects(folder):
    tests = read_saved_table(folder / "tests.tsv")
    return tests.pivot_table("difference", ["paradigm", "effect"], ["front_end", "model"], sort=False).reset_index()


def show(title, table):
    print(f"\n{title}\n{table.to_string(index=False, float_format='{:z.3f}'.format)}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("out", type=Path)
    parser.add_argument("--landmarks", type=Path, help="without it, the PCA front end gets generated faces")
    parser.add_argument("--skip-maps", action="store_true", help="leave out the parameter maps, which take minutes")
    options = parser.parse_args()
    repaired, printed = options.out / "repaired_eq7", options.out / "printed_eq7"

    with Progress(transient=True) as bar:
        task = bar.add_task("Simulating")
        run_facespace(
            repaired,
            maps=not options.skip_maps,
            landmarks=options.landmarks,
            progress=lambda done, total: bar.update(task, completed=done, total=total),
        )
    run_facespace(printed, landmarks=options.landmarks, printed_eq7=True)
    show("Effects on the area threshold, Eq. 7 repaired", effects(repaired))
    show("Effects on the area threshold, Eq. 7 as printed", effects(printed))
    if (repaired / "maps.tsv").exists():
        show("Cells of the parameter maps", count_cells(read_saved_table(repaired / "maps.tsv")))

    faces = np.array(list(read_landmarks(options.landmarks).values()) if options.landmarks else fs.generate_landmarks())
    front_ends = [fs.GaussianFrontEnd(), fs.PcaFrontEnd(faces), Whitened(faces), WithSize(faces)]
    show("Opposite against non-opposite adaptors", firmness(front_ends))
    print(f"\nFigures and pages: {repaired}, {printed}")


if __name__ == "__main__":
    main()
