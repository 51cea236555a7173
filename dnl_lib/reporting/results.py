"""A profile's results, worked out afresh from its score records, params.yaml and papers/."""

import re
from collections.abc import Callable, Collection
from functools import cache, cached_property
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from dnl_lib import annotations
from dnl_lib.experiment.project import Project
from dnl_lib.experiment.scores import load_statistics
from dnl_lib.reporting import verdicts
from dnl_lib.reporting.claims import Judge, overall
from dnl_lib.reporting.definitions import SERVERS, SIMULATED, Cell, Definitions, table_factor
from dnl_lib.reporting.findings import Findings
from dnl_lib.reporting.formats import Text, escape
from dnl_lib.reporting.records import Records
from dnl_lib.reporting.references import NO_REFERENCE
from dnl_lib.reporting.tables import markdown_table, sentences

GENERATED = "**These figures describe generated rooms, and say nothing about the papers.**"
CELLS = "table row column measured low high published comparable run metric note stale"
GAPS = "table row minus column metric difference low high stale"
TESTS = "claim source table claim_verdict run relation other metric margin"
TESTS += " gain low high seed_spread verdict stale"
RUNS = "run dataset data frames steps batch seconds hardware commit departures stale"


def _noted(facts: list[str]) -> dict[str, Any]:
    return {"facts": facts, "note": re.sub(r"\\(.)", r"\1", sentences(facts))}


class Results:
    """It needs no data set and no weights."""

    def __init__(self, profile: str | Project) -> None:
        self.project = Project(profile) if isinstance(profile, str) else profile
        self.definitions, self.records = Definitions(self.project), Records(self.project)
        self.tables, self.judge = self.definitions.tables, Judge(self.records)
        self.tests = cache(self._tests)

    @cached_property
    def cells(self) -> pd.DataFrame:
        blank = {"comparable": False, "stale": "", "facts": ()}
        rows = [
            c._asdict() | blank | {"metric": c.key} | self._cell(c) for c in self.definitions.cells
        ]
        return pd.DataFrame(rows, columns=[*CELLS.split(), "facts"])

    def _cell(self, cell: Cell) -> dict[str, Any]:
        if not cell.run:
            return {"note": "published figure only"}
        if cell.run in SIMULATED:
            return self._simulated(cell)
        entry = f"{cell.run}/{cell.protocol}"
        if (score := self.project.profile.entered.get(entry)) is not None:
            return {"measured": score} | _noted(["The VOC server's score, as entered"])
        record = self.records.measuring(cell.run, cell.protocol)
        if not (estimate := self.judge.estimate(cell.run, cell.protocol, cell.key)):
            needs = dict.fromkeys(SERVERS, "the VOC server's score, entered in params.yaml")
            needs["ladicky"] = "Ladický's normal maps"
            why = f"needs {needs.get(cell.protocol, f'{cell.protocol} scores')}"
            if cell.run not in self.records:
                why = self.project.runs[cell.run].off or "no scores yet"
            return {"note": f"not run: {why}"}
        numbers = (n and round(n * table_factor(cell.key), 5) for n in estimate)
        references, seeds = self.definitions.references, len(self.judge.seeds_of(cell.run))
        reasons = references.why_not_comparable(record, cell.reference, cell.protocol)
        facts = self.records.budget(record) + [f"The mean of {seeds} seeds"] * (seeds > 1)
        facts += ["Too few scenes for intervals or verdicts"] * (estimate.low is None)
        found = {"comparable": not reasons, "stale": record["stale"]} | _noted(facts + reasons)
        return dict(zip(("measured", "low", "high"), numbers)) | found

    def _simulated(self, cell: Cell) -> dict[str, Any]:
        if not self.project.profile.generated:
            return {
                "run": "",
                "note": "not run: needs the repeated annotations, which are not public",
            }
        clicks, sensor = annotations.simulate(faults=SIMULATED[cell.run])
        hhd, hkd = (
            annotations.human_human_disagreement(clicks),
            annotations.human_kinect_disagreement(clicks, sensor),
        )
        value = round(hhd if cell.key == "hhd" else hkd, 3)
        return {"measured": value} | _noted(["From generated annotations, so not comparable"])

    def _tests(self, *tables: str) -> pd.DataFrame:
        """Each comparison of the claims that go with these tables, or of all."""
        rows = []
        for text, claim in self.definitions.claims.items():
            if claim.table in (tables or self.tables):
                tests = [self.judge.judge(test) for test in claim.tests]
                whole = {
                    "claim": text,
                    "claim_verdict": overall([test["verdict"] for test in tests]),
                }
                rows += [
                    test | whole | {"source": claim.source, "table": claim.table} for test in tests
                ]
        return pd.DataFrame(rows, columns=TESTS.split())

    def gaps(self, *tables: str) -> pd.DataFrame:
        """Paired differences between the rows that a table lists under `differences`."""
        cells, rows = {cell[:3]: cell for cell in self.definitions.cells}, []
        for name in tables or self.tables:
            for minus, row in (
                p for group in self.tables[name].compared for p in combinations(group, 2)
            ):
                for column in self.tables[name].columns:
                    first, second = cells[name, row, column], cells[name, minus, column]
                    if gap := self.judge.difference(
                        first.run, second.run, f"{first.protocol}.{first.key}"
                    ):
                        stale = (
                            self.records[first.run]["stale"] or self.records[second.run]["stale"]
                        )
                        rows.append((name, row, minus, column, first.key, *gap, stale))
        return pd.DataFrame(rows, columns=GAPS.split())

    @cached_property
    def runs(self) -> pd.DataFrame:
        rows, references = [], self.definitions.references
        for name, record in self.records.items():
            cited = {cell.reference for cell in self.definitions.cells if cell.run == name} | {name}
            departures = [
                references.departures(record, r).values()
                for r in sorted(cited & references.runs.keys())
            ]
            row = record["settings"] | record["training"] | {"run": name, "stale": record["stale"]}
            row["data"] = "; ".join(sorted({copy["origin"] for copy in record["data"].values()}))
            row["departures"] = "; ".join(
                dict.fromkeys(text for each in departures for text in each)
            )
            rows.append(row | {"seconds": round(row["seconds"])})
        return pd.DataFrame(rows, columns=RUNS.split())

    def table(self, name: str) -> Text:
        """Ours, with 95% intervals, beside the published figures."""
        warning = f"{GENERATED}\n\n" if self.project.profile.generated else ""
        title = escape(f"{name}. {self.tables[name].title}")
        ours = self.cells.measured[self.cells.table == name].notna().any()
        whose = "Ours are bold, and the rest published." if ours else "Published figures only."
        return Text(f"**{title}.** {whose}\n\n{warning}{self.bare_table(name)}")

    def bare_table(self, name: str, said: Collection[str] = ()) -> str:
        return markdown_table(self.cells[self.cells.table == name], [*said, NO_REFERENCE])

    def differences(self, name: str) -> Text:
        return verdicts.differences(self.gaps(name), name)

    def verdicts(self, link: Callable[[str, str], str] | None = None) -> Text:
        """Each links to its table's notebook, unless `link` gives another address."""

        def to_notebook(table: str, claim: str) -> str:
            return f"{self.tables[table].notebook}.ipynb" + "#The-evidence" * bool(claim)

        return verdicts.verdicts(self.tests(), link or to_notebook)

    def evidence(self, *tables: str) -> Text:
        return verdicts.evidence(self.tests(*tables), self.name)

    def findings(self, topic: str) -> Text:
        """What papers/findings.yaml says of a table or another topic, so far as it was measured."""
        if self.project.profile.generated:
            return Text("")
        text = self.definitions.findings.get(topic, "")
        return Text(Findings(self.cells, self.tests, self.judge).write(text))

    def summary(self) -> Text:
        stale = sum(bool(record["stale"]) for record in self.records.values())
        warning = (
            f"**{stale} of {len(self.records)} runs were scored with older code or settings.**"
        )
        text = GENERATED if self.project.profile.generated else self.findings("summary")
        return Text(text + f"\n\n{warning}" * bool(stale))

    def name(self, run: str) -> str:
        """What papers/names.yaml calls a run."""
        matches = ((re.fullmatch(key, run), text) for key, text in self.definitions.names.items())
        return next((match.expand(text) for match, text in matches if match), run)

    def scores(self, run: str) -> dict[str, Any]:
        """Protocol → metric → value, low, high. Empty if the run has no scores."""
        return self.records.get(run, {}).get("scores", {})

    def label(self, run: str) -> str:
        """A run's name, and whether its scores are outdated."""
        stale = self.records.get(run, {}).get("stale")
        return self.name(run) + f" ({stale})" * bool(stale)

    def total(self, run: str, protocol: str, key: str) -> np.ndarray:
        """One per-image statistic, such as the confusion matrix, summed over the test images."""
        return load_statistics(self.project.archive.published(run))[0][protocol][key].sum(0)
