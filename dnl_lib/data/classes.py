"""NYU's 13 and 4 classes, as groups of its 40."""

import numpy as np

from dnl_lib.data.sample import VOID

# The published number of each of the 40 classes in the coarser sets. The 13 are Handa et al.'s.
_GROUPS = {
    13: "12 5 6 1 4 9 10 12 13 6 8 6 13 10 6 13 6 7 7 5 7 3 2 6 11 7 7 7 7 7 7 6 7 7 7 7 7 7 6 7",
    4: "2 1 3 3 3 3 3 2 2 3 4 2 2 3 3 2 3 4 4 4 4 2 4 3 4 4 4 2 4 2 4 3 3 4 4 3 4 2 3 4",
}


def label_lookup(classes: int) -> np.ndarray:
    """A 256-entry table from stored labels to a run's. Only NYU's 4 and 13 change anything."""
    if classes not in _GROUPS:
        return np.arange(256, dtype=np.uint8)
    lookup = np.full(256, VOID, np.uint8)
    lookup[:40] = np.array(_GROUPS[classes].split(), np.uint8) - 1
    return lookup
