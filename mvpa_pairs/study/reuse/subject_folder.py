"""A subject's folder in the results: the names of its files, and the record that says it is finished."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mvpa_pairs.errors import InputError
from mvpa_pairs.io.ledger import enter, ours_in, remove_ours
from mvpa_pairs.io.results.folder import SUBJECT_RECORD, inside, refuse_newer_format
from mvpa_pairs.io.run_names import entities_in
from mvpa_pairs.io.writing import file_label, read_record, write_record
from mvpa_pairs.provenance import source_digest, versions
from mvpa_pairs.sessions import task_and_session
from mvpa_pairs.study.config.study import StudyConfig
from mvpa_pairs.study.plan import SubjectPlan
from mvpa_pairs.study.reuse.steps import Digests, content_of, fingerprint
from mvpa_pairs.tables import FORMAT_VERSION

# In the order that BIDS prescribes.
_ENTITIES = ("ses", "task", "acq", "ce", "rec", "dir", "run", "hemi", "space", "chunk", "den", "label", "desc")

_GROUP_SECTIONS = ("participants", "planned")


@dataclass(frozen=True)
class SubjectFolder:
    dataset: Path
    out: Path
    config: StudyConfig
    subject: str

    @property
    def path(self) -> Path:
        return self.out / f"sub-{file_label(self.subject)}"

    @property
    def record_path(self) -> Path:
        return self.path / SUBJECT_RECORD

    def file(self, suffix: str, run: str = "", **entities: str | None) -> Path:
        """A BIDS-style name. `run` is a run's label, which has its own entities."""
        of_run = entities_in(run)
        if task := entities.get("task"):
            entities["task"], entities["ses"] = task_and_session(task)
        # A run of merged tasks keeps its own task's name. A session may itself be called day1_run-2.
        labels = entities | (dict(of_run) if len(dict(of_run)) == len(of_run) else {"run": run})
        keys = sorted(labels, key=lambda key: _ENTITIES.index(key) if key in _ENTITIES else len(_ENTITIES))
        parts = [f"{key}-{file_label(label)}" for key in keys if (label := labels[key])]
        return self.path / ("func" if "task" in entities else "anat") / "_".join([self.path.name, *parts, suffix])

    @property
    def tables_path(self) -> Path:
        return self.path / "tables"

    def record(self) -> dict[str, Any]:
        record = read_record(self.record_path)
        refuse_newer_format(record, self.path)
        return record

    def mark_unfinished(self) -> None:
        """Its tables go too, so that a failure leaves none that look current."""
        record = self.record()
        if record.get("format_version") == 1:
            # That format has no ledger, but its record has the same hashes.
            digests = {inside(self.path, name): digest for name, digest in record.get("files", {}).items()}
            enter({path: digest for path, digest in digests.items() if path.exists()})
        self.record_path.unlink(missing_ok=True)
        remove_ours(ours_in(self.tables_path))

    def write_record(self, **content: Any) -> None:
        header = {
            "format_version": FORMAT_VERSION,
            "versions": versions(),
            "source": source_digest(),
            "settings": self.settings(),
        }
        write_record(header | content, self.record_path)

    def settings(self) -> dict[str, Any]:
        """The settings that bear on this subject. Leaving out another subject, or their runs, does not."""
        settings = {key: value for key, value in self.config.resolved().items() if key not in _GROUP_SECTIONS}
        if self.config.displays:
            # Another subject's events can add to the design, whose terms all subjects share.
            settings["displays"]["design"] = self.config.design.to_dict()
        del settings["exclude"]["subjects"]
        settings["exclude"]["runs"] = self.config.exclude.runs_of(self.subject)
        return settings

    def inputs_fingerprint(self, plan: SubjectPlan, digests: Digests) -> str:
        return fingerprint(content_of(self.config.design), digests.by_name(plan.files), plan.notes)

    def why_stale(self, record: dict[str, Any], plan: SubjectPlan | None = None) -> str | None:
        """Why `record` is not of the results that a run would give now, if it is not. Only a plan shows the input."""
        if "files" not in record:
            return "Its analysis has not finished."
        if record.get("source") != source_digest():
            return "It was analysed by other code of mvpa-pairs than is installed now."
        if changed := _differing_keys(record["versions"], versions()):
            name = changed[0]
            return f"It was analysed with {name} {record['versions'].get(name)}, and this is {versions().get(name)}."
        if changed := _differing_keys(record["settings"], json.loads(json.dumps(self.settings()))):
            return f"It was analysed with different settings: {', '.join(changed)}."
        digests = Digests(self.path)
        if plan and record["inputs"] != self.inputs_fingerprint(plan, digests):
            return "Its input files have changed since it was analysed."
        if not digests.unchanged(self.path, record["files"]):
            return "Some of its results files were changed or removed."
        return None

    def stale_error(self, reason: str) -> InputError:
        return InputError(reason, path=self.path, fix="Run the participant level for it again.")


def _differing_keys(old: Any, new: Any, key: str = "") -> list[str]:
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return [] if old == new else [key]
    return [
        found
        for name in sorted({*old, *new})
        for found in _differing_keys(old.get(name), new.get(name), f"{key}.{name}" if key else name)
    ]
