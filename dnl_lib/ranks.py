"""The other processes of a distributed job. Alone, a process is rank 0 of 1."""

from typing import Any

import torch.distributed as distributed


def rank() -> int:
    return distributed.get_rank() if distributed.is_initialized() else 0


def count() -> int:
    return distributed.get_world_size() if distributed.is_initialized() else 1


def gather(value: Any) -> list[Any]:
    """Every process's value. It waits for them all, so it also serves as a barrier."""
    values = [value] * count()
    if count() > 1:
        distributed.all_gather_object(values, value)
    return values
