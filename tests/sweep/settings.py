"""The config that follows from a study's choices."""

from tests.sweep.dataset import SPACES, file_of
from tests.sweep.outline import POSITIONS


def settings_of(outline):
    s, analysed = outline.choices, outline.analysed
    sections = {
        "input": _input(outline),
        "tasks": s.tasks == "merged" and {"merged": outline.recorded_tasks},
        "conditions": s.conditions and {outline.renamed: [outline.written(outline.renamed)]},
        "exclude": _exclude(outline),
        "glm": _glm(s),
        **_design(outline),
        "localizer": s.roi == "contrast"
        and {"task": "loc", "condition_column": "block", "p": 0.01, "smoothing_fwhm_mm": 0},
        "rois": s.roi and _rois(outline),
        "decoding": _set(
            splits="leave-one-run-out" if s.leave_one_out else 2,
            seed=3,
            classifier=s.classifier and "correlation",
            permutations=s.permutations and 5,
            noise_normalisation=s.whitening,
        ),
        "searchlight": _set(
            radius_mm=4, best_clusters=5, maps=s.searchlight == "maps" and {outline.types[0]: [analysed[:2]]}
        )
        | ({} if s.searchlight else {"rois": []}),
        "rsa": s.rsa
        and _set(models=s.rsa == "models" and {outline.objects[0]: "model.csv"}, noise_normalisation=s.glm)
        | {"searchlight_rois": _roi_names(outline)[:1] if s.rsa_searchlight else []},
        "classify": s.classify and {outline.types[0]: _classes(outline)},
        "recovery": s.recovery and {"rois": _roi_names(outline)[:1] if s.recovery == "named" else []},
        "participants": _set(group=s.group and "group")
        | ({"covariates": ["age", "site"], "continuous": "age", "categorical": "site"} if s.covariates else {}),
        "planned": s.planned and _planned(outline),
    }
    return _set(**sections)


def _set(**keys):
    return {key: value for key, value in keys.items() if value}


def _input(outline):
    s = outline.choices
    return _set(
        task=(s.source != "table" or s.tasks == "merged") and outline.tasks,
        spm=s.source == "spm" and "sub-{subject}/{task}/glm" + "{session}" * bool(s.sessions),
        images=s.source == "images" and "betas.tsv",
        table=s.source == "table" and "betas.tsv",
        columns=s.columns and s.source != "bold" and {"subject": "Proband"},
        condition_column=s.columns and s.source == "bold" and "kind",
        space=s.source != "table" and SPACES[s.surface],
        mesh=s.surface and {"left": "lh.surf.gii", "right": "rh.surf.gii"},
        derivatives=s.variant and "derivatives/fmriprep",
        resolution=s.variant and 2,
        entities=s.variant and {"rec": "a"},
        sessions=s.sessions == "apart" and outline.sessions,
        baseline=s.baseline and "rest",
        start_time_s={"start": 1.0, "half TR": "half TR"}.get(s.timing),
        repetition_time_s=s.timing == "repetition" and 2.0,
        rating_column=s.ratings and "rating",
        fixations=s.fixations and "gaze.tsv",
        noise_free=s.noise_free,
    )


def _exclude(outline):
    s = outline.choices
    return _set(
        subjects=s.exclude_subject and outline.subjects[-1],
        runs=s.exclude_run and "sub-01_run-2",
        conditions=s.exclude_condition and "catch",
        trials=s.exclude_trials and {"correct": [0]},
        max_mean_fd_mm=s.exclude_motion and 0.5,
        max_fd_mm=s.exclude_motion and 3.0,
    ) | ({"odd_runs": False, "wild_voxels": False} if s.no_screening else {})


def _glm(s):
    own = {
        "noise_model": "ols",
        "high_pass_s": 200,
        "confounds": ["trans_*"],
        "censor": "spike",
        "censor_spoilt": False,
    }
    return _set(smoothing_fwhm_mm=s.smoothing and 4, response=s.response) | (own if s.glm else {})


def _design(outline):
    s, pairs = outline.choices, list(outline.pairs)
    sections = {
        "pair_types": s.pair_types and dict(zip(outline.types, [pairs[:2], pairs[2:]], strict=True)),
        "factors": s.factors and {outline.types[0]: pairs[::2]},
    }
    if s.design not in ("displays", "cued"):
        order = (
            {"position_order": POSITIONS[::-1]} if s.design == "positions" else {"role_order": ["ignored", "attended"]}
        )
        return sections | {"singles": outline.singles, "pairs": outline.pairs} | (order if s.order else {})
    cue = {"attended": "cue", "cues": {"left": 1, "right": 2}} if s.design == "cued" else {"single_fills_all": False}
    return sections | {"displays": {"positions": {side: side for side in POSITIONS}} | cue | _set(by=s.by and "level")}


def _rois(outline):
    s, (first, second) = outline.choices, outline.rois
    atlas = file_of("atlas", s.surface)
    roi = {
        "mask": {"mask": file_of("mask", s.surface)},
        "labels": {"mask": atlas, "labels": [1]},
        "each_label": {"mask": atlas, "each_label": True},
        "t_map": {"t_map": file_of("t", s.surface), "threshold": 2.0},
        "contrast": {"contrast": "on - off"},
    }[s.roi] | _set(
        n_voxels={"one": 24, "several": [24, 12, 60]}.get(s.n_voxels),
        within={"file": file_of("within", s.surface), "region": "fusiform"}.get(s.within),
        hemisphere=s.hemisphere and "right",
    )
    if not s.union:
        return {first: roi}
    return {
        first: roi | {"exclude": second},
        second: {"mask": file_of("spot", s.surface)},
        "u": {"union": outline.rois},
    }


def _roi_names(outline):
    s, (first, second) = outline.choices, outline.rois
    if not s.roi:
        return outline.rois if s.source == "table" else ["brain"]
    return ([f"{first}_2", f"{first}_1"] if s.roi == "each_label" else [first]) + [second, "u"] * s.union


def _classes(outline):
    how, (a, b, *_, last) = outline.choices.classify, outline.analysed
    if how == "across":
        return {"train": {"x": [a], "y": [b]}, "test": {"x": [last], "y": [b]}}
    return {"train": [a, b, last], "searchlight": how == "searchlight"}


def _planned(outline):
    s, term = outline.choices, "gain" if outline.pairs else "accuracy"
    levels = {"roi": _roi_names(outline), "task": s.tasks == "two" and outline.tasks}
    levels = _set(**levels, session=s.sessions == "apart" and outline.sessions)
    simple = {"term": term} | {key: names[0] for key, names in levels.items()}
    if s.planned == "simple":
        return {outline.types[0]: simple | {"against": 0.7}}
    levels |= _set(pair_type=(s.pair_types or s.by) and outline.types, group=s.group and outline.groups)
    tests = {key: simple | {key: names} for key, names in levels.items()}
    weights = {key: {names[0]: 0.5, names[1]: -0.5} for key, names in levels.items() if len(names) > 1}
    return tests | _set(
        weights=simple | weights,
        age=s.covariates and simple | {"covariate": "age"},
        distance=s.rsa and simple | {"term": "distance"},
    )
