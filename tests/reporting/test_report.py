import re
import shutil
from zipfile import ZipFile

import pandas as pd
import pytest

from dnl_lib import DnlError
from dnl_lib.jobs import merge_scores, pack_scores, run_job
from dnl_lib.project import Project
from dnl_lib.reporting import claims
from dnl_lib.reporting.claims import FAILS, HOLDS, NOT_RUN, UNDECIDED, Gap
from dnl_lib.reporting.collect import collect
from dnl_lib.reporting.definitions import Definitions
from dnl_lib.reporting.records import Records
from dnl_lib.reporting.report import write_report

RUNS = {
    "good_run": {"steps": 60},
    "reseeded": {"steps": 60, "seed": 1},
    "poor": {"steps": 1, "rate": 1e-9},
    "off": {"trunk": "alexnet", "frame": [64, 64], "crop": [64, 64]},
}
PROFILE = {"trunks": {"vgg": True}}
TABLES = """
E6:
  title: 50% <b>more</b>
  notebook: n
  differences: [Poor, "A_1 <script>$x$ & | y"]
  columns: {Angle: normals.mean_angle, Share: normals.within_30}
  rows: {"A_1 <script>$x$ & | y": good_run, Poor: poor, Absent: "off"}
"""
CLAIMS = """
Training helps: {source: s, table: E6, tests: [[good_run, beats, poor, normals.mean_angle]]}
Training hurts: {source: s, table: E6, tests: [[poor, beats, good_run, normals.within_30]]}
Seeds matter: {source: s, table: E6, tests: [[good_run, beats, reseeded, normals.mean_angle]]}
Trunks matter: {source: s, table: E6, tests: [[good_run, beats, "off", normals.mean_angle]]}
"""


@pytest.fixture
def project(checkout):
    project = checkout(PROFILE, **RUNS)
    for name, text in {
        "tables": TABLES,
        "claims": CLAIMS,
        "published": "E6: {Poor: 1.0 2.0, Other: 3.0 -}",
    }.items():
        (project.root / "papers" / f"{name}.yaml").write_text(text)
    assert run_job(project, None, minutes=5, checks=False)
    collect(project)
    return project


def results(project):
    return pd.read_csv(project.reports / "results.csv").set_index(["row", "column"])


def test_results_claims_and_escaping(project):
    cells = results(project)
    assert list(cells) == [
        "table",
        "measured",
        "low",
        "high",
        "published",
        "comparable",
        "run",
        "metric",
        "note",
    ]
    assert cells.loc[("Absent", "Angle")].note == "not run: needs the alexnet trunk"
    assert cells.loc[("Other", "Angle")].published == 3 and not cells.comparable.any()
    assert re.search(
        r"1 steps of 4 on 12 frames; scored on 3 test images", cells.loc[("Poor", "Share")].note
    )
    assert pd.read_csv(project.reports / "claims.csv").verdict.tolist() == [
        HOLDS,
        FAILS,
        UNDECIDED,
        NOT_RUN,
    ]

    page = write_report(project).read_text()
    assert "A_1 &lt;script&gt;$x$ &amp; | y" in page and "<script" not in page and "<b>" not in page
    assert "<td>nan</td>" not in page and "<td>1.0</td>" in page
    assert not re.search(r'(src|href)="(?!data:)', page)
    latex = (project.reports / "tables/n/E6.tex").read_text()
    assert r"A\_1 $<$script$>$\$x\$ \& $|$ y" in latex and r"50\%" in latex


def test_scores_from_other_settings_or_code_are_never_shown(project, checkout, monkeypatch):
    collect(project := checkout(PROFILE, **RUNS | {"poor": {"steps": 2}}))
    assert results(project).measured.notna().sum() == 2
    assert "stale" in results(project).loc[("Poor", "Angle")].note
    monkeypatch.setattr("dnl_lib.project.scoring_code", lambda: "edited")
    collect(project)
    assert results(project).measured.isna().all()


def test_scores_against_other_normal_maps_are_stale(project, checkout):
    maps = {"ladicky": {"folder": "maps", "axes": "right,up,back"}}
    collect(project := checkout(PROFILE | maps, **RUNS))
    assert results(project).measured.isna().all()


def test_scores_travel_to_a_machine_without_the_data(project, tmp_path, monkeypatch):
    before, archive = results(project), shutil.copy(project.data / "scores.zip", tmp_path)
    shutil.rmtree(project.reports)
    shutil.rmtree(project.data)
    monkeypatch.setenv("DNL_DATA", str(tmp_path / "nothing"))
    merge_scores(project := Project(), archive)
    collect(project)
    assert results(project).equals(before)
    with ZipFile(archive, "a") as extended:
        extended.writestr("../params.yaml", "")
    with pytest.raises(DnlError, match="no result of profile"):
        merge_scores(project, archive)


def test_stale_scores_are_neither_merged_nor_packed(project, checkout):
    edited = checkout(PROFILE, **RUNS | {"poor": {"steps": 2}})
    with pytest.raises(DnlError, match="poor from other code or settings"):
        merge_scores(edited, project.data / "scores.zip")
    with ZipFile(pack_scores(edited)) as archive:
        assert len(archive.namelist()) == 4 and "test/runs/poor.json" not in archive.namelist()


def test_editing_the_paper_profile_hides_no_departure(root, tmp_path):
    text = (root / "params.yaml").read_text().replace("nyu_raw: true", "nyu_raw: false")
    (tmp_path / "params.yaml").write_text(
        text.replace("vgg: {trunk: vgg,", "vgg: {trunk: vgg, width: 0.5,")
    )
    assert set(Records(Project("paper", tmp_path)).departures("geometry_vgg")) == {
        "raw_per_scene",
        "width",
    }
    assert not Records(Project("paper", root)).departures("geometry_vgg")


def test_a_job_out_of_time_says_so(checkout):
    assert not run_job(checkout(a={}), ["a"], minutes=0, checks=False)


def test_a_label_that_a_spreadsheet_would_run_is_refused(checkout):
    project = checkout(PROFILE, **RUNS)
    (project.root / "papers/tables.yaml").write_text(TABLES.replace("Absent", "=SUM(A1)"))
    with pytest.raises(DnlError, match="=SUM"):
        Definitions(project)


@pytest.mark.parametrize(
    ("gain", "relation", "margin", "spread", "expected"),
    [
        ((2, 1, 3), "beats", 0, 0, HOLDS),
        ((2, 1, 3), "beats", 0, 2.5, UNDECIDED),
        ((1, -1, 3), "beats", 0, 0, UNDECIDED),
        ((-2, -3, -1), "beats", 0, 0, FAILS),
        ((0.5, -1, 1.5), "matches", 2, 0, HOLDS),
        ((1.5, 0.5, 2.5), "matches", 2, 0, UNDECIDED),
        ((4, 3, 5), "matches", 2, 0, FAILS),
        ((4, 3, 5), "keeps", 2, 0, HOLDS),
        ((-4, -5, -3), "keeps", 2, 0, FAILS),
    ],
)
def test_verdicts(gain, relation, margin, spread, expected):
    assert claims.verdict(Gap(*gain), relation, margin, spread) == expected


def test_a_claim_holds_only_if_all_of_it_does():
    parts = [[HOLDS, HOLDS], [HOLDS, UNDECIDED], [HOLDS, NOT_RUN], [HOLDS, FAILS], [NOT_RUN]]
    assert list(map(claims.overall, parts)) == [HOLDS, UNDECIDED, UNDECIDED, FAILS, NOT_RUN]
