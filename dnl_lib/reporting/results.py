"""A profile's collected results, as notebooks and the report read them."""

from typing import Any

import numpy as np
import pandas as pd

from dnl_lib import DnlError
from dnl_lib.evaluation.scores import load_scores, load_statistics
from dnl_lib.project import Project
from dnl_lib.reporting.definitions import Definitions
from dnl_lib.reporting.formats import escape, markdown, markdown_table, number, with_interval

GENERATED = "**These figures describe generated rooms, and say nothing about the papers.**"


class Text(str):
    """Markdown that a notebook renders."""

    def _repr_markdown_(self) -> str:
        return str(self)


class Results:
    def __init__(self, profile: str) -> None:
        self.project = Project(profile)
        self.tables = Definitions(self.project).tables
        self.cells = self._read("results", ["row", "column", "published", "run", "note"])
        self.runs = self._read("runs", ["run", "commit", "departures"])
        self.tests = self._read("claims", [])

    def _read(self, name: str, texts: list[str]) -> pd.DataFrame:
        path = self.project.reports / f"{name}.csv"
        if not path.exists():
            raise DnlError(f"{path} is missing. Run `make repro PROFILE={self.project.name}`.")
        return pd.read_csv(path, dtype=dict.fromkeys(texts, str)).fillna(dict.fromkeys(texts, ""))

    def table(self, name: str) -> Text:
        """Ours, with 95% intervals, beside the published figures."""
        warning = f"{GENERATED}\n\n" if self.project.profile.generated else ""
        cells = self.cells[self.cells.table == name]
        return Text(
            f"### {name}. {escape(self.tables[name].title)}\n\n{warning}{markdown_table(cells)}"
        )

    def differences(self, name: str) -> Text:
        """Paired differences between a table's rows, with 95% intervals."""
        gaps = self._read("differences", []).query("table == @name")
        if gaps.empty:
            return Text(f"{name} has no paired differences: its rows were not run.")
        lines = [
            [
                f"{row} − {minus}",
                *(
                    with_interval(g["difference"], g["low"], g["high"], g["metric"], "+")
                    for g in group.to_dict("records")
                ),
            ]
            for (row, minus), group in gaps.groupby(["row", "minus"], sort=False)
        ]
        return Text(markdown([[f"{name}, paired difference", *gaps.column.unique()], *lines]))

    def verdicts(self) -> Text:
        claims = self.tests.drop_duplicates("claim")[["claim", "source", "claim_verdict"]]
        return Text(markdown([["Claim", "Source", "Verdict"], *claims.to_numpy().tolist()]))

    def evidence(self, *tables: str) -> Text:
        """The comparisons behind the claims that go with these tables, or behind all."""
        lines, shown = (
            [["Claim", "Comparison", "Metric", "Gain (95%)", "Seed spread", "Verdict"]],
            "",
        )
        for test in self.tests[self.tests.table.isin(tables or self.tables)].to_dict("records"):
            key, scored = test["metric"].split(".")[1], pd.notna(test["gain"])
            relation = {
                "beats": "beats",
                "matches": "is within {:g} of",
                "keeps": "loses at most {:g} to",
            }[test["relation"]]
            lines.append(
                [
                    "" if test["claim"] == shown else test["claim"],
                    f"{test['run']} {relation.format(test['margin'])} {test['other']}",
                    key.replace("_", " "),
                    with_interval(test["gain"], test["low"], test["high"], key, "+")
                    if scored
                    else "–",
                    number(test["seed_spread"], key) if pd.notna(test["seed_spread"]) else "–",
                    test["verdict"],
                ]
            )
            shown = test["claim"]
        return Text(markdown(lines))

    def has(self, run: str) -> bool:
        return run in set(self.runs.run)

    def scores(self, run: str) -> dict[str, Any]:
        """Protocol → metric → value, low, high. Empty if the run has no current scores."""
        return load_scores(self.project.scores_path(run))["scores"] if self.has(run) else {}

    def total(self, run: str, protocol: str, key: str) -> np.ndarray:
        """One per-image statistic, such as the confusion matrix, summed over the test images."""
        return load_statistics(self.project.scores_path(run))[0][protocol][key].sum(0)
