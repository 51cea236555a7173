import gc
import weakref

import pytest
import torch

import dnl_lib
from dnl_lib.data.batches import Batches
from dnl_lib.data.dataset import About, examples_of
from dnl_lib.data.frames import cut
from dnl_lib.data.sparse import NO_PAIR
from dnl_lib.data.views import Sampling, Viewer
from dnl_lib.geometry.grid import Grid
from dnl_lib.settings import Spec

SPEC = Spec(tasks=["depth"], frame=(48, 64), crop=(44, 60))
KEYS = {"depth", "depth_mask", "normals", "normals_mask", "pairs"}


def batches_of(data, grid, keys=KEYS, **sampling):
    return Batches(
        examples_of(data.split("train")), Viewer(SPEC, grid, keys, Sampling(**sampling)), 4, 0
    )


@pytest.mark.parametrize("views", [1, 3, None])
@pytest.mark.parametrize("grid", [Grid(44, 60), Grid(9, 13, 4, 5, 5), Grid(17, 25, 2, 5, 5)])
def test_pairs_and_sparse_normals_lie_on_the_output_grid(dataset, grid, views):
    truth = batches_of(dataset(), grid, views=views, pairs=200, sparse_normals=20)(
        3, [0, 1, 2, 3]
    ).truth
    assert truth["normals_mask"].sum((1, 2)).tolist() == [20] * 4
    for maps in (truth, cut(truth, 2, 3, (6, 8))):  # the second as scale 3's window cuts it
        for depth, pairs in zip(maps["depth"], maps["pairs"].long()):
            y_a, x_a, y_b, x_b, relation = pairs[pairs[:, 4] != NO_PAIR].T
            ratio = depth[y_a, x_a] / depth[y_b, x_b]
            assert relation.equal((ratio > 1.02).long() - (1 / ratio > 1.02).long())
    assert (truth["pairs"][..., 4].abs() == 1).sum() > 400


def test_a_lone_normal_survives_a_coarse_grid(dataset):
    split = dataset("snow").split("train")
    spec = SPEC.model_copy(update={"crop": (48, 64)})
    viewer = Viewer(spec, Grid(12, 16, 4, 1.5, 1.5), {"normals", "normals_mask"}, Sampling())
    for example in examples_of(split):
        truth, stored = viewer.fixed(example, 0).truth, split[example.number]
        kept = truth["normals"][:, truth["normals_mask"]]
        assert kept.numel() and torch.allclose(
            kept, stored["normals"][:, stored["normals_mask"]].float(), atol=2e-3
        )


def test_an_epoch_shows_each_view_once(dataset):
    batches = batches_of(dataset(), Grid(44, 60), views=2)
    for epoch in range(2):
        assert len({batches._pick(20 * epoch + draw) for draw in range(20)}) == 20


def test_data_too_large_for_memory_gives_the_same_batches(dataset, monkeypatch):
    resident = batches_of(dataset(), Grid(44, 60))
    monkeypatch.setattr("dnl_lib.data.batches.HOST_SHARE", 0)
    streamed = batches_of(dataset(), Grid(44, 60))
    torch.testing.assert_close(resident(5, [0, 1]), streamed(5, [0, 1]), rtol=0, atol=0)
    assert resident.memory and not streamed.memory


def test_a_runs_frames_are_freed_without_the_garbage_collector(dataset, tiny, monkeypatch):
    made, make = [], Batches.__init__
    monkeypatch.setattr(
        Batches, "__init__", lambda s, *a: made.append(weakref.ref(s)) or make(s, *a)
    )
    dnl_lib.fit("multiscale", dataset(), **tiny())  # torch's first optimiser imports, in cycles
    gc.disable()
    try:
        dnl_lib.fit("multiscale", dataset(), **tiny())
        assert len(made) == 2 and made[1]() is None
    finally:
        gc.enable()


def test_a_class_count_does_not_stand_for_a_data_set():
    thirteen = About("mine", ("labels",), classes=", ".join("abcdefghijklm"))
    assert thirteen.label_lookup(13)[:13].tolist() == list(range(13))
    assert thirteen.spec_keys(13)["class_names"] == tuple("abcdefghijklm")
