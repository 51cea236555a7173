import re
import shutil
from pathlib import Path
from zipfile import ZipFile

import h5py
import numpy as np
import pandas as pd
import pytest

import dnl_lib
from dnl_lib import DnlError
from dnl_lib.data.writers import write_zip
from dnl_lib.datasets import nyu
from dnl_lib.experiment import stages
from dnl_lib.experiment.execution import evaluate
from dnl_lib.experiment.jobs import merge_scores, pack_scores, run_job
from dnl_lib.experiment.project import Project
from dnl_lib.files import read_json, write_json
from dnl_lib.reporting.claims import (
    FAILS,
    FEW_SCENES,
    HOLDS,
    MIXED_AGES,
    MIXED_DATA,
    NOT_RUN,
    UNDECIDED,
)
from dnl_lib.reporting.collect import collect
from dnl_lib.reporting.definitions import Test as Comparison
from dnl_lib.reporting.gallery import Gallery
from dnl_lib.reporting.report import write_report
from dnl_lib.reporting.results import Results
from dnl_lib.reporting.tables import footnotes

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
        r"on 12 frames. 1 steps of 4 images. Scored on 3 test", cells.loc[("Poor", "Share")].note
    )
    assert pd.read_csv(project.reports / "claims.csv").verdict.tolist() == [
        HOLDS,
        FAILS,
        UNDECIDED,
        NOT_RUN,
    ]

    page = write_report(Results(project)).read_text()
    assert "A_1 &lt;script&gt;$x$ &amp; | y" in page and "<script" not in page and "<b>" not in page
    assert "<td>nan</td>" not in page and ">1.0</td>" in page
    assert not re.search(r'(src|href)="(?!data:|#)', page)
    latex = (project.reports / "tables/n/E6.tex").read_text()
    assert r"A\_1 $<$script$>$\$x\$ \& $|$ y" in latex and r"50\%" in latex


def test_a_notebooks_table_says_whose_figures_it_has(project):
    assert "Ours are bold, and the rest published." in Results(project).table("E6")
    shutil.rmtree(project.reports / "runs")
    assert "Published figures only." in Results(project).table("E6")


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


def test_a_new_run_is_not_judged_against_an_outdated_one(project, checkout, monkeypatch):
    monkeypatch.setattr("dnl_lib.experiment.execution._commit", lambda _: "later")
    edited = checkout(PROFILE, **RUNS | {"poor": {"steps": 2}, "good_run": {"steps": 2}})
    run_job(edited, ["poor"], minutes=5, checks=False)
    assert Results(edited).tests().verdict.tolist() == [MIXED_AGES] * 2 + [UNDECIDED, NOT_RUN]


def test_outdated_runs_are_not_judged_as_equals_if_their_budgets_differed(project, checkout):
    edited = checkout(PROFILE, **RUNS | {"poor": {"steps": 2}, "good_run": {"steps": 2}})
    assert Results(edited).tests().verdict.tolist()[:2] == [MIXED_AGES] * 2


def test_an_edit_to_the_code_marks_the_report(project, own_code, dnl):
    own_code("dnl_lib/data/augment.py", "rng.uniform(-5, 5)", "rng.uniform(-6, 6)")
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
    report = write_report(live).with_name("README.md").read_text()
    assert re.findall(r"nyu, (\d runs?):", report) == ["3 runs", "1 run"]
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
    gallery = Gallery(Results(project), test_frames=True)
    assert "dnl run a" in gallery.test_frames("depth", "a") and not list(
        project.data.glob("kept/*")
    )


@pytest.mark.parametrize("protocol", ["depth", "normals", "labels40"])
def test_pictures_name_their_network_and_rank_test_frames(checkout, root, protocol):
    shutil.copytree(root / "notebooks/photos", "notebooks/photos")
    Path("papers/names.yaml").write_text("a: The toy")
    run_job(project := checkout(a={"like": "modern"}), [], minutes=5, checks=False)
    model = project.kept_weights(project.run("a"))
    gallery, task = Gallery(Results(project), test_frames=True), protocol.rstrip("40")
    titles = [axis.get_title() for axis in gallery.test_frames(protocol, "a").figure.axes]
    assert titles[1:4] == ["The toy", "Truth", "Error"]
    if protocol == "depth":
        errors = {}
        for frame in nyu.samples(project.source("nyu").folder, [4, 9, 14]):
            depth = dnl_lib.predict(frame.image, model, intrinsics=frame.camera).depth
            errors[frame.name] = np.abs(depth / frame.depth - 1)[frame.depth_mask].mean()
        assert [title[-4:] for title in titles[::4]] == sorted(errors, key=errors.get)

    live = dnl_lib.predict("notebooks/photos/kitchen.jpg", model).at(task, (192, 256))
    shutil.rmtree(project.data)  # as in a fresh clone
    assert np.abs(gallery.saved("a", "kitchen", task) - live.astype(float)).mean() < 0.02
    menus = gallery.browse(task, ["a"])
    first = bytes(menus.image.value)
    menus.menus["photo"].value = "garage"
    assert first != bytes(menus.image.value) == gallery.photos(task, ["a"], "garage")._repr_jpeg_()


def test_committed_weights_serve_a_fresh_clone(checkout, dnl, room):
    project = checkout({"generated": False}, a={})
    assert dnl("run").returncode == 0 and dnl("ship", "a").returncode == 0
    record, depth = (
        project.archive.published("a").read_text(),
        dnl_lib.predict(room.image, "a").depth,
    )
    shutil.rmtree(project.data)
    assert np.allclose(dnl_lib.predict(room.image, "a").depth, depth, rtol=0.01)
    assert re.search(r"within 0\.\d\d% of the committed", dnl("evaluate", "a").stdout)
    assert project.archive.published("a").read_text() == record
    Path("params.yaml").write_text(
        Path("params.yaml")
        .read_text()
        .replace("generated: false", "generated: true")
        .replace("profile: test", "profile: other")
    )
    with pytest.raises(DnlError, match=r"generated rooms.*add `--profile test`"):
        dnl_lib.predict(room.image, "a")


def test_repeats_with_other_seeds_are_averaged(checkout):
    runs = {
        f"{name}{seed}": {"steps": steps, "seed": int(seed[-1:] or 0)}
        for name, steps in (("a", 30), ("b", 2))
        for seed in ("", "_seed1")
    }
    run_job(project := checkout(**runs), [], minutes=5, checks=False)
    results = Results(project)
    a, a1, b, b1 = (results.scores(run)["depth"]["rmse"][0] for run in runs)
    assert results.judge.estimate("a", "depth", "rmse").value == pytest.approx((a + a1) / 2)
    test = results.judge.judge(Comparison("a", "beats", "b", "depth.rmse"))
    assert test["gain"] == pytest.approx((b + b1 - a - a1) / 2, abs=1e-4)
    deviation = np.sqrt(((a - a1) ** 2 + (b - b1) ** 2) / 4)
    assert test["seed_spread"] == pytest.approx(4.303 * deviation, rel=1e-2)


def test_prose_takes_its_figures_from_the_scores(project):
    Path("papers/findings.yaml").write_text(
        "E6: |\n  {{ ours('poor', 'normals.mean_angle') }} against "
        "{{ paper('E6', 'Poor', 'Angle') }}:"
        " it {{ verdict('Training helps') }}.\n\n  Never {{ ours('off', 'normals.mean_angle') }}."
    )
    angle = results(project).loc[("Poor", "Angle")].measured
    assert Results(project).findings("E6") == f"{angle:.1f}° against 1.0°: it **holds**."
    for repeat in ("reseeded", "third"):
        (project.reports / f"runs/{repeat}.json").unlink()
    assert Results(project).findings("E6").endswith("**holds** (with one seed).")


def test_prose_may_quote_another_profile_but_not_its_outdated_scores(project):
    Path("papers/findings.yaml").write_text(
        "E6: |\n"
        + "\n".join(
            f"  {name}: {{{{ under('{name}').ours('poor', 'normals.mean_angle') }}}}\n"
            for name in ("test", "other", "deleted")
        )
    )
    assert Results(project).findings("E6") == ""
    (runs := Project("other").reports / "runs").parent.mkdir()
    (project.reports / "runs").rename(runs)
    angle = results(project).loc[("Poor", "Angle")].measured
    assert Results(project).findings("E6") == f"other: {angle:.1f}°"
    write_json(runs / "poor.json", read_json(runs / "poor.json") | {"recipe": "earlier"})
    assert Results(project).findings("E6") == ""


def test_a_score_says_if_a_gpu_trained_it(project):
    assert "GPU" not in Results(project).table("E6")
    record = read_json(path := project.reports / "runs/poor.json")
    record["training"]["hardware"] = "NVIDIA T4, float32"
    write_json(path, record)
    assert "On a GPU: NVIDIA T4, float32." in Results(project).table("E6")


def test_what_is_particular_gets_a_mark_and_what_is_shared_does_not():
    facts = {
        "A": [["all", "row"], ["all", "row", "column"]],
        "B": [["all", "cell"], ["all", "column"]],
    }
    cells = pd.DataFrame(
        {"row": row, "column": column, "measured": 1, "facts": each}
        for row, both in facts.items()
        for column, each in zip("xy", both)
    )
    marks, lines = footnotes(cells, ())
    assert marks == {("A", ""): ["a"], ("", "y"): ["b"], ("B", "x"): ["c"]}
    assert lines[:2] == ["All of ours: all.", "<sup>a</sup> row."]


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
