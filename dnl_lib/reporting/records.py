"""A profile's score records. One whose settings or code have changed says so, and still stands."""

from typing import Any

from dnl_lib.experiment.identity import changed_keys, scoring_recipe
from dnl_lib.experiment.project import Project
from dnl_lib.experiment.scores import load_scores

Record = dict[str, Any]


class Records(dict[str, Record]):
    """By run. Each gains `stale`: "", "earlier code", "other settings" or "other files"."""

    def __init__(self, project: Project) -> None:
        self.project = project
        for name, run in project.runs.items():
            path = project.archive.published(name)
            if not (path.exists() and "scores" in (record := load_scores(path))):
                continue
            before = [
                self[phase.name]["settings"] for phase in run.phases[:-1] if phase.name in self
            ]
            for each in (record, *record.get("superseded", ())):
                each.setdefault("earlier_phases", before)  # format 1 left them to their own records
                phases = zip(run.phases, [*each["earlier_phases"], each["settings"]])
                changed = any(changed_keys(*phase) for phase in phases)
                cause = "other settings" if changed else "earlier code"
                each["stale"] = "" if each["recipe"] == scoring_recipe(run) else cause
                if not each["stale"] and project.files_changed(run, each):
                    each["stale"] = "other files"
            self[name] = record

    def measuring(self, name: str, protocol: str) -> Record:
        """The latest record of the run that has this protocol, or an empty one."""
        records = [self[name], *self[name].get("superseded", ())] if name in self else []
        return next((record for record in records if protocol in record["scores"]), {})

    def copies(self) -> dict[tuple[str, str, str], list[str]]:
        """The runs measured on each copy of each data set: by its name, origin and hash."""
        found: dict[tuple[str, str, str], list[str]] = {}
        for name, record in self.items():
            for dataset, copy in record["data"].items():
                found.setdefault((dataset, copy["origin"], copy["hash"][:8]), []).append(name)
        return found

    def budget(self, record: Record) -> list[str]:
        """Sentences on how it was trained and scored."""
        phases = [*record["earlier_phases"], record["settings"]]
        frames, dataset = record["training"]["frames"], phases[-1]["dataset"]
        steps = " + ".join(f"{phase['steps']:,}" for phase in phases if phase["steps"]) or "0"
        facts = [
            f"Trained on {frames:,} frames" if frames else f"Trained on {phases[0]['dataset']}"
        ]
        if phases[-1]["network"] != "mean":
            facts.append(f"{steps} steps of {phases[-1]['batch']} images")
        if "CPU" not in (hardware := record["training"]["hardware"]):
            facts.append(f"On a GPU: {hardware}")
        facts.append(f"Scored on {record['images']} {record['split']} images")
        if sum(key[0] == dataset for key in self.copies()) > 1:
            facts.append(f"On copy {record['data'][dataset]['hash'][:8]} of the data")
        if record["stale"]:
            facts.append(f"Measured with {record['stale']}, at {record['training']['commit']}")
        return facts
