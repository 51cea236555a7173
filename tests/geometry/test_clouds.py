import os
import subprocess
import sys

import numpy as np
import pytest

from dnl_lib.geometry.camera import Camera
from dnl_lib.geometry.clouds import Cloud
from dnl_lib.geometry.viewer import SideBySide, open3d


def cloud_of(depth):
    normals, colours = np.zeros((*depth.shape, 3)), np.zeros((*depth.shape, 3), np.uint8)
    normals[..., 2], colours[..., 0] = -1, 255
    return Cloud.from_maps(depth, normals, colours, Camera.from_fov(60, depth.shape))


def test_open3d_reads_a_wall_back_in_metres(tmp_path):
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
    assert os.environ["OPEN3D_DISABLE_WEB_VISUALIZER"] == "true"


def test_the_core_imports_neither_dvc_jupyter_nor_open3d():
    modules = ("jobs", "training.trainer", "evaluation.evaluator", "prediction.export")
    code = f"import sys, {', '.join(f'dnl_lib.{m}' for m in modules)}; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    assert not {"dvc", "IPython", "open3d", "papermill"} & set(loaded.stdout.split())
