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

RESULTS = "table row column measured low high published comparable run metric note"
DIFFERENCES = "table row minus column metric difference low high"
TESTS = "run relation other metric margin gain low high seed_spread verdict"
CLAIMS = f"claim source table claim_verdict {TESTS}"
RUNS = "run dataset data frames steps batch seconds hardware commit departures"


def collect(project: Project) -> None:
    """Needs no data set and no weights: only params.yaml, papers/ and the score files."""
    definitions, records = Definitions(project), Records(project)
    judge, folder = Judge(records), project.reports
    results = pd.DataFrame(
        [_result(cell, records) for cell in definitions.cells], columns=RESULTS.split()
    )
    _write(folder / "results.csv", results)
    differences = pd.DataFrame(_differences(definitions, judge), columns=DIFFERENCES.split())
    _write(folder / "differences.csv", differences)
    claims = pd.DataFrame(_claims(definitions, judge), columns=CLAIMS.split())
    _write(folder / "claims.csv", claims)

    # Each notebook's DVC stage depends on its own folder of these files.
    shutil.rmtree(folder / "tables", ignore_errors=True)
    (folder / "tables").mkdir()
    for name, table in definitions.tables.items():
        cells, own = results[results.table == name], folder / "tables" / table.notebook
        _write(own / f"{name}.csv", cells)
        write_text(own / f"{name}.tex", latex_table(cells, f"{name}. {table.title}"))
        if len(evidence := claims[claims.table == name]):
            _write(own / f"{name}_claims.csv", evidence)

    scored = {name: record for name in project.runs if (record := records.lookup(name)[0])}
    _write(
        folder / "runs.csv",
        pd.DataFrame([_run(name, records) for name in scored], columns=RUNS.split()),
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


def _claims(definitions: Definitions, judge: Judge) -> list[dict[str, Any]]:
    rows = []
    for text, claim in definitions.claims.items():
        tests = [judge.judge(test) for test in claim.tests]
        whole = {"claim": text, "claim_verdict": overall([test["verdict"] for test in tests])}
        rows += [test | whole | {"source": claim.source, "table": claim.table} for test in tests]
    return rows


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
