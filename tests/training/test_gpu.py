"""A real accelerator against the CPU. Every other test runs on the CPU alone."""

import gc

import numpy as np
import pytest
import torch

import dnl_lib
from dnl_lib import devices
from dnl_lib.experiment.execution import finish
from dnl_lib.experiment.scores import load_scores

pytestmark = pytest.mark.skipif(not torch.accelerator.is_available(), reason="needs a GPU")
NO_DROPOUT = {"dropout": 0}  # its masks differ between devices
CASES = {
    "fresh views": ("multiscale", "vgg", NO_DROPOUT),
    "tied, on cached features": (
        "multiscale",
        "vgg",
        NO_DROPOUT | {"tied": True, "frozen": True, "tuned_blocks": 1, "views": 3},
    ),
    "labels from measured inputs": (
        "multiscale",
        "vgg",
        NO_DROPOUT | {"tasks": ["labels"], "inputs": "measured", "balance": 1},
    ),
    "pairs": ("hourglass", "ordinal", {"normals_loss": "angle_based", "views": None}),
    "tokens": ("modern", "modern", NO_DROPOUT),
}


@pytest.fixture
def on_both(monkeypatch):
    """What some work returns on the CPU, and on the accelerator."""

    def on(kind, work):
        monkeypatch.setenv("DNL_DEVICE", kind)
        devices.pick_device.cache_clear()
        return work()

    yield lambda work: [
        on(kind, work) for kind in ("cpu", torch.accelerator.current_accelerator().type)
    ]
    devices.pick_device.cache_clear()


@pytest.mark.parametrize("precision", ["float32", "auto"])
@pytest.mark.parametrize("case", CASES)
def test_training_follows_the_cpus_curve(on_both, dataset, tiny, case, precision):
    network, recipe, keys = CASES[case]

    def curve():
        used = "float32" if devices.pick_device().type == "cpu" else precision
        model = dnl_lib.fit(network, dataset(), **tiny(recipe, precision=used, rate=3e-4, **keys))
        assert next(model.parameters()).device.type == devices.pick_device().type
        return [point["loss"] for point in model.record["curve"]]

    expected, found = on_both(curve)
    tolerance = 0.005 if precision == "float32" else 0.05
    assert found == pytest.approx(expected, rel=tolerance, abs=tolerance)


def test_a_model_scores_and_predicts_alike_on_either(on_both, dataset, tiny, room):
    model = dnl_lib.fit("modern", data := dataset(), **tiny("modern"))
    expected, found = on_both(lambda: dnl_lib.evaluate(model, data).values)
    for protocol, metric in [("depth", "abs_rel"), ("normals", "mean_angle")]:
        assert found[protocol][metric] == pytest.approx(expected[protocol][metric], rel=1e-3)
    expected, found = on_both(lambda: dnl_lib.predict(room.image, model).depth)
    np.testing.assert_allclose(found, expected, rtol=1e-3)


@pytest.mark.trunk("dinov2")
def test_the_shipped_model_agrees_with_its_compiled_form(on_both, root):
    expected, found = on_both(lambda: dnl_lib.predict(root / "notebooks/photos/room.jpg"))
    assert np.abs(found.depth / expected.depth - 1).mean() < 0.03
    assert (found.labels == expected.labels).mean() > 0.9


def test_a_finished_run_leaves_no_frames_on_the_device(on_both, checkout):
    project = checkout(**{name: {"seed": seed} for seed, name in enumerate("abcd")})
    runs = iter(project.runs.values())

    def growth():
        held = []
        for run in (next(runs), next(runs)):
            finish(project, run)
            held.append(torch.accelerator.memory_allocated())
        return held[1] - held[0]

    gc.disable()  # a reference cycle must not be what frees them
    try:
        assert on_both(growth)[1] <= 0
    finally:
        gc.enable()
    assert "CPU" not in load_scores(project.archive.published("d"))["training"]["hardware"]
