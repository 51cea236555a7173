"""How a measurement departs from the method behind a published figure."""

from typing import Any

from dnl_lib.data.download import OFFICIAL
from dnl_lib.datasets import GENERATED, about
from dnl_lib.errors import within
from dnl_lib.experiment.params import Entry, Name, Params, Profile, Recipes, resolve
from dnl_lib.experiment.project import Project
from dnl_lib.experiment.runs import ScoringKeys
from dnl_lib.files import read_yaml
from dnl_lib.settings import Strict, validate

# Settings that a faithful run is free to choose.
FREE = {"seed", "accumulate", "compile", "precision", "score_on", "pair_file", "ladicky"}
FREE |= set(ScoringKeys.model_fields)
SPELT_OUT = ("network", "trunk", "steps", "phases")


class Caveat(Strict):
    when: dict[str, Any]  # settings, `protocol` or `own_pairs`; a list holds alternatives
    text: str


class ReferenceFile(Strict):
    recipes: Recipes = {}  # noqa: RUF012
    runs: dict[Name, Entry] = {}  # noqa: RUF012
    cells: dict[Name, dict[str, str | list[str]]] = {}  # noqa: RUF012
    caveats: tuple[Caveat, ...] = ()


class References:
    """papers/references.yaml, which no edit to params.yaml can move."""

    def __init__(self, project: Project) -> None:
        with within("references.yaml"):
            file = validate(ReferenceFile, read_yaml(project.root / "papers" / "references.yaml"))
            names = [entry.dataset for entry in file.runs.values()]
            datasets = dict.fromkeys(
                [*names, *filter(None, (about(name).video for name in names))], True
            )
            printed = Profile(datasets=datasets, trunks={}, probe_trunk="")
            params = Params(profile="paper", recipes=file.recipes, runs=file.runs, profiles={})
            self.runs = resolve(params, printed, project.root)
        self.cells, self.caveats = file.cells, file.caveats

    def departures(self, record: dict[str, Any], reference: str) -> dict[str, str]:
        """Each setting, of any phase, that is not the paper's."""
        ours, theirs = [*record["earlier_phases"], record["settings"]], self.runs[reference].phases
        found = {}
        if len(ours) != len(theirs):
            found["phases"] = f"phases {len(ours)} (paper: {len(theirs)})"
        for mine, printed in zip(reversed(ours), reversed(theirs)):
            for key, value in printed.keys().items():
                if key not in FREE and mine.get(key, value) != value:
                    found[key] = f"{key} {mine[key]} (paper: {value})"
        return found

    def why_not_comparable(
        self, record: dict[str, Any], reference: str, protocol: str
    ) -> list[str]:
        """Every way in which data, ground truth, settings or protocol are not the paper's."""
        origins = {copy["origin"] for copy in record["data"].values()}
        if GENERATED in origins:
            return ["it describes generated rooms"]
        if not reference:
            return ["the paper has no such figure"]
        departures = self.departures(record, reference)
        reasons = [departures.pop(key) for key in SPELT_OUT if key in departures]
        reasons += [f"these settings differ too: {', '.join(departures)}"] * bool(departures)
        reasons += ["the files are not verified as official"] * (origins != {OFFICIAL})
        reasons += ["it is scored on validation scenes"] * (record["split"] != "test")
        facts = record["settings"] | {"protocol": protocol, "own_pairs": record["own_pairs"]}
        for caveat in self.caveats:
            if all(
                facts.get(k) in (v if isinstance(v, list) else [v]) for k, v in caveat.when.items()
            ):
                reasons.append(caveat.text)
        return reasons
