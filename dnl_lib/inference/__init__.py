"""Run a network over frames, and put its outputs back on the image."""
