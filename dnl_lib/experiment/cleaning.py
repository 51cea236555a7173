"""Free the disk."""

import shutil
from pathlib import Path

from dnl_lib.experiment.identity import training_recipe
from dnl_lib.experiment.project import Project
from dnl_lib.files import locked


def clean(project: Project, weights: bool) -> list[Path]:
    """Delete stores and caches, which can be made again; with `weights`, also outdated runs.

    Returns what went. Weights of a run's present settings and code stay, even if it is off.
    """
    archive = project.archive
    doomed = [*archive.shared.glob("stores/[!.]*"), *archive.shared.glob("caches/[!.]*")]
    if weights:
        current = set(map(training_recipe, project.runs.values()))
        kept = archive.shared.glob("kept/[!.]*")  # those that `--again` set aside have a suffix
        doomed += [path for path in kept if path.suffix or archive.recipe_in(path) not in current]
    for folder in doomed:
        with locked(folder):
            shutil.rmtree(folder)
    return doomed
