"""The device to compute on, its precision and its memory layout."""

import ctypes
import os
import platform
import shutil
import sys
import warnings
from functools import cache

import torch
from torch import Tensor, nn

from dnl_lib.errors import DnlError, Reason, require


@cache
def pick_device() -> torch.device:
    """DNL_DEVICE; or else CUDA or MPS, if it computes what the CPU does; or else the CPU."""
    asked = os.environ.get("DNL_DEVICE", "").strip().lower()
    require(asked or "cpu", ("cpu", "cuda", "mps"), "DNL_DEVICE (cpu, cuda or mps)")
    kind = asked or _accelerator_at_hand()
    if kind != "cpu" and (fault := _fault(kind)):
        if asked:
            raise DnlError(f"DNL_DEVICE is {asked}, but {fault}")
        print(f"dnl: using the CPU, since {fault}", file=sys.stderr)
        return torch.device("cpu")
    if kind == "cuda":
        torch.backends.cudnn.benchmark = True
        torch.backends.cudnn.allow_tf32 = False  # or float32 convolutions would keep only 10 bits
        return torch.device("cuda", torch.cuda.current_device())
    return torch.device(kind)


def is_chosen() -> bool:
    return bool(os.environ.get("DNL_DEVICE", "").strip())


def _accelerator_at_hand() -> str:
    if torch.backends.mps.is_available():
        return "mps"
    with warnings.catch_warnings(action="ignore"):  # `_fault` explains an old driver
        shown = os.environ.get("CUDA_VISIBLE_DEVICES") not in ("", "-1")
        return (
            "cuda" if torch.cuda.is_available() or (shown and shutil.which("nvidia-smi")) else "cpu"
        )


def _fault(kind: str) -> Reason:
    """Why a device cannot be trusted, with the cure; or "" if a small training step is right."""
    try:
        with warnings.catch_warnings(action="ignore"):
            if kind == "cuda":
                torch.cuda.init()
                torch.cuda.set_device(int(os.environ.get("LOCAL_RANK", 0)))
            found = _probe(torch.device(kind))
        if torch.allclose(found, _probe(torch.device("cpu")), rtol=0.02, atol=0.02):
            return ""
        symptom = "its gradients are not the CPU's"
    except (RuntimeError, AssertionError) as error:
        symptom = str(error).strip().split("\n")[0].split(". ")[0]
    cure = "A later torch may mend it."
    if kind == "cuda":  # CUDA 13 builds need compute capability 7.5 and driver 580
        cure = (
            "If the card is older than a T4 or the driver older than 580, or torch is a CPU build, "
            f"run: pip install --force-reinstall torch=={torch.__version__.split('+')[0]} "
            "--index-url https://download.pytorch.org/whl/cu126"
        )
    return f"{kind} does not work ({symptom}). {cure}"


@torch.inference_mode(False)
@torch.enable_grad()
def _probe(device: torch.device) -> Tensor:
    """Outputs and gradients of the layers that our networks are made of."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        layers = nn.Conv2d(4, 8, 3), nn.BatchNorm2d(8), nn.AvgPool2d(2), nn.Conv2d(8, 4, 3)
        network, images = nn.Sequential(*layers), torch.randn(2, 4, 14, 18)
    outputs = place(network, device)(laid_out(images.to(device)))
    gradients = torch.autograd.grad(outputs.square().sum(), list(network.parameters()))
    return torch.cat([values.detach().cpu().flatten() for values in (outputs, *gradients)])


def _layout(device: torch.device) -> torch.memory_format:
    """Channels-last is faster, but on MPS it breaks BatchNorm's and AvgPool's gradients."""
    return torch.contiguous_format if device.type == "mps" else torch.channels_last


def laid_out(maps: Tensor) -> Tensor:
    """B×C×H×W maps in the memory layout that suits their device."""
    return maps.contiguous(memory_format=_layout(maps.device))


def place(module: nn.Module, device: torch.device) -> nn.Module:
    return module.to(device, memory_format=_layout(device))  # type: ignore[call-overload]


def send(tensor: Tensor, device: torch.device) -> Tensor:
    """Copy to the device without waiting where that is safe: on MPS the source may be freed."""
    return tensor.to(device, non_blocking=device.type == "cuda")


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
    if (device := pick_device()).type == "cuda":
        name = torch.cuda.get_device_name(device)
    else:
        name = f"{platform.machine()} {device.type.upper()}, {torch.get_num_threads()} threads"
    return f"{name}, {str(compute_dtype(precision)).removeprefix('torch.')}"


def keep_freed_memory() -> None:
    """Stop glibc returning each large tensor to the system, only to fault it in again next step."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_max = -1, -4
        ctypes.CDLL(None).mallopt(trim_threshold, 2**31 - 1)
        ctypes.CDLL(None).mallopt(mmap_max, 0)
