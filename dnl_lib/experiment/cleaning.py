"""Free the disk."""

import shutil
from pathlib import Path

from dnl_lib.experiment.project import Project
from dnl_lib.files import locked


def clean(project: Project, weights: bool) -> list[Path]:
    """Delete stores and caches, which can be made again; with `weights`, also outdated runs.

    Returns what went. What a run's folder shows is never outdated, even if the run is off.
    """
    archive = project.archive
    doomed = [*archive.shared.glob("stores/[!.]*"), *archive.shared.glob("caches/[!.]*")]
    if weights:
        current = {project.identity(run) for run in project.runs.values() if not run.off}
        doomed += [path for path in archive.shared.glob("kept/[!.]*") if path.name not in current]
    for folder in doomed:
        with locked(folder):
            shutil.rmtree(folder)
    return doomed
