"""Time a piece of work, and measure its memory."""

import statistics
import threading
import time
from collections.abc import Callable
from typing import NamedTuple

import psutil
import torch

Work = Callable[[], object]


class Case(NamedTuple):
    work: str
    ours: Work
    peer: str = ""
    theirs: Work | None = None
    target: str = ""
    items: int = 1  # times are shown per item


class Timing(NamedTuple):
    seconds: float
    peak_bytes: int  # of the whole process, or of the GPU


def measure(work: Work, seconds: float = 1.5) -> Timing:
    """The median of repeats that fill `seconds`, after a first call that is not counted."""
    process, done = psutil.Process(), threading.Event()
    peak = [process.memory_info().rss]

    def watch() -> None:
        while not done.wait(0.005):
            peak.append(process.memory_info().rss)

    def timed() -> float:
        start = time.perf_counter()
        work()
        if torch.accelerator.is_available():
            torch.accelerator.synchronize()
        return time.perf_counter() - start

    if torch.cuda.is_available():
        torch.cuda.reset_peak_memory_stats()
    threading.Thread(target=watch, daemon=True).start()
    try:
        timed()
    finally:
        done.set()
    times = [timed()]
    while sum(times) < seconds or (len(times) < 3 and sum(times) < 4 * seconds):
        times.append(timed())
    on_gpu = torch.cuda.max_memory_allocated() if torch.cuda.is_available() else 0
    return Timing(statistics.median(times), on_gpu or max(peak))
