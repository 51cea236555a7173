"""The `dnl` command. Heavy imports wait inside the commands, so that `--help` is instant."""

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Exit, Option, Typer

from dnl_lib import DnlError

if TYPE_CHECKING:
    from dnl_lib.project import Project

app = Typer(
    help="Depth, surface normals and semantic labels from one image.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
Profile = Annotated[str | None, Option(help="A profile of params.yaml; by default its own.")]
RunName = Annotated[str, Argument(metavar="RUN", help="A run of params.yaml.")]


def _project(profile: str | None) -> "Project":
    from dnl_lib.project import Project

    return Project(profile)


@app.command()
def predict(
    photos: Annotated[list[Path], Argument(metavar="PHOTO_OR_FOLDER...")],
    out: Annotated[Path, Option(help="Folder for the results.")],
    only: Annotated[
        str | None, Option(help="Some of depth,normals,labels,clouds,previews.")
    ] = None,
    run: Annotated[
        str | None, Option(help="A trained run or its file; by default the shipped model.")
    ] = None,
    fov: Annotated[float | None, Option(help="Degrees across the longer side.")] = None,
    intrinsics: Annotated[
        str | None, Option(help="fx,fy,cx,cy in pixels of the upright photo.")
    ] = None,
    colour: Annotated[
        Literal["photo", "normals", "labels"], Option(help="Of the clouds.")
    ] = "photo",
    profile: Profile = None,
) -> None:
    """Predict depth, normals, labels and a point cloud for photos."""
    from dnl_lib.prediction.export import export_all

    if export_all(
        photos, out, only, colour, run=run, profile=profile, fov=fov, intrinsics=intrinsics
    ):
        raise Exit(1)


@app.command()
def score(
    task: Literal["depth", "normals", "labels"],
    folder: Annotated[Path, Argument(metavar="DIR", help="0001.npy or 0001.png, and so on.")],
    classes: Annotated[Literal[4, 13, 40] | None, Option(help="Of labels; 40 by default.")] = None,
    unit: Annotated[Literal["m", "cm", "mm"] | None, Option(help="Of depth; m for floats.")] = None,
    axes: Annotated[str, Option(help="Where normals' channels point.")] = "right,down,forward",
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
) -> None:
    """Score anyone's predictions for NYUv2's test frames."""
    from dnl_lib.evaluation.external import score_folder

    result = score_folder(task, folder, classes, unit, axes)
    if as_json:
        print(json.dumps(result, indent=1))
        return
    print(f"{result['images']} test frames; data: {result['data']}\n{result['protocol']}")
    for key, (low, high) in result["intervals"].items():
        print(f"{key:24}{result[key]:9.4f}   95%: {low:.4f} to {high:.4f}")


@app.command()
def train(run: RunName, profile: Profile = None) -> None:
    """Train a run, with whatever it needs first. Resumes if interrupted."""
    from dnl_lib.pipeline import execute

    execute(_project(profile), run, "train")


@app.command()
def evaluate(run: RunName, profile: Profile = None) -> None:
    """Score a trained run."""
    from dnl_lib.pipeline import execute, print_scores

    execute(project := _project(profile), run, "evaluate")
    print_scores(project, run)


@app.command()
def report(profile: Profile = None) -> None:
    """Write tables, claims and the report from the scores at hand."""
    from dnl_lib.reporting.collect import collect
    from dnl_lib.reporting.report import write_report

    collect(project := _project(profile))
    print(write_report(project))


@app.command()
def submit(
    run: RunName,
    voc: Annotated[Path, Argument(help="The unpacked test data, such as VOCdevkit/VOC2012.")],
    out: Annotated[Path, Option(help="The .tgz to upload.")],
    year: Literal[2011, 2012] = 2012,
    split: Annotated[str, Option(help="The list in ImageSets/Segmentation.")] = "test",
    profile: Profile = None,
) -> None:
    """Write an archive for the Pascal VOC evaluation server."""
    from dnl_lib.prediction.predictor import load
    from dnl_lib.prediction.submission import write_submission

    write_submission(load(run, profile), voc, out, year, split)


@app.command()
def bench(
    only: Annotated[str, Option(help="Some groups, such as normals,scoring.")] = "",
    out: Annotated[Path | None, Option(help="A Markdown page that holds the table.")] = None,
) -> None:
    """Time each piece of work beside its peer."""
    from dnl_lib.bench.table import run_benchmarks

    print(run_benchmarks(only, out))


@app.command()
def job(
    runs: Annotated[list[str] | None, Argument(help="By default, all that are on.")] = None,
    minutes: Annotated[float, Option(help="Save and stop after this long.")] = 8,
    checks: Annotated[bool, Option(help="Check the device and benchmark it first.")] = True,
    profile: Profile = "gpu",
) -> None:
    """Check, benchmark, train and score on a bare machine. Repeat until it exits with 0."""
    from dnl_lib.jobs import run_job

    if not run_job(_project(profile), runs, minutes, checks):
        raise Exit(75)  # EX_TEMPFAIL


@app.command()
def merge(archive: Path, profile: Profile = "gpu") -> None:
    """Add another machine's scores.zip to reports/PROFILE, and rewrite the report."""
    from dnl_lib.jobs import merge_scores

    merge_scores(_project(profile), archive)
    report(profile)


@app.command(hidden=True)
def stage(
    kind: Literal["switch", "plan", "prepare", "run", "collect"],
    name: Annotated[str, Argument()] = "",
    profile: Profile = None,
) -> None:
    """One stage of dvc.yaml, or `switch` to set the profile in params.yaml."""
    from dnl_lib.pipeline import run_stage

    run_stage(_project(name if kind == "switch" else profile), kind, name)


def main() -> None:
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        app(prog_name="dnl")
    except (DnlError, OSError) as error:
        sys.exit(f"dnl: {error}")
