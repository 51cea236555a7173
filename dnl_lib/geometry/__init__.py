"""Cameras, normals and point clouds. The camera frame is x right, y down, z forward."""
