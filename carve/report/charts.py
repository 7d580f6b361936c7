"""The geometry of the charts against time. The template draws it."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

WIDTH, HEIGHT = 480, 210
LEFT, RIGHT, TOP, BOTTOM = 44, 462, 12, 184
_MOST_TICKS = 5
_TIME_UNITS = (("h", 3600), ("min", 60), ("s", 1))


class Tick(NamedTuple):
    place: float
    label: str


class ChartLine(NamedTuple):
    name: str
    path: str  # SVG path data, in steps: a value holds until the next.


@dataclass(frozen=True)
class Chart:
    lines: list[ChartLine]
    across: list[Tick]
    up: list[Tick]


def chart(seconds: Sequence[float], series: dict[str, Sequence[int]], logarithmic: bool) -> Chart:
    end = max(seconds[-1], 0.001)
    most = max(1, *(max(values) for values in series.values()))
    scale: Callable[[float], float] = float
    if logarithmic:
        powers = max(1, math.ceil(math.log10(most)))
        stride = math.ceil(powers / _MOST_TICKS)
        marks = [10**power for power in range(0, powers + stride, stride)]
        scale = lambda value: math.log10(max(1, value))  # noqa: E731
    else:
        step = max(1, round(_round_step(most)))
        marks = list(range(0, most + step, step))

    def x(second: float) -> float:
        return round(LEFT + (RIGHT - LEFT) * second / end, 1)

    def y(value: float) -> float:
        return round(BOTTOM - (BOTTOM - TOP) * scale(value) / scale(marks[-1]), 1)

    def path(values: Sequence[int]) -> str:
        moves = zip(seconds[1:], values, values[1:], strict=False)
        steps = "".join(f"H{x(second)}V{y(new)}" for second, old, new in moves if new != old)
        return f"M{LEFT} {y(values[0])}{steps}H{RIGHT}"

    unit, length = next((it for it in _TIME_UNITS if end >= 3 * it[1]), _TIME_UNITS[-1])
    interval = _round_step(end / length)
    times = [interval * index for index in range(int(end / length / interval) + 1)]
    return Chart(
        [ChartLine(name, path(values)) for name, values in series.items()],
        [Tick(x(time * length), f"{time:g} {unit}") for time in times],
        [Tick(y(mark), _short(mark)) for mark in marks],
    )


def _round_step(span: float) -> float:
    power = 10.0 ** math.floor(math.log10(span / _MOST_TICKS))
    return next(power * times for times in (1, 2, 5, 10) if span / (power * times) <= _MOST_TICKS)


def _short(count: int) -> str:
    for suffix, scale in (("G", 10**9), ("M", 10**6), ("k", 10**3)):
        if count >= scale:
            return f"{count / scale:g}{suffix}"
    return str(count)
