"""Weights, checkpoints and scores, kept by identity so that no run can overwrite another.

    data/<profile>/kept/<identity>/   everything ever trained; queued experiments share it
    data/<profile>/runs/<run>/        the current files of each run: DVC's outputs
    reports/<profile>/runs/           the score records that the report shows

Nothing here imports torch, so a stage whose work is done returns at once.
"""

import json
import os
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any

from safetensors import safe_open

from dnl_lib.errors import DnlError, reading
from dnl_lib.experiment.scores import are_whole, load_scores
from dnl_lib.files import atomic, sha256, write_json, write_text

MODEL, CHECKPOINT, CURVE, SCORES = (
    "model.safetensors",
    "resume.safetensors",
    "curve.csv",
    "scores.json",
)


def find_root() -> Path:
    """The checkout that holds the working directory."""
    for folder in (Path.cwd(), *Path.cwd().parents):
        if (folder / "params.yaml").is_file():
            return folder
    raise DnlError("No params.yaml here or above: run this inside a dnl checkout.")


def link(source: Path, target: Path) -> None:
    """Give a file a second name. Files are replaced and never edited, so the two stay equal."""
    if not (target.exists() and target.samefile(source)):
        with atomic(target) as scratch:
            try:
                scratch.hardlink_to(source)
            except OSError:  # not every file system has links
                shutil.copyfile(source, scratch)


class Archive:
    def __init__(self, root: Path, profile: str) -> None:
        # DVC runs a queued experiment in a copy, under .dvc/tmp of the checkout that it names here.
        home = Path(os.environ.get("DVC_ROOT") or root)
        self.home = home if root.is_relative_to(home / ".dvc") else root
        self.data, self.shared = root / "data" / profile, self.home / "data" / profile
        self.reports = root / "reports" / profile

    def folder(self, identity: str) -> Path:
        return self.shared / "kept" / identity

    def shown(self, name: str) -> Path:
        return self.data / "runs" / name

    def published(self, name: str) -> Path:
        return self.reports / "runs" / f"{name}.json"

    def scores(self, plan: dict[str, Any]) -> Path:
        """Given a record, where it is kept; given a plan, where that of its present weights is."""
        folder = self.folder(plan["identity"])
        weights = (
            plan["weights"] if "weights" in plan else _record_of(folder / MODEL).get("weights")
        )
        return folder / f"{plan['scoring']}-{weights}.json"

    def has_weights(self, identity: str) -> bool:
        if (path := self.folder(identity) / MODEL).exists() and not _record_of(path):
            raise DnlError(f"{path} is damaged. Restore that file, or delete it to train again.")
        return path.exists()

    def is_done(self, plan: dict[str, Any]) -> bool:
        return self.has_weights(plan["identity"]) and are_whole(self.scores(plan))

    def attempt(self, identity: str) -> str:
        """A mark that changes each time `--again` sets this run's files aside."""
        return path.read_text() if (path := self.folder(identity) / "attempt").exists() else ""

    def recipe_in(self, folder: Path) -> str:
        """The hash of the settings and code behind a kept folder's weights or checkpoint."""
        return (_record_of(folder / MODEL) or _record_of(folder / CHECKPOINT)).get("recipe", "")

    def set_aside(self, name: str, identity: str) -> None:
        self.adopt(name)
        shutil.rmtree(self.shown(name), ignore_errors=True)
        folder, mark = self.folder(identity), os.urandom(4).hex()
        if folder.exists():
            folder.rename(folder.with_suffix(f".{mark}"))
        write_text(folder / "attempt", mark)

    def adopt(self, name: str) -> None:
        """Keep whatever DVC, an earlier release or the user has put in the run's folder."""
        for path in self.shown(name).glob("*.safetensors"):
            folder = self.folder(_record_of(path).get("identity") or f"{name}-{sha256(path)[:16]}")
            if not (folder / path.name).exists() and not (folder / MODEL).exists():
                for file in filter(Path.exists, (path.with_name(CURVE), path)):
                    link(file, folder / file.name)
        self._keep_scores(self.shown(name) / SCORES)

    def _keep_scores(self, path: Path) -> None:
        if are_whole(path) and not are_whole(kept := self.scores(load_scores(path))):
            link(path.with_suffix(".npz"), kept.with_suffix(".npz"))
            link(path, kept)

    def show(self, name: str, plan: dict[str, Any]) -> None:
        """Make the run's folder, curve and metrics those of the plan, so far as they exist."""
        self.adopt(name)
        files, shown, metrics = {}, self.shown(name), {}
        if "off" not in plan:
            files = {
                file: self.folder(plan["identity"]) / file for file in (MODEL, CHECKPOINT, CURVE)
            }
            if are_whole(scores := self.scores(plan)):
                files |= {"scores.npz": scores.with_suffix(".npz"), SCORES: scores}
                for protocol, values in load_scores(scores)["scores"].items():
                    metrics[protocol] = {key: value for key, (value, _, _) in values.items()}
                self.publish(name, scores)
        for file in (MODEL, CHECKPOINT, CURVE, SCORES, "scores.npz"):
            if file in files and files[file].exists():
                link(files[file], shown / file)
            else:
                (shown / file).unlink(missing_ok=True)
        write_json(shown / "identity.json", plan)
        curve = (shown / CURVE).read_text() if (shown / CURVE).exists() else "step,loss\n"
        write_text(self.data / "curves" / f"{name}.csv", curve)
        write_json(self.data / "metrics" / f"{name}.json", metrics)

    def publish(self, name: str, source: Path) -> None:
        """Put a record in the report, unless a later one of the same recipe came from elsewhere.

        The record that it replaces is kept, and still stands for any protocol that this one lacks.
        """
        path, record = self.published(name), load_scores(source)
        if are_whole(path):
            old = load_scores(path)
            same = (old["scoring"], old["date"]) == (record["scoring"], record["date"])
            foreign = old["recipe"] == record["recipe"] and not self.scores(old).exists()
            if same or (foreign and old["date"] > record["date"]):
                return
            self._keep_scores(path)
            record["superseded"], covered = [], set(record["scores"])
            for earlier in (old, *old.pop("superseded", [])):
                if earlier["scores"].keys() - covered:
                    record["superseded"].append(earlier)
                    covered |= earlier["scores"].keys()
        with atomic(path) as text, atomic(path.with_suffix(".npz")) as statistics:
            shutil.copyfile(source.with_suffix(".npz"), statistics)
            write_json(text, record)


def _record_of(path: Path) -> dict[str, Any]:
    """A model file's training record. Empty if the file is absent, damaged or of format 1."""
    if path.exists():  # see `are_whole`
        with suppress(DnlError), reading(path), safe_open(path, "np") as file:
            return dict(json.loads(file.metadata()["dnl"])["record"])
    return {}
