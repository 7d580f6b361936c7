"""Where a process crashed, for a failure whose output does not say."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

NULL_POINTER, STACK_OVERFLOW = "null pointer", "stack overflow"
MOST_CRASHES = 4  # Of one run. Each costs a start of the debugger.
_TOP_FRAMES = 3


@dataclass(frozen=True)
class Crash:
    signal: str
    fault: str = ""  # What the faulting address tells, if anything.
    # Both from the innermost outwards: foreign code that it was in, then the tree's own functions.
    inside: tuple[str, ...] = ()
    frames: tuple[str, ...] = ()

    @staticmethod
    def at(signal: str, fault: str, inside: Sequence[str], frames: Sequence[str]) -> "Crash":
        if fault != STACK_OVERFLOW:
            return Crash(signal, fault, tuple(inside[:_TOP_FRAMES]), tuple(dict.fromkeys(frames)))
        # An overflow strikes in whichever function of the cycle happens to be running.
        cycle = sorted(name for name, count in Counter(frames or inside).items() if count > 1)
        return Crash(signal, fault, (), tuple(cycle or frames[:1]))

    @property
    def place(self) -> tuple[str, ...]:
        return *self.inside, *self.frames[:1]

    def allows(self, other: "Crash") -> bool:
        """A caller may be missing, since a cut can lead the compiler to inline it."""
        same = (self.signal, self.fault, self.place) == (other.signal, other.fault, other.place)
        return same and set(other.frames[:_TOP_FRAMES]) <= set(self.frames)

    def describe(self) -> str:
        stack = " < ".join((*self.inside, *self.frames[:_TOP_FRAMES]))
        return f"{self.signal}{f' ({self.fault})' if self.fault else ''} in {stack}"


def same_crashes(wanted: Sequence[Crash] | None, seen: Sequence[Crash] | None) -> bool:
    """Of several crashes, the output tells which is the failure. The rest may go, but not move."""
    if not wanted or seen is None:
        return True
    return bool(seen) and all(any(known.allows(crash) for known in wanted) for crash in seen)


def lock_crashes(runs: Sequence[Sequence[Crash]]) -> tuple[Crash, ...]:
    """The crashes of these runs of one tree, if every run crashed in the same known places."""
    places = {frozenset(crash.place for crash in run) for run in runs}
    if len(places) != 1 or not all(places) or max(map(len, runs)) > MOST_CRASHES:
        return ()
    return tuple(dict.fromkeys(crash for run in runs for crash in run))


def function_name(signature: str) -> str:
    """Without what a harmless cut can change: parameters, types, and the compiler's suffixes."""
    name = signature.replace("(anonymous namespace)::", "")
    while (shorter := re.sub(r"<[^<>]*>", "", name)) != name:
        name = shorter
    name = name.partition("(")[0].partition(" [")[0].strip().rpartition(" ")[2]
    return re.sub(r"::h[0-9a-f]{16}|[.@](?:cold|constprop|isra|llvm|lto_priv|part|plt).*", "", name)
