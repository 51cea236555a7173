import numpy as np
import pytest

from dnl_lib.experiment.project import Project
from dnl_lib.reporting import claims
from dnl_lib.reporting.claims import FAILS, HOLDS, NOT_RUN, ONE_SEED, UNDECIDED, Gap
from dnl_lib.reporting.results import Results


@pytest.mark.parametrize(
    ("gain", "relation", "margin", "noise", "expected"),
    [
        ((2, 1, 3), "beats", 0, 1.7, HOLDS),
        ((2, 1, 3), "beats", 0, 1.8, UNDECIDED),
        ((2, 1, 3), "beats", 0, None, HOLDS + ONE_SEED),
        ((1, -1, 3), "beats", 0, 0, UNDECIDED),
        ((-2, -3, -1), "beats", 0, None, FAILS + ONE_SEED),
        ((0.5, -1, 1.5), "matches", 2, 0, HOLDS),
        ((1.5, 0.5, 2.5), "matches", 2, 0, UNDECIDED),
        ((4, 3, 5), "matches", 2, 0, FAILS),
        ((4, 3, 5), "keeps", 2, 0, HOLDS),
        ((-4, -5, -3), "keeps", 2, 0, FAILS),
    ],
)
def test_verdicts(gain, relation, margin, noise, expected):
    assert claims.verdict(Gap(*gain), relation, margin, noise) == expected


def test_a_claim_holds_only_if_all_of_it_does():
    parts = [
        [HOLDS, HOLDS],
        [HOLDS, UNDECIDED],
        [HOLDS, NOT_RUN],
        [HOLDS, FAILS],
        [NOT_RUN],
        [HOLDS, HOLDS + ONE_SEED],
    ]
    assert list(map(claims.overall, parts)) == [
        HOLDS,
        UNDECIDED,
        UNDECIDED,
        FAILS,
        NOT_RUN,
        HOLDS + ONE_SEED,
    ]


def test_seed_noise_by_hand():
    assert claims.seed_noise([[1, 2, 3], [9]]) == pytest.approx(4.303 * 2**0.5, rel=1e-3)
    assert claims.seed_noise([[1], [2]]) is None


@pytest.mark.parametrize("seed_deviation", [0, 0.03, 0.1, 1])
@pytest.mark.parametrize("shares_a_run", [False, True])
def test_two_equal_methods_are_told_apart_at_most_one_time_in_twenty(seed_deviation, shares_a_run):
    """Each run scores 200 scenes, with noise of its own on each and its seed's shift on all."""
    rng, trials, alarms = np.random.default_rng(0), 20_000, 0
    weights = rng.multinomial(200, np.full(200, 1 / 200), 400) / 200
    runs = rng.normal(0, 1, (trials, 5, 200)) + rng.normal(0, seed_deviation, (trials, 5, 1))
    gaps, means = runs[:, 2 if shares_a_run else 3] - runs[:, 4], runs.mean(2)
    lows, highs = np.percentile(gaps @ weights.T, [2.5, 97.5], axis=1)
    for gap, low, high, seeds in zip(gaps.mean(1), lows, highs, means[:, :3]):
        alarms += (
            claims.verdict(Gap(gap, low, high), "beats", 0, claims.seed_noise([seeds])) != UNDECIDED
        )
    assert alarms / trials <= 0.05


def test_a_seed_estimate_serves_only_its_own_network_data_and_metric(root):
    results = Results(Project("laptop", root))

    def seeds(run, protocol):
        return max(
            map(len, results.judge.seed_groups(results.records[run], protocol, "pixel_accuracy"))
        )

    assert seeds("labels13_rgb_12", "labels13") == 3
    assert seeds("siftflow_vgg", "labels33") == seeds("modern", "labels13") == 1
