import numpy as np
import pytest
import torch

from dnl_lib import DnlError, normals_from_depth
from dnl_lib.data.scenes import render_room
from dnl_lib.geometry.camera import Camera
from dnl_lib.geometry.normals import difference_normals
from dnl_lib.geometry.plane_fit import plain_normal
from dnl_lib.geometry.projection import project
from dnl_lib.metrics import angles

CAMERA = Camera(300, 340, 170, -60)  # looks below and to the left of its axis


def plane_depth(normal):
    return -2 / (CAMERA.rays((40, 150)).astype(float) @ normal)


def random_plane(seed):
    normal = np.random.default_rng(seed).normal([0, 0, -3], 0.8)
    return normal / np.linalg.norm(normal)


@pytest.mark.parametrize(
    "normal", [(0, 0, -1), (0, -1, 0), (1, 0, 0), *map(random_plane, range(6))]
)
def test_exact_planes_give_the_documented_vectors(normal):
    depth = plane_depth(normal)[:, :100]
    fitted, found = normals_from_depth(depth, CAMERA)
    differenced = difference_normals(torch.tensor(depth)[None], torch.tensor([CAMERA]).double())
    assert np.allclose(
        plain_normal(CAMERA.rays(depth.shape) * depth[..., None], 20, 50), normal, atol=1e-4
    )
    assert found.all()
    assert np.abs(fitted - normal).max() < 2e-3
    assert np.abs(differenced[0].permute(1, 2, 0).numpy() - normal).max() < 1e-4


@pytest.mark.parametrize("noise", [0.001, 0.01])
def test_fit_is_within_a_fifth_of_a_degree_of_the_uncentred_float64_original(noise):
    rng, room = np.random.default_rng(0), render_room(2, (480, 640))
    depth = (room.depth * rng.normal(1, noise, room.depth.shape)).astype(np.float32)
    points = room.camera.rays(depth.shape).astype(float) * depth[..., None]
    normals = normals_from_depth(depth, room.camera)[0]
    pixels = rng.integers(9, [470, 630], (1500, 2))
    errors = [angles(plain_normal(points, y, x), normals[y, x]) for y, x in pixels]
    assert np.mean(errors) < 0.2


@pytest.mark.parametrize("missing", [0, -1, np.nan, np.inf])
def test_missing_depth_is_masked_and_spoils_no_neighbour(missing):
    depth = np.full((30, 30), 2.0)
    depth[10:15, 10:15] = missing
    normals, found = normals_from_depth(depth, CAMERA)
    assert (found == (depth == 2)).all()
    assert np.allclose(normals[found], [0, 0, -1], atol=1e-4) and not normals[~found].any()


def test_a_line_of_points_has_no_plane():
    assert not normals_from_depth(np.ones((1, 30)), CAMERA)[1].any()


@pytest.mark.parametrize(
    ("shape", "camera"), [((4, 4, 3), CAMERA), ((4, 4), (0, 1, 2, 2)), ((4, 4), (1, 2))]
)
def test_bad_arguments_are_refused(shape, camera):
    with pytest.raises(DnlError):
        normals_from_depth(np.ones(shape), camera)


def test_generated_rooms_agree_with_their_own_depth(room):
    assert np.median(angles(normals_from_depth(room.depth, room.camera)[0].T, room.normals.T)) < 0.1


def test_resizing_keeps_a_plane_its_metric_size():
    def width(camera, size):
        rays = camera.rays(size)
        return (rays[0, -1, 0] - rays[0, 0, 0]) * size[1] / (size[1] - 1), rays[..., 0].mean()

    small = CAMERA.resized((40, 150), (8, 30))
    assert width(small, (8, 30)) == pytest.approx(width(CAMERA, (40, 150)), rel=1e-5)


def test_projection_keeps_row_ends_apart_and_the_nearer_point():
    points = np.array([[4, 0, 2], [0, 3, 3], [5, 5, 5], [4, 4, 4], [-1, 0, -1.0]]).T
    assert project(points, Camera(1, 1, 0, 0), (2, 3)).tolist() == [[0, 0, 2], [3, 4, 0]]
