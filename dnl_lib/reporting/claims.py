"""Judge claims by a paired bootstrap over test scenes, against the spread between seeds."""

from collections import defaultdict
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from dnl_lib.evaluation.bootstrap import interval, resampled
from dnl_lib.evaluation.scores import load_statistics
from dnl_lib.reporting.definitions import HIGHER_IS_BETTER, Test, table_factor
from dnl_lib.reporting.records import Records

HOLDS, FAILS, UNDECIDED, NOT_RUN = (
    "holds at this budget",
    "fails at this budget",
    "undecided",
    "not run",
)
NOT_JUDGED = "not judged: generated scenes"


class Gap(NamedTuple):
    value: float
    low: float
    high: float


def verdict(gain: Gap, relation: str, margin: float = 0, spread: float = 0) -> str:
    """`gain` is positive where the run is better. Seeds alone can move it by `spread`."""
    low, high = min(gain.low, gain.value - spread), max(gain.high, gain.value + spread)
    ceiling = margin if relation == "matches" else np.inf
    if -margin < low and high < ceiling:
        return HOLDS
    return FAILS if high < -margin or low > ceiling else UNDECIDED


def overall(verdicts: list[str]) -> str:
    """One failure sinks a claim; it holds only if every part does."""
    if FAILS in verdicts:
        return FAILS
    return verdicts[0] if len(set(verdicts)) == 1 else UNDECIDED


class Judge:
    def __init__(self, records: Records) -> None:
        self.records = records
        self._samples = cache(self._resample)

    def _resample(self, run: str, protocol: str) -> tuple[dict[str, np.ndarray], list[str]]:
        statistics, scenes = load_statistics(self.records.project.scores_path(run))
        return resampled(statistics[protocol], scenes), scenes

    def _value(self, run: str, protocol: str, key: str) -> float | None:
        scores = self.records.lookup(run)[0].get("scores", {})
        return scores.get(protocol, {}).get(key, [None])[0]

    def difference(self, run: str, other: str, metric: str) -> Gap | None:
        """run − other in the tables' units, if both were scored on the same images."""
        protocol, key = metric.split(".")
        other, _, other_protocol = other.partition(":")
        sides = (run, protocol), (other, other_protocol or protocol)
        first, second = (self._value(*side, key) for side in sides)
        if first is None or second is None:
            return None
        (a, scenes), (b, other_scenes) = (self._samples(*side) for side in sides)
        if scenes != other_scenes:
            return None
        gap = first - second, *interval(a[key] - b[key])
        return Gap(*(round(number * table_factor(key), 5) for number in gap))

    def seed_spread(self, like: str, key: str) -> float | None:
        """The widest range of a metric among runs of `like`'s network that differ only in seed."""
        runs, values = self.records.project.runs, defaultdict(dict)  # type: ignore[var-annotated]
        for name, run in runs.items():
            if run.settings.network == runs[like].settings.network:
                recipe = run.settings.model_dump_json(exclude={"seed"})
                for protocol, scores in self.records.lookup(name)[0].get("scores", {}).items():
                    if key in scores:
                        values[recipe, protocol][run.settings.seed] = scores[key][0]
        ranges = [np.ptp(list(group.values())) for group in values.values() if len(group) > 1]
        return round(float(max(ranges)) * table_factor(key), 5) if ranges else None

    def judge(self, test: Test) -> dict[str, Any]:
        key = test.metric.split(".")[1]
        gain = self.difference(test.run, test.other, test.metric)
        if gain is None:
            return test._asdict() | {"verdict": NOT_RUN}
        if key not in HIGHER_IS_BETTER:
            gain = Gap(-gain.value, -gain.high, -gain.low)
        spread = self.seed_spread(test.run, key)
        outcome = verdict(gain, test.relation, test.margin, spread or 0)
        return test._asdict() | {
            "gain": gain.value,
            "low": gain.low,
            "high": gain.high,
            "seed_spread": spread,
            "verdict": NOT_JUDGED if self.records.project.profile.generated else outcome,
        }
