"""Shorthands for the tests of a subject's plan."""

from mvpa_pairs.study.loading import parse_config
from mvpa_pairs.study.subjects import plan_subject

PAIRS = {"face_body": ["face", "body"]}


def config_for(folder, task="view", input=None, **sections):
    return parse_config({"input": ({"task": task} if task else {}) | (input or {}), **sections}, folder)


def plan_of(dataset, subject="01", **settings):
    return plan_subject(dataset.root, config_for(dataset.root, **settings), subject)


def notes_of(plan):
    return "\n".join(note.reason for note in plan.notes)
