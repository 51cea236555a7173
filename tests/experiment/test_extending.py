"""The examples of docs/extending.md, as that page writes them."""

import csv
import re

import pytest
from ruamel.yaml import YAML

import dnl_lib
from dnl_lib.experiment.execution import finish
from dnl_lib.experiment.scores import load_scores


@pytest.mark.parametrize(
    "name",
    [
        "berhu_12",
        pytest.param("resnet_12", marks=pytest.mark.trunk("resnet")),
        "dilated",
        "shapes",
        "more_heads",
    ],
)
def test_the_example_trains_scores_and_predicts(root, checkout, room, name):
    checkout()
    params = YAML().load(root / "params.yaml")
    [line] = re.findall(rf"(?m)^{name}: .*", (root / "docs/extending.md").read_text())
    params["runs"] = {"geometry_vgg_12": params["runs"]["geometry_vgg_12"]} | YAML().load(line)
    demo = params["profiles"]["demo"]
    params["profiles"] = {"demo": demo}
    demo.update(generated=False, ladicky=None)
    demo["datasets"].update({"nyu_raw": False, "examples.my_shapes": True})
    params["runs"]["geometry_vgg_12"]["steps"] = 2
    params["runs"][name]["steps"] = 40
    YAML().dump(params, open("params.yaml", "w"))  # noqa: PTH123, SIM115
    from dnl_lib.experiment.project import Project

    finish(project := Project(), project.run("geometry_vgg_12"))
    finish(project := Project(), project.run(name))
    curve = list(
        csv.DictReader((project.data / "runs" / name / "curve.csv").read_text().splitlines())
    )
    assert float(curve[-1]["loss"]) < float(curve[0]["loss"])
    assert any(key.startswith("trained_val_") and value for key, value in curve[-1].items())
    assert load_scores(project.archive.published(name))["scores"]
    assert dnl_lib.predict(room.image, name).preview()
