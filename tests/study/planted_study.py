"""One subject whose responses to a face, a body and both are known, as any of the four kinds of input."""

import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat
from scipy.linalg import block_diag
from scipy.stats import gamma

import mvpa_pairs as mp
from tests.io.bids_builder import Dataset, write, write_image

SHAPE = (5, 5, 4)
NAMES = ["body", "both", "face"]
SETTINGS = {"pairs": {"both": ["face", "body"]}, "searchlight": {"rois": []}, "decoding": {"splits": 2}}


def response(events, times):
    """The sum of the events' responses, from the integral of SPM's HRF."""
    lags = times[:, None] - events.onset.to_numpy()
    rise, fall = (gamma.cdf(lag, 6) - gamma.cdf(lag, 16) / 6 for lag in (lags, lags - events.duration.to_numpy()))
    return 1.2 * (rise - fall).sum(axis=1)


class PlantedStudy:
    def __init__(self, home):
        self.data, self.out, self.rng = home / "data", home / "out", np.random.default_rng(3)
        face, body = self.rng.normal([[2], [1]], 0.7, (2, np.prod(SHAPE)))
        self.truth = {"body": body, "both": (face + body) / 2, "face": face}
        self.bids, self.input = Dataset(self.data), {"task": "view"}

    def blocks(self, names=NAMES, duration=10.0):
        order = self.rng.permutation(list(names) * 2)
        return pd.DataFrame({"onset": 8.0 + 24 * np.arange(len(order)), "duration": duration, "trial_type": order})

    def series(self, shown, tr=2.0):
        """[volume, voxel] over 160 s, in percent."""
        times = np.arange(0, 160, tr)
        signal = sum(np.outer(response(rows, times), self.truth[name]) for name, rows in shown.groupby("trial_type"))
        return 100 + signal - signal.mean() + self.rng.normal(0, 0.05, signal.shape)

    def add_run(self, run, shown=None, logged=None, tr=2.0, spoil=np.asarray, mask=1, subject="01", task="view"):
        shown, stem = self.blocks() if shown is None else shown, f"sub-{subject}_task-{task}_run-{run}"
        bold = spoil(8 * self.series(shown, tr)).T.reshape(*SHAPE, -1)
        self.bids.add_run(stem, shown if logged is None else logged, tr, bold=bold, mask=np.ones(SHAPE) * mask)
        return stem

    def add_runs(self, n_runs=3, **options):
        return [self.add_run(run + 1, **options) for run in range(n_runs)]

    def betas(self, n_runs=6):
        """[run, condition, voxel]"""
        return np.array(list(self.truth.values())) + self.rng.normal(0, 0.05, (n_runs, 3, np.prod(SHAPE)))

    def add_betas(self, source, by_subject, trials=None):
        """`source` is "images" or "table". If the betas are trial-wise, `trials` has the condition of each."""
        rows = []
        for subject, betas in by_subject.items():
            for run, place in np.ndindex(betas.shape[:2]):
                labels = {"condition": trials[place], "trial": place} if trials else {"condition": NAMES[place]}
                row, beta = {"subject": subject, "run": run + 1} | labels, betas[run, place]
                if source == "images":
                    path = write_image(self.data / f"{subject}_{run}_{place}.nii", beta.reshape(SHAPE))
                    rows.append(row | {"path": path.name})
                else:
                    rows += [row | {"voxel": voxel, "value": value} for voxel, value in enumerate(beta)]
        write(self.data / "betas.tsv", pd.DataFrame(rows))
        self.input = {source: "betas.tsv"}

    def add_spm(self, sessions):
        """Each session is the events that were shown, and those that were modelled, maybe with a modulator `rt`."""
        names, columns, inputs, times = [], [], [], np.arange(0, 160, 2.0)
        for number, (_, modelled) in enumerate(sessions, 1):
            own, structs = [], []
            for name, rows in modelled.groupby("trial_type"):
                # SPM gives an instant the area of one second.
                scale, timed = (1, rows) if rows.duration.any() else (10, rows.assign(duration=0.1))
                names.append(f"Sn({number}) {name}*bf(1)")
                own.append(scale * response(timed, times))
                modulator = {"name": "none", "h": 0}
                if "rt" in rows:
                    names.append(f"Sn({number}) {name}xrt^1*bf(1)")
                    own.append(sum(rows.rt.iloc[i] * response(rows.iloc[[i]], times) for i in range(len(rows))))
                    modulator = {"name": "rt", "P": rows.rt.to_numpy(), "h": 1}
                structs.append(
                    (np.array([name], object), rows.onset.to_numpy(), rows.duration.to_numpy(), 0, modulator)
                )
            columns.append(np.column_stack(own))
            inputs.append((np.array(structs, [(field, object) for field in ("name", "ons", "dur", "orth", "P")]),))
        names += [f"Sn({number + 1}) constant" for number in range(len(sessions))]
        matrix = np.hstack([block_diag(*columns), np.kron(np.eye(len(sessions)), np.ones((len(times), 1)))])
        betas = np.linalg.lstsq(matrix, np.vstack([self.series(shown) for shown, _ in sessions]))[0]
        files = [write_image(self.data / f"beta_{i:04}.nii", beta.reshape(SHAPE)).name for i, beta in enumerate(betas)]
        model = {
            "xX": {"X": matrix, "name": np.array(names, object)},
            "xBF": {"name": "hrf"},
            "Sess": np.array(inputs, [("U", object)]),
            "Vbeta": np.array([(name,) for name in files], [("fname", object)]),
        }
        savemat(self.data / "SPM.mat", {"SPM": model})
        self.input = {"spm": "SPM.mat"}

    def run(self, level="participant", **changes):
        settings = SETTINGS | {"input": self.input} | changes
        self.outcome = mp.run_study(self.data, self.out, settings, level, n_jobs=1, report=False)
        return self

    def table(self, name):
        assert not self.outcome.failures
        return pd.read_csv(next(self.out.glob(f"sub-*/tables/{name}.tsv")), sep="\t")

    @property
    def notes(self):
        return "\n".join(self.table("notes").reason)

    @property
    def responses(self):
        """As a share of the planted ones."""
        found = self.table("responses").set_index("condition").beta
        return [found[name] / self.truth[name].mean() for name in NAMES]

    def assert_planted(self):
        assert self.responses == pytest.approx([1, 1, 1], abs=0.04)
        weights = self.table("part_weights").weight[:2]
        assert weights.tolist() == pytest.approx([0.5, 0.5], abs=0.04)
