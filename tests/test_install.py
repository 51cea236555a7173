import re
import tomllib

import pytest

from scripts.install import objection


@pytest.mark.parametrize(
    ("machine", "said"),
    [
        (("3.13.1", "Linux", "x86_64", "2.28"), ""),
        (("3.11.0", "Darwin", "arm64", "14.0"), ""),
        (("3.9.18", "Linux", "x86_64", "2.34"), "not 3.9.18"),
        (("3.12.0", "Linux", "x86_64", "2.17"), "glibc 2.28"),
        (("3.12.0", "Linux", "x86_64", ""), "glibc 2.28"),
        (("3.12.0", "Darwin", "x86_64", "15.1"), "an Arm Python"),
        (("3.12.0", "Windows", "AMD64", ""), "WSL"),
    ],
)
def test_machines_without_torch_are_refused_at_once(machine, said):
    assert said in objection(*machine) and bool(objection(*machine)) == bool(said)


def test_the_lock_pins_every_dependency(root):
    project = tomllib.loads((root / "pyproject.toml").read_text())["project"]
    wanted = [
        *project["dependencies"],
        *(d for group in project["optional-dependencies"].values() for d in group),
    ]
    pinned = set(re.findall(r"(?m)^([\w-]+)==", (root / "constraints.txt").read_text()))
    assert {re.match(r"[\w.-]+", line)[0].replace(".", "-") for line in wanted} - pinned == {"dnl"}
