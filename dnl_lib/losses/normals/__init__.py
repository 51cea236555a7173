"""Losses against true normals, on predicted normals or on predicted depth."""
