"""What a number of trials says about how often a failure happens."""

import math

RISK = 0.05
_Z = 1.959964  # The normal quantile that leaves RISK in the two tails.


def interval(hits: int, trials: int) -> tuple[float, float]:
    """Wilson's 95% interval for a rate."""
    if not trials:
        return 0.0, 1.0
    centre = hits + _Z**2 / 2
    spread = _Z * math.sqrt(hits * (trials - hits) / trials + _Z**2 / 4)
    low, high = ((centre + side * spread) / (trials + _Z**2) for side in (-1, 1))
    return low if hits else 0.0, high if hits < trials else 1.0


def ruled_out(clean_trials: int) -> float:
    """A failure at least this frequent would have shown in so many trials, 95% of the time."""
    return 1 - math.pow(RISK, 1 / clean_trials)


def chance_of_luck(hits: int, trials: int, clean_trials: int) -> float:
    """If nothing changed, the chance that all the failures fell in the baseline (Fisher's test).

    Unlike (1 - hits / trials) ** clean_trials, it allows for a baseline that failed more often
    than the command usually does.
    """
    return math.prod((trials - hit) / (trials + clean_trials - hit) for hit in range(hits))


def trials_needed(hits: int, trials: int) -> int:
    """The fewest clean trials that bring `chance_of_luck` under RISK. `hits` is at least 1."""
    needed, chance = 0, 1.0
    while chance > RISK * (1 - 1e-9):  # Exactly RISK is not under it, however it was rounded.
        needed += 1
        chance *= (trials + needed - hits) / (trials + needed)
    return needed


def trials_to_replay(hits: int, trials: int) -> int:
    """Enough to miss, once in a thousand replays, a failure that showed so often."""
    return math.ceil(math.log(0.001) / math.log(1 - max(1, hits) / (trials + 2)))


def show_rate(rate: float) -> str:
    """Two digits or so, and never 0% or 100% for what is not."""
    return f"{rate:.0%}" if 0.1 <= rate <= 0.99 else f"{rate * 100:.{2 if rate < 0.1 else 5}g}%"
