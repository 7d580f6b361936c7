"""Reading a finished run: which conditions held, and what failed."""

import signal
from collections.abc import Mapping
from dataclasses import replace
from types import FrameType

from carve.oracle.criteria import Criteria, Pattern, Stream
from carve.oracle.fingerprint import find_failures
from carve.oracle.normalise import Site
from carve.oracle.observation import Ending, Observation
from carve.oracle.secrets import mask_variables
from carve.oracle.xml_report import read_report, state_of

# CPU time, so that a busy machine does not change the answer.
REGEX_SECONDS = 1.0
_EXCERPT_HEAD, _EXCERPT_TAIL = 1500, 4500


class _TooSlow(Exception):
    pass


def _interrupt(_number: int, _frame: FrameType | None) -> None:
    raise _TooSlow


def observe(
    run: Observation,
    stdout: bytes,
    stderr: bytes,
    criteria: Criteria,
    report_path: str,
    env: Mapping[str, str],
) -> Observation:
    """Complete the observation of a run. Call it on a main thread, where a regex can be stopped."""
    out, err = stdout.decode(errors="replace"), stderr.decode(errors="replace")
    masked = mask_variables(out, env), mask_variables(err, env)
    excerpt = "".join(map(_shorten, masked)).replace(run.root + "/", "")
    run = replace(run, excerpt=excerpt)
    if run.ending not in (Ending.EXITED, Ending.TIMEOUT):
        return run

    def holds(pattern: Pattern) -> bool:
        if pattern.stream is Stream.BOTH:
            text = out + err
        else:
            text = out if pattern.stream is Stream.STDOUT else err
        if not pattern.regex:
            return pattern.text in text
        signal.signal(signal.SIGVTALRM, _interrupt)
        signal.setitimer(signal.ITIMER_VIRTUAL, REGEX_SECONDS)
        try:
            return criteria.compile(pattern).search(text) is not None
        except _TooSlow:
            raise _TooSlow(pattern.text) from None
        finally:
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)

    site = Site(run.root, run.moving)
    run = replace(run, failures=find_failures(*masked, site, criteria.fingerprint))
    try:
        held, marked = tuple(map(holds, criteria.patterns)), tuple(map(holds, criteria.markers))
    except _TooSlow as slow:
        problem = f"the regex /{slow}/ took more than {REGEX_SECONDS:g} s on this output"
        return replace(run, problem=problem)
    run = replace(run, held=held, marked=marked)
    if criteria.test:
        report, problem = read_report(report_path)
        state, problem = state_of(criteria.test, report, problem)
        run = replace(run, test=state, problem=problem, report=report)
    return run


def _shorten(text: str) -> str:
    if len(text) <= _EXCERPT_HEAD + _EXCERPT_TAIL:
        return text
    return f"{text[:_EXCERPT_HEAD]}\n[...]\n{text[-_EXCERPT_TAIL:]}"
