"""A profile's results, worked out afresh from its score records, params.yaml and papers/."""

from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from dnl_lib import annotations
from dnl_lib.experiment.project import Project
from dnl_lib.experiment.scores import load_statistics
from dnl_lib.reporting import formats
from dnl_lib.reporting.claims import Judge, overall
from dnl_lib.reporting.definitions import SERVERS, SIMULATED, Cell, Definitions, table_factor
from dnl_lib.reporting.formats import Text
from dnl_lib.reporting.records import Records

GENERATED = "**These figures describe generated rooms, and say nothing about the papers.**"
CELLS = "table row column measured low high published comparable run metric note stale"
GAPS = "table row minus column metric difference low high stale"
TESTS = "claim source table claim_verdict run relation other metric margin"
TESTS += " gain low high seed_spread verdict stale"
RUNS = "run dataset data frames steps batch seconds hardware commit departures stale"


class Results:
    """It needs no data set and no weights."""

    def __init__(self, profile: str | Project) -> None:
        self.project = Project(profile) if isinstance(profile, str) else profile
        self.definitions, self.records = Definitions(self.project), Records(self.project)
        self.tables, self.judge = self.definitions.tables, Judge(self.records)

    @cached_property
    def cells(self) -> pd.DataFrame:
        blank = {"comparable": False, "stale": ""}
        rows = [
            c._asdict() | blank | {"metric": c.key} | self._cell(c) for c in self.definitions.cells
        ]
        return pd.DataFrame(rows, columns=CELLS.split())

    def _cell(self, cell: Cell) -> dict[str, Any]:
        if not cell.run:
            return {"note": "published figure only"}
        if cell.run in SIMULATED:
            return self._simulated(cell)
        entry = f"{cell.run}/{cell.protocol}"
        if (score := self.project.profile.entered.get(entry)) is not None:
            return {"measured": score, "note": "the VOC server's score, as entered"}
        record = self.records.measuring(cell.run, cell.protocol)
        if cell.key not in record.get("scores", {}).get(cell.protocol, {}):
            needs = dict.fromkeys(SERVERS, f"the VOC server's score under `entered` as {entry}")
            needs["ladicky"] = "Ladický's normal maps"
            why = f"needs {needs.get(cell.protocol, f'{cell.protocol} scores')}"
            if cell.run not in self.records:
                why = self.project.runs[cell.run].off or "no scores yet"
            return {"note": f"not run: {why}"}
        numbers = (
            n and round(n * table_factor(cell.key), 5)
            for n in record["scores"][cell.protocol][cell.key]
        )
        reasons = self.definitions.references.why_not_comparable(
            record, cell.reference, cell.protocol
        )
        note = self.records.budget(record) + f". Not comparable: {'; '.join(reasons)}" * bool(
            reasons
        )
        note += ". Too few scenes for intervals" * (
            None in record["scores"][cell.protocol][cell.key]
        )
        found = {"comparable": not reasons, "note": note, "stale": record["stale"]}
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
        return {"measured": value, "note": "generated: simulated annotations. Not comparable"}

    def tests(self, *tables: str) -> pd.DataFrame:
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
            for minus, row in combinations(self.tables[name].differences, 2):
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
        table = formats.markdown_table(self.cells[self.cells.table == name])
        return Text(f"### {name}. {formats.escape(self.tables[name].title)}\n\n{warning}{table}")

    def differences(self, name: str) -> Text:
        return formats.differences(self.gaps(name), name)

    def verdicts(self) -> Text:
        return formats.verdicts(self.tests())

    def evidence(self, *tables: str) -> Text:
        return formats.evidence(self.tests(*tables))

    def scores(self, run: str) -> dict[str, Any]:
        """Protocol → metric → value, low, high. Empty if the run has no scores."""
        return self.records.get(run, {}).get("scores", {})

    def label(self, run: str) -> str:
        """A run's name, and whether its scores are outdated."""
        return f"{run} ({stale})" if (stale := self.records.get(run, {}).get("stale")) else run

    def total(self, run: str, protocol: str, key: str) -> np.ndarray:
        """One per-image statistic, such as the confusion matrix, summed over the test images."""
        return load_statistics(self.project.archive.published(run))[0][protocol][key].sum(0)
