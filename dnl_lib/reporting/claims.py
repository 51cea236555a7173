"""Judge claims against two kinds of chance: the scenes tested, and the seeds drawn."""

import json
import re
from collections import defaultdict
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from scipy.special import stdtrit

from dnl_lib.evaluation.bootstrap import has_intervals, interval, resampled
from dnl_lib.experiment.scores import load_statistics
from dnl_lib.reporting.definitions import HIGHER_IS_BETTER, Test, table_factor
from dnl_lib.reporting.records import Record, Records

HOLDS, FAILS, UNDECIDED, NOT_RUN = (
    "holds at this budget",
    "fails at this budget",
    "undecided",
    "not run",
)
ONE_SEED = ", with no estimate of seed noise"
NOT_JUDGED, MIXED_DATA = "not judged: generated scenes", "not judged: different copies of the data"
MIXED_AGES = "not judged: one of the runs is outdated"
FEW_SCENES = "not judged: too few test scenes"


class Gap(NamedTuple):
    value: float
    low: float
    high: float


def seed_noise(groups: list[list[float]], counts: tuple[int, int] = (1, 1)) -> float | None:
    """How far seeds alone move the gap between means of so many runs, 19 times in 20.

    Each group holds the scores of runs that differ only in seed. Their variance is pooled.
    """
    if not (freedom := sum(len(group) - 1 for group in groups)):
        return None
    variance = sum(np.var(group) * len(group) for group in groups) / freedom
    return float(stdtrit(freedom, 0.975) * np.sqrt(variance / counts[0] + variance / counts[1]))


def verdict(gain: Gap, relation: str, margin: float = 0, noise: float | None = None) -> str:
    """`gain` is positive where the run is better. Its interval and the noise add in quadrature."""
    low = gain.value - np.hypot(gain.value - gain.low, noise or 0)
    high = gain.value + np.hypot(gain.high - gain.value, noise or 0)
    ceiling, mark = margin if relation == "matches" else np.inf, ONE_SEED * (noise is None)
    if -margin < low and high < ceiling:
        return HOLDS + mark
    return FAILS + mark if high < -margin or low > ceiling else UNDECIDED


def overall(verdicts: list[str]) -> str:
    """One failure sinks a claim; it holds only if every part does."""
    for failure in (FAILS, FAILS + ONE_SEED):
        if failure in verdicts:
            return failure
    if all(verdict.startswith(HOLDS) for verdict in verdicts):
        return max(verdicts, key=len)
    return verdicts[0] if len(set(verdicts)) == 1 else UNDECIDED


def same_data(one: Record, other: Record) -> bool:
    shared = one["data"].keys() & other["data"].keys()
    return all(one["data"][name]["hash"] == other["data"][name]["hash"] for name in shared)


def _commit(record: Record) -> str:
    return record["training"]["commit"]


def _but_seed(record: Record) -> str:
    phases = [phase | {"seed": 0} for phase in (*record["earlier_phases"], record["settings"])]
    return json.dumps([record["stale"], record["data"], phases], sort_keys=True)


class Judge:
    def __init__(self, records: Records) -> None:
        self.records = records
        self._samples = cache(self._resample)

    def _resample(self, run: str, protocol: str) -> tuple[dict[str, np.ndarray], list[str]]:
        statistics, scenes = load_statistics(self.records.project.archive.published(run))
        return resampled(statistics[protocol], scenes), scenes

    def _value(self, run: str, protocol: str, key: str) -> float | None:
        return self.records.get(run, {}).get("scores", {}).get(protocol, {}).get(key, [None])[0]

    def seeds_of(self, run: str) -> list[str]:
        """The run, and its repeats: those named `<run>_seed<n>` that differ in nothing else."""
        repeats = (
            name for name in self.records if re.fullmatch(rf"{re.escape(run)}_seed\d+", name)
        )
        record = self.records.get(run, {})
        return [
            run,
            *(n for n in repeats if record and _but_seed(self.records[n]) == _but_seed(record)),
        ]

    def estimate(self, run: str, protocol: str, key: str) -> Gap | None:
        """The mean over the run's seeds and its interval, whose ends may be None."""
        if (
            not (record := self.records.measuring(run, protocol))
            or key not in record["scores"][protocol]
        ):
            return None
        alone, runs = Gap(*record["scores"][protocol][key]), self.seeds_of(run)
        if len(runs) == 1 or alone.low is None or not (mean := self._mean(runs, protocol, key)):
            return alone
        return Gap(mean[0], *interval(mean[1]))

    def _mean(
        self, runs: list[str], protocol: str, key: str
    ) -> tuple[float, Any, list[str]] | None:
        """The value, its resamples and the scenes."""
        values = [self._value(run, protocol, key) for run in runs]
        if None in values:
            return None
        samples = [self._samples(run, protocol) for run in runs]
        return float(np.mean(values)), np.mean([s[key] for s, _ in samples], 0), samples[0][1]  # type: ignore[arg-type]

    def _sides(self, run: str, other: str) -> tuple[list[str], list[str]]:
        first, second = self.seeds_of(run), self.seeds_of(other)
        return ([run], [other]) if run != other and {*first} & {*second} else (first, second)

    def difference(self, run: str, other: str, metric: str) -> Gap | None:
        """run − other in the tables' units, if both were scored on the same images."""
        protocol, key = metric.split(".")
        other, _, other_protocol = other.partition(":")
        sides = zip(self._sides(run, other), (protocol, other_protocol or protocol))
        first, second = (self._mean(runs, its_protocol, key) for runs, its_protocol in sides)
        if not (first and second and same_data(self.records[run], self.records[other])):
            return None
        if first[2] != second[2] or not has_intervals(first[2]):
            return None
        gap = first[0] - second[0], *interval(first[1] - second[1])
        return Gap(*(round(number * table_factor(key), 5) for number in gap))

    def seed_groups(self, like: Record, protocol: str, key: str) -> list[list[float]]:
        """Scores of runs that differ only in seed, for the same network, data and metric."""
        groups: dict[str, dict[str, float]] = defaultdict(dict)
        for name, record in self.records.items():
            alike = all(
                record["settings"][k] == like["settings"][k] for k in ("network", "dataset")
            )
            if (
                alike
                and same_data(record, like)
                and (value := self._value(name, protocol, key)) is not None
            ):
                phases = [*record["earlier_phases"], record["settings"]]
                groups[_but_seed(record)][str([phase["seed"] for phase in phases])] = (
                    value * table_factor(key)
                )
        return [[*group.values()] for group in groups.values()]

    def _of_different_ages(self, *names: str) -> bool:
        """Whether two records may differ in more than their runs now do, such as in budget."""
        one, other = (self.records[name] for name in names)
        if bool(one["stale"]) != bool(other["stale"]) and _commit(one) != _commit(other):
            return True
        first, second = (self.records.project.runs[name].keys(scoring=False) for name in names)
        alike = [key for key in first.keys() & second.keys() if first[key] == second[key]]
        return any(one["settings"].get(key) != other["settings"].get(key) for key in alike)

    def judge(self, test: Test) -> dict[str, Any]:
        protocol, key = test.metric.split(".")
        pair = [self.records.get(name.split(":")[0]) for name in (test.run, test.other)]
        if not (pair[0] and pair[1]):
            return test._asdict() | {"verdict": NOT_RUN, "stale": ""}
        found = test._asdict() | {"stale": pair[0]["stale"] or pair[1]["stale"]}
        if self._of_different_ages(test.run, test.other.partition(":")[0]):
            return found | {"verdict": MIXED_AGES, "stale": ""}
        if (gain := self.difference(test.run, test.other, test.metric)) is None:
            few = None in pair[0]["scores"].get(protocol, {}).get(key, ())
            why = FEW_SCENES if few else NOT_RUN
            return found | {"verdict": why if same_data(pair[0], pair[1]) else MIXED_DATA}
        if key not in HIGHER_IS_BETTER:
            gain = Gap(-gain.value, -gain.high, -gain.low)
        ours, others = self._sides(test.run, test.other.partition(":")[0])
        noise = seed_noise(self.seed_groups(pair[0], protocol, key), (len(ours), len(others)))
        outcome = verdict(gain, test.relation, test.margin, noise)
        found |= {
            "gain": gain.value,
            "low": gain.low,
            "high": gain.high,
            "seed_spread": noise and round(noise, 5),
        }
        return found | {
            "verdict": NOT_JUDGED if self.records.project.profile.generated else outcome
        }
