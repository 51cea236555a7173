import re
import shutil
from pathlib import Path
from zipfile import ZipFile

import h5py
import pandas as pd
import pytest

from dnl_lib import DnlError
from dnl_lib.data.writers import write_zip
from dnl_lib.datasets import nyu
from dnl_lib.experiment import stages
from dnl_lib.experiment.execution import evaluate
from dnl_lib.experiment.jobs import merge_scores, pack_scores, run_job
from dnl_lib.experiment.project import Project
from dnl_lib.reporting.claims import FAILS, FEW_SCENES, HOLDS, MIXED_DATA, NOT_RUN, UNDECIDED
from dnl_lib.reporting.collect import collect
from dnl_lib.reporting.gallery import Gallery
from dnl_lib.reporting.report import write_report
from dnl_lib.reporting.results import Results

RUNS = {
    "good_run": {"steps": 60},
    "reseeded": {"steps": 60, "seed": 1},
    "third": {"steps": 60, "seed": 2},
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
        "references": "{runs: {r: {dataset: nyu, after: scratch, tasks: [normals], trunk: vgg}},"
        " cells: {E6: {Poor: r}}}",
    }.items():
        (project.root / "papers" / f"{name}.yaml").write_text(text)
    assert run_job(project, [], minutes=5, checks=False)
    collect(project)
    return project


def results(project):
    return pd.read_csv(project.reports / "results.csv").set_index(["row", "column"])


def test_results_claims_and_escaping(project):
    cells = results(project)
    assert " ".join(cells) == "table measured low high published comparable run metric note stale"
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

    page = write_report(Results(project)).read_text()
    assert "A_1 &lt;script&gt;$x$ &amp; | y" in page and "<script" not in page and "<b>" not in page
    assert "<td>nan</td>" not in page and "<td>1.0</td>" in page
    assert not re.search(r'(src|href)="(?!data:)', page)
    latex = (project.reports / "tables/n/E6.tex").read_text()
    assert r"A\_1 $<$script$>$\$x\$ \& $|$ y" in latex and r"50\%" in latex


@pytest.mark.parametrize(
    ("profile", "edit", "marked"),
    [
        (PROFILE, {"poor": {"steps": 2}}, ["", "", "other settings", "other settings"]),
        (
            PROFILE | {"ladicky": {"folder": "maps", "axes": "right,up,back"}},
            {},
            ["other settings"] * 4,
        ),
        ({"trunks": {}}, {}, [""] * 4),
    ],
)
def test_no_edit_turns_a_measured_cell_into_not_run(project, checkout, profile, edit, marked):
    before, edited = results(project), checkout(profile, **RUNS | edit)
    live = Results("test")  # as a notebook has it, before anything is collected
    assert live.cells.dropna(subset="measured").stale.tolist() == marked
    assert ("other settings" in live.table("E6") + live.verdicts() + live.evidence()) == any(marked)
    if edited.runs["poor"].off:
        stages.plan("test")
        stages.run("test", "poor")
    collect(edited)
    assert results(project).measured.equals(before.measured)
    assert "1 steps of 4" in results(project).loc[("Poor", "Angle")].note


def test_an_edit_to_the_code_marks_the_report(project, own_code, dnl):
    own_code("dnl_lib/data/augment.py", "rng.uniform(1, 1.5)", "rng.uniform(1, 2)")
    assert dnl("report").returncode == 0
    assert results(project).dropna(subset="measured").stale.tolist() == ["earlier code"] * 4
    assert (
        "**4 cells were measured with earlier code" in (project.reports / "README.md").read_text()
    )


def test_a_protocol_that_a_newer_record_lacks_still_stands(checkout):
    for ordinal in (True, False):
        project = checkout(a={"like": "mean", "ordinal_scores": ordinal})
        run_job(project, [], minutes=5, checks=False)
    Path("papers/tables.yaml").write_text(
        "S: {title: T, notebook: n, columns: {W: ordinal.wkdr, E: depth.rmse}, rows: {R: a}}"
    )
    cells = Results(project).cells
    assert cells.measured.notna().all() and cells.stale.tolist() == ["other settings", ""]


def test_different_copies_of_the_data_are_never_mixed(
    project, own_downloads, monkeypatch, tmp_path
):
    first = shutil.copy(project.data / "scores.zip", tmp_path)
    with h5py.File(own_downloads / "nyu" / nyu.LABELLED, "r+") as mat:
        mat["depths"][4] *= 1.01
    monkeypatch.setenv("DNL_DATA", str(own_downloads))
    run_job(project := Project(), ["poor"], minutes=5, checks=False)
    live = Results(project)
    assert (
        live.tests().verdict.tolist() == [MIXED_DATA, MIXED_DATA, UNDECIDED, NOT_RUN]
        and live.gaps().empty
    )
    assert re.findall(r"nyu, (\d) runs", write_report(live).with_name("README.md").read_text()) == [
        "3",
        "1",
    ]
    rezip(first, lambda name, data: {name: data} if "good_run" in name else {})
    with pytest.raises(DnlError, match="different copies of nyu"):
        merge_scores(project, first)


def rezip(path, change):
    with ZipFile(path) as archive:
        files = {
            k: v for name in archive.namelist() for k, v in change(name, archive.read(name)).items()
        }
    write_zip(Path(path), files)


def test_an_archive_is_checked_whole_before_it_replaces_anything(project, tmp_path):
    def files():
        return {path: path.read_bytes() for path in project.reports.glob("runs/*")}

    before, whole = files(), (project.data / "scores.zip").read_bytes()
    path = tmp_path / "scores.zip"
    for change in (
        lambda n, d: {} if n.endswith("third.json") else {n: d},
        lambda n, d: {
            n: d[:99] if n.endswith("third.npz") else d.replace(b'"images"', b'"x": 1, "images"')
        },
    ):
        path.write_bytes(whole)
        rezip(path, change)
        with pytest.raises(DnlError, match="third is missing or damaged"):
            merge_scores(project, path)
    path.write_bytes(whole[: len(whole) // 2])
    with pytest.raises(DnlError, match="cut short"):
        merge_scores(project, path)
    assert files() == before

    path.write_bytes(whole)
    rezip(
        path,
        lambda name, data: {
            f"scores/{name}": data,
            "scores/": b"",
            f"__MACOSX/._{len(name)}": b"",
            ".DS_Store": b"",
        },
    )
    shutil.rmtree(project.reports)
    merge_scores(project, path)
    assert files().keys() == before.keys()


def test_too_few_scenes_give_a_value_but_no_interval_or_verdict(project, monkeypatch):
    monkeypatch.setattr("dnl_lib.evaluation.bootstrap.FEWEST_SCENES", 10)
    for name in ("good_run", "poor"):
        assert "too few scenes" in str(evaluate(project, project.run(name)))
    live = Results(project)
    measured = live.cells.dropna(subset="measured")
    assert len(measured) == 4 and measured.low.isna().all() and live.gaps().empty
    assert live.tests().verdict.tolist() == [FEW_SCENES] * 3 + [NOT_RUN]
    assert "Too few scenes for intervals" in write_report(live).read_text()


def test_a_picture_never_trains(checkout):
    project = checkout(a={})
    figure = Gallery("test", count=1).compare("depth", {"A": "a"})
    assert "a is not trained" in figure.get_suptitle() and not list(project.data.glob("kept/*"))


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
        assert len(archive.namelist()) == 6 and "test/runs/poor.json" not in archive.namelist()


def test_a_job_out_of_time_says_so(checkout):
    assert not run_job(checkout(a={}), ["a"], minutes=0, checks=False)
