import numpy as np
import pytest
import torch

from dnl_lib.data.augment import View, warp
from dnl_lib.data.frames import resize, stack
from dnl_lib.data.sparse import NO_PAIR, random_pairs, relate, thin
from dnl_lib.data.store import to_record
from dnl_lib.geometry.grid import Grid
from dnl_lib.geometry.normals import rays


@pytest.fixture
def frame(room):
    return {key: torch.tensor(value) for key, value in to_record(room)[1].items()}


def flat_frame():
    return {
        "depth": torch.full((1, 6, 8), 4.0),
        "normals": torch.tensor([0.6, 0, 0.8]).view(1, 3, 1, 1).repeat(1, 1, 6, 8),
        "camera": torch.tensor([[5.0, 5, 2, 2]]),
    }


def test_a_flip_mirrors_normals_and_the_principal_point():
    seen = warp(flat_frame(), [View(mirror=-1)], (6, 8))
    assert seen["camera"].tolist() == [[5, 5, 5, 2]]
    assert seen["normals"][0, :, 3, 3].tolist() == pytest.approx([-0.6, 0, 0.8])


def test_zooming_by_two_halves_depth():
    seen = warp(flat_frame(), [View(zoom=2)], (6, 8))
    assert (seen["depth"] == 2).all()
    assert seen["normals"][0, :, 3, 3].tolist() == pytest.approx([0.351, 0, 0.936], abs=1e-3)


def test_the_default_view_is_the_centre_crop(frame):
    seen = warp(stack([frame]), [View()], (100, 120))
    assert (seen["image"][0] - frame["image"][:, 10:110, 20:140]).abs().max() < 0.05
    on_grid = warp(stack([frame]), [View()], (100, 120), Grid(23, 28, 4, 5, 5))
    assert on_grid["depth"][0].equal(frame["depth"][15::4, 25::4][:23, :28])


@pytest.mark.parametrize("seed", range(10))
def test_a_plane_stays_the_plane_that_its_normals_and_camera_describe(seed):
    rng = np.random.default_rng(seed)
    normal = torch.nn.functional.normalize(torch.tensor(rng.normal([0, 0, -2], 0.6)).float(), dim=0)
    camera, normals = (
        torch.tensor([[300.0, 300, 170, 110]]),
        normal.view(1, 3, 1, 1).repeat(1, 1, 240, 320),
    )
    depth = -2 / (normals * rays(camera, normals.shape)).sum(1)
    frames = {"depth": depth, "depth_mask": depth > 0, "normals": normals, "camera": camera}
    seen = warp(frames, [View.random(rng)], (228, 304), Grid(55, 74, 4, 5, 5))
    points = seen["depth"][:, None] * rays(seen["camera"], seen["depth"].shape)
    offsets = (points * seen["normals"]).sum(1)[seen["depth_mask"]]
    assert offsets.std() < 0.002 * offsets.mean().abs()


@pytest.mark.parametrize("seed", range(5))
def test_image_and_labels_move_together_and_no_label_is_invented(frame, seed):
    frame["image"] = (frame["labels"] == 1).to(torch.uint8).expand(3, -1, -1) * 200
    original = {key: value.clone() for key, value in frame.items()}
    seen = warp(stack([frame]), [View.random(np.random.default_rng(seed))], (114, 152))
    assert ((seen["image"][:, 0] > 100) == (seen["labels"] == 1))[
        seen["depth_mask"]
    ].float().mean() > 0.99
    assert set(seen["labels"].unique().tolist()) <= {*frame["labels"].unique().tolist(), 255}
    assert all(frame[key].equal(original[key]) for key in frame)


def test_what_falls_outside_the_frame_is_masked(frame):
    seen = warp(stack([frame]), [View(angle=0.3)], (120, 160))
    assert seen["labels"][0, 0, 0] == 255 and not seen["depth_mask"][0, 0, 0]


def test_resizing_keeps_a_lone_normal_and_invents_no_label(frame):
    frame["normals_mask"] = torch.zeros(120, 160, dtype=torch.bool)
    frame["normals_mask"][41, 83] = True
    small = resize(frame, 30)
    assert small["normals_mask"].nonzero().tolist() == [[10, 20]]
    assert small["normals"][:, 10, 20].equal(frame["normals"][:, 41, 83])
    assert set(small["labels"].unique().tolist()) <= set(frame["labels"].unique().tolist())


def test_relations_have_a_two_percent_band():
    depth = np.array([[1, 1.019, 1.021, 0.97]])
    pairs = relate(depth, np.array([[0, 1], [0, 2], [0, 3]]), np.zeros((3, 2), int))
    assert pairs[:, 4].tolist() == [0, 1, -1]


def test_sparse_annotations_are_seeded_and_valid(room):
    mask = room.labels == 1
    first, again = (random_pairs(room.depth, mask, 500, np.random.default_rng(0)) for _ in range(2))
    assert (first == again).all() and mask[first[:, [0, 2]], first[:, [1, 3]]].all()
    assert (
        random_pairs(room.depth, mask & False, 5, np.random.default_rng(0))[:, 4] == NO_PAIR
    ).all()
    kept = thin(mask, 50, np.random.default_rng(0))
    assert kept.sum() == (kept & mask).sum() == 50
