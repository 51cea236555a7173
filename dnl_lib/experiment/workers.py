"""More than one process: many on one run, or many runs side by side."""

import logging
import math
import multiprocessing
import os
import sys
import time
import traceback
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from datetime import timedelta
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Thread

import torch
import torch.distributed as distributed
from torch.multiprocessing.spawn import ProcessException, start_processes

from dnl_lib import devices, ranks
from dnl_lib.errors import DiskFull, DnlError
from dnl_lib.experiment.execution import finish
from dnl_lib.experiment.project import Project
from dnl_lib.experiment.runs import Run
from dnl_lib.files import write_text

Step = Callable[[Project, Run], object]


def execute(step: Step, project: Project, name: str) -> None:
    """Do one step of a run, in as many processes as the profile or `torchrun` asks for."""
    run, count = project.run(name), project.profile.processes
    if "RANK" in os.environ:
        _in_group(step, project, run, "env://")
    elif count == 1:
        step(project, run)
    else:
        logging.getLogger("torch.multiprocessing.spawn").setLevel(logging.ERROR)
        _share_cores(count)
        with TemporaryDirectory() as folder:
            try:
                start_processes(
                    _rank, (step, project.name, project.root, name, Path(folder)), count
                )
            except ProcessException as error:
                for path in Path(folder).glob("*.txt"):
                    kind = {k.__name__: k for k in (TimeoutError, DiskFull)}.get(
                        path.stem, DnlError
                    )
                    raise kind(path.read_text("utf-8")) from None
                raise DnlError(f"{name} will resume, but {error}") from None


def _rank(rank: int, step: Step, profile: str, root: Path, name: str, folder: Path) -> None:
    project = Project(profile, root)
    os.environ.update(
        RANK=str(rank), LOCAL_RANK=str(rank), WORLD_SIZE=str(project.profile.processes)
    )
    try:
        _in_group(step, project, project.run(name), (folder / "meeting").as_uri())
    except (DnlError, OSError) as error:
        write_text(folder / f"{type(error).__name__}.txt", str(error))
        os._exit(1)


def _in_group(step: Step, project: Project, run: Run, meeting: str) -> None:
    backend = "nccl" if devices.pick_device().type == "cuda" else "gloo"
    rank, count = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
    # The others wait while one prepares data, which takes hours for NYU raw.
    distributed.init_process_group(backend, meeting, timedelta(days=1), count, rank)
    step(project, run)
    ranks.gather(None)
    distributed.destroy_process_group()


def finish_all(
    project: Project, names: list[str], jobs: int = 1, deadline: float = math.inf
) -> list[str]:
    """Train and score runs, by default all that are on. A failure stops only those that need it.

    Returns what went wrong.
    """
    chosen = map(project.run, names) if names else (r for r in project.runs.values() if not r.off)
    waiting, problems, failed = [], [], set()
    for run in dict.fromkeys(each for last in chosen for each in last.lineage):
        try:
            project.archive.adopt(run.name)
            if project.archive.is_done(plan := project.plan(run)):
                project.archive.show(run.name, plan)
            else:
                waiting.append(run)
        except DiskFull:
            raise
        except DnlError as error:
            problems.append(str(error))

    def note(run: Run, problem: str) -> None:
        print(f"{run.name}: {problem or 'done'}", file=sys.stderr)
        problems.append(problem)
        failed.update([run] if problem else [])

    # A chain of runs takes one job at a time, so fewer chains than jobs leave each more cores.
    jobs = min(jobs, len({*waiting} - {run.after for run in waiting}))
    if jobs <= 1 or project.profile.processes > 1:
        for run in waiting:
            if time.time() > deadline:
                raise TimeoutError(f"Out of time before {run.name}.")
            if not failed.intersection(run.lineage):
                note(run, _attempt(project, run.name, deadline))
    else:
        _side_by_side(project, waiting, jobs, failed, note)
    return list(dict.fromkeys(filter(None, problems)))


def _side_by_side(
    project: Project,
    waiting: list[Run],
    jobs: int,
    failed: set[Run],
    note: Callable[[Run, str], None],
) -> None:
    _share_cores(jobs)
    running: dict[Future[str], Run] = {}
    with ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn"), _die_with_parent) as pool:
        while waiting or running:
            waiting = [run for run in waiting if not failed.intersection(run.lineage)]
            ready = [run for run in waiting if run.after not in (*waiting, *running.values())]
            for run in ready[: jobs - len(running)]:
                waiting.remove(run)
                running[
                    pool.submit(_work, project.name, project.root, run.name, project.plan(run))
                ] = run
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                if isinstance(future.exception(), BrokenProcessPool):
                    raise DnlError("A worker was killed, perhaps for memory. Try `--jobs 1`.")
                note(running.pop(future), future.result())


_open = cache(Project)


def _work(profile: str, root: Path, name: str, plan: dict[str, str]) -> str:
    if (project := _open(profile, root)).plan(project.run(name)) != plan:
        return f"Code, settings or data of {name} changed mid-run. Run it again."
    return _attempt(project, name)


def _attempt(project: Project, name: str, deadline: float = math.inf) -> str:
    try:
        execute(partial(finish, deadline=deadline), project, name)
    except (DiskFull, TimeoutError):
        raise
    except DnlError as error:
        return str(error)
    except Exception as error:  # such as a slip in a user's own loss
        traceback.print_exc()
        return f"{name} failed with {error!r}"
    return ""


def _share_cores(processes: int) -> None:
    """For the processes that start from now on."""
    os.environ.setdefault("OMP_NUM_THREADS", str(max(torch.get_num_threads() // processes, 1)))


def _die_with_parent() -> None:
    def watch() -> None:
        multiprocessing.parent_process().join()  # type: ignore[union-attr]
        os._exit(1)

    Thread(target=watch, daemon=True).start()
