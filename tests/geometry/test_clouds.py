import os

import numpy as np
import pytest

from dnl_lib.geometry.camera import Camera
from dnl_lib.geometry.clouds import Cloud
from dnl_lib.geometry.viewer import SideBySide, import_open3d, still


def cloud_of(depth):
    normals, colours = np.zeros((*depth.shape, 3)), np.zeros((*depth.shape, 3), np.uint8)
    normals[..., 2], colours[..., 0] = -1, 255
    return Cloud.from_maps(depth, normals, colours, Camera.from_fov(60, depth.shape))


def test_open3d_reads_a_wall_back_in_metres(tmp_path):
    try:
        open3d = import_open3d()
    except (ImportError, OSError):
        if os.environ.get("CI"):
            raise
        pytest.skip("Open3D does not load here")
    assert os.environ["OPEN3D_DISABLE_WEB_VISUALIZER"] == "true"
    cloud_of(np.full((4, 6), 5.0)).save(tmp_path / "wall.ply")
    read = open3d.io.read_point_cloud(str(tmp_path / "wall.ply"))
    assert np.asarray(read.points)[:, 2].tolist() == [5] * 24
    assert np.allclose(read.colors, [1, 0, 0]) and np.allclose(read.normals, [0, 0, -1])


@pytest.mark.parametrize("width", [40, 640, 4000])
def test_no_point_flies_between_two_surfaces(width):
    step = np.interp(np.linspace(0, 1, width), [0.48, 0.52], [1, 4])
    z = cloud_of(np.tile(step, (width * 3 // 4, 1))).points[:, 2]
    assert not ((z > 1.5) & (z < 3.5)).any() and set(z) >= {1, 4}
    assert len(z) <= 1_000_000


def test_a_floor_is_not_mistaken_for_an_edge(room):
    assert len(cloud_of(room.depth).points) > 0.85 * room.depth.size


def test_clouds_show_with_no_display_and_no_web_viewer(room):
    cloud = Cloud.from_maps(room.depth, room.normals, room.image, room.camera)
    view = SideBySide(a=cloud, b=cloud)
    assert (np.asarray(view.picture()) < 250).mean() > 0.05
    assert len(view._repr_mimebundle_()["application/vnd.plotly.v1+json"]["data"]) == 2


def test_a_still_shows_the_nearer_of_two_points():
    towards = np.array([0, -np.sin(np.radians(15)), -np.cos(np.radians(15))])  # the viewer
    pivot, colours = np.array([0, 0, 4.0]), np.array([[0, 0, 255], [255, 0, 0]], np.uint8)
    picture = still(Cloud(np.array([pivot, pivot + towards]), colours, colours), pivot, (9, 9), 0)
    assert picture[4, 4].tolist() == [255, 0, 0] and (picture[0] == 255).all()
