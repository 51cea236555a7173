"""The notebooks as they are stored. nbmake runs them."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
import papermill
import pytest

from dnl_lib.evaluation.bootstrap import FEWEST_SCENES
from dnl_lib.experiment.project import Project
from dnl_lib.reporting.results import Results

ROOT = Path(__file__).parents[2]
NOTEBOOKS = sorted(ROOT.glob("notebooks/*.ipynb"))
CURE = "Run `make notebooks`."


def code_cells(path):
    return [cell for cell in nbformat.read(path, 4).cells if cell.cell_type == "code"]


@pytest.fixture(autouse=True)
def real_limit_on_scenes(private_surroundings, monkeypatch):
    monkeypatch.setattr("dnl_lib.evaluation.bootstrap.FEWEST_SCENES", FEWEST_SCENES)


@pytest.fixture(scope="module")
def results():
    return Results(Project("laptop", ROOT))


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_each_is_stored_with_a_picture_and_with_the_committed_scores(path, results):
    cells = code_cells(path)
    assert all(cell.execution_count for cell in cells), CURE
    assert any(
        "image/" in kind for c in cells for shown in c.outputs for kind in shown.get("data", {})
    )
    assert cells[0].source == code_cells(NOTEBOOKS[0])[0].source  # the set-up
    for cell in cells:
        stored = [shown.get("data", {}).get("text/markdown") for shown in cell.outputs]
        if cell.source.startswith("results."):
            assert stored == [eval(cell.source, {"results": results})], CURE
        elif "gallery.test_frames" in cell.source:  # the data sets' pictures are never stored
            assert "not ours to share" in stored[0]
        else:
            assert not any(stored), "Scores must come from a cell that is one call on `results`."


@pytest.mark.parametrize("profile", ["laptop", "gpu"])
def test_the_committed_report_shows_the_committed_scores(profile):
    results = Results(Project(profile, ROOT))
    report = (results.project.reports / "README.md").read_text()
    for text in (results.summary(), *map(results.findings, results.tables)):
        assert text in report, CURE
    assert all(results.evidence(name) in report for name in results.tables), CURE


def test_the_readme_shows_the_committed_scores(results):
    assert results.summary() in (ROOT / "README.md").read_text(), CURE


def test_each_verdict_leads_to_a_heading_over_its_evidence(results):
    for test in results.tests().itertuples():
        name = f"{results.tables[test.table].notebook}.ipynb"
        assert f"({name}#The-evidence)" in results.verdicts()
        text = (ROOT / "notebooks" / name).read_text()
        assert test.claim in text.partition("## The evidence")[2], CURE


def test_the_model_card_has_the_committed_scores(results):
    card, scores = (ROOT / "dnl_lib/prediction/MODEL_CARD.md").read_text(), results.scores("modern")
    for cut in ("", "zoomed_", "portrait_", "wide_"):
        depth = [f"{scores[f'{cut}depth'][key][0]:.3f}" for key in ("abs_rel", "delta1", "rmse")]
        assert f"{' | '.join(depth)} m | {scores[f'{cut}normals']['mean_angle'][0]:.1f}°" in card
    assert f"{scores['labels40']['mean_iou'][0]:.1%}" in card


def test_they_are_small_and_name_no_machine():
    assert sum(path.stat().st_size for path in NOTEBOOKS) < 12e6
    assert not any(f"{ROOT}/" in path.read_text() for path in NOTEBOOKS)


def test_one_cell_sets_a_notebook_up_in_an_empty_folder(tmp_path, monkeypatch):
    repository, empty = tmp_path / "the repository", tmp_path / "elsewhere" / "empty"
    for name in ("dnl_lib", "papers", "reports/laptop/runs", "notebooks/photos"):
        shutil.copytree(
            ROOT / name, repository / name, ignore=shutil.ignore_patterns("__pycache__")
        )
    for name in ("pyproject.toml", "README.md", "params.yaml"):
        shutil.copy(ROOT / name, repository)
    for words in ("init", "add --all", "-c user.name=t -c user.email=t commit --message=t"):
        subprocess.run(["git", *words.split()], cwd=repository, check=True, capture_output=True)
    # pip installs the project alone, offline, and beside the tests' own copy.
    options = {"TARGET": str(tmp_path / "site"), "NO_DEPS": "1", "NO_INDEX": "1"}
    for key, value in (options | {"NO_BUILD_ISOLATION": "0"}).items():  # 0 turns isolation off
        monkeypatch.setenv(f"PIP_{key}", value)
    monkeypatch.setenv("PYTHONPATH", options["TARGET"])
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    for folder in (empty, tmp_path / "site"):
        folder.mkdir(parents=True)

    notebook = nbformat.read(ROOT / "notebooks/12_kitti.ipynb", 4)
    setup = next(cell for cell in notebook.cells if cell.cell_type == "code")
    setup.source = setup.source.replace('repository = ""', f"repository = {repository.as_uri()!r}")
    notebook.cells.append(nbformat.v4.new_code_cell("import dnl_lib; print(dnl_lib.__file__)"))
    nbformat.write(notebook, empty / "a.ipynb")
    done = papermill.execute_notebook(empty / "a.ipynb", None, cwd=empty, progress_bar=False)
    assert done.cells[-1].outputs[0].text.startswith(options["TARGET"])
    assert (empty / "dnl/params.yaml").exists()
