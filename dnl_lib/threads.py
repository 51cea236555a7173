"""Leave busy cores alone. Torch's threads work in lockstep, so one that waits stalls all."""

import os
import time

import psutil
import torch

PERIOD = 0.5  # seconds between looks at the machine's load


class Throttle:
    """Lowers torch's thread count by the cores that other processes use, and raises it again."""

    def __init__(self) -> None:
        self.ceiling = self.chosen = 0
        self.last = self._sample()

    @staticmethod
    def _sample() -> tuple[float, float]:
        """The time, and the seconds that our cores have stood idle or worked for us."""
        times = psutil.cpu_times(percpu=True)
        ours = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else range(len(times))
        idle = [core.idle + getattr(core, "iowait", 0) for i, core in enumerate(times) if i in ours]
        return time.monotonic(), sum(idle) + time.process_time()

    def __call__(self) -> None:
        waited = time.monotonic() - self.last[0]
        if "OMP_NUM_THREADS" in os.environ or waited < (PERIOD if self.chosen else PERIOD / 5):
            return
        if torch.get_num_threads() != self.chosen:  # torch's default, or the user's own choice
            self.ceiling = torch.get_num_threads()
        before, self.last = self.last, self._sample()
        free = (self.last[1] - before[1]) / waited
        self.chosen = max(min(round(free), self.ceiling), 1)
        if self.chosen != torch.get_num_threads():
            torch.set_num_threads(self.chosen)


use_free_cores = Throttle()
