"""The files in papers/: table layouts, published figures and claims."""

from collections.abc import Iterator
from typing import Annotated, Literal, NamedTuple

from pydantic import Field, RootModel

from dnl_lib import DnlError
from dnl_lib.config import Name, require, validate
from dnl_lib.evaluation.scores import PROTOCOLS
from dnl_lib.files import read_yaml
from dnl_lib.project import Project
from dnl_lib.settings import Strict

Label = Annotated[str, Field(pattern=r"^[^=+\-@\s].*$")]  # a spreadsheet would run such a cell
Metric = Annotated[str, Field(pattern=r"^\w+\.\w+$")]
SIMULATED = {"simulated_with_faults": 0.25, "simulated_without_faults": 0.0}
SERVERS = ("server2011", "server2012")
SHARES = (
    "pixel_accuracy",
    "class_accuracy",
    "weighted_iou",
    "mean_iou",
    "within_11_25",
    "within_22_5",
    "within_30",
    "edge_f1",
)
HIGHER_IS_BETTER = (*SHARES, "delta1", "delta2", "delta3")
PERCENTAGES = (*SHARES, "wkdr", "wkdr_equal", "wkdr_unequal")
ANGLES = ("mean_angle", "median_angle", "median_angle_per_image", "hhd", "hkd")
ERRORS = ("abs_rel", "sqr_rel", "rmse", "rmse_per_image", "rmse_log", "scale_invariant", "ls_rmse")


def table_factor(key: str) -> int:
    """What takes a metric to the units that the papers print."""
    return 100 if key in PERCENTAGES else 1


class Row(Strict):
    run: str | list[str]
    protocol: str | None = None


class Table(Strict):
    title: Label
    notebook: Name
    columns: dict[Label, Metric]
    rows: dict[Label, str | Row]
    differences: tuple[str, ...] = ()


class Test(NamedTuple):
    run: str
    relation: Literal["beats", "matches", "keeps"]
    other: str  # perhaps `run:protocol`
    metric: Metric
    margin: float = 0


class Claim(Strict):
    source: Label
    table: str
    tests: list[Test]


class Cell(NamedTuple):
    table: str
    row: str
    column: str
    run: str  # "" where a row is published only
    protocol: str
    key: str
    published: str


class Definitions:
    """All three files, checked against the project's runs."""

    def __init__(self, project: Project) -> None:
        self.project, folder = project, project.root / "papers"
        self.tables = validate(
            RootModel[dict[Name, Table]], read_yaml(folder / "tables.yaml"), "tables.yaml"
        ).root
        self.published = validate(
            RootModel[dict[Name, dict[Label, str]]],
            read_yaml(folder / "published.yaml"),
            "published.yaml",
        ).root
        claims = validate(
            RootModel[dict[Label, Claim]], read_yaml(folder / "claims.yaml"), "claims.yaml"
        ).root
        for claim in claims.values():
            require(claim.table, self.tables, "table in claims.yaml")
        for key in project.profile.entered:
            known = [f"{run}/{server}" for run in project.runs for server in SERVERS]
            require(key, known, "key in entered")
        self.cells = [cell for name in self.tables for cell in self._cells(name)]
        self.claims = {
            text: claim.model_copy(update={"tests": [self._test(test) for test in claim.tests]})
            for text, claim in claims.items()
        }

    def _run(self, template: str, protocol: str = "") -> str:
        name = template.replace("{probe}", self.project.profile.probe_trunk).replace(
            "{protocol}", protocol
        )
        require(name.split(":")[0], [*self.project.runs, *SIMULATED], "run in papers/")
        return name

    def _metric(self, metric: str) -> tuple[str, str]:
        protocol, key = metric.split(".")
        require(protocol, [*PROTOCOLS, *SERVERS, "annotations"], "protocol in papers/")
        require(key, HIGHER_IS_BETTER + PERCENTAGES + ANGLES + ERRORS, "metric in papers/")
        return protocol, key

    def _test(self, test: Test) -> Test:
        self._metric(test.metric)
        return test._replace(run=self._run(test.run), other=self._run(test.other))

    def _cells(self, name: str) -> Iterator[Cell]:
        table, published = self.tables[name], self.published.get(name, {})
        for label in [*(row for row in published if row not in table.rows), *table.rows]:
            row = table.rows.get(label, "")
            row = row if isinstance(row, Row) else Row(run=row)
            runs = [row.run] * len(table.columns) if isinstance(row.run, str) else row.run
            if len(runs) != len(table.columns):
                raise DnlError(f"tables.yaml: row {label} of {name} needs one run for each column")
            figures = iter(published.get(label, "").split())
            for (column, metric), run in zip(table.columns.items(), runs):
                protocol, key = self._metric(metric)
                figure = next(figures, "-").strip("-")
                if run or figure:
                    run = run and self._run(run, protocol)
                    yield Cell(name, label, column, run, row.protocol or protocol, key, figure)
