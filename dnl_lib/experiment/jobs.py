"""Work on a machine without DVC or Jupyter, in short pieces, and bring its scores home."""

import time
from pathlib import Path, PureWindowsPath
from tempfile import TemporaryDirectory
from zipfile import ZipFile, ZipInfo

from dnl_lib.errors import DnlError, reading, within
from dnl_lib.experiment.execution import check_hardware
from dnl_lib.experiment.identity import scoring_recipe
from dnl_lib.experiment.project import Project
from dnl_lib.experiment.scores import are_whole, load_scores
from dnl_lib.experiment.workers import finish_all
from dnl_lib.files import atomic, write_text

PAGES = ("checks.md", "bench.md")


def run_job(project: Project, names: list[str], minutes: float, checks: bool) -> bool:
    """Do what is left of the checks, the benchmark and the runs. Returns whether all is done."""
    from dnl_lib.bench.checks import check_device
    from dnl_lib.bench.table import run_benchmarks

    deadline, names = time.time() + 60 * minutes, [project.run(name).name for name in names]
    check_hardware(project)
    measures = check_device, lambda: run_benchmarks("training,inference")
    try:
        for page, measure in zip(PAGES, measures) if checks else ():
            if not (project.reports / page).exists():
                write_text(project.reports / page, measure())
        if problems := finish_all(project, names, 1, deadline):
            raise DnlError("\n".join(problems))
    except TimeoutError as pause:
        print(pause, "Run the same command again.")
        return False
    finally:
        print(f"Scores so far: {pack_scores(project)}")
    return True


def current_records(project: Project) -> dict[str, Path]:
    paths = {name: project.archive.published(name) for name in project.runs}
    return {
        name: path
        for name, path in paths.items()
        if are_whole(path) and load_scores(path)["recipe"] == scoring_recipe(project.runs[name])
    }


def pack_scores(project: Project) -> Path:
    """Zip the current scores and per-image statistics: no weights, and nothing of the data sets."""
    records = current_records(project).values()
    files = [
        *records,
        *(path.with_suffix(".npz") for path in records),
        *(project.reports / page for page in PAGES),
    ]
    with atomic(path := project.data / "scores.zip") as scratch, ZipFile(scratch, "w") as archive:
        for file in filter(Path.exists, files):
            # With no date, equal scores give an equal file, and DVC sees no change.
            name = file.relative_to(project.reports.parent).as_posix()
            archive.writestr(ZipInfo(name), file.read_bytes())
    return path


def merge_scores(project: Project, path: Path) -> None:
    """Check every file first, so that a damaged, stale or mismatched archive replaces nothing."""
    with TemporaryDirectory() as scratch:
        files = _unpack(project, path, Path(scratch))
        arriving = {
            file.stem: file.with_suffix(".json") for file in files if file.name not in PAGES
        }
        with within(path):
            for name, record in arriving.items():
                if not are_whole(record):
                    raise DnlError(
                        f"the .json or .npz of {name} is missing or damaged. Copy it again."
                    )
                if load_scores(record)["recipe"] != scoring_recipe(project.runs[name]):
                    raise DnlError(f"it has {name} from other code or settings than here")
            _check_one_copy(current_records(project) | arriving)
        for name, record in arriving.items():
            project.archive.publish(name, record)
        for file in files:
            if file.name in PAGES:
                write_text(project.reports / file.name, file.read_text("utf-8"))


def _unpack(project: Project, path: Path, folder: Path) -> list[Path]:
    """Files go by their names alone, so the archive may have been unpacked and zipped again."""
    expected = {*PAGES, *(f"{name}.{kind}" for name in project.runs for kind in ("npz", "json"))}
    others = project.params.profiles.keys() - {project.name}
    with reading(f"{path}, which may be cut short"), ZipFile(path) as archive:
        for member in archive.infolist():
            *folders, name = PureWindowsPath(member.filename).parts
            if member.is_dir() or name.startswith(".") or name in ("Thumbs.db", "desktop.ini"):
                continue
            if (
                name not in expected
                or (folder / name).exists()
                or others.intersection(folders[-2:])
            ):
                raise DnlError(
                    f"{path} holds {member.filename}, which is no result of profile {project.name}"
                )
            (folder / name).write_bytes(data := archive.read(member))
            if name in PAGES:
                data.decode()
    return sorted(folder.iterdir())


def _check_one_copy(records: dict[str, Path]) -> None:
    first: dict[str, tuple[str, str]] = {}
    for name, path in records.items():
        for dataset, copy in load_scores(path)["data"].items():
            other, seen = first.setdefault(dataset, (name, copy["hash"]))
            if seen != copy["hash"]:
                raise DnlError(
                    f"{name} and {other} were measured on different copies of {dataset}. "
                    "To replace the report's own scores, move them out of its runs folder first."
                )
