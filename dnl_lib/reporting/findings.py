"""papers/findings.yaml: prose whose figures and verdicts come from the scores."""

import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import pandas as pd
from jinja2 import StrictUndefined, TemplateError
from jinja2.sandbox import SandboxedEnvironment

from dnl_lib.errors import DnlError, require
from dnl_lib.experiment.project import Project
from dnl_lib.reporting.claims import ONE_SEED, Judge
from dnl_lib.reporting.definitions import ANGLES, PERCENTAGES, Definitions, table_factor
from dnl_lib.reporting.formats import number
from dnl_lib.reporting.records import Records
from dnl_lib.reporting.verdicts import plain, tally


class NotMeasured(Exception):
    """The paragraph that asked for it is left out."""


class Figure(float):
    """A number that prints as its metric does in the tables, with its unit."""

    key: str
    printed = ""  # a published figure keeps its own digits

    def __str__(self) -> str:
        return (
            (self.printed or number(self, self.key))
            + "°" * (self.key in ANGLES)
            + "%" * (self.key in PERCENTAGES)
        )


def figure(value: float, key: str, printed: str = "") -> Figure:
    found = Figure(value)
    found.key, found.printed = key, printed
    return found


def quoted_records(definitions: Definitions, project: Project) -> dict[str, list[str]]:
    """The date and staleness of each record in the other profiles that the prose quotes."""
    prose = "" if project.profile.generated else " ".join(definitions.findings.values())
    named = set(re.findall(r"under\(\W(.+?)\W\)", prose)) - {project.name}
    return {
        f"{profile}/{name}": [record["date"], record["stale"]]
        for profile in project.params.profiles
        if profile in named
        for name, record in Records(Project(profile, project.root)).items()
    }


class Findings:
    """Its methods, other than `write`, are what the prose may call."""

    def __init__(
        self, cells: pd.DataFrame, tests: Callable[[], pd.DataFrame], judge: Judge
    ) -> None:
        self.cells, self.tests, self.judge, self.records = cells, tests, judge, judge.records

    def write(self, text: str) -> str:
        """Paragraphs have a blank line between them, and stand or fall alone."""
        calls = {name: getattr(self, name) for name in vars(Findings) if name[0] != "_"}
        templates, kept = SandboxedEnvironment(undefined=StrictUndefined), []
        for paragraph in text.strip().split("\n\n"):
            try:
                with suppress(NotMeasured):
                    kept.append(templates.from_string(paragraph).render(calls).strip())
            except TemplateError as error:
                raise DnlError(f"findings.yaml: {error}, in: {paragraph[:40]}…") from None
        return "\n\n".join(filter(None, kept))

    def _name(self, run: str) -> str:
        require(run, self.records.project.runs, "run in findings.yaml")
        return run

    def _record(self, run: str) -> dict[str, Any]:
        if self._name(run) not in self.records:
            raise NotMeasured
        return self.records[self._name(run)]

    def ours(self, run: str, metric: str, otherwise: str | None = None) -> Figure | str:
        protocol, key = metric.split(".")
        if found := self.judge.estimate(self._name(run), protocol, key):
            return figure(found.value * table_factor(key), key)
        if otherwise is None:
            raise NotMeasured
        return otherwise

    def under(self, profile: str) -> "Findings":
        """Another profile's current scores, to set beside this one's."""
        project = self.records.project
        if profile == project.name or profile not in project.params.profiles:
            raise NotMeasured
        records = Records(Project(profile, project.root))
        for name in [name for name, record in records.items() if record["stale"]]:
            del records[name]
        return Findings(self.cells, self.tests, Judge(records))

    def paper(self, table: str, row: str, column: str) -> Figure:
        cells = self.cells.query("table == @table and row == @row and column == @column")
        if not any(cells.published):
            raise DnlError(f"findings.yaml: {table} has no published {column} for {row}")
        return figure(float(cells.published.iloc[0]), cells.metric.iloc[0], cells.published.iloc[0])

    def verdict(self, claim: str) -> str:
        """To follow "the claim": "holds", "fails", "is undecided"."""
        tests = self.tests()
        require(claim, [*tests.claim], "claim in findings.yaml")
        word = plain(whole := tests.claim_verdict[tests.claim == claim].iloc[0])
        if word == "not run":
            raise NotMeasured
        if word in ("holds", "fails"):
            return f"**{word}**" + " (with one seed)" * whole.endswith(ONE_SEED)
        return f"is **{word}**"

    def claims(self, source: str) -> str:
        """The tally of the claims whose source, up to its first comma, is this."""
        tests = self.tests()
        return tally(tests[tests.source.str.partition(",")[0] == source])

    def frames(self, run: str) -> str:
        return f"{self._record(run)['training']['frames']:,}"

    def tested(self, run: str) -> str:
        return f"{self._record(run)['images']:,}"

    def shown(self, run: str) -> str:
        """How many images its training took, repeats included."""
        phases = [*(record := self._record(run))["earlier_phases"], record["settings"]]
        return f"{sum(phase['steps'] * phase['batch'] for phase in phases):,}"

    def minutes(self, run: str) -> int:
        """Of training, in its last phase."""
        return round(self._record(run)["training"]["seconds"] / 60)

    def setting(self, run: str, key: str) -> Any:
        if key not in (settings := self._record(run)["settings"]):
            raise NotMeasured
        return settings[key]
