import random

import pytest
from bisection.simulation import World, default_scheduler, play

from carve.search.bisection.bayesian import Bayesian
from carve.search.bisection.fixed import Fixed
from carve.search.bisection.scheduler import Finding, Tally
from carve.search.rules import Threshold


def test_a_flaky_regression_is_found_in_few_trials():
    culprits = range(1, 65)
    games = [play(World(64, at, rate=0.3), seed) for seed, at in enumerate(culprits)]
    assert sum(game.blames(at) for game, at in zip(games, culprits, strict=True)) >= 61
    assert sum(game.trials for game in games) / len(games) <= 80


@pytest.mark.parametrize(("slots", "jitter", "most_rounds"), [(1, 0, 16), (16, 0.05, 5)])
def test_a_steady_regression_takes_few_rounds(slots, jitter, most_rounds):
    for culprit in range(1, 65, 3):
        game = play(World(64, culprit, jitter=jitter), culprit, slots)
        assert game.blames(culprit)
        assert round(game.rounds) <= most_rounds


def test_a_very_long_history_costs_its_logarithm():
    game = play(World(10**9, 123_456_789))
    assert game.blames(123_456_789)
    assert game.trials <= 45


def test_a_test_that_was_always_flaky_has_no_culprit():
    games = [play(World(64, 0, rate=0.3), seed) for seed in range(30)]
    assert sum(game.conclusion.finding is Finding.GOOD_FAILS for game in games) >= 28


def test_the_good_commit_is_only_said_to_fail_once_it_has():
    def conclusion(good):
        tallies = {0: good, 3: Tally(50, 50), 10_000: Tally(50, 50)}
        return default_scheduler(10_000).conclude(tallies, [])

    assert conclusion(Tally(misses=1)) is None
    assert conclusion(Tally(1, 1)).finding is Finding.GOOD_FAILS


def test_a_rise_from_a_low_rate_is_placed():
    games = [play(World(16, 9, rate=0.5, background=0.05), seed) for seed in range(40)]
    assert sum(game.blames(9) for game in games) >= 38


def test_one_failure_is_not_enough_to_blame_a_flaky_commit():
    def conclusion(hits):
        tallies = {0: Tally(misses=20), 1: Tally(misses=20), 2: Tally(hits, 2), 64: Tally(3, 3)}
        return default_scheduler(64).conclude(tallies, [])

    assert conclusion(1) is None
    assert conclusion(6).suspects == range(2, 3)


def test_it_gives_up_once_the_rarest_rate_is_ruled_out():
    game = play(World(64, 10, rate=0), slots=8)
    assert game.conclusion.finding is Finding.BAD_PASSES
    assert game.tallies[64].misses == 59  # The least n with 0.95 ** n below 0.05.


def test_more_confidence_costs_more_trials():
    def trials(confidence):
        games = (
            play(World(16, 7, rate=0.5), seed, scheduler=Bayesian(16, confidence, 0.05))
            for seed in range(10)
        )
        return sum(game.trials for game in games)

    assert trials(0.999) > 1.2 * trials(0.8)


def test_broken_commits_before_the_culprit_widen_the_answer():
    game = play(World(64, 25, broken=range(20, 30)))
    assert (game.conclusion.finding, game.conclusion.suspects) == (Finding.RANGE, range(20, 31))


def test_a_long_broken_stretch_is_not_tried_commit_by_commit():
    game = play(World(100_000, 50_000, broken=range(20_000, 70_000)))
    assert game.conclusion.suspects == range(20_000, 70_001)
    assert game.trials < 150


def test_nothing_is_blamed_if_no_earlier_commit_can_be_tested():
    game = play(World(64, 10, broken=range(10)))
    assert game.conclusion.finding is Finding.UNTESTABLE


def test_it_waits_for_slow_failures():
    tallies = {0: Tally(misses=20), 1: Tally(misses=40), 2: Tally(hits=3, misses=6)}
    assert default_scheduler(2).conclude(tallies, []).suspects == range(2, 3)
    assert default_scheduler(2).conclude(tallies, [1]) is None


def test_costly_builds_are_reused():
    def rounds(mind_builds):
        world = World(64, 40, rate=0.3, build_rounds=50)
        return sum(play(world, seed, mind_builds=mind_builds).rounds for seed in range(6))

    assert rounds(True) < 0.7 * rounds(False)


def test_any_history_ends_and_a_steady_answer_holds_the_culprit():
    for seed in range(80):
        rng = random.Random(seed)
        last = rng.choice([1, 2, 3, 10, 40])
        share = rng.choice([0, 0.2, 0.8])
        broken = {at for at in range(last + 1) if rng.random() < share}
        world = World(last, rng.randint(0, last), broken=broken, stray=rng.choice([0, 0.2]))
        conclusion = play(world, seed, slots=rng.choice([1, 3, 8])).conclusion
        if conclusion.finding in (Finding.CULPRIT, Finding.RANGE):
            assert world.culprit in conclusion.suspects, seed
        elif conclusion.finding is Finding.GOOD_FAILS:
            assert world.culprit == 0, seed
        else:
            assert conclusion.obstacle in broken, seed


@pytest.mark.parametrize("slots", [1, 16])
def test_the_fixed_rule_finds_every_steady_culprit(slots):
    for culprit in range(1, 65):
        game = play(World(64, culprit), slots=slots, scheduler=Fixed(64, Threshold(5, 2)))
        assert game.blames(culprit)
        assert all(tally.trials <= 5 for tally in game.tallies.values())


def test_the_fixed_rule_stops_trying_a_commit_once_it_is_decided():
    game = play(World(2, 2), scheduler=Fixed(2, Threshold(10, 3)))
    assert game.tallies == {0: Tally(misses=8), 1: Tally(misses=8), 2: Tally(hits=3)}


@pytest.mark.parametrize("slots", [1, 16])
@pytest.mark.parametrize(
    ("world", "finding"),
    [
        (World(8, 0), Finding.GOOD_FAILS),
        (World(8, 9), Finding.BAD_PASSES),
        (World(8, 6, broken={4}), Finding.UNTESTABLE),
        (World(8, 6, broken={2}), Finding.CULPRIT),  # Only working ahead ever meets it.
    ],
)
def test_the_fixed_rule_needs_sound_ends_and_a_sound_path(world, finding, slots):
    game = play(world, slots=slots, scheduler=Fixed(8, Threshold(2)))
    assert game.conclusion.finding is finding
