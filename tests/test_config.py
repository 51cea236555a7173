import pytest

from dnl_lib import DnlError
from dnl_lib.config import read_params, resolve
from dnl_lib.files import code_fingerprint, fingerprint, list_lines
from dnl_lib.project import Project
from dnl_lib.reporting.definitions import Definitions


@pytest.mark.parametrize("profile", ["demo", "laptop", "gpu", "paper"])
def test_every_profile_resolves_and_fills_the_tables(root, profile):
    assert len(Definitions(Project(profile, root)).tables) == 14


def test_paper_profile_takes_the_printed_recipe_literally(root):
    runs = resolve(read_params(root), "paper")
    assert not any(run.off for run in runs.values())
    for name, batch in [("geometry_vgg", 16), ("geometry_alexnet_12", 32), ("labels13_1", 32)]:
        settings = runs[name].settings
        assert (settings.steps, settings.batch, settings.optimizer) == (2_500_000, batch, "sgd")
    assert runs["labels13_1"].settings.trunk == "alexnet"
    assert runs["labels13_1"].settings.dropout == 0.8


@pytest.mark.parametrize(
    ("mistake", "named"),
    [
        ({"stpes": 3}, "stpes"),
        ({"rate": -1}, "rate"),
        ({"rate": float("nan")}, "rate"),
        ({"dropout": 1.5}, "dropout"),
        ({"scales": [1, 3]}, "scales"),
        ({"scales": [1, 2, 3]}, "scale 3"),
        ({"crop": [500, 500]}, "crop"),
        ({"trunk": "resnet"}, "trunk"),
        ({"tasks": ["labels"], "classes": 12}, "classes"),
        ({"dataset": "siftflow"}, "tasks"),
        ({"accumulate": 3}, "accumulate"),
        ({"recipes": ["tniy"]}, "tniy.*tiny"),
        ({"after": "b"}, "after: b"),
        ({"after": "a"}, "after itself"),
    ],
)
def test_mistakes_are_refused_by_name(checkout, mistake, named):
    with pytest.raises(DnlError, match=named):
        checkout(a=mistake)


@pytest.mark.parametrize(
    "name", ['a"b', "a'b", "$HOME", "<b>", "a b", "../a", "=1", "-a", "scratch"]
)
def test_names_that_would_need_quoting_are_refused(checkout, name):
    with pytest.raises(DnlError) as refusal:
        checkout(**{name: {}})
    assert name in str(refusal.value)


def test_params_as_windows_saves_them(checkout):
    path = checkout(a={"rate": 0.5}).root / "params.yaml"
    text = path.read_text().replace("0.5", "1e-5  ").replace("\n", "  \r\n\r\n")
    path.write_bytes(text.encode("utf-8-sig"))
    assert Project().runs["a"].settings.rate == 1e-5


def test_list_files_as_people_save_them():
    assert list_lines(b"\xef\xbb\xbf a \r\n\r\nb\t\n") == ["a", "b"]


def test_a_switch_turns_off_a_run_and_those_after_it(checkout):
    runs = checkout({"trunks": {"vgg": False}}, a={}, b={"after": "a"}, c={"scales": [2]}).runs
    assert [run.off for run in runs.values()] == ["needs the vgg trunk"] * 2 + [""]


def test_code_fingerprint_is_the_same_on_every_python(tmp_path, monkeypatch):
    monkeypatch.setattr("dnl_lib.files.PACKAGE", tmp_path)
    (tmp_path / "a.py").write_text("""x = f"{y['z']}" """)
    assert code_fingerprint("a") == fingerprint(["x = f'{y['z']}'"])


def test_code_fingerprint_sees_behaviour_but_not_comments(tmp_path, monkeypatch):
    monkeypatch.setattr("dnl_lib.files.PACKAGE", tmp_path)
    for name, code in {"a": '"Old."\nx = 1', "b": '"New."\nx = 1  # one', "c": "x = 2"}.items():
        (tmp_path / f"{name}.py").write_text(code)
    assert code_fingerprint("a") == code_fingerprint("b") != code_fingerprint("c")
