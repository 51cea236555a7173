import re
import tomllib

import pytest

from scripts.install import main, objection


@pytest.mark.parametrize(
    ("machine", "said"),
    [
        (("3.14.1", "Linux", "x86_64", "2.28"), ""),
        (("3.14.0", "Darwin", "arm64", "14.0"), ""),
        (("3.15.1", "Linux", "x86_64", "2.34"), "Python 3.14, not 3.15.1"),
        (("3.9.18", "Linux", "x86_64", "2.34"), "not 3.9.18"),
        (("3.14.0", "Linux", "x86_64", "2.17"), "glibc 2.28"),
        (("3.14.0", "Linux", "x86_64", ""), "glibc 2.28"),
        (("3.14.0", "Darwin", "x86_64", "15.1"), "an Arm Python"),
        (("3.14.0", "Windows", "AMD64", ""), "WSL"),
    ],
)
def test_machines_that_the_lock_does_not_fit_are_refused_at_once(machine, said):
    assert said in objection(*machine) and bool(objection(*machine)) == bool(said)


def test_an_environment_of_another_python_is_left_alone(tmp_path, monkeypatch):
    monkeypatch.setattr("scripts.install.objection", lambda *_: "")
    (tmp_path / "lib/python3.11").mkdir(parents=True)
    (tmp_path / "pyvenv.cfg").write_text("version = 3.11.7")
    with pytest.raises(SystemExit, match="Delete it"):
        main(tmp_path)
    assert (tmp_path / "pyvenv.cfg").read_text() == "version = 3.11.7"


def test_the_lock_pins_every_dependency(root):
    project = tomllib.loads((root / "pyproject.toml").read_text())["project"]
    wanted = [
        *project["dependencies"],
        *(d for group in project["optional-dependencies"].values() for d in group),
    ]
    pinned = set(re.findall(r"(?m)^([\w-]+)==", (root / "constraints.txt").read_text()))
    assert {re.match(r"[\w.-]+", line)[0].replace(".", "-") for line in wanted} - pinned == {"dnl"}
