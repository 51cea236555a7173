"""Work on a machine without DVC or Jupyter, in short pieces, and bring its scores home."""

import time
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import ZipFile

from dnl_lib import DnlError
from dnl_lib.evaluation.scores import load_scores, load_statistics
from dnl_lib.files import atomic, reading, write_text
from dnl_lib.pipeline import is_scored
from dnl_lib.project import Project


def run_job(project: Project, names: list[str] | None, minutes: float, checks: bool) -> bool:
    """Do what is left of the checks, the benchmark and the runs. Returns whether all is done."""
    from dnl_lib.bench.checks import check_device
    from dnl_lib.bench.table import run_benchmarks
    from dnl_lib.evaluation.evaluator import evaluate
    from dnl_lib.training.trainer import train

    deadline = time.time() + 60 * minutes
    runs = [project.run(name) for name in names or []] or [
        r for r in project.runs.values() if not r.off
    ]
    pages = {"checks.md": check_device, "bench.md": lambda: run_benchmarks("training,inference")}
    try:
        for page, measure in pages.items() if checks else ():
            if not (project.reports / page).exists():
                write_text(project.reports / page, measure())
        for run in runs:
            for step in (run.after, run):  # a first phase is a row of E6 too
                if step and not is_scored(project, step):
                    if time.time() > deadline:
                        raise TimeoutError(f"Out of time before {step.name}.")
                    train(project, step, deadline)
                    evaluate(project, step)
    except TimeoutError as pause:
        print(pause, "Run the same command again.")
        return False
    finally:
        print(f"Scores so far: {pack_scores(project)}")
    return True


def pack_scores(project: Project) -> Path:
    """Zip the scores and per-image statistics: no weights, and nothing of the data sets."""
    path = project.data / "scores.zip"
    statistics = sorted(project.reports.glob("runs/*.npz"))
    files = [file for npz in statistics for file in (npz, npz.with_suffix(".json"))]
    files += [project.reports / "checks.md", project.reports / "bench.md"]
    with atomic(path) as scratch, ZipFile(scratch, "w") as archive:
        for file in filter(Path.exists, files):
            archive.write(file, file.relative_to(project.reports.parent))
    return path


def merge_scores(project: Project, path: Path) -> None:
    """Check the whole archive first, so that a damaged one replaces nothing."""
    expected = {f"runs/{name}.{kind}" for name in project.runs for kind in ("json", "npz")}
    expected = {f"{project.name}/{name}" for name in (*expected, "checks.md", "bench.md")}
    with reading(path), ZipFile(path) as archive, TemporaryDirectory() as folder:
        if unknown := sorted(set(archive.namelist()) - expected):
            raise DnlError(
                f"{path} holds {unknown[0]}, which is no result of profile {project.name}"
            )
        archive.extractall(folder)
        for record in Path(folder).glob("*/runs/*.json"):
            load_scores(record)
            load_statistics(record)
        for name in archive.namelist():
            with atomic(project.reports.parent / name) as scratch:
                scratch.write_bytes(archive.read(name))
