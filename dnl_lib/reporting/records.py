"""A profile's runs: their current scores, budgets and departures from the papers."""

from functools import cache
from typing import Any, get_args

from dnl_lib.config import Profile, resolve
from dnl_lib.evaluation.scores import load_scores
from dnl_lib.project import OFFICIAL, Project
from dnl_lib.settings import DatasetName, Settings

FULL_SIZE_KEYS = ("frozen", "trunk_width", "width", "hidden", "bottleneck", "residual")
NETWORK_KEYS = ("trunk", "pretrained", *FULL_SIZE_KEYS, "frame", "crop")
OWN_TRUTH = {
    "normals": "ground-truth normals are our own plane fit",
    "normals_from_depth": "ground-truth normals are our own plane fit",
    "labels13": "the 13 classes are Handa et al.'s mapping",
    "labels21": "trained on VOC 2012's training list, where the paper used 2011's",
}


class Records:
    def __init__(self, project: Project) -> None:
        self.project = project
        # The reference is the recipes as printed, whatever the `paper` profile is edited to.
        everything = dict.fromkeys(get_args(DatasetName), True)
        printed = Profile(datasets=everything, trunks={}, probe_trunk="alexnet")
        self.paper = resolve(project.params.model_copy(update={"profiles": {"": printed}}), "")
        self.lookup = cache(self._lookup)

    def _lookup(self, name: str) -> tuple[dict[str, Any], str]:
        """A run's score record; or none, and why. Stale scores are never handed out."""
        run, path = self.project.runs[name], self.project.scores_path(name)
        if run.off:
            return {}, f"not run: {run.off}"
        record = load_scores(path) if path.exists() else {}
        if "scores" not in record:
            return {}, "not run: no scores yet"
        if record["recipe"] != self.project.recipe_fingerprint(run):
            return {}, "not run: its scores are stale, as code or settings have changed since"
        return record, ""

    def phases(self, name: str) -> list[str]:
        """The runs whose training went into this one's weights, in order."""
        run = self.project.runs[name]
        inherits = run.after and run.settings.inputs != "predicted"
        return [*self.phases(run.after.name), name] if inherits and run.after else [name]

    def budget(self, name: str) -> str:
        record, _ = self.lookup(name)
        settings = [self.project.runs[phase].settings for phase in self.phases(name)]
        origin = record["data"][settings[-1].dataset]["origin"]
        scored = f"scored on {record['images']} {record['split']} images; data: {origin}"
        frames = record["training"]["frames"]
        if settings[-1].network == "mean":
            return f"mean of {frames} frames; {scored}"
        steps = " + ".join(f"{phase.steps:,}" for phase in settings if phase.steps)
        where = f"on {frames:,} frames" if frames else f"on {settings[0].dataset}"
        return f"{steps} steps of {settings[-1].batch} {where}; {scored}"

    def departures(self, name: str) -> dict[str, str]:
        """Each setting that differs from the papers', described."""
        ours = self.project.runs[name].settings
        if ours.network in ("modern", "mean"):
            return {}
        full_size = {key: Settings.model_fields[key].default for key in FULL_SIZE_KEYS}
        theirs = self.paper[name].settings.model_copy(update=full_size)
        return {
            key: f"{key} {getattr(ours, key)} (paper: {getattr(theirs, key)})"
            for key in Settings.model_fields
            if getattr(ours, key) != getattr(theirs, key)
        }

    def why_not_comparable(self, name: str, protocol: str) -> list[str]:
        """Every way in which data, ground truth, network or protocol are not the paper's."""
        record, _ = self.lookup(name)
        settings, departures = self.project.runs[name].settings, self.departures(name)
        if self.project.profile.generated:
            return ["it describes generated rooms"]
        if settings.network in ("modern", "mean"):
            return ["it is no method of the paper"]
        raw = "raw_per_scene" in departures or any(
            "raw_per_scene" in self.departures(p) for p in self.phases(name)
        )
        network = [key for key in NETWORK_KEYS if key in departures]
        reasons = {
            "the files are not verified as official": any(
                d["origin"] != OFFICIAL for d in record["data"].values()
            ),
            "the paper trained on NYU's raw video, about 120,000 frames": raw,
            f"the network differs ({', '.join(network)})": bool(network),
            "torchvision's AlexNet is narrower": settings.trunk == "alexnet"
            and settings.pretrained,
            OWN_TRUTH.get(protocol, ""): protocol in OWN_TRUTH and settings.dataset != "snow",
            "the point pairs are our own": protocol == "ordinal" and record["own_pairs"],
            "the threshold is from validation, not test, data": protocol == "ordinal",
            "the poster names neither its KITTI crop nor its ground truth": settings.dataset
            == "kitti",
            "it is scored on validation scenes": record["split"] != "test",
        }
        return [reason for reason, applies in reasons.items() if applies]
