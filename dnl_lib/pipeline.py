"""The stages of dvc.yaml. One with nothing to do returns without importing torch."""

import os
import re
import subprocess
import sys
from typing import Any, get_args
from zipfile import is_zipfile

from dnl_lib import DnlError
from dnl_lib.config import SCRATCH, Run
from dnl_lib.data.store import prepare
from dnl_lib.evaluation.scores import load_scores, load_statistics
from dnl_lib.files import read_json, write_json, write_text
from dnl_lib.project import Project
from dnl_lib.settings import DatasetName


def run_stage(project: Project, kind: str, name: str) -> None:
    if kind == "switch":  # as text, so that comments and layout survive
        path = project.root / "params.yaml"
        write_text(
            path, re.sub(r"(?m)^profile *: *\S+", f"profile: {name}", path.read_text("utf-8-sig"))
        )
    elif kind == "plan":
        plan(project)
    elif kind == "collect":
        from dnl_lib.reporting.collect import collect

        collect(project)
    elif kind == "prepare":
        wanted = _as_planned(project, f"datasets/{name}", _dataset_plan(project, name))
        if "off" not in wanted:
            prepare(project, name)
        write_json(project.data / "done" / "datasets" / f"{name}.json", wanted)
    else:
        run = project.runs[name]
        wanted = _as_planned(project, f"runs/{name}", _run_plan(project, run))
        curve = project.model_path(run).with_name("curve.csv")
        if run.off:
            if not project.scores_path(name).exists():  # scores from before are kept, not shown
                write_json(project.scores_path(name), wanted)
        elif not (is_scored(project, run) and project.model_path(run).exists()):
            execute(project, name, "train", "evaluate")
        if not curve.exists():
            write_text(curve, "step,loss\n")
        write_json(project.data / "done" / "runs" / f"{name}.json", wanted)


def plan(project: Project) -> None:
    """Check every definition, fetch the data, and write what each later stage should become.

    Later stages depend on these small files, so each reruns only when its own fingerprint changes.
    """
    from dnl_lib.reporting.definitions import Definitions

    Definitions(project)
    (project.reports / "notebooks").mkdir(parents=True, exist_ok=True)  # papermill will not
    for dataset in get_args(DatasetName):
        write_json(
            project.data / "plan" / "datasets" / f"{dataset}.json", _dataset_plan(project, dataset)
        )
    for name, run in project.runs.items():
        write_json(project.data / "plan" / "runs" / f"{name}.json", _run_plan(project, run))
        # DVC does not watch these two files. If one is lost or cut short, have it rerun the stage.
        statistics = project.scores_path(name).with_suffix(".npz")
        if not (run.off or (is_zipfile(statistics) and project.model_path(run).exists())):
            (project.data / "done" / "runs" / f"{name}.json").unlink(missing_ok=True)
    write_json(project.data / "done" / "runs" / f"{SCRATCH}.json", {})
    write_json(
        project.data / "plan" / "report.json",
        project.profile.model_dump(include={"probe_trunk", "entered"}),
    )


def _dataset_plan(project: Project, dataset: Any) -> dict[str, Any]:
    if not project.profile.datasets.get(dataset):
        return {"off": True}
    return {"fingerprint": project.store_fingerprint(dataset)} | project.provenance(dataset)


def _run_plan(project: Project, run: Run) -> dict[str, Any]:
    return {"off": run.off} if run.off else {"fingerprint": project.scores_fingerprint(run)}


def _as_planned(project: Project, name: str, current: dict[str, Any]) -> dict[str, Any]:
    """Refuse to let dvc.lock vouch for a plan while other code or settings do the work."""
    if read_json(project.data / "plan" / f"{name}.json") != current:
        raise DnlError(f"Code, settings or data of {name} changed mid-run. Run `dvc repro` again.")
    return current


def is_scored(project: Project, run: Run) -> bool:
    """Whether whole, current scores exist. Damaged ones are simply computed again."""
    path, wanted = project.scores_path(run.name), project.scores_fingerprint(run)
    try:
        return load_scores(path).get("fingerprint") == wanted and bool(load_statistics(path))
    except DnlError:
        return False


def execute(project: Project, name: str, *steps: str) -> None:
    """Train or evaluate, here or in as many processes as the profile asks for."""
    run = project.run(name)
    if project.profile.processes > 1 and "RANK" not in os.environ:
        torchrun = [
            sys.executable,
            "-m",
            "torch.distributed.run",
            "--standalone",
            "--local-addr=127.0.0.1",
        ]
        torchrun += [f"--nproc-per-node={project.profile.processes}", "-m", "dnl_lib"]
        for step in steps:
            if subprocess.run([*torchrun, step, name, "--profile", project.name]).returncode:
                raise DnlError(f"A process of {name} failed. The same command resumes it.")
        return

    from dnl_lib.evaluation.evaluator import evaluate
    from dnl_lib.training.devices import keep_freed_memory, process_group
    from dnl_lib.training.trainer import train

    keep_freed_memory()
    with process_group():
        if "train" in steps:
            train(project, run)
        if "evaluate" in steps:
            evaluate(project, run)


def print_scores(project: Project, name: str) -> None:
    if "RANK" in os.environ:
        return
    record = load_scores(path := project.scores_path(name))
    origin = record["data"][record["settings"]["dataset"]]["origin"]
    print(f"{record['images']} {record['split']} images; data: {origin}; details in {path}")
    for protocol, scores in record["scores"].items():
        print(f"{protocol}: " + ", ".join(f"{key} {value[0]:.4g}" for key, value in scores.items()))
