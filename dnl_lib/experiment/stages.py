"""The stages of dvc.yaml. Imports wait inside them: a run that is done needs no torch."""

import re
from pathlib import Path
from typing import Any

from dnl_lib.errors import DnlError
from dnl_lib.experiment.archive import Archive, find_root
from dnl_lib.files import read_json, write_json, write_text


def switch(profile: str) -> None:
    """Set the profile in params.yaml, as text, so that comments and layout survive."""
    from dnl_lib.experiment.project import Project

    text = (path := Project(profile).root / "params.yaml").read_text("utf-8-sig")
    write_text(path, re.sub(r"(?m)^profile *: *\S+", f"profile: {profile}", text))


def plan(profile: str) -> None:
    """Check every definition, fetch the data, and write each run's identity.

    A run's stage depends on its own small file, so it reruns only when its identity changes.
    """
    from dnl_lib.experiment.project import Project
    from dnl_lib.reporting.definitions import Definitions
    from dnl_lib.reporting.findings import quoted_records

    definitions = Definitions(project := Project(profile))
    archive, missing = project.archive, []
    for name, run in project.runs.items():
        archive.adopt(name)  # before DVC clears the folder
        try:
            wanted: dict[str, Any] = {"off": run.off} if run.off else project.plan(run)
        except DnlError as error:
            wanted = {"off": "needs files that cannot be had"}
            missing.append(str(error))
        if attempt := archive.attempt(wanted.get("identity", "")):
            wanted["attempt"] = attempt  # or DVC's run cache would bring the first one back
        write_json(_plan_file(archive, f"runs/{name}"), wanted)
    write_json(_plan_file(archive, "missing"), list(dict.fromkeys(missing)))
    write_json(
        _plan_file(archive, "report"),
        project.profile.model_dump(include={"entered"}),
    )
    write_json(_plan_file(archive, "quoted"), quoted_records(definitions, project))
    write_json(archive.shown("scratch") / "identity.json", {})


def run(profile: str, name: str) -> None:
    archive = Archive(find_root(), profile)
    wanted = read_json(_plan_file(archive, f"runs/{name}"))
    wanted.pop("attempt", None)
    if "off" in wanted:
        print(f"{name} is not run: it {wanted['off']}.")
    elif not archive.is_done(wanted):
        from dnl_lib.experiment.execution import finish
        from dnl_lib.experiment.project import Project
        from dnl_lib.experiment.workers import execute

        if (project := Project(profile)).plan(project.run(name)) != wanted:
            raise DnlError(
                f"Code, settings or data of {name} changed mid-run. Run `dvc repro` again."
            )
        execute(finish, project, name)
    archive.show(name, wanted)


def collect(profile: str) -> None:
    from dnl_lib.experiment.project import Project
    from dnl_lib.reporting.collect import collect

    collect(Project(profile))


def report(profile: str) -> None:
    from dnl_lib.reporting.report import write_report
    from dnl_lib.reporting.results import Results

    print(write_report(Results(profile)))


def notebooks(profile: str) -> None:
    from dnl_lib.reporting.notebooks import run_for_profile

    run_for_profile(find_root(), profile)


def check(profile: str) -> None:
    """The last stage: all that could be done is done, so now fail for what could not."""
    if missing := read_json(_plan_file(Archive(find_root(), profile), "missing")):
        raise DnlError("\n".join(["The report is written, without some runs.", *missing]))


def _plan_file(archive: Archive, name: str) -> Path:
    return archive.data / "plan" / f"{name}.json"
