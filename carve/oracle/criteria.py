"""What counts as the failure. Every condition that is given must hold."""

import enum
import re
from dataclasses import dataclass, replace

from carve.errors import CarveError
from carve.oracle.crash import Crash, same_crashes
from carve.oracle.fingerprint import Fingerprint, may_count
from carve.oracle.observation import Ending, Observation, TestState, describe_status

_FLAGS = {"i": re.IGNORECASE, "m": re.MULTILINE, "s": re.DOTALL, "u": re.UNICODE, "x": re.VERBOSE}


class Outcome(enum.StrEnum):
    TARGET = "target"
    HEALTHY = "healthy"
    OTHER = "other_failure"
    NOT_RUN = "not_run"  # Retried, and never cached.


class Stream(enum.StrEnum):
    BOTH = "output"  # stdout followed by stderr.
    STDOUT = "stdout"
    STDERR = "stderr"


@dataclass(frozen=True)
class Pattern:
    text: str
    stream: Stream = Stream.BOTH
    regex: bool = False

    def describe(self) -> str:
        if self.regex:
            return f"{self.stream} matches /{self.text}/"
        return f"{self.stream} contains {self.text!r}"


@dataclass(frozen=True)
class WantedTest:
    """One test in the XML report that the command writes."""

    format: str  # "junit" or "nunit"
    name: str
    message: str | None = None


@dataclass(frozen=True)
class Criteria:
    patterns: tuple[Pattern, ...] = ()
    regex_flags: str = ""
    exit_code: int | None = None
    ignore_exit: bool = False
    any_failure: bool = False
    hang: bool = False
    test: WantedTest | None = None
    fingerprint: Fingerprint | None = None
    markers: tuple[Pattern, ...] = ()  # Without all of these a run did not get far enough to count.
    healthy_exit_codes: tuple[int, ...] = (0,)
    # Unless this is None, runs are watched for crashes. If it names some, they are required.
    crashes: tuple[Crash, ...] | None = None

    def __post_init__(self) -> None:
        if unknown := set(self.regex_flags) - set(_FLAGS):
            raise CarveError(f"unknown regex flag {min(unknown)!r}: use any of {''.join(_FLAGS)}")
        for pattern in self.patterns + self.markers:
            if not pattern.text:
                raise CarveError("an empty pattern would match every run")
            try:
                self.compile(pattern)
            except (re.error, OverflowError) as error:
                raise CarveError(f"bad regex {pattern.text!r}: {error}") from error
        if self.exit_code is not None and not -64 <= self.exit_code <= 255:
            raise CarveError(f"no command can exit with {self.exit_code}")
        about_exit = {
            "--expect-exit": self.exit_code is not None,
            "--ignore-exit": self.ignore_exit,
            "--any-failure": self.any_failure,
            "--expect-timeout": self.hang,
        }
        if len(given := [option for option, on in about_exit.items() if on]) > 1:
            raise CarveError(f"{given[0]} and {given[1]} contradict each other")

    def compile(self, pattern: Pattern) -> re.Pattern[str]:
        if not pattern.regex:
            return re.compile(re.escape(pattern.text))
        return re.compile(pattern.text, sum({_FLAGS[flag] for flag in self.regex_flags}))

    @property
    def explicit(self) -> bool:
        """Whether the user said what the failure is, so that no fingerprint is guessed."""
        by_exit = self.exit_code is not None or self.any_failure or self.hang
        return bool(self.patterns or self.test or by_exit)

    def pinned(self, seen: Observation, fingerprint: Fingerprint | None = None) -> "Criteria":
        """These criteria, narrowed to what a baseline showed."""
        if self.ignore_exit or self.any_failure or self.hang or self.exit_code is not None:
            return replace(self, fingerprint=fingerprint)
        if not fingerprint and seen.status != 1 and _counts_its_failures(seen):
            return replace(self, any_failure=True)
        return replace(self, exit_code=seen.status, fingerprint=fingerprint)

    def judge(self, seen: Observation) -> Outcome:
        """Sort an observation that was made with these patterns and markers."""
        if seen.ending in (Ending.LOST, Ending.CANCELLED):
            return Outcome.NOT_RUN
        if seen.problem or not all(seen.marked):
            return Outcome.OTHER
        if (
            self._ends_as_wanted(seen)
            and all(seen.held)
            and seen.test in (None, TestState.FAILED)
            and (self.fingerprint is None or self.fingerprint.matches(seen.failures))
            and same_crashes(self.crashes, seen.crashes)
        ):
            return Outcome.TARGET
        healthy = seen.ending is Ending.EXITED and seen.status in self.healthy_exit_codes
        return (
            Outcome.HEALTHY if healthy and seen.test in (None, TestState.PASSED) else Outcome.OTHER
        )

    def _ends_as_wanted(self, seen: Observation) -> bool:
        if self.hang:
            return seen.ending is Ending.TIMEOUT
        if seen.ending is not Ending.EXITED or seen.status is None:
            return False
        if self._status_may_fall and self.exit_code and self.fingerprint:
            has_fallen = seen.status <= self.exit_code
            return may_count(seen.status, self.fingerprint.failure) and (
                has_fallen or _counts_its_failures(seen)
            )
        if self.exit_code is not None:
            return _as_shell_status(seen.status) == _as_shell_status(self.exit_code)
        if self.any_failure or not (self.patterns or self.test or self.fingerprint):
            return seen.status != 0
        return True

    @property
    def _status_may_fall(self) -> bool:
        """A count of failures falls as the other failing tests are cut."""
        return bool(self.fingerprint and may_count(self.exit_code or 0, self.fingerprint.failure))

    def describe(self) -> list[str]:
        """One phrase for each condition."""
        phrases = [pattern.describe() for pattern in self.patterns]
        if self.hang:
            phrases.insert(0, "does not finish in time")
        elif self.exit_code is not None:
            lower = " or lower" if self._status_may_fall and self.exit_code > 1 else ""
            phrases.insert(0, describe_status(self.exit_code) + lower)
        elif self.any_failure or not (self.patterns or self.test or self.fingerprint):
            phrases.insert(0, "any non-zero exit")
        if self.test:
            message = f" with {self.test.message!r}" if self.test.message else ""
            phrases.append(f"test {self.test.name} fails{message}")
        if self.fingerprint:
            phrases.append(self.fingerprint.describe())
        return phrases + [crash.describe() for crash in self.crashes or ()]


def _counts_its_failures(seen: Observation) -> bool:
    if not seen.status or not seen.failures or not may_count(seen.status, seen.failures[0]):
        return False
    tool = seen.failures[0].tool
    return tool == "mocha" or seen.status == sum(each.tool == tool for each in seen.failures)


def _as_shell_status(status: int) -> int:
    return 128 - status if status < 0 else status
