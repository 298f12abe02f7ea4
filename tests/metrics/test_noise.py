"""The rule that tells a gain from noise, on seeded measurements."""

import random

import pytest

from loopd.domain.metrics.noise import MOST_PAIRS, Noise, Pairs, gain_between


def play(tries, factor, *, minimize=True, draw=lambda rng, step: rng.gauss(1, 0.05)):
    """The share that is kept, and the measurements a try. Each night of 25 tries learns the noise anew."""
    rng, kept, steps = random.Random(20), 0, 0
    for number in range(tries):
        if number % 25 == 0:
            noise = Noise().with_repeats([draw(rng, steps) for _ in range(6)])
        best, tried = [], []
        while not tried or (call := Pairs(best, tried, minimize).call(noise)) == "undecided":
            for series, scale in [(tried, factor), (best, 1)][:: -1 if len(tried) % 2 else 1]:
                series.append(scale * draw(rng, steps := steps + 1))
        noise, kept = noise.with_repeats(best, tried), kept + (call == "better")
    return kept / tries, steps / tries


def test_with_five_percent_of_noise_at_most_one_idle_try_in_a_hundred_is_kept():
    share, measurements = play(10_000, 1)
    assert share <= 0.01
    assert measurements <= 12


@pytest.mark.parametrize(("factor", "minimize"), [(0.9, True), (1.1, False)])
def test_with_five_percent_of_noise_real_gains_of_ten_percent_are_kept(factor, minimize):
    share, measurements = play(3000, factor, minimize=minimize)
    assert share >= 0.95
    assert measurements <= 12


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng, step: rng.gauss(1, 0.02) * (3 if rng.random() < 0.1 else 1),
        lambda rng, step: rng.gauss(1, 0.01) * 1.01 ** abs(step % 200 - 100),
        lambda rng, step: round(rng.gauss(1, 0.05), 1),
    ],
    ids=["spikes", "drift", "a coarse clock"],
)
def test_noise_of_other_shapes_is_not_taken_for_a_gain(draw):
    assert play(2000, 1, draw=draw)[0] <= 0.02


def test_a_clear_loser_is_dropped_after_one_pair():
    assert play(300, 1.5) == (0, pytest.approx(2, abs=0.1))


@pytest.mark.parametrize(
    ("best", "tried", "call"),
    [
        ([5], [4], "undecided"),
        ([5, 5], [4, 4], "undecided"),
        ([5, 5, 5], [4, 4, 4], "better"),
        ([5, 5], [5, 5], "not_better"),
        ([0, 0], [0, 0], "not_better"),
        ([-5, -5.1, -5], [-9, -9.1, -9.1], "better"),
        ([5] * MOST_PAIRS, [4, 5.9] * 6 + [4], "not_better"),
    ],
)
def test_calls_without_earlier_noise(best, tried, call):
    assert Pairs(best, tried, minimize=True).call(Noise()) == call


@pytest.mark.parametrize(("pairs", "student"), [(3, 4.303), (5, 2.776), (10, 2.262)])
def test_the_interval_is_students_or_a_little_wider(pairs, student):
    after = [9, 11, *[10] * (pairs - 2)]
    gain = gain_between([20] * pairs, after)
    assert (gain.before, gain.after, (gain.low + gain.high) / 2) == (20, 10, pytest.approx(-10))
    assert 0.999 <= (gain.high + 10) / (student * (2 / (pairs - 1) / pairs) ** 0.5) <= 1.05
