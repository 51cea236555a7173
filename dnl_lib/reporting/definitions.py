"""The files in papers/: table layouts, published figures, claims, names and findings."""

import re
from collections.abc import Iterator
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import Field, RootModel

from dnl_lib.datasets import about
from dnl_lib.errors import DnlError, enforce, require, within
from dnl_lib.experiment.params import Name
from dnl_lib.experiment.project import Project
from dnl_lib.files import read_yaml
from dnl_lib.reporting.references import References
from dnl_lib.settings import Strict, validate

Label = Annotated[str, Field(pattern=r"^[^=+\-@\s].*$")]  # a spreadsheet would run such a cell
Metric = Annotated[str, Field(pattern=r"^\w+\.\w+$")]
SIMULATED = {"simulated_with_faults": 0.25, "simulated_without_faults": 0.0}
SERVERS = ("server2011", "server2012")
DELTAS, WITHIN = ("delta1", "delta2", "delta3"), ("within_11_25", "within_22_5", "within_30")
ERRORS = ("abs_rel", "sqr_rel", "rmse", "rmse_per_image", "rmse_log", "scale_invariant", "ls_rmse")
ANGLES = ("mean_angle", "median_angle", "median_angle_per_image", "hhd", "hkd")
ACCURACIES = ("pixel_accuracy", "class_accuracy", "weighted_iou", "mean_iou")
WKDR = ("wkdr", "wkdr_equal", "wkdr_unequal")
HIGHER_IS_BETTER = (*ACCURACIES, *WITHIN, "edge_f1", *DELTAS)
PERCENTAGES = (*ACCURACIES, *WITHIN, "edge_f1", *WKDR)
PROTOCOLS = {  # by pattern: the task that a run needs for it, and its metrics
    "normals_from_depth": ("depth", (*ANGLES[:3], *WITHIN)),
    r"(\w+_)?normals|ladicky": ("normals", (*ANGLES[:3], *WITHIN)),
    r"(\w+_)?(depth|relative)": ("depth", (*DELTAS, *ERRORS, "edge_f1")),
    "ordinal": ("depth", WKDR),
    r"(training_)?labels\d+|server201[12]": ("labels", ACCURACIES),
    "annotations": ("", ANGLES[3:]),
}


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
    differences: tuple[str, ...] | tuple[tuple[str, ...], ...] = ()  # rows, or groups of rows

    @property
    def compared(self) -> list[tuple[str, ...]]:
        groups = [group for group in self.differences if isinstance(group, tuple)]
        return groups or [tuple(map(str, self.differences))]


class Test(NamedTuple):
    run: str
    relation: Literal["beats", "matches", "keeps"]
    other: str  # perhaps `run:protocol`
    metric: Metric
    margin: float = 0


class Claim(Strict):
    source: Label
    table: str
    tests: Annotated[list[Test], Field(min_length=1)]


class Cell(NamedTuple):
    table: str
    row: str
    column: str
    run: str  # "" where a row is published only
    protocol: str
    key: str
    published: str
    reference: str  # the method behind the published figure, if we have a run beside it


class Definitions:
    """All the files, checked against each other and against the project's runs."""

    def __init__(self, project: Project) -> None:
        self.project, self.references = project, References(project)
        self.tables: dict[str, Table] = self._read("tables", dict[Name, Table])
        self.published: dict[str, dict[str, str]] = self._read(
            "published", dict[Name, dict[Label, str]]
        )
        self.claims: dict[str, Claim] = self._read("claims", dict[Label, Claim])
        self.names: dict[re.Pattern[str], str] = self._read(
            "names", dict[re.Pattern[str], Label], optional=True
        )
        self.findings: dict[str, str] = self._read("findings", dict[str, str], optional=True)
        for name in (*self.published, *self.references.cells):
            require(name, self.tables, "table in papers/")
        for key in project.profile.entered:
            require(key, [f"{run}/{s}" for run in project.runs for s in SERVERS], "key in entered")
        self.cells = [cell for name in self.tables for cell in self._cells(name)]
        for text, claim in self.claims.items():
            with within(f"claims.yaml: {text}"):
                require(claim.table, self.tables, "table")
                claim.tests[:] = map(self._test, claim.tests)

    def _read(self, name: str, shape: Any, optional: bool = False) -> Any:
        path = self.project.root / "papers" / f"{name}.yaml"
        values = {} if optional and not path.exists() else read_yaml(path)
        with within(f"{name}.yaml"):
            return validate(RootModel[shape], values).root

    def _run(self, name: str, protocol: str, key: str) -> str:
        """The run's name, once it is known that it can have such a score."""
        require(name, [*self.project.runs, *SIMULATED], "run")
        patterns = [pattern for pattern in PROTOCOLS if re.fullmatch(pattern, protocol)]
        require(protocol, [protocol] if patterns else PROTOCOLS, "protocol")
        task, keys = PROTOCOLS[patterns[0]]
        require(key, keys, f"metric of {protocol}")
        if run := self.project.runs.get(name):
            counts = len(run.recipe.spec.class_names), *about(run.data.dataset).groupings
            classes = protocol.partition("labels")[2]
            if task not in run.recipe.spec.tasks or (classes and int(classes) not in counts):
                raise DnlError(f"{name} can have no {protocol} scores")
        return name

    def _test(self, test: Test) -> Test:
        (protocol, key), (other, colon, its_protocol) = (
            test.metric.split("."),
            test.other.partition(":"),
        )
        run = self._run(test.run, protocol, key)
        other = self._run(other, its_protocol or protocol, key) + colon + its_protocol
        needed = test.margin == 0 if test.relation == "beats" else test.margin > 0
        enforce(
            {
                f"{run} is compared with itself": run != other,
                "`matches` and `keeps` need a margin above 0, and `beats` has none": needed,
            }
        )
        return test._replace(run=run, other=other)

    def _cells(self, name: str) -> Iterator[Cell]:
        table, published = self.tables[name], self.published.get(name, {})
        cited, count = self.references.cells.get(name, {}), len(table.columns)
        for label in (label for group in table.compared for label in group):
            require(label, table.rows, f"row in the differences of {name}")
        for label in cited:
            require(
                label,
                published.keys() & table.rows.keys(),
                f"published row of {name}, for references.yaml",
            )
        for label in [*(row for row in published if row not in table.rows), *table.rows]:
            row = row if isinstance(row := table.rows.get(label, ""), Row) else Row(run=row)
            runs, methods = (
                [x] * count if isinstance(x, str) else x for x in (row.run, cited.get(label, ""))
            )
            figures = published.get(label, "- " * count).split()
            with within(f"papers/, row {label} of {name}"):
                enforce(
                    {
                        f"tables.yaml needs one run, or {count}": len(runs) == count,
                        f"references.yaml needs one method, or {count}": len(methods) == count,
                        f"published.yaml has {len(figures)} figures for {count} columns": len(
                            figures
                        )
                        == count,
                        "published.yaml needs a number or - in each column": all(
                            re.fullmatch(r"-|\d+(\.\d+)?", f) for f in figures
                        ),
                    }
                )
                for (column, metric), run, method, figure in zip(
                    table.columns.items(), runs, methods, figures
                ):
                    (protocol, key), figure = metric.split("."), figure.strip("-")
                    method = method.replace("{protocol}", protocol) * bool(run and figure)
                    if figure and run and run not in SIMULATED:
                        require(method, self.references.runs, "method in references.yaml")
                    if run or figure:
                        run = run and self._run(
                            run.replace("{protocol}", protocol), row.protocol or protocol, key
                        )
                        yield Cell(
                            name, label, column, run, row.protocol or protocol, key, figure, method
                        )
