"""What can differ between studies, and a small set of studies in which every two choices meet."""

from itertools import combinations
from types import SimpleNamespace


def always(s):
    return True


def bold(s):
    return s.source == "bold"


def in_table(s):
    return s.source in ("images", "table")


def has_places(s):
    return s.source != "table"


def has_rois(s):
    return bool(s.roi)


def has_many_pairs(s):
    return s.design in ("positions", "roles", "displays", "cued")


def switch(is_possible=always):
    return {False: always, True: is_possible}


def one_of(*levels, where=always, **others):
    """The first level, None, is the default."""
    return {None: always} | dict.fromkeys(levels, where) | others


# Each level, with the test of whether the choices above it allow it.
CHOICES = {
    "source": dict.fromkeys(["bold", "spm", "images", "table"], always),
    "surface": one_of("gifti", "cifti", where=lambda s: s.source in ("bold", "images")),
    "wide": switch(lambda s: s.source == "table"),
    "design": one_of("one pair", "positions", "roles", "three parts", "one part", displays=bold, cued=bold),
    "names": one_of("awkward", ours=lambda s: not s.wide),
    "subjects": dict.fromkeys([1, 2, 5], always),
    "runs": {4: always, 2: always, 1: lambda s: not bold(s)},
    "tasks": one_of("two", "merged"),
    "sessions": one_of("pooled", where=lambda s: s.source != "spm", apart=always),
    "gap": one_of(
        run=lambda s: s.subjects > 1 and s.runs > 2,
        condition=lambda s: s.subjects > 1 and s.design in (None, "displays", "cued"),
    ),
    "noise_seed": switch(),
    "columns": switch(lambda s: s.source != "spm"),
    "conditions": switch(),
    "baseline": switch(),
    "variant": switch(lambda s: bold(s) and not s.surface),
    "timing": one_of("start", "half TR", "repetition", where=bold),
    "ratings": switch(bold),
    "fixations": switch(bold),
    "noise_free": switch(in_table),
    "exclude_subject": switch(),
    "exclude_run": switch(lambda s: s.runs > 2 and s.gap != "run"),
    "exclude_condition": switch(),
    "exclude_trials": switch(lambda s: bold(s) or (in_table(s) and not s.wide)),
    "exclude_motion": switch(bold),
    "no_screening": switch(),
    "glm": switch(bold),
    "smoothing": switch(bold),
    "response": one_of("fitted", "canonical", where=bold),
    "order": switch(lambda s: s.design in ("positions", "roles")),
    "by": switch(lambda s: s.design == "displays"),
    "pair_types": switch(lambda s: has_many_pairs(s) and not s.by),
    "factors": switch(has_many_pairs),
    "roi": one_of("mask", "labels", "each_label", "t_map", where=has_places, contrast=bold),
    "n_voxels": one_of("one", "several", where=lambda s: s.roi in ("t_map", "contrast")),
    "within": one_of(file=has_rois, region=lambda s: has_rois(s) and s.surface != "gifti"),
    "hemisphere": switch(has_rois),
    "union": switch(has_rois),
    "empty_roi": switch(lambda s: s.roi == "mask" and s.subjects > 1),
    "classifier": switch(),
    "leave_one_out": switch(),
    "permutations": switch(),
    "whitening": switch(bold),
    "searchlight": one_of("on", "maps", where=has_places),
    "rsa": one_of("distances", "models"),
    "rsa_searchlight": switch(lambda s: s.rsa and has_places(s)),
    "classify": one_of("within", "across", searchlight=has_places),
    "recovery": one_of("none", "named"),
    "group": switch(lambda s: s.subjects == 5),
    "covariates": switch(lambda s: s.subjects == 5),
    "planned": one_of("simple", "contrasts"),
}


def draw(rng, like=None):
    """A study. It keeps the choices in `like` wherever the earlier ones allow them."""
    study = SimpleNamespace()
    for name, levels in CHOICES.items():
        allowed = [level for level, is_possible in levels.items() if is_possible(study)]
        is_kept = like is not None and name in like and like[name] in allowed
        setattr(study, name, like[name] if is_kept else rng.choice(allowed))
    return study


def changed(study, rng):
    """The study with another level of one choice, and with whatever follows from that."""
    while True:
        name = rng.choice(list(CHOICES))
        if (other := draw(rng, {key: level for key, level in vars(study).items() if key != name})) != study:
            return other


def twos_in(study):
    return set(combinations(vars(study).items(), 2))


def covering(rng, n_drawn=20_000, n_tried=1500):
    """Studies that hold every two choices that were seen together in `n_drawn` random ones."""
    example_of = {}
    for study in (draw(rng) for _ in range(n_drawn)):
        example_of |= dict.fromkeys(combinations(vars(study).items(), 2), study)
    studies, lacking = [], set(example_of)
    while lacking:
        best = example_of[next(two for two in example_of if two in lacking)]
        most = len(twos_in(best) & lacking)
        for _ in range(n_tried):
            if (n_new := len(twos_in(other := changed(best, rng)) & lacking)) >= most:
                best, most = other, n_new
        studies.append(best)
        lacking -= twos_in(best)
    return studies
