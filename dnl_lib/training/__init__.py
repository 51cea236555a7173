"""One trainer for every network and task."""
