"""The command line. Each command imports what it needs, so that `--help` answers at once."""

import errno
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import App, CycloptsError, Parameter

from mvpa_pairs.compute import collect_garbage_seldom
from mvpa_pairs.errors import InputError
from mvpa_pairs.version import __version__

if TYPE_CHECKING:
    from mvpa_pairs.commands.run import StudyOutcome

DONE, FAILED, BAD_INPUT = 0, 1, 2

_FIX_FOR_ERRNO: dict[int | None, str] = {
    **dict.fromkeys((errno.ENOSPC, errno.EDQUOT), "Free some disk space, then repeat the command."),
    **dict.fromkeys((errno.EACCES, errno.EPERM, errno.EROFS), "Check the permissions, then repeat the command."),
}

app = App(
    name="mvpa-pairs",
    help="From fMRI data to the rule that combines the responses to two objects.",
    version=__version__,
    help_format="plaintext",
    result_action="return_value",
    suppress_keyboard_interrupt=False,
    default_parameter=Parameter(negative=()),
)

Config = Annotated[Path, Parameter(help="The study's TOML file.")]
SubjectLabels = Annotated[
    list[str] | None,
    Parameter(alias="--participant_label", consume_multiple=True, help="Only these subjects, with or without sub-."),
]
Derivatives = Annotated[Path | None, Parameter(help="The folder of preprocessed BOLD, if it is not found.")]
Jobs = Annotated[
    int, Parameter(alias=("--nprocs", "--n-cpus", "--n_cpus"), help="Cores to use; -1 is all that this job was given.")
]


@app.command(sort_key=0)
def demo(out: Path, /, *, n_jobs: Jobs = -1) -> int:
    """Simulate a study with known rules into OUT/dataset, and analyse it into OUT/results."""
    from mvpa_pairs import terminal
    from mvpa_pairs.commands.demo import run_demo

    with terminal.progress_bars() as progress:
        outcome = run_demo(out, n_jobs, progress)
    terminal.print_study(outcome)
    return _status(outcome)


@app.command(sort_key=1)
def init(dataset: Path, /, *, derivatives: Derivatives = None) -> None:
    """Print a commented study.toml, drafted from the dataset."""
    from mvpa_pairs.study.draft.toml import draft_config

    # TOML is UTF-8, whatever the terminal's encoding is.
    sys.stdout.buffer.write(draft_config(dataset, derivatives).encode())


@app.command(sort_key=2)
def check(dataset: Path, /, *, config: Config, participant_label: SubjectLabels = None) -> int:
    """Find every input problem, without reading voxels."""
    from mvpa_pairs.study.loading import load_config

    study = load_config(config)

    from mvpa_pairs import terminal
    from mvpa_pairs.study.check import check_study

    result = check_study(dataset, study, participant_label)
    terminal.print_check(result)
    return BAD_INPUT if result.problems else DONE


@app.command(sort_key=3)
def run(
    dataset: Path,
    out: Path,
    level: Literal["participant", "group"] | None = None,
    /,
    *,
    config: Config,
    participant_label: SubjectLabels = None,
    n_jobs: Jobs = -1,
    scheduler: Annotated[str | None, Parameter(help="The address of a Dask scheduler to run the subjects.")] = None,
) -> int:
    """Analyse a study into OUT, reusing what is there. With no level, both levels run."""
    from mvpa_pairs import terminal
    from mvpa_pairs.commands.run import run_study

    with terminal.progress_bars() as progress:
        outcome = run_study(dataset, out, config, level, participant_label, n_jobs, scheduler, progress=progress)
    terminal.print_study(outcome)
    return _status(outcome)


@app.command(sort_key=4)
def simulate(
    out: Path,
    /,
    *,
    rule: Literal["average", "sum", "max", "min", "weighted"] = "weighted",
    weights: Annotated[tuple[float, float] | None, Parameter(help="MAX MIN, for the weighted rule.")] = None,
    model: Literal["exemplar", "traditional", "two-pool"] = "exemplar",
    subjects: int = 9,
    runs: Annotated[int, Parameter(help="Runs of the one-back task.")] = 16,
    reliability: Annotated[float, Parameter(help="The share of true variance in the run-averaged singles.")] = 0.8,
    level: Annotated[Literal["voxels", "nodes"], Parameter(help="Where the rule holds.")] = "voxels",
    config: Annotated[Path | None, Parameter(help="A TOML file with the design. By default, the paper's.")] = None,
    order: Annotated[
        Literal["random", "one", "reversed", "rotated"], Parameter(help="The order of blocks in a subject's runs.")
    ] = "random",
    block_s: Annotated[float, Parameter(help="The length of a block. A few seconds make a fast design.")] = 7.5,
    delay_s: Annotated[float, Parameter(help="How late the response comes.")] = 0,
    pair_duration: Annotated[float, Parameter(help="How many times as long the response to a pair lasts.")] = 1,
    voxel_mm: Annotated[float | None, Parameter(help="2 gives the paper's whole brain. Coarse by default.")] = None,
    surface: Annotated[Literal["gifti", "cifti"] | None, Parameter(help="Write runs on fsaverage5.")] = None,
    match: Annotated[Path | None, Parameter(help="Results whose design, runs, ROIs and reliability to copy.")] = None,
    seed: int = 0,
    n_jobs: Jobs = -1,
) -> None:
    """Write a simulated BIDS dataset, with OUT/study.toml and OUT/truth.json."""
    from mvpa_pairs import terminal
    from mvpa_pairs.commands.simulate import simulate_dataset

    with terminal.progress_bar("Simulating") as progress:
        simulate_dataset(
            out,
            rule=rule,
            weights=weights,
            model=model,
            subjects=subjects,
            runs=runs,
            reliability=reliability,
            level=level,
            design=config,
            order=order,
            block_s=block_s,
            delay_s=delay_s,
            pair_duration=pair_duration,
            voxel_mm=voxel_mm,
            surface=surface,
            match=match,
            seed=seed,
            n_jobs=n_jobs,
            progress=progress,
        )
    terminal.print_simulated(out)


@app.command(sort_key=5)
def power(
    out: Path,
    /,
    *,
    config: Annotated[Path | None, Parameter(help="The TOML file with the design. By default, the pilot's.")] = None,
    pilot: Annotated[Path | None, Parameter(help="Results whose signal and noise to match.")] = None,
    subjects: Annotated[tuple[int, ...], Parameter(consume_multiple=True, help="The sizes to try.")] = (12, 16, 24, 32),
    runs: Annotated[tuple[int, ...], Parameter(consume_multiple=True, help="The runs to try.")] = (6, 8, 12, 16),
    rule: Literal["average", "sum", "max", "min", "weighted", "sub-additive"] = "average",
    weights: Annotated[tuple[float, float] | None, Parameter(help="MAX MIN, for the weighted rule.")] = None,
    term: Annotated[str | None, Parameter(help="A term to test, such as role_bias or object_bias:face.")] = None,
    effect: Annotated[float | None, Parameter(help="The true size of that bias, or of its difference.")] = None,
    between: Annotated[Literal["rois", "tasks", "groups"] | None, Parameter(help="What the term differs in.")] = None,
    roi: Annotated[str | None, Parameter(help="The pilot's ROI. By default, its report's first.")] = None,
    task: Annotated[str | None, Parameter(help="The pilot's task. By default, the first.")] = None,
    reliability: Annotated[float | None, Parameter(help="Of ONE run, with no pilot. Haxby's by default.")] = None,
    voxels: Annotated[int | None, Parameter(help="The ROI's size, with no pilot. 200 by default.")] = None,
    subject_sd: Annotated[float | None, Parameter(help="The SD between subjects of the gain and the term.")] = None,
    dataset: Annotated[Path | None, Parameter(help="The events for [displays], with no pilot.")] = None,
    simulated: Annotated[int, Parameter(help="Subjects to simulate. More narrow the intervals.")] = 600,
    seed: int = 0,
    n_jobs: Jobs = -1,
) -> None:
    """Forecast how many subjects and runs a study needs, as a table, a figure and a paragraph in OUT."""
    from mvpa_pairs import terminal
    from mvpa_pairs.commands.planning import run_power
    from mvpa_pairs.simulate.choices import with_weights

    with terminal.progress_bar("Simulating") as progress:
        outcome = run_power(
            out,
            config,
            pilot,
            dataset,
            rule=with_weights(rule, weights),
            subjects=subjects,
            runs=runs,
            term=term,
            effect=effect,
            between=between,
            roi=roi,
            task=task,
            reliability=reliability,
            n_voxels=voxels,
            subject_sd=subject_sd,
            n_simulated=simulated,
            seed=seed,
            n_jobs=n_jobs,
            progress=progress,
        )
    terminal.print_power(outcome, out)


@app.command(sort_key=6)
def facespace(
    out: Path,
    /,
    *,
    maps: Annotated[bool, Parameter(help="Also map the whole parameter grid, which takes minutes.")] = False,
    landmarks: Annotated[Path | None, Parameter(help="A folder of Psychomorph .tem files, or one CSV.")] = None,
    printed_eq7: Annotated[bool, Parameter(name="--printed-eq7", help="Use Eq. 7 as printed, not our repair.")] = False,
    seed: int = 0,
    n_jobs: Jobs = -1,
) -> None:
    """Run the face-space models of Ross, Deroche & Palmeri (2014)."""
    from mvpa_pairs import terminal
    from mvpa_pairs.commands.facespace import run_facespace

    with terminal.progress_bar("Face space") as progress:
        page = run_facespace(out, maps, landmarks, seed, n_jobs, progress, printed_eq7)
    print(f"Report: {page}")


def _status(outcome: "StudyOutcome") -> int:
    failed = [subject for subject in outcome.subjects if subject.failure]
    if not failed:
        return DONE
    return BAD_INPUT if all(subject.bad_input for subject in failed) else FAILED


def main(arguments: Sequence[str] | None = None) -> int:
    # We share out the cores ourselves. BLAS would start a thread for every core of a cluster's node.
    for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
        os.environ[variable] = "1"
    collect_garbage_seldom()
    try:
        return app(arguments, exit_on_error=False) or DONE
    except CycloptsError:
        return BAD_INPUT
    except InputError as error:
        print(error, file=sys.stderr)
        return BAD_INPUT
    except OSError as error:
        fix = _FIX_FOR_ERRNO.get(error.errno)
        print(f"{error}\n  Fix: {fix}" if fix else error, file=sys.stderr)
    except KeyboardInterrupt:
        print("Stopped. The same command finishes the work.", file=sys.stderr)
    return FAILED
