"""Finds the failures in a command's output, and decides whether a later run shows the same one."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from carve.oracle import template
from carve.oracle.failure import Failure, Sources
from carve.oracle.normalise import Site, plain
from carve.oracle.positions import essence, without_excerpts
from carve.oracle.read import BY_SHAPE, read
from carve.oracle.readers.block import REPORT, is_tally
from carve.oracle.readers.build import COMPILER, LINKER
from carve.oracle.readers.fallback import CHECK, OUTPUT, clip
from carve.oracle.readers.lint import LINTER, TYPE_CHECKER
from carve.oracle.readers.scripts import UNCAUGHT

__all__ = ["Failure", "Fingerprint", "failed_tests", "find_failures", "lock", "may_count"]

SILENCE = Failure("", "", "", "")
_NO_MESSAGE = Failure(OUTPUT, "", "", "")

# Up to this many lines from an unknown tool are taken to tell of one failure, and all are
# required. Of more, the first three, the last and the first with an error's type are.
_MAX_MESSAGE_LINES = 4
# Compilers stop at about this many errors, so a cut may uncover others that were there before.
_MAX_BUILD_ERRORS = 10
_MAX_TRIED = 50  # failures that lock considers, so that it stays quick when thousands differ
_BUILD_TOOLS = (COMPILER, LINKER, TYPE_CHECKER)
_LISTING_TOOLS = (*_BUILD_TOOLS, CHECK, LINTER)  # these go on after a failure, as test runners do
_ERROR_TYPE = r"[\w.$]*(?:Error|Exception|Failure|Exit|Warning)\b|[A-Za-z_.$]+(?=: )"
_TYPED_MESSAGE = r"[\w.$]*(?:Error|Exception): "
_RANDOM_ID = r"\b(?:[0-9a-f]{4,}|\d+\.\d+|tmp\w{6,})\b"


def find_failures(
    stdout: str, stderr: str, site: Site, wanted: "Fingerprint | None" = None
) -> tuple[Failure, ...]:
    """Every failure in the output, the best one to lock onto first. Never empty."""
    if not stdout and not stderr:
        return (SILENCE,)
    readings = _readings(plain(stdout, site), plain(stderr, site), site)
    found = next(readings) or (_NO_MESSAGE,)
    if wanted and not wanted.matches(found):
        found = next(filter(wanted.matches, readings), found)
    return tuple(dict.fromkeys(replace(each, error=essence(each.error)) for each in found))


def _readings(out: str, err: str, site: Site) -> Iterator[tuple[Failure, ...]]:
    """The best reading of an output, then the others that a fingerprint may have been taken from.

    One that is made of plain lines still shows when a cut makes a report of the text around them.
    """
    sources = Sources(site)
    found = best = read(out, err, sources)
    # Where single lines are picked, a line of quoted source must not be one of them.
    if any(each.tool in (OUTPUT, UNCAUGHT) for each in found):
        streams = clip(out), clip(err)
        if (bare := tuple(map(without_excerpts, streams))) != streams:
            again = read(bare[0], bare[1], sources)
            best = again if again and again[0].tool == found[0].tool else found
    yield best
    stored = Sources(site, as_stored=True)
    yield read(out, err, stored)
    if found and found[0].tool in BY_SHAPE:
        yield read(out, err, stored, by_shape=False)


@dataclass(frozen=True)
class Fingerprint:
    """The failure to keep. The fields of its Failures are templates: see `template`."""

    failure: Failure
    also: tuple[Failure, ...] = ()  # further lines of the same failure, all required
    build_errors: tuple[Failure, ...] | None = None  # if given, a run may show no others

    def matches(self, failures: Sequence[Failure]) -> bool:
        return all(_shown(wanted, failures) for wanted in (self.failure, *self.also)) and (
            self.build_errors is None
            or all(
                any(_fits(known, found) for known in self.build_errors)
                for found in failures
                if _breaks_build(found)
            )
        )

    def describe(self) -> str:
        return "; ".join(template.show(f.describe(), "*") for f in (self.failure, *self.also))

    @property
    def words(self) -> str:
        """The test, error and place as plain text."""
        parts = (p for f in (self.failure, *self.also) for p in (f.test, f.error, f.place) if p)
        return template.show("\n".join(parts), " ")


def lock(runs: Sequence[Sequence[Failure]]) -> Fingerprint | None:
    """The failure that all runs of one tree share, or None if they show different failures."""
    if not runs or not all(runs):
        return None
    # A line from an unknown tool must not stand in for a test or a crash that comes and goes.
    recognised = any(run[0].tool != OUTPUT for run in runs)
    # A tally changes with every cut, so it is the last resort.
    for first in sorted(runs[0][:_MAX_TRIED], key=_is_tally):
        if recognised and first.tool == OUTPUT:
            continue
        if chosen := _common(first, runs):
            break
        if not first.test and first.tool not in _LISTING_TOOLS:
            return None  # a process ends once: what else it printed is not why
    else:
        return None
    also = tuple(dict.fromkeys(filter(None, (_common(f, runs) for f in _parts(first, runs[0])))))
    known = tuple(dict.fromkeys(f for run in runs for f in run if _breaks_build(f)))
    if chosen.test or len(known) >= _MAX_BUILD_ERRORS:
        return Fingerprint(chosen, also)
    return Fingerprint(chosen, also, (chosen, *known) if known else ())


def failed_tests(failures: Sequence[Failure]) -> set[tuple[str, ...]]:
    """Each test that failed, with the type and the place of its error."""
    return {_identity(failure) for failure in failures if failure.test}


def may_count(status: int, failure: Failure) -> bool:
    """Whether the tool that reported a failure may have exited with the number of its failures.

    Mocha, Test::More, Catch2, CppUTest, cmocka, Robot and many scripts do, and Pylint sets a bit
    for each kind. The statuses by which a shell or Perl tells of a death are no counts.
    """
    if failure.tool == "mocha":
        return status > 0
    return failure.tool in (REPORT, CHECK, LINTER, "tap") and (
        0 < status < 126 or 160 <= status < 255
    )


def _parts(chosen: Failure, run: Sequence[Failure]) -> list[Failure]:
    """The other failures of a run that may be the real reason for the chosen one."""
    lines = [f for f in run if f.tool == OUTPUT and f != chosen and not _is_tally(f)]
    if chosen.test and lines:  # a line that names only another failed test is about that one
        others = "|".join({re.escape(f.test) for f in run if f.test and f.test != chosen.test})
        named = re.compile(rf"(?<!\w)(?:{others or '(?!)'})(?!\w)").search
        lines = [f for f in lines if chosen.test in f.error or not named(f.error)]
    # A heading says what failed. The next lines, or the first with an error's type, say how.
    typed = [f for f in lines if re.match(_TYPED_MESSAGE, f.error)]
    parts = lines if len(lines) < _MAX_MESSAGE_LINES else lines[:2] + typed[:1] + lines[-1:]
    if not chosen.test and chosen.tool not in _LISTING_TOOLS:
        parts += [f for f in run if f.tool in _LISTING_TOOLS][:1]
    return parts


def _is_tally(failure: Failure) -> bool:
    return failure.tool == OUTPUT and is_tally(failure.error)


def _common(wanted: Failure, runs: Sequence[Sequence[Failure]]) -> Failure | None:
    """A template for a failure of the first run and its counterparts in all the others."""
    samples = [wanted]
    for run in runs[1:]:
        if wanted in run:
            continue
        # What the first run shows as well is another failure, not a variant of this one.
        variants = (f for f in run if _alike(wanted, f) and f not in runs[0])
        variant = next((f for f in islice(variants, _MAX_TRIED) if _merge([wanted, f])), None)
        if variant is None:
            return None
        samples.append(variant)
    return _merge(samples)


def _alike(one: Failure, other: Failure) -> bool:
    return _identity(one) == _identity(other)


def _identity(failure: Failure) -> tuple[str, ...]:
    """What noise may not touch: the error's type, and the test and place but for ids in them."""
    kind = re.match(_ERROR_TYPE, failure.error)
    names = failure.test, failure.place, kind[0] if kind else ""
    # What passes for a test's name in a report may be a message.
    ids = _RANDOM_ID + (r"|\b\d+\b" if failure.tool == REPORT else "")
    return failure.tool, *(re.sub(ids, "", name) for name in names)


def _merge(samples: Sequence[Failure]) -> Failure | None:
    test = template.generalise([f.test for f in samples])
    error = template.generalise([f.error for f in samples])
    place = template.generalise([f.place for f in samples])
    if test is None or error is None or place is None:
        return None
    return Failure(samples[0].tool, test, error, place)


def _shown(wanted: Failure, failures: Sequence[Failure]) -> bool:
    return any(_fits(wanted, found) for found in failures)


def _fits(wanted: Failure, found: Failure) -> bool:
    if wanted == _NO_MESSAGE and found == SILENCE:
        return True  # the warnings and progress lines were cut
    return (
        wanted.tool == found.tool
        and template.fits(wanted.test, found.test)
        and template.fits(wanted.place, found.place)
        and (
            template.fits(wanted.error, found.error)
            or template.fits(_comparable(wanted.error), _comparable(found.error))
        )
    )


def _comparable(error: str) -> str:
    """What was stored may still hold positions. A full stop comes and goes with a suggestion."""
    return re.sub(r"(?m)\.(?=$| \(at )", "", essence(error))


def _breaks_build(failure: Failure) -> bool:
    return failure.tool in _BUILD_TOOLS or (
        failure.tool == OUTPUT and "syntax error" in failure.error.lower()
    )
