"""Starting from another model."""

import pytest
import torch

import dnl_lib
from dnl_lib import DnlError
from dnl_lib.models.transfer import start_from
from examples.my_networks import Dilated


@pytest.mark.parametrize(
    ("network", "like", "keys"),
    [
        ("multiscale", "vgg", {}),
        ("multiscale", "vgg", {"scales": [1]}),
        ("modern", "modern", {}),
        ("hourglass", "ordinal", {"depth_loss": "eigen"}),
    ],
)
def test_heads_are_added_dropped_and_resized(dataset, tiny, network, like, keys):
    def untrained(tasks, classes, seed):
        return dnl_lib.fit(
            network, dataset(classes=classes), **tiny(like, tasks=tasks, steps=0, seed=seed, **keys)
        ).eval()

    old, new = untrained(["depth", "labels"], 40, 0), untrained(["labels", "normals"], 13, 1)
    assert start_from(new, old)
    image = {"image": 255 * torch.rand(1, 3, *old.spec.crop)}
    before, after = old(image), new(image)
    assert after.keys() == {"labels", "normals"}
    for name in ("wall", "bed", "window"):
        ours, theirs = (m.spec.class_names.index(name) for m in (new, old))
        torch.testing.assert_close(
            after["labels"][:, ours], before["labels"][:, theirs], atol=1e-4, rtol=1e-4
        )


def test_only_the_chosen_parts_train(dataset, tiny, tmp_path):
    first = dnl_lib.fit("hourglass", dataset(), **tiny("ordinal"))
    dnl_lib.save(first, path := tmp_path / "a.safetensors")
    second = dnl_lib.fit(
        None, dataset(), start=path, tasks=["depth", "normals"], train=["heads"], steps=3
    )
    before, after = first.state_dict(), second.state_dict()
    # The frozen body's batch statistics are among those that must not move.
    assert {key for key in before if not before[key].equal(after[key])} == {
        "heads.depth.weight",
        "heads.depth.bias",
    }
    assert second.spec.relative and "normals" in dnl_lib.evaluate(second, dataset()).values


@pytest.mark.parametrize(("network", "like"), [("multiscale", "vgg"), ("modern", "modern")])
def test_a_new_task_trains_as_a_head(dataset, tiny, network, like):
    first = dnl_lib.fit(network, dataset(), **tiny(like, tasks=["depth"]))
    second = dnl_lib.fit(
        None, dataset(), start=first, tasks=["depth", "labels"], train=["heads"], steps=2
    )
    torch.testing.assert_close(second.trunk.state_dict(), first.trunk.state_dict(), rtol=0, atol=0)
    assert "labels40" in dnl_lib.evaluate(second, dataset()).values


def test_a_plain_module_goes_on_from_its_weights(dataset):
    keys = {"frame": (48, 64), "crop": (48, 64), "steps": 2}
    first = dnl_lib.fit(Dilated(1), dataset(), **keys)
    second = dnl_lib.fit(Dilated(1), dataset(), start=first, train=["normals"], **keys)
    assert second.module.depth.weight.equal(first.module.depth.weight)
    assert not second.module.normals.weight.equal(first.module.normals.weight)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"hidden": 8}, r"scale1\.full\d\.\w+ is \(.*\) there"),
        ({"hidden": 8, "tasks": ["depth"]}, "there, but"),
        ({"tasks": ["labels"], "train": ["scale1"]}, r"labels.* is new, and would never train"),
        ({"tasks": ["labels"], "scales": [1, 2, 3]}, "would never train"),
        ({"train": ["scale4"]}, "no part is called scale4"),
    ],
)
def test_a_start_that_would_go_wrong_in_silence_is_refused(dataset, tiny, keys, message):
    first = dnl_lib.fit("multiscale", dataset(), **tiny(steps=0))
    with pytest.raises(DnlError, match=message):
        dnl_lib.fit(None, dataset(), start=first, steps=1, **keys)
