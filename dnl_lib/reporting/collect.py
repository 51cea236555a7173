"""Gather the runs' scores into results.csv, a file per table, and the claims."""

import shutil
from itertools import combinations
from pathlib import Path
from typing import Any

import pandas as pd

from dnl_lib import annotations
from dnl_lib.files import write_json, write_text
from dnl_lib.jobs import pack_scores
from dnl_lib.project import Project
from dnl_lib.reporting.claims import Judge, overall
from dnl_lib.reporting.definitions import SERVERS, SIMULATED, Cell, Definitions, table_factor
from dnl_lib.reporting.formats import latex_table
from dnl_lib.reporting.records import Records

RESULTS = [
    "table",
    "row",
    "column",
    "measured",
    "low",
    "high",
    "published",
    "comparable",
    "run",
    "metric",
    "note",
]
DIFFERENCES = ["table", "row", "minus", "column", "metric", "difference", "low", "high"]
CLAIMS = [
    "claim",
    "source",
    "claim_verdict",
    "run",
    "relation",
    "other",
    "metric",
    "margin",
    "gain",
    "low",
    "high",
    "seed_spread",
    "verdict",
]
RUNS = [
    "run",
    "dataset",
    "data",
    "frames",
    "steps",
    "batch",
    "seconds",
    "hardware",
    "commit",
    "departures",
]


def collect(project: Project) -> None:
    """Needs no data set and no weights: only params.yaml, papers/ and the score files."""
    definitions, records = Definitions(project), Records(project)
    judge, folder = Judge(records), project.reports
    results = pd.DataFrame([_result(cell, records) for cell in definitions.cells], columns=RESULTS)
    _write(folder / "results.csv", results)
    shutil.rmtree(folder / "tables", ignore_errors=True)  # a table may have been renamed
    (folder / "tables").mkdir()
    for name, table in definitions.tables.items():
        cells, path = results[results.table == name], folder / "tables" / table.notebook / name
        _write(path.with_suffix(".csv"), cells)
        write_text(path.with_suffix(".tex"), latex_table(cells, f"{name}. {table.title}"))
    _write(
        folder / "differences.csv",
        pd.DataFrame(_differences(definitions, judge), columns=DIFFERENCES),
    )

    claims = []
    for text, claim in definitions.claims.items():
        tests = [judge.judge(test) for test in claim.tests]
        whole = overall([test["verdict"] for test in tests])
        claims += [
            test | {"claim": text, "source": claim.source, "claim_verdict": whole} for test in tests
        ]
    _write(folder / "claims.csv", pd.DataFrame(claims, columns=CLAIMS))

    scored = {name: record for name in project.runs if (record := records.lookup(name)[0])}
    _write(
        folder / "runs.csv", pd.DataFrame([_run(name, records) for name in scored], columns=RUNS)
    )
    metrics = {
        name: {
            protocol: {key: v[0] for key, v in scores.items()}
            for protocol, scores in record["scores"].items()
        }
        for name, record in scored.items()
    }
    write_json(project.data / "metrics.json", metrics)
    pack_scores(project)


def _write(path: Path, frame: pd.DataFrame) -> None:
    write_text(path, frame.to_csv(index=False, lineterminator="\n"))


def _result(cell: Cell, records: Records) -> dict[str, Any]:
    described = cell._asdict() | {"metric": cell.key, "comparable": False}
    if not cell.run:
        return described | {"note": "published figure only"}
    if cell.run in SIMULATED:
        return described | _simulated(cell, records.project)
    record, why = records.lookup(cell.run)
    if not record:
        return described | {"note": why}
    if cell.protocol in SERVERS:
        key = f"{cell.run}/{cell.protocol}"
        if (score := records.project.profile.entered.get(key)) is None:
            return described | {
                "note": f"not run: needs the VOC server's score under `entered` as {key}"
            }
        return described | {"measured": score, "note": "the VOC server's score, as entered"}
    if cell.key not in record["scores"].get(cell.protocol, {}):
        need = "Ladický's normal maps" if cell.protocol == "ladicky" else f"{cell.protocol} scores"
        return described | {"note": f"not run: needs {need}"}
    numbers = (
        round(n * table_factor(cell.key), 5) for n in record["scores"][cell.protocol][cell.key]
    )
    reasons = records.why_not_comparable(cell.run, cell.protocol)
    note = records.budget(cell.run) + (f". Not comparable: {'; '.join(reasons)}" if reasons else "")
    return (
        described
        | dict(zip(("measured", "low", "high"), numbers))
        | {"comparable": not reasons, "note": note}
    )


def _simulated(cell: Cell, project: Project) -> dict[str, Any]:
    if not project.profile.generated:
        return {"run": "", "note": "not run: needs the repeated annotations, which are not public"}
    clicks, sensor = annotations.simulate(faults=SIMULATED[cell.run])
    values = {
        "hhd": annotations.human_human_disagreement(clicks),
        "hkd": annotations.human_kinect_disagreement(clicks, sensor),
    }
    return {
        "measured": round(values[cell.key], 3),
        "note": "generated: simulated annotations. Not comparable",
    }


def _differences(definitions: Definitions, judge: Judge) -> list[tuple[Any, ...]]:
    cells = {(cell.table, cell.row, cell.column): cell for cell in definitions.cells}
    rows = []
    for name, table in definitions.tables.items():
        for minus, row in combinations(table.differences, 2):
            for column in table.columns:
                first, second = cells[name, row, column], cells[name, minus, column]
                if gap := judge.difference(first.run, second.run, f"{first.protocol}.{first.key}"):
                    rows.append((name, row, minus, column, first.key, *gap))
    return rows


def _run(name: str, records: Records) -> dict[str, Any]:
    record, _ = records.lookup(name)
    return (
        record["settings"]
        | record["training"]
        | {
            "run": name,
            "data": "; ".join(sorted({data["origin"] for data in record["data"].values()})),
            "seconds": round(record["training"]["seconds"]),
            "departures": "; ".join(records.departures(name).values()),
        }
    )
