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
from dnl_lib.reporting.records import Records

PAGES = ("checks.md", "bench.md")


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
    measures = check_device, lambda: run_benchmarks("training,inference")
    try:
        for page, measure in zip(PAGES, measures) if checks else ():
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
    """Zip the current scores and per-image statistics: no weights, and nothing of the data sets."""
    path, records = project.data / "scores.zip", Records(project)
    current = [project.scores_path(name) for name in project.runs if records.lookup(name)[0]]
    files = [file for record in current for file in (record.with_suffix(".npz"), record)]
    with atomic(path) as scratch, ZipFile(scratch, "w") as archive:
        for file in filter(Path.exists, [*files, *(project.reports / page for page in PAGES)]):
            archive.write(file, file.relative_to(project.reports.parent))
    return path


def merge_scores(project: Project, path: Path) -> None:
    """Check the whole archive first, so that a damaged or stale one replaces nothing."""
    expected = [
        *PAGES,
        *(f"runs/{name}.{kind}" for name in project.runs for kind in ("npz", "json")),
    ]
    with reading(path), ZipFile(path) as archive, TemporaryDirectory() as folder:
        if unknown := sorted(set(archive.namelist()) - {f"{project.name}/{n}" for n in expected}):
            raise DnlError(
                f"{path} holds {unknown[0]}, which is no result of profile {project.name}"
            )
        archive.extractall(folder)
        for record in Path(folder).glob("*/runs/*.json"):
            load_statistics(record)
            if load_scores(record)["recipe"] != project.recipe_fingerprint(
                project.runs[record.stem]
            ):
                raise DnlError(f"{path} has {record.stem} from other code or settings than here")
        for name in archive.namelist():
            with atomic(project.reports.parent / name) as scratch:
                scratch.write_bytes(archive.read(name))
