"""The device, its precision, and the other processes of a `torchrun` job."""

import ctypes
import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import torch
import torch.distributed as distributed


@cache
def pick_device() -> torch.device:
    """CUDA, else MPS, else the CPU."""
    if torch.cuda.is_available():
        torch.cuda.set_device(int(os.environ.get("LOCAL_RANK", 0)))
        torch.backends.cudnn.benchmark = True
        return torch.device("cuda", torch.cuda.current_device())
    return torch.device("mps" if torch.backends.mps.is_available() else "cpu")


def compute_dtype(precision: str = "auto") -> torch.dtype:
    """bfloat16 where the hardware has it, else float32."""
    if pick_device().type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = pick_device().type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if native and precision == "auto" else torch.float32


def autocast(precision: str = "auto") -> torch.autocast:
    mixed = compute_dtype(precision) == torch.bfloat16
    return torch.autocast(pick_device().type, torch.bfloat16, enabled=mixed)


def describe(precision: str = "auto") -> str:
    device = pick_device()
    if device.type == "cuda":
        name = torch.cuda.get_device_name(device)
    else:
        name = f"{platform.machine()} {device.type.upper()}, {torch.get_num_threads()} threads"
    processes = f"{world_size()} × " if world_size() > 1 else ""
    return f"{processes}{name}, {str(compute_dtype(precision)).removeprefix('torch.')}"


def keep_freed_memory() -> None:
    """Stop glibc returning each large tensor to the system, only to fault it in again next step."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_max = -1, -4
        ctypes.CDLL(None).mallopt(trim_threshold, 2**31 - 1)
        ctypes.CDLL(None).mallopt(mmap_max, 0)


def rank() -> int:
    return distributed.get_rank() if distributed.is_initialized() else 0


def world_size() -> int:
    return distributed.get_world_size() if distributed.is_initialized() else 1


def barrier() -> None:
    if distributed.is_initialized():
        distributed.barrier()


@contextmanager
def process_group() -> Iterator[None]:
    """Join the other processes if `torchrun` started this one."""
    if "RANK" not in os.environ:
        yield
        return
    from datetime import timedelta

    # The others wait while the first prepares data, which takes hours for NYU raw.
    backend = "nccl" if pick_device().type == "cuda" else "gloo"
    distributed.init_process_group(backend, timeout=timedelta(days=1))
    try:
        yield
    finally:
        distributed.destroy_process_group()


@contextmanager
def first_process_first() -> Iterator[None]:
    """Let the first process build what is shared; the others then find it there."""
    if rank():
        barrier()
    yield
    if not rank():
        barrier()
